//! Tables whose rows are dealt into files by a hash of some columns, as Spark deals them.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{DataFile, same_name};
use crate::expr::{Column, Comparison, Expr, ExprKind};
use crate::syntax::Buckets;
use crate::types::{Field, Result, Settings, Value, error};
use crate::{eval, functions};

/// A row lies in bucket `pmod(hash(fields), count)`.
#[derive(Clone, Debug)]
pub struct Bucketing {
    /// Positions among the table's fields.
    pub fields: Vec<usize>,
    pub count: usize,
}

impl Bucketing {
    pub(super) fn new(declared: &Buckets, fields: &[Field]) -> Result<Bucketing> {
        let position = |name: &str| {
            let found = fields.iter().position(|field| same_name(&field.name, name));
            found.ok_or_else(|| {
                error!(COLUMN_NOT_DEFINED_IN_TABLE, "The files have no column `{name}`.")
            })
        };
        if !(1..=100_000).contains(&declared.count) {
            return Err(error!(INVALID_BUCKET_COUNT, "A table has 1 to 100000 buckets."));
        }
        let fields = declared.columns.iter().map(|name| position(name)).try_collect()?;
        Ok(Bucketing { fields, count: declared.count as usize })
    }

    /// The bucket columns, if a scan of `fields` as `columns` reads them all.
    pub fn columns<'a>(&self, fields: &[usize], columns: &'a [Column]) -> Option<Vec<&'a Column>> {
        let column = |wanted| Some(&columns[fields.iter().position(|field| field == wanted)?]);
        self.fields.iter().map(column).collect()
    }

    /// The only buckets in which a row can pass `filters`; `None` if it may be in any.
    pub fn select(
        &self,
        fields: &[usize],
        columns: &[Column],
        filters: &[Expr],
    ) -> Option<BTreeSet<usize>> {
        let [key] = self.columns(fields, columns)?[..] else { return None };
        self.passing(&Expr::all(filters.iter().cloned()), key)
    }

    fn passing(&self, filter: &Expr, key: &Column) -> Option<BTreeSet<usize>> {
        let is_key = |expr: &Expr| expr.as_column() == Some(key);
        let of_terms = filter.args().iter().map(|term| self.passing(term, key));
        let values = match (filter.kind(), filter.args()) {
            (ExprKind::And, _) => return of_terms.flatten().reduce(|a, b| &a & &b),
            (ExprKind::Or, _) => return of_terms.reduce(|a, b| Some(&a? | &b?))?,
            (ExprKind::Compare(Comparison::Equal) | ExprKind::NotDistinct, [a, b]) => {
                let (_, other) = [(a, b), (b, a)].into_iter().find(|(side, _)| is_key(side))?;
                std::slice::from_ref(other.as_literal()?)
            }
            (ExprKind::In(values), [tested]) if is_key(tested) => values,
            (ExprKind::IsNull, [tested]) if is_key(tested) => &[Value::Null],
            _ => return None,
        };
        let settings = Settings::default();
        let bucket = |value: &Value| {
            let literal = Expr::literal(value.clone(), key.data_type.clone());
            let hash = eval::constant(&functions::call("hash", vec![literal], &settings).ok()?);
            Some(hash.ok()?.as_int()?.rem_euclid(self.count as i128) as usize)
        };
        values.iter().map(bucket).collect()
    }

    /// The number after the last `_` of its name, as in `part-0-a1b2_00003.c000.parquet`.
    pub(super) fn bucket_of(&self, file: &DataFile) -> Result<usize> {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        let number =
            name.rsplit_once('_').and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
        number.filter(|&bucket| bucket < self.count).ok_or_else(|| {
            let (path, count) = (file.path.display(), self.count);
            error!(INVALID_BUCKET_FILE, "The name of {path} has no bucket number below {count}.")
        })
    }
}
