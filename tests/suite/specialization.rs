//! Each specialization is used where the data allows it, and data just outside its bounds still gets
//! the right answer. `EXPLAIN ANALYZE` tells which variant ran.

use wholestage::Context;

use crate::support::{COMPILED, INTERPRETED, configured, failure, query, run};

/// A context that compiles everything, with each `name AS query` as a cached table.
fn with_tables(tables: &[&str]) -> Context {
    let context = configured(&Context::new(), COMPILED);
    for table in tables {
        run(&context, &format!("CACHE TABLE {table}"));
    }
    context
}

/// Checks that `sql` gives `rows` in both engines, and that the compiled run assumed all of `assumed`.
#[track_caller]
fn check(context: &Context, sql: &str, rows: &[&str], assumed: &[&str]) {
    assert_eq!(query(context, sql), rows, "compiled");
    assert_eq!(query(&configured(context, INTERPRETED), sql), rows, "interpreted");
    let analysis = query(context, &format!("EXPLAIN ANALYZE {sql}")).concat();
    for assumption in assumed {
        assert!(analysis.contains(assumption), "no `{assumption}` in\n{analysis}");
    }
}

#[test]
fn columns_are_as_narrow_as_their_values() {
    for (least, greatest, width) in [
        ("-1.28", "1.27", "i8"),
        ("-1.28", "1.28", "i16"),
        ("-327.69", "0.00", "i32"),
        ("0.00", "21474836.47", "i32"),
        ("0.00", "21474836.48", "i64"),
        ("0.00", "92233720368547758.08", "i128"),
    ] {
        let table = format!(
            "t AS SELECT CAST(v AS DECIMAL(30,2)) v FROM VALUES ({least}), ({greatest}) AS t(v)"
        );
        let (rows, assumed) = (format!("{least} {greatest}"), format!("reads: v {width}\n"));
        check(&with_tables(&[&table]), "SELECT min(v), max(v) FROM t", &[&rows], &[&assumed]);
    }
}

#[test]
fn only_a_column_with_nulls_has_flags() {
    let context = with_tables(&["t AS SELECT id a, nullif(id, 99) b FROM range(100)"]);
    check(&context, "SELECT sum(a), sum(b) FROM t", &["4950 4851"], &["reads: a i8, b i8 or null"]);
}

#[test]
fn strings_are_codes_until_the_output() {
    for (distinct, width) in [(128, "i8"), (129, "i16")] {
        let context = with_tables(&[&format!(
            "t AS SELECT concat('s', 1000 + id % {distinct}) s FROM range(10000)"
        )]);
        let (rows, assumed) = (format!("s{}", 999 + distinct), format!("s {width} code"));
        check(
            &context,
            "SELECT s FROM t GROUP BY s ORDER BY s DESC LIMIT 1",
            &[&rows],
            &[&assumed, "aggregate: array"],
        );
    }
}

#[test]
fn overflow_checks_stay_only_where_they_can_fire() {
    let table = |greatest: i32| {
        with_tables(&[&format!("t AS SELECT v FROM VALUES (0), ({greatest}) AS t(v)")])
    };
    let sql = "SELECT max(v * v) FROM t";
    check(&table(46_340), sql, &["2147395600"], &["arithmetic: i64 unchecked"]);
    let context = table(46_341);
    assert_eq!(failure(&context, sql), "ARITHMETIC_OVERFLOW");
    check(&context, &format!("{sql} WHERE v < 9"), &["0"], &["arithmetic: i64 checked"]);
}

#[test]
fn sums_widen_only_when_they_must() {
    let table = |each: &str| {
        with_tables(&[&format!("t AS SELECT CAST({each} AS DECIMAL(19,0)) v FROM range(4)")])
    };
    check(
        &table("2305843009213693951"),
        "SELECT sum(v) FROM t",
        &["9223372036854775804"],
        &["sum in i64"],
    );
    let context = table("2305843009213693952");
    check(&context, "SELECT sum(v) FROM t", &["9223372036854775808"], &["sum in i128"]);
    assert_eq!(failure(&context, "SELECT sum(CAST(v AS BIGINT)) FROM t"), "ARITHMETIC_OVERFLOW");
}

