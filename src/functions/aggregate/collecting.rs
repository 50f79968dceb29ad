//! The aggregates that keep all their rows, or a whole row.

use wholestage_runtime::batch::Layout;
use wholestage_runtime::error;
use wholestage_runtime::kernels::nested::order::Packing;
use wholestage_runtime::kernels::nested::{ElementType, collected, contains, set};
use wholestage_runtime::value::nested::{self, List};

use super::{Aggregate, Aggregation, aggregate_builtin as builtin};
use crate::expr::{AggregateCall, Direction, Expr, Fold, SortKey};
use crate::functions::nested::{array_of, field, keyed};
use crate::functions::{Call, make_struct};
use crate::types::{DataType, Error, Result, Value};

#[rustfmt::skip]
pub const FUNCTIONS: &[Aggregate] = &[
    builtin("collect_list|array_agg(value)", "An array of the values that are not NULL.",
        |a| collect(a, false)),
    builtin("collect_set(value)", "An array of the different values that are not NULL.",
        |a| collect(a, true)),
    builtin("collect_union(array: array)", "An array of the different elements of the arrays.", union),
    builtin("listagg|string_agg(value: string|binary, separator: string|binary = NULL)",
        "The values end to end, in the order of any WITHIN GROUP.", listagg),
    builtin("max_by(value, key, count?: int)",
        "The value with the greatest key, or an array of those with the `count` greatest.",
        |a| extreme_by(a, Direction::DESCENDING)),
    builtin("min_by(value, key, count?: int)",
        "The value with the least key, or an array of those with the `count` least.",
        |a| extreme_by(a, Direction::ASCENDING)),
    builtin("mode(value?, deterministic?)",
        "The commonest value; of several, the first in the order of any WITHIN GROUP.", mode),
    builtin("bitmap_construct_agg(position: bigint)", "A bitmap with the bits at these positions set.",
        |mut a| {
            let positions = a.append(a.call.arg(0))?;
            let bitmap = a.over([positions]).kernel(collected::bitmap)?;
            a.finish(bitmap)
        }),
    builtin("bitmap_or_agg(bitmap: binary)", "The bits that are set in any bitmap.",
        |a| bitmaps(a, 0, |a, b| a | b)),
    builtin("bitmap_and_agg(bitmap: binary)", "The bits that are set in every bitmap.",
        |a| bitmaps(a, u8::MAX, |a, b| a & b)),
];

impl Aggregation<'_> {
    /// Adds a slot that keeps each `value`, for [`collected::items`]. It is never NULL.
    pub(super) fn append(&mut self, mut value: Expr) -> Result<Expr> {
        if Layout::of(value.data_type()) == Layout::Strings {
            let frame = Call::new("frame", vec![value], self.call.settings);
            value = frame.returning(DataType::Binary).kernel(collected::framed)?;
        }
        let nothing = Expr::literal(Value::Bytes([].into()), DataType::Binary);
        Ok(self.slot(Fold::Append, [value], DataType::Binary).or_else(nothing))
    }

    pub(super) fn misplaced_order(&self, subclass: &'static str, problem: &str) -> Error {
        let class = error::class::INVALID_WITHIN_GROUP_EXPRESSION.subclass(subclass);
        Error::new(class, format!("`{}` {problem}.", self.call.name))
    }

    /// The one key of a WITHIN GROUP that names the values themselves.
    pub(super) fn sole_key(&mut self) -> Result<SortKey> {
        match &self.within_group()[..] {
            [] => Err(self.misplaced_order("WITHIN_GROUP_MISSING", "needs a WITHIN GROUP")),
            _ if self.modifiers.distinct => {
                Err(self
                    .misplaced_order("DISTINCT_UNSUPPORTED", "cannot be both DISTINCT and ordered"))
            }
            [key] => Ok(key.clone()),
            _ => Err(self.misplaced_order("WRONG_NUM_ORDERINGS", "is ordered by one key")),
        }
    }
}

