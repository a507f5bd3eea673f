//! Finds the best precompiled kernel for a device, or has `devrt` compile it. It needs no LLVM.
//!
//! ```no_run
//! use devrt_db_loader::{Loader, Manifest, Options};
//!
//! let loader = Loader::new(Manifest::open(None)?, Options::default());
//! let found = loader.get("size=1024,exec_op=block,type=r2c", "sm_90".parse()?)?;
//! println!("{} bytes from {}", found.kernel.image.len(), found.origin);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Databases are optional, so nothing wrong with one is an error. It is a reason for a miss, and
//! the reasons come back with whatever is found in the end.

mod compile;
mod cpu;
pub mod places;

pub use cpu::Function;
pub use devrt_db_format::kernel::{Build, Kernel};
pub use devrt_db_format::manifest::Manifest;
pub use devrt_target::Target;

use devrt_db_format::database::Database;
use devrt_diagnostic::{Code, Diagnostic, Error, Result};
use devrt_toolchain::files;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// Where to look, and what to accept.
#[derive(Clone, Debug)]
pub struct Options {
    /// Database files and folders of them. The first that has a usable kernel wins.
    pub places: Vec<PathBuf>,
    /// Whether a miss goes on to the user's cache, and then to the compiler.
    pub compile: bool,
    /// The only major of clang whose kernels to take.
    pub clang: Option<u64>,
    /// The newest major of CUDA that the driver can load.
    pub cuda: Option<u64>,
}

/// The databases of one manifest. Threads may share it.
pub struct Loader {
    manifest: Manifest,
    options: Options,
    /// For each place, its files as they were when a lookup first got there.
    opened: Vec<OnceLock<Mutex<Vec<Result<Database>>>>>,
}

/// The outcome of a lookup.
#[derive(Debug)]
pub struct Found {
    /// The kernel.
    pub kernel: Kernel,
    /// Where it was.
    pub origin: Origin,
    /// Why it was not found sooner, a line for each reason.
    pub misses: Vec<String>,
}

/// Where a kernel was found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// In this file.
    Database(PathBuf),
    /// In the user's cache.
    Cache,
    /// Nowhere, so it was compiled.
    Compiler,
}

impl Default for Options {
    /// The standard places for the library or program that this crate is linked into.
    fn default() -> Self {
        let places = places::standard(places::own_address());
        Self { places, compile: true, clang: None, cuda: None }
    }
}

impl Loader {
    /// A loader for the kernels that are built from exactly the sources of `manifest`.
    pub fn new(manifest: Manifest, options: Options) -> Self {
        let opened = options.places.iter().map(|_| OnceLock::new()).collect();
        Self { manifest, options, opened }
    }

    /// The most specific kernel that runs on `device`, for a text such as `size=64,exec_op=block`.
    pub fn get(&self, configuration: &str, device: Target) -> Result<Found> {
        let configuration = self.manifest.schema.configuration(configuration)?;
        let (key, mut misses) = (configuration.to_string(), Vec::new());
        let mut places = 0..self.opened.len();
        let found = match places.find_map(|place| self.search(place, &key, device, &mut misses)) {
            None if self.options.compile && !places::is_privileged() => self
                .compile(&configuration, device)
                .map_err(|error| misses.push(error.to_string()))
                .ok(),
            found => found,
        };
        let Some((kernel, origin)) = found else {
            let message =
                format!("there is no {} kernel with {key} for {device}", self.manifest.code.name);
            let missing = Diagnostic::new(Code::MissingKernel, message);
            return Err(misses.into_iter().fold(missing, Diagnostic::note).into());
        };
        Ok(Found { kernel, origin, misses })
    }

