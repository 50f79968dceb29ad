//! Finds the cheapest order of a graph's joins: exactly for small graphs, greedily beyond.

use std::rc::Rc;

use itertools::Itertools;
use wholestage_runtime::interrupt;

use super::graph::{Attachment, Graph, Key, Predicate, Relation, Set, contains, keys_in};
use crate::optimizer::cost;
use crate::plan::JoinKind;

const MOST_RELATIONS_FOR_EXACT_SEARCH: usize = 12;
/// For each row of a join that only a later join's key filter would spare, since filters can disappoint.
const RISK: f64 = 0.1;

/// A way to join some relations.
pub struct Order {
    pub set: Set,
    /// The left and right side; `None` for a single relation.
    pub sides: Option<(Rc<Order>, Rc<Order>)>,
    neighbors: Set,
    rows: f64,
    payload: f64,
    is_whole_table: bool,
    cost: Cost,
}

/// A built table filters the scan that feeds its probe side, and so spares all work between the two.
#[derive(Clone, Copy)]
struct Cost {
    fixed: f64,
    /// The part that shrinks with the rows of `driver`.
    streaming: f64,
    /// The relation whose rows stream through the last pipeline, if any does.
    driver: Set,
}

impl Cost {
    fn total(&self) -> f64 {
        self.fixed + self.streaming
    }
}

pub fn cheapest(graph: &Graph) -> Option<Rc<Order>> {
    let small = graph.relations.len() <= MOST_RELATIONS_FOR_EXACT_SEARCH;
    small.then(|| exact(graph)).flatten().or_else(|| greedy(graph))
}

/// Dynamic programming over sets of relations, bushy trees included.
fn exact(graph: &Graph) -> Option<Rc<Order>> {
    let mut best: Vec<Option<Rc<Order>>> = vec![None; graph.all() as usize + 1];
    for set in 1..=graph.all() {
        if set.is_power_of_two() {
            best[set as usize] = Some(single(graph, set.trailing_zeros() as usize));
            continue;
        }
        let (mut rows, mut cheapest) = (None, None::<(Cost, &Rc<Order>, &Rc<Order>)>);
        let mut part = (set - 1) & set;
        while part != 0 {
            if let (Some(left), Some(right)) = (&best[part as usize], &best[(set ^ part) as usize])
                && are_linked(left, right)
                && can_join(graph, left, right)
            {
                let cost =
                    join_cost(graph, left, right, *rows.get_or_insert_with(|| graph.rows(set)));
                if cheapest.is_none_or(|(least, ..)| cost.total() < least.total()) {
                    cheapest = Some((cost, left, right));
                }
            }
            part = (part - 1) & set;
        }
        best[set as usize] =
            cheapest.zip(rows).map(|((cost, left, right), rows)| joined(left, right, rows, cost));
    }
    best.pop()?
}

/// Makes the join with the smallest result, again and again.
fn greedy(graph: &Graph) -> Option<Rc<Order>> {
    let mut parts = (0..graph.relations.len()).map(|at| single(graph, at)).collect_vec();
    while parts.len() > 1 {
        let pairs = parts
            .iter()
            .cartesian_product(&parts)
            .filter(|(a, b)| a.set != b.set && can_join(graph, a, b));
        let linked = pairs.clone().any(|(a, b)| are_linked(a, b));
        let joins = pairs.filter(|(a, b)| !linked || are_linked(a, b)).map(|(left, right)| {
            let rows = graph.rows(left.set | right.set);
            joined(left, right, rows, join_cost(graph, left, right, rows))
        });
        let next = joins.min_by(|a, b| {
            a.rows.total_cmp(&b.rows).then(a.cost.total().total_cmp(&b.cost.total()))
        })?;
        parts.retain(|part| part.set & next.set == 0);
        parts.push(next);
    }
    parts.pop()
}

/// Whether a condition spans them, or else neither has any left: cross products come last.
fn are_linked(left: &Order, right: &Order) -> bool {
    left.neighbors & right.set != 0
        || contains(left.set, left.neighbors) && contains(right.set, right.neighbors)
}

/// How `order` must be joined, if it is one relation and that is not by an inner join.
pub fn attachment<'a>(graph: &'a Graph, order: &Order) -> Option<&'a Attachment> {
    graph.relations[order.set.trailing_zeros() as usize]
        .attachment
        .as_ref()
        .filter(|_| order.sides.is_none())
}

