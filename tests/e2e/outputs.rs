//! Links that make something other than a plain executable: `-shared` and `-r`.

use crate::harness::Suite;

/// Each way to offload, with the variable that puts its device in reach.
const DEVICES: [(&str, &str, &str); 2] =
    [("gpu", "$NV", "LD_LIBRARY_PATH=$DRIVER"), ("x86", "$X86", "")];

pub(crate) fn tests(suite: &mut Suite) {
    for (device, offload, run) in DEVICES {
        let mut add = |name: &str, objects: &'static str, script: &'static str, prints| {
            suite.each(&format!("{name}::{device}"), move |t| {
                t.export("CC", &format!("devrt clang -O2 {offload}"));
                t.objects_by(&format!("devrt clang -O2 {offload}"), objects);
                t.ok(script);
                t.ok(&format!("{run} ./app")).prints(prints);
            });
        };
        add(
            "shared_library_in_a_plain_program",
            "solver",
            "$CC -shared solver.o -o libsolver.so
             gcc $F/link/main.c -L. -lsolver -Wl,-rpath,$PWD -o app",
            "42",
        );
        add(
            "shared_library_and_program_each_have_kernels",
            "two_solvers solver teams_only",
            "$CC -shared solver.o -o libsolver.so
             $CC two_solvers.o -L. -lsolver -Wl,-rpath,$PWD -o app",
            "42 42",
        );
        add(
            "relocatable_links_again",
            "main solver",
            "$CC -r solver.o -o part.o && $CC main.o part.o -o app",
            "42",
        );
        add(
            "relocatable_takes_device_code_from_the_next_link",
            "probe pick100",
            "$CC -r probe.o -o part.o && $CC -r part.o -o again.o && $CC again.o pick100.o -o app",
            "device=100 host=100",
        );
        add(
            "relocatable_gives_device_code_to_the_next_link",
            "probe pick100 saxpy",
            "$CC -r pick100.o saxpy.o -o part.o && $CC probe.o part.o -o app",
            "device=100 host=100",
        );
        suite.each(&format!("relocatable_links_with_gcc::{device}"), move |t| {
            let clang = format!("devrt clang -O2 {offload}");
            t.objects_by(&clang, "main caller callee");
            t.ok(&format!("{clang} -r caller.o callee.o -o part.o"));
            t.ok("gcc main.o part.o -L$OMP -lomp -lomptarget -Wl,-rpath-link,$OMP -o app");
            t.ok("LD_LIBRARY_PATH=$DRIVER:$OMP ./app").prints("42");
        });
        // Under stock, the host plugin would call the library's host code, on the host's globals.
        suite.each(&format!("device_call_into_a_shared_library::{device}"), move |t| {
            let clang = format!("devrt clang -O2 {offload}");
            t.objects_by(&clang, "probe pick100 solver");
            t.ok(&format!("{clang} -shared pick100.o solver.o -o libpick.so"));
            t.refused(&format!("{clang} probe.o libpick.so -o app"), &["missing-symbol"])
                .mentions(&["pick", "probe.o"]);
        });
    }
    suite.each("static_fails_as_under_stock", |t| {
        t.objects("main solver");
        t.sh("devrt clang -O2 $NV -static main.o solver.o -o app").exits(1).mentions(&["omp"]);
        assert!(!t.path("app").exists());
    });
    suite.once("output_to_dev_null", |t| {
        t.objects("main solver");
        // Through a link, so that a fault here cannot harm the device node.
        t.ok("ln -s /dev/null sink && devrt clang -O2 $NV main.o solver.o -o sink")
            .warns_of_nothing();
    });
    suite.once("output_folder_is_missing", |t| {
        t.objects("main solver");
        let link = t.sh("devrt clang -O2 $NV main.o solver.o -o absent/app");
        link.exits(1).mentions(&["absent"]).did_not_crash();
    });
}
