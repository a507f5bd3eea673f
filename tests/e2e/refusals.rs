//! Links that could miscompile or fail on the GPU, and the near misses that must be accepted.
//!
//! Mixtures of compiler majors are in `mixtures`, and damaged files in `bad_input`.

use crate::harness::Suite;

const LINK: &str = "devrt clang -O2 $NV main.o solver.o -o app";

/// Edits to the runtime's IR that leave its stamp alone, with the code and the name to report.
const TAMPERED: [(&str, &str, &str, &str); 4] = [
    ("symbol", r"s/@__kmpc_target_init\b/@renamed/g", "missing-symbol", "__kmpc_target_init"),
    (
        "signature",
        "/^define/s/@__kmpc_target_deinit()/@__kmpc_target_deinit(i32 %extra)/",
        "signature-mismatch",
        "__kmpc_target_deinit",
    ),
    (
        "calling_convention",
        "/^define/s/void @__kmpc_target_deinit(/fastcc &/",
        "signature-mismatch",
        "__kmpc_target_deinit",
    ),
    ("data_layout", "/^target datalayout/s/\"e-/\"E-/", "layout-mismatch", "runtime.bc"),
];

/// A runtime of the right compiler that is not for the link's target: file, its target, the link's.
const WRONG_TARGETS: [(&str, &str, &str, &str); 5] = [
    ("newer", "$RUNTIME/*-sm_90.bc", "sm_90", "sm_80"),
    ("older", "$RUNTIME/*-sm_80.bc", "sm_80", "sm_90"),
    ("foreign_newer", "$OMP19/libomptarget-nvptx-sm_90.bc", "sm_90", "sm_60"),
    ("foreign_older", "$OMP19/libomptarget-nvptx-sm_35.bc", "sm_35", "sm_90"),
    ("foreign_amdgpu", "$OMP19/libomptarget-amdgpu-gfx90a.bc", "gfx90a", "sm_90"),
];

pub(crate) fn tests(suite: &mut Suite) {
    form(suite);
    runtimes(suite);
    targets(suite);
    cuda(suite);
    symbols(suite);
}

fn form(suite: &mut Suite) {
    suite.each("names_both_sides_and_the_fix", |t| {
        let (ours, theirs) = (t.version(t.major), t.version(t.other_major()));
        t.objects("main");
        t.objects_by(&format!("devrt clang-{0} -O2 $NV{0}", t.other_major()), "solver");
        t.ok("ar rc libsolver.a solver.o && echo stale > app");
        t.refused("devrt clang -O2 $NV main.o -L. -lsolver -o app", &["compiler-mismatch"])
            .mentions(&["libsolver.a(solver.o)", &ours, &theirs, "3 kernels", "\n  help: "]);
    });
    suite.each("unused_member_of_another_compiler_is_no_fault", |t| {
        t.objects("main solver");
        t.objects_by(&format!("devrt clang-{0} -O2 $NV{0}", t.other_major()), "saxpy");
        t.ok("ar rc lib.a saxpy.o solver.o && devrt clang -O2 $NV main.o lib.a -o app");
        t.on_gpu("./app").prints("42");
    });
    suite.each("host_object_of_another_compiler_is_no_fault", |t| {
        t.objects("solver");
        t.objects_by("clang-16", "main");
        t.ok(LINK).warns_of_nothing();
        t.on_gpu("./app").prints("42");
    });
}

