//! Compares the source-level types that two builds have recorded.
//!
//! Types are paired by where they are used and not by name, so a rename is no change, and a
//! parameter that now points to another struct is one.

use crate::baseline::Build;
use crate::change::Change;
use devrt_abi::digest::Audience;
use devrt_abi::notes::{Record, names_in, shape_of};
use devrt_diagnostic::{Code, Diagnostic, list};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

const CONSEQUENCE: &str = "it links as before, and each side then misreads the other's data";

type Pair<'a> = (&'a str, &'a str);

/// Compares the types of `symbols`, which both builds have and which all face `audience`.
pub(crate) fn compare(
    old: &Build,
    new: &Build,
    symbols: &[&str],
    audience: Audience,
) -> Vec<Change> {
    let mut changes = Vec::new();
    // For each pair of records, some of the symbols that lead to it.
    let mut users: BTreeMap<Pair<'_>, BTreeSet<&str>> = BTreeMap::new();
    for &name in symbols {
        let (before, after) = (&old.symbols[name], &new.symbols[name]);
        for (position, (was, is)) in before.declared.iter().zip(&after.declared).enumerate() {
            let Some(records) = paired(was, is) else {
                let what = match position {
                    _ if before.function.is_none() => name.to_owned(),
                    0 => format!("the result of {name}"),
                    _ => format!("parameter {position} of {name}"),
                };
                let message = format!("{what} was `{was}`, and is now `{is}`");
                changes.push(Change::of(
                    name,
                    Diagnostic::new(Code::TypeChanged, message).note(CONSEQUENCE),
                ));
                continue;
            };
            for pair in records {
                users.entry(pair).or_default().insert(name);
            }
        }
    }
    let mut pending: Vec<Pair<'_>> = users.keys().copied().collect();
    // Real types pair one to one. The limit keeps a contrived baseline from pairing all with all.
    let limit = users.len() + 16 * (old.types.len() + new.types.len());
    while let Some(pair) = pending.pop() {
        let Some((before, after)) = old.types.get(pair.0).zip(new.types.get(pair.1)) else {
            continue;
        };
        let (differences, inner) = differences(before, after);
        let through = users[&pair].clone();
        for pair in inner {
            if users.len() >= limit {
                let message =
                    format!("the types around {} pair up in too many ways to compare", pair.0);
                return vec![Change::new(pair.0, Code::NotChecked, message)];
            }
            users.entry(pair).or_insert_with(|| {
                pending.push(pair);
                through.clone()
            });
        }
        if !differences.is_empty() {
            let found =
                Diagnostic::new(Code::TypeChanged, format!("the layout of {} has changed", pair.0));
            let found = differences.into_iter().fold(found, Diagnostic::note);
            let found =
                found.note(format!("it is reached from {}", list(through))).note(CONSEQUENCE);
            changes.push(Change::of(pair.0, found));
        }
    }
    changes.into_iter().map(|change| change.facing(audience)).collect()
}

/// The records that two spelled types have in the same places, or `None` if they differ otherwise.
fn paired<'a>(was: &'a str, is: &'a str) -> Option<Vec<Pair<'a>>> {
    // An untyped pointer promises nothing, so it agrees with any other.
    if [was, is].contains(&"*void") && was.starts_with('*') && is.starts_with('*') {
        return Some(Vec::new());
    }
    shape_of(was).eq(shape_of(is)).then(|| names_in(was).zip(names_in(is)).collect())
}

/// How two records differ, and the pairs of records in their fields.
fn differences<'a>(old: &'a Record, new: &'a Record) -> (Vec<String>, Vec<Pair<'a>>) {
    let (mut found, mut inner) = (Vec::new(), Vec::new());
    let Some((was, is)) = old.size.zip(new.size) else { return (found, inner) };
    if was != is {
        found.push(format!("it was {was} bytes, and is now {is}"));
    }
    if old.align != new.align {
        let [was, is] = [old.align, new.align].map(|align| {
            align.map_or("like its fields".to_owned(), |bytes| format!("to {bytes} bytes"))
        });
        found.push(format!("it was aligned {was}, and is now aligned {is}"));
    }
    let old_names: HashSet<&str> = old.fields.iter().map(|(name, ..)| name.as_str()).collect();
    let by_name: HashMap<&str, _> =
        new.fields.iter().map(|field| (field.0.as_str(), field)).collect();
    let mut strangers: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for field in new.fields.iter().rev().filter(|(name, ..)| !old_names.contains(name.as_str())) {
        strangers.entry(&field.1).or_default().push(field);
    }
    for (name, offset, spelled) in &old.fields {
        // A field with a new name in an old one's place is that field, renamed.
        let renamed = || strangers.get_mut(offset.as_str())?.pop();
        let Some((_, new_offset, new_spelled)) =
            by_name.get(name.as_str()).copied().or_else(renamed)
        else {
            found.push(format!("{name}, at offset {offset}, is gone"));
            continue;
        };
        if offset != new_offset {
            found.push(format!("{name} has moved from offset {offset} to {new_offset}"));
        }
        match paired(spelled, new_spelled) {
            Some(pairs) => inner.extend(pairs),
            None => found.push(format!("{name} was `{spelled}`, and is now `{new_spelled}`")),
        }
    }
    // Old callers leave padding unset, so even a field that fits there is a break. Another view of
    // bytes that they do set, as in a union, is not.
    let old_offsets: HashSet<&str> =
        old.fields.iter().map(|(_, offset, _)| offset.as_str()).collect();
    let added = strangers
        .values()
        .flatten()
        .filter(|(_, offset, _)| !old_offsets.contains(offset.as_str()));
    found.extend(added.map(|(name, offset, _)| format!("{name} is new, at offset {offset}")));

    let values: HashMap<&String, &String> =
        new.values.iter().map(|(name, value)| (name, value)).collect();
    let old_labels: HashSet<&String> = old.values.iter().map(|(name, _)| name).collect();
    let relabelled: HashSet<&String> = new
        .values
        .iter()
        .filter(|(name, _)| !old_labels.contains(name))
        .map(|(_, value)| value)
        .collect();
    for (name, value) in &old.values {
        match values.get(name) {
            Some(&now) if now != value => {
                found.push(format!("{name} was {value}, and is now {now}"))
            }
            None if !relabelled.contains(value) => {
                found.push(format!("{name}, which was {value}, is gone"))
            }
            _ => {}
        }
    }
    (found, inner)
}
