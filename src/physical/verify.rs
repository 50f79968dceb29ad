//! The invariants of a physical plan.

use super::{AggregateExec, Exec, PhysicalPlan};
use crate::expr::{Column, Expr, Named, SortKey};
use crate::tree::Tree;

impl PhysicalPlan {
    /// Why this is no sound plan, if it is not. Requirements count only once it is prepared.
    pub fn verify(&self) -> Result<(), String> {
        for node in self.nodes() {
            let unmet =
                |(at, input): (usize, &PhysicalPlan)| !node.requirement(at).is_met_by(input);
            if let Some(column) = node.missing_input() {
                return Err(format!("No input has {column}. In: {}", node.label()));
            } else if self.is_prepared() && node.inputs().iter().enumerate().any(unmet) {
                return Err(format!("A requirement is not met. In: {}", node.label()));
            }
        }
        Ok(())
    }

    /// A column that it reads and that no input has.
    pub fn missing_input(&self) -> Option<&Column> {
        let has =
            |column: &Column| self.inputs().iter().any(|input| input.output().contains(column));
        match self.exec() {
            Exec::Scan { pushed_filters, scan, .. } => {
                unknown(pushed_filters, |column| scan.columns.contains(column))
            }
            Exec::Filter(condition) => unknown([condition], has),
            Exec::Project(list) => unknown(definitions(list), has),
            Exec::Join(join) => {
                let keys = join.keys.iter().flat_map(|key| [&key.left, &key.right]);
                unknown(keys.chain([&join.condition]), has)
            }
            Exec::Aggregate(aggregate) => aggregate.missing_input(self.inputs()[0].output()),
            Exec::LocalTable { rows, .. } | Exec::Expand { projections: rows, .. } => {
                unknown(rows.iter().flatten(), has)
            }
            Exec::Window { partition, order, .. } => {
                unknown(partition.iter().chain(sorted_by(order)), has)
            }
            Exec::Generate(generator) => unknown([&generator.rows], has),
            Exec::Sort { keys, .. } | Exec::TopK { keys, .. } => unknown(sorted_by(keys), has),
            _ => None,
        }
    }
}

impl AggregateExec {
    fn missing_input(&self, input: &[Column]) -> Option<&Column> {
        let steps = |reading| {
            self.aggregate_expressions.iter().filter(move |step| step.mode.reads_rows() == reading)
        };
        let arguments = steps(true).flat_map(|step| step.call.args.iter().chain(&step.call.filter));
        let mut incoming = input.iter().skip(self.initial_input_buffer_offset);
        let is_absent =
            |slot: &&Column| incoming.next().is_none_or(|c| c.data_type != slot.data_type);
        let is_produced = |column: &Column| self.produced_attributes().any(|own| own == column);
        unknown(self.keys().chain(arguments), |column| input.contains(column))
            .or(steps(false).flat_map(|step| &step.buffer).find(is_absent))
            .or(unknown(definitions(&self.result_expressions), is_produced))
    }
}

fn unknown<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    is_known: impl Fn(&Column) -> bool,
) -> Option<&'a Column> {
    exprs.into_iter().flat_map(Expr::nodes).filter_map(Expr::as_column).find(|c| !is_known(c))
}

fn definitions(list: &[Named]) -> impl Iterator<Item = &Expr> {
    list.iter().map(|named| &named.expr)
}

fn sorted_by(keys: &[SortKey]) -> impl Iterator<Item = &Expr> {
    keys.iter().map(|key| &key.expr)
}
