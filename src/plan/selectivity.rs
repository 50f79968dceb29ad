//! The share of rows that a condition keeps, where no sample can tell.

use super::estimate::number;
use super::{ColumnEstimate, Estimate};
use crate::expr::{Comparison, Expr, ExprKind};
use crate::tree::with_stack;
use crate::types::Value;

const INEQUALITY: f64 = 0.3;
const OPAQUE: f64 = 0.2;
const UNMEASURED_NULLS: f64 = 0.05;

pub fn selectivity(condition: &Expr, input: &Estimate) -> f64 {
    let kept = with_stack(|| match (condition.kind(), condition.args()) {
        (ExprKind::Literal(value), _) => f64::from(*value == Value::Int(1)),
        (ExprKind::And, terms) => terms.iter().map(|term| selectivity(term, input)).product(),
        (ExprKind::Or, terms) => {
            1.0 - terms.iter().map(|term| 1.0 - selectivity(term, input)).product::<f64>()
        }
        (ExprKind::Not, [term]) => 1.0 - selectivity(term, input),
        (ExprKind::IsNull, [arg]) => {
            input.of(arg).null_fraction.map_or(UNMEASURED_NULLS, |n| n.max(1e-3))
        }
        (ExprKind::In(values), [arg]) => values.len() as f64 / input.of(arg).domain,
        (ExprKind::Compare(Comparison::Equal) | ExprKind::NotDistinct, [a, b]) => {
            1.0 / input.of(a).domain.max(input.of(b).domain)
        }
        (ExprKind::Compare(Comparison::NotEqual), [a, b]) => {
            1.0 - 1.0 / input.of(a).domain.max(input.of(b).domain).max(2.0)
        }
        (ExprKind::Compare(_), [a, _]) => match input.of(a).range.zip(kept_range(condition, input))
        {
            Some(((min, max), (low, high))) => (high - low + 1.0) / (max - min + 1.0),
            None => INEQUALITY,
        },
        _ => OPAQUE,
    });
    if kept.is_nan() { OPAQUE } else { kept.clamp(0.0, 1.0) }
}

/// What is left of the range of `x` where `x < literal`, or the like, holds.
fn kept_range(condition: &Expr, input: &Estimate) -> Option<(f64, f64)> {
    let (ExprKind::Compare(comparison), [x, literal]) = (condition.kind(), condition.args()) else {
        return None;
    };
    let ((min, max), bound) = (input.of(x).range?, number(literal.as_literal()?)?);
    let bound = bound.max(min).min(max);
    match comparison {
        Comparison::Less | Comparison::LessOrEqual => Some((min, bound)),
        Comparison::Greater | Comparison::GreaterOrEqual => Some((bound, max)),
        Comparison::Equal => Some((bound, bound)),
        Comparison::NotEqual => None,
    }
}

impl Estimate {
    /// The selectivity of `conjunct`. If it tests one column, that column's values are narrowed, so
    /// that a second bound on it is not taken to be independent of the first.
    pub(super) fn assume(&mut self, conjunct: &Expr) -> f64 {
        let (kept, range) = (selectivity(conjunct, self), kept_range(conjunct, self));
        let tested = match (conjunct.kind(), conjunct.args()) {
            (ExprKind::In(_), [x]) => x.as_column(),
            (ExprKind::Compare(_), [x, y]) if y.as_literal().is_some() => x.as_column(),
            _ => None,
        };
        let entry = self.columns.iter_mut().find(|(id, _)| tested.is_some_and(|c| c.id == *id));
        if let Some((_, column)) = entry {
            let narrowed = column.with_at_most(column.domain * kept);
            *column = ColumnEstimate {
                range: range.or(column.range),
                null_fraction: Some(0.0),
                ..narrowed
            };
        }
        kept
    }
}

/// The share of all pairs of rows that agree on these keys, given each key's two sides.
///
/// Both sides are taken to draw on the smaller domain: a query that picks days from a calendar picks
/// those on which something was sold. Several keys are seldom independent; together they refer to a
/// row of the smaller table.
pub fn key_selectivity(keys: &[(ColumnEstimate, ColumnEstimate)]) -> f64 {
    let (mut product, mut greatest, mut referred) = (1.0_f64, 1.0_f64, 1.0_f64);
    for (a, b) in keys {
        let values = a.domain.min(b.domain).max(a.distinct).max(b.distinct);
        product *= values;
        greatest = greatest.max(values);
        referred = referred.max(a.table_rows.min(b.table_rows));
    }
    1.0 / product.min(referred).max(greatest)
}
