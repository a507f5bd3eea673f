//! What each kernel costs, as a baseline to commit, and which kernels have got worse since.
//!
//! A kernel's symbol holds its file's inode and its line, so here it is known by the function that
//! it is in, and by its place among that function's kernels.

use devrt_diagnostic::{Code, Diagnostic, count, list};
use devrt_findings::{Finding, Report};
use devrt_format::binary::Binary;
use devrt_format::cubin::{self, Cubin};
use devrt_format::document::{self, Format};
use devrt_format::kernel::{Mode, Name};
use devrt_format::{FileKind, Result};
use devrt_target::Isa;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

const FORMAT: u32 = 1;

/// Kernels by binary, target and name.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kernels {
    format: Format<FORMAT>,
    #[serde(default)]
    kernels: BTreeMap<String, BTreeMap<String, BTreeMap<String, Cost>>>,
    /// Each binary's path.
    #[serde(skip)]
    files: BTreeMap<String, String>,
    /// The images that have no figures to read.
    #[serde(skip)]
    unread: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Cost {
    mode: Mode,
    registers: u32,
    /// Bytes per thread, spills included; absent if recursion leaves it unbounded.
    stack: Option<u32>,
    shared: u64,
    /// The runtime's functions that it still calls, directly or not.
    #[serde(default)]
    calls: BTreeSet<String>,
}

impl Kernels {
    /// Reads the content of `file`.
    pub fn parse(file: &str, bytes: &[u8]) -> std::result::Result<Self, Diagnostic> {
        document::parse::<Self, FORMAT>(bytes, document::GENERATED).map_err(|cause| {
            Diagnostic::new(
                Code::BadDocument,
                format!("{file} is not a valid kernel baseline: {cause}"),
            )
            .help("write it again with `devrt check --write-kernels`")
        })
    }

    /// The kernels of one binary, which is to be called `name`.
    pub(crate) fn of(name: &str, file: &str, binary: &Binary<'_>) -> Result<Self> {
        let mut found = Self::default();
        let mut targets: BTreeMap<String, Vec<(String, Cost)>> = BTreeMap::new();
        for image in &binary.images {
            let (bytes, target) = (&image.container.image, crate::openmp::target_name(image));
            if FileKind::of(bytes) == FileKind::Cubin {
                targets.entry(target).or_default().extend(costs(&Cubin::parse(bytes)?)?);
            } else if Isa::of_triple(&image.container.triple) != Some(Isa::X86) {
                let message = format!(
                    "the image for {target} in {file} is not a cubin, so its kernels' resources are unknown"
                );
                found.unread.push(
                    Finding::from(Diagnostic::new(Code::NotChecked, message))
                        .about(target)
                        .in_file(file),
                );
            }
        }
        found.files.insert(name.to_owned(), file.to_owned());
        let targets = targets.into_iter().map(|(target, all)| (target, by_stable_name(all)));
        found.kernels.insert(name.to_owned(), targets.collect());
        Ok(found)
    }

    /// Adds those of other binaries. Two of one name are told apart by their paths.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.unread.extend(other.unread);
        for ((name, file), kernels) in other.files.into_iter().zip(other.kernels.into_values()) {
            let name = if self.files.contains_key(&name) { file.clone() } else { name };
            self.files.insert(name.clone(), file);
            self.kernels.insert(name, kernels);
        }
    }

    /// Fails if there is no kernel, since an empty baseline would hold nothing to anything.
    pub fn require_some(&self) -> std::result::Result<(), Diagnostic> {
        let none =
            || Diagnostic::new(Code::NotChecked, "there is no NVIDIA kernel to make a baseline of");
        self.all().first_key_value().map(drop).ok_or_else(none)
    }

    /// The findings for images whose kernels could not be measured.
    pub fn unread(&self) -> &[Finding] {
        &self.unread
    }

    fn all(&self) -> BTreeMap<[&String; 3], &Cost> {
        let targets = self
            .kernels
            .iter()
            .flat_map(|(binary, all)| all.iter().map(move |(target, all)| (binary, target, all)));
        targets
            .flat_map(|(binary, target, all)| {
                all.iter().map(move |(name, cost)| ([binary, target, name], cost))
            })
            .collect()
    }

    /// Holds these kernels against the baseline that was read from `file`.
    pub fn compare(&self, baseline: &Self, file: &str, report: &mut Report) {
        let (old, new) = (baseline.all(), self.all());
        let (mut compared, mut better) = (0, 0);
        for (key @ [binary, target, name], now) in &new {
            let kernel = format!("the kernel in {name} ({}, {target})", self.files[*binary]);
            let found = match old.get(key).map(|before| (before, now.worse_than(before))) {
                None => Diagnostic::new(Code::UnusedEntry, format!("{kernel} is not in {file}")),
                Some((before, worse)) => {
                    compared += 1;
                    if worse.is_empty() {
                        better += usize::from(before != now);
                        continue;
                    }
                    let found =
                        Diagnostic::new(Code::KernelRegressed, format!("{kernel} has got worse"));
                    worse.into_iter().fold(found, Diagnostic::note)
                }
            };
            let found =
                found.help(format!("if that is intended, run again with --write-kernels {file}"));
            report.findings.push(Finding::from(found).about(name).in_file(file));
        }
        for [binary, target, name] in old.keys().filter(|key| !new.contains_key(*key)) {
            let message =
                format!("{file} has a kernel in {name} ({binary}, {target}), which was not found");
            report.findings.push(
                Finding::from(Diagnostic::new(Code::UnusedEntry, message))
                    .about(name)
                    .in_file(file),
            );
        }
        if compared == 0 {
            let message = format!("none of the kernels in {file} was found, so none was compared");
            report
                .findings
                .push(Finding::from(Diagnostic::new(Code::NotChecked, message)).in_file(file));
        }
        report
            .summary
            .push(format!("{} compared with {file}; {better} better", count(compared, "kernel")));
    }
}

