//! Makes a baseline from files and folders.

use crate::baseline::{Baseline, Build, Evidence, Export};
use devrt_abi::digest::Audience;
use devrt_abi::module::{Kind, Linkage, Module};
use devrt_abi::notes::Notes;
use devrt_abi::provenance;
use devrt_abi::release::{RELEASES, Release};
use devrt_diagnostic::{Code, Diagnostic, Error, Result};
use devrt_format::bitcode::Bitcode;
use devrt_format::{FileKind, exported_names, stamp};
use devrt_store::library::{self, Piece};
use devrt_target::Isa;
use devrt_toolchain::files;
use devrt_toolchain::jobs::Jobs;
use devrt_toolchain::key::Key;
use devrt_worker::Pool;
use devrt_worker::protocol::Survey;
use semver::Version;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

/// The extension that marks a baseline in a folder. A file that is named is known by its content.
const BASELINE_EXTENSION: &str = "abi";

/// The interfaces of everything at `path`. It fails, with every cause, if any part cannot be read.
pub fn read(path: &Path, jobs: &Jobs) -> Result<Baseline> {
    let in_folder = path.is_dir();
    let mut paths = if in_folder { files::descendants(path)? } else { vec![path.to_owned()] };
    let known =
        |kind: &std::ffi::OsStr| ["bc", "a", BASELINE_EXTENSION].iter().any(|known| kind == *known);
    paths.retain(|path| !in_folder || path.extension().is_some_and(known));

    let (mut builds, mut pieces, mut problems) = (Vec::new(), Vec::new(), Vec::new());
    for path in &paths {
        let mut open = || {
            let bytes = files::read(path)?;
            let is_text = FileKind::of(&bytes) == FileKind::Other
                && path.extension().is_none_or(|kind| kind != "bc" && kind != "a");
            if is_text {
                builds.extend(Baseline::parse(&path.display().to_string(), &bytes)?.builds);
            } else {
                pieces.extend(
                    library::read(path)?.into_iter().filter(|p| !in_folder || is_device_code(p)),
                );
            }
            Ok::<_, Error>(())
        };
        problems.extend(open().err().iter().flat_map(Error::diagnostics).cloned());
    }

    let groups = choose(&pieces);
    // Packages give one file many names, so each content is read once.
    let key = |piece: &Piece| if pieces.len() == 1 { Key([0; 32]) } else { Key::of(&*piece.bytes) };
    let distinct: HashMap<Key, &Piece> =
        groups.iter().flat_map(|(_, group)| group).map(|&p| (key(p), p)).collect();
    let mut distinct = Vec::from_iter(distinct);
    distinct.sort_by_key(|(_, piece)| &piece.label);
    let (reader, mut modules) = (Reader::new()?, HashMap::new());
    for (key, module) in
        jobs.map(&distinct, |&(key, piece)| Ok((key, reader.module(piece, key))))?
    {
        match module {
            Ok(module) => drop(modules.insert(key, module)),
            Err(error) => problems.extend_from_slice(error.diagnostics()),
        }
    }
    Error::check(problems)?;
    for (identity, group) in groups {
        builds.push(merge(identity, group.iter().map(|&piece| &modules[&key(piece)])));
    }
    if builds.is_empty() {
        let message = format!("{} holds no device library and no baseline", path.display());
        let help = "name bitcode, an archive, a baseline, or a folder of .bc, .a and .abi files";
        return Err(Diagnostic::new(Code::NotChecked, message).help(help).into());
    }
    Ok(Baseline::new(builds))
}

/// Whether a member of an archive is for a device, and not an ordinary host object.
fn is_device_code(piece: &Piece) -> bool {
    piece.isa.is_some() || piece.is_bitcode()
}

