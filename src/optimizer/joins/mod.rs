//! Rules that choose the kinds of joins, and their order.

mod disjunctions;
mod graph;
mod kinds;
mod order;
mod search;

pub use disjunctions::split_disjunctive_join;
pub use kinds::{
    narrow_outer_joins, remove_join_with_one_row, semi_join_to_inner, simplify_single_join,
};
pub use order::reorder_joins;
