//! Where things live in a checkout.

use std::path::{Path, PathBuf};

/// The repository root.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the repository")
}

/// Cargo's build folder.
pub fn cargo_target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// The folder `name` under `target/devrt`, which holds all that the commands make.
pub fn output(name: &str) -> PathBuf {
    root().join("target/devrt").join(name)
}

/// The folder of the release binaries.
pub fn bin() -> PathBuf {
    output("bin")
}

/// The built `devrt`.
pub fn devrt() -> PathBuf {
    bin().join("devrt")
}

/// What `setup` downloads. `devrt` looks here by itself, as it is beside its own folder.
pub fn toolchains() -> PathBuf {
    output("toolchains")
}

/// The first file named `program` on `PATH`.
pub fn which(program: &str) -> Option<PathBuf> {
    which::which(program).ok()
}

/// The entries of `dir` in name order, or none if it cannot be read.
pub fn entries(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Every file at or under `path`, in name order.
pub fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.is_file() {
        return vec![path.to_owned()];
    }
    entries(path).iter().flat_map(|entry| files_under(entry)).collect()
}
