//! The levels of x86-64 as targets. These programs really run, on libomptarget's host plugin.
//!
//! Valgrind plays the node that lacks a level: the CPU that it emulates has no AVX-512.

use crate::harness::{Case, Suite};

const OFFLOAD: &str = "devrt clang -O2 -fopenmp";
const OLD_NODE: &str = "valgrind -q --tool=none";

pub(crate) fn tests(suite: &mut Suite) {
    suite.each("the_best_level_is_inlined", |t| {
        start(t);
        // The library has no build for v3.
        for (flags, inlined, needed) in [
            ("$X86", "x86-64", 1),
            ("--offload-arch=x86-64-v3", "x86-64-v2", 3),
            ("--offload-arch=x86-64-v4", "x86-64-v4", 4),
            ("$X86 -march=nehalem", "x86-64-v2", 2),
        ] {
            t.ok(&format!("{OFFLOAD} -Werror {flags} $F/cluster/ask.c -o app")).warns_of_nothing();
            t.ok("devrt inspect app").mentions(&[&format!("level 1.0.0 for {inlined},")]);
            t.ok("grep -acP 'built_for\\x00' app || true").prints("0");
            if needed <= own_level(t) {
                t.ok("./app").prints(&number(inlined).to_string());
            } else {
                t.sh("./app").exits(1).has_code(&["cpu-level"]);
            }
        }
    });
    suite.once("a_node_that_lacks_the_level_is_told", |t| {
        start(t);
        t.ok(&format!("{OFFLOAD} --offload-arch=x86-64-v4 $F/cluster/ask.c -o app"));
        t.sh(&format!("{OLD_NODE} ./app"))
            .exits(1)
            .has_code(&["cpu-level"])
            .mentions(&["x86-64-v4"]);
        assert!(number(t.ok(&format!("{OLD_NODE} devrt devices --type cpu")).stdout.trim()) < 4);
    });
    suite.once("native_is_this_cpu_only_when_the_cpu_is_asked_for", |t| {
        start(t);
        let best = [1, 2, 2, 4][own_level(t) - 1].to_string();
        for flags in
            ["--offload-arch=native-cpu", "$X86 --offload-arch=native", "$X86 -march=native"]
        {
            t.ok(&format!("{OFFLOAD} {flags} $F/cluster/ask.c -o app && ./app")).prints(&best);
        }
    });
    suite.once("the_probe_agrees_with_the_compiler", |t| {
        let macros = t.ok("clang -march=native -dM -E -x c /dev/null").stdout;
        let marks = ["__SSE2__", "__SSE4_2__", "__AVX2__", "__AVX512VL__"];
        assert_eq!(own_level(t), marks.iter().filter(|mark| macros.contains(*mark)).count());
    });
    suite.once("a_member_of_a_higher_level_raises_the_program", |t| {
        t.objects_by("devrt clang -O2 $X86", "main saxpy");
        t.objects_by(&format!("{OFFLOAD} --offload-arch=x86-64-v2"), "solver");
        t.ok("ar rc lib.a solver.o && devrt clang -O2 $X86 main.o saxpy.o lib.a -o app && ./app")
            .prints("42");
        t.ok("devrt inspect app").mentions(&["x86-64-v2"]);
    });
    suite.once("two_levels_are_refused", |t| {
        let link = format!("{OFFLOAD} --offload-arch=x86-64-v2,x86-64-v3 $F/cluster/ask.c -o app");
        t.refused(&link, &["unsupported-option"]).mentions(&["x86-64-v2", "x86-64-v3"]);
    });
    suite.each("beside_a_gpu", |t| {
        let flags = "--offload-arch=x86-64-v2,sm_90 --cuda-path=$SIM";
        t.ok(&format!("{OFFLOAD} -Werror {flags} -c $F/link/main.c $F/link/solver.c"));
        t.ok(&format!("{OFFLOAD} -Werror {flags} main.o solver.o -o app")).warns_of_nothing();
        t.ok("devrt inspect app").mentions(&["x86-64-v2", "sm_90"]);
        t.ok("./app").prints("42");
        t.on_gpu("./app").prints("42");
    });
}

/// Installs the library in a store of this test's, and names it for every link.
fn start(t: &Case) {
    t.ok("devrt install $LEVELS --store site");
    t.export("DEVRT_PATH", "$PWD/site");
    t.export("DEVRT_LIBRARIES", "level@1");
}

fn own_level(t: &Case) -> usize {
    number(t.ok("devrt devices --type cpu").stdout.trim())
}

fn number(level: &str) -> usize {
    level.strip_prefix("x86-64-v").map_or(1, |digit| digit.parse().unwrap())
}
