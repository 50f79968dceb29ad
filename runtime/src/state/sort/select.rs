//! Discarding rows that cannot come first, by the first word of their keys, in one pass.

use std::ops::Range;

use foldhash::HashMap;

use super::TASK_ROWS;
use super::keys::{Cursor, Keys, Step};
use crate::batch::Vector;
use crate::memory::Block;
use crate::state::Stored;
use crate::value::{Direction, ValueRef, float_ordinal};
use crate::workers::{Workers, chunks};

const BLOCK_ROWS: usize = 2048;
/// Past this many leaders in each partition, keeping them in order costs more than it saves.
const MAX_LEADERS: usize = 128;

/// One range of rows for each thread, since a longer range discards a greater share.
fn shares(len: usize, workers: &Workers) -> impl Iterator<Item = Range<usize>> {
    chunks(0..len, len.div_ceil(workers.count()).max(TASK_ROWS))
}

fn pack(keys: &Keys, step: &Step, rows: Range<usize>, words: &mut Vec<u64>) {
    words.clear();
    words.extend(rows.start as u64..rows.end as u64);
    keys.pack(step, words);
}

/// Words for ascending rows, among which are the first `limit`.
pub fn first(keys: &Keys, len: usize, limit: usize, workers: &Workers) -> Block<u64> {
    let step = keys.telling_step(Cursor::default(), len, |row| row, workers);
    // Rows that tie with the last one wanted may yet beat it, unless the word holds all the keys.
    let ties = if keys.is_last(&step) { 0 } else { keys.row(u64::MAX) as u64 };
    let kept = workers.map(shares(len, workers), |rows| {
        let (mut kept, mut words) = (Vec::new(), Vec::new());
        let (mut bound, mut room) = (u64::MAX, 2 * limit);
        for block in chunks(rows, BLOCK_ROWS) {
            pack(keys, &step, block, &mut words);
            kept.extend(words.iter().filter(|&&word| word <= bound));
            if kept.len() >= room {
                bound = *kept.clone().select_nth_unstable(limit - 1).1 | ties;
                kept.retain(|&word| word <= bound);
                room = 2 * kept.len();
            }
        }
        kept
    });
    let kept = kept.concat();
    let mut words = Block::scratch(kept.len());
    words.copy_from_slice(&kept);
    words
}

/// Ascending rows, among which are all whose dense rank within their partition is at most `limit`.
/// `None` if they are not to be found more cheaply than by sorting.
pub fn leaders(
    partition: &[(&Stored, Direction)],
    order: &[(&Stored, Direction)],
    len: usize,
    limit: usize,
    workers: &Workers,
) -> Option<Vec<u32>> {
    if !(1..=MAX_LEADERS).contains(&limit) || len < TASK_ROWS {
        return None;
    }
    let (packed, order) = (Keys::new(partition, len, workers), Keys::new(order, len, workers));
    let step = order.telling_step(Cursor::default(), len, |row| row, workers);
    let kept = workers.map(shares(len, workers), |rows| {
        // With more partitions than this, most rows would lead.
        let max_slots = rows.len() / limit / 2;
        let mut numbering = Numbering::new(partition, &packed, max_slots);
        let mut board = Leaderboard { limit, keys: Vec::new(), bounds: Vec::new() };
        let (mut kept, mut slots, mut words) = (Vec::new(), Vec::new(), Vec::new());
        for block in chunks(rows, BLOCK_ROWS) {
            let count = numbering.assign(block.clone(), &mut slots);
            (count <= max_slots).then(|| board.grow(count))?;
            pack(&order, &step, block, &mut words);
            // Without a branch, so that the cache misses overlap.
            let mut hopeful = 0;
            for at in 0..words.len() {
                let (slot, word) = (slots[at], words[at]);
                (slots[hopeful], words[hopeful]) = (slot, word);
                hopeful += usize::from(order.key(word) <= board.bounds[slot as usize]);
            }
            for (&slot, &word) in slots.iter().zip(&words).take(hopeful) {
                board.enter(slot as usize, order.key(word));
                kept.push((slot as usize, word));
            }
        }
        kept.retain(|&(slot, word)| order.key(word) <= board.bounds[slot]);
        Some(kept.into_iter().map(|(_, word)| order.row(word) as u32).collect::<Vec<_>>())
    });
    Some(kept.into_iter().collect::<Option<Vec<_>>>()?.concat())
}

/// Gives each partition a small number, its slot.
enum Numbering<'a> {
    /// The packed keys are small already.
    Packed(&'a Keys<'a>, Step),
    /// Each key in turn splits the slots that those before it gave.
    Interned(Vec<(&'a Vector, Slots<'a>)>),
}

type Slots<'a> = HashMap<(u32, Key<'a>), u32>;

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Null,
    Number([u8; 16]),
    Bytes(&'a [u8]),
}

impl<'a> Numbering<'a> {
    fn new(keys: &[(&'a Stored, Direction)], packed: &'a Keys, max_slots: usize) -> Numbering<'a> {
        let step = packed.step(Cursor::default());
        if packed.is_last(&step) && 1 << step.bits <= max_slots {
            return Numbering::Packed(packed, step);
        }
        Numbering::Interned(keys.iter().map(|(key, _)| (&key.vector, HashMap::default())).collect())
    }

    /// Finds the slot of each row, and returns how many slots there are so far.
    fn assign(&mut self, rows: Range<usize>, slots: &mut Vec<u64>) -> usize {
        match self {
            Numbering::Packed(keys, step) => {
                pack(keys, step, rows, slots);
                slots.iter_mut().for_each(|word| *word = word.unbounded_shr(u64::BITS - step.bits));
                1 << step.bits
            }
            Numbering::Interned(levels) => {
                slots.clear();
                slots.resize(rows.len(), 0);
                for (vector, known) in &mut *levels {
                    for (slot, row) in slots.iter_mut().zip(rows.clone()) {
                        let next = known.len() as u32;
                        *slot =
                            (*known.entry((*slot as u32, Key::of(vector, row))).or_insert(next))
                                .into();
                    }
                }
                levels.last().map_or(1, |(_, known)| known.len())
            }
        }
    }
}

impl Key<'_> {
    #[inline]
    fn of(vector: &Vector, row: usize) -> Key<'_> {
        match vector.get(row) {
            ValueRef::Null => Key::Null,
            ValueRef::Int(int) => Key::Number(int.to_le_bytes()),
            ValueRef::Float(float) => Key::Number(i128::from(float_ordinal(float)).to_le_bytes()),
            ValueRef::Bytes(bytes) => Key::Bytes(bytes),
        }
    }
}

/// The least few different keys of each partition.
struct Leaderboard {
    limit: usize,
    /// `limit` ascending keys for each slot.
    keys: Vec<u64>,
    /// The last key of each slot, apart so that they stay in cache.
    bounds: Vec<u64>,
}

impl Leaderboard {
    fn grow(&mut self, slots: usize) {
        self.keys.resize(slots * self.limit, u64::MAX);
        self.bounds.resize(slots, u64::MAX);
    }

    #[inline]
    fn enter(&mut self, slot: usize, mut key: u64) {
        let keys = &mut self.keys[slot * self.limit..][..self.limit];
        for held in &mut *keys {
            let greater = if *held == key { u64::MAX } else { key.max(*held) };
            (*held, key) = (key.min(*held), greater);
        }
        self.bounds[slot] = keys[self.limit - 1];
    }
}
