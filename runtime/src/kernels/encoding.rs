//! Binaries as text, and text in other character sets.

use std::sync::LazyLock;

use data_encoding::{BASE32, BASE64, BASE64_NOPAD, Encoding, HEXUPPER, HEXUPPER_PERMISSIVE};
use itertools::Itertools;

use crate::error;
use crate::error::{Error, Result};

/// Java ignores the bits that are left over after the last byte.
static LENIENT_BASE64: LazyLock<Encoding> = LazyLock::new(|| {
    let mut specification = BASE64_NOPAD.specification();
    specification.check_trailing_bits = false;
    specification.encoding().expect("a valid encoding")
});

pub fn hex(bytes: &[u8], out: &mut String) {
    HEXUPPER.encode_append(bytes, out);
}

/// An odd number of digits starts with half a byte.
pub fn unhex(text: &str) -> Option<Vec<u8>> {
    HEXUPPER_PERMISSIVE.decode(["0".repeat(text.len() % 2).as_str(), text].concat().as_bytes()).ok()
}

/// In lines of 76 characters.
pub fn base64(bytes: &[u8], out: &mut String) {
    for (number, line) in bytes.chunks(57).enumerate() {
        out.push_str(if number == 0 { "" } else { "\r\n" });
        BASE64.encode_append(line, out);
    }
}

/// Skips what is not of the alphabet.
pub fn unbase64(text: &str) -> Result<Vec<u8>> {
    let symbols = text.bytes().filter(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte));
    LENIENT_BASE64.decode(&Vec::from_iter(symbols)).map_err(|_| malformed(text, "base64"))
}

/// Skips only white space before the padding. The padding may be left out, but not be wrong.
fn unbase64_strictly(text: &str) -> Option<Vec<u8>> {
    let (body, end) = text.split_at(text.find('=').unwrap_or(text.len()));
    let padded: String = body.split_whitespace().chain([end]).collect();
    let symbols = padded.trim_end_matches('=');
    let padding = padded.len() - symbols.len();
    let fits = padding == 0 || padding <= 2 && padded.len().is_multiple_of(4);
    LENIENT_BASE64.decode(symbols.as_bytes()).ok().filter(|_| fits)
}

pub fn base32(bytes: &[u8]) -> String {
    BASE32.encode(bytes)
}

pub fn unbase32(text: &str) -> Result<Vec<u8>> {
    BASE32.decode(text.as_bytes()).map_err(|_| malformed(text, "base32"))
}

pub fn to_binary(text: &str, format: &str) -> Result<Vec<u8>> {
    let is = |name: &str| format.eq_ignore_ascii_case(name);
    match () {
        () if is("hex") => unhex(text),
        () if is("base64") => unbase64_strictly(text),
        () => (is("utf-8") || is("utf8")).then(|| text.into()),
    }
    .ok_or_else(|| malformed(text, format))
}

fn malformed(text: &str, format: &str) -> Error {
    error!(CONVERSION_INVALID_INPUT, "'{text}' is not in the format {format}.")
}

pub fn validate_utf8(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes)
        .map_err(|_| error!(INVALID_UTF8_STRING, "0x{} is not UTF-8.", HEXUPPER.encode(bytes)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    /// A byte per character, for those below this code.
    Bytes(u32),
    Utf8,
    /// Big-endian after a byte order mark.
    Utf16,
    Utf16Big,
    Utf16Little,
    Utf32,
}

impl Charset {
    pub fn named(name: &str) -> Result<Charset> {
        Ok(match name.to_ascii_uppercase().as_str() {
            "US-ASCII" => Charset::Bytes(0x80),
            "ISO-8859-1" => Charset::Bytes(0x100),
            "UTF-8" => Charset::Utf8,
            "UTF-16" => Charset::Utf16,
            "UTF-16BE" => Charset::Utf16Big,
            "UTF-16LE" => Charset::Utf16Little,
            "UTF-32" => Charset::Utf32,
            _ => {
                return Err(error!(
                    INVALID_PARAMETER_VALUE.CHARSET,
                    "{name} is no supported character set."
                ));
            }
        })
    }

    pub fn encode(self, text: &str) -> Result<Vec<u8>> {
        let (units, codes) = (text.encode_utf16(), text.chars().map(u32::from));
        Ok(match self {
            Charset::Bytes(limit) => {
                let byte = |code| (code < limit).then_some(code as u8).ok_or_else(unrepresentable);
                codes.map(byte).try_collect()?
            }
            Charset::Utf8 => text.into(),
            Charset::Utf16 => {
                let mark = (!text.is_empty()).then_some(0xFEFF);
                mark.into_iter().chain(units).flat_map(u16::to_be_bytes).collect()
            }
            Charset::Utf16Big => units.flat_map(u16::to_be_bytes).collect(),
            Charset::Utf16Little => units.flat_map(u16::to_le_bytes).collect(),
            Charset::Utf32 => codes.flat_map(u32::to_be_bytes).collect(),
        })
    }

    pub fn decode(self, bytes: &[u8]) -> Result<String> {
        let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
            (units, []) => char::decode_utf16(units.iter().copied().map(unit)).try_collect().ok(),
            _ => None,
        };
        match (self, bytes) {
            (Charset::Bytes(limit), _) => bytes
                .iter()
                .map(|&byte| (u32::from(byte) < limit).then_some(char::from(byte)))
                .collect(),
            (Charset::Utf8, _) => String::from_utf8(bytes.into()).ok(),
            (Charset::Utf16, [0xFF, 0xFE, rest @ ..]) | (Charset::Utf16Little, rest) => {
                utf16(rest, u16::from_le_bytes)
            }
            (Charset::Utf16, [0xFE, 0xFF, rest @ ..] | rest) | (Charset::Utf16Big, rest) => {
                utf16(rest, u16::from_be_bytes)
            }
            (Charset::Utf32, _) => {
                let code = |unit: &[u8]| char::from_u32(u32::from_be_bytes(unit.try_into().ok()?));
                bytes.chunks(4).map(code).collect()
            }
        }
        .ok_or_else(unrepresentable)
    }
}

fn unrepresentable() -> Error {
    error!(MALFORMED_CHARACTER_CODING, "The value does not belong to the character set.")
}
