//! `GROUP BY session_window(time, gap)`: rows belong to one session while each comes no later than
//! the gaps of those before it reach.

use super::Analyzer;
use super::block::Clause;
use super::scope::Relation;
use crate::expr::{
    Comparison, Direction, Expr, Frame, FrameBound, SortKey, WindowCall, WindowFunction,
};
use crate::functions::{self, Modifiers};
use crate::plan::{Operator, Plan};
use crate::syntax::{Expression, GroupBy};
use crate::types::{DataType, Error, Result, error};

/// The function, and the column that holds its value.
pub(super) const SESSION_WINDOW: &str = "session_window";

impl Analyzer<'_> {
    /// Adds each row's session to the input, if the keys ask for one.
    pub(super) fn with_sessions(
        &mut self,
        input: Relation,
        group_by: &GroupBy,
    ) -> Result<Relation> {
        let is_session =
            |key: &&Expression| key.as_call().is_some_and(|call| call.name == SESSION_WINDOW);
        let (sessions, others): (Vec<_>, Vec<_>) = group_by.keys.iter().partition(is_session);
        let Some(call) = sessions.first() else { return Ok(input) };
        let ((partition, time, end), mut block) = self.within(input.scope, |this| {
            let partition =
                others.iter().map(|key| this.expression(key)).collect::<Result<Vec<_>>>()?;
            let (time, end) =
                this.reach_of_row(call.args()).map_err(|error| error.at(call.span))?;
            Ok((partition, time, end))
        })?;
        if sessions.len() > 1 || group_by.sets.is_some() || partition.iter().any(Expr::is_foldable)
        {
            let feature =
                "A session window beside another, a position, a constant or grouping sets";
            return Err(Error::not_implemented(feature).at(call.span));
        }
        let inputs = || partition.iter().chain([&end]);
        inputs().try_for_each(|expr| block.require_row_wise(expr, Clause::GroupBy))?;
        let rows = block.steps.supply(input.plan, inputs());
        let rows = rows.filter(end.clone().compare(Comparison::Greater, time.clone()));

        let (rows, reached) =
            self.greatest(&rows, &end, &partition, Some(&time), FrameBound::Rows(-1))?;
        let continues = time.clone().compare(Comparison::LessOrEqual, reached);
        let opening = continues.if_else(Expr::null(time.data_type().clone()), time.clone());
        let (rows, start) =
            self.greatest(&rows, &opening, &partition, Some(&time), FrameBound::Peers)?;
        let (rows, end) = self.greatest(
            &rows,
            &end,
            &[partition, vec![start.clone()]].concat(),
            None,
            FrameBound::Unbounded,
        )?;

        let session = functions::make_struct(vec![("start".into(), start), ("end".into(), end)]);
        let session = session.named(SESSION_WINDOW);
        block.scope.visible.push(session.column.clone().into());
        Ok(Relation { plan: rows.extend([session]), scope: block.scope })
    }

    /// A row's time, and the end of its gap.
    fn reach_of_row(&mut self, args: &[Expression]) -> Result<(Expr, Expr)> {
        let Ok([mut time, mut gap]) = <[Expr; 2]>::try_from(self.expressions(args)?) else {
            return Err(error!(
                WRONG_NUM_ARGS.WITHOUT_SUGGESTION,
                "A session takes a time and a gap."
            ));
        };
        if *time.data_type() != DataType::TimestampNtz {
            time = self.cast(time, &DataType::Timestamp)?;
        }
        if *gap.data_type() == DataType::String {
            gap = self.cast(gap, &DataType::Interval)?;
        }
        Ok((time.clone(), self.function("+", [time, gap])?))
    }

    /// For each row, the greatest value in its partition up to `end`.
    fn greatest(
        &self,
        rows: &Plan,
        value: &Expr,
        partition: &[Expr],
        order: Option<&Expr>,
        end: FrameBound,
    ) -> Result<(Plan, Expr)> {
        let max =
            functions::aggregate("max", vec![value.clone()], Modifiers::default(), self.settings)?;
        let column = max.column.fresh();
        let frame = Frame { start: FrameBound::Unbounded, end };
        let order = order.map(|key| SortKey { expr: key.clone(), direction: Direction::ASCENDING });
        let calls = vec![WindowCall {
            column: column.clone(),
            function: WindowFunction::Aggregate(max),
            frame,
        }];
        let window =
            Operator::Window { partition: partition.to_vec(), order: Vec::from_iter(order), calls };
        Ok((rows.then(window), column.expr()))
    }
}
