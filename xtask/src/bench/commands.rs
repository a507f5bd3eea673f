//! `cargo xtask bench-commands`: every command of devrt, on an input of the usual size and on one
//! ten times as large. There is no peer; a time that grows faster than its input shows by itself.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::measure::{self, Cost};
use crate::toolchain::{Llvm, NEWEST};
use crate::{build, paths};

const SCALES: [u32; 2] = [1, 10];

/// Has the next command start with an empty cache, and with no output from the last.
const COLD: &str = "rm -rf out cold";

/// A name, a script that prepares each run, and the command to time. `inputs.sh` makes their files.
#[rustfmt::skip]
const CASES: &[(&str, &str, &str)] = &[
    ("clang, cold link", COLD, "env DEVRT_CACHE_DIR=cold $CC main.o program/*.o -lm -o out"),
    ("clang, relink", "", "$CC main.o program/*.o -lm -o app"),
    ("clang, relink an archive", "", "$CC main.o libprogram.a -lm -o out"),
    ("clang, no device code", "", "devrt $CLANG host.o libhost.a -o out"),
    ("link", COLD, "env DEVRT_CACHE_DIR=cold devrt link program/*.o --arch sm_90 -o out"),
    ("build", COLD, "devrt build library --arch sm_90 --out out"),
    ("install", COLD, "devrt install new --store out"),
    ("inspect an archive", "", "devrt inspect libprogram.a"),
    ("inspect a binary", "", "devrt inspect app"),
    ("check objects", COLD, "env DEVRT_CACHE_DIR=cold devrt check main.o program/*.o"),
    ("check a binary", "", "devrt check app --require sm_90 --driver 580"),
    ("check a tree", "", "devrt check tree --require sm_90"),
    ("check --kernels", "", "devrt check tree --kernels kernels.toml"),
    ("abi dump", "", "devrt abi dump new"),
    ("abi diff", "", "devrt abi diff old.abi new"),
    ("list", "", "devrt list --store store"),
    ("which", "", "env DEVRT_PATH=store devrt which --arch sm_90"),
    ("remove", "rm -rf out && cp -rl store out", "devrt remove --stale --store out"),
    ("doctor", "", "env DEVRT_PATH=store devrt doctor"),
    ("cache", "", "devrt cache"),
    ("db build", COLD, "env DEVRT_CACHE_DIR=cold devrt db build out table.csv --arch sm_90 --emit database,bitcode"),
    ("db build, unchanged", "", "devrt db build db table.csv --arch sm_90 --emit database,bitcode"),
    ("db list", "", "devrt db list db"),
    ("db get", "", "devrt db get db size=16 exec_op=block type=r2c --arch sm_90"),
    ("db merge", COLD, "devrt db merge out db"),
    ("config", "", "devrt config"),
    ("devices", "", "devrt devices"),
    ("explain", "", "devrt explain"),
    ("manual", COLD, "devrt manual out"),
];

/// The command line of `cargo xtask bench-commands`.
#[derive(clap::Args)]
pub struct Options {
    /// Only the cases whose names start with one of these
    cases: Vec<String>,
    /// Use the inputs of the last run
    #[arg(long)]
    keep: bool,
}

/// Runs the command.
pub fn run(options: &Options) -> Result<()> {
    build::for_majors([NEWEST])?;
    let (sh, clang) = (crate::shell()?, Llvm::require(NEWEST)?.tool("clang"));
    let folder = |scale: u32| paths::output("bench-commands").join(scale.to_string());
    for scale in SCALES.into_iter().filter(|_| !options.keep) {
        sh.remove_path(folder(scale))?;
        let mut inputs = script(include_str!("inputs.sh"), &sh.create_dir(folder(scale))?, &clang)?;
        measure::once(inputs.env("N", scale.to_string()))?;
    }
    println!("{:26}{:>20}{:>20}  growth", "", "usual", "ten times");
    let is_chosen = |name: &str| options.cases.iter().any(|start| name.starts_with(start));
    for (name, prepare, command) in CASES {
        if options.cases.is_empty() || is_chosen(name) {
            let [small, large] = SCALES.map(|scale| time(prepare, command, &folder(scale), &clang));
            let (small, large) = (small?, large?);
            println!("{name:26}{small:>20}{large:>20}{:8.1}", large.seconds / small.seconds);
        }
    }
    Ok(())
}

/// With nothing to `prepare`, a first run fills the caches.
fn time(prepare: &str, command: &str, folder: &Path, clang: &Path) -> Result<Cost> {
    let run = || {
        measure::once(&mut script(prepare, folder, clang)?)?;
        measure::once(&mut script(&format!("exec {command}"), folder, clang)?)
    };
    if prepare.is_empty() {
        run()?;
    }
    measure::repeated(5, run)
}

/// A script that runs in `folder`, with a store and a cache there.
fn script(text: &str, folder: &Path, clang: &Path) -> Result<Command> {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = [paths::bin()].into_iter().chain(std::env::split_paths(&inherited));
    let mut command = Command::new("bash");
    command.args(["-c", text]).current_dir(folder).env("PATH", std::env::join_paths(path)?);
    command.env("DEVRT_HOME", folder.join("home")).env("DEVRT_CACHE_DIR", folder.join("cache"));
    command.env("CC", format!("devrt {} -O2 -fopenmp --offload-arch=sm_90", clang.display()));
    command.env("CLANG", clang);
    Ok(command)
}
