//! Refuses to merge two different kernels that have one name.
//!
//! The host side of a link renames such kernels where it can. These are the ones that are left.

use crate::check;
use crate::linker::Linker;
use crate::load::Content;
use crate::resolve::{Graph, Node};
use devrt_abi::module::Linkage;
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_format::kernel::Name;

impl Linker<'_> {
    pub(crate) fn homonyms(
        &self,
        graph: &Graph<'_>,
        contents: &[&Content],
    ) -> Result<Vec<Diagnostic>> {
        let mut findings = Vec::new();
        for second in check::overridden(graph).filter(|&node| graph.symbol(node).kernel().is_some())
        {
            let (first, symbol) = (graph.bound(second), &graph.symbol(second).name);
            let Some(name) = Name::parse(symbol).filter(|name| !name.has_one_definition()) else {
                continue;
            };
            let code = self.code_of(first, graph, contents)?;
            if code.is_some() && code == self.code_of(second, graph, contents)? {
                continue;
            }
            let message = match (&graph.input(first).label, &graph.input(second).label) {
                (one, other) if one == other => format!("{one} has two different kernels {symbol}"),
                (one, other) => format!("{one} and {other} have different kernels {symbol}"),
            };
            let finding = Diagnostic::new(Code::DuplicateSymbol, message)
                .note(format!(
                    "each is in its own {}, yet both would launch the first",
                    name.function
                ))
                .help("rename one of the functions, or link their own objects with `devrt clang`");
            if !findings.contains(&finding) {
                findings.push(finding);
            }
        }
        Ok(findings)
    }

    /// Hashes of all that a kernel reaches in its module. There are none for machine code, or if a
    /// `static` variable makes the kernel that module's own.
    fn code_of(
        &self,
        kernel: Node,
        graph: &Graph<'_>,
        contents: &[&Content],
    ) -> Result<Option<Vec<u64>>> {
        if !graph.input(kernel).is_bitcode {
            return Ok(None);
        }
        let Ok(survey) = self.pool.survey(&contents[kernel.input as usize].file(self)?)? else {
            return Ok(None);
        };
        let hash = |index: usize| {
            let symbol = &survey.module.symbols[index];
            let is_state = symbol.linkage == Linkage::Local
                && !symbol.is_shared()
                && symbol.variable().is_some_and(|variable| !variable.constant);
            (!is_state).then_some(survey.fingerprints[index].hash)
        };
        Ok(survey.closure(kernel.index as usize, |_| true).into_iter().map(hash).collect())
    }
}
