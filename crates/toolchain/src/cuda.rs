//! A CUDA toolkit: choosing one, and running its assembler and linker.

mod search;

use crate::clang::Clang;
use crate::files;
use crate::key::Key;
use crate::{memo, process};
use devrt_abi::release::Release;
use devrt_diagnostic::{Code, Diagnostic, Error, IoContext, Result, list};
use devrt_format::compiler::leading_version;
use devrt_target::{Isa, Target};
use semver::Version;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A toolkit with ptxas, nvlink and libdevice.
#[derive(Clone, Debug)]
pub struct Cuda {
    /// The folder that holds `nvvm`.
    pub root: PathBuf,
    /// The folder of its programs.
    pub bin: PathBuf,
    /// Its assembler.
    pub ptxas: PathBuf,
    /// The version of its ptxas.
    pub version: Version,
    /// The targets that its ptxas knows.
    pub targets: Vec<Target>,
}

/// What a toolkit must be good for.
#[derive(Clone, Copy)]
pub struct Needs<'a> {
    /// The targets; those that are not NVIDIA's are ignored.
    pub targets: &'a [Target],
    /// The release of the libomptarget that will load the images, if one will.
    pub loader: Option<&'static Release>,
    /// A file with a cubin of the new ABI in it, which only CUDA 13 can link.
    pub new_cubin: Option<&'a str>,
}

impl<'a> Needs<'a> {
    /// The needs of images that the libomptarget of `loader` will load.
    pub fn of_link(loader: &'static Release, targets: &'a [Target]) -> Self {
        Self { targets, loader: Some(loader), new_cubin: None }
    }
}

impl Cuda {
    /// The toolkit at `named`, or else the first one found that suits.
    pub fn select(named: Option<&Path>, needs: Needs<'_>) -> Result<Self> {
        if let Some(root) = named {
            let cuda = Self::open(root)?;
            return cuda.objection(needs).map_or(Ok(cuda), |objection| Err(objection.into()));
        }
        let mut objections = Vec::new();
        for cuda in Self::all() {
            match cuda.objection(needs) {
                None => return Ok(cuda),
                Some(objection) => objections.push(objection),
            }
        }
        Error::check(objections)?;
        Err(Diagnostic::new(
            Code::MissingTool,
            "no CUDA toolkit with ptxas, nvlink and libdevice was found",
        )
        .help("set CUDA_HOME or pass --cuda-path; `pip install nvidia-cuda-nvcc` provides CUDA 13")
        .into())
    }

    /// The toolkit that a link by `clang` for `targets` takes; none if no target is NVIDIA's.
    pub fn for_link(
        clang: &Clang,
        named: Option<&Path>,
        targets: &[Target],
    ) -> Result<Option<Self>> {
        let needs = Needs::of_link(clang.release()?, targets);
        Isa::Nvptx.is_among(targets).then(|| Self::select(named, needs)).transpose()
    }

    /// The toolkit for code that libomptarget may never load: the one that a link would take, or
    /// else any that knows the targets.
    pub fn for_code(clang: &Clang, named: Option<&Path>, targets: &[Target]) -> Result<Self> {
        Self::select(named, Needs::of_link(clang.release()?, targets))
            .or_else(|_| Self::select(named, Needs { targets, loader: None, new_cubin: None }))
    }

