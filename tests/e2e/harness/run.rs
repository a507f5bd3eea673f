//! What a command did, and expectations about it.

use std::fmt;
use std::process::Output;

/// A finished command. Each expectation returns it, so that they chain.
#[derive(Debug, PartialEq)]
pub(crate) struct Run {
    /// The exit status, or none after a signal.
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert!(self.status == Some(status), "expected exit status {status}");
        self
    }

    /// Standard output is exactly this line.
    #[track_caller]
    pub(crate) fn prints(self, line: &str) -> Self {
        assert!(self.stdout.trim_end() == line, "expected the output `{line}`");
        self
    }

    /// Each of these is somewhere on standard output or standard error.
    #[track_caller]
    pub(crate) fn mentions(self, texts: &[&str]) -> Self {
        for text in texts {
            assert!(self.has(text), "expected a mention of `{text}`");
        }
        self
    }

    #[track_caller]
    pub(crate) fn omits(self, text: &str) -> Self {
        assert!(!self.has(text), "expected no mention of `{text}`");
        self
    }

    /// Nothing is on standard error.
    #[track_caller]
    pub(crate) fn warns_of_nothing(self) -> Self {
        assert!(self.stderr.is_empty(), "expected nothing on standard error");
        self
    }

    /// An error with one of these codes was reported, and nothing crashed on the way.
    #[track_caller]
    pub(crate) fn has_code(self, codes: &[&str]) -> Self {
        let reported = |code| self.stderr.contains(&format!("error[{code}]: "));
        assert!(codes.iter().any(reported), "expected an error with a code in {codes:?}");
        self.did_not_crash()
    }

    #[track_caller]
    pub(crate) fn did_not_crash(self) -> Self {
        self.omits("panicked at").omits("PLEASE submit a bug report")
    }

    /// Standard output, which must be JSON.
    #[track_caller]
    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).expect("standard output is JSON")
    }

    fn has(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Self { status: output.status.code(), stdout, stderr }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_LINES: usize = 30;
        for stream in [&self.stdout, &self.stderr] {
            stream.lines().take(MOST_LINES).try_for_each(|line| writeln!(f, "  {line:.300}"))?;
            if let Some(more @ 1..) = stream.lines().count().checked_sub(MOST_LINES) {
                writeln!(f, "  ({more} more lines)")?;
            }
        }
        match self.status {
            Some(0) => Ok(()),
            Some(status) => writeln!(f, "  (exit status {status})"),
            None => writeln!(f, "  (ended by a signal)"),
        }
    }
}
