//! Diagnostics with stable codes, and their explanations.
//!
//! A refusal names the file, both sides with their versions, the consequence and the fix. The
//! message holds the first two, [`Diagnostic::note`] the third and [`Diagnostic::help`] the last.

mod code;

pub use code::{Code, Kind};

use serde::Serialize;
use std::fmt;
use std::io;
use std::path::Path;

/// The result of anything that can be refused or can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// One problem.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    /// What sort of problem it is.
    pub code: Code,
    /// What is wrong, and with which file.
    pub message: String,
    /// Evidence and consequences.
    pub notes: Vec<String>,
    /// What to do about it.
    pub help: Option<String>,
}

/// Every problem that stopped a job; never empty.
#[derive(Clone, Debug)]
pub struct Error(Vec<Diagnostic>);

impl Diagnostic {
    /// A diagnostic with no notes yet.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), notes: Vec::new(), help: None }
    }

    /// Adds evidence or a consequence.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Sets the advice.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// The diagnostic for an input that is not of a kind that was `expected`.
    pub fn unexpected(file: impl fmt::Display, expected: &str) -> Self {
        Self::new(Code::DamagedInput, format!("{file} is not {expected}"))
            .help("name another file, or if this one is damaged, make it again")
    }

    /// The diagnostic for an input that cannot be parsed.
    pub fn damaged(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self::new(Code::DamagedInput, format!("{file} is truncated or damaged: {cause}"))
            .help("rebuild the file, or copy it again")
    }
}

impl Error {
    /// Fails with `findings`, unless there are none.
    pub fn check(findings: Vec<Diagnostic>) -> Result<()> {
        if findings.is_empty() { Ok(()) } else { Err(Self(findings)) }
    }

    /// Gives `help` to each problem with this code that has none.
    #[must_use]
    pub fn or_help(mut self, code: Code, help: &str) -> Self {
        for found in self.0.iter_mut().filter(|found| found.code == code) {
            found.help.get_or_insert_with(|| help.to_owned());
        }
        self
    }

    /// The problems, in the order found.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }

    /// 1 if anything was refused, and 2 if the job could only not be done.
    pub fn exit_status(&self) -> u8 {
        if self.0.iter().any(|found| found.code.kind() == Kind::Refusal) { 1 } else { 2 }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

/// Names the file in an I/O error.
pub trait IoContext<T> {
    /// Turns the error into "cannot `verb` `path`: cause".
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| {
            let message = format!("cannot {verb} {}: {cause}", path.as_ref().display());
            Diagnostic::new(Code::Io, message).into()
        })
    }
}

/// "1 kernel", "3 kernels".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// The first few items with commas between, and the number of the rest.
pub fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// Displays text from an input with its control characters escaped, so that a file or symbol name
/// can neither forge a line of a report nor drive the terminal.
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if c.is_control() { write!(f, "{}", c.escape_default()) } else { write!(f, "{c}") }
        })
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = if self.code.kind() == Kind::Warning { "warning" } else { "error" };
        write!(f, "{level}[{}]: {}", self.code.name(), Printable(&self.message))?;
        for line in self.notes.iter().flat_map(|note| note.lines()) {
            write!(f, "\n  {}", Printable(line))?;
        }
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {}", Printable(help)))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        let mut lines: Vec<String> = self.0.iter().take(SHOWN).map(ToString::to_string).collect();
        if self.0.len() > SHOWN {
            lines.push(format!("and {}", count(self.0.len() - SHOWN, "more error")));
        }
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hostile_name_stays_on_its_line() {
        let found =
            Diagnostic::new(Code::MissingSymbol, "a\nerror[x]: \x1b[2Jb").note("c").help("d");
        assert_eq!(
            found.to_string(),
            "error[missing-symbol]: a\\nerror[x]: \\u{1b}[2Jb\n  c\n  help: d"
        );
    }

    #[test]
    fn every_code_is_found_by_its_name() {
        for &code in Code::ALL {
            assert_eq!(Code::from_name(code.name()), Some(code));
        }
    }
}
