//! Binds every reference to one definition, and finds what the image needs.

use crate::load::{Input, Origin};
use devrt_abi::module::{Linkage, Symbol};
use devrt_format::{kernel, stamp};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

/// A symbol of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Node {
    pub(crate) input: u32,
    pub(crate) index: u32,
}

/// The symbols of all inputs, bound to each other.
pub(crate) struct Graph<'a> {
    pub(crate) inputs: &'a [Input],
    definitions: HashMap<&'a str, Node>,
    /// What each symbol of each input binds to: itself, if it is local or undefined.
    bindings: Vec<Vec<Node>>,
    /// Whether each input is part of the image.
    pub(crate) live: Vec<bool>,
    /// The definitions that the host, the plugin or the loader looks for, in input order.
    pub(crate) roots: Vec<Node>,
    /// Everything that the roots need, in the order found.
    pub(crate) reached: Vec<Node>,
}

/// The kernel that a variable describes to the plugin, if it does.
pub(crate) fn environment_of(name: &str) -> Option<&str> {
    name.strip_suffix(kernel::ENVIRONMENT)
        .or_else(|| name.strip_suffix(kernel::DYNAMIC_ENVIRONMENT))
}

impl<'a> Graph<'a> {
    /// With `keep_functions`, the program's exported functions are roots, as in a library.
    pub(crate) fn new(inputs: &'a [Input], keep_functions: bool) -> Self {
        let live = vec![false; inputs.len()];
        let mut graph = Self {
            inputs,
            definitions: HashMap::new(),
            bindings: Vec::new(),
            live,
            roots: Vec::new(),
            reached: Vec::new(),
        };
        for node in (0..inputs.len()).flat_map(|input| nodes_of(inputs, input)) {
            let symbol = graph.symbol(node);
            if symbol.is_exported() || symbol.linkage == Linkage::Hint {
                let earlier = graph.definition(&symbol.name);
                if earlier.is_none_or(|earlier| graph.rank(node) > graph.rank(earlier)) {
                    graph.definitions.insert(&symbol.name, node);
                }
            }
        }
        graph.bindings = (0..inputs.len())
            .map(|input| nodes_of(inputs, input).map(|node| graph.bind(node)).collect())
            .collect();
        graph.mark(keep_functions);
        graph
    }

    /// Of two definitions of equal rank, the first wins, as on the host.
    fn rank(&self, node: Node) -> impl Ord {
        let (symbol, input) = (self.symbol(node), self.input(node));
        // Machine code is linked whole, so compiling its weak functions again would only give the
        // device linker a choice, and a kernel could end up with another copy's environment.
        let goes_with_code = symbol.function().is_some() || environment_of(&symbol.name).is_some();
        (
            symbol.linkage != Linkage::Hint,
            Reverse(input.origin),
            symbol.linkage,
            input.is_bitcode != goes_with_code,
        )
    }

    fn bind(&self, node: Node) -> Node {
        let symbol = self.symbol(node);
        let definition = self.definition(&symbol.name).filter(|_| symbol.linkage < Linkage::Local);
        // On the host, a weak reference takes no member out of an archive.
        let pulls = |&found: &Node| {
            symbol.linkage != Linkage::Optional || self.input(found).origin != Origin::Member
        };
        definition.filter(pulls).unwrap_or(node)
    }

    fn mark(&mut self, keep_functions: bool) {
        let mut seen = HashSet::new();
        let mut pending: Vec<Node> = Vec::new();
        for input in
            (0..self.inputs.len()).filter(|&input| self.inputs[input].origin == Origin::Program)
        {
            pending.extend(self.activate(input, keep_functions));
        }
        while let Some(node) = pending.pop() {
            if seen.insert(node) {
                self.reached.push(node);
                pending.extend(self.activate(node.input as usize, false));
                pending.extend(self.references(node).map(|reference| self.bound(reference)));
            }
        }
        self.roots.sort_unstable();
        self.roots.dedup();
    }

