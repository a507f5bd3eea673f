//! Keeps apart different kernels that have one name.
//!
//! A kernel is named after its file, function and line, and linkers merge those of one name. But a
//! `static` function is a different one in each object, and so is its kernel: one source is often
//! compiled for two precisions. So each later object gets another name for it, in a copy that the
//! host linker reads in place of the original.

use crate::host::line::Line;
use crate::inputs::Input;
use devrt_diagnostic::{IoContext, Result};
use devrt_format::kernel::{self, Name};
use devrt_format::{FileKind, archive};
use devrt_toolchain::files::{self, Bytes, Member};
use devrt_toolchain::key::Key;
use devrt_worker::Pool;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

/// Renames the kernels of `inputs` that need it, and puts copies of their files on the line.
/// Returns each copy, with the file that it stands for.
pub(crate) fn separate(
    inputs: &mut [Input],
    line: &mut Line,
    pool: &Pool,
    scratch: &Path,
) -> Result<Vec<(PathBuf, PathBuf)>> {
    let mut taken: HashSet<String> = HashSet::new();
    // For each file, the new content of some of its members.
    let mut changes: BTreeMap<PathBuf, BTreeMap<usize, Bytes>> = BTreeMap::new();
    for input in inputs {
        let renames = new_names(&input.entries, &mut taken);
        // What a linker script names cannot be replaced. The device link refuses its kernels.
        if !renames.is_empty() && !input.is_from_script {
            input.replace_content(renamed(&input.member, renames, pool, scratch)?)?;
            let members = changes.entry(input.path.clone()).or_default();
            members.insert(input.position, input.member.bytes.clone());
        }
    }
    let mut copies = Vec::new();
    for (number, (original, members)) in changes.into_iter().enumerate() {
        // It keeps its name, by which `--exclude-libs` and scripts know it.
        let copy =
            scratch.join(format!("copy{number}")).join(original.file_name().unwrap_or_default());
        files::write_atomically(&copy, &changed(&original, &members)?)?;
        let mut operands = line.operands();
        operands.retain(|operand| !operand.is_from_script && files::same(&operand.path, &original));
        for operand in operands {
            line.splice(operand.word..operand.word + 1, [&copy]);
        }
        copies.push((copy, original));
    }
    Ok(copies)
}

/// A free name of the same length for each of `entries` that is `taken`. All are taken afterwards.
fn new_names(entries: &[String], taken: &mut HashSet<String>) -> Vec<(String, String)> {
    let mut clashes = Vec::new();
    for entry in entries {
        let Some(name) = Name::parse(entry).filter(|name| !name.has_one_definition()) else {
            continue;
        };
        if !taken.insert(entry.clone()) {
            clashes.push((entry, name.file));
        }
    }
    let mut renames = Vec::new();
    for (entry, file) in clashes {
        let mut free = entry.clone();
        while !taken.insert(free.clone()) {
            let seed = Key::of(&free).and(taken.len().to_le_bytes());
            free = entry.replacen(file, &other_digits(file, seed), 1);
        }
        renames.push((entry.clone(), free));
    }
    // `_l12` must be replaced before `_l1`.
    renames.sort_by_key(|(old, _)| std::cmp::Reverse(old.len()));
    renames
}

/// `<device>_<inode>` of a file that does not exist, in as many digits.
fn other_digits(file: &str, seed: Key) -> String {
    let digits = seed.hex(64);
    file.chars()
        .zip(digits.chars().cycle())
        .map(|(old, new)| if old == '_' { old } else { new })
        .collect()
}

/// An object with its kernels renamed, on the host and in its device code.
fn renamed(
    member: &Member,
    renames: Vec<(String, String)>,
    pool: &Pool,
    scratch: &Path,
) -> Result<Bytes> {
    // Under host LTO, strings do not lie on byte boundaries.
    if FileKind::of(&member.bytes) == FileKind::Bitcode {
        let path = scratch.join("homonyms.bc");
        files::write(&path, &*member.bytes)?;
        return pool.rename(path, renames, &member.label).map(Bytes::new);
    }
    let mut bytes = member.bytes.to_vec();
    renames.iter().for_each(|(old, new)| kernel::rename(&mut bytes, old, new));
    // A fat object also has bitcode, with the old names. Under another name no linker takes that.
    kernel::rename(&mut bytes, ".llvm.lto\0", ".llvm.old\0");
    Ok(Bytes::new(bytes))
}

/// The object or archive at `path`, with new content for the members at some positions.
fn changed(path: &Path, new: &BTreeMap<usize, Bytes>) -> Result<Vec<u8>> {
    let members = files::members(path, &files::read(path)?)?;
    let content =
        |position: usize| -> &[u8] { new.get(&position).unwrap_or(&members[position].bytes) };
    let named = members.iter().enumerate().map(|(position, member)| {
        Some((files::name(member.name.as_ref()?.as_ref()), content(position)))
    });
    match named.collect::<Option<Vec<_>>>() {
        Some(members) => archive::write(&members).cannot("copy", path),
        None => Ok(content(0).to_vec()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_kernels_that_may_differ_get_new_names() {
        let functions = [
            "scale",
            "_ZL5scalePf",
            "_ZN2nsL5scaleEv",
            "_ZN12_GLOBAL__N_11fEv",
            "_Zml1VS_",
            "_ZN2nsmlENS_1VES0_",
            "_Z5scaleIfEvPT_",
            "_ZN1FclEv",
            "_ZNK1VmlES_",
        ];
        let entries = functions.map(|function| format!("{}3a_1f_{function}_l7", kernel::PREFIX));
        let (mut taken, mut seen) = (HashSet::new(), HashSet::new());
        assert!(new_names(&entries, &mut taken).is_empty());
        for _ in 0..1000 {
            let renames = new_names(&entries, &mut taken);
            assert_eq!(renames.len(), 6);
            for (old, new) in renames {
                assert!(old.len() == new.len() && Name::parse(&new).is_some() && seen.insert(new));
            }
        }
    }
}
