//! `devrt devices`, `native` and `devrt doctor`, against stand-in drivers and a made-up KFD tree.

use crate::harness::{Case, Suite};

const SIMULATED: &str = "DEVRT_CUDA_DRIVERS=$DRIVER/libcuda.so.1";

pub(crate) fn tests(suite: &mut Suite) {
    probe(suite);
    native(suite);
    doctor(suite);
}

/// Hides whatever GPUs the machine really has.
pub(crate) fn start_without_gpus(t: &Case) {
    t.export("DEVRT_CUDA_DRIVERS", "$PWD/absent.so");
    t.export("DEVRT_KFD_TOPOLOGY", "$PWD/kfd");
}

/// The GPUs that `devrt devices` finds under some settings, as `2 sm_90, 1 gfx90a`.
fn gpus(t: &Case, settings: &str) -> String {
    let report = t.ok(&format!("{settings} devrt devices --format json")).json();
    let (cpu, gpus) = report["devices"].as_array().unwrap().split_last().unwrap();
    assert_eq!(cpu["type"], "cpu");
    let words =
        gpus.iter().map(|gpu| format!("{} {}", gpu["count"], gpu["target"].as_str().unwrap()));
    words.collect::<Vec<_>>().join(", ")
}

fn probe(suite: &mut Suite) {
    suite.once("order_and_visibility", |t| {
        start_without_gpus(t);
        t.ok("$F/cluster/make-kfd kfd 110000 90010 90010");
        let node = format!("{SIMULATED} DEVRT_SIM_ARCH=sm_80,sm_90,sm_90,sm_90");
        for (settings, expected) in [
            ("", "3 sm_90, 2 gfx90a, 1 gfx1100, 1 sm_80"),
            ("CUDA_VISIBLE_DEVICES=0", "2 gfx90a, 1 gfx1100, 1 sm_80"),
            ("CUDA_VISIBLE_DEVICES= ROCR_VISIBLE_DEVICES=GPU-0000000000000001", "1 gfx1100"),
            ("CUDA_VISIBLE_DEVICES= ROCR_VISIBLE_DEVICES=2,0 HIP_VISIBLE_DEVICES=0", "1 gfx90a"),
            ("CUDA_VISIBLE_DEVICES=1,2 GPU_DEVICE_ORDINAL=", "2 sm_90"),
        ] {
            assert_eq!(gpus(t, &format!("{node} {settings}")), expected, "{settings}");
        }
        t.ok(&format!("{node} devrt devices --type gpu")).prints("sm_90");
        t.ok(&format!("{node} devrt devices --type cpu")).mentions(&["x86-64"]);
    });
    suite.once("broken_drivers_are_reported_and_passed_over", |t| {
        start_without_gpus(t);
        t.ok("mkdir junk && echo junk > junk/libcuda.so.1");
        let search = "DEVRT_CUDA_DRIVERS= DEVRT_PROBE_TIMEOUT=2 \
                      LD_LIBRARY_PATH=junk:$BROKEN/stub:$BROKEN/crash:$BROKEN/hang:$DRIVER";
        let report = t.ok(&format!("{search} devrt devices --format json")).json();
        let states: Vec<_> =
            report["drivers"].as_array().unwrap().iter().map(|it| &it["state"]).collect();
        assert_eq!(states, ["failed", "failed", "crashed", "hung", "working", "absent"]);
        assert_eq!(report["devices"][0]["target"], "sm_90");
        t.sh("DEVRT_PROBE_TIMEOUT=soon devrt devices").exits(2).has_code(&["usage"]);
    });
}

fn native(suite: &mut Suite) {
    suite.each("native_is_every_gpu", |t| {
        start_without_gpus(t);
        let node = format!("{SIMULATED} DEVRT_SIM_ARCH=sm_80,sm_90,sm_90");
        let compile =
            format!("{node} devrt clang -O2 -fopenmp --cuda-path=$SIM -c $F/link/saxpy.c");
        t.ok(&format!("{compile} --offload-arch=native && devrt inspect saxpy.o"))
            .mentions(&["sm_80", "sm_90"]);
        let by_triple = "-fopenmp-targets=nvptx64-nvidia-cuda -Xopenmp-target -march=native";
        t.ok(&format!("{compile} {by_triple} && devrt inspect saxpy.o"))
            .mentions(&["sm_90"])
            .omits("sm_80");
        t.ok(&format!(
            "{node} devrt link saxpy.o --arch native --cuda-path $SIM --emit ptx -o app.ptx"
        ));
        assert!(t.text("app.ptx").contains(".target sm_90"));
    });
    suite.once("native_is_never_the_cpu", |t| {
        start_without_gpus(t);
        t.objects("saxpy");
        for (node, cause) in [
            ("", "is not installed"),
            (&*format!("{SIMULATED} DEVRT_SIM_ARCH=none"), "has no device"),
            (&*format!("{SIMULATED} CUDA_VISIBLE_DEVICES="), "CUDA_VISIBLE_DEVICES"),
            ("DEVRT_CUDA_DRIVERS=$BROKEN/crash/libcuda.so.1", "SIGSEGV"),
        ] {
            for command in [
                "clang -fopenmp --offload-arch=native $ROOT/examples/pi.c -o app",
                "link saxpy.o --arch native -o app",
                "build $F/cluster/level --arch x86-64,native --out app",
                "install --store app",
                "which",
                "devices --type gpu",
            ] {
                t.refused(&format!("{node} devrt {command}"), &["no-device"]).mentions(&[cause]);
            }
        }
    });
}

fn doctor(suite: &mut Suite) {
    suite.under(19, "doctor_gives_fixes_that_work", |t| {
        start_without_gpus(t);
        t.export("DEVRT_HOME", "$PWD/home");
        t.ok("test -d $CUDA12 -a -d $CUDA13 && $F/cluster/make-kfd kfd 90010");
        // A pip layout with no nvlink, as NVIDIA's wheels for CUDA 12 have.
        t.ok("mkdir -p pip/nvidia/cuda_nvcc/{bin,nvvm} && touch pip/nvidia/cuda_nvcc/bin/ptxas");
        let doctor = format!("{SIMULATED} CONDA_PREFIX=$PWD/pip devrt doctor");
        let report = t.sh(&format!("{doctor} --format json")).exits(1).json();
        let combination = |target: &str, clang: &str, cuda: &str| {
            let compilers = report["compilers"].as_array().unwrap();
            let has = |value: &serde_json::Value, text| value.as_str().unwrap_or("").contains(text);
            let path = &compilers.iter().find(|it| has(&it["version"], clang)).unwrap()["path"];
            let mut all = report["combinations"].as_array().unwrap().iter();
            all.find(|it| it["target"] == target && it["clang"] == *path && has(&it["cuda"], cuda))
                .unwrap()
        };
        assert_eq!(combination("sm_90", "clang 19", "CUDA 12")["works"], true);
        assert_eq!(combination("sm_90", "clang 22", "CUDA 13")["works"], true);
        assert!(report["toolkits"].to_string().contains("cuda_nvcc/bin/nvlink is missing"));

        let fix =
            |found: &serde_json::Value| found["problems"][0]["fix"].as_str().unwrap().to_owned();
        let use_12 = fix(combination("sm_90", "clang 19", "CUDA 13"));
        t.ok(&format!("{use_12}; \"${{CUDA_HOME}}\"/bin/ptxas --version"))
            .mentions(&["release 12"]);
        t.ok(&fix(combination("gfx90a", "clang 19", "")));
        t.ok(&doctor).mentions(&["llvm 19", "every target has a working combination"]);
    });
}
