//! A function's signature, written as it is documented: `name|alias(a: string, n: int = 1) -> int`.
//!
//! A parameter's type is a SQL type, a family (`integral`, `numeric`, `decimal`, `array`, `map`,
//! `struct`, `year_month`, `day_time`) or several of those joined by `|`; without one it takes
//! anything. `name?` may be left out, and `name...` takes all remaining arguments, if any.

use std::ops::RangeInclusive;

use wholestage_runtime::error;

use super::cast::convert;
use super::coercion::{self, DAY_TIME, YEAR_MONTH};
use crate::expr::Expr;
use crate::types::{DataType, Result, Settings};

#[derive(Debug)]
pub(super) struct Signature {
    /// The first is the one that plans print.
    pub names: Vec<&'static str>,
    pub parameters: Vec<Parameter>,
    pub result: Option<DataType>,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: &'static str,
    /// What an omitted argument stands for.
    pub default: Option<Expr>,
    types: Option<&'static str>,
    optional: bool,
    repeats: bool,
}

impl Signature {
    /// # Panics
    /// If `text` is malformed. A test reads every signature in the registry.
    pub fn parse(text: &'static str) -> Signature {
        let (call, result) = split(text, " -> ");
        let (names, rest) = call.split_once('(').expect("a parameter list");
        let parameters = rest.strip_suffix(')').expect("a closed parameter list");
        let parameters = parameters.split(", ").filter(|parameter| !parameter.is_empty());
        Signature {
            names: if names.starts_with('|') { vec![names] } else { names.split('|').collect() },
            parameters: parameters.map(Parameter::parse).collect(),
            result: result.map(default_type),
        }
    }

    pub fn arity(&self) -> RangeInclusive<usize> {
        let required = self.parameters.iter().filter(|parameter| !parameter.optional).count();
        let repeats = self.parameters.iter().any(|parameter| parameter.repeats);
        required..=if repeats { usize::MAX } else { self.parameters.len() }
    }

    /// Adds the defaults to `args`, and casts each to what its parameter takes.
    pub fn coerce(&self, args: &[Expr], settings: &Settings) -> Result<Vec<Expr>> {
        let omitted = self.parameters.iter().skip(args.len());
        let defaults = omitted.map_while(|parameter| parameter.default.as_ref());
        let coerce = |(position, arg): (usize, &Expr)| {
            let parameter = &self.parameters[position.min(self.parameters.len() - 1)];
            let Some(types) = parameter.types else { return Ok(arg.clone()) };
            let target = choose(types, arg.data_type(), settings).ok_or_else(|| {
                error!(
                    DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE,
                    "Argument {} of `{}` must be {}, but it is {}.",
                    position + 1,
                    self.names[0],
                    types.replace('|', " or "),
                    arg.data_type()
                )
            })?;
            convert(arg.clone(), &target, settings)
        };
        args.iter().chain(defaults).enumerate().map(coerce).collect()
    }
}

impl Parameter {
    fn parse(text: &'static str) -> Parameter {
        let repeats = text.contains("...");
        let (declaration, default) = split(text, " = ");
        let (name, types) = split(declaration.trim_end_matches('.'), ": ");
        Parameter {
            name: name.trim_end_matches(['?', '.']),
            optional: repeats || name.ends_with('?') || default.is_some(),
            default: default.map(literal),
            types,
            repeats,
        }
    }
}

fn split(text: &'static str, separator: &str) -> (&'static str, Option<&'static str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn literal(text: &str) -> Expr {
    match text {
        "NULL" => Expr::null(DataType::Null),
        "true" | "false" => Expr::boolean(text == "true"),
        _ => text.parse().map_or_else(|_| Expr::string(&text[1..text.len() - 1]), Expr::int),
    }
}

/// The type that an argument of type `given` takes on: its own if that is listed, or else the first
/// listed one to which it converts.
fn choose(types: &str, given: &DataType, settings: &Settings) -> Option<DataType> {
    if types.split('|').any(|name| accepts(name, given)) {
        return Some(given.clone());
    }
    types.split('|').find_map(|name| match (name, given) {
        (_, DataType::Null) => Some(default_type(name)),
        ("decimal", _) if given.is_numeric() => coercion::as_decimal(given).map(DataType::Decimal),
        ("numeric" | "decimal", DataType::String) => Some(default_type(name)),
        ("integral" | "numeric" | "decimal" | "array" | "map" | "struct", _) => None,
        ("year_month" | "day_time", _) => None,
        _ => Some(default_type(name)).filter(|to| coercion::converts(given, to, settings)),
    })
}

fn accepts(name: &str, given: &DataType) -> bool {
    match name {
        "integral" => given.is_integral(),
        "numeric" => given.is_numeric(),
        "decimal" => matches!(given, DataType::Decimal(_)),
        "array" => matches!(given, DataType::Array(_)),
        "map" => matches!(given, DataType::Map(..)),
        "struct" => matches!(given, DataType::Struct(_)),
        "year_month" => matches!(given, DataType::YearMonth(..)),
        "day_time" => matches!(given, DataType::DayTime(..)),
        _ => default_type(name) == *given,
    }
}

/// The type of that name, or the one that stands for that family.
fn default_type(name: &str) -> DataType {
    match name {
        "void" => DataType::Null,
        "boolean" => DataType::Boolean,
        "tinyint" => DataType::Byte,
        "smallint" => DataType::Short,
        "int" | "integral" => DataType::Int,
        "bigint" => DataType::Long,
        "float" => DataType::Float,
        "double" | "numeric" => DataType::Double,
        "decimal" => DataType::decimal(38, 18),
        "string" => DataType::String,
        "binary" => DataType::Binary,
        "date" => DataType::Date,
        "timestamp" => DataType::Timestamp,
        "timestamp_ntz" => DataType::TimestampNtz,
        "year_month" => YEAR_MONTH,
        "day_time" => DAY_TIME,
        "interval" => DataType::Interval,
        "array" => DataType::Array(DataType::Null.into()),
        "map" => DataType::Map(DataType::Null.into(), DataType::Null.into()),
        "struct" => DataType::Struct([].into()),
        "decimal(10,0)" => DataType::decimal(10, 0),
        "decimal(16,6)" => DataType::decimal(16, 6),
        "decimal(18,6)" => DataType::decimal(18, 6),
        _ => {
            let element = name.strip_prefix("array<").and_then(|rest| rest.strip_suffix('>'));
            DataType::Array(default_type(element.expect("a known type")).into())
        }
    }
}
