use crate::gate::Gate;
use crate::output::Format;
use devrt_diagnostic::Result;
use devrt_findings::{Finding, Report};
use devrt_toolchain::files;
use devrt_toolchain::jobs::Jobs;
use std::path::PathBuf;
use std::process::ExitCode;

/// Record a runtime's interface, and find what a new release changes
#[derive(clap::Args)]
pub(crate) struct Abi {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write an interface as a text baseline
    Dump {
        /// Bitcode, an archive, a baseline, or a folder of them
        runtime: PathBuf,
        /// The file to write [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Report what has changed, and the version bump that it needs
    Diff {
        /// The old release: a baseline, bitcode, an archive, or a folder of them
        old: PathBuf,
        /// The new release, in any of those forms
        new: PathBuf,
        #[command(flatten)]
        gate: Gate,
    },
}

impl Abi {
    pub(crate) fn run(self, jobs: &Jobs, format: Format) -> Result<ExitCode> {
        match self.action {
            Action::Dump { runtime, output } => {
                format.refuse_annotations()?;
                let baseline = match devrt_compat::read(&runtime, jobs) {
                    Ok(baseline) => baseline,
                    Err(error) => {
                        crate::output::print_error(&error, format);
                        return Ok(ExitCode::from(Report::failed(&error).exit_status()));
                    }
                };
                if let Some(path) = &output {
                    files::write_atomically(path, baseline.to_string().as_bytes())?;
                }
                if output.is_none() || format == Format::Json {
                    format.print(&baseline, &baseline)?;
                }
                Ok(ExitCode::SUCCESS)
            }
            Action::Diff { old, new, gate } => gate.run(format, |waivers| {
                Ok(match [&old, &new].map(|path| devrt_compat::read(path, jobs)) {
                    [Ok(before), Ok(after)] => {
                        devrt_compat::diff(&before, &after, &old.display().to_string(), waivers)
                    }
                    sides => {
                        let errors = sides.iter().filter_map(|side| side.as_ref().err());
                        let mut findings: Vec<Finding> =
                            errors.flat_map(Finding::unchecked).collect();
                        findings.dedup();
                        Report { findings, ..Report::default() }
                    }
                })
            }),
        }
    }
}
