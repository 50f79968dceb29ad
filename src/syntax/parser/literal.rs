//! Numbers, strings, and typed and interval literals.

use std::str::FromStr;

use super::Parser;
use crate::syntax::lexer::TokenKind;
use crate::syntax::{Expression, ExpressionKind};
use crate::types::{DataType, Result, Value, error};

const INTERVAL_UNITS: [&str; 10] = [
    "YEAR",
    "MONTH",
    "WEEK",
    "DAY",
    "HOUR",
    "MINUTE",
    "SECOND",
    "MILLISECOND",
    "MICROSECOND",
    "NANOSECOND",
];

const MAX_PRECISION: i64 = 38;

impl Parser<'_> {
    /// A literal, if one comes next.
    pub(super) fn literal(&mut self) -> Result<Option<Expression>> {
        let (token, next) = (self.peek(), self.ahead(1));
        Ok(Some(match token.kind {
            TokenKind::String => Expression::string(&self.string()?),
            TokenKind::Number => self.number("")?,
            TokenKind::Symbol if next.kind == TokenKind::Number && self.eat("-") => {
                self.number("-")?
            }
            TokenKind::Word if self.eat("NULL") => Expression::null(),
            TokenKind::Word if token.is_any(&["TRUE", "FALSE"]) => {
                Expression::boolean(self.advance().is("TRUE"))
            }
            TokenKind::Word if token.is("INTERVAL") && self.sees_amount(1) => self.interval()?,
            TokenKind::Word if next.kind == TokenKind::String => self.typed_literal()?,
            _ => return Ok(None),
        }))
    }

    /// Neighbouring literals are one string.
    pub(super) fn string(&mut self) -> Result<String> {
        if self.peek().kind != TokenKind::String {
            return Err(self.expected("a string"));
        }
        let mut string = String::new();
        while self.peek().kind == TokenKind::String {
            string += &unescape(self.advance().text);
        }
        Ok(string)
    }

    /// A number that the grammar itself needs, such as a precision.
    pub(super) fn plain_number<T: FromStr>(&mut self) -> Result<T> {
        let number =
            self.peek().text.parse().ok().filter(|_| self.peek().kind == TokenKind::Number);
        let number = number.ok_or_else(|| self.expected("a number"))?;
        self.advance();
        Ok(number)
    }

    fn number(&mut self, sign: &str) -> Result<Expression> {
        let token = self.advance();
        let text = format!("{sign}{}", token.text.to_ascii_uppercase());
        let (value, data_type) = number(&text).map_err(|error| error.at(token.span))?;
        Ok(Expression::literal(value, data_type))
    }

    fn typed_literal(&mut self) -> Result<Expression> {
        let start = self.at;
        let word = self.advance().text.to_ascii_uppercase();
        let text = self.string()?;
        let span = self.span_from(start);
        let data_type = match word.as_str() {
            "DATE" => DataType::Date,
            "TIMESTAMP" | "TIMESTAMP_LTZ" => DataType::Timestamp,
            "TIMESTAMP_NTZ" => DataType::TimestampNtz,
            "INTERVAL" => DataType::Interval,
            "TIME" => return Err(self.unsupported("The TIME type")),
            "X" => {
                let invalid = || error!(INVALID_TYPED_LITERAL, "'{text}' is not hexadecimal.");
                let bytes = hexadecimal(&text).ok_or_else(|| invalid().at(span))?;
                return Ok(Expression::literal(Value::Bytes(bytes.into()), DataType::Binary));
            }
            _ => {
                let error = error!(UNSUPPORTED_TYPED_LITERAL, "There are no {word} literals.");
                return Err(error.at(span));
            }
        };
        Ok(Expression::new(ExpressionKind::Typed(data_type, text), []))
    }

    /// Whether an amount and its unit start so many tokens ahead.
    fn sees_amount(&self, distance: usize) -> bool {
        let at = distance + usize::from(self.ahead(distance).is_any(&["+", "-"]));
        let unit = self.ahead(at + 1).text.trim_end_matches(['s', 'S']);
        matches!(self.ahead(at).kind, TokenKind::Number | TokenKind::String)
            && INTERVAL_UNITS.iter().any(|known| known.eq_ignore_ascii_case(unit))
    }

    fn interval(&mut self) -> Result<Expression> {
        self.expect("INTERVAL")?;
        let mut parts = Vec::new();
        while self.sees_amount(0) {
            let amount = self.amount()?;
            if self.ahead(1).is("TO") && parts.is_empty() {
                let kind = ExpressionKind::Typed(self.interval_type()?, amount);
                return Ok(Expression::new(kind, []));
            }
            if amount.contains(char::is_alphabetic) {
                let error = error!(PARSE_SYNTAX_ERROR, "'{amount}' is not a number of units.");
                return Err(error.at(self.peek().span));
            }
            parts.push(format!("{amount} {}", self.advance().text.to_ascii_lowercase()));
        }
        Ok(Expression::new(ExpressionKind::Interval(parts.join(" ")), []))
    }

    /// A number or a string, with the sign before it moved inside.
    fn amount(&mut self) -> Result<String> {
        let negated = self.choose(&[("-", true), ("+", false)]) == Some(true);
        let amount = match self.peek().kind {
            TokenKind::String => self.string()?,
            _ => self.advance().text.to_owned(),
        };
        Ok(match amount.strip_prefix('-') {
            _ if !negated => amount,
            Some(positive) => positive.to_owned(),
            None => format!("-{}", amount.strip_prefix('+').unwrap_or(&amount)),
        })
    }
}

