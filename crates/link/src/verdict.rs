//! Whether files would link: every step of the link up to code generation.

use crate::host::line::Line;
use crate::inputs::{self, Input};
use crate::options::Options;
use crate::program::Program;
use crate::{homonyms, shared_libraries};
use devrt_abi::provenance::Evidence;
use devrt_device::Linker;
use devrt_device::report::Report;
use devrt_diagnostic::{Diagnostic, Kind, Result};
use devrt_format::FileKind;
use devrt_format::host::HostFile;
use devrt_store::build::Builder;
use devrt_target::Target;
use devrt_toolchain::clang::Clang;
use devrt_toolchain::files;
use devrt_toolchain::jobs::Jobs;
use devrt_worker::Pool;
use std::path::{Path, PathBuf};

/// What a link would say.
#[derive(Debug, Default)]
pub struct Verdict {
    /// Its refusals and warnings.
    pub findings: Vec<Diagnostic>,
    /// How many of the inputs that it would load have device code. With none, nothing was checked.
    pub inputs: usize,
    /// The targets whose device code was checked.
    pub targets: Vec<Target>,
}

/// The compiler that is `named`, or else the one that made the first of `paths` with device code.
pub fn compiler(named: Option<&Path>, paths: &[PathBuf]) -> Result<Clang> {
    let major = |member: &files::Member| {
        let clues = Evidence::of_object(&HostFile::parse(&member.bytes).ok()?, None);
        clues.iter().map(|clue| *clue.majors.end()).min()
    };
    // A file that cannot be read is left for the verdict to name.
    let members = paths.iter().flat_map(|path| files::members(path, &files::read(path)?)).flatten();
    Clang::choose(named, members.into_iter().find_map(|member| major(&member)))
}

/// What a link by `clang` would say of a shared library on its line, beyond what is wrong with the
/// library by itself.
pub fn of_shared_library(library: &Path, clang: &Clang) -> Result<Option<Diagnostic>> {
    shared_libraries::mismatch(library, "this link", clang.compiler.major())
}

/// Judges a link of objects, archives and stamped libraries, for `targets` or else for their own.
///
/// Beside objects, only the archive members that the host linker takes count. Archives alone count
/// whole. An error means that the link could not be checked.
pub fn verdict(
    paths: &[PathBuf],
    clang: &Clang,
    runtime: Option<&Path>,
    targets: &[Target],
    jobs: &Jobs,
) -> Result<Verdict> {
    let mut verdict = Verdict::default();
    if let Err(error) = judge(&mut verdict, paths, clang, runtime, targets, jobs) {
        if error.diagnostics().iter().any(|found| found.code.kind() == Kind::Failure) {
            return Err(error);
        }
        verdict.findings.extend_from_slice(error.diagnostics());
    }
    Ok(verdict)
}

fn judge(
    verdict: &mut Verdict,
    paths: &[PathBuf],
    clang: &Clang,
    runtime: Option<&Path>,
    targets: &[Target],
    jobs: &Jobs,
) -> Result<()> {
    let kinds = paths
        .iter()
        .map(|path| Ok(FileKind::of(&files::read(path)?)))
        .collect::<Result<Vec<_>>>()?;
    let mut line = Line::new(["-shared", "-u", "main"].map(Into::into).into());
    // A path cannot then be taken for an option.
    line.append(paths.iter().map(|path| {
        if path.to_string_lossy().starts_with('-') {
            Path::new(".").join(path)
        } else {
            path.clone()
        }
    }));
    let mut scan = inputs::scan(&line, &clang.compiler)?;
    line.remove(|index, _| scan.library_words.contains(&index));
    if kinds.iter().all(|&kind| kind == FileKind::Archive) {
        scan.inputs.iter_mut().for_each(|input| input.certain = true);
        line.append(["--allow-multiple-definition"]);
    }
    // lld reads host LTO objects by itself, and does not mind that the objects may not be PIC.
    line.append(["--noinhibit-exec"]);
    let mut options =
        Options::for_host_link(clang.tool("ld.lld").unwrap_or_else(|_| "ld".into()), line);
    let (scratch, report) = (files::scratch_folder()?, Report::new(false, false));
    let mut program = Program::follow_host_link(scan, &options, scratch.path(), &report)?;
    verdict.inputs = program.loaded.len();

    // What a refused input would have defined is unknown, so the symbols are not judged without it.
    let refused: Vec<Input> =
        program.loaded.extract_if(.., |input| input.objection.is_some()).collect();
    verdict.findings.extend(refused.iter().filter_map(|input| input.objection.clone()));
    let targets = program.targets(targets)?;
    let cuda = program.toolkit(&options, &targets, clang.release()?)?;
    let pool = Pool::new(clang)?;
    homonyms::separate(&mut program.loaded, &mut options.line, &pool, scratch.path())?;
    let builder = Builder { clang, pool: &pool, jobs, cuda: cuda.as_ref(), variant: None };
    let linker = Linker::new(clang, &pool, jobs, &report, scratch.path(), false)?;
    for target in targets {
        let job = program.job(&options, builder, target, runtime)?;
        let mut findings = linker.check(&job)?;
        findings.retain(|found| {
            refused.is_empty() || found.code != devrt_diagnostic::Code::MissingSymbol
        });
        findings.extend(program.not_inlined(&[job]));
        findings.retain(|found| !verdict.findings.contains(found));
        verdict.findings.extend(findings);
        verdict.targets.push(target);
    }
    Ok(())
}
