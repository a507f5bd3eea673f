//! The C API of the kernel loader. `include/devrt_db.h` documents it.

use devrt_db_loader::{Found, Function, Kernel, Loader, Manifest, Options, Origin, places};
use devrt_diagnostic::{Code, Diagnostic, Error, Result};
use std::cell::RefCell;
use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::sync::OnceLock;

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

/// `devrt_db_options`.
#[repr(C)]
pub struct COptions {
    size: usize,
    caller: *const c_void,
    manifest: *const c_char,
    compile: c_int,
    clang: c_uint,
    cuda: c_uint,
}

/// `devrt_db_kernel`, and then what its pointers lead into.
#[repr(C)]
pub struct CKernel {
    image: *const u8,
    size: usize,
    /// `entry`, `target`, `path` and `misses`.
    texts: [*const c_char; 4],
    origin: c_int,
    kernel: Kernel,
    _strings: [CString; 4],
    function: OnceLock<Result<Function>>,
}

/// `devrt_db_open`.
///
/// # Safety
/// `options` is null, or was made by `DEVRT_DB_OPTIONS_INIT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devrt_db_open(options: *const COptions) -> *const Loader {
    answer(|| {
        // SAFETY: the size comes first in every version, and says that the rest is there.
        let options = unsafe {
            match options.cast::<usize>().as_ref() {
                Some(&size) if size == size_of::<COptions>() => &*options,
                _ => return Err(misuse("the options are not from DEVRT_DB_OPTIONS_INIT")),
            }
        };
        // SAFETY: it is null or a C string.
        let manifest = unsafe { bytes(options.manifest) };
        let manifest = Manifest::open(manifest.map(|path| Path::new(OsStr::from_bytes(path))))?;
        let limit = |major: c_uint| (major != 0).then_some(major.into());
        let options = Options {
            places: places::standard(options.caller.addr()),
            compile: options.compile != 0,
            clang: limit(options.clang),
            cuda: limit(options.cuda),
        };
        Ok(Box::into_raw(Box::new(Loader::new(manifest, options))).cast_const())
    })
}

/// `devrt_db_close`.
///
/// # Safety
/// `loader` is null, or is from `devrt_db_open` and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devrt_db_close(loader: *mut Loader) {
    // SAFETY: the caller promises it.
    drop((!loader.is_null()).then(|| unsafe { Box::from_raw(loader) }));
}

/// `devrt_db_get`.
///
/// # Safety
/// The texts are null or C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devrt_db_get(
    loader: Option<&Loader>,
    configuration: *const c_char,
    device: *const c_char,
) -> *const CKernel {
    // SAFETY: the caller promises it.
    let [configuration, device] = [configuration, device].map(|text| unsafe { bytes(text) });
    answer(|| {
        let (Some(loader), Some(configuration), Some(device)) = (loader, configuration, device)
        else {
            return Err(misuse("an argument of devrt_db_get is null"));
        };
        let device = devrt_db_loader::device(&String::from_utf8_lossy(device))?;
        let found = loader.get(&String::from_utf8_lossy(configuration), device)?;
        Ok(Box::into_raw(Box::new(CKernel::from(found))).cast_const())
    })
}

/// `devrt_db_release`.
///
/// # Safety
/// `kernel` is null, or is from `devrt_db_get` and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devrt_db_release(kernel: *mut CKernel) {
    // SAFETY: the caller promises it.
    drop((!kernel.is_null()).then(|| unsafe { Box::from_raw(kernel) }));
}

/// `devrt_db_load`.
///
/// # Safety
/// The kernel's code is trusted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn devrt_db_load(kernel: Option<&CKernel>) -> *const c_void {
    answer(|| {
        let kernel = kernel.ok_or_else(|| misuse("the argument of devrt_db_load is null"))?;
        // SAFETY: the caller promises it.
        let function = kernel.function.get_or_init(|| unsafe { Function::load(&kernel.kernel) });
        function.as_ref().map(Function::address).map_err(Error::clone)
    })
}

/// `devrt_db_error`.
#[unsafe(no_mangle)]
pub extern "C" fn devrt_db_error() -> *const c_char {
    LAST_ERROR.try_with(|error| error.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

impl From<Found> for CKernel {
    fn from(Found { kernel, origin, misses }: Found) -> Self {
        let (origin, path) = match &origin {
            Origin::Database(path) => (0, path.as_os_str().as_bytes()),
            Origin::Cache => (1, &[][..]),
            Origin::Compiler => (2, &[][..]),
        };
        let misses: String = misses.iter().map(|miss| format!("{miss}\n")).collect();
        let target = kernel.build.target.to_string();
        let strings = [kernel.build.name.as_bytes(), target.as_bytes(), path, misses.as_bytes()]
            .map(c_string);
        Self {
            image: kernel.image.as_ptr(),
            size: kernel.image.len(),
            texts: strings.each_ref().map(|string| string.as_ptr()),
            origin,
            kernel,
            _strings: strings,
            function: OnceLock::new(),
        }
    }
}

/// The pointer that `job` makes; or null, with its error kept for `devrt_db_error`.
fn answer<T>(job: impl FnOnce() -> Result<*const T>) -> *const T {
    job().unwrap_or_else(|error| {
        // In an exit handler the thread's variables may be gone.
        let _ = LAST_ERROR.try_with(|last| last.replace(c_string(error.to_string().as_bytes())));
        ptr::null()
    })
}

fn misuse(message: &str) -> Error {
    Diagnostic::new(Code::Usage, message).into()
}

fn c_string(text: &[u8]) -> CString {
    CString::new(text.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default()
}

/// # Safety
/// `text` is null, or a C string that outlives the result.
unsafe fn bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller promises it.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}
