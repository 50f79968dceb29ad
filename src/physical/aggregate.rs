//! One step of an aggregation.

use super::Distribution;
use super::properties::ascending;
use crate::expr::{AggregateCall, Column, Expr, Named, SortKey};

#[derive(Clone, Debug)]
pub struct AggregateExec {
    pub kind: AggregateKind,
    pub grouping_expressions: Vec<Named>,
    pub aggregate_expressions: Vec<AggregateExpression>,
    /// Index of the first input column that holds a buffer. The calls that merge take their slots
    /// by position from there.
    pub initial_input_buffer_offset: usize,
    /// Over the keys, the buffers and, for calls that end here, their values.
    pub result_expressions: Vec<Named>,
    /// The keys by which the input must be clustered; `None` if any partitioning will do.
    pub required_child_distribution_expressions: Option<Vec<Column>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AggregateKind {
    Hash,
    ObjectHash,
    Sort,
}

#[derive(Clone, Debug)]
pub struct AggregateExpression {
    /// Its `distinct` is only a label: the steps below have removed the repeats.
    pub call: AggregateCall,
    pub mode: AggregateMode,
    /// A column for each of the function's slots. The steps of one call may share them.
    pub buffer: Vec<Column>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AggregateMode {
    /// Rows to buffer.
    Partial,
    /// Buffers to buffer.
    PartialMerge,
    /// Buffers to value.
    Final,
    /// Rows to value.
    Complete,
}

impl AggregateMode {
    /// Whether it takes in rows, and so applies FILTER, or else merges buffers.
    pub fn reads_rows(self) -> bool {
        matches!(self, Self::Partial | Self::Complete)
    }

    pub fn gives_value(self) -> bool {
        matches!(self, Self::Final | Self::Complete)
    }
}

impl AggregateExec {
    pub fn keys(&self) -> impl Iterator<Item = &Expr> {
        self.grouping_expressions.iter().map(|key| &key.expr)
    }

    pub fn key_ordering(&self) -> Vec<SortKey> {
        ascending(self.keys())
    }

    /// Every call's buffer slots, in order.
    pub fn aggregate_buffer_attributes(&self) -> impl Iterator<Item = &Column> {
        self.aggregate_expressions.iter().flat_map(|step| &step.buffer)
    }

    /// What the results refer to: each call's value, or its slots if it does not end here.
    pub fn aggregate_attributes(&self) -> impl Iterator<Item = &Column> {
        self.aggregate_expressions.iter().flat_map(|step| match step.mode.gives_value() {
            true => std::slice::from_ref(&step.call.column),
            false => &step.buffer,
        })
    }

    /// The columns that its results may read, none of which need come from the input.
    pub fn produced_attributes(&self) -> impl Iterator<Item = &Column> {
        let keys = self.grouping_expressions.iter().map(|key| &key.column);
        keys.chain(self.aggregate_attributes()).chain(self.aggregate_buffer_attributes())
    }

    pub fn required_child_distribution(&self) -> Distribution {
        match &self.required_child_distribution_expressions {
            None => Distribution::Unspecified,
            Some(keys) => Distribution::clustered(keys.iter().map(Column::expr).collect()),
        }
    }

    /// The same rows, from input that ascends by the keys.
    pub fn to_sort_aggregate(&self) -> AggregateExec {
        AggregateExec { kind: AggregateKind::Sort, ..self.clone() }
    }
}
