//! The meaning of single instructions, at their edges.

use super::{Machine, Settings, kernel, run};

/// Runs each case in one thread, and compares `%r0`, or `%d0` if the case sets that.
#[track_caller]
fn check(cases: &[(&str, u64)]) {
    for &(code, expected) in cases {
        let store = if code.contains("%d0") { "b64 [%out], %d0" } else { "b32 [%out], %r0" };
        let actual = run(kernel("", &format!("{code}; st.{store};")), 1)[0];
        assert_eq!(actual, expected, "{code}: {actual:#x}, not {expected:#x}");
    }
}

#[test]
fn literals_and_comments() {
    check(&[
        ("mov.f32 %r0, 2.5e-1", 0x3e80_0000),
        ("mov.f32 %r0, -2E+0", 0xc000_0000),
        ("mov.b32 %r0, 010", 8),
        ("mov.b32 %r0, 1 /*/ 2 */", 1),
    ]);
}

#[test]
fn integer_arithmetic() {
    check(&[
        ("sub.s32 %r0, 1, 2", 0xffff_ffff),
        ("add.sat.s32 %r0, 0x7fffffff, 5", 0x7fff_ffff),
        ("add.s16x2 %r0, 0x0001ffff, 0x00010001", 0x0002_0000),
        ("mul.hi.s32 %r0, -2, 0x40000000", 0xffff_ffff),
        ("mul.hi.u64 %d0, -1, -1", 0xffff_ffff_ffff_fffe),
        ("mul.hi.s64 %d0, -1, -1", 0),
        ("mov.b32 %r1, -1; mul.wide.u32 %d0, %r1, 2", 0x1_ffff_fffe),
        ("mov.b32 %r1, 0xffffffff; mad.wide.s32 %d0, %r1, 2, 10", 8),
        ("mul24.hi.u32 %r0, 0x1800000, 0x100", 0x8000),
        ("div.s32 %r0, -7, 2", 0xffff_fffd),
        ("rem.s32 %r0, -7, 2", 0xffff_ffff),
        ("div.u32 %r0, -7, 2", 0x7fff_fffc),
        ("div.s64 %d0, 0x8000000000000000, -1", 1 << 63),
        ("min.s32 %r0, -1, 1", 0xffff_ffff),
        ("min.u32 %r0, -1, 1", 1),
        ("abs.s32 %r0, 0xfffffffb", 5),
        ("sad.s32 %r0, -2, 3, 10", 15),
        ("dp4a.u32.s32 %r0, 0x01020304, 0x010101ff, 100", 102),
    ]);
}

#[test]
fn bits_above_a_type_are_ignored() {
    check(&[
        ("add.u32 %r1, 0xffffffff, 1; setp.eq.u32 %p0, %r1, 0; selp.b32 %r0, 7, 8, %p0", 7),
        ("add.u32 %r1, 0xffffffff, 3; shr.u32 %r0, %r1, 1", 1),
        ("add.u32 %r1, 0xffffffff, 3; cvt.u64.u32 %d0, %r1", 2),
        ("add.u32 %r1, 0xffffffff, 3; shl.b32 %r0, 1, %r1", 4),
        ("mov.pred %p0, -1; not.pred %p0, %p0; selp.b32 %r0, 7, 8, %p0", 8),
    ]);
}

#[test]
fn carries() {
    check(&[
        ("add.cc.u64 %d1, -1, 1; addc.cc.u64 %d1, -1, 0; addc.u64 %d0, 5, 0", 6),
        ("add.cc.u32 %r1, 1, 1; addc.u32 %r0, 5, 0", 5),
        ("sub.cc.u32 %r1, 0, 1; subc.cc.u32 %r1, 0, 0; subc.u32 %r0, 5, 0", 4),
        ("mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0", 0xffff_ffff),
    ]);
}

#[test]
fn bit_manipulation() {
    check(&[
        ("shl.b32 %r0, 1, 32", 0),
        ("shl.b64 %d0, 1, 200", 0),
        ("shr.s32 %r0, 0x80000000, 200", 0xffff_ffff),
        ("shr.u64 %d0, -1, 64", 0),
        ("clz.b32 %r0, 0", 32),
        ("popc.b32 %r0, -1", 32),
        ("brev.b32 %r0, 3", 0xc000_0000),
        ("bfind.u32 %r0, 0", 0xffff_ffff),
        ("bfind.s32 %r0, -3", 1),
        ("bfind.shiftamt.u32 %r0, 0x10", 27),
        ("bfe.u32 %r0, 0xabcd, 4, 8", 0xbc),
        ("bfe.s32 %r0, 0xabcd, 4, 8", 0xffff_ffbc),
        ("bfe.s32 %r0, 0x80000000, 40, 4", 0xffff_ffff),
        ("bfe.u32 %r0, 0xf0000000, 28, 8", 0xf),
        ("bfi.b32 %r0, 0x12, 0xffffffff, 8, 8", 0xffff_12ff),
        ("shf.l.wrap.b32 %r0, 0x80000000, 1, 33", 3),
        ("shf.r.clamp.b32 %r0, 5, 9, 40", 9),
        ("prmt.b32 %r0, 0x33221180, 0x77665544, 0x7180U", 0x7711_ff80),
        ("prmt.b32.f4e %r0, 0x33221100, 0x77665544, 1", 0x4433_2211),
        ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a", 0x1a),
        ("szext.wrap.s32 %r0, 0x80, 8", 0xffff_ff80),
        ("bmsk.clamp.b32 %r0, 4, 40", 0xffff_fff0),
        ("mov.b32 %r1, -2; mov.b64 %d0, {%r1, 1}", 0x1_ffff_fffe),
        ("mov.b64 {_, %r0}, 0x1234500000000", 0x12345),
        ("{ .reg .b128 q; mov.b128 q, {1, 2}; mov.b128 {%d1, %d0}, q; }", 2),
    ]);
}

