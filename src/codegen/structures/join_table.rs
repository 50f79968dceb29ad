//! Finds a key's candidate rows in a join table, by whichever index it has.

use wholestage_runtime::abi::Frame;
use wholestage_runtime::batch::Layout;
use wholestage_runtime::state::join::{
    DenseIndex, Entry, HashIndex, Index, IntervalIndex, JoinTable,
};

use super::hash;
use crate::codegen::builder::{Builder, Label, Val, Var, Word};
use crate::codegen::values::{Row, SqlValue};
use crate::pipeline::{Probe, ProbeKey};

/// A hash table with this many entries is too large for the nearer caches.
const UNCACHED_ENTRIES: usize = 1 << 15;

/// The part of an index that may hold one key's rows.
pub struct JoinIndex<'b> {
    table: &'b JoinTable,
    start: Val<'b, Word>,
    /// Absent if there is just the one entry.
    end: Option<Val<'b, Word>>,
    hash: Option<Val<'b, Word>>,
}

impl<'b> JoinIndex<'b> {
    /// Jumps to `missing` if the probing row is known to have no candidate.
    pub fn find(
        row: &Row<'b>,
        table: &'b JoinTable,
        probe: &Probe,
        missing: Label,
    ) -> JoinIndex<'b> {
        JoinIndex::look_ahead(row, table, &probe.keys);
        let b = row.b;
        // Each with whether NULL is a value of it.
        let keys = probe.keys.iter().map(|key| (row.get(&key.probing), key.null_safe));
        let ends = probe.interval.iter().flatten().map(|end| (row.get(end), false));
        let keys = &Vec::from_iter(keys.chain(ends));
        let strict = keys.iter().filter(|(_, null_safe)| !null_safe).map(|(key, _)| key);
        SqlValue::any_null(strict).inspect(|&null| b.jump_if(null, missing));
        match &table.index {
            Index::Everything => JoinIndex {
                table,
                start: b.word(0),
                end: Some(b.argument(table.relation.len as i64)),
                hash: None,
            },
            Index::Dense(at, index) => {
                let rank = rank(b, index, keys[*at].0.hash_word(), missing);
                let run =
                    index.starts.as_ref().map(|starts| b.address(starts.as_ptr()).element(rank, 4));
                let start = run.map_or(rank, |run| run.load(0, Layout::I32));
                JoinIndex { table, start, end: run.map(|run| run.load(4, Layout::I32)), hash: None }
            }
            Index::Intervals(index) => {
                let [low, high] = [0, 1].map(|end| keys[end].0.ordinal());
                let run =
                    b.call(IntervalIndex::FIND, [b.address(std::ptr::from_ref(index)), low, high]);
                let (start, end) = (run & i64::from(u32::MAX), run >> 32);
                b.jump_if(start.eq(end), missing);
                JoinIndex { table, start, end: Some(end), hash: None }
            }
            Index::Hashed(index) => {
                let (hash, bucket) = bucket(index, keys);
                let [start, tag, end] =
                    [0, 4, 8].map(|offset| move || bucket.load::<Word>(offset, Layout::I32));
                b.jump_if(
                    ((tag() >> ((hash >> i64::from(HashIndex::TAG_SHIFT)) & 31)) & 1).eq(0),
                    missing,
                );
                JoinIndex { table, start: start(), end: Some(end()), hash: Some(hash) }
            }
        }
    }

    /// Fetches what the probes of later rows will read: first their buckets, then their entries.
    fn look_ahead(row: &Row<'b>, table: &JoinTable, keys: &[ProbeKey]) {
        let Index::Hashed(index) = &table.index else { return };
        if index.entries.len() < UNCACHED_ENTRIES {
            return;
        }
        let (b, columns) = (row.b, Vec::from_iter(keys.iter().map(|key| key.probing.clone())));
        let locate = |values: Vec<SqlValue<'b>>| {
            bucket(
                index,
                &Vec::from_iter(values.into_iter().zip(keys.iter().map(|key| key.null_safe))),
            )
        };
        // Strings are dear to hash, and to compare them takes two more steps through memory.
        if columns.iter().any(|key| row.shapes.of(key).is_text()) {
            if index.entries.len() >= JoinTable::UNCACHED_TEXTS {
                row.look_ahead(
                    &columns,
                    0,
                    |values| locate(values).0,
                    |hashes| {
                        b.call(JoinTable::WARM, [b.address(std::ptr::from_ref(table)), hashes]);
                    },
                );
            }
            return;
        }
        let bucket_of = |values| locate(values).1;
        row.prefetch(&columns, 2, size_of::<[u32; 3]>(), bucket_of);
        row.prefetch(&columns, 1, size_of::<Entry>(), |values| {
            let start = bucket_of(values).load(0, Layout::I32);
            b.address(index.entries.as_ptr()).element(start, size_of::<Entry>())
        });
    }

    /// What `find` gives, as a cursor that is empty if it jumps to its label.
    pub fn cursor(
        b: Builder<'b>,
        table: &'b JoinTable,
        find: impl FnOnce(Label) -> JoinIndex<'b>,
    ) -> Candidates<'b> {
        let [entry, end, hash] = [(); 3].map(|()| b.var(b.word(0)));
        b.block(|missing| {
            let found = find(missing);
            found.poll();
            entry.set(found.start);
            end.set(found.end.unwrap_or_else(|| found.start + 1));
            found.hash.inspect(|&found| hash.set(found));
        });
        Candidates {
            index: JoinIndex { table, start: entry.get(), end: None, hash: Some(hash.get()) },
            entry,
            end: end.get(),
        }
    }

    /// The row of an entry. Jumps to `other` if the entry is another key's.
    fn row(&self, entry: Val<'b, Word>, other: Label) -> Val<'b, Word> {
        let b = entry.builder;
        match (&self.table.index, self.hash) {
            (Index::Hashed(index), Some(hash)) => {
                let entry = b.address(index.entries.as_ptr()).element(entry, size_of::<Entry>());
                b.jump_unless(hash.eq(entry.load::<Word>(0, Layout::I64)), other);
                entry.load(HashIndex::ROW_OFFSET, Layout::I32)
            }
            (Index::Dense(_, DenseIndex { rows: Some(rows), .. }), _) => {
                b.address(rows.as_ptr()).element(entry, 4).load(0, Layout::I32)
            }
            (Index::Intervals(index), _) => {
                b.address(index.rows.as_ptr()).element(entry, 4).load(0, Layout::I32)
            }
            _ => entry,
        }
    }

    /// Runs `body` on each candidate row. It is also given the label of the next candidate.
    pub fn for_each(&self, body: impl FnOnce(Val<'b, Word>, Label)) {
        let b = self.start.builder;
        let Some(end) = self.end else {
            return b.block(|next| body(self.row(self.start, next), next));
        };
        self.poll();
        // No range is empty here: a table has rows, and a tag or a bit has been found set.
        let entry = b.var(self.start);
        b.retry(|again| {
            let current = entry.get();
            b.block(|next| body(self.row(current, next), next));
            entry.set(current + 1);
            b.jump_if(entry.get().lt(end), again);
        });
    }

    /// A loop over many candidates may be long, so the query can be stopped before each.
    fn poll(&self) {
        let b = self.start.builder;
        if !self.table.is_unique() {
            b.stop_if(b.frame(Frame::STOP).shared_flag(), None);
        }
    }
}

/// Candidates that are taken one at a time.
pub struct Candidates<'b> {
    index: JoinIndex<'b>,
    entry: Var<'b, Word>,
    end: Val<'b, Word>,
}

