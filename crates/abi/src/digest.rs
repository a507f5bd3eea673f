//! Digests of a runtime's two ABIs, for its stamp.

use crate::module::{Kind, Module, Symbol};
use crate::notes::{self, Notes};
use devrt_format::stamp;
use std::collections::HashSet;

/// Who a runtime's symbol is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Audience {
    /// The code that clang compiles.
    Application,
    /// libomptarget's plugin, which reads and writes it from the host.
    Plugin,
}

impl Audience {
    /// Who an exported symbol is for; `None` for devrt's own records and for what is not exported.
    pub fn of(symbol: &Symbol) -> Option<Self> {
        let record = [stamp::SYMBOL_PREFIX, notes::SYMBOL_PREFIX];
        (symbol.is_exported() && !record.iter().any(|prefix| symbol.name.starts_with(prefix))).then(
            || symbol.variable().map_or(Self::Application, |_| Self::of_variable(&symbol.name)),
        )
    }

    /// Who an exported variable is for.
    pub fn of_variable(name: &str) -> Self {
        const PLUGIN_PREFIXES: [&str; 3] = ["__omp_rtl_device_", "omptarget_device_", "__llvm_"];
        let for_plugin = PLUGIN_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        if for_plugin { Self::Plugin } else { Self::Application }
    }

    /// A hash of the part of `module`'s interface that is for this audience. Bodies do not count.
    pub fn digest(self, module: &Module, notes: &Notes) -> String {
        let symbols = module.symbols.iter().filter(|symbol| Self::of(symbol) == Some(self));
        let names: HashSet<&str> = symbols.clone().map(|symbol| symbol.name.as_str()).collect();
        let mut lines: Vec<String> = symbols.map(describe).collect();
        lines.push(module.data_layout.clone());
        lines.extend(module.flags.iter().map(|(key, value)| format!("{key}={value}")));
        lines.push(notes.of_symbols(|name| names.contains(name)).to_text());
        lines.sort();
        blake3::hash(lines.join("\n").as_bytes()).to_hex()[..16].to_owned()
    }
}

fn describe(symbol: &Symbol) -> String {
    let name = &symbol.name;
    match &symbol.kind {
        Kind::Function(function) => {
            format!("{name} {}", function.signature.as_deref().unwrap_or(""))
        }
        Kind::Variable(data) => {
            format!("{name} {} {} {}", data.address_space, data.alignment, data.layout)
        }
        Kind::Alias => name.clone(),
    }
}
