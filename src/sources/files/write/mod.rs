//! Writing rows to a table's folder, laid out as Spark lays them out, or to a single file.

mod appender;
mod encoder;
mod parquet;
mod places;
mod stage;
mod text;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use wholestage_runtime::kernels::records::Options;

use self::encoder::Encoder;
use self::places::Placement;
pub use self::stage::{DEFINITION, Stage};
pub use self::writer::Writer;
use super::listing::{extension, local_path};
use super::{FileSource, Format, invalid_option, options};
use crate::expr::Expr;
use crate::types::{Error, Field, Result, Settings, error};

/// Unless an option says otherwise. It keeps the footer of a Parquet file small.
const FILE_ROWS: usize = 1 << 26;

/// What becomes of the files that are there already.
#[derive(Clone, Debug)]
pub enum WriteMode {
    Append,
    /// Those go whose partition columns have these constant values; with none given, all.
    Overwrite(Vec<(String, Expr)>),
}

/// A folder or a file that has been found fit to take some rows. Nothing is written yet.
pub struct Destination {
    path: PathBuf,
    is_folder: bool,
    placement: Placement,
    encoder: Arc<Encoder>,
    file_rows: usize,
    settings: Settings,
}

impl FileSource {
    /// Whether the path names one place, where there is nothing yet.
    pub fn is_vacant(&self) -> bool {
        let is_glob = self.path.contains(['*', '?', '[', '{']);
        !is_glob && local_path(&self.path).is_ok_and(|path| !path.exists())
    }

    pub fn is_folder(&self) -> bool {
        local_path(&self.path).is_ok_and(|path| path.is_dir())
    }

    /// The same, with a path that does not depend on the working directory.
    pub fn anchored(mut self) -> Result<FileSource> {
        let bases = self.options.iter_mut().filter(|(key, _)| key.eq_ignore_ascii_case("basePath"));
        for path in bases.map(|(_, path)| path).chain([&mut self.path]) {
            *path = local_path(path)?.to_string_lossy().into();
        }
        Ok(self)
    }
}

impl Destination {
    /// A table's folder. `source` declares its columns, the partition columns last.
    pub fn new(source: &FileSource, settings: &Settings) -> Result<Destination> {
        let (path, options) = (local_path(&source.path)?, Options(source.options.clone()));
        let (Some(format), Some(fields)) = (source.format, &source.fields) else {
            return Err(Error::not_implemented("Writing to files whose format was detected"));
        };
        options::refuse_unknown(&options, format)?;
        options.only_defaults(&[("basePath", ""), ("pathGlobFilter", ""), ("detect", "false")])?;
        let (stored, keys) = fields.split_at(fields.len() - source.partitioned_by.len());
        let most = options.text("maxRecordsPerFile").map(|text| {
            text.parse().map_err(|_| invalid_option("maxRecordsPerFile", text, "a number"))
        });
        let default = if source.buckets.is_some() { usize::MAX } else { FILE_ROWS };
        Ok(Destination {
            placement: Placement::new(stored, keys, source.buckets.as_ref(), settings)?,
            encoder: Arc::new(Encoder::new(format, stored, &options, settings)?),
            file_rows: most.transpose()?.filter(|&most| most > 0).unwrap_or(default),
            settings: settings.clone(),
            is_folder: true,
            path,
        })
    }

    /// One file, in the format that its extension names, as other programs expect that format.
    pub fn file(path: &Path, fields: &[Field], settings: &Settings) -> Result<Destination> {
        const SHEET: [(&str, &str); 3] =
            [("header", "true"), ("escape", "\""), ("multiLine", "true")];
        let (format, mut options) = match extension(path).as_str() {
            "parquet" => (Format::Parquet, vec![]),
            "csv" => (Format::Csv, SHEET.into()),
            "tsv" => (Format::Csv, [&SHEET[..], &[("sep", "\t")]].concat()),
            "json" | "jsonl" | "ndjson" => (Format::Json, vec![("ignoreNullFields", "false")]),
            _ => {
                return Err(error!(
                    DATA_SOURCE_NOT_FOUND,
                    "The name {} tells no format. End it in .parquet, .csv, .tsv or .jsonl.",
                    path.display()
                ));
            }
        };
        if path.extension().is_some_and(|last| last.eq_ignore_ascii_case("gz")) {
            options.push(("compression", "gzip"));
        }
        if let Some(name) = fields.iter().map(|field| field.name.to_lowercase()).duplicates().next()
        {
            return Err(error!(COLUMN_ALREADY_EXISTS, "A file cannot have two columns `{name}`."));
        }
        if path.exists() && !path.is_file() {
            return Err(stage::failed(path, "it is not a regular file"));
        }
        let options = options::with_options(&Options::default(), &options);
        Ok(Destination {
            path: std::path::absolute(path).map_err(|cause| stage::failed(path, cause))?,
            is_folder: false,
            placement: Placement::new(fields, &[], None, settings)?,
            encoder: Arc::new(Encoder::new(format, fields, &options, settings)?),
            file_rows: usize::MAX,
            settings: settings.clone(),
        })
    }

    /// Readers see nothing of what is written until it is published.
    pub fn writer(&self) -> Result<Writer<'_>> {
        Writer::new(self)
    }

    /// Puts what a writer has finished in place, in one step.
    pub fn publish(&self, stage: Stage, mode: &WriteMode) -> Result<()> {
        match mode {
            WriteMode::Append => stage.append(),
            WriteMode::Overwrite(partition) => {
                let folder = |(name, value): &(String, Expr)| self.placement.folder(name, value);
                let folders: Vec<String> = partition.iter().map(folder).try_collect()?;
                let lies_in =
                    |path: &Path, folder: &String| path.iter().any(|part| part == folder.as_str());
                stage.publish(&|path| !folders.iter().all(|folder| lies_in(path, folder)))
            }
        }
    }
}
