//! The four forms of a report.

use crate::{Finding, Report, Severity};
use devrt_diagnostic::{Code, Printable, count};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fmt::{self, Display, Write};

const JSON_FORMAT: u32 = 1;

impl Severity {
    /// The word for it in text and in SARIF.
    fn level(self) -> &'static str {
        match self {
            Self::Error | Self::Unchecked => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

impl Finding {
    /// The message and its notes. What is allowed needs no advice.
    fn lines(&self) -> Vec<String> {
        let diagnostic = &self.diagnostic;
        let mut lines = vec![diagnostic.message.clone()];
        lines.extend(diagnostic.notes.iter().flat_map(|note| note.lines()).map(str::to_owned));
        let help = diagnostic.help.iter().filter(|_| self.severity != Severity::Note);
        lines.extend(help.map(|help| format!("help: {help}")));
        lines.extend(self.waived.iter().map(|reason| format!("waived: {reason}")));
        lines.iter().map(|line| Printable(line).to_string()).collect()
    }
}

impl Report {
    /// The findings by section, those of no section last, and the gravest first in each.
    fn ordered(&self) -> Vec<&Finding> {
        let mut findings: Vec<&Finding> = self.findings.iter().collect();
        findings
            .sort_by_key(|finding| (finding.section.is_none(), finding.section, finding.severity));
        findings
    }

    fn result(&self) -> &'static str {
        ["passed", "failed", "not checked"][usize::from(self.exit_status())]
    }

    fn conclusion(&self) -> String {
        let mut lines: String =
            self.summary.iter().map(|line| format!("{}\n", Printable(line))).collect();
        let counts = ["error", "warning", "note"].into_iter().filter_map(|level| {
            let number =
                self.findings.iter().filter(|found| found.severity.level() == level).count();
            (number > 0).then(|| count(number, level))
        });
        let counts = counts.collect::<Vec<_>>().join(", ");
        let _ = write!(
            lines,
            "{}: {}",
            self.result(),
            if counts.is_empty() { "no findings" } else { &counts }
        );
        lines
    }

    /// The report as JSON.
    pub fn json(&self) -> Value {
        let mut fields = self.details.clone();
        fields.insert("format".to_owned(), JSON_FORMAT.into());
        fields.insert("result".to_owned(), self.result().into());
        fields.insert("summary".to_owned(), json!(self.summary));
        fields.insert("findings".to_owned(), json!(self.ordered()));
        fields.into()
    }

    /// The report as SARIF 2.1.0.
    pub fn sarif(&self) -> Value {
        let codes: BTreeSet<Code> = self.findings.iter().map(Finding::code).collect();
        let rule = |code: Code| {
            let explanation = code.explanation();
            json!({
                "id": code,
                "shortDescription": { "text": explanation.lines().next() },
                "fullDescription": { "text": explanation },
                "help": { "text": explanation },
            })
        };
        let result = |finding: &Finding| {
            let mut location = json!({});
            if let Some(file) = &finding.file {
                location["physicalLocation"] = json!({ "artifactLocation": { "uri": uri(file) }, "region": { "startLine": 1 } });
            }
            if let Some(subject) = &finding.subject {
                location["logicalLocations"] = json!([{ "name": subject }]);
            }
            let waived = finding.waived.iter();
            json!({
                "ruleId": finding.code(),
                "level": finding.severity.level(),
                "message": { "text": finding.lines().join("\n") },
                "locations": [location],
                "suppressions": Vec::from_iter(waived.map(|why| json!({ "kind": "external", "justification": why }))),
            })
        };
        let complete = self.findings.iter().all(|finding| finding.severity != Severity::Unchecked);
        json!({
            "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
            "version": "2.1.0",
            "runs": [{
                "tool": { "driver": {
                    "name": "devrt",
                    "version": env!("CARGO_PKG_VERSION"),
                    "rules": Vec::from_iter(codes.into_iter().map(rule)),
                } },
                "invocations": [{ "executionSuccessful": complete, "exitCode": self.exit_status() }],
                "results": Vec::from_iter(self.ordered().into_iter().map(result)),
            }],
        })
    }

    /// The report as GitHub Actions' workflow commands.
    pub fn github(&self) -> String {
        let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let mut out = String::new();
        for finding in self.ordered() {
            let command = if finding.severity == Severity::Note {
                "notice"
            } else {
                finding.severity.level()
            };
            let file = finding.file.as_ref().map(|file| format!("file={},", property(file)));
            let (file, title) = (file.unwrap_or_default(), finding.code().name());
            let _ = writeln!(
                out,
                "::{command} {file}title={title}::{}",
                data(&finding.lines().join("\n"))
            );
        }
        // The summary holds file names, so no line of it may start as a command does.
        self.conclusion().lines().for_each(|line| out.extend(["devrt: ", line, "\n"]));
        out
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for group in self.ordered().chunk_by(|a, b| a.section == b.section) {
            group[0].section.iter().try_for_each(|section| writeln!(f, "== {section}"))?;
            for finding in group {
                let (level, code) = (finding.severity.level(), finding.code().name());
                writeln!(f, "{level}[{code}]: {}", finding.lines().join("\n  "))?;
            }
            writeln!(f)?;
        }
        f.write_str(&self.conclusion())
    }
}

/// A path as a URI reference.
fn uri(path: &str) -> String {
    let encode = |byte: u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    scheme.to_owned() + &path.bytes().map(encode).collect::<String>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use devrt_diagnostic::Diagnostic;

    #[test]
    fn a_name_cannot_forge_an_annotation_or_leave_its_uri() {
        let found = Diagnostic::new(Code::SymbolRemoved, "f\n::stop-commands::100%").note("two");
        let findings = vec![Finding::from(found).in_file("a,b: c.bc")];
        let report = Report { findings, summary: vec!["::error::x".into()], ..Report::default() };
        assert_eq!(
            report.github(),
            "::error file=a%2Cb%3A c.bc,title=symbol-removed::f\\n::stop-commands::100%25%0Atwo\n\
             devrt: ::error::x\ndevrt: failed: 1 error\n"
        );
        let location = &report.sarif()["runs"][0]["results"][0]["locations"][0];
        assert_eq!(location["physicalLocation"]["artifactLocation"]["uri"], "a%2Cb%3A%20c.bc");
    }
}
