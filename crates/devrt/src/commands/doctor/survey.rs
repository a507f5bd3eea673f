//! What is installed, and which combinations work.
//!
//! Each verdict comes from the routine that a link uses for the same question. Nothing is built.

use super::fixes::{INSTALL_CUDA_12, INSTALL_CUDA_13, install_clang, install_libomptarget, quoted};
use devrt_abi::release::Release;
use devrt_diagnostic::{Error, Result};
use devrt_probe::{Kind, Node, State};
use devrt_store::entry::{Entry, Fault};
use devrt_store::lookup::{self, Lookup};
use devrt_store::select::Wanted;
use devrt_store::store::Store;
use devrt_target::{Features, Isa, Sm, Target};
use devrt_toolchain::clang::Clang;
use devrt_toolchain::cuda::{Cuda, Needs};
use devrt_toolchain::openmp::{self, Libomptarget};
use devrt_toolchain::{files, places};
use devrt_worker::Pool;
use serde::Serialize;
use std::path::{Path, PathBuf};

/// What is judged on a node without a GPU, which usually builds for others. Every toolkit knows it.
const SOME_GPU: Target = Target::Nvidia(Sm { number: 80, features: Features::Baseline });
const OLDEST_SM_IN_CUDA_13: u16 = 75;
#[derive(Serialize)]
pub(super) struct Survey {
    pub(super) compilers: Vec<Compiler>,
    pub(super) toolkits: Vec<Toolkit>,
    pub(super) stores: Vec<Shelf>,
    #[serde(flatten)]
    pub(super) node: Node,
    pub(super) combinations: Vec<Combination>,
    /// The problems that belong to none of the above.
    pub(super) problems: Vec<Problem>,
    pub(super) healthy: bool,
}

#[derive(Clone, Serialize)]
pub(super) struct Problem {
    pub(super) problem: String,
    /// A shell command.
    pub(super) fix: String,
}

#[derive(Default, Serialize)]
pub(super) struct Compiler {
    pub(super) path: String,
    pub(super) version: Option<String>,
    pub(super) libomptarget: Option<String>,
    pub(super) problems: Vec<Problem>,
    #[serde(skip)]
    clang: Option<Clang>,
}

#[derive(Serialize)]
pub(super) struct Toolkit {
    pub(super) path: String,
    pub(super) version: Option<String>,
    pub(super) problems: Vec<Problem>,
    #[serde(skip)]
    cuda: Option<Cuda>,
}

/// The state of a store.
#[derive(Serialize)]
pub(super) struct Shelf {
    pub(super) path: String,
    pub(super) role: &'static str,
    pub(super) variants: usize,
    #[serde(skip)]
    pub(super) entries: Vec<Entry>,
    pub(super) problems: Vec<Problem>,
}

#[derive(Serialize)]
pub(super) struct Combination {
    pub(super) target: Target,
    pub(super) clang: String,
    pub(super) cuda: Option<String>,
    pub(super) runtime: Option<String>,
    pub(super) works: bool,
    pub(super) problems: Vec<Problem>,
}

impl Problem {
    fn new(problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { problem: problem.into(), fix: fix.into() }
    }

    fn of(error: &Error, fix: impl Into<String>) -> Self {
        Self::new(&error.diagnostics()[0].message, fix)
    }
}

