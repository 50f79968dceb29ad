//! Finds the cheapest order of a graph's joins: exactly for small graphs, greedily beyond.

use std::rc::Rc;

use itertools::Itertools;

use super::graph::{Attachment, Graph, Set, contains};
use crate::optimizer::cost;
use crate::plan::{JoinKind, Operator, Plan};

const MOST_RELATIONS_FOR_EXACT_SEARCH: usize = 12;
/// For each row that a join hands on.
const EMIT: f64 = 1.0;

/// A way to join some relations.
pub struct Order {
    pub set: Set,
    /// The left and right side; `None` for a single relation.
    pub sides: Option<(Rc<Order>, Rc<Order>)>,
    neighbors: Set,
    rows: f64,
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
    /// For each row, of building a table from the result.
    build: f64,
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
    let relation = &graph.relations[at];
    let cost = Cost {
        fixed: 0.0,
        streaming: work_after_scan(&relation.plan),
        driver: 1 << at,
        build: if is_own_index(graph, at) { cost::TEST } else { cost::BUILD },
    };
    Rc::new(Order {
        set: 1 << at,
        sides: None,
        neighbors: relation.neighbors,
        rows: relation.plan.estimated_rows(),
        cost,
    })
}

/// What a key filter can spare a relation: it reaches through aggregates, but not into shared subplans.
fn work_after_scan(plan: &Plan) -> f64 {
    match plan.operator() {
        Operator::Filter(_) | Operator::Project(_) | Operator::Hint(_) => {
            work_after_scan(plan.input())
        }
        Operator::Aggregate { .. } => cost::total(plan),
        _ => 0.0,
    }
}

/// An unfiltered table that is joined by a sorted, unique key needs no hash table.
fn is_own_index(graph: &Graph, at: usize) -> bool {
    let mut plan = &graph.relations[at].plan;
    while plan.as_project().is_some() {
        plan = plan.input();
    }
    let Operator::Scan(scan) = plan.operator() else { return false };
    let statistics = scan.table.statistics();
    let keys =
        graph.classes.iter().flatten().filter_map(|key| plan.position(key.expr.as_column()?.id));
    keys.filter_map(|at| statistics.columns.get(scan.fields[at]))
        .any(|column| column.sorted && column.unique)
}

fn joined(left: &Rc<Order>, right: &Rc<Order>, rows: f64, cost: Cost) -> Rc<Order> {
    let sides = Some((left.clone(), right.clone()));
    Rc::new(Order {
        set: left.set | right.set,
        sides,
        neighbors: left.neighbors | right.neighbors,
        rows,
        cost,
    })
}

/// An inner join builds its right side. Any other may build either, and is priced at the cheaper.
fn join_cost(graph: &Graph, left: &Order, right: &Order, rows: f64) -> Cost {
    let Some(attachment) = attachment(graph, right) else {
        let sets = graph
            .classes
            .iter()
            .map(|class| class.iter().fold(0, |set, key| set | 1 << key.relation));
        let keyed = sets
            .filter(|set: &Set| set & left.set != 0 && set & right.set != 0)
            .fold(0, |all, set| all | set);
        let spanning = || {
            graph.predicates.iter().filter(|p| p.reads & left.set != 0 && p.reads & right.set != 0)
        };
        return match keyed != 0 || spanning().any(|predicate| predicate.is_equality()) {
            true => hash_join(left, right, rows, rows / left.rows, keyed & left.cost.driver != 0),
            false => nested_loop(left, right, rows),
        };
    };
    let Some(selectivity) = attachment.key_selectivity else {
        return nested_loop(left, right, rows);
    };
    let filters = attachment.kind == JoinKind::Semi;
    let at_scan = filters && contains(left.cost.driver, attachment.requires);
    let build_right =
        hash_join(left, right, rows, if filters { attachment.fanout } else { 1.0 }, at_scan);
    let pairs = left.rows * right.rows * selectivity;
    let build_left = hash_join(right, left, pairs.max(rows), pairs / right.rows, true);
    let build_left = Cost { fixed: build_left.total(), streaming: 0.0, driver: 0, ..build_left };
    if build_left.total() < build_right.total() { build_left } else { build_right }
}

/// `passing` is the share of probe rows that find a key. If `at_scan`, the others go at the driver's scan.
fn hash_join(probe: &Order, built: &Order, rows: f64, passing: f64, at_scan: bool) -> Cost {
    let spared = if at_scan { passing.min(1.0) } else { 1.0 };
    let tests = if spared < 1.0 { probe.rows * cost::TEST } else { 0.0 };
    Cost {
        fixed: probe.cost.fixed + built.cost.total() + built.rows * built.cost.build + tests,
        streaming: spared * (probe.cost.streaming + probe.rows * cost::probe(built.rows))
            + rows * EMIT,
        driver: probe.cost.driver,
        build: cost::BUILD,
    }
}

fn nested_loop(outer: &Order, inner: &Order, rows: f64) -> Cost {
    Cost {
        fixed: outer.cost.fixed + inner.cost.total() + inner.rows * cost::BUILD,
        streaming: outer.cost.streaming + outer.rows * inner.rows * cost::TEST + rows * EMIT,
        driver: outer.cost.driver,
        build: cost::BUILD,
    }
}
