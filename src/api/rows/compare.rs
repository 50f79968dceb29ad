//! Whether two runs gave the same rows.

use std::cmp::Ordering;

use itertools::Itertools;

use super::Rows;
use crate::types::{DataType, Result};

/// One query, run by both engines.
pub struct Comparison {
    /// The run in which everything that can be compiled was.
    pub compiled: Rows,
    /// The run in which nothing was.
    pub interpreted: Rows,
    /// `None` if they agree, as [`Rows::difference`] judges it.
    pub difference: Option<String>,
}

type Row = Vec<Option<String>>;

impl Rows {
    /// Describes a way in which `other` differs, if there is one. The order of rows does not
    /// count, nor a relative error of 1e-9 in a DOUBLE or of 1e-6 in a FLOAT, as threads may add
    /// them up in any order.
    pub fn difference(&self, other: &Rows) -> Result<Option<String>> {
        let types = |rows: &Rows| rows.fields.iter().map(|field| &field.data_type).join(", ");
        if types(self) != types(other) {
            return Ok(Some(format!("columns of ({}) against ({})", types(self), types(other))));
        } else if self.len() != other.len() {
            return Ok(Some(format!("{} rows against {}", self.len(), other.len())));
        }
        let tolerances = self.fields.iter().map(|field| tolerance(&field.data_type)).collect_vec();
        let (ours, theirs) = (self.in_canonical_order()?, other.in_canonical_order()?);
        let differ = |(a, b): &(&Row, &Row)| {
            !itertools::izip!(*a, *b, &tolerances).all(|(a, b, &most)| is_close(a, b, most))
        };
        let show = |row: &Row| row.iter().map(|cell| cell.as_deref().unwrap_or("NULL")).join(", ");
        Ok(ours
            .iter()
            .zip(&theirs)
            .find(differ)
            .map(|(a, b)| format!("row ({}) against ({})", show(a), show(b))))
    }

    /// Sorted by the exact columns first, so that rounding errors seldom decide.
    fn in_canonical_order(&self) -> Result<Vec<Row>> {
        let (floats, exact): (Vec<_>, Vec<_>) =
            (0..self.fields.len()).partition(|&at| self.fields[at].data_type.is_floating());
        let mut rows = self.to_strings()?;
        rows.sort_unstable_by(|a, b| {
            let by_text = exact.iter().map(|&at| a[at].cmp(&b[at]));
            let by_number = floats.iter().map(|&at| number(&a[at]).total_cmp(&number(&b[at])));
            by_text.chain(by_number).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
        Ok(rows)
    }
}

fn tolerance(data_type: &DataType) -> Option<f64> {
    data_type.is_floating().then_some(if *data_type == DataType::Float { 1e-6 } else { 1e-9 })
}

/// NULL is a NaN of its own.
fn number(cell: &Option<String>) -> f64 {
    cell.as_ref().and_then(|text| text.parse().ok()).unwrap_or(-f64::NAN)
}

fn is_close(a: &Option<String>, b: &Option<String>, tolerance: Option<f64>) -> bool {
    let near =
        |most: f64| (number(a) - number(b)).abs() <= most * number(a).abs().min(number(b).abs());
    a == b || tolerance.is_some_and(near)
}
