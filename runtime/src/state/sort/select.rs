//! Discarding rows that cannot come first, by the first word of their keys, in one pass.

use std::ops::Range;

use foldhash::HashMap;

use super::TASK_ROWS;
use super::keys::{Cursor, Keys, Step};
use crate::memory::Block;
use crate::state::Stored;
use crate::value::Direction;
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
    let partition = Keys::new(partition, len, workers);
    let partition_step =
        Some(partition.step(Cursor::default())).filter(|s| partition.is_last(s))?;
    let order = Keys::new(order, len, workers);
    let order_step = order.telling_step(Cursor::default(), len, |row| row, workers);
    let kept = workers.map(shares(len, workers), |rows| {
        let mut board = Leaderboard::new(partition_step.bits, limit, rows.len());
        let (mut kept, mut slots, mut words) = (Vec::new(), Vec::new(), Vec::new());
        for block in chunks(rows, BLOCK_ROWS) {
            pack(&partition, &partition_step, block.clone(), &mut slots);
            pack(&order, &order_step, block, &mut words);
            board.locate(&mut slots)?;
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

/// The least few different keys of each partition.
struct Leaderboard {
    partition_bits: u32,
    limit: usize,
    max_slots: usize,
    /// The slot of each partition, where there are too many possible ones to give each its own.
    sparse: Option<HashMap<u64, u64>>,
    /// `limit` ascending keys for each slot.
    keys: Vec<u64>,
    /// The last key of each slot, apart so that they stay in cache.
    bounds: Vec<u64>,
}

impl Leaderboard {
    fn new(partition_bits: u32, limit: usize, rows: usize) -> Leaderboard {
        let max_slots = rows / limit / 2;
        let dense = Some(1 << partition_bits).filter(|&slots| slots <= max_slots);
        let (slots, sparse) = (dense.unwrap_or(0), dense.is_none().then(HashMap::default));
        let (keys, bounds) = (vec![u64::MAX; slots * limit], vec![u64::MAX; slots]);
        Leaderboard { partition_bits, limit, max_slots, sparse, keys, bounds }
    }

    /// Turns partitions' words into slots. Gives up if most rows would lead.
    fn locate(&mut self, words: &mut [u64]) -> Option<()> {
        let shift = u64::BITS - self.partition_bits;
        words.iter_mut().for_each(|word| *word = word.unbounded_shr(shift));
        if let Some(slots) = &mut self.sparse {
            for word in words {
                let next = slots.len() as u64;
                *word = *slots.entry(*word).or_insert(next);
            }
            self.keys.resize(slots.len() * self.limit, u64::MAX);
            self.bounds.resize(slots.len(), u64::MAX);
        }
        (self.bounds.len() <= self.max_slots).then_some(())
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
