//! `cargo xtask gpu-bundle`: one small folder that runs the test programs and the kernel benchmarks
//! on a GPU machine that has a driver, but no compiler, CUDA toolkit or LLVM.

mod libraries;
#[cfg(test)]
mod tests;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::programs::{self, Program, ROUTES};
use crate::sim::Simulator;
use crate::toolchain::{self, Cuda, Llvm, supported};
use crate::{build, paths};

const RUN_SCRIPT: &str = include_str!("run.sh");
const SIZE_LIMIT: u64 = 60_000_000;
/// The newest release for which Debian has a device runtime.
const STOCK_MAJOR: u32 = 19;
const SETUP: &str = "the bundle needs each supported clang with its CUDA: run `cargo xtask setup`";

/// The command line of `cargo xtask gpu-bundle`.
#[derive(clap::Args)]
pub struct Options {
    /// The GPU's target
    #[arg(long, default_value = "sm_90")]
    arch: String,
    /// Take only the tests and benchmarks whose names contain this
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
    /// Build with the stand-in toolkit, so that the bundle also runs on the simulated GPU
    #[arg(long)]
    simulated: bool,
}

/// One executable of the bundle.
struct Job {
    command: Command,
    output: PathBuf,
    major: u32,
    stock: bool,
}

struct Compiler {
    llvm: Llvm,
    cuda_path: PathBuf,
}

/// Prepares compiler commands that write into the folder that becomes `programs.tar.xz`.
struct Planner<'a> {
    options: &'a Options,
    simulator: Option<Simulator>,
    /// Holds the store and the cache, which must not mix real and stand-in cubins.
    state: PathBuf,
    staging: PathBuf,
}

/// Runs the command.
pub fn run(options: &Options) -> Result<()> {
    build::run()?;
    let sh = crate::shell()?;
    let (bundle, work) = (paths::output("gpu-bundle"), paths::output("gpu-bundle-work"));
    let planner = Planner {
        options,
        simulator: options.simulated.then(Simulator::build).transpose()?,
        state: work.join(if options.simulated { "simulated" } else { "real" }),
        staging: work.join("programs"),
    };
    let staging = &planner.staging;
    sh.remove_path(staging)?;
    for folder in ["tests", "bench"] {
        sh.create_dir(staging.join(folder))?;
    }

    let jobs = planner.jobs()?;
    ensure!(!jobs.is_empty(), "no test or benchmark has `{}` in its name", options.only);
    // Stock clang's programs cannot find their libraries unaided, and use the same ones.
    let by_devrt = jobs.iter().filter(|job| !job.stock);
    let executables: Vec<_> = by_devrt.map(|job| (job.major, job.output.clone())).collect();
    build_all(jobs)?;
    let libraries = libraries::archive_for(&executables, &work)?;

    sh.remove_path(&bundle)?;
    sh.create_dir(&bundle)?;
    archive(staging, &bundle.join("programs.tar.xz"))?;
    sh.copy_file(libraries, &bundle)?;
    sh.write_file(bundle.join("run"), RUN_SCRIPT)?;
    fs::set_permissions(bundle.join("run"), fs::Permissions::from_mode(0o755))?;

    let files = paths::files_under(&bundle);
    let size = files.iter().map(|file| Ok(file.metadata()?.len())).sum::<Result<u64>>()?;
    let megabytes = |bytes| bytes as f64 / 1e6;
    let (size_mb, limit_mb) = (megabytes(size), megabytes(SIZE_LIMIT));
    ensure!(size < SIZE_LIMIT, "the bundle is {size_mb:.1} MB, over its limit of {limit_mb} MB");
    println!("{} ({size_mb:.1} MB): copy it to the GPU machine, and start `run`", bundle.display());
    Ok(())
}