impl<'b> Candidates<'b> {
    /// The next row. Jumps to `exhausted` if there is none, and to `other` if it is another key's.
    pub fn next(&self, exhausted: Label, other: Label) -> Val<'b, Word> {
        let entry = self.entry.get();
        entry.builder.jump_unless(entry.lt(self.end), exhausted);
        self.entry.set(entry + 1);
        self.index.row(entry, other)
    }
}

/// The hash of `keys`, of which there is at least one, and the address of their bucket.
fn bucket<'b>(index: &HashIndex, keys: &[(SqlValue<'b>, bool)]) -> (Val<'b, Word>, Val<'b, Word>) {
    let b = keys[0].0.builder();
    let word = |(key, null_safe): &(SqlValue<'b>, bool)| {
        if *null_safe { key.unless_null(key.hash_word(), b.word(0)) } else { key.hash_word() }
    };
    let hash = hash(keys.iter().map(word)).unwrap_or_else(|| b.word(0));
    (hash, b.address(index.directory.as_ptr()).element(hash >> b.argument(index.shift.into()), 8))
}

/// How many keys lie before `key`.  Jumps to `missing` if it is not one of them.
fn rank<'b>(
    b: Builder<'b>,
    index: &DenseIndex,
    key: Val<'b, Word>,
    missing: Label,
) -> Val<'b, Word> {
    let (bit, span) = (key - b.argument(index.keys.min()), index.keys.span() as i64);
    let Some(ranks) = &index.ranks else {
        b.jump_unless(bit.below(b.argument(span)), missing);
        return bit;
    };
    let bit = bit.unsigned_min(b.argument(span));
    let word: Val<Word> =
        b.address(index.keys.words().as_ptr()).element(bit >> 6, 8).load(0, Layout::I64);
    // The key's bit moves to the top, and only the bits before it remain under it.
    let up_to_key = word << (bit ^ 63);
    b.jump_unless(up_to_key.lt(0), missing);
    let before: Val<Word> = b.address(ranks.as_ptr()).element(bit >> 6, 4).load(0, Layout::I32);
    before + up_to_key.count_ones() - 1
}
