//! `cargo xtask dist`, and devrt as installed from what it makes.
//!
//! One small release serves every test. Packages are installed by the real dpkg into a private
//! root, and resolved by the real apt against a private repository, so the system is not touched.

use std::path::PathBuf;
use std::sync::LazyLock;

use tempfile::TempDir;
use xtask::dist::{self, Options};
use xtask::paths;

use crate::harness::{Case, Suite};

/// Scripts that install under `$FAR`, and the prefix that they fill there.
const INSTALLS: [(&str, &str, &str); 2] = [
    (
        "tarballs",
        "for file in $DIST/*.tar.gz; do tar -xzf $file -C $FAR; done; mv $FAR/* $FAR/moved",
        "moved",
    ),
    ("packages", "install $DIST/*.deb", "usr"),
];

/// The private root has none of the system's packages, so their absence is overlooked.
const DPKG: &str = "mkdir -p $FAR/var/lib/dpkg && PATH=$PATH:/usr/sbin:/sbin \
                    dpkg --root=$FAR --log=dpkg.log --force-not-root --force-depends -i";

const CMAKE_PROJECT: &str = "cmake_minimum_required(VERSION 3.21)
project(app C)
find_package(DevrtDb REQUIRED)
add_executable(app app.c)
target_link_libraries(app PRIVATE DevrtDb::loader)
";

/// Prints the database that has its kernel.
const LOADING_PROGRAM: &str = r#"#include <devrt_db.h>
#include <stdio.h>
int main(void) {
  devrt_db_options options = DEVRT_DB_OPTIONS_INIT;
  options.compile = 0;
  const devrt_db_kernel *kernel =
      devrt_db_get(devrt_db_open(&options), "size=4,exec_op=thread,direction=forward", "sm_90");
  puts(kernel ? kernel->path : devrt_db_error());
  return !kernel;
}
"#;

pub(crate) fn tests(suite: &mut Suite) {
    suite.once("is_reproducible", |t| {
        release(t);
        dist::make(&options(t.path("again"))).unwrap();
        t.ok("diff -r $DIST again");
        // Another checkout gives the same bytes only if this one's path is nowhere in them.
        t.ok("for file in again/*.tar.gz; do tar -xzf $file; done");
        t.sh("grep -rlF $ROOT devrt-*").exits(1);
    });
    suite.once("manifest_and_sums_cover_every_file", |t| {
        release(t);
        let files = t.ok("ls $DIST | grep -v SHA256SUMS").stdout;
        t.ok("cd $DIST && sha256sum --check --strict SHA256SUMS | cut -d: -f1")
            .prints(files.trim());
        let manifest = t.ok("cat $DIST/manifest.json").json();
        let records = manifest["files"].as_array().unwrap();
        assert_eq!(records.len() + 1, files.lines().count());
        for record in records.iter().filter(|r| r["file"].as_str().unwrap().contains("-clang")) {
            // One stamp for the bitcode, and one that also names ptxas for the machine code.
            let stamps = record["stamps"].as_array().unwrap();
            assert_eq!(stamps.iter().filter(|stamp| stamp["ptxas"].is_string()).count(), 1);
            assert_eq!(stamps.len(), 2);
        }
    });
    suite.once("lintian_finds_no_fault", |t| {
        release(t);
        // lintian leaves temporary files.
        t.ok("TMPDIR=$PWD lintian --allow-root --fail-on error,warning $DIST/*.deb");
    });
    suite.once("other_folders_are_not_replaced", |t| {
        t.ok("mkdir precious && touch precious/file");
        assert!(dist::make(&options(t.path("precious"))).is_err());
        assert!(t.path("precious/file").exists());
    });
    baseline(suite);
    installed(suite);
    apt(suite);
}

fn baseline(suite: &mut Suite) {
    suite.once("baseline::same_release", |t| {
        let release = release(t);
        dist::abi_is_covered(&release, &release).unwrap();
    });
    // The old runtime has a function that today's lacks.
    for (name, version, covered) in [("same_version", None, false), ("bumped", Some("0.0.1"), true)]
    {
        suite.once(&format!("baseline::{name}"), move |t| {
            let release = release(t);
            t.write("extra.cpp", "extern \"C\" int __kmpc_since_removed(void) { return 1; }\n");
            let set_version = version.map_or(String::new(), |v| format!("s/^version = .*/version = \"{v}\"/"));
            t.ok(&format!(
                r#"cp -r $ROOT/runtime-src old-src && cp extra.cpp old-src
                   sed -i 's/^sources = \[/&"extra.cpp", /; {set_version}' old-src/runtime.toml
                   devrt install old-src/runtime.toml --clang clang --arch sm_90 --store top/lib/devrt
                   mkdir old && tar -czf old/runtime.tar.gz top
                   echo '{{"files": [{{"file": "runtime.tar.gz", "holds": ["runtime-clang22-sm_90"]}}]}}' \
                       > old/manifest.json"#
            ));
            match dist::abi_is_covered(&t.path("old"), &release) {
                Ok(()) => assert!(covered, "the break was let through"),
                Err(error) => {
                    assert!(!covered && format!("{error:#}").contains("__kmpc_since_removed"), "{error:#}");
                }
            }
        });
    }
}

