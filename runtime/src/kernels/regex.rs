//! Regular expressions in Java's syntax.

use std::borrow::Cow;
use std::iter::Peekable;
use std::ops::Range;
use std::str::Chars;

use fancy_regex::Captures;
use itertools::Itertools;

use super::string;
use crate::error;
use crate::error::{Error, Result};
use crate::value::nested::ListWriter;

const LINE_BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
const VERTICAL: &str = r"\n\x0B\x0C\r\x{85}\x{2028}\x{2029}";
const HORIZONTAL: &str = r"\t\p{Zs}\x{180E}";
/// Java's `$` also matches before a last line break, which takes a slow look ahead.
const LINE_END: &str = r"(?=(?:\r\n|[\n\r\x{85}\x{2028}\x{2029}])?\z)";

pub struct Regex {
    /// Exact for texts that do not end in a line break.
    quick: fancy_regex::Regex,
    exact: Option<fancy_regex::Regex>,
    /// The text that the pattern is, if it is no more than that.
    literal: Option<String>,
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Regex> {
        let compile = |translated: &str| {
            fancy_regex::Regex::new(translated).map_err(|cause| {
                error!(
                    INVALID_PARAMETER_VALUE.PATTERN,
                    "'{pattern}' is no regular expression: {cause}"
                )
            })
        };
        let (quick, exact) = (translate(pattern, r"\z"), translate(pattern, LINE_END));
        Ok(Regex {
            literal: plain_text(pattern),
            quick: compile(&quick)?,
            exact: (exact != quick).then(|| compile(&exact)).transpose()?,
        })
    }

    fn engine(&self, text: &str) -> &fancy_regex::Regex {
        self.exact.as_ref().filter(|_| text.ends_with(LINE_BREAKS)).unwrap_or(&self.quick)
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.engine(text).is_match(text).map_err(gave_up)
    }

    /// Where each match lies. As in Java, an empty one may follow right after another.
    fn matches(&self, text: &str, start: usize) -> impl Iterator<Item = Result<Range<usize>>> {
        let mut next = Some(start);
        std::iter::from_fn(move || {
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
            None => {
                self.engine(text).find_from_pos(text, start).map_err(gave_up)?.map(|m| m.range())
            }
        })
    }

    fn captures<'t>(&self, text: &'t str, start: usize) -> Result<Option<Captures<'t, str>>> {
        self.engine(text).captures_from_pos(text, start).map_err(gave_up)
    }

    /// A group of the first match from `start`: empty if it took no part, or there is no match.
    pub fn extract<'t>(&self, text: &'t str, start: usize, group: i32) -> Result<&'t str> {
        if group == 0 {
            return Ok(self.matches(text, start).next().transpose()?.map_or("", |at| &text[at]));
        }
        let Some(captures) = self.captures(text, start)? else { return Ok("") };
        Ok(captures.get(self.group(group)?).map_or("", |found| found.as_str()))
    }

    fn group(&self, group: i32) -> Result<usize> {
        let count = self.quick.captures_len();
        usize::try_from(group).ok().filter(|&group| group < count).ok_or_else(|| {
            let last = count - 1;
            error!(
                INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX,
                "Group {group} is not from 0 to {last}."
            )
        })
    }

    pub fn extract_all(&self, text: &str, group: i32) -> Result<Vec<u8>> {
        let mut list = ListWriter::default();
        for found in self.matches(text, 0) {
            list.push(Some(self.extract(text, found?.start, group)?.as_bytes()));
        }
        Ok(list.finish())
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
        let (is_literal, mut copied) = (!with.contains(['$', '\\']), 0);
        for found in self.matches(text, 0) {
            let found = found?;
            out.push_str(&text[copied..found.start]);
            copied = found.end;
            match if is_literal { None } else { self.captures(text, found.start)? } {
                Some(groups) => expand(with, &groups, out).ok_or_else(|| {
                    error!(INVALID_REGEXP_REPLACE, "'{with}' is no valid replacement.")
                })?,
                None => out.push_str(with),
            }
        }
        out.push_str(&text[copied..]);
        Ok(())
    }

    /// At most `limit` pieces, if that is positive.
    pub fn split(&self, text: &str, limit: i32) -> Result<Vec<u8>> {
        let cuts = usize::try_from(limit.saturating_sub(1)).unwrap_or(usize::MAX);
        let is_cut = |found: &Range<usize>| {
            found.end > 0 && !(self.quick.as_str().is_empty() && found.end == text.len())
        };
        let (mut pieces, mut start) = (ListWriter::with_capacity(text.len()), 0);
        for found in self.matches(text, 0).filter_ok(is_cut).take(cuts) {
            let found = found?;
            pieces.push(Some(&text.as_bytes()[start..found.start]));
            start = found.end;
        }
        pieces.push(Some(&text.as_bytes()[start..]));
        Ok(pieces.finish())
    }
}

