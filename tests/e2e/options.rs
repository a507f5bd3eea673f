//! Driver options reach the device link, or are refused. None is dropped silently.

use crate::harness::{Case, Run, Suite};

/// Flags for the link alone, after which the program must still run.
const LINK_FLAGS: [(&str, &str); 17] = [
    ("no_level", ""),
    ("O0", "-O0"),
    ("O1", "-O1"),
    ("O3", "-O3"),
    ("O4", "-O4"),
    ("Os", "-Os"),
    ("Oz", "-Oz"),
    ("Og", "-Og"),
    ("Ofast", "-Ofast"),
    ("offload_lto", "-O2 -foffload-lto"),
    ("thin_offload_lto", "-O2 -foffload-lto=thin"),
    ("gc_sections_bfd", "-O2 -Wl,--gc-sections"),
    ("gc_sections_lld", "-O2 -Wl,--gc-sections -fuse-ld=lld"),
    ("as_needed", "-O2 -Wl,--as-needed"),
    ("no_pie_stripped", "-O2 -no-pie -s"),
    ("ld_path", "-O2 --ld-path=$(command -v ld.lld)"),
    ("verbose", "-O2 -v"),
];

/// Flags for both the compile and the link.
const BUILD_FLAGS: [(&str, &str); 10] = [
    ("O1", "-O1"),
    ("O3_fast_math", "-O3 -ffast-math"),
    ("Oz", "-Oz"),
    ("O0_debug", "-O0 -g"),
    ("host_lto_bfd", "-O2 -flto"),
    ("host_lto_lld", "-O2 -flto -fuse-ld=lld"),
    ("host_thin_lto", "-O2 -flto=thin -fuse-ld=lld"),
    ("thin_offload_lto", "-O2 -foffload-lto=thin"),
    ("sections", "-O2 -ffunction-sections -fdata-sections -fvisibility=hidden -Wl,--gc-sections"),
    ("debug_runtime", "-O2 -fopenmp-target-debug"),
];

/// Link flags, the tool that they must reach, and how they look there.
const FORWARDED: [(&str, &str, &str, &str); 5] = [
    ("xcuda_ptxas", "-Xcuda-ptxas --maxrregcount=40", "ptxas", "--maxrregcount=40"),
    ("level_zero", "-O0", "ptxas", "-O0"),
    ("xoffload_linker", "-Xoffload-linker --suppress-stack-size-warning", "nvlink", "--suppress"),
    (
        "xoffload_linker_for_a_triple",
        "-Xoffload-linker-nvptx64-nvidia-cuda --suppress-stack-size-warning",
        "nvlink",
        "--suppress",
    ),
    ("ptxas_path", "--cuda-path=$SIM --ptxas-path=$SPY/bin/ptxas", "ptxas", "sm_90"),
];

const SOURCES: &str = "$F/link/main.c $F/link/solver.c";

pub(crate) fn tests(suite: &mut Suite) {
    for (name, flags) in LINK_FLAGS {
        suite.each(&format!("link::{name}"), move |t| {
            link(t, flags);
            t.on_gpu("./app").prints("42");
        });
    }
    for (name, flags) in BUILD_FLAGS {
        suite.each(&format!("build::{name}"), move |t| {
            t.ok(&format!("devrt clang $NV {flags} {SOURCES} -o app"));
            t.on_gpu("./app").prints("42");
        });
    }
    suite.each("host_lto_archive", |t| {
        t.objects_by("devrt clang -O2 $NV -flto", "probe pick100 pick200");
        t.ok("llvm-ar rc lib.a pick100.o pick200.o");
        for linker in ["bfd", "lld"] {
            t.ok(&format!("devrt clang -O2 $NV -flto -fuse-ld={linker} probe.o lib.a -o app"));
            t.on_gpu("./app").prints("device=100 host=100");
        }
    });
    device_tools(suite);
    diagnostics(suite);
    command_lines(suite);
    targets(suite);
}

fn link(t: &Case, flags: &str) -> Run {
    t.objects("main solver");
    t.ok(&format!("devrt clang $NV main.o solver.o -o app {flags}"))
}

fn device_tools(suite: &mut Suite) {
    for (name, flags, tool, seen) in FORWARDED {
        suite.each(&format!("forwarded::{name}"), move |t| {
            t.export("DEVRT_CACHE_DIR", "$PWD/cache");
            link(t, &format!("-O2 --cuda-path=$SPY {flags}")).omits("unused");
            t.ok(&format!("grep '^start {tool}' spy.log")).mentions(&[seen]);
        });
    }
    suite.once("relative_paths", |t| {
        t.ok("ln -s $SIM toolkit && echo --verbose > options");
        link(t, "-O2 --cuda-path=toolkit -Xoffload-linker --options-file=options");
        t.on_gpu("./app").prints("42");
    });
    suite.each("option_for_another_triple_is_left_out", |t| {
        link(t, "-O2 -Xoffload-linker-amdgcn-amd-amdhsa --no-such-option");
        t.on_gpu("./app").prints("42");
    });
    for carrier in ["-Xoffload-linker", "-Xcuda-ptxas", "-mllvm"] {
        suite.each(&format!("unknown_option::{}", &carrier[1..]), move |t| {
            t.objects("main solver");
            let link = format!("devrt clang -O2 $NV main.o solver.o {carrier} --no-such -o app");
            t.sh(&link).mentions(&["no-such"]).did_not_crash();
        });
    }
    // Neither libomptarget reads a compressed image, so stock leaves OpenMP's as they are.
    suite.each("offload_compress", |t| {
        t.ok(&format!("devrt clang -O2 $NV --offload-compress {SOURCES} -o app"));
        t.on_gpu("./app").prints("42");
    });
}

