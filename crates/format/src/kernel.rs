//! The names and records that clang gives an OpenMP kernel.

use serde::{Deserialize, Serialize};

/// How the name of every OpenMP kernel starts.
pub const PREFIX: &str = "__omp_offloading_";
/// Appended to a kernel's name for the constant that describes it to the plugin.
pub const ENVIRONMENT: &str = "_kernel_environment";
/// Appended to a kernel's name for the variable that its environment points to.
pub const DYNAMIC_ENVIRONMENT: &str = "_dynamic_environment";
/// The runtime's function that finds a `declare target indirect` function by its host address.
pub const INDIRECT_LOOKUP: &str = "__llvm_omp_indirect_call_lookup";
/// The offset of the execution mode in a kernel's environment.
pub const MODE_OFFSET: usize = 2;

/// The host symbol whose address stands for a kernel.
pub fn host_handle(kernel: &str) -> String {
    format!(".{kernel}.region_id")
}

/// Overwrites each occurrence of a name by another of the same length, so that no offset changes.
pub fn rename(bytes: &mut [u8], old: &str, new: &str) {
    let places: Vec<usize> = memchr::memmem::find_iter(bytes, old).collect();
    for start in places {
        bytes[start..start + old.len()].copy_from_slice(new.as_bytes());
    }
}

/// How a kernel's threads are organized.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// No runtime: `ompx_bare`, or not OpenMP.
    Bare,
    /// A main thread hands parallel regions to workers.
    Generic,
    /// Every thread runs the whole kernel.
    Spmd,
}

impl Mode {
    /// Decodes the byte at [`MODE_OFFSET`].
    pub fn from_byte(byte: u8) -> Self {
        match byte {
            0 => Self::Bare,
            _ if byte & 2 != 0 => Self::Spmd,
            _ => Self::Generic,
        }
    }
}

/// The parts of `__omp_offloading_<device>_<inode>_<function>_l<line>`.
#[derive(Debug, PartialEq, Eq)]
pub struct Name<'a> {
    /// `<device>_<inode>` of the source file, in hexadecimal.
    pub file: &'a str,
    /// The mangled name of the enclosing function.
    pub function: &'a str,
    /// The line, with `_<count>` after it for all but the first kernel on that line.
    pub line: &'a str,
}

impl<'a> Name<'a> {
    /// Whether every kernel of this name is the same, by C++'s one-definition rule. That does not
    /// hold in C or for a function with internal linkage, whose macros may differ from file to
    /// file.
    pub fn has_one_definition(&self) -> bool {
        let Some(mangled) = self.function.strip_prefix("_Z") else { return false };
        // `L` marks a static name. An identifier with those characters errs on the safe side.
        let mut pairs = mangled.as_bytes().windows(2);
        let is_static = pairs.any(|pair| pair[0] == b'L' && pair[1].is_ascii_digit());
        let is_local = ["_GLOBAL__N", "$_"].iter().any(|mark| mangled.contains(mark));
        !is_static && !is_local && !may_be_free_operator(mangled)
    }

    /// Splits a kernel's name.
    pub fn parse(name: &'a str) -> Option<Self> {
        let rest = name.strip_prefix(PREFIX)?;
        let (file, rest) = rest.split_at(rest.match_indices('_').nth(1)?.0);
        let (function, line) = rest[1..].rsplit_once("_l")?;
        let numeric = !line.is_empty() && line.bytes().all(|b| b.is_ascii_digit() || b == b'_');
        numeric.then_some(Self { file, function, line })
    }
}

/// Whether a mangled name may be that of an operator outside a class, which is not marked if
/// static.
fn may_be_free_operator(mangled: &str) -> bool {
    let mut rest = mangled.strip_prefix('N').unwrap_or(mangled);
    // Each namespace is its length and then its name.
    while mangled.starts_with('N') {
        let name = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let length = rest[..rest.len() - name.len()].parse::<usize>().ok();
        match length.and_then(|length| name.get(length..)) {
            Some(after) => rest = after,
            None => break,
        }
    }
    rest.starts_with(|c: char| c.is_ascii_lowercase()) && !rest.starts_with("cl")
}
