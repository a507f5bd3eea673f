//! What a check found, for people and for CI systems.
//!
//! A [`Finding`] is a diagnostic with what a gate needs besides: how much it matters in this run,
//! and a subject that a waiver can name. Nothing here does I/O.

mod render;
mod waivers;

pub use waivers::Waivers;

use devrt_diagnostic::{Code, Diagnostic, Error, Kind};
use serde::Serialize;

/// One result of a check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// What it is.
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
    /// The symbol, type, kernel or target that it is about.
    pub subject: Option<String>,
    /// The file to attach it to.
    pub file: Option<String>,
    /// The part of the report that it belongs in.
    pub section: Option<&'static str>,
    /// The reason in the waiver that excuses it.
    pub waived: Option<String>,
}

/// What a finding does to the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    /// The check fails: 1.
    Error,
    /// The check could not be made: 2, unless there is an error too.
    Unchecked,
    /// Worth attention.
    Warning,
    /// Allowed, and listed for the record.
    Note,
}

/// Everything that one run found.
#[derive(Debug, Default)]
pub struct Report {
    /// The findings.
    pub findings: Vec<Finding>,
    /// What was checked and what came of it, one sentence a line.
    pub summary: Vec<String>,
    /// More fields for the JSON form.
    pub details: serde_json::Map<String, serde_json::Value>,
}

impl From<Diagnostic> for Finding {
    fn from(diagnostic: Diagnostic) -> Self {
        let severity = match diagnostic.code.kind() {
            Kind::Refusal => Severity::Error,
            Kind::Failure => Severity::Unchecked,
            Kind::Warning => Severity::Warning,
        };
        Self { severity, diagnostic, subject: None, file: None, section: None, waived: None }
    }
}

impl Finding {
    /// The findings for an error that kept something from being checked, whatever its codes.
    pub fn unchecked(error: &Error) -> impl Iterator<Item = Self> {
        let findings = error.diagnostics().iter().cloned().map(Self::from);
        findings.map(|finding| Self { severity: Severity::Unchecked, ..finding })
    }

    /// Sets the subject.
    #[must_use]
    pub fn about(self, subject: impl ToString) -> Self {
        Self { subject: Some(subject.to_string()), ..self }
    }

    /// Sets the file.
    #[must_use]
    pub fn in_file(self, file: impl ToString) -> Self {
        Self { file: Some(file.to_string()), ..self }
    }

    /// Its code.
    pub fn code(&self) -> Code {
        self.diagnostic.code
    }
}

impl Report {
    /// The report of a run that `error` stopped.
    pub fn failed(error: &Error) -> Self {
        Self { findings: Finding::unchecked(error).collect(), ..Self::default() }
    }

    /// 0 if all is well, 1 if anything is wrong, and otherwise 2 if anything could not be checked.
    pub fn exit_status(&self) -> u8 {
        match self.findings.iter().map(|finding| finding.severity).min() {
            Some(Severity::Error) => 1,
            Some(Severity::Unchecked) => 2,
            _ => 0,
        }
    }

    /// Adds a field to the JSON form.
    pub fn add_detail(&mut self, name: &str, value: &impl Serialize) {
        let value = serde_json::to_value(value).expect("details hold strings and numbers");
        self.details.insert(name.to_owned(), value);
    }
}
