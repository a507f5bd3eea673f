//! Lists of targets in which `native` stands for this node's GPUs, and `native-cpu` for its CPU.
//!
//! `native` never means the CPU: a job that lands on a node whose GPU is gone must stop, and not
//! make a slow binary that looks the same.

use crate::{Kind, Node};
use devrt_diagnostic::{Code, Diagnostic, Result};
use devrt_target::{Isa, Target, UnknownTarget};

/// Whether a list has a name that depends on the node.
pub fn is_in(list: &str) -> bool {
    devrt_target::split_list(list).any(|name| name.to_ascii_lowercase().starts_with("native"))
}

/// The targets in a list. The drivers are asked only if it has `native`.
pub fn parse_list(list: &str) -> Result<Vec<Target>> {
    parse_list_for(list, &[])
}

/// As [`parse_list`], for a build that is limited to `isas`, if there are any.
///
/// Where that is x86-64 alone, the user has asked for the CPU, and `native` is its level.
pub fn parse_list_for(list: &str, isas: &[Isa]) -> Result<Vec<Target>> {
    let unknown = |cause: UnknownTarget| Diagnostic::new(Code::Usage, cause.to_string());
    let mut targets = Vec::new();
    for name in devrt_target::split_list(list) {
        match name.to_ascii_lowercase().as_str() {
            "native" if isas != [Isa::X86] => targets.extend(gpus(isas)?),
            "native" | "native-cpu" => {
                targets.push(Node::without_gpus().default_of(Kind::Cpu)?.target)
            }
            _ => targets.push(name.parse().map_err(unknown)?),
        }
    }
    if targets.is_empty() {
        return Err(unknown(UnknownTarget(list.to_owned())).into());
    }
    Ok(distinct(targets))
}

/// One target, for which `native` is the default GPU.
pub fn parse(name: &str) -> Result<Target> {
    if devrt_target::split_list(name).count() > 1 {
        return Err(Diagnostic::new(Code::Usage, format!("{name:?} is not one target")).into());
    }
    Ok(parse_list(name)?[0])
}

fn gpus(isas: &[Isa]) -> Result<Vec<Target>> {
    let node = Node::probe()?;
    let mut targets = node.targets();
    targets.retain(|it| it.isa() != Isa::X86 && (isas.is_empty() || isas.contains(&it.isa())));
    if targets.is_empty() {
        let device = match isas {
            [isa] => format!("GPU for {}", isa.triple()),
            _ => "GPU".to_owned(),
        };
        return Err(node.lacks(&format!("{device}, which `native` asks for")).into());
    }
    node.warnings().for_each(|warning| eprintln!("{warning}"));
    Ok(targets)
}

pub(crate) fn distinct(targets: impl IntoIterator<Item = Target>) -> Vec<Target> {
    let mut seen = std::collections::HashSet::new();
    targets.into_iter().filter(|target| seen.insert(*target)).collect()
}
