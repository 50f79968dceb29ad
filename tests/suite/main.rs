//! All integration tests, in one binary so that a new case costs no link time.

mod api;
mod cli;
mod explain;
mod extending;
mod layers;
mod planning;
mod sql;
mod support;
mod tpch;
