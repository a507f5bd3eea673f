//! The run script, on a bundle whose programs, driver and sanitizer are shell scripts.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use xshell::{Shell, cmd};

const FILES: [(&str, &str); 9] = [
    ("libraries/lib/clang19/version", "echo 19"),
    ("programs/tests/sorted.clang19.O2", "echo b; \"${LD_LIBRARY_PATH%%:*}/version\""),
    ("programs/tests/wrong.clang19.O2", "echo unexpected"),
    ("programs/tests/crash.clang22.O0", "exit 3"),
    ("programs/bench/k.clang22.devrt", "echo \"$OMP_TARGET_OFFLOAD with $*\""),
    ("programs/bench/k.clang19.stock", "exit 1"),
    ("host/libcuda.so.1", ""),
    ("host/compute-sanitizer", "echo \"sanitizer $2\"; exit 1"),
    ("run", super::RUN_SCRIPT),
];

#[test]
fn the_script_runs_and_judges_programs() {
    let (sh, folder) = (Shell::new().unwrap(), tempfile::tempdir().unwrap());
    sh.change_dir(folder.path());
    for (name, script) in FILES {
        sh.write_file(name, format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(folder.path().join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    sh.write_file("programs/tests/sorted.stdout", "19\nb\n").unwrap();
    sh.write_file("programs/tests/wrong.stdout", "expected\n").unwrap();
    for part in ["libraries", "programs"] {
        cmd!(sh, "tar -cJf {part}.tar.xz -C {part} .").quiet().run().unwrap();
    }
    let host = folder.path().join("host");
    sh.set_var("LD_LIBRARY_PATH", &host);
    sh.set_var("PATH", format!("{}:{}", host.display(), sh.var("PATH").unwrap()));

    let cases: [(&[&str], i32, &str); 7] = [
        (&["--only", "sorted"], 0, "1 passed, 0 failed"),
        (&["tests"], 1, "unexpected\nFAILED: wrong.clang19.O2\n1 passed, 2 failed"),
        (&[], 1, "2 passed, 2 failed"),
        (&["bench", "small", "quick"], 0, "MANDATORY with small quick"),
        (&["--sanitize=racecheck", "--only", "sorted"], 1, "sanitizer racecheck"),
        (&["--only", "nothing"], 2, "0 passed"),
        (&["--unknown"], 2, ""),
    ];
    for (arguments, status, expected) in cases {
        let output = cmd!(sh, "sh run {arguments...}").ignore_status().output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert_eq!(output.status.code(), Some(status), "{arguments:?}: {output:?}");
        assert!(stdout.contains(expected), "{arguments:?}: {stdout}");
    }
}
