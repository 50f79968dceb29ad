//! One thread's groups. A generated loop works on the leading fields, and calls in when it is out of
//! room; the interpreter hands over whole batches.

mod batches;
mod calls;

use bumpalo::Bump;

use super::merge::merge_equal;
use super::partitions::{PARTITIONS, Partitions};
use super::row::Row;
use super::spill::Spill;
use super::{GroupLayout, Method};
use crate::abi::Field;
use crate::batch::Batch;
use crate::error::Result;
use crate::field;
use crate::memory::{Block, Budget, Reservation, compact};

const PURPOSE: &str = "An aggregation";
const FIRST_CAPACITY: usize = 1 << 10;
/// A hash table that would outgrow this is emptied into the partitions instead.
const LARGEST_TABLE_BYTES: usize = 16 << 20;
const SPARSE_TABLE_BYTES: usize = 256 << 10;
/// From this many groups on, the share of repeats so far tells how many groups there are in all.
const TELLING_GROUPS: usize = 1 << 14;
const FIRST_MERGE_BYTES: usize = 512 << 20;

#[repr(C)]
pub struct Aggregator<'l> {
    /// The first row of `table`.
    rows: Row,
    /// `Hashed`: the table's capacity, less one.
    mask: usize,
    /// `Hashed`: how many more groups fit.
    room: usize,
    /// `Hashed`: input rows that found their group since the table was last empty.
    repeats: usize,
    /// `Hashed`: the partitions' cursors, once rows go straight there. Until then, 0.
    bypass: usize,
    /// `Runs`: the row of the latest group, at first a dummy before all others, and the last row.
    current: Row,
    last: Row,

    pub(super) layout: &'l GroupLayout,
    pub(super) table: Block<u8>,
    pub(super) partitions: Option<Partitions>,
    merge_at: usize,
    /// Holds the strings of keys and slots.
    pub(super) arena: Bump,
    pub(super) spill: Option<Spill>,
    pub(super) reserved: Reservation,
}

impl<'l> Aggregator<'l> {
    pub const ROWS: Field = field!(Aggregator, rows);
    pub const MASK: Field = field!(Aggregator, mask);
    pub const ROOM: Field = field!(Aggregator, room);
    pub const REPEATS: Field = field!(Aggregator, repeats);
    pub const BYPASS: Field = field!(Aggregator, bypass);
    pub const CURRENT: Field = field!(Aggregator, current);
    pub const LAST: Field = field!(Aggregator, last);
    /// A hash is shifted by this, and masked, to give its place in a table.
    pub const PLACE_SHIFT: u32 = 26;

    pub fn new(layout: &'l GroupLayout, budget: &Budget) -> Self {
        let mut aggregator = Aggregator {
            rows: Row::NONE,
            mask: 0,
            room: 0,
            repeats: 0,
            bypass: 0,
            current: Row::NONE,
            last: Row::NONE,
            layout,
            table: Block::zeroed(0),
            partitions: None,
            merge_at: FIRST_MERGE_BYTES,
            arena: Bump::new(),
            spill: None,
            reserved: budget.nothing(),
        };
        aggregator.replace_table(match layout.method {
            Method::Single => 1,
            Method::Direct { groups, .. } => groups,
            Method::Runs | Method::Hashed => FIRST_CAPACITY,
        });
        aggregator
    }

    /// Installs a table of initial rows, and returns the old one.
    fn replace_table(&mut self, capacity: usize) -> Block<u8> {
        let row_bytes = self.layout.row_bytes();
        let table = if self.layout.initial.iter().all(|&byte| byte == 0) {
            Block::zeroed(capacity * row_bytes)
        } else {
            let mut table = Block::scratch(capacity * row_bytes);
            repeat(&self.layout.initial, &mut table);
            table
        };
        let old = std::mem::replace(&mut self.table, table);
        self.rows = Row::first_of(&mut self.table);
        (self.mask, self.room) = (capacity - 1, self.groups_for(capacity));
        (self.current, self.last) = (self.rows, self.row(capacity - 1));
        old
    }

    #[inline(always)]
    pub(super) fn row(&self, index: usize) -> Row {
        self.rows.after(index * self.layout.row_bytes())
    }

    fn groups(&self) -> usize {
        self.groups_for(self.mask + 1) - self.room
    }

    /// How many groups a hash table takes. One that fits in cache is kept sparse, as what it costs then
    /// is mostly mispredicted collisions.
    fn groups_for(&self, capacity: usize) -> usize {
        capacity / if capacity * self.layout.row_bytes() <= SPARSE_TABLE_BYTES { 8 } else { 2 }
    }

    /// The rows of the hash table that hold a group.
    pub(super) fn used_rows(&self) -> Vec<Row> {
        compact((0..self.mask + 1).map(|index| (self.row(index), self.row(index).word(0) != 0)))
    }

    /// The row that has `key`, or the free one in which it belongs.
    #[inline]
    fn find(&self, key: Row) -> Row {
        let mut place = (self.layout.hash(key) >> Aggregator::PLACE_SHIFT) as usize;
        loop {
            let row = self.row(place & self.mask);
            if self.layout.same_key(row, key) || row.word(0) == 0 {
                return row;
            }
            place += 1;
        }
    }

