//! Which columns determine which, and so which are keys.
//!
//! Rows are thought of as keeping every column that they ever had, plus a number from each leaf.
//! Columns are a key if they determine those numbers, so no join has to multiply out its inputs'
//! keys. NULL counts as a value, as it does in GROUP BY.

use foldhash::HashMap;
use wholestage_runtime::interrupt;

use super::{Join, JoinKind, Operator, Plan, Scan};
use crate::expr::{Column, ColumnId, ColumnSet, Comparison, Expr, ExprKind, Named, WindowFunction};
use crate::tree::with_stack;
use crate::types::DataType;

#[derive(Clone, Debug, Default)]
pub struct Dependencies {
    facts: Vec<Dependency>,
    /// No two rows agree on all of these.
    identity: Vec<ColumnId>,
}

/// Rows that agree on `from` agree on `to`.
#[derive(Clone, Debug)]
struct Dependency {
    from: Vec<ColumnId>,
    to: Vec<ColumnId>,
    /// Whether it still holds after an outer join adds rows of NULLs.
    survives_nulls: bool,
}

impl Plan {
    pub fn dependencies(&self) -> Dependencies {
        Deriver { next_hidden: u64::MAX, shared_depth: 0, visited: 0 }.derive(self)
    }

    /// Whether no two rows agree on all these columns.
    pub fn is_unique_on(&self, columns: impl IntoIterator<Item = ColumnId>) -> bool {
        self.dependencies().is_key(columns)
    }

    pub fn has_exactly_one_row(&self) -> bool {
        *self.derived(|derived| &derived.one_row, Plan::gives_one_row)
    }

    fn gives_one_row(&self) -> bool {
        match self.operator() {
            Operator::Aggregate { keys, .. } => keys.is_empty(),
            Operator::Values { rows, .. } => rows.len() == 1,
            Operator::Join {
                kind: JoinKind::Single | JoinKind::Exists(_) | JoinKind::Any(_),
                ..
            }
            | Operator::Project(_)
            | Operator::Window { .. }
            | Operator::Sort(_)
            | Operator::Shared { .. }
            | Operator::Hint(_) => self.input().has_exactly_one_row(),
            Operator::Join { kind: JoinKind::Inner, condition, .. } => {
                condition.conjuncts().is_empty()
                    && self.inputs().iter().all(Plan::has_exactly_one_row)
            }
            _ => false,
        }
    }
}

impl Join<'_> {
    /// Whether a left row can match at most one right row.
    pub fn matches_at_most_once(&self) -> bool {
        let (keys, _) = self.equi_keys();
        self.right.is_unique_on(keys.iter().filter_map(|key| Some(key.right.as_column()?.id)))
    }
}

impl Dependencies {
    /// `columns`, and all that they determine.
    pub fn closure(&self, columns: impl IntoIterator<Item = ColumnId>) -> ColumnSet {
        let mut known: ColumnSet = columns.into_iter().collect();
        let mut unused: Vec<&Dependency> = self.facts.iter().collect();
        loop {
            let before = unused.len();
            unused.retain(|fact| {
                let applies = fact.from.iter().all(|id| known.contains(id));
                if applies {
                    known.extend(&fact.to);
                }
                !applies
            });
            if unused.len() == before {
                return known;
            }
            // Chains of facts run up the plan and down it.
            unused.reverse();
            interrupt::spend(8 * before);
        }
    }

    pub fn is_key(&self, columns: impl IntoIterator<Item = ColumnId>) -> bool {
        let known = self.closure(columns);
        self.identity.iter().all(|id| known.contains(id))
    }

    fn add(&mut self, from: Vec<ColumnId>, to: Vec<ColumnId>, survives_nulls: bool) {
        self.facts.push(Dependency { from, to, survives_nulls });
    }

    /// Notes that `column` has the value of `expr`.
    fn define(&mut self, column: &Column, expr: &Expr) {
        if let Some(other) = expr.as_column() {
            if other != column {
                self.add(vec![other.id], vec![column.id], true);
                self.add(vec![column.id], vec![other.id], true);
            }
        } else if expr.is_deterministic()
            && expr.nodes().filter_map(Expr::as_column).all(|c| groups_exactly(&c.data_type))
        {
            let survives_nulls = !super::null_sources(expr).is_empty();
            self.add(Vec::from_iter(expr.columns()), vec![column.id], survives_nulls);
        }
    }

    fn define_all(&mut self, list: &[Named]) {
        list.iter().for_each(|named| self.define(&named.column, &named.expr));
    }

    fn assume(&mut self, condition: &Expr) {
        for conjunct in condition.conjuncts() {
            if let (ExprKind::Compare(Comparison::Equal) | ExprKind::NotDistinct, [a, b]) =
                (conjunct.kind(), conjunct.args())
            {
                match (a.as_column(), b.as_column()) {
                    (Some(column), _) => self.define(column, b),
                    (_, Some(column)) => self.define(column, a),
                    _ => {}
                }
            }
        }
    }

    fn padded_with_nulls(mut self) -> Dependencies {
        self.facts.retain(|fact| fact.survives_nulls);
        self
    }

    fn combined(mut self, other: Dependencies) -> Dependencies {
        self.facts.extend(other.facts);
        self.identity.extend(other.identity);
        self
    }
}

/// Whether values that count as equal are the same. Floats, nested ones too, can differ in the sign of zero.
pub fn groups_exactly(data_type: &DataType) -> bool {
    !data_type.is_floating() && !data_type.is_nested()
}

fn ids(columns: &[Column]) -> Vec<ColumnId> {
    columns.iter().map(|column| column.id).collect()
}

