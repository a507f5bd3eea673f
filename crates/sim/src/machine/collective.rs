//! What the warp-wide instructions compute, once all their lanes have arrived.

use super::{WARP_SIZE, bits, lanes_where};
use crate::memory::POISON;
use crate::ptx::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Collective {
    Synchronize,
    Shuffle(Shuffle),
    Vote(Vote),
    MatchAny(Type),
    MatchAll(Type),
    Reduce(Reduction, Type),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Collective {
    /// The result for `lane`, from the operands of the lanes in `present`. An instruction with a
    /// second, predicate result has it in bit 32.
    pub(super) fn result(self, lane: usize, present: u32, operands: &[[u64; 3]; WARP_SIZE]) -> u64 {
        let value = |lane: usize| operands[lane][0];
        let matching =
            |ty: Type| lanes_where(present, |other| ty.truncate(value(other) ^ value(lane)) == 0);
        let with_flag = |value: u32, flag: bool| u64::from(value) | u64::from(flag) << 32;
        match self {
            Self::Synchronize => 0,
            Self::Shuffle(shuffle) => {
                let source = shuffle.source(lane, operands[lane][1], operands[lane][2]);
                let from = source.unwrap_or(lane);
                // What comes from a lane that takes no part is undefined, and often discarded.
                let absent = u32::from_ne_bytes([POISON; 4]);
                with_flag(
                    if present >> from & 1 == 1 { value(from) as u32 } else { absent },
                    source.is_some(),
                )
            }
            Self::Vote(vote) => {
                let ayes = lanes_where(present, |lane| value(lane) & 1 == 1);
                match vote {
                    Vote::All => (ayes == present).into(),
                    Vote::Any => (ayes != 0).into(),
                    Vote::Uniform => (ayes == present || ayes == 0).into(),
                    Vote::Ballot => ayes.into(),
                }
            }
            Self::MatchAny(ty) => matching(ty).into(),
            Self::MatchAll(ty) if matching(ty) == present => with_flag(present, true),
            Self::MatchAll(_) => 0,
            Self::Reduce(reduction, ty) => {
                let values = bits(present).map(|lane| ty.integer(value(lane)));
                let total = values.reduce(|a, b| match reduction {
                    Reduction::Add => a + b,
                    Reduction::Min => a.min(b),
                    Reduction::Max => a.max(b),
                    Reduction::And => a & b,
                    Reduction::Or => a | b,
                    Reduction::Xor => a ^ b,
                });
                total.unwrap_or(0) as u64
            }
        }
    }
}

impl Shuffle {
    /// The lane that `lane` reads, unless that is outside its segment.
    fn source(self, lane: usize, selector: u64, control: u64) -> Option<usize> {
        let lane = lane as i32;
        let [selector, clamp, segment] =
            [selector, control, control >> 8].map(|field| field as i32 & 31);
        let first = lane & segment;
        let bound = first | clamp & !segment;
        let source = match self {
            Self::Up => lane - selector,
            Self::Down => lane + selector,
            Self::Butterfly => lane ^ selector,
            Self::Index => first | selector & !segment,
        };
        let valid = if self == Self::Up { source >= bound } else { source <= bound };
        valid.then_some(source as usize)
    }
}
