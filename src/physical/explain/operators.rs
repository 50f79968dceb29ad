//! What each operator shows of itself.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use crate::expr::{Comparison, Expr, ExprKind};
use crate::physical::{
    AggregateExpression, AggregateMode, BucketUse, BuildSide, Exec, JoinExec, JoinMethod,
    Partitioning, PhysicalPlan, QueryStage, Whereabouts,
};
use crate::plan::Series;
use crate::tree::Tree;

pub(super) fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", items.into_iter().join(", "))
}

/// What follows the operator's name.
pub(super) fn arguments(plan: &PhysicalPlan) -> String {
    let output = || list(plan.output());
    match plan.exec() {
        Exec::Scan { scan, .. } => {
            format!(
                "{} [{}] {}",
                scan.name,
                scan.columns.iter().join(","),
                scan_details(plan.exec()).join(", ")
            )
        }
        Exec::Range(Series { start, end, step, .. }) => format!("({start}, {end}, step={step})"),
        Exec::LocalTable { rows, .. } if rows.is_empty() => format!("<empty>, {}", output()),
        Exec::Filter(condition) => condition.to_string(),
        Exec::Project(items) => list(items),
        Exec::Join(join) => join_arguments(join),
        Exec::Aggregate(aggregate) => format!(
            "{}={}, functions={}",
            if plan.exec().name() == "SortAggregate" { "key" } else { "keys" },
            list(&aggregate.grouping_expressions),
            list(&aggregate.aggregate_expressions),
        ),
        Exec::Expand { projections, .. } => {
            format!("{}, {}", list(projections.iter().map(list)), output())
        }
        Exec::Window { partition, order, calls, rank_limit } => {
            let limit = rank_limit.map(|limit| format!(", rankLimit={limit}")).unwrap_or_default();
            format!("{}, {}, {}{limit}", list(calls), list(partition), list(order))
        }
        Exec::Generate(generator) => {
            format!("{}, {}, {}", generator.rows, generator.outer, list(&generator.columns))
        }
        Exec::Sort { keys, global } => format!("{}, {global}", list(keys)),
        Exec::TopK { keys, limit, offset } => {
            format!("limit={limit}{}, orderBy={}", skipping(*offset), list(keys))
        }
        Exec::Limit { limit, offset } => {
            format!("{}{}", limit.map_or("ALL".into(), |n| n.to_string()), skipping(*offset))
        }
        Exec::Exchange(Partitioning::Broadcast) => String::new(),
        Exec::Exchange(partitioning) => format!("{partitioning}, ENSURE_REQUIREMENTS"),
        Exec::Shared { id, .. } | Exec::Recursive { id, .. } | Exec::PreviousRound { id, .. } => {
            format!("#{}, {}", id.0, output())
        }
        Exec::LocalTable { .. } | Exec::Union(_) | Exec::Custom { .. } => output(),
        Exec::QueryStage(QueryStage { id, rows, whereabouts }) => {
            let spilled =
                if matches!(whereabouts, Whereabouts::Disk { .. }) { ", spilled" } else { "" };
            format!("{}, rowCount={rows}{spilled}", id.0)
        }
        Exec::PlanLater(logical) => logical.label(),
    }
}

fn skipping(offset: u64) -> String {
    if offset == 0 { String::new() } else { format!(", offset={offset}") }
}

fn join_arguments(join: &JoinExec) -> String {
    let keys = [BuildSide::Left, BuildSide::Right].map(|side| join_keys(join, side));
    let keys = keys.iter().filter(|keys| !keys.is_empty()).map(list);
    let built = match join.method {
        JoinMethod::PartitionedHash(side, count) => {
            Some(format!("Build{side:?}, partitions={count}"))
        }
        method => method.build_side().map(|side| format!("Build{side:?}")),
    };
    keys.chain([join.kind.to_string()]).chain(built).chain(join_condition(join)).join(", ")
}

pub(super) fn join_keys(join: &JoinExec, side: BuildSide) -> Vec<String> {
    let keys = join.keys_of(side).into_iter().zip(&join.keys);
    keys.map(
        |(expr, key)| if key.null_safe { format!("nullsafe({expr})") } else { expr.to_string() },
    )
    .collect()
}

