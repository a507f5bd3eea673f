//! The statements of a function's body.

use super::lexer::Token;
use super::{Lexer, Literal, Result, Type, Variable};

#[derive(Debug)]
pub(crate) enum Statement<'a> {
    OpenScope,
    CloseScope,
    Label(&'a str),
    /// A named list of labels, for `brx.idx`.
    BranchTargets(&'a str, Vec<&'a str>),
    /// Each name may have a count, as in `%r<12>`.
    Registers(Type, Vec<(&'a str, Option<u64>)>),
    Variable(Variable),
    Instruction(Instruction<'a>),
    /// A bit for each byte of the next load. The others are padding, which may be out of bounds.
    UsedBytes(u64),
    /// Line numbers, prototypes and hints, none of which affect what the code does.
    Annotation,
}

#[derive(Debug)]
pub(crate) struct Instruction<'a> {
    pub guard: Option<Operand<'a>>,
    /// With its modifiers, as in `ld.global.u32`.
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Debug)]
pub(crate) enum Operand<'a> {
    /// A register, variable, function or label, and an offset.
    Name(&'a str, u64),
    Literal(Literal),
    /// `!p`
    Not(&'a str),
    /// `d|p`
    Both(&'a str, &'a str),
    /// `[a]`
    Address(Box<Operand<'a>>),
    /// `{a, b}` or `(a, b)`
    List(Vec<Operand<'a>>),
}

impl<'a> Statement<'a> {
    pub(crate) fn parse(lexer: &mut Lexer<'a>) -> Result<Self> {
        if lexer.accept(b'{') {
            return Ok(Self::OpenScope);
        }
        if lexer.accept(b'}') {
            return Ok(Self::CloseScope);
        }
        match lexer.peek() {
            Token::Directive("loc") => {
                lexer.skip_line();
                Ok(Self::Annotation)
            }
            Token::Directive("pragma") => {
                lexer.advance();
                let mask = match lexer.peek() {
                    Token::String(text) => {
                        text.trim_matches('"').strip_prefix("used_bytes_mask 0x")
                    }
                    _ => None,
                };
                let mask = mask.and_then(|digits| u64::from_str_radix(digits, 16).ok());
                lexer.skip_through(b';').map(|()| mask.map_or(Self::Annotation, Self::UsedBytes))
            }
            Token::Directive("callprototype" | "calltargets") | Token::Punctuation(b';') => {
                lexer.skip_through(b';').map(|()| Self::Annotation)
            }
            Token::Directive("reg") => Self::parse_registers(lexer),
            Token::Directive(_) => {
                let variable = Variable::parse(lexer)?;
                lexer.expect(b';').map(|()| Self::Variable(variable))
            }
            _ => Self::parse_instruction_or_label(lexer),
        }
    }

    fn parse_registers(lexer: &mut Lexer<'a>) -> Result<Self> {
        lexer.advance();
        let ty = match lexer.peek() {
            Token::Directive(name) => Type::parse(name),
            _ => None,
        };
        let ty = ty.ok_or_else(|| lexer.expected("a scalar type"))?;
        lexer.advance();
        let names = lexer.list(b';', |lexer| {
            let name = lexer.word()?;
            let count =
                if lexer.accept(b'<') { lexer.list(b'>', Lexer::integer)?.pop() } else { None };
            Ok((name, count))
        })?;
        Ok(Self::Registers(ty, names))
    }

    fn parse_instruction_or_label(lexer: &mut Lexer<'a>) -> Result<Self> {
        let guard = if lexer.accept(b'@') { Some(Operand::parse_simple(lexer)?) } else { None };
        let word = lexer.word()?;
        if !lexer.accept(b':') {
            let operands = lexer.list(b';', Operand::parse)?;
            return Ok(Self::Instruction(Instruction { guard, opcode: word, operands }));
        }
        if lexer.peek() != Token::Directive("branchtargets") {
            return Ok(Self::Label(word));
        }
        lexer.advance();
        Ok(Self::BranchTargets(word, lexer.list(b';', Lexer::word)?))
    }
}

impl<'a> Operand<'a> {
    fn parse(lexer: &mut Lexer<'a>) -> Result<Self> {
        if lexer.accept(b'{') {
            lexer.list(b'}', Self::parse_simple).map(Self::List)
        } else if lexer.accept(b'(') {
            lexer.list(b')', Self::parse_simple).map(Self::List)
        } else if lexer.accept(b'[') {
            let address = Self::parse_simple(lexer)?;
            lexer.expect(b']').map(|()| Self::Address(Box::new(address)))
        } else {
            Self::parse_simple(lexer)
        }
    }

    fn parse_simple(lexer: &mut Lexer<'a>) -> Result<Self> {
        if lexer.accept(b'!') {
            return lexer.word().map(Self::Not);
        }
        let Token::Word(name) = lexer.peek() else { return lexer.literal().map(Self::Literal) };
        lexer.advance();
        if lexer.accept(b'|') {
            Ok(Self::Both(name, lexer.word()?))
        } else {
            Ok(Self::Name(name, lexer.offset()?))
        }
    }
}
