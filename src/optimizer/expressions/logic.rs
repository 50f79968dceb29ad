//! AND, OR and NOT. Each identity here holds in three-valued logic.

use itertools::Itertools;

use super::{is_harmless, is_null_literal, truth};
use crate::expr::{Comparison, Expr, ExprKind};
use crate::plan::{JoinKind, Operator, Plan};
use crate::tree::{rewrite_each, with_stack};

/// Moves NOT inward, drops terms that cannot matter, and factors disjunctions.
pub fn simplify_logic(expr: &Expr) -> Option<Expr> {
    match expr.kind() {
        ExprKind::Not => negation(&expr.args()[0]),
        ExprKind::And => drop_idle_terms(expr, false),
        ExprKind::Or => drop_idle_terms(expr, true).or_else(|| extract_common_factors(expr.args())),
        _ => None,
    }
}

/// `NOT expr` without a NOT at the top. Values are totally ordered, NaN included, so `NOT a < b` is
/// `a >= b`.
fn negation(expr: &Expr) -> Option<Expr> {
    let negated = || {
        expr.args()
            .iter()
            .map(|term| with_stack(|| negation(term)).unwrap_or_else(|| !term.clone()))
    };
    match (expr.kind(), expr.args()) {
        (ExprKind::Not, [inner]) => Some(inner.clone()),
        (ExprKind::Compare(comparison), [a, b]) => {
            Some(a.clone().compare(comparison.negated(), b.clone()))
        }
        (ExprKind::And, _) => Some(Expr::any(negated())),
        (ExprKind::Or, _) => Some(Expr::all(negated())),
        _ => None,
    }
}

/// One `decisive` term settles the whole, and a repeated term says nothing new.
fn drop_idle_terms(connective: &Expr, decisive: bool) -> Option<Expr> {
    let terms = connective.args();
    if terms.iter().any(|term| truth(term) == Some(decisive)) {
        return Some(Expr::boolean(decisive));
    }
    let repeats = connective.is_deterministic() && has_repeats(terms);
    repeats.then(|| connective.with_args(terms.iter().unique().cloned()))
}

fn has_repeats(terms: &[Expr]) -> bool {
    const MOST_WORTH_SCANNING: usize = 16;
    if terms.len() > MOST_WORTH_SCANNING {
        return !terms.iter().all_unique();
    }
    terms.iter().tuple_combinations().any(|(a, b)| a == b)
}

/// `(a AND b) OR (a AND c)` is `a AND (b OR c)`, which can lay bare a join key. The factor now runs
/// first, so it must not be one that others guard: `(x > 0 AND 1 / x < y) OR (x < 0 AND 1 / x < y)`.
fn extract_common_factors(disjuncts: &[Expr]) -> Option<Expr> {
    let (first, others) = disjuncts.split_first()?;
    let is_common = |factor: &&Expr| {
        is_harmless(factor) && others.iter().all(|d| d.conjuncts().contains(factor))
    };
    let common: Vec<Expr> = first.conjuncts().iter().filter(is_common).cloned().collect();
    if common.is_empty() {
        return None;
    }
    let remainder =
        |d: &Expr| Expr::all(d.conjuncts().iter().filter(|c| !common.contains(c)).cloned());
    let rest = Expr::any(disjuncts.iter().map(remainder));
    Some(Expr::all(common.into_iter().chain([rest])))
}

/// A filter or join asks only whether its condition is TRUE, and under AND and OR alone no NULL can
/// turn into TRUE. So there a NULL is as good as FALSE, and `=` as good as `<=>` if a side is never NULL.
pub fn treat_null_as_false(plan: &Plan) -> Option<Plan> {
    match plan.operator() {
        Operator::Join { kind: JoinKind::Any(_), .. } => None,
        Operator::Filter(_) | Operator::Join { .. } => {
            plan.map_expressions(|e| as_predicate(e, plan.inputs()))
        }
        _ => None,
    }
}

fn as_predicate(expr: &Expr, inputs: &[Plan]) -> Option<Expr> {
    let never_null = |side: &Expr| inputs.iter().any(|input| !input.may_be_null(side));
    match (expr.kind(), expr.args()) {
        (ExprKind::And | ExprKind::Or, terms) => Some(
            expr.with_args(with_stack(|| rewrite_each(terms, |term| as_predicate(term, inputs)))?),
        ),
        (ExprKind::NotDistinct, [a, b]) if never_null(a) || never_null(b) => {
            Some(a.clone().compare(Comparison::Equal, b.clone()))
        }
        (ExprKind::Not, [term]) if is_null_literal(term) => Some(Expr::boolean(false)),
        _ => is_null_literal(expr).then(|| Expr::boolean(false)),
    }
}
