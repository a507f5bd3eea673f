//! `devrt build`: stamped, reproducible artifacts that other tools accept.

use crate::harness::{Case, Suite};

const BUILD_LIBRARY: &str = "devrt build $F/library/runtime.toml --clang clang";

/// Edits that spoil `fixtures/library/runtime.toml`, and what the error must mention.
const BAD_MANIFESTS: [(&str, &str, &str); 6] = [
    ("not_toml", "s/^name = /name /", "runtime.toml"),
    ("newer_format", "s/^format = 1/format = 99/", "99"),
    ("unknown_key", "s/^include/includes/", "includes"),
    ("bad_version", "s/1.2.3/one/", "version"),
    ("name_is_a_path", "s,\"scale\",\"../scale\",", "../scale"),
    ("missing_source", "s/scale.c/absent.c/", "absent.c"),
];

pub(crate) fn tests(suite: &mut Suite) {
    suite.each("file_names_carry_versions", |t| {
        t.ok(&format!("test -d $CUDA; {BUILD_LIBRARY} --arch '80; sm_90a' --out out"));
        let stem = format!("scale-1.2.3-clang{}", t.version(t.major));
        let names = ["sm_80.a", "sm_80.bc", "sm_90a.a", "sm_90a.bc"].map(|n| format!("{stem}-{n}"));
        t.ok("ls out").prints(&names.join("\n"));
    });
    suite.each("default_is_every_known_target", |t| {
        t.ok(&format!("test -d $CUDA; {BUILD_LIBRARY} --out out"));
        let built = t.ok("ls out").mentions(&["sm_75.bc", "sm_90.a"]).omits("sm_5");
        // clang 19 goes with CUDA 12. CUDA 13 has dropped sm_60, and clang 19 predates sm_100.
        match t.major {
            19 => built.mentions(&["sm_60.bc"]).omits("sm_100"),
            _ => built.mentions(&["sm_100.bc"]),
        };
    });
    suite.each("bundled_runtime_is_reproducible", |t| {
        t.ok("mkdir -p 'another/deeper folder' && cd another/deeper*
              export CC=false CXX=false CFLAGS=-O0 CXXFLAGS='-g -DNDEBUG=oops' CPATH=$F/library/trap
              export CCC_OVERRIDE_OPTIONS=+-g DEVRT_JOBS=1 DEVRT_HOME=$PWD/home DEVRT_CACHE_DIR=$PWD/c
              devrt build --clang clang --arch sm_90 --out .
              for file in *.bc *.a; do cmp $file $RUNTIME/$file; done");
    });
    suite.each("library_is_reproducible", |t| {
        t.ok(&format!("test -d $CUDA; {BUILD_LIBRARY} --arch sm_90 --out first"));
        t.ok("cp -r $F/library 'moved away' && cd moved*
              CC=false CFLAGS=-DFACTOR=0 CPATH=$PWD/trap C_INCLUDE_PATH=$PWD/trap \
                  devrt build runtime.toml --clang clang --arch sm_90 --out ../second
              diff -r ../first ../second");
    });
    suite.each("archive_has_a_symbol_table", |t| {
        t.ok("llvm-nm --print-armap $RUNTIME/*-sm_90.a")
            .mentions(&["Archive map", "__kmpc_target_init in "]);
    });
    suite.each("stamp_survives_other_tools", |t| {
        t.ok("cp $RUNTIME/*-sm_90.bc renamed
              ar rc bitcode.a renamed
              mkdir members && (cd members && ar x $RUNTIME/*-sm_90.a) && ar rc again.a members/*
              echo 'int other(void) { return 1; }' > other.c
              clang --target=nvptx64-nvidia-cuda -march=sm_90 --cuda-feature=+ptx80 \
                  -nogpulib -emit-llvm -c other.c
              llvm-link renamed other.bc -o merged.bc");
        t.objects("main solver");
        t.ok("devrt clang -O2 $NV main.o solver.o -o app && strip app");
        for file in ["renamed", "bitcode.a", "again.a", "merged.bc", "app"] {
            t.ok(&format!("devrt inspect {file}")).mentions(&[&runtime_name(t), "sm_90"]);
        }
        t.on_gpu("./app").prints("42");
    });
    for (route, flag) in [("lto", "-foffload-lto"), ("no_lto", "")] {
        suite.each(&format!("stock_clang_accepts_stock_files::{route}"), move |t| {
            let major = t.major;
            t.ok(&format!(
                "export LIBRARY_PATH=$RUNTIME/stock/clang{major}/sm_90
                 clang -O2 $NV {flag} -L$LIBRARY_PATH -L$OMP $F/link/main.c $F/link/solver.c -o app"
            ));
            t.ok("LD_LIBRARY_PATH=$DRIVER:$OMP ./app").prints("42");
        });
    }
    for (variant, flag, result) in [("plain", "", "42"), ("variant", "--variant double", "84")] {
        suite.each(&format!("library_links_beside_the_runtime::{variant}"), move |t| {
            t.objects("main scaled");
            t.ok(&format!("{BUILD_LIBRARY} {flag} --arch sm_80,sm_90 --out lib"));
            for link in [
                "DEVRT_LIBRARIES=$PWD/lib devrt clang -O2 $NV main.o scaled.o -o app",
                "devrt clang -O2 $NV main.o scaled.o lib/*-sm_90.bc -o app",
            ] {
                t.ok(link);
                t.on_gpu("./app").prints(result);
                t.ok("devrt inspect app").mentions(&["scale", "1.2.3", &runtime_name(t)]);
            }
        });
    }
    suite.each("library_of_another_compiler", |t| {
        let other = t.other_major();
        t.objects("main scaled");
        t.ok(&format!("test -d $CUDA12; {BUILD_LIBRARY}-{other} --arch sm_90 --out lib"));
        let link = "DEVRT_LIBRARIES=$(echo lib/*.bc) devrt clang $NV main.o scaled.o -o app";
        t.refused(link, &["compiler-mismatch"]).mentions(&["scale-1.2.3", &t.version(t.major)]);
    });
    for (name, edit, mention) in BAD_MANIFESTS {
        suite.once(&format!("bad_manifest::{name}"), move |t| {
            t.ok(&format!("cp -r $F/library . && sed -i '{edit}' library/runtime.toml"));
            let run = t.sh("devrt build library/runtime.toml --clang clang --arch sm_90 --out out");
            assert_ne!(run.has_code(&["bad-manifest"]).mentions(&[mention]).status, Some(0));
        });
    }
    suite.once("source_error_leaves_nothing", |t| {
        t.ok("cp -r $F/library . && echo '#error spoilt' >> library/scale.c && mkdir out");
        let run = t.sh("devrt build library/runtime.toml --clang clang --arch sm_90 --out out");
        assert_ne!(run.has_code(&["tool-failed"]).mentions(&["scale.c", "spoilt"]).status, Some(0));
        t.ok("find out -type f").prints("");
    });
    suite.once("unknown_target", |t| {
        t.sh(&format!("{BUILD_LIBRARY} --arch pentium --out out")).exits(2).mentions(&["pentium"]);
    });
}

/// The bundled runtime's name, from its manifest.
pub(crate) fn runtime_name(t: &Case) -> String {
    t.ok("sed -n 's/^name = \"\\(.*\\)\"/\\1/p' $ROOT/runtime-src/runtime.toml")
        .stdout
        .trim()
        .into()
}
