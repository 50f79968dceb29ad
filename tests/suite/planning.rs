//! The choice of physical operators, and the preparations that follow it.

use wholestage::extension::{AggregateExec, Exec, PhysicalPlan, Tree};
use wholestage::{Context, DataFrame};

use crate::support::{COMPILED, D, INTERPRETED, J, K, explain, failure, query, run, tpch};

/// The names of the operators, parents first.
fn operators(context: &Context, sql: &str) -> Vec<String> {
    physical(&context.sql(sql).unwrap()).nodes().map(|node| node.exec().name().into()).collect()
}

fn count(context: &Context, sql: &str, operator: &str) -> usize {
    operators(context, sql).iter().filter(|name| *name == operator).count()
}

fn physical(frame: &DataFrame) -> PhysicalPlan {
    frame.query_execution().physical().unwrap().clone()
}

/// From the bottom.
fn aggregates(context: &Context, sql: &str) -> Vec<AggregateExec> {
    let plan = physical(&context.sql(sql).unwrap());
    let steps = plan.nodes().filter_map(|node| match node.exec() {
        Exec::Aggregate(step) => Some(step.clone()),
        _ => None,
    });
    Vec::from_iter(steps).into_iter().rev().collect()
}

fn sorted(context: &Context, sql: &str) -> Vec<String> {
    query(context, &format!("SELECT * FROM ({sql}) ORDER BY ALL"))
}

fn assert_same_rows(context: &Context, sql: &str, reference: &str) {
    let expected = run(&tpch(INTERPRETED), reference);
    assert_eq!(run(context, sql).difference(&expected).unwrap(), None, "{sql}");
}

/// The name of the table that the first join builds on.
fn built_table(context: &Context, sql: &str) -> String {
    let plan = physical(&context.sql(sql).unwrap());
    let built = plan.nodes().find_map(|node| match node.exec() {
        Exec::Join(join) => Some(&node.inputs()[join.method.build_side()?.input()]),
        _ => None,
    });
    let scanned = built.unwrap().nodes().find_map(|node| match node.exec() {
        Exec::Scan { scan, .. } => Some(scan.name.to_string()),
        _ => None,
    });
    scanned.unwrap()
}

const KINDS: [&str; 6] = ["INNER", "LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"];

#[test]
fn every_kind_of_join_builds_on_the_smaller_side() {
    let context = tpch(&[]);
    for (kind, [left, right]) in
        itertools::iproduct!(KINDS, [["nation", "region"], ["region", "nation"]])
    {
        let sql = format!("SELECT * FROM {left} {kind} JOIN {right} ON n_regionkey = r_regionkey");
        assert_eq!(built_table(&context, &sql), "region", "{sql}");
    }
}

#[test]
fn without_costs_the_first_candidate_builds_on_the_right() {
    let sql = "SELECT * FROM region LEFT JOIN nation ON n_regionkey = r_regionkey";
    assert_eq!(built_table(&tpch(&[("wholestage.planner.costBased", "false")]), sql), "nation");
}

#[test]
fn each_hint_gives_its_operator_and_the_same_rows() {
    let context = tpch(COMPILED);
    for (hint, operator) in [
        ("BROADCAST(nation)", "BroadcastHashJoin"),
        ("SHUFFLE_HASH(nation)", "ShuffledHashJoin"),
        ("MERGE(region)", "SortMergeJoin"),
        ("SHUFFLE_REPLICATE_NL(region)", "BroadcastNestedLoopJoin"),
    ] {
        let sql = J.replace("SELECT", &format!("SELECT /*+ {hint} */"));
        assert_eq!(count(&context, &sql, operator), 1, "{hint}");
        assert_same_rows(&context, &sql, J);
        assert!(!hint.contains("nation") || built_table(&context, &sql) == "nation");
    }
}

#[test]
fn every_method_gives_every_kind_of_join_the_same_rows() {
    let join = |hint: &str, kind: &str| {
        format!(
            "SELECT /*+ {hint} */ * FROM (SELECT nullif(id % 7, 3) a, id x FROM range(40)) l {kind} \
             JOIN (SELECT nullif(id % 9, 2) + 2 b, id y FROM range(25)) r ON a = b AND x + y > 12"
        )
    };
    let hints = ["BROADCAST(l)", "BROADCAST(r)", "SHUFFLE_HASH(l)", "SHUFFLE_HASH(r)", "MERGE(l)"];
    for (settings, kind, hint) in itertools::iproduct!([COMPILED, INTERPRETED], KINDS, hints) {
        assert_same_rows(
            &tpch(settings),
            &join(hint, kind),
            &join("SHUFFLE_REPLICATE_NL(l)", kind),
        );
    }
}

