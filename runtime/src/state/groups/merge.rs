//! All threads' groups, merged a piece at a time by whichever thread reads that piece.

use std::ops::Range;
use std::sync::Mutex;

use bumpalo::Bump;

use super::partitions::{PARTITIONS, Partitions};
use super::row::Row;
use super::spill::Spill;
use super::{Aggregator, Cursor, GroupLayout, Method};
use crate::batch::{Batch, Flow, Shape};
use crate::error::Result;
use crate::interrupt;
use crate::memory::{Block, Budget, Reservation, compact};
use crate::value::hash;
use crate::workers::{Workers, chunks};

const BATCH_GROUPS: usize = 2048;
const DIRECT_PIECE_GROUPS: usize = 1 << 14;
/// Fewer hashed groups than this are merged as one piece.
const PARTITIONED_FROM: usize = 1 << 14;

pub struct Groups {
    layout: GroupLayout,
    shares: Vec<Share>,
    pieces: usize,
    row_limit: usize,
}

/// What one thread gathered.
struct Share {
    _reserved: Reservation,
    spill: Option<Spill>,
    first: Row,
    /// The rows of its hash table, by piece.
    listed: Vec<Vec<Row>>,
    partitions: Option<Partitions>,
    table: Block<u8>,
    /// Only kept alive, for the rows that point into it.
    _arena: Mutex<Bump>,
}

impl Groups {
    pub fn new<'l>(
        layout: &'l GroupLayout,
        mut aggregators: Vec<Aggregator<'l>>,
        budget: &Budget,
        workers: &Workers,
    ) -> Result<Groups> {
        if layout.method == Method::Single && aggregators.is_empty() {
            aggregators.push(Aggregator::new(layout, budget));
        }
        // Once any are on disk, memory is short, and what follows will need it more.
        if aggregators.iter().any(|one| one.spill.is_some()) {
            workers.try_map(&mut aggregators, |one| {
                one.spill_all().and_then(|()| one.keep_within_budget())
            })?;
        }
        let (pieces, row_limit) = match layout.method {
            _ if aggregators.is_empty() => (0, 0),
            Method::Single => (1, 1),
            Method::Direct { groups, .. } => (groups.div_ceil(DIRECT_PIECE_GROUPS), groups),
            Method::Runs | Method::Hashed => {
                let groups = aggregators.iter().map(Aggregator::group_limit).sum();
                let scattered = aggregators.iter().any(|one| one.partitions.is_some());
                (if scattered || groups >= PARTITIONED_FROM { PARTITIONS } else { 1 }, groups)
            }
        };
        let shares = workers.if_worthwhile(pieces == PARTITIONS).map(aggregators, |aggregator| {
            let mut listed = Vec::new();
            if layout.method == Method::Hashed {
                listed.resize(pieces, Vec::new());
                let piece = |row| (layout.hash(row) >> Cursor::SHIFT) as usize & (pieces - 1);
                aggregator.used_rows().into_iter().for_each(|row| listed[piece(row)].push(row));
            }
            let first = aggregator.row(0);
            let Aggregator { table, partitions, arena, spill, reserved, .. } = aggregator;
            Share {
                _reserved: reserved,
                spill,
                first,
                listed,
                partitions,
                table,
                _arena: Mutex::new(arena),
            }
        });
        Ok(Groups { layout: layout.clone(), shares, pieces, row_limit })
    }

    pub fn shapes(&self) -> Vec<Shape> {
        self.layout.shapes()
    }

    pub fn bytes(&self) -> usize {
        let partitioned = |share: &Share| share.partitions.as_ref().map_or(0, Partitions::bytes);
        self.shares.iter().map(|share| share.table.len() + partitioned(share)).sum()
    }

    pub fn spilled_bytes(&self) -> usize {
        self.shares.iter().flat_map(|share| &share.spill).map(|spill| spill.file.bytes()).sum()
    }

    pub fn pieces(&self) -> usize {
        self.pieces
    }

    pub fn row_limit(&self) -> usize {
        self.row_limit
    }

    /// Merges a piece in place and passes on its groups. Each piece may be read once.
    pub fn read(&self, piece: usize, consume: &mut dyn FnMut(&Batch) -> Flow) -> Flow {
        let (layout, arena) = (&self.layout, Bump::new());
        match layout.method {
            Method::Single => {
                let all = self.shares[0].first;
                let pairs = Vec::from_iter(self.shares[1..].iter().map(|share| (all, share.first)));
                merge_pairs(layout, &pairs, &arena)?;
                consume(&layout.read(&[all])?)
            }
            Method::Direct { groups, present } => {
                let start = piece * DIRECT_PIECE_GROUPS;
                let piece = start..groups.min(start + DIRECT_PIECE_GROUPS);
                chunks(piece, BATCH_GROUPS * 2).try_for_each(|keys| {
                    let batch = self.read_direct(keys, present, &arena)?;
                    if batch.len > 0 { consume(&batch) } else { Ok(()) }
                })
            }
            Method::Runs | Method::Hashed => {
                let mut rows = Vec::new();
                for share in &self.shares {
                    share
                        .spill
                        .iter()
                        .try_for_each(|spill| spill.read(layout, piece, &arena, &mut rows))?;
                    rows.extend(&share.listed[piece]);
                    share.partitions.iter().for_each(|all| all.list(piece, &mut rows));
                }
                if !matches!(self.shares[..], [Share { partitions: None, .. }]) {
                    merge_equal(layout, &mut rows, &arena)?;
                }
                rows.chunks(BATCH_GROUPS).try_for_each(|rows| consume(&layout.read(rows)?))
            }
        }
    }

    fn read_direct(&self, keys: Range<usize>, present: usize, arena: &Bump) -> Result<Batch> {
        let (layout, all) = (&self.layout, &self.shares[0]);
        let row = |share: &Share, key: u64| share.first.after(key as usize * layout.row_bytes());
        let used_keys = |share: &Share| {
            compact(
                keys.clone()
                    .map(|key| (key as u64, row(share, key as u64).get::<u8>(present) != 0)),
            )
        };
        for share in &self.shares[1..] {
            let pairs = Vec::from_iter(
                used_keys(share).into_iter().map(|key| (row(all, key), row(share, key))),
            );
            pairs.iter().for_each(|(to, _)| to.set(present, 1_u8));
            merge_pairs(layout, &pairs, arena)?;
        }
        let keys = used_keys(all);
        let rows = Vec::from_iter(keys.iter().map(|&key| row(all, key)));
        layout.read_keyed(&[keys], &rows)
    }
}

