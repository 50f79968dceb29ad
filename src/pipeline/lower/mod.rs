//! One pass from a physical plan to pipelines.
//!
//! An exchange moves nothing here: threads share join tables, and aggregates partition themselves.
//! On the way down, each join's key filters are carried as far towards the scans as they hold.

mod aggregate;
mod intervals;
mod join;

use std::sync::Arc;

use foldhash::HashMap;
use wholestage_runtime::batch::Layout;
use wholestage_runtime::state::Ordering;

use super::{
    Action, Arrangement, Finish, Graph, Job, JobId, KeyFilter, MeterId, Pipeline, ScanId, Source,
};
use crate::expr::{Column, Expr, Named, Operation, SortKey};
use crate::physical::{Exec, JoinMethod, PhysicalPlan, StageId};
use crate::plan::SharedId;
use crate::tree::with_stack;
use crate::types::{Error, Result};

/// If `metered`, the pipelines count each operator's rows and note where time goes.
pub fn lower(plan: &PhysicalPlan, metered: bool) -> Result<Graph> {
    let mut lowering = Lowering { metered: metered.then(Vec::new), ..Lowering::default() };
    let result = lowering.pipeline(plan, &[])?;
    Ok(lowering.into_graph(result))
}

#[derive(Default)]
struct Lowering {
    jobs: Vec<Job>,
    shared: HashMap<SharedId, JobId>,
    stages: HashMap<StageId, JobId>,
    probing_scans: HashMap<ScanId, usize>,
    metered: Option<Vec<PhysicalPlan>>,
}

/// The operator being lowered.
#[derive(Clone, Copy)]
struct Site<'a> {
    plan: &'a PhysicalPlan,
    stage: Option<u32>,
    meter: Option<MeterId>,
    /// Key filters on its output.
    filters: &'a [KeyFilter],
}

impl Lowering {
    fn into_graph(self, result: Pipeline) -> Graph {
        Graph {
            jobs: self.jobs,
            result,
            stages: self.stages,
            probing_scans: self.probing_scans,
            metered: self.metered.unwrap_or_default(),
        }
    }

    fn pipeline(&mut self, plan: &PhysicalPlan, filters: &[KeyFilter]) -> Result<Pipeline> {
        let site = Site { plan, stage: plan.stage(), meter: self.meter(plan), filters };
        let mut pipeline = with_stack(|| self.operator(site))?;
        pipeline.output = plan.output().to_vec();
        if let Some(meter) = site.meter {
            if pipeline.meter.is_none() && pipeline.steps.is_empty() {
                pipeline.meter = Some(meter);
            } else {
                let stage = pipeline.steps.last().map_or(site.stage, |step| step.stage);
                pipeline.push(Action::Count(meter), stage);
            }
        }
        Ok(pipeline)
    }

    fn meter(&mut self, plan: &PhysicalPlan) -> Option<MeterId> {
        let metered = self.metered.as_mut()?;
        metered.push(plan.clone());
        Some(MeterId(metered.len() - 1))
    }

    fn operator(&mut self, site: Site) -> Result<Pipeline> {
        let Site { plan, stage, filters, .. } = site;
        Ok(match plan.exec() {
            Exec::Scan { scan, pushed_filters, .. } => {
                if scan.table.is_in_files()
                    && !filters.is_empty()
                    && pushed_filters.iter().all(|filter| filter.as_not_null().is_some())
                {
                    *self.probing_scans.entry(ScanId::of(scan)).or_default() += 1;
                }
                site.source(Source::Table { scan: scan.clone(), filters: pushed_filters.clone() })
            }
            Exec::Range(series) => site.source(Source::Range(series.clone())),
            Exec::LocalTable { rows, .. } => site.source(Source::Values(rows.clone())),
            Exec::PreviousRound { id, .. } => site.source(Source::PreviousRound(*id)),
            Exec::Exchange(_) => self.pipeline(&plan.inputs()[0], filters)?,
            Exec::Filter(predicate) => {
                self.step(site, filters, Action::Filter(predicate.clone()))?
            }
            Exec::Project(list) => {
                let mut pipeline = self.input(site, 0, &below(filters, list))?;
                for named in list {
                    pipeline.compute(named, stage);
                }
                pipeline
            }
            Exec::Expand { columns, projections } => {
                let action =
                    Action::Expand { columns: columns.clone(), projections: projections.clone() };
                self.step(site, &[], action)?
            }
            Exec::Generate(generator) => {
                self.step(site, filters, Action::Generate(generator.clone()))?
            }
            Exec::Custom { operator, columns } => {
                let (operator, input) = (operator.clone(), plan.inputs()[0].output().to_vec());
                self.step(site, &[], Action::Custom { operator, input, output: columns.clone() })?
            }
            Exec::QueryStage(stage) => {
                let input = self.pipeline(&plan.inputs()[0], &[])?;
                let job = self.job(site, plan, input, Finish::Keep);
                self.stages.insert(stage.id, job);
                site.source(Source::Rows(job))
            }
            Exec::Join(join) => match join.method {
                JoinMethod::PartitionedHash(_, count) => {
                    self.partitioned_join(site, join, count)?
                }
                _ => self.join(site, join)?,
            },
            Exec::Aggregate(aggregate) => self.aggregate(site, aggregate)?,
            Exec::Union(columns) => {
                let branch = |(at, input): (usize, &PhysicalPlan)| {
                    let renamed = |(column, held): (&Column, &Column)| Named {
                        column: column.clone(),
                        expr: held.expr(),
                    };
                    let list = Vec::from_iter(columns.iter().zip(input.output()).map(renamed));
                    self.input(site, at, &below(filters, &list))
                };
                let branches =
                    plan.inputs().iter().enumerate().map(branch).collect::<Result<_>>()?;
                Pipeline::new(Source::Union(branches), columns.clone())
            }
            Exec::Sort { keys, .. } => self.sort(site, filters, keys, None, 0)?,
            Exec::TopK { keys, limit, offset } => {
                self.sort(site, &[], keys, Some(*limit), *offset)?
            }
            Exec::Limit { limit, offset } => {
                let input = self.input(site, 0, &[])?;
                self.rest(site, input, Finish::Limit { limit: *limit, offset: *offset })
            }
            Exec::Window { partition, order, calls, rank_limit } => {
                let whole_partitions =
                    |filter: &&KeyFilter| partition.contains(&filter.column.expr());
                let input = self.input(
                    site,
                    0,
                    &Vec::from_iter(filters.iter().filter(whole_partitions).cloned()),
                )?;
                let window = Arrangement::Window {
                    input: input.output.clone(),
                    partition: partition.clone(),
                    order: order.clone(),
                    calls: calls.clone(),
                    rank_limit: *rank_limit,
                };
                self.rest(site, input, Finish::Arrange(Arc::new(window)))
            }
            Exec::Shared { id, .. } => site.source(Source::Rows(self.shared(site, *id)?)),
            Exec::Recursive { id, max_rounds, .. } => {
                let (first, start) = (self.input(site, 0, &[])?, self.jobs.len());
                let round = Box::new(self.input(site, 1, &[])?);
                let jobs = start..self.jobs.len();
                self.rest(
                    site,
                    first,
                    Finish::Recurse { id: *id, round, jobs, max_rounds: *max_rounds },
                )
            }
            Exec::PlanLater(_) => {
                return Err(Error::internal("A placeholder was left in the plan."));
            }
        })
    }

