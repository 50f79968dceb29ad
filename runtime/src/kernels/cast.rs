//! Every cast, as a kernel.

use std::borrow::Cow;

use super::calendar::{self, SECOND};
use super::interval::{self, Interval};
use super::print::Printer;
use super::zone::Zone;
use super::{decimal, parse};
use crate::abi::{Kernel, Operand, Output};
use crate::batch::{Layout, Vector};
use crate::error;
use crate::error::{Error, Result};
use crate::value::nested::{Item, List, ListWriter};
use crate::value::{DataType, Decimal, ValueRef};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    /// A value that is malformed or does not fit is an error.
    Ansi,
    /// It is NULL.
    Try,
    /// Integers wrap, floats saturate, and the rest is NULL.
    Legacy,
}

pub struct Caster {
    pub strictness: Strictness,
    pub zone: Zone,
}

/// Whether the cast leaves the integer that holds a value as it is, whatever the value.
pub fn is_widening(from: &DataType, to: &DataType) -> bool {
    let within = |((a, b), (least, greatest))| least <= a && b <= greatest;
    let same_scale = scale(from).is_some() && scale(from) == scale(to);
    same_scale && from.bounds().zip(to.bounds()).is_some_and(within)
}

/// The digits after the point, of the exact numeric types.
fn scale(data_type: &DataType) -> Option<u8> {
    match data_type {
        DataType::Decimal(decimal) => Some(decimal.scale),
        _ => data_type.is_integral().then_some(0),
    }
}

impl Caster {
    /// `None` if there is no such cast.
    pub fn kernel(&self, from: &DataType, to: &DataType) -> Option<Kernel> {
        let kernel = self.raising(from, to)?;
        Some(if self.strictness == Strictness::Ansi { kernel } else { kernel.or_null() })
    }

    fn is_legacy(&self) -> bool {
        self.strictness == Strictness::Legacy
    }

    fn raising(&self, from: &DataType, to: &DataType) -> Option<Kernel> {
        use DataType::*;
        let (zone, legacy) = (self.zone.clone(), self.is_legacy());
        Some(match (from, to) {
            _ if from == to || *from == Null => {
                Kernel::dynamic([from], to, |args, _| Ok(args[0])).infallible().never_null()
            }
            (Binary, String) => Kernel::new(lossy),
            (_, String) => print(from.clone(), Printer { zone, exponents: legacy }),
            (String, _) => self.read(to)?,
            _ if from.is_nested() => self.nested(from, to)?,
            (Date, Timestamp) => Kernel::new(move |days: i32| -> Result<i64> {
                Ok(zone.to_instant(calendar::join(days, 0)?))
            }),
            (Date, TimestampNtz) => Kernel::new(|days: i32| calendar::join(days, 0)),
            (Timestamp, Date) => Kernel::new(move |at: i64| calendar::split(zone.to_wall(at)).0),
            (TimestampNtz, Date) => Kernel::new(|wall: i64| calendar::split(wall).0),
            (Timestamp, TimestampNtz) => Kernel::new(move |at: i64| zone.to_wall(at)),
            (TimestampNtz, Timestamp) => Kernel::new(move |wall: i64| zone.to_instant(wall)),
            (YearMonth(..), YearMonth(..)) | (DayTime(..), DayTime(..)) => {
                let unit = Some(interval::last_unit(to).size).filter(|&size| size != SECOND);
                Kernel::new(move |value: i64| value - value % unit.unwrap_or(1))
            }
            (Date, _) if legacy && (to.is_numeric() || *to == Boolean) => {
                Kernel::dynamic([from], to, |_, _| Ok(ValueRef::Null)).infallible()
            }
            (Boolean, Timestamp) if legacy => Kernel::new(|truth: i64| truth),
            (Timestamp, Boolean) if legacy => Kernel::new(|at: i64| at != 0),
            (Byte | Short | Int | Long, Binary) if legacy => {
                let skipped = 8 - Layout::of(from).width();
                Kernel::new(move |int: i64| int.to_be_bytes()[skipped..].to_vec())
            }
            (Float | Double, _) => self.convert_float(to)?,
            (Timestamp, _) if to.is_numeric() => self.convert_seconds(to)?,
            (YearMonth(..) | DayTime(..), _) => convert_interval(from, to)?,
            (Boolean, _) if to.is_numeric() => self.convert_exact(from, 0, to)?,
            _ => self.convert_exact(from, scale(from)?, to)?,
        })
    }

