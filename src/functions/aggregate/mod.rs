//! Aggregates: each is a few slots that fold rows, and an expression over them.

mod basic;
mod collecting;
mod percentile;
mod statistics;

use std::sync::{Arc, LazyLock};

use wholestage_runtime::error;

use super::Call;
use super::registry::{Builtin, Family, Registry};
use crate::expr::{AggregateCall, AggregateFunction, Column, Expr, Fold, Slot, SortKey};
use crate::types::{DataType, Result, Settings};

type Bind = fn(Aggregation) -> Result<AggregateCall>;
pub(super) type Aggregate = Builtin<Bind>;

pub(super) const FAMILIES: &[Family<Bind>] = &[
    ("Aggregates", basic::FUNCTIONS),
    ("Statistical aggregates", statistics::FUNCTIONS),
    ("Percentiles", percentile::FUNCTIONS),
    ("Collecting aggregates", collecting::FUNCTIONS),
];

static AGGREGATES: LazyLock<Registry<Bind>> = LazyLock::new(|| Registry::new(FAMILIES));

pub(super) const fn aggregate_builtin(
    signature: &'static str,
    summary: &'static str,
    bind: Bind,
) -> Aggregate {
    Builtin { signature, summary, bind }
}

/// All that a call of an aggregate may say besides its arguments.
#[derive(Clone, Debug, Default)]
pub struct Modifiers {
    pub distinct: bool,
    pub filter: Option<Expr>,
    pub ignore_nulls: bool,
    /// RESPECT NULLS, which is not the default of `collect_list` and its kin.
    pub respect_nulls: bool,
    pub within_group: Vec<SortKey>,
}

pub fn is_aggregate(name: &str) -> bool {
    !AGGREGATES.overloads(name).is_empty()
}

/// Binds a call. `count(*)` has no arguments.
pub fn aggregate(
    name: &str,
    args: Vec<Expr>,
    modifiers: Modifiers,
    settings: &Settings,
) -> Result<AggregateCall> {
    let (bind, call) = AGGREGATES.resolve(name, &args, settings)?;
    let args = call.args.clone();
    let mut aggregation = Aggregation {
        call,
        modifiers,
        ignores_duplicates: false,
        parameters: Vec::new(),
        args: Vec::new(),
        slots: Vec::new(),
    };
    aggregation.call.args = args.into_iter().map(|arg| aggregation.parameter(arg)).collect();
    bind(aggregation)
}

/// A call of an aggregate on its way to being bound.
pub(super) struct Aggregation<'a> {
    /// Its arguments are the function's parameters, or the constants that were passed for them.
    pub call: Call<'a>,
    pub modifiers: Modifiers,
    pub ignores_duplicates: bool,
    parameters: Vec<Column>,
    args: Vec<Expr>,
    slots: Vec<Slot>,
}

impl Aggregation<'_> {
    /// Adds an argument, and gives what stands for it in the slots' inputs.
    fn parameter(&mut self, arg: Expr) -> Expr {
        let column = Column::new("input", arg.data_type().clone());
        let stand_in = if arg.is_foldable() { arg.clone() } else { column.expr() };
        self.parameters.push(column);
        self.args.push(arg);
        stand_in
    }

    /// Takes the keys of WITHIN GROUP as further arguments.
    pub fn within_group(&mut self) -> Vec<SortKey> {
        let keys = std::mem::take(&mut self.modifiers.within_group);
        keys.into_iter().map(|key| SortKey { expr: self.parameter(key.expr), ..key }).collect()
    }

    /// Adds a slot, and gives its final value.
    pub fn slot(
        &mut self,
        fold: Fold,
        inputs: impl IntoIterator<Item = Expr>,
        data_type: DataType,
    ) -> Expr {
        let column = Column::new(format!("{fold:?}").to_lowercase(), data_type);
        self.slots.push(Slot {
            column: column.clone(),
            fold,
            inputs: inputs.into_iter().collect(),
        });
        column.expr()
    }

    /// The call of a kernel over the final values of some slots.
    pub fn over(&self, slots: impl IntoIterator<Item = Expr>) -> Call<'_> {
        self.call.clone().with_args(slots)
    }

    pub fn finish(self, evaluate: Expr) -> Result<AggregateCall> {
        let name = self.call.name;
        if !self.modifiers.within_group.is_empty() {
            return Err(error!(
                INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX,
                "`{name}` takes no WITHIN GROUP."
            ));
        }
        let Aggregation { modifiers, ignores_duplicates, parameters, args, slots, .. } = self;
        let column = Column::new(name, evaluate.data_type().clone());
        let function = AggregateFunction {
            name: name.into(),
            parameters,
            slots,
            evaluate,
            ignores_duplicates,
        };
        let (distinct, filter) = (modifiers.distinct, modifiers.filter);
        let mut call =
            AggregateCall { column, function: Arc::new(function), args, distinct, filter };
        call.column.name = call.to_string().into();
        Ok(call)
    }
}
