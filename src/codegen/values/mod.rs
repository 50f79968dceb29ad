//! SQL values in registers, and the expressions over them.

mod arithmetic;
mod compare;
mod evaluate;
mod kernel;
mod logic;
mod value;

pub use evaluate::Row;
pub use value::{Data, SqlValue, SqlVar, Text, VectorAt};
