//! A parsed text: a flat list of nodes that point into it. Strings and numbers are only checked,
//! and decoded when someone asks.

use std::borrow::Cow;

use super::write::Output;
use crate::error::Result;
use crate::kernels::records::Options;

const MAX_DEPTH: usize = 1000;

/// Which departures from the standard are let through.
#[derive(Clone, Copy)]
pub struct Syntax {
    single_quotes: bool,
    control_characters: bool,
    any_escape: bool,
    leading_zeros: bool,
    non_numeric_numbers: bool,
    unquoted_names: bool,
    comments: bool,
}

impl Syntax {
    /// That of the functions that take no options.
    pub const LENIENT: Syntax = Syntax {
        single_quotes: true,
        control_characters: true,
        any_escape: false,
        leading_zeros: false,
        non_numeric_numbers: false,
        unquoted_names: false,
        comments: false,
    };

    pub fn new(options: &Options) -> Result<Syntax> {
        Ok(Syntax {
            single_quotes: options.flag("allowSingleQuotes", true)?,
            control_characters: options.flag("allowUnquotedControlChars", false)?,
            any_escape: options.flag("allowBackslashEscapingAnyCharacter", false)?,
            leading_zeros: options.flag("allowNumericLeadingZeros", false)?,
            non_numeric_numbers: options.flag("allowNonNumericNumbers", true)?,
            unquoted_names: options.flag("allowUnquotedFieldNames", false)?,
            comments: options.flag("allowComments", false)?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Boolean,
    Integer,
    Float,
    String,
    Array,
    Object,
}

#[derive(Clone, Copy)]
struct Node<'a> {
    kind: Kind,
    escaped: bool,
    /// How many nodes the value takes, this one included. An object's are keys and values in turn.
    size: u32,
    /// Of a string, what lies between the quotes.
    raw: &'a str,
}

pub struct Document<'a>(Vec<Node<'a>>);

/// One value of a document.
#[derive(Clone, Copy)]
pub struct Json<'d, 'a>(&'d [Node<'a>]);

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, syntax: Syntax) -> Option<Document<'a>> {
        let mut parser = Parser { text, at: 0, syntax, nodes: Vec::with_capacity(32) };
        parser.value(0)?;
        Some(Document(parser.nodes))
    }

    pub fn root(&self) -> Json<'_, 'a> {
        Json(&self.0)
    }
}

impl<'d, 'a> Json<'d, 'a> {
    pub fn kind(self) -> Kind {
        self.0[0].kind
    }

    /// A number or a word as it was written.
    pub fn raw(self) -> &'a str {
        self.0[0].raw
    }

    /// The contents of a string, or else the value as compact JSON.
    #[inline(always)]
    pub fn text(self) -> Cow<'a, str> {
        match self.0[0] {
            Node { kind: Kind::String, escaped: true, raw, .. } => unescape(raw).into(),
            Node { kind: Kind::String | Kind::Integer | Kind::Boolean, raw, .. } => raw.into(),
            _ => self.compact().into(),
        }
    }

    #[inline(never)]
    fn compact(self) -> String {
        let mut output = Output::default();
        output.copy(self);
        output.text
    }

    /// The elements of an array.
    pub fn members(self) -> impl Iterator<Item = Json<'d, 'a>> {
        let mut rest = &self.0[1..];
        std::iter::from_fn(move || rest.split_off(..rest.first()?.size as usize).map(Json))
    }

    /// The keys and values of an object. Nothing else has any.
    pub fn fields(self) -> impl Iterator<Item = (Cow<'a, str>, Json<'d, 'a>)> {
        let object = if self.kind() == Kind::Object { self } else { Json(&self.0[..1]) };
        let mut members = object.members();
        std::iter::from_fn(move || Some((members.next()?.text(), members.next()?)))
    }
}

