//! `cargo xtask env`: shell exports for using the build and the set-up toolchains.

use std::path::Path;

use anyhow::{Context, Result};

use crate::paths;
use crate::toolchain::Llvm;

/// Prints the exports, for a POSIX shell.
pub fn run() -> Result<()> {
    println!("export PATH={}:\"$PATH\"", quote(&paths::bin())?);
    // A devrt that is installed elsewhere finds the downloads through this.
    println!("export DEVRT_TOOLCHAINS={}", quote(&paths::toolchains())?);
    for llvm in Llvm::with_workers() {
        let (name, prefix) = llvm.llvm_sys_variable();
        println!("export {name}={}", quote(prefix)?);
    }
    Ok(())
}

fn quote(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(shlex::try_quote(text)?.into_owned())
}
