//! Ending tidily on Ctrl-C.
//!
//! The signal only sets a mark, after which no task or tool is started. The job then fails in the
//! usual way, which removes its temporary files and hands make's tokens back.

use devrt_diagnostic::{Code, Diagnostic, Result};
use libc::c_int;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{mem, ptr};

static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// Runs `job`, and lets a signal to stop end the process only once that has returned. A second
/// such signal ends it at once.
pub fn deferred<T>(job: impl FnOnce() -> T) -> T {
    extern "C" fn note(signal: c_int) {
        RECEIVED.store(signal, Ordering::Relaxed);
    }
    // SAFETY: all zeros is a valid `sigaction`, and the handler only stores to an atomic.
    let catch = |&signal: &c_int| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        // One that is ignored, as under nohup, stays so.
        let is_fatal = action.sa_sigaction == libc::SIG_DFL;
        action.sa_sigaction = note as extern "C" fn(c_int) as usize;
        action.sa_flags = libc::SA_RESETHAND | libc::SA_RESTART;
        is_fatal && libc::sigaction(signal, &action, ptr::null_mut()) == 0
    };
    let caught: Vec<c_int> =
        [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(catch).collect();
    let result = job();
    for signal in caught {
        // SAFETY: this restores the default action, and takes it.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            if RECEIVED.load(Ordering::Relaxed) == signal {
                libc::raise(signal);
            }
        }
    }
    result
}

/// Fails if a signal to stop is waiting.
pub(crate) fn check() -> Result<()> {
    match RECEIVED.load(Ordering::Relaxed) {
        0 => Ok(()),
        _ => Err(Diagnostic::new(Code::ToolFailed, "interrupted").into()),
    }
}
