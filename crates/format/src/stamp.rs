//! The stamp: a record, inside each artifact, of what it is and what built it.
//!
//! It is a C string of one line: a marker, then JSON. The variable that holds it is weak and has
//! the stamp's digest in its name, so that equal stamps merge in a link and different ones all
//! remain.

use crate::compiler::Compiler;
use crate::{Result, malformed, until_nul};
use devrt_target::Target;
use semver::Version;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The format that this release writes.
pub const FORMAT: u32 = 1;
/// How the name of every stamp variable starts.
pub const SYMBOL_PREFIX: &str = "__devrt_stamp_";
const MARKER: &str = "devrt-stamp ";
/// A stamp is about 400 bytes.
const MAX_SIZE: usize = 16 << 10;

/// The identity of a runtime or device library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// The version of this format. It comes first, which readers rely on.
    pub format: u32,
    /// The name from the manifest.
    pub name: String,
    /// The version from the manifest.
    pub version: Version,
    /// What part it plays in a link.
    pub kind: Kind,
    /// The manifest's variant that was built, if not the plain one.
    pub variant: Option<String>,
    /// What compiled it.
    pub compiler: Compiler,
    /// What it was compiled for.
    pub target: Target,
    /// The PTX version times ten, or the AMD code-object version.
    pub isa_version: Option<u32>,
    /// The ptxas that assembled it, for NVIDIA machine code.
    pub ptxas: Option<Version>,
    /// A hash of its manifest and sources.
    pub source: String,
    /// A digest of the interface that application code uses.
    pub application_abi: String,
    /// A digest of the interface that the host plugin uses.
    pub plugin_abi: String,
}

/// What part a stamped artifact plays in a link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// The OpenMP device runtime; an image has one.
    OpenmpRuntime,
    /// Any other device code.
    #[default]
    Library,
}

impl Stamp {
    /// The string that artifacts carry, without its final NUL.
    pub fn to_text(&self) -> String {
        let json = serde_json::to_string(self).expect("a stamp holds only strings and numbers");
        format!("{MARKER}{json}")
    }

    /// A short hash of the whole stamp.
    pub fn digest(&self) -> String {
        blake3::hash(self.to_text().as_bytes()).to_hex()[..16].to_owned()
    }

    /// The name of the variable that holds the stamp.
    pub fn symbol(&self) -> String {
        format!("{SYMBOL_PREFIX}{}", self.digest())
    }

    /// Whether two stamps are those of one build's bitcode or machine code.
    pub fn same_build(&self, other: &Self) -> bool {
        Self { ptxas: other.ptxas.clone(), ..self.clone() } == *other
    }

    /// Reads a string, if it is a stamp.
    pub fn parse(string: &[u8]) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let json = string.strip_prefix(MARKER.as_bytes());
        let Some(json) = json.filter(|json| json.starts_with(br#"{"format":"#)) else {
            return Ok(None);
        };
        match serde_json::from_slice(json) {
            Ok(Versioned { format }) if format > FORMAT => {
                malformed(format!("its stamp has format {format}, which needs a newer devrt"))
            }
            _ => serde_json::from_slice(json)
                .or_else(|cause| malformed(format!("its stamp cannot be read: {cause}"))),
        }
    }

    /// The distinct stamps among `strings`.
    pub fn among<'a>(strings: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<Self>> {
        let mut seen = std::collections::HashSet::new();
        let distinct = strings.into_iter().filter(|string| seen.insert(*string));
        distinct.filter_map(|string| Self::parse(string).transpose()).collect()
    }

    /// The distinct stamps in machine code.
    pub fn scan(bytes: &[u8]) -> Result<Vec<Self>> {
        Self::among(
            memchr::memmem::find_iter(bytes, MARKER)
                .filter_map(|start| until_nul(&bytes[start..bytes.len().min(start + MAX_SIZE)])),
        )
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)?;
        self.variant.iter().try_for_each(|variant| write!(f, " ({variant})"))?;
        write!(f, " for {}, built by {}", self.target, self.compiler)
    }
}
