//! `cargo xtask build`: release binaries in `target/devrt/bin`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::paths;
use crate::toolchain::{Llvm, supported};

/// The kernel loader, by its soname.
pub const LOADER: &str = "libdevrt_db.so.0";
/// The name that Cargo gives it, and that `-l` looks for.
pub const LOADER_LINK: &str = "libdevrt_db.so";

/// Builds `devrt`, and the worker of each LLVM whose development files are installed.
pub fn run() -> Result<()> {
    let installed = Llvm::with_workers();
    ensure!(!installed.is_empty(), "no supported LLVM has its headers: run `cargo xtask setup`");
    for major in supported().filter(|&major| installed.iter().all(|l| l.major != major)) {
        eprintln!("note: LLVM {major} is not installed, so there will be no devrt-llvm{major}");
    }
    for_majors(installed.iter().map(|llvm| llvm.major))
}

/// Builds `devrt`, the kernel loader, and the workers for these LLVM majors.
pub fn for_majors(majors: impl IntoIterator<Item = u32>) -> Result<()> {
    let sh = crate::shell()?;
    for major in majors {
        // Cargo settles features over the selected packages. Selecting `devrt` every time keeps
        // them the same, so that what the binaries share is compiled once.
        cargo(&sh, "build")
            .args(["--release", "-p", "devrt", "-p", "devrt-llvm", "-p", "devrt-db-c"])
            .args(worker_features(major))
            .run()?;
        install(&format!("devrt-llvm{major}"), &paths::bin())?;
    }
    let library = paths::output("lib").join(LOADER_LINK);
    copy(
        &paths::cargo_target().join("release").join(LOADER_LINK),
        &library.with_file_name(LOADER),
    )?;
    link(Path::new(LOADER), &library)?;
    let loader = paths::root().join("crates/db-c");
    copy(&loader.join("include/devrt_db.h"), &paths::output("include/devrt_db.h"))?;
    let package = paths::output("lib/cmake/DevrtDb/DevrtDbConfig.cmake");
    copy(&loader.join("cmake/DevrtDbConfig.cmake"), &package)?;
    install("devrt", &paths::bin())
}

/// A cargo command that can find every installed LLVM.
///
/// llvm-sys remembers a failed search until its prefix variable changes. Always setting that
/// variable is what lets a build succeed after one that ran before LLVM was installed.
pub fn cargo<'a>(sh: &'a Shell, subcommand: &str) -> Cmd<'a> {
    let cargo = std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    cmd!(sh, "{cargo} {subcommand}")
        .env("CARGO_TARGET_DIR", paths::cargo_target())
        .envs(Llvm::with_workers().iter().map(Llvm::llvm_sys_variable))
}

/// The cargo flags that select the worker for one LLVM major.
pub fn worker_features(major: u32) -> [String; 2] {
    ["--no-default-features".into(), format!("--features=devrt-llvm/llvm{major}")]
}

/// Copies the release artifact `name` into `folder`.
///
/// The copy is renamed into place, so a running program is not disturbed, and an unchanged file
/// keeps its time, so nothing that depends on it is rebuilt.
pub fn install(name: &str, folder: &Path) -> Result<()> {
    copy(&paths::cargo_target().join("release").join(name), &folder.join(name))
}

fn copy(built: &Path, installed: &Path) -> Result<()> {
    let bytes = fs::read(built).with_context(|| format!("cannot read {}", built.display()))?;
    if fs::read(installed).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    let folder = installed.parent().context("a file needs a folder")?;
    fs::create_dir_all(folder)?;
    let copy = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
    fs::copy(built, &copy)?;
    copy.persist(installed).with_context(|| format!("cannot write {}", installed.display()))
}

/// Makes `path` a symbolic link to `target`, in one step.
pub fn link(target: &Path, path: &Path) -> Result<()> {
    if fs::read_link(path).is_ok_and(|existing| existing == target) {
        return Ok(());
    }
    let folder = path.parent().context("a link needs a folder")?;
    let link =
        tempfile::Builder::new().make_in(folder, |at| std::os::unix::fs::symlink(target, at))?;
    link.persist(path).with_context(|| format!("cannot write {}", path.display()))
}
