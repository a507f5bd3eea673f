//! The x86-64 psABI's microarchitecture levels.

use std::fmt;

/// A level of x86-64. Each includes the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum CpuLevel {
    /// SSE2.
    V1,
    /// SSE4.2 and POPCNT.
    V2,
    /// AVX2 and FMA.
    V3,
    /// AVX-512.
    V4,
}

/// A register that reports features.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// ECX after CPUID with this leaf.
    Ecx(u32),
    /// EBX after CPUID with this leaf.
    Ebx(u32),
    /// The register state that the operating system saves, from XGETBV.
    Xcr0,
}

/// Features, each with its bit and its name in LLVM, if it has one there.
type Features = &'static [(u32, &'static str)];

const EXTENDED: u32 = 0x8000_0001;

/// What each level adds. Bit 27 of leaf 1 says that XGETBV and leaf 7 exist, so it precedes them.
const ADDITIONS: [(CpuLevel, Register, Features); 8] = [
    (
        CpuLevel::V2,
        Register::Ecx(1),
        &[(0, "sse3"), (9, "ssse3"), (13, "cx16"), (19, "sse4.1"), (20, "sse4.2"), (23, "popcnt")],
    ),
    (CpuLevel::V2, Register::Ecx(EXTENDED), &[(0, "sahf")]),
    (
        CpuLevel::V3,
        Register::Ecx(1),
        &[(12, "fma"), (22, "movbe"), (27, "xsave"), (28, "avx"), (29, "f16c")],
    ),
    (CpuLevel::V3, Register::Ecx(EXTENDED), &[(5, "lzcnt")]),
    (CpuLevel::V3, Register::Ebx(7), &[(3, "bmi"), (5, "avx2"), (8, "bmi2")]),
    (CpuLevel::V3, Register::Xcr0, &[(1, ""), (2, "")]),
    (
        CpuLevel::V4,
        Register::Ebx(7),
        &[(16, "avx512f"), (17, "avx512dq"), (28, "avx512cd"), (30, "avx512bw"), (31, "avx512vl")],
    ),
    (CpuLevel::V4, Register::Xcr0, &[(5, ""), (6, ""), (7, "")]),
];

impl CpuLevel {
    /// Every level, lowest first.
    pub const ALL: [Self; 4] = [Self::V1, Self::V2, Self::V3, Self::V4];

    /// The bits that a machine of this level has set. Each test is safe once those before it pass.
    pub fn tests(self) -> impl Iterator<Item = (Register, u32)> {
        self.additions().map(|(at, features)| (at, features.iter().map(|(bit, _)| 1 << bit).sum()))
    }

    /// The highest level within LLVM's `target-features`, such as `+avx2,+bmi,-avx512f`.
    pub fn of_features(list: &str) -> Self {
        let has = |name: &str| {
            name.is_empty() || list.split(',').any(|word| word.strip_prefix('+') == Some(name))
        };
        let is_within = |level: &Self| {
            level.additions().flat_map(|(_, features)| features).all(|(_, name)| has(name))
        };
        Self::ALL.into_iter().rev().find(is_within).unwrap_or(Self::V1)
    }

    fn additions(self) -> impl Iterator<Item = (Register, Features)> {
        let own = ADDITIONS.into_iter().filter(move |(level, ..)| *level <= self);
        own.map(|(_, register, features)| (register, features))
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        let name = name.replace('_', "-");
        Self::ALL.into_iter().find(|level| level.to_string() == name)
    }
}

impl fmt::Display for CpuLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V1 => "x86-64",
            Self::V2 => "x86-64-v2",
            Self::V3 => "x86-64-v3",
            Self::V4 => "x86-64-v4",
        })
    }
}
