//! Integer arithmetic, logic and bit manipulation.

use super::{Lowering, Modifiers, NONE, Result, UNKNOWN, Value, constant, extension};
use crate::code::{CARRY, Op, ZERO};
use crate::ptx::{Operand, Type};

impl Lowering<'_> {
    pub(super) fn integer(
        &mut self,
        name: &str,
        m: &mut Modifiers,
        operands: &[Operand],
    ) -> Result<()> {
        let ty = m.ty()?;
        if ty.bits > 64 {
            return Err(UNKNOWN.to_owned());
        }
        let carry_out = m.take("cc");
        if carry_out || matches!(name, "addc" | "subc" | "madc") {
            return self.with_carry(name, carry_out, ty, m, operands);
        }
        match name {
            "mul" | "mad" if m.take("wide") => {
                let (d, [a, b, c]) = self.operands(ty, operands)?;
                let [a, b] = [a, b].map(|value| self.extended(value, ty));
                self.emit(Op::MultiplyAdd, d, [a, b, c]);
            }
            "not" => {
                let (d, [a]) = self.operands(ty, operands)?;
                self.emit(Op::Xor, d, [a, constant(!0)]);
            }
            "bfi" => {
                let (d, [a, b, start, length]) = self.operands(ty, operands)?;
                let op = self.formula(|start, length, _| field(start & 0xff, length & 0xff));
                let mask = self.compute(op, [start, length]);
                let start = self.compute(Op::And, [start, constant(0xff)]);
                let a = self.compute(Op::ShiftLeft, [a, start]);
                let op = self.formula(|a, b, mask| a & mask | b & !mask);
                self.emit(op, d, [a, b, mask]);
            }
            "lop3" => {
                let (d, [a, b, c, table]) = self.operands(ty, operands)?;
                let op = self.formula(move |a, b, c| look_up_bits(table.plus, a, b, c));
                self.emit(op, d, [a, b, c]);
            }
            _ => {
                let op = self.integer_op(name, ty, m)?;
                self.simple(op, ty, operands)?;
            }
        }
        Ok(())
    }

    fn extended(&mut self, value: Value, ty: Type) -> Value {
        match value.register {
            ZERO => constant(ty.integer(value.plus) as u64),
            _ => self.compute(extension(ty), [NONE, value]),
        }
    }

    /// The step for an instruction of the form `d, a, b, c`. Atomics use it too.
    pub(super) fn integer_op(&mut self, name: &str, ty: Type, m: &mut Modifiers) -> Result<Op> {
        let int = move |register| ty.integer(register);
        Ok(match name {
            "add" if m.take("sat") => {
                self.formula(move |a, b, _| ty.saturate(int(a) + int(b)) as u64)
            }
            "sub" if m.take("sat") => {
                self.formula(move |a, b, _| ty.saturate(int(a) - int(b)) as u64)
            }
            "add" if ty.pair => self.elementwise(ty, |a, b, _| a.wrapping_add(b)),
            "min" | "max" => {
                let floor = if m.take("relu") { 0 } else { i128::MIN };
                let pick = if name == "min" { i128::min } else { i128::max };
                self.elementwise(ty, move |a, b, _| pick(int(a), int(b)).max(floor) as u64)
            }
            _ if ty.pair => return Err(UNKNOWN.to_owned()),
            "add" => Op::Add,
            "sub" => Op::Subtract,
            "and" => Op::And,
            "or" => Op::Or,
            "xor" => Op::Xor,
            "shl" => Op::ShiftLeft,
            "shr" => self.formula(move |a, b, _| (int(a) >> (b as u32).min(64)) as u64),
            "mul" | "mad" if m.take("lo") => Op::MultiplyAdd,
            "mul" | "mad" if m.take("hi") => {
                self.formula(move |a, b, c| high_product(ty, a, b).wrapping_add(c))
            }
            "mul24" | "mad24" => {
                let shift = m.choose(&[("lo", 0), ("hi", 16)]).ok_or(UNKNOWN)?;
                let narrow = move |register| Type { bits: 24, ..ty }.integer(register);
                self.formula(move |a, b, c| {
                    (((narrow(a) * narrow(b)) >> shift) as u64).wrapping_add(c)
                })
            }
            "div" | "rem" => self.formula(division(ty, name == "rem")),
            "neg" => self.formula(|a, _, _| a.wrapping_neg()),
            "abs" => self.formula(move |a, _, _| int(a).unsigned_abs() as u64),
            "sad" => self.formula(move |a, b, c| (int(a).abs_diff(int(b)) as u64).wrapping_add(c)),
            "dp4a" | "dp2a" => {
                let other = m.ty()?;
                let (bits, skip) = match name {
                    "dp4a" => (8, 0),
                    _ => (16, m.choose(&[("lo", 0), ("hi", 16)]).ok_or(UNKNOWN)?),
                };
                let (left, right) = (Type { bits, ..ty }, Type { bits: 8, ..other });
                self.formula(move |a, b, c| {
                    let term =
                        |i| left.integer(a >> (i * bits)) * right.integer(b >> (skip + i * 8));
                    c.wrapping_add((0..32 / bits).map(term).sum::<i128>() as u64)
                })
            }
            _ => return self.bit_op(name, ty, m),
        })
    }

    fn bit_op(&mut self, name: &str, ty: Type, m: &mut Modifiers) -> Result<Op> {
        let spare = u32::from(ty.spare_bits());
        Ok(match name {
            "cnot" => self.formula(move |a, _, _| (ty.truncate(a) == 0).into()),
            "popc" => self.formula(move |a, _, _| ty.truncate(a).count_ones().into()),
            "clz" => self.formula(move |a, _, _| (ty.truncate(a).leading_zeros() - spare).into()),
            "brev" => self.formula(move |a, _, _| a.reverse_bits() >> spare),
            "bfind" => {
                let as_shift = m.take("shiftamt");
                self.formula(move |a, _, _| {
                    let value = ty.integer(a);
                    match (if value < 0 { !value } else { value }).checked_ilog2() {
                        Some(bit) if as_shift => (63 - spare - bit).into(),
                        Some(bit) => bit.into(),
                        None => !0,
                    }
                })
            }
            "bfe" => self.formula(move |a, start, length| match (length & 0xff).min(64) as u8 {
                0 => 0,
                bits => {
                    let shifted = ty.integer(a) >> (start & 0xff).min(64);
                    Type { bits, ..ty }.integer(shifted as u64) as u64
                }
            }),
            "szext" => {
                let amount = shift_amount(m)?;
                self.formula(move |a, b, _| match amount(b) as u8 {
                    0 => 0,
                    bits => Type { bits, ..ty }.integer(a) as u64,
                })
            }
            "bmsk" => {
                let amount = shift_amount(m)?;
                self.formula(move |start, length, _| field(amount(start), amount(length)))
            }
            "shf" => {
                let left = m.choose(&[("l", true), ("r", false)]).ok_or(UNKNOWN)?;
                let amount = shift_amount(m)?;
                self.formula(move |a, b, c| {
                    if left { join(a, b) << amount(c) >> 32 } else { join(a, b) >> amount(c) }
                })
            }
            "prmt" => {
                let mode = m.choose(&PERMUTATION_MODES);
                self.formula(move |a, b, c| {
                    permute(join(a, b), mode.map_or(c, |mode| mode[c as usize & 3]))
                })
            }
            _ => return Err(UNKNOWN.to_owned()),
        })
    }

    /// `add.cc`, `addc`, `sub.cc`, `subc`, `mad.cc` and `madc`.
    fn with_carry(
        &mut self,
        name: &str,
        carry_out: bool,
        ty: Type,
        m: &mut Modifiers,
        operands: &[Operand],
    ) -> Result<()> {
        let (d, [mut a, mut b, c]) = self.operands(ty, operands)?;
        let sign = match name {
            "add" | "addc" => 1,
            "sub" | "subc" => -1,
            "mad" | "madc" => {
                let product = self.integer_op("mul", ty, m)?;
                (a, b) = (self.compute(product, [a, b]), c);
                1
            }
            _ => return Err(UNKNOWN.to_owned()),
        };
        let carry_in = if name.ends_with('c') { CARRY.into() } else { NONE };
        let exact = move |a, b, carry: u64| {
            i128::from(ty.truncate(a)) + sign * (i128::from(ty.truncate(b)) + i128::from(carry & 1))
        };
        let op = self.formula(move |a, b, carry| exact(a, b, carry) as u64);
        let sum = self.compute(op, [a, b, carry_in]);
        if carry_out {
            let op = self.formula(move |a, b, carry| (exact(a, b, carry) >> ty.bits != 0).into());
            self.emit(op, CARRY, [a, b, carry_in]);
        }
        self.copy(d, sum);
        Ok(())
    }
}

