//! Values from text, as casts read them. `None` means that the text is malformed.

use std::ops::RangeInclusive;

use super::calendar::{self, Civil, HOUR, MINUTE, SECOND};
use super::zone::Zone;

/// Without the spaces and control characters at its ends.
#[inline]
pub fn trim(text: &str) -> &str {
    let is_blank = |byte: &u8| *byte <= b' ' || *byte == 0x7f;
    let text = &text[text.bytes().take_while(is_blank).count()..];
    &text[..text.len() - text.bytes().rev().take_while(is_blank).count()]
}

/// Whether it is negative, and the rest.
#[inline]
pub fn sign(text: &str) -> (bool, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

#[inline]
pub fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn boolean(text: &str) -> Option<bool> {
    let among = |words: [&str; 5]| words.iter().any(|word| trim(text).eq_ignore_ascii_case(word));
    let truth = among(["t", "true", "y", "yes", "1"]);
    (truth || among(["f", "false", "n", "no", "0"])).then_some(truth)
}

#[inline]
pub fn integer(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| trim(text).parse().ok())
}

/// An integer, after which a fraction may follow and is dropped.
pub fn truncated_integer(text: &str) -> Option<i64> {
    match trim(text).split_once('.') {
        None => integer(text),
        Some((_, fraction)) if !is_digits(fraction) => None,
        Some(("" | "+" | "-", _)) => Some(0),
        Some((whole, _)) => whole.parse().ok(),
    }
}

#[inline]
pub fn float<T: fast_float2::FastFloat>(text: &str) -> Option<T> {
    fast_float2::parse(text).ok().or_else(|| {
        let text = trim(text);
        let bare = text.strip_suffix(['d', 'D', 'f', 'F']);
        let bare = bare.filter(|bare| bare.ends_with(|c: char| c.is_ascii_digit() || c == '.'));
        fast_float2::parse(bare.unwrap_or(text)).ok()
    })
}

/// A decimal number of any length, perhaps with an exponent.
pub struct Digits<'a> {
    pub negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: i32,
}

impl<'a> Digits<'a> {
    #[inline]
    pub fn read(text: &'a str) -> Option<Digits<'a>> {
        let (negative, rest) = sign(trim(text));
        let mut cursor = Cursor(rest);
        let whole = cursor.digits();
        let fraction = if cursor.eat(b'.') { cursor.digits() } else { "" };
        let exponent = match cursor.0 {
            "" => 0,
            rest => rest.strip_prefix(['e', 'E'])?.parse().ok()?,
        };
        (whole.len() + fraction.len() > 0).then_some(Digits { negative, whole, fraction, exponent })
    }

    /// The digits from the first that is not zero, and how many of them precede the point.
    pub fn significant(&self) -> (impl Iterator<Item = u8> + Clone, i64) {
        let all = self.whole.bytes().chain(self.fraction.bytes());
        let zeros = all.clone().take_while(|&digit| digit == b'0').count();
        (all.skip(zeros), self.whole.len() as i64 - zeros as i64 + i64::from(self.exponent))
    }

    /// The number times ten to the power `scale`, rounded half up, if that has at most 38 digits.
    #[inline]
    pub fn scaled(&self, scale: i32) -> Option<i128> {
        let magnitude = match usize::try_from(scale) {
            Ok(places) if self.exponent == 0 && self.whole.len() + places <= 18 => {
                let (kept, rest) =
                    self.fraction.as_bytes().split_at(places.min(self.fraction.len()));
                let value = append_digits(append_digits(0, self.whole.as_bytes()), kept);
                let missing = super::decimal::pow10((places - kept.len()) as u8) as i64;
                (value * missing + i64::from(rest.first() >= Some(&b'5'))).into()
            }
            _ => self.long_magnitude(scale)?,
        };
        Some(if self.negative { -magnitude } else { magnitude })
    }

    fn long_magnitude(&self, scale: i32) -> Option<i128> {
        let (digits, point) = self.significant();
        let mut digits = digits.map(|digit| i128::from(digit - b'0')).peekable();
        let length = point + i64::from(scale);
        if digits.peek().is_none() || length < 0 {
            return Some(0);
        }
        if length > 38 {
            return None;
        }
        let value = (0..length).fold(0, |value, _| value * 10 + digits.next().unwrap_or(0));
        Some(value + i128::from(digits.next() >= Some(5)))
    }
}

#[inline]
fn append_digits(value: i64, digits: &[u8]) -> i64 {
    digits.iter().fold(value, |value, digit| value * 10 + i64::from(digit - b'0'))
}

/// What is left to read of a text.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    pub fn is_done(self) -> bool {
        self.0.is_empty()
    }

    /// Takes an ASCII character, if it is next.
    #[inline]
    pub fn eat(&mut self, wanted: u8) -> bool {
        let found = self.0.as_bytes().first() == Some(&wanted);
        self.0 = &self.0[usize::from(found)..];
        found
    }

    /// Takes `word` in any case, if it is next.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let rest = split.filter(|(start, _)| start.eq_ignore_ascii_case(word));
        rest.inspect(|(_, rest)| self.0 = rest).is_some()
    }

    #[inline]
    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.find(|c| !wanted(c)).unwrap_or(self.0.len()));
        taken
    }

    #[inline]
    pub fn digits(&mut self) -> &'a str {
        let digits;
        (digits, self.0) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        digits
    }

    /// All the digits that are next, if they are so many. At most 18 may be allowed.
    #[inline]
    pub fn number(&mut self, count: RangeInclusive<usize>) -> Option<i64> {
        let (mut value, mut length) = (0_i64, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.as_bytes().get(length) {
            value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
            length += 1;
        }
        self.0 = &self.0[length..];
        count.contains(&length).then_some(value)
    }
}

