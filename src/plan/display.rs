//! Logical plans as Spark prints them.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::{Generator, JoinKind, Operator, Plan, Series, SetOperation};
use crate::expr::{FrameBound, WindowCall, WindowFunction};
use crate::tree::draw;

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&draw(self))
    }
}

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", items.into_iter().format(", "))
}

impl Display for Operator {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Operator::Scan(scan) => {
                let format = scan.table.scan_name().rsplit(' ').next().unwrap_or_default();
                write!(f, "Relation {}[{}] {format}", scan.name, scan.columns.iter().format(","))
            }
            Operator::Range(Series { start, end, step, .. }) => {
                write!(f, "Range ({start}, {end}, step={step})")
            }
            Operator::Values { columns, rows } => match (columns.len(), rows.len()) {
                (0, 1) => f.write_str("OneRowRelation"),
                (_, 0) => write!(f, "LocalRelation <empty>, {}", list(columns)),
                _ => write!(f, "LocalRelation {}", list(columns)),
            },
            Operator::Filter(condition) => write!(f, "Filter {condition}"),
            Operator::Project(named) => write!(f, "Project {}", list(named)),
            Operator::Join { kind, condition, lateral } => {
                write!(f, "{}Join {kind}", if *lateral { "Lateral" } else { "" })?;
                if condition.conjuncts().is_empty() { Ok(()) } else { write!(f, ", {condition}") }
            }
            Operator::Aggregate { keys, calls } => {
                let calls = calls.iter().map(|call| format!("{call} AS {}", call.column));
                let results = list(keys.iter().map(ToString::to_string).chain(calls));
                write!(f, "Aggregate {}, {results}", list(keys.iter().map(|key| &key.expr)))
            }
            Operator::Expand { columns, projections } => {
                write!(f, "Expand {}, {}", list(projections.iter().map(list)), list(columns))
            }
            Operator::Window { partition, order, calls } => {
                write!(f, "Window {}, {}, {}", list(calls), list(partition), list(order))
            }
            Operator::Generate(Generator { rows, columns, outer }) => {
                write!(f, "Generate {rows}, {outer}, {}", list(columns))
            }
            Operator::Sort(keys) => write!(f, "Sort {}, true", list(keys)),
            Operator::Limit { limit: None, offset } => write!(f, "Offset {offset}"),
            Operator::Limit { limit: Some(limit), offset: 0 } => write!(f, "Limit {limit}"),
            Operator::Limit { limit: Some(limit), offset } => {
                write!(f, "Limit {limit}, offset {offset}")
            }
            Operator::Set { operation, columns } => write!(f, "{operation} {}", list(columns)),
            Operator::Shared { id, columns } => write!(f, "Shared #{}, {}", id.0, list(columns)),
            Operator::Recursive { id, columns, .. } => {
                write!(f, "UnionLoop #{}, {}", id.0, list(columns))
            }
            Operator::PreviousRound { id, columns } => {
                write!(f, "UnionLoopRef #{}, {}", id.0, list(columns))
            }
            Operator::Hint(hint) => write!(f, "ResolvedHint (strategy={})", hint.to_lowercase()),
        }
    }
}

impl Display for JoinKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            JoinKind::Inner => f.write_str("Inner"),
            JoinKind::Left => f.write_str("LeftOuter"),
            JoinKind::Right => f.write_str("RightOuter"),
            JoinKind::Full => f.write_str("FullOuter"),
            JoinKind::Semi => f.write_str("LeftSemi"),
            JoinKind::Anti => f.write_str("LeftAnti"),
            JoinKind::Single => f.write_str("LeftSingle"),
            JoinKind::Exists(mark) => write!(f, "ExistenceJoin({mark})"),
            JoinKind::Any(mark) => write!(f, "AnyJoin({mark})"),
        }
    }
}

impl Display for SetOperation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            SetOperation::UnionAll => "Union",
            SetOperation::Intersect => "Intersect",
            SetOperation::IntersectAll => "Intersect All",
            SetOperation::Except => "Except",
            SetOperation::ExceptAll => "Except All",
        })
    }
}

impl Display for WindowCall {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let nulls = |ignored: &bool| if *ignored { " ignore nulls" } else { "" };
        match &self.function {
            WindowFunction::RowNumber => f.write_str("row_number()"),
            WindowFunction::Rank => f.write_str("rank()"),
            WindowFunction::DenseRank => f.write_str("dense_rank()"),
            WindowFunction::PercentRank => f.write_str("percent_rank()"),
            WindowFunction::CumeDist => f.write_str("cume_dist()"),
            WindowFunction::Ntile(buckets) => write!(f, "ntile({buckets})"),
            WindowFunction::Shift { value, offset, default, ignore_nulls } => {
                let (name, rows) =
                    (if *offset < 0 { "lag" } else { "lead" }, offset.unsigned_abs());
                write!(f, "{name}({value}, {rows}, {default}){}", nulls(ignore_nulls))
            }
            WindowFunction::Nth { value, position, ignore_nulls } => {
                write!(f, "nth_value({value}, {position}){}", nulls(ignore_nulls))
            }
            WindowFunction::Aggregate(call) => call.fmt(f),
        }?;
        let bound = |bound: &FrameBound, side| match bound {
            FrameBound::Unbounded => format!("unbounded {side}"),
            FrameBound::Rows(rows) => format!("row {rows}"),
            FrameBound::Peers => "peers".into(),
            FrameBound::Reaching(value) => value.to_string(),
        };
        let (start, end) =
            (bound(&self.frame.start, "preceding"), bound(&self.frame.end, "following"));
        write!(f, " frame({start}, {end}) AS {}", self.column)
    }
}