#[test]
fn a_hint_that_cannot_apply_is_ignored() {
    let sql = "SELECT /*+ BROADCAST(nation) */ * FROM nation LEFT JOIN region ON n_regionkey = r_regionkey";
    assert_eq!(built_table(&tpch(&[]), sql), "region");
}

#[test]
fn settings_rule_out_broadcasting_and_hashing() {
    let threshold = |bytes| ("spark.sql.autoBroadcastJoinThreshold", bytes);
    assert_eq!(count(&tpch(&[threshold("1k")]), J, "BroadcastHashJoin"), 1);
    assert_eq!(count(&tpch(&[threshold("8")]), J, "ShuffledHashJoin"), 1);
    let merging = tpch(&[threshold("-1"), ("spark.sql.join.preferSortMergeJoin", "true")]);
    assert_eq!(count(&merging, J, "SortMergeJoin"), 1);
}

#[test]
fn twenty_tables_join_with_nineteen_hash_joins() {
    let joins =
        (1..20).map(|n| format!(" JOIN nation t{n} ON t{n}.n_nationkey = t{}.n_nationkey", n - 1));
    let sql = format!("SELECT count(*) FROM nation t0{}", String::from_iter(joins));
    assert_eq!(count(&tpch(&[]), &sql, "BroadcastHashJoin"), 19);
    assert_eq!(query(&tpch(&[]), &sql), ["25"]);
}

#[test]
fn only_the_side_that_does_not_fit_moves() {
    let sql = "SELECT /*+ MERGE(nation) */ * FROM (SELECT n_regionkey k, count(*) c FROM nation \
        GROUP BY 1) JOIN nation ON k = n_regionkey AND c = n_nationkey";
    let plan = explain(&tpch(&[("spark.sql.shuffle.partitions", "7")]), sql);
    assert_eq!(plan.matches("Exchange").count(), 2, "{plan}");
    assert_eq!(plan.matches("hashpartitioning(n_regionkey#L, 7)").count(), 2, "{plan}");
}

#[test]
fn partitioning_survives_an_alias() {
    let sql = "SELECT j, count(*) FROM (SELECT n_regionkey j, n_name, sum(n_nationkey) OVER \
        (PARTITION BY n_regionkey) t FROM nation) WHERE t > 49 GROUP BY j";
    let context = tpch(&[]);
    assert_eq!((count(&context, sql, "Exchange"), count(&context, sql, "HashAggregate")), (1, 1));
    assert_eq!(sorted(&context, sql), ["0 5", "2 5", "3 5", "4 5"]);
}

#[test]
fn an_aggregate_without_keys_gives_one_row_even_for_no_input() {
    for context in [tpch(COMPILED), tpch(INTERPRETED)] {
        assert_eq!(
            query(&context, "SELECT sum(n_nationkey), avg(n_nationkey) FROM nation"),
            ["300 12.0"]
        );
        let empty = "SELECT count(*), sum(id), count(DISTINCT 1) FROM range(0)";
        assert_eq!(query(&context, empty), ["0 NULL 0"]);
    }
}

#[test]
fn a_distinct_call_takes_four_steps() {
    let steps = aggregates(&tpch(&[]), D);
    assert_eq!(
        Vec::from_iter(steps.iter().map(|step| step.initial_input_buffer_offset)),
        [0, 2, 2, 1]
    );
    let clustered =
        |step: &AggregateExec| Some(step.required_child_distribution_expressions.as_ref()?.len());
    assert_eq!(Vec::from_iter(steps.iter().map(clustered)), [None, Some(2), None, Some(1)]);
}

#[test]
fn aggregates_agree_under_every_switch() {
    let switches = [
        "useHashAggregateExec",
        "useObjectHashAggregateExec",
        "combineAdjacentAggregation",
        "replaceHashWithSortAgg",
    ];
    let in_order = "SELECT k, count(DISTINCT id % 2), size(collect_list(id)) FROM (SELECT id, id % 3 k FROM range(9) ORDER BY k LIMIT 7) GROUP BY k";
    for (engine, switch) in itertools::iproduct!([COMPILED, INTERPRETED], switches) {
        let context =
            tpch(&[engine, &[(&format!("spark.sql.execution.{switch}"), "false")]].concat());
        assert_eq!(
            sorted(&context, K),
            ["0 10.0 5", "1 9.4 5", "2 13.6 5", "3 15.4 5", "4 11.6 5"]
        );
        assert_eq!(sorted(&context, D), ["0 5 50", "1 5 47", "2 5 68", "3 5 77", "4 5 58"]);
        assert_eq!(sorted(&context, in_order), ["0 2 3", "1 2 3", "2 1 1"]);
    }
}

