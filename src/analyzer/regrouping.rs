//! How expressions over an operator's input become expressions over its output, where the operator
//! computes some of their parts and drops the columns: GROUP BY, DISTINCT, a projection.

use std::hash::BuildHasher;
use std::ops::Deref;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::step::Steps;
use crate::expr::{Column, ColumnId, ColumnSet, Comparison, Expr, ExprKind, Named};
use crate::plan::Plan;
use crate::tree::with_stack;

/// A list of expressions, no two of them equivalent.
#[derive(Default)]
pub(super) struct ExprSet {
    exprs: Vec<Expr>,
    by_leaves: HashMap<u64, Vec<usize>>,
}

pub(super) struct Regrouping {
    /// Expressions over the input, and for each the expression over the output that has its value.
    before: ExprSet,
    after: Vec<Expr>,
    /// The columns of the input that are gone.
    lost: HashMap<ColumnId, Column>,
}

impl ExprSet {
    pub fn position(&self, expr: &Expr) -> Option<usize> {
        let candidates = self.by_leaves.get(&hash_of_leaves(expr))?;
        candidates.iter().copied().find(|&at| equivalent(&self.exprs[at], expr))
    }

    /// The position of an expression, which is added if it is new.
    pub fn insert(&mut self, expr: Expr) -> usize {
        self.position(&expr).unwrap_or_else(|| {
            self.by_leaves.entry(hash_of_leaves(&expr)).or_default().push(self.exprs.len());
            self.exprs.push(expr);
            self.exprs.len() - 1
        })
    }
}

impl Deref for ExprSet {
    type Target = [Expr];

    fn deref(&self) -> &[Expr] {
        &self.exprs
    }
}

impl Regrouping {
    pub fn new(kept: impl IntoIterator<Item = (Expr, Expr)>, input: &Plan, output: &Plan) -> Self {
        let (mut before, mut after) = (ExprSet::default(), Vec::new());
        for (old, new) in kept.into_iter().filter(|(old, new)| old != new) {
            if before.insert(old) == after.len() {
                after.push(new);
            }
        }
        let remaining: ColumnSet = output.output().iter().map(|column| column.id).collect();
        let lost = input.output().iter().filter(|column| !remaining.contains(&column.id));
        Regrouping { before, after, lost: lost.map(|column| (column.id, column.clone())).collect() }
    }

    /// For an operator that computes `list`. Constants are left as they are.
    pub fn of(list: &[Named], input: &Plan, output: &Plan) -> Regrouping {
        let varying = list.iter().filter(|named| !named.expr.is_foldable());
        Regrouping::new(
            varying.map(|named| (named.expr.clone(), named.column.expr())),
            input,
            output,
        )
    }

    /// `None` if nothing changes.
    pub fn rewrite(&self, expr: &Expr) -> Option<Expr> {
        if self.after.is_empty() {
            return None;
        }
        expr.replace(&mut |node| Some(self.after[self.before.position(node)?].clone()))
    }

    /// Rewrites an expression whose `steps` are rewritten already. Fails with a column that it needs
    /// and that is gone.
    pub fn apply(&self, expr: &Expr, steps: &Steps) -> Result<Expr, Column> {
        let expr = self.rewrite(expr).unwrap_or_else(|| expr.clone());
        steps.reads([&expr]).iter().find_map(|id| self.lost.get(id)).cloned().map_or(Ok(expr), Err)
    }
}

/// Equal for equivalent expressions.
fn hash_of_leaves(expr: &Expr) -> u64 {
    let leaves = expr.nodes().filter(|node| node.args().is_empty());
    leaves.map(|leaf| FixedState::default().hash_one(leaf)).fold(0, u64::wrapping_add)
}

/// Equal, or equal if the operands of symmetric operators are exchanged.
fn equivalent(a: &Expr, b: &Expr) -> bool {
    if a == b {
        return true;
    }
    let symmetric = match (a.kind(), b.kind()) {
        (ExprKind::Compare(a), ExprKind::Compare(b)) => *a == Comparison::flipped(*b),
        (ExprKind::Call(a), ExprKind::Call(b)) => a == b && matches!(&*a.name, "+" | "*"),
        (a, b) => a == b && matches!(a, ExprKind::And | ExprKind::Or | ExprKind::NotDistinct),
    };
    let (left, right) = (a.args().iter(), b.args().iter());
    let comparable = a.data_type() == b.data_type() && left.len() == right.len() && left.len() > 0;
    comparable
        && ((symmetric && left.clone().zip(right.clone().rev()).all(|(a, b)| a == b))
            || (a.kind() == b.kind()
                && left.zip(right).all(|(a, b)| with_stack(|| equivalent(a, b)))))
}
