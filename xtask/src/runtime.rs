//! `cargo xtask runtime`: the bundled device runtime, for each compiler and target.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::cmd;

use crate::toolchain::{Cuda, Llvm};
use crate::{build, paths};

/// The command line of `cargo xtask runtime`.
#[derive(clap::Args)]
pub struct Options {
    /// A compiler to build for; may be repeated [default: each installed one that devrt supports]
    #[arg(long)]
    clang: Vec<PathBuf>,
    /// The targets [default: each from sm_60 up that the compiler and ptxas know]
    #[arg(long, value_name = "LIST")]
    arch: Option<String>,
    /// The folder to write [default: target/devrt/runtimes]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// Runs the command.
pub fn run(options: &Options) -> Result<()> {
    build::run()?;
    let mut compilers = options.clang.clone();
    if compilers.is_empty() {
        compilers.extend(usable_compilers()?.iter().map(|llvm| llvm.tool("clang")));
    }
    // The user's relative paths hold here, so this shell stays in the user's folder.
    let sh = xshell::Shell::new()?;
    let devrt = paths::devrt();
    let out = options.out.clone().unwrap_or_else(|| paths::output("runtimes"));
    let arch = &options.arch.iter().flat_map(|list| ["--arch", list]).collect::<Vec<_>>();
    for clang in compilers {
        cmd!(sh, "{devrt} build --clang {clang} {arch...} --out {out}").run()?;
    }
    Ok(())
}

/// The compilers that have both a worker and a CUDA toolkit, the newest first.
pub fn usable_compilers() -> Result<Vec<Llvm>> {
    let (usable, others): (Vec<_>, _) =
        Llvm::with_workers().into_iter().partition(|llvm| Cuda::for_clang(llvm.major).is_some());
    for llvm in others {
        eprintln!("warning: skipping clang {}, which has no CUDA toolkit to suit it", llvm.major);
    }
    ensure!(!usable.is_empty(), "no clang has a CUDA toolkit: run `cargo xtask setup`");
    Ok(usable)
}
