//! A join is a job that builds one side, and a probe in the other side's pipeline. If the built side
//! must be preserved, the probe marks its rows, and a further pipeline reads them.

use std::sync::Arc;

use wholestage_runtime::state::join::{BuildKey, JoinLayout};

use super::intervals::overlap;
use super::{Lowering, Site, on_columns, same_integer};
use crate::expr::{Column, Expr, Named};
use crate::physical::{
    BuildSide, Exec, JoinExec, JoinMethod, PhysicalPlan, QueryStage, Whereabouts,
};
use crate::pipeline::{
    Action, Emit, Finish, Graph, JobId, KeyFilter, PartitionedJoin, PartitionedSide, Pipeline,
    Probe, ProbeKey, Source,
};
use crate::plan::JoinKind;
use crate::types::{DataType, Error, Result};

impl Lowering {
    pub(super) fn join(&mut self, site: Site, join: &JoinExec) -> Result<Pipeline> {
        let build_side = join.built_side();
        let (build_at, probe_at) = (build_side.input(), build_side.other().input());
        let (emit, marks) = probe_role(&join.kind, build_side)?;
        let merges = join.method == JoinMethod::SortMerge;
        let sides = Vec::from_iter(join.keys.iter().map(|key| [&key.left, &key.right]));
        let mut filters = across_keys(site.filters, join);

        let mut build = self.input(site, build_at, &filters)?;
        let (mut build_keys, mut built_keys) = (Vec::new(), Vec::new());
        for (key, sides) in join.keys.iter().zip(&sides) {
            let column = build.column_for(sides[build_at], site.stage);
            let published = emit.needs_match()
                && !key.null_safe
                && !merges
                && same_integer(sides[probe_at]).is_some();
            build_keys.push(BuildKey {
                column: build.output_position(&column),
                null_safe: key.null_safe,
                published,
            });
            built_keys.push(column);
        }
        let [built_columns, probing_columns] =
            [build_at, probe_at].map(|at| site.plan.inputs()[at].output());
        let overlap = sides
            .is_empty()
            .then(|| overlap(&join.condition, built_columns, probing_columns))
            .flatten();
        let interval = overlap
            .as_ref()
            .map(|ends| ends.built.each_ref().map(|end| build.position_for(end, site.stage)));
        let built = build.output.clone();
        let layout = JoinLayout {
            keys: if merges { Vec::new() } else { build_keys.clone() },
            interval,
            membership_only: !emit.has_pairs()
                && !marks
                && join.condition.conjuncts().is_empty()
                && built_keys.iter().all(|key| key.data_type.is_narrow_integer()),
            marked: marks,
            probe_rows: site.plan.inputs()[probe_at].scanned_rows().max().unwrap_or(0),
        };
        let table = self.job(site, &site.plan.inputs()[build_at], build, Finish::Index(layout));

        let published =
            build_keys.iter().zip(&sides).enumerate().filter(|(_, (key, _))| key.published);
        filters.extend(published.filter_map(|(key, (_, sides))| {
            Some(KeyFilter { table, key, column: same_integer(sides[probe_at])?.clone() })
        }));
        let mut pipeline = self.input(site, probe_at, &filters)?;
        let keys =
            join.keys.iter().zip(&sides).zip(built_keys).map(|((key, sides), built)| ProbeKey {
                probing: pipeline.column_for(sides[probe_at], site.stage),
                built,
                null_safe: key.null_safe,
            });
        let (keys, condition) = (keys.collect(), join.condition.clone());
        let interval =
            overlap.map(|ends| ends.probing.map(|end| pipeline.column_for(&end, site.stage)));
        let probe = Probe { keys, interval, built: built.clone(), condition, emit, marks, merges };
        pipeline.push(Action::Probe(probe, table), site.stage);
        Ok(if marks { preserve(site, &join.kind, table, built, pipeline) } else { pipeline })
    }

    pub(super) fn partitioned_join(
        &mut self,
        site: Site,
        join: &JoinExec,
        partitions: usize,
    ) -> Result<Pipeline> {
        let (built_side, filters) = (join.built_side(), across_keys(site.filters, join));
        let mut side = |side: BuildSide| {
            let mut input = self.input(site, side.input(), &filters)?;
            let keys =
                join.keys_of(side).iter().map(|key| input.position_for(key, site.stage)).collect();
            Ok::<_, Error>(PartitionedSide { input, keys })
        };
        let (built, probing) = (side(built_side)?, side(built_side.other())?);
        let (emit, _) = probe_role(&join.kind, built_side)?;
        let join = PartitionedJoin {
            built,
            probing,
            partitions,
            body: Arc::new(join_of_stages(site, join)?),
            is_divisible: matches!(emit, Emit::Pairs | Emit::Nothing),
            pads: join.kind != JoinKind::Inner,
        };
        Ok(Pipeline::new(Source::Partitioned(Box::new(join)), site.plan.output().to_vec()))
    }
}

