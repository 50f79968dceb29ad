//! The functions that fetch another row's value.

use super::{Frames, Partitions};
use crate::batch::{Rows, Vector};

impl Partitions<'_> {
    /// The value `offset` rows on from each row, and whether its partition has such a row.
    pub fn shift(self, values: &Vector, offset: i64, ignore_nulls: bool) -> (Vector, Vector) {
        let counted = Counted::new(values, ignore_nulls && offset != 0);
        let rows = self.each_row(|partition, row| {
            let from = counted.before(row + usize::from(offset > 0)) - i64::from(offset > 0);
            counted
                .row(from.saturating_add(offset))
                .filter(|&row| partition.contains(&(row as usize)))
        });
        let found: Vec<i8> = rows.iter().map(|row| row.is_some().into()).collect();
        (pick(values, &rows), Vector::new(found))
    }
}

impl Frames {
    /// The value at `position` in each frame, counting from 1.
    pub fn nth(&self, values: &Vector, position: u64, ignore_nulls: bool) -> Vector {
        let counted = Counted::new(values, ignore_nulls);
        let rows = self.ranges.iter().map(|frame| {
            let index =
                (counted.before(frame.start as usize) - 1).saturating_add_unsigned(position);
            counted.row(index).filter(|row| frame.contains(row))
        });
        pick(values, &rows.collect::<Vec<_>>())
    }
}

/// The rows that an offset counts.
enum Counted {
    All,
    NotNull { rows: Vec<u32>, before: Vec<u32> },
}

impl Counted {
    fn new(values: &Vector, ignore_nulls: bool) -> Counted {
        let Some(nulls) = values.nulls.as_ref().filter(|_| ignore_nulls) else {
            return Counted::All;
        };
        let (mut rows, mut before) = (Vec::new(), vec![0]);
        for (row, &null) in (0..).zip(nulls) {
            rows.extend((null == 0).then_some(row));
            before.push(rows.len() as u32);
        }
        Counted::NotNull { rows, before }
    }

    fn before(&self, row: usize) -> i64 {
        match self {
            Counted::All => row as i64,
            Counted::NotNull { before, .. } => before[row].into(),
        }
    }

    fn row(&self, index: i64) -> Option<u32> {
        let index = u32::try_from(index).ok()?;
        match self {
            Counted::All => Some(index),
            Counted::NotNull { rows, .. } => rows.get(index as usize).copied(),
        }
    }
}

/// The values at `rows`, and NULL for `None`. There must be a value.
pub(super) fn pick(values: &Vector, rows: &[Option<u32>]) -> Vector {
    let nulls = rows.iter().map(|row| u8::from(row.is_none_or(|row| values.is_null(row as usize))));
    let rows: Vec<u32> = rows.iter().map(|row| row.unwrap_or(0)).collect();
    values.take(&Rows::Selected(&rows)).with_nulls(Some(nulls.collect()))
}
