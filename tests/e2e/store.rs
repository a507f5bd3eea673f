//! `devrt install`, `list`, `remove` and `which`, and what a link takes from the stores.

use crate::harness::{Case, Suite};

const LINK: &str = "devrt clang -O2 $NV main.o solver.o -o app";
const LEVEL: &str = "devrt which level --arch x86-64-v2";

pub(crate) fn tests(suite: &mut Suite) {
    keeping(suite);
    selection(suite);
    runtimes(suite);
}

fn own_home(t: &Case) {
    t.export("DEVRT_HOME", "$PWD/home");
}

/// The folder that a `devrt which` command chooses, relative to the test's, and why the others
/// lost.
fn which(t: &Case, command: &str) -> (String, Vec<String>) {
    let selection = &t.ok(&format!("{command} --format json")).json()["selections"][0];
    let text = |value: &serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    let losers = selection["losers"].as_array().unwrap().iter();
    let mut reasons: Vec<String> = losers.map(|loser| text(&loser["reason"])).collect();
    reasons.sort();
    let here = t.path("").display().to_string();
    (text(&selection["chosen"]["path"]).replace(&here, ""), reasons)
}

/// Installs the library `level` as another version, which returns `value` at every level.
fn install_version(t: &Case, version: &str, value: u32) -> String {
    t.ok(&format!(
        "mkdir -p source && echo 'int built_for(void) {{ return {value}; }}' > source/level.c
         sed s/1.0.0/{version}/ $F/cluster/level/runtime.toml > source/runtime.toml
         devrt install source --arch x86-64-v2"
    ))
    .stdout
}