fn runtimes(suite: &mut Suite) {
    for (name, edit, code, culprit) in TAMPERED {
        suite.each(&format!("changed_under_a_correct_stamp::{name}"), move |t| {
            t.objects("main solver");
            t.ok(&format!(
                "llvm-dis $RUNTIME/*-sm_90.bc -o - | sed '{edit}' | llvm-as -o runtime.bc"
            ));
            t.refused(&format!("DEVRT_RUNTIME=runtime.bc {LINK}"), &[code]).mentions(&[culprit]);
        });
    }
    suite.under(19, "bitcode_too_new", |t| {
        t.objects("main solver");
        t.ok("$OMP22/../bin/llvm-link $RUNTIME/*-sm_90.bc -o rewritten.bc");
        t.refused(&format!("DEVRT_RUNTIME=rewritten.bc {LINK}"), &["bitcode-too-new"]).mentions(&[
            "rewritten.bc",
            &t.version(19),
            &t.version(22),
        ]);
    });
    for (name, runtime, its_target, target) in WRONG_TARGETS {
        let major = if name.starts_with("foreign") { 19 } else { 22 };
        suite.under(major, &format!("wrong_target::{name}"), move |t| {
            let clang =
                format!("devrt clang -O2 -fopenmp --offload-arch={target} --cuda-path=$SIM");
            t.objects_by(&clang, "main solver");
            t.ok(&format!("cp {runtime} runtime.bc"));
            let link = format!("DEVRT_RUNTIME=runtime.bc {clang} main.o solver.o -o app");
            t.refused(&link, &["wrong-target"]).mentions(&["runtime.bc", its_target, target]);
        });
    }
    for (name, make) in [("absent", "true"), ("empty_folder", "mkdir"), ("empty_archive", "ar rc")]
    {
        suite.once(&format!("no_runtime::{name}"), move |t| {
            t.objects("main solver");
            t.ok(&format!("{make} nothing"));
            t.refused(&format!("DEVRT_RUNTIME=nothing {LINK}"), &["missing-runtime"])
                .mentions(&["nothing"]);
        });
    }
    // Stock links this, and the reduction is wrong: each object has its own copy of the team state.
    suite.under(19, "another_runtime_would_share_state", |t| {
        t.objects("main caller");
        let stock = "clang -O2 $NV --libomptarget-nvptx-bc-path=$OMP19";
        t.objects_by(stock, "callee");
        t.refused("devrt clang -O2 $NV main.o caller.o callee.o -o app", &["runtime-conflict"])
            .mentions(&["callee.o"]);
    });
    for machine_code in ["caller", "callee"] {
        suite.each(&format!("machine_code_and_bitcode_share_state::{machine_code}"), move |t| {
            t.objects("main caller callee");
            t.objects_by("devrt clang -O2 $NV -fno-offload-lto", machine_code);
            t.ok("devrt clang -O2 $NV main.o caller.o callee.o -o app");
            t.on_gpu("./app").prints("42");
        });
    }
}

fn targets(suite: &mut Suite) {
    const SM_80: &str = "devrt clang -O2 -fopenmp --offload-arch=sm_80 --cuda-path=$SIM";
    for (name, input, culprit) in
        [("object", "saxpy.o", "saxpy.o"), ("member", "-u saxpy lib.a", "lib.a(saxpy.o)")]
    {
        suite.each(&format!("lacks_a_target::{name}"), move |t| {
            t.objects("main solver");
            t.objects_by(SM_80, "saxpy");
            t.ok("ar rc lib.a saxpy.o");
            t.refused(&format!("{LINK} {input}"), &["missing-target"])
                .mentions(&[culprit, "sm_90"]);
        });
    }
    suite.each("link_asks_for_another_target", |t| {
        t.objects("main solver");
        t.refused(&format!("{SM_80} main.o solver.o -o app"), &["missing-target"])
            .mentions(&["solver.o", "sm_80"]);
    });
}

fn cuda(suite: &mut Suite) {
    // Stock links this, and libomptarget 19 then finds no image on the GPU.
    suite.under(19, "cuda_too_new_for_libomptarget", |t| {
        t.objects("main solver");
        t.refused(&format!("{LINK} --cuda-path=$SIM22"), &["cuda-mismatch"])
            .mentions(&["13.", "19"]);
    });
    suite.under(22, "cuda_dropped_the_target", |t| {
        let clang = "devrt clang -O2 -fopenmp --offload-arch=sm_60";
        t.objects_by(&format!("{clang} --cuda-path=$CUDA12"), "main saxpy");
        let link = format!("{clang} -shared saxpy.o -o app");
        t.refused(&format!("{link} --cuda-path=$CUDA13"), &["cuda-mismatch"])
            .mentions(&["sm_60", "13."]);
        // Left to choose, devrt takes the toolkit that knows the target.
        t.ok(&link);
        t.image("app");
    });
    suite.under(22, "cubin_newer_than_nvlink", |t| {
        t.objects("main");
        t.objects_by("devrt clang -O2 $NV -fno-offload-lto", "solver");
        t.refused(&format!("{LINK} --cuda-path=$SIM19"), &["cuda-mismatch"])
            .mentions(&["solver.o"]);
    });
    suite.under(22, "bitcode_compiled_beside_a_newer_cuda_is_no_fault", |t| {
        t.objects("main solver");
        t.ok(&format!("{LINK} --cuda-path=$SIM19"));
        t.on_gpu("./app").prints("42");
    });
    for tool in ["ptxas", "nvlink"] {
        suite.each(&format!("toolkit_lacks_{tool}"), move |t| {
            t.objects("main solver");
            t.ok(&format!("$F/spy/make-toolkit $SIM cuda && rm cuda/bin/{tool}"));
            t.refused(&format!("{LINK} --cuda-path=$PWD/cuda"), &["missing-tool"])
                .mentions(&[tool]);
        });
    }
    suite.each("cuda_path_is_binding", |t| {
        t.objects("main solver");
        t.refused(&format!("{LINK} --cuda-path=$PWD/absent"), &["missing-tool"])
            .mentions(&["absent"]);
    });
    suite.once("ptxas_fails", |t| {
        t.objects("main solver");
        t.export("DEVRT_CACHE_DIR", "$PWD/cache");
        t.ok(&format!("{LINK} --cuda-path=$SPY && rm -r app cache"));
        let link = format!("SPY_HOOK='echo out of order >&2; exit 9' {LINK} --cuda-path=$SPY");
        t.refused(&link, &["tool-failed"]).mentions(&["ptxas", "out of order"]);
    });
}