impl Planner<'_> {
    fn jobs(&self) -> Result<Vec<Job>> {
        let wanted = |program: &&Program| program.name.contains(&self.options.only);
        let (tests, benchmarks) = (programs::all()?, programs::under("bench")?);
        let mut jobs = Vec::new();
        for major in supported() {
            let compiler = &self.compiler(major)?;
            for test in tests.iter().filter(wanted) {
                if let Some(stdout) = &test.stdout {
                    fs::write(self.staging.join(format!("tests/{}.stdout", test.name)), stdout)?;
                }
                for (route, flags) in ROUTES {
                    for level in ["O0", "O2"] {
                        let mut job =
                            self.job(compiler, None, test, "tests", &format!("{route}.{level}"));
                        job.command.arg(format!("-{level}")).args(flags);
                        jobs.push(job);
                    }
                }
            }
            let mut modes = vec![("devrt", None, &["-O3"][..])];
            let libomp = toolchain::libomp(STOCK_MAJOR).context(SETUP)?;
            if major == STOCK_MAJOR {
                modes.push(("stock", Some(libomp.as_path()), &["-O3"]));
                modes.push(("stock-lto", Some(libomp.as_path()), &["-O3", "-foffload-lto"]));
            }
            for benchmark in benchmarks.iter().filter(wanted) {
                for &(mode, stock, flags) in &modes {
                    let mut job = self.job(compiler, stock, benchmark, "bench", mode);
                    job.command.args(flags);
                    jobs.push(job);
                }
            }
        }
        Ok(jobs)
    }

    fn compiler(&self, major: u32) -> Result<Compiler> {
        let (llvm, cuda) = Llvm::find(major).zip(Cuda::for_clang(major)).context(SETUP)?;
        let cuda_path = match &self.simulator {
            Some(simulator) => simulator.toolkit(&cuda)?,
            None => cuda.root,
        };
        Ok(Compiler { llvm, cuda_path })
    }

    /// Builds through devrt, or with stock clang if `stock` gives the folder of its runtime.
    fn job(
        &self,
        compiler: &Compiler,
        stock: Option<&Path>,
        program: &Program,
        folder: &str,
        variant: &str,
    ) -> Job {
        let (clang, major) = (compiler.llvm.tool(program.driver), compiler.llvm.major);
        let mut command = stock
            .map_or_else(|| self.devrt(&clang), |libomp| toolchain::stock_clang(&clang, libomp));
        // The run script reads the program and the compiler from this name.
        let output = self.staging.join(format!("{folder}/{}.clang{major}.{variant}", program.name));
        command.args(["-fopenmp", &format!("--offload-arch={}", self.options.arch)]);
        command.arg(format!("--cuda-path={}", compiler.cuda_path.display()));
        command.args(&program.arguments).arg("-o").arg(&output);
        Job { command, output, major, stock: stock.is_some() }
    }

    fn devrt(&self, clang: &Path) -> Command {
        let mut command = Command::new(paths::devrt());
        command.arg(clang).env("DEVRT_HOME", self.state.join("home"));
        command.env("DEVRT_CACHE_DIR", self.state.join("cache"));
        command
    }
}

/// Runs the jobs on all cores. A compiler's output is shown only if it fails.
fn build_all(jobs: Vec<Job>) -> Result<()> {
    eprintln!("Building {} executables", jobs.len());
    let queue = Mutex::new(jobs);
    let lock = || queue.lock().expect("a job does not panic");
    let next = || lock().pop();
    let work = || {
        while let Some(Job { mut command, output, .. }) = next() {
            let result = command.output()?;
            if !result.status.success() {
                lock().clear();
                let stderr = String::from_utf8_lossy(&result.stderr);
                anyhow::bail!("cannot build {}\n{command:?}\n{stderr}", output.display());
            }
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> =
            (0..std::thread::available_parallelism()?.get()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a job does not panic"))
    })
}

/// Packs the contents of `folder`, following links. A dictionary that is larger than a libLLVM
/// lets the two share what they have in common, which saves 5 MB.
fn archive(folder: &Path, output: &Path) -> Result<()> {
    let sh = crate::shell()?;
    let compressor = "--use-compress-program=xz -T1 --x86 --lzma2=preset=6,dict=192MiB";
    let packed =
        cmd!(sh, "tar -c --dereference --sort=name {compressor} -f {output} -C {folder} .");
    packed.quiet().run().context("cannot pack the bundle, which needs tar and xz")
}
