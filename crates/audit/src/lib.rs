//! Checks that finished executables and shared libraries will run, without running them.
//!
//! Everything is read from the files, with no LLVM and no GPU, so it does not matter what linked
//! them. The rules for targets, compilers and libomptarget are those of the link.

mod cuda;
mod driver;
mod kernels;
mod loader;
mod openmp;
mod subject;

pub use driver::Driver;
pub use kernels::Kernels;

use devrt_diagnostic::{Code, Diagnostic, Result, count, list};
use devrt_findings::Report;
use devrt_target::{Features, Gfx, Sm, Target};
use devrt_toolchain::files;
use devrt_toolchain::jobs::Jobs;
use loader::Loader;
use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use subject::Subject;

/// Where the binaries must run.
#[derive(Clone, Copy, Default)]
pub struct Requirements<'a> {
    /// The devices.
    pub targets: &'a [Target],
    /// The oldest NVIDIA driver.
    pub driver: Option<Driver>,
}

/// Checks binaries, the binaries under folders, and the libraries that those load. With `measure`,
/// it also returns the kernels of all but those libraries.
pub fn audit(
    paths: &[PathBuf],
    requirements: Requirements<'_>,
    measure: bool,
    jobs: &Jobs,
    report: &mut Report,
) -> Result<Kernels> {
    let mut subjects = Vec::new();
    for path in paths {
        if path.is_dir() {
            subjects.extend(
                files::descendants(path)?.into_iter().map(|file| Subject::under(path, file)),
            );
        } else {
            subjects.push(Subject::named(path));
        }
    }
    // Of a library's names the shortest is the one that stays when its version changes.
    subjects.sort_by_key(|subject| (subject.role, subject.path.as_os_str().len()));
    let files = count(subjects.len(), "file");
    let loader = Loader::new(subjects.iter().map(|subject| subject.path.as_path()));

    let (mut seen, mut kernels, mut targets, mut offloading) =
        (HashSet::new(), Kernels::default(), BTreeSet::new(), 0);
    while !subjects.is_empty() {
        subjects.retain(|subject| {
            seen.insert(subject.path.canonicalize().unwrap_or(subject.path.clone()))
        });
        let outcomes =
            jobs.map(&subjects, |subject| Ok(subject.check(&loader, requirements, measure)))?;
        subjects.clear();
        for outcome in outcomes {
            report.findings.extend(outcome.findings);
            subjects.extend(outcome.libraries.into_iter().map(Subject::dependency));
            targets.extend(outcome.targets);
            kernels.absorb(outcome.kernels);
            offloading += usize::from(outcome.offloads);
        }
    }

    if offloading == 0 && report.exit_status() == 0 {
        let places = list(paths.iter().map(|path| path.display()));
        let message = format!("no executable or shared library under {places} holds device code");
        report.findings.push(Diagnostic::new(Code::NotChecked, message).into());
    }
    let served = if targets.is_empty() { "no target".to_owned() } else { list(&targets) };
    report.summary.push(format!("{files} read; {offloading} with device code, for {served}"));
    report.add_detail("binaries", &offloading);
    report.add_detail("image_targets", &targets);
    Ok(kernels)
}

/// The real devices that a required name stands for: an image must serve each.
///
/// An AMD GPU is in one state of each mode, so a name that leaves one open stands for both.
fn devices(required: Target) -> Vec<Target> {
    let states = |mode: Option<bool>| mode.map_or([false, true], |on| [on; 2]).map(Some);
    match required {
        Target::Amd(gfx) => (states(gfx.sramecc).into_iter())
            .flat_map(|sramecc| {
                states(gfx.xnack).map(|xnack| Target::Amd(Gfx { sramecc, xnack, ..gfx }))
            })
            .collect(),
        _ => vec![required.as_device()],
    }
}

/// Whether code for `built` runs on `device` once the device's own compiler has translated it.
fn translates(built: Target, device: Target) -> bool {
    match (built, device) {
        (Target::Nvidia(Sm { number, features: Features::Baseline }), Target::Nvidia(gpu)) => {
            number <= gpu.number
        }
        _ => built.serves(device),
    }
}

fn wrong_target(
    file: &str,
    built: impl IntoIterator<Item = String>,
    required: Target,
) -> Diagnostic {
    let built = list(BTreeSet::from_iter(built));
    let message = format!("{file} has no code that runs on {required}; it has code for {built}");
    Diagnostic::new(Code::WrongTarget, message)
        .help(format!("build it with --offload-arch={required} too"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn images_run_by_the_vendors_rules() {
        for (images, required, runs) in [
            ("sm_80", "sm_86", true),
            ("sm_86", "sm_80", false),
            ("sm_80", "sm_90", false),
            ("sm_90a", "sm_90", true),
            ("sm_100a", "sm_103", false),
            ("sm_100f", "sm_103", true),
            ("sm_103f", "sm_100", false),
            ("sm_100f", "sm_120", false),
            ("gfx90a", "gfx90a:xnack+", true),
            ("gfx90a:xnack+", "gfx90a", false),
            ("gfx90a:xnack+", "gfx90a:xnack-", false),
            ("gfx90a:xnack+,gfx90a:xnack-", "gfx90a", true),
            ("gfx90a", "gfx942", false),
        ] {
            let built = devrt_target::parse_list(images).unwrap();
            let served = |device: Target| device.best_of(built.iter().copied()).is_some();
            assert_eq!(
                devices(required.parse().unwrap()).into_iter().all(served),
                runs,
                "{images} on {required}"
            );
        }
    }
}
