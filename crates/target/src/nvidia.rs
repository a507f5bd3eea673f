//! NVIDIA compute capabilities.

use std::fmt;

/// The capabilities that `f` code runs on, from its own upwards. NVIDIA has renumbered within a
/// major (sm_101 became sm_110), so families are listed and not computed.
const FAMILIES: &[&[u16]] = &[&[100, 103, 107], &[101], &[110], &[120, 121]];

/// The generations, each with its first capability. Packages are cut along these.
const GENERATIONS: &[(u16, &str)] = &[
    (0, "legacy"),
    (60, "pascal"),
    (70, "volta"),
    (75, "turing"),
    (80, "ampere"),
    (89, "ada"),
    (90, "hopper"),
    (100, "blackwell"),
];

/// A compute capability and the instructions that code for it may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Sm {
    /// Ten times the major plus the minor: 90 for capability 9.0.
    pub number: u16,
    /// The suffix of the name.
    pub features: Features,
}

/// Instruction sets of one capability. Each includes the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Features {
    /// No suffix: runs on later GPUs of the same major.
    Baseline,
    /// `f`: runs on later GPUs of the same family.
    Family,
    /// `a`: runs on exactly this capability.
    Architecture,
}

impl Sm {
    /// The name of its generation, such as `hopper`.
    pub fn generation(self) -> &'static str {
        GENERATIONS[GENERATIONS.partition_point(|&(first, _)| first <= self.number) - 1].1
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        let name = name.strip_prefix("sm_").unwrap_or(name);
        let (digits, features) = match (name.strip_suffix('a'), name.strip_suffix('f')) {
            (Some(digits), _) => (digits, Features::Architecture),
            (_, Some(digits)) => (digits, Features::Family),
            _ => (name, Features::Baseline),
        };
        let number: u16 = digits.parse().ok().filter(|_| !digits.starts_with(['+', '0']))?;
        (20..1000).contains(&number).then_some(Self { number, features })
    }

    pub(crate) fn serves(self, image: Self) -> bool {
        let no_newer = self.number <= image.number && self.features <= image.features;
        let related = match self.features {
            Features::Baseline => self.number / 10 == image.number / 10,
            Features::Family => FAMILIES
                .iter()
                .any(|family| family.contains(&self.number) && family.contains(&image.number)),
            Features::Architecture => false,
        };
        no_newer && (related || self.number == image.number)
    }
}

impl fmt::Display for Sm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.features {
            Features::Baseline => "",
            Features::Family => "f",
            Features::Architecture => "a",
        };
        write!(f, "sm_{}{suffix}", self.number)
    }
}