#[inline(never)]
fn unescape(raw: &str) -> String {
    let (mut units, mut chars) = (Vec::with_capacity(raw.len()), raw.chars());
    while let Some(next) = chars.next() {
        let plain = match if next == '\\' { chars.next() } else { None } {
            Some('u') => {
                let digits = chars.by_ref().take(4).filter_map(|digit| digit.to_digit(16));
                units.push(digits.fold(0, |unit, digit| unit << 4 | digit as u16));
                continue;
            }
            Some('b') => '\x08',
            Some('f') => '\x0c',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            other => other.unwrap_or(next),
        };
        units.extend_from_slice(plain.encode_utf16(&mut [0; 2]));
    }
    char::decode_utf16(units).map(|decoded| decoded.unwrap_or('?')).collect()
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    syntax: Syntax,
    nodes: Vec<Node<'a>>,
}

impl<'a> Parser<'a> {
    #[inline]
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    fn eat(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let found = self.peek().is_some_and(wanted);
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn eat_while(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let count =
            self.text.as_bytes()[self.at..].iter().take_while(|&&byte| wanted(byte)).count();
        self.at += count;
        count
    }

    /// Passes over bytes, eight at a time, up to the first whose top bit `stops` sets.
    #[inline(always)]
    fn eat_until(&mut self, stops: impl Fn(u64) -> u64) -> usize {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let mut at = start;
        while at < bytes.len() {
            let tail = || bytes[at..].iter().rfold(0, |eight, &byte| eight << 8 | u64::from(byte));
            let eight =
                bytes[at..].first_chunk().map_or_else(tail, |&eight| u64::from_le_bytes(eight));
            let passed = (stops(eight) & TOP_BITS).trailing_zeros() as usize / 8;
            at += passed;
            if passed < 8 {
                break;
            }
        }
        self.at = at.min(bytes.len());
        self.at - start
    }

    /// Passes over spaces and comments, and shows what follows.
    #[inline(always)]
    fn next_token(&mut self) -> Option<u8> {
        loop {
            match self.peek()? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                b'/' if self.syntax.comments => self.comment()?,
                token => return Some(token),
            }
        }
    }

    #[cold]
    fn comment(&mut self) -> Option<()> {
        let rest = &self.text[self.at..];
        let close =
            if rest.starts_with("/*") { "*/" } else { rest.starts_with("//").then_some("\n")? };
        self.at += 2 + rest[2..].find(close)? + close.len();
        Some(())
    }

    #[inline(always)]
    fn eat_token(&mut self, wanted: u8) -> bool {
        self.next_token().is_some() && self.eat(|token| token == wanted)
    }

    #[inline(always)]
    fn leaf(&mut self, kind: Kind, start: usize, escaped: bool) {
        self.nodes.push(Node { kind, escaped, size: 1, raw: &self.text[start..self.at] });
    }

    #[inline(always)]
    fn value(&mut self, depth: usize) -> Option<()> {
        match self.next_token()? {
            b'[' => self.container(Kind::Array, b']', depth),
            b'{' => self.container(Kind::Object, b'}', depth),
            b'"' | b'\'' => self.string(),
            _ => self.number(),
        }
    }

    #[inline(never)]
    fn container(&mut self, kind: Kind, close: u8, depth: usize) -> Option<()> {
        (depth < MAX_DEPTH).then_some(())?;
        let first = self.nodes.len();
        self.leaf(kind, self.at, false);
        self.at += 1;
        while !self.eat_token(close) {
            (self.nodes.len() == first + 1 || self.eat_token(b',')).then_some(())?;
            if kind == Kind::Object {
                self.key()?;
                self.eat_token(b':').then_some(())?;
            }
            self.value(depth + 1)?;
        }
        self.nodes[first].size = (self.nodes.len() - first) as u32;
        Some(())
    }

    #[inline(always)]
    fn key(&mut self) -> Option<()> {
        if matches!(self.next_token()?, b'"' | b'\'') {
            return self.string();
        }
        let start = self.at;
        let in_name = |byte: u8| {
            byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_$@#*+-".contains(&byte)
        };
        (self.syntax.unquoted_names && self.eat_while(in_name) > 0)
            .then(|| self.leaf(Kind::String, start, false))
    }

