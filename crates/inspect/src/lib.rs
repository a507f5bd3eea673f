//! Describes the device code in any file: stamps, producers, targets, images and kernels.
//!
//! It needs no LLVM, so it works for bitcode of any age and on a machine with no compiler.

mod text;

use devrt_abi::module::Module;
use devrt_abi::provenance::Evidence;
use devrt_diagnostic::{Diagnostic, Result};
use devrt_format::binary::Binary;
use devrt_format::bitcode::Bitcode;
use devrt_format::container::Container;
use devrt_format::cubin::Cubin;
use devrt_format::host::HostFile;
use devrt_format::kernel::{self, Mode};
use devrt_format::stamp::Stamp;
use devrt_format::{FileKind, Malformed, exported_names, fatbin};
use devrt_target::Isa;
use devrt_toolchain::files;
use serde::Serialize;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

/// A file, an archive member or an image.
#[derive(Debug, Default, Serialize)]
pub struct Item {
    /// The file or member; for an image, its target.
    pub name: String,
    /// What it is.
    pub kind: &'static str,
    /// What made it.
    pub compilers: Vec<Clue>,
    /// Its target triple.
    pub triple: Option<String>,
    /// Its target.
    pub target: Option<String>,
    /// The runtimes and libraries that it is or holds.
    pub stamps: Vec<Stamp>,
    /// What made the unstamped runtime in it, if there is one.
    pub foreign_runtime: Option<Clue>,
    /// The kernels and variables that it registers.
    pub entries: Vec<String>,
    /// Its kernels.
    pub kernels: Vec<Kernel>,
    /// Its members or images.
    pub parts: Vec<Item>,
}

/// A compiler, and how it is known.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Clue {
    /// A release, or a range of majors.
    pub compiler: String,
    /// Where that was read or inferred.
    pub evidence: String,
}

/// A kernel. Only NVIDIA machine code has figures for one.
#[derive(Debug, Default, Serialize)]
pub struct Kernel {
    /// Its name.
    pub name: String,
    /// How its threads are organized.
    pub mode: Option<Mode>,
    /// Registers per thread.
    pub registers: Option<u32>,
    /// Bytes of stack per thread, spills included.
    pub stack: Option<u32>,
    /// Bytes of static shared memory per block.
    pub shared: Option<u64>,
}

/// Describes a file.
pub fn inspect(path: &Path) -> Result<Item> {
    let bytes = files::read(path)?;
    let describe = |member: &files::Member| {
        let item = describe(&member.bytes, true)
            .map_err(|cause| Diagnostic::damaged(&member.label, cause))?;
        Ok(Item { name: member.name.clone().unwrap_or_else(|| member.label.clone()), ..item })
    };
    let mut parts: Vec<Item> =
        files::members(path, &bytes)?.iter().map(describe).collect::<Result<_>>()?;
    match FileKind::of(&bytes) {
        FileKind::Archive => {
            Ok(Item { name: path.display().to_string(), kind: "archive", parts, ..Item::default() })
        }
        FileKind::Other => Err(Diagnostic::unexpected(
            path.display(),
            "bitcode, an object, an archive or a binary",
        )
        .into()),
        _ => Ok(parts.remove(0)),
    }
}

/// An image is never `outermost`, and is not searched for more, so nesting has a depth of one.
fn describe(bytes: &[u8], outermost: bool) -> Result<Item, Malformed> {
    let kind = FileKind::of(bytes);
    let mut item = match kind {
        FileKind::Bitcode => bitcode(bytes)?,
        FileKind::Cubin => cubin(bytes)?,
        FileKind::Object => Item { kind: "object", ..Item::default() },
        FileKind::Binary => Item { kind: "binary", ..Item::default() },
        FileKind::Container => Item { kind: "offload containers", ..Item::default() },
        FileKind::Archive | FileKind::Other => {
            return Ok(Item { kind: "other", ..Item::default() });
        }
    };
    let host = match kind {
        _ if !outermost => HostFile::default(),
        FileKind::Container => {
            HostFile { containers: Container::parse_all(bytes)?, ..HostFile::default() }
        }
        _ => HostFile::parse(bytes)?,
    };
    item.parts = host.containers.iter().chain(&host.images).map(image).collect::<Result<_, _>>()?;
    if outermost && kind == FileKind::Binary {
        item.parts.extend(cuda_code(bytes)?);
    }
    if matches!(kind, FileKind::Object | FileKind::Binary) && item.parts.is_empty() {
        item.stamps = Stamp::scan(bytes)?;
        let names = exported_names(bytes).unwrap_or_default().into_iter().filter(|_| !outermost);
        item.kernels =
            names.filter(|name| kernel::Name::parse(name).is_some()).map(Kernel::named).collect();
    }
    item.compilers.extend(host.compilers.iter().map(|compiler| Clue {
        compiler: compiler.to_string(),
        evidence: "its .comment".to_owned(),
    }));
    if item.compilers.is_empty() {
        item.compilers.extend(Evidence::of_object(&host, None).first().map(Clue::from));
    }
    item.entries = host.entries;
    Ok(item)
}

