//! Findings that a project has accepted, each with its reason.

use crate::{Finding, Severity};
use devrt_diagnostic::{Code, Diagnostic};
use devrt_format::document::{self, Format};
use serde::Deserialize;

const FORMAT: u32 = 1;

/// A file of waivers.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waivers {
    #[serde(default, rename = "format")]
    _format: Format<FORMAT>,
    #[serde(default)]
    waive: Vec<Waiver>,
    #[serde(skip)]
    file: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Waiver {
    code: KnownCode,
    symbol: Words,
    reason: Words,
    #[serde(skip)]
    used: bool,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct KnownCode(Code);

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Words(String);

impl TryFrom<String> for KnownCode {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let unknown = || format!("there is no code {name:?}; `devrt explain` lists them");
        Code::from_name(name.trim()).map(Self).ok_or_else(unknown)
    }
}

impl TryFrom<String> for Words {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        let text = text.trim();
        (!text.is_empty())
            .then(|| Self(text.to_owned()))
            .ok_or("a waiver needs a symbol and a reason")
    }
}

impl Waivers {
    /// Reads the content of `file`.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let waivers = document::parse::<Self, FORMAT>(bytes, document::WRITTEN)
            .map_err(|cause| Diagnostic::new(Code::BadDocument, format!("{file}: {cause}")))?;
        Ok(Self { file: file.to_owned(), ..waivers })
    }

    /// Turns a finding into a note if a waiver names it. One with no subject cannot be waived.
    pub fn apply(&mut self, finding: &mut Finding) {
        let Some(subject) = &finding.subject else { return };
        for waiver in &mut self.waive {
            if waiver.code.0 == finding.diagnostic.code && matches(&waiver.symbol.0, subject) {
                waiver.used = true;
                finding.severity = Severity::Note;
                finding.waived.get_or_insert_with(|| waiver.reason.0.clone());
            }
        }
    }

    /// A warning for each waiver that has excused nothing.
    pub fn unused(&self) -> impl Iterator<Item = Finding> {
        self.waive.iter().filter(|waiver| !waiver.used).map(|waiver| {
            let (file, code, symbol) = (&self.file, waiver.code.0.name(), &waiver.symbol.0);
            let message =
                format!("{file} waives {code} for {symbol}, but there is no such finding");
            Finding::from(Diagnostic::new(Code::UnusedEntry, message).help("remove the waiver"))
                .in_file(file)
        })
    }
}

/// Whether `name` fits a pattern in which `*` stands for any text. No other character is special,
/// since C++ type names hold brackets and question marks mean nothing in a symbol.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let rest = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    rest.and_then(|rest| {
        middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
    })
    .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, name, fits) in [
            ("a", "a", true),
            ("a", "ab", false),
            ("*", "", true),
            ("a*", "ab", true),
            ("*b", "ba", false),
            ("ab*bc", "abc", false),
            ("a*b*c*d", "axbxcxd", true),
            ("a*c*b*d", "axbxcxd", false),
        ] {
            assert_eq!(matches(pattern, name), fits, "{pattern} {name}");
        }
    }

    #[test]
    fn an_error_gives_the_line_and_the_cause() {
        let clean = "format = 1\n[[waive]]\ncode = \"added\"\nsymbol = \"f\"\nreason = \"r\"\n";
        Waivers::parse("w", format!("\u{feff}{}", clean.replace('\n', "\r\n")).as_bytes()).unwrap();
        for (old, new, expected) in [
            ("added", "adde", "line 3: there is no code"),
            ("\"r\"", "\" \"", "line 5: a waiver needs"),
            ("reason = \"r\"", "", "missing field `reason`"),
            ("format = 1", "format = 2\nnew = 1", "it has format 2"),
        ] {
            let error = Waivers::parse("w", clean.replace(old, new).as_bytes()).unwrap_err();
            assert!(error.message.contains(expected), "{error}");
        }
    }
}
