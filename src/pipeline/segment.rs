//! Ends a specialized pipeline in a sink, and cuts it into runs of steps that one engine takes.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use wholestage_runtime::state::groups::{GroupLayout, GroupSpec, SlotLayout, SlotSpec};
use wholestage_runtime::value::Direction;

use super::{Action, Aggregation, Bound, Shapes, Specialized, Step};
use crate::expr::{Column, ColumnId, Expr, Fold, Named};

pub struct Segment {
    /// The columns of the batches that it is given.
    pub input: Vec<Column>,
    /// Each with the columns that are read after it, unless it only adds one.
    pub steps: Vec<(Action<Bound>, Vec<Column>)>,
    pub sink: Sink,
    /// The stage that it is compiled in; `None` if it is interpreted.
    pub stage: Option<u32>,
    pub shapes: Arc<Shapes>,
}

#[derive(Clone)]
pub enum Sink {
    /// Batches of these columns. With `ranked`, they go to a top-k whose first key that is.
    Rows {
        columns: Vec<Column>,
        ranked: Option<(usize, Direction)>,
    },
    Groups(Grouping),
}

#[derive(Clone)]
pub struct Grouping {
    pub layout: Arc<GroupLayout>,
    pub keys: Vec<Column>,
    /// For each of the layout's slots.
    pub inputs: Vec<Vec<Column>>,
}

impl Grouping {
    /// Whether it totals so many integers, with no keys, that a column at a time beats a row at a time.
    fn prefers_columns(&self) -> bool {
        const MANY: usize = 64;
        let is_total = |slot: &&SlotLayout| {
            matches!(slot.spec.fold, Fold::Sum | Fold::Min | Fold::Max)
                && slot
                    .spec
                    .inputs
                    .iter()
                    .all(|(_, shape)| shape.ordinals().is_some() && !shape.nullable)
        };
        let slots = &self.layout.slots;
        self.keys.is_empty()
            && slots.iter().filter(is_total).count() > MANY.max(slots.len() * 3 / 4)
    }
}

impl Sink {
    pub fn reads(&self) -> Vec<Column> {
        match self {
            Sink::Rows { columns, .. } => columns.clone(),
            Sink::Groups(grouping) => [grouping.keys.clone(), grouping.inputs.concat()].concat(),
        }
    }
}

impl Specialized {
    /// Lays out an aggregation of this pipeline's rows. Slots that turn out equal are kept once.
    pub fn group(
        &mut self,
        aggregation: &Aggregation,
        keys: Vec<Column>,
        clustered: bool,
        threads: usize,
        memory_limit: usize,
    ) -> Grouping {
        let mut held: Vec<Named> = Vec::new();
        let mut distinct: Vec<(Fold, Vec<Column>, &Column)> = Vec::new();
        let mut places = Vec::new();
        for slot in &aggregation.slots {
            let mut inputs = Vec::from_iter(
                slot.inputs.iter().map(|input| self.input(input, aggregation.stage, &mut held)),
            );
            inputs.retain(|input| slot.fold != Fold::Count || self.shapes.of(input).nullable);
            let same = |(fold, held, column): &(Fold, Vec<Column>, &Column)| {
                (*fold, held, &column.data_type) == (slot.fold, &inputs, &slot.column.data_type)
            };
            places.push(distinct.iter().position(same).unwrap_or_else(|| {
                distinct.push((slot.fold, inputs, &slot.column));
                distinct.len() - 1
            }));
        }
        let typed = |input: &Column| (input.data_type.clone(), self.shapes.of(input).clone());
        let slots = distinct.iter().map(|(fold, inputs, column)| SlotSpec {
            fold: *fold,
            inputs: inputs.iter().map(typed).collect(),
            data_type: column.data_type.clone(),
        });
        let layout = GroupLayout::new(&GroupSpec {
            keys: self.shapes.of_all(&keys),
            slots: slots.collect(),
            results: places,
            clustered,
            ordered: aggregation.ordered,
            expected_rows: self.expected_rows,
            row_limit: self.row_limit,
            threads: threads as u64,
            memory_limit: memory_limit as u64,
        });
        let inputs = distinct.into_iter().map(|(_, inputs, _)| inputs).collect();
        Grouping { layout: Arc::new(layout), keys, inputs }
    }