fn keeping(suite: &mut Suite) {
    suite.once("remove_takes_only_the_version_named", |t| {
        own_home(t);
        install_version(t, "1.0.0", 1);
        install_version(t, "1.4.0", 2);
        t.ok("devrt remove level@1.0 > /dev/null && devrt list")
            .mentions(&["1.4.0"])
            .omits("1.0.0");
    });
    suite.once("typing_mistakes_are_not_passed_over", |t| {
        t.sh("devrt list --store absent").exits(2).mentions(&["absent"]);
        t.sh("devrt which --clang 22 --arch sm_90 --variant debgu")
            .exits(1)
            .mentions(&["only debug"]);
        t.sh("CUDA_HOME=absent devrt doctor --arch x86-64").exits(1).mentions(&["unset CUDA_HOME"]);
    });
    suite.once("installs_add_up_and_remove_prunes", |t| {
        own_home(t);
        t.ok("devrt install $LEVELS19 && devrt install $LEVELS22 --arch x86-64-v3");
        t.ok("devrt install $F/cluster/level --clang clang-19 --arch x86-64")
            .mentions(&["present"]);
        install_version(t, "2.0.0", 7);
        let matrix =
            "devrt list --store home | tail -n +2 | awk '{ $1 = $3 = $5 = \"\"; print }' | xargs";
        let (old, new, own) = (t.version(19), t.version(22), t.version(t.major));
        t.ok(matrix).prints(&format!(
            "1.0.0 {old} x86-64 x86-64-v2 x86-64-v4 1.0.0 {new} x86-64-v2 2.0.0 {own} x86-64-v2"
        ));
        t.sh("devrt remove").exits(2).has_code(&["usage"]);
        t.ok("devrt remove --all --dry-run | wc -l").prints("5");
        t.ok("devrt remove level@2 && devrt remove --clang 19 --arch x86-64,x86-64-v2");
        t.ok(matrix).prints(&format!("1.0.0 {old} x86-64-v4 1.0.0 {new} x86-64-v2"));
        t.ok("devrt remove --all > /dev/null && ls -A home/runtimes").prints("");
    });
    suite.once("a_later_format_is_left_alone", |t| {
        own_home(t);
        t.ok(r#"devrt install $LEVELS && mkdir home/runtimes/{later,broken}
                echo '{"format": 2}' > home/runtimes/later/entry.json
                echo '{"format": 1' > home/runtimes/broken/entry.json"#);
        t.ok(LEVEL).mentions(&["chosen", "needs a newer devrt", "is not valid"]);
        t.ok("devrt remove --stale")
            .mentions(&["runtimes/broken"])
            .omits("later\n")
            .omits("level-");
    });
    suite.once("what_cannot_be_installed_leaves_no_trace", |t| {
        t.ok("mkdir empty && head -c 900 $LEVELS/*-v2.bc > cut.bc");
        t.ok("clang -c -emit-llvm --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib $F/cluster/level/level.c");
        for (arguments, code) in [
            ("empty", "missing-runtime"),
            ("cut.bc", "damaged-input"),
            ("$LEVELS --arch x86-64,sm_90", "wrong-target"),
            ("level.bc", "unsupported-option"),
            ("$OMP16 --arch sm_80", "compiler-mismatch"),
        ] {
            t.refused(&format!("devrt install {arguments} --store app"), &[code]);
        }
    });
}

fn selection(suite: &mut Suite) {
    suite.once("search_order", |t| {
        t.export("DEVRT_HOME", "$PWD/home");
        t.export("DEVRT_PATH", "$PWD/first:$PWD/second");
        t.ok("mkdir -p prefix/bin && cp $(command -v devrt) prefix/bin");
        t.ok("for store in home first second prefix/lib/devrt; do devrt install $LEVELS --store $store; done");
        t.ok("mv prefix moved");
        for store in ["home", "first", "second", "moved/lib/devrt"] {
            assert!(which(t, &format!("moved/bin/{LEVEL}")).0.starts_with(store));
            // The baseline stays, and loses to the exact level of a later store.
            t.ok(&format!("devrt remove --store {store} --arch x86-64-v2"));
        }
        let (chosen, _) = which(t, &format!("moved/bin/{LEVEL}"));
        assert!(chosen.starts_with("home") && !chosen.contains("x86-64-v"), "{chosen}");
    });
    suite.once("by_stamp_and_version_and_never_by_name", |t| {
        own_home(t);
        t.ok(&format!("devrt install $LEVELS && devrt install $LEVELS{} --arch x86-64", t.other_major()));
        t.ok("cd home/runtimes && mv *-v2-* a && mv *-v4-* level-1.0.0-x86-64-v2 && mv a level-9.0.0-sm_90");
        install_version(t, "2.0.0", 7);
        let (chosen, reasons) = which(t, "devrt which 'level@<2' --arch x86-64-v2");
        assert_eq!(chosen, "home/runtimes/level-9.0.0-sm_90");
        assert_eq!(reasons, ["compiler", "outranked", "target", "version"]);
        t.ok(LEVEL).mentions(&["chosen  level 2.0.0", "the chosen one has a later version"]);

        let clang = "devrt clang -O2 -fopenmp --offload-arch=x86-64-v2";
        t.ok(&format!("{clang} -c $F/cluster/ask.c"));
        let run = |query: &str| format!("DEVRT_LIBRARIES='{query}' {clang} ask.o -o app && ./app");
        t.ok(&run("level@^1")).prints("2");
        t.ok(&run("level")).prints("7");
        // Edited and installed under the same version, and then changed back.
        for (value, outcome) in [(8, "installed"), (7, "present")] {
            assert!(install_version(t, "2.0.0", value).starts_with(outcome));
            t.ok(&run("level")).prints(&value.to_string());
        }
        t.refused(&run("level@3"), &["missing-library"]).mentions(&["level@=3", "2.0.0"]);
        t.refused(&run("absent"), &["missing-library"]);
    });
    suite.once("among_a_thousand_variants", |t| {
        own_home(t);
        t.ok("devrt install $LEVELS --arch x86-64-v2");
        let (folder, _) = which(t, LEVEL);
        let record = t.text(&format!("{folder}/entry.json"));
        // They have no code, so that reading more than their records would show.
        for patch in 0..999 {
            std::fs::create_dir(t.path(&format!("home/runtimes/{patch}"))).unwrap();
            let older = record.replace("\"1.0.0\"", &format!("\"0.9.{patch}\""));
            t.write(&format!("home/runtimes/{patch}/entry.json"), older);
        }
        assert_eq!(which(t, LEVEL), (folder, vec!["outranked".to_owned(); 999]));
    });
}

fn runtimes(suite: &mut Suite) {
    const WHICH: &str = "devrt which --arch sm_90 --cuda-path $SIM";
    suite.once("an_automatic_build_is_the_last_resort", |t| {
        t.objects("main solver");
        t.ok(&format!("{LINK} && cp app first"));
        let (built, _) = which(t, WHICH);
        t.ok(&format!("mkdir -p home/runtimes && cp -r {built} home/runtimes/built"));
        own_home(t);
        t.export("DEVRT_CACHE_DIR", "$PWD/cache");
        t.ok(&format!("{WHICH} && {LINK} && ls home/runtimes | wc -l"))
            .mentions(&["found", "\n1\n"]);
        // The same release of ptxas, but another program.
        assert_eq!(which(t, "devrt which --arch sm_90 --cuda-path $CUDA").1, ["settings"]);

        t.ok(r#"sed -i 's/"sources": "/&0/' home/runtimes/built/entry.json"#);
        assert_eq!(which(t, WHICH), (String::new(), vec!["stale".to_owned()]));
        t.ok(&format!("{LINK} && cmp first app && devrt list")).mentions(&["stale", "automatic"]);

        t.ok("devrt install $RUNTIME --store site");
        assert!(which(t, &format!("DEVRT_PATH=site {WHICH}")).0.starts_with("site"));
        let debug = format!("DEVRT_PATH=site {WHICH} --variant debug");
        t.ok(&debug).mentions(&["a link builds"]);
        t.ok("devrt remove --stale && devrt list").mentions(&["/built", "automatic"]);
    });
    suite.once("a_changed_file_is_never_linked", |t| {
        t.objects("main solver");
        own_home(t);
        t.ok("devrt install $RUNTIME --arch sm_90 && devrt install $RUNTIME --store site");
        let (folder, _) = which(t, WHICH);
        // It is still sound bitcode with the right stamp.
        t.ok(&format!(
            "cd {folder} && llvm-dis openmp.bc -o - | llvm-as -o new && mv new openmp.bc"
        ));
        t.ok(&format!("DEVRT_PATH=site {LINK} -Wl,--dependency-file=app.d"))
            .mentions(&["warning[damaged-entry]", "openmp.bc no longer matches its hash"]);
        t.ok("cat app.d").mentions(&["site/runtimes"]).omits("home/runtimes");
        t.on_gpu("./app").prints("42");
        t.refused(&format!("DEVRT_RUNTIME={folder} {LINK}"), &["damaged-input"])
            .mentions(&["hash"]);
        t.sh("devrt doctor --arch x86-64").exits(1).mentions(&["devrt remove --stale --store"]);
        t.ok("devrt install $RUNTIME --arch sm_90").mentions(&["repaired"]);
        t.ok(LINK).warns_of_nothing();
    });
    suite.under(22, "an_archive_from_a_later_ptxas_is_left", |t| {
        const OLD: &str = "devrt clang -O2 $NV19 -fno-offload-lto";
        t.objects_by(OLD, "main solver");
        own_home(t);
        t.ok("devrt install $RUNTIME && devrt which --arch sm_90 --cuda-path $SIM19")
            .mentions(&["its bitcode only", "ptxas 13"]);
        let link = format!("{OLD} main.o solver.o -o app");
        t.ok(&link);
        t.on_gpu("./app").prints("42");
        t.ok("cp $RUNTIME/*-sm_90.a alone.a");
        t.refused(&format!("DEVRT_RUNTIME=alone.a {link}"), &["cuda-mismatch"])
            .mentions(&["alone.a"]);
    });
    suite.under(19, "an_adopted_runtime_links_and_runs", |t| {
        t.objects("main solver");
        own_home(t);
        t.ok("devrt install $OMP19/libomptarget.devicertl.a --arch sm_90 --name debian --version 1.2.3");
        t.ok(&format!("{LINK} && devrt inspect app")).mentions(&["debian 1.2.3 for sm_90"]);
        t.on_gpu("./app").prints("42");
        t.ok("devrt install $RUNTIME");
        assert!(which(t, WHICH).0.contains("openmp-"));
        assert!(which(t, &format!("DEVRT_RUNTIME=debian@1 {WHICH}")).0.contains("debian-"));
        t.refused(&format!("DEVRT_RUNTIME=debian@2 {LINK}"), &["missing-runtime"]).mentions(&["1.2.3"]);
    });
}
