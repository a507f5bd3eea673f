//! Programs whose meaning depends on the link: each kernel is compiled apart, yet globals,
//! functions and vtables must keep one identity.
//!
//! Each folder of `fixtures/language` is a program that exits 0 when it is right.

use xtask::paths;

use crate::harness::Suite;

const WAYS: [(&str, &str); 4] = [
    ("O0", "-O0 $NV"),
    ("O2", "-O2 $NV"),
    ("machine_code", "-O2 $NV -fno-offload-lto"),
    ("x86", "-O2 $X86"),
];

pub(crate) fn tests(suite: &mut Suite) {
    for folder in paths::entries(&paths::root().join("fixtures/language")) {
        let name = folder.file_name().unwrap().to_string_lossy().into_owned();
        for (way, flags) in WAYS {
            // Clang itself cannot compile an alias of a weak function to machine code.
            if (name.as_str(), way) == ("aliases", "machine_code") {
                continue;
            }
            let build = format!("devrt clang++ {flags} $F/language/{name}/*.cpp -o app");
            // Clang 19 sometimes makes machine code whose constructors cannot run. That must be
            // refused.
            let may_be_faulty = (name.as_str(), way) == ("constructors", "machine_code");
            suite.each(&format!("{name}::{way}"), move |t| {
                let built = t.sh(&build);
                if may_be_faulty && t.major == 19 && built.status != Some(0) {
                    built.has_code(&["missing-image"]).mentions(&["cannot start them"]);
                    return;
                }
                built.exits(0);
                if way == "x86" {
                    t.ok("./app")
                } else {
                    t.on_gpu("./app")
                };
            });
        }
    }
    for name in ["memory_spaces", "function_pointers"] {
        suite.once(&format!("{name}::mixed"), move |t| {
            t.ok(&format!(
                "devrt clang++ -O2 $NV -fno-offload-lto -c $F/language/{name}/other.cpp
                 devrt clang++ -O2 $NV $F/language/{name}/main.cpp other.o -o app"
            ));
            t.on_gpu("./app");
        });
    }
}