fn comparable(call: &Call, data_type: &DataType) -> Result<ElementType> {
    if contains(data_type, |part| matches!(part, DataType::Map(..))) {
        let name = call.name;
        return Err(error!(
            DATATYPE_MISMATCH.UNSUPPORTED_INPUT_TYPE,
            "`{name}` cannot compare maps."
        ));
    }
    Ok(ElementType::new(data_type))
}

fn collect(mut a: Aggregation, distinct: bool) -> Result<AggregateCall> {
    let (data_type, mut value) = (a.call.type_of(0).clone(), a.call.arg(0));
    let element = distinct.then(|| comparable(&a.call, &data_type)).transpose()?;
    a.ignores_duplicates = distinct;
    // A NULL gets past the fold inside a struct.
    let wrapped = a.modifiers.respect_nulls;
    if wrapped {
        value = make_struct(vec![("value".into(), value)]);
    }
    let layout = Layout::of(value.data_type());
    let values = a.append(value)?;
    let array = a.over([values]).returning(array_of(&data_type)).variant(wrapped).kernel(
        move |values: &[u8]| {
            let unwrap = |item| if wrapped { List::new(item).get(0) } else { Some(item) };
            let items = collected::items(values, layout).map(unwrap);
            match &element {
                Some(element) => set::distinct(element, items),
                None => nested::list(items),
            }
        },
    )?;
    a.finish(array)
}

fn union(mut a: Aggregation) -> Result<AggregateCall> {
    let (data_type, keeps_nulls) = (a.call.type_of(0).clone(), a.modifiers.respect_nulls);
    let element = comparable(&a.call, &a.call.element(0))?;
    a.ignores_duplicates = true;
    let arrays = a.append(a.call.arg(0))?;
    let array = a.over([arrays]).returning(data_type).variant(keeps_nulls).kernel(
        move |arrays: &[u8]| {
            let items =
                collected::items(arrays, Layout::Strings).flat_map(|array| List::new(array).iter());
            set::distinct(&element, items.filter(|item| keeps_nulls || item.is_some()))
        },
    )?;
    a.finish(array)
}

fn listagg(mut a: Aggregation) -> Result<AggregateCall> {
    let separator = a.call.required_constant(1)?;
    if !separator.is_null() && a.call.type_of(0) != a.call.type_of(1) {
        return Err(a.call.unrelated("DATA_DIFF_TYPES"));
    }
    let is_cast_of = |key: &SortKey| {
        a.args[0].as_function().is_some_and(|f| f.name.ends_with("cast"))
            && a.args[0].args()[0] == key.expr
    };
    let follows_value = |key: &SortKey| key.expr == a.args[0] || is_cast_of(key);
    if a.modifiers.distinct && !a.modifiers.within_group.iter().all(follows_value) {
        return Err(a.misplaced_order(
            "MISMATCH_WITH_DISTINCT_INPUT",
            "with DISTINCT is ordered by its value",
        ));
    }
    let (value, keys) = (a.call.arg(0), a.within_group());
    let data_type = value.data_type().clone();
    let pairs = a.append(keyed(value, &keys))?;
    let text = a.over([pairs]).returning(data_type).variant(format!("{separator:?}")).kernel(
        move |pairs: &[u8]| {
            let values: Vec<&[u8]> = collected::by_key(pairs).flatten().collect();
            (!values.is_empty()).then(|| values.join(separator.as_bytes().unwrap_or_default()))
        },
    )?;
    a.finish(text)
}

