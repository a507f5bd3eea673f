//! The folders where a CUDA toolkit may be.

use crate::{files, places, process};
use std::iter;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(super) const DEBIAN: &str = "/usr/lib/cuda";

/// Candidate roots, the most deliberate first. The costlier searches happen only if reached.
pub(super) fn roots() -> impl Iterator<Item = PathBuf> {
    let sources: [fn() -> Vec<PathBuf>; 7] = [
        || ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(places::variable).collect(),
        places::named_toolchains,
        on_path,
        places::own_toolchains,
        system,
        || places::variable("CONDA_PREFIX").into_iter().collect(),
        python_packages,
    ];
    let folders = sources.into_iter().flat_map(|source| source());
    folders.filter_map(|folder| std::path::absolute(folder).ok()).flat_map(|folder| {
        // NVIDIA's wheels unpack to nvidia/cu13.
        let wheels = places::newest_first(files::children(&folder.join("nvidia")));
        iter::once(folder).chain(wheels)
    })
}

fn on_path() -> Vec<PathBuf> {
    let programs = which::which_all("ptxas")
        .into_iter()
        .flatten()
        .filter_map(|ptxas| ptxas.canonicalize().ok());
    programs.filter_map(|ptxas| Some(ptxas.parent()?.parent()?.to_owned())).collect()
}

fn system() -> Vec<PathBuf> {
    let mut versioned = files::children(Path::new("/usr/local"));
    versioned.retain(|folder| files::name(folder).starts_with("cuda-"));
    let fixed = ["/usr/local/cuda", "/opt/cuda", DEBIAN].map(PathBuf::from);
    fixed.into_iter().chain(places::newest_first(versioned)).collect()
}

fn python_packages() -> Vec<PathBuf> {
    const SCRIPT: &str =
        "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')";
    let output = process::output(Command::new("python3").args(["-c", SCRIPT]));
    let text = output.map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&text).lines().map(PathBuf::from).collect()
}