fn plain_text(pattern: &str) -> Option<String> {
    let text = match pattern.as_bytes() {
        [b'\\', symbol] if symbol.is_ascii_punctuation() => &pattern[1..],
        _ => Some(pattern).filter(|pattern| !pattern.contains(|c| r"\^$.|?*+()[{".contains(c)))?,
    };
    (!text.is_empty()).then(|| text.to_owned())
}

fn gave_up(cause: fancy_regex::Error) -> Error {
    error!(INVALID_PARAMETER_VALUE.PATTERN, "The regular expression is too costly: {cause}")
}

fn expand(with: &str, groups: &Captures<str>, out: &mut String) -> Option<()> {
    let mut chars = with.chars().peekable();
    while let Some(next) = chars.next() {
        let group = match next {
            '$' if chars.next_if_eq(&'{').is_some() => {
                groups.name(&chars.by_ref().take_while(|&c| c != '}').collect::<String>())
            }
            '$' => groups.get(group_number(&mut chars, groups.len())?),
            _ => {
                out.push(if next == '\\' { chars.next()? } else { next });
                None
            }
        };
        out.push_str(group.map_or("", |found| found.as_str()));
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

/// Rewrites what Java means differently, with `line_end` for its `$`.
fn translate(pattern: &str, line_end: &str) -> String {
    let flags = pattern.split("(?").skip(1);
    let flags: String =
        flags.flat_map(|rest| rest.chars().take_while(char::is_ascii_alphabetic)).collect();
    let (mut chars, mut out, mut classes) = (pattern.chars().peekable(), String::new(), 0);
    while let Some(next) = chars.next() {
        match next {
            '\\' if chars.next_if_eq(&'Z').is_some() => out.push_str(line_end),
            '\\' => out.push_str(&escape(&mut chars)),
            '[' => {
                classes += 1;
                out.push('[');
                out.extend(chars.next_if_eq(&'^'));
                out.extend(chars.next_if(|c| "]:".contains(*c)).map(literal));
            }
            ']' if classes > 0 => {
                classes -= 1;
                out.push(']');
            }
            '~' => out.push_str(&literal('~')),
            '$' if classes == 0 && !flags.contains('m') => out.push_str(line_end),
            '.' if classes == 0 && !flags.contains('s') => {
                out.push_str(r"[^\n\r\x{85}\x{2028}\x{2029}]");
            }
            _ => out.push(next),
        }
    }
    out
}

fn literal(character: char) -> String {
    format!(r"\x{{{:X}}}", u32::from(character))
}

/// Translates what follows a backslash.
fn escape(chars: &mut Peekable<Chars>) -> Cow<'static, str> {
    let Some(letter) = chars.next() else { return r"\".into() };
    let class = |members: &str| {
        format!("[{}{members}]", if letter.is_uppercase() { "^" } else { "" }).into()
    };
    match letter {
        'd' | 'D' => class("0-9"),
        'w' | 'W' => class("0-9A-Za-z_"),
        's' | 'S' => class(r"\x20\t-\r"),
        'h' | 'H' => class(HORIZONTAL),
        'v' | 'V' => class(VERTICAL),
        'p' | 'P' if chars.next_if_eq(&'{').is_some() => {
            class(&property(&chars.take_while(|&c| c != '}').collect::<String>()))
        }
        'R' => format!(r"(?:\r\n|[{VERTICAL}])").into(),
        'Q' => quoted(chars).into(),
        'c' => chars.next().map_or(r"\".into(), |c| literal((c as u8 ^ 64).into()).into()),
        '0' => {
            let digits = (0..3).map_while(|_| chars.next_if(|c| c.is_digit(8))?.to_digit(8));
            literal((digits.fold(0, |code, digit| code * 8 + digit) as u8).into()).into()
        }
        _ if letter.is_ascii_alphanumeric() => format!(r"\{letter}").into(),
        _ => literal(letter).into(),
    }
}

/// The text up to `\E`, as it is.
fn quoted(chars: &mut Peekable<Chars>) -> String {
    let unless_end = || chars.next().filter(|&c| c != '\\' || chars.next_if_eq(&'E').is_none());
    std::iter::from_fn(unless_end).map(literal).collect()
}

/// The members of a named class. POSIX's are ASCII only.
fn property(name: &str) -> String {
    match name {
        "Lower" | "Upper" | "ASCII" | "Alpha" | "Digit" | "Alnum" | "Punct" | "Graph" | "Print"
        | "Blank" | "Cntrl" | "XDigit" | "Space" => format!("[:{}:]", name.to_lowercase()),
        _ => {
            let name = name.strip_prefix("Is").or(name.strip_prefix("java")).unwrap_or(name);
            format!(r"\p{{{name}}}")
        }
    }
}
