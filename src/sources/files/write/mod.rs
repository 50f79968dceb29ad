//! Writing a table's rows to its folder, laid out as Spark lays them out.

mod encode;
mod stage;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use wholestage_runtime::batch::{Batch, Rows, Vector};
use wholestage_runtime::kernels::records::Options;
use wholestage_runtime::value::ValueRef;
use wholestage_runtime::workers::{Workers, chunks};

use self::encode::Encoder;
use self::stage::Stage;
use super::listing::local_path;
use super::{Bucketing, FileSource, FileTable, invalid_option, options, partitions};
use crate::eval;
use crate::expr::{Column, Expr};
use crate::functions::{self, CastMode};
use crate::types::{DataType, Error, Field, Result, Settings, error};

/// Larger outputs are cut into files of this many rows, which are written in parallel.
const FILE_ROWS: usize = 1 << 20;

/// What becomes of the files that are there already.
#[derive(Clone, Debug)]
pub enum WriteMode {
    /// There must be none.
    Create,
    Append,
    /// Those go whose partition columns have these constant values; with none given, all.
    Overwrite(Vec<(String, Expr)>),
}

/// A folder that has been found fit to take a table's rows.
pub struct Destination<'a> {
    folder: PathBuf,
    /// Those that the files hold, then those that their folders name.
    fields: &'a [Field],
    stored_fields: usize,
    bucketing: Option<Bucketing>,
    encoder: Encoder,
    file_rows: usize,
    settings: &'a Settings,
}

/// A folder below the table's, and a bucket.
type Place = (String, Option<i128>);

impl FileSource {
    /// The same, with the columns declared that its files now give it.
    pub fn declared(self, settings: &Settings) -> Result<FileSource> {
        let FileTable { fields, stored_fields, .. } = FileTable::open(self.clone(), settings)?;
        let partitioned_by =
            fields[stored_fields..].iter().map(|key| key.name.to_string()).collect();
        Ok(FileSource { fields: Some(fields), partitioned_by, ..self })
    }

    /// Whether the path names one place, where there is nothing yet.
    pub fn is_vacant(&self) -> bool {
        !self.is_glob() && local_path(&self.path).is_ok_and(|path| !path.exists())
    }

    fn is_glob(&self) -> bool {
        self.path.contains(['*', '?', '[', '{'])
    }
}

