//! Moves what it can of a pipeline's filters and joins into the vector stage. Nothing there can fail,
//! so it may run ahead of any step that only drops or repeats rows.

use std::sync::Arc;

use wholestage_runtime::batch::{Layout, Shape, Vector};
use wholestage_runtime::state::Relation;
use wholestage_runtime::state::join::JoinTable;
use wholestage_runtime::value::float_ordinal;
use wholestage_runtime::vector::{Bitmap, Filter, KeySet, Screen, Test, TextTest, Verdict};
use wholestage_runtime::workers::Workers;

use super::Input;
use super::tabulate::{Table, sole_column};
use crate::expr::{Column, Comparison, Expr, ExprKind, Operation};
use crate::types::Value;

/// The widest IN list that becomes a bitmap.
const LIST_SPAN: u64 = 1 << 20;
/// Longer lists of strings are left to a hash set.
const LIST_TEXTS: usize = 8;
/// Blocks, and rows in each, from which the share of survivors is estimated.
const SAMPLE: (usize, usize) = (16, 256);
/// Join-key filters that keep more than this share of the sample are dropped.
const DROPPED_ABOVE: f64 = 0.9;
const RARE: f64 = 0.01;

pub struct Screening<'a> {
    columns: &'a [Column],
    pub input: &'a Input<'a>,
    filters: Vec<Filter>,
    open: bool,
}

