//! Every mixture of compiler majors among objects, runtime, driver and libomptarget.
//!
//! The objects come from stock clang. Their one kernel has no `parallel`, so it needs only the
//! runtime functions whose names all these majors share, and symbols alone cannot show a mismatch.

use crate::harness::{Case, Suite};

/// How stock clang built an object: a name, the major, and the flags.
const OBJECTS: [(&str, u32, &str); 6] = [
    ("cubin16", 16, "--libomptarget-nvptx-bc-path=$OMP16"),
    ("bitcode16", 16, "-foffload-lto"),
    ("cubin19", 19, "--libomptarget-nvptx-bc-path=$OMP19"),
    ("bitcode19", 19, "-foffload-lto"),
    (
        "cubin22_with_runtime19",
        22,
        "--libomptarget-nvptx-bc-path=$OMP19/libomptarget-nvptx-sm_90.bc",
    ),
    ("bitcode22", 22, "-foffload-lto"),
];

/// The runtime to link: a name, the major, and `DEVRT_RUNTIME`. No major means devrt's own choice.
const RUNTIMES: [(&str, Option<u32>, &str); 5] = [
    ("default", None, ""),
    ("debian16", Some(16), "$OMP16/libomptarget.devicertl.a"),
    ("debian19", Some(19), "$OMP19/libomptarget.devicertl.a"),
    ("stamped19", Some(19), "$RUNTIME19/*-sm_90.bc"),
    ("stamped22", Some(22), "$RUNTIME22/*-sm_90.bc"),
];

/// Compiler and libomptarget majors that crash together.
const BAD_HOST_PAIRS: [(u32, u32); 3] = [(19, 16), (22, 16), (22, 19)];

pub(crate) fn tests(suite: &mut Suite) {
    for (ident, ident_flag) in [("ident", ""), ("no_ident", "-fno-ident")] {
        for (object, major, flags) in OBJECTS {
            let compiler = format!("clang-{major} -O2 $NV19 {flags} {ident_flag}");
            for (runtime, runtime_major, path) in RUNTIMES {
                let compiler = compiler.clone();
                suite.each(&format!("{object}::{ident}::{runtime}"), move |t| {
                    t.objects_by(&compiler, "teams_only");
                    link_mixture(t, (object, major), (path, runtime_major.unwrap_or(t.major)));
                });
            }
            let driver = if major == 19 { 22 } else { 19 };
            suite.under(driver, &format!("{object}::{ident}::in_an_archive"), move |t| {
                t.objects("main");
                t.objects_by(&compiler, "teams_only");
                t.ok("ar rc lib.a teams_only.o");
                t.refused("devrt clang -O2 $NV main.o lib.a -o app", &["compiler-mismatch"])
                    .mentions(&["lib.a(teams_only.o)"]);
            });
        }
    }
    runtimes_given_to_the_compile(suite);
    unsupported_driver(suite);
    host_side(suite);
}

fn link_mixture(t: &Case, (object, major): (&str, u32), (runtime, runtime_major): (&str, u32)) {
    t.objects_by("clang", "main");
    let choice = if runtime.is_empty() { "" } else { &format!("DEVRT_RUNTIME=$(echo {runtime})") };
    let link = format!("{choice} devrt clang -O2 $NV main.o teams_only.o -o app");
    let ours = t.version(t.major);
    match (major == t.major, runtime_major == t.major) {
        (true, true) if object == "cubin22_with_runtime19" => {
            t.refused(&link, &["compiler-mismatch", "runtime-conflict"])
                .mentions(&["teams_only.o"]);
        }
        (true, true) => {
            t.ok(&link);
            // The simulator cannot run the shared runtime's archive, which the real ptxas made.
            if !(object.starts_with("cubin") && runtime.starts_with("$RUNTIME")) {
                t.on_gpu("./app").prints("42");
            }
        }
        (false, true) => {
            let run = t.refused(&link, &["compiler-mismatch"]).mentions(&["teams_only.o", &ours]);
            // A cubin under -fno-ident names no compiler, but bitcode always does.
            if object.starts_with("bitcode") {
                run.mentions(&[&t.version(major)]);
            }
        }
        (true, false) => {
            t.refused(&link, &["compiler-mismatch"]).mentions(&[&ours, &t.version(runtime_major)]);
        }
        (false, false) => {
            t.refused(&link, &["compiler-mismatch"]).mentions(&[&ours]);
        }
    }
}