#[test]
fn rounding_modes() {
    check(&[
        ("add.rn.f32 %r0, 0f3F800000, 0f00000001", 0x3f80_0000),
        ("add.rp.f32 %r0, 0f3F800000, 0f00000001", 0x3f80_0001),
        ("add.rp.ftz.f32 %r0, 0f3F800000, 0f00000001", 0x3f80_0000),
        ("sub.rz.f64 %d0, 1.0, 0d0000000000000001", 0x3fef_ffff_ffff_ffff),
        ("sub.rm.f32 %r0, 1.0, 1.0", 0x8000_0000),
        ("mul.rz.f32 %r0, 0f7F000000, 4.0", 0x7f7f_ffff),
        ("div.rz.f32 %r0, 1.0, 3.0", 0x3eaa_aaaa),
        ("rcp.rn.f32 %r0, 3.0", 0x3eaa_aaab),
        ("sqrt.rz.f64 %d0, 2.0", 0x3ff6_a09e_667f_3bcc),
        ("sqrt.rp.f64 %d0, 2.0", 0x3ff6_a09e_667f_3bcd),
        ("sqrt.rp.f32 %r0, 2.0", 0x3fb5_04f4),
        ("sqrt.rp.f32 %r0, 4.0", 0x4000_0000),
        ("fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002", 0x2880_0000),
        ("rcp.approx.ftz.f64 %d0, 3.0", 0x3fd5_5555_0000_0000),
    ]);
}

#[test]
fn special_floats() {
    check(&[
        ("min.f32 %r0, 0f7FC00000, 1.0", 0x3f80_0000),
        ("min.NaN.f32 %r0, 0f7FC00000, 1.0", 0x7fff_ffff),
        ("min.f32 %r0, 0f00000000, 0f80000000", 0x8000_0000),
        ("max.f32 %r0, 1.0, 4.0, 2.0", 0x4080_0000),
        ("fma.rn.f32.f16 %r0, 0x4000, 0x4200, 2.0", 0x4100_0000),
        ("add.sat.f32 %r0, 1.0, 1.0", 0x3f80_0000),
        ("copysign.f32 %r0, -1.0, 2.0", 0xc000_0000),
        ("ex2.approx.f32 %r0, 3.0", 0x4100_0000),
        ("fma.rn.f16x2 %r0, 0x40003c00, 0x40004000, 0x3c003c00", 0x4500_4200),
        ("add.rn.f32x2 %d0, 0x3f80000040000000, 0x3f80000040000000", 0x4000_0000_4080_0000),
        ("setp.ne.f32 %p0, 0f7FC00000, 1.0; selp.b32 %r0, 1, 0, %p0", 0),
        ("setp.neu.f32 %p0, 0f7FC00000, 1.0; selp.b32 %r0, 1, 0, %p0", 1),
        ("setp.lt.f16x2 %p0|%p1, 0x00003c00, 0x3c000000; selp.b32 %r0, 1, 0, %p1", 1),
        ("mov.pred %p2, 0; setp.lt.and.s32 %p0|%p1, 2, 1, !%p2; selp.b32 %r0, 1, 0, %p1", 1),
        ("set.lt.f32.s32 %r0, -1, 1", 0x3f80_0000),
        ("testp.subnormal.f32 %p0, 0f00000001; selp.b32 %r0, 1, 0, %p0", 1),
    ]);
}

#[test]
fn conversions() {
    check(&[
        ("cvt.s32.s8 %r0, 0x180", 0xffff_ff80),
        ("cvt.u16.s8 %r0, 0x80", 0xff80),
        ("cvt.sat.u8.s32 %r0, -5", 0),
        ("cvt.rni.s32.f32 %r0, 2.5", 2),
        ("cvt.rmi.s32.f64 %r0, -0.5", 0xffff_ffff),
        ("cvt.rzi.u32.f64 %r0, 1e30", 0xffff_ffff),
        ("cvt.rzi.s32.f32 %r0, 0f7FC00000", 0),
        ("cvt.rzi.s64.f32 %d0, 0f7FC00000", 1 << 63),
        ("cvt.rpi.f32.f32 %r0, 1.25", 0x4000_0000),
        ("cvt.rz.f32.u64 %r0, -1", 0x5f7f_ffff),
        ("cvt.rn.f32.s64 %r0, 0x4000004000000001", 0x5e80_0001),
        ("cvt.rz.f32.f64 %r0, 0.1", 0x3dcc_cccc),
        ("cvt.rn.f16x2.f32 %r0, 1.0, 2.0", 0x3c00_4000),
        ("cvt.f32.f16 %r0, 0x0001", 0x3380_0000),
        ("cvt.rn.bf16.f32 %h0, 0f3F818000; cvt.u32.u16 %r0, %h0", 0x3f82),
    ]);
}

