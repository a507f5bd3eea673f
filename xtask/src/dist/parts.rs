//! Cuts the product into the smallest trees that are ever installed apart.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::cmd;

use super::{Options, Work, quietly};
use crate::build::{LOADER, LOADER_LINK};
use crate::paths;
use crate::toolchain::Llvm;

/// Files that are installed together.
pub(super) struct Part {
    pub(super) kind: Kind,
    /// A folder that stands for the installation prefix.
    pub(super) tree: PathBuf,
    /// The stamps of its files, as devrt reports them.
    pub(super) stamps: Vec<Value>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    /// `devrt` and its manual.
    Tools,
    /// The worker for an LLVM major.
    Worker(u32),
    /// The OpenMP runtime, for devrt's store and for stock clang.
    Runtime { major: u32, target: String },
    /// The C library that loads kernel databases.
    Loader,
    /// What it takes to build against that: its link, header and CMake package.
    LoaderHeaders,
    /// The bundled kernels, precompiled for a target.
    Database(String),
}

impl Kind {
    pub(super) fn name(&self) -> String {
        match self {
            Self::Tools => "tools".into(),
            Self::Worker(major) => format!("llvm{major}"),
            Self::Runtime { major, target } => format!("runtime-clang{major}-{target}"),
            Self::Loader => "db-loader".into(),
            Self::LoaderHeaders => "db-loader-headers".into(),
            Self::Database(target) => format!("db-fft-{target}"),
        }
    }
}

/// Stages every part in `work`.
pub(super) fn stage(work: &Work, compilers: &[Llvm], options: &Options) -> Result<Vec<Part>> {
    let mut parts = vec![tools(work)?, loader(work)?, loader_headers(work)?];
    for llvm in compilers {
        parts.push(worker(work, llvm.major)?);
        parts.extend(runtimes(work, llvm, options.arch.as_deref())?);
    }
    // A database holds machine code, which any compiler's programs can load.
    let newest = compilers.first().context("there is no compiler")?;
    let default = || paths::root().join("kernels/fft/release.csv");
    let table = std::path::absolute(options.kernels.clone().unwrap_or_else(default))?;
    let databases = databases(work, newest, &table, &runtime_targets(&parts, newest.major))?;
    parts.extend(databases);
    Ok(parts)
}

/// The targets of the runtimes for a clang major.
pub(super) fn runtime_targets<'a>(
    parts: impl IntoIterator<Item = &'a Part>,
    clang: u32,
) -> Vec<&'a str> {
    let target = |part: &'a Part| match &part.kind {
        Kind::Runtime { major, target } if *major == clang => Some(target.as_str()),
        _ => None,
    };
    parts.into_iter().filter_map(target).collect()
}

impl Part {
    fn new(work: &Work, kind: Kind) -> Self {
        Self { tree: work.path("parts").join(kind.name()), kind, stamps: Vec::new() }
    }

    /// Adds a file of `target/devrt`, in the same place under the prefix and without its symbols.
    fn add_binary(&self, work: &Work, file: &str) -> Result<()> {
        let (built, staged) = (paths::output(file), self.tree.join(file));
        work.sh.create_dir(staged.parent().context("a binary is in a folder")?)?;
        quietly(cmd!(work.sh, "strip --strip-unneeded -R .comment {built} -o {staged}")).map(drop)
    }

    /// Copies the file or folder `from` to `to` under the prefix.
    fn add(&self, work: &Work, from: &Path, to: &str) -> Result<()> {
        let to = self.tree.join(to);
        work.sh.create_dir(to.parent().context("a file is in a folder")?)?;
        quietly(cmd!(work.sh, "cp -RPT {from} {to}")).map(drop)
    }
}

fn tools(work: &Work) -> Result<Part> {
    let part = Part::new(work, Kind::Tools);
    part.add_binary(work, "bin/devrt")?;
    let (devrt, share) = (paths::devrt(), part.tree.join("share"));
    quietly(cmd!(work.sh, "{devrt} manual {share}"))?;
    for entry in paths::entries(paths::root()) {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        if name.ends_with(".md") || ["docs", "examples", "kernels"].contains(&&*name) {
            part.add(work, &entry, &format!("share/doc/devrt/{name}"))?;
        }
    }
    Ok(part)
}

