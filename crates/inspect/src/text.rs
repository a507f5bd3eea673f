//! The description as indented text.

use crate::{Clue, Item, Kernel};
use devrt_diagnostic::{Printable, list};
use devrt_format::kernel::Mode;
use devrt_format::stamp::Stamp;
use std::fmt::{self, Display, Formatter};

impl Display for Item {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}

impl Item {
    fn write(&self, f: &mut Formatter<'_>, indent: usize) -> fmt::Result {
        writeln!(f, "{:indent$}{}: {}", "", Printable(&self.name), self.kind)?;
        let mut lines: Vec<(&str, String)> = Vec::new();
        lines.extend(self.compilers.iter().map(|clue| ("compiler", clue.to_string())));
        let target: Vec<&str> =
            [&self.target, &self.triple].into_iter().flatten().map(String::as_str).collect();
        lines.extend((!target.is_empty()).then(|| ("target", target.join(", "))));
        lines.extend(self.stamps.iter().flat_map(stamp_lines));
        lines.extend(
            self.foreign_runtime.iter().map(|clue| ("runtime", format!("unstamped, by {clue}"))),
        );
        lines.extend((!self.entries.is_empty()).then(|| ("entries", list(&self.entries))));
        lines.extend(self.kernels.iter().map(|kernel| ("kernel", kernel.to_string())));
        if lines.is_empty() && self.parts.is_empty() {
            lines.push(("holds", "no device code".to_owned()));
        }
        for (label, text) in lines {
            writeln!(f, "{:indent$}  {label:9}{}", "", Printable(&text))?;
        }
        self.parts.iter().try_for_each(|part| part.write(f, indent + 2))
    }
}

fn stamp_lines(stamp: &Stamp) -> [(&'static str, String); 2] {
    let mut details = vec![format!(
        "source {}, application ABI {}, plugin ABI {}",
        stamp.source, stamp.application_abi, stamp.plugin_abi
    )];
    details.extend(stamp.isa_version.map(|version| match stamp.target.isa() {
        devrt_target::Isa::Nvptx => format!("PTX {}.{}", version / 10, version % 10),
        _ => format!("code object {version}"),
    }));
    details.extend(stamp.ptxas.as_ref().map(|version| format!("ptxas {version}")));
    [("stamp", stamp.to_string()), ("", details.join(", "))]
}

impl Display for Clue {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}, from {}", self.compiler, self.evidence)
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mode = self.mode.map(|mode| match mode {
            Mode::Bare => "bare",
            Mode::Generic => "generic",
            Mode::Spmd => "SPMD",
        });
        let figures = [
            mode.map(str::to_owned),
            self.registers.map(|count| format!("{count} registers")),
            self.stack.map(|bytes| format!("{bytes} B stack")),
            self.shared.map(|bytes| format!("{bytes} B shared")),
        ];
        let figures: Vec<String> = figures.into_iter().flatten().collect();
        if figures.is_empty() {
            f.write_str(&self.name)
        } else {
            write!(f, "{}: {}", self.name, figures.join(", "))
        }
    }
}