    #[inline(always)]
    fn string(&mut self) -> Option<()> {
        let quote = self.peek().filter(|&quote| quote == b'"' || self.syntax.single_quotes)?;
        let least = if self.syntax.control_characters { 0 } else { b' ' };
        self.at += 1;
        let (start, mut escaped) = (self.at, false);
        loop {
            self.eat_until(|eight| equal(eight, quote) | equal(eight, b'\\') | below(eight, least));
            if !self.eat(|byte| byte == b'\\') {
                break;
            }
            escaped = true;
            self.escape()?;
        }
        (self.peek()? == quote).then(|| self.leaf(Kind::String, start, escaped))?;
        self.at += 1;
        Some(())
    }

    #[cold]
    fn escape(&mut self) -> Option<()> {
        let Syntax { single_quotes, any_escape, .. } = self.syntax;
        let known =
            |byte| any_escape || b"\"\\/bfnrt".contains(&byte) || (byte == b'\'' && single_quotes);
        match self.eat(|byte| byte == b'u') {
            true => (0..4).all(|_| self.eat(|byte| byte.is_ascii_hexdigit())),
            false => self.eat(known),
        }
        .then_some(())
    }

    #[inline(always)]
    fn number(&mut self) -> Option<()> {
        let start = self.at;
        self.eat(|sign| sign == b'-');
        let starts_with_zero = self.peek()? == b'0';
        match self.digits() {
            0 => return self.word(start),
            2.. if starts_with_zero && !self.syntax.leading_zeros => return None,
            _ => {}
        }
        let whole = self.at;
        if self.eat(|point| point == b'.') && self.digits() == 0 {
            return None;
        }
        if self.eat(|exponent| exponent | 0x20 == b'e') {
            self.eat(|sign| sign == b'+' || sign == b'-');
            (self.digits() > 0).then_some(())?;
        }
        self.leaf(if self.at == whole { Kind::Integer } else { Kind::Float }, start, false);
        Some(())
    }

    #[inline(always)]
    fn digits(&mut self) -> usize {
        self.eat_until(|eight| below(eight, b'0') | !below(eight, b'9' + 1))
    }

    fn word(&mut self, start: usize) -> Option<()> {
        self.eat_while(|byte| byte.is_ascii_alphanumeric() || byte == b'+');
        let kind = match &self.text[start..self.at] {
            "null" => Kind::Null,
            "true" | "false" => Kind::Boolean,
            "NaN" | "Infinity" | "+Infinity" | "-Infinity" | "+INF" | "-INF" => {
                self.syntax.non_numeric_numbers.then_some(Kind::Float)?
            }
            _ => return None,
        };
        self.leaf(kind, start, false);
        Some(())
    }
}

const EACH_BYTE: u64 = u64::MAX / 0xFF;
const TOP_BITS: u64 = 0x80 * EACH_BYTE;

/// Sets the top bit of each of `eight` bytes that is less than `limit`, which is at most 128.
#[inline(always)]
fn below(eight: u64, limit: u8) -> u64 {
    !(((eight | TOP_BITS) - u64::from(limit) * EACH_BYTE) | eight)
}

#[inline(always)]
fn equal(eight: u64, byte: u8) -> u64 {
    below(eight ^ (u64::from(byte) * EACH_BYTE), 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn agrees_with_a_standard_parser(
            text in r#"\[([\[\]{},: ]|"a":|"\\n\\u00e9é"|"\\x"|-?[01]|2\.5|123456789|"over eight bytes"|null|tru){0,7}\]"#,
        ) {
            let standard = |text: &str| serde_json::from_str::<serde_json::Value>(text).ok();
            let ours = Document::parse(&text, Syntax::LENIENT).map(|parsed| parsed.root().text());
            let first = serde_json::Deserializer::from_str(&text).into_iter::<serde_json::Value>().next();
            prop_assert_eq!(ours.map(|copy| standard(&copy)), first.and_then(|value| value.ok()).map(Some));
        }
    }
}