#[test]
fn simple_filters_run_in_the_vector_stage() {
    let context = with_tables(&[
        "t AS SELECT id % 128 a, id % 100 b, concat('s', id % 10) s, concat(id, 'x') u FROM range(12800)",
    ]);
    for (filter, count, assumed) in [
        ("a > 126", "100", "vector stage: range on a"),
        ("a > 127", "0", "vector stage: range on a"),
        ("a BETWEEN 127 AND 383", "100", "vector stage: range on a"),
        ("a IN (0, 127, 256)", "200", "vector stage: bitmap on a"),
        ("a % 64 = 1", "200", "vector stage: bitmap on a"),
        ("a = b", "400", "vector stage: comparison on a"),
        ("upper(s) IN ('S1', 'S7')", "2560", "vector stage: bitmap on s"),
        ("u LIKE '%1279%'", "12", "vector stage: text search on u"),
    ] {
        check(&context, &format!("SELECT count(*) FROM t WHERE {filter}"), &[count], &[assumed]);
    }
}

#[test]
fn an_entry_that_no_row_needs_raises_nothing() {
    let context = with_tables(&["t AS SELECT id, if(id % 2 = 0, '7', 'seven') s FROM range(1000)"]);
    check(&context, "SELECT sum(length(s)) FROM t", &["3000"], &["lookups by: s"]);
    check(&context, "SELECT sum(CAST(s AS INT)) FROM t WHERE id % 2 = 0", &["3500"], &[]);
    assert_eq!(failure(&context, "SELECT sum(CAST(s AS INT)) FROM t"), "CAST_INVALID_INPUT");
}

#[test]
fn joins_filter_the_scan_under_an_aggregate() {
    for (spread, filter) in
        [(1_i64, "join-key bitmap on k"), (1 << 40, "join-key Bloom filter on k")]
    {
        let context = with_tables(&[
            &format!("facts AS SELECT id * 7 % 1000 * {spread} k, 1 v FROM range(100000)"),
            &format!("picks AS SELECT k * {spread} k, k w FROM VALUES (1), (64), (998) AS t(k)"),
        ]);
        let sql = "SELECT w, n FROM picks JOIN (SELECT k, sum(v) n FROM facts GROUP BY k) USING (k) ORDER BY w";
        check(&context, sql, &["1 100", "64 100", "998 100"], &[filter]);
    }
}

#[test]
fn wide_payload_goes_by_row_number() {
    let context = with_tables(&[
        "t AS SELECT id, concat(id * 7919 % 200000, ' is long enough to be worth leaving') s FROM range(200000)",
    ]);
    let sql = "SELECT s FROM t JOIN range(500000) r ON t.id + 1 = r.id ORDER BY r.id LIMIT 1";
    check(&context, sql, &["0 is long enough to be worth leaving"], &["s i32 row number"]);
}

#[test]
fn a_join_picks_its_index_from_the_keys_that_it_built() {
    for (keys, total, index) in [
        ("id", "4950", "joins: array, unique\n"),
        ("if(id = 99, 100, id)", "4950", "joins: ranked bitmap, unique\n"),
        ("if(id = 99, 98, id)", "4950", "joins: array\n"),
        ("if(id = 99, 9223372036854775807, id)", "4851", "joins: hash table, unique\n"),
        ("if(id > 97, -9223372036854775808, id)", "4753", "joins: hash table\n"),
    ] {
        let context = with_tables(&[&format!("built AS SELECT {keys} k, id v FROM range(100)")]);
        check(
            &context,
            "SELECT /*+ BROADCAST(built) */ sum(v) FROM range(-500, 500) LEFT JOIN built ON id = k",
            &[total],
            &[index],
        );
    }
}

