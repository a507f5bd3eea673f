//! Appends steps to the function that is being lowered.

use super::{Branch, Lowering};
use crate::code::{Formula, Op, Register, SINK, Step, ZERO};
use crate::ptx::Type;

/// A register plus a constant, which covers registers, literals and addresses alike.
#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    pub register: Register,
    pub plus: u64,
}

pub(super) const NONE: Value = constant(0);

pub(super) const fn constant(plus: u64) -> Value {
    Value { register: ZERO, plus }
}

impl From<Register> for Value {
    fn from(register: Register) -> Self {
        Self { register, plus: 0 }
    }
}

impl Value {
    pub(super) fn offset(self, by: u64) -> Self {
        Self { plus: self.plus.wrapping_add(by), ..self }
    }
}

impl<'a> Lowering<'a> {
    fn temporary(&mut self) -> Register {
        if self.temporaries_used == self.temporaries.len() {
            self.temporaries.push(self.code.registers as Register);
            self.code.registers += 1;
        }
        self.temporaries_used += 1;
        self.temporaries[self.temporaries_used - 1]
    }

    pub(super) fn emit<const N: usize>(&mut self, op: Op, d: Register, sources: [Value; N]) {
        let [a, b, c] = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(NONE));
        // A step has room for one constant, so the others go through registers.
        let [a, c] = [a, c].map(|value| match value.plus {
            0 => value.register,
            _ => self.compute(Op::Add, [NONE, value]).register,
        });
        self.code.steps.push(Step {
            op,
            counted: false,
            d,
            a,
            b: b.register,
            c,
            immediate: b.plus,
        });
        self.code.positions.push(self.position);
    }

    /// Emits a step whose result goes to a temporary.
    pub(super) fn compute<const N: usize>(&mut self, op: Op, sources: [Value; N]) -> Value {
        let d = self.temporary();
        self.emit(op, d, sources);
        d.into()
    }

    pub(super) fn copy(&mut self, d: Register, value: Value) {
        self.emit(Op::Add, d, [NONE, value]);
    }

    pub(super) fn shifted_right(&mut self, value: Value, bits: u8) -> Value {
        let op = self.formula(move |value, _, _| value >> bits);
        self.compute(op, [value])
    }

    pub(super) fn branch(&mut self, predicate: Register, wanted: bool, label: &'a str) {
        self.branches.push(Branch {
            step: self.code.steps.len(),
            scope: self.scopes.current(),
            label,
        });
        self.emit(Op::BranchIf(wanted), SINK, [predicate.into()]);
    }

    pub(super) fn formula(
        &mut self,
        formula: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static,
    ) -> Op {
        self.boxed_formula(Box::new(formula))
    }

    pub(super) fn boxed_formula(&mut self, formula: Formula) -> Op {
        self.code.formulas.push(formula);
        Op::Formula(self.code.formulas.len() as u32 - 1)
    }

    /// A formula that is applied to each element of `ty`.
    pub(super) fn elementwise(
        &mut self,
        ty: Type,
        formula: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static,
    ) -> Op {
        if !ty.pair {
            return self.formula(formula);
        }
        let formula: Formula = Box::new(formula);
        self.formula(move |a, b, c| {
            let high = formula(a >> ty.bits, b >> ty.bits, c >> ty.bits);
            ty.truncate(formula(a, b, c)) | high << ty.bits
        })
    }
}

/// The step that extends its second operand from `ty` to 64 bits.
pub(super) fn extension(ty: Type) -> Op {
    if ty.is_signed() { Op::SignExtend(ty.spare_bits()) } else { Op::ZeroExtend(ty.spare_bits()) }
}
