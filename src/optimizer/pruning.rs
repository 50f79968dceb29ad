//! Drops the columns, and the work, that nothing reads.
//!
//! A column is defined once, so one set serves the whole walk: by the time it reaches an operator from
//! above, the set holds each column of that operator's output that is needed.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::expr::{Column, ColumnId, Expr};
use crate::plan::{Join, JoinKind, Operator, Plan, Scan, SetOperation, SharedId};
use crate::tree::Tree;

/// The columns that the operators visited so far read.
pub struct Needed(HashSet<ColumnId>);

impl Needed {
    pub fn by_query(plan: &Plan) -> Needed {
        Needed(plan.output().iter().map(|column| column.id).collect())
    }

    pub fn add_inputs_of(&mut self, node: &Plan) {
        node.operator().collect_reads(&mut self.0);
        if let Operator::Set { .. } | Operator::Shared { .. } | Operator::Recursive { .. } =
            node.operator()
        {
            node.inputs().iter().for_each(|input| self.add_all(input.output()));
        }
        if let Some(join) = node.as_join().filter(|join| join.lateral) {
            self.0.extend(join.right.free_columns());
        }
    }

    pub fn add_all(&mut self, columns: &[Column]) {
        self.0.extend(columns.iter().map(|column| column.id));
    }

    pub fn has(&self, column: &Column) -> bool {
        self.0.contains(&column.id)
    }

    /// Whether each column is needed; `None` if all are.
    fn mask(&self, columns: &[Column]) -> Option<Vec<bool>> {
        let needed = columns.iter().map(|column| self.has(column));
        needed.clone().contains(&false).then(|| needed.collect())
    }
}

fn kept<T: Clone>(items: &[T], mask: &[bool]) -> Vec<T> {
    items.iter().zip(mask).filter(|(_, keep)| **keep).map(|(item, _)| item.clone()).collect()
}

/// What nothing above reads need not be read or computed.
pub fn prune_columns(plan: &Plan) -> Option<Plan> {
    let mut needed = Needed::by_query(plan);
    plan.transform_down(|node| {
        let pruned =
            std::iter::successors(prune(node, &needed), |node| prune(node, &needed)).last();
        needed.add_inputs_of(pruned.as_ref().unwrap_or(node));
        pruned
    })
}

fn prune(node: &Plan, needed: &Needed) -> Option<Plan> {
    let mask = &needed.mask(node.output())?;
    let kept_of_each = |rows: &[Vec<Expr>]| rows.iter().map(|row| kept(row, mask)).collect();
    let of_calls =
        |count: usize| Some(&mask[mask.len() - count..]).filter(|mask| mask.contains(&false));
    let operator = match node.operator() {
        Operator::Scan(scan) => Operator::Scan(Scan {
            fields: kept(&scan.fields, mask),
            columns: kept(&scan.columns, mask),
            ..scan.clone()
        }),
        Operator::Values { columns, rows } => {
            Operator::Values { columns: kept(columns, mask), rows: kept_of_each(rows) }
        }
        Operator::Expand { columns, projections } => Operator::Expand {
            columns: kept(columns, mask),
            projections: kept_of_each(projections),
        },
        Operator::Project(list) => Operator::Project(kept(list, mask)),
        Operator::Aggregate { keys, .. } if keys.is_empty() && !mask.contains(&true) => {
            return Some(Plan::one_row());
        }
        Operator::Aggregate { keys, calls } => {
            Operator::Aggregate { keys: keys.clone(), calls: kept(calls, of_calls(calls.len())?) }
        }
        Operator::Window { partition, order, calls } => match kept(calls, of_calls(calls.len())?) {
            calls if calls.is_empty() => return Some(node.input().clone()),
            calls => Operator::Window { partition: partition.clone(), order: order.clone(), calls },
        },
        Operator::Set { operation: SetOperation::UnionAll, columns } => {
            let branches =
                node.inputs().iter().map(|branch| branch.select(&kept(branch.output(), mask)));
            return Some(Plan::union_all(kept(columns, mask), branches));
        }
        _ => {
            let join = node.as_join()?;
            let unread = !mask[join.left.output().len()..].contains(&true);
            return (unread && only_adds_columns(join)).then(|| join.left.clone());
        }
    };
    Some(node.with_operator(operator))
}

/// Whether each left row comes out exactly once.
fn only_adds_columns(join: Join) -> bool {
    match join.kind {
        JoinKind::Single | JoinKind::Exists(_) | JoinKind::Any(_) => true,
        JoinKind::Left => join.matches_at_most_once(),
        JoinKind::Inner => {
            join.condition.conjuncts().is_empty() && join.right.has_exactly_one_row()
        }
        _ => false,
    }
}

/// A shared subplan need give only the columns that one of its readers needs.
pub fn prune_shared_columns(plan: &Plan) -> Option<Plan> {
    plan.nodes().find_map(Plan::as_shared)?;
    let mut needed = Needed::by_query(plan);
    plan.nodes().for_each(|node| needed.add_inputs_of(node));
    let mut masks: HashMap<SharedId, Vec<bool>> = HashMap::default();
    for (id, reader) in plan.nodes().filter_map(|node| Some((node.as_shared()?, node))) {
        let mask = masks.entry(id).or_insert_with(|| vec![false; reader.output().len()]);
        mask.iter_mut().zip(reader.output()).for_each(|(keep, column)| *keep |= needed.has(column));
    }
    plan.transform_up(|node| {
        let id = node.as_shared()?;
        let mask = masks.get(&id).filter(|mask| mask.contains(&false))?;
        let input = node.input().select(&kept(node.input().output(), mask));
        Some(input.then(Operator::Shared { id, columns: kept(node.output(), mask) }))
    })
}

/// Operators that hold on to rows are given only the columns that are still needed.
pub fn narrow_inputs(plan: &Plan) -> Option<Plan> {
    let mut needed = Needed::by_query(plan);
    plan.transform_down(|node| {
        needed.add_inputs_of(node);
        let (Operator::Join { .. } | Operator::Sort(_) | Operator::Window { .. }) = node.operator()
        else {
            return None;
        };
        node.map_children(|input| narrowed(input, &needed))
    })
}

fn narrowed(input: &Plan, needed: &Needed) -> Option<Plan> {
    match input.operator() {
        Operator::Hint(_) => input.map_children(|hinted| narrowed(hinted, needed)),
        _ => Some(input.select(&kept(input.output(), &needed.mask(input.output())?))),
    }
}
