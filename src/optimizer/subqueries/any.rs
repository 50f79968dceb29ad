//! IN, whose result has three values, from joins whose marks have two.

use crate::expr::{Column, Comparison, Expr, ExprKind, Named};
use crate::optimizer::aggregates::count;
use crate::plan::{Join, JoinKind, Operator, Plan, SharedId, Substitution};
use crate::types::DataType;

/// The OR of a condition over the right rows is TRUE if it is TRUE of one, else NULL if it is NULL of
/// one, else FALSE: `matched OR (doubted AND NULL)`.
pub fn replace_any_join(plan: &Plan) -> Option<Plan> {
    let join = plan.as_join()?;
    let JoinKind::Any(mark) = join.kind else { return None };
    if !plan.is_nullable(mark.id) {
        return Some(Join { kind: &JoinKind::Exists(mark.clone()), ..join }.build());
    }
    let mut marker = Marker { join, id: SharedId::fresh(), marked: join.left.clone() };
    let matched = marker.exists(join.condition, Plan::clone);
    let doubted = match operands(join) {
        Some(pairs) if join.right.free_columns().is_empty() => match pairs.as_slice() {
            [(value, candidate)] => marker.doubted_by_counts(value, candidate),
            pairs => marker.doubted_by_rows_with_nulls(pairs),
        },
        // The correlation, if there is one, gives this join its keys.
        _ => marker.exists(&join.condition.is_null(), Plan::clone),
    };
    let expr = Expr::any([matched, Expr::all([doubted, Expr::null(DataType::Boolean)])]);
    let left = join.left.output().iter().cloned().map(Named::from);
    Some(marker.marked.project(left.chain([Named { column: mark.clone(), expr }])))
}

/// If the condition is all equalities, the operand of each that is sought, and the right input's.
fn operands(join: Join<'_>) -> Option<Vec<(&Expr, &Expr)>> {
    let split = |conjunct| {
        let (ExprKind::Compare(Comparison::Equal), [a, b]) =
            (Expr::kind(conjunct), conjunct.args())
        else {
            return None;
        };
        [(a, b), (b, a)]
            .into_iter()
            .find(|(sought, own)| !join.right.feeds(sought) && join.right.covers(own))
    };
    join.condition.conjuncts().iter().map(split).collect()
}

/// Joins the left input to several readers of the right.
struct Marker<'a> {
    join: Join<'a>,
    id: SharedId,
    marked: Plan,
}

impl Marker<'_> {
    /// Joins what `subquery` makes of the right input. Both it and `condition` are written over the
    /// right input's own columns.
    fn attach(
        &mut self,
        kind: JoinKind,
        condition: &Expr,
        subquery: impl Fn(&Plan, &Substitution) -> Plan,
    ) {
        let reader = self.join.right.shared(self.id);
        let renaming = Substitution::renaming(self.join.right.output(), reader.output());
        self.marked =
            self.marked.lateral_join(subquery(&reader, &renaming), kind, renaming.apply(condition));
    }

    fn exists(&mut self, condition: &Expr, subquery: impl Fn(&Plan) -> Plan) -> Expr {
        let mark = Column::new("exists", DataType::Boolean);
        self.attach(JoinKind::Exists(mark.clone()), condition, |reader, _| subquery(reader));
        mark.expr()
    }

    /// `value = candidate` is NULL of some row if there is a row, and a NULL on either side.
    fn doubted_by_counts(&mut self, value: &Expr, candidate: &Expr) -> Expr {
        let calls = vec![count(None), count(Some(candidate.clone()))];
        let (rows, present) = (calls[0].column.expr(), calls[1].column.expr());
        let counts = Operator::Aggregate { keys: Vec::new(), calls };
        self.attach(JoinKind::Inner, &Expr::boolean(true), |reader, renaming| {
            reader.then(renaming.apply_to_operator(&counts))
        });
        let has_null =
            Expr::any([value.is_null(), rows.clone().compare(Comparison::Greater, present)]);
        Expr::all([rows.compare(Comparison::Greater, Expr::long(0)), has_null])
    }

    /// Only a pair with a NULL in it can make the condition NULL, so only the rows that have one are
    /// tried against the whole other side. A key that is TRUE throughout the right input spares the rest.
    fn doubted_by_rows_with_nulls(&mut self, pairs: &[(&Expr, &Expr)]) -> Expr {
        let unknown = self.join.condition.is_null();
        let null_sought = Expr::any(pairs.iter().map(|(sought, _)| sought.is_null()));
        let null_offered = Expr::any(pairs.iter().map(|(_, own)| own.is_null()));
        let always = Expr::boolean(true).named("always");
        let keyed = null_sought.compare(Comparison::Equal, always.column.expr());
        Expr::any([
            self.exists(&Expr::all([null_offered, unknown.clone()]), Plan::clone),
            self.exists(&Expr::all([keyed, unknown]), |reader| reader.extend([always.clone()])),
        ])
    }
}
