//! One source, compiled three times with different macros, has three kernels under one name.

use crate::harness::{Case, Suite};

/// A name, the compiler's flags, and a script that links `main.o` and the three objects.
const LINKS: [(&str, &str, &str); 10] = [
    ("objects", "$NV", "$CC main.o float.o double.o int.o -o app"),
    ("debug_information", "$NV -g", "$CC main.o float.o double.o int.o -o app"),
    ("machine_code", "$NV -fno-offload-lto", "$CC main.o float.o double.o int.o -o app"),
    ("host_lto", "$NV -flto=thin -fuse-ld=lld", "$CC main.o float.o double.o int.o -o app"),
    (
        "fat_objects",
        "$NV -flto -ffat-lto-objects -fuse-ld=lld",
        "$CC main.o float.o double.o int.o -o app",
    ),
    ("x86", "$X86", "$CC main.o float.o double.o int.o -o app"),
    ("archive", "$NV", "ar rcs libk.a float.o double.o int.o && $CC main.o -L. -lk libk.a -o app"),
    ("thin_archive", "$NV", "ar rcsT libk.a double.o int.o && $CC main.o float.o libk.a -o app"),
    ("partial_links", "$NV", "$CC -r float.o double.o -o part.o && $CC main.o int.o part.o -o app"),
    (
        "shared_libraries",
        "$NV",
        "$CC -shared float.o -o libf.so && $CC -shared double.o -o libd.so
         $CC main.o int.o -L. -lf -ld -Wl,-rpath,$PWD -o app",
    ),
];

pub(crate) fn tests(suite: &mut Suite) {
    for (name, flags, link) in LINKS {
        suite.each(name, move |t| {
            compile(t, flags);
            t.ok(link);
            if name == "x86" { t.ok("./app") } else { t.on_gpu("./app") }.prints("2.5 2.5 2");
        });
    }
    suite.once("dependencies_name_the_originals", |t| {
        compile(t, "$NV");
        t.ok("devrt check main.o float.o double.o int.o
              $CC main.o float.o double.o int.o -Wl,--dependency-file=app.d -o app && cat app.d")
            .mentions(&[" double.o"])
            .omits("copy0");
    });
    suite.once("an_archive_keeps_its_name", |t| {
        compile(t, "$NV");
        t.ok("ar rcs libk.a float.o double.o int.o
              $CC -shared main.o libk.a -Wl,--exclude-libs,libk.a -o lib.so && nm -D lib.so")
            .mentions(&["main"])
            .omits("of_");
    });
    suite.each("joined_by_ld_they_must_be_equal", |t| {
        compile(t, "$NV");
        t.ok("ld -r float.o double.o -o mixed.o");
        t.refused("$CC main.o mixed.o int.o -o app", &["duplicate-symbol"])
            .mentions(&["mixed.o has two different kernels"]);
        t.ok("$CC -DTYPE=double -DNAME=of_float -c $F/link/homonym.c -o float.o
              ld -r float.o double.o -o equal.o && $CC main.o equal.o int.o -o app");
        t.on_gpu("./app").prints("2.5 2.5 2");
    });
    suite.once("behind_a_script_they_are_refused", |t| {
        compile(t, "$NV");
        t.write("both.ld", "INPUT(double.o int.o)");
        t.refused("$CC main.o float.o both.ld -o app", &["duplicate-symbol"])
            .mentions(&["float.o and", "int.o"]);
    });
}

fn compile(t: &Case, flags: &str) {
    t.export("CC", &format!("devrt clang -O2 -fPIC {flags} -Qunused-arguments"));
    t.ok("clang -c $F/link/homonyms_main.c -o main.o
          for type in float double int; do
              $CC -DTYPE=$type -DNAME=of_$type -c $F/link/homonym.c -o $type.o
          done");
}
