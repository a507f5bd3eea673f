//! LTO-IR and fatbins, through NVIDIA's tools.
//!
//! LTO-IR is a dialect of an old LLVM that only NVIDIA's compiler writes. So nvcc compiles the
//! source again, and none of clang's bitcode is involved.

use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_store::manifest::Manifest;
use devrt_target::Target;
use devrt_toolchain::cuda::Cuda;
use devrt_toolchain::files;
use devrt_toolchain::key::Key;
use devrt_toolchain::{arguments, places, process};
use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

/// A toolkit's compiler, with a manifest's arguments for it.
pub(crate) struct Nvcc<'a> {
    pub(crate) cuda: &'a Cuda,
    flags: &'a [String],
    /// A hash of both.
    pub(crate) key: Key,
}

impl<'a> Nvcc<'a> {
    pub(crate) fn of(cuda: &'a Cuda, flags: &'a [String]) -> Result<Self> {
        let programs = ["nvcc", "fatbinary"].map(|name| cuda.bin.join(name));
        if let Some(missing) = programs.iter().find(|program| !program.is_file()) {
            let message = format!("{cuda} has no {}", files::name(missing));
            return Err(Diagnostic::new(Code::MissingTool, message).into());
        }
        // nvcc preprocesses with the host's compiler, even for the device.
        let host = process::find(&places::variable("NVCC_CCBIN").unwrap_or_else(|| "gcc".into()))?;
        let key = flags.iter().fold(Key::of("nvcc"), Key::and).and_tool(&host);
        Ok(Self { cuda, flags, key: programs.iter().fold(key, |key, path| key.and_tool(path)) })
    }

    /// The LTO-IR of a library's source, and nvcc's warnings.
    pub(crate) fn compile(
        &self,
        library: &Manifest,
        macros: &[String],
        target: Target,
        scratch: &Path,
    ) -> Result<(Vec<u8>, String)> {
        let (mut command, output) = (self.command(target, scratch)?, scratch.join("row.ltoir"));
        let here = |path| Path::new(".").join(path);
        command.args(library.include.iter().map(|folder| arguments::joined("-I", here(folder))));
        // LTO-IR records the real path of the main file, and $PWD. Both must be the same every
        // time.
        for source in &library.sources {
            command.arg("-include").arg(here(source));
        }
        command.args(macros).arg("/dev/null").env("PWD", "/proc/self/cwd");
        command.current_dir(library.folder()).args(["-ltoir", "-o"]).arg(&output);
        let ran = process::run(&mut command, &format!("to compile for {target}"))?;
        Ok((files::read(&output)?.to_vec(), process::messages(&ran)))
    }

    /// A fatbin of one function's LTO-IR for each target.
    pub(crate) fn fatbin(&self, modules: &[(Target, &[u8])]) -> Result<Vec<u8>> {
        let folder = files::scratch_folder()?;
        let scratch = folder.path();
        let mut command = Command::new(self.cuda.bin.join("fatbinary"));
        command.current_dir(scratch).args(["--create=all.fatbin", "-64", "--device-c"]);

        // A fatbin tells the link how to round. nvcc knows what the manifest's flags make of that.
        let mut dry_run = self.command(modules[0].0, scratch)?;
        let plan =
            process::run(dry_run.args(["--dryrun", "-fatbin", "/dev/null"]), "at a dry run")?;
        let words = arguments::split(&plan.stderr);
        let is_option = |word: &&OsString| word.as_encoded_bytes().starts_with(b"--cicc-cmdline=");
        command.arg("--cmdline=--compile-only").args(words.iter().rfind(is_option));

        for &(target, bytes) in modules {
            files::write(&scratch.join(format!("{target}.ltoir")), bytes)?;
            command.arg(format!("--image3=kind=nvvm,sm={},file={target}.ltoir", number(target)));
        }
        process::run(&mut command, "to make a fatbin")?;
        Ok(files::read(&scratch.join("all.fatbin"))?.to_vec())
    }

    /// nvcc, unaffected by variables such as `NVCC_APPEND_FLAGS`.
    fn command(&self, target: Target, scratch: &Path) -> Result<Command> {
        let nvvm = self.cuda.root.join("nvvm");
        let mut command = Command::new(self.cuda.bin.join("nvcc"));
        let kept =
            ["PATH", "LD_LIBRARY_PATH", "NVCC_CCBIN"].map(|name| Some((name, env::var_os(name)?)));
        command.env_clear().envs(kept.into_iter().flatten()).env("TMPDIR", scratch);
        // In conda's layout, nvcc's profile finds cicc only through links that another package
        // makes.
        if let Some(include) =
            self.cuda.include_folder().filter(|_| nvvm.join("bin/cicc").is_file())
        {
            command.env("CICC_PATH", nvvm.join("bin"));
            command.args(["--dont-use-profile", "-ldir"]).arg(nvvm.join("libdevice"));
            for folder in [include.join("cccl"), include] {
                command.arg("-isystem").arg(folder);
            }
        }
        // With `-arch=compute_N`, nvcc writes PTX over the LTO-IR.
        command.args(["-dlto", &format!("-arch=lto_{}", number(target))]);
        command.args(["-x", "cu", "-dc", "-Wno-deprecated-gpu-targets"]).args(self.flags);
        Ok(command)
    }
}

/// `90a` for sm_90a.
fn number(target: Target) -> String {
    target.to_string().replace("sm_", "")
}
