//! A query as Spark prints a parsed plan.

use std::fmt;

use itertools::Itertools;

use super::spelling::order;
use super::{
    Expression, GroupBy, Join, JoinConstraint, LateralView, Pivot, Query, QueryKind, Sample,
    Select, Unpivot,
};
use crate::tree::draw_with;

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&draw_with(
            self,
            |query| query.children().collect(),
            |query| label(query.kind()),
        ))
    }
}

fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", items.into_iter().format(", "))
}

fn clause(title: &str, value: Option<impl fmt::Display>) -> String {
    value.map(|value| format!(", {title}{value}")).unwrap_or_default()
}

fn label(kind: &QueryKind) -> String {
    match kind {
        QueryKind::OneRow => "OneRowRelation".to_owned(),
        QueryKind::Table(name) => format!("'UnresolvedRelation {}", list(&name.parts)),
        QueryKind::Values(rows) => {
            format!("'UnresolvedInlineTable {}", list(rows.iter().map(list)))
        }
        QueryKind::Function(call) => format!("'UnresolvedTableValuedFunction {call}"),
        QueryKind::Alias { name, columns } => {
            let name = name.as_deref().unwrap_or("__auto_generated_subquery_name");
            format!("'SubqueryAlias {name}{}", clause("", columns.first().map(|_| list(columns))))
        }
        QueryKind::Join(join) => join_label(join),
        QueryKind::Filter(predicate) => format!("'Filter {predicate}"),
        QueryKind::Select(select) => select_label(select),
        QueryKind::Replace { column, value } => format!("'Replace {column} = {value}"),
        QueryKind::Sort { keys, global } => {
            format!("'Sort [{}], {global}", order(keys, &mut Expression::to_string))
        }
        QueryKind::Limit { limit, offset } => {
            let limit = limit.as_ref().map_or("ALL".to_owned(), Expression::to_string);
            format!("'Limit {limit}{}", clause("offset ", offset.as_ref()))
        }
        QueryKind::Set { operator, all } => {
            format!("'{operator:?}{}", if *all { " All" } else { "" })
        }
        QueryKind::With { recursive, ctes } => {
            let names = list(ctes.iter().map(|cte| cte.name.last()));
            format!("CTE {names}{}", clause("", recursive.then_some("recursive")))
        }
        QueryKind::LateralView(LateralView { generator, outer, alias, columns }) => {
            format!("'Generate {generator}, {outer}, {alias}, {}", list(columns))
        }
        QueryKind::Pivot(Pivot { aggregates, column, values }) => {
            format!("'Pivot {column}, {}, {}", list(values), list(aggregates))
        }
        QueryKind::Unpivot(Unpivot { values, label, sets, .. }) => {
            let sets = list(sets.iter().map(|(columns, _)| list(columns)));
            format!("'Unpivot {sets}, {label}, {}", list(values))
        }
        QueryKind::Sample(Sample { fraction, seed }) => {
            format!("'Sample {fraction}{}", clause("", *seed))
        }
        QueryKind::Hints(hints) => {
            let hints = hints.iter().map(|hint| format!("{} {}", hint.name, list(&hint.args)));
            format!("'UnresolvedHint {}", hints.format(", "))
        }
        QueryKind::Pipe => "'PipeOperator".to_owned(),
    }
}

fn join_label(Join { kind, lateral, constraint }: &Join) -> String {
    let lateral = if *lateral { "Lateral" } else { "" };
    match constraint {
        JoinConstraint::None => format!("'{lateral}Join {kind:?}"),
        JoinConstraint::On(condition) => format!("'{lateral}Join {kind:?}, {condition}"),
        JoinConstraint::Using(columns) => format!("'Join UsingJoin({kind:?}, {})", list(columns)),
        JoinConstraint::Natural => format!("'Join NaturalJoin({kind:?})"),
    }
}

fn select_label(select: &Select) -> String {
    let items = list(&select.items);
    let mut label = match &select.group_by {
        None => format!("'Project {items}"),
        Some(GroupBy { keys, sets }) => {
            let set = |set: &Vec<usize>| list(set.iter().map(|&key| &keys[key]));
            let sets = sets.as_ref().map(|sets| list(sets.iter().map(set)));
            format!("'Aggregate {}, {items}{}", list(keys), clause("grouping sets ", sets))
        }
    };
    label += &clause("having ", select.having.as_ref());
    for (name, over) in &select.windows {
        label += &format!(", window {name} AS {}", over.spell(&mut Expression::to_string));
    }
    label
        + &clause("qualify ", select.qualify.as_ref())
        + &clause("", select.distinct.then_some("distinct"))
}
