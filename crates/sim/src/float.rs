//! Floating-point arithmetic in every format and rounding mode that PTX has.
//!
//! The host does single and double precision when rounding to nearest. The rest is rare, and is
//! done in software.

use std::arch::asm;
use std::cmp::Ordering;

pub(crate) use rustc_apfloat::Round;
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use crate::ptx::{Kind, Type};

pub(crate) const NEAREST: Round = Round::NearestTiesToEven;

/// Runs `work` with the host rounding to nearest and keeping subnormals. The simulator runs on the
/// program's threads, where `-ffast-math` or `fesetround` may have changed that.
pub(crate) fn in_default_mode<T>(work: impl FnOnce() -> T) -> T {
    const DEFAULT: u32 = 0x1f80;
    let mut saved = 0u32;
    // SAFETY: both addresses are of four live bytes, and the mode set is the one that Rust assumes.
    unsafe { asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut saved, in(reg) &DEFAULT) };
    let result = work();
    // SAFETY: this is the mode that the caller came with.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &saved) };
    result
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Half,
    Brain,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    MultiplyAdd,
}

/// Evaluates `$body` with `$soft` as the software type of `$format`.
macro_rules! in_software {
    ($format:expr, $soft:ident => $body:expr) => {
        match $format {
            Format::Half => {
                type $soft = Half;
                $body
            }
            Format::Brain => {
                type $soft = BFloat;
                $body
            }
            Format::Single => {
                type $soft = Single;
                $body
            }
            Format::Double => {
                type $soft = Double;
                $body
            }
        }
    };
}

pub(crate) fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn soft<F: Float>(bits: u64) -> F {
    F::from_bits(u128::from(bits) & ((1 << F::BITS) - 1))
}

fn convert<From: FloatConvert<To>, To: Float>(bits: u64, round: Round) -> u64 {
    soft::<From>(bits).convert_r(round, &mut false).value.to_bits() as u64
}

impl Format {
    pub(crate) fn of(ty: Type) -> Option<Self> {
        match (ty.kind, ty.bits) {
            (Kind::Float, 16) => Some(Self::Half),
            (Kind::Float, 32) => Some(Self::Single),
            (Kind::Float, 64) => Some(Self::Double),
            (Kind::BrainFloat, _) => Some(Self::Brain),
            _ => None,
        }
    }

    pub(crate) fn sign_bit(self) -> u64 {
        in_software!(self, F => 1 << (F::BITS - 1))
    }

    /// Exact, since a double holds every value of the other formats.
    #[inline]
    pub(crate) fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Double => f64::from_bits(bits),
            Self::Single => single(bits).into(),
            Self::Brain => single(bits << 16).into(),
            Self::Half => f64::from_bits(convert::<Half, Double>(bits, NEAREST)),
        }
    }

    #[inline]
    pub(crate) fn encode(self, value: f64, round: Round) -> u64 {
        match self {
            Self::Double => value.to_bits(),
            _ if value.is_nan() => self.sign_bit() - 1,
            Self::Single if round == NEAREST => (value as f32).to_bits().into(),
            _ => in_software!(self, F => convert::<Double, F>(value.to_bits(), round)),
        }
    }

    pub(crate) fn encode_integer(self, value: i128, round: Round) -> u64 {
        // Going through a double would round twice unless the double is exact.
        if value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS {
            return self.encode(value as i64 as f64, round);
        }
        in_software!(self, F => F::from_i128_r(value, round).value.to_bits() as u64)
    }

    pub(crate) fn is_subnormal(self, bits: u64) -> bool {
        match self {
            Self::Single => single(bits).is_subnormal(),
            _ => in_software!(self, F => soft::<F>(bits).is_denormal()),
        }
    }

    /// Replaces a subnormal by a zero of the same sign.
    pub(crate) fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(bits) { bits & self.sign_bit() } else { bits }
    }

    #[inline]
    pub(crate) fn compute(self, op: Arithmetic, round: Round, [a, b, c]: [u64; 3]) -> u64 {
        macro_rules! on_host {
            ($decode:expr) => {{
                let (a, b) = ($decode(a), $decode(b));
                let result = match op {
                    Arithmetic::Add => a + b,
                    Arithmetic::Subtract => a - b,
                    Arithmetic::Multiply => a * b,
                    Arithmetic::Divide => a / b,
                    Arithmetic::MultiplyAdd => a.mul_add(b, $decode(c)),
                };
                result.to_bits().into()
            }};
        }
        match (self, round) {
            (Self::Single, NEAREST) => on_host!(single),
            (Self::Double, NEAREST) => on_host!(f64::from_bits),
            _ => in_software!(self, F => compute_in_software::<F>(op, round, [a, b, c])),
        }
    }

    pub(crate) fn square_root(self, bits: u64, round: Round) -> u64 {
        let value = self.decode(bits);
        let nearest = self.encode(value.sqrt(), NEAREST);
        if round == NEAREST || !(value > 0.0 && value.is_finite()) {
            return nearest;
        }
        // The scale keeps the residual from underflowing.
        let scale = if value < 1e-200 { 2f64.powi(200) } else { 1.0 };
        let root = self.decode(nearest) * scale;
        match (root.mul_add(root, -value * scale * scale).partial_cmp(&0.0), round) {
            (Some(Ordering::Less), Round::TowardPositive) => nearest + 1,
            (Some(Ordering::Greater), Round::TowardNegative | Round::TowardZero) => nearest - 1,
            _ => nearest,
        }
    }
}

#[inline(never)]
fn compute_in_software<F: Float>(op: Arithmetic, round: Round, operands: [u64; 3]) -> u64 {
    let [a, b, c] = operands.map(soft::<F>);
    let result = match op {
        Arithmetic::Add => a.add_r(b, round),
        Arithmetic::Subtract => a.sub_r(b, round),
        Arithmetic::Multiply => a.mul_r(b, round),
        Arithmetic::Divide => a.div_r(b, round),
        Arithmetic::MultiplyAdd => a.mul_add_r(b, c, round),
    };
    result.value.to_bits() as u64
}

pub(crate) fn round_to_integer(value: f64, round: Round) -> f64 {
    match round {
        Round::NearestTiesToEven => value.round_ties_even(),
        Round::NearestTiesToAway => value.round(),
        Round::TowardZero => value.trunc(),
        Round::TowardNegative => value.floor(),
        Round::TowardPositive => value.ceil(),
    }
}