/// The value and type of a number token, in upper case and with its sign.
fn number(text: &str) -> Result<(Value, DataType)> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let integer = |data_type: DataType| {
        let (least, greatest) = data_type.bounds()?;
        let value = digits.parse().ok().filter(|value| (least..=greatest).contains(value))?;
        Some((Value::Int(value), data_type))
    };
    let float = |value: Option<f64>, data_type| {
        Some((Value::Float(value.filter(|value| value.is_finite())?), data_type))
    };
    let parsed = match &text[digits.len()..] {
        "Y" => integer(DataType::Byte),
        "S" => integer(DataType::Short),
        "L" => integer(DataType::Long),
        "F" => float(digits.parse::<f32>().ok().map(f64::from), DataType::Float),
        "BD" => return decimal(digits),
        "" if !digits.contains('E') => {
            let integer = integer(DataType::Int).or_else(|| integer(DataType::Long));
            return integer.map_or_else(|| decimal(digits), Ok);
        }
        _ => float(digits.parse().ok(), DataType::Double),
    };
    parsed.ok_or_else(|| error!(INVALID_NUMERIC_LITERAL_RANGE, "{text} does not fit its type."))
}

fn decimal(text: &str) -> Result<(Value, DataType)> {
    let too_long = || {
        error!(DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION, "{text} needs over {MAX_PRECISION} digits.")
    };
    let (mantissa, exponent) = text.split_once('E').unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let unscaled: i128 = format!("{whole}{fraction}").parse().map_err(|_| too_long())?;
    let scale = fraction.len() as i64 - i64::from(exponent.parse::<i32>().map_err(|_| too_long())?);
    let digits = i64::from(unscaled.unsigned_abs().checked_ilog10().unwrap_or(0)) + 1;
    let zeros = (-scale).max(0);
    let precision = (digits + zeros).max(scale);
    if precision > MAX_PRECISION {
        return Err(too_long());
    }
    let value = Value::Int(unscaled * 10_i128.pow(zeros as u32));
    Ok((value, DataType::decimal(precision as u8, scale.max(0) as u8)))
}

/// An odd digit out is the low half of the first byte.
fn hexadecimal(text: &str) -> Option<Vec<u8>> {
    let digits: Vec<u32> = text.chars().map(|c| c.to_digit(16)).collect::<Option<_>>()?;
    let byte = |pair: &[u32]| pair.iter().fold(0, |byte, digit| byte * 16 + digit) as u8;
    Some(digits.rchunks(2).rev().map(byte).collect())
}

/// The meaning of a string token.
pub(super) fn unescape(token: &str) -> String {
    if token.starts_with(['r', 'R']) {
        return token[2..token.len() - 1].to_owned();
    }
    // UTF-16, because an escape may give half of a surrogate pair.
    let mut units: Vec<u16> = Vec::new();
    let (quote, mut rest) = (&token[..1], &token[1..token.len() - 1]);
    while let Some(at) = rest.find(|c| c == '\\' || quote.starts_with(c)) {
        units.extend(rest[..at].encode_utf16());
        let escaped = &rest[at + 1..];
        let length = push_escape(escaped, &mut units);
        rest = &escaped[length..];
    }
    units.extend(rest.encode_utf16());
    String::from_utf16_lossy(&units)
}

/// Appends what the text after a backslash stands for, and gives its length.
fn push_escape(text: &str, units: &mut Vec<u16>) -> usize {
    let code = |range: std::ops::Range<usize>, radix| {
        let digits = text.get(range).filter(|digits| digits.chars().all(|c| c.is_digit(radix)))?;
        u32::from_str_radix(digits, radix).ok()
    };
    let Some(first) = text.chars().next() else { return 0 };
    let (character, length) = match first {
        'u' if let Some(unit) = code(1..5, 16) => {
            units.push(unit as u16);
            return 5;
        }
        'U' if let Some(character) = code(1..9, 16).and_then(char::from_u32) => (character, 9),
        '0' | '1' if let Some(character) = code(0..3, 8).and_then(char::from_u32) => (character, 3),
        '0' => ('\0', 1),
        'b' => ('\u{8}', 1),
        'n' => ('\n', 1),
        'r' => ('\r', 1),
        't' => ('\t', 1),
        'Z' => ('\u{1a}', 1),
        // These keep their backslash, for LIKE.
        '%' | '_' => ('\\', 0),
        other => (other, other.len_utf8()),
    };
    units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_take_the_narrowest_type_of_their_kind() {
        let type_of = |text| number(text).map(|(_, data_type)| data_type.to_string()).ok();
        for (text, expected) in [
            ("-2147483648", "int"),
            ("2147483648", "bigint"),
            ("9223372036854775808", "decimal(19,0)"),
            ("0.00", "decimal(2,2)"),
            ("001.50", "decimal(3,2)"),
            ("1.5E3BD", "decimal(4,0)"),
            ("1E3", "double"),
            ("-128Y", "tinyint"),
        ] {
            assert_eq!(type_of(text).as_deref(), Some(expected), "{text}");
        }
        assert!(["128Y", "1E400", "1E-39BD"].into_iter().all(|text| type_of(text).is_none()));
    }

    #[test]
    fn escapes_are_decoded() {
        assert_eq!(unescape(r"'a''\'\n\101\uD83D\uDE00\%\q'"), "a''\nA😀\\%q");
        assert_eq!(unescape(r"r'\n'"), r"\n");
    }
}
