//! Reads runtimes and libraries from files, and tells them apart by what is in them.

use crate::entry::Entry;
use crate::stock;
use devrt_abi::provenance::{self, Evidence, Subject};
use devrt_diagnostic::{Diagnostic, Result};
use devrt_format::bitcode::Bitcode;
use devrt_format::compiler::Compiler;
use devrt_format::cubin::Cubin;
use devrt_format::host::HostFile;
use devrt_format::stamp::{self, Kind, Stamp};
use devrt_format::{FileKind, archive};
use devrt_target::{Isa, Target};
use devrt_toolchain::files::{self, Bytes};
use semver::Version;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// One module of a library: a bitcode file, or a member of an archive.
#[derive(Clone)]
pub struct Piece {
    /// How to name it to the user.
    pub label: String,
    /// The file that it is, or is in.
    pub path: PathBuf,
    /// Its bitcode or machine code.
    pub bytes: Bytes,
    /// Its stamps; more than one if libraries were merged.
    pub stamps: Vec<Stamp>,
    /// The LLVM that wrote it, if it is bitcode that says so.
    pub producer: Option<Version>,
    /// Whether it is bitcode that calls or defines the OpenMP runtime.
    pub uses_openmp: bool,
    /// Its instruction set.
    pub isa: Option<Isa>,
    /// Its target, unless it is generic.
    pub target: Option<Target>,
}

/// What a link takes of one library.
#[derive(Clone, Default)]
pub struct Library {
    /// The form to inline.
    pub bitcode: Vec<Piece>,
    /// The form for machine code to call.
    pub machine_code: Vec<Piece>,
}

impl Library {
    /// Sorts the pieces of one build by their form.
    pub(crate) fn of(pieces: Vec<Piece>) -> Self {
        let (mut bitcode, mut machine_code) = pieces.into_iter().partition(Piece::is_bitcode);
        // A folder may hold a build twice, as a file and in an archive.
        for form in [&mut bitcode, &mut machine_code] as [&mut Vec<Piece>; 2] {
            let file = form.first().map(|piece| piece.path.clone());
            form.retain(|piece| Some(&piece.path) == file.as_ref());
        }
        Self { bitcode, machine_code }
    }

    /// Its bitcode, then its machine code.
    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.bitcode.iter().chain(&self.machine_code)
    }

    /// Its stamp.
    pub fn stamp(&self) -> Option<&Stamp> {
        self.pieces().next()?.stamp()
    }

    /// The ptxas that assembled its machine code.
    pub fn ptxas(&self) -> Option<&Version> {
        self.machine_code.first()?.stamp()?.ptxas.as_ref()
    }

    /// Its bitcode, or its machine code if it has none.
    pub fn best_form(&self) -> &[Piece] {
        if self.bitcode.is_empty() { &self.machine_code } else { &self.bitcode }
    }
}

impl Piece {
    /// Reads a module of bitcode or machine code.
    pub fn new(label: String, path: &Path, bytes: Bytes) -> Result<Self> {
        if !matches!(FileKind::of(&bytes), FileKind::Bitcode | FileKind::Cubin | FileKind::Object) {
            return Err(Diagnostic::unexpected(
                label,
                "bitcode, a cubin, an object or an archive of them",
            )
            .into());
        }
        let mut piece = Self {
            label,
            path: path.to_owned(),
            bytes,
            stamps: Vec::new(),
            producer: None,
            uses_openmp: false,
            isa: None,
            target: None,
        };
        match piece.describe() {
            // What an unknown LLVM wrote may be beyond even this reader; its version is verdict
            // enough.
            Err(_)
                if piece.producer.as_ref().is_some_and(|llvm| {
                    llvm.major > devrt_abi::release::Release::newest().major
                }) =>
            {
                Ok(piece)
            }
            Err(cause) => Err(Diagnostic::damaged(&piece.label, cause).into()),
            Ok(()) => Ok(piece),
        }
    }

    fn describe(&mut self) -> devrt_format::Result<()> {
        match FileKind::of(&self.bytes) {
            FileKind::Bitcode => {
                let bitcode = Bitcode::parse(&self.bytes)?;
                self.producer = bitcode.llvm_version();
                let outline = bitcode.outline()?;
                self.stamps = Stamp::among(outline.strings.iter().map(Vec::as_slice))?;
                self.uses_openmp =
                    outline.symbols.iter().any(|symbol| symbol.name.starts_with("__kmpc_"));
                self.isa = Isa::of_triple(&outline.triple);
                self.target = outline.target();
            }
            FileKind::Cubin => {
                self.target = Some(Cubin::parse(&self.bytes)?.target());
                self.stamps = Stamp::scan(&self.bytes)?;
            }
            _ => self.stamps = Stamp::scan(&self.bytes)?,
        }
        self.target = self.stamp().map(|stamp| stamp.target).or(self.target);
        self.isa = self.target.map(Target::isa).or(self.isa);
        Ok(())
    }

    /// The stamp that identifies it: a runtime's, before that of a library merged into it.
    pub fn stamp(&self) -> Option<&Stamp> {
        self.stamps.iter().min_by_key(|stamp| stamp.kind != Kind::OpenmpRuntime)
    }

    /// The major of the compiler that built it, or else of the LLVM that wrote it.
    pub fn major(&self) -> Option<u64> {
        let stamped = self.stamp().map(|stamp| &stamp.compiler.version);
        stamped.or(self.producer.as_ref()).map(|version| version.major)
    }

