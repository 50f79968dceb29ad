//! Finds or makes the row of a group, by whichever method the aggregation has.

use wholestage_runtime::abi::{Field, Frame, Helper};
use wholestage_runtime::batch::Layout;
use wholestage_runtime::state::groups::{
    Aggregator, Bits, Buffer, Cursor, GroupLayout, KeyValue, Method, SHORT_TEXT,
};

use super::hash;
use crate::codegen::builder::{Bool, Builder, Label, Val, Var, Word};
use crate::codegen::values::{Row, SqlValue, Text};
use crate::expr::{Column, Fold};

/// A hash table of this size is too large for the nearer caches.
const UNCACHED_BYTES: usize = 512 << 10;

pub struct GroupTable<'b> {
    b: Builder<'b>,
    layout: &'b GroupLayout,
    aggregator: Val<'b, Word>,
    /// For runs: the current row, and its key's words.
    run: Option<(Var<'b, Word>, Vec<Var<'b, Word>>)>,
}

/// A key as rows hold it.
struct PackedKey<'b> {
    words: Vec<Val<'b, Word>>,
    texts: Vec<KeyText<'b>>,
}

/// A string key's two words: itself if it is short, or else its address and length.
#[derive(Clone, Copy)]
struct KeyText<'b> {
    words: [Val<'b, Word>; 2],
    is_long: Val<'b, Bool>,
}

impl<'b> KeyText<'b> {
    /// The key, which is empty for NULL, and its hash. No byte outside the string is read.
    fn of(b: Builder<'b>, key: &SqlValue<'b>) -> (KeyText<'b>, Val<'b, Word>) {
        let (address, len) = (key.text().address, key.unless_null(key.text().len, b.word(0)));
        let ([low, high], is_long) =
            ([0, 0].map(|zero| b.var(b.word(zero))), !len.below(SHORT_TEXT as i64 + 1));
        let hashed = b.var(b.word(0));
        let load = |at: Val<'b, Word>, layout: Layout| {
            (address + at).load::<Word>(0, layout) & (u64::MAX >> (64 - 8 * layout.width())) as i64
        };
        b.block(|done| {
            b.if_then(is_long, || {
                low.set(address);
                high.set(len);
                hashed.set(key.hash_word());
                b.jump(done);
            });
            b.block(|loaded| {
                b.if_then(!len.below(8), || {
                    low.set(load(b.word(0), Layout::I64));
                    high.set(load(len - 8, Layout::I64) >> 8 >> ((b.word(15) - len) << 3));
                    b.jump(loaded);
                });
                let placed = |at, layout| load(at, layout) << (at << 3);
                b.if_then(!len.below(4), || {
                    low.set(load(b.word(0), Layout::I32) | placed(len - 4, Layout::I32));
                    b.jump(loaded);
                });
                b.jump_if(len.eq(0), loaded);
                let [middle, last] = [len >> 1, len - 1].map(|at| placed(at, Layout::I8));
                low.set(load(b.word(0), Layout::I8) | middle | last);
            });
            high.set(high.get() | len << 56);
            hashed.set(hash([low.get(), high.get()].into_iter()).unwrap_or_else(|| b.word(0)));
        });
        (KeyText { words: [low.get(), high.get()], is_long }, hashed.get())
    }
}

