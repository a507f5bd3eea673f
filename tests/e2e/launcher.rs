//! `devrt clang …`: the user's own flags are enough, and other commands are left alone.

use crate::harness::Suite;

/// Commands with no device code, and the file that each writes.
const UNTOUCHED: [(&str, &str); 9] = [
    ("compile", "-O2 -c $F/link/plain.c -o out"),
    ("compile_and_link", "-O2 $F/link/plain.c -o out"),
    ("shared_library", "-shared -fPIC $F/link/plain.c -o out"),
    ("preprocess", "-E $F/link/plain.c -o out"),
    ("standard_input", "-x c -S - -o out < $F/link/plain.c"),
    ("version", "--version"),
    ("missing_source", "-c absent.c -o out"),
    ("undefined_symbol", "main.o -o out"),
    ("unknown_flag", "--no-such-flag $F/link/plain.c -o out"),
];

pub(crate) fn tests(suite: &mut Suite) {
    // These give no --cuda-path and an empty store, as on a user's first day.
    suite.each("needs_no_preparation", |t| {
        t.ok("test -d $CUDA");
        t.export("DEVRT_HOME", "$PWD/home");
        let link = "devrt clang -O2 -fopenmp --offload-arch=sm_90 $ROOT/examples/pi.c -o app";
        t.ok(link).omits("warning");
        t.image("app");
        t.ok("OMP_TARGET_OFFLOAD=DISABLED ./app").mentions(&["3.14159"]);

        let store = "find home -type f -printf '%p %T@\\n' | grep -v lock | sort";
        let built = t.ok(store).mentions(&["sm_90"]);
        t.ok(link).warns_of_nothing();
        assert_eq!(t.ok(store), built, "the runtime is built once");
    });
    suite.each("program_starts_with_no_library_path", |t| {
        t.ok("devrt clang++ -O2 $X86 -x c++ $F/link/main.c $F/link/solver.c -o app")
            .warns_of_nothing();
        t.ok("env -i OMP_TARGET_OFFLOAD=MANDATORY ./app").prints("42");
    });
    suite.each("host_openmp_finds_its_header", |t| {
        t.ok("test -d $OMP; devrt clang -fopenmp -Werror -c $ROOT/examples/pi.c && llvm-nm pi.o")
            .mentions(&["__kmpc_"]);
    });
    suite.once("may_be_given_twice", |t| {
        t.objects("main solver");
        t.ok("devrt $(command -v devrt) clang -O2 $NV main.o solver.o -o app");
        t.on_gpu("./app").prints("42");
    });
    suite.each("compiler_by_path_or_version", |t| {
        t.objects("main solver");
        t.ok("devrt $(command -v clang) -O2 $NV main.o solver.o -o by-path");
        t.ok(&format!("devrt clang-{} -O2 $NV main.o solver.o -o by-name", t.major));
        t.ok("cmp by-path by-name");
    });
    suite.each("adds_no_unused_flags", |t| {
        t.ok("devrt clang -Werror $NV -c $F/link/main.c $F/link/solver.c").warns_of_nothing();
        t.ok("devrt clang -Werror $NV -fsyntax-only $F/link/solver.c").warns_of_nothing();
        t.ok("devrt clang -Werror $NV -MM $F/link/solver.c")
            .mentions(&["solver.o:"])
            .warns_of_nothing();
        t.ok("devrt clang -Werror $NV main.o solver.o").warns_of_nothing();
        t.on_gpu("./a.out").prints("42");
    });
    suite.each("link_line_with_no_offload_flag", |t| {
        t.objects_by("devrt clang -O2 $X86", "main solver");
        t.ok("devrt clang main.o solver.o -o app && ./app").prints("42");
    });
    suite.each("machine_code_warns_of_lost_inlining", |t| {
        t.objects("main");
        t.objects_by("devrt clang -O2 $NV -fno-offload-lto", "solver");
        t.ok("devrt clang -O2 $NV main.o solver.o -o app")
            .mentions(&["warning[not-inlined]", "solver.o"]);
        t.on_gpu("./app").prints("42");
    });
    suite.each("combined_loop_has_no_runtime_call", |t| {
        t.ok("devrt clang -O2 $NV -shared -fPIC $F/link/saxpy.c -o saxpy.so");
        let symbols = t.ok(&format!("readelf -sW {} | grep -w FUNC", t.image("saxpy.so")));
        assert_eq!(symbols.mentions(&["_saxpy_l"]).stdout.lines().count(), 1);
    });
    suite.once("missing_compiler", |t| {
        let run = t.sh("devrt clang-99 -c $F/link/plain.c").mentions(&["clang-99"]);
        assert_ne!(run.did_not_crash().status, Some(0));
    });
    suite.once("wrong_usage", |t| {
        t.sh("devrt").exits(2);
        t.sh("devrt inspect").exits(2);
        t.sh("devrt build --no-such-flag").exits(2);
        t.ok("devrt --help").mentions(&["build", "inspect", "explain"]);
    });

    for (name, arguments) in UNTOUCHED {
        suite.each(&format!("untouched::{name}"), move |t| {
            t.objects_by("clang", "main");
            let [plain, launched] = ["clang", "devrt clang"].map(|compiler| {
                let run = t.sh(&format!("rm -f out; {compiler} {arguments}"));
                (run, std::fs::read(t.path("out")).ok())
            });
            assert!(plain == launched, "devrt changed the command's behaviour");
        });
    }
    suite.under(22, "untouched::host_openmp", |t| {
        t.ok("clang -fopenmp $F/link/main.c $F/link/solver.c -o plain");
        t.ok("devrt clang -fopenmp $F/link/main.c $F/link/solver.c -o app && cmp plain app");
    });
    suite.once("untouched::device_code_left_in_its_archive", |t| {
        t.objects("solver");
        t.ok("ar rc lib.a solver.o && clang $F/link/plain.c lib.a -o plain");
        t.ok("devrt clang $F/link/plain.c lib.a -o app && cmp plain app");
    });
    suite.once("untouched::unsupported_compiler", |t| {
        t.ok("clang-16 $F/link/plain.c -o plain");
        t.ok("devrt clang-16 $F/link/plain.c -o app && cmp plain app").warns_of_nothing();
    });
}
