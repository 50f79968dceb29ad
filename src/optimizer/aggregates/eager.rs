//! Aggregates part of a join's input before the join.

use super::calls::{Split, TwoSteps};
use crate::expr::{AggregateCall, Column, ColumnSet, Expr, Named, Operation, Slot};
use crate::optimizer::cost;
use crate::optimizer::operators::stays_small;
use crate::plan::{Join, JoinKind, Plan, Substitution, groups_exactly, null_sources};
use crate::tree::with_stack;
use crate::types::DataType;

/// For each group that the early aggregate makes and hands on.
const GROUP: f64 = 15.0;
/// For each row and slot.
const FOLD: f64 = 1.0;
const FOLD_STRING: f64 = 4.0;
/// Estimates are rough, so the plan as written gets the benefit of the doubt.
const LEAST_GAIN: f64 = 1.3;

/// Rows of one input that agree on every column that the joins and keys above read meet the same
/// partners and end in the same groups, so they can be folded into one first. A call over another input
/// would see fewer copies of its rows, so it must be one that ignores duplicates.
pub fn aggregate_below_joins(plan: &Plan) -> Option<Plan> {
    let aggregate = without_projections(plan)?;
    let (keys, calls) = aggregate.as_aggregate()?;
    if !calls.iter().all(TwoSteps::suits) || !aggregate.operator().is_deterministic() {
        return None;
    }
    let calls = Vec::from_iter(calls.iter().map(|call| (call, call.slots(&call.new_buffer()))));
    let read = keys.iter().flat_map(|key| key.expr.columns()).collect();
    let mut sites = Vec::new();
    Site { plan: aggregate.input(), path: Vec::new(), read, padded: false }
        .descend(&calls, &mut sites);

    let grouping = cost::group(keys.iter().map(|key| &key.expr), aggregate.input().estimate());
    let determined = aggregate.dependencies().closure(keys.iter().map(|key| key.column.id));
    let gains = sites.into_iter().map(|site| (site.gain(&calls, grouping, &determined), site));
    let (_, site) =
        gains.filter(|(gain, _)| *gain > LEAST_GAIN).max_by(|a, b| a.0.total_cmp(&b.0))?;

    let (early, late): (Vec<_>, Vec<_>) = calls.iter().partition(|(_, slots)| site.can_fold(slots));
    let steps =
        TwoSteps::with_guards_left(early.iter().map(|(call, _)| *call), |e| site.plan.covers(e));
    let early_keys = site.keys(&calls).into_iter().map(Named::from).collect();
    let joined =
        replace(aggregate.input(), &site.path, site.plan.aggregate(early_keys, steps.partial));
    let calls = steps
        .merging
        .into_iter()
        .chain(late.into_iter().map(|(call, _)| (*call).clone()))
        .collect();
    Some(joined.aggregate(keys.to_vec(), calls).extend(steps.values).select(plan.output()))
}

/// A join that asks only whether a row has a match gains nothing from a second copy of a right row.
/// Removing them pays if that can begin below a join, or if each would meet many left rows.
pub fn deduplicate_matches(plan: &Plan) -> Option<Plan> {
    const MANY: f64 = 3.0;
    let join = plan.as_join().filter(|join| !join.kind.outputs_right())?;
    let mut read = join.condition.columns();
    let read = Vec::from_iter(join.right.output().iter().filter(|c| read.remove(&c.id)).cloned());
    let (keys, right) = (join.equi_keys().0, join.right.estimate());
    let repeats =
        right.rows / right.distinct_values(&Vec::from_iter(read.iter().map(Column::expr)));
    if keys.is_empty()
        || repeats < MANY
        || !read.iter().all(|column| groups_exactly(&column.data_type))
    {
        return None;
    }
    let distinct = join.right.select(&read).distinct();
    let partners = join.left.estimated_rows() * join.key_selectivity(&keys);
    let is_built_anyway = right.rows < join.left.estimated_rows();
    let right = aggregate_below_joins(&distinct)
        .or((partners > MANY && !is_built_anyway).then_some(distinct))?;
    Some(Join { right: &right, ..join }.build())
}

/// The aggregate straight over a join, if it has keys and only projections lie between them.
fn without_projections(plan: &Plan) -> Option<Plan> {
    plan.as_aggregate().filter(|(keys, _)| !keys.is_empty())?;
    let input = plan.input();
    let Some(list) = input.as_project() else { return input.as_join().map(|_| plan.clone()) };
    let operator = Substitution::of(list).apply_to_operator(plan.operator());
    let merges =
        input.operator().is_deterministic() && !operator.any_expression(|e| !stays_small(e));
    merges.then(|| with_stack(|| without_projections(&input.input().then(operator))))?
}

/// A call, and its slots as they read rows.
type Call<'a> = (&'a AggregateCall, Vec<Slot>);

