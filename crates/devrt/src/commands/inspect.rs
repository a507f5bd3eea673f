use crate::output::Format;
use devrt_diagnostic::Result;
use std::path::PathBuf;

/// Show a file's stamps, producers, targets, images and kernels
#[derive(clap::Args)]
pub(crate) struct Inspect {
    /// Bitcode, an object, an archive, a cubin or a finished binary
    file: PathBuf,
}

impl Inspect {
    pub(crate) fn run(self, format: Format) -> Result<()> {
        let item = devrt_inspect::inspect(&self.file)?;
        format.print(&item, &item)
    }
}
