//! `devrt inspect` on each kind of file, and `devrt explain`.

use crate::build::runtime_name;
use crate::harness::{Case, Suite};

const CODES: [&str; 20] = [
    "bad-manifest",
    "bitcode-too-new",
    "compiler-mismatch",
    "cuda-mismatch",
    "damaged-input",
    "duplicate-symbol",
    "layout-mismatch",
    "libomptarget-mismatch",
    "missing-image",
    "missing-runtime",
    "missing-symbol",
    "missing-target",
    "missing-tool",
    "not-inlined",
    "runtime-conflict",
    "signature-mismatch",
    "tool-failed",
    "unsupported-compiler",
    "unsupported-option",
    "wrong-target",
];

pub(crate) fn tests(suite: &mut Suite) {
    for (name, extension) in [("runtime_bitcode", "bc"), ("runtime_archive", "a")] {
        suite.each(name, move |t| {
            t.ok(&format!("cp $RUNTIME/*-sm_80.{extension} file"));
            reports(t, "file", &[&runtime_name(t), &t.version(t.major), "sm_80"]);
        });
    }
    suite.each("object", |t| {
        t.objects_by("devrt clang -O2 $NV -fno-ident", "solver");
        reports(t, "solver.o", &[&t.version(t.major), "sm_90", "_solve_l"]);
    });
    suite.each("archive", |t| {
        t.objects("solver saxpy");
        t.ok("ar rc lib.a solver.o saxpy.o");
        reports(t, "lib.a", &["solver.o", "saxpy.o", &t.version(t.major), "sm_90"]);
    });
    suite.each("binary_and_cubin", |t| {
        t.objects("main solver");
        t.ok("devrt clang -O2 $NV main.o solver.o -o app");
        reports(t, "app", &[&runtime_name(t), &t.version(t.major), "sm_90", "_solve_l", "regist"]);
        reports(t, &t.image("app"), &["sm_90", "_solve_l", "regist"]);
    });
    suite.once("foreign_runtime", |t| {
        reports(t, "$UPSTREAM16", &[&t.version(16), "nvptx64"]);
    });
    suite.once("unreadable_files", |t| {
        t.objects("solver");
        t.ok("head -c 900 solver.o > cut.o && echo words > notes.txt");
        for file in ["absent.o", "cut.o", "notes.txt"] {
            let run = t.sh(&format!("devrt inspect {file}")).mentions(&[file]).did_not_crash();
            assert!(matches!(run.status, Some(1 | 2)));
        }
    });
    suite.once("explain", |t| {
        for code in CODES {
            let lines = t.ok(&format!("devrt explain {code}")).stdout.lines().count();
            assert!(lines > 1, "{code} has no long form");
        }
        t.sh("devrt explain no-such-code").exits(2).mentions(&["no-such-code"]);
    });
}

/// Both forms of the report hold these facts.
#[track_caller]
fn reports(t: &Case, file: &str, facts: &[&str]) {
    t.ok(&format!("devrt inspect {file}")).mentions(facts);
    t.ok(&format!("devrt inspect {file} --format json")).mentions(facts).json();
}
