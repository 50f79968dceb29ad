//! What a plan costs, in passes over a row.
//!
//! An exchange is free: in one process it moves no row.

use foldhash::HashMap;
use wholestage_runtime::batch::Layout;

use super::preparations::ensure_requirements;
use crate::expr::Column;
use crate::physical::{AggregateKind, Exec, JoinMethod, PhysicalPlan};
use crate::plan::Plan;
use crate::tree::with_stack;

const STREAM: f64 = 1.0;
const PROBE: f64 = 2.0;
const INSERT: f64 = 4.0;
/// A merge join is interpreted, so even over sorted inputs a hash join is cheaper.
const MERGE: f64 = 6.0;

const STRING_BYTES: usize = 28;

pub(super) fn sort(rows: f64) -> f64 {
    rows * rows.max(2.0).log2()
}

/// The estimated size of the rows of `plan`.
pub fn estimated_bytes(plan: &Plan) -> f64 {
    let width = |column: &Column| match Layout::of(&column.data_type) {
        Layout::Strings => STRING_BYTES,
        fixed => fixed.width(),
    };
    plan.estimated_rows() * plan.output().iter().map(width).sum::<usize>().max(1) as f64
}

/// The cost of each subtree seen, which is held so that its id stays its own.
#[derive(Default)]
pub(super) struct Costs(HashMap<usize, (PhysicalPlan, f64)>);

impl Costs {
    /// With its inputs, and with the sorts that `EnsureRequirements` would add.
    pub fn of(&mut self, plan: &PhysicalPlan) -> f64 {
        let prepared = plan.needs_order().then(|| ensure_requirements(plan, 1)).flatten();
        let inputs = prepared.as_ref().unwrap_or(plan).inputs();
        inputs.iter().map(|input| self.remembered(input)).sum::<f64>() + own_cost(plan)
    }

    fn remembered(&mut self, plan: &PhysicalPlan) -> f64 {
        self.0.get(&plan.id()).map(|known| known.1).unwrap_or_else(|| {
            let cost = with_stack(|| self.of(plan));
            self.0.insert(plan.id(), (plan.clone(), cost));
            cost
        })
    }
}

fn own_cost(plan: &PhysicalPlan) -> f64 {
    let rows = |input: usize| plan.inputs()[input].estimated_rows();
    match plan.exec() {
        Exec::Join(join) => match join.method {
            JoinMethod::BroadcastHash(built) | JoinMethod::ShuffledHash(built) => {
                INSERT * rows(built.input()) + PROBE * rows(built.other().input())
            }
            JoinMethod::NestedLoop(built) => {
                rows(built.input()) * (INSERT + rows(built.other().input()))
            }
            JoinMethod::SortMerge => MERGE * (rows(0) + rows(1)),
        },
        Exec::Aggregate(aggregate) if aggregate.kind != AggregateKind::Sort => INSERT * rows(0),
        Exec::Sort { .. } | Exec::Window { .. } => sort(rows(0)),
        Exec::Exchange(_) => 0.0,
        _ if plan.inputs().is_empty() => STREAM * plan.estimated_rows(),
        _ => STREAM * (0..plan.inputs().len()).map(rows).sum::<f64>(),
    }
}
