//! SQL values in registers, and the expressions over them.

mod arithmetic;
mod compare;
mod evaluate;
mod kernel;
mod logic;
mod value;
mod vector;

pub use evaluate::{Position, Row};
pub use value::{Data, SqlValue, SqlVar, Text};
pub use vector::VectorAt;
