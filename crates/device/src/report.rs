//! What a link says while it runs: warnings, progress, commands and timings.

use devrt_toolchain::{places, process};
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// A link shorter than this shows no progress.
const PATIENCE: Duration = Duration::from_millis(700);

/// The link's standard error.
pub struct Report {
    start: Instant,
    verbose: bool,
    /// Kept only if timings are asked for.
    stages: Option<Mutex<Vec<(String, Duration)>>>,
}

/// A count of finished steps, shown on a terminal and erased at the end.
pub struct Progress<'a> {
    report: &'a Report,
    label: String,
    total: usize,
    done: AtomicUsize,
}

impl Report {
    /// A report that shows commands if `verbose`, and timings if asked here or by `DEVRT_TIMINGS`.
    pub fn new(verbose: bool, timings: bool) -> Self {
        let timings = timings
            || places::variable("DEVRT_TIMINGS").is_some_and(|value| value.as_os_str() != "0");
        Self { start: Instant::now(), verbose, stages: timings.then(Mutex::default) }
    }

    /// Prints a warning, or a tool's output.
    pub fn say(&self, message: impl Display) {
        let text = message.to_string();
        if !text.is_empty() {
            // A closed standard error is no reason to fail a link.
            let _ = io::stderr().write_all(format!("{}\n", text.trim_end()).as_bytes());
        }
    }

    /// Shows a command under `-v`.
    pub fn announce(&self, command: &Command) {
        if self.verbose {
            self.say(process::show(command));
        }
    }

    /// Runs one stage of the link, and records how long it took.
    pub fn stage<T>(&self, name: impl Display, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.record(name, start.elapsed());
        result
    }

    pub(crate) fn record(&self, name: impl Display, time: Duration) {
        let Some(stages) = &self.stages else { return };
        let (mut stages, name) =
            (stages.lock().unwrap_or_else(PoisonError::into_inner), name.to_string());
        match stages.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total += time,
            None => stages.push((name, time)),
        }
    }

    /// Prints the timings, if they were asked for.
    pub fn finish(&self) {
        self.record("total", self.start.elapsed());
        if let Some(stages) = &self.stages {
            for (name, time) in stages.lock().unwrap_or_else(PoisonError::into_inner).iter() {
                self.say(format_args!("devrt: {:9.1} ms  {name}", time.as_secs_f64() * 1e3));
            }
        }
    }

    /// Starts to count `total` steps.
    pub fn progress(&self, label: String, total: usize) -> Progress<'_> {
        Progress { report: self, label, total, done: AtomicUsize::new(0) }
    }
}

impl Progress<'_> {
    /// Counts a step as finished.
    pub fn advance(&self) {
        let done = self.done.fetch_add(1, Ordering::Relaxed) + 1;
        self.draw(&format!("devrt: {} {done}/{}", self.label, self.total));
    }

    fn draw(&self, line: &str) {
        if self.report.start.elapsed() > PATIENCE && io::stderr().is_terminal() {
            let _ = io::stderr().write_all(format!("\r{line}\x1b[K").as_bytes());
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.draw("");
    }
}
