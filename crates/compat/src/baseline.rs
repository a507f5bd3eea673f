//! The interface of a set of builds, and its text: TOML, sorted, with one line for each symbol.

use devrt_abi::module::{self, Kind};
use devrt_abi::notes::{Notes, Record};
use devrt_diagnostic::{Code, Diagnostic};
use devrt_format::compiler::Compiler;
use devrt_format::document::{self, Format};
use devrt_format::stamp;
use devrt_target::Target;
use semver::Version;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

const FORMAT: u32 = 1;

/// The interfaces of one or more libraries, each for one or more targets and compilers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    format: Format<FORMAT>,
    #[serde(rename = "build")]
    pub(crate) builds: Vec<Build>,
}

/// One library, as one compiler built it for one target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Build {
    /// The stamp's name, or else the file's.
    pub(crate) library: String,
    pub(crate) variant: Option<String>,
    /// Known exactly when it has a stamp.
    pub(crate) version: Option<Version>,
    pub(crate) kind: stamp::Kind,
    /// Its stamp's, or else the release of LLVM that wrote it.
    pub(crate) compiler: Option<Version>,
    pub(crate) fork: Option<String>,
    pub(crate) triple: String,
    /// `None` for code that serves every processor of its triple, or one that devrt does not know.
    pub(crate) target: Option<Target>,
    pub(crate) evidence: Evidence,
    /// The PTX version times ten, or the AMD code-object version.
    pub(crate) isa_version: Option<u32>,
    pub(crate) data_layout: String,
    /// The LLVM major whose worker read it. Only bodies that one major has hashed can be compared.
    pub(crate) reader: Option<u64>,
    /// The stamp's digests of its two ABIs.
    pub(crate) digests: Option<[String; 2]>,
    /// What it needs the program to define.
    #[serde(default)]
    pub(crate) imports: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) flags: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) symbols: BTreeMap<String, Export>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) types: BTreeMap<String, Record>,
}

/// How much of an interface a file shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Evidence {
    /// Machine code: names and sizes.
    #[default]
    Names,
    /// Bitcode.
    Signatures,
    /// Bitcode with the notes of `devrt build`.
    Types,
}

/// An exported symbol. It is a function or a variable by which of those keys it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Export {
    /// The signature; empty if unknown.
    pub(crate) function: Option<String>,
    /// The type; empty if unknown.
    pub(crate) variable: Option<String>,
    pub(crate) size: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) align: u32,
    /// The address space.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) space: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) constant: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) kernel: bool,
    /// Whether the host cannot find this variable or kernel.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) hidden: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) extends: Vec<String>,
    /// As in [`Notes::declared`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) declared: Vec<String>,
    pub(crate) meaning: Option<String>,
    /// A hash of its code or value, and of everything private that that uses.
    pub(crate) body: Option<String>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Baseline {
    pub(crate) fn new(mut builds: Vec<Build>) -> Self {
        builds.sort_by_cached_key(|build| {
            (build.name(), build.major(), build.triple.clone(), build.target)
        });
        Self { format: Format, builds }
    }

    /// Reads the content of `file`.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let invalid = |cause: &dyn fmt::Display| {
            Diagnostic::new(Code::BadDocument, format!("{file} is not a valid baseline: {cause}"))
                .help("write it again with `devrt abi dump`")
        };
        let baseline = document::parse::<Self, FORMAT>(bytes, document::GENERATED)
            .map_err(|cause| invalid(&cause))?;
        if baseline.builds.is_empty() { Err(invalid(&"it has no build")) } else { Ok(baseline) }
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out =
            format!("# Written by `devrt abi dump`, for `devrt abi diff`.\nformat = {FORMAT}\n");
        for build in &self.builds {
            let mut head = build.clone();
            let (flags, symbols, types) = (
                std::mem::take(&mut head.flags),
                std::mem::take(&mut head.symbols),
                std::mem::take(&mut head.types),
            );
            out += "\n[[build]]\n";
            document::write_fields(&mut out, &head);
            document::write_table(&mut out, "build.flags", &flags);
            document::write_table(&mut out, "build.symbols", &symbols);
            for (name, record) in &types {
                out += &format!("\n[build.types.{}]\n", document::key(name));
                out.extend(record.size.map(|size| format!("size = {size}\n")));
                out.extend(record.align.map(|align| format!("align = {align}\n")));
                document::write_list(&mut out, "fields", &record.fields);
                document::write_list(&mut out, "values", &record.values);
            }
        }
        f.write_str(&out)
    }
}

impl Build {
    /// The library's name, with its variant.
    pub(crate) fn name(&self) -> String {
        let variant = self.variant.as_ref().map(|variant| format!(" ({variant})"));
        self.library.clone() + &variant.unwrap_or_default()
    }

    /// The name of its target.
    pub(crate) fn place(&self) -> String {
        self.target.map_or_else(|| self.triple.clone(), String::from)
    }

    pub(crate) fn major(&self) -> Option<u64> {
        self.compiler.as_ref().map(|version| version.major)
    }

    pub(crate) fn made_by(&self) -> Option<Compiler> {
        Some(Compiler {
            vendor: self.fork.clone().unwrap_or_default(),
            version: self.compiler.clone()?,
        })
    }

    /// Whether it links only with code of its own compiler major.
    pub(crate) fn is_bound(&self) -> bool {
        self.version.is_some() || self.kind == stamp::Kind::OpenmpRuntime
    }

    /// Whether a link could take it wherever it could take `other`, as far as targets go.
    pub(crate) fn serves(&self, other: &Self) -> bool {
        match (self.target, other.target) {
            (Some(own), Some(other)) => own.serves(other),
            (Some(_), None) => false,
            (None, _) => self.triple.split('-').next() == other.triple.split('-').next(),
        }
    }

    pub(crate) fn add_notes(&mut self, notes: &Notes) {
        let notes = notes.of_symbols(|name| self.symbols.contains_key(name));
        for (name, export) in &mut self.symbols {
            export.declared = notes.declared.get(name).cloned().unwrap_or_default();
            export.meaning = notes.meanings.get(name).cloned();
        }
        self.types = notes.types;
        self.evidence = Evidence::Types;
    }
}

impl Export {
    pub(crate) fn of(kind: &Kind, hidden: bool) -> Self {
        match kind {
            Kind::Function(function) => Self {
                function: Some(function.signature.clone().unwrap_or_default()),
                kernel: function.kernel.is_some(),
                hidden: hidden && function.kernel.is_some(),
                ..Self::default()
            },
            Kind::Variable(variable) => Self {
                variable: Some(variable.layout.clone()),
                size: variable.size,
                align: variable.alignment,
                space: variable.address_space,
                constant: variable.constant,
                hidden,
                ..Self::default()
            },
            Kind::Alias => Self::default(),
        }
    }

    /// The symbol as the linker's rules see it.
    pub(crate) fn kind(&self) -> Kind {
        match &self.function {
            Some(signature) => Kind::Function(module::Function {
                signature: (!signature.is_empty()).then(|| signature.clone()),
                ..module::Function::default()
            }),
            None => Kind::Variable(module::Variable {
                address_space: self.space,
                size: self.size,
                ..module::Variable::default()
            }),
        }
    }
}
