//! `kernel.toml`: one source, and the columns that specialize it.
//!
//! A manifest lists every file that its source reads. So the source hash is known without a
//! compiler, which lets the loader tell a stale kernel, and builds compile a snapshot of exactly
//! what was hashed.

use crate::columns::{Column, Identifier, Rule, Schema};
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_format::document::{self, Format};
use devrt_toolchain::files;
use devrt_toolchain::key::Key;
use semver::Version;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Component, Path, PathBuf};

/// The manifest's name in a folder.
pub const FILE_NAME: &str = "kernel.toml";
const FORMAT: u32 = 1;

macro_rules! embedded {
    ($($name:literal),+) => {
        &[$(($name, include_bytes!(concat!("../../../kernels/fft/", $name)))),+]
    };
}

const FFT: &[(&str, &[u8])] =
    embedded!("kernel.toml", "butterfly.h", "fft.cpp", "passes.h", "platform.h");

/// A family of kernels, with the content of its files.
pub struct Manifest {
    /// What the file says of the code.
    pub code: Declaration,
    /// Its columns and rules.
    pub schema: Schema,
    /// A hash of all that, with a configuration and a compiler, decides a kernel's code.
    pub source_hash: String,
    /// The files that it was read from; none if it is embedded.
    pub origins: Vec<PathBuf>,
    text: Vec<u8>,
    files: BTreeMap<PathBuf, Vec<u8>>,
}

/// The keys of a manifest. Paths are relative to it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    #[serde(default, rename = "format")]
    _format: Format<FORMAT>,
    /// The name of the family, and of the entry point in each image.
    pub name: Identifier,
    /// Its version.
    pub version: Version,
    /// The file to compile.
    pub source: PathBuf,
    /// The files that it includes, but for the system's.
    #[serde(default)]
    pub headers: Vec<PathBuf>,
    /// The folders to search for them.
    #[serde(default)]
    pub include: Vec<PathBuf>,
    /// More arguments for clang.
    #[serde(default)]
    pub flags: Vec<String>,
    /// More arguments for nvcc, if it can compile the source.
    pub nvcc_flags: Option<Vec<String>>,
    /// The device function's parameters in C++, if there is a device function.
    pub parameters: Option<Vec<String>>,
    /// C++ expressions for the header to give with each function.
    #[serde(default)]
    pub constants: BTreeMap<Identifier, String>,
    column: Vec<Column>,
    #[serde(default)]
    rule: Vec<Rule>,
}

impl Manifest {
    /// Reads a manifest, given its path or its folder, or else takes the bundled FFT's.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Self::embedded(FFT) };
        let path = if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() };
        let beside = |name: &Path| path.with_file_name(name);
        let read = |name: &Path| Ok(files::read(&beside(name))?.to_vec());
        let manifest = Self::parse(&path, files::read(&path)?.to_vec(), read)?;
        let origins = manifest.files.keys().map(|name| beside(name)).chain([path.clone()]);
        Ok(Self { origins: origins.collect(), ..manifest })
    }

    /// Reads `kernel.toml` and its sources from a list of names and contents.
    pub fn embedded(files: &[(&str, &[u8])]) -> Result<Self> {
        let read = |name: &Path| match files.iter().find(|(known, _)| Path::new(known) == name) {
            Some((_, bytes)) => Ok(bytes.to_vec()),
            None => Err(invalid(name, "it is not among the embedded files").into()),
        };
        Self::parse(FILE_NAME.as_ref(), read(FILE_NAME.as_ref())?, read)
    }

    fn parse(path: &Path, text: Vec<u8>, read: impl Fn(&Path) -> Result<Vec<u8>>) -> Result<Self> {
        let mut code = document::parse::<Declaration, FORMAT>(&text, document::WRITTEN)
            .map_err(|cause| invalid(path, cause))?;
        let schema = Schema::new(std::mem::take(&mut code.column), std::mem::take(&mut code.rule))
            .map_err(|cause| invalid(path, cause))?;

        let names = || code.headers.iter().chain([&code.source]);
        let leaves = |name: &&PathBuf| {
            !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        if let Some(name) = names().chain(&code.include).find(leaves) {
            let cause = format!("{} is not inside the manifest's folder", name.display());
            return Err(invalid(path, cause).help("move the manifest up, or add a link").into());
        }
        let files: BTreeMap<PathBuf, Vec<u8>> =
            names().map(|name| Ok((name.clone(), read(name)?))).collect::<Result<_>>()?;

        let and_path = |key: Key, path: &PathBuf| key.and(path.as_os_str().as_encoded_bytes());
        let key = and_path(Key::of(&*code.name).and(code.version.to_string()), &code.source);
        let key = code.include.iter().fold(key, and_path).and("");
        let key = code.flags.iter().fold(key, Key::and).and("");
        let key = files.iter().fold(key, |key, (name, bytes)| and_path(key, name).and(bytes));
        Ok(Self { code, schema, source_hash: key.hex(16), origins: Vec::new(), text, files })
    }

    /// Writes the manifest and its sources into an empty folder, and returns the manifest's path.
    pub fn unpack(&self, folder: &Path) -> Result<PathBuf> {
        let path = folder.join(FILE_NAME);
        files::write_atomically(&path, &self.text)?;
        for (name, bytes) in &self.files {
            files::write_atomically(&folder.join(name), bytes)?;
        }
        Ok(path)
    }
}

