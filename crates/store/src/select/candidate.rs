//! A build that selection may choose, whether it is in a store or in files that the user named.

use super::Wanted;
use crate::entry::{Entry, Recipe};
use crate::library::{Library, Piece};
use devrt_abi::provenance::{self, Evidence, Subject};
use devrt_diagnostic::Diagnostic;
use devrt_format::compiler::Compiler;
use devrt_format::stamp::{Kind, Stamp};
use devrt_target::Target;
use devrt_toolchain::cuda::Cuda;
use semver::Version;
use std::path::Path;

/// One build of a runtime or library.
pub enum Candidate {
    /// In files that the user named.
    Named(Library),
    /// In the store that has this place in the search.
    Stored(usize, Box<Entry>),
}

impl Candidate {
    /// Its stamp. Every entry has one.
    pub fn stamp(&self) -> Option<&Stamp> {
        match self {
            Self::Named(library) => library.stamp(),
            Self::Stored(_, entry) => Some(&entry.record.stamp),
        }
    }

    /// Its entry's folder, or its file.
    pub fn path(&self) -> &Path {
        match self {
            Self::Named(library) => library.pieces().next().map_or(Path::new(""), |p| &p.path),
            Self::Stored(_, entry) => &entry.folder,
        }
    }

    /// Its target, unless it is generic.
    pub fn target(&self) -> Option<Target> {
        match self {
            Self::Named(library) => library.pieces().next()?.target,
            Self::Stored(_, entry) => Some(entry.record.stamp.target),
        }
    }

    /// The ptxas that assembled its machine code.
    pub fn ptxas(&self) -> Option<&Version> {
        match self {
            Self::Named(library) => library.ptxas(),
            Self::Stored(_, entry) => entry.record.ptxas.as_ref(),
        }
    }

    /// Its recipe, if a link built it.
    pub fn automatic(&self) -> Option<&Recipe> {
        self.entry()?.record.automatic.as_ref()
    }

    pub(super) fn entry(&self) -> Option<&Entry> {
        if let Self::Stored(_, entry) = self { Some(entry) } else { None }
    }

    pub(super) fn place(&self) -> usize {
        if let Self::Stored(place, _) = self { *place } else { 0 }
    }

    pub(super) fn target_name(&self) -> Option<String> {
        match self {
            Self::Named(library) => library.pieces().next()?.target_name(),
            Self::Stored(..) => self.target().map(String::from),
        }
    }

    pub(super) fn serves(&self, target: Target) -> bool {
        match self {
            Self::Named(library) => library.pieces().all(|piece| piece.serves(target)),
            Self::Stored(_, entry) => entry.record.stamp.target.serves(target),
        }
    }

    pub(super) fn check_compiler(&self, kind: Kind, linking: &Compiler) -> Result<(), Diagnostic> {
        match self {
            Self::Named(library) => {
                library.pieces().try_for_each(|piece: &Piece| piece.check_compiler(kind, linking))
            }
            Self::Stored(_, entry) => {
                let clues = [Evidence::of_stamp(&entry.record.stamp)];
                let label = entry.folder.to_string_lossy();
                provenance::check_compiler(&label, Subject::Runtime, &clues, linking)
            }
        }
    }

    /// Whether it has bitcode, and whether it has machine code that this link's nvlink takes.
    pub(super) fn forms(&self, wanted: Wanted<'_>) -> (bool, bool) {
        let (bitcode, machine_code) = match self {
            Self::Named(library) => (!library.bitcode.is_empty(), !library.machine_code.is_empty()),
            Self::Stored(_, entry) => {
                (entry.record.bitcode.is_some(), entry.record.archive.is_some())
            }
        };
        let release = |version: &Version| (version.major, version.minor);
        let is_later = |(ptxas, cuda): (_, &Cuda)| release(ptxas) > release(&cuda.version);
        (bitcode, machine_code && !self.ptxas().zip(wanted.cuda).is_some_and(is_later))
    }

    pub(super) fn load(&self, wanted: Wanted<'_>) -> Result<Library, String> {
        let mut library = match self {
            Self::Named(library) => library.clone(),
            Self::Stored(_, entry) => entry.load()?,
        };
        // Machine code can call a runtime that is compiled from its bitcode during the link.
        if !self.forms(wanted).1 {
            library.machine_code.clear();
        }
        Ok(library)
    }
}
