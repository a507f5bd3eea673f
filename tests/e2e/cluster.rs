//! Several kinds of node, and many processes, against one store.

use crate::devices::start_without_gpus;
use crate::harness::{Case, Suite};

/// A broken driver hides the sound one.
const NVIDIA: &str =
    "DEVRT_CUDA_DRIVERS=$BROKEN/crash/libcuda.so.1:$DRIVER/libcuda.so.1 DEVRT_SIM_ARCH=sm_80";
/// It has an NVIDIA driver too, which never answers.
const AMD: &str =
    "DEVRT_CUDA_DRIVERS=$BROKEN/hang/libcuda.so.1 DEVRT_PROBE_TIMEOUT=0.3 DEVRT_KFD_TOPOLOGY=amd";
/// It has a driver, and no GPU.
const CPU: &str = "DEVRT_CUDA_DRIVERS=$DRIVER/libcuda.so.1 DEVRT_SIM_ARCH=none";
/// Root heeds permissions only without this capability.
const AS_USER: &str = "$([ $UID != 0 ] || echo setpriv --bounding-set=-dac_override)";

pub(crate) fn tests(suite: &mut Suite) {
    suite.under(19, "three_kinds_of_node_fill_one_store", |t| {
        start_without_gpus(t);
        t.export("DEVRT_HOME", "$PWD/site");
        t.ok("$F/cluster/make-kfd amd 90010 90010");
        let files = "find site/runtimes -type f -printf '%p %i %T@\\n' | sort";

        t.ok(&format!("{NVIDIA} devrt install --cuda-path $SIM")).mentions(&[
            "warning[broken-driver]",
            "SIGSEGV",
            "for sm_80",
        ]);
        t.ok(&format!(
            "{NVIDIA} devrt install $F/cluster/level --cuda-path $SIM && {files} > first"
        ));
        t.sh(&format!("{AMD} devrt install")).exits(1).has_code(&["missing-runtime"]);
        t.ok(&format!("{AMD} devrt install $OMP19")).mentions(&["hung", "llvm 19", "for gfx90a"]);
        t.refused(&format!("{CPU} devrt install"), &["no-device"]);
        t.ok(&format!("{CPU} devrt install $F/cluster/level")).mentions(&["present", "x86-64"]);
        t.ok(&format!("{files} | comm -13 - first")).prints("");
        let cpu = t.ok("devrt devices --type cpu").stdout.trim().to_owned();
        t.ok("devrt list").mentions(&[&format!("sm_80 {cpu}\n"), "gfx90a"]);

        t.export("DEVRT_HOME", "$PWD/user");
        t.export("DEVRT_PATH", "$PWD/site");
        let link = "devrt clang -O2 -fopenmp --cuda-path=$SIM";
        let ask = format!("DEVRT_LIBRARIES=level {link} $F/cluster/ask.c -o app");
        t.ok(&format!("{NVIDIA} {ask} --offload-arch=native"));
        t.on_gpu("DEVRT_SIM_ARCH=sm_80 ./app").prints("80");
        t.ok(&format!(
            "{AMD} {link} --offload-arch=native -nogpulib -shared -fPIC $F/link/saxpy.c -o amd.so"
        ));
        t.ok("devrt inspect amd.so").mentions(&["llvm 19", "gfx90a"]);
        t.ok(&format!("{CPU} {ask} --offload-arch=native-cpu && ./app"))
            .prints(cpu.strip_prefix("x86-64-v").unwrap_or("1"));
        t.ok("test ! -e user/runtimes");
    });
    suite.once("a_miss_in_a_read_only_store_is_built_in_the_users_own", |t| {
        t.objects("main solver");
        t.ok("devrt install $LEVELS --store site && chmod -R a-w site");
        let link =
            format!("DEVRT_HOME=$PWD/site DEVRT_LIBRARIES=level {AS_USER} devrt clang -O2 $NV");
        let linked = t.sh(&format!("{link} main.o solver.o -o app"));
        t.ok("chmod -R u+w site");
        linked.exits(0).warns_of_nothing();
        t.on_gpu("./app").prints("42");
        t.ok("ls site && devrt list --store site").omits("drivers").omits("openmp");
        t.ok("devrt list --store .local/share/devrt").mentions(&["openmp", "automatic", "sm_90"]);
    });
    suite.under(22, "concurrent_installs_and_links_with_some_killed", crowd);
}

/// 32 processes at once. Of each kind, some are killed: at a system call that publishes, or by the
/// clock.
fn crowd(t: &Case) {
    t.objects("main solver");
    t.ok("devrt clang -O2 $NV main.o solver.o -o warm");
    t.export("DEVRT_HOME", "$PWD/site");
    t.ok(r#"mkdir litter
        export TMPDIR=$PWD/litter
        work() {
            case $(($1 % 4)) in
                0) echo devrt clang -O2 $NV main.o solver.o -o app$1 ;;
                1) echo devrt install $RUNTIME --arch sm_80 ;;
                2) echo devrt install $LEVELS ;;
                3) echo devrt install $F/cluster/level --arch x86-64,x86-64-v3 ;;
            esac
        }
        at_rename="strace -qq -o /dev/null -e inject=rename,renameat,renameat2:signal=KILL"
        for n in {0..31}; do
            case $n in
                [1-3]) $at_rename $(work $n) & ;;
                0 | [4-9]) timeout -s KILL 0.$((n * n + 5)) $(work $n) & ;;
                *) $(work $n) & spared[n]=$! ;;
            esac
        done > log 2>&1
        for job in "${spared[@]}"; do wait $job || { cat log; exit 1; }; done
        wait"#);
    t.ok("cat log").omits("warning").omits("error");
    t.ok("for n in 12 16 20 24 28; do cmp warm app$n; done");
    t.ok("devrt remove --stale --dry-run").mentions(&["nothing"]);
    t.ok("ls site/runtimes | wc -l").prints("6");
    // What the killed left is hidden, and goes once it is old.
    t.ok("find site/runtimes -name '.devrt-*' -prune -exec touch -d '2 days ago' {} +");
    t.ok("devrt remove --stale > /dev/null && ls -A site/runtimes | wc -l").prints("6");
}
