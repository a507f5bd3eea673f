//! The checks that a release must pass. They work on its tarballs, as a user would get them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::parts::{Part, runtime_targets};
use super::{MANIFEST, Work, quietly, tarball};
use crate::paths;
use crate::toolchain::Llvm;

/// With the unpacked tools and runtimes, each compiler links a program for all its targets, and
/// `devrt check` finds that it will run on them.
pub(super) fn links_and_runs(work: &Work, compilers: &[Llvm], parts: &[Part]) -> Result<()> {
    let sh = &work.sh;
    let prefix = work.path("unpacked").join(tarball::top());
    unpack(sh, &work.release(), "", &prefix)?;
    let _toolchains = sh.push_env("DEVRT_TOOLCHAINS", paths::toolchains());
    let (devrt, example) = (prefix.join("bin/devrt"), paths::root().join("examples/pi.c"));
    for llvm in compilers {
        let (clang, targets) = (llvm.tool("clang"), runtime_targets(parts, llvm.major).join(","));
        quietly(cmd!(sh, "{devrt} {clang} -O2 -fopenmp --offload-arch={targets} {example} -o pi"))?;
        quietly(cmd!(sh, "{devrt} check pi --require {targets}"))?;
    }
    // A link that found no runtime would have built one, and proved nothing.
    let built = paths::files_under(&work.path("home/runtimes"));
    ensure!(built.is_empty(), "a link passed over the release's runtimes, and built {built:?}");
    Ok(())
}

/// Fails if the runtimes of the release `new` break the ABI of those of `old` by more than their
/// version admits. Each compiler major is compared with itself, and may be dropped as a whole.
pub fn abi_is_covered(old: &Path, new: &Path) -> Result<()> {
    let (sh, devrt) = (Shell::new()?, paths::devrt());
    let scratch = tempfile::tempdir()?;
    let mut compared = 0;
    for major in crate::toolchain::supported() {
        let [before, after] =
            ["old", "new"].map(|side| scratch.path().join(format!("{side}{major}")));
        let runtimes = format!("runtime-clang{major}-");
        if unpack(&sh, old, &runtimes, &before)? && unpack(&sh, new, &runtimes, &after)? {
            let [before, after] = [before, after].map(|prefix| prefix.join("lib/devrt/runtimes"));
            quietly(cmd!(sh, "{devrt} abi diff {before} {after}")).with_context(|| {
                format!("the runtimes for clang {major} do not pass against {}", old.display())
            })?;
            compared += 1;
        }
    }
    ensure!(compared > 0, "{} has no runtime for these compilers to compare with", old.display());
    Ok(())
}

/// Unpacks into `prefix` the tarballs of a release that hold a part whose name begins with `part`,
/// and says whether there were any.
fn unpack(sh: &Shell, release: &Path, part: &str, prefix: &Path) -> Result<bool> {
    let manifest: Value = serde_json::from_str(&sh.read_file(release.join(MANIFEST))?)
        .with_context(|| format!("{} is not a release", release.display()))?;
    let mut found = false;
    for record in manifest["files"].as_array().into_iter().flatten() {
        let mut holds = record["holds"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let name = record["file"].as_str().unwrap_or_default();
        if name.ends_with(".tar.gz") && holds.any(|held| held.starts_with(part)) {
            let file = release.join(name);
            sh.create_dir(prefix)?;
            quietly(cmd!(sh, "tar -xzf {file} --strip-components=1 -C {prefix}"))?;
            found = true;
        }
    }
    Ok(found)
}