    /// The pipeline of an input, about to enter the operator.
    fn input(&mut self, site: Site, at: usize, filters: &[KeyFilter]) -> Result<Pipeline> {
        let input = &site.plan.inputs()[at];
        let mut pipeline = self.pipeline(input, &on_columns(filters, input.output()))?;
        site.enter(&mut pipeline);
        Ok(pipeline)
    }

    fn step(
        &mut self,
        site: Site,
        filters: &[KeyFilter],
        action: Action<JobId>,
    ) -> Result<Pipeline> {
        let mut pipeline = self.input(site, 0, filters)?;
        pipeline.push(action, site.stage);
        Ok(pipeline)
    }

    fn job(
        &mut self,
        site: Site,
        rows_of: &PhysicalPlan,
        input: Pipeline,
        finish: Finish,
    ) -> JobId {
        let (operator, rows_of) = (site.plan.clone(), rows_of.clone());
        self.jobs.push(Job { input, finish, operator, rows_of, meter: site.meter });
        JobId(self.jobs.len() - 1)
    }

    /// Ends `input` in a job, and starts a pipeline from its rows.
    fn rest(&mut self, site: Site, input: Pipeline, finish: Finish) -> Pipeline {
        site.source(Source::Rows(self.job(site, site.plan, input, finish)))
    }

    fn sort(
        &mut self,
        site: Site,
        filters: &[KeyFilter],
        keys: &[SortKey],
        limit: Option<u64>,
        offset: u64,
    ) -> Result<Pipeline> {
        let mut input = self.input(site, 0, filters)?;
        let position = |key: &SortKey| (input.position_for(&key.expr, site.stage), key.direction);
        let keys = keys.iter().map(position).collect();
        let ordering =
            Ordering { keys, limit: limit.map(|limit| limit.saturating_add(offset) as usize) };
        let sort = Arrangement::Sort {
            ordering,
            offset: offset as usize,
            width: site.plan.output().len(),
        };
        Ok(self.rest(site, input, Finish::Arrange(Arc::new(sort))))
    }

    fn shared(&mut self, site: Site, id: SharedId) -> Result<JobId> {
        if let Some(&job) = self.shared.get(&id) {
            return Ok(job);
        }
        let input = self.input(site, 0, &[])?;
        let job = self.job(site, &site.plan.inputs()[0], input, Finish::Keep);
        self.shared.insert(id, job);
        Ok(job)
    }
}

impl Site<'_> {
    /// A pipeline that starts with the operator's output.
    fn source(&self, source: Source) -> Pipeline {
        Pipeline {
            key_filters: self.filters.to_vec(),
            ..Pipeline::new(source, self.plan.output().to_vec())
        }
    }

    fn enter(&self, pipeline: &mut Pipeline) {
        if let Some(meter) = self.meter {
            pipeline.push(Action::Enter(meter), self.stage);
        }
    }
}

fn on_columns(filters: &[KeyFilter], columns: &[Column]) -> Vec<KeyFilter> {
    filters.iter().filter(|filter| columns.contains(&filter.column)).cloned().collect()
}

/// The filters on the columns that `list` defines, as filters on the columns that it reads.
fn below(filters: &[KeyFilter], list: &[Named]) -> Vec<KeyFilter> {
    let moved = |filter: &KeyFilter| {
        let named = list.iter().find(|named| named.column == filter.column)?;
        Some(KeyFilter { column: same_integer(&named.expr)?.clone(), ..*filter })
    };
    filters.iter().filter_map(moved).collect()
}

/// The column whose very integer `expr` is, if there is one.
fn same_integer(expr: &Expr) -> Option<&Column> {
    let widens = |from: &Expr| {
        let (from, to) = (from.data_type(), expr.data_type());
        from.is_integral() && to.is_integral() && Layout::of(from) <= Layout::of(to)
    };
    match (expr.as_function().map(|function| &function.operation), expr.args()) {
        (Some(Operation::Cast), [from]) if widens(from) => same_integer(from),
        _ => expr.as_column().filter(|column| column.data_type.bounds().is_some()),
    }
}
