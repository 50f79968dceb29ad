//! Adds filters that the query implies, so that rows go before they reach a join.

use super::push_down_filters;
use crate::expr::{Column, Expr, ExprKind, Named};
use crate::optimizer::expressions::is_harmless;
use crate::plan::{EquiKey, Join, JoinKind, Operator, Plan};
use crate::tree::{Tree, with_stack};

/// Below this share of NULL keys, testing for them costs more than it saves.
const NULLS_WORTH_TESTING: f64 = 0.1;

/// `(a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)` implies `a.x = 1 OR a.x = 3`, which `a` can test
/// alone. The disjunction stays, since what it implies is weaker.
pub fn derive_filters_from_disjunctions(plan: &Plan) -> Option<Plan> {
    let join =
        plan.as_join().filter(|join| matches!(join.kind, JoinKind::Inner | JoinKind::Semi))?;
    let disjunctions = join.condition.conjuncts().iter().filter(|c| *c.kind() == ExprKind::Or);
    disjunctions.clone().next()?;
    plan.map_children(|side| {
        let tables = joined_tables(side);
        let implied = disjunctions
            .clone()
            .flat_map(|or| tables.iter().filter_map(|table| implied(or, table)));
        filtered(side, implied.collect())
    })
}

fn joined_tables(plan: &Plan) -> Vec<&Plan> {
    match plan.as_join() {
        Some(_) => with_stack(|| plan.inputs().iter().flat_map(joined_tables).collect()),
        None => vec![plan],
    }
}

/// Something that holds of `table`'s columns wherever `condition` is TRUE.
fn implied(condition: &Expr, table: &Plan) -> Option<Expr> {
    let terms = condition.args().iter().map(|term| with_stack(|| implied(term, table)));
    match condition.kind() {
        ExprKind::And => Some(Expr::all(terms.flatten())).filter(|all| all.as_literal().is_none()),
        ExprKind::Or => terms.collect::<Option<Vec<_>>>().map(Expr::any),
        _ => (is_harmless(condition) && table.feeds(condition) && table.covers(condition))
            .then(|| condition.clone()),
    }
}

/// Where `a = b` must hold, a row whose `b` fails a test that every `a` has passed has no match.
pub fn carry_filters_across_keys(plan: &Plan) -> Option<Plan> {
    filter_sides(plan, |key, side, other| {
        let (Some(own), Some(partner)) = (key.left.as_column(), key.right.as_column()) else {
            return Vec::new();
        };
        let (mut tests, passed) = (tests_passed(other, partner, own), tests_passed(side, own, own));
        tests.retain(|test| !passed.contains(test));
        tests
    })
}

/// A row whose key is NULL has no match.
pub fn reject_null_keys(plan: &Plan) -> Option<Plan> {
    filter_sides(plan, |key, side, _| {
        let nulls = key.left.as_column().and_then(|column| measured_nulls(side, column));
        let pays = !key.null_safe && nulls.is_some_and(|nulls| nulls >= NULLS_WORTH_TESTING);
        Vec::from_iter((pays && side.may_be_null(&key.left)).then(|| key.left.is_not_null()))
    })
}

/// The share of NULLs in the table that `column` is read from.
fn measured_nulls(plan: &Plan, column: &Column) -> Option<f64> {
    let source = std::iter::successors(Some(plan), |plan| {
        plan.inputs().iter().find(|i| i.produces(column.id))
    });
    let Operator::Scan(scan) = source.last()?.operator() else { return None };
    let field = scan.fields[scan.columns.iter().position(|scanned| scanned == column)?];
    scan.table.statistics().columns.get(field)?.null_fraction
}

/// Filters each side whose unmatched rows leave no trace. `tests` is given each key, turned so that
/// its left is that side's, then the side and the other side.
fn filter_sides(plan: &Plan, tests: impl Fn(&EquiKey, &Plan, &Plan) -> Vec<Expr>) -> Option<Plan> {
    let join = plan.as_join()?;
    let filter = |join: Join, keeps_unmatched: bool| {
        let keys = if keeps_unmatched { Vec::new() } else { join.equi_keys().0 };
        filtered(join.left, keys.iter().flat_map(|key| tests(key, join.left, join.right)).collect())
    };
    let left = filter(join, join.kind.keeps_unmatched_left());
    let right = filter(join.swapped(), join.kind.keeps_unmatched_right());
    (left.is_some() || right.is_some()).then(|| {
        plan.with_inputs([
            left.unwrap_or_else(|| join.left.clone()),
            right.unwrap_or_else(|| join.right.clone()),
        ])
    })
}

/// The tests go down at once, where the joins on their way can infer from them in turn.
fn filtered(plan: &Plan, tests: Vec<Expr>) -> Option<Plan> {
    let filtered = (!tests.is_empty()).then(|| plan.filter(Expr::all(tests)))?;
    filtered.transform_down(push_down_filters).or(Some(filtered))
}

/// The comparisons with literals that `column` meets in every row of `plan`, restated of `target`.
fn tests_passed(plan: &Plan, column: &Column, target: &Column) -> Vec<Expr> {
    let below = |input: &Plan, column: &Column| with_stack(|| tests_passed(input, column, target));
    let defined_in = |list: &[Named]| {
        let source =
            list.iter().find(|named| named.column == *column).and_then(|n| n.expr.as_column());
        source.map(|source| below(plan.input(), source)).unwrap_or_default()
    };
    match (plan.operator(), plan.as_join()) {
        (Operator::Filter(condition), _) => {
            let own = condition.conjuncts().iter().filter(|c| compares_with_literals(c, column));
            let restated = own.map(|test| test.substitute(|_| Some(target.expr())));
            restated.chain(below(plan.input(), column)).collect()
        }
        (Operator::Project(list) | Operator::Aggregate { keys: list, .. }, _) => defined_in(list),
        (
            Operator::Window { .. }
            | Operator::Sort(_)
            | Operator::Limit { .. }
            | Operator::Hint(_),
            _,
        ) => below(plan.input(), column),
        (_, Some(join)) if matches!(join.kind, JoinKind::Inner | JoinKind::Semi) => {
            let join = if join.left.produces(column.id) { join } else { join.swapped() };
            let key =
                join.equi_keys().0.into_iter().find(|key| key.left.as_column() == Some(column));
            let carried = key.and_then(|key| Some(below(join.right, key.right.as_column()?)));
            [below(join.left, column), carried.unwrap_or_default()].concat()
        }
        (_, Some(join)) if !join.kind.keeps_unmatched_right() && join.left.produces(column.id) => {
            below(join.left, column)
        }
        _ => Vec::new(),
    }
}

fn compares_with_literals(test: &Expr, column: &Column) -> bool {
    let (ExprKind::Compare(_) | ExprKind::In(_), [tested, literals @ ..]) =
        (test.kind(), test.args())
    else {
        return false;
    };
    tested.as_column() == Some(column) && literals.iter().all(|arg| arg.as_literal().is_some())
}
