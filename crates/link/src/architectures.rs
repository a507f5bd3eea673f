//! The targets that the launcher takes and clang does not: `native`, and the CPU's levels.
//!
//! Clang has a `native` of its own, but it asks the driver with no time limit, and need not agree
//! with `devrt devices`. It takes a CPU only by triple, with the level in another option.

use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_probe::native;
use devrt_target::{Isa, Target};
use devrt_toolchain::arguments;
use std::ffi::OsString;

const ARCH: &str = "--offload-arch=";
const MARCH: &str = "-march=";
const TRIPLES: &str = "-fopenmp-targets=";
/// Applies the next argument to one triple, or to the only one.
const FOR_TRIPLE: &str = "-Xopenmp-target";

/// The arguments with targets in place of each `native`.
pub(crate) fn resolve_native(arguments: &[OsString]) -> Result<Vec<OsString>> {
    let isas: Vec<Isa> = triples(arguments).into_iter().filter_map(Isa::of_triple).collect();
    let resolve = |(index, argument): (usize, &OsString)| {
        let (text, scope) = (text(argument), scope(arguments, index));
        let named = scope.and_then(|scope| Isa::of_triple(scope.strip_prefix('=')?));
        let isas = if named.is_some() { named.as_slice() } else { &isas };
        Ok(match (text.strip_prefix(ARCH), text.strip_prefix(MARCH)) {
            (Some(list), _) if native::is_in(list) => {
                format!("{ARCH}{}", joined(&native::parse_list_for(list, isas)?)).into()
            }
            // For the CPU, clang's own answer is more exact than a level.
            (_, Some("native")) if scope.is_some() && isas != [Isa::X86] => {
                format!("{MARCH}{}", native::parse_list_for("native", isas)?[0]).into()
            }
            _ => argument.clone(),
        })
    };
    arguments.iter().enumerate().map(resolve).collect()
}

/// The arguments, with `targets` given by triple if one of them is a CPU.
pub(crate) fn spell_out_cpu(arguments: Vec<OsString>, targets: &[Target]) -> Result<Vec<OsString>> {
    let of = |isa: Isa| -> Vec<Target> {
        targets.iter().copied().filter(|target| target.isa() == isa).collect()
    };
    let levels = of(Isa::X86);
    let Some(level) = levels.first() else { return Ok(arguments) };
    if levels.iter().any(|other| other != level) {
        let message = format!("a program has one image for the CPU, and not {}", joined(&levels));
        return Err(Diagnostic::new(Code::UnsupportedOption, message)
            .note("libomptarget would load the same one on every node")
            .help("name the lowest level that it must run on")
            .into());
    }
    let mut triples = triples(&arguments);
    let mut added = Vec::new();
    for isa in [Isa::Nvptx, Isa::Amdgcn, Isa::X86].into_iter().filter(|&isa| !of(isa).is_empty()) {
        let given = triples.iter().copied().find(|triple| Isa::of_triple(triple) == Some(isa));
        triples.extend(given.is_none().then(|| isa.triple()));
        added.push(format!("{FOR_TRIPLE}={}", given.unwrap_or(isa.triple())));
        added.push(match isa {
            Isa::X86 => format!("{MARCH}{level}"),
            _ => format!("{ARCH}{}", joined(&of(isa))),
        });
    }
    added.push(format!("{TRIPLES}{}", triples.join(",")));

    let is_replaced = |argument: &OsString| {
        [ARCH, "--no-offload-arch=", TRIPLES].iter().any(|name| text(argument).starts_with(name))
    };
    let is_kept = |&(index, argument): &(usize, &OsString)| {
        let scopes_replaced = scope(&arguments, index + 1).is_some()
            && arguments.get(index + 1).is_some_and(is_replaced);
        !is_replaced(argument) && !scopes_replaced
    };
    let kept = arguments.iter().enumerate().filter(is_kept).map(|(_, argument)| argument.clone());
    // A line that only links has no use for a level.
    Ok(arguments::quietly(added).chain(kept).collect())
}

/// The triples of the last `-fopenmp-targets`.
fn triples(arguments: &[OsString]) -> Vec<&str> {
    let list = arguments.iter().rev().find_map(|argument| text(argument).strip_prefix(TRIPLES));
    list.into_iter().flat_map(|list| list.split(',')).collect()
}

/// What follows `-Xopenmp-target`, if the argument at `index` is that option's value.
fn scope(arguments: &[OsString], index: usize) -> Option<&str> {
    text(&arguments[index.checked_sub(1)?]).strip_prefix(FOR_TRIPLE)
}

fn text(argument: &OsString) -> &str {
    argument.to_str().unwrap_or_default()
}

fn joined(targets: &[Target]) -> String {
    targets.iter().map(Target::to_string).collect::<Vec<_>>().join(",")
}
