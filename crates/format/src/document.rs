//! The TOML files that users write or commit: manifests, baselines and waivers.
//!
//! Each starts with `format = N`, so that a file from a later devrt is refused for that reason and
//! not for whichever new key comes first.

use crate::{Result, malformed};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The field `format` of a document that has version `N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Format<const N: u32>;

/// The most MiB in a document that people write. A real one has a few kilobytes.
pub const WRITTEN: usize = 1;
/// The most MiB in one that devrt writes. The baseline of a runtime has 40 KB for each target.
pub const GENERATED: usize = 256;

/// Reads a document of up to `limit` MiB, whose type has a field `format: Format<N>`.
pub fn parse<T: DeserializeOwned, const N: u32>(bytes: &[u8], limit: usize) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    if bytes.len() > limit << 20 {
        return malformed(format!("it is larger than {limit} MiB"));
    }
    let text =
        str::from_utf8(bytes).or_else(|cause| malformed(format!("it is not UTF-8: {cause}")))?;
    toml::from_str(text).or_else(|cause| match toml::from_str(text) {
        Ok(Versioned { format }) if format != N => {
            malformed(format!("it has format {format}, but this devrt reads format {N}"))
        }
        _ => {
            let before = cause.span().and_then(|span| bytes.get(..span.start)).unwrap_or_default();
            let line = memchr::memchr_iter(b'\n', before).count() + 1;
            malformed(format!("line {line}: {}", cause.message()))
        }
    })
}

/// Appends a struct's fields, one a line.
pub fn write_fields(out: &mut String, fields: &impl Serialize) {
    *out += &toml::to_string(fields).expect("a document holds only what TOML can");
}

/// Appends the table `[name]` with each entry on one line, so that a diff shows whole entries.
pub fn write_table<'a, T: Serialize + 'a>(
    out: &mut String,
    name: &str,
    entries: impl IntoIterator<Item = (&'a String, &'a T)>,
) {
    for (position, (key, value)) in entries.into_iter().enumerate() {
        if position == 0 {
            out.extend(["\n[", name, "]\n"]);
        }
        *out += &self::key(key);
        *out += " = ";
        write_value(out, value);
        out.push('\n');
    }
}

/// Appends an array with each item on one line, unless it is empty.
pub fn write_list(out: &mut String, name: &str, items: &[impl Serialize]) {
    if !items.is_empty() {
        out.extend([name, " = [\n"]);
        for item in items {
            *out += "  ";
            write_value(out, item);
            *out += ",\n";
        }
        *out += "]\n";
    }
}

fn write_value(out: &mut String, value: &impl Serialize) {
    value
        .serialize(toml::ser::ValueSerializer::new(out))
        .expect("a document holds only what TOML can");
}

/// A key, in quotes if it needs them.
pub fn key(name: &str) -> String {
    if !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
    {
        return name.to_owned();
    }
    // TOML's basic strings are JSON's, but for DEL.
    serde_json::Value::from(name).to_string().replace('\x7f', "\\u007f")
}

impl<const N: u32> Serialize for Format<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_u32(N)
    }
}

impl<'de, const N: u32> Deserialize<'de> for Format<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let known = u32::deserialize(deserializer)? == N;
        known.then_some(Self).ok_or_else(|| D::Error::custom("unknown format"))
    }
}