fn can_join(graph: &Graph, left: &Order, right: &Order) -> bool {
    attachment(graph, left).is_none()
        && attachment(graph, right).is_none_or(|a| contains(left.set, a.requires))
}

fn single(graph: &Graph, at: usize) -> Rc<Order> {
    let Relation { plan, neighbors, payload, .. } = &graph.relations[at];
    Rc::new(Order {
        set: 1 << at,
        sides: None,
        neighbors: *neighbors,
        rows: plan.estimated_rows(),
        payload: *payload,
        is_whole_table: cost::is_whole_table(plan),
        cost: Cost { fixed: 0.0, streaming: cost::after_scan(plan), driver: 1 << at },
    })
}

fn joined(left: &Rc<Order>, right: &Rc<Order>, rows: f64, cost: Cost) -> Rc<Order> {
    Rc::new(Order {
        set: left.set | right.set,
        sides: Some((left.clone(), right.clone())),
        neighbors: left.neighbors | right.neighbors,
        rows,
        payload: left.payload + right.payload,
        is_whole_table: false,
        cost,
    })
}

/// An inner join builds its right side.
fn join_cost(graph: &Graph, left: &Order, right: &Order, rows: f64) -> Cost {
    interrupt::spend(16 * (graph.relations.len() + graph.predicates.len()));
    if let Some(attachment) = attachment(graph, right) {
        return attachment_cost(attachment, left, right, rows);
    }
    let has_key_in = |class: &[Key], set: Set| keys_in(class, set).next().is_some();
    let classes = graph
        .classes
        .iter()
        .filter(|class| has_key_in(class, left.set) && has_key_in(class, right.set));
    let spans = |predicate: &&Predicate| {
        predicate.reads & left.set != 0 && predicate.reads & right.set != 0
    };
    if classes.clone().next().is_none()
        && !graph.predicates.iter().filter(spans).any(Predicate::is_equality)
    {
        return nested_loop(left, right, rows);
    }
    let sorted =
        classes.clone().flat_map(|class| keys_in(class, right.cost.driver)).any(|key| key.sorted);
    let filters_driver = classes.clone().any(|class| has_key_in(class, left.cost.driver));
    hash_join(left, right, sorted, rows, if filters_driver { rows / left.rows } else { 1.0 })
}

/// Either side may be built. If it is the left, its rows come out only when the probing is over.
fn attachment_cost(attachment: &Attachment, left: &Order, right: &Order, rows: f64) -> Cost {
    let Some(selectivity) = attachment.key_selectivity else {
        return nested_loop(left, right, rows);
    };
    let filters_driver =
        attachment.kind == JoinKind::Semi && contains(left.cost.driver, attachment.requires);
    let build_right =
        hash_join(left, right, false, rows, if filters_driver { attachment.fanout } else { 1.0 });
    let pairs = left.rows * right.rows * selectivity;
    let build_left = hash_join(right, left, false, pairs.max(rows), pairs / right.rows).total();
    if build_left < build_right.total() {
        Cost { fixed: build_left, streaming: 0.0, driver: 0 }
    } else {
        build_right
    }
}

/// `passing` is the share of the probe side's rows that the table's key filter lets through.
fn hash_join(probe: &Order, built: &Order, sorted: bool, rows: f64, passing: f64) -> Cost {
    let tests = if passing < 1.0 { probe.rows * cost::TEST } else { 0.0 };
    let building =
        built.rows * cost::build(built.rows, sorted, built.is_whole_table, built.payload);
    let probing = probe.cost.streaming + probe.rows * cost::probe(built.rows);
    Cost {
        fixed: probe.cost.fixed + built.cost.total() + building + tests + rows * RISK,
        streaming: passing.min(1.0) * probing + rows * cost::EMIT,
        driver: probe.cost.driver,
    }
}

fn nested_loop(outer: &Order, inner: &Order, rows: f64) -> Cost {
    Cost {
        fixed: outer.cost.fixed + inner.cost.total() + inner.rows * cost::BUILD,
        streaming: outer.cost.streaming + outer.rows * inner.rows * cost::TEST + rows * cost::EMIT,
        driver: outer.cost.driver,
    }
}
