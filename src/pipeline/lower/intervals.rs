//! Finds the inequalities by which a join without keys can search its table.

use crate::expr::{Column, Comparison, Expr, ExprKind};

/// A pair can match only if the built row's interval overlaps the probing row's. Each is a low and a
/// high end. The join still tests its whole condition.
pub(super) struct Overlap {
    pub built: [Expr; 2],
    pub probing: [Expr; 2],
}

/// `built` is at most `probing`, or else at least.
struct Inequality<'a> {
    built: &'a Expr,
    probing: &'a Expr,
    at_most: bool,
}

pub(super) fn overlap(condition: &Expr, built: &[Column], probing: &[Column]) -> Option<Overlap> {
    let (mut usable, mut guarded) = (Vec::new(), false);
    for conjunct in condition.conjuncts() {
        // Its sides will be computed for every row, so no other conjunct can keep them from failing.
        let found =
            inequality(conjunct, built, probing).filter(|_| !(guarded && conjunct.may_fail()));
        guarded |= found.is_none();
        usable.extend(found);
    }
    let first = usable.first()?;
    let opposite = usable.iter().filter(|other| other.at_most != first.at_most);
    let second =
        opposite.min_by_key(|other| other.built != first.built && other.probing != first.probing);
    let unbounded = Expr::long(if first.at_most { i64::MIN } else { i64::MAX });
    let (other_built, other_probing) =
        second.map_or((first.built, &unbounded), |second| (second.built, second.probing));
    let mut ends = Overlap {
        built: [first.built.clone(), other_built.clone()],
        probing: [other_probing.clone(), first.probing.clone()],
    };
    if !first.at_most {
        ends.built.reverse();
        ends.probing.reverse();
    }
    Some(ends)
}

fn inequality<'a>(
    conjunct: &'a Expr,
    built: &[Column],
    probing: &[Column],
) -> Option<Inequality<'a>> {
    let (ExprKind::Compare(comparison), [a, b]) = (conjunct.kind(), conjunct.args()) else {
        return None;
    };
    let ascends = match comparison {
        Comparison::Less | Comparison::LessOrEqual => true,
        Comparison::Greater | Comparison::GreaterOrEqual => false,
        Comparison::Equal | Comparison::NotEqual => return None,
    };
    let is_over = |side: &[Column], expr: &Expr| {
        let mut read = expr.nodes().filter_map(Expr::as_column).peekable();
        read.peek().is_some() && read.all(|column| side.contains(column))
    };
    let ways = [(a, b, ascends), (b, a, !ascends)].map(|(built, probing, at_most)| Inequality {
        built,
        probing,
        at_most,
    });
    let fits = |way: &Inequality| is_over(built, way.built) && is_over(probing, way.probing);
    ways.into_iter().find(fits).filter(|_| a.data_type().fits_word() && conjunct.is_deterministic())
}
