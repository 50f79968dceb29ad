//! Encodings, formats and URLs.

use wholestage_runtime::error;
use wholestage_runtime::kernels::encoding::{self, Charset};
use wholestage_runtime::kernels::number_format::{DecimalPattern, NumberFormat};
use wholestage_runtime::kernels::{cast, printf, url};
use wholestage_runtime::value::ValueRef;

use super::{Builtin, Call, builtin, coercion};
use crate::expr::Expr;
use crate::types::{DataType, Decimal, Result};

#[rustfmt::skip]
pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("hex(x: bigint|binary|string) -> string", "The hexadecimal digits of a number, or of each byte.", |c| if c.type_of(0).is_integral() { c.kernel(|n: i64| format!("{n:X}")) } else { c.writing(encoding::hex) }),
    builtin("unhex(digits: string) -> binary", "The bytes that hexadecimal digits stand for, or NULL.", |c| c.kernel(encoding::unhex)),
    builtin("base64(bytes: binary) -> string", "In Base64, in lines of 76 characters.", |c| c.writing(encoding::base64)),
    builtin("unbase64(text: string) -> binary", "The bytes that Base64 stands for.", |c| c.kernel(encoding::unbase64)),
    builtin("to_base32(bytes: binary) -> string", "In Base32.", |c| c.kernel(encoding::base32)),
    builtin("from_base32(text: string) -> binary", "The bytes that Base32 stands for.", |c| c.kernel(encoding::unbase32)),
    builtin("to_binary(text: string, format: string = 'hex') -> binary", "Reads `hex`, `base64` or `utf-8`.", to_binary),
    builtin("try_to_binary(text: string, format: string = 'hex') -> binary", "`to_binary`, or NULL if it cannot be read.", |c| to_binary(c.or_null())),
    builtin("encode(text: string, charset: string) -> binary", "In US-ASCII, ISO-8859-1, UTF-8, UTF-16, UTF-16BE, UTF-16LE or UTF-32.", encode),
    builtin("decode(bytes: binary, charset: string) -> string", "The reverse of `encode`.", decode),
    builtin("is_valid_utf8(bytes: string|binary) -> boolean", "Whether it is UTF-8.", |c| c.kernel(|bytes: &[u8]| str::from_utf8(bytes).is_ok())),
    builtin("make_valid_utf8(bytes: string|binary) -> string", "With U+FFFD for whatever is not UTF-8.", |c| c.kernel(cast::lossy)),
    builtin("validate_utf8(bytes: string|binary) -> string", "The same text, or an error if it is not UTF-8.", |c| c.kernel(encoding::validate_utf8)),
    builtin("try_validate_utf8(bytes: string|binary) -> string", "The same text, or NULL if it is not UTF-8.", |c| c.or_null().kernel(encoding::validate_utf8)),
    builtin("format_string|printf(format: string, values...)", "Fills in a format as Java's `String.format` does.", format_string),
    builtin("format_number(x: numeric, places: int|string) -> string", "With commas and so many places, or by a pattern such as `#,##0.00`.", format_number),
    builtin("to_char|to_varchar(x, format: string) -> string", "A number by a format such as `S99,990.00`; a date or time by a pattern; a binary as `hex`, `base64` or `utf-8`.", to_char),
    builtin("to_number(text: string, format: string)", "Reads a decimal by a format such as `S99,990.00`.", to_number),
    builtin("try_to_number(text: string, format: string)", "`to_number`, or NULL if it cannot be read.", |c| to_number(c.or_null())),
    builtin("url_encode(text: string)", "Escaped as a form's field is.", |c| c.writing(url::encode)),
    builtin("url_decode(text: string)", "The reverse of `url_encode`.", |c| c.kernel(url::decode)),
    builtin("try_url_decode(text: string)", "`url_decode`, or NULL for a bad escape.", |c| c.or_null().kernel(url::decode)),
    builtin("parse_url(url: string, part: string, key?: string)", "Its PROTOCOL, AUTHORITY, USERINFO, HOST, FILE, PATH, QUERY or REF; or the value of a key in its QUERY.", |c| parse_url(c.or_null_unless_ansi())),
    builtin("try_parse_url(url: string, part: string, key?: string)", "`parse_url`, or NULL for an invalid URL.", |c| parse_url(c.or_null())),
];

