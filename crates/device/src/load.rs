//! Turns the inputs of a device link into summaries.

use crate::linker::{Emit, Job, Linker};
use crate::resolve::Graph;
use devrt_abi::module::Module;
use devrt_abi::provenance::{self, Evidence, Subject};
use devrt_diagnostic::{Code, Diagnostic, Error, Result};
use devrt_format::bitcode::Bitcode;
use devrt_format::cubin::Cubin;
use devrt_format::stamp::Stamp;
use devrt_format::{FileKind, exported_names};
use devrt_store::library::{Library, Piece};
use devrt_target::Isa;
use devrt_toolchain::cuda::Cuda;
use devrt_toolchain::files::{self, Bytes};
use devrt_toolchain::key::Key;
use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::OnceLock;

/// A module offered to a device link.
#[derive(Clone)]
pub struct Source {
    /// How to name it to the user.
    pub label: String,
    /// Its bitcode or machine code.
    pub bytes: Bytes,
    /// What part it plays.
    pub origin: Origin,
    /// The kernels and variables that its host object registers.
    pub entries: Vec<String>,
    /// For machine code, the functions whose host versions depend on OpenMP's state.
    pub stateful: Vec<String>,
    /// Why it must not be linked, should the link turn out to need it.
    pub objection: Option<Diagnostic>,
}

/// Where a module comes from. An earlier origin's definition wins over a later one's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// An object that the host link takes. All its kernels are linked.
    Program,
    /// An archive member that the host link leaves, but that device code may still need.
    Member,
    /// A device library.
    Library,
    /// The OpenMP device runtime.
    Runtime,
}

/// What checking and planning know of a module.
pub(crate) struct Input {
    pub(crate) label: String,
    pub(crate) origin: Origin,
    pub(crate) is_bitcode: bool,
    pub(crate) module: Module,
    pub(crate) entries: Vec<String>,
    pub(crate) stateful: Vec<String>,
}

/// A module's bytes, which are written to a file only if a tool has to read them.
pub(crate) struct Content {
    pub(crate) bytes: Bytes,
    pub(crate) key: Key,
    file: OnceLock<Result<PathBuf>>,
}

impl Content {
    pub(crate) fn new(bytes: &Bytes) -> Self {
        Self { bytes: bytes.clone(), key: Key::of(&**bytes), file: OnceLock::new() }
    }

    pub(crate) fn file_name(&self) -> String {
        let extension = match FileKind::of(&self.bytes) {
            FileKind::Bitcode => "bc",
            FileKind::Cubin => "cubin",
            _ => "o",
        };
        format!("input-{}.{extension}", self.key.hex(16))
    }

    pub(crate) fn file(&self, linker: &Linker<'_>) -> Result<PathBuf> {
        let write = || {
            let path = linker.scratch.join(self.file_name());
            // Another input may have the same content.
            files::write_atomically(&path, &self.bytes).map(|()| path)
        };
        self.file.get_or_init(write).clone()
    }
}

impl Source {
    /// A module that has no host object around it.
    pub fn new(label: String, bytes: Bytes, origin: Origin) -> Self {
        Self { label, bytes, origin, entries: Vec::new(), stateful: Vec::new(), objection: None }
    }

    /// A module of a library.
    pub fn of_piece(piece: &Piece, origin: Origin) -> Self {
        Self::new(piece.label.clone(), piece.bytes.clone(), origin)
    }
}

impl Input {
    fn has_kernels(&self) -> bool {
        !self.entries.is_empty()
            || self.module.symbols.iter().any(|symbol| symbol.kernel().is_some())
    }
}

/// Every module that a job may link, in order of precedence.
pub(crate) struct Offer {
    modules: Vec<(Source, Content)>,
    /// CUDA's maths library, which is read only if something calls it.
    libdevice: Option<(Source, Content)>,
    /// The members of the runtime's archive, unless they are among the modules.
    pub(crate) archive: Vec<Content>,
    emit: Emit,
}

