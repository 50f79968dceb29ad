//! Comparisons and IN, in the width in which the values arrive.

use std::cmp::Ordering;
use std::sync::Arc;

use foldhash::HashSet;
use itertools::izip;
use wholestage_runtime::abi::{Kernel, Operand, mask};
use wholestage_runtime::batch::{Integer, Layout, Values, Vector};
use wholestage_runtime::value::float_ordinal;
use wholestage_runtime::{match_integer_layout, match_integers};

use super::{booleans, branch};
use crate::expr::Comparison;
use crate::types::{DataType, Result, Value};

/// Up to this many values, IN compares with each instead of hashing.
const SHORT_LIST: usize = 12;

pub(super) fn compare(
    comparison: Comparison,
    sides: &[Operand],
    data_type: &DataType,
    len: usize,
) -> Result<Vector> {
    if Layout::of(data_type) == Layout::Strings {
        return string_kernel(comparison).evaluate(sides, len);
    }
    let holds = match (&sides[0], &sides[1]) {
        (Operand::Vector(a), Operand::Vector(b)) => {
            let (a, b) = (ordinals(&a.values), ordinals(&b.values));
            match_integer_layout!(a.layout().max(b.layout()),
                T => pairwise(comparison, &a.integers::<T>(), b.integers::<T>().iter().copied()),
                _ => unreachable!("ordinals are integers"),
            )
        }
        (Operand::Vector(a), Operand::Constant(b)) => against(comparison, &ordinals(&a.values), b),
        (Operand::Constant(a), Operand::Vector(b)) => {
            against(comparison.flipped(), &ordinals(&b.values), a)
        }
        (Operand::Constant(a), Operand::Constant(b)) => {
            vec![comparison.holds(ordinal(a).cmp(&ordinal(b))).into(); len]
        }
    };
    Ok(mask::nullify(booleans(holds), Operand::any_null(sides, len).as_deref()))
}

pub(super) fn not_distinct(sides: &[Operand], data_type: &DataType, len: usize) -> Result<Vector> {
    let equal = Operand::Vector(compare(Comparison::Equal, sides, data_type, len)?);
    let mut holds = branch::equals(&equal, true, len);
    if let (Some(a), Some(b)) = (sides[0].nulls(len), sides[1].nulls(len)) {
        izip!(&mut holds, a.iter(), b.iter()).for_each(|(holds, a, b)| *holds |= a & b);
    }
    Ok(booleans(holds))
}

pub(super) fn among(vector: Vector, list: &Arc<[Value]>) -> Result<Vector> {
    let len = vector.len();
    if vector.is_bytes() {
        return string_set_kernel(list).evaluate(&[Operand::Vector(vector)], len);
    }
    let keys = ordinals(&vector.values);
    let found = if list.len() <= SHORT_LIST {
        let each = list.iter().map(|value| against(Comparison::Equal, &keys, value));
        each.fold(vec![0; len], |any, equal| mask::union(&any, &equal))
    } else {
        let set: HashSet<i128> = list.iter().map(ordinal).collect();
        (0..len).map(|row| set.contains(&keys.int(row)).into()).collect()
    };
    Ok(booleans(found).with_nulls(vector.nulls))
}

fn string_kernel(comparison: Comparison) -> Kernel {
    match comparison {
        Comparison::Equal | Comparison::NotEqual => {
            let wanted = comparison == Comparison::Equal;
            Kernel::new(move |a: &[u8], b: &[u8]| (a == b) == wanted)
        }
        _ => Kernel::new(move |a: &[u8], b: &[u8]| comparison.holds(a.cmp(b))),
    }
}

fn string_set_kernel(list: &Arc<[Value]>) -> Kernel {
    if list.len() <= SHORT_LIST {
        let list = list.clone();
        return Kernel::new(move |text: &[u8]| list.iter().any(|v| v.as_bytes() == Some(text)));
    }
    let set: HashSet<Arc<[u8]>> = list.iter().filter_map(Value::as_bytes).map(Arc::from).collect();
    Kernel::new(move |text: &[u8]| set.contains(text))
}

/// Integers that compare as the values do.
fn ordinals(values: &Values) -> Values {
    match values {
        Values::F32(floats) => {
            Vec::from_iter(floats.iter().map(|&f| float_ordinal(f.into()))).into()
        }
        Values::F64(floats) => Vec::from_iter(floats.iter().map(|&f| float_ordinal(f))).into(),
        integers => integers.clone(),
    }
}

fn ordinal(value: &Value) -> i128 {
    value.as_float().map_or(value.as_ref().int(), |float| float_ordinal(float).into())
}

fn against(comparison: Comparison, keys: &Values, constant: &Value) -> Vec<u8> {
    fn typed<T: Integer>(comparison: Comparison, keys: &[T], constant: i128) -> Vec<u8> {
        let narrow = T::truncate(constant);
        if narrow.into() != constant {
            return vec![comparison.holds(0.cmp(&constant)).into(); keys.len()];
        }
        pairwise(comparison, keys, keys.iter().map(|_| narrow))
    }
    match_integers!(keys,
        keys => typed(comparison, keys, ordinal(constant)),
        _ => unreachable!("ordinals are integers"),
    )
}

/// One branch-free loop serves all six comparisons.
fn pairwise<T: Integer>(comparison: Comparison, a: &[T], b: impl Iterator<Item = T>) -> Vec<u8> {
    let [less, equal, greater] =
        [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|order| comparison.holds(order));
    let (below, above) = (less ^ equal, greater ^ equal);
    a.iter().zip(b).map(|(&a, b)| u8::from(((a < b) & below | (a > b) & above) ^ equal)).collect()
}