#[test]
fn the_kind_of_aggregate_follows_its_buffer_and_the_switches() {
    let kinds = |settings, call: &str| {
        operators(&tpch(settings), &format!("SELECT {call} FROM nation GROUP BY n_regionkey"))
            .remove(0)
    };
    assert_eq!(kinds(&[], "max(n_name)"), "HashAggregate");
    assert_eq!(kinds(&[], "collect_list(n_name)"), "ObjectHashAggregate");
    assert_eq!(
        kinds(&[("spark.sql.execution.useHashAggregateExec", "false")], "max(n_name)"),
        "SortAggregate"
    );
    let no_objects = &[("spark.sql.execution.useObjectHashAggregateExec", "false")];
    assert_eq!(kinds(no_objects, "collect_list(n_name)"), "SortAggregate");
}

#[test]
fn input_in_order_needs_one_sort_aggregate() {
    let kept = ("spark.sql.optimizer.excludedRules", "RemoveRedundantAggregates");
    let plan = |switch: &str, value| {
        let context = tpch(&[kept, (&format!("spark.sql.execution.{switch}"), value)]);
        operators(&context, "SELECT id, count(*) FROM range(100) GROUP BY id")
    };
    assert_eq!(plan("replaceHashWithSortAgg", "true"), ["SortAggregate", "Range"]);
    assert_eq!(plan("replaceHashWithSortAgg", "false"), ["HashAggregate", "Range"]);
    assert_eq!(
        plan("combineAdjacentAggregation", "false"),
        ["SortAggregate", "SortAggregate", "Range"]
    );
}

#[test]
fn a_limit_over_a_sort_is_top_k() {
    let sql = "SELECT n_name FROM nation ORDER BY n_nationkey DESC LIMIT 2 OFFSET 1";
    let context = tpch(COMPILED);
    assert_eq!((count(&context, sql, "TopK"), count(&context, sql, "Sort")), (1, 0));
    assert_eq!(query(&context, sql), ["UNITED KINGDOM", "RUSSIA"]);
}

#[test]
fn a_filter_on_ranks_limits_a_window_of_ranks_alone() {
    let plan = |calls: &str, test: &str| {
        let window = "WINDOW w AS (PARTITION BY n_regionkey ORDER BY n_name)";
        explain(
            &tpch(&[]),
            &format!("SELECT * FROM (SELECT {calls} FROM nation {window}) WHERE {test}"),
        )
    };
    assert!(plan("rank() OVER w r", "r <= 2").contains("rankLimit=2"));
    assert!(plan("row_number() OVER w r", "3 > r").contains("rankLimit=2"));
    assert!(!plan("rank() OVER w r", "r >= 2").contains("rankLimit"));
    assert!(!plan("rank() OVER w r, cume_dist() OVER w", "r <= 2").contains("rankLimit"));
}

#[test]
fn exchanges_divide_the_stages() {
    let stages = |sql| physical(&tpch(&[]).sql(sql).unwrap()).stage();
    assert_eq!([J, K, D].map(stages), [Some(2), Some(2), Some(3)]);
}

#[test]
fn both_engines_raise_the_same_errors() {
    for context in [tpch(COMPILED), tpch(INTERPRETED)] {
        assert_eq!(failure(&context, "SELECT 1 / n_regionkey FROM nation"), "DIVIDE_BY_ZERO");
        let overflow = "SELECT sum(9223372036854775807 - n_nationkey) FROM nation";
        assert_eq!(failure(&context, overflow), "ARITHMETIC_OVERFLOW");
    }
}

#[test]
fn too_many_fields_fall_back_unless_that_is_forbidden() {
    let narrow = ("spark.sql.codegen.maxFields", "1");
    assert_same_rows(&tpch(&[narrow]), J, J);
    let reason = "[interpreted: 2 fields exceed spark.sql.codegen.maxFields=1]";
    assert!(explain(&tpch(&[narrow]), J).contains(reason));
    assert_eq!(failure(&tpch(&[COMPILED, &[narrow]].concat()), J), "CANNOT_COMPILE");
}

#[test]
fn a_second_run_compiles_nothing() {
    let context = tpch(&[COMPILED, &[("wholestage.threads", "3")]].concat());
    assert_ne!(run(&context, K).timing().loops_compiled, 0);
    assert_eq!(run(&context, K).timing().loops_compiled, 0);
}

/// Building on the larger side keeps the order of the smaller, which the aggregate can use.
#[test]
fn a_costlier_candidate_wins_if_its_order_saves_a_sort() {
    let sql = "SELECT id, sum(n) FROM range(900) JOIN (SELECT id % 950 n FROM range(1000)) ON id = n GROUP BY id";
    let sorts = |most| {
        let sorting = ("spark.sql.execution.useHashAggregateExec", "false");
        count(&tpch(&[sorting, ("wholestage.planner.maxCandidates", most)]), sql, "Sort")
    };
    assert_eq!((sorts("4"), sorts("1")), (0, 2));
}
