//! LLVM's bitstream container: nested blocks of records, with abbreviations.
//!
//! Written here because the crates for it size their buffers by lengths that they have not checked,
//! and so abort on a damaged file. Blocks are skipped in constant time unless entered.

use crate::{Result, malformed};
use std::collections::HashMap;
use std::rc::Rc;

/// The block that defines abbreviations for other blocks.
pub(crate) const BLOCK_INFO: u64 = 0;

#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u32),
    Vbr(u32),
    Array,
    Char6,
    Blob,
}

type Abbreviation = Rc<[Operand]>;

/// Abbreviations that every block with a given ID starts with.
#[derive(Default)]
pub(crate) struct BlockInfo(HashMap<u64, Vec<Abbreviation>>);

/// A block being read, or the top level of a file.
pub(crate) struct Block<'data> {
    pub(crate) id: u64,
    bytes: &'data [u8],
    bit: usize,
    code_width: u32,
    abbreviations: Vec<Abbreviation>,
    /// How many more operands may be produced. Literal operands take no bits, so without this a
    /// small file could describe an enormous one.
    budget: usize,
}

pub(crate) enum Item<'data> {
    Block(Block<'data>),
    /// A record's code and blob. Its operands are left in the caller's buffer.
    Record(u64, &'data [u8]),
}

impl<'data> Block<'data> {
    /// The top level, from just after the magic number.
    pub(crate) fn top_level(bytes: &'data [u8]) -> Self {
        Self::new(u64::MAX, bytes, 2)
    }

    fn new(id: u64, bytes: &'data [u8], code_width: u32) -> Self {
        Self { id, bytes, bit: 0, code_width, abbreviations: Vec::new(), budget: bytes.len() * 16 }
    }

    /// Readies a block for reading.
    pub(crate) fn enter(mut self, info: &BlockInfo) -> Self {
        self.abbreviations = info.0.get(&self.id).cloned().unwrap_or_default();
        self
    }

    /// The bytes not yet read.
    pub(crate) fn rest(&self) -> &'data [u8] {
        &self.bytes[self.bit / 8..]
    }

    /// The next item, or `None` at the end of the block.
    pub(crate) fn next(&mut self, operands: &mut Vec<u64>) -> Result<Option<Item<'data>>> {
        operands.clear();
        loop {
            match self.fixed(self.code_width)? {
                0 => return Ok(None),
                1 => return self.subblock().map(|block| Some(Item::Block(block))),
                2 => {
                    let abbreviation = self.define_abbreviation()?;
                    self.abbreviations.push(abbreviation);
                }
                3 => {
                    let code = self.vbr(6)?;
                    self.array(Operand::Vbr(6), operands)?;
                    return Ok(Some(Item::Record(code, &[])));
                }
                id => return self.abbreviated(id - 4, operands).map(Some),
            }
        }
    }

    /// Reads a block whose ID is [`BLOCK_INFO`].
    pub(crate) fn into_block_info(mut self) -> Result<BlockInfo> {
        const SET_BLOCK_ID: u64 = 1;
        let (mut info, mut operands, mut current) = (BlockInfo::default(), Vec::new(), 0);
        loop {
            let item = self.next(&mut operands)?;
            info.0.entry(current).or_default().append(&mut self.abbreviations);
            match (item, operands.first()) {
                (None, _) => return Ok(info),
                (Some(Item::Record(SET_BLOCK_ID, _)), Some(&id)) => current = id,
                _ => {}
            }
        }
    }

    fn subblock(&mut self) -> Result<Self> {
        let (id, code_width) = (self.vbr(8)?, self.vbr(4)?);
        self.bit = self.bit.next_multiple_of(32);
        let words = self.fixed(32)?;
        if !(2..=32).contains(&code_width) {
            return malformed("a bitcode block has an impossible code width");
        }
        Ok(Self::new(id, self.take(words * 4)?, code_width as u32))
    }

    fn define_abbreviation(&mut self) -> Result<Abbreviation> {
        (0..self.vbr(5)?)
            .map(|_| {
                if self.fixed(1)? == 1 {
                    return Ok(Operand::Literal(self.vbr(8)?));
                }
                Ok(match self.fixed(3)? {
                    encoding @ (1 | 2) => match (encoding, self.vbr(5)?) {
                        (_, 0) => Operand::Literal(0),
                        (1, width @ 1..=32) => Operand::Fixed(width as u32),
                        (2, width @ 2..=32) => Operand::Vbr(width as u32),
                        _ => return malformed("a bitcode field has an impossible width"),
                    },
                    3 => Operand::Array,
                    4 => Operand::Char6,
                    5 => Operand::Blob,
                    _ => return malformed("a bitcode field has an unknown encoding"),
                })
            })
            .collect()
    }

    fn abbreviated(&mut self, index: u64, operands: &mut Vec<u64>) -> Result<Item<'data>> {
        let abbreviation = self.abbreviations.get(index as usize).cloned();
        let Some([first, fields @ ..]) = abbreviation.as_deref() else {
            return malformed("a bitcode record uses an undefined abbreviation");
        };
        let code = self.scalar(*first)?;
        for (position, &field) in fields.iter().enumerate() {
            match (field, &fields[position + 1..]) {
                (Operand::Array, &[element]) => {
                    self.array(element, operands)?;
                    break;
                }
                (Operand::Blob, []) => {
                    let length = self.vbr(6)?;
                    self.bit = self.bit.next_multiple_of(32);
                    let blob = self.take(length)?;
                    self.bit = self.bit.next_multiple_of(32).min(self.bytes.len() * 8);
                    return Ok(Item::Record(code, blob));
                }
                _ => operands.push(self.scalar(field)?),
            }
        }
        Ok(Item::Record(code, &[]))
    }

    fn array(&mut self, element: Operand, operands: &mut Vec<u64>) -> Result<()> {
        for _ in 0..self.vbr(6)? {
            operands.push(self.scalar(element)?);
        }
        Ok(())
    }

    fn scalar(&mut self, operand: Operand) -> Result<u64> {
        const CHAR6: &[u8; 64] =
            b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        let Some(budget) = self.budget.checked_sub(1) else {
            return malformed("a bitcode block has more fields than it has room for");
        };
        self.budget = budget;
        match operand {
            Operand::Literal(value) => Ok(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Vbr(width) => self.vbr(width),
            Operand::Char6 => Ok(CHAR6[self.fixed(6)? as usize].into()),
            Operand::Array | Operand::Blob => malformed("a bitcode abbreviation is not valid"),
        }
    }

    /// Whole bytes, from a byte boundary.
    fn take(&mut self, length: u64) -> Result<&'data [u8]> {
        let rest = self.bytes.get(self.bit / 8..).unwrap_or_default();
        let Some(taken) = usize::try_from(length).ok().and_then(|length| rest.get(..length)) else {
            return malformed("the bitcode ends inside a block");
        };
        self.bit += taken.len() * 8;
        Ok(taken)
    }

    /// At most 32 bits.
    fn fixed(&mut self, width: u32) -> Result<u64> {
        let end = self.bit + width as usize;
        let Some(bytes) = self.bytes.get(self.bit / 8..end.div_ceil(8)) else {
            return malformed("the bitcode ends inside a record");
        };
        let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        let value = (word >> (self.bit % 8)) & ((1 << width) - 1);
        self.bit = end;
        Ok(value)
    }

    fn vbr(&mut self, width: u32) -> Result<u64> {
        let more = 1 << (width - 1);
        let mut value = 0;
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & (more - 1)) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        malformed("a number in the bitcode is too long")
    }
}
