//! What `devrt build` records in bitcode because the IR does not show it.
//!
//! With opaque pointers, a function's type says nothing of what its arguments point to; and no type
//! says what they mean. Like the stamp, the notes are a C string of a marker and JSON, in a
//! variable. Nothing refers to that variable, so it reaches no linked image.

use devrt_format::Malformed;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// How the name of the notes' variable starts.
pub const SYMBOL_PREFIX: &str = "__devrt_notes_";
const MARKER: &str = "devrt-notes 1 ";

/// The source-level types of a library's interface, and its declared meanings.
///
/// A type is spelled `void`, `i32`, `f64`, `*T`, `[4]T`, `fn(T, T) T`, or `{NAME}` for one of
/// [`Notes::types`]. Typedefs, qualifiers and signedness are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notes {
    /// For a variable, its type; for a function, those of its result and then its parameters.
    pub declared: BTreeMap<String, Vec<String>>,
    /// The structs, unions, classes and enums that those reach.
    pub types: BTreeMap<String, Record>,
    /// The manifest's `[meanings]`.
    pub meanings: BTreeMap<String, String>,
}

/// The layout of a type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// Its size in bytes, unless it is only declared.
    pub size: Option<u64>,
    /// Its alignment in bytes, if that was raised beyond what its fields need.
    #[serde(default)]
    pub align: Option<u64>,
    /// Its fields and bases: the name, the offset in bytes (`byte.bit` for a bit-field) and the
    /// type.
    #[serde(default)]
    pub fields: Vec<(String, String, String)>,
    /// Its enumerators with their values, or its virtual functions with their slots.
    #[serde(default)]
    pub values: Vec<(String, String)>,
}

impl Notes {
    /// The string that bitcode carries, without its final NUL.
    pub fn to_text(&self) -> String {
        format!("{MARKER}{}", serde_json::to_string(self).expect("notes hold strings and numbers"))
    }

    /// The notes among a module's strings; those of merged libraries are merged too.
    pub fn among(strings: &[Vec<u8>]) -> Result<Option<Self>, Malformed> {
        let mut all = None;
        for json in strings.iter().filter_map(|string| string.strip_prefix(MARKER.as_bytes())) {
            let notes = serde_json::from_slice(json)
                .map_err(|cause| Malformed(format!("its notes cannot be read: {cause}")))?;
            all.get_or_insert_with(Self::default).extend(notes);
        }
        Ok(all)
    }

    /// Adds another module's notes.
    pub fn extend(&mut self, other: Self) {
        self.declared.extend(other.declared);
        self.types.extend(other.types);
        self.meanings.extend(other.meanings);
    }

    /// The part that concerns the symbols that pass `keep`.
    pub fn of_symbols(&self, keep: impl Fn(&str) -> bool) -> Self {
        let mut part = self.clone();
        part.declared.retain(|name, _| keep(name));
        part.meanings.retain(|name, _| keep(name));
        let mut pending: Vec<&str> =
            part.declared.values().flatten().flat_map(|t| names_in(t)).collect();
        let mut reached = BTreeSet::new();
        while let Some(name) = pending.pop() {
            if let Some(record) = self.types.get(name).filter(|_| reached.insert(name)) {
                pending.extend(record.fields.iter().flat_map(|(.., spelled)| names_in(spelled)));
            }
        }
        part.types.retain(|name, _| reached.contains(name.as_str()));
        part
    }
}

/// The names of the records that a spelled type mentions, in order.
pub fn names_in(spelled: &str) -> impl Iterator<Item = &str> {
    spelled.split(['{', '}']).skip(1).step_by(2)
}

/// The rest of a spelled type: what is around those names.
pub fn shape_of(spelled: &str) -> impl Iterator<Item = &str> {
    spelled.split(['{', '}']).step_by(2)
}
