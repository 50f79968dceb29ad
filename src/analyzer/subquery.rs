//! Subqueries in expressions. Each becomes the right side of a join, and leaves a column behind.

use super::Analyzer;
use super::reference::fields_of;
use super::step::{Step, Subquery};
use crate::expr::{Column, Expr};
use crate::plan::{JoinKind, Plan};
use crate::syntax::{Expression, Query};
use crate::types::{DataType, Error, Result, error};

impl Analyzer<'_> {
    pub(super) fn scalar_subquery(&mut self, query: &Query) -> Result<Expr> {
        self.subquery("scalar", query, |_, plan| match plan.output() {
            [column] => Ok((JoinKind::Single, Expr::boolean(true), column.clone())),
            columns => Err(error!(
                INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN,
                "A subquery that stands for a value has one column, not {}.",
                columns.len()
            )),
        })
    }

    pub(super) fn exists(&mut self, query: &Query) -> Result<Expr> {
        let mark = Column::new("exists", DataType::Boolean);
        self.subquery("exists", query, |_, _| {
            Ok((JoinKind::Exists(mark.clone()), Expr::boolean(true), mark))
        })
    }

    pub(super) fn in_query(&mut self, values: &[Expression], query: &Query) -> Result<Expr> {
        let values = self.expressions(values)?;
        let mark = Column::new("in", DataType::Boolean);
        let form = format!("{} in", itertools::join(&values, ", "));
        self.subquery(&form, query, |this, plan| {
            Ok((JoinKind::Any(mark.clone()), this.membership(values, plan.output())?, mark))
        })
    }

    fn membership(&self, mut values: Vec<Expr>, columns: &[Column]) -> Result<Expr> {
        if let ([value], [_, _, ..]) = (&values[..], columns)
            && let Some(fields) = fields_of(value)
        {
            values = fields.into_iter().map(|field| field.expr).collect();
        }
        if values.len() != columns.len() {
            return Err(error!(
                DATATYPE_MISMATCH.IN_SUBQUERY_LENGTH_MISMATCH,
                "IN compares {} value(s) with {} column(s).",
                values.len(),
                columns.len()
            ));
        }
        let equal = |(value, column): (Expr, &Column)| {
            let types = [value.data_type().clone(), column.data_type.clone()];
            let common = crate::functions::common_type(&types, self.settings).ok_or_else(|| {
                let [left, right] = &types;
                error!(
                    DATATYPE_MISMATCH.IN_SUBQUERY_DATA_TYPE_MISMATCH,
                    "IN cannot compare {left} with {right}."
                )
            })?;
            self.function("=", [self.cast(value, &common)?, self.cast(column.expr(), &common)?])
        };
        Ok(Expr::all(values.into_iter().zip(columns).map(equal).collect::<Result<Vec<_>>>()?))
    }

    /// `join` gives the kind of join, its condition, and the column that holds the value.
    fn subquery(
        &mut self,
        form: &str,
        query: &Query,
        join: impl FnOnce(&Self, &Plan) -> Result<(JoinKind, Expr, Column)>,
    ) -> Result<Expr> {
        // A subquery that is written twice must be one value, for GROUP BY to know it again.
        let identity = format!("{} {form} {query}", self.block().in_aggregate);
        let known = self.block().steps.iter().find_map(|step| match step {
            Step::Subquery(known) if known.identity == identity => Some(known.column.expr()),
            _ => None,
        });
        if let Some(known) = known {
            return Ok(known);
        }
        let plan = self.plan(query)?;
        if self.block().lambda_parameters.iter().any(|p| plan.free_columns().contains(&p.id)) {
            return Err(Error::not_implemented("A subquery that reads a lambda's parameter"));
        }
        let (kind, condition, column) = join(self, &plan)?;
        let value = column.expr();
        let subquery = Subquery { plan, kind, condition, column, identity };
        self.block_mut().steps.push(Step::Subquery(subquery));
        Ok(value)
    }
}
