//! The file formats, and what each must do.

use std::fmt::{self, Debug};
use std::sync::Arc;

use itertools::Itertools;
use wholestage_runtime::batch::Batch;
use wholestage_runtime::workers::Workers;

use super::{DataFile, Options};
use crate::sources::parquet::Parquet;
use crate::sources::{Reader, ScanRequest};
use crate::types::{Error, Field, Result, Settings, Value, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Parquet,
    Csv,
    Json,
}

impl Format {
    /// The format that follows `USING`.
    pub fn named(name: &str) -> Result<Format> {
        match name.to_lowercase().as_str() {
            "parquet" => Ok(Format::Parquet),
            "csv" => Ok(Format::Csv),
            "json" => Ok(Format::Json),
            "avro" | "binaryfile" | "delta" | "hive" | "iceberg" | "jdbc" | "orc" | "text"
            | "xml" => Err(Error::not_implemented(format!("The data source {name}"))),
            _ => Err(error!(
                DATA_SOURCE_NOT_FOUND,
                "No data source is named {name}. There are parquet, csv and json."
            )),
        }
    }

    /// The format that the extensions of `files` name.
    pub(super) fn of_files(files: &[Arc<DataFile>], path: &str) -> Result<Format> {
        let format = |file: &Arc<DataFile>| match file.extension().as_str() {
            "csv" | "tsv" | "txt" => Format::Csv,
            "json" | "jsonl" | "ndjson" => Format::Json,
            _ => Format::Parquet,
        };
        match files.iter().map(format).all_equal_value() {
            Ok(format) => Ok(format),
            Err(None) => Ok(Format::Parquet),
            Err(Some((one, other))) => Err(error!(
                UNABLE_TO_INFER_SCHEMA,
                "{path} has both {one} and {other} files. Choose with a glob such as *.{one}."
            )),
        }
    }

    /// Takes the options that are this format's.
    pub(super) fn configure(
        self,
        options: &mut Options,
        _files: &[Arc<DataFile>],
        _declared: Option<&[Field]>,
        settings: &Settings,
    ) -> Result<Box<dyn FileFormat>> {
        match self {
            Format::Parquet => Ok(Box::new(Parquet::new(options, settings)?)),
            _ => Err(Error::not_implemented(format!("Reading {self}"))),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A format with its options. `fields` are all that the table expects its files to hold.
pub trait FileFormat: Debug + Send + Sync {
    /// The columns of `files`, of which there is at least one.
    fn infer(&self, files: &[Arc<DataFile>], workers: &Workers) -> Result<Vec<Field>>;

    fn sample(&self, files: &[Arc<DataFile>], fields: &[Field]) -> Result<Sample>;

    fn scan(
        &self,
        files: &[Arc<DataFile>],
        fields: &[Field],
        request: &ScanRequest,
    ) -> Result<Box<dyn FileReader>>;
}

pub trait FileReader: Reader {
    /// The position of the file that `morsel` is part of.
    fn file(&self, morsel: usize) -> usize;
}

pub struct Sample {
    /// An estimate for all files.
    pub rows: f64,
    /// A few runs of consecutive rows, each with the position of its file.
    pub windows: Vec<(usize, Batch)>,
    /// The least and greatest value of each field, where the files tell.
    pub extremes: Vec<Option<(Value, Value)>>,
}
