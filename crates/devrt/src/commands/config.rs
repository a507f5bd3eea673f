use crate::output::Format;
use devrt_diagnostic::Result;
use devrt_link::driver::Driver;
use devrt_toolchain::clang::Clang;
use std::path::PathBuf;

/// Print the path of a clang --config file, for builds that cannot use a launcher
#[derive(clap::Args)]
pub(crate) struct Config {
    /// The compiler [default: clang, or else the newest clang-N]
    #[arg(long)]
    clang: Option<PathBuf>,
}

impl Config {
    pub(crate) fn run(self, format: Format) -> Result<()> {
        let path = Driver::config(Clang::choose(self.clang.as_deref(), None)?)?;
        format.print(path.display(), &serde_json::json!({ "config": path.to_string_lossy() }))
    }
}
