//! A module's declarations. Function bodies are only located, since most are never called.

use super::lexer::Token;
use super::{Lexer, Result, Space, Type};

const MAX_VARIABLE_SIZE: u64 = 1 << 36;

/// Ordered by which definition wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Linkage {
    Private,
    Extern,
    Weak,
    Visible,
}

#[derive(Debug, Default)]
pub(crate) struct Module {
    pub variables: Vec<(Linkage, Variable)>,
    pub functions: Vec<(Linkage, Function)>,
    /// Each is a declared function's name, and the function that it stands for.
    pub aliases: Vec<(String, String)>,
}

#[derive(Debug)]
pub(crate) struct Variable {
    pub name: String,
    pub space: Space,
    pub align: usize,
    /// Zero for an array of unknown length.
    pub size: usize,
    /// The first bytes of the initial value; the rest is zero.
    pub contents: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// Part of an initial value that is an address: `(symbol + addend) >> shift`, in `size` bytes.
#[derive(Debug)]
pub(crate) struct Relocation {
    pub offset: usize,
    pub size: usize,
    pub symbol: String,
    pub addend: u64,
    pub shift: u32,
}

#[derive(Debug)]
pub(crate) struct Function {
    pub name: String,
    pub is_kernel: bool,
    pub results: Vec<Variable>,
    pub parameters: Vec<Variable>,
    /// From `.maxntid` or `.reqntid`.
    pub max_threads: Option<u64>,
    /// The position of the opening brace; a declaration has none.
    pub body: Option<usize>,
}

impl Module {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let lexer = &mut Lexer::new(text, 0);
        let mut module = Self::default();
        while lexer.peek() != Token::End {
            let linkage = linkage(lexer);
            match lexer.peek() {
                Token::Directive("version" | "target" | "address_size" | "file") => {
                    lexer.skip_line();
                }
                Token::Directive("section") => lexer.skip_through(b'}')?,
                Token::Directive("pragma") => lexer.skip_through(b';')?,
                Token::Directive("alias") => {
                    lexer.advance();
                    let alias = lexer.word()?;
                    lexer.expect(b',')?;
                    module.aliases.push((alias.to_owned(), lexer.word()?.to_owned()));
                    lexer.expect(b';')?;
                }
                Token::Directive("func" | "entry") => {
                    module.functions.push((linkage, Function::parse(lexer)?));
                }
                _ => {
                    module.variables.push((linkage, Variable::parse(lexer)?));
                    lexer.expect(b';')?;
                }
            }
        }
        Ok(module)
    }
}

fn linkage(lexer: &mut Lexer) -> Linkage {
    let linkage = match lexer.peek() {
        Token::Directive("extern") => Linkage::Extern,
        Token::Directive("weak" | "common") => Linkage::Weak,
        Token::Directive("visible") => Linkage::Visible,
        _ => return Linkage::Private,
    };
    lexer.advance();
    linkage
}

impl Function {
    fn parse(lexer: &mut Lexer) -> Result<Self> {
        let parameter_list = |lexer: &mut Lexer| {
            if lexer.accept(b'(') { lexer.list(b')', Variable::parse) } else { Ok(Vec::new()) }
        };
        let is_kernel = lexer.peek() == Token::Directive("entry");
        lexer.advance();
        let results = parameter_list(lexer)?;
        let name = lexer.word()?.to_owned();
        let parameters = parameter_list(lexer)?;
        let mut max_threads = None;
        let body = loop {
            match lexer.peek() {
                Token::Directive("maxntid" | "reqntid") => {
                    lexer.advance();
                    let mut threads = lexer.integer()?;
                    while lexer.accept(b',') {
                        threads = threads.saturating_mul(lexer.integer()?);
                    }
                    max_threads = Some(threads);
                }
                Token::Directive("pragma") => lexer.skip_through(b';')?,
                // The other directives only tune the machine code.
                Token::Directive(_) | Token::Number(_) | Token::Punctuation(b',') => {
                    lexer.advance();
                }
                Token::Punctuation(b'{') => {
                    let start = lexer.position();
                    lexer.skip_through(b'}')?;
                    break Some(start);
                }
                _ => {
                    lexer.expect(b';')?;
                    break None;
                }
            }
        };
        Ok(Self { name, is_kernel, results, parameters, max_threads, body })
    }
}

impl Variable {
    pub(super) fn parse(lexer: &mut Lexer) -> Result<Self> {
        let (space, ty, elements, align) = attributes(lexer)?;
        let name = lexer.word()?.to_owned();
        let mut size = ty.size() as u64 * elements;
        let align = align.unwrap_or(size);
        while lexer.accept(b'[') {
            size = size.saturating_mul(lexer.list(b']', Lexer::integer)?.pop().unwrap_or(0));
        }
        if size > MAX_VARIABLE_SIZE || !align.is_power_of_two() || align > 1 << 16 {
            return Err(lexer.expected("a size and an alignment that a GPU can hold"));
        }
        let (size, align) = (size as usize, align as usize);
        let mut variable =
            Self { name, space, align, size, contents: Vec::new(), relocations: Vec::new() };
        if lexer.accept(b'=') {
            if lexer.accept(b'{') {
                lexer.list(b'}', |lexer| variable.parse_element(lexer, ty))?;
            } else {
                variable.parse_element(lexer, ty)?;
            }
            variable.size = size.max(variable.contents.len());
        }
        Ok(variable)
    }

    /// Reads a number, an address, or one byte of an address such as `0xFF00(generic(x)+8)`.
    fn parse_element(&mut self, lexer: &mut Lexer, ty: Type) -> Result<()> {
        let mut bits = 0;
        if let Token::Word(_) = lexer.peek() {
            self.parse_address(lexer, ty, 0)?;
        } else {
            bits = lexer.literal()?.bits(ty);
            if lexer.accept(b'(') {
                self.parse_address(lexer, ty, bits.trailing_zeros() % 64)?;
                lexer.expect(b')')?;
            }
        }
        self.contents.extend(&u128::from(bits).to_le_bytes()[..ty.size()]);
        Ok(())
    }

    fn parse_address(&mut self, lexer: &mut Lexer, ty: Type, shift: u32) -> Result<()> {
        let mut symbol = lexer.word()?;
        // A global address is also a generic one, so the conversion changes nothing.
        if symbol == "generic" && lexer.accept(b'(') {
            symbol = lexer.word()?;
            lexer.expect(b')')?;
        }
        self.relocations.push(Relocation {
            offset: self.contents.len(),
            size: ty.size().min(8),
            symbol: symbol.to_owned(),
            addend: lexer.offset()?,
            shift,
        });
        Ok(())
    }
}

/// Reads what precedes a variable's name: its space, type, vector length and alignment.
fn attributes(lexer: &mut Lexer) -> Result<(Space, Type, u64, Option<u64>)> {
    let mut space = None;
    let mut ty = None;
    let mut elements = 1;
    let mut align = None;
    // After `.ptr`, a space and an alignment describe the pointee.
    let mut pointee = false;
    while let Token::Directive(directive) = lexer.peek() {
        lexer.advance();
        match directive {
            "align" if pointee => drop(lexer.integer()?),
            "align" => align = Some(lexer.integer()?),
            "attribute" => lexer.skip_through(b')')?,
            "ptr" => pointee = true,
            "v2" => elements = 2,
            "v4" => elements = 4,
            _ => {
                space = space.or(Space::parse(directive));
                ty = ty.or(Type::parse(directive));
            }
        }
    }
    let (space, ty) = space.zip(ty).ok_or_else(|| lexer.expected("a declaration"))?;
    Ok((space, ty, elements, align))
}
