//! Gathers the rows' products into files, and brings the output folder up to date.

use crate::compile::{Compiler, Product, Task};
use crate::table::Row;
use crate::{Form, header};
use devrt_db_format::database;
use devrt_db_format::kernel::{Build, Kernel};
use devrt_diagnostic::{IoContext, Result};
use devrt_target::{Isa, Target};
use devrt_toolchain::files;
use devrt_toolchain::key::Key;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path};

const HEADER: &str = "lto_database.hpp.inc";
/// Lists the other files, for build systems and so that the next build can remove the stale ones.
const INDEX: &str = "lto_database.json";
const INDEX_FORMAT: u32 = 1;

/// Each output's content, by its path in the folder.
type Files = BTreeMap<String, Vec<u8>>;

/// The products that go into one file.
type Parts<'a> = Vec<(&'a Task<'a>, &'a [u8])>;

pub(crate) fn gather(
    compiler: &Compiler<'_>,
    tasks: &[Task<'_>],
    products: &[Product],
) -> Result<Files> {
    let manifest = compiler.manifest;
    let (mut files, mut groups) = (Files::new(), BTreeMap::<String, Parts<'_>>::new());
    for (task, product) in tasks.iter().zip(products) {
        let Task { row: Row { function, .. }, target, form } = task;
        let name = match form {
            Form::Database => build_of(compiler, *target).file_name(),
            Form::Bitcode => format!("{}-{target}.bc", manifest.code.name),
            Form::Ltoir => {
                files.insert(format!("{target}/{function}.ltoir"), product.bytes.clone());
                format!("{function}.fatbin")
            }
        };
        groups.entry(name).or_default().push((task, &product.bytes));
    }
    let groups: Vec<(String, Parts<'_>)> = groups.into_iter().collect();
    files.extend(compiler.builder.jobs.map(&groups, |(name, parts)| {
        let key = parts.iter().fold(Key::of(name), |key, (task, bytes)| {
            key.and(format!("{:?} {}", build_of(compiler, task.target), task.row.configuration))
                .and(bytes)
        });
        let joined = compiler.cached(key, || Ok((join(compiler, parts)?, String::new())))?;
        Ok((name.clone(), joined.bytes))
    })?);

    let cuda = compiler.nvcc.as_ref().map(|nvcc| &nvcc.cuda.version);
    let linkable = tasks.iter().filter(|task| task.form != Form::Database);
    let mut rows: Vec<&Row> = linkable.map(|task| task.row).collect();
    rows.dedup_by_key(|row| &row.function);
    if !rows.is_empty() {
        files.insert(HEADER.to_owned(), header::text(manifest, &rows, cuda).into_bytes());
    }
    let index = json!({
        "format": INDEX_FORMAT,
        "name": &*manifest.code.name,
        "source": manifest.source_hash,
        "compiler": compiler.builder.clang.compiler.version,
        "cuda": compiler.builder.cuda.map(|cuda| &cuda.version),
        "targets": tasks.iter().map(|task| task.target).collect::<BTreeSet<_>>(),
        "files": files.keys().collect::<Vec<_>>(),
    });
    files.insert(INDEX.to_owned(), format!("{index:#}\n").into_bytes());
    Ok(files)
}

fn build_of(compiler: &Compiler<'_>, target: Target) -> Build {
    let cuda = compiler.builder.cuda.filter(|_| target.isa() == Isa::Nvptx);
    Build {
        name: compiler.manifest.code.name.to_string(),
        source: compiler.manifest.source_hash.clone(),
        target,
        compiler: compiler.builder.clang.compiler.version.clone(),
        cuda: cuda.map(|cuda| cuda.version.clone()),
    }
}

/// Makes one file of products of one form.
fn join(compiler: &Compiler<'_>, parts: &Parts<'_>) -> Result<Vec<u8>> {
    let &Task { target, form, .. } = parts[0].0;
    match (form, &compiler.nvcc) {
        (Form::Ltoir, Some(nvcc)) => nvcc
            .fatbin(&parts.iter().map(|&(task, bytes)| (task.target, bytes)).collect::<Vec<_>>()),
        (Form::Database, _) => {
            let kernels = parts.iter().map(|(task, bytes)| Kernel {
                build: build_of(compiler, target),
                configuration: task.row.configuration.to_string(),
                image: bytes.to_vec(),
            });
            database::encode(&kernels.collect::<Vec<_>>())
        }
        _ => {
            let folder = files::scratch_folder()?;
            let scratch = folder.path();
            let (mut modules, mut source) = (Vec::new(), Key::of(&compiler.manifest.source_hash));
            for (number, (task, bytes)) in parts.iter().enumerate() {
                modules.push(scratch.join(format!("{number}.bc")));
                files::write(&modules[number], bytes)?;
                source = source.and(&task.row.function);
            }
            let merged = scratch.join("merged.bc");
            files::write(
                &merged,
                compiler.builder.pool.merge(modules, &compiler.manifest.code.name)?,
            )?;
            compiler.stamped(&merged, target, source.hex(16))
        }
    }
}

/// Writes the files that differ, so that the others keep their times, and removes those of the
/// last build that this one lacks. Nothing else in the folder is touched.
pub(crate) fn write(folder: &Path, outputs: &Files) -> Result<()> {
    let index = files::read(&folder.join(INDEX)).ok();
    let index: Value =
        index.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
    let earlier = index["files"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let is_inside =
        |name: &&str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    for name in earlier.filter(is_inside).filter(|name| !outputs.contains_key(*name)) {
        match fs::remove_file(folder.join(name)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            removed => removed.cannot("remove", folder.join(name))?,
        }
        // A target's folder goes with its last file.
        let _ = name.rsplit_once('/').map(|(parent, _)| fs::remove_dir(folder.join(parent)));
    }
    // The index goes first, so that even an interrupted build leaves no file that it does not list.
    let mut outputs: Vec<_> = outputs.iter().collect();
    outputs.sort_by_key(|(name, _)| *name != INDEX);
    for (name, bytes) in outputs {
        let path = folder.join(name);
        if !files::read(&path).is_ok_and(|old| *old == **bytes) {
            files::write_atomically(&path, bytes)?;
        }
    }
    Ok(())
}
