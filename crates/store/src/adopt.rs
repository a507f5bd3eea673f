//! Stamps a copy of an OpenMP runtime that devrt did not build, so that a store can hold it.
//!
//! The stamp says which LLVM wrote the bitcode, and has digests of the interface that it really
//! has.

use crate::build::Builder;
use crate::entry::Draft;
use crate::library::Library;
use crate::manifest::{Manifest, Name};
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_format::exported_names;
use devrt_format::stamp::Kind;
use devrt_target::Target;
use devrt_toolchain::files::{self, Bytes};
use devrt_toolchain::key::Key;
use semver::Version;

/// What every OpenMP device runtime defines.
const ENTRY_POINT: &str = "__kmpc_target_init";

/// The entry for a foreign runtime's code for `target`. The version defaults to its LLVM's.
pub fn adopt(
    builder: Builder<'_>,
    runtime: &Library,
    target: Target,
    name: &str,
    version: Option<&Version>,
) -> Result<Draft> {
    let label = runtime.pieces().next().map_or("", |piece| &piece.label);
    let refuse = |problem: String| {
        Diagnostic::new(Code::UnsupportedOption, format!("{label} cannot be adopted: {problem}"))
            .help("name it in DEVRT_RUNTIME or DEVRT_LIBRARIES, which take files as they are")
    };
    let [original] = runtime.bitcode.as_slice() else {
        return Err(refuse("it is not one module of bitcode".to_owned()).into());
    };
    let defined =
        exported_names(&original.bytes).map_err(|cause| Diagnostic::damaged(label, cause))?;
    if !defined.iter().any(|name| name == ENTRY_POINT) {
        return Err(
            refuse(format!("it is not an OpenMP runtime, as it lacks {ENTRY_POINT}")).into()
        );
    }

    let scratch = files::scratch_folder()?;
    let module = scratch.path().join("foreign.bc");
    files::write(&module, &*original.bytes)?;
    let llvm = original.producer.as_ref().unwrap_or(&builder.clang.compiler.version);
    let (name, version) = (Name(name.to_owned()), version.unwrap_or(llvm).clone());
    let mut manifest = Manifest::of_source(module.clone(), name, version, module.clone());
    manifest.kind = Kind::OpenmpRuntime;
    let mut stamp =
        builder.describe(&manifest, target, &module, Key::of(&*original.bytes).hex(16))?;
    stamp.compiler.version = llvm.clone();
    let bitcode = builder.stamped(&module, &stamp)?;
    Ok(Draft::new(&stamp, Some(Bytes::new(bitcode)), None, None))
}
