//! Arrays, maps and structs as self-contained byte strings.
//!
//! All three are lists of items: an array of its elements, a struct of its fields, and a map of its
//! entries, each a struct of a key and a value. A list is its items end to end, then a table with an
//! entry for each: twice the offset at which it ends, plus 1 if it is NULL. Entries are as narrow as
//! the length of the whole allows, and the last one tells where the table starts.
//!
//! An item is a byte string as it is, a float as an `f64`, or an integer in 8 bytes (16 if it needs
//! them). So equal values have equal bytes, -0.0 and NaN aside, and most work needs no types.

use std::cell::Cell;

use bumpalo::Bump;

use super::{DataType, Value, ValueRef};
use crate::batch::{Integer, Layout, Strings, Values, Vector};
use crate::match_integer_layout;

/// One member of a list; `None` is NULL.
pub type Item<'a> = Option<&'a [u8]>;

/// Each thread keeps a buffer up to this size, so that a new list takes one allocation.
const MAX_SPARE_BYTES: usize = 1 << 16;

/// The bytes in each table entry of a list that is `size` bytes long in all.
#[inline]
fn entry_width(size: usize) -> usize {
    match size {
        ..0x80 => 1,
        0x80..0x8000 => 2,
        0x8000..0x8000_0000 => 4,
        _ => 8,
    }
}

#[inline]
fn leading<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or([0; N])
}

/// The integer that an item holds.
#[inline]
pub fn int(item: &[u8]) -> i128 {
    match item.len() {
        16 => i128::from_le_bytes(leading(item)),
        _ => i64::from_le_bytes(leading(item)).into(),
    }
}

/// The FLOAT or DOUBLE that an item holds.
#[inline]
pub fn float(item: &[u8]) -> f64 {
    f64::from_le_bytes(leading(item))
}

#[inline]
pub fn read(item: Item<'_>, layout: Layout) -> ValueRef<'_> {
    item.map_or(ValueRef::Null, |item| match layout {
        Layout::Strings => ValueRef::Bytes(item),
        Layout::F32 | Layout::F64 => ValueRef::Float(float(item)),
        _ => ValueRef::Int(int(item)),
    })
}

pub fn value(item: Item, data_type: &DataType) -> Value {
    read(item, Layout::of(data_type)).to_value()
}

/// The item for a value; that of a number lies in `arena`.
#[inline]
pub fn item<'a>(value: ValueRef<'a>, arena: &'a Bump) -> Item<'a> {
    match value {
        ValueRef::Null => None,
        ValueRef::Int(int) => Some(&arena.alloc(int.to_le_bytes())[..int_width(int)]),
        ValueRef::Float(float) => Some(arena.alloc(float.to_le_bytes())),
        ValueRef::Bytes(bytes) => Some(bytes),
    }
}

/// The bytes in an integer's item.
#[inline]
pub fn int_width(int: i128) -> usize {
    if i64::try_from(int).is_ok() { 8 } else { 16 }
}

/// A row for each item.
pub fn vector(items: &[Item], data_type: &DataType) -> Vector {
    let bytes = items.iter().map(|item| item.unwrap_or_default());
    let values: Values = match_integer_layout!(Layout::of(data_type),
        T => Vec::from_iter(bytes.map(|item| T::truncate(int(item)))).into(),
        Layout::F32 => Vec::from_iter(bytes.map(|item| float(item) as f32)).into(),
        Layout::F64 => Vec::from_iter(bytes.map(float)).into(),
        Layout::Strings => Strings::from_iter(bytes).into(),
    );
    let nulls = || items.iter().map(|item| u8::from(item.is_none())).collect();
    Vector::new(values).with_nulls(items.iter().any(Option::is_none).then(nulls))
}

/// A vector for each field of `structs`. The fields of a NULL struct are NULL.
pub fn fields<'t>(structs: &[Item], types: impl IntoIterator<Item = &'t DataType>) -> Vec<Vector> {
    let structs: Vec<Option<List>> = structs.iter().map(|item| item.map(List::new)).collect();
    let field = |(index, data_type)| {
        vector(&Vec::from_iter(structs.iter().map(|&record| record?.get(index))), data_type)
    };
    types.into_iter().enumerate().map(field).collect()
}

