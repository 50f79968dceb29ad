//! Parquet. The `parquet` crate reads footers and page headers, and decodes nested columns and rare
//! encodings; flat plain and dictionary columns are decoded here, as late and as narrow as can be.

mod calendar;
mod column;
mod convert;
mod extent;
mod footer;
mod hybrid;
mod pages;
mod plain;
mod row_group;
mod scan;
mod sieve;
mod snappy;
mod source;

use std::sync::Arc;

use itertools::Itertools;
use wholestage_runtime::workers::Workers;

pub use self::footer::Footer;
use self::scan::ParquetReader;
use super::ScanRequest;
use super::files::{DataFile, FileFormat, FileReader, Options, Sample};
use super::merge::merge_fields;
use crate::types::{Field, Result, Settings, error};

#[derive(Clone, Copy, Debug)]
pub struct Parquet {
    /// Whether the columns are those of all files, or else of the first.
    merge_schema: bool,
    use_statistics: bool,
}

impl Parquet {
    pub fn new(options: &mut Options, settings: &Settings) -> Result<Parquet> {
        let merges = options.detect || settings.parquet_merge_schema;
        Ok(Parquet {
            merge_schema: options.flag("mergeSchema")?.unwrap_or(merges),
            use_statistics: options.flag("useStatistics")?.unwrap_or(true),
        })
    }
}

impl FileFormat for Parquet {
    fn infer(&self, files: &[Arc<DataFile>], workers: &Workers) -> Result<Vec<Field>> {
        let files = if self.merge_schema { files } else { &files[..1] };
        let footers = workers.try_map(files, |file| Footer::of(file))?;
        let mut merged = footers[0].fields()?;
        for (file, footer) in files.iter().zip(&footers).skip(1) {
            merged =
                merge_fields(&merged, &footer.fields()?, &convert::wider).map_err(|clash| {
                    let path = file.path.display();
                    error!(
                        CANNOT_MERGE_SCHEMAS,
                        "{path} disagrees with the files before it: {clash}."
                    )
                })?;
        }
        Ok(merged)
    }

    fn sample(&self, files: &[Arc<DataFile>], fields: &[Field]) -> Result<Sample> {
        let (all, workers) = ((0..fields.len()).collect_vec(), Workers::new(1)?);
        ParquetReader::new(*self, files, fields, &ScanRequest::unfiltered(&all, &[], &workers))?
            .sample()
    }

    fn scan(
        &self,
        files: &[Arc<DataFile>],
        fields: &[Field],
        request: &ScanRequest,
    ) -> Result<Box<dyn FileReader>> {
        let mut reader = ParquetReader::new(*self, files, fields, request)?;
        reader.share_dictionaries(request.workers)?;
        Ok(Box::new(reader))
    }
}
