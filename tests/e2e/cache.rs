//! The link cache changes how long a link takes, and nothing else.
//!
//! Each test has a cache of its own, and counts the runs of ptxas to see what was compiled.

use xtask::paths;

use crate::harness::{Case, Suite};

const LINK: &str = "devrt clang -O2 $NV --cuda-path=$SPY main.o solver.o -o app";

/// Changes to a link that change its image, so that no unit may come from the cache.
const KEY_PARTS: [(&str, &str); 4] = [
    ("level", "devrt clang -O1 $NV --cuda-path=$SPY main.o solver.o -o app"),
    ("ptxas_flag", "devrt clang -O2 $NV --cuda-path=$SPY main.o solver.o -o app -Xcuda-ptxas -O1"),
    (
        "runtime_bytes",
        "llvm-dis $RUNTIME/*-sm_90.bc -o - |
             sed '/^define.*@__kmpc_target_deinit/,/^}/s/^  ret void/  call void asm sideeffect \"\", \"\"()\\n&/' |
             llvm-as -o runtime.bc
         devrt clang -O2 $NV --cuda-path=$SPY main.o solver.o -o app",
    ),
    (
        "ptxas_identity",
        "echo '# another build' >> cuda/bin/ptxas
         devrt clang -O2 $NV --cuda-path=$PWD/cuda main.o solver.o -o app",
    ),
];

/// Ways to spoil the file `$entry`.
const DAMAGES: [(&str, &str); 4] = [
    ("emptied", "truncate -s 0 $entry"),
    ("truncated", "truncate -s -1 $entry"),
    ("overwritten", "printf spoilt | dd of=$entry bs=1 seek=100 conv=notrunc status=none"),
    ("swapped", "cp $(find cache -type f -size +1 | sort | head -1) $entry || true"),
];

pub(crate) fn tests(suite: &mut Suite) {
    suite.each("warm_equals_cold", |t| {
        start(t);
        assert_eq!(assemblies(t, LINK), 0);
        t.ok("cmp cold app");
        t.on_gpu("./app").prints("42");
    });
    suite.once("host_edit_compiles_no_kernel", |t| {
        start(t);
        t.ok("sed 's/%d/is %d/' $F/link/main.c > main.c && devrt clang -O2 $NV -c main.c");
        assert_eq!(assemblies(t, LINK), 0);
        t.on_gpu("./app").prints("is 42");
    });
    suite.each("kernel_edit_compiles_that_kernel", |t| {
        start(t);
        let compile = "devrt clang -O2 $NV -c solver.c";
        t.ok(&format!("cp $F/link/solver.c . && {compile}"));
        let all = assemblies(t, &format!("rm -r cache && {LINK}"));
        // As editors do, this gives the file a new inode, and so every kernel a new name.
        t.ok(&format!("sed -i 's/first = 2;/first = 3;/' solver.c && {compile}"));
        assert!((1..all).contains(&assemblies(t, LINK)), "the edit should cost less than {all}");
        t.on_gpu("./app").prints("43");
        t.ok(&format!("mv app warm && rm -r cache && {LINK} && cmp warm app"));
    });
    suite.each("callee_edit_reaches_its_kernels", |t| {
        t.export("DEVRT_CACHE_DIR", "$PWD/cache");
        t.objects("probe pick100 pick200");
        for value in [100, 200, 100] {
            t.ok(&format!("cp pick{value}.o pick.o && devrt clang -O2 $NV probe.o pick.o -o app"));
            t.on_gpu("./app").prints(&format!("device={value} host={value}"));
        }
    });
    for (name, changed) in KEY_PARTS {
        suite.once(&format!("key_covers::{name}"), move |t| {
            start(t);
            t.ok("$F/spy/make-toolkit $SIM cuda && cp $RUNTIME/*-sm_90.bc runtime.bc");
            t.export("DEVRT_RUNTIME", "$PWD/runtime.bc");
            t.ok(&format!("{LINK} && {LINK} --cuda-path=$PWD/cuda"));
            assert_ne!(assemblies(t, changed), 0);
        });
    }
    faults(suite);
    upkeep(suite);
}