impl Cost {
    fn worse_than(&self, old: &Self) -> Vec<String> {
        let stack = |cost: &Self| cost.stack.map_or(u64::MAX, u64::from);
        let figures = [
            ("registers", old.registers.into(), self.registers.into()),
            ("bytes of stack and spills", stack(old), stack(self)),
            ("bytes of shared memory", old.shared, self.shared),
        ];
        let show = |figure: u64| {
            if figure == u64::MAX { "unbounded".to_owned() } else { figure.to_string() }
        };
        let risen = figures.into_iter().filter(|(_, was, is)| is > was);
        let mut worse: Vec<String> =
            risen.map(|(what, was, is)| format!("{what}: {was} -> {}", show(is))).collect();
        if self.mode == Mode::Generic && old.mode != Mode::Generic {
            worse.push("execution mode: now generic".to_owned());
        }
        if !self.calls.is_subset(&old.calls) {
            worse.push(format!(
                "new calls to the runtime: {}",
                list(self.calls.difference(&old.calls))
            ));
        }
        worse
    }
}

fn costs(cubin: &Cubin<'_>) -> Result<Vec<(String, Cost)>> {
    let symbols = cubin.symbols()?;
    let places: BTreeMap<&str, usize> =
        symbols.iter().map(|symbol| symbol.name.as_str()).zip(0..).collect();
    let cost = |kernel: cubin::Kernel| {
        let (mut pending, mut seen) =
            (Vec::from_iter(places.get(kernel.name.as_str()).copied()), HashSet::new());
        let mut calls = BTreeSet::new();
        while let Some(index) = pending.pop() {
            let callees = symbols[index].references.iter().map(|&callee| callee as usize);
            for callee in callees.filter(|&callee| symbols[callee].function && seen.insert(callee))
            {
                match runtime_function(&symbols[callee].name) {
                    Some(name) => calls.extend([name.to_owned()]),
                    None => pending.push(callee),
                }
            }
        }
        let cubin::Kernel { name, mode, registers, stack, shared } = kernel;
        (name, Cost { mode, registers, stack, shared, calls })
    };
    Ok(cubin.kernels()?.into_iter().map(cost).collect())
}

/// The name of a function of the runtime, without the suffix of a private copy.
fn runtime_function(symbol: &str) -> Option<&str> {
    const PREFIXES: [&str; 8] = [
        "__kmpc_",
        "omp_",
        "ompx_",
        "__llvm_omp_",
        "__devrt_",
        "_ZN5devrt",
        "_ZN4ompx",
        "_ZN4_OMP",
    ];
    let name = symbol.split(['$', '.']).next()?.trim_end_matches('_');
    (name == "malloc" || PREFIXES.iter().any(|prefix| name.starts_with(prefix))).then_some(name)
}

/// Names kernels `function`, `function#2` and so on, in the order of their lines.
fn by_stable_name(mut kernels: Vec<(String, Cost)>) -> BTreeMap<String, Cost> {
    let place = |symbol: &str| match Name::parse(symbol) {
        Some(name) => (
            name.function.to_owned(),
            Vec::from_iter(name.line.split('_').map(|n| n.parse::<u64>().ok())),
        ),
        None => (symbol.to_owned(), Vec::new()),
    };
    // Static functions of one name can have kernels on one line of two files, and inodes give no
    // order.
    kernels.sort_by_cached_key(|(symbol, cost)| {
        (place(symbol), cost.registers, cost.stack, cost.shared)
    });
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    let name = |(symbol, cost): (String, Cost)| {
        let function = place(&symbol).0;
        let count = counts.entry(function.clone()).or_default();
        *count += 1;
        (if *count == 1 { function } else { format!("{function}#{count}") }, cost)
    };
    kernels.into_iter().map(name).collect()
}

impl fmt::Display for Kernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = format!(
            "# Written by `devrt check --write-kernels`, for `devrt check --kernels`.\nformat = {FORMAT}\n"
        );
        for (binary, targets) in &self.kernels {
            for (target, kernels) in targets {
                let table = format!("kernels.{}.{}", document::key(binary), document::key(target));
                document::write_table(&mut out, &table, kernels);
            }
        }
        f.write_str(&out)
    }
}
