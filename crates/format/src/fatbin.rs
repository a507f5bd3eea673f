//! The table of contents of CUDA's fat binaries. Compressed payloads are not read.
//!
//! NVIDIA does not document the format. What is read here was checked against the output of
//! CUDA 12.9's `fatbinary`.

use crate::cubin::Cubin;
use crate::{Result, malformed};
use devrt_target::{Features, Sm};

const MAGIC: u64 = 0xBA55_ED50;

/// One form of a fat binary's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    /// What it was compiled for.
    pub target: Sm,
    /// What it is.
    pub form: Form,
}

/// What a fat binary's code is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// PTX of this version, times ten.
    Ptx(u32),
    /// Machine code, with the version of its toolkit unless it is compressed.
    Cubin(Option<(u32, u32)>),
}

/// The contents of each fat binary in a section.
pub fn parse_all(mut bytes: &[u8]) -> Result<Vec<Vec<Code>>> {
    let mut all = Vec::new();
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        bytes = &bytes[start..];
        if field(bytes, 0, 4)? != MAGIC {
            return malformed("its .nv_fatbin section holds something that is not a fat binary");
        }
        let mut entries = skip(bytes, field(bytes, 6, 2)?.max(16))?;
        bytes = skip(entries, field(bytes, 8, 8)?)?;
        entries = &entries[..entries.len() - bytes.len()];
        let mut contents = Vec::new();
        while !entries.is_empty() {
            let (header, payload) = (entries, skip(entries, field(entries, 4, 4)?.max(48))?);
            entries = skip(payload, field(header, 8, 8)?)?;
            contents.extend(code(header, &payload[..payload.len() - entries.len()])?);
        }
        all.push(contents);
    }
    Ok(all)
}

fn code(header: &[u8], payload: &[u8]) -> Result<Option<Code>> {
    const PTX: u64 = 1;
    const CUBIN: u64 = 2;
    let features = match field(header, 40, 4)? >> 20 & 3 {
        0 => Features::Baseline,
        2 => Features::Family,
        _ => Features::Architecture,
    };
    let target = Sm { number: field(header, 28, 2)? as u16, features };
    let version = field(header, 26, 2)? * 10 + field(header, 24, 2)?;
    Ok(match field(header, 0, 2)? {
        PTX => Some(Code { target, form: Form::Ptx(version as u32) }),
        CUBIN => Some(Code {
            target,
            form: Form::Cubin(Cubin::parse(payload).ok().and_then(|cubin| cubin.toolkit())),
        }),
        _ => None,
    })
}

fn skip(bytes: &[u8], count: u64) -> Result<&[u8]> {
    bytes.get(count as usize..).map_or_else(|| malformed("its fat binary is cut short"), Ok)
}

fn field(bytes: &[u8], offset: usize, size: usize) -> Result<u64> {
    skip(bytes, (offset + size) as u64)?;
    Ok(bytes[offset..][..size].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}
