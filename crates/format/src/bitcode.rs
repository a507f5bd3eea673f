//! What can be learnt from LLVM bitcode without LLVM.
//!
//! The layout of these few records has been stable since LLVM 5, so a file that is too new for any
//! installed LLVM still gets a verdict.

use crate::bitstream::{BLOCK_INFO, Block, BlockInfo, Item};
use crate::{Result, malformed, text, until_nul};
use devrt_target::{CpuLevel, Target};
use semver::Version;

pub(crate) const MAGIC: &[u8] = b"BC\xC0\xDE";

const MODULE_BLOCK: u64 = 8;
const ATTRIBUTE_GROUP_BLOCK: u64 = 10;
const CONSTANTS_BLOCK: u64 = 11;
const IDENTIFICATION_BLOCK: u64 = 13;
const STRING_TABLE_BLOCK: u64 = 23;

/// A bitcode file whose top-level blocks are all present.
pub struct Bitcode<'data> {
    /// The tool that last wrote the file, such as `LLVM19.1.7`. It survives `-fno-ident`.
    pub producer: String,
    module: Block<'data>,
    string_table: &'data [u8],
}

/// The module-level facts of a bitcode file.
#[derive(Debug, Default)]
pub struct Outline {
    /// The target triple.
    pub triple: String,
    /// The data layout as written, before any reader upgrades it.
    pub data_layout: String,
    /// The processor that its functions were compiled for, unless they are generic.
    pub processor: Option<String>,
    /// The level of x86-64 that all its functions may use.
    level: Option<CpuLevel>,
    /// Every function, variable and alias.
    pub symbols: Vec<Symbol>,
    /// The byte strings that initialize variables, each without a final NUL.
    pub strings: Vec<Vec<u8>>,
}

/// A function, variable or alias in bitcode.
#[derive(Debug)]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// Whether it is defined here and visible to other modules.
    pub exported: bool,
    /// Whether it is a function with a kernel's calling convention. LLVM 19 has none for NVPTX.
    pub kernel: bool,
}

impl<'data> Bitcode<'data> {
    /// Reads the top level, in time that does not depend on the file's size.
    pub fn parse(bytes: &'data [u8]) -> Result<Self> {
        let Some(bytes) = bytes.strip_prefix(MAGIC) else {
            return malformed("it does not start with the magic number of bitcode");
        };
        let (mut producer, mut module, mut string_table) = (String::new(), None, None);
        let (mut top, mut operands) = (Block::top_level(bytes), Vec::new());
        // Archives and containers pad with less than the smallest block.
        while top.rest().len() >= 8 {
            let Some(Item::Block(mut block)) = top.next(&mut operands)? else {
                return malformed("the bitcode has data outside its blocks");
            };
            match block.id {
                IDENTIFICATION_BLOCK => {
                    block.next(&mut operands)?;
                    producer = text(&to_bytes(&operands));
                }
                MODULE_BLOCK => module = module.or(Some(block)),
                STRING_TABLE_BLOCK => {
                    if let Some(Item::Record(_, blob)) = block.next(&mut operands)? {
                        string_table = string_table.or(Some(blob));
                    }
                }
                _ => {}
            }
        }
        let Some(module) = module else { return malformed("the bitcode has no module") };
        Ok(Self { producer, module, string_table: string_table.unwrap_or_default() })
    }

    /// The LLVM release in the producer string, if it names one.
    pub fn llvm_version(&self) -> Option<Version> {
        crate::compiler::leading_version(self.producer.strip_prefix("LLVM")?)
    }

    /// Reads the module's own records, skipping function bodies and metadata.
    pub fn outline(self) -> Result<Outline> {
        const TRIPLE: u64 = 2;
        const DATA_LAYOUT: u64 = 3;
        let (mut module, mut operands) = (self.module, Vec::new());
        let (mut outline, mut info) = (Outline::default(), BlockInfo::default());
        let mut name_bytes = 0;
        while let Some(item) = module.next(&mut operands)? {
            match item {
                Item::Block(block) => match block.id {
                    BLOCK_INFO => info = block.into_block_info()?,
                    CONSTANTS_BLOCK => outline.strings.extend(strings(block.enter(&info))?),
                    ATTRIBUTE_GROUP_BLOCK => outline.add_attributes(block.enter(&info))?,
                    _ => {}
                },
                Item::Record(TRIPLE, _) => outline.triple = text(&to_bytes(&operands)),
                Item::Record(DATA_LAYOUT, _) => outline.data_layout = text(&to_bytes(&operands)),
                Item::Record(code, _) => {
                    if let Some(symbol) = symbol(code, &operands, self.string_table) {
                        name_bytes += symbol.name.len();
                        if name_bytes > self.string_table.len() * 8 {
                            return malformed("the bitcode's symbol names overlap");
                        }
                        outline.symbols.push(symbol);
                    }
                }
            }
        }
        Ok(outline)
    }
}

fn symbol(code: u64, operands: &[u64], string_table: &[u8]) -> Option<Symbol> {
    const VARIABLE: u64 = 7;
    const FUNCTION: u64 = 8;
    const ALIAS: u64 = 14;
    // Appending, internal, private and available_externally.
    const UNEXPORTED_LINKAGES: [u64; 4] = [2, 3, 9, 12];
    // ptx_kernel and amdgpu_kernel.
    const KERNEL_CONVENTIONS: [u64; 2] = [71, 91];
    let &[offset, size, _, convention, body, linkage, ..] = operands else { return None };
    let defined = match code {
        VARIABLE => body != 0,
        FUNCTION => body == 0,
        ALIAS => true,
        _ => return None,
    };
    let name = string_table.get(offset as usize..)?.get(..size as usize)?;
    Some(Symbol {
        name: text(name),
        exported: defined && !UNEXPORTED_LINKAGES.contains(&linkage),
        kernel: code == FUNCTION && KERNEL_CONVENTIONS.contains(&convention),
    })
}

fn strings(mut block: Block<'_>) -> Result<Vec<Vec<u8>>> {
    const STRING: u64 = 8;
    const C_STRING: u64 = 9;
    let (mut strings, mut operands) = (Vec::new(), Vec::new());
    while let Some(item) = block.next(&mut operands)? {
        if let Item::Record(STRING | C_STRING, _) = item {
            strings.push(to_bytes(&operands));
        }
    }
    Ok(strings)
}

impl Outline {
    /// The target of its functions, unless they are generic. A named CPU counts as its level.
    pub fn target(&self) -> Option<Target> {
        match Target::from_clang(&self.triple, self.processor.as_ref()?)? {
            Target::Cpu(named) => Some(Target::Cpu(self.level.unwrap_or(named))),
            gpu => Some(gpu),
        }
    }

    fn add_attributes(&mut self, mut block: Block<'_>) -> Result<()> {
        let mut operands = Vec::new();
        while block.next(&mut operands)?.is_some() {
            let group = to_bytes(&operands);
            // A string attribute is the tag 4, then its key and value as C strings.
            let value = |key: &[u8]| {
                until_nul(&group[memchr::memmem::find(&group, key)? + key.len()..]).map(text)
            };
            self.processor = self.processor.take().or_else(|| value(b"\x04target-cpu\0"));
            // A function with more features than the rest is called only after a test of its own.
            let level = value(b"\x04target-features\0").map(|list| CpuLevel::of_features(&list));
            self.level = self.level.into_iter().chain(level).min();
        }
        Ok(())
    }
}

fn to_bytes(operands: &[u64]) -> Vec<u8> {
    operands.iter().map(|&operand| operand as u8).collect()
}