fn loader(work: &Work) -> Result<Part> {
    let part = Part::new(work, Kind::Loader);
    part.add_binary(work, &format!("lib/{LOADER}"))?;
    Ok(part)
}

fn loader_headers(work: &Work) -> Result<Part> {
    let part = Part::new(work, Kind::LoaderHeaders);
    for path in ["include", "lib/cmake", &format!("lib/{LOADER_LINK}")] {
        part.add(work, &paths::output(path), path)?;
    }
    Ok(part)
}

fn databases(work: &Work, llvm: &Llvm, table: &Path, targets: &[&str]) -> Result<Vec<Part>> {
    let (devrt, clang, list) = (paths::devrt(), llvm.tool("clang"), targets.join(","));
    let built = work.path("databases");
    quietly(cmd!(
        work.sh,
        "{devrt} db build {built} {table} --clang {clang} --arch {list} --emit database"
    ))?;
    let stage = |target: &&str| {
        let part = Part::new(work, Kind::Database((*target).into()));
        let file = format!("fft-{target}.db");
        part.add(work, &built.join(&file), &format!("lib/devrt/{file}"))?;
        Ok(part)
    };
    targets.iter().map(stage).collect()
}

fn worker(work: &Work, major: u32) -> Result<Part> {
    let part = Part::new(work, Kind::Worker(major));
    part.add_binary(work, &format!("bin/devrt-llvm{major}"))?;
    let page = include_str!("worker.1").replace("MAJOR", &major.to_string());
    work.sh.write_file(part.tree.join(format!("share/man/man1/devrt-llvm{major}.1")), page)?;
    Ok(part)
}

/// Nothing here may be stripped: that corrupts a cubin, and drops a bitcode archive's index.
fn runtimes(work: &Work, llvm: &Llvm, arch: Option<&str>) -> Result<Vec<Part>> {
    let (sh, devrt, clang, major) = (&work.sh, paths::devrt(), llvm.tool("clang"), llvm.major);
    let built = work.path(format!("built{major}"));
    let arch = arch.into_iter().flat_map(|list| ["--arch", list]);
    let build = cmd!(sh, "{devrt} build --clang {clang} {arch...} --out {built} --format json");
    let report: Value = serde_json::from_str(&quietly(build)?)?;
    let mut parts = Vec::new();
    for stamp in report["stamps"].as_array().context("devrt build reported no stamps")? {
        let target = stamp["target"].as_str().context("a stamp has no target")?;
        let mut part = Part::new(work, Kind::Runtime { major, target: target.into() });
        let store = part.tree.join("lib/devrt");
        quietly(cmd!(sh, "{devrt} install {built} --store {store} --arch {target}"))?;
        let stock = format!("stock/clang{major}/{target}");
        part.add(work, &built.join(&stock), &format!("lib/devrt/{stock}"))?;
        part.stamps = stamps_under(work, &store.join("runtimes"))?;
        parts.push(part);
    }
    Ok(parts)
}

/// Read back from the files, so that the manifest says what is really shipped.
fn stamps_under(work: &Work, folder: &Path) -> Result<Vec<Value>> {
    fn collect(report: &Value, stamps: &mut Vec<Value>) {
        let list = |key| report[key].as_array().into_iter().flatten();
        for stamp in list("stamps") {
            if !stamps.contains(stamp) {
                stamps.push(stamp.clone());
            }
        }
        list("parts").for_each(|inner| collect(inner, stamps));
    }
    let (devrt, mut stamps) = (paths::devrt(), Vec::new());
    for file in paths::files_under(folder) {
        if file.extension().is_some_and(|extension| extension == "bc" || extension == "a") {
            let report = quietly(cmd!(work.sh, "{devrt} inspect {file} --format json"))?;
            collect(&serde_json::from_str(&report)?, &mut stamps);
        }
    }
    Ok(stamps)
}