fn diagnostics(suite: &mut Suite) {
    for (name, flags) in [("g", "-O2 -g"), ("O0_g", "-O0 -g"), ("only", "-O2 -gline-tables-only")] {
        suite.each(&format!("line_tables::{name}"), move |t| {
            t.ok(&format!("devrt clang {flags} $NV -shared -fPIC $F/link/saxpy.c -o app"));
            let line = t.ok("grep -n 'y.i. +=' $F/link/saxpy.c | cut -d: -f1").stdout;
            let table = format!("readelf -W --debug-dump=decodedline {}", t.image("app"));
            t.ok(&format!("{table} 2> /dev/null | grep -E 'saxpy.c +{} '", line.trim()));
        });
    }
    suite.each("remarks", |t| {
        // The second link could come from the cache, and must still report.
        for _ in 0..2 {
            link(t, "-O2 -Rpass=inline").mentions(&["__kmpc_target_init", "inlined into"]);
        }
        link(t, "-O2 -Rpass=no-such-pass").warns_of_nothing();
    });
    suite.each("ptxas_output_is_shown", |t| {
        for _ in 0..2 {
            link(t, "-O2 -Xcuda-ptxas -v").mentions(&["registers"]);
        }
    });
    suite.each("save_temps", |t| {
        link(t, "-O2");
        link(t, "-O2 -save-temps");
        t.ok("grep -rlI '\\.entry __omp_offloading' .");
        t.on_gpu("./app").prints("42");
    });
    suite.once("timings", |t| {
        link(t, "-O2").warns_of_nothing();
        t.export("DEVRT_TIMINGS", "1");
        link(t, "-O2").mentions(&["host link"]);
    });
}

fn command_lines(suite: &mut Suite) {
    suite.each("response_file", |t| {
        t.ok("echo -O2 $NV > flags && echo @flags -c $F/link/main.c $F/link/solver.c > compile
              echo @flags main.o solver.o -o app > link
              devrt clang @compile && devrt clang @link");
        t.on_gpu("./app").prints("42");
    });
    // The driver then gives its linker a response file and nothing else.
    suite.each("very_long_line", |t| {
        t.write("long", format!("-Labsent/{} ", "x".repeat(200)).repeat(1500));
        link(t, "-O2 @long");
        t.on_gpu("./app").prints("42");
    });
    suite.each("paths_with_spaces_and_quotes", |t| {
        t.ok(r#"dir="$PWD/it's a (very) \"odd\" földer" && mkdir "$dir" "$dir/tmp" && cd "$dir"
                export TMPDIR="$dir/tmp" DEVRT_CACHE_DIR="$dir/cache" DEVRT_HOME="$dir/home"
                cp $F/link/solver.c 'the solver.c'
                devrt clang -O2 $NV -c 'the solver.c' && ar rc 'lib my.a' 'the solver.o'
                devrt clang -O2 $NV $F/link/main.c -L"$dir" -l' my' -o "$dir/the app""#);
        t.on_gpu("it*/the\\ app").prints("42");
    });
}

fn targets(suite: &mut Suite) {
    const CLANG: &str = "devrt clang -O2 -fopenmp --cuda-path=$SIM";
    for (name, flags, images) in [
        ("several", "--offload-arch=sm_80 --offload-arch=sm_90", 2),
        ("several_with_commas", "--offload-arch=sm_80,sm_90", 2),
        ("several_as_machine_code", "--offload-arch=sm_80,sm_90 -fno-offload-lto", 2),
        ("by_triple", "-fopenmp-targets=nvptx64-nvidia-cuda -Xopenmp-target -march=sm_90", 1),
    ] {
        suite.each(&format!("targets::{name}"), move |t| {
            t.ok(&format!("{CLANG} {flags} {SOURCES} -o app"));
            assert_eq!(t.images("app").len(), images);
            t.on_gpu("./app").prints("42");
        });
    }
    suite.under(22, "targets::newer_than_clangs_default_ptx", |t| {
        t.ok(&format!("{CLANG} --offload-arch=sm_88,sm_110 $F/link/saxpy.c -shared -fPIC -o app"));
        assert_eq!(t.images("app").len(), 2);
    });
    suite.each("targets::sm_90a", |t| {
        t.ok(&format!("{CLANG} --offload-arch=sm_90a {SOURCES} -o app"));
        t.ok(&format!("devrt inspect {}", t.image("app"))).mentions(&["sm_90a", "_solve_l"]);
    });
}
