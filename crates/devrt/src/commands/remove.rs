use super::shared::Filter;
use crate::output::{self, Format};
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_store::bundled;
use devrt_store::entry::{Entry, Fault};
use devrt_store::store::Store;
use serde_json::json;
use std::path::PathBuf;

/// Remove runtimes or libraries from one store
#[derive(clap::Args)]
pub(crate) struct Remove {
    #[command(flatten)]
    filter: Filter,
    /// Only damaged entries, and what links built from the sources in another devrt
    #[arg(long)]
    stale: bool,
    /// Every entry
    #[arg(long, conflicts_with_all = ["query", "clang", "arch", "variant", "stale"])]
    all: bool,
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
    /// The store [default: DEVRT_HOME]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
}

impl Remove {
    pub(crate) fn run(self, format: Format) -> Result<()> {
        let unfiltered = self.filter == Filter::default();
        if unfiltered && !self.stale && !self.all {
            return Err(Diagnostic::new(Code::Usage, "nothing is named to remove")
                .help("give a name, --clang, --arch, --variant, --stale or --all")
                .into());
        }
        let (store, passes) = (Store::existing(self.store.as_deref())?, self.filter.test()?);
        let contents = store.contents();
        let is_stale = |entry: &Entry| {
            entry.record.automatic.as_ref().is_some_and(bundled::is_stale) || entry.load().is_err()
        };
        let entries = (contents.entries.into_iter())
            .filter(|entry| passes(&entry.record.stamp) && (!self.stale || is_stale(entry)))
            .map(|entry| (entry.record.stamp.to_string(), entry.folder));
        let unreadable = (contents.unreadable.into_iter())
            .filter(|folder| unfiltered && (self.all || folder.fault == Fault::Damaged))
            .map(|folder| ("an unreadable entry".to_owned(), folder.folder));
        let doomed: Vec<(String, PathBuf)> = entries.chain(unreadable).collect();

        if !self.dry_run {
            doomed.iter().try_for_each(|(_, folder)| store.remove(folder))?;
            store.sweep();
        }
        let verb = if self.dry_run { "would remove" } else { "removed" };
        let paths: Vec<String> =
            doomed.iter().map(|(_, path)| path.display().to_string()).collect();
        let row = |((what, _), path): ((String, _), &String)| vec![verb.into(), what, path.clone()];
        let rows: Vec<Vec<String>> = doomed.into_iter().zip(&paths).map(row).collect();
        let nothing = format!("nothing in {} matches", store.folder.display());
        let text = if rows.is_empty() { nothing } else { output::table(&rows) };
        format.print(text, &json!({ "dry_run": self.dry_run, "removed": paths }))
    }
}