    fn convert_exact(&self, from: &DataType, scale: u8, to: &DataType) -> Option<Kernel> {
        let (least, greatest) = from.bounds()?;
        let unit = decimal::pow10(scale);
        Some(match *to {
            DataType::Boolean => exact(from, |value| value != 0),
            DataType::Float if scale == 0 => exact(from, |value| value as f32),
            DataType::Float => exact(from, move |value| decimal::to_float(value, scale) as f32),
            DataType::Double if from.is_integral() => Kernel::new(|value: i64| value as f64),
            DataType::Double => exact(from, move |value| decimal::to_float(value, scale)),
            DataType::Decimal(of) => {
                let convert =
                    move |value| decimal::fit(decimal::rescale(value, scale, of.scale), of);
                let kernel = exact(from, convert);
                if convert(least).and(convert(greatest)).is_ok() {
                    kernel.infallible()
                } else {
                    kernel
                }
            }
            DataType::Timestamp => exact(from, move |value| match scale.checked_sub(6) {
                Some(excess) => (value / decimal::pow10(excess)) as i64,
                None => saturate(value.saturating_mul(decimal::pow10(6 - scale))),
            }),
            DataType::YearMonth(..) | DataType::DayTime(..) => {
                let (size, to) = (interval::last_unit(to).size, to.clone());
                exact(from, move |value| {
                    interval::scale(size, value, unit, &to).map_err(|_| too_large(&to))
                })
            }
            _ if to.is_integral() => {
                let fit = Narrowing::to(to, self.is_legacy());
                let certain = fit.wraps || fit.holds(least / unit) && fit.holds(greatest / unit);
                let kernel = match scale {
                    0 => exact(from, move |value| fit.apply(value)),
                    _ => exact(from, move |value| fit.apply(value / unit)),
                };
                if certain { kernel.infallible() } else { kernel }
            }
            _ => return None,
        })
    }

    fn convert_float(&self, to: &DataType) -> Option<Kernel> {
        let legacy = self.is_legacy();
        Some(match *to {
            DataType::Boolean => Kernel::new(|float: f64| float != 0.0),
            DataType::Float => Kernel::new(|float: f64| float as f32),
            DataType::Double => Kernel::new(|float: f64| float),
            DataType::Decimal(of) => Kernel::new(move |float: f64| {
                let convert = || decimal::fit(decimal::from_float(float, of.scale), of);
                float.is_finite().then(convert).transpose()
            }),
            DataType::Timestamp => Kernel::new(move |seconds: f64| match seconds * SECOND as f64 {
                _ if !seconds.is_finite() => {
                    Err(malformed(&seconds.to_string(), &DataType::Timestamp))
                }
                micros if legacy || micros.abs() <= i64::MAX as f64 => Ok(micros as i64),
                _ => Err(too_large(&DataType::Timestamp)),
            }),
            DataType::Long if legacy => Kernel::new(|float: f64| float as i64),
            _ if to.is_integral() => {
                let fit = Narrowing::to(to, legacy);
                Kernel::new(move |float: f64| match float {
                    _ if legacy => fit.apply((float as i32).into()),
                    _ if float.abs() <= i64::MAX as f64 => fit.apply((float as i64).into()),
                    _ => Err(too_large(&fit.to)),
                })
            }
            _ => return None,
        })
    }

    /// From a timestamp, as the seconds since 1970.
    fn convert_seconds(&self, to: &DataType) -> Option<Kernel> {
        if !to.is_integral() {
            return self.convert_exact(&DataType::Timestamp, 6, to);
        }
        let fit = Narrowing::to(to, false);
        let kernel = Kernel::new(move |at: i64| fit.apply(at.div_euclid(SECOND).into()));
        Some(if *to == DataType::Long { kernel.infallible() } else { kernel })
    }

