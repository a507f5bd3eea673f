//! `cargo xtask sim`: builds a program through devrt and runs it on the simulated GPU.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result, ensure};

use crate::build::link;
use crate::toolchain::{self, Cuda};
use crate::{build, paths};

const DRIVER: &str = "libdevrt_sim.so";
const SHIM: &str = "devrt-sim-ptxas";

/// The command line of `cargo xtask sim`.
#[derive(clap::Args)]
pub struct Options {
    /// The compiler, by name or path
    #[arg(long, default_value_os_t = format!("clang-{}", toolchain::NEWEST).into())]
    clang: PathBuf,
    /// The compiler's arguments, then optionally `--` and the program's
    #[arg(last = true, required = true)]
    arguments: Vec<OsString>,
}

/// Runs the command, and gives the exit status of the build if that fails, else of the program.
pub fn run(options: &Options) -> Result<ExitCode> {
    let mut groups = options.arguments.splitn(2, |argument| argument == "--");
    let (flags, arguments) = (groups.next().unwrap_or_default(), groups.next().unwrap_or_default());
    build::for_majors([clang_major(&options.clang)?])?;
    let simulator = Simulator::build()?;
    let folder = tempfile::tempdir_in(&simulator.folder)?;
    let named = flags.windows(2).rfind(|pair| pair[0] == "-o").map(|pair| &pair[1]);
    let program = named.map_or(folder.path().join("a.out"), |name| Path::new(".").join(name));

    let mut status = simulator.compile(&options.clang, flags)?.arg("-o").arg(&program).status()?;
    if status.success() {
        let mut command = simulator.program(&program);
        if std::env::var_os("DEVRT_SIM_ARCH").is_none() {
            command.envs(first_target(flags).map(|target| ("DEVRT_SIM_ARCH", target)));
        }
        let started = command.args(arguments).status();
        status = started.with_context(|| format!("cannot run {}", program.display()))?;
    }
    Ok(exit_code(status))
}

/// The simulated GPU, as installed in `target/devrt/sim`.
#[derive(Clone, Debug)]
pub struct Simulator {
    folder: PathBuf,
}

impl Simulator {
    /// Builds and installs it, which is quick when nothing has changed.
    pub fn build() -> Result<Self> {
        let sh = crate::shell()?;
        build::cargo(&sh, "build").args(["--release", "-p", "devrt-sim"]).run()?;
        let simulator = Self { folder: paths::output("sim") };
        let library_dir = simulator.library_dir();
        build::install(DRIVER, &library_dir)?;
        for name in ["libcuda.so", "libcuda.so.1"] {
            link(Path::new(DRIVER), &library_dir.join(name))?;
        }
        Ok(simulator)
    }

    /// The one that [`Self::build`] has installed.
    pub fn open() -> Result<Self> {
        let simulator = Self { folder: paths::output("sim") };
        ensure!(simulator.library_dir().join(DRIVER).is_file(), "the simulator is not built");
        Ok(simulator)
    }

    /// The folder of the stand-in driver, for `LD_LIBRARY_PATH`.
    pub fn library_dir(&self) -> PathBuf {
        self.folder.join("lib")
    }

    /// A `--cuda-path` that is `cuda` with the stand-in `ptxas`. Any number of threads and
    /// processes may ask for it at once.
    pub fn toolkit(&self, cuda: &Cuda) -> Result<PathBuf> {
        let root = self.folder.join(format!("toolchains/cuda-{}", cuda.major));
        if cuda.root.canonicalize().ok() == root.canonicalize().ok() {
            return Ok(root);
        }
        let bin = root.join("bin");
        build::install(SHIM, &bin)?;
        link(Path::new(SHIM), &bin.join("ptxas"))?;
        link(&cuda.tool("ptxas"), &bin.join("ptxas.real"))?;
        for (real, mirror, own) in [(&cuda.root, &root, "bin"), (&cuda.tool(""), &bin, "ptxas")] {
            for entry in paths::entries(real) {
                if let Some(name) = entry.file_name().filter(|&name| name != own) {
                    link(&entry, &mirror.join(name))?;
                }
            }
        }
        Ok(root)
    }

    /// `devrt CLANG FLAGS…` for the simulator, with a store and a cache of its own. It adds
    /// `-fopenmp` and `--offload-arch=sm_90` where `flags` lack them. devrt must have been built.
    pub fn compile(&self, clang: &Path, flags: &[impl AsRef<OsStr>]) -> Result<Command> {
        let major = clang_major(clang)?;
        let cuda = Cuda::for_clang(major)
            .with_context(|| format!("no CUDA for clang {major}: run `cargo xtask setup`"))?;
        let mut cuda_path = OsString::from("--cuda-path=");
        cuda_path.push(self.toolkit(&cuda)?);
        let has = |prefix: &str| {
            flags
                .iter()
                .any(|flag| flag.as_ref().to_string_lossy().split('=').next() == Some(prefix))
        };
        let mut command = Command::new(paths::devrt());
        command
            .arg(clang)
            .args((!has("-fopenmp")).then_some("-fopenmp"))
            .args(
                (!has("--offload-arch") && !has("-fopenmp-targets"))
                    .then_some("--offload-arch=sm_90"),
            )
            .args(flags)
            .arg(cuda_path)
            .env("DEVRT_HOME", self.folder.join("home"))
            .env("DEVRT_CACHE_DIR", self.folder.join("cache"));
        // `--offload-arch=native` asks the driver.
        self.put_on_library_path(&mut command);
        Ok(command)
    }

    /// Runs `program` on the simulated GPU, with no falling back to the host.
    pub fn program(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        self.put_on_library_path(command.env("OMP_TARGET_OFFLOAD", "MANDATORY"));
        command
    }

    fn put_on_library_path(&self, command: &mut Command) {
        let mut path = self.library_dir().into_os_string();
        if let Some(rest) = std::env::var_os("LD_LIBRARY_PATH").filter(|rest| !rest.is_empty()) {
            path.extend([OsStr::new(":"), &rest]);
        }
        // The user's choice among real GPUs is not one among simulated ones.
        command.env("LD_LIBRARY_PATH", path).env_remove("CUDA_VISIBLE_DEVICES");
    }
}

fn clang_major(clang: &Path) -> Result<u32> {
    let major = toolchain::clang_major(clang);
    let major = major.with_context(|| format!("cannot run the compiler {}", clang.display()))?;
    let (name, supported) = (clang.display(), Vec::from_iter(toolchain::supported()));
    ensure!(supported.contains(&major), "{name} is version {major}, not one of {supported:?}");
    Ok(major)
}

/// The first NVIDIA target that `flags` name, which is the GPU to simulate.
fn first_target(flags: &[OsString]) -> Option<&str> {
    let lists = flags.iter().filter_map(|flag| flag.to_str()?.strip_prefix("--offload-arch="));
    lists.flat_map(|list| list.split(',')).find(|target| target.starts_with("sm_"))
}

/// As a shell would report it.
fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    ExitCode::from(code.unwrap_or(1) as u8)
}
