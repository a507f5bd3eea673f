//! Where devrt keeps things and looks for things, and the variables that say so.

use crate::files;
use devrt_diagnostic::{Code, Diagnostic, IoContext, Result};
use std::env;
use std::path::{self, PathBuf};

/// The value of a variable as a path, unless it is unset or empty.
pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The paths in a colon-separated variable.
pub fn list(name: &str) -> Vec<PathBuf> {
    let value = env::var_os(name).unwrap_or_default();
    env::split_paths(&value).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// The running executable, with links resolved.
pub fn executable() -> Result<PathBuf> {
    env::current_exe().cannot("find", "the devrt executable")
}

/// The folder above the executable's `bin`.
pub fn prefix() -> Option<PathBuf> {
    Some(executable().ok()?.parent()?.parent()?.to_owned())
}

/// The writable store, as an absolute path. It need not exist yet.
///
/// A site may point `DEVRT_HOME` at a store that its users can only read. They then write to their
/// own.
pub fn home() -> Result<PathBuf> {
    let own = || user_folder("XDG_DATA_HOME", ".local/share");
    let named = variable("DEVRT_HOME");
    let home = named.clone().filter(|folder| !files::is_read_only(folder)).or_else(own).or(named);
    let home = home.ok_or_else(|| {
        Diagnostic::new(Code::Usage, "neither DEVRT_HOME nor HOME is set")
            .help("set DEVRT_HOME to a folder where devrt can keep the runtimes that it builds")
    })?;
    path::absolute(&home).cannot("find", &home)
}

/// The link cache, if there is anywhere for it.
pub fn cache() -> Option<PathBuf> {
    variable("DEVRT_CACHE_DIR").or_else(|| user_folder("XDG_CACHE_HOME", ".cache"))
}

/// The toolchains in the folders of `DEVRT_TOOLCHAINS`.
pub fn named_toolchains() -> Vec<PathBuf> {
    list("DEVRT_TOOLCHAINS")
        .iter()
        .flat_map(|folder| newest_first(files::children(folder)))
        .collect()
}

/// The toolchains that were set up beside the executable.
pub fn own_toolchains() -> Vec<PathBuf> {
    newest_first(
        prefix().map(|prefix| files::children(&prefix.join("toolchains"))).unwrap_or_default(),
    )
}

/// Orders paths by the numbers in their names, so that `cuda-12.10` precedes `cuda-12.9`.
pub fn newest_first(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort_by_cached_key(|path| {
        let numbers = files::name(path).split(|c: char| !c.is_ascii_digit());
        std::cmp::Reverse(numbers.filter_map(|digits| digits.parse().ok()).collect::<Vec<u64>>())
    });
    paths
}

fn user_folder(xdg: &str, under_home: &str) -> Option<PathBuf> {
    let base = variable(xdg).or_else(|| Some(variable("HOME")?.join(under_home)));
    Some(base?.join("devrt"))
}
