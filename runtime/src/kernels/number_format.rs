//! The number formats of `to_char` and `to_number`, such as `S$99,990.00`.

use itertools::Itertools;

use super::parse::{Cursor, Digits};
use super::{decimal, print};
use crate::error;
use crate::error::{Class, Error, Result, class};
use crate::value::Decimal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Sign {
    /// `S`: plus or minus.
    Either,
    /// `MI`: minus or a space.
    Minus,
    /// `PR`: angle brackets around a negative number.
    Brackets,
}

#[derive(Debug)]
pub struct NumberFormat {
    source: String,
    sign: Option<Sign>,
    sign_leads: bool,
    dollar: bool,
    /// The digits before the point, as they lie between commas.
    groups: Vec<String>,
    /// How many digits follow the point, if there is one.
    places: Option<usize>,
}

impl NumberFormat {
    pub fn new(source: &str) -> Result<NumberFormat> {
        let invalid = |subclass, problem: &str| {
            let class: Class = class::INVALID_FORMAT.subclass(subclass);
            Err(Error::new(class, format!("The number format '{source}' {problem}.")))
        };
        let normal = source.to_ascii_uppercase().replace('G', ",").replace('D', ".");
        let mut cursor = Cursor(&normal);
        let leading = read_sign(&mut cursor).filter(|sign| *sign != Sign::Brackets);
        let dollar = cursor.eat(b'$');
        let number = cursor.take_while(|c| "09,.".contains(c));
        let trailing = read_sign(&mut cursor);
        let (whole, fraction) =
            number.split_once('.').map_or((number, None), |(w, f)| (w, Some(f)));
        if !cursor.is_done() || leading.and(trailing).is_some() || normal.starts_with("PR") {
            return invalid("UNEXPECTED_TOKEN", "has a sign out of place");
        } else if !number.contains(['0', '9']) || number.matches(['0', '9']).count() > 38 {
            return invalid("WRONG_NUM_DIGIT", "must have from 1 to 38 digits");
        } else if fraction.is_some_and(|fraction| fraction.contains([',', '.'])) {
            return invalid("THOUSANDS_SEPS_MUST_BEFORE_DEC", "has a separator after its point");
        } else if !whole.is_empty() && whole.split(',').any(str::is_empty) {
            return invalid("CONT_THOUSANDS_SEPS", "has a separator that is not between digits");
        }
        Ok(NumberFormat {
            source: source.to_owned(),
            sign: leading.or(trailing),
            sign_leads: leading.is_some(),
            dollar,
            groups: whole.split(',').map(str::to_owned).collect(),
            places: fraction.map(str::len),
        })
    }

    /// The type that holds every number of this format.
    pub fn decimal(&self) -> Decimal {
        let scale = self.places.unwrap_or(0) as u8;
        Decimal {
            precision: self.groups.iter().map(String::len).sum::<usize>() as u8 + scale,
            scale,
        }
    }

    pub fn read(&self, text: &str) -> Result<i128> {
        let compact: String = text.split_whitespace().collect();
        self.read_compact(Cursor(&compact)).ok_or_else(|| {
            error!(
                INVALID_FORMAT.MISMATCH_INPUT,
                "'{text}' does not fit the format '{}'.", self.source
            )
        })
    }

    fn read_compact(&self, mut cursor: Cursor) -> Option<i128> {
        let sign = |cursor: &mut Cursor, leading: bool| match self.sign {
            Some(Sign::Brackets) => cursor.eat(if leading { b'<' } else { b'>' }),
            Some(_) if leading == self.sign_leads => !cursor.eat(b'+') && cursor.eat(b'-'),
            _ => false,
        };
        let opened = sign(&mut cursor, true);
        (!self.dollar || cursor.eat(b'$')).then_some(())?;
        let whole = cursor.take_while(|c| c.is_ascii_digit() || c == ',');
        let fraction = if self.places.is_some() && cursor.eat(b'.') { cursor.digits() } else { "" };
        let closed = sign(&mut cursor, false);
        let groups_fit = self.groups.iter().rev().zip_longest(whole.rsplit(',')).all(|pair| {
            let (Some(wanted), given) = pair.left_and_right() else { return false };
            let given = given.map_or(0, str::len);
            if wanted.starts_with('0') { given == wanted.len() } else { given <= wanted.len() }
        });
        let Decimal { scale, .. } = self.decimal();
        let balanced = self.sign != Some(Sign::Brackets) || opened == closed;
        (groups_fit && balanced && fraction.len() <= scale.into() && cursor.is_done())
            .then_some(())?;
        let value = Digits::read(&format!("{}.{fraction}", whole.replace(',', "")))?
            .scaled(scale.into())?;
        Some(if opened || closed { -value } else { value })
    }

    /// A number with more digits than the format has, on either side of the point, is all `#`.
    pub fn write(&self, value: i128, scale: u8) -> String {
        let (open, close) = match (self.sign, value < 0) {
            (None, _) => ("", ""),
            (Some(Sign::Brackets), true) => ("<", ">"),
            (Some(Sign::Brackets), false) => ("", "  "),
            (Some(sign), negative) => {
                let mark = if negative {
                    "-"
                } else if sign == Sign::Either {
                    "+"
                } else {
                    " "
                };
                if self.sign_leads { (mark, "") } else { ("", mark) }
            }
        };
        // A sign right before the point takes the place of the zero that would stand there.
        let number = self.write_digits(value.abs(), scale, self.dollar || open.trim().is_empty());
        let digits = number.trim_start();
        let padding = &number[..number.len() - digits.len()];
        match self.dollar {
            true => format!("{open}${number}{close}"),
            false => format!("{padding}{open}{digits}{close}"),
        }
    }

