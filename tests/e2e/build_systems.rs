//! Make, Ninja, CMake and ccache, through the launcher and through `devrt config`.
//!
//! They all build `fixtures/project`: a host-only main, with its kernels in a static library.

use crate::harness::{Case, Suite};

/// Ways to name the compiler in `CC`.
const COMPILERS: [(&str, &str); 5] = [
    ("launcher", "devrt clang"),
    ("config", "clang --config=$(devrt config --clang clang)"),
    ("devrt_then_ccache", "devrt ccache clang"),
    ("ccache_then_devrt", "ccache devrt clang"),
    ("ccache_with_config", "ccache clang --config=$(devrt config --clang clang)"),
];

/// Ways to configure CMake: the generator, variables, and arguments. `CMakeLists.txt` puts
/// `OFFLOAD` on the compile and link lines; FindOpenMP alone leaves `-fopenmp` off the link line.
const CMAKE: [(&str, &str, &str, &str); 4] = [
    ("compiler_variable", "Unix Makefiles", "CC='devrt clang'", "-DOFFLOAD=\"$NV\""),
    (
        "launchers_and_ccache",
        "Ninja",
        "CC=clang",
        "-DOFFLOAD=\"$NV\" -DCMAKE_C_COMPILER_LAUNCHER='devrt;ccache' -DCMAKE_C_LINKER_LAUNCHER=devrt",
    ),
    (
        "config",
        "Ninja",
        "CC=clang CFLAGS=--config=$(devrt config --clang clang)",
        "-DOFFLOAD=\"$NV\"",
    ),
    (
        "find_openmp",
        "Ninja",
        "CC='devrt clang' CFLAGS=\"--offload-arch=sm_90 --cuda-path=$SIM\"",
        "-DUSE_FIND_OPENMP=ON",
    ),
];

pub(crate) fn tests(suite: &mut Suite) {
    for (name, compiler) in COMPILERS {
        suite.each(&format!("make::{name}"), move |t| {
            project(t);
            t.export("CC", compiler);
            t.export("CFLAGS", "-O2 $NV");
            builds_once(t, "make -j2", "app");
            if name.contains("ccache") {
                t.ok("mv app first && rm *.o *.a && make && cmp first app");
                t.ok("ccache --print-stats | grep -P '^direct_cache_hit\\t2$'");
            }
        });
    }
    suite.each("make::changed_runtime_relinks", |t| {
        project(t);
        t.ok("cp $RUNTIME/*-sm_90.bc runtime.bc");
        t.export("DEVRT_RUNTIME", "$PWD/runtime.bc");
        t.export("CC", "devrt clang");
        t.export("CFLAGS", "-O2 $NV");
        t.ok("make && make -q && touch -d tomorrow runtime.bc");
        t.sh("make -q").exits(1);
    });
    for linker in ["bfd", "lld"] {
        suite.each(&format!("ninja::{linker}"), move |t| {
            project(t);
            t.export("CC", &format!("devrt clang -O2 $NV -fuse-ld={linker}"));
            builds_once(t, "ninja", "app");
            t.ok("ninja -t deps app").mentions(&["libsolver.a", "/home/"]).omits("/tmp/devrt");
        });
    }
    for (name, generator, variables, arguments) in CMAKE {
        suite.each(&format!("cmake::{name}"), move |t| {
            project(t);
            t.ok(&format!("{variables} cmake -G '{generator}' -B build {arguments}"));
            builds_once(t, "cmake --build build", "build/app");
        });
    }
    // Under stock, FindOpenMP's link line runs no wrapper, and the program crashes.
    suite.under(22, "cmake::find_openmp_x86", |t| {
        project(t);
        t.ok("CC=clang cmake -G Ninja -B build -DUSE_FIND_OPENMP=ON \
                  -DCMAKE_C_COMPILER_LAUNCHER=devrt -DCMAKE_C_LINKER_LAUNCHER=devrt \
                  -DCMAKE_C_FLAGS=-fopenmp-targets=x86_64-pc-linux-gnu
              cmake --build build");
        t.ok("build/app").prints("42");
    });
    suite.each("config::refuses_as_the_launcher_does", |t| {
        t.objects("main");
        t.objects_by(&format!("devrt clang-{0} -O2 $NV{0}", t.other_major()), "solver");
        let link = "clang --config=$(devrt config --clang clang) $NV main.o solver.o -o app";
        t.refused(link, &["compiler-mismatch"]).mentions(&["solver.o"]);
    });
    suite.each("config::needs_no_other_flag", |t| {
        t.ok("test -d $CUDA; clang --config=$(devrt config --clang clang) -Werror -O2 -fopenmp \
                  --offload-arch=sm_90 $ROOT/examples/pi.c -o app");
        t.image("app");
        t.ok("OMP_TARGET_OFFLOAD=DISABLED ./app").mentions(&["3.14159"]);
    });
}

fn project(t: &Case) {
    t.ok("cp $F/project/* $F/link/main.c $F/link/solver.c .");
}

/// The build makes a program that runs, and a second build leaves every product alone.
#[track_caller]
fn builds_once(t: &Case, build: &str, app: &str) {
    let products = "find . '(' -name app -o -name '*.[ao]' ')' -printf '%p %T@\\n' | sort";
    t.ok(build);
    t.on_gpu(&format!("./{app}")).prints("42");
    let first = t.ok(products);
    t.ok(build);
    assert_eq!(t.ok(products), first, "the second build did something");
}
