//! Rough costs in nanoseconds, by which rules choose between logical plans.

use crate::expr::{Column, Expr};
use crate::plan::{Estimate, Join, Operator, Plan};
use crate::tree::with_stack;

/// For each row that a scan tests against a simple filter, or against a join's key filter.
pub const TEST: f64 = 0.5;
/// For each row that a join hands on.
pub const EMIT: f64 = 1.0;
/// For each row that an outer join must note as matched.
pub const MARK: f64 = 3.0;
/// For each row that goes into a join's table out of order.
pub const BUILD: f64 = 7.0;
/// For each row that is written out and read back.
pub const MATERIALIZE: f64 = 12.0;
/// For each row that is read from a file, at the least.
const DECODE: f64 = 2.0;
const BUILD_IN_ORDER: f64 = 1.0;
const PROBE_IN_CACHE: f64 = 2.0;
const SORT: f64 = 30.0;
/// A sorted key with more rows than this for each value is better filtered than indexed.
const LONGEST_RUN: f64 = 64.0;
/// With more, it does not index a table by itself, and all keys are hashed.
const LONGEST_RUN_AMONG_KEYS: f64 = 4.5;

/// For each of the `entries` of a join's table. Keys in order need no hashing; others miss the caches as
/// probes do. A whole table is used where it lies; other rows are copied, at the price of `payload`.
pub fn build(entries: f64, sorted: bool, whole_table: bool, payload: f64) -> f64 {
    let index = if sorted { BUILD_IN_ORDER } else { BUILD + probe(entries) - PROBE_IN_CACHE };
    if whole_table { index } else { index + EMIT + payload }
}

/// For each value that is copied.
pub fn copy(column: &Column, rows: &Estimate) -> f64 {
    if is_plain_string(&column.expr(), rows) { 4.0 } else { 0.5 }
}

/// Whether it holds strings that are too varied for a dictionary.
fn is_plain_string(expr: &Expr, rows: &Estimate) -> bool {
    const DICTIONARY_ENTRIES: f64 = 10_000.0;
    let is_number = expr.data_type().bounds().is_some() || expr.data_type().is_floating();
    !is_number && rows.of(expr).domain > DICTIONARY_ENTRIES
}

pub fn is_whole_table(plan: &Plan) -> bool {
    match plan.operator() {
        Operator::Project(list) => {
            list.iter().all(|named| named.expr.as_column().is_some())
                && is_whole_table(plan.input())
        }
        operator => matches!(operator, Operator::Scan(_)),
    }
}

/// Whether `key` is likely to ascend: it does in its table, whose rows stream through to here.
pub fn is_sorted(plan: &Plan, key: &Expr) -> bool {
    let Some(at) = key.as_column().and_then(|column| plan.position(column.id)) else {
        return false;
    };
    match plan.operator() {
        Operator::Scan(scan) => {
            scan.table.statistics().columns.get(scan.fields[at]).is_some_and(|column| column.sorted)
        }
        Operator::Project(list) | Operator::Aggregate { keys: list, .. } => {
            list.get(at).is_some_and(|named| is_sorted(plan.input(), &named.expr))
        }
        Operator::Filter(_) | Operator::Join { .. } => with_stack(|| is_sorted(plan.input(), key)),
        _ => false,
    }
}

/// What a key filter from above can spare a plan. It reaches the scans, but not into shared subplans.
pub fn after_scan(plan: &Plan) -> f64 {
    match plan.operator() {
        Operator::Filter(_) | Operator::Project(_) | Operator::Hint(_) => after_scan(plan.input()),
        Operator::Aggregate { .. } | Operator::Join { .. } | Operator::Set { .. } => total(plan),
        _ => 0.0,
    }
}

/// Of a join with keys, if it builds its left input, or else its right. The table filters the other
/// input's scan unless that input's unmatched rows are kept; the work that this spares is deducted.
pub fn hash_join_cost(join: Join, builds_left: bool) -> f64 {
    let kept = [join.kind.keeps_unmatched_left(), join.kind.keeps_unmatched_right()];
    let (join, keeps_probing, keeps_built) = match builds_left {
        true => (join.swapped(), kept[1], kept[0]),
        false => (join, kept[0], kept[1]),
    };
    let (probing, built, keys) = (join.left, join.right, join.equi_keys().0);
    let longest_run = if keys.len() == 1 { LONGEST_RUN } else { LONGEST_RUN_AMONG_KEYS };
    let has_short_runs =
        |key| built.estimate().distinct_values([key]) * longest_run >= built.estimated_rows();
    let sorted = keys.iter().any(|key| is_sorted(built, &key.right) && has_short_runs(&key.right));
    let payload = built.output().iter().map(|column| copy(column, built.estimate())).sum();
    let (rows, entries) = (probing.estimated_rows(), built.estimated_rows());
    let entry = build(entries, sorted, is_whole_table(built), payload)
        + if keeps_built { MARK } else { 0.0 };

    let passing = if keeps_probing { 1.0 } else { join.share_with_partner(&keys) };
    let in_order = sorted && keys.iter().any(|key| is_sorted(probing, &key.left));
    let lookup = if in_order { PROBE_IN_CACHE } else { probe(entries) };
    entries * entry + rows * (TEST + passing * lookup) - (1.0 - passing) * after_scan(probing)
}

/// For each row that is looked up in a table of `entries`, which may outgrow the caches.
pub fn probe(entries: f64) -> f64 {
    match entries {
        ..100_000.0 => PROBE_IN_CACHE,
        ..1_000_000.0 => 4.0,
        _ => 7.0,
    }
}

/// For each row that is put in its group. Keys with few combinations index an array; others are hashed,
/// and plain strings compared as well.
pub fn group<'a>(keys: impl IntoIterator<Item = &'a Expr>, input: &Estimate) -> f64 {
    const ARRAY_ENTRIES: f64 = 1_000_000.0;
    let (mut combinations, mut hashed, mut has_strings) = (1.0, 6.0, false);
    for key in keys {
        let is_string = is_plain_string(key, input);
        has_strings |= is_string;
        combinations *= input.of(key).domain;
        hashed += if is_string { 12.0 } else { 2.0 };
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
        Operator::Scan(scan) if scan.table.is_in_files() => plan.estimated_rows() * DECODE,
        _ if plan.inputs().is_empty() => plan.estimated_rows() * TEST,
        _ => 0.0,
    };
    own + with_stack(|| plan.inputs().iter().map(total).sum::<f64>())
}
