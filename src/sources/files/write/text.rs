//! Rows as lines of CSV or JSON.
//!
//! Most cells need no quoting or escaping, and are copied here. Any other is left to the writers
//! behind `to_csv` and `to_json`.

use std::fmt;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use itertools::Itertools;
use wholestage_runtime::batch::{Strings, Values, Vector};
use wholestage_runtime::kernels::records::csv::CsvWriter;
use wholestage_runtime::kernels::records::json::JsonWriter;
use wholestage_runtime::kernels::records::{Formats, Options};
use wholestage_runtime::kernels::zone::Zone;
use wholestage_runtime::value::ValueRef;
use wholestage_runtime::value::nested::{List, ListWriter};

use super::encoder::Part;
use crate::sources::csv::Dialect;
use crate::sources::files::{Fault, Format, invalid_option, with_options};
use crate::types::{DataType, Field, Result, Settings};

/// Where Spark's defaults would lose spaces and microseconds.
const DEFAULTS: [(&str, &str); 4] = [
    ("ignoreLeadingWhiteSpace", "false"),
    ("ignoreTrailingWhiteSpace", "false"),
    ("timestampFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"),
    ("timestampNTZFormat", "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"),
];

const LAST_CONTROL: u8 = b' ' - 1;

pub struct TextEncoder {
    fields: Vec<Field>,
    syntax: Syntax,
    formats: Formats,
    special: Special,
    gzip: bool,
}

/// The bytes that keep a cell from being copied as it is.
struct Special {
    up_to: u8,
    markers: [u8; 2],
}

/// A column's values, and their text. That is empty where they need care.
struct Cells {
    values: Vector,
    texts: Strings,
}

enum Syntax {
    Csv {
        writer: CsvWriter,
        dialect: Dialect,
        header: bool,
        null: String,
    },
    /// Each of `keys` is a field's name, with its quotes and its colon.
    Json {
        writer: JsonWriter,
        keys: Vec<String>,
        keeps_nulls: bool,
    },
}

impl TextEncoder {
    pub fn new(
        format: Format,
        fields: &[Field],
        options: &Options,
        settings: &Settings,
    ) -> Result<TextEncoder> {
        options.only_defaults(&[("encoding", "UTF-8"), ("charset", "UTF-8")])?;
        options.only_defaults(&[("decimalPoint", "."), ("comment", "")])?;
        let gzip = match options.text("compression").unwrap_or("none").to_lowercase().as_str() {
            "none" | "uncompressed" => false,
            "gzip" => true,
            other => return Err(invalid_option("compression", other, "gzip or none")),
        };
        let unset = DEFAULTS.into_iter().filter(|(name, _)| options.text(name).is_none());
        let options = &with_options(options, &unset.collect_vec());
        let zone = Zone::from(&settings.time_zone);
        let (syntax, special) = match format {
            Format::Csv => Syntax::csv(options, zone.clone())?,
            _ => Syntax::json(fields, options, zone.clone())?,
        };
        let formats = Formats::for_writing(options, zone)?;
        Ok(TextEncoder { fields: fields.into(), syntax, formats, special, gzip })
    }

    /// What a file starts with.
    pub fn header(&self) -> Result<Vec<u8>, Fault> {
        let mut out = Vec::new();
        if let Syntax::Csv { header: true, .. } = self.syntax {
            let name = |field: &Field| Vector::new(Strings::from_iter([field.name.as_bytes()]));
            let as_text = |field: &Field| Field { data_type: DataType::String, ..field.clone() };
            let names = self.fields.iter().map(|field| self.cells(name(field), &DataType::String));
            let fields = self.fields.iter().map(as_text).collect_vec();
            self.line(&names.collect_vec(), 0, &fields, &mut out)?;
        }
        self.compressed(out)
    }

    pub fn lines(&self, parts: &[Part]) -> Result<Vec<u8>, Fault> {
        let mut out = Vec::new();
        for part in parts {
            let cells =
                |(at, field): (usize, &Field)| self.cells(part.column(at), &field.data_type);
            let columns = self.fields.iter().enumerate().map(cells).collect_vec();
            for row in 0..part.rows.len() {
                self.line(&columns, row, &self.fields, &mut out)?;
            }
        }
        self.compressed(out)
    }

    fn cells(&self, values: Vector, data_type: &DataType) -> Cells {
        let values = values.decoded();
        let texts = match &values.values {
            Values::Strings(texts) if *data_type == DataType::String => Strings::clone(texts),
            _ => self.printed(&values, data_type),
        };
        if values.nulls.is_none() && !self.special.is_in(texts.joined()) {
            return Cells { values, texts };
        }
        let plain = |(row, text)| match values.is_null(row) || self.special.is_in(text) {
            true => &[][..],
            false => text,
        };
        Cells { texts: texts.iter().enumerate().map(plain).collect(), values }
    }

    fn printed(&self, values: &Vector, data_type: &DataType) -> Strings {
        let mut text = String::with_capacity(16 * values.len());
        let ends = (0..values.len()).map(|row| {
            match values.get(row) {
                ValueRef::Null | ValueRef::Bytes(_) => {}
                ValueRef::Float(float) if !float.is_finite() => {}
                value => self.formats.write(value, data_type, &mut text),
            }
            text.len() as i64
        });
        let offsets = [0].into_iter().chain(ends).collect_vec();
        Strings::new(offsets.into(), text.into_bytes().into())
    }

