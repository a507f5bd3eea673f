use super::shared::Filter;
use crate::output::{self, Format};
use devrt_diagnostic::Result;
use devrt_store::bundled;
use devrt_store::entry::{Entry, Record};
use devrt_store::store::Store;
use devrt_target::Target;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// Show what the stores hold, in the order of the search
#[derive(clap::Args)]
pub(crate) struct List {
    #[command(flatten)]
    filter: Filter,
    /// Only this store
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
}

impl List {
    pub(crate) fn run(self, format: Format) -> Result<()> {
        let passes = self.filter.test()?;
        let stores = match &self.store {
            Some(folder) => vec![Store::existing(Some(folder))?],
            None => Store::all(),
        };
        let (mut text, mut reports) = (String::new(), Vec::new());
        for store in stores {
            let mut contents = store.contents();
            contents.entries.retain(|entry| passes(&entry.record.stamp));
            for folder in &contents.unreadable {
                eprintln!("{}", folder.warning());
            }
            let path = store.folder.display().to_string();
            text +=
                &output::section(&format!("{path} ({})", store.role), &matrix(&contents.entries));
            let entries: Vec<_> = contents.entries.iter().map(describe).collect();
            reports.push(json!({ "path": path, "role": store.role, "entries": entries }));
        }
        format.print(text, &json!({ "stores": reports }))
    }
}

/// An entry, for a JSON report.
fn describe(Entry { folder, record }: &Entry) -> serde_json::Value {
    let path = folder.to_string_lossy();
    json!({ "path": path, "origin": origin(record), "stamp": record.stamp, "ptxas": record.ptxas })
}

fn origin(record: &Record) -> &'static str {
    match &record.automatic {
        None => "installed",
        Some(recipe) if bundled::is_stale(recipe) => "stale",
        Some(_) => "automatic",
    }
}

/// A row for each version and compiler, with its targets.
pub(super) fn matrix(entries: &[Entry]) -> Vec<Vec<String>> {
    let mut rows: BTreeMap<_, BTreeSet<Target>> = BTreeMap::new();
    for Entry { record, .. } in entries {
        let stamp = &record.stamp;
        let row = (&stamp.name, &stamp.version, &stamp.variant, stamp.compiler.to_string());
        rows.entry((row, origin(record))).or_default().insert(stamp.target);
    }
    let rows = rows.into_iter().map(|(((name, version, variant, compiler), origin), targets)| {
        let variant = variant.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let targets = targets.into_iter().map(String::from).collect::<Vec<_>>().join(" ");
        vec![name.clone(), format!("{version}{variant}"), compiler, origin.to_owned(), targets]
    });
    rows.collect()
}
