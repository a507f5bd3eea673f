//! Chooses the runtime and the device libraries for an image.

use devrt_diagnostic::Result;
use devrt_store::build::Builder;
use devrt_store::library::{Library, Piece};
use devrt_store::lookup::{self, Lookup};
use devrt_store::select::Wanted;
use devrt_target::Target;
use std::path::Path;

/// The runtime that `named` or `DEVRT_RUNTIME` asks for, or else the best in the stores, or else
/// the bundled one. It is empty for a target that needs none or has none.
pub(crate) fn select(
    named: Option<&Path>,
    builder: Builder<'_>,
    target: Target,
) -> Result<Library> {
    let wanted = wanted(builder, target);
    let found = with_warnings(lookup::runtime(named, wanted)?);
    if found.needs_build() {
        lookup::build_runtime(named, builder, wanted)
    } else {
        found.library()
    }
}

/// The libraries among `pieces` and in `DEVRT_LIBRARIES`.
pub(crate) fn libraries(
    pieces: Vec<Piece>,
    builder: Builder<'_>,
    target: Target,
) -> Result<Vec<Library>> {
    let found = lookup::libraries(pieces, wanted(builder, target))?;
    found.into_iter().map(with_warnings).map(Lookup::library).collect()
}

fn wanted(builder: Builder<'_>, target: Target) -> Wanted<'_> {
    let Builder { clang, variant, cuda, .. } = builder;
    Wanted { compiler: &clang.compiler, target, variant, cuda }
}

fn with_warnings(found: Lookup) -> Lookup {
    found.warnings().iter().for_each(|warning| eprintln!("{warning}"));
    found
}