fn faults(suite: &mut Suite) {
    for (name, damage) in DAMAGES {
        suite.once(&format!("damaged_entries::{name}"), move |t| {
            start(t);
            t.ok(&format!("for entry in $(find cache -type f); do {damage}; done"));
            t.ok(&format!("{LINK} && cmp cold app"));
            assert_eq!(assemblies(t, LINK), 0, "the entries should have been rebuilt");
        });
    }
    // Permissions do not stop root, but a file in the way does.
    suite.once("unwritable", |t| {
        start(t);
        t.ok(&format!("touch file && DEVRT_CACHE_DIR=$PWD/file/cache {LINK} && cmp cold app"));
    });
    suite.once("concurrent_links", |t| {
        start(t);
        t.export("DEVRT_HOME", "$PWD/home");
        t.ok(&format!(
            "rm -r cache
             for n in 1 2 3 4; do {LINK}$n & jobs[n]=$!; done
             for n in 1 2 3 4; do wait ${{jobs[n]}}; cmp app1 app$n; done"
        ));
        t.on_gpu("./app1").prints("42");
    });
    for tool in ["ptxas", "nvlink"] {
        suite.once(&format!("killed_during_{tool}"), move |t| {
            start(t);
            // The link gets a session of its own, so the hook's signal reaches nothing else.
            let hook = format!("SPY_HOOK='if [ $tool = {tool} ]; then kill -9 0; fi'");
            let killed = t.sh(&format!(
                "rm -r app cache && mkdir litter && TMPDIR=$PWD/litter {hook} setsid -w {LINK}"
            ));
            assert_ne!(killed.status, Some(0));
            assert!(!t.path("app").exists(), "a killed link left its output behind");
            t.ok(&format!("{LINK} && cmp cold app"));
        });
    }
    suite.once("interrupted_link_leaves_nothing", |t| {
        start(t);
        // clang ends at once, and `cat` waits for the wrapper. The signal stays in the new session.
        t.ok(&format!(
            "rm -r app cache && mkdir litter
             TMPDIR=$PWD/litter SPY_HOOK='kill -TERM 0' setsid {LINK} 2>&1 | cat || true"
        ))
        .omits("error");
        t.ok("test ! -e app && rmdir litter");
    });
}

fn upkeep(suite: &mut Suite) {
    suite.once("shown_and_cleared", |t| {
        start(t);
        t.write("cache/not-ours.txt", "keep");
        let full = t.ok("devrt cache").mentions(&[t.path("cache").to_str().unwrap()]);
        t.ok("devrt cache --format json").json();
        t.ok("devrt cache clear");
        assert_ne!(t.ok("devrt cache"), full);
        assert_eq!(t.text("cache/not-ours.txt"), "keep");
        assert_ne!(assemblies(t, LINK), 0);
    });
    for (limit, bytes) in [("40000", 40_000), ("64K", 64 << 10)] {
        suite.once(&format!("bounded::{limit}"), move |t| {
            start(t);
            for level in ["-O1", "-O3"] {
                t.ok(&format!("{LINK} {level}"));
            }
            assert!(size(t) > bytes, "the test should overfill the cache");
            t.ok(&format!("DEVRT_CACHE_SIZE={limit} {LINK} -Os"));
            assert!(size(t) <= bytes, "the cache holds {} bytes", size(t));
            t.on_gpu("./app").prints("42");
        });
    }
    suite.once("roomy_limits_keep_entries", |t| {
        start(t);
        for limit in ["100M", "1G"] {
            assert_eq!(assemblies(t, &format!("DEVRT_CACHE_SIZE={limit} {LINK}")), 0);
        }
        t.sh(&format!("DEVRT_CACHE_SIZE=plenty {LINK}")).mentions(&["DEVRT_CACHE_SIZE", "plenty"]);
    });
}

/// Links into an empty cache, and keeps the result as `cold`.
fn start(t: &Case) {
    t.objects("main solver");
    t.export("DEVRT_CACHE_DIR", "$PWD/cache");
    assert_ne!(assemblies(t, LINK), 0);
    t.ok("cp app cold");
}

/// How often `script` ran ptxas.
fn assemblies(t: &Case, script: &str) -> usize {
    t.write("spy.log", "");
    t.ok(script);
    t.text("spy.log").lines().filter(|line| line.starts_with("start ptxas")).count()
}

fn size(t: &Case) -> u64 {
    paths::files_under(&t.path("cache")).iter().map(|file| file.metadata().unwrap().len()).sum()
}
