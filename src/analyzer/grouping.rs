//! GROUP BY: the operators that group rows, and how expressions over rows become expressions over
//! groups.

use itertools::Itertools;

use super::Analyzer;
use super::block::Block;
use crate::expr::{AggregateCall, Column, ColumnSet, Comparison, Expr, ExprKind, Named};
use crate::plan::{Operator, Plan};
use crate::syntax::Expression;
use crate::types::{DataType, Error, Result, error};

/// A bound GROUP BY.
#[derive(Default)]
pub(super) struct Keys {
    /// All different.
    pub exprs: Vec<Expr>,
    /// Each as positions in `exprs`.
    pub sets: Option<Vec<Vec<usize>>>,
}

/// A call of `grouping` or `grouping_id`.
pub(super) struct GroupingCall {
    pub column: Column,
    args: Vec<Expr>,
}

/// What an operator that merges rows leaves of its input.
pub(super) struct Regrouping {
    /// Expressions over the input, each with the expression over the output that has its value.
    kept: Vec<(Expr, Expr)>,
    /// The columns of the input that are gone.
    lost: Vec<Column>,
}

impl Keys {
    /// The keys that are plain columns.
    pub fn columns(&self) -> ColumnSet {
        self.exprs.iter().filter_map(Expr::as_column).map(|column| column.id).collect()
    }

    /// The position of a key, which is added if it is new.
    pub fn insert(&mut self, expr: Expr) -> usize {
        self.exprs.iter().position(|key| equivalent(key, &expr)).unwrap_or_else(|| {
            self.exprs.push(expr);
            self.exprs.len() - 1
        })
    }
}

impl Regrouping {
    pub fn new(kept: impl IntoIterator<Item = (Expr, Expr)>, input: &Plan, output: &Plan) -> Self {
        let remaining: ColumnSet = output.output().iter().map(|column| column.id).collect();
        Regrouping {
            kept: kept.into_iter().filter(|(before, after)| before != after).collect(),
            lost: input.output().iter().filter(|c| !remaining.contains(&c.id)).cloned().collect(),
        }
    }

    /// For an operator that computes `list`. Constants are left as they are.
    pub fn of(list: &[Named], input: &Plan, output: &Plan) -> Regrouping {
        let varying = list.iter().filter(|named| !named.expr.is_foldable());
        Regrouping::new(
            varying.map(|named| (named.expr.clone(), named.column.expr())),
            input,
            output,
        )
    }

    /// `None` if nothing changes.
    pub fn rewrite(&self, expr: &Expr) -> Option<Expr> {
        let kept = |node: &Expr| self.kept.iter().find(|(before, _)| equivalent(before, node));
        expr.replace(&mut |node| Some(kept(node)?.1.clone()))
    }

    /// Rewrites an expression of `block`, whose steps must be rewritten already. Fails with a
    /// column that the expression needs and that is gone.
    pub fn apply(&self, expr: &Expr, block: &Block) -> Result<Expr, Column> {
        let expr = self.rewrite(expr).unwrap_or_else(|| expr.clone());
        let reads = block.steps.reads([&expr]);
        self.lost.iter().find(|column| reads.contains(&column.id)).cloned().map_or(Ok(expr), Err)
    }
}

/// Equal, or equal if the operands of symmetric operators are exchanged.
fn equivalent(a: &Expr, b: &Expr) -> bool {
    if a == b {
        return true;
    }
    let symmetric = match (a.kind(), b.kind()) {
        (ExprKind::Compare(a), ExprKind::Compare(b)) => *a == Comparison::flipped(*b),
        (ExprKind::Call(a), ExprKind::Call(b)) => a == b && matches!(&*a.name, "+" | "*"),
        (a, b) => a == b && matches!(a, ExprKind::And | ExprKind::Or | ExprKind::NotDistinct),
    };
    let (left, right) = (a.args().iter(), b.args().iter());
    let comparable = a.data_type() == b.data_type() && left.len() == right.len() && left.len() > 0;
    comparable
        && ((symmetric && left.clone().zip(right.clone().rev()).all(|(a, b)| a == b))
            || (a.kind() == b.kind() && left.zip(right).all(|(a, b)| equivalent(a, b))))
}

/// An expression as a column of an operator over `input`: its own, if it is one of the input's.
pub(super) fn as_column_over(input: &Plan, expr: &Expr, name: &str) -> Named {
    match expr.as_column() {
        Some(column) if input.produces(column.id) => column.clone().into(),
        _ => expr.clone().named(name),
    }
}

pub(super) fn without_grouping_sets() -> Error {
    error!(
        UNSUPPORTED_GROUPING_EXPRESSION,
        "`grouping` and `grouping_id` need ROLLUP, CUBE or GROUPING SETS."
    )
}

