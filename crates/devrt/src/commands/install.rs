use super::{build, shared};
use crate::output::{self, Format};
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_probe::{Kind, Node};
use devrt_store::build::Builder;
use devrt_store::entry::Draft;
use devrt_store::library::{self, Library, Piece};
use devrt_store::manifest::{self, Manifest, Name};
use devrt_store::select::Wanted;
use devrt_store::store::Store;
use devrt_store::{adopt, bundled, lookup};
use devrt_target::{Isa, Target};
use devrt_toolchain::clang::Clang;
use devrt_toolchain::cuda::Cuda;
use devrt_toolchain::files;
use devrt_toolchain::jobs::Jobs;
use devrt_worker::Pool;
use serde_json::json;
use std::path::{Path, PathBuf};

/// Add runtimes or libraries to a store, beside those that are there
#[derive(clap::Args)]
pub(crate) struct Install {
    /// A runtime.toml to build, what `devrt build` wrote, or a foreign runtime to adopt
    /// [default: the bundled OpenMP runtime]
    source: Option<PathBuf>,
    /// The compiler [default: clang, or else the newest clang-N]
    #[arg(long)]
    clang: Option<PathBuf>,
    /// The targets [default: this node's; of prebuilt files, all]
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// A variant from the manifest, such as `debug`
    #[arg(long)]
    variant: Option<String>,
    /// The CUDA toolkit [default: the first found that suits]
    #[arg(long, value_name = "DIR")]
    cuda_path: Option<PathBuf>,
    /// The store [default: DEVRT_HOME]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// The name for a foreign runtime [default: llvm]
    #[arg(long, value_parser = |name: &str| Name::try_from(name.to_owned()).map(|name| name.0))]
    name: Option<String>,
    /// The version for a foreign runtime [default: that of its LLVM]
    #[arg(long)]
    version: Option<semver::Version>,
}

impl Install {
    pub(crate) fn run(self, jobs: &Jobs, format: Format) -> Result<()> {
        let store = Store::writable(self.store.as_deref())?;
        let named = shared::targets(&self.arch)?;
        // Nothing is added until every target is ready.
        let drafts = match self.source.as_deref() {
            Some(path) if !is_manifest(path) => self.of_files(path, named, jobs)?,
            path => self.of_sources(path, named, jobs)?,
        };
        store.sweep();
        let (mut rows, mut entries) = (Vec::new(), Vec::new());
        for draft in &drafts {
            let ((folder, added), stamp) = (store.add(draft)?, &draft.record.stamp);
            let path = folder.display().to_string();
            entries.push(json!({ "outcome": added.to_string(), "stamp": stamp, "path": path }));
            rows.push(vec![added.to_string(), stamp.to_string(), path]);
        }
        format.print(output::table(&rows), &json!({ "entries": entries }))
    }

    fn of_sources(
        &self,
        path: Option<&Path>,
        named: Option<Vec<Target>>,
        jobs: &Jobs,
    ) -> Result<Vec<Draft>> {
        self.refuse_renaming()?;
        let sources = files::scratch_folder()?;
        let manifest = path.map_or_else(|| bundled::unpack(sources.path()), Manifest::read)?;
        let check = |target| if path.is_none() { bundled::check_target(target) } else { Ok(()) };
        let targets = match named {
            Some(targets) => targets.into_iter().map(|it| check(it).map(|()| it)).collect(),
            // The CPU needs no OpenMP runtime.
            None => of_this_node(manifest.kind == devrt_format::stamp::Kind::Library, check),
        }?;
        let clang = Clang::choose(self.clang.as_deref(), None)?;
        let cuda = Cuda::for_link(&clang, self.cuda_path.as_deref(), &targets)?;
        let (pool, variant) = (Pool::new(&clang)?, self.variant.as_deref());
        let builder = Builder { clang: &clang, pool: &pool, jobs, cuda: cuda.as_ref(), variant };
        build::all(builder, &manifest, &targets)?.into_iter().map(Draft::of_built).collect()
    }

