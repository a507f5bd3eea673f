//! The variables that test scripts use.
//!
//! Each is worked out only for a script that names it. So a test pays for what it uses, and is
//! skipped exactly when something that it uses is missing. A name that ends in a major version,
//! such as `$RUNTIME19`, is that clang's value, whichever clang the test runs under.
//!
//! | Variable | Value |
//! |---|---|
//! | `$F`, `$ROOT` | the `fixtures` folder; the repository |
//! | `$NV` | flags that offload to the simulated sm_90 |
//! | `$X86` | flags that offload to the host plugin |
//! | `$SIM`, `$DRIVER` | the simulator's stand-in CUDA toolkit; the folder of its `libcuda.so` |
//! | `$BROKEN` | a folder with the drivers `crash`, `hang` and `stub`; see `fixtures/cluster` |
//! | `$LEVELS` | a folder with the library `level`, for x86-64, -v2 and -v4 |
//! | `$SPY` | `$SIM`, with tools that log their runs; see `fixtures/spy` |
//! | `$CUDA`, `$CUDA12`, `$CUDA13` | a real toolkit that suits clang; one of that major |
//! | `$RUNTIME` | a folder with devrt's runtime for sm_80 and sm_90 |
//! | `$OMP` | the folder with Debian's libomptarget and, before 22, its device runtimes |
//! | `$UPSTREAM` | Debian's device runtime for sm_80 |
//! | `$LIBRARIES` | the root of Debian's unpacked libclc, pocl and ROCm device libraries |

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use xtask::paths;
use xtask::sim::Simulator;
use xtask::toolchain::{self, Cuda, Llvm, NEWEST};

use super::{need, scratch, shared};

static LLVMS: LazyLock<BTreeMap<u32, Llvm>> =
    LazyLock::new(|| majors().filter_map(|n| Some((n, Llvm::find(n)?))).collect());

static CUDAS: LazyLock<BTreeMap<u32, Cuda>> =
    LazyLock::new(|| [12, 13].into_iter().filter_map(|n| Some((n, Cuda::find(n)?))).collect());

static STAND_INS: LazyLock<BTreeMap<u32, PathBuf>> = LazyLock::new(|| {
    CUDAS.iter().map(|(&n, cuda)| (n, simulator().toolkit(cuda).unwrap())).collect()
});

/// What every script gets.
///
/// The simulator cannot run what the real ptxas has made, so each has its own store and cache.
pub(super) fn base(major: u32, dir: &Path, simulated: bool) -> BTreeMap<String, String> {
    let llvms = [llvm(major)].into_iter().chain(LLVMS.values()).map(|l| l.prefix.join("bin"));
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = [paths::bin()].into_iter().chain(llvms).chain(std::env::split_paths(&inherited));
    let state = scratch().join(if simulated { "simulated" } else { "real" });
    let own = [
        ("PATH", std::env::join_paths(path).unwrap().into()),
        ("HOME", dir.to_owned()),
        ("TMPDIR", dir.join("tmp")),
        ("DEVRT_HOME", state.join("home")),
        ("DEVRT_CACHE_DIR", state.join("cache")),
        ("SPY_LOG", dir.join("spy.log")),
        ("OMP_TARGET_OFFLOAD", "MANDATORY".into()),
    ];
    // Set-up accepts a toolkit that these name, so devrt must be able to find it too.
    let kept = ["CUDA_HOME", "CUDA_PATH"].map(|name| Some((name, std::env::var_os(name)?.into())));
    let all = own.into_iter().chain(kept.into_iter().flatten());
    all.map(|(name, value)| (name.to_owned(), text(value))).collect()
}

/// The variables of the table that `script` names.
pub(super) fn named_in(script: &str, major: u32) -> Vec<(String, String)> {
    for named in majors().filter(|n| script.contains(&format!("clang-{n}"))) {
        llvm(named);
    }
    let names = script.split('$').skip(1).filter_map(|rest| {
        rest.trim_start_matches('{').split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()
    });
    names.filter_map(|name| Some((name.to_owned(), value(name, major)?))).collect()
}

fn value(name: &str, major: u32) -> Option<String> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let number = name[stem.len()..].parse().ok();
    let major = number.unwrap_or(major);
    Some(match stem {
        "F" => text(paths::root().join("fixtures")),
        "ROOT" => text(paths::root().to_owned()),
        "NV" => format!("-fopenmp --offload-arch=sm_90 --cuda-path={}", value("SIM", major)?),
        "X" if name == "X86" => "-fopenmp -fopenmp-targets=x86_64-pc-linux-gnu".into(),
        "SIM" => text(STAND_INS[&cuda_for(major).major].clone()),
        "DRIVER" => text(simulator().library_dir()),
        "SPY" => text(shared::made_by(major, "$F/spy/make-toolkit $SIM cuda").join("cuda")),
        "BROKEN" => {
            text(shared::made_by(NEWEST, "$F/cluster/make-drivers drivers").join("drivers"))
        }
        "LEVELS" => {
            let script = "devrt build $F/cluster/level --clang clang --arch x86-64,x86-64-v2,x86-64-v4 --out .";
            text(shared::made_by(major, script))
        }
        "CUDA" => text(number.map_or_else(|| cuda_for(major), cuda).root.clone()),
        "RUNTIME" => {
            let script = "devrt build --clang clang --arch sm_80,sm_90 --out runtime";
            cuda_for(major);
            text(shared::made_by(major, script).join("runtime"))
        }
        "LIBRARIES" => text(need(toolchain::device_libraries(), "Debian's bitcode libraries")),
        "OMP" => text(libomp(major)),
        "UPSTREAM" => text(toolchain::device_runtime(&libomp(major), "sm_80")?),
        _ => return None,
    })
}

/// The full version of a clang.
pub(super) fn version(major: u32) -> String {
    let file = shared::made_by(major, "clang -dumpversion > version").join("version");
    std::fs::read_to_string(file).unwrap().trim().to_owned()
}

/// The compilers that tests name: the supported ones, and one that only serves as a mismatch.
fn majors() -> impl Iterator<Item = u32> {
    toolchain::supported().chain([16])
}

fn simulator() -> Simulator {
    Simulator::open().expect("the harness has built it")
}

fn llvm(major: u32) -> &'static Llvm {
    need(LLVMS.get(&major), &format!("clang {major}"))
}

fn cuda(major: u32) -> &'static Cuda {
    need(CUDAS.get(&major), &format!("CUDA {major}"))
}

fn cuda_for(clang: u32) -> &'static Cuda {
    cuda(if clang >= 22 { 13 } else { 12 })
}

fn libomp(major: u32) -> PathBuf {
    match major {
        NEWEST => llvm(major).prefix.join("lib"),
        _ => need(toolchain::libomp(major), &format!("Debian's libomp-{major}-dev")),
    }
}

fn text(path: PathBuf) -> String {
    path.into_os_string().into_string().expect("paths are UTF-8")
}
