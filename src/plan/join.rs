//! A join's parts, and its keys.

use super::{JoinKind, Operator, Plan};
use crate::expr::{Comparison, Expr, ExprKind};

#[derive(Clone, Copy, Debug)]
pub struct Join<'a> {
    pub kind: &'a JoinKind,
    pub condition: &'a Expr,
    pub lateral: bool,
    pub left: &'a Plan,
    pub right: &'a Plan,
}

/// An equality between an expression over the left input and one over the right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EquiKey {
    pub left: Expr,
    pub right: Expr,
    /// Whether NULL matches NULL.
    pub null_safe: bool,
}

impl Plan {
    pub fn as_join(&self) -> Option<Join<'_>> {
        match (self.operator(), self.inputs()) {
            (Operator::Join { kind, condition, lateral }, [left, right]) => {
                Some(Join { kind, condition, lateral: *lateral, left, right })
            }
            _ => None,
        }
    }
}

impl Join<'_> {
    pub fn build(self) -> Plan {
        let Join { kind, condition, lateral, left, right } = self;
        let operator = Operator::Join { kind: kind.clone(), condition: condition.clone(), lateral };
        Plan::new(operator, [left.clone(), right.clone()])
    }

    /// With its inputs exchanged, and the same kind.
    pub fn swapped(self) -> Self {
        Join { left: self.right, right: self.left, ..self }
    }

    /// The condition, as keys and what a pair must meet beyond them.
    pub fn equi_keys(&self) -> (Vec<EquiKey>, Expr) {
        let (mut keys, mut rest) = (Vec::new(), Vec::new());
        for conjunct in self.condition.conjuncts() {
            match self.equi_key(conjunct) {
                Some(key) => keys.push(key),
                None => rest.push(conjunct.clone()),
            }
        }
        (keys, Expr::all(rest))
    }

    pub fn equi_key(&self, conjunct: &Expr) -> Option<EquiKey> {
        let null_safe = match conjunct.kind() {
            _ if !conjunct.is_deterministic() => return None,
            ExprKind::Compare(Comparison::Equal) => false,
            ExprKind::NotDistinct => true,
            _ => return None,
        };
        let is_over = |side: &Plan, expr| side.feeds(expr) && side.covers(expr);
        let [a, b] = conjunct.args() else { return None };
        let (left, right) = [(a, b), (b, a)]
            .into_iter()
            .find(|(left, right)| is_over(self.left, left) && is_over(self.right, right))?;
        Some(EquiKey { left: left.clone(), right: right.clone(), null_safe })
    }
}

impl JoinKind {
    /// Whether the result can tell of a left row that has no match.
    pub fn keeps_unmatched_left(&self) -> bool {
        !matches!(self, Self::Inner | Self::Right | Self::Semi)
    }

    /// Whether a right row that has no match comes out, with NULLs for the left.
    pub fn keeps_unmatched_right(&self) -> bool {
        matches!(self, Self::Right | Self::Full)
    }

    /// Whether the right input's columns are part of the output.
    pub fn outputs_right(&self) -> bool {
        !matches!(self, Self::Semi | Self::Anti | Self::Exists(_) | Self::Any(_))
    }
}
