//! The code that stops a program, with a message, on a CPU below the level of its image.
//!
//! glibc can check a note for this, but only from 2.33, and it does not name the level. This runs
//! as the program's first constructor, and needs no library and no relocation.

use devrt_target::{CpuLevel, Register};

/// The code, and the offset of its entry point; or nothing, for the level that every CPU has.
pub(crate) fn machine_code(level: CpuLevel) -> Option<(Vec<u8>, usize)> {
    level.tests().next()?;
    let message = format!(
        "error[cpu-level]: this program's offload code was built for {level}, which this node's CPU lacks\n  \
         help: run it on another node, or rebuild it for the level that `devrt devices --type cpu` prints here\n"
    );
    let mut code = message.as_bytes().to_vec();
    // Appends an instruction whose last field is the distance back to `target`.
    let refer = |code: &mut Vec<u8>, opcode: &[u8], target: usize| {
        let distance = target as i32 - (code.len() + opcode.len() + 4) as i32;
        code.extend([opcode, &distance.to_le_bytes()].concat());
    };
    let with = |opcode: &[u8], value: u32| [opcode, &value.to_le_bytes()].concat();

    let stop = code.len();
    refer(&mut code, b"\x48\x8d\x35", 0); // lea rsi, message
    code.extend(with(b"\xba", message.len() as u32)); // mov edx, length
    // write(2, message, length), then exit_group(1).
    for (call, first) in [(1, 2), (231, 1)] {
        code.extend([with(b"\xb8", call), with(b"\xbf", first)].concat()); // mov eax; mov edi
        code.extend(b"\x0f\x05"); // syscall
    }

    let entry = code.len();
    code.extend(b"\xf3\x0f\x1e\xfa\x53"); // endbr64; push rbx
    for (register, bits) in level.tests() {
        let cpuid = |leaf| [with(b"\xb8", leaf), b"\x0f\xa2".into()].concat(); // mov eax; cpuid
        let (read, number) = match register {
            Register::Ecx(leaf) => (cpuid(leaf), 1),
            Register::Ebx(leaf) => (cpuid(leaf), 3),
            Register::Xcr0 => (b"\x0f\x01\xd0".into(), 0), // xgetbv
        };
        code.extend(b"\x31\xc9"); // xor ecx, ecx
        code.extend(read);
        code.extend(with(&[0xf7, 0xd0 + number, 0xf7, 0xc0 + number], bits)); // not; test bits
        refer(&mut code, b"\x0f\x85", stop); // jnz stop
    }
    code.extend(b"\x5b\xc3"); // pop rbx; ret
    Some((code, entry))
}
