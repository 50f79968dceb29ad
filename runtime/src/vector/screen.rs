//! Runs filters over blocks of rows, the most rewarding first, and passes on the survivors.

use std::ops::Range;

use super::{Filter, Mask, Verdict};
use crate::batch::{Batch, Consumer, Flow, Rows};

use crate::workers::chunks;

/// Rows for which one least and greatest value is kept.
pub const ZONE_ROWS: usize = 8192;
/// Survivors are gathered until there are this many, so that the next step starts seldom.
const SELECTION_ROWS: usize = 2048;
/// Blocks between two reviews of the filters' order.
const REVIEW_EVERY: u32 = 8;
/// An optional filter that keeps more than this share of its rows sits out some reviews.
const ASLEEP_ABOVE: f32 = 0.75;
const REVIEWS_ASLEEP: u32 = 8;

pub struct Screen<'a, C> {
    filters: Vec<Tracked<'a>>,
    all: &'a [Filter],
    blocks: u32,
    selection: Vec<u32>,
    next: C,
}

struct Tracked<'a> {
    filter: &'a Filter,
    seen: usize,
    kept: usize,
    asleep: u32,
}

impl Tracked<'_> {
    fn share_kept(&self) -> f32 {
        (self.kept as f32 + 0.5) / (self.seen as f32 + 1.0)
    }

    fn cost_per_dropped_row(&self) -> f32 {
        self.filter.cost() / (1.0 - self.share_kept())
    }

    fn verdict(&self, batch: &Batch, rows: &Range<usize>) -> Verdict {
        let zone = rows.start / ZONE_ROWS;
        match &self.filter.zones {
            Some(zones) if (rows.end - 1) / ZONE_ROWS == zone => {
                self.filter.judge(zones[zone], batch.columns[self.filter.column].nulls.is_some())
            }
            _ => Verdict::Unknown,
        }
    }
}

impl<'a, C> Screen<'a, C> {
    pub fn new(filters: &'a [Filter], next: C) -> Self {
        let tracked = filters.iter().map(|filter| Tracked { filter, seen: 0, kept: 0, asleep: 0 });
        Screen { filters: tracked.collect(), all: filters, blocks: 0, selection: Vec::new(), next }
    }

    /// The survivors of one block, if there are any.
    pub fn sift(&mut self, batch: &Batch, rows: Range<usize>) -> Option<Mask> {
        if self.filters.iter().any(|tracked| tracked.verdict(batch, &rows) == Verdict::NonePass) {
            return None;
        }
        if self.blocks < 2 || self.blocks.is_multiple_of(REVIEW_EVERY) {
            self.review();
        }
        self.blocks += 1;
        let (mut mask, mut live) = (Mask::all(rows.clone(), self.all), rows.len());
        for tracked in self.filters.iter_mut().filter(|tracked| tracked.asleep == 0) {
            if tracked.verdict(batch, &rows) == Verdict::AllPass {
                continue;
            }
            tracked.filter.apply(batch, &mut mask);
            tracked.seen += live;
            live = mask.count();
            tracked.kept += live;
            if live == 0 {
                return None;
            }
        }
        Some(mask)
    }

    fn review(&mut self) {
        self.filters.sort_by(|a, b| a.cost_per_dropped_row().total_cmp(&b.cost_per_dropped_row()));
        for tracked in &mut self.filters {
            let useless = tracked.filter.optional && tracked.share_kept() > ASLEEP_ABOVE;
            tracked.asleep = if tracked.asleep == 0 && useless {
                REVIEWS_ASLEEP
            } else {
                tracked.asleep.saturating_sub(1)
            };
            if tracked.asleep == 0 && tracked.seen > Mask::ROWS {
                (tracked.seen, tracked.kept) = (tracked.seen / 2, tracked.kept / 2);
            }
        }
    }
}

impl<C: Consumer> Screen<'_, C> {
    fn pass_on(&mut self, batch: &Batch) -> Flow {
        if self.selection.is_empty() {
            return Ok(());
        }
        let flow = self.next.push(batch, Rows::Selected(&self.selection));
        self.selection.clear();
        flow
    }
}

impl<C: Consumer> Consumer for Screen<'_, C> {
    fn push(&mut self, batch: &Batch, rows: Rows) -> Flow {
        let Rows::Range(range) = rows else {
            let dense = batch.take(&rows);
            return self.push(&dense, dense.all());
        };
        for block in chunks(range, Mask::ROWS) {
            if let Some(mask) = self.sift(batch, block) {
                mask.select_into(&mut self.selection);
            }
            if self.selection.len() >= SELECTION_ROWS {
                self.pass_on(batch)?;
            }
        }
        self.pass_on(batch)
    }

    fn end_morsel(&mut self, morsel: u64) -> Flow {
        self.next.end_morsel(morsel)
    }
}
