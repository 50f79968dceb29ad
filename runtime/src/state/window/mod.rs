//! Window functions over rows that are already in order. Each takes time linear in the rows.

mod fold;
mod frames;
mod navigate;
mod partitions;
mod rank;
#[cfg(test)]
mod tests;

pub use frames::{Edge, Frames};
pub use partitions::{Boundaries, Partitions};
