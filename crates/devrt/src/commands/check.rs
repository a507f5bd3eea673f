use crate::gate::Gate;
use crate::output::Format;
use devrt_audit::{Driver, Kernels, Requirements};
use devrt_diagnostic::{Code, Diagnostic, Result, count, list};
use devrt_findings::{Finding, Report, Severity};
use devrt_format::FileKind;
use devrt_link::verdict;
use devrt_target::Target;
use devrt_toolchain::files;
use devrt_toolchain::jobs::Jobs;
use std::path::PathBuf;
use std::process::ExitCode;

/// Check that objects would link, or that finished binaries will run
#[derive(clap::Args)]
pub(crate) struct Check {
    /// Objects and archives, in the order of their link; or binaries, and folders of them
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The targets that there must be code for
    #[arg(long, value_name = "LIST")]
    require: Vec<String>,
    /// The compiler that would link [default: the one that made the first object]
    #[arg(long, help_heading = "For objects")]
    clang: Option<PathBuf>,
    /// A runtime file or folder [default: the one that a link would take]
    #[arg(long, help_heading = "For objects")]
    runtime: Option<PathBuf>,
    /// The oldest NVIDIA driver to run under, as 535.104.05 or by its CUDA version, as 12.2
    #[arg(long, value_name = "VERSION", help_heading = "For binaries")]
    driver: Option<Driver>,
    /// Fail if a kernel has got worse than in this baseline
    #[arg(long, value_name = "FILE", help_heading = "For binaries")]
    kernels: Option<PathBuf>,
    /// Write that baseline
    #[arg(long, value_name = "FILE", conflicts_with = "kernels", help_heading = "For binaries")]
    write_kernels: Option<PathBuf>,
    #[command(flatten)]
    gate: Gate,
}

impl Check {
    pub(crate) fn run(self, jobs: &Jobs, format: Format) -> Result<ExitCode> {
        self.gate.run(format, |waivers| {
            let mut report = self.report(jobs)?;
            report.findings.iter_mut().for_each(|finding| waivers.apply(finding));
            report.findings.extend(waivers.unused());
            Ok(report)
        })
    }

    fn report(&self, jobs: &Jobs) -> Result<Report> {
        let usage = |message: String| Diagnostic::new(Code::Usage, message);
        let targets = super::shared::targets(&self.require)?.unwrap_or_default();

        let (mut report, mut objects, mut binaries) = (Report::default(), Vec::new(), Vec::new());
        for path in &self.files {
            let kind = if path.is_dir() {
                Ok(FileKind::Binary)
            } else {
                files::read(path).map(|bytes| FileKind::of(&bytes))
            };
            match kind {
                Ok(FileKind::Binary) => binaries.push(path.clone()),
                Ok(FileKind::Object | FileKind::Archive | FileKind::Bitcode) => {
                    objects.push(path.clone())
                }
                Ok(_) => {
                    let message = format!(
                        "{} is not an object, an archive, an executable or a shared library",
                        path.display()
                    );
                    report.findings.push(
                        Finding::from(Diagnostic::new(Code::NotChecked, message))
                            .in_file(path.display()),
                    );
                }
                Err(error) => report.findings.extend(Finding::unchecked(&error)),
            }
        }
        let for_binaries =
            self.driver.is_some() || self.kernels.is_some() || self.write_kernels.is_some();
        if report.findings.is_empty() && binaries.is_empty() && for_binaries {
            return Err(usage(
                "--driver and the kernel baseline need a finished binary".to_owned(),
            )
            .into());
        }
        if report.findings.is_empty()
            && objects.is_empty()
            && (self.clang.is_some() || self.runtime.is_some())
        {
            return Err(
                usage("--clang and --runtime need objects or archives to link".to_owned()).into()
            );
        }
        let outcomes = [
            (!objects.is_empty()).then(|| self.check_link(&objects, &targets, jobs, &mut report)),
            (!binaries.is_empty())
                .then(|| self.check_binaries(&binaries, &targets, jobs, &mut report)),
        ];
        let errors = outcomes.iter().flatten().filter_map(|outcome| outcome.as_ref().err());
        report.findings.extend(errors.flat_map(Finding::unchecked));
        Ok(report)
    }

    fn check_link(
        &self,
        paths: &[PathBuf],
        targets: &[Target],
        jobs: &Jobs,
        report: &mut Report,
    ) -> Result<()> {
        let clang = verdict::compiler(self.clang.as_deref(), paths)?;
        let mut verdict = verdict::verdict(paths, &clang, self.runtime.as_deref(), targets, jobs)?;
        let is_shared = |path: &&PathBuf| path.is_file() && files::name(path).contains(".so");
        for library in self.files.iter().filter(is_shared).filter(|path| !paths.contains(path)) {
            verdict.findings.extend(verdict::of_shared_library(library, &clang)?);
        }
        let labels: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
        for diagnostic in verdict.findings {
            let mentions =
                labels.iter().filter_map(|label| Some((diagnostic.message.find(label)?, label)));
            let file = mentions
                .min_by_key(|&(at, label)| (at, usize::MAX - label.len()))
                .map(|(_, label)| label.clone());
            let finding = Finding { file, ..diagnostic.into() };
            // The link would refuse whatever a waiver said, so only its warnings can be waived.
            let subject = finding.file.as_ref().filter(|_| finding.severity == Severity::Warning);
            report.findings.push(Finding {
                subject: subject.map(|file| files::name(file.as_ref()).to_owned()),
                ..finding
            });
        }
        if verdict.targets.is_empty() && report.exit_status() == 0 {
            let message = format!("there is no OpenMP device code to link in {}", list(&labels));
            let code = if targets.is_empty() { Code::NotChecked } else { Code::MissingImage };
            report.findings.push(
                Diagnostic::new(code, message)
                    .help("compile with -fopenmp --offload-arch=…")
                    .into(),
            );
        }
        if !verdict.targets.is_empty() {
            let inputs = count(verdict.inputs, "object");
            report.summary.push(format!(
                "{inputs} with device code, checked as {} would link for {}",
                clang.compiler,
                list(&verdict.targets)
            ));
        }
        report.add_detail("link_targets", &verdict.targets);
        Ok(())
    }

    fn check_binaries(
        &self,
        paths: &[PathBuf],
        targets: &[Target],
        jobs: &Jobs,
        report: &mut Report,
    ) -> Result<()> {
        let measure = self.kernels.is_some() || self.write_kernels.is_some();
        let requirements = Requirements { targets, driver: self.driver };
        let kernels = devrt_audit::audit(paths, requirements, measure, jobs, report)?;
        report.findings.extend_from_slice(kernels.unread());
        if let Some(path) = &self.kernels {
            let file = path.display().to_string();
            kernels.compare(&Kernels::parse(&file, &files::read(path)?)?, &file, report);
        }
        if let Some(path) = &self.write_kernels {
            kernels.require_some()?;
            files::write_atomically(path, kernels.to_string().as_bytes())?;
            report.summary.push(format!("wrote {}", path.display()));
        }
        Ok(())
    }
}
