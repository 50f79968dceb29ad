//! UNION, INTERSECT and EXCEPT.

use itertools::Itertools;

use super::Analyzer;
use super::scope::Relation;
use crate::expr::{Column, Named};
use crate::functions;
use crate::plan::{Operator, Plan, SetOperation};
use crate::syntax::{Query, SetOperator};
use crate::types::{Result, error};

impl Analyzer<'_> {
    pub(super) fn set_operation(
        &mut self,
        operator: SetOperator,
        all: bool,
        inputs: &[Query],
    ) -> Result<Relation> {
        let mut plans = Vec::new();
        let mut columns: Vec<Column> = Vec::new();
        for input in inputs {
            let plan = self.plan(input)?;
            let widened = match plans.is_empty() {
                true => plan.fresh_output(),
                false => self.widen(&columns, &plan).map_err(|error| error.at(input.span))?,
            };
            // Types widen a pair of inputs at a time, as if the operator nested to the left.
            if !widened.iter().map(|c| &c.data_type).eq(columns.iter().map(|c| &c.data_type)) {
                plans = plans.iter().map(|plan| self.conform(plan, &widened)).try_collect()?;
            }
            columns = widened;
            plans.push(self.conform(&plan, &columns)?);
        }
        let operation = match (operator, all) {
            (SetOperator::Union, _) => SetOperation::UnionAll,
            (SetOperator::Intersect, false) => SetOperation::Intersect,
            (SetOperator::Intersect, true) => SetOperation::IntersectAll,
            (SetOperator::Except, false) => SetOperation::Except,
            (SetOperator::Except, true) => SetOperation::ExceptAll,
        };
        if (operator, all) != (SetOperator::Union, true) {
            refuse_maps(&columns)?;
        }
        let plan = Plan::new(Operator::Set { operation, columns }, plans);
        Ok(Relation::new(if operator == SetOperator::Union && !all {
            plan.distinct()
        } else {
            plan
        }))
    }

    /// Columns that can hold both the values of `columns` and those of `plan`.
    pub(super) fn widen(&self, columns: &[Column], plan: &Plan) -> Result<Vec<Column>> {
        let (first, this) = (columns.len(), plan.output().len());
        if first != this {
            return Err(error!(
                NUM_COLUMNS_MISMATCH,
                "The first query has {first} columns, and this one {this}."
            ));
        }
        let widen = |(column, other): (&Column, &Column)| {
            let types = [column.data_type.clone(), other.data_type.clone()];
            let data_type = functions::common_type(&types, self.settings).ok_or_else(|| {
                let (name, [first, this]) = (&column.name, &types);
                error!(
                    INCOMPATIBLE_COLUMN_TYPE,
                    "`{name}` is {first} in one query and {this} in another."
                )
            })?;
            Ok(Column { data_type, ..column.clone() })
        };
        columns.iter().zip(plan.output()).map(widen).collect()
    }

    /// Casts a plan's output to the types of `columns`.
    pub(super) fn conform(&self, plan: &Plan, columns: &[Column]) -> Result<Plan> {
        let cast = |(from, to): (&Column, &Column)| match from.data_type == to.data_type {
            true => Ok(Named::from(from.clone())),
            false => Ok(self.cast(from.expr(), &to.data_type)?.named(from.name.clone())),
        };
        let list: Vec<Named> =
            plan.output().iter().zip(columns).map(cast).collect::<Result<_>>()?;
        Ok(if list.iter().all(Named::is_passthrough) { plan.clone() } else { plan.project(list) })
    }
}

/// For operators that compare whole rows.
pub(super) fn refuse_maps(columns: &[Column]) -> Result<()> {
    columns
        .iter()
        .filter(|column| {
            !functions::is_orderable(&column.data_type) && column.data_type.is_nested()
        })
        .try_for_each(|Column { name, .. }| {
            Err(error!(
                UNSUPPORTED_FEATURE.SET_OPERATION_ON_MAP_TYPE,
                "`{name}` holds a map, which has no equality."
            ))
        })
}
