use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wholestage_runtime::batch::{Layout, Strings, Vector};
use wholestage_runtime::state::Stored;
use wholestage_runtime::vector::ZONE_ROWS;

use super::*;
use crate::types::{DataType, Value};

fn table(data_type: DataType, parts: &[Vector]) -> MemoryTable {
    let fields = vec![Field { name: "c".into(), data_type, nullable: true }];
    let batches = parts.iter().map(|part| Batch::new(vec![part.clone()], part.len())).collect_vec();
    MemoryTable::from_batches(fields, &batches, &Workers::new(2).unwrap()).unwrap()
}

fn longs(values: impl IntoIterator<Item = i64>) -> Stored {
    table(DataType::Long, &[Vector::new(Vec::from_iter(values))]).relation.columns.remove(0)
}

fn strings(values: impl Iterator<Item = String>) -> Stored {
    table(DataType::String, &[Vector::new(Strings::from_iter(values))]).relation.columns.remove(0)
}

fn values(vector: &Vector) -> impl Iterator<Item = Value> {
    (0..vector.len()).map(|row| vector.value(row))
}

#[test]
fn integers_are_as_narrow_as_their_values() {
    let stored = longs([5, -128, 127]);
    assert_eq!((stored.shape.layout, stored.shape.bounds), (Layout::I8, Some((-128, 127))));
    assert!(stored.vector.nulls.is_none() && !stored.shape.nullable);
    assert_eq!(longs([5, 128]).shape.layout, Layout::I16);
}

#[test]
fn a_late_wide_value_or_null_changes_what_was_stored_before() {
    let fields = vec![Field { name: "c".into(), data_type: DataType::Long, nullable: true }];
    let cell = |morsel: usize| match morsel {
        17 => Value::Null,
        _ => Value::Int(1 << (2 * morsel)),
    };
    let read =
        |morsel| Ok(vec![Batch::new(vec![Vector::repeat(&DataType::Long, &cell(morsel), 3)], 3)]);
    let table = MemoryTable::build(fields, 30, &read, &Workers::new(1).unwrap()).unwrap();
    assert!(values(&table.relation.columns[0].vector).eq((0..90).map(|row| cell(row / 3))));
}

#[test]
fn order_and_uniqueness_are_exact() {
    let facts = |stored: Stored| (stored.sorted, stored.unique);
    let rows = MORSEL_ROWS as i64 + 100;
    let sparse = |row: i64| row.wrapping_mul(0x5851_f42d_4c95_7f2d);
    assert_eq!(facts(longs(0..rows)), (true, true));
    assert_eq!(facts(longs((0..rows).map(|row| row / 2))), (true, false));
    assert_eq!(facts(longs((0..rows).map(|row| row % MORSEL_ROWS as i64))), (false, false));
    assert_eq!(facts(longs((0..rows).map(sparse))), (false, true));
    assert_eq!(facts(longs((0..rows).chain([7]).map(sparse))), (false, false));
}

#[test]
fn zones_bound_their_rows() {
    let zone = ZONE_ROWS as i64;
    assert_eq!(*longs(0..zone + 2).zones.unwrap(), [(0, zone - 1), (zone, zone + 1)]);
}

#[test]
fn strings_that_repeat_share_an_ordered_dictionary() {
    for distinct in [7, 5000] {
        let text = |row: usize| format!("s{}", row * 31 % distinct);
        let stored = strings((0..MORSEL_ROWS + 500).map(text));
        let dictionary = stored.shape.dictionary.unwrap();
        assert!(dictionary.is_ordered() && dictionary.len() == distinct);
        assert!(
            (0..stored.vector.len()).all(|row| stored.vector.bytes(row) == text(row).as_bytes())
        );
    }
}

#[test]
fn strings_that_differ_stay_plain() {
    let text = |row: usize| if row < MORSEL_ROWS { "same".into() } else { format!("s{row}") };
    let stored = strings((0..2 * MORSEL_ROWS).map(text));
    assert_eq!(stored.shape.layout, Layout::Strings);
    assert!((0..stored.vector.len()).all(|row| stored.vector.bytes(row) == text(row).as_bytes()));
}

fn column() -> impl Strategy<Value = (DataType, Vec<Vec<Value>>)> {
    let parts = |data_type: DataType, value: BoxedStrategy<Value>| {
        let cell = prop_oneof![1 => Just(Value::Null), 4 => value];
        (Just(data_type), prop::collection::vec(prop::collection::vec(cell, 0..20), 0..4))
    };
    let decimal = (any::<i128>(), 2..128).prop_map(|(int, shift)| Value::Int(int >> shift));
    prop_oneof![
        parts(DataType::decimal(38, 0), decimal.boxed()),
        parts(DataType::Double, any::<f64>().prop_map(Value::Float).boxed()),
        parts(
            DataType::String,
            "[ab]{0,3}".prop_map(|s| Value::Bytes(s.as_bytes().into())).boxed()
        ),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn rows_read_back_and_keep_their_promises((data_type, parts) in column()) {
        let mut table = table(data_type.clone(), &[]);
        for part in &parts {
            let batch = Batch::new(vec![Vector::from_values(&data_type, part)], part.len());
            table = table.appended(&[batch], &Workers::new(1).unwrap()).unwrap();
        }
        let (Stored { vector, shape, unique, .. }, rows) = (&table.relation.columns[0], parts.concat());
        prop_assert!(values(vector).eq(rows.iter().cloned()));
        prop_assert_eq!(vector.values.layout(), shape.layout);
        prop_assert_eq!(shape.nullable, rows.contains(&Value::Null));
        prop_assert!(!unique || rows.iter().all_unique());
        if let Some(held) = vector.bounds() {
            prop_assert_eq!(shape.bounds.map(|bounds| stats::span(bounds, held)), shape.bounds);
        }
    }
}