impl Offer {
    pub(crate) fn new(job: &Job<'_>) -> Self {
        let mut sources = job.sources.clone();
        sources.extend(
            job.libraries
                .iter()
                .flat_map(Library::best_form)
                .map(|piece| Source::of_piece(piece, Origin::Library)),
        );
        let has_bitcode =
            sources.iter().any(|source| FileKind::of(&source.bytes) == FileKind::Bitcode);
        let Library { bitcode, machine_code } = &job.runtime;
        let inlines = !bitcode.is_empty() && (has_bitcode || machine_code.is_empty());
        let (runtime, archive) =
            if inlines { (bitcode, machine_code.as_slice()) } else { (machine_code, &[][..]) };
        sources.extend(runtime.iter().map(|piece| Source::of_piece(piece, Origin::Runtime)));
        let with_content = |source: Source| {
            let content = Content::new(&source.bytes);
            (source, content)
        };
        let cuda = job.cuda.filter(|_| job.target.isa() == Isa::Nvptx);
        let libdevice = cuda.map(Cuda::libdevice).and_then(|path| {
            Some(Source::new(path.display().to_string(), files::read(&path).ok()?, Origin::Library))
        });
        Self {
            modules: sources.into_iter().map(with_content).collect(),
            libdevice: libdevice.map(with_content),
            emit: job.emit,
            archive: archive.iter().map(|piece| Content::new(&piece.bytes)).collect(),
        }
    }

    /// Binds `inputs`. With no kernel among them they are a library, which a later link may call.
    pub(crate) fn graph<'a>(&self, inputs: &'a [Input]) -> Graph<'a> {
        Graph::new(inputs, self.emit != Emit::Image && !inputs.iter().any(Input::has_kernels))
    }

    /// A hash extended by all that is on offer.
    pub(crate) fn extend(&self, key: Key) -> Key {
        let key = self.archive.iter().fold(key, |key, member| key.and(member.key));
        self.modules.iter().chain(&self.libdevice).fold(key, |key, (source, content)| {
            key.and(content.key).and(format!(
                "{:?}",
                (source.origin, &source.entries, &source.stateful, source.objection.is_some())
            ))
        })
    }
}

