//! `cargo xtask demo`: from a bare machine to a running GPU program, and then a refusal.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::setup::{self, Purpose};
use crate::sim::Simulator;
use crate::toolchain::{Cuda, Llvm, NEWEST, supported};
use crate::{build, paths};

/// Runs the command.
pub fn run() -> Result<()> {
    setup::install(Purpose::Demo)?;
    build::for_majors([NEWEST])?;
    let demo = Demo::new()?;
    let (arch, clang) = (&demo.arch, Llvm::require(NEWEST)?.tool("clang"));

    println!("\n1. Build an OpenMP program. The first link also builds the device runtime.");
    demo.must(demo.devrt(&clang, arch, &["pi.c", "-o", "pi"])?)?;

    let program = demo.folder.join("pi");
    let mut launch = match &demo.device {
        Device::Gpu(name) => {
            println!("\n2. Run it on the GPU: {name} ({arch}).");
            Command::new(program)
        }
        Device::Simulated(simulator) => {
            println!("\n2. Run it on the simulated GPU, as this machine has no usable NVIDIA GPU.");
            simulator.program(&program)
        }
    };
    launch.env("OMP_TARGET_OFFLOAD", "MANDATORY");
    println!("$ ./pi");
    demo.must(launch)?;

    // A second compiler shows the refusal that matters most, but is not worth a download.
    if let Some(older) =
        supported().skip(1).find_map(Llvm::find).filter(|llvm| llvm.tool("clang").is_file())
    {
        println!("\n3. Add an object from another compiler. Stock clang would link it silently.");
        let mut compile = Command::new(older.tool("clang"));
        let target = format!("--offload-arch={arch}");
        compile.args(["-fopenmp", &target, "-foffload-lto", "-nogpulib", "-c", "scale.c"]);
        println!("$ clang-{} {}", older.major, words(&compile));
        demo.must(compile)?;
    } else {
        println!("\n3. Add an object for another GPU. Its kernel could never be launched.");
        let other = if arch == "sm_80" { "sm_90" } else { "sm_80" };
        demo.must(demo.devrt(&clang, other, &["-c", "scale.c"])?)?;
    }
    let status = demo.status(demo.devrt(&clang, arch, &["pi.c", "scale.o", "-o", "mixed"])?)?;
    ensure!(status.code() == Some(1), "the link should have been refused, but gave {status}");
    println!("\nThat refusal was the point. To use devrt here: eval \"$(cargo xtask env)\"");
    Ok(())
}

enum Device {
    Gpu(String),
    Simulated(Simulator),
}

struct Demo {
    folder: PathBuf,
    device: Device,
    arch: String,
}

impl Demo {
    fn new() -> Result<Self> {
        let sh = crate::shell()?;
        let folder = paths::output("demo");
        sh.remove_path(&folder)?;
        sh.create_dir(&folder)?;
        for example in ["examples/pi.c", "examples/scale.c"] {
            sh.copy_file(example, &folder)?;
        }
        let (device, arch) = match usable_gpu(&sh) {
            Some((name, arch)) => (Device::Gpu(name), arch),
            None => (Device::Simulated(Simulator::build()?), "sm_90".into()),
        };
        Ok(Self { folder, device, arch })
    }

    /// Shows a devrt command as a user would type it, and prepares it for the device.
    fn devrt(&self, clang: &Path, arch: &str, rest: &[&str]) -> Result<Command> {
        let target = format!("--offload-arch={arch}");
        let flags = [&["-O2", "-fopenmp", &target], rest].concat();
        println!("$ devrt clang-{NEWEST} {}", flags.join(" "));
        match &self.device {
            Device::Simulated(simulator) => simulator.compile(clang, &flags),
            Device::Gpu(_) => {
                let mut command = Command::new(paths::devrt());
                command.arg(clang).args(flags);
                // The demo leaves nothing in the user's own store.
                command.env("DEVRT_HOME", self.folder.join("home"));
                command.env("DEVRT_CACHE_DIR", self.folder.join("cache"));
                Ok(command)
            }
        }
    }

    fn status(&self, mut command: Command) -> Result<ExitStatus> {
        let status = command.current_dir(&self.folder).status();
        status.with_context(|| format!("cannot run {}", command.get_program().display()))
    }

    fn must(&self, command: Command) -> Result<()> {
        let status = self.status(command)?;
        ensure!(status.success(), "that command failed with {status}");
        Ok(())
    }
}

fn words(command: &Command) -> String {
    command.get_args().map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// The first GPU's name and target, if there is one that our CUDA toolkit can serve.
fn usable_gpu(sh: &xshell::Shell) -> Option<(String, String)> {
    let query = "--query-gpu=name,compute_cap,driver_version";
    let listing =
        cmd!(sh, "nvidia-smi {query} --format=csv,noheader").ignore_stderr().read().ok()?;
    let [name, capability, driver] = *listing.lines().next()?.split(", ").collect::<Vec<_>>()
    else {
        return None;
    };
    let number: u32 = capability.replace('.', "").parse().ok()?;
    let driver: u32 = driver.split('.').next()?.parse().ok()?;
    let cuda = Cuda::for_clang(NEWEST)?.major;
    let (oldest_gpu, oldest_driver) = if cuda >= 13 { (75, 580) } else { (60, 525) };
    if number < oldest_gpu || driver < oldest_driver {
        eprintln!(
            "note: CUDA {cuda} needs sm_{oldest_gpu} and driver {oldest_driver} or later, \
             but the {name} is sm_{number} with driver {driver}"
        );
        return None;
    }
    Some((name.to_owned(), format!("sm_{number}")))
}
