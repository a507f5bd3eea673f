//! Compiles one form of one row for one target.

use crate::Form;
use crate::nvcc::Nvcc;
use crate::table::Row;
use devrt_db_format::columns::Value;
use devrt_db_format::manifest::Manifest;
use devrt_device::report::Report;
use devrt_device::{Emit, Job, Linker, Options, Origin, Source};
use devrt_diagnostic::{Code, Diagnostic, Error, IoContext, Result};
use devrt_store::build::{Builder, Compiled};
use devrt_store::library::Library;
use devrt_store::manifest::{self as library, Name};
use devrt_target::{Isa, Target};
use devrt_toolchain::cache::Cache;
use devrt_toolchain::files::{self, Bytes};
use devrt_toolchain::key::Key;
use devrt_toolchain::places;
use devrt_worker::protocol::{Pick, Recipe, Role};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// One compilation.
pub(crate) struct Task<'a> {
    pub(crate) row: &'a Row,
    pub(crate) target: Target,
    pub(crate) form: Form,
}

/// What a task makes.
#[derive(Serialize, Deserialize)]
pub(crate) struct Product {
    #[serde(with = "serde_bytes")]
    pub(crate) bytes: Vec<u8>,
    /// What the tools warned about.
    pub(crate) messages: String,
    #[serde(skip)]
    pub(crate) reused: bool,
}

/// The tools of a build, and a snapshot of its sources.
pub(crate) struct Compiler<'a> {
    pub(crate) manifest: &'a Manifest,
    pub(crate) builder: Builder<'a>,
    pub(crate) nvcc: Option<Nvcc<'a>>,

    report: &'a Report,
    cache: Cache,
    /// A hash of devrt, clang and the sources.
    key: Key,
    snapshot: TempDir,
}

impl<'a> Compiler<'a> {
    pub(crate) fn new(
        manifest: &'a Manifest,
        builder: Builder<'a>,
        nvcc: Option<Nvcc<'a>>,
        report: &'a Report,
    ) -> Result<Self> {
        let (cache, snapshot) = (Cache::from_environment()?, files::scratch_folder()?);
        manifest.unpack(snapshot.path())?;
        let key =
            builder.pool.fingerprint().and_tool(&places::executable()?).and(&manifest.source_hash);
        Ok(Self { manifest, builder, nvcc, report, cache, key, snapshot })
    }

