//! The self-checking offload programs of `tests/programs`.
//!
//! A program is `name.c`, `name.cpp` or a folder `name/` of sources, and exits 0 when it is right.
//! A first line `// flags: …` adds flags. If there is a `name.stdout`, the program must print those
//! lines, in any order, since threads run in none.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::paths;

/// The two ways that the runtime reaches a program, with the flags that choose them.
pub const ROUTES: [(&str, &[&str]); 2] = [("inlined", &[]), ("archive", &["-fno-offload-lto"])];

/// One test program.
#[derive(Clone, Debug)]
pub struct Program {
    /// Its file or folder name, without an extension.
    pub name: String,
    /// `clang` or `clang++`.
    pub driver: &'static str,
    /// Its sources and flags. The caller adds the offload flags, the level and the output.
    pub arguments: Vec<String>,
    /// The lines that it must print, if that is part of the test.
    pub stdout: Option<String>,
}

/// All of them, in name order.
pub fn all() -> Result<Vec<Program>> {
    under("tests/programs")
}

/// The programs in another folder of the repository that has the same layout.
pub fn under(folder: &str) -> Result<Vec<Program>> {
    let folder = paths::root().join(folder);
    let mut programs = Vec::new();
    for path in paths::entries(&folder) {
        let sources: Vec<_> =
            paths::files_under(&path).into_iter().filter(|f| is_source(f)).collect();
        // A folder with a `run` script is built by that.
        if !sources.is_empty() && !path.join("run").exists() {
            programs.push(Program::read(&folder, &path, &sources)?);
        }
    }
    ensure!(!programs.is_empty(), "{} holds no programs", folder.display());
    Ok(programs)
}

/// Whether this is a C or C++ source file.
pub fn is_source(file: &Path) -> bool {
    is_cxx(file) || file.extension().is_some_and(|extension| extension == "c")
}

/// Whether this is a C++ source file.
pub fn is_cxx(file: &Path) -> bool {
    file.extension().is_some_and(|e| e == "cpp" || e == "cc" || e == "cxx")
}

impl Program {
    fn read(folder: &Path, path: &Path, sources: &[PathBuf]) -> Result<Self> {
        let mut arguments = vec![format!("-I{}", folder.display())];
        for source in sources {
            let text = fs::read_to_string(source)?;
            let flags = text.lines().next().and_then(|line| line.strip_prefix("// flags:"));
            arguments.extend(flags.unwrap_or_default().split_whitespace().map(String::from));
            // clang++ would take a C file for C++.
            arguments.push(if is_cxx(source) { "-xc++" } else { "-xc" }.into());
            arguments.push(source.display().to_string());
        }
        arguments.push("-lm".into());
        Ok(Self {
            name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            driver: if sources.iter().any(|source| is_cxx(source)) { "clang++" } else { "clang" },
            arguments,
            stdout: fs::read_to_string(path.with_extension("stdout")).ok(),
        })
    }
}
