//! Rows on their way into the files of a table that has a location.

use super::command::Command;
use super::{Analyzer, same_name};
use crate::catalog::Key;
use crate::expr::{Direction, SortKey};
use crate::functions::ordering_key;
use crate::plan::Plan;
use crate::sources::{Destination, FileSource, WriteMode};
use crate::types::Result;

impl Analyzer<'_> {
    /// `rows` have the columns that `source` declares, in its order.
    pub(super) fn write(
        &self,
        key: Key,
        source: FileSource,
        mut rows: Plan,
        mode: WriteMode,
    ) -> Result<Command> {
        Destination::new(&source, self.settings)?;
        let sorted_by = source.buckets.iter().flat_map(|buckets| &buckets.sorted_by);
        let keys: Vec<SortKey> = sorted_by
            .filter_map(|name| rows.output().iter().find(|column| same_name(&column.name, name)))
            .map(|column| SortKey {
                expr: ordering_key(column.expr()),
                direction: Direction::ASCENDING,
            })
            .collect();
        if !keys.is_empty() {
            rows = rows.sort(keys);
        }
        Ok(Command::Write { key, source, rows, mode })
    }
}
