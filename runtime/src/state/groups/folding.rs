//! Folds rows into slots, merges slots, and reads them out.

use bumpalo::Bump;

use super::keys::ordinals_as;
use super::row::Row;
use super::{SlotLayout, Storage};
use crate::batch::{Integer, Layout, Strings, Values, Vector};
use crate::error::{Error, Result};
use crate::match_integer_layout;
use crate::value::{Fold, Merge, Moments};

impl SlotLayout {
    /// Folds each row of `inputs` into the matching one of `rows`.
    pub(super) fn update(&self, rows: &[Row], inputs: &[Vector], arena: &Bump) -> Result<()> {
        if inputs.iter().any(|input| input.nulls.is_some()) {
            let valid = |at: &u32| inputs.iter().all(|input| !input.is_null(*at as usize));
            let valid = Vec::from_iter((0..rows.len() as u32).filter(valid));
            let rows = Vec::from_iter(valid.iter().map(|&at| rows[at as usize]));
            let take =
                |input: &Vector| input.take(&crate::batch::Rows::Selected(&valid)).with_nulls(None);
            return self.update(&rows, &Vec::from_iter(inputs.iter().map(take)), arena);
        }
        let at = self.offset;
        let floats = |input: &Vector| match &input.values {
            Values::F64(floats) => floats.clone(),
            other => {
                other.as_slice::<f32>().unwrap_or_default().iter().map(|&f| f64::from(f)).collect()
            }
        };
        let bits = |input: &Vector| {
            Vector::new(Vec::from_iter(floats(input).iter().map(|f| f.to_bits() as i64)))
        };
        match (self.storage, inputs) {
            (Storage::Integer(layout), _) if self.spec.fold == Fold::Count => {
                match_integer_layout!(layout,
                    T => rows.iter().for_each(|row| row.set::<T>(at, row.get::<T>(at) + 1)),
                    _ => {},
                )
            }
            (Storage::Integer(_), [input]) if self.holds_float_bits() => {
                self.fold_integers::<i64>(self.spec.fold, rows, &bits(input));
            }
            (Storage::Integer(layout), [input]) => match_integer_layout!(layout,
                T => self.fold_integers::<T>(self.spec.fold, rows, input),
                _ => {},
            ),
            (Storage::CheckedSum, [input]) => {
                for (row, &term) in rows.iter().zip(&input.values.integers::<i128>()) {
                    row.set(at, term.checked_add(row.get(at)).ok_or_else(SlotLayout::overflow)?);
                }
            }
            (Storage::FloatSum, [input]) => {
                rows.iter()
                    .zip(&floats(input))
                    .for_each(|(row, term)| row.set(at, row.get::<f64>(at) + term));
            }
            (Storage::Bytes, [words, value @ ..]) if self.takes_words() => {
                self.summarize_all(rows, words, value.first(), arena)
            }
            (Storage::Bytes, [input]) if input.is_bytes() => {
                rows.iter()
                    .zip(0..)
                    .for_each(|(&row, at)| self.fold_bytes(row, input.bytes(at), arena));
            }
            (Storage::Bytes, [input]) => {
                let numbers =
                    if input.values.layout().is_integer() { input.clone() } else { bits(input) };
                let width = self.appended_width();
                numbers.zip_ordinals(rows.iter(), |&row, n| {
                    self.fold_bytes(row, &n.to_le_bytes()[..width], arena)
                });
            }
            (Storage::Moments(_), [input]) if input.is_bytes() => {
                rows.iter()
                    .zip(0..)
                    .for_each(|(&row, at)| self.fold_bytes(row, input.bytes(at), arena));
            }
            (Storage::Moments(_), [x, ..]) => {
                let (xs, ys) = (floats(x), inputs.get(1).map(floats));
                for (at, &row) in rows.iter().enumerate() {
                    self.with_moments(row, |sums| {
                        sums.add(xs[at], ys.as_ref().map_or(0.0, |ys| ys[at]))
                    });
                }
            }
            _ => return Err(Error::internal("A fold has the wrong number of inputs.")),
        }
        if let Some(seen) = self.seen {
            let distinct = if self.is_global { 1 } else { rows.len() };
            rows.iter().take(distinct).for_each(|row| row.set(seen, 1_u8));
        }
        Ok(())
    }

