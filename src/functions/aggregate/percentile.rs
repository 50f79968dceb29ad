//! Distributions. All percentiles are exact, even those that Spark estimates.

use wholestage_runtime::error;
use wholestage_runtime::kernels::nested::ElementType;
use wholestage_runtime::kernels::nested::collected::{self, Sample};
use wholestage_runtime::value::ValueRef;
use wholestage_runtime::value::nested::{self, List, ListWriter};

use super::{Aggregate, Aggregation, aggregate_builtin as builtin};
use crate::expr::{AggregateCall, Direction, Expr, SortKey};
use crate::functions::coercion::{DAY_TIME, YEAR_MONTH};
use crate::functions::nested::{array_of, made, struct_of};
use crate::functions::{Call, make_struct};
use crate::types::{DataType, Result, Value};

#[rustfmt::skip]
pub const FUNCTIONS: &[Aggregate] = &[
    builtin("median(value: numeric|year_month|day_time)", "The middle value, or the mean of the two.",
        |a| { let key = ascending(&a); exact(a, key, Fractions::One(0.5), Sample::continuous) }),
    builtin("percentile(value: numeric|year_month|day_time, fraction: double|array<double>, frequency?: integral)",
        "The value that lies so far through the values, interpolated; each counts `frequency` times.",
        |a| { let (key, at) = (ascending(&a), Fractions::of(&a.call, 1)?); exact(a, key, at, Sample::continuous) }),
    builtin("percentile_cont(fraction: double|array<double>)",
        "`percentile` of the key of WITHIN GROUP.", |a| within_group(a, Sample::continuous)),
    builtin("percentile_disc(fraction: double|array<double>)",
        "The first key of WITHIN GROUP that lies at least so far through the values.",
        |a| within_group(a, Sample::discrete)),
    builtin("percentile_approx|approx_percentile(value: numeric|date|timestamp|timestamp_ntz|year_month|day_time, \
             fraction: double|array<double>, accuracy: integral = 10000)",
        "The least value that lies at least so far through the values. It is exact, whatever the accuracy.",
        approximate),
    builtin("histogram_numeric(value: numeric, bins: int)",
        "An array of at most so many centres `x` and counts `y`, which depend on the order of rows.",
        histogram),
];

type Pick = fn(&mut Sample, f64) -> Option<f64>;

enum Fractions {
    One(f64),
    /// The result is an array.
    Several(Vec<f64>),
}

impl Fractions {
    fn of(call: &Call, position: usize) -> Result<Fractions> {
        let fractions = match call.required_constant(position)? {
            Value::Float(fraction) => Some(Fractions::One(fraction)),
            Value::Bytes(array) => {
                let fractions = List::new(&array).iter().map(|item| item.map(nested::float));
                fractions.collect::<Option<_>>().map(Fractions::Several)
            }
            _ => None,
        };
        match fractions {
            None => Err(error!(DATATYPE_MISMATCH.UNEXPECTED_NULL, "A fraction cannot be NULL.")),
            Some(valid) if valid.all().iter().all(|fraction| (0.0..=1.0).contains(fraction)) => {
                Ok(valid)
            }
            _ => {
                Err(error!(DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE, "A fraction must be from 0 to 1."))
            }
        }
    }

    fn all(&self) -> &[f64] {
        match self {
            Fractions::One(fraction) => std::slice::from_ref(fraction),
            Fractions::Several(fractions) => fractions,
        }
    }

    /// Ends an aggregate with `pick`, which is given the bytes of `slot` and makes the array.
    fn finish(
        self,
        a: Aggregation,
        (slot, direction): (Expr, Direction),
        data_type: &DataType,
        pick: impl Fn(&[u8], &[f64]) -> Result<Option<Vec<u8>>> + Send + Sync + 'static,
    ) -> Result<AggregateCall> {
        let (element, is_one) = (ElementType::new(data_type), matches!(self, Fractions::One(_)));
        let call =
            a.over([slot]).returning(if is_one { data_type.clone() } else { array_of(data_type) });
        let call = call.variant(format!("{:?} {direction:?}", self.all()));
        let kernel = call.dynamic(move |args, arena| {
            let picked = pick(args[0].bytes(), self.all())?.filter(|array| !array.is_empty());
            let Some(array) = picked else { return Ok(ValueRef::Null) };
            let array = made(array, arena)?;
            Ok(if is_one { element.read(List::new(array.bytes()).get(0)) } else { array })
        });
        let value = call.finish(kernel)?;
        a.finish(value)
    }
}

