//! The map functions.

use itertools::Itertools;
use wholestage_runtime::error;
use wholestage_runtime::kernels::nested::contains;
use wholestage_runtime::kernels::nested::map::{self, MapMaker};
use wholestage_runtime::value::ValueRef;
use wholestage_runtime::value::nested::{self, List};

use super::record::pairs;
use super::{access, array_of, list, made, map_of, struct_of};
use crate::expr::Expr;
use crate::functions::{Call, Family, builtin};
use crate::types::{DataType, MapKeyPolicy, Result, Value};

#[rustfmt::skip]
pub const MAP: Family = ("Map", &[
    builtin("map(keys_and_values...)", "A map of alternating keys and values.", make),
    builtin("map_from_arrays(keys: array, values: array)", "A map of two arrays of one length.", |call| {
        let (key, value) = (call.element(0), call.element(1));
        let (call, maker) = making(call, &key, &value)?;
        call.kernel(move |keys: &[u8], values: &[u8]| maker.of_arrays(List::new(keys), List::new(values)))
    }),
    builtin("map_from_entries(entries: array)", "A map of structs of a key and a value.", from_entries),
    builtin("map_concat(maps: map...)", "The entries of all the maps.", concat),
    builtin("map_keys(map: map)", "The keys, as an array.",
        |call| { let (key, _) = call.entry(0); access::column(call, 0, &key) }),
    builtin("map_values(map: map)", "The values, as an array.",
        |call| { let (_, value) = call.entry(0); access::column(call, 1, &value) }),
    builtin("map_entries(map: map)", "The entries, as an array of structs.", entries),
    builtin("map_contains_key(map: map, key) -> boolean", "Whether the map has the key.", contains_key),
    builtin("str_to_map(text: string, between_pairs: string = ',', within_pairs: string = ':')",
        "A map of the pairs in a text. Both separators are regular expressions.", from_text),
]);

/// Readies a call that makes a map of these types.
pub(super) fn making<'a>(
    call: Call<'a>,
    key: &DataType,
    value: &DataType,
) -> Result<(Call<'a>, MapMaker)> {
    if contains(key, |part| matches!(part, DataType::Map(..))) {
        return Err(error!(DATATYPE_MISMATCH.INVALID_MAP_KEY_TYPE, "A map's key cannot be {key}."));
    }
    let last_wins = call.settings.map_key_policy == MapKeyPolicy::LastWin;
    Ok((call.returning(map_of(key, value)).variant(last_wins), MapMaker::new(key, last_wins)))
}

fn make(call: Call) -> Result<Expr> {
    let pairs = pairs(&call)?;
    let types = |side: usize| pairs.iter().map(|pair| pair[side].data_type().clone()).collect_vec();
    let sides = [
        call.widest(&types(0), "CREATE_MAP_KEY_DIFF_TYPES")?,
        call.widest(&types(1), "CREATE_MAP_VALUE_DIFF_TYPES")?,
    ];
    let call = (0..call.args.len()).try_fold(call, |call, at| call.cast_arg(at, &sides[at % 2]))?;
    let (call, maker) = making(call, &sides[0], &sides[1])?;
    let kernel = call.dynamic(move |args, arena| {
        made(maker.make(args.iter().map(|&arg| nested::item(arg, arena)).tuples())?, arena)
    });
    call.finish(kernel.accepting_nulls().never_null())
}

fn from_entries(call: Call) -> Result<Expr> {
    let (call, maker) = match call.element(0) {
        DataType::Struct(pair) if pair.len() == 2 => {
            making(call, &pair[0].data_type, &pair[1].data_type)?
        }
        _ => return Err(call.mismatch("it takes an array of structs of two fields")),
    };
    call.kernel(move |entries: &[u8]| maker.of_entries(List::new(entries)))
}

fn concat(call: Call) -> Result<Expr> {
    if call.args.is_empty() {
        return Ok(Expr::literal(
            Value::Bytes([].into()),
            map_of(&DataType::String, &DataType::String),
        ));
    }
    let common = call.widest(&call.types(), "DATA_DIFF_TYPES")?;
    let call = call.cast_all(&common)?;
    let (key, value) = call.entry(0);
    let (call, maker) = making(call, &key, &value)?;
    let kernel = call.dynamic(move |args, arena| {
        let entries = args.iter().flat_map(|&map| list(map).entries());
        made(maker.make(entries.map(|(key, value)| (Some(key), value)))?, arena)
    });
    call.finish(kernel.never_null())
}

/// A map is encoded as the array of its entries, so only the type changes.
fn entries(call: Call) -> Result<Expr> {
    fn same(map: &[u8]) -> &[u8] {
        map
    }
    let (key, value) = call.entry(0);
    call.returning(array_of(&struct_of([("key", &key), ("value", &value)]))).kernel(same)
}

fn contains_key(call: Call) -> Result<Expr> {
    let call = access::with_common_key(call)?;
    let key = call.ordered(call.type_of(1))?;
    let kernel = call.dynamic(move |args, arena| {
        let wanted = nested::item(args[1], arena).unwrap_or_default();
        Ok(ValueRef::Int(map::find(&key, list(args[0]), wanted).is_some().into()))
    });
    call.finish(kernel.infallible().never_null())
}

fn from_text(call: Call) -> Result<Expr> {
    let pairs = call.call("split", [call.arg(0), call.arg(1)])?;
    let parts = super::lambda::each_element(pairs, |pair| {
        call.call("split", [pair, call.arg(2), Expr::int(2)])
    })?;
    let (call, maker) = making(call.with_args([parts]), &DataType::String, &DataType::String)?;
    call.kernel(move |pairs: &[u8]| {
        let pairs = List::new(pairs).iter().map(|pair| pair.map(List::new));
        let pairs: Option<Vec<_>> = pairs.map(|pair| Some((pair?.get(0), pair?.get(1)))).collect();
        pairs.map(|pairs| maker.make(pairs.into_iter())).transpose()
    })
}
