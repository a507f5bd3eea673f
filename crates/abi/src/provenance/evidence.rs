//! The clues in a file about the compiler that made it.
//!
//! `-fno-ident` and `strip` remove the version string, and a cubin never had one. Each remaining
//! clue narrows the range of majors.

use crate::module::Module;
use devrt_format::FileKind;
use devrt_format::bitcode::Bitcode;
use devrt_format::compiler::Compiler;
use devrt_format::container::{self, Container};
use devrt_format::host::{EntryFormat, HostFile};
use devrt_format::stamp::{self, Stamp};
use semver::Version;
use std::fmt;
use std::ops::RangeInclusive;

const ANY: u64 = u64::MAX;

/// Symbols that only the application code of some majors uses.
const CODE_CLUES: &[(&str, RangeInclusive<u64>)] = &[
    ("__kmpc_nvptx_end_reduce_nowait", 0..=18),
    ("__kmpc_parallel_51", 0..=21),
    ("__kmpc_parallel_60", 22..=ANY),
];

/// The variable that every runtime since 16 has, and so shows that one is inside.
const DEVICE_ENVIRONMENT: &str = "__omp_rtl_device_environment";

/// The source of the one clue that is about an LLVM, which may be too new to read, and not a clang.
pub(super) const PRODUCER_STRING: &str = "its bitcode's producer string";

/// One clue about the compiler.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Evidence {
    /// The majors that it allows.
    pub majors: RangeInclusive<u64>,
    /// The release, if the file states it.
    pub compiler: Option<Compiler>,
    /// Where it was found.
    pub source: String,
}

impl Evidence {
    /// A release that `source` states.
    pub fn stated(compiler: Compiler, source: &str) -> Self {
        let majors = compiler.major()..=compiler.major();
        Self { majors, compiler: Some(compiler), source: source.to_owned() }
    }

    fn inferred(majors: RangeInclusive<u64>, source: impl Into<String>) -> Self {
        Self { majors, compiler: None, source: source.into() }
    }

    /// What a stamp says.
    pub fn of_stamp(stamp: &Stamp) -> Self {
        Self::stated(stamp.compiler.clone(), "its stamp")
    }

    /// What bitcode's producer string says.
    pub fn of_producer(version: Version) -> Self {
        Self::stated(Compiler { vendor: String::new(), version }, PRODUCER_STRING)
    }

    /// The clues in a host object and in the headers of its device code, the most exact first.
    pub fn of_object(file: &HostFile<'_>, linking: Option<&Compiler>) -> Vec<Self> {
        // A partial link also keeps the comments of its host-only inputs, so one that fits is
        // enough.
        let fits =
            |compiler: &&Compiler| linking.is_some_and(|linking| same_abi(compiler, linking));
        let comment = file.compilers.iter().find(fits).or(file.compilers.first());
        let mut clues: Vec<Self> = comment
            .map(|compiler| Self::stated(compiler.clone(), "its .comment"))
            .into_iter()
            .collect();
        clues.extend(file.containers.iter().filter_map(Self::of_container));
        clues.extend(file.entry_formats.iter().copied().map(Self::of_entries));
        clues
    }

    /// What a generation of host entries says.
    pub fn of_entries(format: EntryFormat) -> Self {
        let majors = match format {
            EntryFormat::Early => 0..=18,
            EntryFormat::Short => 0..=19,
            EntryFormat::Long => 20..=ANY,
        };
        Self::inferred(majors, format!("its entries in {}", format.section()))
    }

    /// What the header of a device image says.
    pub fn of_container(container: &Container<'_>) -> Option<Self> {
        if FileKind::of(&container.image) == FileKind::Bitcode {
            return Bitcode::parse(&container.image).ok()?.llvm_version().map(Self::of_producer);
        }
        (container.is_openmp() && container.image_kind == container::LEGACY_CUBIN)
            .then(|| Self::inferred(0..=18, "the image kind of its cubin"))
    }

    /// The clues in machine code about the compiler of its own code.
    pub fn of_machine_code(module: &Module) -> Vec<Self> {
        let imports = module.symbols.iter().filter(|symbol| !symbol.is_defined());
        let clues =
            imports.filter_map(|symbol| CODE_CLUES.iter().find(|(name, _)| *name == symbol.name));
        clues
            .map(|(name, majors)| Self::inferred(majors.clone(), format!("its call of {name}")))
            .collect()
    }

    /// What shows that an unstamped runtime is inside machine code, and how old it is.
    pub fn of_embedded_runtime(module: &Module) -> Option<Self> {
        let size = |name: &str| module.definition(name)?.variable()?.size;
        let (majors, symbol) = [
            (0..=15, "omptarget_device_environment", None),
            (16..=16, DEVICE_ENVIRONMENT, Some(16)),
            (17..=21, "__omp_rtl_device_memory_pool", None),
            (17..=ANY, DEVICE_ENVIRONMENT, None),
        ]
        .into_iter()
        .find(|(_, name, wanted)| {
            size(name).is_some_and(|size| wanted.is_none_or(|wanted| wanted == size))
        })
        .map(|(majors, name, _)| (majors, name))?;
        Some(Self::inferred(majors, format!("its symbol {symbol}")))
    }

    pub(super) fn allows(&self, linking: &Compiler) -> bool {
        // A producer string has no vendor, so only a stated fork counts against a file.
        let foreign_fork = |own: &Compiler| own.fork().is_some() && !same_abi(own, linking);
        self.majors.contains(&linking.major()) && !self.compiler.as_ref().is_some_and(foreign_fork)
    }
}

/// Whether machine code has a runtime inside it whose state it keeps to itself. That of a stamped
/// runtime is weak, and merges with its other copies.
pub fn has_private_runtime(module: &Module) -> bool {
    let is_stamped =
        module.symbols.iter().any(|symbol| symbol.name.starts_with(stamp::SYMBOL_PREFIX));
    !is_stamped && Evidence::of_embedded_runtime(module).is_some()
}

fn same_abi(a: &Compiler, b: &Compiler) -> bool {
    a.major() == b.major() && a.fork() == b.fork()
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.compiler, *self.majors.start(), *self.majors.end()) {
            (Some(compiler), ..) => compiler.fmt(f),
            (None, first, last) if first == last => write!(f, "clang {first}"),
            (None, 0, last) => write!(f, "clang {last} or earlier"),
            (None, first, ANY) => write!(f, "clang {first} or later"),
            (None, first, last) => write!(f, "clang {first} to {last}"),
        }
    }
}