/// A pair's bytes start with its key's, so the least pair is that of the first key.
fn extreme_by(mut a: Aggregation, direction: Direction) -> Result<AggregateCall> {
    let (value, key) = (a.call.arg(0), a.call.arg(1));
    a.call.ordered(key.data_type())?;
    a.ignores_duplicates = a.call.args.len() == 2;
    if let Some(packing) = Packing::new(value.data_type(), key.data_type(), direction.descending)
        && a.call.args.len() == 2
    {
        return extreme_packed(a, packing);
    }
    let result = array_of(value.data_type());
    let pair = keyed(value, &[SortKey { expr: key.clone(), direction }]);
    let pair = key.is_null().if_else(Expr::null(pair.data_type().clone()), pair);
    if a.call.args.len() == 2 {
        let first = a.slot(Fold::Min, [pair.clone()], pair.data_type().clone());
        return a.finish(field(first, 1));
    }
    let count = a.call.required_constant(2)?.as_int().filter(|count| (1..=100_000).contains(count));
    let count = count.ok_or_else(|| {
        error!(DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE, "The count must be from 1 to 100,000.")
    })?;
    let pairs = a.append(pair)?;
    let first =
        a.over([pairs]).returning(result).variant(count).kernel(move |pairs: &[u8]| {
            (!pairs.is_empty()).then(|| nested::list(collected::by_key(pairs).take(count as usize)))
        })?;
    a.finish(first)
}

fn extreme_packed(mut a: Aggregation, packing: Packing) -> Result<AggregateCall> {
    let pack = a.call.clone().returning(Packing::TYPE);
    let kernel = pack.dynamic(move |args, _| Ok(packing.pack(args[0], args[1])));
    let first =
        a.slot(Fold::Min, [pack.finish(kernel.accepting_nulls().infallible())?], Packing::TYPE);
    let unpack = a.over([first]).returning(a.call.type_of(0).clone());
    let kernel = unpack.dynamic(move |args, _| Ok(packing.value(args[0].int())));
    let value = unpack.finish(kernel.infallible())?;
    a.finish(value)
}

fn mode(mut a: Aggregation) -> Result<AggregateCall> {
    let SortKey { expr, direction } = match (&a.call.args[..], a.modifiers.within_group.is_empty())
    {
        ([], _) => a.sole_key()?,
        _ if a.modifiers.distinct => {
            return Err(a.misplaced_order("DISTINCT_UNSUPPORTED", "cannot be DISTINCT"));
        }
        (_, false) => {
            return Err(
                a.misplaced_order("WRONG_NUM_ORDERINGS", "takes a value or an order, not both")
            );
        }
        ([_, flag], _) if !flag.is_foldable() => {
            return Err(error!(NON_FOLDABLE_ARGUMENT, "`deterministic` must be a constant."));
        }
        ([_, flag], _) if *flag.data_type() == DataType::Null => {
            return Err(error!(
                DATATYPE_MISMATCH.UNEXPECTED_NULL,
                "`deterministic` cannot be NULL."
            ));
        }
        ([_, flag], _) if *flag.data_type() != DataType::Boolean => {
            return Err(error!(UNEXPECTED_INPUT_TYPE, "`deterministic` must be a BOOLEAN."));
        }
        ([value, ..], _) => SortKey { expr: value.clone(), direction: Direction::ASCENDING },
    };
    let data_type = expr.data_type().clone();
    let (element, layout) = (ElementType::new(&data_type), Layout::of(&data_type));
    let values = a.append(expr)?;
    let call = a.over([values]).returning(data_type).variant(direction.descending);
    let kernel = call.dynamic(move |args, arena| {
        let mode = collected::mode(
            &element,
            collected::items(args[0].bytes(), layout),
            direction.descending,
        );
        Ok(element.read(mode.map(|item| &*arena.alloc_slice_copy(&item))))
    });
    let mode = call.finish(kernel.infallible())?;
    a.finish(mode)
}

fn bitmaps(mut a: Aggregation, start: u8, merge: fn(u8, u8) -> u8) -> Result<AggregateCall> {
    a.ignores_duplicates = true;
    let bitmaps = a.append(a.call.arg(0))?;
    let merged =
        a.over([bitmaps]).kernel(move |all: &[u8]| collected::merge_bitmaps(all, start, merge))?;
    a.finish(merged)
}
