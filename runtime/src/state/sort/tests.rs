use std::cmp::Ordering;
use std::sync::Arc;

use itertools::Itertools;
use proptest::prelude::*;

use super::*;
use crate::batch::{Shape, Strings, Vector};
use crate::value::{DataType, Value, float_ordinal};

const LEN: usize = 700;

fn integers(len: usize) -> impl Strategy<Value = Stored> {
    (prop::collection::vec(any::<i128>(), len), 2..128, any::<bool>()).prop_map(
        |(ints, shift, tight)| {
            let vector = Vector::new(ints.iter().map(|int| int >> shift).collect_vec());
            let widest = (i128::MIN >> shift, i128::MAX >> shift);
            let shape = Shape::integers(vector.bounds().filter(|_| tight).unwrap_or(widest), false);
            Stored::new(vector.conform(&shape), shape)
        },
    )
}

fn floats(len: usize) -> impl Strategy<Value = Stored> {
    let odd = prop::sample::select(vec![0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, 1.0]);
    let float = prop_oneof![odd, any::<f64>(), 1.0..1.000_000_001];
    let shape = || Shape::of(&DataType::Double, false);
    prop::collection::vec(float, len)
        .prop_map(move |floats| Stored::new(Vector::new(floats), shape()))
}

fn strings(len: usize) -> impl Strategy<Value = Strings> {
    let string = "(shared by all)?(a|b|\0|longer than a word){0,4}";
    prop::collection::vec(string, len).prop_map(Strings::from_iter)
}

fn key(len: usize) -> impl Strategy<Value = (Stored, Direction)> {
    let plain = |strings| Stored::new(Vector::new(strings), Shape::of(&DataType::String, false));
    let coded = |(entries, codes): (Strings, Vec<i8>)| {
        let entries = Arc::new(entries);
        Stored::new(Vector::coded(codes, entries.clone()), Shape::coded(entries, false))
    };
    let codes = (strings(20), prop::collection::vec(0..20_i8, len));
    let column = prop_oneof![
        integers(len),
        floats(len),
        strings(len).prop_map(plain),
        codes.prop_map(coded)
    ];
    let nulls = prop::option::of(prop::collection::vec(0..2_u8, len));
    (column, nulls, any::<(bool, bool)>()).prop_map(|(column, nulls, (descending, nulls_first))| {
        let shape = column.shape.or_null(nulls.is_some());
        let vector = column.vector.with_nulls(nulls.map(Into::into));
        (Stored::new(vector, shape), Direction { descending, nulls_first })
    })
}

fn compare(keys: &[(&Stored, Direction)], a: u32, b: u32) -> Ordering {
    let by_key = |(key, direction): &(&Stored, Direction)| {
        let (a, b) = (key.vector.value(a as usize), key.vector.value(b as usize));
        let nulls = a.is_null().cmp(&b.is_null());
        let ordinal = |v: &Value| (v.as_int(), v.as_float().map(float_ordinal));
        let values = (ordinal(&a), a.as_bytes()).cmp(&(ordinal(&b), b.as_bytes()));
        let reversed = |ordering: Ordering, yes| if yes { ordering.reverse() } else { ordering };
        reversed(nulls, direction.nulls_first).then(reversed(values, direction.descending))
    };
    keys.iter().map(by_key).find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}

fn naive(keys: &[(&Stored, Direction)], len: usize) -> Vec<u32> {
    (0..len as u32).sorted_by(|&a, &b| compare(keys, a, b)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn agrees_with_a_comparison_sort(
        (len, keys) in (0..LEN).prop_flat_map(|len| (Just(len), prop::collection::vec(key(len), 0..4))),
        limit in prop::option::of(prop_oneof![0..20_usize, 0..LEN]),
    ) {
        let keys = keys.iter().map(|(key, direction)| (key, *direction)).collect_vec();
        let mut expected = naive(&keys, len);
        expected.truncate(limit.unwrap_or(len));
        prop_assert_eq!(order(&keys, len, limit, &Workers::new(3)?), expected);
    }

    #[test]
    fn leaders_include_the_first_ranks(
        groups in prop::collection::vec(0..9_i64, LEN),
        spread in prop::sample::select(vec![1, 1 << 58]),
        (key, direction) in key(LEN),
        limit in 1..4_usize,
    ) {
        let groups = Vector::new(groups.iter().map(|group| group * spread).collect_vec());
        let groups = Stored::new(groups, Shape::of(&DataType::Long, false));
        let keys = [(&groups, Direction::ASCENDING), (&key, direction)];
        let kept = leaders(&keys[..1], &keys[1..], LEN, limit, &Workers::new(2)?).expect("few groups");
        for group in naive(&keys, LEN).chunk_by(|&a, &b| compare(&keys[..1], a, b).is_eq()) {
            let ranks = group.chunk_by(|&a, &b| compare(&keys, a, b).is_eq());
            prop_assert!(ranks.take(limit).flatten().all(|row| kept.contains(row)));
        }
    }
}

#[test]
fn sorted_input_keeps_its_order() -> crate::error::Result<()> {
    let ints = Vector::new((0..5000).map(|row| row / 3).collect::<Vec<i32>>());
    let key = Stored::new(ints, Shape::of(&DataType::Int, false));
    let rows = order(&[(&key, Direction::ASCENDING)], 5000, None, &Workers::new(2)?);
    assert!(rows.into_iter().eq(0..5000));
    Ok(())
}
