//! `devrt link`: the device link alone, for front ends other than clang's OpenMP.

use crate::harness::{Case, Suite};

pub(crate) fn tests(suite: &mut Suite) {
    suite.each("emits_each_form", |t| {
        front_end(t, "clang");
        t.ok("devrt link kernel.bc helper.bc --arch sm_90 --emit bc -o out.bc");
        t.ok("llvm-nm out.bc").mentions(&[" T fill"]).omits("U helper");
        t.ok("devrt link kernel.bc helper.bc --arch sm_90 --emit ptx -o out.ptx");
        t.ok("cat out.ptx").mentions(&[".target sm_90", ".entry fill", "42"]).omits("call");
        t.ok("$CUDA/bin/ptxas -arch sm_90 out.ptx");
        t.ok("devrt link kernel.bc helper.bc --arch 90 --emit image -o image");
        t.ok("devrt link kernel.bc helper.bc --arch sm_90 -o default && cmp image default");
        t.ok(&format!("llvm-nm {}", t.image("image"))).mentions(&[" T fill"]);
    });
    suite.each("takes_archives", |t| {
        front_end(t, "clang");
        t.ok("llvm-ar rc lib.a helper.bc && devrt link kernel.bc lib.a --arch sm_90 --emit ptx -o out");
        t.ok("cat out").mentions(&[".entry fill", "42"]);
    });
    suite.each("takes_openmp_objects", |t| {
        t.objects("saxpy");
        for runtime in ["", "--runtime $RUNTIME"] {
            t.ok(&format!("devrt link saxpy.o --arch sm_90 {runtime} --emit ptx -o out.ptx"));
            t.ok("grep -v '^ *//' out.ptx")
                .mentions(&["_saxpy_l"])
                .omits("call")
                .omits(".extern .func");
        }
    });
    suite.each("a_library_alone_gets_libdevice", |t| {
        t.write("wave.c", "double __nv_sin(double);\ndouble wave(double x) { return __nv_sin(x); }\n");
        t.write("runtime.toml", "name = 'wave'\nversion = '1.0.0'\nsources = ['wave.c']\n");
        t.ok("test -d $CUDA; devrt build . --arch sm_80,sm_90 --out lib > /dev/null
              devrt link lib/*.bc --arch sm_90 --emit ptx -o - | grep '\\.func\\|fma.rn' | uniq -w4")
            .mentions(&["wave(", "fma.rn.f64"]).omits(".extern");
        t.sh("sed -i s/__nv_sin/__builtin_sin/ wave.c; sed -i 1d wave.c; echo 'flags = [\"-fno-math-errno\"]' >> runtime.toml
              devrt build . --arch sm_90 --out lib")
            .has_code(&["tool-failed"]).mentions(&["`__nv_sin`"]);
    });
    suite.once("host_objects_are_no_input", |t| {
front_end(t, "clang");
        t.ok("gcc -c $F/link/plain.c && devrt link plain.o kernel.bc helper.bc --arch sm_90 -o image");
        t.refused("devrt link plain.o --arch sm_90 -o app", &["missing-image"]).mentions(&["plain.o"]);
    });
    suite.once("an_input_is_not_overwritten", |t| {
        front_end(t, "clang");
        t.sh("devrt link kernel.bc helper.bc --arch sm_90 -o ./helper.bc").has_code(&["usage"]);
        t.ok("llvm-nm helper.bc");
    });
    suite.each("missing_symbol", |t| {
        front_end(t, "clang");
        t.refused("devrt link kernel.bc --arch sm_90 -o app", &["missing-symbol"])
            .mentions(&["helper", "kernel.bc"]);
    });
    suite.each("duplicate_symbol", |t| {
        front_end(t, "clang");
        t.ok("cp helper.bc twin.bc");
        t.refused(
            "devrt link kernel.bc helper.bc twin.bc --arch sm_90 -o app",
            &["duplicate-symbol"],
        )
        .mentions(&["helper.bc", "twin.bc"]);
    });
    suite.once("inputs_of_two_compilers", |t| {
        front_end(t, "clang-19");
        t.ok("mv helper.bc old.bc");
        front_end(t, "clang-22");
        t.refused("devrt link kernel.bc old.bc --arch sm_90 -o app", &["compiler-mismatch"])
            .mentions(&[&t.version(19), &t.version(22)]);
    });
    suite.each("runtime_of_another_compiler", |t| {
        t.objects("saxpy");
        let runtime = format!("$RUNTIME{}/*-sm_90.bc", t.other_major());
        let link = format!("devrt link saxpy.o --arch sm_90 --runtime {runtime} -o app");
        t.refused(&link, &["compiler-mismatch"]).mentions(&[&t.version(19), &t.version(22)]);
    });
}

/// Makes `kernel.bc` and `helper.bc`, which have nothing of OpenMP in them.
fn front_end(t: &Case, clang: &str) {
    t.ok(&format!(
        "test -d $CUDA; {clang} --target=nvptx64-nvidia-cuda -march=sm_90 --cuda-feature=+ptx80 -nogpulib -O2 \
             -emit-llvm -c $F/frontend/kernel.c $F/frontend/helper.c"
    ));
}
