//! `schema_of_json`.

use itertools::Itertools;

use super::{Json, Kind};
use crate::error::Result;
use crate::kernels::decimal::MAX_PRECISION;
use crate::kernels::records::Options;
use crate::value::{DataType, Decimal, Field};

pub struct Inference {
    all_strings: bool,
    prefers_decimal: bool,
    drops_null_fields: bool,
}

impl Inference {
    pub fn new(options: &Options) -> Result<Inference> {
        options.only_defaults(&[("inferTimestamp", "false")])?;
        Ok(Inference {
            all_strings: options.flag("primitivesAsString", false)?,
            prefers_decimal: options.flag("prefersDecimal", false)?,
            drops_null_fields: options.flag("dropFieldIfAllNull", false)?,
        })
    }

    /// What is unknown has the type of NULL, until [`Inference::settle`].
    pub fn type_of(&self, json: Json) -> DataType {
        let decimal = || exact_decimal(json.raw()).map_or(DataType::Double, DataType::Decimal);
        match json.kind() {
            Kind::Null => DataType::Null,
            Kind::String if json.raw().is_empty() => DataType::Null,
            Kind::String => DataType::String,
            Kind::Array => {
                let elements = json.members().map(|member| self.type_of(member));
                DataType::Array(elements.fold(DataType::Null, Inference::merge).into())
            }
            Kind::Object => record(json.fields().map(|(name, value)| Field {
                name: name.into(),
                data_type: self.type_of(value),
                nullable: true,
            })),
            _ if self.all_strings => DataType::String,
            Kind::Boolean => DataType::Boolean,
            Kind::Integer if json.raw().parse::<i64>().is_ok() => DataType::Long,
            Kind::Float if !self.prefers_decimal => DataType::Double,
            Kind::Integer | Kind::Float => decimal(),
        }
    }

    /// The type of values that are of either type.
    pub fn merge(a: DataType, b: DataType) -> DataType {
        use DataType::*;
        let exact = |of: &DataType| {
            if let Decimal(of) = of { (of.precision - of.scale, of.scale) } else { (20, 0) }
        };
        match (&a, &b) {
            (_, Null) => a,
            (Null, _) => b,
            (Array(a), Array(b)) => Array(Inference::merge((**a).clone(), (**b).clone()).into()),
            (Struct(a), Struct(b)) => record(a.iter().chain(b.iter()).cloned()),
            _ if a == b => a,
            _ if !a.is_numeric() || !b.is_numeric() => String,
            (Double, _) | (_, Double) => Double,
            _ => match (exact(&a).0.max(exact(&b).0), exact(&a).1.max(exact(&b).1)) {
                (whole, scale) if whole + scale <= MAX_PRECISION => {
                    DataType::decimal(whole + scale, scale)
                }
                _ => Double,
            },
        }
    }

    /// Makes what is still unknown a string, and drops the structs that have no field.
    pub fn settle(&self, data_type: &DataType) -> Option<DataType> {
        match data_type {
            DataType::Null => (!self.drops_null_fields).then_some(DataType::String),
            DataType::Array(element) => Some(DataType::Array(self.settle(element)?.into())),
            DataType::Struct(fields) => {
                let settle = |field: &Field| {
                    Some(Field { data_type: self.settle(&field.data_type)?, ..field.clone() })
                };
                let fields = fields.iter().filter_map(settle).collect_vec();
                (!fields.is_empty()).then(|| DataType::Struct(fields.into()))
            }
            other => Some(other.clone()),
        }
    }
}

/// Fields in the order of their names, and those of one name merged.
fn record(fields: impl Iterator<Item = Field>) -> DataType {
    let merged =
        fields.sorted_by(|a, b| a.name.cmp(&b.name)).coalesce(|a, b| match a.name == b.name {
            true => Ok(Field { data_type: Inference::merge(a.data_type, b.data_type), ..a }),
            false => Err((a, b)),
        });
    DataType::Struct(merged.collect())
}

/// The narrowest type that holds the digits as they are written.
fn exact_decimal(number: &str) -> Option<Decimal> {
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let fraction = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let digits =
        mantissa.bytes().filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0').count();
    let scale = fraction as i64 - i64::from(exponent.parse::<i32>().ok()?);
    let precision = (digits.max(1) as i64 - scale.min(0)).max(scale);
    let fits =
        precision <= MAX_PRECISION.into() && mantissa.ends_with(|last: char| last.is_ascii_digit());
    fits.then_some(Decimal { precision: precision as u8, scale: scale.max(0) as u8 })
}
