//! Floating-point instructions.
//!
//! An approximate instruction gives the nearest result, which is within every documented error
//! bound but need not be the hardware's bits. `ptxas` may also fuse a multiplication and an
//! addition that have no rounding modifier, which is not done here.

use super::{Lowering, Modifiers, Result, UNKNOWN};
use crate::code::{Formula, Op};
use crate::float::{Arithmetic, Format, NEAREST};
use crate::ptx::{Operand, Type};

/// What the modifiers do to an instruction's inputs and result.
#[derive(Clone, Copy)]
pub(super) struct Conditioning {
    flush: bool,
    saturate: bool,
    rectify: bool,
}

impl Conditioning {
    pub(super) fn take(m: &mut Modifiers) -> Self {
        Self { flush: m.take("ftz"), saturate: m.take("sat"), rectify: m.take("relu") }
    }

    /// Applies `.ftz`, which leaves doubles alone.
    pub(super) fn flush(self, format: Format, bits: u64) -> u64 {
        if self.flush && format != Format::Double { format.flush(bits) } else { bits }
    }

    /// Applies `.sat` and `.relu`.
    pub(super) fn clamp(self, format: Format, bits: u64) -> u64 {
        if !self.saturate && !self.rectify {
            return bits;
        }
        match format.decode(bits) {
            value if value <= 0.0 || value.is_nan() && self.saturate => 0,
            value if value > 1.0 && self.saturate => format.encode(1.0, NEAREST),
            _ => bits,
        }
    }
}

impl Lowering<'_> {
    pub(super) fn float(
        &mut self,
        name: &str,
        m: &mut Modifiers,
        operands: &[Operand],
    ) -> Result<()> {
        let ty = m.ty()?;
        let op = self.float_op(name, ty, m)?;
        let (d, [mut a, mut b, c]) = self.operands(ty, operands)?;
        // With a second type, as in `fma.f32.f16`, all sources but the last are of that type.
        if let Some(narrow) = m.ty().ok().and_then(Format::of) {
            let widen =
                self.formula(move |a, _, _| Format::Single.encode(narrow.decode(a), NEAREST));
            a = self.compute(widen, [a]);
            if name == "fma" {
                b = self.compute(widen, [b]);
            }
        }
        if matches!(name, "min" | "max") && operands.len() == 4 {
            (a, b) = (self.compute(op, [a, b]), c);
        }
        self.emit(op, d, [a, b, c]);
        Ok(())
    }

    /// The step for an instruction of the form `d, a, b, c`. Atomics use it too.
    pub(super) fn float_op(&mut self, name: &str, ty: Type, m: &mut Modifiers) -> Result<Op> {
        let format = Format::of(ty).ok_or(UNKNOWN)?;
        let round = m.rounding("").unwrap_or(NEAREST);
        let approximate = m.one_of(&["approx", "full"]).is_some();
        let conditioning = Conditioning::take(m);
        let sign = format.sign_bit();
        let arithmetic =
            |op| -> Formula { Box::new(move |a, b, c| format.compute(op, round, [a, b, c])) };
        let function = |function: fn(f64) -> f64| -> Formula {
            Box::new(move |a, _, _| format.encode(function(format.decode(a)), NEAREST))
        };
        let formula = match name {
            "add" => arithmetic(Arithmetic::Add),
            "sub" => arithmetic(Arithmetic::Subtract),
            "mul" => arithmetic(Arithmetic::Multiply),
            "div" => arithmetic(Arithmetic::Divide),
            "fma" | "mad" => arithmetic(Arithmetic::MultiplyAdd),
            "rcp" | "rsqrt" if approximate && conditioning.flush && format == Format::Double => {
                // These two read and write only the upper half of a double.
                let function = if name == "rcp" { function(f64::recip) } else { function(rsqrt) };
                let upper = move |bits| format.flush(bits) & !0 << 32;
                Box::new(move |a, _, _| upper(function(upper(a), 0, 0)))
            }
            "rcp" => {
                let one = format.encode(1.0, NEAREST);
                Box::new(move |a, _, _| format.compute(Arithmetic::Divide, round, [one, a, 0]))
            }
            "sqrt" => Box::new(move |a, _, _| format.square_root(a, round)),
            "rsqrt" => function(rsqrt),
            "sin" => function(f64::sin),
            "cos" => function(f64::cos),
            "tanh" => function(f64::tanh),
            "ex2" => function(f64::exp2),
            "lg2" => function(f64::log2),
            "abs" => Box::new(move |a, _, _| a & !sign),
            "neg" => Box::new(move |a, _, _| a ^ sign),
            "copysign" => Box::new(move |a, b, _| a & sign | b & !sign),
            "min" | "max" => {
                let least = name == "min";
                let keep_nan = m.take("NaN");
                Box::new(move |a, b, _| match (format.decode(a), format.decode(b)) {
                    (x, y) if keep_nan && (x.is_nan() || y.is_nan()) => sign - 1,
                    (x, _) if x.is_nan() => b,
                    (_, y) if y.is_nan() => a,
                    (x, y) if x.total_cmp(&y).is_lt() == least => a,
                    _ => b,
                })
            }
            "testp" => {
                let test = m.choose(&CLASS_TESTS).ok_or(UNKNOWN)?;
                Box::new(move |a, _, _| test(format.decode(a), format.is_subnormal(a)).into())
            }
            _ => return Err(UNKNOWN.to_owned()),
        };
        let Conditioning { flush, saturate, rectify } = conditioning;
        if !(flush || saturate || rectify || ty.pair) {
            return Ok(self.boxed_formula(formula));
        }
        let flush = move |bits| conditioning.flush(format, bits);
        Ok(self.elementwise(ty, move |a, b, c| {
            conditioning.clamp(format, flush(formula(flush(a), flush(b), flush(c))))
        }))
    }
}

fn rsqrt(value: f64) -> f64 {
    value.sqrt().recip()
}

/// Takes the value and whether it is subnormal in its own format.
type ClassTest = fn(f64, bool) -> bool;

const CLASS_TESTS: [(&str, ClassTest); 6] = [
    ("finite", |value, _| value.is_finite()),
    ("infinite", |value, _| value.is_infinite()),
    ("number", |value, _| !value.is_nan()),
    ("notanumber", |value, _| value.is_nan()),
    // PTX counts zero as normal.
    ("normal", |value, subnormal| value.is_finite() && !subnormal),
    ("subnormal", |_, subnormal| subnormal),
];