    fn read(&self, to: &DataType) -> Option<Kernel> {
        let (zone, legacy, target) = (self.zone.clone(), self.is_legacy(), to.clone());
        Some(match *to {
            DataType::Binary => Kernel::new(str::as_bytes),
            DataType::Boolean => self.reader(to, parse::boolean),
            DataType::Float => self.reader(to, parse::float::<f32>),
            DataType::Double => self.reader(to, parse::float::<f64>),
            DataType::Decimal(of) => Kernel::new(move |text: &str| read_decimal(text, of)),
            DataType::Date => self.reader(to, parse::date),
            DataType::Timestamp => self.reader(to, move |text| parse::timestamp(text, &zone)),
            DataType::TimestampNtz => self.reader(to, |text| Some(parse::wall_clock(text)?.0)),
            DataType::YearMonth(..) | DataType::DayTime(..) => {
                Kernel::new(move |text: &str| interval::read(text, &target))
            }
            DataType::Interval => {
                Kernel::new(|text: &str| Some(Interval::read(text).ok()?.0.to_bytes()))
            }
            _ if to.is_integral() => {
                let fit = Narrowing::to(to, false);
                self.reader(to, move |text| {
                    let int =
                        if legacy { parse::truncated_integer(text) } else { parse::integer(text) };
                    int.filter(|&int| fit.holds(int.into()))
                })
            }
            _ => return None,
        })
    }

    /// Builds no error for malformed text that is only to become NULL.
    fn reader<T: 'static>(
        &self,
        to: &DataType,
        read: impl Fn(&str) -> Option<T> + Send + Sync + 'static,
    ) -> Kernel
    where
        Result<Option<T>>: for<'a> Output<Item<'a> = Result<Option<T>>>,
    {
        let (raises, to) = (self.strictness == Strictness::Ansi, to.clone());
        let kernel = Kernel::new(move |text: &str| match read(text) {
            None if raises => Err(malformed(text, &to)),
            value => Ok(value),
        });
        if raises { kernel.never_null() } else { kernel.infallible() }
    }

    fn nested(&self, from: &DataType, to: &DataType) -> Option<Kernel> {
        let member = |from: &DataType, to: &DataType| {
            Some(Member { kernel: self.kernel(from, to)?, from: from.clone() })
        };
        let members: Vec<Member> = match (from, to) {
            (DataType::Array(from), DataType::Array(to)) => vec![member(from, to)?],
            (DataType::Map(from_key, from), DataType::Map(to_key, to)) => {
                let key = member(from_key, to_key)?;
                vec![(!key.kernel.may_return_null()).then_some(key)?, member(from, to)?]
            }
            (DataType::Struct(from), DataType::Struct(to)) if from.len() == to.len() => {
                let fields = from.iter().zip(to.iter());
                fields.map(|(a, b)| member(&a.data_type, &b.data_type)).collect::<Option<_>>()?
            }
            _ => return None,
        };
        let may_fail = members.iter().any(|member| member.kernel.may_fail());
        let from = from.clone();
        let kernel = Kernel::new(move |list: &[u8]| convert_list(List::new(list), &from, &members));
        Some(if may_fail { kernel } else { kernel.infallible() })
    }
}

/// The cast of an array's elements, a map's keys or values, or a struct's field.
struct Member {
    from: DataType,
    kernel: Kernel,
}

impl Member {
    fn convert(&self, items: &[Item], out: &mut ListWriter) -> Result<()> {
        let input = Operand::Vector(Vector::from_items(items, &self.from));
        let converted = self.kernel.evaluate(&[input], items.len())?;
        (0..items.len()).for_each(|row| out.push_row(&converted, row));
        Ok(())
    }
}

