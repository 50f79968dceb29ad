//! Cuts SQL text into tokens. Keywords are words like any other: the parser knows them by place.

use crate::types::{Result, Span, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    Word,
    /// An identifier in backticks.
    Quoted,
    String,
    Number,
    /// Punctuation, the two ends of a hint, or a character that SQL has no use for.
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub span: Span,
}

/// Longest first. `>>` is absent, because it may close two types.
const LONG_SYMBOLS: [&str; 15] =
    ["<=>", "/*+", "<=", ">=", "<>", "!=", "==", "!<", "!>", "<<", "||", "|>", "->", "=>", "::"];

const NUMBER_SUFFIXES: [&str; 7] = ["", "L", "S", "Y", "F", "D", "BD"];

/// The byte offset of the first `;` outside quotes and comments. `None` means that more text is
/// needed, so it suits input that arrives in pieces.
pub fn statement_end(text: &str) -> Option<usize> {
    let semicolon = Lexer::new(text).map_while(Result::ok).find(|token| token.is(";"))?;
    Some(semicolon.span.start as usize)
}

/// Whether the text holds nothing but space and comments.
pub fn is_blank(text: &str) -> bool {
    Lexer::new(text).next().is_none()
}

impl Token<'_> {
    /// Whether it is this keyword or symbol.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub fn is_identifier(&self) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::Quoted)
    }
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    in_hint: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Lexer<'a> {
        Lexer { text, at: 0, in_hint: false }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn span(&self, length: usize) -> Span {
        Span { start: self.at as u32, end: (self.at + length) as u32 }
    }

    fn skip_trivia(&mut self) -> Result<()> {
        loop {
            self.at = self.text.len() - self.rest().trim_start().len();
            let rest = self.rest();
            self.at += if rest.starts_with("--") {
                line_comment_length(rest)
            } else if rest.starts_with("/*") && !rest.starts_with("/*+") {
                block_comment_length(rest).ok_or_else(|| {
                    error!(UNCLOSED_BRACKETED_COMMENT, "This comment has no end.").at(self.span(2))
                })?
            } else {
                return Ok(());
            };
        }
    }

    fn token(&mut self) -> Result<Option<Token<'a>>> {
        self.skip_trivia()?;
        let Some(first) = self.rest().chars().next() else { return Ok(None) };
        let (kind, length) = self.measure(first).ok_or_else(|| {
            error!(PARSE_SYNTAX_ERROR, "This quote is never closed.").at(self.span(1))
        })?;
        let token = Token { kind, text: &self.rest()[..length], span: self.span(length) };
        self.at += length;
        self.in_hint = token.is("/*+") || (self.in_hint && !token.is("*/"));
        Ok(Some(token))
    }

    /// The kind and length of the next token, unless it is an unclosed quote.
    fn measure(&self, first: char) -> Option<(TokenKind, usize)> {
        let rest = self.rest();
        Some(match rest.as_bytes() {
            [b'`', ..] => (TokenKind::Quoted, quoted_length(rest, false)?),
            [b'\'' | b'"', ..] => (TokenKind::String, quoted_length(rest, true)?),
            [b'r' | b'R', quote @ (b'\'' | b'"'), ..] => {
                (TokenKind::String, rest[2..].find(char::from(*quote))? + 3)
            }
            [b'*', b'/', ..] if self.in_hint => (TokenKind::Symbol, 2),
            _ => match (number_length(rest), word_length(rest)) {
                (Some(length), _) => (TokenKind::Number, length),
                (None, length @ 1..) => (TokenKind::Word, length),
                (None, 0) => {
                    let symbol = LONG_SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol));
                    (TokenKind::Symbol, symbol.map_or(first.len_utf8(), |symbol| symbol.len()))
                }
            },
        })
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Result<Token<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.token().transpose()
    }
}

/// A backslash at the end of a line continues the comment.
fn line_comment_length(text: &str) -> usize {
    let mut ends = text.match_indices(['\n', '\r']).map(|(at, _)| at);
    ends.find(|&at| !text[..=at].ends_with("\\\n")).unwrap_or(text.len())
}

/// Comments nest.
fn block_comment_length(text: &str) -> Option<usize> {
    let (mut at, mut open) = (2, 1);
    while open > 0 {
        match &text.as_bytes()[at..] {
            [] => return None,
            [b'/', b'*', b'+', ..] => at += 3,
            [b'/', b'*', ..] => (at, open) = (at + 2, open + 1),
            [b'*', b'/', ..] => (at, open) = (at + 2, open - 1),
            _ => at += 1,
        }
    }
    Some(at)
}

/// Up to the quote that closes the first character; a doubled one does not.
fn quoted_length(text: &str, backslash_escapes: bool) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 1);
    loop {
        match *bytes.get(at)? {
            b'\\' if backslash_escapes => at += 2,
            byte if byte != bytes[0] => at += 1,
            _ if bytes.get(at + 1) == Some(&bytes[0]) => at += 2,
            _ => return Some(at + 1),
        }
    }
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())
}

/// A word may start with digits, so `1e5` and `1L` are numbers but `1st` is not.
fn number_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let digits_end = |at: usize| at + bytes[at..].iter().take_while(|b| b.is_ascii_digit()).count();
    let mut end = digits_end(0);
    if bytes.get(end) == Some(&b'.') {
        end = digits_end(end + 1);
    }
    if matches!(&text[..end], "" | ".") {
        return None;
    }
    match &bytes[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => end = digits_end(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => end = digits_end(end + 2),
        _ => {}
    }
    let suffix = &text[end..end + word_length(&text[end..])];
    let known = NUMBER_SUFFIXES.iter().any(|known| known.eq_ignore_ascii_case(suffix));
    known.then_some(end + suffix.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(sql: &str) -> Vec<&str> {
        Lexer::new(sql).map(|token| token.unwrap().text).collect()
    }

    #[test]
    fn numbers_end_where_words_do() {
        assert_eq!(texts("1.5e-3BD+.5-1st.2d"), ["1.5e-3BD", "+", ".5", "-", "1st", ".2d"]);
    }

    #[test]
    fn hints_are_tokens_and_comments_are_not() {
        let sql = "a /* b /* c */ d */ /*+ e */ * -- f\n/ g";
        assert_eq!(texts(sql), ["a", "/*+", "e", "*/", "*", "/", "g"]);
    }

    #[test]
    fn a_statement_ends_outside_quotes_and_comments() {
        let sql = r#"SELECT ';\';', r'\', `;``;`, ";" /* ; */ -- ;
            ; SELECT 2;"#;
        let end = sql.find("; SELECT 2").unwrap();
        assert_eq!(statement_end(sql), Some(end));
        assert!((0..=end).all(|length| statement_end(&sql[..length]).is_none()));
    }

    #[test]
    fn only_comments_are_blank() {
        assert!(is_blank(" -- a\n/* b */ "));
        assert!(!is_blank("/* a"));
    }
}
