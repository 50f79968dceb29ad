//! Produce and consume: each operator asks its input to produce rows, and emits its own work where a
//! row is to be consumed. Every operator calls `consume` once, since each call emits all that follows.

mod aggregate;
mod join;

use std::any::Any;
use std::sync::Arc;

use wholestage_runtime::abi::{Field, Frame};
use wholestage_runtime::batch::Layout;
use wholestage_runtime::state::OutputLayout;
use wholestage_runtime::value::Direction;

use super::builder::Builder;
use super::structures::OutputBuffer;
use super::values::{Position, Row, SqlVar, VectorAt};
use crate::expr::{Column, Expr, Named};
use crate::pipeline::{Action, Bound, Segment, Sink};
use crate::tree::with_stack;

/// How the loop is handed its input.
pub struct Intake {
    /// The positions of the input columns that it reads.
    pub used: Vec<usize>,
    /// For each of those, whether it is a string whose code is its row number.
    pub by_row: Vec<bool>,
    pub selected: bool,
    /// Whether it probes a join table, and so branches on what it reads.
    pub probes: bool,
}

type Consume<'c, 'b> = &'c mut dyn FnMut(&mut Row<'b>);

/// The operators of a segment up to some point.
#[derive(Clone, Copy)]
struct Producer<'b> {
    input: &'b [Column],
    intake: &'b Intake,
    steps: &'b [(Action<Bound>, Vec<Column>)],
}

/// Emits the whole loop, and returns the constants that it points into.
pub fn emit<'b>(
    b: Builder<'b>,
    segment: &'b Segment,
    intake: &'b Intake,
    output: Option<&'b OutputLayout>,
) -> Vec<Arc<dyn Any + Send + Sync>> {
    let input = Producer { input: &segment.input, intake, steps: &segment.steps };
    let mut row = Row::new(b, &segment.shapes);
    match (&segment.sink, output) {
        (Sink::Groups(grouping), _) if grouping.keys.is_empty() => {
            aggregate::produce_without_keys(&mut row, input, grouping)
        }
        (Sink::Groups(grouping), _) => aggregate::produce_with_keys(&mut row, input, grouping),
        (Sink::Rows { columns, ranked }, Some(layout)) => {
            produce_rows(&mut row, input, columns, *ranked, layout)
        }
        (Sink::Rows { .. }, None) => unreachable!("rows have a layout"),
    }
    row.constants
}

/// Feeds a result, a join's build, a sort, a top-k, a limit or an interpreted operator.
fn produce_rows<'b>(
    row: &mut Row<'b>,
    input: Producer<'b>,
    columns: &[Column],
    ranked: Option<(usize, Direction)>,
    layout: &'b OutputLayout,
) {
    let (b, output) = (row.b, OutputBuffer::open(row.b, layout));
    input.produce(row, &mut |row| {
        b.annotate("Output", || {
            let append = || output.append(columns.iter().map(|column| row.get(column)));
            match ranked {
                Some((key, direction)) => {
                    b.if_unlikely(output.admits(&row.get(&columns[key]), direction), append)
                }
                None => append(),
            }
        });
    });
    output.close();
}

impl<'b> Producer<'b> {
    fn produce(self, row: &mut Row<'b>, consume: Consume<'_, 'b>) {
        let b = row.b;
        let Some(((action, _), steps)) = self.steps.split_last() else {
            return b.annotate("Scan", || self.scan(row, consume));
        };
        let input = Producer { steps, ..self };
        with_stack(|| input.produce(row, &mut |row| with_stack(|| apply(row, action, consume))));
    }

    fn scan(self, row: &mut Row<'b>, consume: Consume<'_, 'b>) {
        let (b, intake) = (row.b, self.intake);
        b.for_each(b.frame(Frame::START), b.frame(Frame::END), |index, _| {
            let number =
                row.position.insert(Position { index, selected: intake.selected }).row_number();
            for (slot, (&at, &by_row)) in intake.used.iter().zip(&intake.by_row).enumerate() {
                let (column, shape) = (&self.input[at], row.shapes.of(&self.input[at]).clone());
                row.locate(column, VectorAt::input(b, slot, shape, by_row), number, None);
            }
            consume(row);
        });
    }
}

fn apply<'b>(row: &mut Row<'b>, action: &'b Action<Bound>, consume: Consume<'_, 'b>) {
    let b = row.b;
    match action {
        Action::Filter(predicate) => b.block(|skip| {
            b.annotate("Filter", || row.require(predicate, skip));
            consume(row);
        }),
        Action::Compute(Named { column, expr }) => {
            let value = b.annotate("Project", || row.evaluate(expr).conform(row.shapes.of(column)));
            row.define(column, value);
            consume(row);
        }
        Action::Probe(probe, table) => {
            b.annotate("Join", || join::probe(row, probe, table, consume))
        }
        Action::Expand { columns, projections } => {
            b.annotate("Expand", || expand(row, columns, projections, consume))
        }
        Action::Enter(meter) => {
            b.frame(Frame::METERS).set_field(Field(0), meter.0 as i64 + 1);
            consume(row);
        }
        Action::Count(meter) => {
            b.frame(Frame::METERS).add_in_place((meter.0 + 1) * 8, Layout::I64, b.word(1));
            consume(row);
        }
        Action::Generate(_) | Action::Custom { .. } => {
            unreachable!("the planner interprets these")
        }
    }
}

fn expand<'b>(
    row: &mut Row<'b>,
    columns: &[Column],
    projections: &[Vec<Expr>],
    consume: Consume<'_, 'b>,
) {
    let b = row.b;
    b.for_each(b.word(0), b.word(projections.len() as i64), |index, _| {
        let vars =
            Vec::from_iter(columns.iter().map(|column| SqlVar::new(b, row.shapes.of(column))));
        b.block(|chosen| {
            for (projection, number) in projections.iter().zip(0..) {
                b.if_then(index.eq(number), || {
                    vars.iter()
                        .zip(projection)
                        .for_each(|(var, expr)| var.set(&row.evaluate(expr)));
                    b.jump(chosen);
                });
            }
        });
        columns.iter().zip(vars).for_each(|(column, var)| row.define(column, var.get()));
        consume(row);
    });
}
