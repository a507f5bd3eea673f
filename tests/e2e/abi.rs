//! `devrt abi dump` and `devrt abi diff`.
//!
//! Each folder of `fixtures/abi` is one rule: an old and a new source, and a snapshot of the
//! report. IR is assembled as it is. C and C++ are built by `devrt build`, as these comments in
//! them say: `// version: V`, `// manifest: LINE` and `// build: OPTION VALUE`.

use std::path::Path;

use xtask::paths;

use crate::harness::{Case, Suite};

/// What changed in the interface of Debian's runtimes, as far as their files show it.
const DRIFT: [(u32, u32, &[&str]); 3] = [
    (
        14,
        15,
        &["error[import-added]: the program must now define __omp_rtl_assume_no_thread_state"],
    ),
    (
        15,
        16,
        &[
            "__kmpc_target_init as `i32(ptr, i8, i1, i1)`, but the new one defines it as `i32(ptr, i8, i1)`",
            "__kmpc_target_deinit as `void(ptr, i8, i1)`, but the new one defines it as `void(ptr, i8)`",
            "== plugin-facing ABI\nerror[symbol-removed]: omptarget_device_environment has been removed",
            "__omp_rtl_device_environment has been added",
            "must now define __omp_rtl_assume_no_nested_parallelism",
        ],
    ),
    (
        16,
        19,
        &[
            "__kmpc_target_init as `i32(ptr, i8, i1)`, but the new one defines it as `i32(ptr, ptr)`",
            "__kmpc_target_deinit as `void(ptr, i8)`, but the new one defines it as `void()`",
            "calls __kmpc_nvptx_parallel_reduce_nowait_v2 as `i32(ptr, i32, i32, i64, ptr, ptr, ptr)`",
            "calls __kmpc_nvptx_teams_reduce_nowait_v2 as `i32(ptr, i32, ptr, i32, ptr,",
            "__kmpc_nvptx_end_reduce_nowait has been removed",
            "__kmpc_reduction_get_fixed_buffer has been added",
            "__kmpc_dispatch_deinit has been added",
            "__kmpc_for_static_loop_4 has been added",
            "__kmpc_distribute_static_loop_8u has been added",
            "__kmpc_distribute_for_static_loop_4 has been added",
            "== plugin-facing ABI\nerror[layout-mismatch]: __omp_rtl_device_environment was 16 bytes, and is now 48",
            "__omp_rtl_device_memory_pool has been added",
        ],
    ),
];

/// Unstamped libraries, each with a line of its baseline.
const LIBRARIES: [(&str, &str, &str); 4] = [
    (
        "libdevice",
        "$CUDA/nvvm/libdevice/libdevice.10.bc",
        "__nv_sin = { function = \"double(double)\"",
    ),
    (
        "rocm",
        "$LIBRARIES/usr/lib/x86_64-linux-gnu/amdgcn",
        "__ocml_sin_f32 = { function = \"float(float)\"",
    ),
    (
        "libclc",
        "$LIBRARIES/usr/lib/clc/amdgcn--amdhsa.bc",
        "_Z3sinf = { function = \"float(float)\"",
    ),
    ("pocl", "$LIBRARIES/usr/share/pocl/*-sse2.bc", "_Z7_cl_sinf = { function = \"float(float)\""),
];

