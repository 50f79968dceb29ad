//! Sorts a window's input, and computes its calls a few partitions at a time.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use itertools::Itertools;
use wholestage_runtime::batch::{Batch, Rows, Shape, Vector};
use wholestage_runtime::state::window::{Boundaries, Edge, Frames, Partitions};
use wholestage_runtime::state::{Relation, Stored, sort};
use wholestage_runtime::workers::{Workers, chunks};

use crate::eval::evaluate;
use crate::expr::{
    AggregateCall, Column, Direction, Expr, Frame, FrameBound, SortKey, WindowCall, WindowFunction,
};
use crate::types::{DataType, Error, Result, Value};

const KEY_CHUNK_ROWS: usize = 1 << 14;

/// The input's columns and then the calls', sorted by partition and order. With `rank_limit`, rows
/// whose dense rank exceeds it may be left out.
pub fn apply(
    input: &Relation,
    columns: &[Column],
    partition: &[Expr],
    order: &[SortKey],
    calls: &[WindowCall],
    rank_limit: Option<u64>,
    workers: &Workers,
) -> Result<Relation> {
    let grouping = partition.iter().map(|expr| (expr, Direction::ASCENDING));
    let mut keyed = input.clone();
    let keys = grouping.chain(order.iter().map(|key| (&key.expr, key.direction)));
    let keys =
        keys.map(|(expr, direction)| Ok((add_key(&mut keyed, columns, expr, workers)?, direction)));
    let keys: Vec<(usize, Direction)> = keys.collect::<Result<_>>()?;
    let mut sorted = sorted(keyed, &keys, partition.len(), rank_limit, workers);

    let vectors = keys.iter().map(|&(at, _)| sorted.columns[at].vector.clone()).collect_vec();
    let (partition_keys, order_keys) = vectors.split_at(partition.len());
    let boundaries = Boundaries::find(partition_keys, order_keys, sorted.len, workers);
    sorted.columns.truncate(columns.len());

    let all = sorted.batch();
    let mut parts = workers.try_map(boundaries.tasks(), |(rows, partitions)| {
        let task = Task { columns, order, partitions, batch: all.take(&Rows::Range(rows)) };
        task.run(calls).map(Vec::into_iter)
    })?;
    for call in calls {
        let parts = parts.iter_mut().filter_map(Iterator::next).collect_vec();
        sorted.columns.push(joined(&parts, &call.column.data_type, workers));
    }
    Ok(sorted)
}

/// The position of the column that holds `key`, which is appended if there is none.
fn add_key(
    input: &mut Relation,
    columns: &[Column],
    key: &Expr,
    workers: &Workers,
) -> Result<usize> {
    if let Some(position) = columns.iter().position(|column| key.as_column() == Some(column)) {
        return Ok(position);
    }
    let all = input.batch();
    let parts = workers.try_map(chunks(0..input.len, KEY_CHUNK_ROWS), |rows| {
        evaluate(key, columns, &all.take(&Rows::Range(rows))).map(|v| measured(v, key.data_type()))
    })?;
    input.columns.push(joined(&parts, key.data_type(), workers));
    Ok(input.columns.len() - 1)
}

fn sorted(
    mut input: Relation,
    keys: &[(usize, Direction)],
    partition_keys: usize,
    rank_limit: Option<u64>,
    workers: &Workers,
) -> Relation {
    fn stored<'a>(
        input: &'a Relation,
        keys: &[(usize, Direction)],
    ) -> Vec<(&'a Stored, Direction)> {
        keys.iter().map(|&(at, direction)| (&input.columns[at], direction)).collect()
    }
    let leaders = rank_limit.and_then(|limit| {
        let keys = stored(&input, keys);
        let (partition, order) = keys.split_at(partition_keys);
        sort::leaders(partition, order, input.len, limit as usize, workers)
    });
    if let Some(rows) = leaders {
        input = input.take(&rows, workers);
    }
    let rows = sort::order(&stored(&input, keys), input.len, None, workers);
    if rows.is_sorted() { input } else { input.take(&rows, workers) }
}

fn measured(vector: Vector, data_type: &DataType) -> (Vector, Shape) {
    let nullable = vector.nulls.is_some();
    let shape = match &vector.dictionary {
        Some(dictionary) => Shape::coded(dictionary.clone(), nullable),
        None if data_type.bounds().is_none() => Shape::of(data_type, nullable),
        None => Shape::integers(vector.bounds().unwrap_or_default(), nullable),
    };
    (vector, shape)
}

