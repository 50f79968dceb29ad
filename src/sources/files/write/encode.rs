//! Rows as the bytes of one file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use wholestage_runtime::batch::Batch;
use wholestage_runtime::kernels::nested::contains;
use wholestage_runtime::kernels::records::Options;
use wholestage_runtime::kernels::records::csv::CsvWriter;
use wholestage_runtime::kernels::records::json::JsonWriter;
use wholestage_runtime::kernels::zone::Zone;
use wholestage_runtime::value::nested::{self, ListWriter};

use crate::sources::arrow::{export_batch, export_schema};
use crate::sources::files::{Fault, Format, invalid_option};
use crate::types::{DataType, Error, Field, Result, Settings, error};

/// Where Spark's defaults would lose spaces and microseconds.
const TEXT_DEFAULTS: [(&str, &str); 4] = [
    ("ignoreLeadingWhiteSpace", "false"),
    ("ignoreTrailingWhiteSpace", "false"),
    ("timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"),
    ("timestampNTZFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"),
];
const ROW_GROUP_ROWS: usize = 1 << 17;

pub struct Encoder {
    fields: Arc<[Field]>,
    encoding: Encoding,
}

enum Encoding {
    Parquet(Compression),
    Csv { writer: CsvWriter, header: bool },
    Json(JsonWriter),
}

impl Encoder {
    pub fn new(
        format: Format,
        fields: &[Field],
        options: &Options,
        settings: &Settings,
    ) -> Result<Encoder> {
        fields.iter().try_for_each(|field| check_type(field, format))?;
        let text_options = || {
            let plain = [("compression", "none"), ("encoding", "UTF-8"), ("charset", "UTF-8")];
            options.only_defaults(&plain)?;
            options.only_defaults(&[("decimalPoint", "."), ("comment", "")])?;
            let defaults = TEXT_DEFAULTS.map(|(name, value)| (name.into(), value.into()));
            Ok::<_, Error>(Options([&defaults, &options.0[..]].concat()))
        };
        let zone = Zone::from(&settings.time_zone);
        let encoding = match format {
            Format::Parquet => {
                Encoding::Parquet(codec(options.text("compression").unwrap_or("snappy"))?)
            }
            Format::Csv => Encoding::Csv {
                writer: CsvWriter::new(&text_options()?, zone)?,
                header: options.flag("header", false)?,
            },
            Format::Json => {
                options.only_defaults(&[("multiLine", "false")])?;
                Encoding::Json(JsonWriter::new(&text_options()?, zone)?)
            }
        };
        Ok(Encoder { fields: fields.into(), encoding })
    }

    pub fn extension(&self) -> &'static str {
        match self.encoding {
            Encoding::Parquet(_) => "parquet",
            Encoding::Csv { .. } => "csv",
            Encoding::Json(_) => "json",
        }
    }

    pub fn write(&self, batches: &[Batch], file: &mut File) -> Result<(), Fault> {
        match &self.encoding {
            Encoding::Parquet(codec) => self.parquet(*codec, batches, file),
            Encoding::Csv { writer, header } => {
                if *header {
                    let names =
                        nested::list(self.fields.iter().map(|field| Some(field.name.as_bytes())));
                    let as_text =
                        |field: &Field| Field { data_type: DataType::String, ..field.clone() };
                    writeln!(
                        file,
                        "{}",
                        writer.line(&names, &self.fields.iter().map(as_text).collect_vec())
                    )?;
                }
                lines(batches, file, |record| writer.line(record, &self.fields))
            }
            Encoding::Json(writer) => {
                let record_type = DataType::Struct(self.fields.clone());
                lines(batches, file, |record| writer.text(record, &record_type))
            }
        }
    }

    fn parquet(&self, codec: Compression, batches: &[Batch], file: &mut File) -> Result<(), Fault> {
        let properties = WriterProperties::builder()
            .set_compression(codec)
            .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
            .set_coerce_types(true);
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        let mut writer =
            ArrowWriter::try_new_with_options(file, export_schema(&self.fields), options)?;
        for batch in batches {
            writer.write(&export_batch(batch, &self.fields)?)?;
        }
        writer.close()?;
        Ok(())
    }
}

/// A line for each row, made from it as a struct.
fn lines(batches: &[Batch], file: &mut File, line: impl Fn(&[u8]) -> String) -> Result<(), Fault> {
    let (mut out, mut record) = (BufWriter::new(file), ListWriter::default());
    for batch in batches {
        for row in 0..batch.len {
            let fill = |record: &mut ListWriter| {
                batch.columns.iter().for_each(|column| record.push_row(column, row))
            };
            writeln!(out, "{}", line(record.rebuild(fill)))?;
        }
    }
    Ok(out.flush()?)
}

fn codec(name: &str) -> Result<Compression> {
    match name.to_lowercase().as_str() {
        "none" | "uncompressed" => Ok(Compression::UNCOMPRESSED),
        "snappy" => Ok(Compression::SNAPPY),
        "gzip" => Ok(Compression::GZIP(Default::default())),
        "zstd" => Ok(Compression::ZSTD(Default::default())),
        _ => Err(invalid_option("compression", name, "snappy, zstd, gzip or none")),
    }
}

fn check_type(Field { name, data_type, .. }: &Field, format: Format) -> Result<()> {
    use DataType::*;
    if format == Format::Parquet
        && contains(data_type, |part| matches!(part, YearMonth(..) | DayTime(..)))
    {
        return Err(Error::not_implemented("Writing an interval to Parquet"));
    }
    let is_unfit = contains(data_type, |part| match part {
        Struct(fields) => fields.is_empty(),
        _ => matches!(part, Null | Interval),
    });
    if is_unfit || (format == Format::Csv && (data_type.is_nested() || *data_type == Binary)) {
        return Err(error!(
            UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE,
            "{format} cannot hold `{name}`, which is {data_type}."
        ));
    }
    Ok(())
}
