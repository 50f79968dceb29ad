//! Brings comparisons into the form `column op literal`, which scans test fastest.

use itertools::Itertools;

use crate::expr::{Comparison, Expr, ExprKind, Operation};
use crate::types::{DataType, Value};

/// Puts the literal on the right, and casts it instead of the column where that loses nothing.
pub fn simplify_comparisons(expr: &Expr) -> Option<Expr> {
    match (expr.kind(), expr.args()) {
        (ExprKind::Compare(comparison), [a, b])
            if a.as_literal().is_some() && b.as_literal().is_none() =>
        {
            let flipped = b.clone().compare(comparison.flipped(), a.clone());
            simplify_comparisons(&flipped).or(Some(flipped))
        }
        (ExprKind::Compare(comparison), [cast, literal]) => {
            let value = literal.as_literal()?.as_int()?;
            Widening::of(cast)?.compare(*comparison, value)
        }
        (ExprKind::In(values), [arg]) if values.len() == 1 => {
            let literal = Expr::literal(values[0].clone(), arg.data_type().clone());
            Some(arg.clone().compare(Comparison::Equal, literal))
        }
        (ExprKind::In(values), [cast]) => Widening::of(cast)?.is_in(values),
        _ => None,
    }
}

/// `x = 1 OR x IN (2, 3)` is `x IN (1, 2, 3)`: both are NULL just when `x` is.
pub fn merge_equalities(expr: &Expr) -> Option<Expr> {
    fn membership(test: &Expr) -> Option<(&Expr, &[Value])> {
        match (test.kind(), test.args()) {
            (ExprKind::In(values), [x]) => Some((x, values)),
            (ExprKind::Compare(Comparison::Equal), [x, y]) => {
                Some((x, std::slice::from_ref(y.as_literal().filter(|value| !value.is_null())?)))
            }
            _ => None,
        }
    }
    if *expr.kind() != ExprKind::Or || !expr.is_deterministic() {
        return None;
    }
    let tests: Vec<_> = expr.args().iter().map(membership).collect::<Option<_>>()?;
    let tested = tests.iter().map(|(x, _)| *x).all_equal_value().ok()?;
    Some(is_in(tested, tests.iter().flat_map(|(_, values)| *values).unique().cloned().collect()))
}

fn is_in(tested: &Expr, values: Vec<Value>) -> Expr {
    Expr::new(ExprKind::In(values.into()), [tested.clone()], DataType::Boolean)
}

/// A cast between exact numbers that multiplies the stored integer by `factor`, and always fits.
struct Widening<'a> {
    source: &'a Expr,
    factor: i128,
}

impl<'a> Widening<'a> {
    fn of(cast: &'a Expr) -> Option<Self> {
        let scale = |data_type: &DataType| match data_type {
            DataType::Decimal(decimal) => Some(decimal.scale),
            other => other.is_integral().then_some(0),
        };
        let (Operation::Cast, [source]) = (&cast.as_function()?.operation, cast.args()) else {
            return None;
        };
        let (from, to) = (source.data_type(), cast.data_type());
        let factor = 10_i128.checked_pow(scale(to)?.checked_sub(scale(from)?)?.into())?;
        let ((min, max), (least, greatest)) = (from.bounds()?, to.bounds()?);
        let fits = least <= min.checked_mul(factor)? && max.checked_mul(factor)? <= greatest;
        fits.then_some(Widening { source, factor })
    }

    /// The greatest value of the source type that widens to at most `value`, and whether to exactly that.
    fn floor(&self, value: i128) -> Option<(Value, bool)> {
        let ((min, max), floor) =
            (self.source.data_type().bounds()?, value.div_euclid(self.factor));
        (min..=max).contains(&floor).then_some((Value::Int(floor), value % self.factor == 0))
    }

    fn compare(&self, comparison: Comparison, value: i128) -> Option<Expr> {
        let (floor, exact) = self.floor(value)?;
        let comparison = match comparison {
            _ if exact => comparison,
            Comparison::Less | Comparison::LessOrEqual => Comparison::LessOrEqual,
            Comparison::Greater | Comparison::GreaterOrEqual => Comparison::Greater,
            Comparison::Equal | Comparison::NotEqual => return None,
        };
        Some(
            self.source
                .clone()
                .compare(comparison, Expr::literal(floor, self.source.data_type().clone())),
        )
    }

    fn is_in(&self, values: &[Value]) -> Option<Expr> {
        let floors = values.iter().filter_map(|value| self.floor(value.as_int()?));
        let reachable: Vec<Value> =
            floors.filter_map(|(floor, exact)| exact.then_some(floor)).collect();
        (!reachable.is_empty()).then(|| is_in(self.source, reachable))
    }
}