/// What a piece says of itself without LLVM.
fn identity(piece: &Piece) -> Build {
    let mut build =
        Build { target: piece.target, compiler: piece.producer.clone(), ..Build::default() };
    build.triple = piece.isa.map(Isa::triple).unwrap_or_default().to_owned();
    let is_runtime = || {
        exported_names(&piece.bytes).is_ok_and(|all| all.iter().any(|n| n == "__kmpc_target_init"))
    };
    match piece.stamp() {
        Some(stamp) => {
            build.library = stamp.name.clone();
            (build.variant, build.version) = (stamp.variant.clone(), Some(stamp.version.clone()));
            build.compiler = Some(stamp.compiler.version.clone());
            build.fork = stamp.compiler.fork().map(str::to_owned);
            (build.kind, build.isa_version) = (stamp.kind, stamp.isa_version);
            build.digests = Some([stamp.application_abi.clone(), stamp.plugin_abi.clone()]);
        }
        // Its files' names differ from one release to the next.
        None if piece.uses_openmp && is_runtime() => {
            (build.library, build.kind) = ("openmp".to_owned(), stamp::Kind::OpenmpRuntime);
        }
        None => {
            build.library =
                piece.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
        }
    }
    build
}

/// The modules of each distinct build, in the latest version for its compiler. Of several files
/// that hold one, a link would take bitcode before machine code.
fn choose(pieces: &[Piece]) -> Vec<(Build, Vec<&Piece>)> {
    let mut chosen: BTreeMap<_, (Build, Vec<&Piece>)> = BTreeMap::new();
    for piece in pieces {
        let build = identity(piece);
        // Without a stamp, two files of one name in different folders may be anything.
        let file = (!build.is_bound()).then(|| piece.path.with_extension(""));
        let key = (build.name(), build.major().filter(|_| build.is_bound()), build.place(), file);
        let (best, group) = chosen.entry(key).or_insert_with(|| (build.clone(), Vec::new()));
        let rank = |build: &Build, piece: &Piece| (build.version.clone(), piece.is_bitcode());
        match group.first() {
            Some(first) if first.path == piece.path && best.version == build.version => {
                group.push(piece)
            }
            Some(first) if rank(best, first) >= rank(&build, piece) => {}
            _ => (*best, *group) = (build, vec![piece]),
        }
    }
    // A folder that is built into again keeps the targets that the new release has dropped.
    let mut latest: HashMap<_, Option<Version>> = HashMap::new();
    for (build, _) in chosen.values() {
        let version = latest.entry((build.name(), build.major())).or_default();
        *version = version.take().max(build.version.clone());
    }
    let is_current = |build: &Build| {
        build.version.is_none() || build.version == latest[&(build.name(), build.major())]
    };
    chosen.into_values().filter(|(build, _)| is_current(build)).collect()
}

/// One build out of the members of an archive.
fn merge<'a>(mut build: Build, modules: impl Iterator<Item = &'a Build>) -> Build {
    for (position, module) in modules.enumerate() {
        if position == 0 {
            build.data_layout = module.data_layout.clone();
            (build.evidence, build.reader) = (module.evidence, module.reader);
            if build.triple.is_empty() {
                build.triple = module.triple.clone();
            }
        }
        build.evidence = build.evidence.min(module.evidence);
        build.isa_version = build.isa_version.max(module.isa_version);
        build.flags.extend(module.flags.clone());
        build.imports.extend(module.imports.clone());
        build.types.extend(module.types.clone());
        // A link takes a symbol from the first member that has it.
        let mut symbols = module.symbols.clone();
        symbols.append(&mut build.symbols);
        build.symbols = symbols;
    }
    build.imports.retain(|name| !build.symbols.contains_key(name));
    build
}

struct Reader {
    /// A pool for each supported major, oldest first, or why there is none.
    pools: Vec<(u64, Result<Pool>)>,
    scratch: tempfile::TempDir,
}

impl Reader {
    fn new() -> Result<Self> {
        let pools =
            RELEASES.iter().map(|release| (release.major, Pool::for_reading(release.major)));
        Ok(Self { pools: pools.collect(), scratch: files::scratch_folder()? })
    }

