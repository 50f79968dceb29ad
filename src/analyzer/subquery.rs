//! Subqueries in expressions. Each becomes the right side of a join, and leaves a column behind.

use super::Analyzer;
use super::reference::fields_of;
use super::step::{Step, Subquery};
use crate::expr::{Column, Expr};
use crate::functions;
use crate::plan::{JoinKind, Plan};
use crate::syntax::{Expression, ExpressionKind, Query};
use crate::types::{DataType, Error, Result, error};

/// A subquery that is written twice must be one value, for GROUP BY to know it again.
#[derive(PartialEq)]
pub(super) struct Identity {
    pub form: ExpressionKind,
    values: Vec<Expr>,
    in_aggregate: bool,
}

impl Analyzer<'_> {
    /// `expression` is a scalar subquery, an EXISTS or an IN, over `query`.
    pub(super) fn subquery(&mut self, expression: &Expression, query: &Query) -> Result<Expr> {
        let identity = Identity {
            form: expression.kind().clone(),
            values: self.expressions(expression.args())?,
            in_aggregate: self.block().in_aggregate,
        };
        let same = |known: &&Subquery| known.identity == identity && known.plan.is_deterministic();
        if let Some(known) = self.block().steps.subqueries().find(same) {
            return Ok(known.column.expr());
        }
        let plan = self.plan(query)?;
        let (kind, condition, column) = self.join_for(&identity, &plan)?;
        let value = column.expr();
        let block = self.block_mut();
        block.steps.push(Step::Subquery(Subquery { plan, kind, condition, column, identity }));
        let reads = block.steps.reads([&value]);
        if block.lambda_parameters.iter().any(|parameter| reads.contains(&parameter.id)) {
            return Err(Error::not_implemented("A subquery that reads a lambda's parameter"));
        }
        Ok(value)
    }

    /// The kind of join, its condition, and the column that holds the subquery's value.
    fn join_for(&self, subquery: &Identity, plan: &Plan) -> Result<(JoinKind, Expr, Column)> {
        let mark = Column::new("exists", DataType::Boolean);
        match (&subquery.form, plan.output()) {
            (ExpressionKind::Exists(_), _) => {
                Ok((JoinKind::Exists(mark.clone()), Expr::boolean(true), mark))
            }
            (ExpressionKind::InQuery(_), columns) => Ok((
                JoinKind::Any(mark.clone()),
                self.membership(subquery.values.clone(), columns)?,
                mark,
            )),
            (_, [column]) => Ok((JoinKind::Single, Expr::boolean(true), column.clone())),
            (_, columns) => Err(error!(
                INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN,
                "A subquery that stands for a value has one column, not {}.",
                columns.len()
            )),
        }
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
            let common = functions::common_type(&types, self.settings).ok_or_else(|| {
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
}
