//! The link benchmarks: what is compared with what, and the targets.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::builder::{Builder, Mode, Tools};
use super::generate::Shape;
use super::measure::{self, Cost};
use crate::programs::is_source;
use crate::{build, paths};

const LINKERS: [&str; 2] = ["bfd", "lld"];

/// The command line of `cargo xtask bench`.
#[derive(clap::Args)]
pub struct Options {
    /// Cases to run, by whole name or by either half, such as `cold` or `200-kernels`
    /// [default: all, which takes about half an hour]
    cases: Vec<String>,
    /// Only list the cases
    #[arg(long)]
    list: bool,
    /// Use only this host linker
    #[arg(long, value_parser = LINKERS)]
    linker: Option<String>,
    /// The most runs to take a median of; a measurement stops after 10 seconds
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Time devrt alone
    #[arg(long)]
    no_stock: bool,
    /// The sources and flags of your own program, to time in place of the generated ones.
    /// `-O3 -fopenmp --offload-arch=sm_90` is added
    #[arg(last = true)]
    program: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Program {
    /// A name, a shape, and more flags.
    Generated(&'static str, Shape, &'static [&'static str]),
    /// The one on the command line.
    Given,
}

const fn kernels(name: &'static str, files: usize, each: usize) -> Program {
    Program::Generated(name, Shape::Kernels { files, each }, &[])
}

const KERNELS_200: Program = kernels("200-kernels", 10, 20);

/// Programs unlike the others, on which devrt must only not lose.
const SHAPES: [Program; 5] = [
    Program::Generated("templates", Shape::Templates(8), &[]),
    Program::Generated("huge-kernel", Shape::HugeKernel(1000), &[]),
    Program::Generated("shared-callee", Shape::SharedCallee { each: 10, statements: 300 }, &[]),
    Program::Generated("1000-objects", Shape::Objects(1000), &[]),
    Program::Generated(
        "four-targets",
        Shape::Kernels { files: 2, each: 10 },
        &["--offload-arch=sm_70,sm_80,sm_86"],
    ),
];

/// What is timed: a name, the measurement, and the stock modes of which the better is the peer.
#[derive(Clone, Copy)]
struct Work(&'static str, fn(&mut Builder, Mode, &'static str) -> Result<Cost>, &'static [Mode]);

const COLD: Work = Work("cold", Builder::cold_link, &[Mode::StockLto]);
const RELINK: Work = Work("relink", Builder::relink, &[Mode::StockLto]);
const EDIT: Work = Work("edit", Builder::edit, &[Mode::Stock, Mode::StockLto]);
const CLEAN: Work = Work("clean", Builder::clean_build, &[Mode::Stock, Mode::StockLto]);

#[derive(Clone, Copy)]
enum Target {
    /// This many times faster than stock, with GNU ld and with lld.
    Faster([f64; 2]),
    /// This many times faster than stock, in no more memory.
    FasterAndSmaller(f64),
    /// At most this many times devrt's time for [`KERNELS_200`], and under this many megabytes.
    Scales(f64, u64),
}

struct Case(Work, Program, Target);

const LAUNCHER: &str = "launcher/no-offload";

fn cases(options: &Options) -> Vec<Case> {
    const SMALL: Target = Target::Faster([3.0, 2.0]);
    const NO_SLOWER: Target = Target::Faster([1.0; 2]);
    if !options.program.is_empty() {
        return vec![
            Case(COLD, Program::Given, SMALL),
            Case(RELINK, Program::Given, NO_SLOWER),
            Case(CLEAN, Program::Given, NO_SLOWER),
        ];
    }
    let mut cases = vec![
        Case(COLD, kernels("3-kernels", 1, 3), SMALL),
        Case(COLD, kernels("20-kernels", 2, 10), SMALL),
        Case(COLD, KERNELS_200, Target::FasterAndSmaller(8.0)),
        Case(RELINK, KERNELS_200, Target::Faster([100.0; 2])),
        Case(EDIT, KERNELS_200, Target::Faster([4.0; 2])),
        Case(CLEAN, KERNELS_200, Target::Faster([2.0; 2])),
        Case(COLD, kernels("2000-kernels", 100, 20), Target::Scales(12.0, 2048)),
    ];
    for program in SHAPES {
        cases.extend([COLD, CLEAN].map(|work| Case(work, program, NO_SLOWER)));
    }
    cases
}

/// Runs the command. A missed target is reported, and is not an error.
pub fn run(options: &Options) -> Result<()> {
    let is_chosen = |name: &str| {
        let matches = |case: &String| case == name || name.split('/').any(|half| half == case);
        options.cases.is_empty() || options.cases.iter().any(matches)
    };
    let cases: Vec<_> = cases(options).into_iter().filter(|case| is_chosen(&case.name())).collect();
    let launcher = (options.program.is_empty() && is_chosen(LAUNCHER)).then_some(LAUNCHER);
    ensure!(launcher.is_some() || !cases.is_empty(), "no such case; `--list` shows them");
    if options.list {
        cases.iter().map(Case::name).chain(launcher.map(Into::into)).for_each(|n| println!("{n}"));
        return Ok(());
    }

    let tools = Tools::find()?;
    build::for_majors([tools.llvm.major])?;
    crate::shell()?.remove_path(paths::output("bench"))?;
    let cores = std::thread::available_parallelism()?;
    println!("clang 19, CUDA 12, -O3, sm_90, {cores} cores. Median wall time and peak memory.\n");
    print_row(["case", "linker", "devrt", "peer", "", "ratio", "target", ""]);
    let mut bench = Bench { options, tools, builders: HashMap::new() };
    let linkers = LINKERS.into_iter().filter(|l| options.linker.as_ref().is_none_or(|o| o == l));
    for case in &cases {
        linkers.clone().try_for_each(|linker| bench.compare(case, linker))?;
    }
    if launcher.is_some() {
        bench.launcher()?;
    }
    Ok(())
}

impl Case {
    fn name(&self) -> String {
        format!("{}/{}", self.0.0, self.1.name())
    }
}

impl Program {
    fn name(self) -> &'static str {
        match self {
            Self::Generated(name, ..) => name,
            Self::Given => "given",
        }
    }
}

struct Bench<'a> {
    options: &'a Options,
    tools: Tools,
    builders: HashMap<Program, Builder>,
}

impl Bench<'_> {
    fn compare(&mut self, case: &Case, linker: &'static str) -> Result<()> {
        let &Case(Work(_, measure, stock_modes), program, target) = case;
        let ours = measure(self.builder(program)?, Mode::Devrt, linker)?;
        let mut peers = Vec::new();
        if let Target::Scales(..) = target {
            peers.push(("devrt, 200", measure(self.builder(KERNELS_200)?, Mode::Devrt, linker)?));
        } else if !self.options.no_stock {
            for &mode in stock_modes {
                let name = if mode == Mode::Stock { "stock" } else { "stock LTO" };
                peers.push((name, measure(self.builder(program)?, mode, linker)?));
            }
        }
        let Some((peer, theirs)) =
            peers.into_iter().min_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds))
        else {
            print_row([&case.name(), linker, &ours.to_string(), "", "", "", "", ""]);
            return Ok(());
        };
        let speedup = theirs.seconds / ours.seconds;
        let (ratio, wanted, met) = match target {
            Target::Faster(times) => {
                let times = times[usize::from(linker == "lld")];
                (speedup, format!("{times}x faster"), speedup >= times)
            }
            Target::FasterAndSmaller(times) => {
                let met = speedup >= times && ours.megabytes <= theirs.megabytes;
                (speedup, format!("{times}x, no more MB"), met)
            }
            Target::Scales(times, megabytes) => {
                let met = 1.0 / speedup <= times && ours.megabytes < megabytes;
                (1.0 / speedup, format!("<= {times}x, < {megabytes} MB"), met)
            }
        };
        let (name, ratio) = (case.name(), format!("{ratio:.1}x"));
        print_row([
            &name,
            linker,
            &ours.to_string(),
            peer,
            &theirs.to_string(),
            &ratio,
            &wanted,
            verdict(met),
        ]);
        Ok(())
    }

    fn builder(&mut self, program: Program) -> Result<&mut Builder> {
        let vacant = match self.builders.entry(program) {
            Entry::Occupied(builder) => return Ok(builder.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let dir = crate::shell()?.create_dir(paths::output("bench").join(program.name()))?;
        let (sources, flags) = match program {
            Program::Generated(_, shape, flags) => {
                (shape.write(&dir)?, flags.iter().map(|&flag| flag.into()).collect())
            }
            Program::Given => {
                let words = self.options.program.iter().cloned();
                let (sources, flags): (Vec<_>, _) = words.partition(|w| is_source(w.as_ref()));
                ensure!(!sources.is_empty(), "no C or C++ source follows `--`");
                (sources.into_iter().map(PathBuf::from).collect(), flags)
            }
        };
        Ok(vacant.insert(Builder::new(self.tools.clone(), dir, sources, flags, self.options.runs)))
    }

    /// The difference is small beside clang's own noise, so the runs are many and in pairs.
    fn launcher(&self) -> Result<()> {
        let sh = crate::shell()?;
        let dir = sh.create_dir(paths::output("bench"))?;
        sh.write_file(dir.join("plain.c"), "int main(void) { return 0; }\n")?;
        let clang = self.tools.llvm.tool("clang");
        let (mut plain, mut launched) = (Command::new(&clang), Command::new(paths::devrt()));
        launched.arg(&clang).env("DEVRT_HOME", dir.join("home"));
        for command in [&mut plain, &mut launched] {
            command.args(["-c", "plain.c"]).current_dir(&dir);
        }
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..self.options.runs * 20 {
            theirs.push(measure::once(&mut plain)?.seconds * 1000.0);
            ours.push(measure::once(&mut launched)?.seconds * 1000.0);
        }
        let added = measure::median(ours.iter().zip(&theirs).map(|(a, b)| a - b).collect());
        let [ours, theirs] = [ours, theirs].map(|all| format!("{:.1} ms", measure::median(all)));
        let (met, added) = (verdict(added < 3.0), format!("{added:+.1} ms"));
        print_row([LAUNCHER, "", &ours, "clang", &theirs, &added, "< 3 ms added", met]);
        Ok(())
    }
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}

fn print_row([case, linker, ours, peer, theirs, ratio, target, verdict]: [&str; 8]) {
    let row = format!(
        "{case:20} {linker:6} {ours:>17}  {peer:10} {theirs:>17} {ratio:>8}  {target:18} {verdict}"
    );
    println!("{}", row.trim_end());
}
