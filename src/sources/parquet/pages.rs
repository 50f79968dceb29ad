//! The pages of one flat column chunk. None is read or decompressed until a row of it is wanted.

use std::cell::RefCell;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use wholestage_runtime::batch::{Bounds, Rows, ScalarBuffer, Strings, Values, Vector};

use super::plain::Plain;
use super::source::Source;
use super::{hybrid, snappy};
use crate::sources::files::Fault;

const TRUNCATED: &str = "a page is cut short";

thread_local! {
    /// Each page is decompressed into this, which so stays in cache and is never cleared again.
    static BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// The rows of one page.
pub enum Decoded {
    /// `checked` if they are known to lie within the column's bounds.
    Values { vector: Vector, checked: bool },
    /// 32-bit codes into the chunk's dictionary, valid even where a row is NULL.
    Codes(Vector),
}

pub struct Pages {
    reader: SerializedPageReader<Source>,
    plain: Plain,
    bounds: Option<Bounds>,
    optional: bool,
    /// Whether `reader` hands over pages that are still compressed.
    snappy: bool,
    /// Until it is first needed.
    dictionary_page: Option<Page>,
    dictionary_len: usize,
}

impl Pages {
    /// Whether the chunk has only encodings that are decoded here.
    pub fn can_decode(chunk: &ColumnChunkMetaData) -> bool {
        use Encoding::*;
        // Writers list the encoding of levels even where there are none.
        #[expect(deprecated)]
        let unused = |encoding| encoding == BIT_PACKED && chunk.encodings_mask().is_set(RLE);
        chunk
            .encodings()
            .all(|e| matches!(e, PLAIN | PLAIN_DICTIONARY | RLE_DICTIONARY | RLE) || unused(e))
    }

    /// Whether the footer says that no data page is plain.
    pub fn is_all_coded(chunk: &ColumnChunkMetaData) -> bool {
        let data_pages = chunk.page_encoding_stats_mask().unwrap_or(chunk.encodings_mask());
        Pages::can_decode(chunk) && !data_pages.is_set(Encoding::PLAIN)
    }

    pub fn open(
        source: &Source,
        chunk: &ColumnChunkMetaData,
        plain: Plain,
        bounds: Option<Bounds>,
    ) -> Result<Pages, Fault> {
        let snappy = chunk.compression() == Compression::SNAPPY;
        let codec = if snappy { Compression::UNCOMPRESSED } else { chunk.compression() };
        let relabelled = chunk.clone().into_builder().set_compression(codec).build()?;
        let rows = chunk.num_values() as usize;
        let mut reader =
            SerializedPageReader::new(Arc::new(source.clone()), &relabelled, rows, None)?;
        let has_dictionary = reader.peek_next_page()?.is_some_and(|page| page.is_dict);
        let dictionary_page = if has_dictionary { reader.get_next_page()? } else { None };
        Ok(Pages {
            dictionary_len: dictionary_page.as_ref().map_or(0, |page| page.num_values() as usize),
            optional: chunk.column_descr().max_def_level() > 0,
            bounds,
            reader,
            plain,
            snappy,
            dictionary_page,
        })
    }

    /// The entries, of which there is at least one, and whether they all lie within the bounds.
    pub fn take_dictionary(&mut self) -> Result<(Values, bool), Fault> {
        let Some(page) = self.dictionary_page.take().filter(|page| page.num_values() > 0) else {
            return self.plain.decode(&[0; 16], 1, self.bounds);
        };
        BUFFER.with_borrow_mut(|buffer| {
            let bytes = decompress(page.buffer(), self.snappy, buffer)?;
            self.plain.decode(bytes, self.dictionary_len, self.bounds)
        })
    }

    /// The number of rows in the next page.
    pub fn peek(&mut self) -> Result<usize, Fault> {
        let page = self.reader.peek_next_page()?.and_then(|page| page.num_levels);
        Ok(page.ok_or("a column has fewer rows than its row group")?)
    }

    pub fn skip(&mut self) -> Result<(), Fault> {
        Ok(self.reader.skip_next_page()?)
    }

    pub fn decode(&mut self) -> Result<Decoded, Fault> {
        let page = self.reader.get_next_page()?.ok_or(TRUNCATED)?;
        BUFFER.with_borrow_mut(|buffer| self.decode_page(&page, buffer))
    }

    fn decode_page(&self, page: &Page, buffer: &mut Vec<u8>) -> Result<Decoded, Fault> {
        let (levels, body) = split(page, self.optional, self.snappy, buffer)?;
        let rows = page.num_values() as usize;
        let nulls = if self.optional { hybrid::null_flags(levels, rows)? } else { None };
        let present = rows - nulls.iter().flatten().map(|&null| usize::from(null)).sum::<usize>();
        let spread = |values: Values| spread(values, nulls);
        match page.encoding() {
            Encoding::PLAIN => {
                // A page of NULLs still needs a value to put under them.
                let (body, count) = if present == 0 { (&[0; 16][..], 1) } else { (body, present) };
                let (values, checked) = self.plain.decode(body, count, self.bounds)?;
                Ok(Decoded::Values { vector: spread(values), checked })
            }
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                Ok(Decoded::Codes(spread(codes(body, present, self.dictionary_len)?)))
            }
            other => Err(format!("a page has the encoding {other}, which the footer omits").into()),
        }
    }
}

