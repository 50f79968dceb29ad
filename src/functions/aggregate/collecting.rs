//! The aggregates that keep all their rows, or a whole row.

use itertools::Itertools;
use wholestage_runtime::batch::Layout;
use wholestage_runtime::error;
use wholestage_runtime::kernels::nested::{ElementType, collected, contains, set};
use wholestage_runtime::kernels::string;
use wholestage_runtime::value::nested::{self, List, ListWriter};
use wholestage_runtime::value::summary;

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
            value = frame.returning(DataType::Binary).writing(collected::frame)?;
        }
        Ok(self.bytes(Fold::Append, value))
    }

    /// Adds a slot of bytes, which are empty if it takes in no row.
    pub(super) fn bytes(&mut self, fold: Fold, value: Expr) -> Expr {
        let nothing = Expr::literal(Value::Bytes([].into()), DataType::Binary);
        self.slot(fold, [value], DataType::Binary).or_else(nothing)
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
    if distinct && !wrapped && data_type.fits_word() {
        let (tally, floats) = (a.bytes(Fold::Tally, value), data_type.is_floating());
        let call = a.over([tally]).returning(array_of(&data_type));
        let set = call.writing(move |tally: &[u8], out: &mut ListWriter| {
            let words = summary::tallied(tally).map(|(word, _)| word).sorted_unstable();
            words.for_each(|word| out.push_ref(collected::value(word, floats)));
        })?;
        return a.finish(set);
    }
    if wrapped {
        value = make_struct(vec![("value".into(), value)]);
    }
    let layout = Layout::of(value.data_type());
    let values = a.append(value)?;
    let array = a.over([values]).returning(array_of(&data_type)).variant(wrapped).writing(
        move |values: &[u8], out: &mut ListWriter| {
            let unwrap = |item| if wrapped { List::new(item).get(0) } else { Some(item) };
            let items = collected::items(values, layout).map(unwrap);
            match &element {
                Some(element) => set::distinct(element, items, out),
                None if layout.has_words() => out.push_words(values.as_chunks().0),
                None => out.extend(items),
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
    let array = a.over([arrays]).returning(data_type).variant(keeps_nulls).writing(
        move |arrays: &[u8], out: &mut ListWriter| {
            let items =
                collected::items(arrays, Layout::Strings).flat_map(|array| List::new(array).iter());
            set::distinct(&element, items.filter(|item| keeps_nulls || item.is_some()), out)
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
    if keys.is_empty() {
        return join(a, separator.as_bytes().unwrap_or_default().to_vec());
    }
    let pairs = a.append(keyed(value, &keys))?;
    let text = a.over([pairs]).returning(data_type).variant(format!("{separator:?}")).kernel(
        move |pairs: &[u8]| {
            let values: Vec<&[u8]> = collected::by_key(pairs).flatten().collect();
            (!values.is_empty()).then(|| values.join(separator.as_bytes().unwrap_or_default()))
        },
    )?;
    a.finish(text)
}

/// The values as they come, each after the separator, less the first of those.
fn join(mut a: Aggregation, separator: Vec<u8>) -> Result<AggregateCall> {
    let (data_type, skipped) = (a.call.type_of(0).clone(), separator.len() as i32);
    let piece = match separator.is_empty() {
        true => a.call.arg(0),
        false => a.call.call(
            "concat",
            [Expr::literal(Value::Bytes(separator.into()), data_type.clone()), a.call.arg(0)],
        )?,
    };
    let all = a.slot(Fold::Append, [piece], DataType::Binary);
    let rest = [all, Expr::int(skipped + 1), Expr::int(i32::MAX)];
    let text = a.over(rest).returning(data_type).kernel(string::slice)?;
    a.finish(text)
}

/// A pair's bytes start with its key's, so the least pair is that of the first key.
fn extreme_by(mut a: Aggregation, direction: Direction) -> Result<AggregateCall> {
    let (value, key) = (a.call.arg(0), a.call.arg(1));
    a.call.ordered(key.data_type())?;
    a.ignores_duplicates = a.call.args.len() == 2;
    if a.call.args.len() == 2 && key.data_type().fits_word() {
        return extreme_by_word(a, direction.descending);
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

/// A fold skips NULL values, so a second slot has the best key that came with one.
fn extreme_by_word(mut a: Aggregation, greatest: bool) -> Result<AggregateCall> {
    let (value, key) = (a.call.arg(0), a.call.arg(1));
    let (result, key_type) = (value.data_type().clone(), key.data_type().clone());
    let (by, extreme) = if greatest { (Fold::MaxBy, Fold::Max) } else { (Fold::MinBy, Fold::Min) };
    let of_null = value.is_null().if_else(key.clone(), Expr::null(key_type.clone()));
    let slots = [a.slot(by, [key, value], DataType::Binary), a.slot(extreme, [of_null], key_type)];
    let layout = Layout::of(&result);
    let call = a.over(slots).returning(result);
    let kernel = call.dynamic(move |args, _| {
        let beats = |best| {
            collected::word(args[1])
                .is_some_and(|null| if greatest { null > best } else { null < best })
        };
        Ok(layout.read(
            summary::best(args[0].bytes())
                .filter(|&(best, _)| !beats(best))
                .map(|(_, value)| value),
        ))
    });
    let value = call.finish(kernel.accepting_nulls().infallible())?;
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
    if data_type.fits_word() {
        return mode_of_words(a, expr, direction.descending);
    }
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

fn mode_of_words(mut a: Aggregation, value: Expr, greatest: bool) -> Result<AggregateCall> {
    let (data_type, floats) = (value.data_type().clone(), value.data_type().is_floating());
    let tally = a.slot(Fold::Tally, [value], DataType::Binary);
    let call = a.over([tally]).returning(data_type).variant(greatest);
    let kernel = call.dynamic(move |args, _| {
        let rank = |&(word, times): &(i64, i64)| (times, if greatest { word } else { !word });
        let mode = summary::tallied(args[0].bytes()).max_by_key(rank);
        Ok(mode.map(|(word, _)| collected::value(word, floats)).unwrap_or_default())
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