pub(crate) fn tests(suite: &mut Suite) {
    for folder in paths::entries(&paths::root().join("fixtures/abi")) {
        let name = folder.file_name().unwrap().to_str().unwrap().to_owned();
        let test = format!("rule::{name}");
        // These read LLVM's data structures in ways that differ between the majors.
        if ["body_changed", "class_layout", "type_alignment", "virtual_functions"]
            .contains(&name.as_str())
        {
            suite.each(&test, move |t| rule(t, &folder));
        } else {
            suite.once(&test, move |t| rule(t, &folder));
        }
    }
    for (old, new, changes) in DRIFT {
        suite.once(&format!("debian_{old}_to_{new}"), move |t| {
            let majors = format!("error[compiler-mismatch]: openmp was built by clang {old}.");
            t.sh(&format!("devrt abi diff $UPSTREAM{old} $UPSTREAM{new}"))
                .exits(1)
                .mentions(changes)
                .mentions(&[&majors]);
            is_its_own_baseline(t, &format!("$UPSTREAM{old}"));
        });
    }
    suite.once("debian_19_as_archive", |t| {
        is_its_own_baseline(t, "$OMP19/libomptarget.devicertl.a");
        t.sh("devrt abi diff own.abi $UPSTREAM19")
            .exits(1)
            .mentions(&["openmp no longer serves gfx90a", "openmp no longer serves sm_70"])
            .omits("serves sm_86")
            .omits("symbol-removed");
    });
    for (name, path, line) in LIBRARIES {
        suite.once(&format!("reads_{name}"), move |t| {
            is_its_own_baseline(t, path);
            assert!(t.text("own.abi").contains(line));
        });
    }
    suite.each("bundled_runtime", |t| {
        is_its_own_baseline(t, "$RUNTIME");
        t.ok("devrt abi dump own.abi | cmp - own.abi && devrt abi dump own.abi --format json")
            .json();
        assert!(
            t.text("own.abi").contains("[build.types.\"devrt::KernelEnvironment\"]\nsize = 48\n")
        );
    });
    suite.once("what_cannot_be_checked_is_not_compatible", cannot_be_checked);
    suite.once("a_reused_folder_counts_as_its_latest_release", |t| {
        t.ok("cp -r $F/cluster/level src && devrt build src --arch x86-64,x86-64-v2 --out dist
              devrt abi dump dist -o old.abi --format json > dump.json
              sed -i 's/^version = .*/version = \"1.999.0\"/' src/runtime.toml
              devrt build src --arch x86-64-v2 --out dist");
        t.sh("devrt abi diff old.abi dist")
            .exits(1)
            .mentions(&["no longer serves x86-64", "1.999.0"]);
    });
    suite.once("machine_code", machine_code);
    suite.once("formats", formats);
}

fn rule(t: &Case, folder: &Path) {
    for side in ["old", "new"] {
        build(t, folder, side);
        is_its_own_baseline(t, side);
        t.ok(&format!("mv own.abi {side}.abi"));
    }
    let waivers = std::fs::copy(folder.join("waivers.toml"), t.path("waivers.toml"));
    let waivers = waivers.map_or("", |_| "--waivers waivers.toml");
    let run = t.sh(&format!("devrt abi diff old new {waivers}")).warns_of_nothing();
    assert_eq!(
        t.sh(&format!("devrt abi diff old.abi new.abi {waivers}")),
        run,
        "a baseline lost something"
    );
    let report = [19, 22]
        .into_iter()
        .fold(run.stdout, |text, major| text.replace(&t.version(major), &format!("{major}.x")));
    insta::with_settings!({snapshot_path => folder, prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("report", format!("{report}exit status {}", run.status.unwrap()));
    });
}

/// Makes the folder `side` from a rule's source of that name.
fn build(t: &Case, folder: &Path, side: &str) {
    let source =
        paths::entries(folder).into_iter().find(|file| file.file_stem().unwrap() == side).unwrap();
    let (text, extension) =
        (std::fs::read_to_string(&source).unwrap(), source.extension().unwrap().display());
    t.write(&format!("source.{extension}"), &text);
    if source.extension().unwrap() == "ll" {
        t.ok(&format!("mkdir {side} && llvm-as source.ll -o {side}/demo.bc"));
        return;
    }
    let says = |key: &str| text.lines().find_map(|line| line.strip_prefix(&format!("// {key}: ")));
    let (version, more) =
        (says("version").unwrap_or("1.2.3"), says("manifest").unwrap_or_default());
    t.write(
        "runtime.toml",
        format!("name = 'demo'\nversion = '{version}'\nsources = ['source.{extension}']\n{more}"),
    );
    let options = says("build").unwrap_or_default();
    let arch = if options.contains("--arch") { "" } else { "--arch x86-64" };
    t.ok(&format!("devrt build runtime.toml {options} {arch} --out {side}")).warns_of_nothing();
}

/// Dumps a library to `own.abi`, and finds nothing when it compares the two.
#[track_caller]
fn is_its_own_baseline(t: &Case, path: &str) {
    t.ok(&format!("devrt abi dump {path} -o own.abi && devrt abi diff own.abi {path}"))
        .mentions(&["passed: no findings"]);
}

fn cannot_be_checked(t: &Case) {
    t.ok("llvm-as $F/abi/body_changed/old.ll -o good.bc && head -c 600 good.bc > cut.bc");
    t.ok("mkdir empty mixed && cp good.bc cut.bc mixed && echo 'format = 2' > later.abi && : > blank.abi");
    t.write("future.bc", from_llvm_92(t.read("good.bc")));
    for (file, code, cause) in [
        ("future.bc", "bitcode-too-new", "LLVM 92."),
        ("cut.bc", "damaged-input", "cut.bc"),
        ("mixed", "damaged-input", "mixed/cut.bc"),
        ("empty", "not-checked", "no device library"),
        ("later.abi", "bad-document", "format 2"),
        ("blank.abi", "bad-document", "blank.abi"),
        ("absent.bc", "io", "absent.bc"),
    ] {
        t.sh(&format!("devrt abi dump {file}")).exits(2).has_code(&[code]).prints("");
        let report = t.sh(&format!("devrt abi diff {file} {file}")).exits(2).omits("compatible");
        report.mentions(&[&format!("error[{code}]"), cause]);
    }
    t.sh("devrt abi diff cut.bc future.bc")
        .exits(2)
        .mentions(&["damaged-input", "bitcode-too-new"]);
}

/// Bitcode from LLVM 22, with the first digit of its producer string changed.
fn from_llvm_92(mut bitcode: Vec<u8>) -> Vec<u8> {
    // Six bits a character, at no particular boundary: "LLVM2".
    let wanted = [37, 37, 47, 38, 54].iter().rev().fold(0, |bits, character| bits << 6 | character);
    let head = bitcode[12..].first_chunk_mut().unwrap();
    let bits = u128::from_le_bytes(*head);
    let at = (0..98).find(|at| bits >> at & ((1 << 30) - 1) == wanted).unwrap();
    *head = (bits + (7 << (at + 24))).to_le_bytes();
    bitcode
}

/// An archive without its bitcode shows names and sizes, and its stamp's digests vouch for the
/// rest.
fn machine_code(t: &Case) {
    for side in ["old", "new"] {
        build(t, &paths::root().join("fixtures/abi/struct_by_pointer"), side);
        t.ok(&format!("cp {side}/*.a {side}.a"));
    }
    t.sh("devrt abi diff old/*.a new/*.a").exits(1).mentions(&["type-changed"]);
    t.ok("devrt abi diff old.a old.a && devrt abi diff old old.a");
    t.sh("devrt abi diff old.a new.a")
        .exits(2)
        .mentions(&["error[not-checked]", "machine code"])
        .omits("compatible");
}

fn formats(t: &Case) {
    t.ok("for side in old new; do llvm-as $F/abi/waivers/$side.ll -o $side.bc; done");
    let diff = |options: &str| t.sh(&format!("devrt abi diff old.bc new.bc {options}"));
    let json = diff("--format json").exits(1).json();
    assert_eq!(json["result"], "failed");
    assert_eq!(json["libraries"][0]["application"], "major");
    assert_eq!(json["libraries"][0]["plugin"], "none");
    assert_eq!(json["findings"][1]["subject"], "debug_print");
    let sarif = diff("--format sarif --waivers $F/abi/waivers/waivers.toml").exits(0).json();
    let run = &sarif["runs"][0];
    assert_eq!(run["tool"]["driver"]["rules"][0]["id"], run["results"][0]["ruleId"]);
    assert_eq!(run["results"][0]["suppressions"][0]["justification"], "never declared in a header");
    diff("--format github")
        .exits(1)
        .mentions(&["::error file=old.bc,title=symbol-removed::debug_dump has"]);
    let sarif = diff("--format sarif --waivers absent.toml").exits(2).json();
    assert_eq!(sarif["runs"][0]["invocations"][0]["executionSuccessful"], false);
    t.sh("devrt inspect old.bc --format sarif").exits(2).has_code(&["usage"]);
}
