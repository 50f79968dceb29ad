//! All integration tests, in one binary so that a new case costs no link time.

mod layers;
mod planning;
mod sql;
mod support;
mod tpch;