impl<'a> Screening<'a> {
    pub fn new(columns: &'a [Column], input: &'a Input<'a>) -> Screening<'a> {
        Screening { columns, input, filters: Vec::new(), open: true }
    }

    /// A step has come that must see every row.
    pub fn close(&mut self) {
        self.open = false;
    }

    /// Takes over a conjunct, if it can.
    pub fn take(&mut self, conjunct: &Expr) -> bool {
        let filter =
            self.open.then(|| self.direct(conjunct).or_else(|| self.tabulated(conjunct))).flatten();
        filter.map(|filter| self.add(filter)).is_some()
    }

    /// Takes over the test that `column` is in `keys`, or if `negated` is not, if it can.
    pub fn take_membership(&mut self, column: &Column, keys: &Arc<Bitmap>, negated: bool) -> bool {
        let Some(at) = self.integers(&column.expr()).filter(|_| self.open) else { return false };
        self.add(Filter { negated, keeps_nulls: negated, ..Filter::new(at, membership(keys)) });
        true
    }

    pub fn add_key_filter(&mut self, column: &Column, table: &JoinTable, key: usize) {
        if let Some(at) = self.integers(&column.expr()) {
            self.add_keys(at, table, key);
        }
    }

    /// The same, for a key that holds the codes of `column`.
    pub fn add_code_filter(&mut self, column: &Column, table: &JoinTable, key: usize) {
        let is_coded = |shape: &Shape| shape.dictionary.is_some();
        if let Some(at) = self.position(&column.expr(), is_coded)
            && self.open
            && matches!(table.key_sets[key], Some(KeySet::Exact(_)))
        {
            self.add_keys(at, table, key);
        }
    }

    fn add_keys(&mut self, at: usize, table: &JoinTable, key: usize) {
        let Some(Some(keys)) = table.key_sets.get(key) else { return };
        let test = if let KeySet::Exact(bitmap) = keys {
            membership(bitmap)
        } else {
            Test::In(keys.clone())
        };
        let same = |held: &Filter| match (&held.test, &test) {
            (Test::In(KeySet::Exact(a)), Test::In(KeySet::Exact(b))) => {
                held.column == at && Arc::ptr_eq(a, b)
            }
            _ => false,
        };
        if !self.filters.iter().any(same) {
            self.add(Filter { optional: true, ..Filter::new(at, test) });
        }
    }

    fn add(&mut self, mut filter: Filter) {
        let shape = &self.input.shapes[filter.column];
        if let Some((min, max)) = shape.bounds.filter(|_| shape.layout <= Layout::I64)
            && filter.judge((min as i64, max as i64), shape.nullable) == Verdict::AllPass
        {
            return;
        }
        let plain = |filter: &Filter| !filter.negated && !filter.keeps_nulls;
        for held in self
            .filters
            .iter_mut()
            .filter(|held| held.column == filter.column && plain(held) && plain(&filter))
        {
            match (&mut held.test, &filter.test) {
                (_, Test::Any) if !held.optional => return,
                (Test::Between(low, high), Test::Between(min, max)) => {
                    (*low, *high) = (*min.max(low), *max.min(high));
                    held.optional &= filter.optional;
                    return;
                }
                _ => {}
            }
        }
        let stored = self.input.resident.and_then(|relation| relation.columns.get(filter.column));
        filter.zones = stored.and_then(|stored| stored.zones.clone());
        self.filters.push(Filter { simd: self.input.simd, ..filter });
    }

    /// The filters, and roughly what share of the rows they keep.
    pub fn finish(self) -> (Vec<Filter>, f64) {
        let (blocks, rows) = SAMPLE;
        let covers = |relation: &&Relation| {
            relation.len > blocks * rows * 16 && relation.columns.len() == self.columns.len()
        };
        let Some(relation) =
            self.input.resident.filter(covers).filter(|_| !self.filters.is_empty())
        else {
            let share = self.share_in_rare_keys();
            return (self.filters, share);
        };
        let (batch, mut screen) = (relation.batch(), Screen::new(&self.filters, ()));
        let starts = (0..blocks).map(|block| relation.len / blocks * block);
        let kept: usize = starts
            .filter_map(|start| screen.sift(&batch, start..start + rows))
            .map(|mask| mask.count())
            .sum();
        let share = (kept + 1) as f64 / (blocks * rows + 1) as f64;
        // Without them, a table may not need copying at all.
        let are_useless =
            share > DROPPED_ABOVE && self.filters.iter().all(|filter| filter.optional);
        if are_useless { (Vec::new(), 1.0) } else { (self.filters, share) }
    }

    /// For rows that cannot be sampled: the share of a column's range that a set of keys covers. A column
    /// may have gaps, so only a tiny share tells anything.
    fn share_in_rare_keys(&self) -> f64 {
        let share = |filter: &Filter| {
            let Test::In(KeySet::Exact(keys)) = &filter.test else { return None };
            let (min, max) = self.input.shapes[filter.column].bounds.filter(|_| !filter.negated)?;
            // Without statistics, the bounds are those of the type.
            keys.spans_half_of((min, max))
                .then(|| keys.count() as f64 / (max.abs_diff(min) + 1) as f64)
        };
        self.filters.iter().filter_map(share).filter(|&share| share < RARE).fold(1.0, f64::min)
    }

    /// The position of the source column that `expr` is, if its shape is `suitable`.
    fn position(&self, expr: &Expr, suitable: impl Fn(&Shape) -> bool) -> Option<usize> {
        let column = expr.as_column()?;
        self.columns
            .iter()
            .position(|held| held == column)
            .filter(|&at| suitable(&self.input.shapes[at]))
    }

    fn integers(&self, expr: &Expr) -> Option<usize> {
        self.position(expr, |shape| shape.layout <= Layout::I64 && !shape.is_bytes())
    }

    fn direct(&self, conjunct: &Expr) -> Option<Filter> {
        let text = |value: &Expr, test| {
            // A dictionary that lasts is better tested once for each entry.
            let at = self.position(value, Shape::is_bytes)?;
            self.tabulated(conjunct).or(Some(Filter::new(at, Test::Text(test))))
        };
        match (conjunct.kind(), conjunct.args()) {
            (ExprKind::Column(_), _) => {
                Some(Filter::new(self.integers(conjunct)?, Test::Between(1, 1)))
            }
            (ExprKind::IsNull, [value]) => Some(Filter {
                negated: true,
                keeps_nulls: true,
                ..Filter::new(self.position(value, |_| true)?, Test::Any)
            }),
            _ if let Some(value) = conjunct.as_not_null() => {
                Some(Filter::new(self.position(value, |_| true)?, Test::Any))
            }
            (ExprKind::Not, [inner]) => match (inner.kind(), inner.args()) {
                (ExprKind::Compare(comparison), [left, right]) => {
                    self.direct(&left.clone().compare(comparison.negated(), right.clone()))
                }
                (ExprKind::Not, _) => None,
                _ => self.direct(inner).map(negate),
            },
            (ExprKind::Compare(comparison), [left, right]) => {
                match (left.as_literal(), right.as_literal()) {
                    (None, None) => Some(Filter::new(
                        self.integers(left)?,
                        Test::Compare(*comparison, self.integers(right)?),
                    )),
                    (Some(_), None) => {
                        self.direct(&right.clone().compare(comparison.flipped(), left.clone()))
                    }
                    (None, Some(_)) if *comparison == Comparison::NotEqual => self
                        .direct(&left.clone().compare(Comparison::Equal, right.clone()))
                        .map(negate),
                    (_, Some(Value::Int(bound))) => {
                        Some(Filter::new(self.integers(left)?, range(*comparison, *bound)))
                    }
                    (_, Some(Value::Float(bound))) => Some(Filter::new(
                        self.position(left, |_| true)?,
                        range(*comparison, float_ordinal(*bound).into()),
                    )),
                    (_, Some(Value::Bytes(bytes))) if *comparison == Comparison::Equal => {
                        text(left, TextTest::OneOf([bytes.clone()].into()))
                    }
                    _ => None,
                }
            }
            (ExprKind::In(values), [value]) => match self.integers(value) {
                Some(at) => {
                    let members =
                        values.iter().filter_map(|value| i64::try_from(value.as_int()?).ok());
                    Some(Filter::new(at, one_of(members.collect())?))
                }
                None if values.len() <= LIST_TEXTS => text(
                    value,
                    TextTest::OneOf(
                        values.iter().filter_map(|v| v.as_bytes().map(Arc::from)).collect(),
                    ),
                ),
                None => None,
            },
            (ExprKind::Call(function), [value, ..]) => match &function.operation {
                Operation::Matches(pattern) => text(value, TextTest::Matches(pattern.clone())),
                _ => None,
            },
            _ => None,
        }
    }

    fn tabulated(&self, conjunct: &Expr) -> Option<Filter> {
        let column = sole_column(conjunct)?;
        let at = self.position(&column.expr(), |_| true)?;
        let table = Table::new(conjunct, column, &self.input.shapes[at], self.input.expected_rows)?;
        let verdicts = table.values.values.integers::<i8>();
        let passing = (0..verdicts.len())
            .filter(|&entry| verdicts[entry] != 0 && !table.values.is_null(entry));
        let test = one_of(passing.map(|entry| table.base + entry as i64).collect())?;
        Some(Filter { keeps_nulls: table.on_null == Value::Int(1), ..Filter::new(at, test) })
    }
}

/// For a filter that drops NULLs because they make its predicate NULL.
fn negate(filter: Filter) -> Filter {
    Filter { negated: !filter.negated, ..filter }
}

fn range(comparison: Comparison, bound: i128) -> Test {
    let (min, max) = match comparison {
        Comparison::Less => (i128::MIN, bound - 1),
        Comparison::LessOrEqual => (i128::MIN, bound),
        Comparison::Greater => (bound + 1, i128::MAX),
        Comparison::GreaterOrEqual => (bound, i128::MAX),
        Comparison::Equal | Comparison::NotEqual => (bound, bound),
    };
    let (min, max) = (min.max(i64::MIN.into()), max.min(i64::MAX.into()));
    if min <= max { Test::Between(min as i64, max as i64) } else { Test::Between(1, 0) }
}

fn one_of(members: Vec<i64>) -> Option<Test> {
    let (Some(&min), Some(&max)) = (members.iter().min(), members.iter().max()) else {
        return Some(Test::Between(1, 0));
    };
    let bitmap = || Arc::new(Bitmap::new(&Vector::new(members), (min, max), &Workers::ALONE));
    (max.abs_diff(min) < LIST_SPAN).then(|| membership(&bitmap()))
}

fn membership(keys: &Arc<Bitmap>) -> Test {
    if keys.is_full() {
        Test::Between(keys.min(), keys.max())
    } else {
        Test::In(KeySet::Exact(keys.clone()))
    }
}
