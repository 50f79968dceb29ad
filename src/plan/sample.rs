//! Tries a filter on its table's sample.

use super::{Operator, Plan};
use crate::eval;
use crate::expr::{Expr, ExprKind};

/// Fewer independent hits than this say little more than that a filter keeps few rows.
const TELLING_HITS: usize = 4;
/// The share of a table that can lie between the stretches of which a file's sample is made.
const UNSAMPLED_STRETCH: f64 = 0.02;

pub(super) struct Trial {
    hits: Vec<u32>,
    sampled: f64,
    is_whole_table: bool,
    /// Whether statistics alone give a fair guess, as they do for `column < literal`.
    is_measurable: bool,
}

impl Trial {
    pub fn on_sample(condition: &Expr, input: &Plan) -> Option<Trial> {
        let Operator::Scan(scan) = input.operator() else { return None };
        let statistics = scan.table.statistics();
        let sample = statistics.sample.as_ref().filter(|sample| sample.len > 0)?;
        if !condition.is_deterministic() || !input.covers(condition) {
            return None;
        }
        let is_opaque = |node: &Expr| matches!(node.kind(), ExprKind::Call(_) | ExprKind::Case);
        Some(Trial {
            hits: eval::select(condition, &scan.columns, &sample.project(&scan.fields)).ok()?,
            sampled: sample.len as f64,
            is_whole_table: sample.len as f64 >= statistics.rows,
            is_measurable: !condition.nodes().any(is_opaque),
        })
    }

    /// The selectivity, given what statistics suggest. Neighbouring hits count as one piece of evidence:
    /// in a table that is in order by the tested column, they may be all of one stretch.
    pub fn corrected(&self, guessed: f64) -> f64 {
        let share = self.hits.len() as f64 / self.sampled;
        let runs = self.hits.chunk_by(|a, b| a + 1 == *b).count();
        if self.is_whole_table || runs >= TELLING_HITS {
            return share;
        }
        let doubt = if self.is_measurable { UNSAMPLED_STRETCH } else { 0.5 / self.sampled };
        guessed.clamp(share - doubt, share + doubt)
    }
}