fn joined(parts: &[(Vector, Shape)], data_type: &DataType, workers: &Workers) -> Stored {
    let shape = parts.iter().map(|(_, shape)| shape.clone()).reduce(|a, b| a.union(&b));
    let shape = shape.unwrap_or_else(|| Shape::of(data_type, false));
    Stored::new(Vector::concat_on(workers, &shape, parts.iter().map(|(vector, _)| vector)), shape)
}

/// Some whole partitions.
struct Task<'a> {
    columns: &'a [Column],
    order: &'a [SortKey],
    partitions: Partitions<'a>,
    batch: Batch,
}

impl Task<'_> {
    fn run(&self, calls: &[WindowCall]) -> Result<Vec<(Vector, Shape)>> {
        let mut known = HashMap::default();
        let run = |call| Ok(measured(self.call(call, &mut known)?, &call.column.data_type));
        calls.iter().map(run).collect()
    }

    fn call<'c>(
        &self,
        call: &'c WindowCall,
        known: &mut HashMap<&'c Frame, Frames>,
    ) -> Result<Vector> {
        Ok(match &call.function {
            WindowFunction::RowNumber => self.partitions.row_number(),
            WindowFunction::Rank => self.partitions.rank(),
            WindowFunction::DenseRank => self.partitions.dense_rank(),
            WindowFunction::PercentRank => self.partitions.percent_rank(),
            WindowFunction::CumeDist => self.partitions.cume_dist(),
            WindowFunction::Ntile(tiles) => self.partitions.ntile(*tiles),
            WindowFunction::Shift { value, offset, default, ignore_nulls } => {
                self.shift(value, *offset, default, *ignore_nulls)?
            }
            WindowFunction::Nth { value, position, ignore_nulls } => {
                let frames = self.frames(&call.frame, known)?;
                frames.spread(frames.nth(&self.evaluate(value)?, *position, *ignore_nulls))
            }
            WindowFunction::Aggregate(aggregate) => {
                self.aggregate(aggregate, self.frames(&call.frame, known)?)?
            }
        })
    }

    fn evaluate(&self, expr: &Expr) -> Result<Vector> {
        evaluate(expr, self.columns, &self.batch)
    }

    fn shift(
        &self,
        value: &Expr,
        offset: i64,
        default: &Expr,
        ignore_nulls: bool,
    ) -> Result<Vector> {
        let (shifted, found) = self.partitions.shift(&self.evaluate(value)?, offset, ignore_nulls);
        if default.as_literal() == Some(&Value::Null) {
            return Ok(shifted);
        }
        let added = [
            Column::new("found", DataType::Boolean),
            Column::new("value", value.data_type().clone()),
        ];
        let either = added[0].expr().if_else(added[1].expr(), default.clone());
        let mut batch = self.batch.clone();
        batch.columns.extend([found, shifted]);
        evaluate(&either, &[self.columns, &added].concat(), &batch)
    }

    fn aggregate(&self, call: &AggregateCall, frames: &Frames) -> Result<Vector> {
        if call.distinct && !call.function.ignores_duplicates {
            return Err(Error::not_implemented("DISTINCT in a window function"));
        }
        let buffer = call.new_buffer();
        let slots = call.slots(&buffer).into_iter().map(|slot| {
            let inputs: Vec<Vector> = slot.inputs.iter().map(|e| self.evaluate(e)).try_collect()?;
            let input_type = slot.inputs.first().map_or(&DataType::Null, Expr::data_type);
            frames.fold(slot.fold, &inputs, input_type, &slot.column.data_type)
        });
        let slots = Batch::new(slots.try_collect()?, frames.count());
        Ok(frames.spread(evaluate(&call.evaluate(&buffer), &buffer, &slots)?))
    }

    fn frames<'c, 'k>(
        &self,
        frame: &'c Frame,
        known: &'k mut HashMap<&'c Frame, Frames>,
    ) -> Result<&'k Frames> {
        Ok(match known.entry(frame) {
            Entry::Occupied(frames) => frames.into_mut(),
            Entry::Vacant(place) => {
                let (start, end) = (self.edge(&frame.start)?, self.edge(&frame.end)?);
                place.insert(Frames::new(self.partitions, &start, &end))
            }
        })
    }

    fn edge(&self, bound: &FrameBound) -> Result<Edge> {
        Ok(match (bound, self.order) {
            (FrameBound::Unbounded, _) => Edge::Unbounded,
            (FrameBound::Rows(offset), _) => Edge::Rows(*offset),
            (FrameBound::Peers, _) => Edge::Peers,
            (FrameBound::Reaching(target), [SortKey { expr, direction }]) => Edge::Reaching {
                key: self.evaluate(expr)?,
                target: self.evaluate(target)?,
                direction: *direction,
            },
            (FrameBound::Reaching(_), _) => return Err(Error::internal("A range needs one key.")),
        })
    }
}
