//! Loads a CPU kernel, which is a shared library, from memory.

use crate::Kernel;
use devrt_diagnostic::{Code, Diagnostic, IoContext, Result};
use std::ffi::{CStr, CString, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};
use std::ptr::NonNull;

/// A CPU kernel's entry point, which can be called until this is dropped.
pub struct Function {
    address: *mut c_void,
    library: NonNull<c_void>,
    path: CString,
    /// The dynamic loader knows a library by its path, which has this descriptor's number in it.
    file: ManuallyDrop<File>,
}

// SAFETY: the dynamic loader's handles and addresses belong to no thread.
unsafe impl Send for Function {}
// SAFETY: nothing changes it through a shared reference.
unsafe impl Sync for Function {}

impl Function {
    /// Loads a kernel into this process.
    ///
    /// # Safety
    /// As for any shared library, its initializers run, so its origin must be trusted.
    pub unsafe fn load(kernel: &Kernel) -> Result<Self> {
        let (target, host) = (kernel.build.target, crate::device("native-cpu")?);
        if !target.serves(host) {
            let message = format!("a kernel for {target} cannot be called on this {host} CPU");
            return Err(Diagnostic::new(Code::WrongTarget, message).into());
        }
        let load = || {
            let name = CString::new(kernel.build.name.as_str())?;
            // SAFETY: the name is a C string.
            let mut file = match unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) } {
                ..0 => return Err(io::Error::last_os_error()),
                // SAFETY: the descriptor is new, and so is ours alone.
                descriptor => unsafe { File::from_raw_fd(descriptor) },
            };
            file.write_all(&kernel.image)?;
            let path = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
            // SAFETY: the strings are C strings, and the caller vouches for the code.
            unsafe {
                let library = NonNull::new(libc::dlopen(path.as_ptr(), libc::RTLD_NOW));
                let library = library.ok_or_else(last_error)?;
                let address = libc::dlsym(library.as_ptr(), name.as_ptr());
                let function = Self { address, library, path, file: ManuallyDrop::new(file) };
                if address.is_null() { Err(last_error()) } else { Ok(function) }
            }
        };
        load().cannot("load the kernel", &kernel.configuration)
    }

    /// The entry point. Its type is the one that the kernel's source gives it.
    pub fn address(&self) -> *const c_void {
        self.address
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and `file` is not used again.
        unsafe {
            libc::dlclose(self.library.as_ptr());
            // Some libraries cannot be unloaded. The next kernel must not get such a one's path.
            if libc::dlopen(self.path.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD).is_null() {
                ManuallyDrop::drop(&mut self.file);
            }
        }
    }
}

fn last_error() -> io::Error {
    // SAFETY: the result is null or a C string, which lasts until this thread's next such call.
    let message = unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text)) };
    io::Error::other(message.unwrap_or_default().to_string_lossy())
}
