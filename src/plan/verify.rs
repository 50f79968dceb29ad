//! The invariants of a plan.

use foldhash::HashSet;
use itertools::Itertools;

use super::{Operator, Plan};
use crate::expr::{Column, Expr};
use crate::tree::Tree;
use crate::types::DataType;

type Verdict = Result<(), String>;

impl Plan {
    /// Why this is no sound plan of a whole query, if it is not.
    pub fn verify(&self) -> Verdict {
        if let Some(id) = self.free_columns().first() {
            return Err(format!("Column #{} is read where no input has it.", id.0));
        }
        let mut defined = HashSet::default();
        for node in self.nodes() {
            let is_new = |column: &&Column| !node.inputs().iter().any(|i| i.produces(column.id));
            let mut new = node.output().iter().filter(is_new).unique();
            if let Some(column) = new.find(|column| !defined.insert(column.id)) {
                return Err(format!("Column {column} is defined twice."));
            }
            check_node(node).map_err(|why| format!("{why} In: {}", node.label()))?;
        }
        Ok(())
    }

    /// Why this cannot stand for `original`, if it cannot.
    pub fn verify_replaces(&self, original: &Plan) -> Verdict {
        let schema = |plan: &Plan| {
            plan.output().iter().map(|c| format!("{}: {}", c.name, c.data_type)).join(", ")
        };
        let (old, new) = (schema(original), schema(self));
        require(old == new, &format!("The output changed from [{old}] to [{new}]."))?;
        self.verify()
    }
}

fn check_node(node: &Plan) -> Verdict {
    let types = || node.output().iter().map(|column| &column.data_type);
    let is_boolean = |condition: &Expr| *condition.data_type() == DataType::Boolean;
    match node.operator() {
        Operator::Filter(condition) => {
            require(is_boolean(condition), "The condition is not BOOLEAN.")
        }
        Operator::Join { condition, lateral, .. } => {
            require(is_boolean(condition), "The condition is not BOOLEAN.")?;
            let reads = |a: &Plan, b: &Plan| a.free_columns().iter().any(|&id| b.produces(id));
            let (left, right) = (node.input(), &node.inputs()[1]);
            require(
                !reads(left, right) && (*lateral || !reads(right, left)),
                "One side reads the other.",
            )
        }
        Operator::Project(list) | Operator::Aggregate { keys: list, .. } => {
            let redefines =
                list.iter().any(|n| node.input().produces(n.column.id) && !n.is_passthrough());
            require(!redefines, "A column of the input is given another value.")?;
            let fits = list.iter().all(|named| named.column.data_type == *named.expr.data_type());
            require(fits, "A value does not have its column's type.")
        }
        Operator::Values { rows, .. } | Operator::Expand { projections: rows, .. } => {
            let fits = |row: &Vec<Expr>| row.iter().map(Expr::data_type).eq(types());
            require(rows.iter().all(fits), "A row does not fit the columns.")
        }
        Operator::Set { .. } | Operator::Shared { .. } | Operator::Recursive { .. } => {
            let fits = |input: &Plan| input.output().iter().map(|c| &c.data_type).eq(types());
            require(node.inputs().iter().all(fits), "An input does not fit the columns.")
        }
        _ => Ok(()),
    }
}

fn require(holds: bool, otherwise: &str) -> Verdict {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
