//! Rough costs in nanoseconds, by which rules choose between logical plans.

use crate::expr::Expr;
use crate::plan::{Estimate, Operator, Plan};
use crate::tree::with_stack;

/// For each row that a scan tests against a simple filter, or against a join's key filter.
pub const TEST: f64 = 0.5;
/// For each row that goes into a hash table.
pub const BUILD: f64 = 7.0;
/// For each row that is written out and read back.
pub const MATERIALIZE: f64 = 12.0;
const SORT: f64 = 30.0;

/// For each row that is looked up in a table of `entries`, which may outgrow the caches.
pub fn probe(entries: f64) -> f64 {
    match entries {
        ..100_000.0 => 2.0,
        ..1_000_000.0 => 4.0,
        _ => 7.0,
    }
}

/// For each row that is put in its group. Keys with few combinations index an array; others are hashed,
/// and strings that are too varied for a dictionary compared as well.
pub fn group<'a>(keys: impl IntoIterator<Item = &'a Expr>, input: &Estimate) -> f64 {
    const ARRAY_ENTRIES: f64 = 1_000_000.0;
    const DICTIONARY_ENTRIES: f64 = 10_000.0;
    let (mut combinations, mut hashed, mut has_strings) = (1.0, 6.0, false);
    for key in keys {
        let values = input.of(key).domain;
        let is_plain_string = key.data_type().bounds().is_none() && values > DICTIONARY_ENTRIES;
        has_strings |= is_plain_string;
        combinations *= values;
        hashed += if is_plain_string { 12.0 } else { 2.0 };
    }
    if combinations <= ARRAY_ENTRIES && !has_strings { 2.0 } else { hashed }
}

/// Of running a whole plan, but for the subplans that it shares.
pub fn total(plan: &Plan) -> f64 {
    let rows = |input: usize| plan.inputs()[input].estimated_rows();
    let own = match plan.operator() {
        Operator::Shared { .. } => return plan.estimated_rows() * TEST,
        Operator::Join { .. } => {
            let built = rows(0).min(rows(1));
            built * BUILD + plan.estimated_rows() * probe(built)
        }
        Operator::Aggregate { keys, .. } => {
            rows(0) * group(keys.iter().map(|key| &key.expr), plan.input().estimate())
        }
        Operator::Sort(_) | Operator::Window { .. } => rows(0) * SORT,
        _ if plan.inputs().is_empty() => plan.estimated_rows() * TEST,
        _ => 0.0,
    };
    own + with_stack(|| plan.inputs().iter().map(total).sum::<f64>())
}
