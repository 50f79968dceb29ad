//! Runs the steps of a segment, a batch at a time.

use std::sync::atomic::{AtomicBool, Ordering};

use wholestage_runtime::batch::{Batch, Consumer, Flow, Halt, Rows, Shape, Vector};
use wholestage_runtime::state::Meters;

use super::generate;
use super::scope::Scope;
use crate::expr::{Column, Named};
use crate::pipeline::{Action, Segment, Sink};
use crate::tree::with_stack;

/// Rows in flight: few enough that their vectors stay in cache.
pub(super) const BATCH_ROWS: usize = 2048;

/// One thread's run of a segment.
pub struct Interpreter<'a> {
    segment: &'a Segment,
    used: Vec<usize>,
    input: Vec<Column>,
    shapes: Vec<Shape>,
    next: Box<dyn Consumer + 'a>,
    meters: &'a Meters,
    stop: &'a AtomicBool,
}

impl<'a> Interpreter<'a> {
    /// An aggregating segment gives `next` its keys, then the inputs of each slot in turn.
    pub fn new(
        segment: &'a Segment,
        next: Box<dyn Consumer + 'a>,
        meters: &'a Meters,
        stop: &'a AtomicBool,
    ) -> Self {
        let used = segment.used_input();
        let input = Vec::from_iter(used.iter().map(|&at| segment.input[at].clone()));
        Interpreter {
            segment,
            used,
            shapes: segment.shapes.of_all(&input),
            input,
            next,
            meters,
            stop,
        }
    }

    /// Takes `scope` through the steps from `first` on.
    fn run(&mut self, first: usize, mut scope: Scope) -> Flow {
        if self.stop.load(Ordering::Relaxed) {
            return Err(Halt::Satisfied);
        }
        let segment = self.segment;
        for (at, (action, live)) in segment.steps.iter().enumerate().skip(first) {
            if scope.batch.len == 0 {
                return Ok(());
            }
            match action {
                Action::Compute(Named { column, expr }) => scope.add(column, scope.evaluate(expr)?),
                Action::Filter(predicate) => scope = scope.keep(live, &scope.select(predicate)?),
                Action::Probe(probe, table) => {
                    return super::probe::run(probe, table, &scope, live, &mut |joined| {
                        with_stack(|| self.run(at + 1, joined))
                    });
                }
                Action::Expand { columns, projections } => {
                    return projections.iter().try_for_each(|projection| {
                        let mut expanded = scope.clone();
                        for (column, expr) in columns.iter().zip(projection) {
                            expanded.add(
                                column,
                                scope.evaluate(expr)?.conform(segment.shapes.of(column)),
                            );
                        }
                        self.run(at + 1, expanded)
                    });
                }
                Action::Generate(generator) => {
                    let (rows, vectors) = generate::apply(generator, &scope.columns, &scope.batch)?;
                    scope = scope.take(live, &rows);
                    generator
                        .columns
                        .iter()
                        .zip(vectors)
                        .for_each(|(column, vector)| scope.add(column, vector));
                }
                Action::Custom { operator, input, output } => {
                    let batch = operator.apply(&scope.project(input))?;
                    scope = Scope { columns: output.clone(), batch };
                }
                Action::Enter(meter) => self.meters.enter(meter.0),
                Action::Count(meter) => self.meters.count(meter.0, scope.batch.len),
            }
        }
        self.deliver(&scope)
    }

    fn deliver(&mut self, scope: &Scope) -> Flow {
        let mut batch = scope.project(&self.segment.sink.reads());
        if let Sink::Rows { columns, .. } = &self.segment.sink {
            let conform =
                |(vector, column): (&Vector, _)| vector.conform(self.segment.shapes.of(column));
            batch.columns = batch.columns.iter().zip(columns).map(conform).collect();
        }
        if batch.len == 0 { Ok(()) } else { self.next.push(&batch, batch.all()) }
    }
}

impl Consumer for Interpreter<'_> {
    fn push(&mut self, batch: &Batch, rows: Rows) -> Flow {
        let batch = batch.project(&self.used);
        rows.chunks(BATCH_ROWS).try_for_each(|rows| {
            // Only a lasting dictionary matters here: the evaluator takes any width and any other.
            let take = |(vector, shape): (&Vector, &Shape)| match shape.dictionary {
                Some(_) => vector.take_as(&rows, shape),
                None => vector.take(&rows),
            };
            let batch =
                Batch::new(batch.columns.iter().zip(&self.shapes).map(take).collect(), rows.len());
            self.run(0, Scope { columns: self.input.clone(), batch })
        })
    }

    fn end_morsel(&mut self, morsel: u64) -> Flow {
        self.next.end_morsel(morsel)
    }
}
