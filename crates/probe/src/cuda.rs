//! NVIDIA GPUs, from the CUDA driver.
//!
//! The driver is a library that may crash or block for ever in the kernel, so it is loaded only in
//! a child process, which is devrt itself under the name [`CHILD`]. The driver applies
//! `CUDA_VISIBLE_DEVICES`, since only it knows the UUIDs and MIG instances that may be named there.

mod child;

pub use child::serve;

use crate::{Driver, Node, State};
use devrt_diagnostic::{Code, Diagnostic, IoContext, Result, count};
use devrt_target::UnknownTarget;
use devrt_toolchain::{files, places};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

/// The name under which devrt asks a driver.
pub const CHILD: &str = "devrt-cuda-probe";
const LIBRARY: &str = "libcuda.so.1";
/// Precedes the child's answer, since a driver may print too.
const MARKER: &str = "devrt-answer ";
const MAX_OUTPUT: u64 = 1 << 20;
/// A sound driver can take several seconds to wake the GPUs of a large node.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

/// What the child learned.
#[derive(Serialize, Deserialize)]
enum Answer {
    Absent,
    Failed(String),
    /// The driver's version, and each device's name and compute capability.
    Devices(u64, Vec<(String, u32)>),
}

pub(crate) fn probe(node: &mut Node) -> Result<()> {
    let timeout = timeout()?;
    for library in libraries() {
        let driver = |state, detail: String| {
            Driver::new("cuda", library.display().to_string(), state, detail)
        };
        let driver = match ask(&library, timeout)? {
            Err((state, detail)) => driver(state, detail),
            Ok(Answer::Absent) => driver(State::Absent, "is not installed".to_owned()),
            Ok(Answer::Failed(cause)) => driver(State::Failed, format!("failed: {cause}")),
            Ok(Answer::Devices(version, devices)) => {
                let (state, detail) = add_devices(node, devices);
                Driver {
                    cuda: Some((version / 1000, version % 1000 / 10)),
                    ..driver(state, detail)
                }
            }
        };
        let state = driver.state;
        node.drivers.push(driver);
        if state == State::Working {
            break;
        }
    }
    Ok(())
}

fn add_devices(node: &mut Node, devices: Vec<(String, u32)>) -> (State, String) {
    let filter = env::var("CUDA_VISIBLE_DEVICES");
    let under =
        filter.map(|list| format!(" under CUDA_VISIBLE_DEVICES={list}")).unwrap_or_default();
    let named = |(name, sm): (String, u32)| format!("sm_{sm}").parse().map(|target| (name, target));
    match devices.into_iter().map(named).collect::<Result<Vec<_>, UnknownTarget>>() {
        Err(unknown) => (State::Failed, format!("failed: it reports a device for {}", unknown.0)),
        Ok(devices) if devices.is_empty() => {
            (State::NoDevice, format!("is installed, but has no device{under}"))
        }
        Ok(devices) => {
            let detail = format!("has {}{under}", count(devices.len(), "device"));
            devices.into_iter().for_each(|(name, target)| node.add(name, target));
            (State::Working, detail)
        }
    }
}

/// The drivers to try, in the dynamic loader's order. A toolkit's stub often hides the real one.
fn libraries() -> Vec<PathBuf> {
    let named = places::list("DEVRT_CUDA_DRIVERS");
    if !named.is_empty() {
        return named;
    }
    let mut found: Vec<PathBuf> = Vec::new();
    for path in places::list("LD_LIBRARY_PATH").iter().map(|folder| folder.join(LIBRARY)) {
        if path.exists() && !found.iter().any(|known| files::same(known, &path)) {
            found.push(path);
        }
    }
    found.push(LIBRARY.into());
    found
}

fn timeout() -> Result<Duration> {
    let Some(text) = places::variable("DEVRT_PROBE_TIMEOUT") else { return Ok(DEFAULT_TIMEOUT) };
    let seconds = text.to_string_lossy().parse().ok().filter(|s| (0.001..=3600.0).contains(s));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| {
        let message = format!("DEVRT_PROBE_TIMEOUT is {text:?}, and not 0.001 to 3600 seconds");
        Diagnostic::new(Code::Usage, message).into()
    })
}

/// The child's answer, or how it failed to give one.
fn ask(library: &Path, timeout: Duration) -> Result<Result<Answer, (State, String)>> {
    let (devrt, deadline) = (places::executable()?, Instant::now() + timeout);
    let mut command = Command::new(&devrt);
    command.arg0(CHILD).arg(library);
    // A child that cannot be ended must not hold the pipes of whoever runs devrt.
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    if library == Path::new(LIBRARY) {
        command.env_remove("LD_LIBRARY_PATH");
    }
    let mut child = command.spawn().cannot("run", &devrt)?;
    let (output, (sender, answers)) = (child.stdout.take(), mpsc::channel());
    thread::spawn(move || output.and_then(read_answer).map(|answer| sender.send(answer)));

    let outcome = match answers.recv_timeout(timeout) {
        Ok(answer) => Some(Ok(answer)),
        Err(RecvTimeoutError::Timeout) => None,
        Err(RecvTimeoutError::Disconnected) => loop {
            match child.try_wait() {
                Ok(Some(status)) => {
                    break Some(Err((State::Crashed, format!("crashed ({status})"))));
                }
                Ok(None) if Instant::now() < deadline => thread::sleep(Duration::from_millis(1)),
                _ => break None,
            }
        },
    };
    // One that is stuck in the kernel outlives the signal, so nothing waits for it.
    let _ = child.kill();
    thread::spawn(move || child.wait());
    let hung = || Err((State::Hung, format!("hung: no answer in {} s", timeout.as_secs_f64())));
    Ok(outcome.unwrap_or_else(hung))
}

fn read_answer(output: impl Read) -> Option<Answer> {
    let mut lines = BufReader::new(output.take(MAX_OUTPUT)).split(b'\n').map_while(Result::ok);
    lines.find_map(|line| serde_json::from_slice(line.strip_prefix(MARKER.as_bytes())?).ok())
}
