use crate::output::{self, Format};
use devrt_diagnostic::Result;
use devrt_format::stamp::Kind;
use devrt_probe::native;
use devrt_store::library;
use devrt_store::lookup::{self, Fallback, Lookup};
use devrt_store::query::Source;
use devrt_store::select::{Candidate, Wanted};
use devrt_store::store::Store;
use devrt_target::Isa;
use devrt_toolchain::clang::Clang;
use devrt_toolchain::cuda::Cuda;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Show the runtime or library that a link would take, and why each other candidate lost
#[derive(clap::Args)]
pub(crate) struct Which {
    /// A runtime or library, or a file or folder of them [default: as a link chooses its runtime]
    #[arg(value_name = "NAME[@VERSIONS]")]
    what: Option<PathBuf>,
    /// The compiler [default: clang, or else the newest clang-N]
    #[arg(long)]
    clang: Option<PathBuf>,
    /// The targets
    #[arg(long, value_name = "LIST", default_value = "native")]
    arch: Vec<String>,
    /// The variant, such as `debug`
    #[arg(long)]
    variant: Option<String>,
    /// The CUDA toolkit [default: the first found that suits]
    #[arg(long, value_name = "DIR")]
    cuda_path: Option<PathBuf>,
}

impl Which {
    pub(crate) fn run(self, format: Format) -> Result<ExitCode> {
        let targets = native::parse_list(&self.arch.join(","))?;
        let clang = Clang::choose(self.clang.as_deref(), None)?;
        let cuda = Cuda::for_link(&clang, self.cuda_path.as_deref(), &targets);
        // A node without CUDA can still look into its stores.
        let cuda = if self.cuda_path.is_some() { cuda? } else { cuda.unwrap_or_default() };

        let (mut text, mut selections, mut status) = (String::new(), Vec::new(), ExitCode::SUCCESS);
        let (compiler, variant) = (&clang.compiler, self.variant.as_deref());
        let is_library = self.what.as_deref().map(names_a_library).transpose()? == Some(true);
        for target in targets {
            let wanted = Wanted { compiler, target, variant, cuda: cuda.as_ref() };

            let found = match &self.what {
                Some(word) if is_library => lookup::library(word, wanted)?,
                word => lookup::runtime(word.as_deref(), wanted)?,
            };

            let outcome = match (&found.selection.chosen, &found.otherwise) {
                (Some(_), _) => "found",
                (None, Fallback::Build) => "a link builds the bundled runtime",
                (None, _) if !is_library && target.isa() == Isa::X86 => "the CPU needs no runtime",
                (None, otherwise) => {
                    if let Fallback::Refuse(refusal) = otherwise {
                        eprintln!("{refusal}");
                    }
                    status = ExitCode::FAILURE;
                    "nothing serves"
                }
            };
            text +=
                &output::section(&format!("{target} with {compiler}: {outcome}"), &rows(&found));
            let mut report = report(&found);
            report["target"] = json!(target);
            report["builds"] = json!(found.needs_build());

            selections.push(report);
        }
        format
            .print(text, &json!({ "compiler": compiler, "selections": selections }))
            .map(|()| status)
    }
}

fn names_a_library(word: &Path) -> Result<bool> {
    let kinds: Vec<Option<Kind>> = match Source::parse(word)? {
        Source::Path(path) => {
            library::read(&path)?.iter().map(|piece| Some(piece.stamp()?.kind)).collect()
        }
        Source::Stores(query) => (Store::all().iter().flat_map(|store| store.contents().entries))
            .filter(|entry| query.name.as_ref() == Some(&entry.record.stamp.name))
            .map(|entry| Some(entry.record.stamp.kind))
            .collect(),
    };
    Ok(!kinds.is_empty() && kinds.iter().all(|kind| *kind == Some(Kind::Library)))
}

/// Two lines for each candidate: what it is and how it fared, then where it is.
fn rows(found: &Lookup) -> Vec<Vec<String>> {
    let title = |candidate: &Candidate| match (candidate.stamp(), candidate.target()) {
        (Some(stamp), _) => stamp.to_string(),
        (None, Some(target)) => format!("unstamped code for {target}"),
        (None, None) => "unstamped code".to_owned(),
    };
    let chosen = found.selection.chosen.iter().map(|(winner, library)| {
        let remark = match winner.ptxas().filter(|_| library.machine_code.is_empty()) {
            Some(ptxas) => {
                format!(": its bitcode only, as this nvlink is older than ptxas {ptxas}")
            }
            None => String::new(),
        };
        ("chosen", title(winner) + &remark, winner.path())
    });
    let losers = found.selection.losers.iter();
    let losers =
        losers.map(|(loser, loss)| ("lost", format!("{}: {loss}", title(loser)), loser.path()));
    let unreadable = found.unreadable.iter().map(|it| ("lost", it.cause.clone(), &*it.folder));
    let lines = |(fate, what, path): (&str, String, &Path)| {
        [vec![fate.to_owned(), what], vec![String::new(), path.display().to_string()]]
    };
    chosen.chain(losers).chain(unreadable).flat_map(lines).collect()
}

fn report(found: &Lookup) -> Value {
    let chosen = found.selection.chosen.as_ref().map(|(winner, library)| {
        let mut files: Vec<_> =
            library.pieces().map(|piece| piece.path.to_string_lossy()).collect();
        files.dedup();
        json!({ "path": winner.path().to_string_lossy(), "stamp": winner.stamp(), "files": files })
    });
    let losers = found.selection.losers.iter().map(|(loser, loss)| {
        let (path, why) = (loser.path().to_string_lossy(), loss.to_string());
        json!({ "path": path, "stamp": loser.stamp(), "reason": loss.name(), "why": why })
    });
    let unreadable = found.unreadable.iter().map(|folder| {
        let path = folder.folder.to_string_lossy();
        json!({ "path": path, "stamp": null, "reason": "unreadable", "why": folder.cause })
    });
    json!({ "chosen": chosen, "losers": losers.chain(unreadable).collect::<Vec<_>>() })
}
