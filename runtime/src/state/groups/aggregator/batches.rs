//! Finds the groups of a whole batch, as the interpreter needs it.

use super::Aggregator;
use crate::batch::{Batch, Vector};
use crate::error::Result;
use crate::state::groups::keys::short_text;
use crate::state::groups::row::Row;
use crate::state::groups::{KeyValue, Method, SHORT_TEXT};

impl Aggregator<'_> {
    /// Folds in a batch of the keys, then the inputs of each slot in turn.
    pub(in crate::state::groups) fn update(&mut self, batch: &Batch) -> Result<()> {
        let (keys, mut inputs) = batch.columns.split_at(self.layout.keys.len());
        let rows = self.locate(keys, batch.len)?;
        self.layout.slots.iter().try_for_each(|slot| {
            let own = inputs.split_off(..slot.spec.inputs.len()).unwrap_or_default();
            slot.update(&rows, own, &self.arena)
        })
    }

    /// The row of each key, made if need be.
    fn locate(&mut self, keys: &[Vector], len: usize) -> Result<Vec<Row>> {
        let layout = self.layout;
        let mut words = vec![vec![0; len]; layout.words];
        layout.keys.iter().zip(keys).for_each(|(key, vector)| key.pack(vector, &mut words));
        match layout.method {
            Method::Single => return Ok(vec![self.rows; len]),
            Method::Direct { groups, present } => {
                assert!(words[0].iter().all(|&word| word < groups as u64));
                let rows = Vec::from_iter(words[0].iter().map(|&word| self.row(word as usize)));
                rows.iter().for_each(|row| row.set(present, 1_u8));
                return Ok(rows);
            }
            Method::Runs => self.reserve_runs(len),
            Method::Hashed => self.make_room(len)?,
        }
        let mut staging = vec![0_u64; len * layout.key_bytes() / 8];
        let first = Row::first_of(&mut staging);
        let staged = || (0..len).map(|at| first.after(at * layout.key_bytes()));
        for (word, values) in words.iter().enumerate() {
            staged()
                .zip(values)
                .for_each(|(key, value)| key.set(word * 8, value | u64::from(word == 0)));
        }
        for (key, vector) in layout.keys.iter().zip(keys) {
            if let KeyValue::Text { index, .. } = key.value {
                let valid = staged().zip(0..).filter(|(_, at)| !vector.is_null(*at));
                let offset = layout.text_offset(index);
                valid.for_each(|(key, at)| match short_text(vector.bytes(at)) {
                    Some(words) => key.set(offset, words),
                    None => key.set_text(offset, vector.bytes(at)),
                });
            }
        }
        Ok(match layout.method {
            Method::Runs => staged().map(|key| self.extend_run(key)).collect(),
            _ if self.bypass != 0 => staged().map(|key| self.append(key)).collect(),
            _ => staged().map(|key| self.find_or_insert(key)).collect(),
        })
    }

    #[inline]
    fn adopt_key(&self, row: Row, key: Row) -> Row {
        row.copy_from(key, self.layout.key_bytes());
        for at in (0..self.layout.texts).map(|index| self.layout.text_offset(index)) {
            if key.text(at).len() > SHORT_TEXT {
                row.set_text(at, self.arena.alloc_slice_copy(key.text(at)));
            }
        }
        row
    }

    fn extend_run(&mut self, key: Row) -> Row {
        if !self.layout.same_key(self.current, key) {
            self.current = self.adopt_key(self.current.after(self.layout.row_bytes()), key);
        }
        self.current
    }

    fn append(&mut self, key: Row) -> Row {
        let layout = self.layout;
        let row = self.partitions().append(layout.hash(key));
        row.bytes(0, layout.row_bytes()).copy_from_slice(&layout.initial);
        self.adopt_key(row, key)
    }

    #[inline]
    fn find_or_insert(&mut self, key: Row) -> Row {
        let row = self.find(key);
        if row.word(0) != 0 {
            self.repeats += 1;
            return row;
        }
        self.room -= 1;
        self.adopt_key(row, key)
    }
}