impl<'b> GroupTable<'b> {
    pub fn open(b: Builder<'b>, layout: &'b GroupLayout) -> GroupTable<'b> {
        let aggregator = b.frame(Frame::SINK);
        let run = (layout.method == Method::Runs).then(|| {
            let row = aggregator.field(Aggregator::CURRENT);
            (b.var(row), (0..layout.words).map(|word| b.var(row.field(Field(word * 8)))).collect())
        });
        GroupTable { b, layout, aggregator, run }
    }

    pub fn close(&self) {
        if let Some((row, _)) = &self.run {
            self.aggregator.set_field(Aggregator::CURRENT, row.get());
        }
    }

    /// Once the table is large, fetches the places of later rows' groups, and the ends of their buffers.
    pub fn look_ahead(&self, row: &Row<'b>, keys: &[Column]) {
        let (b, GroupLayout { method, slots, .. }) = (self.b, self.layout);
        let buffers = Vec::from_iter(slots.iter().filter(|slot| slot.spec.fold == Fold::Append));
        let is_hashed = *method == Method::Hashed;
        if !is_hashed && (buffers.is_empty() || !matches!(method, Method::Direct { .. })) {
            return;
        }
        let likely_row = |keys: Vec<SqlValue<'b>>| {
            let words = self.pack(&keys).words;
            if !is_hashed {
                return self.direct(words[0]);
            }
            let hash = hash(words.into_iter()).unwrap_or_else(|| b.word(0));
            self.place(hash >> i64::from(Aggregator::PLACE_SHIFT))
        };
        let uncached = (UNCACHED_BYTES / self.layout.row_bytes()) as i64;
        b.if_then(!self.aggregator.field(Aggregator::MASK).lt(uncached), || {
            row.prefetch(
                keys,
                if buffers.is_empty() { 1 } else { 2 },
                self.layout.row_bytes(),
                likely_row,
            );
            for slot in &buffers {
                row.prefetch(keys, 1, slot.appended_width(), |keys| {
                    let buffer = likely_row(keys) + slot.offset as i64;
                    buffer.field(Field(Buffer::ADDRESS)) + buffer.field(Field(Buffer::LEN))
                });
            }
        });
    }

    /// The group's row and, for runs, whether it is a new one.
    pub fn row_of(&self, keys: &[SqlValue<'b>]) -> (Val<'b, Word>, Option<Val<'b, Bool>>) {
        let key = self.pack(keys);
        match (self.layout.method, &self.run) {
            (Method::Direct { present, .. }, _) => {
                let row = self.direct(key.words[0]);
                row.store(present, Layout::I8, self.b.truth(true));
                (row, None)
            }
            (_, Some((row, words))) => {
                let is_new = self.extend_run(&key, *row, words);
                (row.get(), Some(is_new))
            }
            _ => (self.find_or_insert(&key), None),
        }
    }

    /// For runs, the row of the latest.
    pub fn current(&self) -> Option<Val<'b, Word>> {
        self.run.as_ref().map(|(row, _)| row.get())
    }

    /// A row of the array.
    fn direct(&self, key: Val<'b, Word>) -> Val<'b, Word> {
        self.aggregator.invariant::<Word>(Aggregator::ROWS).element(key, self.layout.row_bytes())
    }

    /// A row of the hash table.
    fn place(&self, place: Val<'b, Word>) -> Val<'b, Word> {
        let index = place & self.aggregator.field(Aggregator::MASK);
        self.aggregator.field(Aggregator::ROWS).element(index, self.layout.row_bytes())
    }

    fn pack(&self, keys: &[SqlValue<'b>]) -> PackedKey<'b> {
        let b = self.b;
        let mut words = vec![b.word(0); self.layout.words];
        // Fields are added up as they are, and all their bases are taken off at once.
        let mut offsets = vec![0_i64; words.len()];
        offsets[0] = i64::from(!matches!(self.layout.method, Method::Direct { .. }));
        let mut put = |bits: Bits, value: Val<'b, Word>| {
            words[bits.word] = words[bits.word] + (value << i64::from(bits.shift))
        };
        let mut texts = Vec::new();
        for (layout, key) in self.layout.keys.iter().zip(keys) {
            let or_zero = |word| key.unless_null(word, b.word(0));
            match layout.value {
                KeyValue::Ordinal { bits, base } => {
                    put(
                        bits,
                        key.null.map_or(key.ordinal(), |null| {
                            null.select(b.argument(base), key.ordinal())
                        }),
                    );
                    offsets[bits.word] =
                        offsets[bits.word].wrapping_sub(base.wrapping_shl(bits.shift));
                }
                KeyValue::Wide(halves) => halves
                    .into_iter()
                    .zip(key.wide().halves())
                    .for_each(|(bits, half)| put(bits, or_zero(half))),
                KeyValue::Text { hash, .. } => {
                    let (text, hashed) = KeyText::of(b, key);
                    put(hash, hashed >> i64::from(64 - hash.width));
                    texts.push(text);
                }
            }
            layout.null.inspect(|&bits| put(bits, key.is_null().to_word()));
        }
        let offset = |(word, offset): (Val<'b, Word>, i64)| {
            if offset == 0 { word } else { word + b.argument(offset) }
        };
        PackedKey { words: words.into_iter().zip(offsets).map(offset).collect(), texts }
    }

    /// Jumps to `different` unless `row`, whose words equal the key's, also has its strings.
    fn require_texts(&self, row: Val<'b, Word>, key: &PackedKey<'b>, different: Label) {
        for (index, &KeyText { words: [address, len], is_long }) in key.texts.iter().enumerate() {
            let [first, second] =
                [0, 8].map(|at| row.field(Field(self.layout.text_offset(index) + at)));
            self.b.jump_if(len.ne(second), different);
            self.b.if_then(address.ne(first), || {
                self.b.jump_unless(is_long, different);
                self.b.jump_unless(
                    Text { address, len }.equals(Text { address: first, len }),
                    different,
                );
            });
        }
    }

    fn write_key(&self, row: Val<'b, Word>, key: &PackedKey<'b>) {
        key.words.iter().enumerate().for_each(|(at, &word)| row.set_field(Field(at * 8), word));
        for (index, &KeyText { words: [address, len], is_long }) in key.texts.iter().enumerate() {
            let [first, second] = [0, 8].map(|at| Field(self.layout.text_offset(index) + at));
            row.set_field(first, address);
            row.set_field(second, len);
            self.b.if_then(is_long, || {
                row.set_field(
                    first,
                    self.b.call(Aggregator::KEEP_TEXT, [self.aggregator, address, len]),
                );
            });
        }
    }

    fn ask(&self, helper: Helper<2>) {
        self.b.check(self.b.call(helper, [self.b.frame(Frame::CONTEXT), self.aggregator]), None);
    }

    /// Runs are often short, so a new one starts without a branch, unless strings must be copied.
    fn extend_run(
        &self,
        key: &PackedKey<'b>,
        row: Var<'b, Word>,
        last_words: &[Var<'b, Word>],
    ) -> Val<'b, Bool> {
        let (b, row_bytes) = (self.b, self.layout.row_bytes() as i64);
        b.if_unlikely(row.get().eq(self.aggregator.field(Aggregator::LAST)), || {
            self.close();
            self.ask(Aggregator::ADD_RUNS);
            row.set(self.aggregator.field(Aggregator::CURRENT));
        });
        let changes = key.words.iter().zip(last_words).map(|(&word, last)| word ^ last.get());
        let changed = changes.reduce(|a, b| a | b).unwrap_or_else(|| b.word(0)).ne(0);
        last_words.iter().zip(&key.words).for_each(|(last, &word)| last.set(word));
        if key.texts.is_empty() {
            row.set(row.get() + changed.select::<Word>(row_bytes, 0));
            self.write_key(row.get(), key);
            return changed;
        }
        let is_new = b.var(b.truth(false));
        b.block(|same| {
            b.block(|different| {
                b.jump_if(changed, different);
                self.require_texts(row.get(), key, different);
                b.jump(same);
            });
            is_new.set(true);
            row.set(row.get() + row_bytes);
            self.write_key(row.get(), key);
        });
        is_new.get()
    }

    fn find_or_insert(&self, key: &PackedKey<'b>) -> Val<'b, Word> {
        let (b, aggregator) = (self.b, self.aggregator);
        let hash = hash(key.words.iter().copied()).unwrap_or_else(|| b.word(0));
        let row = b.var(b.word(0));
        b.block(|found| {
            b.retry(|again| {
                b.block(|claimed| {
                    let cursors = aggregator.field(Aggregator::BYPASS);
                    b.if_then(cursors.ne(0), || {
                        row.set(self.append(cursors, hash, again));
                        b.jump(claimed);
                    });
                    self.search(key, hash, row, found);
                    let room = aggregator.field(Aggregator::ROOM);
                    b.if_unlikely(room.eq(0), || {
                        self.ask(Aggregator::MAKE_ROOM);
                        b.jump(again);
                    });
                    aggregator.set_field(Aggregator::ROOM, room - 1);
                });
            });
            self.write_key(row.get(), key);
        });
        row.get()
    }

    /// Sets `row` to the key's and jumps to `found`, or sets it to the free one where the key belongs.
    fn search(&self, key: &PackedKey<'b>, hash: Val<'b, Word>, row: Var<'b, Word>, found: Label) {
        let (b, aggregator) = (self.b, self.aggregator);
        let place = b.var(hash >> i64::from(Aggregator::PLACE_SHIFT));
        b.retry(|next| {
            let candidate = self.place(place.get());
            row.set(candidate);
            b.block(|different| {
                for (at, word) in key.words.iter().enumerate() {
                    b.jump_unless(word.eq(candidate.field(Field(at * 8))), different);
                }
                self.require_texts(candidate, key, different);
                aggregator.add_in_place(Aggregator::REPEATS.0, Layout::I64, b.word(1));
                b.jump(found);
            });
            place.set(place.get() + 1);
            b.jump_if(candidate.field(Field(0)).ne(0), next);
        });
    }

    /// A new row at the end of the hash's partition, with its slots as they start.
    fn append(&self, cursors: Val<'b, Word>, hash: Val<'b, Word>, again: Label) -> Val<'b, Word> {
        let (b, layout) = (self.b, self.layout);
        let partition = hash >> i64::from(Cursor::SHIFT);
        let cursor = cursors.element(partition, size_of::<Cursor>());
        let row = cursor.field(Cursor::NEXT);
        b.if_unlikely(row.eq(cursor.field(Cursor::END)), || {
            b.check(
                b.call(
                    Aggregator::ADD_CHUNK,
                    [b.frame(Frame::CONTEXT), self.aggregator, partition],
                ),
                None,
            );
            b.jump(again);
        });
        cursor.set_field(Cursor::NEXT, row + layout.row_bytes() as i64);
        for (at, word) in
            layout.initial.as_chunks().0.iter().enumerate().skip(layout.key_bytes() / 8)
        {
            row.set_field(Field(at * 8), i64::from_le_bytes(*word));
        }
        row
    }
}