    fn write_digits(&self, magnitude: i128, scale: u8, zero_leads: bool) -> String {
        let wanted = self.decimal();
        let (width, places) = (usize::from(wanted.precision - wanted.scale), wanted.scale.into());
        let mut plain = String::new();
        print::decimal(magnitude, scale, &mut plain);
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let (whole, fraction) = match whole.len() > width || fraction.len() > places {
            true => ("#".repeat(width), "#".repeat(places)),
            false => (format!("{whole:>width$}"), format!("{fraction:0<places$}")),
        };
        let (mut out, mut rest) = (String::new(), whole.as_str());
        for (position, group) in self.groups.iter().enumerate() {
            if position > 0 {
                out.push(if out.ends_with(|c: char| c.is_ascii_digit()) { ',' } else { ' ' });
            }
            let digits;
            (digits, rest) = rest.split_at(group.len());
            out.push_str(&digits.replace(' ', if group.starts_with('0') { "0" } else { " " }));
        }
        if self.places.is_some() {
            if zero_leads && out.ends_with(' ') {
                out.replace_range(out.len() - 1.., "0");
            }
            out.extend([if places == 0 { " " } else { "." }, &fraction]);
        }
        out
    }
}

fn read_sign(cursor: &mut Cursor) -> Option<Sign> {
    let signs = [("S", Sign::Either), ("MI", Sign::Minus), ("PR", Sign::Brackets)];
    signs.into_iter().find(|(word, _)| cursor.eat_word(word)).map(|(_, sign)| sign)
}

/// A pattern of Java's `DecimalFormat`, such as `$#,##0.00`.
pub struct DecimalPattern {
    prefix: String,
    suffix: String,
    /// Digits between commas; 0 for no commas.
    grouping: usize,
    least_whole: usize,
    least_places: usize,
    most_places: usize,
}

/// More places than any double has.
const MAX_PLACES: usize = 340;

impl DecimalPattern {
    pub fn with_places(places: usize) -> DecimalPattern {
        let (prefix, suffix, places) = (String::new(), String::new(), places.min(MAX_PLACES));
        DecimalPattern {
            prefix,
            suffix,
            grouping: 3,
            least_whole: 1,
            least_places: places,
            most_places: places,
        }
    }

    pub fn new(source: &str) -> Result<DecimalPattern> {
        if source.is_empty() {
            return Ok(DecimalPattern::with_places(0));
        } else if source.contains([';', 'E', '\'', '¤', '‰']) {
            return Err(Error::not_implemented(format!("The number pattern '{source}'")));
        }
        let mut cursor = Cursor(source);
        let prefix = cursor.take_while(|c| !"#0,.".contains(c)).to_owned();
        let number = cursor.take_while(|c| "#0,.".contains(c));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let least_whole = whole.matches('0').count();
        Ok(DecimalPattern {
            prefix,
            suffix: cursor.0.to_owned(),
            grouping: whole.rsplit_once(',').map_or(0, |(_, last)| last.len()),
            least_whole: least_whole.max((!number.contains('0') && whole.contains('#')).into()),
            least_places: fraction.matches('0').count(),
            most_places: fraction.len().min(MAX_PLACES),
        })
    }

    fn is_percentage(&self) -> bool {
        self.prefix.contains('%') || self.suffix.contains('%')
    }

    pub fn write_float(&self, value: f64) -> String {
        let magnitude = value.abs() * if self.is_percentage() { 100.0 } else { 1.0 };
        // Rust rounds the exact value half to even, as Java does, but Java invents no digits.
        let shortest = magnitude.to_string();
        let fits =
            shortest.split_once('.').is_none_or(|(_, places)| places.len() <= self.most_places);
        let digits = if fits { shortest } else { format!("{magnitude:.*}", self.most_places) };
        match value {
            _ if value.is_nan() => digits,
            _ if value.is_infinite() => if value < 0.0 { "-∞" } else { "∞" }.into(),
            _ => self.lay_out(value.is_sign_negative(), &digits),
        }
    }

    pub fn write_exact(&self, value: i128, scale: u8) -> String {
        let magnitude = value.abs().saturating_mul(if self.is_percentage() { 100 } else { 1 });
        let places = usize::from(scale).min(self.most_places) as u8;
        let rounded =
            decimal::drop_digits(magnitude, (scale - places).into(), decimal::Rounding::HalfEven);
        let mut digits = String::new();
        print::decimal(rounded, places, &mut digits);
        self.lay_out(value < 0, &digits)
    }

    fn lay_out(&self, negative: bool, digits: &str) -> String {
        let DecimalPattern { prefix, suffix, least_places, .. } = self;
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let fraction = format!("{:0<least_places$}", fraction.trim_end_matches('0'));
        let width = self.least_whole.max(fraction.is_empty().into());
        let whole = grouped(&format!("{:0>width$}", whole.trim_start_matches('0')), self.grouping);
        let (sign, point) =
            (if negative { "-" } else { "" }, if fraction.is_empty() { "" } else { "." });
        format!("{sign}{prefix}{whole}{point}{fraction}{suffix}")
    }
}

/// With a comma before each `size` digits, counted from the end.
pub fn grouped(digits: &str, size: usize) -> String {
    let groups = digits.as_bytes().rchunks(if size == 0 { usize::MAX } else { size });
    groups.rev().map(String::from_utf8_lossy).join(",")
}
