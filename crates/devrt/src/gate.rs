//! What the commands that gate a CI job share: waivers, the report and the exit status.

use crate::output::Format;
use devrt_diagnostic::Result;
use devrt_findings::{Report, Waivers};
use devrt_toolchain::files;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub(crate) struct Gate {
    /// A TOML file of the findings to accept, each with its reason
    #[arg(long, value_name = "FILE", help_heading = None)]
    waivers: Option<PathBuf>,
}

impl Gate {
    /// Runs a check and prints its report. One that cannot run has a report too, so that a CI job
    /// always has a document to upload.
    pub(crate) fn run(
        &self,
        format: Format,
        check: impl FnOnce(&mut Waivers) -> Result<Report>,
    ) -> Result<ExitCode> {
        let report = self.waivers().and_then(|mut waivers| check(&mut waivers));
        let report = report.unwrap_or_else(|error| Report::failed(&error));
        match format {
            Format::Text => format.print(&report, &()),
            Format::Github => format.print(report.github(), &()),
            Format::Json => format.print("", &report.json()),
            Format::Sarif => format.print("", &report.sarif()),
        }?;
        Ok(report.exit_status().into())
    }

    fn waivers(&self) -> Result<Waivers> {
        let Some(path) = &self.waivers else { return Ok(Waivers::default()) };
        Ok(Waivers::parse(&path.display().to_string(), &files::read(path)?)?)
    }
}
