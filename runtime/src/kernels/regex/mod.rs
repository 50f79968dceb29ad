//! Regular expressions in Java's syntax.

mod engine;
mod syntax;

use std::iter::Peekable;
use std::ops::Range;
use std::str::Chars;

use itertools::Itertools;

use self::engine::{Engine, Groups};
use super::string;
use crate::error;
use crate::error::Result;
use crate::memory::long;
use crate::value::nested::ListWriter;

const LINE_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
/// Java's `$` also matches before a last line break, which takes a slow look ahead.
const LINE_END: &str = r"(?=(?:\r\n|[\n\r\x{85}\x{2028}\x{2029}])?\z)";

pub struct Regex {
    /// Exact for texts that do not end in a line break.
    quick: Engine,
    exact: Option<Engine>,
    /// The text that the pattern is, if it is no more than that.
    literal: Option<String>,
    is_empty: bool,
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Regex> {
        let compile = |translated: &str| {
            Engine::new(translated).map_err(|cause| {
                error!(
                    INVALID_PARAMETER_VALUE.PATTERN,
                    "'{pattern}' is no regular expression: {cause}"
                )
            })
        };
        let (quick, exact) =
            (syntax::translate(pattern, r"\z"), syntax::translate(pattern, LINE_END));
        Ok(Regex {
            literal: plain_text(pattern),
            is_empty: quick.is_empty(),
            quick: compile(&quick)?,
            exact: (exact != quick).then(|| compile(&exact)).transpose()?,
        })
    }

    fn engine(&self, text: &str) -> &Engine {
        self.exact.as_ref().filter(|_| text.ends_with(LINE_BREAKS)).unwrap_or(&self.quick)
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.engine(text).is_match(text)
    }

    /// Where each match lies. As in Java, an empty one may follow right after another.
    fn matches(&self, text: &str, start: usize) -> impl Iterator<Item = Result<Range<usize>>> {
        let mut next = Some(start);
        std::iter::from_fn(move || {
            // A search may read far past its match.
            long::reading(text.len() / 64);
            let found = self.find(text, next.take()?).transpose()?;
            Some(found.inspect(|&Range { start, end }| {
                next = match start == end {
                    true => (end < text.len()).then(|| text.ceil_char_boundary(end + 1)),
                    false => Some(end),
                };
            }))
        })
    }

    #[inline]
    fn find(&self, text: &str, start: usize) -> Result<Option<Range<usize>>> {
        Ok(match &self.literal {
            Some(literal) => string::find(&text.as_bytes()[start..], literal.as_bytes())
                .map(|offset| start + offset..start + offset + literal.len()),
            None => self.engine(text).find(text, start)?,
        })
    }

    /// A group of the first match from `start`: empty if it took no part, or there is no match.
    #[inline]
    pub fn extract<'t>(&self, text: &'t str, start: usize, group: i32) -> Result<&'t str> {
        if group == 0 {
            return Ok(self.find(text, start)?.map_or("", |at| &text[at]));
        }
        let read = |groups: &Groups<'_, 't>| {
            usize::try_from(group).ok().filter(|&at| at < groups.count()).map(|at| groups.get(at))
        };
        self.engine(text).with_groups(text, start, read)?.unwrap_or(Some("")).ok_or_else(|| {
            let last = self.quick.group_count() - 1;
            error!(
                INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX,
                "Group {group} is not from 0 to {last}."
            )
        })
    }

    pub fn extract_all(&self, text: &str, group: i32, list: &mut ListWriter) -> Result<()> {
        for found in self.matches(text, 0) {
            list.push(Some(self.extract(text, found?.start, group)?.as_bytes()));
        }
        Ok(())
    }

    pub fn count(&self, text: &str) -> Result<i32> {
        self.matches(text, 0).fold_ok(0, |count, _| count + 1)
    }

    /// Of the first match, counted in characters from 1; or 0.
    pub fn position(&self, text: &str) -> Result<i32> {
        let first = self.matches(text, 0).next().transpose()?;
        Ok(first.map_or(0, |found| string::length(&text[..found.start]) + 1))
    }

    /// Replaces each match from character `position` on. In `with`, `$1` and `${name}` are groups.
    pub fn replace(&self, whole: &str, with: &str, position: i32, out: &mut String) -> Result<()> {
        let text = string::substring(whole, position, i32::MAX);
        out.push_str(&whole[..whole.len() - text.len()]);
        if text.is_empty() && position > 1 {
            return Ok(());
        }
        let (is_literal, mut copied, start) = (!with.contains(['$', '\\']), 0, out.len());
        for found in self.matches(text, 0) {
            let found = found?;
            long::making(out.len() - start);
            out.push_str(&text[copied..found.start]);
            copied = found.end;
            if is_literal {
                out.push_str(with);
            } else {
                let expanded = self
                    .engine(text)
                    .with_groups(text, found.start, |all| expand(with, all, out))?;
                expanded.flatten().ok_or_else(|| {
                    error!(INVALID_REGEXP_REPLACE, "'{with}' is no valid replacement.")
                })?;
            }
        }
        out.push_str(&text[copied..]);
        Ok(())
    }

    /// At most `limit` pieces, if that is positive.
    pub fn split(&self, text: &str, limit: i32, pieces: &mut ListWriter) -> Result<()> {
        let cuts = usize::try_from(limit.saturating_sub(1)).unwrap_or(usize::MAX);
        let is_cut =
            |found: &Range<usize>| found.end > 0 && !(self.is_empty && found.end == text.len());
        let mut start = 0;
        for found in self.matches(text, 0).filter_ok(is_cut).take(cuts) {
            let found = found?;
            pieces.push(Some(&text.as_bytes()[start..found.start]));
            start = found.end;
        }
        pieces.push(Some(&text.as_bytes()[start..]));
        Ok(())
    }
}

fn plain_text(pattern: &str) -> Option<String> {
    let text = match pattern.as_bytes() {
        [b'\\', symbol] if symbol.is_ascii_punctuation() => &pattern[1..],
        _ => Some(pattern).filter(|pattern| !pattern.contains(|c| r"\^$.|?*+()[{".contains(c)))?,
    };
    (!text.is_empty()).then(|| text.to_owned())
}

fn expand(with: &str, groups: &Groups, out: &mut String) -> Option<()> {
    let (mut chars, start) = (with.chars().peekable(), out.len());
    while let Some(next) = chars.next() {
        long::making(out.len() - start);
        let group = match next {
            '$' if chars.next_if_eq(&'{').is_some() => {
                groups.named(&chars.by_ref().take_while(|&c| c != '}').collect::<String>())
            }
            '$' => groups.get(group_number(&mut chars, groups.count())?),
            _ => {
                out.push(if next == '\\' { chars.next()? } else { next });
                ""
            }
        };
        out.push_str(group);
    }
    Some(())
}

/// Takes as many digits as still name one of `count` groups.
fn group_number(chars: &mut Peekable<Chars>, count: usize) -> Option<usize> {
    let mut number = None;
    while let Some(digit) = chars.peek().and_then(|c| c.to_digit(10)) {
        let longer = number.unwrap_or(0) * 10 + digit as usize;
        if longer >= count {
            break;
        }
        (number, _) = (Some(longer), chars.next());
    }
    number
}
