//! Aggregates part of a join's input before the join.

use super::calls::TwoSteps;
use crate::expr::{AggregateCall, Column, ColumnSet, Expr, Named, Operation};
use crate::optimizer::cost;
use crate::optimizer::operators::stays_small;
use crate::plan::{JoinKind, Plan, Substitution, null_sources};
use crate::types::DataType;

/// For each group that the early aggregate makes and hands on.
const GROUP: f64 = 15.0;
/// For each row and call.
const FOLD: f64 = 1.0;
const FOLD_BYTES: f64 = 4.0;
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
    let mut read = ColumnSet::new();
    keys.iter().for_each(|key| read.extend(key.expr.columns()));
    let mut sites = Vec::new();
    Site { plan: aggregate.input(), path: Vec::new(), read, padded: false }
        .descend(calls, &mut sites);

    let costs = Costs::of(aggregate.input(), keys, calls);
    let gains = sites.into_iter().map(|site| (costs.gain(&site, &site.keys(calls)), site));
    let (_, site) =
        gains.filter(|(gain, _)| *gain > LEAST_GAIN).max_by(|a, b| a.0.total_cmp(&b.0))?;

    let (early, late): (Vec<_>, Vec<_>) = calls.iter().partition(|call| site.can_fold(call));
    let steps = TwoSteps::of(early);
    let folded =
        site.plan.aggregate(site.keys(calls).into_iter().map(Named::from).collect(), steps.partial);
    let calls = steps.merging.into_iter().chain(late.into_iter().cloned()).collect();
    let merged = replace(aggregate.input(), &site.path, folded).aggregate(keys.to_vec(), calls);
    Some(merged.extend(steps.values).select(plan.output()))
}

/// The aggregate straight over a join, if only projections lie between them.
fn without_projections(plan: &Plan) -> Option<Plan> {
    let (keys, _) = plan.as_aggregate()?;
    let input = plan.input();
    match input.as_project() {
        Some(list) if input.operator().is_deterministic() && !keys.is_empty() => {
            let operator = Substitution::of(list).apply_to_operator(plan.operator());
            let small = !operator.any_expression(|expr| !stays_small(expr));
            small.then(|| without_projections(&input.input().then(operator)))?
        }
        _ => (input.as_join().is_some() && !keys.is_empty()).then(|| plan.clone()),
    }
}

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
    fn descend(self, calls: &[AggregateCall], sites: &mut Vec<Site<'a>>) {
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
            if calls.iter().all(|call| site.can_fold(call) || call.function.ignores_duplicates) {
                sites.push(site.clone());
                site.descend(calls, sites);
            }
        }
    }

    /// The call must skip a row of NULLs, which it will no longer see. It will see rows that the joins
    /// drop, so no value may make it fail, short of an overflow.
    fn can_fold(&self, call: &AggregateCall) -> bool {
        let slots = call.slots(&call.new_buffer());
        let skips_nulls =
            |inputs: &[Expr]| inputs.iter().any(|input| !null_sources(input).is_empty());
        slots.iter().all(|slot| {
            slot.inputs.iter().all(|input| self.plan.covers(input) && can_only_overflow(input))
                && (!self.padded || skips_nulls(&slot.inputs))
        })
    }

    fn keys(&self, calls: &[AggregateCall]) -> Vec<Column> {
        let late = calls.iter().filter(|call| !self.can_fold(call));
        let mut read = self.read.clone();
        read.extend(
            late.flat_map(|call| call.args.iter().chain(&call.filter)).flat_map(Expr::columns),
        );
        self.plan.output().iter().filter(|column| read.remove(&column.id)).cloned().collect()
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

/// What each row costs in the aggregate as it is written.
struct Costs {
    folding: f64,
    grouping: f64,
}

impl Costs {
    fn of(input: &Plan, keys: &[Named], calls: &[AggregateCall]) -> Costs {
        let slots = calls.iter().flat_map(|call| &call.function.slots);
        let (bytes, numbers): (Vec<_>, Vec<_>) =
            slots.partition(|slot| slot.column.data_type == DataType::String);
        let grouping = cost::group(keys.iter().map(|key| &key.expr), input.estimate());
        Costs {
            folding: numbers.len() as f64 * FOLD,
            grouping: grouping + bytes.len() as f64 * FOLD_BYTES,
        }
    }

    /// How many times cheaper a row of `site` gets. The key filters of the joins above pass through the
    /// early aggregate, so they thin out both plans alike.
    fn gain(&self, site: &Site, keys: &[Column]) -> f64 {
        let (keys, input) = (Vec::from_iter(keys.iter().map(Column::expr)), site.plan.estimate());
        if keys.is_empty()
            || keys.iter().any(|key| key.data_type().is_floating() || key.data_type().is_nested())
        {
            return 0.0;
        }
        let groups = input.distinct_values(&keys);
        let joining = site.path.len() as f64 * (cost::probe(groups) + cost::EMIT);
        let above =
            joining + if site.padded { cost::MARK } else { 0.0 } + self.grouping + self.folding;
        above / (cost::group(&keys, input) + self.folding + (GROUP + above) * groups / input.rows)
    }
}

fn replace(plan: &Plan, path: &[usize], replacement: Plan) -> Plan {
    let Some((&side, rest)) = path.split_first() else { return replacement };
    let mut inputs = plan.inputs().to_vec();
    inputs[side] = replace(&inputs[side], rest, replacement);
    plan.with_inputs(inputs)
}
