//! Turns a join on `a.x = b.x OR a.y = b.y`, which would compare all pairs, into hash joins.

use crate::expr::{Column, Expr, Named};
use crate::optimizer::expressions::is_harmless;
use crate::optimizer::local::nulls_for;
use crate::plan::{Join, JoinKind, Plan, SharedId, Substitution};
use crate::types::DataType;

const MOST_CASES: usize = 16;
/// A row's pass through a hash join costs about as much as comparing this many pairs.
const PAIRS_PER_ROW: f64 = 10.0;

/// A pair matches if it meets one of the cases, and comes from the join for the first that it meets.
pub fn split_disjunctive_join(plan: &Plan) -> Option<Plan> {
    let join = plan.as_join().filter(|join| !join.lateral && !has_keys(*join, join.condition))?;
    let conjuncts = join.condition.conjuncts();
    let at = conjuncts.iter().position(|conjunct| {
        let cases = conjunct.disjuncts();
        (2..=MOST_CASES).contains(&cases.len())
            && is_harmless(conjunct)
            && cases.iter().all(|case| has_keys(join, case))
    })?;
    let cases = conjuncts[at].disjuncts();
    let [left, right] = [join.left, join.right].map(Plan::estimated_rows);
    let pays = left * right > (left + right) * cases.len() as f64 * PAIRS_PER_ROW;
    if !pays || !join.condition.is_deterministic() || !plan.is_self_contained() {
        return None;
    }
    let rest = Expr::all([&conjuncts[..at], &conjuncts[at + 1..]].concat());
    let (split, sides) = (Split { cases, rest }, [join.left, join.right].map(Side::new));
    let [left, right] = &sides;
    Some(match join.kind {
        JoinKind::Single | JoinKind::Any(_) => return None,
        JoinKind::Semi => split.rows_of(left, right, true).rename(plan.output()),
        JoinKind::Anti => split.rows_of(left, right, false).rename(plan.output()),
        JoinKind::Exists(mark) => {
            let (marked, matches) = split.marked(left, right);
            let rows = marked.output().iter().map(Column::expr).zip(left.columns.iter().cloned());
            let list = rows.chain([(matches, mark.clone())]);
            marked.project(list.map(|(expr, column)| Named { column, expr }))
        }
        kind => {
            let padded = |kept: &Side, other: &Side, is_left: bool| {
                let rows = split.rows_of(kept, other, false);
                let own = rows.output().iter().cloned().map(Named::from);
                let padding = other.plan.fresh_output();
                let nulls = nulls_for(&padding);
                match is_left {
                    true => rows.project(own.chain(nulls)),
                    false => rows.project(nulls.chain(own)),
                }
            };
            let branches = (0..cases.len())
                .map(|case| split.pairs(left, right, case))
                .chain(kind.keeps_unmatched_left().then(|| padded(left, right, true)))
                .chain(kind.keeps_unmatched_right().then(|| padded(right, left, false)));
            Plan::union_all(plan.output().to_vec(), branches)
        }
    })
}

fn has_keys(join: Join, condition: &Expr) -> bool {
    condition.conjuncts().iter().any(|conjunct| join.equi_key(conjunct).is_some())
}

/// An input of the join, which is now read several times.
struct Side<'a> {
    /// As the condition knows them.
    columns: &'a [Column],
    id: SharedId,
    plan: Plan,
}

impl Side<'_> {
    fn new(input: &Plan) -> Side<'_> {
        Side { columns: input.output(), id: SharedId::fresh(), plan: input.copy() }
    }

    fn reader(&self) -> Plan {
        self.plan.shared(self.id)
    }

    /// `condition`, over a plan that starts with this side's columns.
    fn restate(&self, condition: &Expr, reader: &Plan) -> Expr {
        Substitution::renaming(self.columns, reader.output()).apply(condition)
    }
}

struct Split<'a> {
    cases: &'a [Expr],
    /// What a pair must meet in any case.
    rest: Expr,
}

impl Split<'_> {
    /// Those that meet `case`, and none before it.
    fn pairs(&self, left: &Side, right: &Side, case: usize) -> Plan {
        let unmet = |earlier: &Expr| !earlier.clone().or_else(Expr::boolean(false));
        let own = [self.cases[case].clone(), self.rest.clone()];
        let condition = Expr::all(self.cases[..case].iter().map(unmet).chain(own));
        let (a, b) = (left.reader(), right.reader());
        let condition = right.restate(&left.restate(&condition, &a), &b);
        a.join(b, JoinKind::Inner, condition)
    }

    /// The rows of `kept` with more columns, and the test of those for whether a row has a match.
    fn marked(&self, kept: &Side, other: &Side) -> (Plan, Expr) {
        let (mut plan, mut marks) = (kept.reader(), Vec::new());
        for case in self.cases {
            let (mark, reader) = (Column::new("exists", DataType::Boolean), other.reader());
            let condition = Expr::all([case.clone(), self.rest.clone()]);
            let condition = other.restate(&kept.restate(&condition, &plan), &reader);
            marks.push(mark.expr());
            plan = plan.join(reader, JoinKind::Exists(mark), condition);
        }
        (plan, Expr::any(marks))
    }

    /// Those of `kept` that have a match, or those that have none.
    fn rows_of(&self, kept: &Side, other: &Side, matched: bool) -> Plan {
        let (marked, matches) = self.marked(kept, other);
        let filtered = marked.filter(if matched { matches } else { !matches });
        filtered.select(&marked.output()[..kept.columns.len()])
    }
}
