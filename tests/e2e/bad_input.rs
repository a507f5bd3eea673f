//! Truncated and damaged files are named, and never crash the link.

use crate::harness::{Case, Layout, Suite};

const LINK: &str = "devrt clang -O2 $NV main.o solver.o -o app";

/// Spoils an object, given the place of its offload container and of the image inside that.
type Damage = fn(&mut Vec<u8>, &Layout);

const DAMAGES: [(&str, Damage); 9] = [
    ("truncated_object", |bytes, _| bytes.truncate(bytes.len() / 2)),
    ("truncated_elf_header", |bytes, _| bytes.truncate(30)),
    ("container_magic", |bytes, at| bytes[at.container] ^= 0xff),
    ("container_version", |bytes, at| bytes[at.container + 4] = 99),
    ("container_size", |bytes, at| bytes[at.container + 8..][..8].fill(0xff)),
    ("entry_offset", |bytes, at| bytes[at.container + 16..][..8].fill(0xff)),
    ("image_size", |bytes, at| bytes[at.image_size..][..4].fill(0x7f)),
    ("bitcode_magic", |bytes, at| bytes[at.image.start] ^= 0xff),
    ("bitcode_body", |bytes, at| bytes[at.image.start + 200..at.image.end].fill(0x55)),
];

pub(crate) fn tests(suite: &mut Suite) {
    for (name, damage) in DAMAGES {
        suite.each(name, move |t| {
            t.objects("main solver");
            spoil(t, damage);
            t.refused(LINK, &["damaged-input"]).mentions(&["solver.o"]);
        });
    }
    for (name, length) in [("inside_the_header", 20), ("inside_the_image", 1000)] {
        suite.each(&format!("section_cut_{name}"), move |t| {
            t.objects("main solver");
            t.ok(&format!(
                "llvm-objcopy --dump-section .llvm.offloading=section solver.o
                 truncate -s {length} section
                 llvm-objcopy --update-section .llvm.offloading=section solver.o"
            ));
            t.refused(LINK, &["damaged-input"]).mentions(&["solver.o"]);
        });
    }
    for (name, edit) in
        [("emptied", "--update-section .llvm.offloading=empty"), ("removed", "-R .llvm.offloading")]
    {
        suite.each(&format!("section_{name}"), move |t| {
            t.objects("main solver");
            t.ok(&format!("touch empty && llvm-objcopy {edit} solver.o"));
            t.refused(LINK, &["missing-image"]).mentions(&["solver.o"]);
        });
    }
    suite.each("damaged_cubin", |t| {
        t.objects("main");
        t.objects_by("devrt clang -O2 $NV -fno-offload-lto", "solver");
        spoil(t, |bytes, at| bytes[at.image.start + 40..][..8].fill(0x7f));
        t.refused(LINK, &["damaged-input"]).mentions(&["solver.o"]);
    });
    archives(suite);
    for extension in ["bc", "a"] {
        suite.once(&format!("truncated_runtime::{extension}"), move |t| {
            t.objects("main solver");
            t.ok(&format!("head -c 3000 $RUNTIME/*-sm_90.{extension} > cut.{extension}"));
            t.refused(&format!("DEVRT_RUNTIME=cut.{extension} {LINK}"), &["damaged-input"])
                .mentions(&[&format!("cut.{extension}")]);
        });
    }
    // LLVM's reader aborts on some of these, and accepts others that the optimizer then trips on.
    suite.each("random_damage", |t| {
        t.objects("saxpy");
        let whole = t.read("saxpy.o");
        let layout = Layout::of(&whole);
        let mut random = fastrand::Rng::with_seed(u64::from(t.major));
        for _ in 0..16 {
            let mut bytes = whole.clone();
            bytes[random.usize(layout.container..layout.image.end)] ^= random.u8(1..);
            t.write("saxpy.o", bytes);
            let run = t.sh("devrt clang -O2 $NV -shared saxpy.o -o app").did_not_crash();
            assert_eq!(t.path("app").exists(), run.status == Some(0));
            if run.status != Some(0) {
                run.exits(1).mentions(&["error["]);
            }
        }
    });
}

fn archives(suite: &mut Suite) {
    const LINK: &str = "devrt clang -O2 $NV main.o lib.a -o app";
    suite.each("damaged_member", |t| {
        t.objects("main solver");
        spoil(t, |bytes, at| bytes[at.container + 4] = 99);
        t.ok("ar rc lib.a solver.o");
        t.refused(LINK, &["damaged-input"]).mentions(&["lib.a(solver.o)"]);
    });
    suite.once("truncated_archive", |t| {
        t.objects("main solver");
        t.ok("ar rc lib.a solver.o && truncate -s -2000 lib.a");
        t.refused(LINK, &["damaged-input"]).mentions(&["lib.a"]);
    });
    suite.once("thin_archive_lacks_a_member", |t| {
        t.objects("main solver");
        t.ok("ar rcT lib.a solver.o && rm solver.o");
        t.refused(LINK, &["damaged-input"]).mentions(&["lib.a", "solver.o"]);
    });
    suite.each("empty_files_are_accepted", |t| {
        t.objects("main solver");
        t.ok("ar rc empty.a && touch zero.a zero.o");
        t.ok("devrt clang -O2 $NV main.o empty.a zero.a zero.o solver.o -o app");
        t.on_gpu("./app").prints("42");
    });
}

fn spoil(t: &Case, damage: Damage) {
    let mut bytes = t.read("solver.o");
    let layout = Layout::of(&bytes);
    damage(&mut bytes, &layout);
    t.write("solver.o", bytes);
}
