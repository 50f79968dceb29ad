//! Each optimizer rule, with a query on which it fires and some on which it must not.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use wholestage::{Context, extension};

use crate::support::{J, configured, explain, failure, query, tpch, without_ids};

const EXCLUDED_RULES: &str = "spark.sql.optimizer.excludedRules";

/// The TPC-H tables, and `t` and `u`, which have NULLs and repeated values.
fn tables() -> Context {
    let context = tpch(&[]);
    for sql in [
        "CREATE TABLE t AS VALUES (1, 10), (1, 20), (2, NULL), (NULL, 30), (0, 0) AS v(a, b)",
        "CREATE TABLE u AS VALUES (1, 10), (3, 5), (3, NULL), (NULL, 7) AS v(c, d)",
    ] {
        query(&context, sql);
    }
    context
}

fn optimized(context: &Context, sql: &str) -> String {
    let frame = context.sql(sql).unwrap_or_else(|error| panic!("{error}\n{sql}"));
    without_ids(&frame.query_execution().optimized().unwrap().to_string())
}

pub fn sorted(context: &Context, sql: &str) -> Vec<String> {
    let mut rows = query(context, sql);
    rows.sort();
    rows
}

/// Whether the plan is another without the rule. The rows must be the same.
fn fires(rule: &str, sql: &str) -> bool {
    let with = tables();
    let without = configured(&with, &[(EXCLUDED_RULES, rule)]);
    assert_eq!(sorted(&with, sql), sorted(&without, sql), "{rule} changes the rows of {sql}");
    optimized(&with, sql) != optimized(&without, sql)
}

