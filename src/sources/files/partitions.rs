//! Columns whose values are in the names of folders, as Hive lays them out: `day=2024-02-29/`.

use std::sync::Arc;

use itertools::Itertools;
use wholestage_runtime::batch::{Batch, Rows, Shape, Vector};
use wholestage_runtime::workers::Workers;

use super::{DataFile, same_name};
use crate::expr::{Column, Expr};
use crate::functions::{self, CastMode};
use crate::sources::MemoryTable;
use crate::types::{DataType, Field, Result, Settings, Value, error};
use crate::{eval, stats};

pub(super) const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// A row for each file.
#[derive(Debug)]
pub struct Partitions(MemoryTable);

impl Partitions {
    pub fn new(files: &[Arc<DataFile>], keys: &[Field], settings: &Settings) -> Result<Partitions> {
        for file in files {
            let names = file.partition.iter().map(|(key, _)| unescape(key)).collect_vec();
            if !names
                .iter()
                .zip_longest(keys)
                .all(|pair| pair.both().is_some_and(|(name, key)| same_name(name, &key.name)))
            {
                return Err(error!(
                    CONFLICTING_PARTITION_COLUMN_NAMES,
                    "The table is partitioned by ({}), but {} by ({}).",
                    keys.iter().map(|key| &key.name).join(", "),
                    file.path.display(),
                    names.join(", "),
                ));
            }
        }
        let column = |(at, key): (usize, &Field)| {
            let texts = texts(files, at);
            let (values, failure) = parse(&texts, &key.data_type, settings)?;
            failure.map_or(Ok(values), |row| {
                let (path, name, data_type) =
                    (files[row].path.display(), &key.name, &key.data_type);
                Err(error!(INVALID_PARTITION_VALUE, "In {path}, `{name}` is no {data_type}."))
            })
        };
        let batch = Batch::new(keys.iter().enumerate().map(column).try_collect()?, files.len());
        MemoryTable::from_batches(keys.to_vec(), &[batch], &Workers::new(1)?).map(Partitions)
    }

    pub fn shape(&self, key: usize) -> Shape {
        self.0.relation().columns[key].shape.clone()
    }

    /// A value for each file.
    pub fn values(&self, key: usize) -> &Vector {
        &self.0.relation().columns[key].vector
    }

    pub fn repeat(&self, key: usize, file: usize, rows: usize) -> Vector {
        self.values(key).take(&Rows::Selected(&vec![file as u32; rows]))
    }

    pub fn extremes(&self) -> impl Iterator<Item = Option<(Value, Value)>> {
        self.0.relation().columns.iter().map(|column| stats::min_max(&column.vector))
    }

    /// The files in which all of `filters` hold. `keys` are the partition columns that they read.
    pub fn select(&self, keys: &[(usize, Column)], filters: Expr) -> Result<Vec<u32>> {
        let (positions, columns): (Vec<usize>, Vec<Column>) = keys.iter().cloned().unzip();
        eval::select(&filters, &columns, &self.0.relation().batch().project(&positions))
    }
}

/// The partition columns: those `named`, or else those of the first file. One that is not
/// `declared` gets the narrowest type that holds all its values.
pub fn fields(
    files: &[Arc<DataFile>],
    named: &[String],
    declared: &[Field],
    settings: &Settings,
) -> Result<Vec<Field>> {
    let found = files.first().into_iter().flat_map(|file| &file.partition);
    let found = found.map(|(key, _)| unescape(key)).collect_vec();
    let field = |(at, name): (usize, &String)| {
        if let Some(field) = declared.iter().find(|field| same_name(&field.name, name)) {
            return Ok(field.clone());
        }
        let data_type = infer_type(&texts(files, at), settings)?;
        Ok(Field { name: name.as_str().into(), data_type, nullable: true })
    };
    if named.is_empty() { &found } else { named }.iter().enumerate().map(field).collect()
}

fn infer_type(texts: &[Value], settings: &Settings) -> Result<DataType> {
    // A cast accepts more spellings than these, such as `2024-02` for a date.
    let outline = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "0");
    let outlines = texts.iter().filter_map(Value::as_str).map(outline).unique().collect_vec();
    let all = |test: &dyn Fn(&str) -> bool| outlines.iter().all(|outline| test(outline));
    let digits = outlines.iter().map(|outline| outline.matches('0').count()).max();
    let candidates = match digits {
        None => vec![],
        Some(digits) if all(&|o| o.chars().all(|c| "+-0".contains(c)) && o != "0000-00-00") => {
            vec![DataType::Int, DataType::Long, DataType::decimal(digits.clamp(1, 38) as u8, 0)]
        }
        _ if all(&|o| o == "0000-00-00") => vec![DataType::Date],
        _ if all(&|o| o == "0000-00-00" || o.starts_with("0000-00-00 00:00:00")) => {
            vec![DataType::Timestamp]
        }
        _ if all(&|o| o.chars().all(|c| "+-0.eE".contains(c))) => vec![DataType::Double],
        _ => vec![],
    };
    for candidate in candidates {
        if parse(texts, &candidate, settings)?.1.is_none() {
            return Ok(candidate);
        }
    }
    Ok(DataType::String)
}

/// The value of each file's partition column at position `at`.
fn texts(files: &[Arc<DataFile>], at: usize) -> Vec<Value> {
    let text = |file: &Arc<DataFile>| match file.partition.get(at) {
        Some((_, value)) if value != NULL => Value::Bytes(unescape(value).into_bytes().into()),
        _ => Value::Null,
    };
    files.iter().map(text).collect()
}

/// `texts` as `data_type`, and the position of the first that is none.
fn parse(
    texts: &[Value],
    data_type: &DataType,
    settings: &Settings,
) -> Result<(Vector, Option<usize>)> {
    let column = Column::new("text", DataType::String);
    let cast = functions::cast(column.expr(), data_type, CastMode::Try, settings)?;
    let batch = Batch::new(vec![Vector::from_values(&DataType::String, texts)], texts.len());
    let values = eval::evaluate(&cast, &[column], &batch)?;
    let failure = (0..texts.len()).find(|&row| values.is_null(row) && !texts[row].is_null());
    Ok((values, failure))
}

fn unescape(name: &str) -> String {
    percent_encoding::percent_decode_str(name).decode_utf8_lossy().into()
}
