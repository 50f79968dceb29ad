//! For readers that run the vector stage's filters themselves, to decode only the rows that pass.

use wholestage_runtime::batch::{Batch, Bounds};
use wholestage_runtime::vector::{Filter, Mask, Test, Verdict};
use wholestage_runtime::workers::chunks;

/// Picking out the survivors of a filter that keeps more than this costs more than it saves.
pub const MAX_SHARE_KEPT: f32 = 0.6;

pub fn columns_read(filter: &Filter) -> impl Iterator<Item = usize> + use<> {
    let other = if let Test::Compare(_, other) = filter.test { Some(other) } else { None };
    [filter.column].into_iter().chain(other)
}

/// `filter` for a batch that has only `columns`, among which are those that it reads.
pub fn renumbered(filter: &Filter, columns: &[usize]) -> Filter {
    let position = |column: usize| columns.iter().take_while(|&&other| other != column).count();
    let test = match filter.test {
        Test::Compare(comparison, other) => Test::Compare(comparison, position(other)),
        _ => filter.test.clone(),
    };
    Filter { column: position(filter.column), test, ..filter.clone() }
}

/// Whether any row can pass, if its integer lies within `bounds`.
pub fn may_pass(filter: &Filter, bounds: Option<Bounds>, nullable: bool) -> bool {
    let words = bounds.and_then(|(min, max)| min.try_into().ok().zip(max.try_into().ok()));
    words.is_none_or(|words| filter.judge(words, nullable) != Verdict::NonePass)
}

/// The rows that pass all `filters`.
pub fn passing(filters: &[Filter], batch: &Batch) -> Vec<u32> {
    let mut rows = Vec::new();
    for block in chunks(0..batch.len, Mask::ROWS) {
        let mut mask = Mask::all(block, filters);
        filters.iter().for_each(|filter| filter.apply(batch, &mut mask));
        mask.select_into(&mut rows);
    }
    rows
}
