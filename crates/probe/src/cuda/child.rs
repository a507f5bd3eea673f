//! The process that loads the CUDA driver.

use super::{Answer, MARKER};
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

const STUB_LIBRARY: c_int = 34;
const NO_DEVICE: c_int = 100;
const CAPABILITY_MAJOR: c_int = 75;
const CAPABILITY_MINOR: c_int = 76;
const MAX_DEVICES: c_int = 1024;

/// Asks the driver in `library` for its devices, prints the answer, and ends the process.
pub fn serve(library: &OsStr) -> ! {
    // SAFETY: these only set properties of this process: a fault ends it, with no handler of Rust's
    // and no core file, and so does the end of its parent.
    unsafe {
        libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        libc::signal(libc::SIGBUS, libc::SIG_DFL);
        libc::prctl(libc::PR_SET_DUMPABLE, 0 as libc::c_ulong);
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
    }
    let answer = serde_json::to_string(&ask(library).unwrap_or_else(Answer::Failed));
    let _ = writeln!(std::io::stdout(), "\n{MARKER}{}", answer.unwrap_or_default());
    // SAFETY: leaving at once is always sound, and skips the driver's destructors.
    unsafe { libc::_exit(0) }
}

fn ask(library: &OsStr) -> Result<Answer, String> {
    let path = CString::new(library.as_bytes()).map_err(|cause| cause.to_string())?;
    // SAFETY: the name is a C string. Whatever the library then does, it does to this process
    // alone.
    let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
    if handle.is_null() {
        // SAFETY: after a failure, this returns a C string.
        let cause = unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy();
        let absent = format!("{}: cannot open shared object file: No such", library.display());
        return if cause.starts_with(&absent) { Ok(Answer::Absent) } else { Err(cause.into()) };
    }
    // Calls a function of the driver API, and evaluates to its name and status.
    macro_rules! call {
        ($name:literal($($value:expr => $type:ty),*)) => {{
            // SAFETY: the handle is open, and the name is a C string.
            let address = unsafe { libc::dlsym(handle, $name.as_ptr()) };
            if address.is_null() {
                return Err(format!("it has no {}", $name.to_string_lossy()));
            }
            type Function = extern "C" fn($($type),*) -> c_int;
            // SAFETY: each use below gives the types of the function's declaration in cuda.h.
            let function = unsafe { std::mem::transmute::<*mut c_void, Function>(address) };
            ($name, function($($value),*))
        }};
    }
    let check = |(name, status): (&CStr, c_int)| match status {
        0 => Ok(()),
        STUB_LIBRARY => Err("it is a toolkit's stub, which is only for linking".to_owned()),
        _ => Err(format!("{} returned CUDA error {status}", name.to_string_lossy())),
    };

    let (mut version, mut count, mut devices) = (0, 0, Vec::new());
    check(call!(c"cuDriverGetVersion"(&mut version => *mut c_int)))?;
    let started = call!(c"cuInit"(0 => c_uint));
    if started.1 != NO_DEVICE {
        check(started)?;
        check(call!(c"cuDeviceGetCount"(&mut count => *mut c_int)))?;
    }
    if count > MAX_DEVICES {
        return Err(format!("it reports {count} devices"));
    }
    for ordinal in 0..count {
        let (mut device, mut name, mut capability) = (0, [0u8; 256], 0u32);
        check(call!(c"cuDeviceGet"(&mut device => *mut c_int, ordinal => c_int)))?;
        let (buffer, size) = (name.as_mut_ptr().cast(), name.len() as c_int - 1);
        check(call!(c"cuDeviceGetName"(buffer => *mut c_char, size => c_int, device => c_int)))?;
        for part in [CAPABILITY_MAJOR, CAPABILITY_MINOR] {
            let mut value = 0;
            check(call!(
                c"cuDeviceGetAttribute"(&mut value => *mut c_int, part => c_int, device => c_int)
            ))?;
            capability = capability.saturating_mul(10).saturating_add(value.unsigned_abs());
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        devices.push((name.to_string_lossy().into_owned(), capability));
    }
    Ok(Answer::Devices(version.unsigned_abs().into(), devices))
}
