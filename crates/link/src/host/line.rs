//! A linker's command line, read just far enough to edit it and to find its files.

mod operands;

pub(crate) use operands::Operand;

use devrt_toolchain::arguments::strip_prefix;
use devrt_toolchain::files;
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Options whose value may be the next argument, without their dashes.
const TAKES_VALUE: &[&str] = &[
    "L",
    "library-path",
    "l",
    "library",
    "T",
    "script",
    "o",
    "output",
    "m",
    "z",
    "e",
    "entry",
    "u",
    "undefined",
    "y",
    "trace-symbol",
    "h",
    "soname",
    "R",
    "just-symbols",
    "rpath",
    "rpath-link",
    "dynamic-linker",
    "plugin",
    "plugin-opt",
    "Map",
    "version-script",
    "dynamic-list",
    "dependency-file",
    "retain-symbols-file",
    "wrap",
    "defsym",
    "F",
    "filter",
    "f",
    "auxiliary",
    "b",
    "format",
    "exclude-libs",
    "init",
    "fini",
    "sysroot",
    "mllvm",
    "out-implib",
];
/// A linker's arguments.
#[derive(Clone, Debug, Default)]
pub(crate) struct Line {
    words: Vec<Word>,
}

/// An operand, or an option with its value.
#[derive(Clone, Debug)]
pub(crate) struct Word {
    /// The arguments as they were given.
    arguments: Vec<OsString>,
    /// The option's name without dashes; empty for an operand.
    option: String,
    value: OsString,
}

impl Line {
    pub(crate) fn new(arguments: Vec<OsString>) -> Self {
        let (mut words, mut rest) = (Vec::new(), arguments.into_iter());
        while let Some(argument) = rest.next() {
            let bytes = argument.as_bytes();
            let dashes = bytes.iter().take(2).take_while(|&&byte| byte == b'-').count();
            let body = &bytes[dashes..];
            let (name, value) = match body {
                _ if dashes == 0 => (&[][..], Some(body)),
                [b'l' | b'L', _, ..] if dashes == 1 => (&body[..1], Some(&body[1..])),
                _ => memchr::memchr(b'=', body)
                    .map_or((body, None), |at| (&body[..at], Some(&body[at + 1..]))),
            };
            let option = String::from_utf8_lossy(name).into_owned();
            let next = (value.is_none() && TAKES_VALUE.contains(&option.as_str()))
                .then(|| rest.next())
                .flatten();
            let value = value
                .map(|value| OsStr::from_bytes(value).to_owned())
                .or(next.clone())
                .unwrap_or_default();
            words.push(Word {
                arguments: std::iter::once(argument).chain(next).collect(),
                option,
                value,
            });
        }
        Self { words }
    }

    pub(crate) fn arguments(&self) -> Vec<OsString> {
        self.words.iter().flat_map(|word| word.arguments.iter().cloned()).collect()
    }

    pub(crate) fn words(&self) -> &[Word] {
        &self.words
    }

    /// Replaces some words by `arguments`.
    pub(crate) fn splice(
        &mut self,
        words: Range<usize>,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) {
        self.words.splice(words, Self::new(arguments.into_iter().map(Into::into).collect()).words);
    }

    pub(crate) fn append(&mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) {
        self.splice(self.words.len()..self.words.len(), arguments);
    }

    pub(crate) fn remove(&mut self, unwanted: impl Fn(usize, &Word) -> bool) {
        let words = std::mem::take(&mut self.words).into_iter().enumerate();
        self.words =
            words.filter(|(index, word)| !unwanted(*index, word)).map(|(_, word)| word).collect();
    }

    /// The values of every use of an option, which goes by any of `names`.
    pub(crate) fn values<'a>(
        &'a self,
        names: &'a [&str],
    ) -> impl DoubleEndedIterator<Item = &'a OsStr> {
        self.words.iter().filter(|word| word.is(names)).map(|word| word.value.as_os_str())
    }

    pub(crate) fn has(&self, names: &[&str]) -> bool {
        self.values(names).next().is_some()
    }

    pub(crate) fn output(&self) -> &Path {
        self.values(&["o", "output"]).next_back().map_or(Path::new("a.out"), Path::new)
    }

    pub(crate) fn is_relocatable(&self) -> bool {
        self.has(&["r", "relocatable", "i", "Ur"])
    }

    pub(crate) fn allows_duplicates(&self) -> bool {
        self.has(&["allow-multiple-definition"])
            || self.values(&["z"]).any(|value| value == "muldefs")
    }

    /// The `-L` folders.
    pub(crate) fn folders(&self) -> Vec<PathBuf> {
        let sysroot = Path::new(self.values(&["sysroot"]).next_back().unwrap_or("/".as_ref()));
        let folder = |value: &OsStr| {
            strip_prefix(value, "=/").map_or(value.into(), |inside| sysroot.join(inside))
        };
        self.values(&["L", "library-path"]).map(folder).collect()
    }
}

impl Word {
    pub(crate) fn is(&self, names: &[&str]) -> bool {
        names.contains(&self.option.as_str())
    }

    /// The path, if this is an operand.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.option.is_empty().then(|| Path::new(&self.value))
    }

    /// Whether this names `lib<name>`, with `-l` or by the path of an archive or shared library.
    pub(crate) fn names_library(&self, name: &str) -> bool {
        let is_its_file = |file: &str| {
            let suffix = file.strip_prefix("lib").and_then(|file| file.strip_prefix(name));
            suffix.is_some_and(|suffix| {
                suffix == ".a" || suffix == ".so" || suffix.starts_with(".so.")
            })
        };
        match self.path() {
            Some(path) => is_its_file(files::name(path)),
            None => {
                self.is(&["l", "library"])
                    && (self.value == name
                        || self
                            .value
                            .to_str()
                            .and_then(|value| value.strip_prefix(':'))
                            .is_some_and(is_its_file))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_is_passed_on_as_it_came() {
        let pieces =
            ["-o", "-L", "-l", "-lm", "--", "-", "", "a.o", "-z", "--rpath=x", "-Bstatic", "="];
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let arguments: Vec<OsString> =
                (0..rng.usize(..8)).map(|_| rng.choice(pieces).unwrap().into()).collect();
            assert_eq!(Line::new(arguments.clone()).arguments(), arguments);
        }
    }

    #[test]
    fn libraries_and_scripts_are_found_as_a_linker_would() {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in [
            ("libk.so", ""),
            ("libk.a", ""),
            ("out.o", ""),
            ("a b.o", ""),
            ("libs.so", "GROUP(-ls,\"a b.o\")"),
        ] {
            std::fs::write(folder.path().join(name), content).unwrap();
        }
        let text = format!(
            "-o {0}/out.o -lk --push-state -Bstatic -l k --pop-state --library=s -L{0}",
            folder.path().display()
        );
        let operands = Line::new(text.split(' ').map(Into::into).collect()).operands();
        let found: Vec<_> =
            operands.iter().map(|operand| (files::name(&operand.path), operand.certain)).collect();
        assert_eq!(
            found,
            [
                ("libk.so", true),
                ("libk.a", true),
                ("libs.so", true),
                ("libs.so", false),
                ("a b.o", false)
            ]
        );
    }
}
