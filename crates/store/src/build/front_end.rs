//! Compiles one source of a manifest to bitcode.

use super::Builder;
use crate::manifest::Manifest;
use devrt_diagnostic::{IoContext, Result};
use devrt_target::{Isa, Target};
use devrt_toolchain::files;
use devrt_toolchain::{arguments, process};
use std::path::{Path, PathBuf};
use std::process::Command;

/// What compiling a source showed.
pub struct Compiled {
    /// The source and the headers that it includes, but for the system's.
    pub read: Vec<PathBuf>,
    /// What the compiler warned about.
    pub messages: String,
}

impl Builder<'_> {
    /// Compiles `source`, with `more` flags than the manifest's, to the absolute path `module`.
    pub fn compile(
        &self,
        manifest: &Manifest,
        source: &Path,
        target: Target,
        more: &[&str],
        module: &Path,
    ) -> Result<Compiled> {
        let dependencies = module.with_extension("d");
        let mut command = self.compiler(manifest, target)?;
        command.args(more).args(["-MMD", "-MT", "x", "-MF"]).arg(&dependencies);
        // As `./name`, a source cannot be taken for an option or a response file.
        command.arg("-o").arg(module).arg(Path::new(".").join(source));
        let doing = format!("to compile {} for {target}", manifest.folder().join(source).display());
        let messages = process::messages(&process::run(&mut command, &doing)?);
        let mut read = prerequisites(&dependencies)?;
        read.push(source.to_owned());
        Ok(Compiled { read, messages })
    }

    fn compiler(&self, manifest: &Manifest, target: Target) -> Result<Command> {
        let folder = manifest.folder().canonicalize().cannot("read", manifest.folder())?;
        let mut command = self.clang.pristine_command();
        command.current_dir(&folder).arg(format!("--target={}", target.isa().triple()));
        command.args(["-c", "-emit-llvm", "-O2", "-ffile-compilation-dir=."]);
        match target {
            Target::Cpu(_) => command.args([&format!("-march={target}"), "-fPIC"]),
            Target::Amd(_) => command.arg(format!("-mcpu={target}")),
            // A toolkit that clang found by itself would leave its version in the module.
            Target::Nvidia(_) => {
                command.args([&format!("-march={target}"), "--cuda-path=/dev/null"])
            }
        };
        if target.isa() != Isa::X86 {
            command.args(["-nogpulib", "-nostdlibinc", "-fconvergent-functions"]);
        }
        command.args(self.ptx(target)?.map(|version| format!("--cuda-feature=+ptx{version}")));
        command.args(
            manifest
                .include
                .iter()
                .map(|folder| arguments::joined("-I", Path::new(".").join(folder))),
        );
        command.args(manifest.flags_for(self.variant)?);
        Ok(command)
    }
}

/// The files that a dependency file's one rule lists.
fn prerequisites(path: &Path) -> Result<Vec<PathBuf>> {
    let text = String::from_utf8_lossy(&files::read(path)?).replace("\\\n", " ").replace("$$", "$");
    // Make escapes spaces as a response file does, but has no quotes.
    let text = text.replace('\'', "\\'").replace('"', "\\\"");
    Ok(arguments::split(text.as_bytes()).into_iter().skip(1).map(PathBuf::from).collect())
}
