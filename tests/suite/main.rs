//! All integration tests, in one binary so that a new case costs no link time.

mod api;
mod arrow;
mod buckets;
mod cli;
mod docs;
mod explain;
mod extending;
mod files;
mod language;
mod layers;
mod parquet;
mod planning;
mod rules;
mod sql;
mod support;
mod text_files;
mod tpch;
mod tracking;
