//! A column's type together with the way in which its values are written.

use std::borrow::Cow;

use itertools::Itertools;
use wholestage_runtime::batch::{Integer, Layout, StringsBuilder, Values, Vector};
use wholestage_runtime::kernels::parse;
use wholestage_runtime::kernels::records::Options;
use wholestage_runtime::kernels::records::csv::CsvReader;
use wholestage_runtime::kernels::zone::Zone;
use wholestage_runtime::match_integer_layout;
use wholestage_runtime::value::ValueRef;

use crate::sources::files::with_options;
use crate::types::{DataType, Result};

pub struct Spelling {
    pub data_type: DataType,
    pub style: Style,
    reader: CsvReader,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Whatever Spark reads as the type.
    Declared,
    /// Only what the type holds without loss: not `007` as a number, nor `2024` as a date.
    Inferred,
    /// A number whose digits may be grouped in threes by `group`, and whose point is `point`.
    Marked { group: &'static [char], point: char },
    /// A date or a time in this pattern.
    Pattern(&'static str),
}

impl Spelling {
    pub fn new(data_type: DataType, style: Style, options: &Options, zone: &Zone) -> Result<Self> {
        // The reader of single values knows nothing of whole lines.
        let mut options = with_options(options, &[("mode", "PERMISSIVE"), ("comment", "")]);
        if let Style::Pattern(pattern) = style {
            options =
                with_options(&options, &[("dateFormat", pattern), ("timestampFormat", pattern)]);
        }
        let own_pattern = match data_type {
            DataType::Date => options.text("dateFormat"),
            DataType::Timestamp => options.text("timestampFormat"),
            _ => None,
        };
        let style =
            if style == Style::Inferred && own_pattern.is_some() { Style::Declared } else { style };
        Ok(Spelling {
            reader: CsvReader::new([].into(), &options, zone.clone())?,
            data_type,
            style,
        })
    }

    /// `None` if `text` is not so spelled.
    #[inline]
    pub fn read<'a>(&self, text: &'a str) -> Option<ValueRef<'a>> {
        match self.style {
            Style::Inferred if !self.is_exact(text) => None,
            Style::Marked { group, point } => self.read_marked(text, group, point),
            _ => self.read_plain(text),
        }
    }

    #[inline(always)]
    fn read_plain<'a>(&self, text: &'a str) -> Option<ValueRef<'a>> {
        let usual = match self.data_type {
            DataType::Int => text.parse::<i32>().ok().map(|int| ValueRef::Int(int.into())),
            DataType::Long => text.parse::<i64>().ok().map(|int| ValueRef::Int(int.into())),
            DataType::Double => parse::float(text).map(ValueRef::Float),
            _ => None,
        };
        usual.or_else(|| self.reader.value(text, &self.data_type))
    }

    #[inline(always)]
    fn is_exact(&self, text: &str) -> bool {
        let is_padded = || matches!(parse::sign(text).1.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let is_whole_date = || text.bytes().filter(|&byte| byte == b'-').count() >= 2;
        match self.data_type {
            DataType::Int | DataType::Long => !is_padded(),
            DataType::Decimal(_) => !is_padded() && parse::is_digits(parse::sign(text).1),
            DataType::Double => {
                // Java reads `1f` and `2D` as numbers, but in a file they are more likely names.
                !is_padded() && (!text.ends_with(['d', 'D', 'f', 'F']) || text.ends_with("Inf"))
            }
            DataType::Date => text.len() <= 10 && is_whole_date(),
            DataType::Timestamp => is_whole_date(),
            _ => true,
        }
    }

    fn read_marked(&self, text: &str, group: &[char], point: char) -> Option<ValueRef<'static>> {
        let (negative, digits) =
            text.strip_prefix('−').map_or(parse::sign(text), |rest| (true, rest));
        let (whole, fraction) = digits.split_once(point).unzip();
        let groups = whole.unwrap_or(digits).split(group).collect_vec();
        let grouped = groups[0].len() <= 3 && groups[1..].iter().all(|group| group.len() == 3);
        let well_formed = (groups.len() == 1 || (grouped && groups[0] != "0"))
            && groups
                .iter()
                .chain(&fraction)
                .all(|part| !part.is_empty() && parse::is_digits(part));
        let fraction = fraction.map(|digits| format!(".{digits}")).unwrap_or_default();
        let plain = format!("{}{}{fraction}", if negative { "-" } else { "" }, groups.concat());
        match self.read_plain(&plain).filter(|_| well_formed && self.is_exact(&plain))? {
            ValueRef::Int(int) => Some(ValueRef::Int(int)),
            number => Some(ValueRef::Float(number.float())),
        }
    }

    /// A column of `cells`, in which `None` is NULL. So is any that cannot be read: the positions
    /// of those are added to `misfits`.
    pub fn column<'a>(
        &self,
        cells: impl ExactSizeIterator<Item = Option<Cow<'a, str>>>,
        misfits: &mut Vec<usize>,
    ) -> Vector {
        let mut nulls = vec![0; cells.len()];
        let cells = cells.zip(&mut nulls);
        let values: Values = if matches!(self.data_type, DataType::String | DataType::Binary) {
            let mut strings = StringsBuilder::with_capacity(cells.len());
            for (cell, null) in cells {
                *null = u8::from(cell.is_none());
                strings.push(cell.unwrap_or_default().as_bytes());
            }
            strings.finish().into()
        } else {
            let numbers = cells.enumerate().map(|(row, (cell, null))| {
                let number = cell.as_deref().and_then(|text| self.read(text));
                if number.is_none() {
                    *null = 1;
                    misfits.extend(cell.is_some().then_some(row));
                }
                match number {
                    Some(ValueRef::Int(int)) => int,
                    Some(ValueRef::Float(float)) => float.to_bits().into(),
                    _ => 0,
                }
            });
            numbers_as(Layout::of(&self.data_type), &numbers.collect_vec())
        };
        Vector::new(values).with_nulls(nulls.contains(&1).then(|| nulls.into()))
    }
}

/// Each of `numbers` is an integer, or the bits of a double.
fn numbers_as(layout: Layout, numbers: &[i128]) -> Values {
    let floats = numbers.iter().map(|&bits| f64::from_bits(bits as u64));
    match_integer_layout!(layout,
        T => Vec::from_iter(numbers.iter().map(|&int| T::truncate(int))).into(),
        Layout::F32 => Vec::from_iter(floats.map(|float| float as f32)).into(),
        _ => Vec::from_iter(floats).into(),
    )
}
