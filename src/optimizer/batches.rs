//! Every rule, in the order in which they run.

use super::expressions::{self, at_each_expression};
use super::{
    aggregates, filters, floats, joins, local, operators, pruning, sets, sharing, subqueries,
};
use crate::plan::Plan;
use crate::tree::{Rule, RuleBatch};

type Rules<'a> = Vec<Rule<'a, Plan>>;

pub fn all(user_rules: Rules<'_>) -> Vec<RuleBatch<'_, Plan>> {
    vec![
        RuleBatch::once_unchecked(
            "Finish Analysis",
            vec![Rule::up(sharing::inline_small_subplans).spark("InlineCTE")],
        ),
        RuleBatch::once("Union", vec![Rule::up(sets::combine_unions).spark("CombineUnions")]),
        RuleBatch::once(
            "Replace Operators",
            vec![
                Rule::up(sets::replace_intersect).spark("ReplaceIntersectWithSemiJoin").required(),
                Rule::up(sets::replace_except).spark("ReplaceExceptWithAntiJoin").required(),
            ],
        ),
        RuleBatch::fixed_point("Operator Optimization before Inferring Filters", operator_rules()),
        // Copies of a subplan are most alike now: filtered, but not yet unnested or pruned.
        RuleBatch::once_unchecked(
            "Common Subplans",
            vec![
                Rule::whole(sharing::merge_scalar_aggregates).spark("MergeSubplans"),
                Rule::whole(sharing::share_common_subplans),
            ],
        ),
        RuleBatch::once(
            "RewriteSubquery",
            vec![
                Rule::up(subqueries::replace_any_join).spark("RewritePredicateSubquery").required(),
                Rule::new("unnest_lateral_joins", subqueries::unnest_lateral_joins)
                    .spark("DecorrelateInnerQuery")
                    .required(),
                Rule::up(joins::simplify_single_join).spark("RewriteCorrelatedScalarSubquery"),
            ],
        ),
        RuleBatch::fixed_point(
            "Operator Optimization after Rewriting Subqueries",
            operator_rules(),
        ),
        RuleBatch::once_unchecked(
            "Infer Filters",
            vec![
                Rule::down(filters::derive_filters_from_disjunctions)
                    .spark("PushExtraPredicateThroughJoin"),
                Rule::down(filters::carry_filters_across_keys).spark("InferFiltersFromConstraints"),
                Rule::down(filters::reject_null_keys).spark("InferFiltersFromConstraints"),
            ],
        ),
        RuleBatch::fixed_point(
            "Operator Optimization after Inferring Filters",
            vec![
                Rule::down(filters::push_down_filters).spark("PushDownPredicates"),
                at_each_expression(expressions::merge_equalities).spark("OptimizeIn"),
                Rule::whole(pruning::prune_columns).spark("ColumnPruning"),
                Rule::whole(pruning::prune_shared_columns).spark("ColumnPruning"),
                Rule::whole(sharing::inline_unprofitable_subplans).spark("InlineCTE"),
                Rule::up(operators::collapse_projections).spark("CollapseProject"),
            ],
        ),
        RuleBatch::once_unchecked(
            "Join Reorder",
            vec![
                Rule::up(joins::semi_join_to_inner),
                Rule::whole(joins::reorder_joins).spark("CostBasedJoinReorder"),
                Rule::up(joins::split_disjunctive_join),
            ],
        ),
        RuleBatch::once_unchecked(
            "Aggregate",
            vec![
                Rule::up(aggregates::join_partition_totals),
                Rule::up(aggregates::roll_up_grouping_sets),
                Rule::up(aggregates::drop_literal_keys).spark("RemoveLiteralFromGroupExpressions"),
                Rule::up(aggregates::drop_determined_keys),
                Rule::up(aggregates::aggregate_below_union),
                Rule::up(aggregates::aggregate_below_joins),
                Rule::up(aggregates::deduplicate_matches),
                Rule::up(aggregates::remove_aggregate_of_unique_rows)
                    .spark("RemoveRedundantAggregates"),
            ],
        ),
        RuleBatch::once(
            "Distinct Aggregate Rewrite",
            vec![
                Rule::up(aggregates::separate_distinct_calls),
                Rule::up(aggregates::expand_distinct_calls)
                    .spark("RewriteDistinctAggregates")
                    .required(),
            ],
        ),
        RuleBatch::once_unchecked(
            "NormalizeFloatingNumbers",
            vec![
                Rule::up(floats::normalize_nested_keys)
                    .spark("NormalizeFloatingNumbers")
                    .required(),
            ],
        ),
        RuleBatch::fixed_point(
            "Finish Optimization",
            vec![
                Rule::whole(sharing::inline_unprofitable_subplans).spark("InlineCTE"),
                Rule::whole(pruning::prune_columns).spark("ColumnPruning"),
                Rule::whole(pruning::prune_shared_columns).spark("ColumnPruning"),
                Rule::whole(pruning::narrow_inputs).spark("ColumnPruning"),
                Rule::up(operators::collapse_projections).spark("CollapseProject"),
                Rule::up(operators::remove_idle_projection).spark("RemoveNoopOperators"),
            ],
        ),
        RuleBatch::fixed_point("User Provided Optimizers", user_rules),
    ]
}

fn operator_rules<'a>() -> Rules<'a> {
    vec![
        at_each_expression(expressions::fold_constants).spark("ConstantFolding"),
        at_each_expression(expressions::simplify_conditionals).spark("SimplifyConditionals"),
        at_each_expression(expressions::simplify_logic).spark("BooleanSimplification"),
        at_each_expression(expressions::simplify_comparisons).spark("UnwrapCastInBinaryComparison"),
        Rule::down(filters::push_down_filters).spark("PushDownPredicates"),
        Rule::down(joins::narrow_outer_joins).spark("EliminateOuterJoin"),
        Rule::up(expressions::propagate_nulls).spark("NullPropagation"),
        Rule::up(expressions::treat_null_as_false).spark("ReplaceNullWithFalseInPredicate"),
        Rule::up(local::evaluate_local_rows).spark("ConvertToLocalRelation"),
        Rule::up(local::propagate_empty_relations).spark("PropagateEmptyRelation"),
        Rule::up(joins::remove_join_with_one_row).spark("OptimizeOneRowRelationSubquery"),
        Rule::up(operators::collapse_projections).spark("CollapseProject"),
        Rule::down(operators::push_down_limit).spark("LimitPushDown"),
        Rule::down(operators::remove_unobserved_sorts).spark("EliminateSorts"),
        Rule::up(aggregates::drop_literal_keys).spark("RemoveLiteralFromGroupExpressions"),
        Rule::up(aggregates::drop_idle_distinct).spark("EliminateDistinct"),
    ]
}
