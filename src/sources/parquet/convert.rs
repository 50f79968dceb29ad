//! Reading a column as another type than its file gives it: wider, with other struct members, or
//! in another calendar.

use jiff::tz::TimeZone;
use wholestage_runtime::batch::Vector;
use wholestage_runtime::value::nested::{self, Item, List, ListWriter};

use super::calendar::{Calendar, rebase_days, rebase_micros};
use crate::sources::files::same_name;
use crate::types::{DataType, Decimal, Field};

#[derive(Debug)]
pub enum Conversion {
    Identity,
    /// Within a nested value there is nothing to do, but a vector changes its layout.
    Relayout,
    Multiply(i128),
    IntegerToDouble,
    /// Bytes that are not UTF-8 become U+FFFD.
    BinaryToString,
    OldDate,
    OldTimestamp(TimeZone),
    /// Of each element of an array, or entry of a map.
    Each(Box<Conversion>),
    /// For each member of a struct, where the stored one has it.
    Members(Vec<Option<(usize, Conversion)>>),
}

impl Conversion {
    /// `None` if values could be lost.
    pub fn between(from: &DataType, to: &DataType, calendar: &Calendar) -> Option<Conversion> {
        use DataType::*;
        let inner = |from, to| Conversion::between(from, to, calendar);
        Some(match (from, to, &calendar.old_timestamps) {
            (Array(from), Array(to), _) => Conversion::each(inner(from, to)?),
            (Map(key, value), Map(to_key, to_value), _) => {
                let pair = [inner(key, to_key)?, inner(value, to_value)?];
                Conversion::each(Conversion::members(pair.into_iter().enumerate().map(Some), 2))
            }
            (Struct(from), Struct(to), _) => {
                let member =
                    |to: &Field| match from.iter().position(|f| same_name(&f.name, &to.name)) {
                        Some(at) => {
                            let conversion =
                                Conversion::between(&from[at].data_type, &to.data_type, calendar);
                            Some(Some((at, conversion?)))
                        }
                        None => Some(None),
                    };
                Conversion::members(to.iter().map(member).collect::<Option<Vec<_>>>()?, from.len())
            }
            (Date, Date, _) if calendar.old_dates => Conversion::OldDate,
            (Timestamp, Timestamp, Some(zone)) => Conversion::OldTimestamp(zone.clone()),
            _ if from == to => Conversion::Identity,
            (String, Binary, _) | (TimestampNtz, Timestamp, _) => Conversion::Identity,
            (Int, YearMonth(..), _) | (Long, DayTime(..), _) => Conversion::Identity,
            (Binary, String, _) => Conversion::BinaryToString,
            (Null, _, _) | (Float, Double, _) => Conversion::Relayout,
            (Byte | Short | Int, Double, _) => Conversion::IntegerToDouble,
            _ if from.is_integral() && to.is_integral() && from.bounds() > to.bounds() => {
                Conversion::Identity
            }
            (_, Decimal(to), _) => {
                let from = as_decimal(from).filter(|&from| holding(from, *to) == *to)?;
                match to.scale - from.scale {
                    0 => Conversion::Identity,
                    digits => Conversion::Multiply(10_i128.pow(digits.into())),
                }
            }
            _ => return None,
        })
    }

    fn each(element: Conversion) -> Conversion {
        if element.is_identity() { element } else { Conversion::Each(Box::new(element)) }
    }

    fn members(members: impl IntoIterator<Item = Option<(usize, Self)>>, stored: usize) -> Self {
        let members = Vec::from_iter(members);
        let stays = |at: usize| matches!(members[at], Some((from, Self::Identity)) if from == at);
        let same = members.len() == stored && (0..stored).all(stays);
        if same { Conversion::Identity } else { Conversion::Members(members) }
    }

    pub fn is_identity(&self) -> bool {
        matches!(self, Conversion::Identity)
    }

    pub fn apply(&self, vector: &Vector, to: &DataType) -> Vector {
        let stored =
            ListWriter::build(|list| (0..vector.len()).for_each(|r| list.push_row(vector, r)));
        let converted =
            ListWriter::build(|list| List::new(&stored).iter().for_each(|i| self.push(i, list)));
        Vector::from_items(&Vec::from_iter(List::new(&converted).iter()), to)
    }

    fn push(&self, item: Item, out: &mut ListWriter) {
        let Some(bytes) = item else { return out.push(None) };
        let int = || nested::int(bytes);
        match self {
            Conversion::Identity | Conversion::Relayout => out.push(item),
            Conversion::Multiply(factor) => out.push_int(int() * factor),
            Conversion::IntegerToDouble => out.push_float(int() as f64),
            Conversion::BinaryToString => out.push(Some(String::from_utf8_lossy(bytes).as_bytes())),
            Conversion::OldDate => out.push_int(rebase_days(int() as i64).into()),
            Conversion::OldTimestamp(zone) => {
                out.push_int(rebase_micros(int() as i64, zone).into())
            }
            Conversion::Each(element) => {
                out.push_list(|out| List::new(bytes).iter().for_each(|i| element.push(i, out)));
            }
            Conversion::Members(members) => out.push_list(|out| {
                for member in members {
                    match member {
                        Some((at, conversion)) => conversion.push(List::new(bytes).get(*at), out),
                        None => out.push(None),
                    }
                }
            }),
        }
    }
}

fn as_decimal(data_type: &DataType) -> Option<Decimal> {
    match data_type {
        DataType::Decimal(decimal) => Some(*decimal),
        DataType::Byte | DataType::Short | DataType::Int => {
            Some(Decimal { precision: 10, scale: 0 })
        }
        DataType::Long => Some(Decimal { precision: 20, scale: 0 }),
        _ => None,
    }
}

/// The narrowest decimal with room for both; it may have more than 38 digits.
fn holding(a: Decimal, b: Decimal) -> Decimal {
    let scale = a.scale.max(b.scale);
    Decimal { precision: (a.precision - a.scale).max(b.precision - b.scale) + scale, scale }
}

/// A flat type as which files of both types can be read.
pub fn wider(a: &DataType, b: &DataType) -> Option<DataType> {
    let calendar = Calendar { old_dates: false, old_timestamps: None };
    let decimal = as_decimal(a).zip(as_decimal(b)).map(|(a, b)| holding(a, b));
    let decimal = decimal.filter(|both| both.precision <= 38).map(DataType::Decimal);
    let reads = |from, to: &DataType| {
        !matches!(Conversion::between(from, to, &calendar), None | Some(Conversion::BinaryToString))
    };
    [a.clone(), b.clone()].into_iter().chain(decimal).find(|to| reads(a, to) && reads(b, to))
}
