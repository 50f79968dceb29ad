//! Turns subqueries into the joins that the engine runs.

mod any;
mod domain;
mod lateral;
mod pull_up;

pub use any::replace_any_join;
pub use lateral::unnest_lateral_joins;

use crate::expr::{Column, Expr, Frame, FrameBound, SortKey, WindowCall, WindowFunction};
use crate::functions::ordering_key;
use crate::plan::{Operator, Plan};
use crate::types::DataType;

/// Whether two lists of columns agree by position, with NULL equal to NULL.
pub fn same_values(left: &[Column], right: &[Column]) -> Expr {
    let same =
        |(a, b): (&Column, &Column)| ordering_key(a.expr()).not_distinct(ordering_key(b.expr()));
    Expr::all(left.iter().zip(right).map(same))
}

/// Adds a column that counts each partition's rows from 1.
pub fn number_rows(input: &Plan, partition: Vec<Expr>, order: Vec<SortKey>) -> (Plan, Column) {
    let column = Column::new("row_number", DataType::Int);
    let frame = Frame { start: FrameBound::Unbounded, end: FrameBound::Rows(0) };
    let calls =
        vec![WindowCall { column: column.clone(), function: WindowFunction::RowNumber, frame }];
    (input.then(Operator::Window { partition, order, calls }), column)
}
