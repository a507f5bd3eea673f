//! The host's processor, judged by the same tests that a linked program makes when it starts.

use devrt_target::CpuLevel;

/// The highest level that the processor and the operating system both support.
#[cfg(target_arch = "x86_64")]
pub(crate) fn level() -> Option<CpuLevel> {
    use devrt_target::Register;
    use std::arch::x86_64::{__cpuid_count, _xgetbv};

    // SAFETY: every x86-64 has CPUID, and the tests come in an order that finds XGETBV before its
    // use.
    let read = |register: Register| unsafe {
        let cpuid = |leaf| __cpuid_count(leaf, 0);
        match register {
            Register::Ecx(leaf) => cpuid(leaf).ecx,
            Register::Ebx(leaf) => cpuid(leaf).ebx,
            Register::Xcr0 => _xgetbv(0) as u32,
        }
    };
    let passes = |level: &CpuLevel| level.tests().all(|(at, bits)| read(at) & bits == bits);
    CpuLevel::ALL.into_iter().rev().find(passes)
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn level() -> Option<CpuLevel> {
    None
}

pub(crate) fn name() -> String {
    let text = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = text.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    model.map_or("CPU", |(_, name)| name.trim()).to_owned()
}
