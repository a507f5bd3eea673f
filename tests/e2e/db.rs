//! `devrt db`, the loader and the CMake package.

use crate::harness::{Case, Suite};

/// Links a program against the loader.
const LOADER: &str = "-I$ROOT/target/devrt/include -L$ROOT/target/devrt/lib -Wl,-rpath,$ROOT/target/devrt/lib -ldevrt_db";
const BUILD_SCALE: &str = "devrt db build out rows.csv --manifest scale --arch x86-64";

/// Each kind of transform, for each precision and execution, gets the next of these sizes and
/// elements per thread. They reach every radix, one to five passes, and primes of both kinds.
const SHAPES: [(u32, u32); 11] = [
    (2, 0),
    (60, 0),
    (17, 0),
    (64, 16),
    (98, 0),
    (45, 3),
    (286, 13),
    (6, 1),
    (38, 0),
    (8, 8),
    (256, 4),
];

pub(crate) fn tests(suite: &mut Suite) {
    transforms(suite);
    building(suite);
    loading(suite);
    suite.once("cmake_example", |t| {
        t.ok("cp -r $ROOT/examples/fft 'the source'
              cmake -G Ninja -S 'the source' -B build -DCMAKE_CXX_COMPILER=clang++ \
                  -DCMAKE_PREFIX_PATH=$ROOT/target/devrt
              ninja -C build");
        t.ok("build/inlined").prints("a peak of 32.0 at 5");
        t.ok("build/loaded").mentions(&["build/devrt/fft-x86-64.db\na peak of 32.0 at 5"]);
        t.ok("ninja -C build").mentions(&["no work to do"]);
        t.ok("echo 6,c2r,,thread >> 'the source/spectrum.csv' && ninja -C build build.ninja
              ninja -C build -n inlined; devrt db list build/devrt")
            .mentions(&["Linking", "2 kernels"]);
    });
    suite.once("cmake_cross_compiles_with_the_build_machines_devrt", |t| {
        scale(t, "factor\n2\n");
        t.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)
             project(cross NONE)
             find_package(DevrtDb REQUIRED)
             devrt_db_add_library(SRC_DIR scale OUTPUT_DIR made OUTPUT_NAME s DESCS rows.csv
                                  ARCHITECTURES x86-64 EMIT database)");
        t.ok("mkdir -p root/bin && cp -r $ROOT/target/devrt/{lib,include} root && cp /bin/false root/bin/devrt
              cmake -G Ninja -B build -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_FIND_ROOT_PATH=$PWD/root \
                  -DCMAKE_PREFIX_PATH=$PWD/root -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=ONLY \
                  -DCMAKE_MAKE_PROGRAM=$(command -v ninja)
              cp build/made/s_artifacts/scale-x86-64.db first.db
              sed -i s/0/1/ scale/include/offset.h && ninja -C build");
        assert!(t.read("first.db") != t.read("build/made/s_artifacts/scale-x86-64.db"));
    });
}

/// Every type, precision, mode and execution against the DFT's definition, by each route.
fn transforms(suite: &mut Suite) {
    for (major, device, offload) in [(19, "x86-64", "$X86"), (22, "sm_90", "$NV")] {
        let toolkit = if device == "sm_90" { "--cuda-path $SIM" } else { "" };
        suite.under(major, &format!("fft::{device}"), move |t| {
            let rows = fft_rows(t);
            t.ok(&format!(
                "devrt db build devrt rows.csv --arch {device} --emit database,bitcode {toolkit}"
            ))
            .warns_of_nothing();
            t.ok(&format!(
                "devrt clang++ -O2 {offload} -I. -Idevrt $F/db/fft_inlined.cpp devrt/*.bc -o inlined
                 clang++ -I. $F/db/fft_loaded.cpp {LOADER} -o loaded"
            ));
            for command in ["./inlined".to_owned(), format!("./loaded {device}")] {
                let run = if device == "sm_90" { t.on_gpu(&command) } else { t.ok(&command) };
                assert_eq!(run.stdout.lines().filter(|line| line.starts_with("ok ")).count(), rows);
            }
            if device == "sm_90" {
                t.ok(&format!("llvm-nm {}", t.image("inlined"))).omits(" fft_");
            }
        });
    }
}

/// Writes the rows as `rows.csv` and as `rows.inc`, and returns their number.
fn fft_rows(t: &Case) -> usize {
    let kinds = [
        ["c2c", "forward", "normal"],
        ["c2c", "inverse", "normal"],
        ["r2c", "forward", "normal"],
        ["r2c", "forward", "folded"],
        ["c2r", "inverse", "normal"],
        ["c2r", "inverse", "folded"],
    ];
    let columns =
        ["size", "exec_op", "type", "direction", "precision", "real_mode", "elements_per_thread"];
    let (mut table, mut list) = (columns.join(",") + "\n", String::new());
    let mut shapes = SHAPES.iter().cycle();
    for (precision, op) in
        [("float", "block"), ("double", "block"), ("float", "thread"), ("double", "thread")]
    {
        for [kind, direction, mode] in kinds {
            let (size, most) = shapes.find(|(size, _)| mode == "normal" || size % 2 == 0).unwrap();
            let row = format!("{size},{op},{kind},{direction},{precision},{mode},{most}");
            let settings =
                columns.iter().zip(row.split(',')).map(|(name, cell)| format!("{name}={cell}"));
            list += &format!("ROW(\"{}\", {row})\n", settings.collect::<Vec<_>>().join(","));
            table += &format!("{row}\n");
        }
    }
    t.write("rows.csv", table);
    t.write("rows.inc", &list);
    list.lines().count()
}

fn building(suite: &mut Suite) {
    suite.under(22, "nvcc_links_the_sample", |t| {
        t.ok("devrt db build out $F/db/sample.csv '--CUDA_ARCHITECTURES=80-real;90' --emit ltoir \
                  --cuda-path $CUDA13")
            .mentions(&["line 3: direction is empty", "4 configurations for sm_80, sm_90"]);
        t.ok("cp -as $CUDA13/. cuda && nvcc='cuda/bin/nvcc -Lcuda/lib' && mkdir -p cuda/nvvm/lib64
              # NVIDIA's wheels put libnvvm where their nvlink does not look.
              test -e cuda/nvvm/lib64/libnvvm.so || ln -s $CUDA13/lib/libnvvm.so.4 cuda/nvvm/lib64/libnvvm.so
              $nvcc -dc -gencode arch=compute_90,code=lto_90 -Iout $F/db/kernel.cu -o kernel.o
              $nvcc -dlink -dlto -arch=sm_90 -cubin kernel.o out/*.fatbin -o fatbins.cubin
              $nvcc -dlink -dlto -arch=sm_90 -cubin kernel.o out/sm_90/*.ltoir -o ltoir.cubin
              llvm-nm fatbins.cubin ltoir.cubin")
            .mentions(&["_Z9transformPf"])
            .omits("fft_1024");
        t.ok("head -2 $F/db/sample.csv > first.csv
              DEVRT_CACHE_SIZE=0 devrt db build again first.csv --arch 80,90 --emit ltoir --cuda-path $CUDA13
              cmp again/fft_4_*.fatbin out/fft_4_*.fatbin");
        t.sh("clang++ -fsyntax-only -D__NVCC__ -D__CUDACC_VER_MAJOR__=12 -xc++ out/lto_database.hpp.inc")
            .exits(1)
            .mentions(&["this LTO-IR is from CUDA 13."]);
    });
    suite.once("only_what_changed_is_compiled", |t| {
        scale(t, "factor,sign\n2,\n3,minus\n");
        t.export("DEVRT_CACHE_DIR", "$PWD/cache");
        t.ok(BUILD_SCALE).mentions(&["4 compiled, 0 reused"]);
        t.ok("devrt clang++ -O2 $X86 -Iout $F/db/scale_inlined.cpp out/*.bc -o app && ./app")
            .prints("2 -3");
        t.sh("OMP_TARGET_OFFLOAD=DISABLED ./app").mentions(&["scale_2_plus_0 is device code"]);
        t.ok(&format!("cp -r out first; sed -i 1a5, rows.csv; {BUILD_SCALE}"))
            .mentions(&["2 compiled, 4 reused"]);
        t.ok(&format!("touch out/mine; {BUILD_SCALE} --emit database")).mentions(&["0 compiled"]);
        t.ok("ls out").prints("lto_database.json\nmine\nscale-x86-64.db");

        t.ok(&format!(
            "mkdir 'else where' && cp -r scale else* && cd else*
                       printf 'sign;factor\\r\\nminus;3\\r\\n;2' > rows.csv
                       DEVRT_CACHE_SIZE=0 DEVRT_JOBS=1 {BUILD_SCALE} && diff -r out ../first"
        ));
    });
    suite.once("a_faulty_row_stops_the_build", |t| {
        scale(t, "factor,sign\n2,\n200,\n3,-DX\n");
        t.sh(BUILD_SCALE)
            .exits(2)
            .has_code(&["bad-configuration"])
            .mentions(&["line 3, column 1", "line 4, column 2"]);
        t.write("rows.csv", "factor\n2\n13\n");
        t.sh(BUILD_SCALE).has_code(&["tool-failed"]).mentions(&["rows.csv, line 3", "unlucky"]);
        t.sh(&format!("sed -i /^headers/d scale/kernel.toml; {BUILD_SCALE}"))
            .exits(1)
            .mentions(&["`headers`"]);
        assert!(!t.path("out").exists());
    });
    suite.once("list_get_and_merge", |t| {
        scale(t, "factor,tag\n2,0\n2,1\n");
        t.ok(&format!("{BUILD_SCALE},x86-64-v4 --emit database && mv out first
                       printf 'factor\\n3' > rows.csv && {BUILD_SCALE} --emit database --clang clang-19
                       devrt db merge all first && devrt db merge all out"));
        let listed = t.ok("devrt db list all/scale-x86-64.db --format json").json();
        assert_eq!(listed["databases"][0]["kernels"].as_array().unwrap().len(), 3);
        t.sh("devrt db merge one.db first").exits(2).mentions(&["x86-64, x86-64-v4"]);

        let get = "devrt db get all --manifest scale --arch";
        t.ok(&format!("{get} x86-64-v3 factor=2 -o a.so; {get} x86-64 factor=2 tag=1 -o b.so; cmp a.so b.so"));
        t.ok("devrt inspect a.so").mentions(&["scale 2.0.0"]);
        t.ok(&format!("{get} x86-64 factor=3")).mentions(&[&t.version(19)]);
        t.sh(&format!("{get} sm_90 factor=2")).has_code(&["missing-kernel"]).mentions(&["is for x86-64-v4"]);
        t.sh("head -c 1500 all/scale-x86-64.db > cut.db; devrt db merge all cut.db").has_code(&["damaged-input"]);
    });
}

fn loading(suite: &mut Suite) {
    suite.once("loader_searches_in_order_and_then_compiles", |t| {
        scale(t, "factor\n2\n3\n");
        t.export("DEVRT_CACHE_DIR", "$PWD/cache");
        // The caller is a library, and the program lies elsewhere.
        t.ok(&format!("{BUILD_SCALE} --emit database && mkdir -p lib/devrt && cp out/*.db lib/devrt
                       clang -Wall -Wextra -Werror -shared -fPIC $F/db/scale_loaded.c {LOADER} -o lib/libcaller.so
                       clang lib/libcaller.so -o app"));
        t.ok("./app scale factor=2 factor=3")
            .prints("2 from a database\n3 from a database")
            .mentions(&["lib/devrt/scale-x86-64.db"]);
        t.ok("cp out/*.db lib; ./app scale factor=2").mentions(&["lib/scale-x86-64.db"]);
        t.ok("DEVRT_DB_PATH=absent:out ./app scale factor=2").mentions(&["out/scale-x86-64.db"]);
        t.sh("DEVRT=absent ./app scale factor=4").exits(1).mentions(&["lacks this configuration", "cannot run absent"]);

        t.ok("sed -i s/0/10/ scale/include/offset.h
              for rank in 1 2 3 4; do ./app scale factor=2 > rank$rank & done; wait; sort rank? | uniq -c")
            .mentions(&["3 12 from the cache", "1 12 from the compiler", "is stale"]);
        t.ok("DEVRT=absent ./app scale factor=2").prints("12 from the cache");
        t.ok("find cache -type f -exec truncate -s -1 {} + ; ./app scale factor=2").prints("12 from the compiler");
        t.ok("readelf -d $ROOT/target/devrt/lib/libdevrt_db.so").omits("LLVM");
    });
}

/// Puts a copy of the `scale` kernel here, and a table for it.
fn scale(t: &Case, rows: &str) {
    t.ok("cp -r $F/db/scale .");
    t.write("rows.csv", rows);
}
