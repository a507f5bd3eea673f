//! The device link takes the definitions that the host linker takes, whatever the link line.
//!
//! `probe.o` prints what `pick()` returns on the device and on the host. Each row runs on the
//! simulated GPU under both compilers and both linkers, and on the host plugin.

use crate::harness::{Case, Suite};

struct Row {
    name: &'static str,
    /// The objects to compile.
    objects: &'static str,
    /// A script that makes libraries of them.
    prepare: &'static str,
    /// The inputs on the link line.
    inputs: &'static str,
    /// What the program prints after GNU ld and after lld, or `FAILS`.
    prints: [&'static str; 2],
}

/// The host linker rejects the line, so devrt must too.
const FAILS: &str = "";

const SAME_100: [&str; 2] = ["device=100 host=100"; 2];
const SOLVED: [&str; 2] = ["42"; 2];

/// A line that finds `pick100.o` in some way.
const fn finds_pick(name: &'static str, prepare: &'static str, inputs: &'static str) -> Row {
    Row { name, objects: "probe pick100 pick200 weak300", prepare, inputs, prints: SAME_100 }
}

/// A line that finds the kernels of `solver.o` in some way, for a `main.o` that has none.
const fn finds_solver(name: &'static str, prepare: &'static str, inputs: &'static str) -> Row {
    Row { name, objects: "main solver", prepare, inputs, prints: SOLVED }
}

const LIB: &str = "ar rc lib100.a pick100.o";
const TWO_LIBS: &str = "ar rc lib100.a pick100.o && ar rc lib200.a pick200.o";
const SOLVER: &str = "ar rc libsolver.a solver.o";

const ROWS: &[Row] = &[
    finds_pick("lazy_member", LIB, "probe.o lib100.a"),
    finds_pick("by_name", LIB, "probe.o -L. -l100"),
    finds_pick("by_file_name", LIB, "probe.o -L. -l:lib100.a"),
    finds_pick("by_long_option", LIB, "probe.o -Wl,--library-path=.,--library=100"),
    finds_pick("listed_twice", LIB, "probe.o -L. -l100 lib100.a"),
    finds_pick("thin", "mkdir sub && ar rcT sub/thin.a pick100.o", "probe.o sub/thin.a"),
    finds_pick("linker_response_file", "ar rc l.a pick100.o && echo l.a > r", "probe.o -Wl,@r"),
    finds_pick("first_archive_wins", TWO_LIBS, "probe.o lib100.a lib200.a"),
    finds_pick("object_beats_archive", TWO_LIBS, "probe.o pick100.o lib200.a"),
    finds_pick("strong_beats_weak", "true", "probe.o weak300.o pick100.o"),
    finds_pick("output_of_ld_r", "ld -r probe.o pick100.o -o both.o", "both.o"),
    finds_pick(
        "script_input",
        "ar rc real.a pick100.o && echo 'INPUT(real.a)' > libscript.so",
        "probe.o -L. -lscript",
    ),
    finds_pick(
        "script_group",
        "ar rc libreal.a pick100.o && echo '/* both */ GROUP(probe.o -lreal)' > inputs.ld",
        "-L. inputs.ld",
    ),
    Row {
        name: "members_of_one_name",
        objects: "main solver saxpy",
        prepare: "cp saxpy.o x.o && ar q lib.a x.o && cp solver.o x.o && ar qs lib.a x.o",
        inputs: "main.o lib.a",
        prints: SOLVED,
    },
    Row { prints: [FAILS, SAME_100[1]], ..finds_pick("before_its_user", LIB, "lib100.a probe.o") },
    Row {
        prints: ["device=100 host=100", "device=200 host=200"],
        ..finds_pick("one_before_and_one_after", TWO_LIBS, "lib200.a probe.o lib100.a")
    },
    Row {
        prints: ["device=300 host=300"; 2],
        ..finds_pick("weak_object_beats_archive", LIB, "probe.o weak300.o lib100.a")
    },
    Row { prints: [FAILS; 2], ..finds_pick("two_strong", "true", "probe.o pick100.o pick200.o") },
    Row {
        name: "weak_reference_takes_no_member",
        objects: "weak_probe pick100",
        prepare: LIB,
        inputs: "weak_probe.o lib100.a",
        prints: ["device=0 host=0"; 2],
    },
    Row {
        name: "member_that_only_the_device_needs",
        objects: "device_probe pick100",
        prepare: LIB,
        inputs: "device_probe.o lib100.a",
        prints: ["device=100"; 2],
    },
    Row {
        name: "group",
        objects: "main caller callee",
        prepare: "ar rc libcaller.a caller.o && ar rc libcallee.a callee.o",
        inputs: "main.o -Wl,--start-group libcallee.a libcaller.a -Wl,--end-group",
        prints: SOLVED,
    },
    Row {
        name: "unused_members_with_undefined_symbols",
        objects: "main solver unused_kernel unused_function",
        prepare: "ar rc lib.a unused_kernel.o unused_function.o solver.o",
        inputs: "main.o lib.a",
        prints: SOLVED,
    },
    Row {
        name: "whole_archive_overrides_weak",
        inputs: "probe.o weak300.o -Wl,--whole-archive lib100.a -Wl,--no-whole-archive",
        ..finds_pick("", LIB, "")
    },
    finds_solver("all_kernels_in_an_archive", SOLVER, "main.o -L. -lsolver"),
    finds_solver(
        "whole_archive",
        SOLVER,
        "-Wl,--whole-archive libsolver.a -Wl,--no-whole-archive main.o",
    ),
    finds_solver(
        "static_beside_shared",
        "ar rc libsolver.a solver.o && echo 'int solve() { return 0; }' | clang -shared -x c - -o libsolver.so",
        "main.o -L. -Wl,-Bstatic -lsolver -Wl,-Bdynamic",
    ),
    Row {
        prints: [FAILS, "42"],
        ..finds_solver("start_lib", "true", "main.o -Wl,--start-lib solver.o -Wl,--end-lib")
    },
];

pub(crate) fn tests(suite: &mut Suite) {
    for row in ROWS {
        for (index, linker) in ["bfd", "lld"].into_iter().enumerate() {
            let prints = row.prints[index];
            suite.each(&format!("{}::{linker}", row.name), move |t| {
                check(t, row, "$NV", linker, prints);
            });
            // Both linkers and both compilers meet the plugin, though not in every pairing.
            suite.under([22, 19][index], &format!("{}::{linker}::x86", row.name), move |t| {
                check(t, row, "$X86", linker, prints);
            });
        }
    }
    // Machine code takes another way through the link, with the same rules.
    let by_name = |name| ROWS.iter().find(|row| row.name == name).unwrap();
    for row in ["first_archive_wins", "weak_object_beats_archive", "strong_beats_weak"].map(by_name)
    {
        suite.each(&format!("{}::machine_code", row.name), move |t| {
            check(t, row, "$NV -fno-offload-lto", "bfd", row.prints[0]);
        });
    }
    suite.each("host_only_main_with_no_arch_on_the_link_line", |t| {
        t.objects_by("gcc", "main");
        t.objects("solver");
        t.ok(SOLVER);
        t.ok("devrt clang -fopenmp -fopenmp-targets=nvptx64-nvidia-cuda --cuda-path=$SIM \
                  main.o libsolver.a -o app");
        t.on_gpu("./app").prints("42");
    });
}

fn check(t: &Case, row: &Row, offload: &str, linker: &str, prints: &str) {
    let clang = format!("devrt clang -O2 {offload}");
    t.objects_by(&clang, row.objects);
    t.ok(row.prepare);
    let link = t.sh(&format!("{clang} -fuse-ld={linker} {} -o app", row.inputs)).did_not_crash();
    if prints == FAILS {
        link.exits(1);
        assert!(!t.path("app").exists(), "a failed link left its output behind");
    } else {
        link.exits(0);
        if offload == "$X86" { t.ok("./app") } else { t.on_gpu("./app") }.prints(prints);
    }
}