    /// The interface of one module, without its identity.
    fn module(&self, piece: &Piece, key: Key) -> Result<Build> {
        let damaged = |cause| Diagnostic::damaged(&piece.label, cause);
        if !piece.is_bitcode() {
            let module = Module::of_machine_code(&piece.bytes).map_err(damaged)?;
            let exported = module.symbols.iter().filter(|symbol| Audience::of(symbol).is_some());
            let symbols =
                exported.map(|symbol| (symbol.name.clone(), Export::of(&symbol.kind, false)));
            return Ok(Build { symbols: symbols.collect(), ..Build::default() });
        }
        let (reader, survey) = self.survey(piece, key)?;
        let outline = Bitcode::parse(&piece.bytes).and_then(Bitcode::outline).map_err(damaged)?;
        let mut build = interface(&survey, piece.stamp().is_some());
        // A reader upgrades an old data layout, each in its own way.
        (build.triple, build.data_layout, build.reader) =
            (outline.triple, outline.data_layout, Some(reader));
        if let Some(notes) = Notes::among(&outline.strings).map_err(damaged)? {
            build.add_notes(&notes);
        }
        Ok(build)
    }

    /// Asks the oldest installed worker that can read the piece, and also returns its major.
    fn survey(&self, piece: &Piece, key: Key) -> Result<(u64, Survey)> {
        let producer = piece.producer.as_ref().map_or(0, |llvm| llvm.major);
        let mut able = self.pools.iter().filter(|(major, _)| *major >= producer);
        let Some((major, pool)) = able.clone().find(|(_, pool)| pool.is_ok()).or(able.next_back())
        else {
            let producer =
                piece.producer.as_ref().map(|llvm| format!("LLVM {llvm}")).unwrap_or_default();
            let mut verdict = provenance::too_new(&piece.label, &producer, Release::newest().major);
            verdict.notes =
                vec!["its interface cannot be checked, and devrt cannot link it".to_owned()];
            return Err(verdict.into());
        };
        let path = self.file_of(piece, key)?;
        let survey = pool.as_ref().map_err(Clone::clone)?.survey(&path)?.map_err(|cause| {
            Diagnostic::damaged(&piece.label, format!("LLVM {major} cannot read its bitcode"))
                .note(cause)
        })?;
        Ok((*major, survey))
    }

    fn file_of(&self, piece: &Piece, key: Key) -> Result<PathBuf> {
        if piece.path.metadata().is_ok_and(|file| file.len() == piece.bytes.len() as u64) {
            return Ok(piece.path.clone());
        }
        let path = self.scratch.path().join(key.hex(32));
        files::write(&path, &*piece.bytes).map(|()| path)
    }
}

fn interface(survey: &Survey, stamped: bool) -> Build {
    let (symbols, prints) = (&survey.module.symbols, &survey.fingerprints);
    // Foreign libraries such as libclc make all their functions discardable, so there those count.
    let exported = |index: usize| {
        Audience::of(&symbols[index]).is_some() && !(stamped && prints[index].discardable)
    };
    let body = |root: usize| {
        let private = survey.closure(root, |other| !exported(other)).into_iter();
        Key::of(Vec::from_iter(private.flat_map(|index| prints[index].hash.to_le_bytes()))).hex(12)
    };
    let export = |index: usize| {
        // An alias is whatever it stands for.
        let alias = |&index: &usize| {
            symbols[index]
                .references
                .first()
                .filter(|_| symbols[index].kind == Kind::Alias)
                .map(|&to| to as usize)
        };
        let real =
            std::iter::successors(Some(index), alias).take(symbols.len()).last().unwrap_or(index);
        let export = Export::of(&symbols[real].kind, symbols[index].hidden);
        let export =
            Export { extends: prints[real].extensions.clone(), body: Some(body(real)), ..export };
        (symbols[index].name.clone(), export)
    };
    let mentioned =
        prints.iter().flat_map(|print| &print.mentions).map(|&index| &symbols[index as usize]);
    let needed =
        mentioned.filter(|symbol| symbol.linkage == Linkage::Undefined && !symbol.is_provided());
    let flags: BTreeMap<String, String> = survey.module.flags.iter().cloned().collect();
    let code_object = flags.iter().find(|(key, _)| key.ends_with("_code_object_version"));
    Build {
        evidence: Evidence::Signatures,
        isa_version: survey.ptx.or_else(|| Some(code_object?.1.parse::<u32>().ok()? / 100)),
        imports: needed.map(|symbol| symbol.name.clone()).collect(),
        symbols: (0..symbols.len()).filter(|&index| exported(index)).map(export).collect(),
        flags,
        ..Build::default()
    }
}
