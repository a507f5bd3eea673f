//! The host side of OpenMP offloading: `omp.h` and libomptarget.

use crate::clang::Clang;
use crate::{files, places};
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_format::shared_library;
use std::path::{Path, PathBuf};

/// A libomptarget shared library.
#[derive(Clone, Debug)]
pub struct Libomptarget {
    /// Where it is.
    pub path: PathBuf,
    /// The name that programs load it by.
    pub soname: String,
    /// The LLVM major that it belongs to.
    pub major: u64,
}

impl Libomptarget {
    /// Where the dynamic loader finds libomp by itself.
    pub const SYSTEM_FOLDERS: [&str; 3] = ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"];

    /// Reads the library's identity from its content.
    pub fn open(path: &Path) -> Result<Self> {
        let sonames = shared_library::names(&files::read(path)?, object::elf::DT_SONAME);
        let soname = sonames
            .map_err(|cause| Diagnostic::damaged(path.display(), cause))?
            .pop()
            .unwrap_or_default();
        let major = Self::major_of(&soname).ok_or_else(|| {
            let message = format!(
                "{} has no version in its soname, so it is older than LLVM 15",
                path.display()
            );
            Diagnostic::new(Code::LibomptargetMismatch, message)
                .help("remove the -L option or path that selects it")
        })?;
        Ok(Self { path: path.to_owned(), soname, major })
    }

    /// The major version in a soname.
    pub fn major_of(soname: &str) -> Option<u64> {
        let version = soname.strip_prefix("libomptarget.so.")?;
        version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    /// The one that belongs to a compiler.
    pub fn of(clang: &Clang) -> Result<Self> {
        let major = clang.compiler.major();
        let folders = ["lib", "lib64", "lib/x86_64-unknown-linux-gnu", "lib/x86_64-pc-linux-gnu"];
        let names = [
            "libomptarget.so".to_owned(),
            format!("libomptarget.so.{major}.{}", clang.compiler.version.minor),
        ];
        let prefixes = prefixes(clang);
        // One with its development link is preferred, since `-lomp` needs the link beside it.
        let candidates = names.iter().flat_map(|name| {
            prefixes
                .iter()
                .flat_map(move |prefix| folders.map(|folder| prefix.join(folder).join(name)))
        });
        let mut libraries =
            candidates.filter(|path| path.exists()).filter_map(|path| Self::open(&path).ok());
        libraries.find(|library| library.major == major).ok_or_else(|| {
            let message = format!("there is no libomptarget {major} under {}", clang.prefix().display());
            Diagnostic::new(Code::MissingTool, message)
                .help(format!("install it (on Debian, liboffload-{major}-dev or libomp-{major}-dev), or name its folder with -L"))
                .into()
        })
    }

    /// The folder that it is in.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    /// Whether the dynamic loader searches a folder by itself.
    pub fn is_system_folder(folder: &Path) -> bool {
        Self::SYSTEM_FOLDERS.iter().any(|system| files::same(system.as_ref(), folder))
    }

    /// Whether a program that searched its folder would load two copies of libomp, and abort.
    ///
    /// libomptarget has libLLVM open `libomp.so`, and libLLVM does not search the program's rpath.
    pub fn has_second_libomp(&self) -> bool {
        let own = self.folder().join("libomp.so.5");
        let mut system =
            Self::SYSTEM_FOLDERS.iter().map(|folder| Path::new(folder).join("libomp.so"));
        own.exists()
            && system.find(|path| path.exists()).is_some_and(|system| !files::same(&own, &system))
    }
}

/// The folder to add to the include path for `omp.h`, if clang has none of its own.
pub fn missing_include_folder(clang: &Clang) -> Option<PathBuf> {
    include_folder(clang).filter(|folder| !folder.starts_with(clang.prefix()))
}

/// The folder of the compiler's `omp.h`.
pub fn include_folder(clang: &Clang) -> Option<PathBuf> {
    let include = format!("lib/clang/{}/include", clang.compiler.major());
    let mut folders = prefixes(clang).into_iter().map(|prefix| prefix.join(&include));
    folders.find(|folder| folder.join("omp.h").exists())
}

/// The compiler's prefix, then the toolchains that may hold an unpacked package of its libraries.
fn prefixes(clang: &Clang) -> Vec<PathBuf> {
    let packaged = clang.prefix().strip_prefix("/").unwrap_or(clang.prefix());
    let toolchains = places::named_toolchains().into_iter().chain(places::own_toolchains());
    let unpacked = toolchains.flat_map(|toolchain| [toolchain.join(packaged), toolchain]);
    std::iter::once(clang.prefix().to_owned()).chain(unpacked).collect()
}