/// The key and value of a map's entry.
#[inline]
pub fn entry(item: Item<'_>) -> (&[u8], Item<'_>) {
    let pair = List::new(item.unwrap_or_default());
    (pair.get(0).unwrap_or_default(), pair.get(1))
}

/// An encoded array, map or struct, open for reading.
#[derive(Clone, Copy, Debug)]
pub struct List<'a> {
    items: &'a [u8],
    table: &'a [u8],
    width: usize,
}

impl<'a> List<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> List<'a> {
        let width = entry_width(bytes.len());
        let last = &bytes[bytes.len().saturating_sub(width)..];
        let (items, table) = bytes.split_at(table_entry(last, width) >> 1);
        List { items, table, width }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.table.len() >> self.width.trailing_zeros()
    }

    pub fn is_empty(self) -> bool {
        self.table.is_empty()
    }

    /// Past the end lies NULL, so the empty string that stands under a NULL struct can be read too.
    #[inline]
    pub fn get(self, index: usize) -> Item<'a> {
        (index < self.len()).then_some(())?;
        let at = |index: usize| table_entry(&self.table[index * self.width..], self.width);
        let (start, end) = (index.checked_sub(1).map_or(0, at), at(index));
        (end & 1 == 0).then(|| &self.items[start >> 1..end >> 1])
    }

    #[inline]
    pub fn try_get(self, index: usize) -> Option<Item<'a>> {
        (index < self.len()).then(|| self.get(index))
    }

    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Item<'a>> + ExactSizeIterator + Clone {
        (0..self.len()).map(move |index| self.get(index))
    }

    /// The keys and values of a map.
    #[inline]
    pub fn entries(self) -> impl ExactSizeIterator<Item = (&'a [u8], Item<'a>)> + Clone {
        self.iter().map(entry)
    }
}

#[inline]
fn table_entry(bytes: &[u8], width: usize) -> usize {
    match width {
        1 => u8::from_le_bytes(leading(bytes)).into(),
        2 => u16::from_le_bytes(leading(bytes)).into(),
        4 => u32::from_le_bytes(leading(bytes)) as usize,
        _ => u64::from_le_bytes(leading(bytes)) as usize,
    }
}

/// Writes a list, and any lists inside it, into one buffer.
#[derive(Default)]
pub struct ListWriter {
    bytes: Vec<u8>,
    /// The table entries of all open lists, as offsets into `bytes`.
    ends: Vec<usize>,
}

impl ListWriter {
    /// The encoded list of whatever `fill` pushes.
    #[inline]
    pub fn build(fill: impl FnOnce(&mut ListWriter)) -> Vec<u8> {
        thread_local!(static SPARE: Cell<ListWriter> = Cell::default());
        let mut writer = SPARE.take();
        if writer.rebuild(fill).len() > MAX_SPARE_BYTES {
            return writer.bytes;
        }
        let list = writer.bytes.clone();
        SPARE.set(writer);
        list
    }

    #[inline(always)]
    pub fn push(&mut self, item: Item) {
        self.bytes.extend_from_slice(item.unwrap_or_default());
        self.ends.push(self.bytes.len() << 1 | usize::from(item.is_none()));
    }

    #[inline]
    pub fn push_int(&mut self, int: i128) {
        // Each arm copies a known length, which takes no call.
        match int_width(int) {
            8 => self.push(Some(&(int as i64).to_le_bytes())),
            _ => self.push(Some(&int.to_le_bytes())),
        }
    }

    #[inline]
    pub fn push_float(&mut self, float: f64) {
        self.push(Some(&float.to_le_bytes()));
    }