    fn fold_integers<T: Integer>(&self, fold: Fold, rows: &[Row], input: &Vector) {
        let mut terms = vec![T::truncate(0); rows.len()];
        input.zip_ordinals(terms.iter_mut(), |term, ordinal| *term = T::truncate(ordinal));
        let add = |a: T, b: T| T::truncate(i128::wrapping_add(a.into(), b.into()));
        // Through the row, each term would wait for the store before it.
        let total = match fold {
            Fold::Sum if self.is_global => terms.iter().copied().reduce(add),
            Fold::Min if self.is_global => terms.iter().copied().reduce(T::min),
            Fold::Max if self.is_global => terms.iter().copied().reduce(T::max),
            _ => return self.combine(fold, rows.iter().copied().zip(terms)),
        };
        self.combine(fold, rows.iter().copied().zip(total));
    }

    #[inline]
    fn combine<T: Integer>(&self, fold: Fold, terms: impl Iterator<Item = (Row, T)>) {
        #[inline(always)]
        fn each<T: Integer>(
            terms: impl Iterator<Item = (Row, T)>,
            at: usize,
            op: impl Fn(i128, i128) -> i128,
        ) {
            terms.for_each(|(row, term)| {
                row.set(at, T::truncate(op(row.get::<T>(at).into(), term.into())))
            });
        }
        let at = self.offset;
        match (fold, self.seen) {
            (Fold::Min, _) => terms.for_each(|(row, term)| row.set(at, term.min(row.get(at)))),
            (Fold::Max, _) => terms.for_each(|(row, term)| row.set(at, term.max(row.get(at)))),
            (Fold::BitAnd, _) => each(terms, at, |a, b| a & b),
            (Fold::BitOr, _) => each(terms, at, |a, b| a | b),
            (Fold::BitXor, _) => each(terms, at, |a, b| a ^ b),
            (Fold::First, Some(seen)) => terms.for_each(|(row, term)| {
                row.set(at, if row.get::<u8>(seen) == 0 { term } else { row.get(at) });
                row.set(seen, 1_u8);
            }),
            (Fold::First | Fold::Last, _) => each(terms, at, |_, b| b),
            _ => each(terms, at, i128::wrapping_add),
        }
    }

    /// Folds in one byte string, and notes that the slot has seen a row.
    #[inline]
    pub(super) fn fold_bytes(&self, row: Row, bytes: &[u8], arena: &Bump) {
        let empty = self.seen.is_some_and(|seen| row.get::<u8>(seen) == 0);
        let held = || row.text(self.offset);
        match self.spec.fold {
            Fold::Moments => self.with_moments(row, |sums| sums.merge(&Moments::from_bytes(bytes))),
            fold if fold.keeps_summary() => fold.merge_summary(&mut self.held(row, arena), bytes),
            Fold::Append => self.write_bytes(row, held().len(), bytes, arena),
            Fold::User(Merge(merge)) if !held().is_empty() => {
                merge(row.follow(self.offset).bytes(0, bytes.len()), bytes)
            }
            Fold::Min if !empty && bytes >= held() => {}
            Fold::Max if bytes <= held() => {}
            Fold::First if !empty => {}
            _ => self.write_bytes(row, 0, bytes, arena),
        }
        if let Some(seen) = self.seen {
            row.set(seen, 1_u8);
        }
    }

    /// Leaves the buffer with its first `kept` bytes, followed by `bytes`.
    #[inline]
    fn write_bytes(&self, row: Row, kept: usize, bytes: &[u8], arena: &Bump) {
        self.held(row, arena).resize(kept, kept + bytes.len())[kept..].copy_from_slice(bytes);
    }