    fn of_files(&self, path: &Path, named: Option<Vec<Target>>, jobs: &Jobs) -> Result<Vec<Draft>> {
        let (mut stamped, foreign): (Vec<Library>, Vec<Library>) =
            library::builds(library::read(path)?).into_iter().partition(|it| it.stamp().is_some());
        let nothing =
            |code, what: String| Diagnostic::new(code, format!("{} {what}", path.display()));
        if stamped.is_empty() && foreign.is_empty() {
            let what = format!("has no {} and no device code", manifest::FILE_NAME);
            return Err(nothing(Code::MissingRuntime, what).into());
        } else if stamped.is_empty() {
            return self.of_foreign(path, &foreign, named, jobs);
        }
        self.refuse_renaming()?;
        let clang = self.clang.as_deref().map(Clang::identify);
        let major = clang.transpose()?.map(|clang| clang.compiler.major());
        stamped.retain(|build| {
            build.stamp().is_some_and(|stamp| {
                major.is_none_or(|major| major == stamp.compiler.major())
                    && (self.variant.is_none() || self.variant == stamp.variant)
            })
        });
        if stamped.is_empty() {
            let what = "has no build by that compiler, or of that variant".to_owned();
            return Err(nothing(Code::MissingRuntime, what).into());
        }
        if let Some(named) = named {
            let target_of = |build: &Library| Some(build.stamp()?.target);
            let best = |target: Target| {
                let lacks = || nothing(Code::WrongTarget, format!("has no build for {target}"));
                target.best_of(stamped.iter().filter_map(target_of)).ok_or_else(lacks)
            };
            let best = named.into_iter().map(best).collect::<Result<Vec<Target>, _>>()?;
            stamped.retain(|build| target_of(build).is_some_and(|target| best.contains(&target)));
        }
        stamped.iter().filter_map(|build| Draft::of_library(build).transpose()).collect()
    }

    fn of_foreign(
        &self,
        path: &Path,
        builds: &[Library],
        named: Option<Vec<Target>>,
        jobs: &Jobs,
    ) -> Result<Vec<Draft>> {
        let first = builds.iter().flat_map(Library::pieces).next();
        let clang = Clang::choose(self.clang.as_deref(), first.and_then(Piece::major))?;
        let code_for = |target| {
            let wanted = Wanted { compiler: &clang.compiler, target, variant: None, cuda: None };
            lookup::runtime_at(path, wanted)?.library()
        };
        let targets = match (named, first.and_then(|piece| piece.target)) {
            (Some(targets), _) => targets,
            (None, Some(only)) if builds.len() == 1 => vec![only],
            (None, _) => of_this_node(false, |target| code_for(target).map(drop))?,
        };
        let (pool, variant) = (Pool::new(&clang)?, None);
        let builder = Builder { clang: &clang, pool: &pool, jobs, cuda: None, variant };
        let name = self.name.as_deref().unwrap_or("llvm");
        jobs.map(&targets, |&target| {
            adopt::adopt(builder, &code_for(target)?, target, name, self.version.as_ref())
        })
    }

    fn refuse_renaming(&self) -> Result<()> {
        if self.name.is_none() && self.version.is_none() {
            return Ok(());
        }
        let message = "--name and --version are only for a foreign runtime, which has no stamp";
        Err(Diagnostic::new(Code::Usage, message).into())
    }
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "toml") || path.join(manifest::FILE_NAME).is_file()
}

/// The targets of this node that pass `check`. It is an error only if none does.
fn of_this_node(with_cpu: bool, check: impl Fn(Target) -> Result<()>) -> Result<Vec<Target>> {
    let node = Node::probe()?;
    if !with_cpu {
        node.default_of(Kind::Gpu)?;
    }
    node.warnings().for_each(|warning| eprintln!("{warning}"));
    let (mut passed, mut failed) = (Vec::new(), Vec::new());
    for target in node.targets().into_iter().filter(|it| with_cpu || it.isa() != Isa::X86) {
        match check(target) {
            Ok(()) => passed.push(target),
            Err(error) => failed.push((target, error)),
        }
    }
    for (target, error) in failed {
        if passed.is_empty() {
            return Err(error);
        }
        eprintln!("note: {target} is left out: {}", error.diagnostics()[0].message);
    }
    Ok(passed)
}
