//! Finds the runtime and the libraries for an image. The link and `devrt which` both ask here.

use crate::build::Builder;
use crate::bundled;
use crate::entry::{self, Fault, Unreadable};
use crate::library::{self, Library, Piece};
use crate::query::{Query, Source};
use crate::select::{Candidate, Loss, Rules, Selection, Wanted};
use crate::store::Store;
use devrt_diagnostic::{Code, Diagnostic, Result, list};
use devrt_format::stamp::Kind;
use devrt_target::Isa;
use devrt_toolchain::{places, process};
use std::path::Path;

/// The outcome of looking for one runtime or library.
#[derive(Default)]
pub struct Lookup {
    /// What was chosen, and what was not.
    pub selection: Selection,
    /// The folders in the stores that could not be judged.
    pub unreadable: Vec<Unreadable>,
    /// What a link does if nothing was chosen.
    pub otherwise: Fallback,
}

/// What a link does when it finds nothing.
#[derive(Default)]
pub enum Fallback {
    /// It goes on without.
    #[default]
    Nothing,
    /// It builds the bundled runtime.
    Build,
    /// It stops.
    Refuse(Diagnostic),
}

/// The runtime that `named` or else `DEVRT_RUNTIME` asks for, or else the best in the stores.
pub fn runtime(named: Option<&Path>, wanted: Wanted<'_>) -> Result<Lookup> {
    // On the CPU, kernels call the host's own libomp.
    if wanted.target.isa() == Isa::X86 {
        return Ok(Lookup::default());
    }
    let word = named.map(Path::to_owned).or_else(|| places::variable("DEVRT_RUNTIME"));
    let query = match word.as_deref().map(Source::parse).transpose()? {
        Some(Source::Path(path)) => return runtime_at(&path, wanted),
        Some(Source::Stores(query)) => query,
        None => Query::default(),
    };
    let can_build = bundled::meets(&query).then(|| bundled::check(wanted));
    let recipe = matches!(can_build, Some(Ok(()))).then(|| bundled::recipe(wanted));
    let rules = Rules { kind: Kind::OpenmpRuntime, query: &query, wanted, recipe: recipe.as_ref() };
    let mut lookup = in_stores(&rules);
    lookup.otherwise = match can_build {
        Some(Ok(())) => Fallback::Build,
        // Code from other front ends needs none, and OpenMP's calls are refused when they are met.
        _ if word.is_none() && wanted.target.isa() == Isa::Amdgcn => Fallback::Nothing,
        Some(Err(error)) => Fallback::Refuse(error.diagnostics()[0].clone()),
        None => Fallback::Refuse(not_installed(&rules, &lookup.selection)),
    };
    Ok(lookup)
}

/// The OpenMP runtime in a file or folder.
pub fn runtime_at(path: &Path, wanted: Wanted<'_>) -> Result<Lookup> {
    let missing = |problem: &str| {
        Diagnostic::new(Code::MissingRuntime, format!("{} {problem}", path.display()))
            .help("name a runtime's bitcode, archive or folder, or let devrt use its own")
    };
    if path.try_exists().is_ok_and(|exists| !exists) {
        return Err(missing("does not exist").into());
    }
    let (runtimes, libraries): (Vec<Piece>, Vec<Piece>) = library::read(path)?
        .into_iter()
        .partition(|piece| piece.stamp().is_none_or(|stamp| stamp.kind == Kind::OpenmpRuntime));
    if runtimes.is_empty() {
        let library = libraries.iter().find_map(Piece::stamp);
        let note = library.map(|stamp| format!("it holds the library {stamp}"));
        return Err(missing("holds no OpenMP device runtime")
            .note(note.unwrap_or_default())
            .into());
    }
    Ok(among(path, runtimes, Kind::OpenmpRuntime, wanted))
}

/// Each library among `pieces` and in `DEVRT_LIBRARIES` that has code for the target's instruction
/// set.
pub fn libraries(mut pieces: Vec<Piece>, wanted: Wanted<'_>) -> Result<Vec<Lookup>> {
    let mut queries: Vec<Query> = Vec::new();
    for word in places::list("DEVRT_LIBRARIES") {
        match Source::parse(&word)? {
            Source::Path(path) => pieces.extend(library::read(&path)?),
            Source::Stores(query) if query.name.is_none() => {
                let message = format!("DEVRT_LIBRARIES: {} has no name", word.display());
                return Err(Diagnostic::new(Code::Usage, message).into());
            }
            Source::Stores(query) => queries.push(query),
        }
    }
    pieces.retain(|piece| piece.isa.is_none_or(|isa| isa == wanted.target.isa()));
    // A library is linked once: from its files if they are named, and else as first asked for.
    let mut names: Vec<Option<String>> =
        pieces.iter().map(|piece| Some(piece.stamp()?.name.clone())).collect();
    queries.retain(|query| {
        let is_new = !names.contains(&query.name);
        names.push(query.name.clone());
        is_new
    });
    // Without a stamp, each file is a library of its own.
    let same_library = |a: &Piece, b: &Piece| match (a.stamp(), b.stamp()) {
        (Some(a), Some(b)) => a.name == b.name,
        _ => a.path == b.path,
    };
    let named = library::group(pieces, same_library)
        .into_iter()
        .map(|group| among(&group[0].path.clone(), group, Kind::Library, wanted));
    Ok(named.chain(queries.iter().map(|query| stored_library(query, wanted))).collect())
}