fn convert_list(list: List, from: &DataType, members: &[Member]) -> Result<Vec<u8>> {
    let fields = |list: List, out: &mut ListWriter| {
        list.iter().zip(members).try_for_each(|(item, member)| member.convert(&[item], out))
    };
    let mut out = ListWriter::default();
    match from {
        DataType::Array(_) => members[0].convert(&Vec::from_iter(list.iter()), &mut out)?,
        DataType::Map(..) => list.iter().try_for_each(|entry| {
            out.push_list(|out| fields(List::new(entry.unwrap_or_default()), out))
        })?,
        _ => fields(list, &mut out)?,
    }
    Ok(out.finish())
}

/// From an interval, as a count of its last unit.
fn convert_interval(from: &DataType, to: &DataType) -> Option<Kernel> {
    let size = interval::last_unit(from).size;
    Some(match *to {
        DataType::Decimal(of @ Decimal { scale, .. }) => Kernel::new(move |value: i64| {
            let (count, digits) = if size == SECOND { (value, 6) } else { (value / size, 0) };
            decimal::fit(decimal::rescale(count.into(), digits, scale), of)
        }),
        _ if to.is_integral() => {
            let fit = Narrowing::to(to, false);
            Kernel::new(move |value: i64| fit.apply((value / size).into()))
        }
        _ => return None,
    })
}

/// A kernel over the integers that hold `from`, read in 64 bits where they fit.
pub fn exact<R>(from: &DataType, body: impl Fn(i128) -> R + Send + Sync + 'static) -> Kernel
where
    R: for<'a> Output<Item<'a> = R>,
{
    match from {
        DataType::Decimal(Decimal { precision: 19.., .. }) => Kernel::new(move |v: i128| body(v)),
        _ => Kernel::new(move |value: i64| body(value.into())),
    }
}

/// Brings a whole number into an integral type.
pub struct Narrowing {
    to: DataType,
    spare_bits: u32,
    wraps: bool,
}

impl Narrowing {
    pub fn to(to: &DataType, wraps: bool) -> Narrowing {
        let spare_bits = 64 - 8 * Layout::of(to).width() as u32;
        Narrowing { to: to.clone(), spare_bits, wraps }
    }

    #[inline]
    pub fn wrap(&self, value: i128) -> i64 {
        (value as i64) << self.spare_bits >> self.spare_bits
    }

    #[inline]
    pub fn holds(&self, value: i128) -> bool {
        i128::from(self.wrap(value)) == value
    }

    #[inline]
    fn apply(&self, value: i128) -> Result<i64> {
        if self.wraps || self.holds(value) {
            Ok(self.wrap(value))
        } else {
            Err(too_large(&self.to))
        }
    }
}

fn print(from: DataType, printer: Printer) -> Kernel {
    let layout = Layout::of(&from);
    let write = move |value: ValueRef, out: &mut String| printer.write(value, &from, out);
    match layout {
        Layout::Strings => {
            Kernel::writing(move |v: &[u8], out: &mut String| write(ValueRef::Bytes(v), out))
        }
        Layout::F32 | Layout::F64 => {
            Kernel::writing(move |v: f64, out: &mut String| write(ValueRef::Float(v), out))
        }
        Layout::I128 => {
            Kernel::writing(move |v: i128, out: &mut String| write(ValueRef::Int(v), out))
        }
        _ => Kernel::writing(move |v: i64, out: &mut String| write(ValueRef::Int(v.into()), out)),
    }
}

fn read_decimal(text: &str, to: Decimal) -> Result<i128> {
    let digits =
        parse::Digits::read(text).ok_or_else(|| malformed(text, &DataType::Decimal(to)))?;
    match digits.scaled(to.scale.into()) {
        None if digits.scaled(0).is_none() => {
            Err(error!(NUMERIC_OUT_OF_SUPPORTED_RANGE, "{text} has over 38 digits."))
        }
        value => decimal::fit(value, to),
    }
}

pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

fn saturate(value: i128) -> i64 {
    value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

#[cold]
fn malformed(text: &str, to: &DataType) -> Error {
    error!(CAST_INVALID_INPUT, "'{text}' is not a valid {to}. `try_cast` gives NULL instead.")
}

#[cold]
fn too_large(to: &DataType) -> Error {
    error!(CAST_OVERFLOW, "The value does not fit {to}. `try_cast` gives NULL instead.")
}
