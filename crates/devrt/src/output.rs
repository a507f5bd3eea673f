//! Reports, as text or JSON.

use clap::ValueEnum;
use devrt_diagnostic::{Code, Diagnostic, Error, IoContext, Printable, Result};
use serde::Serialize;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    Sarif,
    Github,
}

impl Format {
    /// Refuses the forms that only findings have.
    pub(crate) fn refuse_annotations(self) -> Result<()> {
        let message = "--format sarif and github are for `devrt check` and `devrt abi diff`";
        matches!(self, Self::Text | Self::Json)
            .then_some(())
            .ok_or_else(|| Diagnostic::new(Code::Usage, message).into())
    }

    /// One of the two forms of a report, ending in one newline.
    fn render(self, text: impl Display, json: &impl Serialize) -> Result<String> {
        let mut report = match self {
            Self::Text | Self::Github => text.to_string(),
            Self::Json | Self::Sarif => serde_json::to_string_pretty(json)
                .map_err(io::Error::from)
                .cannot("write", "the report")?,
        };
        report.truncate(report.trim_end().len());
        Ok(report + "\n")
    }

    /// Prints that.
    pub(crate) fn print(self, text: impl Display, json: &impl Serialize) -> Result<()> {
        write(self.render(text, json)?.as_bytes())
    }
}

/// Writes to standard output.
pub(crate) fn write(bytes: &[u8]) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes).and_then(|()| out.flush()) {
        // The reader, such as `head`, has seen enough.
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.cannot("write to", "standard output"),
    }
}

/// Rows with their columns aligned. A row of one cell is a remark, and runs across the columns.
pub(crate) fn table(rows: &[Vec<String>]) -> String {
    let escape = |row: &Vec<String>| row.iter().map(|cell| Printable(cell).to_string()).collect();
    let rows: Vec<Vec<String>> = rows.iter().map(escape).collect();
    let width = |column: usize| {
        let cells = rows.iter().filter(|row| column + 1 < row.len());
        cells.map(|row| row[column].chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// A title, and a table indented under it.
pub(crate) fn section(title: &str, rows: &[Vec<String>]) -> String {
    let body = if rows.is_empty() { "none".to_owned() } else { table(rows) };
    body.lines().fold(format!("{}\n", Printable(title)), |text, line| text + "  " + line + "\n")
}

/// Prints an error on standard error, and under `--format json` as the report too.
pub(crate) fn print_error(error: &Error, format: Format) {
    let _ = writeln!(io::stderr(), "{error}");
    if format == Format::Json {
        let _ = format.print("", &serde_json::json!({ "errors": error.diagnostics() }));
    }
}