    /// Members of gzip, end to end, make one file.
    fn compressed(&self, text: Vec<u8>) -> Result<Vec<u8>, Fault> {
        if !self.gzip {
            return Ok(text);
        }
        let mut member = GzEncoder::new(Vec::new(), Compression::default());
        member.write_all(&text)?;
        Ok(member.finish()?)
    }

    fn line(
        &self,
        columns: &[Cells],
        row: usize,
        fields: &[Field],
        out: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        let (start, cells) = (out.len(), fields.iter().zip(columns).enumerate());
        match &self.syntax {
            Syntax::Csv { writer, dialect, null, .. } => {
                for (at, (field, Cells { values, texts })) in cells {
                    if at > 0 {
                        dialect.separator.bytes().for_each(|byte| out.push(byte));
                    }
                    match texts.get(row) {
                        [] if values.is_null(row) && null.is_empty() => {}
                        [] => {
                            out.extend(csv_cell(writer, dialect, values.get(row), field)?.bytes())
                        }
                        text => out.extend_from_slice(text),
                    }
                }
                protect_blank_line(dialect, start, out);
            }
            Syntax::Json { writer, keys, keeps_nulls } => {
                out.push(b'{');
                for (at, (field, cells)) in cells {
                    if *keeps_nulls || !cells.values.is_null(row) {
                        out.extend((out.len() > start + 1).then_some(b','));
                        out.extend_from_slice(keys[at].as_bytes());
                        json_value(writer, cells, row, &field.data_type, out);
                    }
                }
                out.push(b'}');
            }
        }
        out.push(b'\n');
        Ok(())
    }
}

impl Special {
    fn is_in(&self, text: &[u8]) -> bool {
        let Special { up_to, markers: [a, b] } = *self;
        text.iter().fold(false, |any, &byte| any | (byte <= up_to) | (byte == a) | (byte == b))
    }
}

/// The extension of its files.
impl fmt::Display for TextEncoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format = if let Syntax::Csv { .. } = self.syntax { Format::Csv } else { Format::Json };
        write!(f, "{format}{}", if self.gzip { ".gz" } else { "" })
    }
}

impl Syntax {
    fn csv(options: &Options, zone: Zone) -> Result<(Syntax, Special)> {
        let (dialect, quotes_all) = (Dialect::new(options)?, options.flag("quoteAll", false)?);
        let up_to = match dialect.trims_start || dialect.trims_end {
            _ if quotes_all => u8::MAX,
            true => b' ',
            false => LAST_CONTROL,
        };
        let markers =
            [dialect.separator.bytes().next(), dialect.quote].map(Option::unwrap_or_default);
        let special = Special { up_to, markers };
        let null = options.text("nullValue").unwrap_or_default().into();
        let (writer, header) = (CsvWriter::new(options, zone)?, options.flag("header", false)?);
        Ok((Syntax::Csv { writer, dialect, header, null }, special))
    }

    fn json(fields: &[Field], options: &Options, zone: Zone) -> Result<(Syntax, Special)> {
        options.only_defaults(&[("multiLine", "false")])?;
        let writer = JsonWriter::new(options, zone)?;
        let key = |field: &Field| writer.text(field.name.as_bytes(), &DataType::String) + ":";
        let keys = fields.iter().map(key).collect();
        let special = Special { up_to: LAST_CONTROL, markers: *b"\"\\" };
        let keeps_nulls = !options.flag("ignoreNullFields", true)?;
        Ok((Syntax::Json { writer, keys, keeps_nulls }, special))
    }
}

/// A list of one value.
fn alone(value: ValueRef) -> Vec<u8> {
    ListWriter::build(|list| list.push_ref(value))
}

#[inline]
fn json_value(
    writer: &JsonWriter,
    cells: &Cells,
    row: usize,
    data_type: &DataType,
    out: &mut Vec<u8>,
) {
    let text = cells.texts.get(row);
    if text.is_empty() {
        let value = alone(cells.values.get(row));
        let text = List::new(&value).get(0).map(|item| writer.text(item, data_type));
        return out.extend_from_slice(text.as_deref().unwrap_or("null").as_bytes());
    }
    let quote = (!data_type.is_numeric() && *data_type != DataType::Boolean).then_some(b'"');
    out.extend(quote);
    out.extend_from_slice(text);
    out.extend(quote);
}

fn csv_cell(
    writer: &CsvWriter,
    dialect: &Dialect,
    value: ValueRef,
    field: &Field,
) -> Result<String, Fault> {
    let cell = writer.line(&alone(value), std::slice::from_ref(field));
    if !dialect.multi_line && cell.contains(['\n', '\r']) {
        let name = &field.name;
        return Err(format!(
            "a value of `{name}` has a line break, which could not be read back. Give the table \
             the option multiLine 'true'"
        )
        .into());
    }
    Ok(cell)
}

/// Readers pass over a line of nothing but white space, so its first cell is put in quotes.
fn protect_blank_line(dialect: &Dialect, start: usize, out: &mut Vec<u8>) {
    let line = &out[start..];
    if let Some(quote) = dialect.quote.filter(|_| line.iter().all(|&byte| byte <= b' ')) {
        let separator = dialect.separator.as_bytes();
        let end = (0..line.len()).find(|&at| line[at..].starts_with(separator));
        out.insert(start + end.unwrap_or(line.len()), quote);
        out.insert(start, quote);
    }
}
