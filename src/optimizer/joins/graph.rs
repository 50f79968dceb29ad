//! A tree of joins as the relations that it joins and the conditions between them.

use itertools::Itertools;

use crate::expr::{Column, Comparison, Expr, ExprKind, Named};
use crate::optimizer::cost;
use crate::plan::{
    ColumnEstimate, Estimate, Join, JoinKind, Operator, Plan, Substitution, key_selectivity,
    selectivity,
};
use crate::tree::with_stack;

/// A set of relations, a bit for each.
pub type Set = u64;

pub fn members(set: Set) -> impl Iterator<Item = usize> + Clone {
    std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

pub fn contains(set: Set, subset: Set) -> bool {
    subset & !set == 0
}

/// Inner joins can be made in any order. So can a semi, anti, left or mark join, which treats each left
/// row by itself, once its left side has the columns that its condition reads.
pub struct Graph {
    /// Largest first.
    pub relations: Vec<Relation>,
    /// Each lists expressions that must all be equal, in the order of their relations.
    pub classes: Vec<Vec<Key>>,
    pub predicates: Vec<Predicate>,
    /// The tree's output, over the relations' columns.
    pub output: Vec<Named>,
}

pub struct Relation {
    pub plan: Plan,
    /// `None` if it is joined by inner joins.
    pub attachment: Option<Attachment>,
    /// Those that a condition links it to.
    pub neighbors: Set,
    /// The cost of copying what one of its rows adds to the output.
    pub payload: f64,
}

impl Relation {
    fn new(plan: &Plan, output: &[Named]) -> Relation {
        let own = output
            .iter()
            .filter_map(|named| named.expr.as_column())
            .filter(|c| plan.produces(c.id));
        let payload = own.map(|column| cost::copy(column, plan.estimate())).sum();
        Relation { plan: plan.clone(), attachment: None, neighbors: 0, payload }
    }
}

/// How a relation is the right side of a join that is not inner.
pub struct Attachment {
    pub kind: JoinKind,
    pub condition: Expr,
    /// What the left side must hold.
    pub requires: Set,
    /// The rows that come out for each left row.
    pub fanout: f64,
    /// The share of pairs that agree on the keys; `None` if there are no keys.
    pub key_selectivity: Option<f64>,
}

pub struct Key {
    pub relation: usize,
    pub expr: Expr,
    pub sorted: bool,
    estimate: ColumnEstimate,
}

pub fn keys_in(class: &[Key], set: Set) -> impl Iterator<Item = &Key> {
    class.iter().filter(move |key| contains(set, 1 << key.relation))
}

pub struct Predicate {
    pub expr: Expr,
    pub reads: Set,
    pub selectivity: f64,
}

/// The parts of a tree, as they are found.
#[derive(Default)]
struct Parts {
    /// Each relation, and the join that attaches it if that is not inner.
    relations: Vec<(Plan, Option<Plan>)>,
    conditions: Vec<Expr>,
    /// Outermost first.
    renamings: Vec<Substitution>,
}

impl Parts {
    /// `room` is how many more relations may come of `plan`.
    fn add(&mut self, plan: &Plan, room: usize) {
        if room < 2 || !is_reorderable(plan) {
            return self.relations.push((plan.clone(), None));
        }
        if let Some(list) = plan.as_project() {
            self.renamings.push(Substitution::of(list));
        }
        let before = self.relations.len();
        with_stack(|| self.add(plan.input(), room + 1 - plan.inputs().len()));
        match plan.as_join() {
            Some(Join { kind: JoinKind::Inner, right, condition, .. }) => {
                with_stack(|| self.add(right, room - (self.relations.len() - before)));
                self.conditions.push(condition.clone());
            }
            Some(join) => self.relations.push((join.right.clone(), Some(plan.clone()))),
            None => self.conditions.extend(plan.as_filter().cloned()),
        }
    }

    fn restate(&self, expr: &Expr) -> Expr {
        self.renamings.iter().fold(expr.clone(), |expr, renaming| renaming.apply(&expr))
    }
}

/// Whether `plan` is a join that can move, or filters or renames the rows of one.
pub fn is_reorderable(plan: &Plan) -> bool {
    let is_part = match plan.operator() {
        Operator::Join { kind, condition, lateral: false } => {
            return condition.is_deterministic()
                && !kind.keeps_unmatched_right()
                && *kind != JoinKind::Single;
        }
        Operator::Filter(condition) => condition.is_deterministic(),
        Operator::Project(list) => {
            list.iter().all(|n| n.expr.as_column().is_some() || n.expr.as_literal().is_some())
        }
        _ => false,
    };
    is_part && with_stack(|| is_reorderable(plan.input()))
}

impl Graph {
    /// Of a tree that is to give `output`. `relation` gives the plan to use for each of its relations.
    pub fn of(plan: &Plan, output: &[Column], mut relation: impl FnMut(&Plan) -> Plan) -> Graph {
        let mut parts = Parts::default();
        parts.add(plan, Set::BITS as usize);
        let mut found =
            parts.relations.iter().map(|(plan, join)| (relation(plan), join)).collect_vec();
        found.sort_by(|(a, _), (b, _)| table_rows(b).total_cmp(&table_rows(a)));
        let restated =
            |column: &Column| Named { column: column.clone(), expr: parts.restate(&column.expr()) };
        let output = output.iter().map(restated).collect_vec();
        let relations = found.iter().map(|(plan, _)| Relation::new(plan, &output)).collect();
        let mut graph = Graph { relations, classes: Vec::new(), predicates: Vec::new(), output };

        for (at, (_, join)) in found.iter().enumerate() {
            if let Some(join) = join {
                graph.attach(at, join, &parts);
            }
        }
        graph.find_requirements();
        let all = Estimate::product(found.iter().map(|(plan, _)| plan.estimate()));
        for condition in &parts.conditions {
            parts
                .restate(condition)
                .conjuncts()
                .iter()
                .for_each(|conjunct| graph.add_conjunct(conjunct, &all));
        }
        for at in 0..graph.classes.len() {
            graph.classes[at].sort_by_key(|key| key.relation);
            graph.link(graph.classes[at].iter().fold(0, |set, key| set | 1 << key.relation));
        }
        graph
    }

    pub fn all(&self) -> Set {
        Set::MAX >> (Set::BITS as usize - self.relations.len())
    }

    /// The relations that supply the columns of `expr`. A mark comes from the relation that it tells of.
    fn read_by(&self, expr: &Expr) -> Set {
        let supplies = |relation: &Relation| match relation.attachment.as_ref().map(|a| &a.kind) {
            Some(JoinKind::Exists(mark)) => expr.columns().contains(&mark.id),
            _ => relation.plan.feeds(expr),
        };
        self.relations.iter().positions(supplies).fold(0, |set, at| set | 1 << at)
    }

    fn link(&mut self, set: Set) {
        members(set).for_each(|at| self.relations[at].neighbors |= set);
    }

    fn attach(&mut self, at: usize, plan: &Plan, parts: &Parts) {
        let Some(join) = plan.as_join() else { return };
        let keys = join.equi_keys().0;
        self.relations[at].attachment = Some(Attachment {
            kind: join.kind.clone(),
            condition: parts.restate(join.condition),
            requires: 0,
            fanout: plan.estimated_rows() / join.left.estimated_rows().max(1.0),
            key_selectivity: (!keys.is_empty()).then(|| join.key_selectivity(&keys)),
        });
    }

    /// Once every mark is known, notes what each attachment reads.
    fn find_requirements(&mut self) {
        for at in 0..self.relations.len() {
            let Some(attachment) = &self.relations[at].attachment else { continue };
            let requires = self.read_by(&attachment.condition) & !(1 << at);
            self.link(requires | 1 << at);
            self.relations[at]
                .attachment
                .iter_mut()
                .for_each(|attachment| attachment.requires = requires);
        }
    }

    fn add_conjunct(&mut self, conjunct: &Expr, all: &Estimate) {
        if let (ExprKind::Compare(Comparison::Equal), [a, b]) = (conjunct.kind(), conjunct.args())
            && let (Some(a), Some(b)) = (self.key(a), self.key(b))
            && a.relation != b.relation
        {
            let merged = [self.take_class(a), self.take_class(b)].into_iter().flatten();
            return self.classes.push(merged.unique_by(|key| key.expr.clone()).collect());
        }
        let reads = self.read_by(conjunct);
        self.link(reads);
        self.predicates.push(Predicate {
            expr: conjunct.clone(),
            reads,
            selectivity: selectivity(conjunct, all),
        });
    }

    /// If `expr` reads just one relation, of those that inner joins join.
    fn key(&self, expr: &Expr) -> Option<Key> {
        let relation = members(self.read_by(expr)).exactly_one().ok()?;
        let Relation { plan, attachment: None, .. } = &self.relations[relation] else {
            return None;
        };
        Some(Key {
            relation,
            expr: expr.clone(),
            sorted: cost::is_sorted(plan, expr),
            estimate: plan.estimate().of(expr),
        })
    }

    fn take_class(&mut self, key: Key) -> Vec<Key> {
        match self
            .classes
            .iter()
            .position(|class| class.iter().any(|member| member.expr == key.expr))
        {
            Some(at) => self.classes.remove(at),
            None => vec![key],
        }
    }

    /// The estimated size of the join of `set`, whatever its order. Each relation is taken to refer to
    /// the largest one with which it shares a key, or to be referred to by it.
    pub fn rows(&self, set: Set) -> f64 {
        let mut references = Vec::new();
        for class in &self.classes {
            let mut keys = keys_in(class, set);
            let Some(largest) = keys.next() else { continue };
            references.extend(
                keys.map(|key| {
                    ((largest.relation, key.relation), (largest.estimate, key.estimate))
                }),
            );
        }
        references.sort_by_key(|(pair, _)| *pair);
        let by_keys = references
            .chunk_by(|a, b| a.0 == b.0)
            .map(|keys| key_selectivity(&keys.iter().map(|k| k.1).collect_vec()));
        let by_predicates =
            self.predicates.iter().filter(|p| contains(set, p.reads)).map(|p| p.selectivity);
        let sizes = members(set).map(|at| match &self.relations[at] {
            Relation { attachment: Some(attachment), .. } => attachment.fanout,
            Relation { plan, .. } => plan.estimated_rows(),
        });
        sizes.interleave(by_keys.chain(by_predicates)).product::<f64>().clamp(1.0, 1e100)
    }
}

/// The size of a relation before its own filters.
fn table_rows(plan: &Plan) -> f64 {
    match plan.operator() {
        Operator::Filter(_) | Operator::Project(_) | Operator::Hint(_) => table_rows(plan.input()),
        _ => plan.estimated_rows(),
    }
}

impl Predicate {
    pub fn is_equality(&self) -> bool {
        matches!(self.expr.kind(), ExprKind::Compare(Comparison::Equal) | ExprKind::NotDistinct)
    }
}
