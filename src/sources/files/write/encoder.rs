//! Rows as the bytes of a file, in chunks that are encoded independently of each other.

use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use parquet::arrow::arrow_writer::ArrowColumnChunk;
use parquet::file::writer::SerializedFileWriter;
use wholestage_runtime::batch::{Batch, Rows, Vector};
use wholestage_runtime::kernels::nested::contains;
use wholestage_runtime::kernels::records::Options;

use super::appender::Appender;
use super::parquet::ParquetEncoder;
use super::text::TextEncoder;
use crate::sources::files::{Fault, Format};
use crate::types::{DataType, Field, Result, Settings, error};

const ROW_GROUP_ROWS: usize = 1 << 17;
const TEXT_CHUNK_ROWS: usize = 1 << 14;

/// Some rows of a batch, in order. There is at least one.
pub struct Part {
    pub batch: Arc<Batch>,
    pub rows: Vec<u32>,
}

impl Part {
    pub fn column(&self, at: usize) -> Vector {
        let span = self.rows[0] as usize..self.rows[self.rows.len() - 1] as usize + 1;
        let is_whole = span.len() == self.rows.len();
        let rows = if is_whole { Rows::Range(span) } else { Rows::Selected(&self.rows) };
        self.batch.columns[at].take(&rows)
    }
}

pub enum Encoder {
    Parquet(ParquetEncoder),
    Text(Box<TextEncoder>),
}

pub enum Chunk {
    RowGroup(Vec<ArrowColumnChunk>),
    Text(Vec<u8>),
}

/// A file in the making.
pub enum Output {
    Parquet(Box<SerializedFileWriter<Appender>>),
    Text(Appender),
}

impl Encoder {
    pub fn new(
        format: Format,
        fields: &[Field],
        options: &Options,
        settings: &Settings,
    ) -> Result<Encoder> {
        fields.iter().try_for_each(|field| check_type(field, format))?;
        Ok(match format {
            Format::Parquet => Encoder::Parquet(ParquetEncoder::new(fields, options)?),
            _ => Encoder::Text(TextEncoder::new(format, fields, options, settings)?.into()),
        })
    }

    pub fn chunk_rows(&self) -> usize {
        if let Encoder::Parquet(_) = self { ROW_GROUP_ROWS } else { TEXT_CHUNK_ROWS }
    }

    pub fn create(&self, path: PathBuf) -> Result<Output, Fault> {
        let file = Appender::create(path)?;
        match self {
            Encoder::Parquet(parquet) => Ok(Output::Parquet(parquet.create(file)?.into())),
            Encoder::Text(text) => {
                let mut output = Output::Text(file);
                output.append(Chunk::Text(text.header()?))?;
                Ok(output)
            }
        }
    }

    pub fn encode(&self, parts: &[Part]) -> Result<Chunk, Fault> {
        match self {
            Encoder::Parquet(parquet) => parquet.row_group(parts).map(Chunk::RowGroup),
            Encoder::Text(text) => text.lines(parts).map(Chunk::Text),
        }
    }
}

/// The extension of its files.
impl fmt::Display for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Encoder::Parquet(_) => Format::Parquet.fmt(f),
            Encoder::Text(text) => text.fmt(f),
        }
    }
}

impl Output {
    pub fn append(&mut self, chunk: Chunk) -> Result<(), Fault> {
        match (self, chunk) {
            (Output::Parquet(file), Chunk::RowGroup(columns)) => {
                let mut group = file.next_row_group()?;
                columns.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
                group.close()?;
                Ok(file.flush()?)
            }
            (Output::Text(file), Chunk::Text(bytes)) => {
                file.write_all(&bytes)?;
                Ok(file.flush()?)
            }
            _ => unreachable!("one encoder makes both"),
        }
    }

    pub fn close(self) -> Result<(), Fault> {
        let file = match self {
            Output::Parquet(file) => file.into_inner()?,
            Output::Text(file) => file,
        };
        Ok(file.close()?)
    }
}

fn check_type(Field { name, data_type, .. }: &Field, format: Format) -> Result<()> {
    use DataType::*;
    let is_unfit = contains(data_type, |part| match part {
        Struct(fields) => fields.is_empty(),
        _ => matches!(part, Interval),
    });
    if is_unfit
        || (format == Format::Csv && (data_type.is_nested() || matches!(data_type, Binary | Null)))
    {
        return Err(error!(
            UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE,
            "{format} cannot hold `{name}`, which is {data_type}."
        ));
    }
    Ok(())
}