impl Linker<'_> {
    /// Loads all but the archive members, and then those members that define what is still
    /// undefined.
    pub(crate) fn load<'o>(&self, offer: &'o Offer) -> Result<(Vec<Input>, Vec<&'o Content>)> {
        let (members, mut wanted): (Vec<_>, Vec<_>) =
            offer.modules.iter().partition(|(source, _)| source.origin == Origin::Member);
        // A member's names are read only if something is missing.
        let mut members: Vec<_> =
            members.into_iter().map(|member| (member, OnceCell::new())).collect();
        let (mut inputs, mut contents) = (Vec::new(), Vec::new());
        while !wanted.is_empty() {
            let loaded =
                self.jobs.map(&wanted, |(source, content)| Ok(self.load_one(source, content)))?;
            Error::check(
                loaded
                    .iter()
                    .filter_map(|input| input.as_ref().err())
                    .flat_map(|error| error.diagnostics().to_vec())
                    .collect(),
            )?;
            inputs.extend(loaded.into_iter().flatten());
            contents.extend(wanted.drain(..).map(|(_, content)| content));
            if members.is_empty() {
                break;
            }
            let graph = offer.graph(&inputs);
            let mut undefined: HashSet<&str> =
                graph.undefined().map(|node| graph.symbol(node).name.as_str()).collect();
            let needed = members.extract_if(.., |((source, _), names)| {
                let missing = undefined.len();
                if missing > 0 {
                    for name in
                        names.get_or_init(|| exported_names(&source.bytes).unwrap_or_default())
                    {
                        undefined.remove(name.as_str());
                    }
                }
                undefined.len() < missing
            });
            wanted.extend(needed.map(|(member, _)| member));
        }
        // Its bitcode is too old for its names to be read without LLVM, but they all start alike.
        let calls_libdevice = inputs
            .iter()
            .flat_map(|input| &input.module.symbols)
            .any(|symbol| !symbol.is_defined() && symbol.name.starts_with("__nv_"));
        if let Some((source, content)) = offer.libdevice.as_ref().filter(|_| calls_libdevice) {
            inputs.push(self.load_one(source, content)?);
            contents.push(content);
        }
        Ok((inputs, contents))
    }

    /// Reads a module, and refuses it if it is damaged or another compiler's.
    fn load_one(&self, source: &Source, content: &Content) -> Result<Input> {
        source.objection.clone().map_or(Ok(()), Err)?;
        let damaged = |cause: &dyn std::fmt::Display| Diagnostic::damaged(&source.label, cause);
        let is_bitcode = FileKind::of(&source.bytes) == FileKind::Bitcode;
        let module = if is_bitcode {
            self.summarize(source, content)?
        } else {
            let module = Module::of_machine_code(&source.bytes).map_err(|cause| damaged(&cause))?;
            let stamps = Stamp::scan(&source.bytes).map_err(|cause| damaged(&cause))?;
            let embedded: Vec<Evidence> = stamps
                .iter()
                .map(Evidence::of_stamp)
                .chain(Evidence::of_embedded_runtime(&module))
                .collect();
            let (label, compiler) = (&source.label, &self.clang.compiler);
            provenance::check_compiler(
                label,
                Subject::code(&source.entries),
                &Evidence::of_machine_code(&module),
                compiler,
            )?;
            provenance::check_compiler(label, Subject::Embedder, &embedded, compiler)?;
            check_structors(source, &module)?;
            module
        };
        Ok(Input {
            label: source.label.clone(),
            origin: source.origin,
            is_bitcode,
            module,
            entries: source.entries.clone(),
            stateful: source.stateful.clone(),
        })
    }

    fn summarize(&self, source: &Source, content: &Content) -> Result<Module> {
        let key = self.tools.and("summary").and(content.key);
        if let Some(module) = self.cache.get(key) {
            return Ok(module);
        }
        let producer = Bitcode::parse(&source.bytes)
            .map_err(|cause| Diagnostic::damaged(&source.label, cause))?
            .llvm_version();
        let module = self.pool.summarize(&content.file(self)?)?.map_err(|cause| {
            // Even a later patch release can write what an earlier one cannot read.
            let reader = &self.clang.compiler.version;
            match producer.filter(|producer| producer > reader) {
                Some(producer) => {
                    provenance::too_new(&source.label, &format!("LLVM {producer}"), reader)
                        .note(cause)
                }
                None => {
                    Diagnostic::damaged(&source.label, "LLVM cannot read its bitcode").note(cause)
                }
            }
        })?;
        self.cache.put(key, &module);
        Ok(module)
    }
}

/// Refuses a cubin whose constructors or destructors cannot run. Depending on where its allocator
/// put things, LLVM 19 emits the kernel that calls them as a plain function, and the plugin then
/// passes over it.
fn check_structors(source: &Source, module: &Module) -> Result<(), Diagnostic> {
    let is_kernel = |name: &str| {
        let kernels = Cubin::parse(&source.bytes).and_then(|cubin| cubin.kernels());
        kernels.is_ok_and(|kernels| kernels.iter().any(|kernel| kernel.name == name))
    };
    for (name, what) in
        [("nvptx$device$init", "constructors"), ("nvptx$device$fini", "destructors")]
    {
        if module.definition(name).is_some() && !is_kernel(name) {
            let message = format!(
                "{} has device {what}, but its machine code cannot start them",
                source.label
            );
            return Err(Diagnostic::new(Code::MissingImage, message)
                .note("they would silently not run")
                .help("compile it through devrt, without -fno-offload-lto"));
        }
    }
    Ok(())
}
