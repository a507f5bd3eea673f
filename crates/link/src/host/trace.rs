//! Asks the host linker which inputs it loads.
//!
//! Linkers differ on that, and scripts, groups and LTO all bear on it. So where an archive has
//! device code, the link is run once without its output, and the device link takes what the host's
//! took.

use super::line::Line;
use crate::inputs::Input;
use devrt_device::report::Report;
use devrt_diagnostic::Result;
use devrt_format::exported_names;
use devrt_toolchain::process;
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// A file by its real path, or a member of it.
type Identity = (PathBuf, Option<String>);

/// The indices of the inputs that the linker loads, in the order in which it does.
pub(crate) fn loaded(
    linker: &Path,
    line: &Line,
    inputs: &[Input],
    scratch: &Path,
    report: &Report,
) -> Result<Vec<usize>> {
    let mut paths = RealPaths::default();
    let mut known: HashMap<Identity, Vec<usize>> = HashMap::new();
    for (index, input) in inputs.iter().enumerate() {
        // Linkers name a thin archive's member in several ways, all of which hold its path.
        let identity = match &input.member.file {
            Some(file) => (paths.real(file), None),
            None => (paths.real(&input.path), input.member.name.clone()),
        };
        known.entry(identity).or_default().push(index);
    }
    let witnesses = witnesses(inputs);

    let mut probe = line.clone();
    probe.remove(|_, word| {
        word.is(&[
            "o",
            "output",
            "Map",
            "M",
            "print-map",
            "dependency-file",
            "verbose",
            "fatal-warnings",
        ])
    });
    // Twice, for GNU ld to name members. The rest only saves time, or lets an unfinished link end.
    probe.append([
        "-t",
        "-t",
        "-S",
        "--no-demangle",
        "--unresolved-symbols=ignore-all",
        "--allow-shlib-undefined",
    ]);
    probe.append(line.has(&["plugin-opt"]).then_some("-plugin-opt=O0"));
    probe.append(witnesses.keys().map(|symbol| format!("--trace-symbol={symbol}")));
    probe.append([OsString::from("-o"), scratch.join("probe").into()]);
    let mut command = super::command(linker, &probe.arguments(), scratch)?;
    report.announce(&command);
    let output = process::output(command.env("LC_ALL", "C"))?;
    if !output.status.success() {
        let failure = std::process::Output { stdout: Vec::new(), ..output };
        return Err(process::failed(
            &command,
            &format!("to link {}", line.output().display()),
            &failure,
        )
        .into());
    }

    let text = process::messages(&output);
    let defined: HashSet<&str> =
        text.lines().filter_map(|line| Some(line.rsplit_once(": definition of ")?.1)).collect();
    let unwitnessed: HashSet<usize> = witnesses
        .iter()
        .filter(|(symbol, _)| !defined.contains(symbol.as_str()))
        .map(|(_, &index)| index)
        .collect();
    let (mut loaded, mut seen) = (Vec::new(), HashSet::new());
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        let identities = readings(line.strip_prefix("trace: ").unwrap_or(line)).into_iter();
        let mut candidates = identities
            .filter_map(|(path, member)| known.get(&(paths.real(&path), member)))
            .flatten();
        loaded
            .extend(candidates.find(|index| !unwitnessed.contains(index) && seen.insert(**index)));
    }
    Ok(loaded)
}

/// For each member that shares its name with another of its archive, a symbol that only it defines.
fn witnesses(inputs: &[Input]) -> HashMap<String, usize> {
    let witness = |(index, input): (usize, &Input)| {
        let others: HashSet<String> = input
            .namesakes
            .iter()
            .flat_map(|bytes| exported_names(bytes).unwrap_or_default())
            .collect();
        let own = exported_names(&input.member.bytes)
            .ok()?
            .into_iter()
            .filter(|name| !others.contains(name));
        // A weak definition may be reported as another file's, and template names are long.
        Some((own.min_by_key(|name| (name.starts_with('.'), name.len()))?, index))
    };
    inputs
        .iter()
        .enumerate()
        .filter(|(_, input)| !input.namesakes.is_empty())
        .filter_map(witness)
        .collect()
}

/// What a line of the trace may name: `a.o`, `liba.a(a.o)` or `(liba.a)a.o`, where any name may
/// hold parentheses itself.
fn readings(line: &str) -> Vec<Identity> {
    let mut pairs: Vec<(&str, &str)> = Vec::new();
    if let Some(rest) = line.strip_prefix('(') {
        pairs.extend(rest.match_indices(')').map(|(at, _)| (&rest[..at], &rest[at + 1..])));
    }
    if let Some(rest) = line.strip_suffix(')') {
        pairs.extend(rest.match_indices('(').map(|(at, _)| (&rest[..at], &rest[at + 1..])));
    }
    let members = pairs.into_iter().flat_map(|(archive, member)| {
        let thin = Path::new(archive).with_file_name(member);
        [(archive.into(), Some(member.to_owned())), (thin, None)]
    });
    std::iter::once((line.into(), None)).chain(members).collect()
}

#[derive(Default)]
struct RealPaths(HashMap<PathBuf, PathBuf>);

impl RealPaths {
    fn real(&mut self, path: &Path) -> PathBuf {
        self.0
            .entry(path.to_owned())
            .or_insert_with(|| path.canonicalize().unwrap_or_else(|_| path.to_owned()))
            .clone()
    }
}
