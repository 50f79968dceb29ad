//! Holds every kernel, on every instruction set, to a row-by-row reading of its filter.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::batch::{Batch, Layout, Strings, Vector};
use crate::value::{Comparison, Wildcards, float_ordinal};
use crate::workers::Workers;

fn survivors(filter: &Filter, columns: &[Vector]) -> Vec<u32> {
    let batch = Batch::new(columns.to_vec(), columns[0].len());
    let [portable, native] = [Simd::PORTABLE, Simd::detect()].map(|simd| {
        let filters = [Filter { simd, ..filter.clone() }];
        let (mut mask, mut rows) = (Mask::all(1..batch.len, &filters), Vec::new());
        filter.apply(&batch, &mut mask);
        mask.select_into(&mut rows);
        rows
    });
    assert_eq!(portable, native);
    native
}

fn rows_where(len: usize, test: impl Fn(usize) -> bool) -> Vec<u32> {
    (1..len as u32).filter(|&row| test(row as usize)).collect()
}

const FLOATS: [f64; 8] =
    [f64::NEG_INFINITY, -1.5, -5e-324, -0.0, 0.0, 2.0, f64::INFINITY, f64::NAN];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

    #[test]
    fn integer_tests(
        cells in prop::collection::vec((any::<i8>(), any::<i8>(), prop::bool::weighted(0.1)), 2..900),
        layout in prop::sample::select(vec![Layout::I8, Layout::I16, Layout::I32, Layout::I64]),
        members in prop::collection::vec(-200..200_i64, 1..150),
        negated: bool,
        keeps_nulls: bool,
    ) {
        let ints = Vector::new(Vec::from_iter(cells.iter().map(|cell| cell.0)));
        let nulls = cells.iter().map(|cell| u8::from(cell.2)).collect();
        let left = Vector::new(ints.values.to_layout(layout)).with_nulls(Some(nulls));
        let columns = [left, Vector::new(Vec::from_iter(cells.iter().map(|cell| cell.1)))];
        let check = |test: Test, passes: &dyn Fn(i64, i64) -> bool| {
            let kept = |&(a, b, null): &(i8, i8, bool)| {
                if null { keeps_nulls } else { passes(a.into(), b.into()) != negated }
            };
            let filter = Filter { negated, keeps_nulls, ..Filter::new(0, test) };
            assert_eq!(survivors(&filter, &columns), rows_where(cells.len(), |row| kept(&cells[row])));
        };
        let keys = Vector::new(members.clone());
        let bitmap = Bitmap::new(&keys, (-200, 199), &Workers::ALONE);
        check(Test::In(KeySet::Exact(Arc::new(bitmap))), &|a, _| members.contains(&a));
        check(Test::Between(members[0], 40), &|a, _| (members[0]..=40).contains(&a));
        check(Test::Compare(Comparison::Greater, 1), &|a, b| a > b);

        let bloom = KeySet::Approximate(Arc::new(Bloom::new(&keys, (-200, 199), &Workers::ALONE)));
        let admitted = survivors(&Filter::new(0, Test::In(bloom)), &[ints]);
        let wanted = rows_where(cells.len(), |row| members.contains(&cells[row].0.into()));
        assert!(wanted.iter().all(|row| admitted.contains(row)));
    }

    #[test]
    fn float_ranges(min in 0..8_usize, max in 0..8_usize, above in 0..2_i64, below in 0..2_i64) {
        let floats = FLOATS.repeat(20);
        let (min, max) = (float_ordinal(FLOATS[min]) + above, float_ordinal(FLOATS[max]) - below);
        let wanted = rows_where(floats.len(), |row| (min..=max).contains(&float_ordinal(floats[row])));
        assert_eq!(survivors(&Filter::new(0, Test::Between(min, max)), &[Vector::new(floats)]), wanted);
    }

    #[test]
    fn a_find_across_two_strings_matches_neither(texts in prop::collection::vec("[ab]{0,5}", 2..200)) {
        let test = Test::Text(TextTest::Matches(Arc::new(Wildcards::new(&["", "aba", ""]))));
        let column = Vector::new(Strings::from_iter(&texts));
        let wanted = rows_where(texts.len(), |row| texts[row].contains("aba"));
        assert_eq!(survivors(&Filter::new(0, test), &[column]), wanted);
    }
}