    /// Every toolkit on the machine, in order of preference. Each is looked for only when asked
    /// for.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::survey().filter_map(|(_, cuda)| cuda.ok())
    }

    /// As [`Cuda::all`], by folder, and with the toolkits that lack a part.
    pub fn survey() -> impl Iterator<Item = (PathBuf, Result<Self>)> {
        let mut seen = std::collections::HashSet::new();
        let roots = search::roots()
            .filter(move |root| root.canonicalize().is_ok_and(|root| seen.insert(root)));
        let has_a_part =
            |root: &PathBuf| root.join("bin/ptxas").exists() || root.join("nvvm").exists();
        roots.filter(has_a_part).map(|root| (root.clone(), Self::open(&root)))
    }

    /// The toolkit in a folder.
    pub fn open(root: &Path) -> Result<Self> {
        let root = &std::path::absolute(root).cannot("use", root)?;
        // Debian keeps libdevice in /usr/lib/cuda, and the programs in /usr/bin.
        let bin = if root == Path::new(search::DEBIAN) {
            PathBuf::from("/usr/bin")
        } else {
            root.join("bin")
        };
        for needed in [bin.join("ptxas"), bin.join("nvlink"), root.join("nvvm/libdevice")] {
            if !needed.exists() {
                let message = format!(
                    "{} is not a whole CUDA toolkit: {} is missing",
                    root.display(),
                    needed.display()
                );
                return Err(Diagnostic::new(Code::MissingTool, message)
                    .help("correct --cuda-path, or leave it out to let devrt find a toolkit")
                    .into());
            }
        }
        Self::probe(root.to_owned(), bin.join("ptxas"), bin)
    }

    /// This toolkit with another assembler, as under clang's `--ptxas-path`.
    pub fn with_ptxas(self, ptxas: &Path) -> Result<Self> {
        Self::probe(self.root, process::find(ptxas)?, self.bin)
    }

    fn probe(root: PathBuf, ptxas: PathBuf, bin: PathBuf) -> Result<Self> {
        let (version, targets) = memo::recall(&ptxas, || Self::ask(&ptxas), |_| true)?;
        Ok(Self { root, bin, ptxas, version, targets })
    }

    /// The version of a ptxas, and the targets that it knows.
    fn ask(ptxas: &Path) -> Result<(Version, Vec<Target>)> {
        let ask = |option: &str| {
            let output = process::run(Command::new(ptxas).arg(option), &format!("at {option}"));
            output.map(|output| process::messages(&output))
        };
        let banner = ask("--version")?;
        let version = banner
            .split_once(", V")
            .and_then(|(_, rest)| leading_version(rest))
            .ok_or_else(|| {
                Diagnostic::new(
                    Code::ToolFailed,
                    format!("{} did not print its version", ptxas.display()),
                )
                .note(&banner)
            })?;
        let help = ask("--help")?;
        let names = help.split('\'').filter(|word| word.starts_with("sm_"));
        let mut targets: Vec<Target> = names.filter_map(|name| name.parse().ok()).collect();
        targets.sort();
        targets.dedup();
        Ok((version, targets))
    }

    /// Why this toolkit does not suit, if it does not.
    pub fn objection(&self, needs: Needs<'_>) -> Option<Diagnostic> {
        let refuse =
            |problem: String| Diagnostic::new(Code::CudaMismatch, format!("{self} {problem}"));
        let unknown = |target: &&Target| {
            matches!(target, Target::Nvidia(_)) && !self.targets.contains(target)
        };
        if let Some(loader) = needs.loader.filter(|loader| !loader.loads_cubins_of(&self.version)) {
            let refusal = refuse(format!(
                "writes cubins that libomptarget {} does not recognize",
                loader.major
            ));
            let refusal =
                refusal.note("the program would link, and then find no image for the GPU");
            Some(refusal.help(format!(
                "use CUDA 12 with clang {}, or use clang {}",
                loader.major,
                Release::newest().major
            )))
        } else if let Some(target) = needs.targets.iter().find(unknown) {
            let age = if Some(target) < self.targets.first() { "an older" } else { "a newer" };
            let refusal = refuse(format!("cannot assemble for {target}"));
            let refusal = refusal.note(format!("it knows {}", list(&self.targets)));
            Some(refusal.help(format!("install {age} CUDA, or build for another target")))
        } else {
            let file = needs.new_cubin.filter(|_| self.version.major < 13)?;
            let refusal =
                refuse(format!("cannot link {file}, which was assembled by CUDA 13 or later"));
            Some(refusal.help("use one toolkit to compile and to link"))
        }
    }

    /// The folder of `cuda.h`, from which clang reads the toolkit's version.
    pub fn include_folder(&self) -> Option<PathBuf> {
        let folders =
            ["include", "targets/x86_64-linux/include"].map(|folder| self.root.join(folder));
        folders
            .iter()
            .find(|folder| folder.join("cuda.h").exists())
            .or(folders.iter().find(|f| f.exists()))
            .cloned()
    }

    /// Its maths library.
    pub fn libdevice(&self) -> PathBuf {
        self.root.join("nvvm/libdevice/libdevice.10.bc")
    }

    /// A hash that changes when its programs do.
    pub fn fingerprint(&self) -> Key {
        Key::of(self.version.to_string()).and_tool(&self.ptxas).and_tool(&self.bin.join("nvlink"))
    }

    /// Writes `ptx` to `path`, and returns the command that assembles it to a relocatable cubin at
    /// `path` with the extension `cubin`.
    pub fn assembler(
        &self,
        ptx: &[u8],
        path: &Path,
        target: Target,
        level: u8,
        extra: &[OsString],
    ) -> Result<Command> {
        files::write(path, ptx)?;
        let mut command = process::short_lived(&self.ptxas);
        command.args(["-m64", "-c", "-arch", &target.to_string()]);
        // What debug information there is was decided when the code was compiled, not by the link's
        // -g.
        let directives = || ptx.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        if directives()
            .find(|line| line.starts_with(b".target"))
            .is_some_and(|line| line.ends_with(b"debug"))
        {
            command.args(["-g", "--dont-merge-basicblocks", "--return-at-end"]);
        } else {
            command.arg(format!("-O{level}"));
            command
                .args(directives().any(|line| line.starts_with(b".file")).then_some("-lineinfo"));
        }
        command.args(extra).arg(path).arg("-o").arg(path.with_extension("cubin"));
        Ok(command)
    }
}

impl std::fmt::Display for Cuda {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "CUDA {}.{} in {}", self.version.major, self.version.minor, self.root.display())
    }
}