    #[inline(always)]
    fn with_moments(&self, row: Row, change: impl FnOnce(&mut Moments)) {
        let apply = |bytes: &mut [u8]| {
            let mut sums = Moments::from_bytes(bytes);
            change(&mut sums);
            bytes.copy_from_slice(&sums.to_bytes()[..bytes.len()]);
        };
        // Constant lengths let the copies become moves.
        if self.storage.bytes() == 32 {
            apply(row.bytes(self.offset, 32))
        } else {
            apply(row.bytes(self.offset, 64))
        }
    }

    /// Folds the slot of each pair's second row into that of its first.
    pub(super) fn merge(&self, pairs: &[(Row, Row)], arena: &Bump) -> Result<()> {
        let at = self.offset;
        let pairs = pairs
            .iter()
            .copied()
            .filter(|(_, from)| self.seen.is_none_or(|seen| from.get::<u8>(seen) != 0));
        match self.storage {
            Storage::Integer(layout) => match_integer_layout!(layout,
                T => self.combine(self.spec.fold, pairs.clone().map(|(to, from)| (to, from.get::<T>(at)))),
                _ => {},
            ),
            Storage::CheckedSum => {
                for (to, from) in pairs.clone() {
                    to.set(
                        at,
                        to.get::<i128>(at)
                            .checked_add(from.get(at))
                            .ok_or_else(SlotLayout::overflow)?,
                    );
                }
            }
            Storage::FloatSum => pairs
                .clone()
                .for_each(|(to, from)| to.set(at, to.get::<f64>(at) + from.get::<f64>(at))),
            Storage::Bytes => {
                pairs.clone().for_each(|(to, from)| self.fold_bytes(to, from.text(at), arena))
            }
            Storage::Moments(len) => {
                pairs.clone().for_each(|(to, from)| self.fold_bytes(to, from.bytes(at, len), arena))
            }
        }
        if let Some(seen) = self.seen {
            pairs.for_each(|(to, _)| to.set(seen, 1_u8));
        }
        Ok(())
    }

    pub(super) fn read(&self, rows: &[Row]) -> Result<Vector> {
        let (at, rows) = (self.offset, rows.iter());
        let seen = self.seen.filter(|_| self.shape.nullable);
        // What lies under a NULL must still be a valid code.
        let or_zero = |row: &Row, held: i128| {
            if seen.is_none_or(|seen| row.get::<u8>(seen) != 0) { held } else { 0 }
        };
        let bits = |row: &Row| row.get::<f64>(at);
        let values: Values = match self.storage {
            Storage::FloatSum => Vec::from_iter(rows.clone().map(bits)).into(),
            _ if self.holds_float_bits() && self.shape.layout == Layout::F64 => {
                Vec::from_iter(rows.clone().map(bits)).into()
            }
            _ if self.holds_float_bits() => {
                Vec::from_iter(rows.clone().map(|row| bits(row) as f32)).into()
            }
            Storage::Bytes => Strings::from_iter(rows.clone().map(|row| row.text(at))).into(),
            Storage::Moments(len) => Strings::from_iter(
                rows.clone().map(|row| Moments::from_bytes(row.bytes(at, len)).to_bytes()),
            )
            .into(),
            Storage::Integer(_) | Storage::CheckedSum => {
                match_integer_layout!(self.storage.layout(),
                    T => {
                        let held = rows.clone().map(|row| or_zero(row, Into::into(row.get::<T>(at))));
                        if self.checked.is_some_and(|(min, max)| held.clone().any(|sum| sum < min || sum > max)) {
                            return Err(SlotLayout::overflow());
                        }
                        ordinals_as(self.shape.layout, held)
                    },
                    _ => unreachable!("not integers"),
                )
            }
        };
        let nulls = seen.map(|seen| Vec::from_iter(rows.map(|row| row.get::<u8>(seen) ^ 1)).into());
        Ok(Vector { values, dictionary: self.shape.dictionary.clone(), nulls })
    }
}
