//! Finds the LLVM releases, CUDA toolkits and OpenMP libraries that are on this machine.
//!
//! The product asks which toolkit suits a compiler. Set-up and the tests ask for one exact major
//! version, and must not depend on the code that they check.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use devrt_abi::release::RELEASES;

use crate::paths::{self, which};

/// The major that is the default, and the only one whose OpenMP libraries are installed
/// system-wide.
pub const NEWEST: u32 = RELEASES[RELEASES.len() - 1].major as u32;

/// The LLVM majors that devrt links for, the newest first.
pub fn supported() -> impl DoubleEndedIterator<Item = u32> {
    RELEASES.iter().rev().map(|release| release.major as u32)
}

/// An installation of one LLVM major. Parts of it may be missing.
#[derive(Clone, Debug)]
pub struct Llvm {
    /// The major version.
    pub major: u32,
    /// The folder that holds `bin`, `lib` and `include`.
    pub prefix: PathBuf,
}

impl Llvm {
    /// Looks in llvm-sys's prefix variable, on `PATH`, then in Debian's folder.
    pub fn find(major: u32) -> Option<Self> {
        let names = [format!("clang-{major}"), format!("llvm-config-{major}"), "clang".into()];
        let on_path = names.into_iter().filter_map(|name| prefix_of(&name));
        let named = std::env::var_os(prefix_variable(major)).map(PathBuf::from);
        let debian = PathBuf::from(format!("/usr/lib/llvm-{major}"));
        named.into_iter().chain(on_path).chain([debian]).find_map(|prefix| {
            let version = output_of(&prefix.join("bin/clang"), "-dumpversion")
                .or_else(|| output_of(&prefix.join("bin/llvm-config"), "--version"))?;
            (leading_number(&version)? == major).then_some(Self { major, prefix })
        })
    }

    /// As [`Self::find`], for a command that cannot do without it.
    pub fn require(major: u32) -> Result<Self> {
        Self::find(major)
            .with_context(|| format!("LLVM {major} is not installed: run `cargo xtask setup`"))
    }

    /// The supported majors that a worker can be built for.
    pub fn with_workers() -> Vec<Self> {
        supported().filter_map(Self::find).filter(Self::has_headers).collect()
    }

    /// The path of one of its programs, such as `clang++` or `llvm-link`.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.prefix.join("bin").join(name)
    }

    /// Whether llvm-sys can build against it.
    pub fn has_headers(&self) -> bool {
        self.tool("llvm-config").is_file() && self.prefix.join("include/llvm-c/Core.h").is_file()
    }

    /// The environment variable, and its value, that leads llvm-sys here.
    pub fn llvm_sys_variable(&self) -> (String, &Path) {
        (prefix_variable(self.major), &self.prefix)
    }
}

/// A complete CUDA toolkit: a valid `--cuda-path`.
#[derive(Clone, Debug)]
pub struct Cuda {
    /// The major version.
    pub major: u32,
    /// The folder that holds `bin`, `include` and `nvvm`.
    pub root: PathBuf,
}

impl Cuda {
    /// The machine's own toolkit of this major if it has one, else the one from `setup`.
    pub fn find(major: u32) -> Option<Self> {
        let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os);
        let system = paths::entries(Path::new("/usr/local")).into_iter().rev();
        let downloaded = ["cuda-13/nvidia/cu13", "cuda-12"].map(|d| paths::toolchains().join(d));
        named
            .map(PathBuf::from)
            .chain(prefix_of("ptxas"))
            .chain(system.chain(["/opt/cuda".into()]))
            .chain(downloaded)
            .filter_map(Self::at)
            .find(|cuda| cuda.major == major)
    }

    /// The newest toolkit that this clang major works with. libomptarget 19 cannot load the
    /// images of CUDA 13.
    pub fn for_clang(major: u32) -> Option<Self> {
        (major >= 22).then(|| Self::find(13)).flatten().or_else(|| Self::find(12))
    }

    /// The path of one of its programs, such as `ptxas`.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.root.join("bin").join(name)
    }

    fn at(root: PathBuf) -> Option<Self> {
        let parts = ["bin/nvlink", "include/cuda.h", "nvvm/libdevice/libdevice.10.bc"];
        if !parts.iter().all(|part| root.join(part).is_file()) {
            return None;
        }
        let banner = output_of(&root.join("bin/ptxas"), "--version")?;
        Some(Self { major: leading_number(banner.split_once("release ")?.1)?, root })
    }
}

/// The `lib` folder with Debian's libomp, libomptarget and device runtime of an older major.
///
/// These packages conflict with each other, so `setup` unpacks them, unless one is installed.
pub fn libomp(major: u32) -> Option<PathBuf> {
    [paths::toolchains().join(format!("libomp-{major}")), "/".into()]
        .map(|root| root.join(format!("usr/lib/llvm-{major}/lib")))
        .into_iter()
        .find(|lib| device_runtime(lib, "sm_80").is_some())
}

/// The toolchain folder for other projects' bitcode libraries, which the tests read.
pub(crate) const DEVICE_LIBRARIES: &str = "device-libraries";

/// The root under which Debian's packages of those libraries are unpacked.
pub fn device_libraries() -> Option<PathBuf> {
    Some(paths::toolchains().join(DEVICE_LIBRARIES)).filter(|root| root.is_dir())
}

/// Debian's device runtime bitcode for `arch` in a folder from [`libomp`].
pub fn device_runtime(lib: &Path, arch: &str) -> Option<PathBuf> {
    // The first is the name in release 14.
    let names = ["libomptarget-new-nvptx", "libomptarget-nvptx"];
    names.map(|name| lib.join(format!("{name}-{arch}.bc"))).into_iter().find(|file| file.is_file())
}

/// Stock clang 19, made to find the headers and the device runtime in a folder from [`libomp`].
pub fn stock_clang(clang: &Path, libomp: &Path) -> Command {
    let mut command = Command::new(clang);
    command.env("LIBRARY_PATH", libomp).arg("-I").arg(libomp.join("clang/19/include"));
    command
}

/// The major version of a clang that is given by name or path.
pub fn clang_major(clang: &Path) -> Option<u32> {
    leading_number(&output_of(clang, "-dumpversion")?)
}

fn prefix_variable(major: u32) -> String {
    format!("LLVM_SYS_{major}1_PREFIX")
}

/// The folder above the `bin` that really holds `program`.
fn prefix_of(program: &str) -> Option<PathBuf> {
    Some(which(program)?.canonicalize().ok()?.parent()?.parent()?.to_owned())
}

fn output_of(program: &Path, argument: &str) -> Option<String> {
    String::from_utf8(Command::new(program).arg(argument).output().ok()?.stdout).ok()
}

fn leading_number(version: &str) -> Option<u32> {
    version.split('.').next()?.trim().parse().ok()
}
