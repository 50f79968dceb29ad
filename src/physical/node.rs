//! The physical operators.

use std::fmt::Debug;
use std::sync::Arc;

use wholestage_runtime::batch::Batch;

use super::AggregateExec;
use crate::expr::{Column, Expr, Named, SortKey, WindowCall};
use crate::plan::{Generator, JoinKind, Plan, Scan, Series, SharedId};
use crate::types::Result;

#[derive(Clone, Debug)]
pub struct PhysicalPlan(Arc<Node>);

#[derive(Debug)]
struct Node {
    exec: Exec,
    inputs: Vec<PhysicalPlan>,
    output: Vec<Column>,
    stage: Option<u32>,
}

/// An operator means what its logical namesake does.
#[derive(Clone, Debug)]
pub enum Exec {
    /// The filters only let the table skip rows: a `Filter` above tests them.
    Scan {
        scan: Scan,
        pushed_filters: Vec<Expr>,
    },
    Range(Series),
    LocalTable {
        columns: Vec<Column>,
        rows: Vec<Vec<Expr>>,
    },
    Filter(Expr),
    Project(Vec<Named>),
    Join(JoinExec),
    Aggregate(AggregateExec),
    Expand {
        columns: Vec<Column>,
        projections: Vec<Vec<Expr>>,
    },
    /// Brings each partition's rows into order by itself. With `rank_limit`, it may drop the rows
    /// whose rank exceeds that.
    Window {
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        calls: Vec<WindowCall>,
        rank_limit: Option<u64>,
    },
    Generate(Generator),
    Sort {
        keys: Vec<SortKey>,
        global: bool,
    },
    /// The first `limit` rows in order, after skipping `offset`.
    TopK {
        keys: Vec<SortKey>,
        limit: u64,
        offset: u64,
    },
    Limit {
        limit: Option<u64>,
        offset: u64,
    },
    Union(Vec<Column>),
    Exchange(Partitioning),
    Shared {
        id: SharedId,
        columns: Vec<Column>,
    },
    Recursive {
        id: SharedId,
        columns: Vec<Column>,
        max_rounds: Option<u64>,
    },
    PreviousRound {
        id: SharedId,
        columns: Vec<Column>,
    },
    /// A host's own operator over one input.
    Custom {
        operator: Arc<dyn BatchOperator>,
        columns: Vec<Column>,
    },
    /// A strategy's placeholder for a subtree that it leaves to the planner.
    PlanLater(Plan),
}

#[derive(Clone, Debug)]
pub struct JoinExec {
    pub method: JoinMethod,
    /// Never `Any`.
    pub kind: JoinKind,
    pub keys: Vec<JoinKey>,
    /// What a pair must meet beyond the keys.
    pub condition: Expr,
}

/// Either side may be built, for any kind of join, except that `Single` builds on the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinMethod {
    BroadcastHash(BuildSide),
    ShuffledHash(BuildSide),
    /// Both inputs ascend by the keys.
    SortMerge,
    NestedLoop(BuildSide),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildSide {
    Left,
    Right,
}

/// Two expressions of one type that must be equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JoinKey {
    pub left: Expr,
    pub right: Expr,
    /// Whether NULL matches NULL.
    pub null_safe: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Partitioning {
    Unknown,
    Single,
    Hash(Vec<Expr>, usize),
    Range(Vec<SortKey>, usize),
    RoundRobin(usize),
    Broadcast,
}

/// Turns each batch into another, on any thread and in any order.
pub trait BatchOperator: Debug + Send + Sync {
    fn name(&self) -> &str;

    /// `batch` has the input's columns, and the result the operator's.
    fn apply(&self, batch: &Batch) -> Result<Batch>;
}

impl PhysicalPlan {
    pub fn new(exec: Exec, inputs: impl IntoIterator<Item = PhysicalPlan>) -> PhysicalPlan {
        let inputs: Vec<PhysicalPlan> = inputs.into_iter().collect();
        let input = || inputs[0].output().iter().cloned();
        let output = match &exec {
            Exec::Scan { scan: Scan { columns, .. }, .. }
            | Exec::LocalTable { columns, .. }
            | Exec::Expand { columns, .. }
            | Exec::Union(columns)
            | Exec::Shared { columns, .. }
            | Exec::Recursive { columns, .. }
            | Exec::PreviousRound { columns, .. }
            | Exec::Custom { columns, .. } => columns.clone(),
            Exec::Range(series) => vec![series.column.clone()],
            Exec::Project(list)
            | Exec::Aggregate(AggregateExec { result_expressions: list, .. }) => {
                list.iter().map(|named| named.column.clone()).collect()
            }
            Exec::Join(join) => join.kind.output(inputs[0].output(), inputs[1].output()),
            Exec::Window { calls, .. } => {
                input().chain(calls.iter().map(|call| call.column.clone())).collect()
            }
            Exec::Generate(generator) => input().chain(generator.columns.clone()).collect(),
            Exec::PlanLater(plan) => plan.output().to_vec(),
            Exec::Filter(_)
            | Exec::Sort { .. }
            | Exec::TopK { .. }
            | Exec::Limit { .. }
            | Exec::Exchange(_) => input().collect(),
        };
        PhysicalPlan(Arc::new(Node { exec, inputs, output, stage: None }))
    }

    pub fn exec(&self) -> &Exec {
        &self.0.exec
    }

    pub fn inputs(&self) -> &[PhysicalPlan] {
        &self.0.inputs
    }

    pub fn output(&self) -> &[Column] {
        &self.0.output
    }

    /// The number of the stage that it is compiled in; `None` if it is interpreted.
    pub fn stage(&self) -> Option<u32> {
        self.0.stage
    }
}
