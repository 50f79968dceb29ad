//! The bodies of scalar functions, by family, in safe Rust.

pub mod nested;