/// An input of the joins that could be aggregated.
#[derive(Clone)]
struct Site<'a> {
    plan: &'a Plan,
    /// Which input to take at each step down to it.
    path: Vec<usize>,
    /// The columns that the keys and the joins above read.
    read: ColumnSet,
    /// Whether an outer join above may stand in a row of NULLs for it.
    padded: bool,
}

impl<'a> Site<'a> {
    fn descend(self, calls: &[Call], sites: &mut Vec<Site<'a>>) {
        let Some(join) = self.plan.as_join().filter(|join| join.condition.is_deterministic())
        else {
            return;
        };
        let sides = match join.kind {
            JoinKind::Inner | JoinKind::Left | JoinKind::Right => 0..2,
            JoinKind::Full | JoinKind::Single => 0..0,
            _ => 0..1,
        };
        for side in sides {
            let pads = matches!((join.kind, side), (JoinKind::Left, 1) | (JoinKind::Right, 0));
            let site = Site {
                plan: &self.plan.inputs()[side],
                path: [&self.path[..], &[side]].concat(),
                read: &self.read | &join.condition.columns(),
                padded: self.padded || pads,
            };
            if calls
                .iter()
                .all(|(call, slots)| call.function.ignores_duplicates || site.can_fold(slots))
            {
                sites.push(site.clone());
                with_stack(|| site.descend(calls, sites));
            }
        }
    }

    fn split<'s>(&self, slot: &'s Slot) -> Split<'s> {
        Split::of(slot, |expr| self.plan.covers(expr))
    }

    /// Each fold must skip a row of NULLs, which it will no longer see. It will see rows that the joins
    /// drop, so no value may make it fail, short of an overflow.
    fn can_fold(&self, slots: &[Slot]) -> bool {
        slots.iter().map(|slot| self.split(slot).inputs).all(|inputs| {
            inputs.iter().all(|input| self.plan.covers(input) && can_only_overflow(input))
                && (!self.padded || inputs.iter().any(|input| !null_sources(input).is_empty()))
        })
    }

    /// Those of its columns that are still read after the early aggregate.
    fn keys(&self, calls: &[Call]) -> Vec<Column> {
        let mut read = self.read.clone();
        for (call, slots) in calls {
            if self.can_fold(slots) {
                let guards = slots.iter().filter_map(|slot| self.split(slot).guard);
                read.extend(guards.flat_map(|(condition, _)| condition.columns()));
            } else {
                read.extend(call.args.iter().chain(&call.filter).flat_map(Expr::columns));
            }
        }
        self.plan.output().iter().filter(|column| read.remove(&column.id)).cloned().collect()
    }

    /// How many times cheaper one of its rows gets. The aggregate above pays `grouping` to find a group,
    /// and has nothing left to merge if its keys have `determined` the early ones. The key filters of the
    /// joins pass through the early aggregate, so they thin both plans alike.
    fn gain(&self, calls: &[Call], grouping: f64, determined: &ColumnSet) -> f64 {
        let keys = self.keys(calls);
        let is_final = keys.iter().all(|key| determined.contains(&key.id));
        let keys = Vec::from_iter(keys.iter().map(Column::expr));
        if keys.is_empty() || !keys.iter().all(|key| groups_exactly(key.data_type())) {
            return 0.0;
        }
        let folding = |(_, slots): &Call| -> f64 {
            slots
                .iter()
                .map(
                    |slot| {
                        if slot.column.data_type == DataType::String { FOLD_STRING } else { FOLD }
                    },
                )
                .sum()
        };
        let is_plain =
            |(_, slots): &&Call| slots.iter().all(|slot| self.split(slot).guard.is_none());
        let early_calls = calls.iter().filter(|(_, slots)| self.can_fold(slots)).filter(is_plain);
        let input = self.plan.estimate();
        let groups = input.distinct_values(&keys);
        let joining = self.path.len() as f64 * (cost::probe(groups) + cost::EMIT);
        let marking = if self.padded { cost::MARK } else { 0.0 };
        let late = joining + marking + grouping + calls.iter().map(folding).sum::<f64>();
        let early = cost::group(&keys, input) + early_calls.map(folding).sum::<f64>().max(FOLD);
        let each_group = GROUP + if is_final { joining + marking } else { late };
        late / (early + each_group * groups / input.rows)
    }
}

fn can_only_overflow(expr: &Expr) -> bool {
    expr.nodes().all(|node| {
        match node.as_function().filter(|function| function.kernel.may_fail()) {
            Some(function) => match function.operation {
                Operation::Add | Operation::Subtract | Operation::Multiply | Operation::Negate => {
                    true
                }
                _ => &*function.name == "/" && node.args()[1].as_literal().is_some(),
            },
            None => true,
        }
    })
}

fn replace(plan: &Plan, path: &[usize], replacement: Plan) -> Plan {
    let Some((&side, rest)) = path.split_first() else { return replacement };
    let mut inputs = plan.inputs().to_vec();
    inputs[side] = with_stack(|| replace(&inputs[side], rest, replacement));
    plan.with_inputs(inputs)
}
