//! Properties of plans, over random programs.

use crate::load::{Input, Origin};
use crate::partition::{Plan, Policy, partition};
use crate::resolve::{Graph, Node};
use devrt_abi::module::{Function, Kind, Linkage, Module, Symbol, Variable};
use devrt_format::kernel::Mode;
use devrt_worker::protocol::Role;
use fastrand::Rng;
use std::collections::{HashMap, HashSet};

fn symbol(name: &str, linkage: Linkage, kind: Kind, references: Vec<u32>) -> Symbol {
    let (hidden, retained, takes_function_address) = (true, false, false);
    Symbol {
        name: name.to_owned(),
        linkage,
        hidden,
        retained,
        kind,
        references,
        takes_function_address,
    }
}

fn code(kernel: bool, instructions: u32) -> Kind {
    Kind::Function(Function {
        kernel: kernel.then_some(Mode::Spmd),
        instructions,
        ..Function::default()
    })
}

fn input(symbols: Vec<Symbol>) -> Input {
    let module = Module { symbols, ..Module::default() };
    Input {
        label: "a.o".to_owned(),
        origin: Origin::Program,
        is_bitcode: true,
        module,
        entries: Vec::new(),
        stateful: Vec::new(),
    }
}

fn plan(graph: &Graph<'_>) -> Plan {
    partition(graph, Policy { whole: false, hosted: false, archive: &HashSet::new() })
}

/// Files that share ten functions and ten variables, and have three kernels and some statics each.
fn program(rng: &mut Rng) -> Vec<Input> {
    let files = rng.usize(1..5);
    let data = |rng: &mut Rng| {
        let (constant, size) = (rng.bool(), rng.choice([8, 8, 10_000, 1 << 20]));
        let address_space = if !constant && rng.u8(..5) == 0 { 3 } else { 0 };
        Kind::Variable(Variable {
            constant,
            size,
            address_space,
            anonymous: constant && rng.bool(),
            equivalent: rng.bool(),
            ..Variable::default()
        })
    };
    let shared: Vec<(usize, Kind)> = (0..20)
        .map(|index| (rng.usize(..files), if index < 10 { code(false, 400) } else { data(rng) }))
        .collect();
    let file = |file: usize| {
        let mut symbols = Vec::new();
        for (index, (owner, kind)) in shared.iter().enumerate() {
            let linkage = match rng.u8(..6) {
                choice if *owner == file => {
                    if choice < 3 {
                        Linkage::Strong
                    } else {
                        Linkage::Weak
                    }
                }
                0 => Linkage::Weak,
                _ => Linkage::Undefined,
            };
            symbols.push(Symbol {
                hidden: index % 3 > 0,
                ..symbol(&format!("s{index}"), linkage, kind.clone(), Vec::new())
            });
        }
        symbols.extend(
            (0..4).map(|index| {
                symbol(&format!("local{index}"), Linkage::Local, data(rng), Vec::new())
            }),
        );
        symbols.extend((0..3).map(|index| {
            symbol(&format!("k{file}_{index}"), Linkage::Weak, code(true, 100), Vec::new())
        }));
        let in_shared_memory: Vec<bool> = symbols.iter().map(Symbol::is_shared).collect();
        for symbol in symbols.iter_mut().filter(|symbol| symbol.is_defined() && !symbol.is_shared())
        {
            let is_code = symbol.function().is_some();
            let count = if is_code { rng.usize(..4) } else { usize::from(rng.u8(..4) == 0) };
            symbol.references = (0..count)
                .map(|_| rng.u32(..24))
                .filter(|&index| is_code || !in_shared_memory[index as usize])
                .collect();
            symbol.takes_function_address = symbol.references.iter().any(|&index| index < 10)
                && (!is_code || rng.u8(..20) == 0);
        }
        input(symbols)
    };
    (0..files).map(file).collect()
}

#[test]
fn every_plan_is_one_whole_program() {
    for seed in 0..3000 {
        let inputs = program(&mut Rng::with_seed(seed));
        let graph = Graph::new(&inputs, false);
        let units: Vec<HashMap<Node, Role>> = (plan(&graph).units.iter())
            .map(|unit| {
                let parts = unit.recipe.parts.iter();
                parts
                    .flat_map(|(input, picks)| {
                        picks
                            .iter()
                            .map(|pick| (Node { input: *input, index: pick.index }, pick.role))
                    })
                    .collect()
            })
            .collect();
        let holders = |node: Node, roles: &[Role]| {
            units
                .iter()
                .filter(|unit| unit.get(&node).is_some_and(|role| roles.contains(role)))
                .count()
        };
        let defining = [Role::Private, Role::Public];

        for &node in &graph.reached {
            let symbol = graph.symbol(node);
            let has_identity =
                symbol.variable().is_some_and(|data| !data.anonymous && !symbol.is_shared());
            if has_identity || symbol.takes_function_address || symbol.kernel().is_some() {
                assert_eq!(holders(node, &defining), 1, "seed {seed}: {symbol:?}");
            }
        }
        for &root in &graph.roots {
            assert_eq!(holders(root, &[Role::Public]), 1, "seed {seed}: {:?}", graph.symbol(root));
        }
        for unit in &units {
            let bodies = unit.iter().filter(|(_, role)| defining.contains(role));
            for reference in bodies.flat_map(|(&node, _)| graph.references(node)) {
                let (target, symbol) = (graph.bound(reference), graph.symbol(reference));
                let is_here = unit.get(&target).is_some_and(|role| defining.contains(role));
                let is_elsewhere = symbol.variable().is_some()
                    && !symbol.is_shared()
                    && holders(target, &[Role::Public]) == 1;
                assert!(is_here || is_elsewhere, "seed {seed}: {symbol:?} is not defined");
                // A definition that lost must not be linked in the winner's place.
                assert!(
                    !symbol.is_defined() || unit.contains_key(&reference),
                    "seed {seed}: {symbol:?}"
                );
                assert!(
                    target == reference
                        || unit.get(&reference).is_none_or(|role| !defining.contains(role))
                );
            }
        }
    }
}

/// One file of kernels that all call one function of the given size.
fn callers(kernels: usize, callee: u32) -> Vec<Input> {
    let kernels = (0..kernels)
        .map(|index| symbol(&format!("k{index}"), Linkage::Weak, code(true, 100), vec![0]));
    vec![input(
        std::iter::once(symbol("f", Linkage::Strong, code(false, callee), Vec::new()))
            .chain(kernels)
            .collect(),
    )]
}

#[test]
fn each_kernel_is_its_own_unit_whatever_is_added() {
    let [few, many] = [3, 50].map(|kernels| plan(&Graph::new(&callers(kernels, 20), false)).units);
    assert_eq!((few.len(), many.len()), (3, 50));
    assert!(few.iter().zip(&many).all(|(before, after)| before.recipe == after.recipe));
}

#[test]
fn a_file_of_thousands_of_kernels_is_not_read_for_each() {
    let units = plan(&Graph::new(&callers(2000, 20), false)).units;
    assert_eq!(units.len(), 250);
    assert!(units.iter().all(|unit| unit.weight == 8 * 100 + 20));
}

#[test]
fn a_large_shared_function_keeps_the_work_linear() {
    for callee in [1_000, 10_000, 1_000_000] {
        let total: u64 = plan(&Graph::new(&callers(500, callee), false))
            .units
            .iter()
            .map(|unit| unit.weight)
            .sum();
        assert!(
            total <= 2 * (500 * 100 + u64::from(callee)),
            "{total} instructions for a callee of {callee}"
        );
    }
}
