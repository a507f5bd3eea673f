//! The shared libraries that the bundle's programs load.
//!
//! Nearly all of the bytes are the two libLLVMs, which libomptarget depends on. Compressing them
//! takes minutes, so the archive is kept for as long as its sources stay the same.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

/// The C library's parts must match the machine's own loader.
const FROM_THE_MACHINE: [&str; 5] = ["libc.so", "libm.so", "libdl.so", "libpthread.so", "librt.so"];

/// libLLVM needs these to load, but only uses them to solve constraints and to read XML. Real
/// copies would add 14 MB and break the size limit, so the bundle has just their symbols.
const NEVER_USED: [&str; 2] = ["libz3.so", "libicudata.so"];

/// Packs what `executables` need, each given with its clang major, and returns the archive.
pub(super) fn archive_for(executables: &[(u32, PathBuf)], work: &Path) -> Result<PathBuf> {
    let sh = crate::shell()?;
    let libraries = needed(&sh, executables)?;
    let mut identity = String::new();
    for (name, source) in &libraries {
        let metadata = source.metadata()?;
        writeln!(identity, "{name} {} {:?}", metadata.len(), metadata.modified()?)?;
    }
    let (archive, record) = (work.join("libraries.tar.xz"), work.join("libraries.txt"));
    if archive.is_file() && fs::read_to_string(&record).is_ok_and(|old| old == identity) {
        return Ok(archive);
    }

    eprintln!(
        "Compressing {} libraries, which takes a few minutes the first time",
        libraries.len()
    );
    sh.remove_path(&record)?;
    let staging = tempfile::tempdir_in(work)?;
    for (name, source) in &libraries {
        let target = staging.path().join(name);
        sh.create_dir(target.parent().unwrap_or(work))?;
        match name.rsplit('/').next().filter(|file| is_one_of(file, &NEVER_USED)) {
            Some(file) => write_hollow_copy(&sh, source, file, &target)?,
            None => std::os::unix::fs::symlink(source, target)?,
        }
    }
    super::archive(staging.path(), &archive)?;
    fs::write(record, identity)?;
    Ok(archive)
}

fn is_one_of(file: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| file.starts_with(prefix))
}

/// For each library, its place in the bundle and the file that the loader finds on this machine.
fn needed(sh: &Shell, executables: &[(u32, PathBuf)]) -> Result<BTreeMap<String, PathBuf>> {
    let mut libraries = BTreeMap::new();
    for (major, executable) in executables {
        let listing = cmd!(sh, "ldd {executable}").read()?;
        for (file, found) in listing.lines().filter_map(|line| line.trim().split_once(" => ")) {
            let source = found.rsplit_once(" (").map_or(found, |(path, _address)| path);
            ensure!(source != "not found", "{} cannot find {file}", executable.display());
            if !is_one_of(file, &FROM_THE_MACHINE) {
                // Each compiler's libomp has the same name.
                let folder = if file.starts_with("libomp") {
                    format!("lib/clang{major}")
                } else {
                    "lib".into()
                };
                libraries.insert(format!("{folder}/{file}"), source.into());
            }
        }
    }
    Ok(libraries)
}

/// Writes a library with the names that `source` exports, each a function that traps.
fn write_hollow_copy(sh: &Shell, source: &Path, soname: &str, target: &Path) -> Result<()> {
    let symbols = cmd!(sh, "nm --dynamic --defined-only --just-symbols {source}").read()?;
    let mut code = String::new();
    for symbol in symbols.lines() {
        writeln!(code, "void {symbol}(void) {{ __builtin_trap(); }}")?;
    }
    let compile = cmd!(sh, "cc -shared -nostdlib -Wl,-soname,{soname} -x c - -o {target}");
    Ok(compile.stdin(code).quiet().run()?)
}
