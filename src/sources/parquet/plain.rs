//! Values in the PLAIN encoding, decoded straight into the layout in which they are wanted.

use arrow_schema::{DataType as Arrow, TimeUnit};
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;
use wholestage_runtime::batch::{Bounds, Layout, Strings, Values};
use wholestage_runtime::match_integer_layout;

use crate::sources::files::Fault;
use crate::types::Value;

const TRUNCATED: &str = "a page has fewer values than it claims";

/// The forms of value that mean in SQL just what they are in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plain {
    Int32,
    Int64,
    /// A decimal in so many bytes.
    BigEndian(usize),
    Float,
    Double,
    Utf8,
    Binary,
}

impl Plain {
    pub fn of(leaf: &ColumnDescriptor, arrow: &Arrow) -> Option<Plain> {
        use Arrow::*;
        Some(match (leaf.physical_type(), arrow) {
            _ if leaf.max_rep_level() > 0 => return None,
            (Physical::INT32, Int8 | Int16 | Int32 | Date32 | Decimal128(..)) => Plain::Int32,
            (Physical::INT64, Int64 | Decimal128(..)) => Plain::Int64,
            (Physical::INT64, Timestamp(TimeUnit::Microsecond, _)) => Plain::Int64,
            (Physical::FIXED_LEN_BYTE_ARRAY, Decimal128(..)) => Plain::BigEndian(
                Some(leaf.type_length() as usize).filter(|n| (1..=16).contains(n))?,
            ),
            (Physical::FLOAT, Float32) => Plain::Float,
            (Physical::DOUBLE, Float64) => Plain::Double,
            (Physical::BYTE_ARRAY, Utf8) => Plain::Utf8,
            (Physical::BYTE_ARRAY, Binary) => Plain::Binary,
            _ => return None,
        })
    }

    /// One value, as statistics hold it.
    pub fn value(self, bytes: &[u8]) -> Option<Value> {
        Some(match self {
            Plain::Int32 => Value::Int(i32::from_le_bytes(bytes.try_into().ok()?).into()),
            Plain::Int64 => Value::Int(i64::from_le_bytes(bytes.try_into().ok()?).into()),
            Plain::BigEndian(width) if bytes.len() == width => Value::Int(big_endian(bytes)),
            Plain::BigEndian(_) => return None,
            Plain::Float => Value::Float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
            Plain::Double => Value::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
            Plain::Utf8 | Plain::Binary => Value::Bytes(bytes.into()),
        })
    }

    /// The first `count` values, and whether they are known to lie within `bounds`. Integers that do
    /// come in the narrowest layout that holds those.
    pub fn decode(
        self,
        bytes: &[u8],
        count: usize,
        bounds: Option<Bounds>,
    ) -> Result<(Values, bool), Fault> {
        let fixed = |width: usize| bytes.get(..count * width).ok_or(TRUNCATED);
        Ok(match self {
            Plain::Int32 => narrowed(each(fixed(4)?, i32::from_le_bytes).map(i64::from), bounds),
            Plain::Int64 => narrowed(each(fixed(8)?, i64::from_le_bytes), bounds),
            Plain::BigEndian(width) => {
                let ints = Vec::from_iter(fixed(width)?.chunks_exact(width).map(big_endian));
                match width {
                    ..=8 => narrowed(ints.iter().map(|&int| int as i64), bounds),
                    _ => (ints.into(), false),
                }
            }
            Plain::Float => (Vec::from_iter(each(fixed(4)?, f32::from_le_bytes)).into(), true),
            Plain::Double => (Vec::from_iter(each(fixed(8)?, f64::from_le_bytes)).into(), true),
            Plain::Utf8 => (valid_utf8(strings(bytes, count)?)?.into(), true),
            Plain::Binary => (strings(bytes, count)?.into(), true),
        })
    }
}

fn each<T, const N: usize>(
    bytes: &[u8],
    read: impl Fn([u8; N]) -> T + Clone,
) -> impl Iterator<Item = T> + Clone {
    bytes.as_chunks().0.iter().copied().map(read)
}

fn big_endian(bytes: &[u8]) -> i128 {
    bytes[1..].iter().fold((bytes[0] as i8).into(), |int, &byte| int << 8 | i128::from(byte))
}

fn narrowed(ints: impl Iterator<Item = i64> + Clone, bounds: Option<Bounds>) -> (Values, bool) {
    let (layout, (min, max)) = match bounds {
        Some((min, max)) if min >= -(1 << 62) && max < 1 << 62 => {
            (Layout::holding((min, max)), (min as i64, max as i64))
        }
        _ => {
            let any_word = |(min, max)| min <= i128::from(i64::MIN) && i128::from(i64::MAX) <= max;
            return (Vec::from_iter(ints).into(), bounds.is_none_or(any_word));
        }
    };
    // An integer out of bounds makes a difference negative. Unlike comparing, this vectorizes.
    let signs =
        ints.clone().fold(0, |signs, int| signs | int.wrapping_sub(min) | max.wrapping_sub(int));
    match_integer_layout!(if signs < 0 { Layout::I64 } else { layout },
        T => (Vec::from_iter(ints.map(|int| int as T)).into(), signs >= 0),
        _ => unreachable!("bounds have an integer layout"),
    )
}

/// Each string comes after its length.
fn strings(page: &[u8], count: usize) -> Result<Strings, Fault> {
    /// Copying so many bytes whatever the length is quicker than a copy that depends on it.
    const STRIDE: usize = 64;
    let mut bytes = vec![0; page.len().checked_sub(4 * count).ok_or(TRUNCATED)? + STRIDE];
    let mut offsets = vec![0; count + 1];
    let (mut rest, mut end) = (page, 0);
    for offset in &mut offsets[1..] {
        let (len, from) = rest.split_first_chunk().ok_or(TRUNCATED)?;
        let len = u32::from_le_bytes(*len) as usize;
        let to = bytes.get_mut(end..).ok_or(TRUNCATED)?;
        rest = from.get(len..).ok_or(TRUNCATED)?;
        match (from.first_chunk::<STRIDE>(), to.first_chunk_mut::<STRIDE>()) {
            (Some(from), Some(to)) if len <= STRIDE => *to = *from,
            _ => to.get_mut(..len).ok_or(TRUNCATED)?.copy_from_slice(&from[..len]),
        }
        end += len;
        *offset = end as i64;
    }
    bytes.truncate(end);
    Ok(Strings::new(offsets.into(), bytes.into()))
}

fn valid_utf8(strings: Strings) -> Result<Strings, Fault> {
    let whole = |text: &str| strings.offsets().iter().all(|&at| text.is_char_boundary(at as usize));
    if strings.bytes().is_ascii() || simdutf8::basic::from_utf8(strings.bytes()).is_ok_and(whole) {
        return Ok(strings);
    }
    Err("a string is not UTF-8".into())
}
