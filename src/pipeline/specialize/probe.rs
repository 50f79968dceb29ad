//! What is left of a join once its table is known. Often it is much less than a probe.

use std::sync::Arc;

use wholestage_runtime::batch::{Layout, Shape, Vector};
use wholestage_runtime::state::join::{Index, JoinTable, word_bounds};

use super::{Bound, Screening, Specialized};
use crate::expr::{Column, Comparison, Expr, ExprKind, Lookup};
use crate::pipeline::{Action, Emit, Probe, ProbeKey, Shapes};
use crate::types::{DataType, Value};

/// Finding a built string's code costs about as much as this many probes by string.
const RECODING_COST: usize = 3;

impl Specialized {
    pub(super) fn probe(
        &mut self,
        probe: &Probe,
        table: &Bound,
        stage: Option<u32>,
        screening: &mut Screening,
    ) {
        if self.probe_constants(probe, table, stage, screening) {
            return;
        }
        let mut probe = probe.clone();
        for key in &mut probe.keys {
            key.probing = self.column(&key.probing, stage);
        }
        for end in probe.interval.iter_mut().flatten() {
            *end = self.column(end, stage);
        }
        let table = &self.by_codes(&mut probe, table, stage, screening);
        for column in &probe.built {
            self.definitions.remove(&column.id);
        }
        add_matched_shapes(&mut self.shapes, &probe, table);
        let unchecked = probe
            .keys
            .iter()
            .enumerate()
            .filter(|&(at, key)| !self.index_decides(table, &probe, at, key));
        let equalities = Vec::from_iter(unchecked.map(|(_, key)| equality(key)));
        probe.condition =
            Expr::all(equalities.into_iter().chain([self.simplify(&probe.condition)]));

        let by_key_alone = probe.condition.conjuncts().is_empty() && !probe.marks;
        if let (Index::Dense(_, index), [key], true) = (&table.index, &probe.keys[..], by_key_alone)
        {
            let only_key = probe.emit == Emit::Pairs && table.is_unique() && probe.built.len() == 1;
            let filters = only_key || matches!(probe.emit, Emit::Matched | Emit::Unmatched);
            if filters
                && screening.take_membership(
                    &key.probing,
                    &index.keys,
                    probe.emit == Emit::Unmatched,
                )
            {
                return self.define(&key.built, key.probing.expr());
            }
        }
        if probe.marks {
            screening.close();
        }
        if probe.emit.has_pairs() && !table.is_unique() {
            self.multiply_rows(table.relation.len as u64, table.candidates_each() as u64);
        }
        self.push(Action::Probe(probe, table.clone()), stage);
    }

    /// Where strings probe that have a dictionary, the table learns its codes, and the join is one of
    /// integers. That reads each built string once, instead of hashing and comparing each probing one.
    fn by_codes(
        &mut self,
        probe: &mut Probe,
        table: &Bound,
        stage: Option<u32>,
        screening: &mut Screening,
    ) -> Bound {
        let (rows, built_rows) = (self.expected_rows as usize, table.relation.len);
        let dictionary = |key: &ProbeKey| {
            let dictionary = self.shapes.of(&key.probing).dictionary.clone();
            dictionary.filter(|entries| {
                entries.is_ordered() && entries.len().max(built_rows * RECODING_COST) <= rows
            })
        };
        let dictionaries = Vec::from_iter(probe.keys.iter().map(dictionary));
        // A key that stays a string needs its probes warmed, which takes all keys as they come.
        let stays_text = |(key, dictionary): (&ProbeKey, &Option<_>)| {
            dictionary.is_none() && self.shapes.of(&key.probing).is_text()
        };
        let wants_warming = built_rows >= JoinTable::UNCACHED_TEXTS
            && probe.keys.iter().zip(&dictionaries).any(stays_text);
        if probe.merges || wants_warming || dictionaries.iter().all(Option::is_none) {
            return table.clone();
        }
        let table = Arc::new(table.recoded(&dictionaries, screening.input.workers));
        for (at, (key, dictionary)) in probe.keys.iter_mut().zip(dictionaries).enumerate() {
            let Some(dictionary) = dictionary else { continue };
            if probe.emit.needs_match() {
                screening.add_code_filter(&key.probing, &table, at);
            }
            key.probing = self.hold(&code_of(&key.probing, dictionary.len()), stage);
            key.built = probe.built.push_mut(Column::new("code", DataType::Int)).clone();
        }
        table
    }