/// The one library that a word such as those of `DEVRT_LIBRARIES` names.
pub fn library(word: &Path, wanted: Wanted<'_>) -> Result<Lookup> {
    Ok(match Source::parse(word)? {
        Source::Path(path) => among(&path, library::read(&path)?, Kind::Library, wanted),
        Source::Stores(query) => stored_library(&query, wanted),
    })
}

fn stored_library(query: &Query, wanted: Wanted<'_>) -> Lookup {
    let rules = Rules { kind: Kind::Library, query, wanted, recipe: None };
    let mut lookup = in_stores(&rules);
    lookup.selection.losers.retain(|(_, loss)| *loss != Loss::Name);
    let losers = &lookup.selection.losers;
    // A program with images for a GPU and the CPU may use a library in only one of them.
    let is_for_other_images = |(loser, _): &(Candidate, Loss)| {
        loser.target().is_some_and(|target| target.isa() != wanted.target.isa())
    };
    if losers.is_empty() || !losers.iter().all(is_for_other_images) {
        lookup.otherwise = Fallback::Refuse(not_installed(&rules, &lookup.selection));
    }
    lookup
}

fn among(place: &Path, pieces: Vec<Piece>, kind: Kind, wanted: Wanted<'_>) -> Lookup {
    let rules = Rules { kind, query: &Query::default(), wanted, recipe: None };
    let selection =
        rules.select(library::builds(pieces).into_iter().map(Candidate::Named).collect());
    let refusal = rules.refusal(&place.display().to_string(), &selection);
    let otherwise = refusal.map_or(Fallback::Nothing, Fallback::Refuse);
    Lookup { selection, unreadable: Vec::new(), otherwise }
}

fn in_stores(rules: &Rules<'_>) -> Lookup {
    let (mut candidates, mut unreadable) = (Vec::new(), Vec::new());
    for (place, store) in Store::all().iter().enumerate() {
        let contents = store.contents();
        let entries = contents.entries.into_iter().filter(|e| e.record.stamp.kind == rules.kind);
        candidates.extend(entries.map(|entry| Candidate::Stored(place, entry.into())));
        unreadable.extend(contents.unreadable);
    }
    Lookup { selection: rules.select(candidates), unreadable, otherwise: Fallback::Nothing }
}

fn not_installed(rules: &Rules<'_>, selection: &Selection) -> Diagnostic {
    let Rules { query, wanted: Wanted { compiler, target, .. }, .. } = rules;
    let (code, noun) = match rules.kind {
        Kind::OpenmpRuntime => (Code::MissingRuntime, "runtime"),
        Kind::Library => (Code::MissingLibrary, "device library"),
    };
    let namesakes = selection.losers.iter().filter(|(_, loss)| *loss != Loss::Name);
    let others = list(namesakes.filter_map(|(loser, _)| loser.stamp()).map(|stamp| {
        format!("{} for {} and clang {}", stamp.version, stamp.target, stamp.compiler.major())
    }));
    let note = if others.is_empty() {
        "nothing of that name is installed, and there is no such file".to_owned()
    } else {
        format!("there is {others}; `devrt which '{query}' --arch {target}` says why none serves")
    };
    Diagnostic::new(code, format!("no store has a {noun} {query} for {target} and {compiler}"))
        .note(note)
        .help(format!(
            "run `devrt install MANIFEST --clang clang-{} --arch {target}`",
            compiler.major()
        ))
}

impl Lookup {
    /// A warning for each entry that might have been chosen, were it not damaged.
    pub fn warnings(&self) -> Vec<Diagnostic> {
        let records = self.unreadable.iter().filter(|folder| folder.fault != Fault::Newer);
        let files = self.selection.losers.iter().filter_map(|(loser, loss)| match loss {
            Loss::Damaged(cause) => Some(entry::damage(loser.path(), cause)),
            _ => None,
        });
        records.map(Unreadable::warning).chain(files).collect()
    }

    /// The chosen code, without building any. It is empty if the link goes on without.
    pub fn library(self) -> Result<Library> {
        match (self.selection.chosen, self.otherwise) {
            (Some((_, library)), _) => Ok(library),
            (None, Fallback::Refuse(refusal)) => Err(refusal.into()),
            (None, Fallback::Nothing | Fallback::Build) => Ok(Library::default()),
        }
    }

    /// Whether a link would build the bundled runtime.
    pub fn needs_build(&self) -> bool {
        self.selection.chosen.is_none() && matches!(self.otherwise, Fallback::Build)
    }
}

/// The runtime after a miss: built now into the user's store, unless another link gets there first.
pub fn build_runtime(
    named: Option<&Path>,
    builder: Builder<'_>,
    wanted: Wanted<'_>,
) -> Result<Library> {
    let home = Store::writable(None)?;
    process::in_turn(&home.entries_folder(), &bundled::recipe(wanted).settings, || {
        let lookup = runtime(named, wanted)?;
        if !lookup.needs_build() {
            return lookup.library();
        }
        let draft = bundled::build(builder, wanted)?;
        draft.library(&home.add(&draft)?.0)
    })
}