    /// The column that holds a slot's input, which other slots may share.
    fn input(&mut self, expr: &Expr, stage: Option<u32>, held: &mut Vec<Named>) -> Column {
        let expr = self.simplify(expr);
        if let Some(same) = held.iter().find(|named| named.expr == expr && expr.is_deterministic())
        {
            return same.column.clone();
        }
        let column = self.hold(&self.tabulate(&expr), stage);
        held.push(Named { column: column.clone(), expr });
        column
    }

    /// Drops the steps that compute what nothing reads.
    fn drop_unread(&mut self, sink: &Sink) {
        let mut live = Live::default();
        live.add(sink.reads());
        self.steps.reverse();
        self.steps.retain(|Step { action, .. }| match action {
            Action::Compute(named) if !live.ids.contains(&named.column.id) => false,
            _ => {
                live.step_back(action);
                true
            }
        });
        self.steps.reverse();
    }

    /// `sink_stage` is where an aggregating sink is compiled.
    pub fn segments(mut self, sink: Sink, sink_stage: Option<u32>) -> Vec<Segment> {
        self.drop_unread(&sink);
        self.share_calls();
        let shapes = Arc::new(self.shapes);
        let mut live = Live::default();
        live.add(sink.reads());
        let is_meter =
            |step: &Step<Bound>| matches!(step.action, Action::Enter(_) | Action::Count(_));
        let sink_stage = match &sink {
            Sink::Groups(grouping)
                if grouping.prefers_columns() && self.steps.iter().all(is_meter) =>
            {
                self.steps.iter_mut().for_each(|step| step.stage = None);
                None
            }
            Sink::Groups(_) => sink_stage,
            Sink::Rows { .. } => None,
        };
        let open = |sink, stage: Option<u32>| Segment {
            input: Vec::new(),
            steps: Vec::new(),
            sink,
            stage,
            shapes: shapes.clone(),
        };
        let mut segments = Vec::new();
        let mut current = open(sink, sink_stage);
        for Step { action, stage } in self.steps.into_iter().rev() {
            let after = match &action {
                Action::Compute(_) => Vec::new(),
                _ => live.columns(),
            };
            if current.steps.is_empty() && matches!(current.sink, Sink::Rows { .. }) {
                current.stage = stage;
            } else if stage.is_some() != current.stage.is_some() {
                current.input = live.columns();
                let rows = Sink::Rows { columns: current.input.clone(), ranked: None };
                segments.push(std::mem::replace(&mut current, open(rows, stage)));
            }
            live.step_back(&action);
            current.steps.push((action, after));
        }
        segments.push(Segment { input: self.columns, ..current });
        segments.iter_mut().for_each(|segment| segment.steps.reverse());
        segments.reverse();
        segments
    }
}

impl Segment {
    /// Its operators in a word, such as `filter_join_aggregate`.
    pub fn summary(&self) -> String {
        let steps = self.steps.iter().filter_map(|(action, _)| match action {
            Action::Filter(_) => Some("filter"),
            Action::Probe(..) => Some("join"),
            Action::Expand { .. } => Some("expand"),
            _ => None,
        });
        steps
            .chain([if matches!(self.sink, Sink::Groups(_)) { "aggregate" } else { "project" }])
            .join("_")
    }

    /// The positions of the input columns that it reads.
    pub fn used_input(&self) -> Vec<usize> {
        let mut live = Live::default();
        live.add(self.sink.reads());
        self.steps.iter().rev().for_each(|(action, _)| live.step_back(action));
        let first_of_its_id = self.input.iter().enumerate().unique_by(|(_, column)| column.id);
        first_of_its_id
            .filter(|(_, column)| live.ids.contains(&column.id))
            .map(|(at, _)| at)
            .collect()
    }
}

/// The columns that later steps read, in a repeatable order.
#[derive(Default)]
struct Live {
    ids: HashSet<ColumnId>,
    ever: Vec<Column>,
}

impl Live {
    fn add(&mut self, columns: impl IntoIterator<Item = Column>) {
        self.ever.extend(columns.into_iter().filter(|column| self.ids.insert(column.id)));
    }

    fn columns(&self) -> Vec<Column> {
        self.ever.iter().filter(|column| self.ids.contains(&column.id)).unique().cloned().collect()
    }

    fn step_back(&mut self, action: &Action<Bound>) {
        let reads = action.reads();
        let read = || reads.iter().flat_map(Expr::nodes).filter_map(Expr::as_column).cloned();
        // Only a join reads the columns that it adds.
        let is_join = matches!(action, Action::Probe(..));
        self.add(read().filter(|_| is_join));
        for column in action.defines() {
            self.ids.remove(&column.id);
        }
        self.add(read().filter(|_| !is_join));
    }
}