    /// The product of each task.
    pub(crate) fn run_all(&self, tasks: &[Task<'_>]) -> Result<Vec<Product>> {
        let progress = self.report.progress("compiling kernels:".to_owned(), tasks.len());
        let cuda = self.builder.cuda.map(|cuda| cuda.fingerprint());
        self.builder.jobs.map(tasks, |task| {
            let Task { row, target, form } = task;
            let toolkit = cuda.filter(|_| target.isa() == Isa::Nvptx);
            let nvcc = self.nvcc.as_ref().filter(|_| *form == Form::Ltoir).map(|nvcc| nvcc.key);
            let key = Key::of(format!("{} {target} {form:?}", row.configuration));
            let key = toolkit.into_iter().chain(nvcc).fold(key, Key::and);
            let product =
                self.cached(key, || self.run(task)).map_err(|error| blame(task, &error))?;
            progress.advance();
            Ok(product)
        })
    }

    /// What `make` makes, unless the cache has it under `key`.
    pub(crate) fn cached(
        &self,
        key: Key,
        make: impl FnOnce() -> Result<(Vec<u8>, String)>,
    ) -> Result<Product> {
        let key = self.key.and(key);
        if let Some(product) = self.cache.get(key) {
            return Ok(Product { reused: true, ..product });
        }
        let (bytes, messages) = make()?;
        let product = Product { bytes, messages, reused: false };
        self.cache.put(key, &product);
        Ok(product)
    }

    fn run(&self, task: &Task<'_>) -> Result<(Vec<u8>, String)> {
        let folder = files::scratch_folder()?;
        let scratch = folder.path();
        let (library, module) = (self.library(macros(self.manifest, task)), scratch.join("row.bc"));
        if let Some(nvcc) = self.nvcc.as_ref().filter(|_| task.form == Form::Ltoir) {
            return nvcc.compile(&library, &macros(self.manifest, task), task.target, scratch);
        }
        let Compiled { read, messages } = self.builder.compile(
            &library,
            &self.manifest.code.source,
            task.target,
            &[],
            &module,
        )?;
        self.check_inputs(read)?;
        let index = self.definition(&module, task)?;
        let bytes = if task.form == Form::Database {
            self.image(&module, task.target, scratch)?
        } else {
            // All else becomes local, since every row has its own helpers under the same names.
            let pick = Pick { index, role: Role::Public, link_name: None };
            let recipe = Recipe { parts: vec![(module, vec![pick])], renames: Vec::new() };
            self.builder.pool.extract(recipe, &task.row.function)?
        };
        Ok((bytes, messages))
    }

    /// The snapshot as a device library.
    fn library(&self, macros: Vec<String>) -> library::Manifest {
        let code = &self.manifest.code;
        let (path, name) = (self.snapshot.path().join("."), Name(code.name.to_string()));
        let path = path.join(library::FILE_NAME);
        let mut library =
            library::Manifest::of_source(path, name, code.version.clone(), code.source.clone());
        library.include.clone_from(&code.include);
        library.flags = [code.flags.clone(), macros].concat();
        library
    }

    /// Refuses a header from outside the snapshot, since no hash would change with it.
    fn check_inputs(&self, read: impl IntoIterator<Item = PathBuf>) -> Result<()> {
        let root = self.snapshot.path().canonicalize().cannot("read", self.snapshot.path())?;
        let is_inside = |path: &PathBuf| {
            root.join(path).canonicalize().is_ok_and(|path| path.starts_with(&root))
        };
        let Some(path) = read.into_iter().find(|path| !is_inside(path)) else { return Ok(()) };
        let message = format!("the source includes {}, which is not in `headers`", path.display());
        Err(Diagnostic::new(Code::BadManifest, message)
            .help(
                "put it in the manifest's folder, or find it through -isystem if it never changes",
            )
            .into())
    }

    /// The module at the absolute path `module`, stamped.
    pub(crate) fn stamped(&self, module: &Path, target: Target, source: String) -> Result<Vec<u8>> {
        let library = self.library(Vec::new());
        self.builder.stamped(module, &self.builder.describe(&library, target, module, source)?)
    }

    /// Links an image. Nothing in it names the row, so rows with the same code have the same image.
    fn image(&self, module: &Path, target: Target, scratch: &Path) -> Result<Vec<u8>> {
        let (code, label) = (&self.manifest.code, self.manifest.code.source.display().to_string());
        let bytes = Bytes::new(self.stamped(module, target, self.manifest.source_hash.clone())?);
        let source = Source {
            entries: vec![code.name.to_string()],
            ..Source::new(label, bytes, Origin::Program)
        };
        let linker = if target.isa() == Isa::X86 { vec!["-lm".into()] } else { Vec::new() };
        let job = Job {
            target,
            cuda: self.builder.cuda,
            sources: vec![source],
            libraries: Vec::new(),
            runtime: Library::default(),
            options: Options { linker, one_unit: true, ..Options::default() },
            emit: Emit::Image,
        };
        // The image is cached whole, so the link's own steps need not be.
        let Builder { clang, pool, .. } = self.builder;
        // With the build's report, each link would draw its own progress over the build's.
        let report = Report::new(false, false);
        Linker::new(clang, pool, self.builder.jobs, &report, scratch, true)?.link(&job)
    }

    /// The index of the symbol that the source must define for a task.
    fn definition(&self, module: &Path, task: &Task<'_>) -> Result<u32> {
        let (name, defined) = subject(self.manifest, task);
        let is_kernel = task.form == Form::Database && task.target.isa() != Isa::X86;
        let symbols = self.builder.pool.summarize(module)?.unwrap_or_default().symbols;
        let found = (0..).zip(symbols).find(|(_, symbol)| {
            symbol.name == defined && symbol.is_exported() && symbol.kernel().is_some() == is_kernel
        });
        found.map(|(index, _)| index).ok_or_else(|| {
            let kind = if is_kernel { "kernel" } else { "function" };
            let (source, target) = (self.manifest.code.source.display(), task.target);
            let message = format!("{source} defines no {kind} {defined} for {target}");
            Diagnostic::new(Code::MissingSymbol, message)
                .help(format!(
                    "when the macro {name} is set, define a {kind} of that name with C linkage"
                ))
                .into()
        })
    }
}

impl Drop for Compiler<'_> {
    fn drop(&mut self) {
        self.cache.trim();
    }
}

/// The macro that names what a task needs of the source, and its value.
fn subject<'a>(manifest: &'a Manifest, task: &Task<'a>) -> (&'static str, &'a str) {
    match task.form {
        Form::Database => ("DEVRT_ENTRY", &manifest.code.name),
        Form::Bitcode | Form::Ltoir => ("DEVRT_FUNCTION", &task.row.function),
    }
}

/// The options that tell the source what to be.
fn macros(manifest: &Manifest, task: &Task<'_>) -> Vec<String> {
    let (name, defined) = subject(manifest, task);
    let mut macros = vec![format!("-D{name}={defined}")];
    for (name, value) in task.row.configuration.settings() {
        let name = name.to_ascii_uppercase();
        macros.push(format!("-DDB_{name}={value}"));
        if let Value::Word(word) = value {
            macros.push(format!("-DDB_{name}_IS_{}=1", word.to_ascii_uppercase()));
        }
    }
    macros
}

/// Puts the row's place before each message of `error`.
fn blame(task: &Task<'_>, error: &Error) -> Error {
    let located = error.diagnostics().iter().map(|found| {
        let mut found = Diagnostic {
            message: format!("{}: {}", task.row.place, found.message),
            ..found.clone()
        };
        found.notes.insert(0, format!("the configuration is {}", task.row.configuration));
        if found.notes.iter().any(|note| note.contains("file not found")) {
            found.help =
                Some("the manifest's `headers` must list every file that is included".to_owned());
        }
        found
    });
    Error::check(located.collect()).err().unwrap_or_else(|| error.clone())
}
