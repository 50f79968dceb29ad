//! Computes each grouping set from the groups of a finer one.

use std::cmp::Reverse;

use itertools::Itertools;

use super::calls::{TwoSteps, fold, ignores_order};
use crate::expr::{AggregateCall, Column, Expr, Named};
use crate::optimizer::operators::uniform_columns;
use crate::plan::{Operator, Plan, SharedId, Substitution};

/// With fewer rows than this, one pass over their copies costs less than a pipeline for each set.
const LEAST_ROWS: f64 = 20_000.0;
const MOST_SETS: usize = 16;

/// An aggregate over an `Expand` sees each row once for every grouping set. If a key tells the sets apart
/// and the calls read the same values in all, it is the union of an aggregate for each set; and a set's
/// groups are unions of those of any set that has all its keys.
pub fn roll_up_grouping_sets(plan: &Plan) -> Option<Plan> {
    let (keys, calls) = plan.as_aggregate()?;
    let Operator::Expand { columns, projections } = plan.input().operator() else { return None };
    let input = plan.input().input();
    if projections.len() > MOST_SETS
        || !calls.iter().all(|call| TwoSteps::suits(call) && ignores_order(call))
        || !plan.input().operator().is_deterministic()
    {
        return None;
    }
    let sets = projections.iter().map(|row| {
        let values: Substitution =
            columns.iter().map(|column| column.id).zip(row.iter().cloned()).collect();
        keys.iter().map(|key| values.apply(&key.expr)).collect_vec()
    });
    let sets = sets.collect_vec();
    let tells_sets_apart = |key: usize| {
        let values =
            sets.iter().map(|set| set[key].as_literal().filter(|value| value.as_int().is_some()));
        values.clone().all(|value| value.is_some()) && values.clone().all_unique()
    };
    let uniform = Substitution::of(&uniform_columns(columns, projections));
    let steps = TwoSteps::of(calls);
    let partial = input.aggregate(Vec::new(), steps.partial);
    let partial = partial.with_operator(uniform.apply_to_operator(partial.operator()));
    if !(0..keys.len()).any(tells_sets_apart)
        || !partial.free_columns().is_empty()
        || !input.is_self_contained()
        || input.estimated_rows() < LEAST_ROWS
    {
        return None;
    }

    let finest = varying(&sets.concat());
    let mut levels =
        vec![Level::new(input, finest.clone(), finest, partial.as_aggregate()?.1.to_vec())];
    for set in sets.iter().map(|set| varying(set)).sorted_by_key(|set| Reverse(set.len())) {
        let finer = smallest_with(&levels, &set)?;
        if finer.keys.len() > set.len() {
            levels.push(finer.coarsened(set, &steps.merging));
        }
    }
    let branch = |set: &Vec<Expr>| Some(smallest_with(&levels, &varying(set))?.read(set));
    let slots = steps.merging.iter().map(|call| &call.column);
    let columns = keys.iter().map(|key| key.column.fresh()).chain(slots.cloned()).collect_vec();
    let union = Plan::union_all(columns, sets.iter().map(branch).collect::<Option<Vec<_>>>()?);
    let keys = keys
        .iter()
        .zip(union.output())
        .map(|(key, held)| Named { column: key.column.clone(), expr: held.expr() });
    Some(union.project(keys.chain(steps.values)))
}

fn varying(keys: &[Expr]) -> Vec<Expr> {
    keys.iter().filter(|key| key.as_literal().is_none()).unique().cloned().collect()
}

fn smallest_with<'a>(levels: &'a [Level], keys: &[Expr]) -> Option<&'a Level> {
    let finer = levels.iter().filter(|level| keys.iter().all(|key| level.keys.contains(key)));
    finer.min_by_key(|level| level.keys.len())
}

/// The groups of one set, as a shared subplan: the keys, a literal, and then the slots.
struct Level {
    /// As expressions over the input of the `Expand`.
    keys: Vec<Expr>,
    id: SharedId,
    groups: Plan,
}

impl Level {
    /// `values` are the keys as `input` has them. The literal key ensures that no rows make no group.
    fn new(input: &Plan, keys: Vec<Expr>, values: Vec<Expr>, calls: Vec<AggregateCall>) -> Level {
        let named = |value: Expr| {
            value.as_column().cloned().map_or_else(|| value.clone().named("key"), Named::from)
        };
        let groups = input
            .aggregate(values.into_iter().chain([Expr::boolean(true)]).map(named).collect(), calls);
        Level { keys, id: SharedId::fresh(), groups }
    }

    /// A new reader, what it has for each of `keys`, and its slots.
    fn reader(&self, keys: &[Expr]) -> (Plan, Vec<Expr>, Vec<Expr>) {
        let reader = self.groups.shared(self.id);
        let held = |key: &Expr| {
            self.keys
                .iter()
                .position(|own| own == key)
                .map_or(key.clone(), |at| reader.output()[at].expr())
        };
        let values = keys.iter().map(held).collect();
        let slots = reader.output()[self.keys.len() + 1..].iter().map(Column::expr).collect();
        (reader, values, slots)
    }

    fn coarsened(&self, keys: Vec<Expr>, merging: &[AggregateCall]) -> Level {
        let (reader, values, slots) = self.reader(&keys);
        let merge = |(call, slot): (&AggregateCall, Expr)| {
            fold(call.column.fresh(), call.function.slots[0].fold, vec![slot])
        };
        Level::new(&reader, keys, values, merging.iter().zip(slots).map(merge).collect())
    }

    fn read(&self, keys: &[Expr]) -> Plan {
        let (reader, values, slots) = self.reader(keys);
        reader.project(values.into_iter().chain(slots).map(|value| value.named("value")))
    }
}