/// The microseconds that the digits after a second's point stand for. The rest are dropped.
#[inline]
pub fn fraction_micros(digits: &str) -> i64 {
    let padded = digits.bytes().chain(std::iter::repeat(b'0')).take(6);
    padded.fold(0, |micros, digit| micros * 10 + i64::from(digit - b'0'))
}

/// `yyyy`, `yyyy-m` or `yyyy-m-d`. After a whole date, a space or `T` may start anything.
#[inline]
pub fn date(text: &str) -> Option<i32> {
    read_date(trim(text), 7).map(|(days, _)| days)
}

/// The date, and whatever follows its separator.
#[inline]
fn read_date(text: &str, year_digits: usize) -> Option<(i32, Option<&str>)> {
    let (negative, rest) = sign(text);
    let mut cursor = Cursor(rest);
    let year = cursor.number(4..=year_digits)? as i32;
    let mut date = Civil { year: if negative { -year } else { year }, month: 1, day: 1 };
    for field in [&mut date.month, &mut date.day] {
        if cursor.is_done() {
            break;
        }
        *field = cursor.eat(b'-').then(|| cursor.number(1..=2))?? as i32;
    }
    let rest = if cursor.is_done() { None } else { Some(cursor.0.strip_prefix([' ', 'T'])?) };
    Some((date.days()?, rest))
}

/// `h`, `h:m` or `h:m:s[.fraction][zone]`.
#[inline]
fn read_time(text: &str) -> Option<(i64, Option<Zone>)> {
    let mut cursor = Cursor(text);
    let mut micros = 0;
    for (unit, limit) in [(HOUR, 24), (MINUTE, 60), (SECOND, 60)] {
        micros += unit * cursor.number(1..=2).filter(|&value| value < limit)?;
        if cursor.is_done() {
            return Some((micros, None));
        }
        if unit != SECOND && !cursor.eat(b':') {
            return None;
        }
    }
    if cursor.eat(b'.') {
        micros += fraction_micros(cursor.digits());
    }
    let zone = if cursor.is_done() { None } else { Some(Zone::named(cursor.0.trim()).ok()?) };
    Some((micros, zone))
}

/// A wall-clock time, and the zone that the text names.
#[inline]
pub fn wall_clock(text: &str) -> Option<(i64, Option<Zone>)> {
    let (days, rest) = read_date(trim(text), 6)?;
    let (time, zone) = rest.map_or(Some((0, None)), read_time)?;
    Some((calendar::join(days, time).ok()?, zone))
}

/// An instant, read in `zone` unless the text names one. A time without a date is today's.
#[inline]
pub fn timestamp(text: &str, zone: &Zone) -> Option<i64> {
    let (wall, named) = wall_clock(text).or_else(|| {
        let time = text.strip_prefix('T').or(text.contains(':').then_some(text))?;
        let (time, named) = read_time(trim(time))?;
        let now = named.as_ref().unwrap_or(zone).to_wall(jiff::Timestamp::now().as_microsecond());
        Some((calendar::join(calendar::split(now).0, time).ok()?, named))
    })?;
    Some(named.as_ref().unwrap_or(zone).to_instant(wall))
}
