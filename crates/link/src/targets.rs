//! Decides which images a link makes.

use crate::inputs::Input;
use devrt_diagnostic::{Code, Diagnostic, Error, Result, list};
use devrt_target::{Isa, Target};

/// The targets of a link: those that the command line names, and otherwise those of its objects.
///
/// Every input that registers anything must have code for each of them.
pub(crate) fn choose(requested: &[Target], inputs: &[&Input]) -> Result<Vec<Target>> {
    let lacking = |target: Target| {
        let lacks = move |input: &&&Input| {
            !input.entries.is_empty() && target.best_of(input.targets()).is_none()
        };
        inputs.iter().filter(lacks)
    };
    // A library is often built for more GPUs than the program that uses it.
    let objects: Vec<&&Input> = inputs
        .iter()
        .filter(|input| input.member.name.is_none() && !input.entries.is_empty())
        .collect();
    let mut found: Vec<Target> = match (objects.is_empty(), requested.is_empty()) {
        (false, _) => objects.iter().flat_map(|input| input.targets()).collect(),
        (true, true) => inputs.iter().flat_map(|input| input.targets()).collect(),
        (true, false) => Vec::new(),
    };
    found.sort();
    found.dedup();
    // Objects for gfx90a and for gfx90a:xnack+ make one image, for the second.
    let complete: Vec<Target> =
        found.iter().copied().filter(|&target| lacking(target).next().is_none()).collect();
    found.retain(|target| {
        complete.contains(target) || !complete.iter().any(|&other| target.serves(other))
    });
    found.retain(|target| requested.iter().all(|other| other.isa() != target.isa()));
    let mut targets = [requested, &found].concat();
    // As in any host link, code for several levels of the CPU goes together, and needs the highest.
    let is_cpu = |target: &Target| target.isa() == Isa::X86;
    let lowest_of = |input: &&Input| input.targets().filter(is_cpu).min();
    if let Some(named) = targets.extract_if(.., |target| is_cpu(target)).max() {
        targets.push(inputs.iter().filter_map(lowest_of).fold(named, Target::max));
    }

    let refuse = |target: Target| {
        lacking(target).map(move |input| {
            let mut own: Vec<Target> = input.targets().collect();
            own.dedup();
            let message = format!(
                "{} has device code for {}, but this link needs {target}",
                input.member.label,
                list(own)
            );
            Diagnostic::new(Code::MissingTarget, message)
                .note(format!(
                    "on {target} the program would abort when it first needs that file's kernels"
                ))
                .help(format!(
                    "recompile it with --offload-arch={target}, or build nothing for that target"
                ))
        })
    };
    Error::check(targets.iter().copied().flat_map(refuse).collect())?;
    Ok(targets)
}