fn to_binary(call: Call) -> Result<Expr> {
    let format = call.required_constant(1)?;
    if !call.is_lenient() && format.as_str().is_some_and(|f| encoding::to_binary("", f).is_err()) {
        return Err(call.mismatch("the format must be hex, base64 or utf-8"));
    }
    call.kernel(encoding::to_binary)
}

fn encode(call: Call) -> Result<Expr> {
    let charset = call.prepare(1, Charset::named);
    call.kernel(move |text: &str, name: &str| charset.with(name, |charset| charset.encode(text)))
}

fn decode(call: Call) -> Result<Expr> {
    let charset = call.prepare(1, Charset::named);
    call.kernel(move |bytes: &[u8], name: &str| charset.with(name, |charset| charset.decode(bytes)))
}

fn format_string(call: Call) -> Result<Expr> {
    let types = call.types();
    let kernel = call.dynamic(move |args, arena| {
        if args[0].is_null() {
            return Ok(ValueRef::Null);
        }
        let text = printf::format(args[0].str(), &args[1..], &types[1..])?;
        Ok(ValueRef::Bytes(arena.alloc_slice_copy(text.as_bytes())))
    });
    call.finish(kernel.accepting_nulls())
}

fn format_number(call: Call) -> Result<Expr> {
    let scale = if let DataType::Decimal(of) = call.type_of(0) { of.scale } else { 0 };
    let pattern = call.prepare(1, DecimalPattern::new);
    let kernel = call.dynamic(move |args, arena| {
        let write = |pattern: &DecimalPattern| match args[0] {
            ValueRef::Float(float) => Ok(pattern.write_float(float)),
            exact => Ok(pattern.write_exact(exact.int(), scale)),
        };
        let text = match args[1] {
            ValueRef::Int(..0) => return Ok(ValueRef::Null),
            ValueRef::Int(places) => write(&DecimalPattern::with_places(places as usize)),
            source => pattern.with(source.str(), write),
        }?;
        Ok(ValueRef::Bytes(arena.alloc_slice_copy(text.as_bytes())))
    });
    call.finish(kernel)
}

/// The constant format, unless it is NULL.
fn number_format(call: &Call) -> Result<Option<NumberFormat>> {
    call.required_constant(1)?.as_str().map(NumberFormat::new).transpose()
}

fn to_char(call: Call) -> Result<Expr> {
    let of = match call.type_of(0) {
        DataType::Binary => return binary_to_char(call),
        datetime if coercion::is_datetime(datetime) => {
            return call.call("date_format", call.args.clone());
        }
        DataType::String | DataType::Null => Some(Decimal { precision: 38, scale: 18 }),
        other => coercion::as_decimal(other),
    };
    let of = of.ok_or_else(|| call.mismatch("only a number, date, time or binary has a format"))?;
    let Some(format) = number_format(&call)? else { return Ok(Expr::null(DataType::String)) };
    call.cast_arg(0, &DataType::Decimal(of))?
        .kernel(move |x: i128, _: &str| format.write(x, of.scale))
}

fn binary_to_char(call: Call) -> Result<Expr> {
    match call.required_constant(1)?.as_ref().str().to_ascii_lowercase().as_str() {
        name @ ("hex" | "base64") => call.call(name, [call.arg(0)]),
        "utf-8" => call.call("decode", call.args.clone()),
        _ => Err(error!(
            INVALID_PARAMETER_VALUE.BINARY_FORMAT,
            "The format must be hex, base64 or utf-8."
        )),
    }
}

fn to_number(call: Call) -> Result<Expr> {
    let Some(format) = number_format(&call)? else {
        return Ok(Expr::null(DataType::decimal(10, 0)));
    };
    call.returning(DataType::Decimal(format.decimal()))
        .kernel(move |text: &str, _: &str| format.read(text))
}

fn parse_url(call: Call) -> Result<Expr> {
    if call.args.len() == 2 { call.kernel(url::part) } else { call.kernel(url::parameter) }
}
