//! Groups each chain of compiled operators into a stage. Stages are numbered in post-order.

use foldhash::HashMap;

use crate::physical::{Exec, JoinMethod, PhysicalPlan};
use crate::tree::{Tree, with_stack};
use crate::types::Settings;

pub(super) fn collapse(plan: &PhysicalPlan, settings: &Settings) -> Option<PhysicalPlan> {
    if plan.is_prepared() {
        return None;
    }
    let finished = plan.nodes().filter(|node| node.as_stage().is_some());
    let count = finished.flat_map(Tree::nodes).filter_map(PhysicalPlan::stage).max().unwrap_or(0);
    Some(Stages { settings, count, shared: HashMap::default() }.collapse(plan))
}

struct Stages<'a> {
    settings: &'a Settings,
    count: u32,
    /// The input of each shared result, which has its stages once for all its readers.
    shared: HashMap<u64, PhysicalPlan>,
}

impl Stages<'_> {
    /// `plan` is interpreted, or the top of a stage.
    fn collapse(&mut self, plan: &PhysicalPlan) -> PhysicalPlan {
        if plan.as_stage().is_some() {
            return plan.clone();
        }
        let mut below = Vec::new();
        self.collapse_below(plan, &mut below);
        self.count += u32::from(self.is_compiled(plan));
        self.assemble(plan, &mut below.into_iter())
    }

    /// Collapses whatever feeds the stage from outside, left to right.
    fn collapse_below(&mut self, plan: &PhysicalPlan, below: &mut Vec<PhysicalPlan>) {
        for input in plan.inputs() {
            with_stack(|| match plan.sharing_key() {
                Some(key) => below.push(self.collapse_shared(key, input)),
                None if self.fuses(plan, input) => self.collapse_below(input, below),
                None => below.push(self.collapse(input)),
            });
        }
    }

    fn collapse_shared(&mut self, key: u64, input: &PhysicalPlan) -> PhysicalPlan {
        let collapsed = self.shared.remove(&key).unwrap_or_else(|| self.collapse(input));
        self.shared.entry(key).or_insert(collapsed).clone()
    }

    /// Rebuilds the stage that was counted last, over what feeds it.
    fn assemble(
        &self,
        plan: &PhysicalPlan,
        below: &mut dyn Iterator<Item = PhysicalPlan>,
    ) -> PhysicalPlan {
        let inputs = plan.inputs().iter().filter_map(|input| match self.fuses(plan, input) {
            true => Some(with_stack(|| self.assemble(input, below))),
            false => below.next(),
        });
        let rebuilt = plan.with_inputs(inputs.collect());
        match plan.exec() {
            Exec::Exchange(_) => rebuilt,
            _ => rebuilt.in_stage(plan.supports_codegen(self.settings).map(|()| self.count)),
        }
    }

    fn fuses(&self, plan: &PhysicalPlan, input: &PhysicalPlan) -> bool {
        let reads_batches = match plan.exec() {
            Exec::Join(join) => {
                matches!(join.method, JoinMethod::ShuffledHash(_) | JoinMethod::PartitionedHash(..))
            }
            Exec::Shared { .. } => true,
            _ => false,
        };
        !reads_batches && self.is_compiled(plan) && self.is_compiled(input)
    }

    fn is_compiled(&self, plan: &PhysicalPlan) -> bool {
        plan.supports_codegen(self.settings).is_ok()
    }
}