fn decompress<'a>(
    bytes: &'a [u8],
    snappy: bool,
    buffer: &'a mut Vec<u8>,
) -> Result<&'a [u8], Fault> {
    if snappy && !bytes.is_empty() { snappy::decompress(bytes, buffer) } else { Ok(bytes) }
}

/// The definition levels and the values of a data page, decompressed.
fn split<'a>(
    page: &'a Page,
    optional: bool,
    snappy: bool,
    buffer: &'a mut Vec<u8>,
) -> Result<(&'a [u8], &'a [u8]), Fault> {
    match page {
        Page::DataPage { buf, .. } if !optional => Ok((&[], decompress(buf, snappy, buffer)?)),
        Page::DataPage { buf, def_level_encoding: Encoding::RLE, .. } => {
            let (len, rest) =
                decompress(buf, snappy, buffer)?.split_first_chunk().ok_or(TRUNCATED)?;
            Ok(rest.split_at_checked(u32::from_le_bytes(*len) as usize).ok_or(TRUNCATED)?)
        }
        Page::DataPageV2 {
            buf, rep_levels_byte_len, def_levels_byte_len, is_compressed, ..
        } => {
            let rest = buf.get(*rep_levels_byte_len as usize..).ok_or(TRUNCATED)?;
            let (levels, body) =
                rest.split_at_checked(*def_levels_byte_len as usize).ok_or(TRUNCATED)?;
            Ok((levels, decompress(body, snappy && *is_compressed, buffer)?))
        }
        _ => Err("a page is not of the kind that the footer says".into()),
    }
}

/// At least one code, so that there is one to put under NULLs.
fn codes(body: &[u8], count: usize, entries: usize) -> Result<Values, Fault> {
    if count == 0 {
        return Ok(vec![0_i32].into());
    }
    let (&width, runs) = body.split_first().ok_or(TRUNCATED)?;
    let codes = hybrid::decode(runs, width.into(), count)?;
    if codes.iter().fold(false, |stray, &code| stray | (code >= entries as u32)) {
        return Err("a code lies outside its dictionary".into());
    }
    Ok(Values::I32(ScalarBuffer::from(codes).into_inner().into()))
}

/// Gives each of `present` the next row that is not NULL.
fn spread(present: Values, nulls: Option<Vec<u8>>) -> Vector {
    let Some(nulls) = nulls else { return Vector::new(present) };
    let mut seen = 0;
    let seen_so_far = nulls.iter().map(|&null| {
        seen += u32::from(null == 0);
        seen
    });
    let values = match &present {
        Values::Strings(strings) => {
            let ends = seen_so_far.map(|seen| strings.offsets()[seen as usize]);
            Strings::new([0].into_iter().chain(ends).collect(), strings.bytes().clone()).into()
        }
        fixed => {
            fixed.take(&Rows::Selected(&Vec::from_iter(seen_so_far.map(|s| s.saturating_sub(1)))))
        }
    };
    Vector::new(values).with_nulls(Some(nulls.into()))
}
