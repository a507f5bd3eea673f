//! Where databases are looked for.

use devrt_toolchain::places;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The standard places, in order, for the library or program that is mapped at `address`:
/// `DEVRT_DB_PATH`, that file's folder, its subfolder `devrt`, the subfolder `devrt` beside the
/// loader itself, and the folder that `DEVRT_DB_INSTALL_DIR` named when this crate was compiled.
pub fn standard(address: usize) -> Vec<PathBuf> {
    let mut found = if is_privileged() { Vec::new() } else { places::list("DEVRT_DB_PATH") };
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let [callers, own] = [address, own_address()].map(|address| file_at(&maps, address)?.parent());
    found.extend(callers.into_iter().flat_map(|folder| [folder.to_owned(), folder.join("devrt")]));
    found.extend(own.filter(|_| own != callers).map(|folder| folder.join("devrt")));
    found.extend(
        option_env!("DEVRT_DB_INSTALL_DIR").filter(|path| !path.is_empty()).map(PathBuf::from),
    );
    found
}

/// An address in the library or program that this crate is linked into.
pub(crate) fn own_address() -> usize {
    own_address as fn() -> usize as usize
}

/// Whether the program is setuid or the like, so that its user must not choose the code it loads.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: it only reads the process's auxiliary vector.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// `dladdr` would give the name that the file was started or loaded by, which may be relative.
fn file_at(maps: &[u8], address: usize) -> Option<&Path> {
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let range = line.split(|&byte| byte == b' ').next()?;
        let (start, end) = str::from_utf8(range).ok()?.split_once('-')?;
        let [start, end] = [start, end].map(|digits| usize::from_str_radix(digits, 16).ok());
        let path = &line[line.iter().position(|&byte| byte == b'/')?..];
        (start?..end?).contains(&address).then(|| Path::new(OsStr::from_bytes(path)))
    })
}
