//! Damaged PTX gives a result or a fault, and never a panic.

use fastrand::Rng;

use super::{Machine, kernel, seeded};
use crate::fault::Result;

const DECLARATIONS: &str = r#"
    .file 1 "é.c" /* a comment */
    .global .align 16 .u64 table [ 2 ] = { f , generic ( table ) + 8 } ;
    .weak .shared .align 4 .b8 s [ 64 ] ;
    .func ( .param .b32 r ) f ( .param .align 8 .b8 a [ 16 ] ) {
        .reg .b32 x ; ld.param.s16 x , [ a + 2 ] ; st.param.b32 [ r ] , x ; ret ;
    }
    .section .debug_info { .b8 1 }
"#;

const BODY: &str = "
    .local .align 16 .b8 l [ 32 ] ; .reg .b128 q ;
    .loc 1 2 3
    mov.b64 { %r0 , %r1 } , %mine ; mov.b128 q , { %out , 1 } ; st.local.b128 [ l ] , q ;
    cvt.rn.f32.s32 %r2 , %t ; fma.rz.ftz.f32 %r2 , %r2 , 0f3F800000 , 1.5 ;
    setp.lt.f32 %p0 | %p1 , %r2 , 4.0 ; bfe.s32 %r3 , %r0 , 3 , 7 ; add.cc.u32 %r3 , %r3 , -1 ;
    stacksave.u64 %d2 ; alloca.u64 %d1 , 24 , 8 ; stackrestore.u64 %d2 ;
    atom.shared.cas.b32 %r4 , [ s + 4 ] , 0 , %t ; ld.global.v2.u64 { %d0 , %d1 } , [ table ] ;
    { .param .b8 a [ 16 ] ; .param .b32 r ; call ( r ) , %d0 , ( a ) ; call malloc , ( r ) ; }
    shfl.sync.down.b32 %r5 | %p2 , %t , 1 , 31 , -1 ; bar.sync 1 , 32 ;
    cases : .branchtargets one , two ; brx.idx 0 , cases ;
    one : @ ! %p0 bra two ; st.b32 [ %mine ] , %r5 ; two : ret ;
";

const EXTREMES: [&str; 6] = ["0", "-1", "64", "0x7fffffffffffffff", "_", "{ }"];

/// Runs for a bounded time, since a mutant may loop for ever.
fn try_to_run(text: String, seed: u64) -> Result<bool> {
    let mut machine = Machine::load(&[text], seeded(seed))?;
    machine.launch(0, 1, 2)?;
    machine.device.advance_to(machine.device.end_of(0))
}

#[test]
fn mutants_never_panic() {
    let original = kernel(DECLARATIONS, BODY);
    assert!(try_to_run(original.clone(), 0).unwrap());
    // Splitting after dots as well lets modifiers and types be exchanged.
    let pieces: Vec<&str> =
        original.split_inclusive([' ', '.']).filter(|piece| *piece != " ").collect();
    let mut survivors = 0;
    for seed in 0..3000 {
        let mut random = Rng::with_seed(seed);
        let mut mutant = pieces.clone();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..mutant.len());
            match random.u8(..16) {
                0 => mutant.truncate(at + 1),
                1..4 => mutant[at] = "",
                4..8 => mutant[at] = EXTREMES[random.usize(..EXTREMES.len())],
                _ => mutant[at] = pieces[random.usize(..pieces.len())],
            }
        }
        survivors += u32::from(try_to_run(mutant.concat(), seed).is_ok());
    }
    assert!((30..2000).contains(&survivors), "{survivors} mutants ran");
}
