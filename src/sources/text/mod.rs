//! What CSV and JSON share: files of text, cut at line ends and parsed a block at a time.

mod blocks;

use std::fmt::Debug;
use std::ops::ControlFlow;
use std::sync::Arc;

use encoding_rs::Encoding;
use itertools::Itertools;
use wholestage_runtime::batch::{Batch, Rows, Shape};
use wholestage_runtime::kernels::records::Options;
use wholestage_runtime::workers::Workers;

pub use self::blocks::{Block, Framing, Part};
use super::files::{DataFile, FileFormat, FileReader, Sample, invalid_option};
use super::{Consume, Reader, ScanRequest};
use crate::stats::{WINDOW_ROWS, WINDOWS};
use crate::types::{Field, Result};

/// What becomes of a record that does not fit the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    FailFast,
    /// What cannot be read of it is NULL.
    Permissive,
    DropMalformed,
}

impl Mode {
    /// Unlike Spark's, the default loses no data in silence.
    pub fn new(options: &Options) -> Result<Mode> {
        match options.text("mode").unwrap_or("FAILFAST").to_uppercase().as_str() {
            "FAILFAST" => Ok(Mode::FailFast),
            "PERMISSIVE" => Ok(Mode::Permissive),
            "DROPMALFORMED" => Ok(Mode::DropMalformed),
            other => Err(invalid_option("mode", other, "FAILFAST, PERMISSIVE or DROPMALFORMED")),
        }
    }
}

/// A record that cannot be read.
pub struct Malformed {
    /// Where in the block the fault lies.
    pub at: usize,
    pub problem: String,
}

/// What was made of a block, and how many of its bytes that took. An unfinished record at its end
/// comes again in the next.
pub type Parsed<T> = Result<(T, usize), Malformed>;

pub type Parser = Box<dyn Fn(&Block) -> Parsed<Batch> + Send + Sync>;

/// The syntax of a table's records.
pub trait Records: Send + Sync {
    /// Reads those of the table's `fields` that are at `positions`.
    fn parser(self: Arc<Self>, fields: &[Field], positions: &[usize]) -> Result<Parser>;
}

pub struct TextFormat {
    pub framing: Framing,
    pub records: Arc<dyn Records>,
}

impl Framing {
    pub fn new(options: &Options) -> Result<Framing> {
        let named = |label: &str| {
            let encoding = Encoding::for_label(label.as_bytes());
            encoding.ok_or_else(|| invalid_option("encoding", label, "one such as windows-1252"))
        };
        let encoding =
            options.text("encoding").or(options.text("charset")).map(named).transpose()?;
        Ok(Framing {
            encoding: encoding.filter(|&encoding| encoding != encoding_rs::UTF_8),
            multi_line: options.flag("multiLine", false)?,
        })
    }
}

impl Debug for TextFormat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.framing.fmt(f)
    }
}

impl FileFormat for TextFormat {
    fn sample(&self, files: &[Arc<DataFile>], fields: &[Field], _: &Workers) -> Result<Sample> {
        let parse = self.records.clone().parser(fields, &(0..fields.len()).collect_vec())?;
        let parts = self.framing.parts(files)?;
        let (mut windows, mut rows, mut bytes) = (Vec::new(), 0, 0);
        for part in parts.iter().step_by(parts.len().div_ceil(WINDOWS).max(1)) {
            bytes += part.parse(&parse, &mut |batch: Batch| {
                rows += batch.len;
                windows
                    .push((part.number, batch.take(&Rows::Range(0..batch.len.min(WINDOW_ROWS)))));
                ControlFlow::Break(())
            })?;
        }
        let all_bytes: u64 = parts.iter().map(Part::estimated_bytes).sum();
        let rows = rows as f64 * (all_bytes as f64 / bytes.max(1) as f64).max(1.0);
        Ok(Sample { rows: rows.round(), windows, extremes: vec![None; fields.len()] })
    }

    fn scan(
        &self,
        files: &[Arc<DataFile>],
        fields: &[Field],
        request: &ScanRequest,
    ) -> Result<Box<dyn FileReader>> {
        let shape = |&at: &usize| Shape::of(&fields[at].data_type, true);
        Ok(Box::new(TextReader {
            parts: self.framing.parts(files)?,
            parse: self.records.clone().parser(fields, request.fields)?,
            shapes: request.fields.iter().map(shape).collect(),
        }))
    }
}

struct TextReader {
    parts: Vec<Part>,
    parse: Parser,
    shapes: Vec<Shape>,
}

impl Reader for TextReader {
    fn shapes(&self) -> Vec<Shape> {
        self.shapes.clone()
    }

    fn row_limit(&self) -> u64 {
        u64::MAX
    }

    fn morsels(&self) -> usize {
        self.parts.len()
    }

    fn read(&self, morsel: usize, consume: Consume) -> Result<()> {
        let mut pass_on =
            |batch: Batch| if batch.len > 0 { consume(&batch) } else { ControlFlow::Continue(()) };
        self.parts[morsel].parse(&self.parse, &mut pass_on).map(drop)
    }
}

impl FileReader for TextReader {
    fn file(&self, morsel: usize) -> usize {
        self.parts[morsel].number
    }
}
