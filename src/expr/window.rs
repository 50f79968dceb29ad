//! Window functions and their frames.

use super::{AggregateCall, Column, Expr};

#[derive(Clone, Debug)]
pub struct WindowCall {
    /// Holds the call's value.
    pub column: Column,
    pub function: WindowFunction,
    pub frame: Frame,
}

#[derive(Clone, Debug)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile(u32),
    /// `lead`, or with a negative offset `lag`.
    Shift {
        value: Expr,
        offset: i64,
        default: Expr,
        ignore_nulls: bool,
    },
    /// `nth_value`, counting from 1.
    Nth {
        value: Expr,
        position: u64,
        ignore_nulls: bool,
    },
    Aggregate(AggregateCall),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub start: FrameBound,
    pub end: FrameBound,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FrameBound {
    Unbounded,
    /// So many rows after the current one; negative for before.
    Rows(i64),
    /// The first or last peer of the current row.
    Peers,
    /// Where the sole sort key reaches this value, an expression of the key's type over the current
    /// row: `2 PRECEDING` over an ascending `k` is `k - 2`.
    Reaching(Expr),
}