impl Survey {
    /// Judges the `named` targets, or else this node's.
    pub(super) fn take(named: Option<Vec<Target>>) -> Result<Self> {
        let node = Node::probe()?;
        let has_gpu = node.default_of(Kind::Gpu).is_ok();
        let example = (named.is_none() && !has_gpu).then_some(SOME_GPU);
        let required = named.unwrap_or_else(|| node.targets());
        let toolkit = |(root, cuda): (PathBuf, Result<Cuda>)| Toolkit {
            path: root.display().to_string(),
            version: cuda.as_ref().ok().map(|cuda| format!("CUDA {}", cuda.version)),
            problems: Vec::from_iter(
                cuda.as_ref().err().map(|error| Problem::of(error, INSTALL_CUDA_12)),
            ),
            cuda: cuda.ok(),
        };
        let mut survey = Self {
            compilers: Clang::programs().iter().map(|path| Compiler::at(path)).collect(),
            toolkits: Cuda::survey().map(toolkit).collect(),
            stores: Store::all().iter().map(Shelf::of).collect(),
            problems: driver_problems(&node),
            node,
            combinations: Vec::new(),
            healthy: false,
        };
        for &target in required.iter().chain(&example) {
            let compilers = survey.compilers.iter();
            let found = compilers.map(|compiler| survey.combine(compiler, target));
            survey.combinations.extend(found.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        }
        for name in ["CUDA_HOME", "CUDA_PATH"] {
            if let Some(folder) = places::variable(name).filter(|folder| !folder.is_dir()) {
                let problem = format!("{name} is {}, which is not a folder", folder.display());
                survey.problems.push(Problem::new(problem, format!("unset {name}")));
            }
        }
        if survey.combinations.is_empty() {
            survey
                .problems
                .push(Problem::new("there is no clang that devrt links for", install_clang()));
        }
        let works = |target: &Target| {
            survey.combinations.iter().any(|found| found.works && found.target == *target)
        };
        survey.healthy = required.iter().all(works)
            && survey.problems.is_empty()
            && survey.stores.iter().all(|store| store.problems.is_empty());
        Ok(survey)
    }

    /// One combination for each toolkit, or one alone if the target needs none or there is none.
    fn combine(&self, compiler: &Compiler, target: Target) -> Result<Vec<Combination>> {
        let Some(clang) = &compiler.clang else { return Ok(Vec::new()) };
        let (release, mut common) = (clang.release()?, compiler.problems.clone());
        if !clang.targets(target.isa())?.into_iter().any(|it| it.processor() == target.processor())
        {
            let problem = format!("{} does not know {target}", clang.compiler);
            common.push(Problem::new(problem, install_clang()));
        }
        if let (Isa::Amdgcn, Err(error)) = (target.isa(), clang.tool("ld.lld")) {
            common.push(Problem::of(&error, format!("sudo apt install lld-{}", release.major)));
        }
        let toolkits = self.toolkits.iter().filter_map(|toolkit| toolkit.cuda.as_ref());
        let mut toolkits: Vec<Option<&Cuda>> =
            toolkits.filter(|_| target.isa() == Isa::Nvptx).map(Some).collect();
        if toolkits.is_empty() {
            toolkits.push(None);
        }
        let combination = |cuda: Option<&Cuda>| {
            let mut problems = common.clone();
            problems.extend(self.toolkit_problem(cuda, release, target));
            let wanted = Wanted { compiler: &clang.compiler, target, variant: None, cuda };
            let runtime = runtime(compiler, wanted).map_err(|problem| problems.push(problem)).ok();
            let (clang, works) = (compiler.path.clone(), problems.is_empty());
            let cuda = cuda.map(Cuda::to_string);
            Combination { target, clang, cuda, runtime, works, problems }
        };
        Ok(toolkits.into_iter().map(combination).collect())
    }

    fn toolkit_problem(
        &self,
        cuda: Option<&Cuda>,
        release: &'static Release,
        target: Target,
    ) -> Option<Problem> {
        let Target::Nvidia(sm) = target else { return None };
        let working = self.node.drivers.iter().find(|driver| driver.state == State::Working);
        let driver = working.and_then(|driver| driver.cuda).map_or(u64::MAX, |(major, _)| major);
        let targets = [target];
        let needs = Needs::of_link(release, &targets);
        let objection = |cuda: &Cuda| {
            let too_new = || format!("{cuda} is too new for this node's driver, of CUDA {driver}");
            let refusal = cuda.objection(needs).map(|refusal| refusal.message);
            refusal.or_else(|| (cuda.version.major > driver).then(too_new))
        };
        let problem = cuda.map_or(Some("there is no CUDA toolkit".to_owned()), objection)?;
        let mut others = self.toolkits.iter().filter_map(|toolkit| toolkit.cuda.as_ref());
        let can_use_13 = sm.number >= OLDEST_SM_IN_CUDA_13
            && driver >= 13
            && release.loads_cubins_of(&semver::Version::new(13, 0, 0));
        let fix = match others.find(|other| objection(other).is_none()) {
            Some(other) => format!("export CUDA_HOME={}", quoted(&other.root)),
            None if can_use_13 => INSTALL_CUDA_13.to_owned(),
            None => INSTALL_CUDA_12.to_owned(),
        };
        Some(Problem::new(problem, fix))
    }
}

impl Compiler {
    fn at(path: &Path) -> Self {
        let mut compiler = Self { path: path.display().to_string(), ..Self::default() };
        let mut check = |outcome: Result<()>, fix: String| {
            compiler.problems.extend(outcome.err().map(|error| Problem::of(&error, fix)));
        };
        let clang = match Clang::identify(path) {
            Ok(clang) => clang,
            Err(error) => {
                check(Err(error), install_clang());
                return compiler;
            }
        };
        let major = clang.compiler.major();
        let libomptarget = Libomptarget::of(&clang);
        check(libomptarget.clone().map(drop), install_libomptarget(major));
        let feature = format!("--no-default-features --features llvm{major}");
        check(
            Pool::new(&clang).and_then(|pool| pool.check()),
            format!("cargo install --path crates/llvm {feature}  # in devrt's sources"),
        );
        if libomptarget.is_ok() && openmp::include_folder(&clang).is_none() {
            let problem = format!("there is no omp.h for clang {major}");
            compiler.problems.push(Problem::new(problem, install_libomptarget(major)));
        }
        compiler.version = Some(clang.compiler.to_string());
        compiler.libomptarget = libomptarget.ok().map(|found| found.path.display().to_string());
        Self { clang: Some(clang), ..compiler }
    }
}

impl Shelf {
    fn of(store: &Store) -> Self {
        let (contents, folder) = (store.contents(), quoted(&store.folder));
        let prune = format!("devrt remove --stale --store {folder}");
        let about = |path: &Path, cause: &str, fix: &str| {
            Problem::new(format!("{}: {cause}", path.display()), fix)
        };
        let records = contents.unreadable.iter().filter_map(|it| match it.fault {
            Fault::Damaged => Some(about(&it.folder, &it.cause, &prune)),
            Fault::Inaccessible => {
                Some(about(&it.folder, &it.cause, &format!("chmod -R a+rX {folder}")))
            }
            Fault::Newer => None,
        });
        let damaged = |it: &Entry| Some(about(&it.folder, &it.load().err()?, &prune));
        let mut problems: Vec<Problem> =
            records.chain(contents.entries.iter().filter_map(damaged)).collect();

        let is_bitcode = |path: &PathBuf| path.extension().is_some_and(|it| it == "bc");
        if contents.entries.is_empty() && files::children(&store.folder).iter().any(is_bitcode) {
            let fix = format!("devrt install {folder} --store {folder}");
            problems.push(about(
                &store.folder,
                "its files are not installed, so no link finds them",
                &fix,
            ));
        } else if store.role == "DEVRT_PATH" && !store.folder.exists() {
            problems.push(about(&store.folder, "it does not exist", &format!("mkdir -p {folder}")));
        }
        let (path, variants) = (store.folder.display().to_string(), contents.entries.len());
        Self { path, role: store.role, variants, problems, entries: contents.entries }
    }
}

/// The runtime that a link would take.
fn runtime(compiler: &Compiler, wanted: Wanted<'_>) -> Result<String, Problem> {
    let Wanted { target, .. } = wanted;
    // LLVM's own runtime is installed beside libomptarget.
    let folder = compiler.libomptarget.as_deref().and_then(|path| Path::new(path).parent());
    let serves =
        |folder: &&Path| lookup::runtime_at(folder, wanted).and_then(Lookup::library).is_ok();
    let options = format!("--clang {} --arch {target}", quoted(compiler.path.as_ref()));
    let fix = || match (places::variable("DEVRT_RUNTIME"), folder.filter(serves)) {
        (Some(_), _) => "unset DEVRT_RUNTIME".to_owned(),
        (None, Some(folder)) => format!("devrt install {} {options}", quoted(folder)),
        (None, None) => format!(
            "devrt install FILE {options}  # the device runtime from a build of LLVM {}",
            wanted.compiler.major()
        ),
    };
    let found = lookup::runtime(None, wanted).map_err(|error| Problem::of(&error, fix()))?;
    match &found.selection.chosen {
        Some((winner, _)) => Ok(match winner.stamp() {
            Some(stamp) => format!("{} {} for {}", stamp.name, stamp.version, stamp.target),
            None => winner.path().display().to_string(),
        }),
        None if found.needs_build() => Ok("the bundled runtime, built by the first link".into()),
        None if target.isa() == Isa::X86 => Ok("the host's libomp".into()),
        None => Err(match found.library() {
            Err(error) => Problem::of(&error, fix()),
            Ok(_) => Problem::new(format!("no store has a runtime for {target}"), fix()),
        }),
    }
}

fn driver_problems(node: &Node) -> Vec<Problem> {
    let sound = node.drivers.iter().find(|it| it.name == "cuda" && it.state == State::Working);
    // A program loads only the first that it finds.
    let fix = match sound.map(|driver| Path::new(&driver.path).parent().unwrap_or(Path::new(""))) {
        Some(folder) if folder.is_absolute() => {
            format!("export LD_LIBRARY_PATH={}:$LD_LIBRARY_PATH", quoted(folder))
        }
        Some(_) => "unset LD_LIBRARY_PATH".to_owned(),
        None => "nvidia-smi || sudo apt install --reinstall nvidia-driver".to_owned(),
    };
    node.warnings().map(|warning| Problem::new(warning.message, &fix)).collect()
}