    fn partitions(&mut self) -> &mut Partitions {
        self.partitions.get_or_insert_with(|| Partitions::new(self.layout.row_bytes()))
    }

    /// Lets `wanted` more groups in: by growing the table, by emptying it, or by giving it up.
    fn make_room(&mut self, wanted: usize) -> Result<()> {
        if self.bypass == 0 && self.room < wanted {
            let (groups, row_bytes) = (self.groups(), self.layout.row_bytes());
            let mut grown =
                (self.mask + 1) * if self.table.len() <= LARGEST_TABLE_BYTES / 16 { 4 } else { 2 };
            while self.groups_for(grown) < groups + wanted {
                grown *= 2;
            }
            let outgrown = grown * row_bytes > LARGEST_TABLE_BYTES && groups >= wanted;
            let hopeless = self.repeats < if outgrown { groups } else { groups / 32 };
            if hopeless && (outgrown || groups >= TELLING_GROUPS) {
                self.give_up_table();
            } else if outgrown {
                self.scatter(&self.used_rows());
                self.replace_table(self.mask + 1);
                self.repeats = 0;
            } else {
                let (used, _old) = (self.used_rows(), self.replace_table(grown));
                used.iter().for_each(|&row| self.find(row).copy_from(row, row_bytes));
                self.room -= groups;
            }
        }
        self.merge_partitions()?;
        self.keep_within_budget()
    }

    /// Accounts for all that it holds. If that is too much, hashed groups go to disk, and from then on
    /// new ones go straight to the partitions.
    pub(super) fn keep_within_budget(&mut self) -> Result<()> {
        let held = |groups: &Aggregator| {
            groups.table.len()
                + groups.arena.allocated_bytes()
                + groups.partitions.as_ref().map_or(0, Partitions::bytes)
        };
        if self.layout.method == Method::Hashed && !self.reserved.resize_sparingly(held(self)) {
            self.spill_all()?;
        }
        self.reserved.resize(held(self), PURPOSE)
    }

    pub(super) fn spill_all(&mut self) -> Result<()> {
        self.give_up_table();
        let partitions = self.partitions.take();
        let spill = self.spill.get_or_insert_with(Spill::new);
        for partition in 0..PARTITIONS {
            let mut rows = Vec::new();
            partitions.iter().for_each(|all| all.list(partition, &mut rows));
            merge_equal(self.layout, &mut rows, &self.arena)?;
            spill.write(self.layout, partition, &rows)?;
        }
        self.arena = Bump::new();
        self.give_up_table();
        Ok(())
    }

    /// Empties the table into the partitions, to which all further rows go.
    fn give_up_table(&mut self) {
        self.scatter(&self.used_rows());
        self.replace_table(1);
        self.bypass = self.partitions().cursors.as_mut_ptr() as usize;
    }

    fn scatter(&mut self, rows: &[Row]) {
        let (layout, partitions) = (self.layout, self.partitions());
        rows.iter().for_each(|&row| {
            partitions.append(layout.hash(row)).copy_from(row, layout.row_bytes())
        });
    }

    /// Merges the partitions once they have doubled, so that memory follows groups, not input rows.
    fn merge_partitions(&mut self) -> Result<()> {
        let Some(old) = self.partitions.take_if(|all| all.bytes() >= self.merge_at) else {
            return Ok(());
        };
        for partition in 0..PARTITIONS {
            let mut rows = Vec::new();
            old.list(partition, &mut rows);
            merge_equal(self.layout, &mut rows, &self.arena)?;
            self.scatter(&rows);
        }
        self.merge_at = self.merge_at.max(self.partitions().bytes() * 2);
        if self.bypass != 0 {
            self.bypass = self.partitions().cursors.as_mut_ptr() as usize;
        }
        Ok(())
    }

    fn runs(&self) -> usize {
        (self.current.address() - self.rows.address()) / self.layout.row_bytes()
    }

    fn reserve_runs(&mut self, wanted: usize) {
        let runs = self.runs();
        if runs + wanted > self.mask {
            let old = self.replace_table((runs + wanted + 1).next_power_of_two());
            self.table[..old.len()].copy_from_slice(&old);
            self.rows = Row::first_of(&mut self.table);
            self.current = self.row(runs);
        }
    }

    /// Takes out all runs so far. The next row starts a new one.
    pub fn drain_runs(&mut self) -> Result<Batch> {
        let rows = Vec::from_iter((1..=self.runs()).map(|run| self.row(run)));
        let batch = self.layout.read(&rows)?;
        repeat(
            &self.layout.initial,
            self.rows.bytes(0, (rows.len() + 1) * self.layout.row_bytes()),
        );
        self.current = self.rows;
        self.arena.reset();
        Ok(batch)
    }

    /// No fewer than the groups that it holds.
    pub(super) fn group_limit(&self) -> usize {
        let spilled = self.spill.as_ref().map_or(0, |spill| spill.rows);
        self.groups() + self.partitions.as_ref().map_or(0, Partitions::row_limit) + spilled
    }
}

/// Fills `table` with copies of `row`, doubling what is there.
fn repeat(row: &[u8], table: &mut [u8]) {
    table[..row.len()].copy_from_slice(row);
    let mut filled = row.len();
    while filled < table.len() {
        let more = filled.min(table.len() - filled);
        table.copy_within(..more, filled);
        filled += more;
    }
}
