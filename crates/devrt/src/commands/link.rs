use crate::output::{self, Format};
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_link::standalone::{self, Request};
use devrt_toolchain::files;
use devrt_toolchain::jobs::Jobs;
use serde_json::json;
use std::path::PathBuf;

/// Do the device link alone, for any LLVM front end
#[derive(clap::Args)]
pub(crate) struct Link {
    /// Bitcode, cubins, objects that embed them, archives and stamped libraries
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The target, or `native` for this node's default GPU
    #[arg(long)]
    arch: String,
    /// A runtime file or folder, or NAME@VERSIONS [default: DEVRT_RUNTIME, or the best in the stores]
    #[arg(long)]
    runtime: Option<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value_t = Emit::Image)]
    emit: Emit,
    /// The file to write, or `-` for standard output

    #[arg(short, long)]
    output: PathBuf,
    /// The optimization level
    #[arg(short = 'O', default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=3))]
    level: u8,
    /// The compiler whose LLVM links [default: the one that made the inputs]
    #[arg(long)]
    clang: Option<PathBuf>,
    /// The CUDA toolkit [default: the first found that suits]
    #[arg(long, value_name = "DIR")]
    cuda_path: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// One optimized module
    Bc,
    /// Its PTX
    Ptx,
    /// A cubin, code object or shared library
    Image,
}

impl Link {
    pub(crate) fn run(self, jobs: &Jobs, format: Format) -> Result<()> {
        if self.files.iter().any(|input| files::same(input, &self.output)) {
            let message = format!("{} is both an input and the output", self.output.display());
            return Err(Diagnostic::new(Code::Usage, message).into());
        }
        let emit = match self.emit {
            Emit::Bc => devrt_device::Emit::Bitcode,
            Emit::Ptx => devrt_device::Emit::Ptx,
            Emit::Image => devrt_device::Emit::Image,
        };
        let (clang, runtime, cuda) =
            (self.clang.as_deref(), self.runtime.as_deref(), self.cuda_path.as_deref());
        let request = Request {
            files: &self.files,
            target: devrt_probe::native::parse(&self.arch)?,
            clang,
            runtime,
            cuda,
            level: self.level,
            emit,
        };
        let output = standalone::link(&request, jobs)?;
        if self.output.as_os_str() == "-" {
            return output::write(&output);
        }
        files::write_atomically(&self.output, &output)?;
        match format {
            Format::Json => format.print(
                "",
                &json!({ "file": self.output.to_string_lossy(), "bytes": output.len() }),
            ),
            _ => Ok(()),
        }
    }
}
