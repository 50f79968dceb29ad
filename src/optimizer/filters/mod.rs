//! Rules that test conditions as early as they can be tested.

mod infer;
mod push_down;
mod through_join;

pub use infer::{carry_filters_across_keys, derive_filters_from_disjunctions, reject_null_keys};
pub use push_down::push_down_filters;
