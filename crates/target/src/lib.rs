//! Offload target names and their compatibility rules.
//!
//! Names are parsed by shape and not from a list, so a new GPU needs no change here unless it
//! joins a family ([`nvidia`]). Whether a toolchain can build for a target is the toolchain's to
//! say.

mod amd;
mod cpu;
mod nvidia;

pub use amd::Gfx;
pub use cpu::{CpuLevel, Register};
pub use nvidia::{Features, Sm};

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// A processor that device code is built for. Among compatible targets, the greater is the more
/// specific.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Target {
    /// An NVIDIA GPU, such as `sm_90a`.
    Nvidia(Sm),
    /// An AMD GPU, such as `gfx90a:xnack+`.
    Amd(Gfx),
    /// The host's CPU, such as `x86-64-v3`.
    Cpu(CpuLevel),
}

/// The instruction set that a target belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    /// NVIDIA's PTX.
    Nvptx,
    /// AMD's GCN and its successors.
    Amdgcn,
    /// x86-64.
    X86,
}

/// A name that is not a target.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a target; expected a name like sm_90, sm_90a, gfx90a:xnack+ or x86-64-v3")]
pub struct UnknownTarget(pub String);

impl Isa {
    /// The instruction set of an LLVM triple.
    pub fn of_triple(triple: &str) -> Option<Self> {
        match triple.split('-').next()? {
            "nvptx64" => Some(Self::Nvptx),
            "amdgcn" => Some(Self::Amdgcn),
            "x86_64" => Some(Self::X86),
            _ => None,
        }
    }

    /// Whether any of `targets` has this instruction set.
    pub fn is_among(self, targets: &[Target]) -> bool {
        targets.iter().any(|target| target.isa() == self)
    }

    /// The triple that clang uses for this instruction set.
    pub fn triple(self) -> &'static str {
        match self {
            Self::Nvptx => "nvptx64-nvidia-cuda",
            Self::Amdgcn => "amdgcn-amd-amdhsa",
            Self::X86 => "x86_64-pc-linux-gnu",
        }
    }
}

impl Target {
    /// The target that clang means by a triple and an architecture name.
    pub fn from_clang(triple: &str, arch: &str) -> Option<Self> {
        match Isa::of_triple(triple)? {
            // Each function names its own CPU, so any other name is the baseline to a linker.
            Isa::X86 => Some(Self::Cpu(CpuLevel::parse(arch).unwrap_or(CpuLevel::V1))),
            isa => arch.parse().ok().filter(|target: &Self| target.isa() == isa),
        }
    }

    /// The instruction set.
    pub fn isa(self) -> Isa {
        match self {
            Self::Nvidia(_) => Isa::Nvptx,
            Self::Amd(_) => Isa::Amdgcn,
            Self::Cpu(_) => Isa::X86,
        }
    }

    /// The name without feature settings, as LLVM's `-mcpu` takes it.
    pub fn processor(self) -> String {
        match self {
            Self::Amd(gfx) => gfx.processor(),
            _ => self.to_string(),
        }
    }

    /// Whether code built for `self` may be part of an image for `image`, and so run wherever that
    /// does.
    pub fn serves(self, image: Self) -> bool {
        match (self, image) {
            (Self::Nvidia(code), Self::Nvidia(image)) => code.serves(image),
            (Self::Amd(code), Self::Amd(image)) => code.serves(image),
            (Self::Cpu(code), Self::Cpu(image)) => code <= image,
            _ => false,
        }
    }

    /// The hardware that this names. An NVIDIA GPU has all the instructions of its capability, so
    /// an sm_90 runs sm_90a.
    pub fn as_device(self) -> Self {
        match self {
            Self::Nvidia(sm) => Self::Nvidia(Sm { features: Features::Architecture, ..sm }),
            other => other,
        }
    }

    /// The most specific of `candidates` that serves `self`.
    pub fn best_of(self, candidates: impl IntoIterator<Item = Self>) -> Option<Self> {
        candidates.into_iter().filter(|candidate| candidate.serves(self)).max()
    }
}

/// The names in a list separated by commas, semicolons or white space.
pub fn split_list(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c == ',' || c == ';' || c.is_whitespace()).filter(|name| !name.is_empty())
}

/// Parses a list of targets, keeping the first of any repeats.
pub fn parse_list(list: &str) -> Result<Vec<Target>, UnknownTarget> {
    let mut targets = Vec::new();
    for name in split_list(list) {
        let target = name.parse()?;
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    if targets.is_empty() { Err(UnknownTarget(list.to_owned())) } else { Ok(targets) }
}

impl FromStr for Target {
    type Err = UnknownTarget;

    fn from_str(text: &str) -> Result<Self, UnknownTarget> {
        let name = text.to_ascii_lowercase();
        (Sm::parse(&name).map(Self::Nvidia))
            .or_else(|| Gfx::parse(&name).map(Self::Amd))
            .or_else(|| CpuLevel::parse(&name).map(Self::Cpu))
            .ok_or_else(|| UnknownTarget(text.to_owned()))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nvidia(sm) => sm.fmt(f),
            Self::Amd(gfx) => gfx.fmt(f),
            Self::Cpu(level) => level.fmt(f),
        }
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

impl TryFrom<String> for Target {
    type Error = UnknownTarget;

    fn try_from(name: String) -> Result<Self, UnknownTarget> {
        name.parse()
    }
}

#[cfg(test)]
mod tests;