/// A rule, a query on which it fires, and those on which it must not.
#[rustfmt::skip]
const CASES: &[(&str, &str, &[&str])] = &[
    ("fold_constants", "SELECT a + (1 + 2) FROM t", &["SELECT IF(a > 5, 1 div 0L, 1L) FROM t WHERE false"]),
    ("simplify_conditionals", "SELECT CASE WHEN 1 > 2 THEN a ELSE b END FROM t", &["SELECT IF(a > 1, a, b) FROM t"]),
    ("simplify_logic", "SELECT * FROM t WHERE (a = 1 AND b > 10) OR (a = 1 AND b < 5)",
        &["SELECT * FROM t WHERE (a > 0 AND b / a > 1) OR (a < 0 AND b / a > 1)"]),
    ("simplify_comparisons", "SELECT * FROM t WHERE a > 0.5", &["SELECT * FROM t WHERE a = 0.5", "SELECT * FROM t WHERE CAST(b AS TINYINT) > 1Y"]),
    ("merge_equalities", "SELECT a = 1 OR a = 2 FROM t", &["SELECT a = 1 OR b = 2 FROM t"]),
    ("propagate_nulls", "SELECT n_name IS NULL FROM nation",
        &["SELECT a IS NULL FROM t", "SELECT n_name IS NULL FROM t LEFT JOIN nation ON a = n_nationkey"]),
    ("treat_null_as_false", "SELECT * FROM t WHERE a = 1 OR NULL", &["SELECT a = 1 OR NULL FROM t", "SELECT * FROM t WHERE a <=> b"]),
    ("push_down_filters", "SELECT a, sum(b) FROM t GROUP BY a HAVING a > 1", &[
        "SELECT a, sum(b) FROM t GROUP BY a HAVING sum(b) > 1",
        "SELECT * FROM (SELECT * FROM t ORDER BY b LIMIT 2) WHERE a = 1",
        "SELECT * FROM t FULL JOIN u ON a = c AND b > 10 WHERE d IS NULL",
        "SELECT * FROM t LEFT JOIN u ON a = c AND b > 10",
    ]),
    ("narrow_outer_joins", "SELECT * FROM t LEFT JOIN u ON a = c WHERE d > 1",
        &["SELECT * FROM t LEFT JOIN u ON a = c WHERE coalesce(d, 2) > 1", "SELECT * FROM t LEFT JOIN u ON a = c WHERE d > 1 OR b > 1"]),
    ("evaluate_local_rows", "SELECT x + 1 FROM VALUES (1), (2) AS v(x)", &["SELECT a + 1 FROM t"]),
    ("propagate_empty_relations", "SELECT * FROM t JOIN u ON false", &["SELECT * FROM t FULL JOIN u ON false"]),
    ("remove_join_with_one_row", "SELECT * FROM t, LATERAL explode(array(a, b))", &["SELECT * FROM t, VALUES (1), (2)"]),
    ("collapse_projections", "SELECT x + 1 FROM (SELECT a + b x FROM t)", &["SELECT a FROM t"]),
    ("remove_idle_projection", "SELECT * FROM t", &["SELECT b, a FROM t"]),
    ("push_down_limit", "SELECT * FROM (SELECT a + 1 FROM t ORDER BY b LIMIT 3) LIMIT 2 OFFSET 1", &["SELECT * FROM t"]),
    ("remove_unobserved_sorts", "SELECT sum(a) FROM (SELECT * FROM t ORDER BY b)",
        &["SELECT collect_list(a) FROM (SELECT * FROM t ORDER BY b)", "SELECT sum(a) FROM (SELECT * FROM t ORDER BY b LIMIT 2)"]),
    ("combine_unions", "SELECT a FROM t UNION ALL (SELECT b FROM t UNION ALL SELECT c FROM u)",
        &["SELECT a FROM t UNION ALL (SELECT b FROM t UNION SELECT c FROM u)"]),
    ("drop_literal_keys", "SELECT count(*) FROM t GROUP BY a, 'x'", &["SELECT count(*) FROM t WHERE a > 5 GROUP BY 'x'"]),
    ("drop_idle_distinct", "SELECT max(DISTINCT a) FROM t", &["SELECT sum(DISTINCT a) FROM t"]),
    ("drop_determined_keys", "SELECT count(*), n_name FROM nation JOIN t ON a = n_regionkey GROUP BY n_nationkey, n_name",
        &["SELECT count(*) FROM t GROUP BY a, b", "SELECT count(*) FROM t FULL JOIN u ON a = c GROUP BY a, c"]),
    ("remove_aggregate_of_unique_rows", "SELECT n_nationkey, count(*) FROM nation GROUP BY 1",
        &["SELECT n_nationkey, count(*) FROM nation JOIN t ON a = n_nationkey GROUP BY 1", "SELECT n_nationkey, count(*) FROM t LEFT JOIN nation ON false GROUP BY 1"]),
    ("aggregate_below_joins", "SELECT s_nationkey, sum(IF(s_acctbal > 0, l_tax, 0)), count(*) FILTER (WHERE s_acctbal < 9), min(s_name)
        FROM lineitem JOIN supplier ON l_suppkey = s_suppkey GROUP BY 1", &[]),
    ("aggregate_below_joins", "SELECT c_name, count(o_orderkey) FROM customer LEFT JOIN orders ON c_custkey = o_custkey GROUP BY 1", &[
        "SELECT c_name, count(*) FROM customer LEFT JOIN orders ON c_custkey = o_custkey GROUP BY 1",
        "SELECT c_name, sum(o_totalprice), sum(c_acctbal) FROM customer JOIN orders ON c_custkey = o_custkey GROUP BY 1",
        "SELECT c_name, sum(9999 DIV (o_custkey - 1)) FROM customer JOIN orders ON c_custkey = o_custkey AND c_name > 'Customer#000000002' GROUP BY 1",
    ]),
    ("aggregate_below_union", "SELECT s, avg(x), count(*) FROM (SELECT l_shipmode s, l_tax x FROM lineitem UNION ALL SELECT n_name, NULL FROM nation) GROUP BY 1",
        &["SELECT l_comment FROM lineitem UNION SELECT n_name FROM nation", "SELECT l_tax FROM lineitem UNION SELECT 1"]),
    ("join_partition_totals", "SELECT sum(l_tax / total), sum(n) FROM (SELECT l_tax, sum(l_quantity) OVER (PARTITION BY nullif(l_linenumber, 2)) total, count(*) OVER () n FROM lineitem)",
        &["SELECT max(n) FROM (SELECT count(*) OVER (ORDER BY l_tax) n FROM lineitem)", "SELECT sum(a) OVER () FROM t"]),
    ("deduplicate_matches", "SELECT count(*) FROM partsupp WHERE ps_suppkey IN (SELECT l_suppkey FROM lineitem)",
        &["SELECT count(*) FROM supplier WHERE s_suppkey IN (SELECT l_suppkey FROM lineitem)"]),
    ("roll_up_grouping_sets", "SELECT l_tax, l_discount, avg(l_quantity) FROM lineitem GROUP BY CUBE (l_tax, l_discount)",
        &["SELECT count(DISTINCT l_discount) FROM lineitem GROUP BY ROLLUP (l_tax)", "SELECT count(*) FROM t GROUP BY ROLLUP (a, b)"]),
    ("separate_distinct_calls", "SELECT count(DISTINCT a), count(DISTINCT b) FILTER (WHERE a > 0), sum(b) FROM t",
        &["SELECT count(DISTINCT a), sum(b) FROM t", "SELECT count(DISTINCT a), count(DISTINCT b) FROM t GROUP BY a"]),
    ("derive_filters_from_disjunctions", "SELECT * FROM t, u WHERE (a = 1 AND d = 10) OR (a = 2 AND d = 5)",
        &["SELECT * FROM t, u WHERE a = 1 OR d = 5"]),
    ("carry_filters_across_keys", "SELECT * FROM t LEFT JOIN u ON a = c WHERE a > 0", &["SELECT * FROM t LEFT JOIN u ON a = c AND c > 1"]),
    ("reject_null_keys", "SELECT * FROM t JOIN u ON a = c", &["SELECT * FROM t JOIN u ON a <=> c", "SELECT * FROM t FULL JOIN u ON a = c", J]),
    ("prune_columns", "SELECT a FROM t LEFT JOIN nation ON a = n_nationkey", &["SELECT * FROM t"]),
    ("narrow_inputs", "SELECT b FROM t JOIN u ON a = c WHERE d > 1", &["SELECT * FROM t JOIN u ON a = c WHERE d > 1"]),
    ("simplify_single_join", "SELECT * FROM t WHERE b > (SELECT max(d) FROM u)", &["SELECT (SELECT d FROM u WHERE c = a) FROM t"]),
    ("semi_join_to_inner", "SELECT * FROM t WHERE a IN (SELECT n_nationkey FROM nation)", &["SELECT * FROM u WHERE c IN (SELECT a FROM t)"]),
    ("reorder_joins", "SELECT count(*) FROM region, supplier, nation WHERE s_nationkey = n_nationkey AND n_regionkey = r_regionkey",
        &["SELECT * FROM t FULL JOIN u ON a = c FULL JOIN region ON d = r_regionkey", J]),
    ("split_disjunctive_join", "SELECT count(*), count(s_name), sum(c_acctbal), sum(s_acctbal) FROM customer FULL JOIN supplier
        ON (nullif(c_nationkey, 3) = s_nationkey OR c_custkey = s_suppkey) AND c_acctbal < s_acctbal", &[
        "SELECT count(*) FROM customer JOIN supplier ON c_nationkey = s_nationkey OR c_custkey < s_suppkey",
        "SELECT * FROM t JOIN u ON a = c OR b = d",
    ]),
    ("split_disjunctive_join", "SELECT c_custkey, EXISTS (SELECT 1 FROM supplier WHERE s_suppkey = c_custkey OR s_phone = c_phone) FROM customer
        WHERE NOT EXISTS (SELECT 1 FROM supplier WHERE s_suppkey = c_nationkey AND s_acctbal < 0 OR s_acctbal = c_acctbal)", &[]),
    ("inline_small_subplans", "WITH w AS (SELECT l_tax, count(*) n FROM lineitem GROUP BY 1) SELECT * FROM w x, w y WHERE x.l_tax = 0 AND y.l_tax > 0",
        &["WITH w AS (SELECT rand() r FROM t) SELECT count(*) FROM w x JOIN w y ON x.r = y.r"]),
    ("inline_unprofitable_subplans", "SELECT * FROM t WHERE a NOT IN (SELECT c FROM u)", &[TWICE]),
    ("share_common_subplans", TWICE, &["SELECT count(*) FROM orders x JOIN orders y USING (o_orderkey)"]),
    ("prune_shared_columns", TWICE, &["WITH w AS (SELECT l_tax, count(*) n FROM lineitem GROUP BY 1) SELECT * FROM w x, w y"]),
    ("merge_scalar_aggregates", "SELECT (SELECT min(l_tax) FROM lineitem), (SELECT max(l_discount) FROM lineitem)",
        &["SELECT (SELECT min(l_tax) FROM lineitem), (SELECT max(l_tax) FROM lineitem WHERE l_discount > 0)"]),
];

/// Reads a costly CTE twice.
const TWICE: &str = "WITH w AS (SELECT l_suppkey, count(*) n, max(l_tax) FROM lineitem GROUP BY 1)
    SELECT l_suppkey FROM w WHERE n = (SELECT max(n) FROM w)";

#[test]
fn each_rule_fires_where_it_may_and_nowhere_else() {
    let mut faults = Vec::new();
    for (rule, firing, others) in CASES {
        faults.extend((!fires(rule, firing)).then(|| format!("{rule} must fire on {firing}")));
        let wrongly = others.iter().filter(|sql| fires(rule, sql));
        faults.extend(wrongly.map(|sql| format!("{rule} must not fire on {sql}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_optional_rule_has_a_case() {
    for rule in extension::optional_rules() {
        assert!(CASES.iter().any(|(name, ..)| *name == rule), "{rule} has no case");
    }
}

#[test]
fn required_rules_fire_only_on_what_the_engine_cannot_run() {
    let context = tables();
    let fires = |rule: &str, sql: &str| {
        let frame = context.sql(sql).unwrap();
        frame.query_execution().optimized().unwrap();
        frame.query_execution().tracker().rules()[rule].effective_invocations > 0
    };
    #[rustfmt::skip]
    let cases = [
        ("ReplaceIntersectWithSemiJoin", "TABLE t INTERSECT ALL TABLE u", "TABLE t EXCEPT TABLE u"),
        ("ReplaceExceptWithAntiJoin", "TABLE t EXCEPT ALL TABLE u", "TABLE t UNION TABLE u"),
        ("RewritePredicateSubquery", "SELECT a IN (SELECT c FROM u) FROM t", "SELECT EXISTS (TABLE u) FROM t"),
        ("DecorrelateInnerQuery", "SELECT (SELECT max(d) FROM u WHERE c < a) FROM t", J),
        ("RewriteDistinctAggregates", "SELECT count(DISTINCT a), sum(DISTINCT b) FROM t GROUP BY a", "SELECT count(DISTINCT a), sum(DISTINCT a) FROM t"),
        ("NormalizeFloatingNumbers", "SELECT DISTINCT array(a * 1D) FROM t", "SELECT DISTINCT array(a), a * 1D FROM t"),
    ];
    for (rule, firing, other) in cases {
        assert!(fires(rule, firing) && !fires(rule, other), "{rule}");
    }
}

#[test]
fn a_join_reads_less_and_filters_early() {
    let expected = "\
Project [n_nationkey#L]
+- Join Inner, (n_regionkey#L = r_regionkey#L)
   :- Filter (n_nationkey#L > 9)
   :  +- Relation nation[n_nationkey#L,n_regionkey#L] InMemoryTableScan
   +- Relation region[r_regionkey#L] InMemoryTableScan";
    assert_eq!(optimized(&tables(), J), expected);
    assert!(explain(&tables(), J).contains("GreaterThan(n_nationkey,9)"));
}

#[test]
fn a_filter_passes_through_views_that_rename() {
    let context = tables();
    query(
        &context,
        "CREATE TEMP VIEW n AS SELECT n_nationkey nationkey, n_regionkey regionkey FROM nation",
    );
    query(&context, "CREATE TEMP VIEW r AS SELECT r_regionkey regionkey FROM region");
    let sql = "SELECT nationkey FROM n JOIN r ON n.regionkey = r.regionkey WHERE nationkey > 9";
    assert_eq!(sorted(&context, sql), Vec::from_iter((10..25).map(|key| key.to_string())));
    assert!(optimized(&context, sql).contains("Filter (n_nationkey#L > 9)\n   :     +- Relation"));
    assert_eq!(
        failure(&context, &sql.replace("nationkey >", "regionkey >")),
        "AMBIGUOUS_REFERENCE"
    );
}

#[test]
fn a_left_join_becomes_inner_only_if_its_nulls_are_rejected() {
    let plan = |condition| {
        let sql = format!(
            "SELECT * FROM nation LEFT JOIN region ON n_regionkey = r_regionkey WHERE {condition}"
        );
        optimized(&tables(), &sql)
    };
    assert!(plan("r_name IS NULL").starts_with("Filter isnull(r_name#)\n+- Join LeftOuter"));
    assert!(plan("r_name = 'ASIA'").starts_with("Join Inner"));
    assert!(plan("r_regionkey IS NULL").contains("Join LeftAnti"));
}

#[test]
fn a_filter_on_a_key_filters_both_tables() {
    assert!(
        optimized(&tables(), &format!("{J} AND n_regionkey = 2"))
            .contains("Filter (r_regionkey#L = 2)")
    );
}

#[test]
fn a_constant_that_raises_is_left_for_the_rows_that_reach_it() {
    let sql = "SELECT IF(a > 5, 1L div 0L, 1L) FROM t";
    assert!(optimized(&tables(), sql).contains("(1 div 0)"));
    assert_eq!(query(&tables(), sql), ["1"; 5]);
}

#[test]
fn an_equality_spares_a_subquery_its_domain() {
    let scans = |correlation| {
        let sql = format!("SELECT (SELECT count(*) FROM u WHERE {correlation}) FROM t");
        optimized(&tables(), &sql).matches(".t[").count()
    };
    assert_eq!([scans("c = a"), scans("CAST(c AS BIGINT) = a"), scans("c < a")], [1, 1, 2]);
}

#[test]
fn not_in_over_nullable_columns_is_a_hash_join() {
    let plan = explain(&tables(), "SELECT * FROM t WHERE a NOT IN (SELECT c FROM u)");
    assert!(plan.contains("HashJoin [a#], [c#], LeftAnti"), "{plan}");
}

#[test]
fn joins_start_from_the_filter_that_keeps_least() {
    let sql = "SELECT count(*) FROM lineitem, orders, customer, nation
        WHERE l_orderkey = o_orderkey AND o_custkey = c_custkey AND c_nationkey = n_nationkey AND n_name = 'PERU'";
    let plan = optimized(&tables(), sql);
    let keys = ["l_orderkey", "o_custkey", "c_nationkey"].map(|key| plan.find(key).unwrap());
    assert!(keys.is_sorted(), "{plan}");
}

#[test]
fn deep_and_wide_queries_are_optimized() {
    let context = tables();
    let nested = (0..40).fold("SELECT 1L x FROM t LIMIT 1".into(), |inner: String, _| {
        format!("SELECT x + x x FROM ({inner})")
    });
    assert_eq!(
        query(&context, &format!("SELECT * FROM ({nested}) WHERE x > 0")),
        [(1_i64 << 40).to_string()]
    );
    let ctes = Vec::from_iter(
        (0..30)
            .map(|at| format!("w{} AS (SELECT x.a FROM w{at} x JOIN w{at} y USING (a))", at + 1)),
    );
    let doubling =
        format!("WITH w0 AS (SELECT a FROM t WHERE a = 2), {} SELECT * FROM w30", ctes.join(", "));
    assert!(optimized(&context, &doubling).lines().count() < 3000);
    let joins =
        Vec::from_iter((1..70).map(|at| format!("JOIN t t{at} ON t{at}.b = t{}.b", at - 1)));
    let plan = optimized(&context, &format!("SELECT count(*) FROM t t0 {}", joins.join(" ")));
    assert_eq!(plan.matches("Join Inner, (b# = b#)").count(), 69);
    let long_sum =
        format!("SELECT count(*) FROM t LEFT JOIN u ON a = c WHERE d {} > b", "+ 1 ".repeat(2000));
    assert_eq!(query(&context, &long_sum), ["2"]);
}

#[test]
fn sums_are_taken_before_the_wide_columns_are_joined() {
    let sql = "SELECT c_name, c_address, c_phone, c_comment, sum(o_totalprice) FROM customer JOIN orders ON c_custkey = o_custkey
        WHERE o_orderdate < '1992-07-01' GROUP BY c_custkey, 1, 2, 3, 4";
    let plan = optimized(&tables(), sql);
    assert!(
        plan.contains("Aggregate [o_custkey#L]") && plan.matches("Aggregate").count() == 1,
        "{plan}"
    );
}

/// Makes queries over `t` and `u` from a seed. Each gives two INT columns, `x` and `y`.
struct Queries {
    random: TestRng,
    aliases: usize,
}

impl Queries {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.next_u32() as usize % choices.len()].clone()
    }

    /// Something to select from, and its columns.
    fn relation(&mut self, depth: u32) -> (String, Vec<String>) {
        self.aliases += 1;
        let alias = format!("r{}", self.aliases);
        let source = match self.pick(&[0, 0, depth]) {
            0 => self.pick(&["t", "u"]).into(),
            _ => format!("({})", self.query(&[], depth - 1)),
        };
        (format!("{source} AS {alias}(x, y)"), vec![format!("{alias}.x"), format!("{alias}.y")])
    }

    fn condition(&mut self, own: &[String], outer: &[String], depth: u32) -> String {
        let (a, b) = (self.pick(own), self.pick(&[own, outer, outer].concat()));
        let (not, compared) = (self.pick(&["", "NOT"]), self.pick(&["=", "=", "<", "<=>", "<>"]));
        match self.pick(&[0, 0, 1, 2, 3, 4, 5, 6][..if depth == 0 { 5 } else { 8 }]) {
            0 => format!("{a} {compared} {b}"),
            1 => format!("coalesce({a}, 1) {compared} 1"),
            2 => format!("{a} IS {not} NULL"),
            3 => format!("{not} ({a} > 1 OR {})", self.condition(own, outer, depth)),
            4 => format!("{not} EXISTS ({})", self.query(own, depth - 1)),
            5 => format!("({a}, {}) {not} IN ({})", self.pick(own), self.query(own, depth - 1)),
            _ => format!("{a} {compared} (SELECT count(x) FROM ({}))", self.query(own, depth - 1)),
        }
    }

    fn query(&mut self, outer: &[String], depth: u32) -> String {
        let (mut from, mut own) = self.relation(depth);
        for _ in 0..self.pick(&[0, 1, 2]) {
            let (kind, (right, columns)) =
                (self.pick(&["", "", "LEFT", "RIGHT", "FULL"]), self.relation(depth));
            from = format!(
                "{from} {kind} JOIN {right} ON {} = {}",
                self.pick(&own),
                self.pick(&columns)
            );
            own.extend(columns);
        }
        let rows = format!("FROM {from} WHERE {}", self.condition(&own, outer, depth));
        let (x, y) = (self.pick(&own), self.pick(&own));
        match self.pick(&[0, 0, 1, 2, 3]) {
            0 => format!("SELECT {x} x, {y} y {rows}"),
            1 => format!("SELECT DISTINCT {x} x, {y} y {rows}"),
            2 => format!("SELECT {x} x, int(count({y})) y {rows} GROUP BY {x}"),
            _ => format!("SELECT {x} x, {y} y {rows} ORDER BY 1, 2 LIMIT 3"),
        }
    }
}

#[test]
fn random_queries_give_the_same_rows_without_the_optional_rules() {
    let with = tables();
    let without = configured(&with, &[(EXCLUDED_RULES, &extension::optional_rules().join(","))]);
    let mut queries =
        Queries { random: TestRng::deterministic_rng(RngAlgorithm::ChaCha), aliases: 0 };
    for _ in 0..120 {
        let sql = queries.query(&[], 1);
        assert_eq!(sorted(&with, &sql), sorted(&without, &sql), "{sql}");
    }
}
