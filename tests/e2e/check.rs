//! `devrt check`, on objects and on finished binaries.

use crate::harness::{Case, Run, Suite};

const LINK: &str = "devrt clang -O2 $NV";
/// Stock clang 19 with Debian's runtime; the target comes next.
const STOCK: &str =
    "clang-19 -O2 -fopenmp -foffload-lto --cuda-path=$CUDA12 -L$OMP19 -I$OMP19/clang/19/include";

pub(crate) fn tests(suite: &mut Suite) {
    suite.each("link::agrees_with_the_linker", |t| {
        t.objects("main solver caller callee unused_function");
        t.ok("ar rc lib.a solver.o unused_function.o");
        t.ok("devrt check main.o lib.a --require sm_90")
            .mentions(&[&t.version(t.major), "passed: no findings"]);
        fails(t, "caller.o", "missing-symbol").mentions(&["caller.o"]);
        fails(t, "main.o solver.o --require sm_80", "missing-target");
        t.sh(&format!("{LINK} -shared caller.o -o app")).exits(1).has_code(&["missing-symbol"]);
    });
    suite.once("link::all_findings_in_one_run", |t| {
        t.objects("main solver pick100 pick200");
        t.objects_by(
            "devrt clang-19 -O2 -fopenmp --offload-arch=sm_90 --cuda-path=$SIM19",
            "saxpy",
        );
        let objects = "main.o solver.o pick100.o pick200.o saxpy.o";
        fails(t, objects, "compiler-mismatch").mentions(&["error[duplicate-symbol]"]);
        fails(t, "solver.o --runtime $UPSTREAM19", "compiler-mismatch");
        t.ok("head -c 900 solver.o > cut.o && clang -c $F/link/plain.c");
        fails(t, "cut.o saxpy.o --clang clang", "damaged-input")
            .mentions(&["error[compiler-mismatch]"]);
        t.sh("devrt check plain.o").exits(2).mentions(&["error[not-checked]"]);
        t.sh("devrt check solver.o --driver 580").exits(2).mentions(&["error[usage]"]);
    });
    suite.each("binary::runs_where_it_was_built_for", |t| {
        t.objects("main solver");
        for flags in ["", "-no-pie", "-fuse-ld=lld"] {
            t.ok(&format!("{LINK} main.o solver.o {flags} -o app && llvm-strip app"));
            t.ok("devrt check app --require sm_90 --driver 580.65.06")
                .mentions(&["passed: no findings"]);
            // Renaming the kernel on the host side alone shows that the stripped entries are read.
            let mut bytes = t.read("app");
            let image = crate::harness::Layout::of(&bytes).image;
            let name =
                memchr::memmem::find_iter(&bytes, b"_solve_l").find(|at| !image.contains(at));
            bytes[name.unwrap() + 1] = b'S';
            t.write("renamed", bytes);
            fails(t, "renamed", "missing-image").mentions(&["_Solve_l", "image for sm_90"]);
        }
        fails(t, "app --require '80, sm_90;sm_100'", "wrong-target").mentions(&[
            "on sm_80",
            "on sm_100",
            "2 errors",
        ]);
        fails(t, "app --driver 470", "driver-too-old");
    });
    suite.once("binary::no_image", |t| {
        t.objects("main solver");
        t.ok("clang -fopenmp $F/link/main.c $F/link/solver.c -o host_only");
        fails(t, "host_only --require sm_90", "missing-image")
            .mentions(&["silently run on the host"]);
        t.ok("clang main.o solver.o -L$OMP -lomp -lomptarget -o unwrapped");
        fails(t, "unwrapped", "missing-image").mentions(&["launches kernels"]);
        t.sh("head -c 3000 unwrapped > cut && devrt check cut")
            .exits(2)
            .mentions(&["damaged-input"]);
    });
    suite.once("binary::partial_link_finished_by_gcc", |t| {
        t.objects("main solver");
        t.ok(&format!("{LINK} -r solver.o -o part.o && gcc main.o part.o -L$OMP -Wl,-rpath,$OMP -lomp -lomptarget -o app"));
        t.ok("devrt check app --require sm_90");
        fails(t, "app --require sm_80", "wrong-target");
    });
    suite.once("binary::stock_links", stock_links);
    suite.once("binary::amd", |t| {
        t.ok(&format!("{STOCK} --offload-arch=gfx90a:xnack+ -nogpulib -lomptarget.devicertl -fPIC -shared $F/link/saxpy.c -o lib.so"));
        t.ok("devrt check lib.so --require gfx90a:xnack+");
        fails(t, "lib.so --require gfx90a,gfx90a:xnack-", "wrong-target").mentions(&["2 errors"]);
        t.sh("devrt check lib.so --write-kernels kernels.toml").exits(2).mentions(&["not a cubin"]);
    });
    suite.once("binary::cuda", |t| {
        t.write("k.ptx", ".version 8.5\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n");
        t.ok("$CUDA12/bin/ptxas -arch sm_80 k.ptx -o k.cubin
              $CUDA12/bin/fatbinary -64 --create k.fatbin --image3=kind=elf,sm=80,file=k.cubin --image3=kind=ptx,sm=80,file=k.ptx
              clang -shared -fPIC $F/link/plain.c -o lib.so && objcopy --add-section .nv_fatbin=k.fatbin lib.so");
        t.ok("devrt check lib.so --require sm_86 --driver 12.2 && devrt check lib.so --require sm_90 --driver 555");
        fails(t, "lib.so --require sm_90 --driver 535", "driver-too-old").mentions(&["PTX 8.5", "up to 8.2"]);
        fails(t, "lib.so --require sm_80 --driver 11.8", "driver-too-old").mentions(&["CUDA 12.9"]);
        fails(t, "lib.so --require sm_75", "wrong-target");
        t.ok("devrt inspect lib.so").mentions(&["CUDA code for sm_80: PTX", "CUDA code for sm_80: cubin"]);
    });
    suite.once("binary::no_target_in_common", |t| {
        t.objects("main solver");
        let library = "devrt clang -O2 -fopenmp --cuda-path=$SIM -fPIC -shared $F/link/saxpy.c -o libsaxpy.so";
        t.ok(&format!("{library} --offload-arch=sm_80 && {LINK} main.o solver.o -Wl,--no-as-needed ./libsaxpy.so -o app"));
        fails(t, "app", "wrong-target").mentions(&["libsaxpy.so has code for sm_80"]);
        t.ok(&format!("{library} --offload-arch=sm_80,sm_90 && devrt check app"));
    });
    suite.once("binary::install_tree", install_tree);
    suite.once("kernels", kernels);
}

/// Checks something that must have a finding with this code.
#[track_caller]
fn fails(t: &Case, arguments: &str, code: &str) -> Run {
    t.sh(&format!("devrt check {arguments}")).exits(1).mentions(&[&format!("error[{code}]: ")])
}

/// Stock clang links each of these without a word.
fn stock_links(t: &Case) {
    t.objects("main");
    t.objects_by(&format!("{STOCK} --offload-arch=sm_90"), "solver");
    t.objects_by(&format!("{STOCK} --offload-arch=sm_80"), "saxpy");
    let link = format!("{STOCK} --offload-arch=sm_90 -shared -Wl,-rpath,$OMP19");
    t.ok(&format!(
        "{link} solver.o -o good.so && devrt check good.so --require sm_90 --driver 525"
    ))
    .mentions(&["no findings"]);
    t.ok(&format!("{link} solver.o saxpy.o -o partial.so"));
    fails(t, "partial.so", "missing-image").mentions(&[
        "image for sm_80",
        "image for sm_90",
        "_saxpy_l",
    ]);

    t.ok(&format!("{link} solver.o -o new_cuda.so --cuda-path=$CUDA13"));
    fails(t, "new_cuda.so", "cuda-mismatch");

    t.ok("clang-19 -O2 $X86 -fPIC -c $F/link/saxpy.c -o old.o && clang -O2 $X86 -fPIC -c $F/link/solver.c -o new.o
          clang $X86 -shared -L$OMP22 old.o new.o -o mixed.so
          clang $X86 -shared -L$OMP22 old.o -o all_old.so
          mkdir old && cp $OMP19/libomptarget.so old
          clang $X86 -shared -Lold -L$OMP22 new.o -o old_library.so
          llvm-strip mixed.so old_library.so");
    fails(t, "mixed.so", "compiler-mismatch").mentions(&["clang 19 or earlier", "_saxpy_l"]);
    fails(t, "all_old.so", "compiler-mismatch");
    fails(t, "old_library.so", "libomptarget-mismatch").mentions(&["libomptarget 19"]);
    t.ok("echo 'int main() {}' | clang -xc - -xnone -Wl,--no-as-needed ./good.so ./all_old.so -o both");
    fails(t, "both", "libomptarget-mismatch").mentions(&["more than one libomptarget"]);

    t.ok(&format!("{link} -fopenmp-target-jit -fPIC $F/link/solver.c -o jit.so"));
    t.ok("devrt check jit.so --require sm_90,sm_120");
    fails(t, "jit.so --require sm_80", "wrong-target");
    t.sh("devrt check jit.so --driver 535").exits(2).mentions(&["is bitcode"]);
}

fn install_tree(t: &Case) {
    t.objects("main solver");
    t.ok(&format!(
        "mkdir -p tree/bin tree/lib tree/share && echo words > tree/share/README && cp /bin/true tree/bin
         {LINK} -shared solver.o -o tree/lib/libsolver.so.1 && ln -s libsolver.so.1 tree/lib/libsolver.so
         ln -s .. tree/lib/loop
         clang main.o -Ltree/lib -lsolver '-Wl,-rpath,$ORIGIN/../lib' -o tree/bin/app"
    ));
    // It imports a function of libomptarget, but launches nothing.
    t.ok("cp $OMP16/libomp.so.5 tree/share/libomp.so.16");
    t.ok("devrt check tree --require sm_90").mentions(&["1 with device code, for sm_90"]);
    fails(t, "tree --require sm_80", "wrong-target")
        .mentions(&["tree/lib/libsolver.so", "1 error"]);
    // The program has no kernels of its own, so the library that it loads decides.
    t.ok("devrt check tree/bin/app --require sm_90");
    fails(t, "tree/bin/app --require sm_80", "wrong-target").mentions(&["libsolver.so"]);
    t.sh("cp tree/bin/app moved && devrt check moved").exits(2).mentions(&["library-not-found"]);
    t.sh("devrt check tree/share --require sm_90").exits(2).mentions(&["error[not-checked]"]);
}

fn kernels(t: &Case) {
    t.ok(&format!("{LINK} -fPIC -shared $F/check/tuned.c -o lib.so && devrt check lib.so --write-kernels kernels.toml"));
    // Another inode and other lines rename every kernel's symbol.
    t.ok(&format!(
        "(echo; cat $F/check/tuned.c) > moved.c && {LINK} -fPIC -shared moved.c -o lib.so"
    ));
    t.ok("devrt check lib.so --kernels kernels.toml")
        .mentions(&["2 kernels compared", "no findings"]);

    t.ok(&format!("{LINK} -fPIC -shared -DWORSE moved.c -o lib.so"));
    let worse = [
        "the kernel in tuned",
        "registers: ",
        "stack and spills: 0 -> ",
        "shared memory: ",
        "now generic",
    ];
    fails(t, "lib.so --kernels kernels.toml", "kernel-regressed").mentions(&worse).omits("steady");
    t.ok(&format!("{LINK} -fPIC -shared -fno-offload-lto moved.c -o lib.so"));
    fails(t, "lib.so --kernels kernels.toml", "kernel-regressed")
        .mentions(&["new calls", "__kmpc_target_init"]);
    t.write(
        "waivers.toml",
        "[[waive]]\ncode = 'kernel-regressed'\nsymbol = '*'\nreason = 'a debug build'\n",
    );
    t.ok("devrt check lib.so --kernels kernels.toml --waivers waivers.toml")
        .mentions(&["waived: a debug build"]);
    t.sh("cp lib.so other.so && devrt check other.so --kernels kernels.toml")
        .exits(2)
        .mentions(&["none was compared"]);
}
