//! The rules that make a chosen plan ready to run.

mod buckets;
mod operators;
mod requirements;
mod stages;

pub(super) use self::requirements::ensure_requirements;
use crate::physical::PhysicalPlan;
use crate::tree::{Rule, RuleBatch, RuleExecutor, Tree};
use crate::types::{Result, Settings};

pub(super) fn prepare(plan: PhysicalPlan, settings: &Settings) -> Result<PhysicalPlan> {
    let partitions = settings.shuffle_partitions;
    let rules = [
        Some(Rule::up(operators::merge_project_into_aggregate).spark("CollapseProject")),
        Some(Rule::up(operators::limit_window_ranks).spark("InferWindowGroupLimit")),
        Some(Rule::new("EnsureRequirements", move |plan: &PhysicalPlan| {
            Ok(plan.transform_up(|node| ensure_requirements(node, partitions)))
        })),
        settings
            .combine_aggregation
            .then(|| Rule::up(operators::combine_aggregation).spark("CombineAdjacentAggregation")),
        settings
            .replace_hash_with_sort
            .then(|| Rule::up(operators::aggregate_sorted_input).spark("ReplaceHashWithSortAgg")),
        settings.auto_bucketed_scan.then(|| {
            Rule::whole(buckets::disable_unnecessary_buckets)
                .spark("DisableUnnecessaryBucketedScan")
        }),
        Some(Rule::new("CollapseCodegenStages", |plan| Ok(stages::collapse(plan, settings)))),
    ];
    let batch = RuleBatch::once("Preparations", rules.into_iter().flatten().collect());
    RuleExecutor::new("planner", vec![batch]).validated_by(validate).execute(plan, settings)
}

fn validate(before: &PhysicalPlan, after: &PhysicalPlan) -> Result<(), String> {
    if before.output() == after.output() {
        after.verify()
    } else {
        Err("The output changed.".into())
    }
}