/// For each mode of `prmt`, the selectors that its four control values stand for.
const PERMUTATION_MODES: [(&str, [u64; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

fn permute(bytes: u64, selectors: u64) -> u64 {
    let pick = |index: usize| {
        let selector = selectors >> (4 * index);
        let byte = (bytes >> (8 * (selector & 7))) as i8;
        (if selector & 8 == 0 { byte } else { byte >> 7 }) as u8
    };
    u32::from_le_bytes(std::array::from_fn(pick)).into()
}

fn join(low: u64, high: u64) -> u64 {
    high << 32 | u64::from(low as u32)
}

/// A mask of `length` bits from bit `start`.
fn field(start: u64, length: u64) -> u64 {
    (((1u128 << length.min(64)) - 1) << start.min(64)) as u64
}

fn shift_amount(m: &mut Modifiers) -> Result<fn(u64) -> u64> {
    let clamp: fn(u64) -> u64 = |amount| (amount as u32).min(32).into();
    Ok(m.choose(&[("clamp", clamp), ("wrap", |amount| amount & 31)]).ok_or(UNKNOWN)?)
}

fn high_product(ty: Type, a: u64, b: u64) -> u64 {
    (ty.integer(a).wrapping_mul(ty.integer(b)) >> ty.bits) as u64
}

/// Division by zero does not trap; its result is unspecified.
fn division(ty: Type, remainder: bool) -> impl Fn(u64, u64, u64) -> u64 {
    move |a, b, _| {
        let (a, b) = (ty.integer(a) as u64, ty.integer(b) as u64);
        match (ty.is_signed(), remainder) {
            _ if b == 0 => !0,
            (true, false) => (a as i64).wrapping_div(b as i64) as u64,
            (true, true) => (a as i64).wrapping_rem(b as i64) as u64,
            (false, false) => a / b,
            (false, true) => a % b,
        }
    }
}

fn look_up_bits(table: u64, a: u64, b: u64, c: u64) -> u64 {
    let literal = |value: u64, wanted: u64| if wanted == 0 { !value } else { value };
    (0..8)
        .filter(|row| table >> row & 1 == 1)
        .fold(0, |bits, row| bits | literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1))
}
