//! What statistics say of some rows of a column, and so which rows need not be read.

use std::cmp::Ordering;

use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::column_index::{ColumnIndexMetaData, PrimitiveColumnIndex};
use wholestage_runtime::batch::Bounds;
use wholestage_runtime::value::float_ordinal;
use wholestage_runtime::vector::{Filter, Test};

use super::plain::Plain;
use crate::expr::{Column, Comparison, Expr, ExprKind};
use crate::sources::filtering::may_pass;
use crate::types::Value;

#[derive(Clone, Debug)]
pub struct Extent {
    /// No value lies outside these.
    pub range: Option<(Value, Value)>,
    pub may_be_null: bool,
    pub all_null: bool,
}

impl Extent {
    pub const UNKNOWN: Extent = Extent { range: None, may_be_null: true, all_null: false };
    pub const NULLS: Extent = Extent { range: None, may_be_null: true, all_null: true };

    pub fn of_chunk(chunk: &ColumnChunkMetaData, plain: Plain) -> Extent {
        let optional = chunk.column_descr().max_def_level() > 0;
        let Some(statistics) = chunk.statistics() else {
            return Extent { may_be_null: optional, ..Extent::UNKNOWN };
        };
        let range = || {
            let min = plain.value(statistics.min_bytes_opt()?)?;
            let max = plain.value(statistics.max_bytes_opt()?)?;
            match plain {
                Plain::Int32 | Plain::Int64 => Some((min, max)),
                // Statistics leave out NaN, which Spark holds to be the greatest.
                Plain::Float | Plain::Double if statistics.nan_count_opt() != Some(0) => {
                    Some((min, Value::Float(f64::NAN)))
                }
                // Old writers compared bytes as if they had a sign.
                _ => (!statistics.is_min_max_deprecated()).then_some((min, max)),
            }
        };
        let sound = |(min, max): &(Value, Value)| {
            order(min, max).is_le() && !min.as_float().is_some_and(f64::is_nan)
        };
        let (range, nulls) = (range().filter(sound), statistics.null_count_opt());
        Extent {
            may_be_null: optional && nulls != Some(0),
            all_null: optional && range.is_none() && nulls == Some(chunk.num_values() as u64),
            range,
        }
    }

    pub fn of_pages(index: &ColumnIndexMetaData) -> Vec<Extent> {
        fn of<T: Copy + Into<i128>>(index: &PrimitiveColumnIndex<T>) -> Vec<Extent> {
            let value = |int: &T| Value::Int((*int).into());
            let page = |(min, max): (Option<&T>, Option<&T>)| Extent {
                range: min.map(value).zip(max.map(value)),
                ..Extent::UNKNOWN
            };
            index.min_values_iter().zip(index.max_values_iter()).map(page).collect()
        }
        match index {
            ColumnIndexMetaData::INT32(index) => of(index),
            ColumnIndexMetaData::INT64(index) => of(index),
            _ => Vec::new(),
        }
    }

    /// Of the rows of both.
    pub fn union(self, other: Extent) -> Extent {
        let range = match (self.range, other.range) {
            (range, _) if other.all_null => range,
            (_, range) if self.all_null => range,
            (Some(a), Some(b)) => {
                Some((std::cmp::min_by(a.0, b.0, order), std::cmp::max_by(a.1, b.1, order)))
            }
            _ => None,
        };
        let may_be_null = self.may_be_null || other.may_be_null;
        Extent { range, may_be_null, all_null: self.all_null && other.all_null }
    }

    pub fn bounds(&self) -> Option<Bounds> {
        self.range.as_ref().and_then(|(min, max)| min.as_int().zip(max.as_int()))
    }

    /// Whether the extents of pages could rule out any for `filter`.
    pub fn can_judge(plain: Plain, filter: &Filter) -> bool {
        matches!(plain, Plain::Int32 | Plain::Int64)
            && matches!(filter.test, Test::Between(..) | Test::In(_))
    }

    pub fn may_pass(&self, filter: &Filter) -> bool {
        may_pass(filter, self.bounds(), self.may_be_null)
    }

    /// Whether some value may stand in `comparison` to `literal`.
    fn may_compare(&self, comparison: Comparison, literal: &Value) -> bool {
        let Some((min, max)) = &self.range else { return !self.all_null };
        let (min, max) = (order(min, literal), order(max, literal));
        match comparison {
            Comparison::Equal => min.is_le() && max.is_ge(),
            _ => comparison.holds(min) || comparison.holds(max),
        }
    }
}

fn order(a: &Value, b: &Value) -> Ordering {
    let key = |value: &Value| (value.as_int(), value.as_float().map(float_ordinal));
    key(a).cmp(&key(b)).then_with(|| a.as_bytes().cmp(&b.as_bytes()))
}

/// Whether `predicate` may be TRUE in some row, given the extent of each column.
pub fn may_hold(predicate: &Expr, extent: &dyn Fn(&Column) -> Extent) -> bool {
    let of = |expr: &Expr| expr.as_column().map_or(Extent::UNKNOWN, extent);
    match (predicate.kind(), predicate.args()) {
        (ExprKind::And, terms) => terms.iter().all(|term| may_hold(term, extent)),
        (ExprKind::Or, terms) => terms.iter().any(|term| may_hold(term, extent)),
        (ExprKind::IsNull, [operand]) => of(operand).may_be_null,
        _ if let Some(operand) = predicate.as_not_null() => !of(operand).all_null,
        (ExprKind::In(values), [operand]) => {
            let extent = of(operand);
            values.iter().any(|value| extent.may_compare(Comparison::Equal, value))
        }
        (ExprKind::Compare(comparison), [left, right]) => {
            match (left.as_literal(), right.as_literal()) {
                (_, Some(literal)) => of(left).may_compare(*comparison, literal),
                (Some(literal), _) => of(right).may_compare(comparison.flipped(), literal),
                _ => true,
            }
        }
        _ => true,
    }
}
