//! The bodies of scalar functions, by family, in safe Rust.

pub mod arithmetic;
pub mod calendar;
pub mod cast;
pub mod datetime;
pub mod decimal;
pub mod interval;
pub mod like;
pub mod nested;
pub mod parse;
pub mod pattern;
pub mod prepared;
pub mod print;
pub mod records;
pub mod statistics;
pub mod string;
pub mod zone;
