//! `cargo xtask abi`: holds the bundled runtime to its committed baseline.

use anyhow::{Context, Result};
use xshell::cmd;

use crate::toolchain::{Llvm, supported};
use crate::{build, paths};

const BASELINE: &str = "runtime-src/openmp.abi";
/// The interface is the same for every GPU.
const TARGET: &str = "sm_80";

/// The command line of `cargo xtask abi`.
#[derive(clap::Args, Default)]
pub struct Options {
    /// Write the baseline again, to accept the runtime as it is
    #[arg(long)]
    update: bool,
}

/// Runs the command.
pub fn run(options: &Options) -> Result<()> {
    build::run()?;
    let (sh, devrt, out) = (crate::shell()?, paths::devrt(), paths::output("abi"));
    sh.remove_path(&out)?;
    for major in supported() {
        let clang = Llvm::require(major)?.tool("clang");
        cmd!(sh, "{devrt} build --clang {clang} --arch {TARGET} --out {out}")
            .ignore_stdout()
            .run()?;
    }
    if options.update {
        return Ok(cmd!(sh, "{devrt} abi dump {out} -o {BASELINE}").run()?);
    }
    cmd!(sh, "{devrt} abi diff {BASELINE} {out}").run().context(
        "the runtime's interface has changed: raise its version in runtime-src/runtime.toml, \
         or accept the change with `cargo xtask abi --update`",
    )
}
