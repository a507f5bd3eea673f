//! Parallelism obeys `DEVRT_JOBS` and make's jobserver, and never shows in the output.
//!
//! No test depends on timing. To show that jobs overlap, each ptxas waits for a second to start.

use crate::harness::{Case, Suite};

const LINK: &str = "devrt clang -O2 $NV --cuda-path=$SPY main.o solver.o saxpy.o -o app";

/// Holds a tool until another has started, or for 20 seconds.
const RENDEZVOUS: &str = "for n in \\$(seq 200); do \
                              [ \\$(grep -c ^start \\$SPY_LOG) -ge 2 ] && break; sleep 0.1; done";

pub(crate) fn tests(suite: &mut Suite) {
    suite.each("output_does_not_depend_on_them", |t| {
        start(t);
        for jobs in [1, 2, 7] {
            t.ok(&format!("rm -rf cache && DEVRT_JOBS={jobs} {LINK} && cmp first app"));
        }
    });
    suite.once("one", |t| {
        start(t);
        t.ok(&format!("SPY_HOOK='sleep 0.1' DEVRT_JOBS=1 {LINK}"));
        assert_eq!(most_at_once(t), 1);
    });
    suite.once("two", |t| {
        start(t);
        t.export("SPY_HOOK", RENDEZVOUS);
        t.ok(&format!("DEVRT_JOBS=2 {LINK}"));
        assert_eq!(most_at_once(t), 2);
    });
    suite.once("not_a_number", |t| {
        start(t);
        t.sh(&format!("DEVRT_JOBS=many {LINK}")).mentions(&["DEVRT_JOBS", "many"]).did_not_crash();
    });
    // make complains at its end if a token was not given back, hence `warns_of_nothing`.
    suite.once("jobserver_has_a_free_slot", |t| {
        start(t);
        t.export("SPY_HOOK", RENDEZVOUS);
        t.export("LINK", LINK);
        t.write("Makefile", "app:\n\t+$(LINK)\n");
        t.ok("make -j2").warns_of_nothing();
        assert_eq!(most_at_once(t), 2);
    });
    suite.once("jobserver_is_busy", |t| {
        start(t);
        t.export("LINK", LINK);
        let busy = "busy:\n\twhile [ ! -e done ]; do sleep 0.1; done\n";
        t.write("Makefile", format!("all: busy app\n{busy}app:\n\t+$(LINK); touch done\n"));
        t.ok("SPY_HOOK='sleep 0.1' make -j2 && cmp first app").warns_of_nothing();
        assert_eq!(most_at_once(t), 1);
    });
    // Without `+`, make names its jobserver in MAKEFLAGS but closes the descriptors.
    suite.once("jobserver_is_withheld", |t| {
        start(t);
        t.export("LINK", LINK);
        t.write("Makefile", "app:\n\t$(LINK)\n");
        t.ok("make -j2 && cmp first app").warns_of_nothing();
    });
    suite.once("progress_only_on_a_terminal", |t| {
        start(t);
        t.export("SPY_HOOK", "sleep 0.6");
        t.export("DEVRT_JOBS", "1");
        let shown = t.ok(&format!("TERM=xterm script -qec \"{LINK}\" /dev/null && rm -r cache"));
        assert!(shown.stdout.contains('\r'), "a slow link should show progress");
        t.ok(LINK).warns_of_nothing().prints("");
    });
}

/// Leaves the runtime in the store, the cache empty, and a result to compare with in `first`.
fn start(t: &Case) {
    t.objects("main solver saxpy");
    t.export("DEVRT_CACHE_DIR", "$PWD/cache");
    t.ok(&format!("{LINK} && mv app first && rm -r cache spy.log"));
}

/// The greatest number of CUDA tools that were running together.
fn most_at_once(t: &Case) -> i32 {
    let log = t.text("spy.log");
    let running = log.lines().scan(0, |running, line| {
        *running += if line.starts_with("start") { 1 } else { -1 };
        Some(*running)
    });
    running.max().unwrap()
}
