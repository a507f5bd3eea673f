use super::shared;
use crate::output::Format;
use devrt_diagnostic::Result;
use devrt_store::build::{self, Builder, Built};
use devrt_store::bundled;
use devrt_store::manifest::Manifest;
use devrt_target::Target;
use devrt_toolchain::clang::Clang;
use devrt_toolchain::cuda::{Cuda, Needs};
use devrt_toolchain::files;
use devrt_toolchain::jobs::Jobs;
use devrt_worker::Pool;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// Build stamped bitcode and a static archive for each target
#[derive(clap::Args)]
pub(crate) struct Build {
    /// A runtime.toml or its folder [default: the bundled OpenMP runtime]
    manifest: Option<PathBuf>,
    /// The compiler [default: clang, or else the newest clang-N]
    #[arg(long)]
    clang: Option<PathBuf>,
    /// The targets [default: each from sm_60 up that clang and ptxas know]
    #[arg(long, value_name = "LIST")]
    arch: Vec<String>,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A variant from the manifest, such as `debug`
    #[arg(long)]
    variant: Option<String>,
    /// The CUDA toolkit [default: the first found that suits]
    #[arg(long, value_name = "DIR")]
    cuda_path: Option<PathBuf>,
}

impl Build {
    pub(crate) fn run(self, jobs: &Jobs, format: Format) -> Result<()> {
        let named = shared::targets(&self.arch)?;
        let sources = files::scratch_folder()?;
        let manifest = self
            .manifest
            .as_deref()
            .map_or_else(|| bundled::unpack(sources.path()), Manifest::read)?;
        if self.manifest.is_none() {
            named.iter().flatten().try_for_each(|&target| bundled::check_target(target))?;
        }
        let clang = Clang::choose(self.clang.as_deref(), None)?;
        let (targets, cuda) = match named {
            Some(targets) => {
                let cuda = Cuda::for_link(&clang, self.cuda_path.as_deref(), &targets)?;
                (targets, cuda)
            }
            None => {
                let needs = Needs::of_link(clang.release()?, &[]);
                let cuda = Cuda::select(self.cuda_path.as_deref(), needs)?;
                (build::default_targets(&clang, &cuda)?, Some(cuda))
            }
        };
        let pool = Pool::new(&clang)?;
        let builder = Builder {
            clang: &clang,
            pool: &pool,
            jobs,
            cuda: cuda.as_ref(),
            variant: self.variant.as_deref(),
        };
        // Nothing is written until every target has built.
        let built = all(builder, &manifest, &targets)?;
        let paths =
            built.iter().map(|built| built.write(&self.out)).collect::<Result<Vec<_>>>()?.concat();
        let lines: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
        format.print(lines.join("\n"), &serde_json::json!({ "files": lines, "stamps": built.iter().map(|built| &built.stamp).collect::<Vec<_>>() }))
    }
}

/// Builds for each target, and prints each distinct set of the compiler's warnings.
pub(super) fn all(
    builder: Builder<'_>,
    manifest: &Manifest,
    targets: &[Target],
) -> Result<Vec<Built>> {
    let built = builder.jobs.map(targets, |&target| builder.build(manifest, target))?;
    let messages: BTreeSet<&String> = built.iter().map(|built| &built.messages).collect();
    messages.into_iter().for_each(|messages| eprint!("{messages}"));
    Ok(built)
}
