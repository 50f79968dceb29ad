//! SQL types and single values.

mod data_type;
mod fold;
pub mod hash;
mod like;
pub mod nested;
mod order;
mod scalar;
pub mod summary;

pub use data_type::{DataType, DayTimeUnit, Decimal, Field, YearMonthUnit};
pub use fold::{Fold, Merge, Moments};
pub use like::Wildcards;
pub use order::{
    Comparison, Direction, float_from_ordinal, float_ordinal, leading_word, text_ordinal,
};
pub use scalar::{Value, ValueRef};