fn merge_pairs(layout: &GroupLayout, pairs: &[(Row, Row)], arena: &Bump) -> Result<()> {
    layout.slots.iter().try_for_each(|slot| slot.merge(pairs, arena))
}

/// Folds rows with equal keys into the first of them, and leaves only those in `rows`.
pub(super) fn merge_equal(layout: &GroupLayout, rows: &mut Vec<Row>, arena: &Bump) -> Result<()> {
    interrupt::spend(rows.len());
    let mut table = Block::zeroed((rows.len() * 2).next_power_of_two());
    let mut kept = Vec::with_capacity(rows.len());
    for batch in chunks(0..rows.len(), BATCH_GROUPS / 2) {
        let firsts = if layout.key_bytes() == 8 {
            let hash = |row: Row| hash::mix(0, row.word(0));
            find_firsts(&mut table, rows, batch.clone(), hash, |a, b| a.word(0) == b.word(0))
        } else {
            find_firsts(
                &mut table,
                rows,
                batch.clone(),
                |row| layout.hash(row),
                |a, b| layout.same_key(a, b),
            )
        };
        let pairs = || firsts.iter().copied().zip(rows[batch.clone()].iter().copied());
        let is_first = |(first, row): (Row, Row)| first.address() == row.address();
        kept.extend(compact(pairs().map(|pair| (pair.1, is_first(pair)))));
        merge_pairs(layout, &compact(pairs().map(|pair| (pair, !is_first(pair)))), arena)?;
    }
    *rows = kept;
    Ok(())
}

/// For each row of `batch`, the first of `rows` with its key. `table` holds positions, plus one.
///
/// Whether a key is new cannot be predicted, so nothing branches on it: all rows claim a place if it is
/// free, then all compare with whoever holds it, and those that met another key try the next place.
#[inline(always)]
fn find_firsts(
    table: &mut [u32],
    rows: &[Row],
    batch: Range<usize>,
    hash: impl Fn(Row) -> u64,
    same_key: impl Fn(Row, Row) -> bool,
) -> Vec<Row> {
    let (start, mask) = (batch.start, table.len() - 1);
    let mut firsts = vec![Row::NONE; batch.len()];
    let place = |at: usize| (hash(rows[at]) >> Aggregator::PLACE_SHIFT) as u32;
    let mut pending = Vec::from_iter(batch.map(|at| (at as u32, place(at))));
    while !pending.is_empty() {
        for &(at, place) in &pending {
            let held = &mut table[place as usize & mask];
            *held = std::hint::select_unpredictable(*held == 0, at + 1, *held);
            firsts[at as usize - start] = rows[*held as usize - 1];
        }
        let collided = |at: usize| !same_key(firsts[at - start], rows[at]);
        pending = compact(
            pending.iter().map(|&(at, place)| ((at, place.wrapping_add(1)), collided(at as usize))),
        );
    }
    firsts
}