    /// Whether it is x86-64 machine code that no stamp makes a device library.
    pub fn is_host_object(&self) -> bool {
        self.isa.is_none() && devrt_format::is_x86(&self.bytes)
    }

    /// Whether it is bitcode.
    pub fn is_bitcode(&self) -> bool {
        FileKind::of(&self.bytes) == FileKind::Bitcode
    }

    /// Refuses it if another compiler major made it. A runtime is bound to its major, and so is
    /// whatever has a stamp; other bitcode, such as libdevice, only has to be readable.
    pub fn check_compiler(&self, kind: Kind, linking: &Compiler) -> Result<(), Diagnostic> {
        let mut clues: Vec<Evidence> = self.stamps.iter().map(Evidence::of_stamp).collect();
        match &self.producer {
            Some(llvm) if clues.is_empty() && kind == Kind::OpenmpRuntime => {
                clues.push(Evidence::of_producer(llvm.clone()))
            }
            _ => {}
        }
        provenance::check_compiler(&self.label, Subject::Runtime, &clues, linking)?;
        match self.producer.as_ref().filter(|llvm| llvm.major > linking.major()) {
            Some(llvm) => {
                Err(provenance::too_new(&self.label, &format!("LLVM {llvm}"), &linking.version))
            }
            None => Ok(()),
        }
    }

    /// The name of its target, or its triple if it is generic.
    pub(crate) fn target_name(&self) -> Option<String> {
        self.target.map(String::from).or(self.isa.map(|isa| isa.triple().to_owned()))
    }

    /// Whether it may be part of an image for `target`.
    pub fn serves(&self, target: Target) -> bool {
        self.isa.is_none_or(|isa| isa == target.isa())
            && self.target.is_none_or(|own| own.serves(target))
    }
}

/// The modules in a file, or in the device libraries of a folder.
///
/// A stamped file brings along its other form, if that is beside it.
pub fn read(path: &Path) -> Result<Vec<Piece>> {
    if path.is_dir() {
        let paths = files::children(path).into_iter().filter(|path| may_be_library(path));
        return paths
            .map(|path| read_file(&path))
            .collect::<Result<Vec<_>>>()
            .map(|pieces| pieces.concat());
    }
    let mut pieces = read_file(path)?;
    if let Some((stamp, is_bitcode)) =
        pieces.first().and_then(|piece| Some((piece.stamp()?.clone(), piece.is_bitcode())))
    {
        let twin = path.with_extension(if is_bitcode { "a" } else { "bc" });
        let twins = if twin == path { Vec::new() } else { read_file(&twin).unwrap_or_default() };
        pieces.extend(
            twins
                .into_iter()
                .filter(|piece| piece.stamp().is_some_and(|other| other.same_build(&stamp))),
        );
    }
    Ok(pieces)
}

/// Whether a file in a folder such as LLVM's `lib` is worth reading.
fn may_be_library(path: &Path) -> bool {
    let name = files::name(path);
    let stamped = || {
        files::read(path).is_ok_and(|bytes| archive::defines_prefix(&bytes, stamp::SYMBOL_PREFIX))
    };
    path.is_file()
        && (name.ends_with(".bc")
            || [stock::HOST_ARCHIVE, stock::DEVICE_ARCHIVE].contains(&name)
            || (name.ends_with(".a") && stamped()))
}

fn read_file(path: &Path) -> Result<Vec<Piece>> {
    let bytes = files::read(path)?;
    Entry::check_file(path, &bytes)?;
    parse(path, &bytes)
}

/// The modules in `bytes`, the content of the file at `path`.
pub(crate) fn parse(path: &Path, bytes: &Bytes) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    for member in files::members(path, bytes)? {
        let host = (FileKind::of(&member.bytes) == FileKind::Object)
            .then(|| HostFile::parse(&member.bytes));
        let containers = host
            .transpose()
            .map_err(|cause| Diagnostic::damaged(&member.label, cause))?
            .unwrap_or_default()
            .containers;
        if containers.is_empty() {
            pieces.push(Piece::new(member.label.clone(), path, member.bytes.clone())?);
        }
        for container in containers {
            let piece =
                Piece::new(member.label.clone(), path, member.bytes.share(&container.image))?;
            pieces.push(Piece { target: container.target().or(piece.target), ..piece });
        }
    }
    Ok(pieces)
}

/// The distinct builds among `pieces`. Without a stamp, a build is a file's code for one target.
pub fn builds(pieces: Vec<Piece>) -> Vec<Library> {
    let same_build = |a: &Piece, b: &Piece| match (a.stamp(), b.stamp()) {
        (Some(a), Some(b)) => a.same_build(b),
        _ => a.path == b.path && a.target == b.target,
    };
    group(pieces, same_build).into_iter().map(Library::of).collect()
}

/// Groups pieces, keeping their order.
pub(crate) fn group(pieces: Vec<Piece>, same: impl Fn(&Piece, &Piece) -> bool) -> Vec<Vec<Piece>> {
    let mut groups: Vec<Vec<Piece>> = Vec::new();
    for piece in pieces {
        match groups.iter_mut().find(|group| same(&group[0], &piece)) {
            Some(group) => group.push(piece),
            None => groups.push(vec![piece]),
        }
    }
    groups
}

/// The names of the distinct targets that `pieces` were built for.
pub fn targets_of(pieces: &[&Piece]) -> Vec<String> {
    let names: BTreeSet<String> = pieces.iter().filter_map(|piece| piece.target_name()).collect();
    names.into_iter().collect()
}