fn invalid(path: &Path, cause: impl Display) -> Diagnostic {
    Diagnostic::new(Code::BadManifest, format!("{}: {cause}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_text(text: &[u8]) -> Result<Manifest> {
        Manifest::embedded(&[&[(FILE_NAME, text)], FFT].concat())
    }

    fn edited(old: &str, new: &str) -> Result<Manifest> {
        with_text(str::from_utf8(FFT[0].1).unwrap().replacen(old, new, 1).as_bytes())
    }

    #[test]
    fn only_what_decides_the_code_is_in_the_source_hash() {
        let hash = |old, new| edited(old, new).unwrap().source_hash;
        let plain = hash("", "");
        assert_eq!(hash("", "\u{feff}# A comment\r\n"), plain);
        assert_eq!(hash("32768", "64"), plain);
        assert_ne!(hash("c++17", "c++20"), plain);
        let changed = Manifest::embedded(&[&[("passes.h", &b""[..])], FFT].concat()).unwrap();
        assert_ne!(changed.source_hash, plain);
    }

    #[test]
    fn an_error_gives_the_cause() {
        for (old, new, expected) in [
            ("format = 1", "format = 2\nadded = 1", "it has format 2"),
            ("\"fft\"", "\"f-t\"", "line 2"),
            ("\"fft.cpp\"", "\"../fft.cpp\"", "../fft.cpp is not inside"),
            ("\"block\"", "\"block()\"", "identifier"),
            ("\"block\"", "\"THREAD\"", "the value thread twice"),
            ("default = \"c2c\"", "default = \"dct\"", "the default of type"),
            ("\"fft_type\"", "\"Size\"", "two columns are called"),
            ("{ type = \"r2c\" }", "{ kind = \"r2c\" }", "no column kind"),
            ("{ type = \"r2c\" }", "{ type = \"r2r\" }", "r2r"),
            ("max = \"size\"", "max = \"type\"", "type is not an integer"),
        ] {
            let error = edited(old, new).err().unwrap().to_string();
            assert!(error.contains("kernel.toml") && error.contains(expected), "{error}");
        }
    }

    #[test]
    fn a_mutated_manifest_is_refused_or_usable() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let mut text = FFT[0].1.to_vec();
            let position = rng.usize(..text.len());
            text[position] = rng.u8(32..127);
            let outcome = with_text(&text).and_then(|manifest| {
                manifest.schema.configuration("size=8 exec_op=block type=r2c real_mode=folded")
            });
            match outcome {
                Ok(configuration) => assert!(configuration.to_string().starts_with("size=8,")),
                Err(error) => assert_eq!(error.exit_status(), 2),
            }
        }
    }
}