    /// Makes an input part of the image, and returns what it then needs.
    fn activate(&mut self, index: usize, keep_functions: bool) -> Vec<Node> {
        if std::mem::replace(&mut self.live[index], true) {
            return Vec::new();
        }
        let input = &self.inputs[index];
        if !input.is_bitcode {
            return nodes_of(self.inputs, index).map(|node| self.bound(node)).collect();
        }
        let is_root = |symbol: &Symbol| match (input.origin, symbol.variable()) {
            _ if symbol.linkage == Linkage::Structors
                || symbol.name.starts_with(stamp::SYMBOL_PREFIX) =>
            {
                true
            }
            _ if !symbol.is_exported() || symbol.is_shared() => false,
            (Origin::Program, Some(variable)) => {
                symbol.retained || !(symbol.hidden || variable.discardable)
            }
            (Origin::Program, None) => {
                symbol.retained || symbol.kernel().is_some() || keep_functions
            }
            (_, variable) => variable.is_some() && symbol.retained && !symbol.hidden,
        };
        let own = nodes_of(self.inputs, index)
            .filter(|&node| is_root(self.symbol(node)))
            .map(|node| self.bound(node));
        let entries = input.entries.iter().filter(|name| !self.is_shared(name));
        let roots: Vec<Node> =
            own.chain(entries.filter_map(|name| self.definition(name))).collect();
        self.roots.extend(&roots);
        roots
    }

    pub(crate) fn input(&self, node: Node) -> &'a Input {
        &self.inputs[node.input as usize]
    }

    pub(crate) fn symbol(&self, node: Node) -> &'a Symbol {
        &self.input(node).module.symbols[node.index as usize]
    }

    pub(crate) fn definition(&self, name: &str) -> Option<Node> {
        self.definitions.get(name).copied()
    }

    /// Whether a name is that of a variable in shared memory. Clang may register one, but it exists
    /// only while a team runs, so no image has it for the host to find.
    pub(crate) fn is_shared(&self, name: &str) -> bool {
        self.definition(name).is_some_and(|node| self.symbol(node).is_shared())
    }

    pub(crate) fn bound(&self, node: Node) -> Node {
        self.bindings[node.input as usize][node.index as usize]
    }

    /// What a definition mentions, as symbols of its own input.
    pub(crate) fn references(&self, node: Node) -> impl Iterator<Item = Node> + use<'a> {
        self.symbol(node).references.iter().map(move |&index| Node { input: node.input, index })
    }

    /// The live inputs that are machine code.
    pub(crate) fn machine_code_inputs(&self) -> impl Iterator<Item = usize> {
        (0..self.inputs.len()).filter(|&input| self.live[input] && !self.inputs[input].is_bitcode)
    }

    /// The needed symbols that nothing defines.
    pub(crate) fn undefined(&self) -> impl Iterator<Item = Node> {
        self.reached.iter().copied().filter(|&node| {
            let symbol = self.symbol(node);
            matches!(symbol.linkage, Linkage::Undefined | Linkage::Hint) && !symbol.is_provided()
        })
    }

    /// The definitions that `start` leads to, itself included, not going on from any that is
    /// `last`.
    pub(crate) fn closure(
        &self,
        start: impl IntoIterator<Item = Node>,
        last: impl Fn(Node) -> bool,
    ) -> Vec<Node> {
        let mut seen = HashSet::new();
        let mut found: Vec<Node> = start.into_iter().filter(|&node| seen.insert(node)).collect();
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            next += 1;
            if !last(node) {
                found.extend(
                    self.references(node)
                        .map(|reference| self.bound(reference))
                        .filter(|&node| seen.insert(node)),
                );
            }
        }
        found
    }
}

pub(crate) fn nodes_of(inputs: &[Input], input: usize) -> impl Iterator<Item = Node> + use<> {
    (0..inputs[input].module.symbols.len() as u32)
        .map(move |index| Node { input: input as u32, index })
}
