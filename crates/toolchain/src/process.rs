//! Running other programs, and taking turns with other processes.

use crate::{arguments, files, interrupt};
use devrt_diagnostic::{Code, Diagnostic, Error, Result};
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

/// The absolute path of a program given by name or by path. Links are kept, since a program may
/// behave by the name that it is called by.
pub fn find(program: &Path) -> Result<PathBuf> {
    let found = which::which(program).ok().and_then(|found| path::absolute(found).ok());
    found.ok_or_else(|| not_started(program, &io::Error::other("there is no such program")))
}

/// A command for a tool that allocates a lot and lives briefly.
///
/// It gets a heap of huge pages that is never trimmed. Page faults are otherwise almost half of
/// ptxas's start-up, which a link pays for each kernel. Other C libraries ignore the variable.
pub fn short_lived(program: &Path) -> Command {
    let mut command = Command::new(program);
    tune_heap(&mut command);
    command
}

pub(crate) fn tune_heap(command: &mut Command) {
    const HEAP: &str = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216:glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=268435456:glibc.malloc.tcache_count=4000";
    if std::env::var_os("GLIBC_TUNABLES").is_none() {
        command.env("GLIBC_TUNABLES", HEAP);
    }
}

/// Runs a command to its end and collects its output, whatever its status.
pub fn output(command: &mut Command) -> Result<Output> {
    interrupt::check()?;
    command
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| not_started(command.get_program().as_ref(), &cause))
}

/// Runs a command that must succeed at `doing` something.
pub fn run(command: &mut Command, doing: &str) -> Result<Output> {
    let output = output(command)?;
    if output.status.success() { Ok(output) } else { Err(failed(command, doing, &output).into()) }
}

/// Runs a command with the terminal as its own.
pub fn status(command: &mut Command) -> Result<ExitStatus> {
    interrupt::check()?;
    command.status().map_err(|cause| not_started(command.get_program().as_ref(), &cause))
}

/// Becomes the command. Returns only if it cannot be started.
pub fn exec(command: &mut Command) -> Error {
    let cause = std::os::unix::process::CommandExt::exec(command);
    not_started(command.get_program().as_ref(), &cause)
}

/// What a command printed, standard error first.
pub fn messages(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stderr[..], &output.stdout[..]].concat()).into_owned()
}

/// The diagnostic for a command that failed at `doing` something.
pub fn failed(command: &Command, doing: &str, output: &Output) -> Diagnostic {
    let program = Path::new(command.get_program()).display();
    Diagnostic::new(Code::ToolFailed, format!("{program} failed {doing} ({})", output.status))
        .note(messages(output))
}

/// A command as clang's `-v` shows it.
pub fn show(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words
        .map(|word| format!(" {}", String::from_utf8_lossy(&arguments::quote_if_needed(word))))
        .collect()
}

/// Runs `work` once no other process is at the task `name`, for which a lock is kept in `folder`.
///
/// This only saves work. Where locks do not function all go ahead at once, and nobody waits for
/// ever behind a process that is stuck.
pub fn in_turn<T>(folder: &Path, name: &str, work: impl FnOnce() -> T) -> T {
    const PATIENCE: Duration = Duration::from_secs(120);
    const POLL: Duration = Duration::from_millis(10);
    let path = folder.join(format!("{}{name}.lock", files::UNFINISHED));
    let lock = fs::create_dir_all(folder).and_then(|()| File::create(&path));
    let is_taken = |lock: &File| matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
    let start = Instant::now();
    while lock.as_ref().is_ok_and(is_taken) && start.elapsed() < PATIENCE {
        std::thread::sleep(POLL);
    }
    let outcome = work();
    let _ = fs::remove_file(path);
    outcome
}

fn not_started(program: &Path, cause: &io::Error) -> Error {
    Diagnostic::new(Code::MissingTool, format!("cannot run {}: {cause}", program.display())).into()
}