struct Deriver {
    next_hidden: u64,
    shared_depth: usize,
    visited: usize,
}

impl Deriver {
    /// Readers of readers multiply, so only so many levels are looked into.
    const MAX_SHARED_DEPTH: usize = 2;
    /// Rules ask at every operator, so that a walk of all of a long chain would take quadratic time.
    const MAX_OPERATORS: usize = 250;

    fn hidden(&mut self) -> ColumnId {
        self.next_hidden -= 1;
        ColumnId(self.next_hidden)
    }

    /// Nothing is known but that rows can be numbered.
    fn opaque(&mut self, plan: &Plan) -> Dependencies {
        let identity = vec![self.hidden()];
        let fact =
            Dependency { from: identity.clone(), to: ids(plan.output()), survives_nulls: true };
        Dependencies { facts: vec![fact], identity }
    }

    fn derive(&mut self, plan: &Plan) -> Dependencies {
        let mut known = with_stack(|| self.of_inputs(plan));
        match plan.operator() {
            Operator::Scan(scan) => add_unique_columns(&mut known, scan),
            Operator::Range(series) => {
                known.add(vec![series.column.id], known.identity.clone(), true)
            }
            Operator::Values { rows, .. } if rows.len() <= 1 => known.identity.clear(),
            Operator::Limit { limit: Some(0 | 1), .. } => known.identity.clear(),
            Operator::Filter(condition) => known.assume(condition),
            Operator::Project(list) => known.define_all(list),
            // Each group is stood for by one of its rows, of which the input's facts still hold.
            Operator::Aggregate { keys, .. } => {
                let key_ids = ids(&plan.output()[..keys.len()]);
                let survives_nulls = key_ids.iter().any(|&id| !plan.is_nullable(id));
                known.define_all(keys);
                known.add(key_ids.clone(), ids(plan.output()), survives_nulls);
                known.identity = key_ids;
            }
            Operator::Window { partition, calls, .. } => {
                let keys: Option<Vec<_>> =
                    partition.iter().map(|e| Some(e.as_column()?.id)).collect();
                let numbering =
                    calls.iter().find(|c| matches!(c.function, WindowFunction::RowNumber));
                if let (Some(mut keys), Some(numbering)) = (keys, numbering) {
                    keys.push(numbering.column.id);
                    known.add(keys, known.identity.clone(), true);
                }
            }
            _ => {}
        }
        known
    }

    fn of_inputs(&mut self, plan: &Plan) -> Dependencies {
        self.visited += 1;
        match (plan.operator(), plan.as_join()) {
            _ if self.visited > Self::MAX_OPERATORS => self.opaque(plan),
            (_, Some(join)) => self.of_join(join),
            (Operator::Shared { columns, .. }, _) if self.shared_depth < Self::MAX_SHARED_DEPTH => {
                self.of_reader(plan.input(), columns)
            }
            (
                Operator::Filter(_)
                | Operator::Project(_)
                | Operator::Aggregate { .. }
                | Operator::Window { .. }
                | Operator::Sort(_)
                | Operator::Limit { .. }
                | Operator::Hint(_),
                _,
            ) => self.derive(plan.input()),
            _ => self.opaque(plan),
        }
    }

    fn of_join(&mut self, join: Join) -> Dependencies {
        let mut left = self.derive(join.left);
        if !join.kind.outputs_right() {
            return left;
        }
        // A lateral input's facts hold only among the rows that it gives for one left row.
        let right = if join.lateral { self.opaque(join.right) } else { self.derive(join.right) };
        match join.kind {
            JoinKind::Inner => {
                let mut both = left.combined(right);
                both.assume(join.condition);
                both
            }
            JoinKind::Left | JoinKind::Single => {
                // Left rows that the condition cannot tell apart have the same matches, or none.
                // A `Single` join that may yet fail is not trusted, lest its columns be dropped and it with them.
                let (keys, _) = join.equi_keys();
                let matched = keys.iter().filter_map(|key| Some(key.right.as_column()?.id));
                let once = right.is_key(matched);
                if once && !join.lateral && join.condition.is_deterministic() {
                    let read = join.condition.columns().into_iter();
                    let from = read.filter(|&id| join.left.produces(id)).collect();
                    left.add(from, ids(join.right.output()), false);
                }
                let mut right = right.padded_with_nulls();
                if once {
                    right.identity.clear();
                }
                left.combined(right)
            }
            JoinKind::Right => left.padded_with_nulls().combined(right),
            _ => {
                let mut both = left.padded_with_nulls().combined(right.padded_with_nulls());
                both.identity.push(self.hidden());
                both
            }
        }
    }

    /// The input's facts under new names, since other readers know it by the same ones.
    fn of_reader(&mut self, input: &Plan, columns: &[Column]) -> Dependencies {
        self.shared_depth += 1;
        let mut known = self.derive(input);
        self.shared_depth -= 1;
        let mut names: HashMap<_, _> = ids(input.output()).into_iter().zip(ids(columns)).collect();
        let in_facts = known.facts.iter_mut().flat_map(|f| f.from.iter_mut().chain(&mut f.to));
        for id in in_facts.chain(&mut known.identity) {
            *id = *names.entry(*id).or_insert_with(|| self.hidden());
        }
        known
    }
}

fn add_unique_columns(known: &mut Dependencies, scan: &Scan) {
    let statistics = scan.table.statistics();
    for (column, &field) in scan.columns.iter().zip(&scan.fields) {
        if statistics.columns.get(field).is_some_and(|facts| facts.unique && facts.never_null) {
            known.add(vec![column.id], known.identity.clone(), true);
        }
    }
}