    fn search(
        &self,
        place: usize,
        key: &str,
        device: Target,
        misses: &mut Vec<String>,
    ) -> Option<(Kernel, Origin)> {
        let (mut files, name) = (self.files(place), &*self.manifest.code.name);
        let mut candidates: Vec<(usize, Build)> = Vec::new();
        for (index, file) in files.iter().enumerate() {
            let builds = file.iter().flat_map(Database::builds);
            let usable = builds.filter(|build| self.flaw(build, device).is_none());
            candidates.extend(usable.map(|build| (index, build.clone())));
            misses.extend(file.as_ref().err().map(reason));
        }
        // Their names and sources are equal, so the target decides, and then the newer tools.
        candidates.sort_by(|(_, a), (_, b)| b.cmp(a));
        for (index, build) in &candidates {
            let database = files[*index].as_mut().ok()?;
            match database.get(build, key) {
                Ok(Some(kernel)) => {
                    return Some((kernel, Origin::Database(database.path().into())));
                }
                Ok(None) => {
                    misses.push(format!("{} lacks this configuration", database.path().display()))
                }
                Err(error) => misses.push(reason(&error)),
            }
        }
        for database in files.iter().flatten() {
            let flaws =
                database.builds().filter_map(|build| Some((build, self.flaw(build, device)?)));
            let path = database.path().display();
            misses
                .extend(flaws.map(|(build, flaw)| format!("{path} {}", self.explain(flaw, build))));
        }
        if files.is_empty() {
            misses.push(format!("{} has no {name}-*.db", self.options.places[place].display()));
        }
        None
    }

    fn files(&self, place: usize) -> MutexGuard<'_, Vec<Result<Database>>> {
        let open = || {
            let prefix = format!("{}-", self.manifest.code.name);
            let path = &self.options.places[place];
            let wanted = |file: &PathBuf| file == path || files::name(file).starts_with(&prefix);
            let paths = if path.exists() { databases_at(path) } else { Vec::new() };
            Mutex::new(paths.into_iter().filter(wanted).map(|path| Database::open(&path)).collect())
        };
        self.opened[place].get_or_init(open).lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why the kernels of `build` must not be served, if they must not.
    fn flaw(&self, build: &Build, device: Target) -> Option<Flaw> {
        let Options { clang, cuda, .. } = self.options;
        let too_new = build.cuda.as_ref().zip(cuda).is_some_and(|(own, newest)| own.major > newest);
        let flaws = [
            (build.name != *self.manifest.code.name, Flaw::Name),
            (!build.target.serves(device.as_device()), Flaw::Target),
            (build.source != self.manifest.source_hash, Flaw::Source),
            (clang.is_some_and(|major| major != build.compiler.major), Flaw::Compiler),
            (too_new, Flaw::Toolkit),
        ];
        flaws.into_iter().find_map(|(has, flaw)| has.then_some(flaw))
    }

    fn explain(&self, flaw: Flaw, build: &Build) -> String {
        let Build { name, source, target, compiler, cuda } = build;
        match flaw {
            Flaw::Name => format!("holds {name} kernels"),
            Flaw::Target => format!("is for {target}"),
            Flaw::Source => {
                format!("is stale: its source hash is {source}, not {}", self.manifest.source_hash)
            }
            Flaw::Compiler => format!("is from clang {compiler}, which is not the major asked for"),
            Flaw::Toolkit => {
                format!(
                    "is from CUDA {}, which is too new for the driver",
                    devrt_diagnostic::list(cuda)
                )
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Flaw {
    Name,
    Target,
    Source,
    Compiler,
    Toolkit,
}

/// The device that a name such as `sm_90` stands for. `native-cpu` is this machine's processor.
pub fn device(name: &str) -> Result<Target> {
    // In a virtual machine, asking the processor takes longer than a lookup.
    static HOST: OnceLock<Result<Target>> = OnceLock::new();
    match name {
        "native-cpu" => HOST.get_or_init(|| devrt_probe::native::parse(name)).clone(),
        _ => name.parse().map_err(|cause| Diagnostic::new(Code::Usage, format!("{cause}")).into()),
    }
}

/// The database files in a folder, or else `path` itself.
pub fn databases_at(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    files::children(path).into_iter().filter(|file| files::name(file).ends_with(".db")).collect()
}

fn reason(error: &Error) -> String {
    error.diagnostics()[0].message.clone()
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Database(path) => path.display().fmt(f),
            Self::Cache => f.write_str("the cache"),
            Self::Compiler => f.write_str("the compiler"),
        }
    }
}

#[cfg(test)]
mod tests;
