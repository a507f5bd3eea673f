//! What a cell, a default or a bound can be: a number or a word.

use devrt_diagnostic::Result;
use serde::Deserialize;
use std::fmt;
use std::ops::Deref;

/// A word that is safe in C++, in a macro and in a file's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Identifier(String);

/// What a cell stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(untagged, expecting = "expected a whole number or an identifier")]
pub enum Value {
    /// A number.
    Integer(u32),
    /// One of a column's words.
    Word(Identifier),
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected a whole number, an identifier or a list of them")]
pub(super) enum Values {
    One(Value),
    Many(Vec<Value>),
}

impl TryFrom<String> for Identifier {
    type Error = &'static str;

    fn try_from(word: String) -> Result<Self, &'static str> {
        let valid = word.len() <= 48
            && word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        valid.then_some(Self(word)).ok_or("expected a C identifier of up to 48 characters")
    }
}

impl Deref for Identifier {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Deref for Values {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        match self {
            Self::One(value) => std::slice::from_ref(value),
            Self::Many(values) => values,
        }
    }
}

impl fmt::Display for Identifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(number) => number.fmt(f),
            Self::Word(word) => word.fmt(f),
        }
    }
}
