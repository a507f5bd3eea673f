//! Reads PTX text.
//!
//! `ptxas` has already accepted everything that arrives here, so the parser is lenient about what
//! is legal. It still fails cleanly on anything it does not understand.

mod lexer;
mod module;
mod statement;
mod types;

pub(crate) use lexer::{Lexer, Literal};
pub(crate) use module::{Function, Linkage, Module, Variable};
pub(crate) use statement::{Instruction, Operand, Statement};
pub(crate) use types::{Kind, Space, Type};

/// What is wrong, and at which byte of the module's text.
#[derive(Debug)]
pub(crate) struct Error {
    pub at: usize,
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Names and quotes the line that holds byte `at` of `text`.
pub(crate) fn quote_line(text: &str, at: usize) -> String {
    let (before, after) = text.as_bytes().split_at(at.min(text.len()));
    let number = memchr::memchr_iter(b'\n', before).count() + 1;
    let start = memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1);
    let end = before.len() + memchr::memchr(b'\n', after).unwrap_or(after.len());
    let words: Vec<&str> = text[start..end].split_whitespace().take(16).collect();
    format!("PTX line {number}: {}", words.join(" "))
}

/// The source file and line of byte `at`, in the function whose body starts at byte `body`. Only
/// code that was compiled with line tables has one.
pub(crate) fn source_line(text: &str, body: usize, at: usize) -> Option<String> {
    fn directive<'a>(line: &'a str, name: &str) -> Option<(&'a str, &'a str)> {
        let operands = line.trim_start().strip_prefix(name)?.strip_prefix([' ', '\t'])?;
        operands.trim_start().split_once([' ', '\t'])
    }
    let (file, rest) =
        text.get(body..at)?.lines().rev().find_map(|line| directive(line, ".loc"))?;
    let mut files = text.lines().filter_map(|line| directive(line, ".file"));
    let (_, name) = files.find(|&(number, _)| number == file)?;
    Some(format!("{}:{}", name.rsplit('"').nth(1)?, rest.split_whitespace().next()?))
}
