//! Java's date and time patterns, as far as Spark allows them.

mod read;
mod write;

use std::iter::Peekable;
use std::str::Chars;

use itertools::Itertools;

use crate::error;
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub struct Pattern {
    source: String,
    tokens: Vec<Token>,
    /// If so, years count from 1 within their era instead of having a sign.
    has_era: bool,
}

#[derive(Clone, Debug)]
enum Token {
    Literal(char),
    /// A letter, and how often it is repeated.
    Field(char, usize),
    Optional(Vec<Token>),
}

/// How deeply `[` may nest.
const MAX_DEPTH: usize = 32;

impl Pattern {
    pub fn for_writing(source: &str) -> Result<Pattern> {
        Pattern::new(source, "")
    }

    pub fn for_reading(source: &str) -> Result<Pattern> {
        Pattern::new(source, "EFqQ")
    }

    fn new(source: &str, forbidden: &str) -> Result<Pattern> {
        let mut fields = Vec::new();
        let tokens = tokenize(&mut source.chars().peekable(), 0, &mut fields);
        let allowed = |&(letter, count): &_| !forbidden.contains(letter) && is_field(letter, count);
        match tokens.filter(|_| fields.iter().all(allowed)) {
            Some(tokens) => {
                let has_era = fields.iter().any(|(letter, _)| *letter == 'G');
                Ok(Pattern { source: source.to_owned(), tokens, has_era })
            }
            None => Err(refusal(source, &fields)),
        }
    }
}

fn tokenize(
    chars: &mut Peekable<Chars>,
    depth: usize,
    fields: &mut Vec<(char, usize)>,
) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    while let Some(next) = chars.next() {
        tokens.push(match next {
            '[' if depth < MAX_DEPTH => Token::Optional(tokenize(chars, depth + 1, fields)?),
            ']' if depth > 0 => break,
            '[' | ']' | '{' | '}' | '#' => return None,
            '\'' => {
                tokens.extend(quoted(chars)?.chars().map(Token::Literal));
                continue;
            }
            _ if next.is_ascii_alphabetic() => {
                let count = 1 + chars.peeking_take_while(|&c| c == next).count();
                fields.push((next, count));
                Token::Field(next, count)
            }
            _ => Token::Literal(next),
        });
    }
    Some(tokens)
}

/// The text up to the closing quote. Two quotes stand for one.
fn quoted(chars: &mut Peekable<Chars>) -> Option<String> {
    let mut text = String::new();
    loop {
        match chars.next()? {
            '\'' if chars.next_if_eq(&'\'').is_none() => break,
            next => text.push(next),
        }
    }
    Some(if text.is_empty() { "'".into() } else { text })
}

fn is_field(letter: char, count: usize) -> bool {
    match letter {
        'a' | 'F' => count == 1,
        'V' => count == 2,
        'O' => count == 1 || count == 4,
        'd' | 'h' | 'H' | 'k' | 'K' | 'm' | 's' => count <= 2,
        'D' => count <= 3,
        'G' | 'M' | 'L' | 'E' | 'Q' | 'q' | 'z' => count <= 4,
        'X' | 'x' | 'Z' => count <= 5,
        'y' => count <= 6,
        'S' => count <= 9,
        _ => false,
    }
}

/// Spark tells the patterns that its second version took from those that never worked.
fn refusal(source: &str, fields: &[(char, usize)]) -> Error {
    let once_worked = |&(letter, count): &(char, usize)| {
        "GyYMLwWDdFEuaHkKhmsSzZec".contains(letter) || letter == 'X' && count <= 3
    };
    if fields.iter().all(once_worked) && source.matches('\'').count().is_multiple_of(2) {
        return error!(
            INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN_RECOGNITION,
            "The pattern '{source}' has not been allowed here since Spark 3.0."
        );
    }
    error!(INVALID_DATETIME_PATTERN.WITH_SUGGESTION, "'{source}' is no date or time pattern.")
}

/// The names of a field's values, from its first.
#[inline]
fn names(letter: char, count: usize) -> Option<&'static [&'static str]> {
    use super::calendar::{DAY_NAMES, MONTH_NAMES};
    Some(match (letter, count) {
        ('G', 4) => &["Before Christ", "Anno Domini"],
        ('G', _) => &["BC", "AD"],
        ('a', _) => &["AM", "PM"],
        ('E', _) => &DAY_NAMES,
        ('M' | 'L', 3..) => &MONTH_NAMES,
        ('Q' | 'q', 3) => &["Q1", "Q2", "Q3", "Q4"],
        ('Q' | 'q', 4) => &["1st quarter", "2nd quarter", "3rd quarter", "4th quarter"],
        _ => return None,
    })
}

/// A name in full for four letters, and else its start.
fn abbreviated(name: &str, count: usize) -> &str {
    if count == 4 { name } else { name.get(..3).unwrap_or(name) }
}

/// The number of the first value that has a name.
fn first_value(letter: char) -> i64 {
    matches!(letter, 'M' | 'L' | 'Q' | 'q').into()
}