fn symbols(suite: &mut Suite) {
    // Clang 19 makes such objects only now and then, so this one is made by hand.
    for (what, name) in [("constructors", "init"), ("destructors", "fini")] {
        suite.each(&format!("{what}_that_cannot_run"), move |t| {
            t.write(
                "plain.c",
                format!(
                    "void plain(void) __asm__(\"nvptx$device${name}\");\n\
                     #pragma omp declare target(plain)\n\
                     void plain(void) {{}}\n"
                ),
            );
            t.objects("main solver");
            t.ok("devrt clang -O2 $NV -fno-offload-lto -c plain.c");
            t.refused(&format!("{LINK} plain.o"), &["missing-image"]).mentions(&["plain.o", what]);
        });
    }
    suite.each("shared_library_without_an_image", |t| {
        t.objects("main solver saxpy");
        t.ok("gcc -shared saxpy.o -o libsaxpy.so");
        t.refused(&format!("{LINK} libsaxpy.so"), &["missing-image"]).mentions(&["libsaxpy.so"]);
        t.ok("devrt clang $NV -shared solver.o -o libsolver.so");
        t.refused("devrt clang $NV main.o libsolver.so libsaxpy.so -o app", &["missing-image"]);
        t.ok(&format!("{LINK} -Wl,--as-needed libsaxpy.so"));
    });
    suite.each("shared_library_of_another_compiler", |t| {
        t.objects("main solver");
        let other = format!("devrt clang-{0} -O2 $NV{0}", t.other_major());
        t.objects_by(&other, "saxpy");
        t.ok(&format!("{other} -shared saxpy.o -o libsaxpy.so"));
        t.refused(&format!("{LINK} libsaxpy.so"), &["libomptarget-mismatch"])
            .mentions(&["libsaxpy.so"]);
        t.sh("devrt check main.o solver.o libsaxpy.so --require sm_90")
            .exits(1)
            .mentions(&["libsaxpy.so loads"]);
    });
    suite.each("device_function_is_missing", |t| {
        t.objects("probe");
        t.objects_by("clang", "pick100");
        t.refused("devrt clang -O2 $NV probe.o pick100.o -o app", &["missing-symbol"])
            .mentions(&["pick", "probe.o"]);
    });
    suite.each("device_function_has_another_signature", |t| {
        t.objects("probe");
        t.write(
            "wide.c",
            "double pick(double x) { return x; }\n#pragma omp declare target(pick)\n",
        );
        t.refused("devrt clang -O2 $NV probe.o wide.c -o app", &["signature-mismatch"])
            .mentions(&["pick", "probe.o"]);
    });
    // A fast host link must not get its speed from ignoring undefined symbols.
    for linker in ["bfd", "lld"] {
        suite.each(&format!("host_function_is_missing::{linker}"), move |t| {
            t.objects("main saxpy");
            t.sh(&format!("devrt clang -O2 $NV -fuse-ld={linker} main.o saxpy.o -o app"))
                .exits(1)
                .mentions(&["undefined", "solve"]);
            assert!(!t.path("app").exists());
        });
        suite.each(&format!("shared_library_needs_a_missing_function::{linker}"), move |t| {
            t.objects("main solver");
            t.write("needy.c", "void absent(void);\nvoid needy(void) { absent(); }\n");
            t.ok("clang -shared -fPIC needy.c -o libneedy.so");
            t.sh(&format!("{LINK} -fuse-ld={linker} libneedy.so")).exits(1).mentions(&["absent"]);
        });
    }
}