#[test]
fn an_aggregate_picks_its_table() {
    for (keys, groups, table) in [
        ("id * 7 % 100 - 50", "100 3000", "aggregate: array of 100,"),
        ("if(id = 0, NULL, id * 7 % 100)", "101 3000", "aggregate: array of 200,"),
        (
            "if(id = 7, 1000000000000, id * 7 % 100)",
            "101 3000",
            "aggregate: hash table of 1-word keys",
        ),
        (
            "if(id = 7, -9223372036854775808, id * 7 % 100)",
            "101 3000",
            "aggregate: hash table of 2-word keys",
        ),
        ("id div 3 * 1000", "100000 3", "aggregate: runs"),
        ("if(id = 299999, 0, id div 3 * 1000)", "100000 4", "aggregate: hash table"),
        ("id * 7919 % 150000 * 1000", "150000 2", "aggregate: hash table"),
    ] {
        let context = with_tables(&[&format!("t AS SELECT {keys} k FROM range(300000)")]);
        let sql = "SELECT count(*), max(n) FROM (SELECT count(*) n FROM t GROUP BY k)";
        check(&context, sql, &[groups], &[table, "aggregate: registers"]);
    }
}

#[test]
fn a_grouping_loop_over_narrow_columns_makes_no_call() {
    let context = with_tables(&[
        "t AS SELECT concat('f', id % 3) flag, CAST(id / 7 AS DECIMAL(15,2)) price, CAST(id % 11 / 100 AS DECIMAL(15,2)) off FROM range(9000)",
    ]);
    let sql = "SELECT flag, sum(price * (1 - off) * (1 + off)), avg(price), count(*) FROM t WHERE off < 0.1 GROUP BY flag";
    let listing = query(&context, &format!("EXPLAIN CODEGEN {sql}")).concat();
    let filling =
        listing.split("function ").nth(1).and_then(|rest| rest.split("\n}").next()).unwrap();
    assert!(filling.contains("; Aggregate") && !filling.contains("call_indirect"), "{filling}");
}

#[test]
fn other_literals_reuse_the_code_and_other_widths_do_not() {
    let context =
        with_tables(&["t AS SELECT id v FROM range(100)", "u AS SELECT id v FROM range(1000)"]);
    let is_cached = |sql: &str| {
        let analysis = query(&context, &format!("EXPLAIN ANALYZE {sql}")).concat();
        analysis.contains("compiled before")
    };
    assert!(!is_cached("SELECT v * 5 FROM t"));
    assert!(is_cached("SELECT v * 6 FROM t"));
    assert!(!is_cached("SELECT v * 6 FROM u"));
}

#[test]
fn runs_survive_an_outer_join() {
    let context = with_tables(&[
        "t AS SELECT id div 2 * 100000 k, id % 2 j FROM range(5000)",
        "u AS SELECT id FROM VALUES (0), (0), (2) AS u(id)",
    ]);
    let sql = "SELECT count(*), min(n) FROM (SELECT /*+ BROADCAST(u) */ count(id + j) + count(*) n FROM t LEFT JOIN u ON j = id GROUP BY k)";
    check(&context, sql, &["2500 5"], &["aggregate: runs"]);
}

#[test]
fn decimals_divide_inline_and_round_half_away_from_zero() {
    let context = with_tables(&[
        "t AS SELECT CAST(a AS DECIMAL(7,6)) a, CAST(b AS DECIMAL(1,0)) b FROM VALUES (0.000001, 8), (-0.000001, 8), (0.000002, -3), (0.000001, -1), (0.000001, 3) AS t(a, b)",
    ]);
    let quotients = ["0.00000013", "-0.00000013", "-0.00000067", "-0.00000100", "0.00000033"];
    check(&context, "SELECT a / b FROM t", &quotients, &["arithmetic: i64 checked"]);
    assert_eq!(failure(&context, "SELECT a / (b - 3) FROM t"), "DIVIDE_BY_ZERO");
}

#[test]
fn many_totals_go_a_column_at_a_time() {
    let context = configured(&Context::new(), COMPILED);
    let each = |text: &str, between| {
        (0..30).map(|at| text.replace('$', &at.to_string())).collect::<Vec<_>>().join(between)
    };
    run(&context, &format!("CACHE TABLE t AS SELECT {} FROM range(5000)", each("id - $ c$", ", ")));
    let sql = format!("SELECT {} FROM t", each("sum(c$) + min(c$) - max(c$)", " + "));
    let expected: i64 = (0..30).map(|at| 4999 * 2500 - 5000 * at - 4999).sum();
    assert_eq!(query(&context, &sql), [expected.to_string()]);
    assert!(
        query(&context, &format!("EXPLAIN ANALYZE {sql}"))
            .concat()
            .contains("No stage: interpreted")
    );
}