#[test]
fn memory_and_atomics() {
    check(&[
        ("st.u8 [%out+8], 0x80; ld.s8 %r0, [%out+8]", 0xffff_ff80),
        ("st.v4.b16 [%out+8], {1, 2, 3, 4}; ld.global.nc.u64 %d0, [%out+8]", 0x4_0003_0002_0001),
        ("st.v2.b64 [%out+16], {1, 2}; add.s64 %d1, %out, 32; ld.v2.b64 {%d1, %d0}, [%d1+-16]", 2),
        (
            "atom.add.f64 %d1, [%out+8], 1.0; atom.acq_rel.gpu.exch.b64 %d0, [%out+8], 0",
            0x3ff << 52,
        ),
        (
            "atom.cas.b32 %r1, [%out+8], 1, 5; atom.cas.b32 %r1, [%out+8], 0, 6; ld.b32 %r0, [%out+8]",
            6,
        ),
        ("red.min.s32 [%out+8], -3; red.max.u32 [%out+8], 4; ld.b32 %r0, [%out+8]", 0xffff_fffd),
        ("red.dec.u32 [%out+8], 9; red.inc.u32 [%out+8], 10; ld.b32 %r0, [%out+8]", 10),
        (
            "{ .reg .b128 a, b; mov.b128 a, {0, 0}; mov.b128 b, {3, 4};
            atom.cas.b128 a, [%out+16], a, b; } ld.b64 %d0, [%out+24]",
            4,
        ),
        ("alloca.u64 %d1, 8, 16; cvta.local.u64 %d1, %d1; ld.b32 %r0, [%d1]", 0xcdcd_cdcd),
        (".shared .b32 s; ld.shared.b32 %r0, [s]", 0xcdcd_cdcd),
        (
            ".shared .b32 s; cvta.shared.u64 %d1, s; isspacep.shared %p0, %d1; selp.b32 %r0, 1, 0, %p0",
            1,
        ),
    ]);
}

#[test]
fn an_atomic_float_sum_flushes_subnormals_in_global_memory_only() {
    let add = |opcode: &str, address: &str| {
        format!(
            ".shared .b32 s; st.shared.b32 [s], 0; cvta.shared.u64 %d1, s;
            {opcode} %r0, [{address}], 0f00000001; {opcode} %r0, [{address}], 0f00000001"
        )
    };
    check(&[
        (&add("atom.global.add.f32", "%out+8"), 0),
        (&add("atom.add.f32", "%out+8"), 0),
        (&add("atom.add.noftz.f32", "%out+8"), 1),
        (&add("atom.shared.add.f32", "s"), 1),
        (&add("atom.add.f32", "%d1"), 1),
        ("red.add.f32 [%out+8], 1.5; red.add.f32 [%out+8], 0.5; ld.b32 %r0, [%out+8]", 0x4000_0000),
    ]);
}

#[test]
fn branches() {
    check(&[
        ("mov.b32 %r0, 1; mov.pred %p0, 0; @%p0 mov.b32 %r0, 2; @!%p0 add.s32 %r0, %r0, 4", 5),
        (
            "t: .branchtargets a, b; brx.idx 1, t; a: mov.b32 %r0, 1; bra c; b: mov.b32 %r0, 2; c:",
            2,
        ),
        (
            "mov.b32 %r0, 0; { bra l; l: add.s32 %r0, %r0, 1; } { bra l; trap; l: add.s32 %r0, %r0, 2; }",
            3,
        ),
    ]);
}

#[test]
fn printf_formats_as_c_does() {
    let bytes =
        |text: &str| format!("{:?}", [text.as_bytes(), &[0]].concat()).replace(['[', ']'], "");
    let declarations = format!(
        ".global .b8 format[] = {{{}}}; .global .b8 word[] = {{{}}};
        .global .u64 values[] = {{0x00000005fffffffe, 7, 0x4004000000000000, generic(word), -1}};",
        bytes("%d|%*d|%.2f|%-4.2s|%zx|100%%\n"),
        bytes("word")
    );
    let body = "{ .param .b64 a; .param .b64 b; st.param.b64 [a], format; st.param.b64 [b], values;
        call.uni vprintf, (a, b); }";
    let mut machine = Machine::load(&[kernel(&declarations, body)], Settings::default()).unwrap();
    machine.launch(0, 1, 1).and_then(|()| machine.finish(0)).unwrap();
    assert_eq!(machine.device.output, b"-2|    7|2.50|wo  |ffffffffffffffff|100%\n");
}
