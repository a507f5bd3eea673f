//! `cargo xtask dist`: the release, as tarballs and Debian packages.
//!
//! The product is first cut into [`parts`], each a tree of files under an installation prefix.
//! Tarballs and packages are two ways of grouping the same trees. The system's `tar`, `gzip` and
//! `dpkg-deb` write them, with every time, owner, mode and order fixed, so that one commit gives
//! the same bytes from any folder. The output folder is replaced only after the checks pass.

mod debian;
mod parts;
mod tarball;
mod verify;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xshell::{Cmd, Shell, cmd};

use crate::toolchain::Llvm;
use crate::{build, paths, runtime};
use parts::Part;

pub use verify::abi_is_covered;

/// The version of the release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

const MANIFEST: &str = "manifest.json";

/// The command line of `cargo xtask dist`.
#[derive(clap::Args)]
pub struct Options {
    /// The targets [default: each from sm_60 up that the compiler and ptxas know]
    #[arg(long, value_name = "LIST")]
    pub arch: Option<String>,
    /// The FFT kernels to precompile for each target [default: kernels/fft/release.csv]
    #[arg(long, value_name = "CSV")]
    pub kernels: Option<PathBuf>,
    /// The previous release's folder; an ABI break that the version does not cover is refused
    #[arg(long, value_name = "DIR")]
    pub baseline: Option<PathBuf>,
    /// The folder to write [default: target/dist]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

/// Runs the command.
pub fn run(options: &Options) -> Result<()> {
    build::run()?;
    let out = make(options)?;
    println!("Wrote {} files to {}", paths::entries(&out).len(), out.display());
    Ok(())
}

/// Makes and checks a release of the binaries that are already built, and returns its folder.
pub fn make(options: &Options) -> Result<PathBuf> {
    let default = || paths::root().join("target/dist");
    let out = std::path::absolute(options.out.clone().unwrap_or_else(default))?;
    ensure!(
        paths::entries(&out).is_empty() || out.join("SHA256SUMS").is_file(),
        "{} holds something other than a release, and would be replaced",
        out.display()
    );
    let work = Work::beside(&out)?;
    let compilers: Vec<Llvm> = runtime::usable_compilers()?;
    let parts = parts::stage(&work, &compilers, options)?;

    let mut files = tarball::write_all(&work, &parts)?;
    files.extend(debian::write_all(&work, &parts)?);
    let manifest = json!({ "format": 1, "version": VERSION, "files": files });
    let (sh, release) = (&work.sh, work.release());
    sh.write_file(release.join(MANIFEST), format!("{manifest:#}\n"))?;
    let names =
        paths::entries(&release).into_iter().filter_map(|f| Some(f.file_name()?.to_owned()));
    let sums = {
        let _inside = sh.push_dir(&release);
        cmd!(sh, "sha256sum {names...}").read()?
    };
    sh.write_file(release.join("SHA256SUMS"), sums + "\n")?;

    verify::links_and_runs(&work, &compilers, &parts)?;
    if let Some(baseline) = &options.baseline {
        abi_is_covered(baseline, &release)?;
    }
    sh.remove_path(&out)?;
    std::fs::rename(release, &out)?;
    Ok(out)
}

/// A scratch folder, and a shell in it that the caller's environment cannot sway.
struct Work {
    sh: Shell,
    dir: tempfile::TempDir,
    /// The time of everything in the release, in seconds since 1970.
    epoch: String,
}

impl Work {
    /// Beside `out`, the finished release can be renamed into place.
    fn beside(out: &Path) -> Result<Self> {
        let sh = crate::shell()?;
        let parent = sh.create_dir(out.parent().context("the output needs a parent folder")?)?;
        let dir = tempfile::Builder::new().prefix(".dist").tempdir_in(parent)?;
        let epoch = sh.var("SOURCE_DATE_EPOCH").or_else(|_| last_commit("%ct"));
        let epoch = epoch.context("outside a git checkout, set SOURCE_DATE_EPOCH")?;
        sh.change_dir(dir.path());
        sh.create_dir("release")?;
        sh.set_var("SOURCE_DATE_EPOCH", &epoch);
        sh.set_var("LC_ALL", "C");
        for name in ["DEVRT_RUNTIME", "DEVRT_LIBRARIES", "DEVRT_PATH", "TAR_OPTIONS"] {
            sh.set_var(name, "");
        }
        sh.set_var("DEVRT_HOME", dir.path().join("home"));
        sh.set_var("DEVRT_CACHE_DIR", dir.path().join("cache"));
        Ok(Self { sh, dir, epoch })
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }

    fn release(&self) -> PathBuf {
        self.path("release")
    }

    /// Copies the files of `parts` under `prefix`.
    fn gather(&self, parts: &[&Part], prefix: &Path) -> Result<()> {
        let trees = parts.iter().map(|part| part.tree.join("."));
        self.sh.create_dir(prefix)?;
        quietly(cmd!(self.sh, "cp -RP {trees...} {prefix}")).map(drop)
    }

    /// Takes the user's umask and the clock out of a tree.
    fn normalize(&self, tree: &Path) -> Result<()> {
        let epoch = &self.epoch;
        quietly(cmd!(self.sh, "chmod -R u=rwX,go=rX,ug-s {tree}"))?;
        quietly(cmd!(self.sh, "find {tree} -exec touch -h -d @{epoch} '{}' +")).map(drop)
    }
}

/// A file's record in the manifest.
fn record(file: &str, parts: &[&Part]) -> Value {
    let stamps: Vec<&Value> = parts.iter().flat_map(|part| &part.stamps).collect();
    let holds: Vec<String> = parts.iter().map(|part| part.kind.name()).collect();
    json!({ "file": file, "holds": holds, "stamps": stamps })
}

/// Runs a command and returns its output. Its messages are shown only if it fails.
fn quietly(command: Cmd<'_>) -> Result<String> {
    let shown = command.to_string();
    let output = command.ignore_status().output()?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|s| String::from_utf8_lossy(s));
    ensure!(output.status.success(), "`{shown}` failed:\n{stdout}{stderr}");
    Ok(stdout.into_owned())
}

/// A fact about the checked-out commit, in `git log`'s notation.
fn last_commit(format: &str) -> Result<String> {
    let sh = crate::shell()?;
    Ok(quietly(cmd!(sh, "git log -1 --no-show-signature --format={format}"))?.trim().to_owned())
}