fn ascending(a: &Aggregation) -> SortKey {
    SortKey { expr: a.call.arg(0), direction: Direction::ASCENDING }
}

fn within_group(mut a: Aggregation, pick: Pick) -> Result<AggregateCall> {
    let (key, fractions) = (a.sole_key()?, Fractions::of(&a.call, 0)?);
    exact(a, key, fractions, pick)
}

fn exact(
    mut a: Aggregation,
    key: SortKey,
    fractions: Fractions,
    pick: Pick,
) -> Result<AggregateCall> {
    let SortKey { expr, direction } = key;
    let of_interval =
        |interval| a.over([interval]).returning(DataType::Double).kernel(|count: i64| count as f64);
    let (mut value, result) = match expr.data_type() {
        DataType::YearMonth(..) => (of_interval(expr)?, YEAR_MONTH),
        DataType::DayTime(..) => (of_interval(expr)?, DAY_TIME),
        other if other.is_numeric() || matches!(other, DataType::String | DataType::Null) => {
            (a.call.convert(expr, &DataType::Double)?, DataType::Double)
        }
        other => {
            return Err(a.call.mismatch(format!("it takes numbers or intervals, not {other}")));
        }
    };
    let frequency = a.call.args.get(2).cloned();
    let (weighted, is_double) = (frequency.is_some(), result == DataType::Double);
    if let Some(frequency) = frequency {
        value = make_struct(vec![("value".into(), value), ("frequency".into(), frequency)]);
    }
    let values = a.append(value)?;
    fractions.finish(a, (values, direction), &result, move |values, fractions| {
        let mut sample = if weighted {
            Sample::weighted(values)?
        } else {
            Sample::plain(values, direction.descending)
        };
        let picked: Option<Vec<f64>> =
            fractions.iter().map(|&fraction| pick(&mut sample, fraction)).collect();
        let push = |array: &mut ListWriter, value| {
            if is_double { array.push_float(value) } else { array.push_int((value as i64).into()) }
        };
        Ok(picked.map(|picked| {
            ListWriter::build(|array| picked.into_iter().for_each(|value| push(array, value)))
        }))
    })
}

fn approximate(mut a: Aggregation) -> Result<AggregateCall> {
    let fractions = Fractions::of(&a.call, 1)?;
    if a.call
        .required_constant(2)?
        .as_int()
        .is_none_or(|accuracy| !(1..=i32::MAX.into()).contains(&accuracy))
    {
        return Err(error!(
            DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE,
            "The accuracy must be a positive INT."
        ));
    }
    let (data_type, values) = (a.call.type_of(0).clone(), a.append(a.call.arg(0))?);
    fractions.finish(
        a,
        (values, Direction::ASCENDING),
        &data_type.clone(),
        move |values, fractions| Ok(collected::quantiles(values, &data_type, fractions)),
    )
}

fn histogram(mut a: Aggregation) -> Result<AggregateCall> {
    let most = a.call.required_constant(1)?.as_int().filter(|&most| most >= 2).ok_or_else(|| {
        error!(DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE, "A histogram needs at least two bins.")
    })? as usize;
    let bins_of = |centre| array_of(&struct_of([("x", centre), ("y", &DataType::Double)]));
    let data_type = a.call.type_of(0).clone();
    let values = a.append(a.call.convert(a.call.arg(0), &DataType::Double)?)?;
    let call = a.over([values]).returning(bins_of(&DataType::Double)).variant(most);
    let bins = call.kernel(move |values: &[u8]| collected::histogram(values, most))?;
    let bins = a.call.convert(bins, &bins_of(&data_type))?;
    a.finish(bins)
}
