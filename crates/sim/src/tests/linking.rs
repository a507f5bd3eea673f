//! Symbols, initial values and calls, within and across modules.

use super::{Settings, kernel, run, run_with};
use crate::carrier;
use crate::ptx::Module;

#[test]
fn modules_share_public_symbols_and_keep_private_ones() {
    let main = kernel(
        ".global .u32 own = 1; .weak .global .u32 chosen = 2; .weak .shared .u32 merged;
        .weak .func f() { trap; }",
        "st.shared.b32 [merged], 5; call f; ld.shared.b32 %r0, [merged]; st.b32 [%out], %r0;
        ld.global.b32 %r0, [own]; st.b32 [%out+8], %r0;
        ld.global.b32 %r0, [chosen]; st.b32 [%out+16], %r0;",
    );
    let other = ".global .u32 own = 10; .visible .global .u32 chosen = 20; .weak .shared .u32 merged;
        .visible .func f() { .reg .b32 r; ld.global.b32 r, [own]; red.shared.add.u32 [merged], r; }";
    let results = run_with(&[main, other.to_owned()], 1, 1, Settings::default()).unwrap();
    assert_eq!(results[..3], [15, 1, 20]);
}

#[test]
fn initial_values_hold_addresses() {
    let bytes: Vec<_> =
        (0..8).map(|byte| format!("0xFF{}(generic(a)+4)", "00".repeat(byte))).collect();
    let declarations = format!(
        ".global .u32 a[4] = {{1, 2}}; .const .u64 whole = generic(a)+8;
        .global .align 8 .u8 packed[8] = {{{}}};",
        bytes.join(", ")
    );
    let body = "ld.global.b64 %d0, [packed]; ld.b32 %r0, [%d0]; st.b32 [%out], %r0;
        ld.const.b64 %d1, [whole]; sub.s64 %d0, %d1, %d0; st.b64 [%out+8], %d0;
        ld.b32 %r0, [%d1]; st.b32 [%out+16], %r0;";
    assert_eq!(run(kernel(&declarations, body), 1)[..3], [2, 4, 0]);
}

#[test]
fn recursion_through_a_pointer_to_an_alias() {
    let declarations = "
        .visible .func (.param .b64 result) alias(.param .b64 n);
        .global .u64 pointer = alias;
        .func (.param .b64 result) factorial(.param .b64 n) {
            .reg .b64 %d<3>; .reg .pred p;
            ld.param.b64 %d0, [n]; st.param.b64 [result], 1; setp.eq.u64 p, %d0, 0; @p ret;
            sub.s64 %d1, %d0, 1; ld.global.b64 %d2, [pointer];
            { .param .b64 a; .param .b64 r; st.param.b64 [a+0], %d1;
              shape: .callprototype (.param .b64 _) _ (.param .b64 _);
              call (r), %d2, (a), shape; ld.param.b64 %d1, [r]; }
            mul.lo.s64 %d0, %d0, %d1; st.param.b64 [result], %d0;
        }
        .alias alias, factorial;";
    let body = "{ .param .b64 a; .param .b64 r; st.param.b64 [a], 10;
        call.uni (r), factorial, (a); ld.param.b64 %d0, [r]; } st.b64 [%out], %d0;";
    assert_eq!(run(kernel(declarations, body), 1)[0], 3_628_800);
}

#[test]
fn a_variable_survives_a_loop_back_into_an_earlier_scope() {
    let body = "mov.pred %p0, 0;
        again: { .param .b32 a; st.param.b32 [a], 1; }
        .local .b32 kept; @%p0 bra end; st.local.b32 [kept], 2; mov.pred %p0, 1; bra again;
        end: ld.local.b32 %r0, [kept]; st.b32 [%out], %r0;";
    assert_eq!(run(kernel("", body), 1)[0], 2);
}

#[test]
fn dynamic_shared_arrays_are_one_object() {
    let declarations = ".extern .shared .align 8 .b8 a[]; .extern .shared .align 8 .b8 b[];";
    let body = "st.shared.b64 [a+56], 7; ld.shared.b64 %d0, [b+56]; st.b64 [%out], %d0;";
    assert_eq!(run(kernel(declarations, body), 1)[0], 7);
}

#[test]
fn embedded_text_comes_back_whatever_its_length() {
    for padding in 0..9 {
        let text = kernel("", &" ".repeat(padding));
        let embedded = String::from_utf8(carrier::embed(text.as_bytes())).unwrap();
        let data = &Module::parse(&embedded).unwrap().variables[0].1.contents;
        assert_eq!(carrier::extract(&[&data[..], &[1, 2, 3], data].concat()), [&*text, &*text]);
    }
}
