//! Splits PTX into tokens, with one token of lookahead.

use super::{Error, Kind, Result, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A name, or an opcode with all its modifiers.
    Word(&'a str),
    /// A word that starts with a dot, without the dot.
    Directive(&'a str),
    Number(&'a str),
    /// With its quotes.
    String(&'a str),

    Punctuation(u8),
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Literal {
    Integer(u64),
    Single(f32),
    Double(f64),
}

impl Literal {
    /// The literal's bits when it is used as a `ty`.
    pub(crate) fn bits(self, ty: Type) -> u64 {
        match (self, ty.kind, ty.bits) {
            (Self::Single(value), Kind::Float, 64) => f64::from(value).to_bits(),
            (Self::Double(value), Kind::Float, 32) => (value as f32).to_bits().into(),
            (Self::Single(value), ..) => value.to_bits().into(),
            (Self::Double(value), ..) => value.to_bits(),
            (Self::Integer(value), ..) => value,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_suffix('U').unwrap_or(text);
        let number = |digits, radix| u64::from_str_radix(digits, radix).ok();
        match digits.split_at_checked(2) {
            Some(("0f" | "0F", bits)) => {
                Some(Self::Single(f32::from_bits(number(bits, 16)?.try_into().ok()?)))
            }
            Some(("0d" | "0D", bits)) => Some(Self::Double(f64::from_bits(number(bits, 16)?))),
            Some(("0x" | "0X", digits)) => number(digits, 16).map(Self::Integer),
            Some(("0b" | "0B", digits)) => number(digits, 2).map(Self::Integer),
            _ if digits.contains(['.', 'e', 'E']) => digits.parse().ok().map(Self::Double),
            _ => number(digits, if digits.starts_with('0') { 8 } else { 10 }).map(Self::Integer),
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::Integer(value) => Self::Integer(value.wrapping_neg()),
            Self::Single(value) => Self::Single(-value),
            Self::Double(value) => Self::Double(-value),
        }
    }
}

pub(crate) struct Lexer<'a> {
    text: &'a str,
    token: Token<'a>,
    start: usize,
    end: usize,
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(text: &'a str, at: usize) -> Self {
        let mut lexer = Self { text, token: Token::End, start: at, end: at };
        lexer.advance();
        lexer
    }

    /// Where the next token starts.
    pub(crate) fn position(&self) -> usize {
        self.start
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.token
    }

    pub(super) fn advance(&mut self) {
        self.skip_blanks();
        self.start = self.end;
        let Some(&first) = self.text.as_bytes().get(self.start) else {
            self.token = Token::End;
            return;
        };
        self.end += 1;
        self.token = match first {
            b'.' => Token::Directive(&self.finish_word(false)[1..]),
            b'0'..=b'9' => Token::Number(self.finish_number()),
            b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | b'%' => Token::Word(self.finish_word(true)),
            b'"' => {
                self.skip_past(b"\"");
                Token::String(&self.text[self.start..self.end])
            }
            _ => Token::Punctuation(first),
        };
    }

    fn finish_word(&mut self, with_dots: bool) -> &'a str {
        loop {
            self.end += match self.text.as_bytes()[self.end..] {
                [b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$', ..] => 1,
                [b'.', ..] if with_dots => 1,
                [b':', b':', ..] => 2,
                _ => return &self.text[self.start..self.end],
            };
        }
    }

    fn finish_number(&mut self) -> &'a str {
        let number = self.finish_word(true);
        let has_exponent = number
            .strip_suffix(['e', 'E'])
            .is_some_and(|digits| digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.')));
        if has_exponent && self.text[self.end..].starts_with(['+', '-']) {
            self.end += 1;
            return self.finish_word(true);
        }
        number
    }

    fn skip_blanks(&mut self) {
        loop {
            match self.text.as_bytes()[self.end..] {
                [b' ' | b'\t' | b'\r' | b'\n', ..] => self.end += 1,
                [b'/', b'/', ..] => self.skip_past(b"\n"),
                [b'/', b'*', ..] => {
                    self.end += 2;
                    self.skip_past(b"*/");
                }
                _ => return,
            }
        }
    }

    fn skip_past(&mut self, terminator: &[u8]) {
        let rest = &self.text.as_bytes()[self.end..];
        let found = memchr::memmem::find(rest, terminator);
        self.end += found.map_or(rest.len(), |at| at + terminator.len());
    }

    /// Skips a directive that ends with its line, such as `.loc`.
    pub(super) fn skip_line(&mut self) {
        self.skip_past(b"\n");
        self.advance();
    }

    /// Skips everything up to and including `last`, and any braces on the way.
    pub(super) fn skip_through(&mut self, last: u8) -> Result<()> {
        let mut depth = 0usize;
        loop {
            match self.token {
                Token::End => return Err(self.missing(last)),
                Token::Punctuation(b'{') => depth += 1,
                Token::Punctuation(b'}') => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth == 0 && self.accept(last) {
                return Ok(());
            }
            self.advance();
        }
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        Error { at: self.start, message: format!("expected {what}") }
    }

    fn missing(&self, punctuation: u8) -> Error {
        self.expected(&format!("`{}`", char::from(punctuation)))
    }

    pub(super) fn accept(&mut self, punctuation: u8) -> bool {
        let found = self.token == Token::Punctuation(punctuation);
        if found {
            self.advance();
        }
        found
    }

    pub(super) fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.accept(punctuation) { Ok(()) } else { Err(self.missing(punctuation)) }
    }

    pub(super) fn word(&mut self) -> Result<&'a str> {
        let Token::Word(word) = self.token else { return Err(self.expected("a name")) };
        self.advance();
        Ok(word)
    }

    pub(super) fn literal(&mut self) -> Result<Literal> {
        let negative = self.accept(b'-');
        let Token::Number(text) = self.token else { return Err(self.expected("a number")) };
        let literal = Literal::parse(text).ok_or_else(|| self.expected("a valid number"))?;
        self.advance();
        Ok(if negative { literal.negated() } else { literal })
    }

    pub(super) fn integer(&mut self) -> Result<u64> {
        match self.literal()? {
            Literal::Integer(value) => Ok(value),
            _ => Err(self.expected("an integer")),
        }
    }

    /// The `+8`, `+-8` or `-8` that may follow a name.
    pub(super) fn offset(&mut self) -> Result<u64> {
        let present = self.accept(b'+') || self.token == Token::Punctuation(b'-');
        if present { self.integer() } else { Ok(0) }
    }

    /// Reads items with commas between them, and then `close`.
    pub(super) fn list<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(close) {
            if !items.is_empty() {
                self.expect(b',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}