    /// Replaces a join to no row, or a keyless one to a single row, by that row's values.
    fn probe_constants(
        &mut self,
        probe: &Probe,
        table: &JoinTable,
        stage: Option<u32>,
        screening: &mut Screening,
    ) -> bool {
        let rows = &table.relation;
        let pads = matches!(probe.emit, Emit::PairsOrAlone | Emit::OnePairOrAlone);
        let one_row = rows.len == 1
            && probe.keys.is_empty()
            && !probe.marks
            && (!pads || probe.condition.conjuncts().is_empty());
        if rows.len > 0 && !one_row {
            return false;
        }
        for (column, stored) in probe.built.iter().zip(&rows.columns) {
            let value = if one_row { stored.vector.value(0) } else { Value::Null };
            self.define(column, Expr::literal(value, column.data_type.clone()));
        }
        let condition = if one_row { probe.condition.clone() } else { Expr::boolean(false) };
        let matched = || condition.clone().or_else(Expr::boolean(false));
        match &probe.emit {
            Emit::Pairs | Emit::Matched | Emit::Nothing => {
                self.filter(&condition, stage, screening)
            }
            Emit::Unmatched => self.filter(&!matched(), stage, screening),
            Emit::Verdict(verdict) => {
                let held = self.hold(&matched(), stage);
                self.define(verdict, held.expr());
            }
            Emit::PairsOrAlone | Emit::OnePairOrAlone => {}
        }
        true
    }

    /// Whether every candidate that the index gives is sure to agree on this key.
    fn index_decides(&self, table: &JoinTable, probe: &Probe, at: usize, key: &ProbeKey) -> bool {
        let shape = self.shapes.of(&key.probing);
        let one_word = shape.layout != Layout::I128 && !shape.is_bytes() && !key.null_safe;
        let built = probe
            .built
            .iter()
            .position(|column| *column == key.built)
            .map(|at| &table.relation.columns[at]);
        match &table.index {
            Index::Everything | Index::Intervals(_) => false,
            Index::Dense(indexed, _) => one_word && *indexed == at,
            Index::Hashed(_) => {
                let built_one_word =
                    key.built.data_type.is_floating() || built.and_then(word_bounds).is_some();
                one_word && built_one_word && probe.keys.len() == 1
            }
        }
    }
}

fn code_of(strings: &Column, entries: usize) -> Expr {
    let shape = Shape::integers((0, entries as i128 - 1), false);
    let table = Arc::new(Vector::new(Vec::from_iter(0..entries as i32)).conform(&shape));
    Expr::new(ExprKind::Lookup(Lookup { base: 0, table, shape }), [strings.expr()], DataType::Int)
}

fn equality(key: &ProbeKey) -> Expr {
    let (probing, built) = (key.probing.expr(), key.built.expr());
    if key.null_safe {
        probing.not_distinct(built)
    } else {
        probing.compare(Comparison::Equal, built)
    }
}

/// The table's columns as the join's condition sees them.
pub(super) fn add_matched_shapes(shapes: &mut Shapes, probe: &Probe, table: &JoinTable) {
    for (column, stored) in probe.built.iter().zip(&table.relation.columns) {
        shapes.insert(column, stored.carried());
    }
}

/// The columns that a probe adds, as later steps see them.
pub(super) fn add_shapes(shapes: &mut Shapes, probe: &Probe, table: &JoinTable) {
    let padded = |column: &Column, shapes: &Shapes| {
        shapes.of(column).clone().or_null(!probe.emit.needs_match())
    };
    add_matched_shapes(shapes, probe, table);
    for column in &probe.built {
        shapes.insert(column, padded(column, shapes));
    }
    if let Emit::Verdict(verdict) = &probe.emit {
        shapes.insert(verdict, Shape::of(&DataType::Boolean, false));
    }
}
