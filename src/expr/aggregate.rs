//! An aggregate is slots that fold rows, and an expression over them.

use std::sync::Arc;

use super::{Column, Expr, Fold};

/// A function bound to its argument types.
#[derive(Clone, Debug)]
pub struct AggregateFunction {
    pub name: Arc<str>,
    /// Stand for the call's arguments in the slots' inputs.
    pub parameters: Vec<Column>,
    pub slots: Vec<Slot>,
    /// Over the slots' columns.
    pub evaluate: Expr,
    /// Whether a repeated row changes nothing, as for `max`.
    pub ignores_duplicates: bool,
}

/// One value of an aggregate's buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub column: Column,
    pub fold: Fold,
    pub inputs: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct AggregateCall {
    /// Holds the call's value.
    pub column: Column,
    pub function: Arc<AggregateFunction>,
    pub args: Vec<Expr>,
    pub distinct: bool,
    pub filter: Option<Expr>,
}

impl AggregateCall {
    /// The slots as they read input rows, into the columns of `buffer`. DISTINCT is the caller's.
    pub fn slots(&self, buffer: &[Column]) -> Vec<Slot> {
        let parameters = &self.function.parameters;
        let argument = |id| Some(self.args[parameters.iter().position(|p| p.id == id)?].clone());
        let bind = |(slot, column): (&Slot, &Column)| {
            let mut inputs: Vec<Expr> =
                slot.inputs.iter().map(|e| e.substitute(argument)).collect();
            if let Some(filter) = &self.filter {
                if inputs.is_empty() {
                    inputs.push(Expr::boolean(true));
                }
                for input in &mut inputs {
                    let skip = Expr::null(input.data_type().clone());
                    *input = filter.clone().if_else(input.clone(), skip);
                }
            }
            Slot { column: column.clone(), fold: slot.fold, inputs }
        };
        self.function.slots.iter().zip(buffer).map(bind).collect()
    }

    /// New columns for the slots, since one function may serve several calls.
    pub fn new_buffer(&self) -> Vec<Column> {
        self.function.slots.iter().map(|slot| slot.column.fresh()).collect()
    }

    /// The call's value, from slots held in `buffer`.
    pub fn evaluate(&self, buffer: &[Column]) -> Expr {
        let slots = &self.function.slots;
        let held = |id| Some(buffer[slots.iter().position(|slot| slot.column.id == id)?].expr());
        self.function.evaluate.substitute(held)
    }
}