    #[inline]
    pub fn push_ref(&mut self, value: ValueRef) {
        match value {
            ValueRef::Null => self.push(None),
            ValueRef::Int(int) => self.push_int(int),
            ValueRef::Float(float) => self.push_float(float),
            ValueRef::Bytes(bytes) => self.push(Some(bytes)),
        }
    }

    pub fn push_value(&mut self, value: &Value) {
        self.push_ref(value.as_ref());
    }

    #[inline]
    pub fn push_row(&mut self, vector: &Vector, row: usize) {
        self.push_ref(vector.get(row));
    }

    /// Pushes one item: the list of whatever `fill` pushes.
    #[inline]
    pub fn push_list<R>(&mut self, fill: impl FnOnce(&mut ListWriter) -> R) -> R {
        let (start, first) = (self.bytes.len(), self.ends.len());
        let result = fill(self);
        self.write_table(start, first);
        self.push(Some(&[]));
        result
    }

    /// As [`ListWriter::push_list`], but if `fill` returns false the item is NULL instead.
    pub fn push_list_or_null(&mut self, fill: impl FnOnce(&mut ListWriter) -> bool) {
        let start = self.bytes.len();
        if !self.push_list(fill) {
            self.bytes.truncate(start);
            self.ends.pop();
            self.push(None);
        }
    }

    /// Pushes an entry of a map.
    pub fn push_entry(&mut self, key: &[u8], value: Item) {
        self.push_list(|pair| pair.extend([Some(key), value]));
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.write_table(0, 0);
        self.bytes
    }

    /// Starts afresh in the same buffer, and returns the list of whatever `fill` pushes.
    #[inline]
    pub fn rebuild(&mut self, fill: impl FnOnce(&mut ListWriter)) -> &[u8] {
        self.bytes.clear();
        self.ends.clear();
        fill(self);
        self.write_table(0, 0);
        &self.bytes
    }

    /// Closes the list whose bytes begin at `start` and whose entries at `first`.
    fn write_table(&mut self, start: usize, first: usize) {
        let (size, len) = (self.bytes.len() - start, self.ends.len() - first);
        let fits = |&width: &usize| entry_width(size + len * width) == width;
        let width = [1, 2, 4].into_iter().find(fits).unwrap_or(8);
        for end in self.ends.drain(first..) {
            let next = self.bytes.len() + width;
            self.bytes.extend_from_slice(&((end - 2 * start) as u64).to_le_bytes());
            self.bytes.truncate(next);
        }
    }
}

impl<'a> Extend<Item<'a>> for ListWriter {
    fn extend<I: IntoIterator<Item = Item<'a>>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

/// The encoded list of `items`.
pub fn list<'a>(items: impl IntoIterator<Item = Item<'a>>) -> Vec<u8> {
    ListWriter::build(|list| list.extend(items))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn items() -> impl Strategy<Value = Vec<Option<Vec<u8>>>> {
        let size = prop_oneof![8 => 0..20_usize, 1 => 16_000..17_000_usize];
        let item = (size, any::<u8>()).prop_map(|(size, byte)| vec![byte; size]);
        prop::collection::vec(prop::option::of(item), 0..20)
    }

    proptest! {
        #[test]
        fn lists_read_back_and_nest_unchanged(items in items()) {
            let items = || items.iter().map(Option::as_deref);
            let inner = list(items());
            prop_assert!(List::new(&inner).iter().eq(items()));
            let outer = ListWriter::build(|outer| {
                outer.push(Some(b"before"));
                outer.push_list(|inner| inner.extend(items()));
            });
            prop_assert_eq!(List::new(&outer).get(1), Some(&inner[..]));
        }

        #[test]
        fn integers_read_back(wide: i128, shift in 0..128) {
            let bytes = ListWriter::build(|list| list.push_int(wide >> shift));
            prop_assert_eq!(List::new(&bytes).get(0).map(int), Some(wide >> shift));
        }
    }
}
