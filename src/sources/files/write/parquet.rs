//! Rows as Parquet's row groups, in the types that Spark writes.

use std::io::{self, Write};
use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::SerializedFileWriter;
use wholestage_runtime::batch::{Rows, Shape, Vector};
use wholestage_runtime::kernels::records::Options;

use super::encoder::Part;
use crate::sources::arrow::{export_array, export_schema};
use crate::sources::files::{Fault, invalid_option};
use crate::sources::spark_schema;
use crate::stats;
use crate::types::{DataType, Field, Result};

pub struct ParquetEncoder {
    /// With the types in which the file holds them.
    fields: Vec<Field>,
    /// With their own types, as Spark notes them in a footer.
    spark_schema: String,
    codec: Compression,
}

impl ParquetEncoder {
    pub fn new(fields: &[Field], options: &Options) -> Result<ParquetEncoder> {
        let name = options.text("compression").unwrap_or("snappy");
        let codec = match name.to_lowercase().as_str() {
            "none" | "uncompressed" => Compression::UNCOMPRESSED,
            "snappy" => Compression::SNAPPY,
            "gzip" => Compression::GZIP(Default::default()),
            "zstd" => Compression::ZSTD(Default::default()),
            _ => return Err(invalid_option("compression", name, "snappy, zstd, gzip or none")),
        };
        Ok(ParquetEncoder {
            spark_schema: spark_schema::to_json(&DataType::Struct(fields.into())).to_string(),
            fields: fields.iter().map(stored_field).collect(),
            codec,
        })
    }

    pub fn create<W: Write + Send>(&self, file: W) -> Result<SerializedFileWriter<W>, Fault> {
        let types = KeyValue::new(spark_schema::PARQUET_KEY.into(), self.spark_schema.clone());
        start(file, &self.fields, self.properties().set_key_value_metadata(Some(vec![types])))
    }

    pub fn row_group(&self, parts: &[Part]) -> Result<Vec<ArrowColumnChunk>, Fault> {
        let column = |(at, field): (usize, &Field)| {
            let pieces = parts.iter().map(|part| part.column(at)).collect_vec();
            let nullable = pieces.iter().any(|piece| piece.nulls.is_some());
            self.leaves(field, &Vector::concat(&Shape::of(&field.data_type, nullable), &pieces))
        };
        self.fields.iter().enumerate().map(column).flatten_ok().collect()
    }

    /// Each column has a writer of its own, so that it can choose its encoding.
    fn leaves(&self, field: &Field, rows: &Vector) -> Result<Vec<ArrowColumnChunk>, Fault> {
        let alone = std::slice::from_ref(field);
        let is_coded = field.data_type.is_nested() || repeats_often(rows);
        let file = start(io::sink(), alone, self.properties().set_dictionary_enabled(is_coded))?;
        let schema = export_schema(alone);
        let leaves = compute_leaves(schema.field(0), &export_array(rows, &field.data_type)?)?;
        let writers =
            ArrowRowGroupWriterFactory::try_new(&file, schema)?.create_column_writers(0)?;
        let chunks = writers.into_iter().zip(&leaves).map(|(mut writer, leaf)| {
            writer.write(leaf)?;
            Ok(writer.close()?)
        });
        chunks.collect()
    }

    fn properties(&self) -> WriterPropertiesBuilder {
        WriterProperties::builder().set_compression(self.codec).set_coerce_types(true)
    }
}

fn start<W: Write + Send>(
    file: W,
    fields: &[Field],
    properties: WriterPropertiesBuilder,
) -> Result<SerializedFileWriter<W>, Fault> {
    let converter = ArrowSchemaConverter::new().with_coerce_types(true);
    let schema = converter.convert(&export_schema(fields))?.root_schema_ptr();
    Ok(SerializedFileWriter::new(file, schema, Arc::new(properties.build()))?)
}

/// Whether a dictionary pays: among a thousand rows drawn from more than about 25,000 values, fewer
/// than one in fifty repeats another.
fn repeats_often(rows: &Vector) -> bool {
    let sample = (0..rows.len() as u32).step_by(rows.len().div_ceil(1024).max(1)).collect_vec();
    let sample = stats::hashes(&rows.take(&Rows::Selected(&sample)));
    let distinct = sample.iter().collect::<HashSet<_>>().len();
    (sample.len() - distinct) * 50 >= sample.len()
}

fn stored_field(field: &Field) -> Field {
    Field { name: field.name.clone(), data_type: stored_type(&field.data_type), nullable: true }
}

/// Parquet has no type for Spark's intervals, which it holds as months or microseconds.
fn stored_type(data_type: &DataType) -> DataType {
    let inner = |data_type: &DataType| Arc::new(stored_type(data_type));
    match data_type {
        DataType::YearMonth(..) => DataType::Int,
        DataType::DayTime(..) => DataType::Long,
        DataType::Array(element) => DataType::Array(inner(element)),
        DataType::Map(key, value) => DataType::Map(inner(key), inner(value)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(stored_field).collect()),
        other => other.clone(),
    }
}