impl Analyzer<'_> {
    pub(super) fn grouping(&mut self, name: &str, args: &[Expression]) -> Result<Expr> {
        let outside = std::mem::replace(&mut self.block_mut().in_aggregate, true);
        let args = self.expressions(args);
        self.block_mut().in_aggregate = outside;
        let args = args?;
        let data_type = match (name, args.len()) {
            ("grouping", 1) => DataType::Byte,
            ("grouping", _) => {
                return Err(error!(
                    WRONG_NUM_ARGS.WITHOUT_SUGGESTION,
                    "`grouping` takes one argument."
                ));
            }
            _ => DataType::Long,
        };
        let groupings = &mut self.block_mut().groupings;
        let same = |call: &&GroupingCall| call.args == args && call.column.data_type == data_type;
        if let Some(known) = groupings.iter().find(same) {
            return Ok(known.column.expr());
        }
        let column = Column::new(name, data_type);
        groupings.push(GroupingCall { column: column.clone(), args });
        Ok(column.expr())
    }

    /// Groups `input` and computes the block's aggregates.
    pub(super) fn group(
        &self,
        input: Plan,
        keys: &Keys,
        block: &mut Block,
    ) -> Result<(Plan, Regrouping)> {
        let calls = block.aggregates.iter().map(|aggregate| aggregate.call.clone()).collect_vec();
        let arguments = calls.iter().flat_map(|call| call.args.iter().chain(&call.filter));
        let input = block.steps.supply(input, keys.exprs.iter().chain(arguments));
        // A lone empty set is a global aggregate, which has a row even for no input.
        let global = keys.exprs.is_empty() && block.groupings.is_empty();
        let (plan, regrouping) = match keys.sets.as_ref().filter(|sets| !global || sets.len() > 1) {
            Some(sets) => self.group_by_sets(&input, &keys.exprs, sets, calls, &block.groupings)?,
            None if !block.groupings.is_empty() => return Err(without_grouping_sets()),
            None => {
                let key = |expr| as_column_over(&input, expr, "_groupingexpression");
                let keys = keys.exprs.iter().map(key).collect_vec();
                let plan = input.aggregate(keys.clone(), calls);
                let regrouping = Regrouping::of(&keys, &input, &plan);
                (plan, regrouping)
            }
        };
        block.steps.rewrite(|expr| regrouping.rewrite(expr));
        Ok((plan, regrouping))
    }

    /// Repeats each row for each set, with NULL for the keys that are not in the set and an id that
    /// has a 1 bit for each of those. The id is one more key.
    fn group_by_sets(
        &self,
        input: &Plan,
        keys: &[Expr],
        sets: &[Vec<usize>],
        calls: Vec<AggregateCall>,
        groupings: &[GroupingCall],
    ) -> Result<(Plan, Regrouping)> {
        if keys.len() > 64 {
            return Err(error!(
                GROUPING_SIZE_LIMIT_EXCEEDED,
                "Grouping sets have at most 64 keys."
            ));
        }
        let id_of = |set: &Vec<usize>| {
            (0..keys.len()).fold(0, |id, key| id << 1 | i64::from(!set.contains(&key)))
        };
        let copy = |key: &Expr| {
            let name = key.as_column().map_or("_groupingexpression".into(), |c| c.name.clone());
            Column::new(name, key.data_type().clone())
        };
        let id = Column::new("spark_grouping_id", DataType::Long);
        let mut grouped = keys.iter().map(copy).chain([id.clone()]).collect_vec();
        // A set that is given twice yields its groups twice.
        let repeats = !sets.iter().map(id_of).all_unique();
        grouped.extend(repeats.then(|| Column::new("_gen_grouping_pos", DataType::Long)));

        let arguments = calls.iter().flat_map(|call| call.args.iter().chain(&call.filter));
        let reads: ColumnSet = arguments.flat_map(Expr::columns).collect();
        let carried =
            input.output().iter().filter(|c| reads.contains(&c.id)).cloned().collect_vec();
        let projection = |(position, set): (usize, &Vec<usize>)| {
            let key = |(at, key): (usize, &Expr)| match set.contains(&at) {
                true => key.clone(),
                false => Expr::null(key.data_type().clone()),
            };
            let labels = [Expr::long(id_of(set))]
                .into_iter()
                .chain(repeats.then(|| Expr::long(position as i64)));
            carried
                .iter()
                .map(Column::expr)
                .chain(keys.iter().enumerate().map(key))
                .chain(labels)
                .collect()
        };
        let projections = sets.iter().enumerate().map(projection).collect();
        let copies = carried.iter().map(Column::fresh).collect_vec();
        let columns = [&copies[..], &grouped].concat();
        let aggregate =
            Operator::Aggregate { keys: grouped.iter().cloned().map_into().collect(), calls };
        let aggregate =
            crate::plan::Substitution::renaming(&carried, &copies).apply_to_operator(&aggregate);
        let plan = input.then(Operator::Expand { columns, projections }).then(aggregate);

        let mut kept = keys.iter().cloned().zip(grouped.iter().map(Column::expr)).collect_vec();
        for call in groupings {
            kept.push((call.column.expr(), self.grouping_value(call, keys, &id)?));
        }
        let regrouping = Regrouping::new(kept, input, &plan);
        Ok((plan, regrouping))
    }

    fn grouping_value(&self, call: &GroupingCall, keys: &[Expr], id: &Column) -> Result<Expr> {
        let position = |arg| keys.iter().position(|key| equivalent(key, arg));
        if call.column.data_type == DataType::Long {
            if call.args.is_empty() || call.args.iter().map(position).eq((0..keys.len()).map(Some))
            {
                return Ok(id.expr());
            }
            return Err(error!(
                GROUPING_ID_COLUMN_MISMATCH,
                "`grouping_id` takes all the grouping keys in their order, or none."
            ));
        }
        let position = position(&call.args[0]).ok_or_else(|| {
            error!(GROUPING_COLUMN_MISMATCH, "`grouping` takes a grouping key.")
                .at(call.args[0].span())
        })?;
        let shifted =
            self.function(">>", [id.expr(), Expr::int((keys.len() - 1 - position) as i32)])?;
        self.cast(self.function("&", [shifted, Expr::long(1)])?, &DataType::Byte)
    }
}
