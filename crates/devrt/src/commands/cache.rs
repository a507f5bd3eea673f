use crate::output::Format;
use devrt_diagnostic::Result;

/// Show or clear the link cache
#[derive(clap::Args)]
pub(crate) struct Cache {
    #[arg(value_enum, default_value_t = Action::Show)]
    action: Action,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Action {
    Show,
    Clear,
}

impl Cache {
    pub(crate) fn run(self, format: Format) -> Result<()> {
        let cache = devrt_toolchain::cache::Cache::from_environment()?;
        if self.action == Action::Clear {
            cache.clear()?;
        }
        let usage = cache.usage();
        let folder = usage
            .folder
            .as_ref()
            .map_or("none; set DEVRT_CACHE_DIR or HOME".into(), |folder| folder.to_string_lossy());
        let [used, limit] =
            [usage.bytes, usage.limit].map(|bytes| bytes as f64 / f64::from(1 << 20));
        format.print(
            format_args!(
                "folder   {folder}\nentries  {}\nsize     {used:.1} MiB of {limit:.1}",
                usage.entries
            ),
            &usage,
        )
    }
}
