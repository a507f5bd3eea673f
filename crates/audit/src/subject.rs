//! One file under check.

use crate::loader::Loader;
use crate::{Kernels, Requirements, cuda, openmp};
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_findings::Finding;
use devrt_format::binary::Binary;
use devrt_format::{FileKind, fatbin};
use devrt_toolchain::files;
use std::path::{Path, PathBuf};

pub(crate) struct Subject {
    pub(crate) path: PathBuf,
    pub(crate) role: Role,
    /// What a kernel baseline calls it.
    name: String,
}

/// Why a file is checked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    /// The user named it, and so expects it to offload.
    Named,
    /// It is in a folder that the user named.
    InFolder,
    /// One of those loads it.
    Dependency,
}

/// What checking a file showed.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) findings: Vec<Finding>,
    pub(crate) offloads: bool,
    pub(crate) targets: Vec<String>,
    pub(crate) kernels: Kernels,
    /// The libraries with device code that it loads.
    pub(crate) libraries: Vec<PathBuf>,
}

impl Subject {
    pub(crate) fn named(path: &Path) -> Self {
        Self { name: files::name(path).to_owned(), path: path.to_owned(), role: Role::Named }
    }

    pub(crate) fn under(folder: &Path, path: PathBuf) -> Self {
        let name = path.strip_prefix(folder).unwrap_or(&path).display().to_string();
        Self { name, path, role: Role::InFolder }
    }

    pub(crate) fn dependency(path: PathBuf) -> Self {
        Self { role: Role::Dependency, ..Self::named(&path) }
    }

    /// A file that cannot be read is a finding, and so does not hide those of the others.
    pub(crate) fn check(
        &self,
        loader: &Loader,
        requirements: Requirements<'_>,
        measure: bool,
    ) -> Outcome {
        let mut outcome = Outcome::default();
        if let Err(error) = self.examine(&mut outcome, loader, requirements, measure) {
            outcome.findings.extend(Finding::unchecked(&error));
        }
        for finding in &mut outcome.findings {
            finding.file = Some(self.path.display().to_string());
            finding.subject.get_or_insert_with(|| files::name(&self.path).to_owned());
        }
        outcome
    }

    fn examine(
        &self,
        outcome: &mut Outcome,
        loader: &Loader,
        requirements: Requirements<'_>,
        measure: bool,
    ) -> Result<()> {
        let (bytes, file) = (files::read(&self.path)?, self.path.display().to_string());
        if FileKind::of(&bytes) != FileKind::Binary {
            return Ok(());
        }
        let damaged = |cause| Diagnostic::damaged(&file, cause);
        let mut binary = Binary::parse(&bytes).map_err(damaged)?;
        if self.role == Role::Dependency {
            // A vendor's library holds kernels for single GPUs, and chooses among them as it runs.
            binary.cuda = None;
            binary.hip = false;
        }
        if !binary.offloads() && self.role != Role::Named {
            return Ok(());
        }

        let (loaded, findings) = (loader.load(&self.path, &binary)?, &mut outcome.findings);
        if !binary.offloads() && loaded.offloading.is_empty() {
            let unknown =
                format!("{file} holds no device code, and not all its libraries were found");
            findings.push(Finding::from(if loaded.missing.is_empty() {
                openmp::no_image(&file, &binary)
            } else {
                Diagnostic::new(Code::NotChecked, unknown)
            }));
        }
        findings.extend(loaded.missing.iter().map(|library| {
            let message = format!("{file} needs {library}, which was not found");
            Finding::from(Diagnostic::new(Code::LibraryNotFound, message)).about(library)
        }));
        findings
            .extend(openmp::several_libomptargets(&file, &loaded.libomptargets).map(Finding::from));
        if requirements.targets.is_empty() {
            findings.extend(openmp::no_common_target(&file, &loaded.targets).map(Finding::from));
        }

        if binary.uses_openmp() {
            findings.extend(
                openmp::check(&file, &binary, &loaded.libomptargets, requirements)
                    .map_err(damaged)?,
            );
            outcome.targets.extend(binary.images.iter().map(openmp::target_name));
            if measure && self.role != Role::Dependency {
                outcome.kernels = Kernels::of(&self.name, &file, &binary).map_err(damaged)?;
            }
        }
        if let Some(section) = binary.cuda {
            let fatbins = fatbin::parse_all(section).map_err(damaged)?;
            findings.extend(cuda::check(&file, &fatbins, requirements));
            outcome.targets.extend(fatbins.iter().flatten().map(|code| code.target.to_string()));
        }
        if binary.hip {
            let message = format!("{file} holds HIP code, whose targets devrt does not read");
            findings.push(Diagnostic::new(Code::NotChecked, message).into());
        }
        outcome.offloads = binary.offloads();
        outcome.libraries = loaded.offloading;
        Ok(())
    }
}
