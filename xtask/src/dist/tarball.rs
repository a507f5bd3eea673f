//! The tarballs. All have the same top folder, so unpacking several makes one installation.

use anyhow::Result;
use serde_json::Value;
use xshell::cmd;

use super::parts::{Kind, Part};
use super::{VERSION, Work, quietly, record};
use crate::paths;

/// The folder that every tarball unpacks into.
pub(super) fn top() -> String {
    format!("devrt-{VERSION}")
}

/// Writes one tarball of all the programs and one of each other part, and returns their records.
pub(super) fn write_all(work: &Work, parts: &[Part]) -> Result<Vec<Value>> {
    let is_program = |part: &&Part| !matches!(part.kind, Kind::Runtime { .. } | Kind::Database(_));
    let (programs, others): (Vec<_>, Vec<_>) = parts.iter().partition(is_program);
    let mut records = vec![write(work, &format!("{}-linux", std::env::consts::ARCH), &programs)?];
    for part in others {
        records.push(write(work, &part.kind.name(), &[part])?);
    }
    Ok(records)
}

fn write(work: &Work, suffix: &str, parts: &[&Part]) -> Result<Value> {
    let (sh, top) = (&work.sh, top());
    let (name, folder) = (format!("{top}-{suffix}.tar.gz"), work.path("tarballs").join(suffix));
    let prefix = folder.join(&top);
    work.gather(parts, &prefix)?;
    sh.copy_file(paths::root().join("LICENSE"), &prefix)?;
    work.normalize(&prefix)?;
    let file = work.release().join(&name);
    quietly(cmd!(
        sh,
        "tar --format=gnu --sort=name --owner=0 --group=0 --numeric-owner -I 'gzip -n'
             -C {folder} -cf {file} {top}"
    ))?;
    Ok(record(&name, parts))
}
