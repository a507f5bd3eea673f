//! Compiles a table of configurations to kernels that can be linked or loaded.
//!
//! 1. [`table`] reads the rows.
//! 2. `compile` makes each form of each row for each target, in parallel and through the cache.
//! 3. `outputs` gathers those into one folder, with the `header` that names them.
//!
//! The output depends on the set of rows, the sources and the tools, and on nothing else.

mod compile;
mod header;
mod nvcc;
mod outputs;
pub mod table;

use compile::{Compiler, Task};
use devrt_db_format::manifest::Manifest;
use devrt_device::report::Report;
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_store::build::{Builder, default_targets};
use devrt_target::{Isa, Target};
use devrt_toolchain::clang::Clang;
use devrt_toolchain::cuda::Cuda;
use devrt_toolchain::jobs::Jobs;
use devrt_worker::Pool;
use nvcc::Nvcc;
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use table::Table;

/// What to make of each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// An image with an entry point, in a database, to load.
    Database,
    /// A device function in stamped bitcode, for devrt to inline.
    Bitcode,
    /// A device function in LTO-IR and in a fatbin, for nvcc to inline.
    Ltoir,
}

/// A build.
pub struct Request<'a> {
    /// The folder to write to.
    pub out: &'a Path,
    /// The CSV file.
    pub table: &'a Path,
    /// The kernels' manifest.
    pub manifest: &'a Manifest,
    /// The targets. By default, each NVIDIA one that the tools know.
    pub targets: Option<&'a [Target]>,
    /// The forms. By default, each that the manifest and the tools allow.
    pub forms: Option<&'a [Form]>,
    /// The compiler.
    pub clang: &'a Clang,
    /// The CUDA toolkit, if not the first that suits.
    pub cuda: Option<&'a Path>,
}

/// What a build did.
#[derive(Debug, Serialize)]
pub struct Summary {
    /// How many distinct configurations the table has.
    pub configurations: usize,
    /// The targets.
    pub targets: Vec<Target>,
    /// How many compilations ran. There is one for each configuration, target and form.
    pub compiled: usize,
    /// How many were not needed, as their result was in the cache.
    pub reused: usize,
    /// The files that were read, but for the tools.
    pub inputs: Vec<PathBuf>,
    /// The files in the output, relative to its folder.
    pub files: Vec<String>,
}

/// Builds. Nothing is written until every row has compiled.
pub fn build(request: &Request<'_>, jobs: &Jobs) -> Result<Summary> {
    let (manifest, report) = (request.manifest, Report::new(false, false));
    let table = Table::read(request.table, manifest)?;
    table.notes.iter().for_each(|note| report.say(format_args!("note: {note}")));

    let clang = request.clang;
    let select = || Cuda::for_code(clang, request.cuda, request.targets.unwrap_or_default());
    let for_nvidia = request.targets.is_none_or(|targets| Isa::Nvptx.is_among(targets));
    let cuda = for_nvidia.then(select).transpose()?;
    let mut targets = match (request.targets, &cuda) {
        (None, Some(cuda)) => default_targets(clang, cuda)?,
        (targets, _) => targets.unwrap_or_default().to_vec(),
    };
    targets.sort();
    let (forms, nvcc) = forms(request, cuda.as_ref(), &report)?;

    let pool = Pool::new(clang)?;
    let builder = Builder { clang, pool: &pool, jobs, cuda: cuda.as_ref(), variant: None };
    let compiler = Compiler::new(manifest, builder, nvcc, &report)?;
    let mut tasks = Vec::new();
    for row in &table.rows {
        for &target in &targets {
            let forms =
                forms.iter().filter(|&&form| form != Form::Ltoir || target.isa() == Isa::Nvptx);
            tasks.extend(forms.map(|&form| Task { row, target, form }));
        }
    }
    let products = compiler.run_all(&tasks)?;
    let messages: BTreeSet<&String> = products.iter().map(|product| &product.messages).collect();
    messages.into_iter().for_each(|messages| report.say(messages));

    let files = outputs::gather(&compiler, &tasks, &products)?;
    outputs::write(request.out, &files)?;
    let reused = products.iter().filter(|product| product.reused).count();
    Ok(Summary {
        configurations: table.rows.len(),
        targets,
        compiled: tasks.len() - reused,
        reused,
        inputs: [request.table.to_owned()].into_iter().chain(manifest.origins.clone()).collect(),
        files: files.into_keys().collect(),
    })
}

/// The forms to make, and the nvcc for LTO-IR if that is one. A form that was asked for is binding.
fn forms<'a>(
    request: &Request<'a>,
    cuda: Option<&'a Cuda>,
    report: &Report,
) -> Result<(Vec<Form>, Option<Nvcc<'a>>)> {
    let code = &request.manifest.code;
    let (mut forms, mut nvcc) = (Vec::new(), None);
    for form in [Form::Database, Form::Bitcode, Form::Ltoir] {
        let obstacle = match (form, &code.nvcc_flags, cuda) {
            _ if request.forms.is_some_and(|forms| !forms.contains(&form)) => continue,
            (Form::Database, ..) => None,
            _ if code.parameters.is_none() => Some("the manifest has no `parameters`"),
            (Form::Bitcode, ..) => None,
            (_, None, _) => Some("the manifest has no `nvcc_flags`"),
            (_, _, None) => Some("no target is NVIDIA's"),
            (_, Some(flags), Some(cuda)) => match Nvcc::of(cuda, flags) {
                Ok(found) => nvcc.replace(found).and(None),
                Err(error) if request.forms.is_some() => return Err(error),
                Err(error) => {
                    let cause = &error.diagnostics()[0].message;
                    report.say(format_args!("note: there will be no LTO-IR: {cause}"));
                    continue;
                }
            },
        };
        match obstacle {
            None => forms.push(form),
            Some(_) if request.forms.is_none() => {}
            Some(cause) => {
                let message = format!("cannot emit {form:?}: {cause}").to_lowercase();
                return Err(Diagnostic::new(Code::Usage, message).into());
            }
        }
    }
    Ok((forms, nvcc))
}
