//! The files that a link line may load, found as the linker would find them.
//!
//! Which archive members it does load is the linker's to say: see [`crate::host::trace`].

use super::Line;
use devrt_format::FileKind;
use devrt_toolchain::arguments::strip_prefix;
use devrt_toolchain::files::{self, Bytes};
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Where linkers look after the `-L` folders.
const DEFAULT_FOLDERS: [&str; 6] = [
    "/usr/local/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/local/lib64",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/lib",
];
/// Anything larger is data, not a linker script.
const MAX_SCRIPT_SIZE: usize = 16 << 20;

/// A file that the linker may load.
pub(crate) struct Operand {
    pub(crate) path: PathBuf,
    pub(crate) bytes: Bytes,
    /// The word that names it, or names the script that does.
    pub(crate) word: usize,
    /// Whether a script names it, and not that word itself.
    pub(crate) is_from_script: bool,
    /// Whether it is sure to be loaded, unless it is an archive.
    pub(crate) certain: bool,
}

impl Line {
    /// Every readable file that the line names, or that its scripts mention, in order.
    pub(crate) fn operands(&self) -> Vec<Operand> {
        let mut folders = self.folders();
        folders.extend(DEFAULT_FOLDERS.map(PathBuf::from));
        let mut finder = Finder {
            folders,
            only_static: self.is_relocatable(),
            scripts: HashSet::new(),
            found: Vec::new(),
        };
        let (mut states, mut lazy, mut is_data) = (Vec::new(), false, false);
        for (index, word) in self.words.iter().enumerate() {
            match word.option.as_str() {
                "Bstatic" | "static" | "dn" | "non_shared" => finder.only_static = true,
                "Bdynamic" | "dy" | "call_shared" => finder.only_static = false,
                "push-state" => states.push(finder.only_static),
                "pop-state" => finder.only_static = states.pop().unwrap_or_default(),
                "start-lib" | "end-lib" => lazy = word.option == "start-lib",
                "b" | "format" => is_data = word.value == "binary",
                "" if !is_data => finder.add(Some(word.value.clone().into()), index, !lazy),
                "l" | "library" => finder.add(finder.library(&word.value), index, !lazy),
                "T" | "script" => {
                    finder.add(finder.file(Path::new(&word.value), Path::new(".")), index, false)
                }
                _ => {}
            }
        }
        finder.found
    }
}

struct Finder {
    folders: Vec<PathBuf>,
    only_static: bool,
    scripts: HashSet<PathBuf>,
    found: Vec<Operand>,
}

impl Finder {
    fn library(&self, name: &OsStr) -> Option<PathBuf> {
        let file =
            |extension: &str| ["lib".as_ref(), name, extension.as_ref()].join(OsStr::new(""));
        let names: Vec<OsString> = match strip_prefix(name, ":") {
            Some(exact) => vec![exact.to_owned()],
            None if self.only_static => vec![file(".a")],
            None => vec![file(".so"), file(".a")],
        };
        self.folders
            .iter()
            .flat_map(|folder| names.iter().map(|name| folder.join(name)))
            .find(|path| path.is_file())
    }

    fn file(&self, name: &Path, beside: &Path) -> Option<PathBuf> {
        let folders =
            [Path::new(""), beside].into_iter().chain(self.folders.iter().map(PathBuf::as_path));
        folders.map(|folder| folder.join(name)).find(|path| path.is_file())
    }

    fn add(&mut self, path: Option<PathBuf>, word: usize, certain: bool) {
        let mut pending = Vec::from_iter(path.map(|path| (path, false)));
        while let Some((path, is_from_script)) = pending.pop() {
            // The linker will say what is wrong with a file that cannot be read.
            let Ok(bytes) = files::read(&path) else { continue };
            let is_script =
                FileKind::of(&bytes) == FileKind::Other && bytes.len() < MAX_SCRIPT_SIZE;
            if is_script && path.canonicalize().is_ok_and(|script| self.scripts.insert(script)) {
                pending.extend(
                    self.mentioned(&path, &bytes).into_iter().rev().map(|path| (path, true)),
                );
            }
            let certain = certain && !is_from_script;
            self.found.push(Operand { path, bytes, word, is_from_script, certain });
        }
    }

    /// The files that a linker script may name. Too many does no harm, since the linker is then
    /// asked.
    fn mentioned(&mut self, script: &Path, text: &[u8]) -> Vec<PathBuf> {
        if ![&b"INPUT"[..], b"GROUP", b"INCLUDE", b"STARTUP", b"SEARCH_DIR"]
            .iter()
            .any(|command| memchr::memmem::find(text, command).is_some())
        {
            return Vec::new();
        }
        let is_separator = |byte: &u8| byte.is_ascii_whitespace() || b"(),;".contains(byte);
        let spans = text.split(|&byte| byte == b'"').enumerate();
        let tokens = spans
            .flat_map(|(index, span)| span.split(move |byte| index % 2 == 0 && is_separator(byte)));
        let (mut paths, mut previous) = (Vec::new(), OsStr::new(""));
        for token in tokens.filter(|token| !token.is_empty()).map(OsStr::from_bytes) {
            match strip_prefix(token, "-l") {
                _ if previous == "SEARCH_DIR" => self.folders.push(token.into()),
                Some(name) => paths.extend(self.library(name)),
                None if token.as_bytes().contains(&b'.')
                    || ["INPUT", "GROUP", "INCLUDE"].iter().any(|command| previous == *command) =>
                {
                    paths.extend(self.file(token.as_ref(), script.parent().unwrap_or(script)));
                }
                None => {}
            }
            previous = token;
        }
        paths
    }
}