fn installed(suite: &mut Suite) {
    for (name, install, prefix) in INSTALLS {
        suite.each(&format!("{name}::links_and_refuses"), move |t| {
            t.objects("main solver");
            t.objects_by(&format!("devrt clang-{0} -O2 $NV{0}", t.other_major()), "saxpy");
            let _far = far_away(t, install);
            // This drops the checkout's own binaries from PATH. The toolchains stand in for the
            // system's CUDA and libomp.
            t.export("PATH", &format!("$FAR/{prefix}/bin:${{PATH#*:}}"));
            t.export("DEVRT_TOOLCHAINS", "$ROOT/target/devrt/toolchains");
            t.export("DEVRT_HOME", "$PWD/home");
            let link = "devrt clang -O2 $NV main.o solver.o -o app";
            t.ok(link).warns_of_nothing();
            t.on_gpu("./app").prints("42");
            t.ok("devrt which --clang clang --arch sm_90")
                .mentions(&[&format!("{prefix}/lib/devrt")]);
            t.ok("find home -name entry.json").prints("");
            t.refused(&format!("{link} saxpy.o"), &["compiler-mismatch"]).mentions(&["saxpy.o"]);
        });
        suite.once(&format!("{name}::kernel_loader"), move |t| {
            let _far = far_away(t, install);
            t.write("CMakeLists.txt", CMAKE_PROJECT);
            t.write("app.c", LOADING_PROGRAM);
            t.ok(&format!(
                "CC=clang cmake -G Ninja -B build -DCMAKE_PREFIX_PATH=$FAR/{prefix}
                 cmake --build build && build/app && ldd build/app"
            ))
            .mentions(&[
                &format!("{prefix}/lib/libdevrt_db.so.0"),
                &format!("{prefix}/lib/devrt/fft-sm_90.db"),
            ]);
            t.ok(&format!("$FAR/{prefix}/bin/devrt db list $FAR/{prefix}/lib/devrt"))
                .mentions(&["sm_90"]);
        });
        suite.once(&format!("{name}::manual"), move |t| {
            let far = far_away(t, install);
            crate::manual::check_links(&far.path().join(prefix).join("share/doc/devrt"));
            t.export("SHARE", &format!("$FAR/{prefix}/share"));
            t.ok("zcat -f $SHARE/man/man1/devrt-build.1*").mentions(&[".TH devrt-build", "variant"]);
            t.ok("source $SHARE/bash-completion/completions/devrt
                  COMP_WORDS=(devrt insp) COMP_CWORD=1; set +u; _devrt devrt insp devrt; echo $COMPREPLY")
                .prints("inspect");
        });
    }
    let alone = [
        ("tarball", "tar -xzf $DIST/*-runtime-clang22-sm_90.tar.gz -C $FAR"),
        ("package", "install $DIST/devrt-runtime-clang22-hopper_*.deb"),
    ];
    for (name, install) in alone {
        suite.under(22, &format!("plain_clang_with_a_runtime_{name}"), move |t| {
            let _far = far_away(t, install);
            for flag in ["", "-foffload-lto"] {
                t.ok(&format!(
                    "LIBRARY_PATH=$(echo $FAR/*/lib/devrt/stock/clang22/sm_90) \
                         clang -O2 $NV {flag} $F/link/main.c $F/link/caller.c $F/link/callee.c -o app"
                ));
                t.on_gpu("./app").prints("42");
            }
        });
    }
}

fn apt(suite: &mut Suite) {
    let cases: [(&str, &str, &[&str]); 3] = [
        ("nothing_chosen", "devrt", &["all", "clang19-hopper", "clang22-hopper"]),
        ("no_recommendations", "--no-install-recommends devrt", &["all", "clang22-hopper"]),
        ("one_chosen", "devrt devrt-runtime-clang19-hopper", &["clang19-hopper"]),
    ];
    for (name, request, runtimes) in cases {
        suite.once(&format!("apt::{name}"), move |t| {
            release(t);
            t.ok("mkdir -p repository lists/partial && cp $DIST/*.deb repository
                  (cd repository && dpkg-scanpackages . > Packages)
                  echo \"deb [trusted=yes] file:$PWD/repository ./\" > sources.list");
            let apt = "apt-get -o Dir::Etc::sourcelist=$PWD/sources.list -o Dir::Etc::sourceparts=- \
                       -o Dir::State::lists=$PWD/lists -o Dir::Cache=$PWD -o Debug::NoLocking=true \
                       -o APT::Install-Recommends=true";
            t.ok(&format!(
                "{apt} -qq update
                 {apt} --simulate install {request} | sed -n 's/^Inst devrt-runtime-\\([^ ]*\\).*/\\1/p' | sort"
            ))
            .prints(&runtimes.join("\n"));
        });
    }
}

fn options(out: PathBuf) -> Options {
    let kernels = Some(paths::root().join("fixtures/db/two.csv"));
    Options { arch: Some("sm_90".into()), kernels, baseline: None, out: Some(out) }
}

/// Sets `$DIST` to the release's folder, and returns it.
pub(crate) fn release(t: &Case) -> PathBuf {
    static RELEASE: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| {
        dist::make(&options(paths::output("tests/release"))).map_err(|error| format!("{error:#}"))
    });
    t.ok("test -d $CUDA12 -a -d $CUDA13");
    let folder = RELEASE.clone().unwrap_or_else(|error| panic!("{error}"));
    t.export("DIST", folder.to_str().unwrap());
    folder
}

/// Runs a script that installs into `$FAR`, a folder outside the checkout.
fn far_away(t: &Case, script: &str) -> TempDir {
    release(t);
    let far = TempDir::new().unwrap();
    t.export("FAR", far.path().to_str().unwrap());
    t.ok(&format!("install() {{ {DPKG} \"$@\"; }}; {script}"));
    far
}
