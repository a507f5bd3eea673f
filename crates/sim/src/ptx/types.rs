//! PTX's fundamental types and state spaces.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Predicate,
    /// Also the untyped `.bN`.
    Unsigned,
    Signed,
    Float,
    BrainFloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Type {
    pub kind: Kind,
    /// The width of one element.
    pub bits: u8,
    /// Two elements packed in one register, as in `.f16x2`.
    pub pair: bool,
}

impl Type {
    pub(crate) const U32: Self = Self::unsigned(32);
    pub(crate) const U64: Self = Self::unsigned(64);
    pub(crate) const F32: Self = Self { kind: Kind::Float, bits: 32, pair: false };

    pub(crate) const fn unsigned(bits: u8) -> Self {
        Self { kind: Kind::Unsigned, bits, pair: false }
    }

    /// Reads a type's name, without the dot.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let (element, pair) = name.strip_suffix("x2").map_or((name, false), |rest| (rest, true));
        let (kind, bits) = match element {
            "pred" => (Kind::Predicate, 1),
            "b8" | "u8" => (Kind::Unsigned, 8),
            "b16" | "u16" => (Kind::Unsigned, 16),
            "b32" | "u32" => (Kind::Unsigned, 32),
            "b64" | "u64" => (Kind::Unsigned, 64),
            "b128" => (Kind::Unsigned, 128),
            "s8" => (Kind::Signed, 8),
            "s16" => (Kind::Signed, 16),
            "s32" => (Kind::Signed, 32),
            "s64" => (Kind::Signed, 64),
            "f16" => (Kind::Float, 16),
            "f32" => (Kind::Float, 32),
            "f64" => (Kind::Float, 64),
            "bf16" => (Kind::BrainFloat, 16),
            _ => return None,
        };
        (!pair || bits == 16 || bits == 32).then_some(Self { kind, bits, pair })
    }

    pub(crate) fn size(self) -> usize {
        usize::from(self.bits.div_ceil(8)) << u8::from(self.pair)
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::BrainFloat)
    }

    pub(crate) fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    /// How many bits of a 64-bit register lie above one element.
    pub(crate) fn spare_bits(self) -> u8 {
        64u8.saturating_sub(self.bits)
    }

    /// The low element of `register`, zero-extended.
    pub(crate) fn truncate(self, register: u64) -> u64 {
        register << self.spare_bits() >> self.spare_bits()
    }

    /// The integer that the low element of `register` stands for.
    pub(crate) fn integer(self, register: u64) -> i128 {
        if self.is_signed() {
            ((register << self.spare_bits()) as i64 >> self.spare_bits()).into()
        } else {
            self.truncate(register).into()
        }
    }

    /// The value of this integer type that is nearest to `value`.
    pub(crate) fn saturate(self, value: i128) -> i128 {
        let largest = i128::from(u64::MAX >> self.spare_bits() >> u8::from(self.is_signed()));
        value.clamp(if self.is_signed() { -largest - 1 } else { 0 }, largest)
    }
}

/// Constants live in global memory and parameters on the stack, so three spaces are enough.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Generic,
    Global,
    Shared,
    Local,
}

impl Space {
    /// Reads a state space's name, without the dot.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        match name {
            "global" | "const" => Some(Self::Global),
            "shared" | "shared::cta" => Some(Self::Shared),
            "local" | "param" | "param::entry" | "param::func" => Some(Self::Local),
            _ => None,
        }
    }
}
