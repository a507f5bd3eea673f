//! What is not our runtime on NVPTX: a foreign runtime, AMDGPU, and the inputs that go to the stock
//! wrapper. AMDGPU code objects are checked and not run.

use crate::harness::{Case, Layout, Suite};

const AMD: &str = "devrt clang -O2 -fopenmp -nogpulib";
const AMD_RUNTIME: &str = "$OMP19/libomptarget-amdgpu-gfx90a.bc";

/// Other offload languages: flags for both steps, the language, and the section of the result.
const LANGUAGES: [(&str, &str, &str); 2] = [
    ("cuda", "--offload-arch=sm_90 --cuda-path=$CUDA", ".nv_fatbin"),
    ("hip", "--offload-arch=gfx90a -nogpulib", ".hip_fatbin"),
];

pub(crate) fn tests(suite: &mut Suite) {
    foreign_runtime(suite);
    amdgpu(suite);
    handed_over(suite);
}

fn foreign_runtime(suite: &mut Suite) {
    for (name, runtime, level) in [
        ("bitcode", "$OMP19/libomptarget-nvptx-sm_90.bc", "-O2"),
        ("archive", "$OMP19/libomptarget.devicertl.a", "-O2"),
        ("folder", "$OMP19", "-O2"),
        // Stock crashes on this one.
        ("level_zero", "$OMP19", "-O0"),
    ] {
        suite.under(19, &format!("foreign::{name}"), move |t| {
            t.objects("main solver");
            t.ok(&format!(
                "DEVRT_RUNTIME={runtime} devrt clang {level} $NV main.o solver.o -o app"
            ));
            t.ok(&format!("llvm-nm {}", t.image("app")))
                .mentions(&["__omp_rtl_device_environment"]);
            t.on_gpu("./app").prints("42");
        });
    }
    suite.under(19, "foreign::call_with_a_global_argument_survives", |t| {
        t.ok("DEVRT_RUNTIME=$OMP19/libomptarget-nvptx-sm_90.bc devrt clang -O2 $NV $F/runtime/global_argument.c -o app");
        t.on_gpu("./app").prints("7");
    });
    suite.under(19, "foreign::lacks_a_function", |t| {
        t.objects("main solver");
        t.ok(r"llvm-dis $OMP19/libomptarget-nvptx-sm_90.bc -o - |
                   sed 's/@__kmpc_parallel_51\b/@renamed/g' | llvm-as -o runtime.bc");
        let link = "DEVRT_RUNTIME=runtime.bc devrt clang -O2 $NV main.o solver.o -o app";
        t.refused(link, &["missing-symbol"]).mentions(&["__kmpc_parallel_51", "solver.o"]);
    });
    suite.each("own_runtime_from_a_folder", |t| {
        t.objects("main solver");
        t.export("DEVRT_HOME", "$PWD/home");
        t.ok("DEVRT_RUNTIME=$RUNTIME devrt clang -O2 $NV main.o solver.o -o app");
        t.on_gpu("./app").prints("42");
        t.ok("find . -path './home/*sm_90*'").prints("");
    });
}

fn amdgpu(suite: &mut Suite) {
    // The targets of solver.o and of saxpy.o, and the ELF flags of the one image.
    for (name, solver, saxpy, flags) in [
        ("any", "gfx90a", "gfx90a", "EF_AMDGPU_FEATURE_XNACK_ANY_V4"),
        ("xnack", "gfx90a:xnack+", "gfx90a:xnack+", "EF_AMDGPU_FEATURE_XNACK_ON_V4"),
        ("any_with_xnack", "gfx90a", "gfx90a:xnack+", "EF_AMDGPU_FEATURE_XNACK_ON_V4"),
        ("any_with_sramecc", "gfx90a:sramecc-", "gfx90a", "EF_AMDGPU_FEATURE_SRAMECC_OFF_V4"),
    ] {
        suite.under(19, &format!("amdgpu::{name}"), move |t| {
            t.ok(&amd_link(t, solver, saxpy, AMD_RUNTIME));
            let image = t.image("app");
            t.ok(&format!("llvm-readobj -h {image}")).mentions(&["GFX90A", "SharedObject", flags]);
            t.ok(&format!("llvm-nm -D {image} | grep -c '__omp_offloading.*[.]kd$'")).prints("4");
            t.ok(&format!("llvm-nm -D --undefined-only {image}")).prints("");
            let notes = format!("llvm-readelf --notes {image} | grep -c '[.]symbol:'");
            t.ok(&notes).prints("4");
        });
    }
    suite.under(19, "amdgpu::xnack_on_with_off", |t| {
        t.refused(&amd_link(t, "gfx90a:xnack+", "gfx90a:xnack-", AMD_RUNTIME), &["missing-target"])
            .mentions(&["gfx90a:xnack"]);
    });
    suite.each("amdgpu::needs_a_foreign_runtime", |t| {
        t.objects_by(&format!("{AMD} --offload-arch=gfx90a"), "saxpy");
        let link = format!("{AMD} --offload-arch=gfx90a -shared saxpy.o -o app");
        t.refused(&link, &["missing-runtime"]).mentions(&["gfx90a", "DEVRT_RUNTIME"]);
    });
    for (major, runtime) in [(19, 16), (22, 19)] {
        suite.under(major, &format!("amdgpu::runtime{runtime}"), move |t| {
            let runtime = AMD_RUNTIME.replace("19", &runtime.to_string());
            t.refused(&amd_link(t, "gfx90a", "gfx90a", &runtime), &["compiler-mismatch"])
                .mentions(&["libomptarget-amdgpu-gfx90a.bc"]);
        });
    }
}

/// Compiles two objects for these targets, and returns the command that links them.
fn amd_link(t: &Case, solver: &str, saxpy: &str, runtime: &str) -> String {
    t.objects_by(&format!("{AMD} --offload-arch={solver}"), "solver");
    t.objects_by(&format!("{AMD} --offload-arch={saxpy}"), "saxpy");
    let specific = if saxpy.len() > solver.len() { saxpy } else { solver };
    format!(
        "DEVRT_RUNTIME={runtime} {AMD} --offload-arch={specific} -shared solver.o saxpy.o -o app"
    )
}

fn handed_over(suite: &mut Suite) {
    for (language, flags, section) in LANGUAGES {
        let flags = format!("-O2 --offload-new-driver -fgpu-rdc {flags}");
        let compile =
            format!("{flags} -nogpuinc -fPIC -c -x {language} $F/frontend/fill.cu -o fill.o");
        let link = format!("devrt clang {flags} --offload-link -shared fill.o -o app");
        let commands = (compile.clone(), link.clone());
        suite.each(&format!("{language}::links"), move |t| {
            let (compile, link) = &commands;
            t.ok(&format!("devrt clang {compile} && {link}"));
            t.ok("readelf -SW app").mentions(&[section]);
        });
        suite.each(&format!("{language}::of_another_compiler"), move |t| {
            let other = t.other_major();
            t.ok(&format!("clang-{other} {}", compile.replace("$CUDA", "$CUDA12")));
            t.refused(&link, &["compiler-mismatch"]).mentions(&["fill.o", &t.version(other)]);
        });
    }
    suite.each("cuda::whole_program_compile_is_untouched", |t| {
        let compile = "clang -nogpuinc --no-offload-new-driver --offload-arch=sm_90 \
                       --cuda-path=$CUDA -c $F/frontend/fill.cu -o fill.o";
        let plain = t.sh(&format!("{compile} && mv fill.o plain.o")).exits(0);
        assert_eq!(t.sh(&format!("devrt {compile}")), plain);
        t.ok("readelf -SW fill.o").mentions(&[".nv_fatbin"]);
    });
    const JIT: &str = "devrt clang -O2 $NV -fopenmp-target-jit";
    suite.each("jit::image_is_bitcode_with_the_runtime_inside", |t| {
        t.objects_by(JIT, "main solver");
        t.ok(&format!("{JIT} main.o solver.o -o app"));
        assert!(t.images("app").is_empty());
        let app = t.read("app");
        t.write("image.bc", &app[Layout::of(&app).image]);
        t.ok("llvm-nm image.bc").mentions(&["_solve_l"]).omits("U __kmpc_");
    });
    suite.under(19, "jit::runtime16", |t| {
        t.objects_by(JIT, "main solver");
        let link =
            format!("DEVRT_RUNTIME=$OMP16/libomptarget.devicertl.a {JIT} main.o solver.o -o app");
        t.refused(&link, &["compiler-mismatch"]).mentions(&[&t.version(16)]);
    });
}