/// Without LTO, clang copies the runtime into each object, where no link can see its version.
fn runtimes_given_to_the_compile(suite: &mut Suite) {
    for (driver, runtimes) in [(19, &[14, 15, 16][..]), (22, &[14, 15, 16, 19])] {
        for &runtime in runtimes {
            let clang = "devrt clang -O2 -fopenmp --offload-arch=sm_80 --cuda-path=$SIM";
            let sources = "$F/link/main.c $F/link/teams_only.c -o app";
            suite.under(driver, &format!("compiled_in::debian{runtime}"), move |t| {
                let flags =
                    format!("-fno-offload-lto --libomptarget-nvptx-bc-path=$UPSTREAM{runtime}");
                t.refused(&format!("{clang} {flags} {sources}"), &["compiler-mismatch"])
                    .mentions(&["sm_80.bc", &format!("{runtime}."), &t.version(driver)]);
            });
            suite.under(driver, &format!("linked_in::debian{runtime}"), move |t| {
                let command = format!("DEVRT_RUNTIME=$UPSTREAM{runtime} {clang} {sources}");
                t.refused(&command, &["compiler-mismatch"]).mentions(&[
                    "sm_80.bc",
                    &format!("{runtime}."),
                    &t.version(driver),
                ]);
            });
        }
    }
}

fn unsupported_driver(suite: &mut Suite) {
    suite.once("driver16::compile", |t| {
        t.refused("devrt clang-16 $NV19 -c $F/link/teams_only.c -o app", &["unsupported-compiler"])
            .mentions(&[&t.version(16), "19", "22"]);
    });
    for major in [16, 19, 22] {
        suite.once(&format!("driver16::object{major}"), move |t| {
            t.objects_by(&format!("clang-{major} -O2 $NV19 -foffload-lto"), "teams_only");
            let link = "devrt clang-16 $NV19 -shared teams_only.o -o app";
            t.refused(link, &["unsupported-compiler"]).mentions(&[&t.version(16)]);
        });
    }
}

fn host_side(suite: &mut Suite) {
    const LINK: &str = "devrt clang -O2 $X86 main.o solver.o -o app";
    for (driver, major) in [(22, 16), (22, 19), (19, 16), (19, 22)] {
        for (ident, flag) in [("ident", ""), ("no_ident", "-fno-ident")] {
            suite.under(driver, &format!("host::object{major}::{ident}"), move |t| {
                t.objects_by("clang", "main");
                t.objects_by(&format!("clang-{major} -O2 $X86 {flag}"), "solver");
                t.refused(LINK, &["compiler-mismatch"]).mentions(&["solver.o", &t.version(driver)]);
            });
        }
    }
    for (driver, library) in BAD_HOST_PAIRS {
        for (how, input) in [("by_search", "-L$OMP#"), ("by_path", "$OMP#/libomptarget.so")] {
            suite.under(driver, &format!("host::libomptarget{library}::{how}"), move |t| {
                t.objects_by("devrt clang -O2 $X86", "main solver");
                let input = input.replace('#', &library.to_string());
                t.refused(&format!("{LINK} {input}"), &["libomptarget-mismatch"])
                    .mentions(&[&format!("llvm-{library}/lib/libomptarget.so")]);
            });
        }
    }
    suite.under(19, "host::libomptarget22_is_known_to_work", |t| {
        t.objects_by("devrt clang -O2 $X86", "main solver");
        t.ok(&format!("{LINK} -L$OMP22 && readelf -d app")).mentions(&["libomptarget.so.22"]);
        t.ok("./app").prints("42");
    });
}
