//! DISTINCT inside calls. The planner can run one set of distinct arguments, with no FILTER.

use itertools::Itertools;

use super::calls::TwoSteps;
use crate::expr::{AggregateCall, Column, Comparison, Expr, Named};
use crate::plan::{Operator, Plan, SharedId, Substitution};
use crate::tree::rewrite_each;

/// `max(DISTINCT x)` is `max(x)`.
pub fn drop_idle_distinct(plan: &Plan) -> Option<Plan> {
    let (keys, calls) = plan.as_aggregate()?;
    let calls = rewrite_each(calls, |call| {
        (call.distinct && call.function.ignores_duplicates)
            .then(|| AggregateCall { distinct: false, ..call.clone() })
    })?;
    Some(plan.input().aggregate(keys.to_vec(), calls))
}

/// Without keys, each call has one value of its own, so each set of distinct arguments can have its own
/// aggregate over a reader of the input. That groups by fewer and narrower keys than an `Expand` does.
pub fn separate_distinct_calls(plan: &Plan) -> Option<Plan> {
    let (_, calls) = plan.as_aggregate().filter(|(keys, _)| keys.is_empty())?;
    if runs_as_it_is(calls) || !plan.is_self_contained() {
        return None;
    }
    let id = SharedId::fresh();
    let separate = |set: Option<ArgumentSet>| {
        let reader = plan.input().shared(id);
        let renaming = Substitution::renaming(plan.input().output(), reader.output());
        let filter = Expr::all(set.and_then(|(_, filter)| Some(renaming.apply(filter.as_ref()?))));
        let own = calls.iter().filter(|call| argument_set(call) == set).cloned();
        let calls = own
            .map(|call| AggregateCall { filter: call.filter.filter(|_| set.is_none()), ..call })
            .collect();
        reader
            .filter(filter)
            .then(renaming.apply_to_operator(&Operator::Aggregate { keys: Vec::new(), calls }))
    };
    let aggregates = calls.iter().map(argument_set).unique().map(separate);
    Some(aggregates.reduce(|left, right| left.cross_join(right))?.select(plan.output()))
}

/// The arguments of a DISTINCT call, and its FILTER.
type ArgumentSet<'a> = (&'a [Expr], &'a Option<Expr>);

fn argument_set(call: &AggregateCall) -> Option<ArgumentSet<'_>> {
    call.distinct.then_some((&call.args, &call.filter))
}

fn runs_as_it_is(calls: &[AggregateCall]) -> bool {
    matches!(calls.iter().filter_map(argument_set).all_equal_value(), Err(None) | Ok((_, None)))
}

/// Each row is repeated once for each set of distinct arguments, and once for the other calls, with a
/// `gid` that says which. Grouping by the arguments removes their duplicates; a second aggregate then
/// gives each call the rows of its own `gid`.
pub fn expand_distinct_calls(plan: &Plan) -> Option<Plan> {
    let (keys, calls) = plan.as_aggregate()?;
    if runs_as_it_is(calls) {
        return None;
    }
    let (distinct, plain): (Vec<_>, Vec<_>) = calls.iter().partition(|call| call.distinct);
    let sets = calls.iter().filter_map(argument_set).unique().collect_vec();

    let mut copies = Copies::new(sets.len() + usize::from(!plain.is_empty()));
    let key_columns: Vec<Column> =
        keys.iter().map(|key| copies.column(&key.column.name, |_| key.expr.clone())).collect();
    let gid = copies.column("gid", |copy| {
        guarded(Expr::int(copy as i32), sets.get(copy).and_then(|set| set.1.as_ref()))
    });
    let is_copy = |copy: usize| Some(gid.expr().compare(Comparison::Equal, Expr::int(copy as i32)));
    let arguments: Vec<Vec<Expr>> = (sets.iter().enumerate())
        .map(|(copy, (args, filter))| {
            args.iter()
                .map(|arg| copies.only_in(copy, guarded(arg.clone(), filter.as_ref())))
                .collect()
        })
        .collect();
    let grouping = copies.columns.iter().cloned().map(Named::from).collect();

    let mut steps = TwoSteps::of(plain);
    for call in &mut steps.partial {
        call.args = call.args.iter().map(|arg| copies.only_in(sets.len(), arg.clone())).collect();
        call.filter = is_copy(sets.len());
    }
    for call in distinct {
        let copy = sets.iter().position(|set| Some(*set) == argument_set(call))?;
        steps.merging.push(AggregateCall {
            args: arguments[copy].clone(),
            distinct: false,
            filter: is_copy(copy),
            ..call.clone()
        });
    }
    let keys = keys
        .iter()
        .zip(key_columns)
        .map(|(key, held)| Named { column: key.column.clone(), expr: held.expr() });
    let Copies { columns, projections } = copies;
    let expanded = plan.input().then_over_copy(&Operator::Expand { columns, projections });
    let merged =
        expanded.aggregate(grouping, steps.partial).aggregate(keys.collect(), steps.merging);
    Some(merged.extend(steps.values).select(plan.output()))
}

fn guarded(value: Expr, filter: Option<&Expr>) -> Expr {
    let null = Expr::null(value.data_type().clone());
    filter.map_or(value.clone(), |filter| filter.clone().if_else(value, null))
}

/// An `Expand` in the making.
struct Copies {
    columns: Vec<Column>,
    projections: Vec<Vec<Expr>>,
}

impl Copies {
    fn new(count: usize) -> Copies {
        Copies { columns: Vec::new(), projections: vec![Vec::new(); count] }
    }

    fn column(&mut self, name: &str, value: impl Fn(usize) -> Expr) -> Column {
        self.projections.iter_mut().enumerate().for_each(|(copy, row)| row.push(value(copy)));
        let column = Column::new(name, value(0).data_type().clone());
        self.columns.push(column.clone());
        column
    }

    fn only_in(&mut self, own: usize, value: Expr) -> Expr {
        let name = value.as_column().map_or("value", |column| &column.name);
        self.column(name, |copy| {
            if copy == own { value.clone() } else { Expr::null(value.data_type().clone()) }
        })
        .expr()
    }
}
