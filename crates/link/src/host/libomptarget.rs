//! Puts libomptarget on the host link line, so that the link is quick and the program starts.

use super::line::Line;
use devrt_diagnostic::{Diagnostic, Result};
use devrt_format::{FileKind, shared_library};
use devrt_toolchain::arguments::joined;
use devrt_toolchain::clang::Clang;
use devrt_toolchain::files;
use devrt_toolchain::key::Key;
use devrt_toolchain::openmp::Libomptarget;
use devrt_toolchain::places;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const NAME: &str = "omptarget";

/// Whether the line asks for the library.
pub(crate) fn is_named(line: &Line) -> bool {
    line.words().iter().any(|word| word.names_library(NAME))
}

/// The library that the line selects, or else the compiler's own.
pub(crate) fn select(line: &Line, clang: &Clang) -> Result<Libomptarget> {
    let mut named = line.clone();
    named
        .remove(|_, word| !word.names_library(NAME) && !word.is(&["L", "library-path", "sysroot"]));
    let Some(operand) = named
        .operands()
        .into_iter()
        .find(|operand| FileKind::of(&operand.bytes) == FileKind::Binary)
    else {
        return Libomptarget::of(clang);
    };
    let found = Libomptarget::open(&operand.path);
    // The driver lists the system's folders before its own, where another release may be the
    // default.
    let by_accident = operand
        .path
        .parent()
        .and_then(|folder| folder.canonicalize().ok())
        .is_some_and(|folder| Libomptarget::is_system_folder(&folder));
    match found {
        Ok(ref library) if library.major == clang.compiler.major() => found,
        _ if by_accident && named.words()[operand.word].path().is_none() => {
            Libomptarget::of(clang).or(found)
        }
        _ => found,
    }
}

/// Makes the line link against `library`, and returns the path that it now names.
///
/// GNU ld reads every library that an input needs, and libomptarget needs libLLVM and libstdc++.
/// So the line gets a copy in `scratch` that does not; the program still loads the real one.
pub(crate) fn add(line: &mut Line, library: &Libomptarget, scratch: &Path) -> Result<PathBuf> {
    let copy = shared_library::without_dependencies(
        &files::read(&library.path)?,
        &["libLLVM", "libstdc++"],
    );
    let path = scratch.join("libomptarget.so");
    files::write(&path, copy.map_err(|cause| Diagnostic::damaged(library.path.display(), cause))?)?;
    let mut arguments: Vec<OsString> = Vec::new();
    if !line
        .words()
        .iter()
        .any(|word| ["omp", "iomp5", "gomp"].iter().any(|name| word.names_library(name)))
    {
        arguments.push("-lomp".into());
    }
    arguments.push(path.clone().into());
    let position = line.words().iter().rposition(|word| word.names_library(NAME));
    // Otherwise with the C library, which is after the user's files and outside their -Bstatic.
    let position = position
        .or_else(|| line.words().iter().rposition(|word| word.names_library("c")))
        .unwrap_or(line.words().len());
    let end = position + Line::new(arguments.clone()).words().len();
    line.splice(position..position, arguments);
    line.remove(|index, word| word.names_library(NAME) && index != end - 1);
    line.append([joined("-L", library.folder())]);
    if let Some(folder) = run_path(library)? {
        line.append(["-rpath".into(), folder]);
    }
    Ok(path)
}

/// The folder where the program should look for the library, unless the loader looks there anyway.
fn run_path(library: &Libomptarget) -> Result<Option<PathBuf>> {
    let folder = library.folder().canonicalize().unwrap_or_else(|_| library.folder().to_owned());
    if Libomptarget::is_system_folder(&folder) {
        return Ok(None);
    }
    if !library.has_second_libomp() {
        return Ok(Some(folder));
    }
    let alone =
        places::home()?.join("lib").join(Key::of(folder.as_os_str().as_encoded_bytes()).hex(16));
    if !alone.is_dir() {
        files::publish_folder(&alone, |alone| {
            files::symlink(&folder.join(&library.soname), &alone.join(&library.soname))
        })?;
    }
    Ok(Some(alone))
}
