//! Wall time and peak memory of a command.
//!
//! The kernel's own peak is that of the largest single process, which flatters a link that runs
//! many at once. So memory is sampled over the whole process tree: every process's private memory,
//! plus the largest amount of mapped files, since those are mostly one libLLVM that all share.

use std::ops::Add;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};

use crate::paths;

const SAMPLE_EVERY: Duration = Duration::from_millis(10);

/// Once the runs of one measurement have taken this long, there are no more.
const PATIENCE_SECONDS: f64 = 10.0;

/// What some work took.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    pub(super) seconds: f64,
    pub(super) megabytes: u64,
}

/// One piece of work after another.
impl Add for Cost {
    type Output = Self;

    fn add(self, next: Self) -> Self {
        Self { seconds: self.seconds + next.seconds, megabytes: self.megabytes.max(next.megabytes) }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:.3} s {:4} MB", self.seconds, self.megabytes))
    }
}

/// Runs a command, which must succeed.
pub(super) fn once(command: &mut Command) -> Result<Cost> {
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
    let child = child.with_context(|| format!("cannot run {command:?}"))?;
    let root = child.id().to_string();
    let (finished, wait) = mpsc::channel::<()>();
    let sampler = std::thread::spawn(move || {
        let mut peak = 0;
        while wait.recv_timeout(SAMPLE_EVERY) == Err(RecvTimeoutError::Timeout) {
            let (private, mapped) = tree_kilobytes(&root);
            peak = peak.max(private + mapped);
        }
        peak
    });
    let output = child.wait_with_output()?;
    let seconds = start.elapsed().as_secs_f64();
    drop(finished);
    let kilobytes = sampler.join().expect("the sampler does not panic");
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed:\n{errors}");
    Ok(Cost { seconds, megabytes: kilobytes / 1024 })
}

/// The median time and the highest peak of up to `runs` runs; slow work gets fewer.
pub(super) fn repeated(runs: u32, mut work: impl FnMut() -> Result<Cost>) -> Result<Cost> {
    let mut costs = Vec::new();
    let mut total = Cost::default();
    while costs.len() < runs as usize && total.seconds < PATIENCE_SECONDS {
        let cost = work()?;
        costs.push(cost.seconds);
        total = total + cost;
    }
    Ok(Cost { seconds: median(costs), ..total })
}

pub(super) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The summed private memory and the largest mapped memory of a process and its descendants.
/// A process may end at any moment, and then counts as nothing.
fn tree_kilobytes(pid: &str) -> (u64, u64) {
    let process = Path::new("/proc").join(pid);
    let status = fs::read_to_string(process.join("status")).unwrap_or_default();
    let field = |name| {
        let value = status.lines().find_map(|line| line.strip_prefix(name));
        value.and_then(|text| text.trim_end_matches("kB").trim().parse().ok()).unwrap_or(0)
    };
    let (mut private, mut mapped) = (field("RssAnon:"), field("RssFile:"));
    for thread in paths::entries(&process.join("task")) {
        let children = fs::read_to_string(thread.join("children")).unwrap_or_default();
        for (child_private, child_mapped) in children.split_whitespace().map(tree_kilobytes) {
            private += child_private;
            mapped = mapped.max(child_mapped);
        }
    }
    (private, mapped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn median_of_odd_and_even_counts() {
        assert_eq!(median(vec![9.0, 1.0, 2.0]), 2.0);
        assert_eq!(median(vec![9.0, 1.0, 2.0, 4.0]), 3.0);
    }

    #[test]
    fn slow_work_runs_once() {
        let mut runs = 0;
        let slow = || {
            runs += 1;
            Ok(Cost { seconds: 50.0, megabytes: 1 })
        };
        assert_eq!(repeated(5, slow).unwrap().seconds, 50.0);
        assert_eq!(runs, 1);
    }

    #[test]
    fn failure_shows_the_commands_errors() {
        let error = once(Command::new("sh").args(["-c", "echo $((6 * 7)) >&2; exit 1"]));
        assert!(error.unwrap_err().to_string().ends_with("42\n"));
    }
}
