//! Conversions and comparisons, which cross between integers and floats.

use super::float::Conditioning;
use super::{Lowering, Modifiers, NONE, OPERANDS, Result, UNKNOWN, constant, extension};
use crate::code::{EQUAL, GREATER, LESS, Op, UNORDERED, accepts};
use crate::float::{Format, NEAREST, round_to_integer};
use crate::ptx::{Operand, Type};

/// The outcomes that each comparison accepts.
const COMPARISONS: [(&str, u8); 18] = [
    ("lt", LESS),
    ("eq", EQUAL),
    ("le", LESS | EQUAL),
    ("gt", GREATER),
    ("ne", LESS | GREATER),
    ("ge", EQUAL | GREATER),
    ("num", LESS | EQUAL | GREATER),
    ("lo", LESS),
    ("ls", LESS | EQUAL),
    ("hi", GREATER),
    ("hs", EQUAL | GREATER),
    ("nan", UNORDERED),
    ("ltu", LESS | UNORDERED),
    ("equ", EQUAL | UNORDERED),
    ("leu", LESS | EQUAL | UNORDERED),
    ("gtu", GREATER | UNORDERED),
    ("neu", LESS | GREATER | UNORDERED),
    ("geu", EQUAL | GREATER | UNORDERED),
];

impl Lowering<'_> {
    pub(super) fn convert(&mut self, m: &mut Modifiers, operands: &[Operand]) -> Result<()> {
        let (to, from) = (m.ty()?, m.ty()?);
        let (d, [a, b]) = self.operands(from, operands)?;
        if !to.is_float() && !from.is_float() {
            if m.take("sat") {
                let op = self.formula(move |a, _, _| to.saturate(from.integer(a)) as u64);
                self.emit(op, d, [a]);
            } else if to.bits <= from.bits {
                // The register may be wider than the type, and is then filled by extension.
                self.emit(extension(to), d, [NONE, a]);
            } else {
                self.emit(extension(from), d, [NONE, a]);
                if from.is_signed() && !to.is_signed() && to.bits < 64 {
                    self.emit(extension(to), d, [NONE, d.into()]);
                }
            }
            return Ok(());
        }
        let convert = conversion(to, from, m)?;
        let op = match (to.pair, from.pair) {
            (false, false) => self.formula(move |a, _, _| convert(a)),
            (true, false) => self.formula(move |a, b, _| convert(a) << to.bits | convert(b)),
            _ => return Err(UNKNOWN.to_owned()),
        };
        self.emit(op, d, [a, b]);
        Ok(())
    }

    /// `setp` and `set`.
    pub(super) fn comparison(
        &mut self,
        name: &str,
        m: &mut Modifiers,
        operands: &[Operand],
    ) -> Result<()> {
        let accept = m.choose(&COMPARISONS).ok_or(UNKNOWN)?;
        let combine = m.choose(&[("and", Op::And), ("or", Op::Or), ("xor", Op::Xor)]);
        let result_type = if name == "set" { Some(m.ty()?) } else { None };
        let ty = m.ty()?;
        let (destinations, sources) = operands.split_first().ok_or(OPERANDS)?;
        let (p, q) = self.destinations(destinations)?;
        let [a, b, c] = self.values(ty, sources)?;
        let op = match Format::of(ty) {
            None => Op::Compare { spare: ty.spare_bits(), signed: ty.is_signed(), accept },
            Some(format) => {
                let conditioning = Conditioning::take(m);
                let decode = move |bits| format.decode(conditioning.flush(format, bits));
                self.elementwise(ty, move |a, b, _| match decode(a).partial_cmp(&decode(b)) {
                    Some(order) => accepts(accept, order).into(),
                    None => (accept & UNORDERED != 0).into(),
                })
            }
        };
        if q.is_none() && combine.is_none() && result_type.is_none() {
            self.emit(op, p, [a, b]);
            return Ok(());
        }
        let first = self.compute(op, [a, b]);
        let second = if ty.pair {
            self.shifted_right(first, ty.bits)
        } else {
            self.compute(Op::Xor, [first, constant(1)])
        };
        let [first, second] =
            [first, second].map(|value| combine.map_or(value, |op| self.compute(op, [value, c])));
        match result_type {
            Some(_) if ty.pair => return Err(UNKNOWN.to_owned()),
            Some(result) => {
                let truth = Format::of(result).map_or(!0, |format| format.encode(1.0, NEAREST));
                self.emit(Op::Select, p, [constant(truth), NONE, first]);
            }
            None => self.copy(p, first),
        }
        if let Some(q) = q {
            self.copy(q, second);
        }
        Ok(())
    }
}

/// Converts one element, where at least one side is a float.
fn conversion(to: Type, from: Type, m: &mut Modifiers) -> Result<impl Fn(u64) -> u64 + use<>> {
    let round = m.rounding("").unwrap_or(NEAREST);
    let integral = m.rounding("i");
    let conditioning = Conditioning::take(m);
    if to.bits > 64 || from.bits > 64 {
        return Err(UNKNOWN.to_owned());
    }
    let (target, source) = (Format::of(to), Format::of(from));
    // The integer that a NaN becomes.
    let nan = if from.bits == 64 || to.bits == 64 { 1 << (to.bits - 1) } else { 0 };
    // `.ftz` only concerns the single-precision side.
    let flush = move |format, bits| match format {
        Format::Single => conditioning.flush(format, bits),
        _ => bits,
    };
    let decode = move |format: Format, bits| {
        let value = format.decode(flush(format, bits));
        integral.map_or(value, |round| round_to_integer(value, round))
    };
    Ok(move |a| match (target, source) {
        (Some(target), Some(source)) => {
            conditioning.clamp(target, flush(target, target.encode(decode(source, a), round)))
        }
        (Some(target), None) => {
            conditioning.clamp(target, target.encode_integer(from.integer(a), round))
        }
        (None, Some(source)) => match decode(source, a) {
            value if value.is_nan() => to.integer(nan) as u64,
            value => to.saturate(value as i128) as u64,
        },
        (None, None) => a,
    })
}