pub(super) fn join_condition(join: &JoinExec) -> Option<String> {
    (!join.condition.conjuncts().is_empty()).then(|| join.condition.to_string())
}

/// What a scan reads, each as `Name: value`.
pub(super) fn scan_details(exec: &Exec) -> Vec<String> {
    let Exec::Scan { scan, pushed_filters, buckets } = exec else { return Vec::new() };
    let bucketed = buckets.map(|buckets| match buckets {
        BucketUse::Used => "Bucketed: true",
        BucketUse::Unneeded => "Bucketed: false (disabled by query planner)",
        BucketUse::SwitchedOff => "Bucketed: false (disabled by configuration)",
        BucketUse::ColumnsNotRead => "Bucketed: false (bucket column(s) not read)",
    });
    let selected = scan.table.bucketing().and_then(|bucketing| {
        let selected = bucketing.select(&scan.fields, &scan.columns, pushed_filters)?;
        Some(format!("SelectedBucketsCount: {} out of {}", selected.len(), bucketing.count))
    });
    let filters = format!("PushedFilters: {}", list(pushed_filters.iter().map(source_filter)));
    let fields = scan.columns.iter().map(|column| format!("{}:{}", column.name, column.data_type));
    let schema = format!("ReadSchema: struct<{}>", fields.format(","));
    [bucketed.map(String::from), Some(filters), Some(schema), selected]
        .into_iter()
        .flatten()
        .collect()
}

/// In the form of Spark's data source filters, where it has one.
fn source_filter(filter: &Expr) -> String {
    let apply = |name: &str, show: fn(&Expr) -> String| {
        format!("{name}({})", filter.args().iter().map(show).join(","))
    };
    match filter.kind() {
        ExprKind::Compare(Comparison::Equal) => apply("EqualTo", without_id),
        ExprKind::Compare(Comparison::NotEqual) => format!("Not({})", apply("EqualTo", without_id)),
        ExprKind::Compare(Comparison::Less) => apply("LessThan", without_id),
        ExprKind::Compare(Comparison::LessOrEqual) => apply("LessThanOrEqual", without_id),
        ExprKind::Compare(Comparison::Greater) => apply("GreaterThan", without_id),
        ExprKind::Compare(Comparison::GreaterOrEqual) => apply("GreaterThanOrEqual", without_id),
        ExprKind::NotDistinct => apply("EqualNullSafe", without_id),
        ExprKind::IsNull => apply("IsNull", without_id),
        _ if let Some(value) = filter.as_not_null() => format!("IsNotNull({})", without_id(value)),
        ExprKind::Not => apply("Not", source_filter),
        ExprKind::And => apply("And", source_filter),
        ExprKind::Or => apply("Or", source_filter),
        ExprKind::In(values) => {
            let tested = &filter.args()[0];
            let literal =
                |value: &_| Expr::literal(Clone::clone(value), tested.data_type().clone());
            format!("In({}, [{}])", without_id(tested), values.iter().map(literal).join(","))
        }
        _ => without_id(filter),
    }
}

pub(super) fn without_id(expr: &Expr) -> String {
    expr.as_column().map_or_else(|| expr.to_string(), |column| column.name.to_string())
}

impl Display for AggregateExpression {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut call = self.call.clone();
        call.filter.take_if(|_| !self.mode.reads_rows());
        match self.mode {
            AggregateMode::Partial => write!(f, "partial_{call}"),
            AggregateMode::PartialMerge => write!(f, "merge_{call}"),
            AggregateMode::Final | AggregateMode::Complete => call.fmt(f),
        }
    }
}

impl Display for Partitioning {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("UnknownPartitioning"),
            Self::Single => f.write_str("SinglePartition"),
            Self::Hash(keys, n) => write!(f, "hashpartitioning({}, {n})", keys.iter().join(", ")),
            Self::Range(keys, n) => write!(f, "rangepartitioning({}, {n})", keys.iter().join(", ")),
            Self::Broadcast => f.write_str("BroadcastPartitioning"),
        }
    }
}
