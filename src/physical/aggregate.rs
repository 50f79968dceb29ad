//! One step of an aggregation.

use crate::expr::{AggregateCall, Column, Named};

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