impl<'a> Destination<'a> {
    /// `source` declares its columns, the partition columns last. Nothing is written yet.
    pub fn new(source: &'a FileSource, settings: &'a Settings) -> Result<Destination<'a>> {
        let (folder, options) = (local_path(&source.path)?, Options(source.options.clone()));
        let is_folder = folder.is_dir() || source.is_vacant();
        let (Some(format), Some(fields), true) = (source.format, &source.fields, is_folder) else {
            return Err(Error::not_implemented(
                "Writing to other than a folder of a declared format",
            ));
        };
        options::refuse_unknown(&options, format)?;
        options.only_defaults(&[("basePath", ""), ("pathGlobFilter", ""), ("detect", "false")])?;
        let (stored, keys) = fields.split_at(fields.len() - source.partitioned_by.len());
        if stored.is_empty() {
            return Err(error!(
                ALL_PARTITION_COLUMNS_NOT_ALLOWED,
                "The files would have no column."
            ));
        }
        if let Some(Field { name, data_type, .. }) =
            keys.iter().find(|key| key.data_type.is_nested() || key.data_type == DataType::Binary)
        {
            return Err(error!(
                INVALID_PARTITION_COLUMN_DATA_TYPE,
                "`{name}` is {data_type}, which names no folder."
            ));
        }
        let bucketing = source.buckets.as_ref().map(|of| Bucketing::new(of, stored)).transpose()?;
        let most = options.text("maxRecordsPerFile").map(|text| {
            text.parse().map_err(|_| invalid_option("maxRecordsPerFile", text, "a number"))
        });
        let default = if bucketing.is_some() { usize::MAX } else { FILE_ROWS };
        let file_rows = most.transpose()?.filter(|&most| most > 0).unwrap_or(default);
        let encoder = Encoder::new(format, stored, &options, settings)?;
        Ok(Destination {
            folder,
            fields,
            stored_fields: stored.len(),
            bucketing,
            encoder,
            file_rows,
            settings,
        })
    }

    /// Readers see the folder as it was until all the rows are there.
    pub fn write(&self, batches: &[Batch], mode: &WriteMode, workers: &Workers) -> Result<()> {
        let mut groups = BTreeMap::<Place, Vec<Batch>>::new();
        for (key, batch) in
            workers.try_map(batches, |batch| self.split(batch))?.into_iter().flatten()
        {
            groups.entry(key).or_default().push(batch);
        }
        // A file with no rows still tells the columns.
        if self.is_flat() && !matches!(mode, WriteMode::Append) {
            groups.entry(Default::default()).or_default();
        }
        let (stage, id) = (Stage::beside(&self.folder)?, fastrand::u128(..));
        let files = groups.iter().flat_map(|(key, batches)| {
            cut(batches, self.file_rows).into_iter().map(move |part| (key, part))
        });
        workers.try_map(files.enumerate(), |(number, ((folder, bucket), batches))| {
            let bucket = bucket.map(|bucket| format!("_{bucket:05}")).unwrap_or_default();
            let name = format!(
                "{folder}part-{number:05}-{id:032x}{bucket}.c000.{}",
                self.encoder.extension()
            );
            stage.add(&name, |file| self.encoder.write(&batches, file))
        })?;
        match mode {
            WriteMode::Create => stage.publish_new(),
            WriteMode::Append => stage.publish(&|_| true),
            WriteMode::Overwrite(partition) => {
                let folders: Vec<String> = partition
                    .iter()
                    .map(|(name, value)| {
                        let key =
                            self.fields.iter().find(|field| super::same_name(&field.name, name));
                        let text = eval::constant(&self.as_text(value.clone())?)?;
                        Ok::<_, Error>(folder_name(
                            key.map_or(name, |key| &key.name),
                            text.as_ref(),
                        ))
                    })
                    .try_collect()?;
                let lies_in =
                    |path: &Path, folder: &String| path.iter().any(|part| part == folder.as_str());
                stage.publish(&|path| !folders.iter().all(|folder| lies_in(path, folder)))
            }
        }
    }

    fn is_flat(&self) -> bool {
        self.stored_fields == self.fields.len() && self.bucketing.is_none()
    }

    fn as_text(&self, value: Expr) -> Result<Expr> {
        functions::cast(value, &DataType::String, CastMode::Explicit, self.settings)
    }

    /// The stored columns of a batch, for each folder and bucket that it has rows for.
    fn split(&self, batch: &Batch) -> Result<Vec<(Place, Batch)>> {
        let stored = batch.project(&(0..self.stored_fields).collect_vec());
        if self.is_flat() {
            return Ok(vec![(Default::default(), stored)]);
        }
        let columns = self
            .fields
            .iter()
            .map(|f| Column::new(f.name.clone(), f.data_type.clone()))
            .collect_vec();
        let evaluate = |expr: Result<Expr>| eval::evaluate(&expr?, &columns, batch);
        let keys = &columns[self.stored_fields..];
        let texts: Vec<Vector> =
            keys.iter().map(|key| evaluate(self.as_text(key.expr()))).try_collect()?;
        let buckets = self.bucketing.as_ref().map(|Bucketing { fields, count }| {
            let hash = functions::call(
                "hash",
                fields.iter().map(|&at| columns[at].expr()).collect(),
                self.settings,
            )?;
            evaluate(functions::call("pmod", vec![hash, Expr::int(*count as i32)], self.settings))
        });
        let buckets = buckets.transpose()?;
        let place = |&row: &u32| {
            let names = keys
                .iter()
                .zip(&texts)
                .map(|(key, text)| folder_name(&key.name, text.get(row as usize)) + "/");
            (names.collect(), buckets.as_ref().map(|buckets| buckets.values.int(row as usize)))
        };
        let groups = (0..batch.len as u32).into_group_map_by(place).into_iter();
        Ok(groups.map(|(place, rows)| (place, stored.take(&Rows::Selected(&rows)))).collect())
    }
}

/// The batches of each file. There is always a first.
fn cut(batches: &[Batch], file_rows: usize) -> Vec<Vec<Batch>> {
    let (mut files, mut written) = (vec![Vec::new()], 0);
    for batch in batches {
        for rows in chunks(0..batch.len, file_rows.min(FILE_ROWS / 16)) {
            if written > 0 && rows.len() > file_rows - written {
                files.push(Vec::new());
                written = 0;
            }
            written += rows.len();
            let last = files.len() - 1;
            files[last].push(batch.take(&Rows::Range(rows)));
        }
    }
    files
}

/// `key=value`, with no character that a path or a glob gives a meaning. As in Spark, the empty
/// string is written as NULL is.
fn folder_name(key: &str, value: ValueRef) -> String {
    let escaped = |text: &str| {
        text.chars().fold(String::new(), |mut name, next| {
            match next.is_ascii_control() || "\"#%'*/:=?\\{[]^".contains(next) {
                true => _ = write!(name, "%{:02X}", next as u32),
                false => name.push(next),
            }
            name
        })
    };
    let value =
        if value.bytes().is_empty() { partitions::NULL.into() } else { escaped(value.str()) };
    format!("{}={value}", escaped(key))
}
