//! `devrt link`: the device link alone, for any LLVM front end.

use crate::runtime;
use devrt_abi::provenance::{self, Evidence, Subject};
use devrt_abi::release::Release;
use devrt_device::report::Report;
use devrt_device::{Emit, Job, Linker, Options, Origin, Source};
use devrt_diagnostic::{Code, Diagnostic, Error, Result, list};
use devrt_format::stamp::Kind;
use devrt_store::build::Builder;
use devrt_store::library::{self, Library, Piece};
use devrt_target::{Isa, Target};
use devrt_toolchain::clang::Clang;
use devrt_toolchain::cuda::Cuda;
use devrt_toolchain::files;
use devrt_toolchain::jobs::Jobs;
use devrt_worker::Pool;
use std::path::{Path, PathBuf};

/// A device link.
pub struct Request<'a> {
    /// Bitcode, cubins, host objects that embed them, archives of any of those, and stamped
    /// libraries.
    pub files: &'a [PathBuf],
    /// The target.
    pub target: Target,
    /// The compiler whose LLVM links. By default, the one that made the inputs.
    pub clang: Option<&'a Path>,
    /// The runtime, if not the default.
    pub runtime: Option<&'a Path>,
    /// The CUDA toolkit, if not the first that suits.
    pub cuda: Option<&'a Path>,
    /// The optimization level.
    pub level: u8,
    /// What to make.
    pub emit: Emit,
}

/// Links, and returns the output.
pub fn link(request: &Request<'_>, jobs: &Jobs) -> Result<Vec<u8>> {
    let target = request.target;
    if request.emit == Emit::Ptx && target.isa() != Isa::Nvptx {
        return Err(Diagnostic::new(Code::Usage, format!("there is no PTX for {target}")).into());
    }
    let report = Report::new(false, false);
    let mut files: Vec<Vec<Piece>> =
        request.files.iter().map(|path| library::read(path)).collect::<Result<_>>()?;
    if target.isa() != Isa::X86 {
        files.iter_mut().for_each(|pieces| pieces.retain(|piece| !piece.is_host_object()));
    }
    files.retain(|pieces| !pieces.is_empty());
    let nothing = |what: &str| {
        let names = list(request.files.iter().map(|path| path.display()));
        Error::from(Diagnostic::new(
            Code::MissingImage,
            format!("there is no {what} for {target} in {names}"),
        ))
    };
    if files.is_empty() {
        return Err(nothing("device code"));
    }
    let (libraries, programs): (Vec<Vec<Piece>>, Vec<Vec<Piece>>) =
        files.into_iter().partition(|pieces| {
            pieces
                .iter()
                .all(|piece| piece.stamp().is_some_and(|stamp| stamp.kind == Kind::Library))
        });
    let majors = programs.iter().chain(&libraries).flatten().filter_map(Piece::major);
    let clang = Clang::choose(request.clang, majors.max())?;
    let mut sources = programs
        .iter()
        .map(|pieces| sources(pieces, target, &clang))
        .collect::<Result<Vec<_>>>()?
        .concat();

    let select = || Cuda::for_code(&clang, request.cuda, &[target]);
    let cuda = (target.isa() == Isa::Nvptx).then(select).transpose()?;
    let pool = Pool::new(&clang)?;
    let builder = Builder { clang: &clang, pool: &pool, jobs, cuda: cuda.as_ref(), variant: None };
    let mut libraries = runtime::libraries(libraries.concat(), builder, target)?;
    if sources.is_empty() {
        // Libraries by themselves are the program.
        let pieces = libraries.iter().flat_map(Library::best_form);
        sources.extend(pieces.map(|piece| Source::of_piece(piece, Origin::Program)));
        libraries.clear();
    }
    let job = Job {
        target,
        cuda: cuda.as_ref(),
        sources,
        libraries,
        runtime: runtime::select(request.runtime, builder, target)?,
        options: Options { level: request.level, ..Options::default() },
        emit: request.emit,
    };
    let scratch = files::scratch_folder()?;
    let output = Linker::new(&clang, &pool, jobs, &report, scratch.path(), false)?.link(&job);
    report.finish();
    Some(output?).filter(|bytes| !bytes.is_empty()).ok_or_else(|| nothing("kernel or variable"))
}

/// The modules of one file that serve the target.
fn sources(pieces: &[Piece], target: Target, clang: &Clang) -> Result<Vec<Source>> {
    let best = target.best_of(pieces.iter().filter_map(|piece| piece.target));
    let serving: Vec<&Piece> = pieces
        .iter()
        .filter(|piece| piece.serves(target) && (piece.target.is_none() || piece.target == best))
        .collect();
    if let Some(piece) = pieces.first().filter(|_| serving.is_empty()) {
        let mut refusal = provenance::wrong_target(
            &piece.label,
            &library::targets_of(&pieces.iter().collect::<Vec<_>>()),
            target,
        );
        refusal.help = Some(format!("compile it for {target}"));
        return Err(Error::from(refusal));
    }
    let source = |piece: &&Piece| {
        // Other front ends have LLVMs of their own, which is harmless unless they call the runtime.
        let is_bound =
            |llvm: &semver::Version| piece.uses_openmp || Release::get(llvm.major).is_some();
        let clues: Vec<Evidence> = piece
            .producer
            .clone()
            .filter(is_bound)
            .map(Evidence::of_producer)
            .into_iter()
            .collect();
        let objection =
            provenance::check_compiler(&piece.label, Subject::Code(0), &clues, &clang.compiler);
        let objection =
            objection.and_then(|()| piece.check_compiler(Kind::Library, &clang.compiler)).err();
        Source { objection, ..Source::of_piece(piece, Origin::Program) }
    };
    Ok(serving.iter().map(source).collect())
}