/// The join over rows that it will be handed, in place of its inputs.
fn join_of_stages(site: Site, join: &JoinExec) -> Result<Graph> {
    let stage = |(at, input): (usize, &PhysicalPlan)| {
        let is_built = at == join.built_side().input();
        let id = if is_built { PartitionedJoin::BUILT } else { PartitionedJoin::PROBING };
        let nothing = Exec::LocalTable { columns: input.output().to_vec(), rows: Vec::new() };
        PhysicalPlan::new(nothing, []).then(Exec::QueryStage(QueryStage {
            id,
            rows: 0,
            whereabouts: Whereabouts::Memory,
        }))
    };
    let plan = site.plan.with_inputs(site.plan.inputs().iter().enumerate().map(stage).collect());
    let mut lowering = Lowering::default();
    let joined =
        lowering.join(Site { plan: &plan, stage: site.stage, meter: None, filters: &[] }, join)?;
    Ok(lowering.into_graph(Pipeline { output: plan.output().to_vec(), ..joined }))
}

/// What the probe emits, and whether it marks the table's rows.
fn probe_role(kind: &JoinKind, build_side: BuildSide) -> Result<(Emit, bool)> {
    use BuildSide::{Left, Right};
    Ok(match (kind, build_side) {
        (JoinKind::Inner, _) => (Emit::Pairs, false),
        (JoinKind::Left, Right) | (JoinKind::Right, Left) => (Emit::PairsOrAlone, false),
        (JoinKind::Left, Left) | (JoinKind::Right, Right) => (Emit::Pairs, true),
        (JoinKind::Full, _) => (Emit::PairsOrAlone, true),
        (JoinKind::Single, Right) => (Emit::OnePairOrAlone, false),
        (JoinKind::Semi, Right) => (Emit::Matched, false),
        (JoinKind::Anti, Right) => (Emit::Unmatched, false),
        (JoinKind::Exists(verdict), Right) => (Emit::Verdict(verdict.clone()), false),
        (JoinKind::Semi | JoinKind::Anti | JoinKind::Exists(_), Left) => (Emit::Nothing, true),
        (JoinKind::Single, Left) | (JoinKind::Any(_), _) => {
            return Err(Error::internal(format!("{kind:?} cannot build on the {build_side:?}.")));
        }
    })
}

/// Goes on from the table's marks, after `probe` has set them.
fn preserve(
    site: Site,
    kind: &JoinKind,
    table: JobId,
    built: Vec<Column>,
    mut probe: Pipeline,
) -> Pipeline {
    let matched = match kind {
        JoinKind::Exists(verdict) => verdict.clone(),
        _ => Column::new("matched", DataType::Boolean),
    };
    let columns = [&built, std::slice::from_ref(&matched)].concat();
    let marked = |probe| {
        let mut marked = Pipeline::new(Source::Marked { table, probe }, columns);
        match kind {
            JoinKind::Exists(_) => {}
            JoinKind::Semi => marked.push(Action::Filter(matched.expr()), site.stage),
            _ => marked.push(Action::Filter(!matched.expr()), site.stage),
        }
        marked
    };
    if matches!(kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Exists(_)) {
        probe.output.clear();
        return marked(Some(Box::new(probe)));
    }
    let (output, mut alone) = (site.plan.output().to_vec(), marked(None));
    for column in output.iter().filter(|column| !built.contains(column)) {
        alone.compute(
            &Named { column: column.clone(), expr: Expr::null(column.data_type.clone()) },
            site.stage,
        );
    }
    (probe.output, alone.output) = (output.clone(), output.clone());
    Pipeline::new(Source::Union(vec![probe, alone]), output)
}

/// Each filter on a key also holds for the key's other side: a row that it drops there could have
/// joined only with rows that are dropped in the end. That is so for every kind of join.
fn across_keys(filters: &[KeyFilter], join: &JoinExec) -> Vec<KeyFilter> {
    let mut all = filters.to_vec();
    for key in &join.keys {
        let (Some(left), Some(right)) = (same_integer(&key.left), same_integer(&key.right)) else {
            continue;
        };
        for (from, to) in [(left, right), (right, left)] {
            for filter in on_columns(filters, std::slice::from_ref(from)) {
                let moved = KeyFilter { column: to.clone(), ..filter };
                if !all.contains(&moved) {
                    all.push(moved);
                }
            }
        }
    }
    all
}
