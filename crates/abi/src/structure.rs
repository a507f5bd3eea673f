//! Whether two modules agree on what they share.

use crate::module::{Kind, Module, SHARED_SPACE, Symbol};
use devrt_diagnostic::{Code, Diagnostic};

/// One side of a comparison: the name of a file, and something in it.
pub type Side<'a, T> = (&'a str, &'a T);

const REBUILD: &str = "rebuild both with the same compiler, headers and ABI flags";

/// Compares the module-wide properties.
pub fn check_modules(
    (a, first): Side<'_, Module>,
    (b, second): Side<'_, Module>,
) -> Vec<Diagnostic> {
    let flags = first.flags.iter().filter_map(|(key, value)| {
        let (_, other) = second.flags.iter().find(|(other, _)| other == key)?;
        Some((format!("the module flag {key}"), value, other))
    });
    std::iter::once(("the data layout".to_owned(), &first.data_layout, &second.data_layout))
        .chain(flags)
        .filter(|(_, value, other)| value != other && !value.is_empty() && !other.is_empty())
        .map(|(what, value, other)| {
            Diagnostic::new(
                Code::LayoutMismatch,
                format!("{what} is {value} in {a}, but {other} in {b}"),
            )
            .note("each would misread the other's data")
            .help(REBUILD)
        })
        .collect()
}

/// Compares a module's view of a symbol with the definition that it binds to.
pub fn check_binding(
    (user, used): Side<'_, Symbol>,
    (owner, defined): Side<'_, Symbol>,
) -> Result<(), Diagnostic> {
    check_use(&used.name, (user, &used.kind), (owner, &defined.kind))
}

/// As [`check_binding`], given only what each side takes the symbol `name` to be.
pub fn check_use(
    name: &str,
    (user, used): Side<'_, Kind>,
    (owner, defined): Side<'_, Kind>,
) -> Result<(), Diagnostic> {
    let (code, message, consequence) = match (used, defined) {
        (Kind::Function(used), Kind::Function(defined)) => {
            match (&used.signature, &defined.signature) {
                (Some(used), Some(defined)) if used != defined => (
                    Code::SignatureMismatch,
                    format!(
                        "{user} calls {name} as `{used}`, but {owner} defines it as `{defined}`"
                    ),
                    "the call would pass the wrong arguments, or be optimized away",
                ),
                _ => return Ok(()),
            }
        }
        (Kind::Variable(used), Kind::Variable(defined)) => {
            let shared = |space: u32| {
                if space == SHARED_SPACE { "in shared memory" } else { "not in shared memory" }
            };
            let (here, there) = match (used.size, defined.size) {
                _ if shared(used.address_space) != shared(defined.address_space) => (
                    shared(used.address_space).to_owned(),
                    shared(defined.address_space).to_owned(),
                ),
                // Less is common in C: `extern int table[]`, or a flexible array member.
                (Some(used), Some(defined)) if used > defined => {
                    (format!("{used} bytes"), format!("{defined} bytes"))
                }
                _ => return Ok(()),
            };
            (
                Code::LayoutMismatch,
                format!("{name} is {here} in {user}, but {there} in {owner}"),
                "accesses would reach memory that is not the variable's",
            )
        }
        _ => return Ok(()),
    };
    Err(Diagnostic::new(code, message).note(consequence).help(REBUILD))
}

/// Whether a difference between two of a program's own files is one that C code commonly has and
/// that links and runs: a declared array bound, or a result that one side takes for `void`.
pub fn is_harmless(used: &Symbol, defined: &Symbol) -> bool {
    fn parts(symbol: &Symbol) -> Option<(&str, &str)> {
        symbol.function()?.signature.as_deref()?.split_once('(')
    }
    match (parts(used), parts(defined)) {
        (Some(used), Some(defined)) => {
            used.1 == defined.1 && (used.0 == "void" || defined.0 == "void")
        }
        _ => used.is_shared() == defined.is_shared(),
    }
}