/// The distinct forms and targets of the code in a binary's CUDA fat binaries.
fn cuda_code(bytes: &[u8]) -> Result<Vec<Item>, Malformed> {
    let section = Binary::parse(bytes).ok().and_then(|binary| binary.cuda);
    let fatbins = fatbin::parse_all(section.unwrap_or_default())?;
    let form = |code: &fatbin::Code| {
        (code.target, if matches!(code.form, fatbin::Form::Ptx(_)) { "PTX" } else { "cubin" })
    };
    let forms: BTreeSet<_> = fatbins.iter().flatten().map(form).collect();
    Ok(forms
        .into_iter()
        .map(|(target, kind)| Item {
            name: format!("CUDA code for {target}"),
            kind,
            target: Some(target.to_string()),
            ..Item::default()
        })
        .collect())
}

fn image(container: &Container<'_>) -> Result<Item, Malformed> {
    let item = describe(&container.image, false)?;
    let target = container.target().map_or_else(|| container.arch.clone(), String::from);
    let model = if container.is_openmp() { "OpenMP" } else { "CUDA or HIP" };
    Ok(Item {
        name: format!("{model} image for {target}"),
        triple: Some(container.triple.clone()),
        target: Some(target),
        ..item
    })
}

fn bitcode(bytes: &[u8]) -> Result<Item, Malformed> {
    let bitcode = Bitcode::parse(bytes)?;
    let compilers = bitcode
        .llvm_version()
        .map(|version| Clue::from(&Evidence::of_producer(version)))
        .into_iter()
        .collect();
    let outline = bitcode.outline()?;
    let described: HashSet<&str> = outline
        .symbols
        .iter()
        .filter_map(|symbol| symbol.name.strip_suffix(kernel::ENVIRONMENT))
        .collect();
    let kernels = outline
        .symbols
        .iter()
        .filter(|symbol| symbol.kernel || described.contains(symbol.name.as_str()));
    let stamps = Stamp::among(outline.strings.iter().map(Vec::as_slice))?;
    let is_gpu = Isa::of_triple(&outline.triple).is_some_and(|isa| isa != Isa::X86);
    Ok(Item {
        kind: "bitcode",
        compilers,
        target: stamps
            .first()
            .map(|stamp| stamp.target.to_string())
            .or(outline.processor.filter(|_| is_gpu)),
        stamps,
        kernels: kernels.map(|symbol| Kernel::named(symbol.name.clone())).collect(),
        triple: Some(outline.triple),
        ..Item::default()
    })
}

fn cubin(bytes: &[u8]) -> Result<Item, Malformed> {
    let (cubin, module, stamps) =
        (Cubin::parse(bytes)?, Module::of_machine_code(bytes)?, Stamp::scan(bytes)?);
    let kernel = |kernel: devrt_format::cubin::Kernel| Kernel {
        name: kernel.name,
        mode: Some(kernel.mode),
        registers: Some(kernel.registers),
        stack: kernel.stack,
        shared: Some(kernel.shared),
    };
    Ok(Item {
        kind: "cubin",
        compilers: Evidence::of_machine_code(&module).iter().map(Clue::from).collect(),
        target: Some(cubin.target().to_string()),
        foreign_runtime: Evidence::of_embedded_runtime(&module)
            .filter(|_| stamps.is_empty())
            .as_ref()
            .map(Clue::from),
        stamps,
        kernels: cubin.kernels()?.into_iter().map(kernel).collect(),
        ..Item::default()
    })
}

impl Kernel {
    fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }
}

impl From<&Evidence> for Clue {
    fn from(evidence: &Evidence) -> Self {
        Self { compiler: evidence.to_string(), evidence: evidence.source.clone() }
    }
}
