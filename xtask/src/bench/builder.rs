//! Builds one program with devrt and with stock clang, and remembers what each step cost.
//!
//! Stock has no link cache, so its one link serves every comparison, and the slowest measurement
//! is made once. The files stay in `target/devrt/bench`, where they can be profiled.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Context, Result};

use super::generate::EDIT_MARK;
use super::measure::{self, Cost};
use crate::paths;
use crate::programs::is_cxx;
use crate::toolchain::{self, Cuda, Llvm};

/// The parallelism of a clean build.
const JOBS: usize = 2;

/// Who builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Mode {
    Devrt,
    /// Stock clang, which makes machine code for each file.
    Stock,
    /// Stock clang with `-foffload-lto`.
    StockLto,
}

/// The compiler and libraries that every mode uses.
#[derive(Clone)]
pub(super) struct Tools {
    pub(super) llvm: Llvm,
    cuda: Cuda,
    libomp: PathBuf,
}

impl Tools {
    pub(super) fn find() -> Result<Self> {
        let found = || {
            Some(Self {
                llvm: Llvm::find(19)?,
                cuda: Cuda::find(12)?,
                libomp: toolchain::libomp(19)?,
            })
        };
        found().context("this needs clang 19, its runtime and CUDA 12: run `cargo xtask setup`")
    }
}

/// One program, and the measurements made of it so far.
pub(super) struct Builder {
    tools: Tools,
    dir: PathBuf,
    sources: Vec<PathBuf>,
    /// For both the compile and the link.
    flags: Vec<String>,
    runs: u32,
    edits: u32,
    compiles: HashMap<Mode, Cost>,
    links: HashMap<(Mode, &'static str), Cost>,
}

impl Builder {
    pub(super) fn new(
        tools: Tools,
        dir: PathBuf,
        sources: Vec<PathBuf>,
        flags: Vec<String>,
        runs: u32,
    ) -> Self {
        let (compiles, links) = Default::default();
        Self { tools, dir, sources, flags, runs, edits: 0, compiles, links }
    }

    /// Compiling every file, [`JOBS`] at a time. Memory is that of the largest compile.
    pub(super) fn compile_all(&mut self, mode: Mode) -> Result<Cost> {
        if let Some(&cost) = self.compiles.get(&mode) {
            return Ok(cost);
        }
        fs::create_dir_all(self.output(mode, ""))?;
        let cost = measure::repeated(self.runs.min(3), || {
            let (start, next) = (Instant::now(), AtomicUsize::new(0));
            let work = || {
                let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                let mut indices = indices.take_while(|&index| index < self.sources.len());
                indices.try_fold(Cost::default(), |sum, n| anyhow::Ok(sum + self.compile(mode, n)?))
            };
            let all = std::thread::scope(|scope| {
                let jobs = [(); JOBS].map(|()| scope.spawn(work));
                let mut costs =
                    jobs.into_iter().map(|job| job.join().expect("a job does not panic"));
                costs.try_fold(Cost::default(), |sum, cost| anyhow::Ok(sum + cost?))
            })?;
            Ok(Cost { seconds: start.elapsed().as_secs_f64(), ..all })
        })?;
        self.compiles.insert(mode, cost);
        Ok(cost)
    }

    /// A link with an empty link cache, and with the runtime already in the store.
    pub(super) fn cold_link(&mut self, mode: Mode, linker: &'static str) -> Result<Cost> {
        if let Some(&cost) = self.links.get(&(mode, linker)) {
            return Ok(cost);
        }
        self.compile_all(mode)?;
        if mode == Mode::Devrt {
            self.link(mode, linker)?;
        }
        let cost = measure::repeated(self.runs, || {
            crate::shell()?.remove_path(self.output(mode, "cache"))?;
            self.link(mode, linker)
        })?;
        self.links.insert((mode, linker), cost);
        Ok(cost)
    }

    /// A link of objects that have been linked before.
    pub(super) fn relink(&mut self, mode: Mode, linker: &'static str) -> Result<Cost> {
        let cold = self.cold_link(mode, linker)?;
        match mode {
            Mode::Devrt => measure::repeated(self.runs, || self.link(mode, linker)),
            _ => Ok(cold),
        }
    }

    /// Changing one kernel, compiling its file, and linking.
    pub(super) fn edit(&mut self, mode: Mode, linker: &'static str) -> Result<Cost> {
        let cold = self.cold_link(mode, linker)?;
        if mode != Mode::Devrt {
            return Ok(measure::repeated(self.runs, || self.compile(mode, 0))? + cold);
        }
        measure::repeated(self.runs, || {
            self.change_first_kernel()?;
            Ok(self.compile(mode, 0)? + self.link(mode, linker)?)
        })
    }

    /// Compiling everything, then a cold link.
    pub(super) fn clean_build(&mut self, mode: Mode, linker: &'static str) -> Result<Cost> {
        let compile = self.compile_all(mode)?;
        let link = match mode {
            Mode::Devrt => measure::repeated(self.runs, || {
                crate::shell()?.remove_path(self.output(mode, "cache"))?;
                measure::once(self.link_command(mode, linker).env("DEVRT_JOBS", JOBS.to_string()))
            })?,
            _ => self.cold_link(mode, linker)?,
        };
        Ok(compile + link)
    }

    /// Saves as an editor does, into a new file, which gives every kernel of the file a new name.
    fn change_first_kernel(&mut self) -> Result<()> {
        self.edits += 1;
        let text = fs::read_to_string(&self.sources[0])?;
        let edited = text.replacen(EDIT_MARK, &format!("{EDIT_MARK}{}.5 + ", self.edits), 2);
        let saved = self.dir.join("saved");
        fs::write(&saved, edited)?;
        Ok(fs::rename(saved, &self.sources[0])?)
    }

    fn compile(&self, mode: Mode, index: usize) -> Result<Cost> {
        let source = &self.sources[index];
        let mut command = self.clang(mode, is_cxx(source));
        measure::once(command.arg("-c").arg(source).arg("-o").arg(self.object(mode, index)))
    }

    fn link(&self, mode: Mode, linker: &str) -> Result<Cost> {
        measure::once(&mut self.link_command(mode, linker))
    }

    fn link_command(&self, mode: Mode, linker: &str) -> Command {
        let mut command = self.clang(mode, self.sources.iter().any(|source| is_cxx(source)));
        command.args((0..self.sources.len()).map(|index| self.object(mode, index)));
        command.arg(format!("-fuse-ld={linker}")).args(["-lm", "-o"]).arg(self.output(mode, "app"));
        command
    }

    fn clang(&self, mode: Mode, cxx: bool) -> Command {
        let Tools { llvm, cuda, libomp } = &self.tools;
        let clang = llvm.tool(if cxx { "clang++" } else { "clang" });
        let mut command;
        if mode == Mode::Devrt {
            command = Command::new(paths::devrt());
            command.arg(clang).env("DEVRT_HOME", paths::output("bench/home"));
            command.env("DEVRT_CACHE_DIR", self.output(mode, "cache"));
        } else {
            command = toolchain::stock_clang(&clang, libomp);
            command.args((mode == Mode::StockLto).then_some("-foffload-lto"));
        }
        command.args(["-O3", "-fopenmp", "--offload-arch=sm_90"]);
        command.arg(format!("--cuda-path={}", cuda.root.display())).args(&self.flags);
        command
    }

    fn object(&self, mode: Mode, index: usize) -> PathBuf {
        self.output(mode, &format!("{index}.o"))
    }

    fn output(&self, mode: Mode, name: &str) -> PathBuf {
        self.dir.join(format!("{mode:?}").to_lowercase()).join(name)
    }
}
