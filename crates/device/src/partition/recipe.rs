//! Spells out a unit: which symbols it takes from each input, and in what role.

use super::{Home, Planner, Unit};
use crate::resolve::{self, Node};
use devrt_abi::module::Linkage;
use devrt_format::kernel;
use devrt_worker::protocol::{Pick, Recipe, Role};
use std::collections::{BTreeMap, HashSet};

/// A unit sees the value of another's constant up to this size, so that loads from it fold.
const PEEK_UP_TO: u64 = 64 << 10;

impl Planner<'_> {
    pub(super) fn unit(&self, home: Home) -> Unit {
        let (graph, roots) = (self.graph, &self.roots[&home]);
        let is_root: HashSet<Node> = roots.iter().copied().collect();
        let mut picks: BTreeMap<Node, Role> = BTreeMap::new();
        let (mut pending, mut seen) = (roots.clone(), HashSet::new());
        while let Some(node) = pending.pop() {
            let role = self.role(node, home, is_root.contains(&node));
            let Some(role @ (Role::Private | Role::Public | Role::Peek)) =
                role.filter(|_| seen.insert(node))
            else {
                continue;
            };
            picks.insert(node, role);
            for reference in graph.references(node) {
                let target = self.nearest_copy(graph.bound(reference), home);
                // Whatever is not the chosen definition must become a plain declaration.
                let own_role = match self.role(target, home, false) {
                    Some(role @ (Role::Import | Role::Null)) => Some(role),
                    Some(_) if target != reference => Some(Role::Import),
                    _ => None,
                };
                picks.extend(
                    own_role
                        .filter(|_| graph.symbol(reference).linkage != Linkage::Undefined)
                        .map(|role| (reference, role)),
                );
                pending.push(target);
            }
        }

        let mut parts: Vec<(u32, Vec<Pick>)> = Vec::new();
        for (&node, &role) in &picks {
            let pick = Pick {
                index: node.index,
                role,
                link_name: (role != Role::Private).then(|| self.link_name(node)).flatten(),
            };
            match parts.last_mut().filter(|(input, _)| *input == node.input) {
                Some((_, picks)) => picks.push(pick),
                None => parts.push((node.input, vec![pick])),
            }
        }
        let kernels: Vec<&str> = roots
            .iter()
            .map(|&node| graph.symbol(node))
            .filter(|symbol| symbol.kernel().is_some())
            .map(|symbol| symbol.name.as_str())
            .collect();
        let label = match (kernels.as_slice(), roots.first()) {
            ([kernel], Some(&root)) => {
                format!("the kernel {kernel} of {}", graph.input(root).label)
            }
            ([first, ..], _) => format!("{first} and {} other kernels", kernels.len() - 1),
            _ => "the device's global variables and functions".to_owned(),
        };
        let renames =
            if matches!(home, Home::Group(_)) { stand_in_names(&kernels) } else { Vec::new() };
        let only_for = match home {
            Home::Alone(node) => {
                Some(self.link_name(node).unwrap_or_else(|| graph.symbol(node).name.clone()))
            }
            _ => None,
        };
        let weight = picks
            .iter()
            .filter(|(_, role)| **role != Role::Import)
            .map(|(&node, _)| self.weight(node))
            .sum();
        Unit { label, recipe: Recipe { parts, renames }, weight, only_for }
    }

    /// What the unit at `home` does with a definition that it reaches; `None` if it needs no
    /// change.
    fn role(&self, node: Node, home: Home, is_root: bool) -> Option<Role> {
        let (input, symbol) = (self.graph.input(node), self.graph.symbol(node));
        let is_state =
            symbol.variable().is_some_and(|variable| !variable.constant) && !symbol.is_shared();
        Some(match symbol.linkage {
            Linkage::Undefined => return None,
            Linkage::Optional if self.policy.hosted => return None,
            Linkage::Optional if symbol.is_provided() => Role::Import,
            Linkage::Optional => Role::Null,
            _ if !input.is_bitcode => Role::Import,
            // Code that shares a kernel with machine code must share its runtime too.
            _ if self.is_in_archive(node) && (home == Home::Open || is_state) => Role::Import,
            Linkage::Hint => Role::Peek,
            _ => {
                match self.homes.get(&node) {
                    Some(&other) if other != home && !symbol.is_shared() => {
                        if self.is_foldable(node) { Role::Peek } else { Role::Import }
                    }
                    None if self.is_equivalent_constant(node) && self.graph.bound(node) != node => {
                        Role::Peek
                    }
                    Some(_) if is_root => Role::Public,
                    None if is_root && self.exported.contains(&node) => Role::Public,
                    _ if home == Home::Open
                        && symbol.is_shared()
                        && symbol.is_exported()
                        && self.needs_archive =>
                    {
                        Role::Public
                    }
                    _ => Role::Private,
                }
            }
        })
    }

    fn is_foldable(&self, node: Node) -> bool {
        let symbol = self.graph.symbol(node);
        symbol.variable().is_some_and(|variable| {
            let replaceable = symbol.linkage == Linkage::Weak
                && !variable.equivalent
                && self.exported.contains(&node);
            variable.constant
                && symbol.is_defined()
                && !replaceable
                && symbol.references.is_empty()
                && variable.size.is_some_and(|size| size <= PEEK_UP_TO)
        })
    }

    fn is_equivalent_constant(&self, node: Node) -> bool {
        self.is_foldable(node)
            && self.graph.symbol(node).variable().is_some_and(|variable| variable.equivalent)
    }

    /// For a constant that every input defines alike, the copy in the unit's own input. Clang puts
    /// some in each file; reading them from the first would make every unit depend on that file.
    fn nearest_copy(&self, node: Node, home: Home) -> Node {
        let is_elsewhere = self.homes.get(&node).is_some_and(|&other| other != home);
        if !(matches!(home, Home::Group(_)) && is_elsewhere && self.is_equivalent_constant(node)) {
            return node;
        }
        let mut own = resolve::nodes_of(self.graph.inputs, self.roots[&home][0].input as usize);
        own.find(|&copy| self.graph.bound(copy) == node && self.is_equivalent_constant(copy))
            .unwrap_or(node)
    }

    /// The image-wide name of a local variable, in characters that PTX allows.
    fn link_name(&self, node: Node) -> Option<String> {
        let symbol = self.graph.symbol(node);
        let is_plain = !symbol.name.is_empty()
            && symbol.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        (symbol.linkage == Linkage::Local).then(|| match is_plain {
            true => format!("__devrt_local{}_{}", node.input, symbol.name),
            false => format!("__devrt_local{}${}", node.input, node.index),
        })
    }
}

/// Names for kernels that leave out their file's inode and their line, and are just as long.
///
/// Saving a file renames all its kernels. Compiled under these names they still come from the
/// cache, and the real names are patched into the result.
fn stand_in_names(kernels: &[&str]) -> Vec<(String, String)> {
    let stand_in = |(index, &name): (usize, &&str)| {
        let kernel::Name { file, function, line } = kernel::Name::parse(name)?;
        let stand_in = format!(
            "{}{index:X>width$}_{function}_l{}",
            kernel::PREFIX,
            "L".repeat(line.len()),
            width = file.len()
        );
        (stand_in.len() == name.len()).then(|| (name.to_owned(), stand_in))
    };
    let mut names: Vec<(String, String)> =
        kernels.iter().enumerate().filter_map(stand_in).collect();
    // `_l12` must be tried before `_l1`.
    names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
    names
}
