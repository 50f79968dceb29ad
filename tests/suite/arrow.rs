//! A host's Arrow batches, in and out.

use std::sync::Arc;

use wholestage::Context;
use wholestage::arrow::array::builder::{Int32Builder, MapBuilder, StringBuilder};
use wholestage::arrow::array::types::{Int8Type, Int32Type};
use wholestage::arrow::array::*;
use wholestage::arrow::schema::Field;

use crate::support::{COMPILED, INTERPRETED, configured, failure, query};

fn context(array: impl Array + 'static) -> Context {
    let context = Context::new();
    let batch = RecordBatch::try_from_iter([("c", Arc::new(array) as ArrayRef)]).unwrap();
    context.register_batches("t", [batch]).unwrap();
    context
}

/// The array without its first row reads as `expected`: the type, then each value.
#[track_caller]
fn assert_reads(array: impl Array, expected: &[&str]) {
    let context = context(array.slice(1, array.len() - 1));
    assert_eq!(query(&context, "SELECT typeof(c) FROM t LIMIT 1"), expected[..1]);
    assert_eq!(query(&context, "SELECT c FROM t"), expected[1..]);
}

#[test]
fn numbers_of_every_width() {
    assert_reads(UInt8Array::from(vec![Some(0), Some(255), None]), &["smallint", "255", "NULL"]);
    assert_reads(UInt64Array::from(vec![0, u64::MAX]), &["decimal(20,0)", "18446744073709551615"]);
    assert_reads(BooleanArray::from(vec![None, Some(true), None]), &["boolean", "true", "NULL"]);
    let narrow = Decimal32Array::from(vec![0, -150]).with_precision_and_scale(5, 2).unwrap();
    assert_reads(narrow, &["decimal(5,2)", "-1.50"]);
    let wide = Decimal256Array::from_iter_values([0, 7].map(Into::into));
    assert_reads(wide.with_precision_and_scale(30, 1).unwrap(), &["decimal(30,1)", "0.7"]);
}

#[test]
fn times_in_every_unit() {
    let before_epoch = "1969-12-31 23:59:59.999999";
    assert_reads(TimestampNanosecondArray::from(vec![0, -1]), &["timestamp_ntz", before_epoch]);
    let seconds = TimestampSecondArray::from(vec![0, 60]).with_timezone("+02:00");
    assert_reads(seconds, &["timestamp", "1970-01-01 00:01:00"]);
    assert_reads(Date64Array::from(vec![0, -1]), &["date", "1969-12-31"]);
    let too_late = context(TimestampSecondArray::from(vec![i64::MAX]));
    assert_eq!(failure(&too_late, "SELECT c FROM t"), "DATETIME_OVERFLOW");
}

#[test]
fn strings_in_every_layout() {
    let long = "longer than an inline view";
    let (cells, expected) =
        ([Some("x"), Some(long), None, Some("é")], ["string", long, "NULL", "é"]);
    assert_reads(StringArray::from_iter(cells), &expected);
    assert_reads(LargeStringArray::from_iter(cells), &expected);
    assert_reads(StringViewArray::from_iter(cells), &expected);
    assert_reads(DictionaryArray::<Int8Type>::from_iter(cells), &expected);
    assert_reads(RunArray::<Int32Type>::from_iter(cells), &expected);
}

#[test]
fn a_dictionary_with_repeats_and_nulls_groups_by_value() {
    let values = Arc::new(StringArray::from(vec![Some("b"), Some("a"), Some("b"), None]));
    let keys = Int8Array::from(vec![Some(0), Some(1), Some(2), Some(3), None]);
    let context = context(DictionaryArray::new(keys, values));
    for settings in [COMPILED, INTERPRETED] {
        let counts = query(
            &configured(&context, settings),
            "SELECT c, count(*) FROM t GROUP BY c ORDER BY c",
        );
        assert_eq!(counts, ["NULL 2", "a 1", "b 2"]);
    }
}

#[test]
fn filters_skip_batches_and_pick_rows() {
    let rows = 0..20_000;
    let few = rows.clone().map(|row| ["a", "bb", "longer than an inline view"][row as usize % 3]);
    let batch = RecordBatch::try_from_iter([
        (
            "k",
            Arc::new(Int64Array::from_iter(rows.clone().map(|k| (k != 9001).then_some(k))))
                as ArrayRef,
        ),
        ("few", Arc::new(StringViewArray::from_iter_values(few))),
        ("many", Arc::new(StringViewArray::from_iter_values(rows.map(|row| format!("m{row}"))))),
    ]);
    let context = Context::new();
    context.register_batches("t", [batch.unwrap()]).unwrap();
    for settings in [COMPILED, INTERPRETED] {
        let context = configured(&context, settings);
        let found =
            query(&context, "SELECT * FROM t WHERE k BETWEEN 9000 AND 9003 AND few <> 'bb'");
        assert_eq!(
            found,
            ["9000 a m9000", "9002 longer than an inline view m9002", "9003 a m9003"]
        );
        assert_eq!(query(&context, "SELECT few, many FROM t WHERE k IS NULL"), ["bb m9001"]);
    }
}

#[test]
fn nested_values_come_back_as_they_went_in() {
    let rows = [Some(vec![Some(0)]), Some(vec![Some(1), None]), None, Some(vec![])];
    let lists: ArrayRef = Arc::new(LargeListArray::from_iter_primitive::<Int32Type, _, _>(rows));
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for row in 0..4 {
        maps.keys().append_value("k");
        maps.values().append_option((row != 1).then_some(row));
        maps.append(row != 3).unwrap();
    }
    let member = |name, array: ArrayRef| {
        (Arc::new(Field::new(name, array.data_type().clone(), true)), array)
    };
    let records = StructArray::from(vec![member("l", lists), member("m", Arc::new(maps.finish()))]);
    let expected = [
        "struct<l:array<int>,m:map<string,int>>",
        "{[1, null], {k -> null}}",
        "{null, {k -> 2}}",
        "{[], null}",
    ];
    let exported = context(records.clone()).sql("SELECT c FROM t").unwrap().collect().unwrap();
    assert_reads(records, &expected);
    assert_reads(exported[0].column(0).clone(), &expected);
}

#[test]
fn a_decimal_beyond_its_precision_is_an_error() {
    let context =
        context(Decimal128Array::from(vec![1, 1 << 70]).with_precision_and_scale(4, 0).unwrap());
    assert_eq!(
        failure(&context, "SELECT sum(c) FROM t"),
        "NUMERIC_VALUE_OUT_OF_RANGE.WITHOUT_SUGGESTION"
    );
}
