//! Rebuilds each tree of joins in its cheapest order.

use foldhash::HashMap;
use itertools::Itertools;

use super::graph::{Graph, Key, Set, contains, is_reorderable, keys_in};
use super::search::{Order, attachment, cheapest};
use crate::expr::{Comparison, Expr};
use crate::optimizer::pruning::Needed;
use crate::plan::{JoinKind, Plan, SharedId};
use crate::tree::{Tree, with_stack};

/// Joins commute and associate as [`Graph`] describes. Two relations have only one join, and the planner
/// chooses which to build.
pub fn reorder_joins(plan: &Plan) -> Option<Plan> {
    Reorderer { needed: Needed::by_query(plan), shared: HashMap::default() }.visit(plan)
}

struct Reorderer {
    needed: Needed,
    shared: HashMap<SharedId, Option<Plan>>,
}

impl Reorderer {
    fn visit(&mut self, plan: &Plan) -> Option<Plan> {
        if joins_three(plan) {
            return self.reorder(plan);
        }
        self.needed.add_inputs_of(plan);
        let Some(id) = plan.as_shared() else {
            return plan.map_children(|input| self.visit(input));
        };
        if !self.shared.contains_key(&id) {
            let input = self.visit(plan.input());
            self.shared.insert(id, input);
        }
        Some(plan.with_inputs([self.shared[&id].clone()?]))
    }

    fn reorder(&mut self, plan: &Plan) -> Option<Plan> {
        let output =
            plan.output().iter().filter(|column| self.needed.has(column)).cloned().collect_vec();
        let graph = Graph::of(plan, &output, |relation| {
            self.needed.add_all(relation.output());
            with_stack(|| self.visit(relation)).unwrap_or_else(|| relation.clone())
        });
        let order = cheapest(&graph)?;
        let constant = graph.predicates.iter().filter(|predicate| predicate.reads == 0);
        let joined = build(&graph, &order)
            .filter(Expr::all(constant.map(|predicate| predicate.expr.clone())));
        Some(joined.project(graph.output))
    }
}

fn joins_three(plan: &Plan) -> bool {
    is_reorderable(plan)
        && match plan.as_join() {
            Some(join) => {
                is_reorderable(join.left)
                    || *join.kind == JoinKind::Inner && is_reorderable(join.right)
            }
            None => joins_three(plan.input()),
        }
}

/// Each condition is tested as soon as its relations have met.
fn build(graph: &Graph, order: &Order) -> Plan {
    let Some((left, right)) = &order.sides else {
        let plan = &graph.relations[order.set.trailing_zeros() as usize].plan;
        let own_keys = graph
            .classes
            .iter()
            .flat_map(|class| keys_in(class, order.set).tuple_windows().map(equality));
        return plan.filter(Expr::all(own_keys.chain(predicates(graph, order.set, &[]))));
    };
    if let Some(attachment) = attachment(graph, right) {
        let attached = graph.relations[right.set.trailing_zeros() as usize].plan.clone();
        let joined = build(graph, left).join(
            attached,
            attachment.kind.clone(),
            attachment.condition.clone(),
        );
        return joined.filter(Expr::all(predicates(graph, order.set, &[left.set])));
    }
    // Each side has made its own members of a class equal, so one of each speaks for them all.
    let keys = graph
        .classes
        .iter()
        .filter_map(|class| keys_in(class, left.set).zip(keys_in(class, right.set)).next());
    let sides = [left.set, right.set];
    let condition = Expr::all(keys.map(equality).chain(predicates(graph, order.set, &sides)));
    build(graph, left).join(build(graph, right), JoinKind::Inner, condition)
}

fn equality((a, b): (&Key, &Key)) -> Expr {
    a.expr.clone().compare(Comparison::Equal, b.expr.clone())
}

/// Those that `set` can test, and that none of `tested` has.
fn predicates(graph: &Graph, set: Set, tested: &[Set]) -> impl Iterator<Item = Expr> {
    let is_due = move |reads: Set| {
        reads != 0 && contains(set, reads) && !tested.iter().any(|&part| contains(part, reads))
    };
    graph
        .predicates
        .iter()
        .filter(move |predicate| is_due(predicate.reads))
        .map(|predicate| predicate.expr.clone())
}
