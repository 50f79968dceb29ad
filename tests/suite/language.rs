//! What sqllogictest files cannot say about the language: places of errors, limits and bad input.

use wholestage::{Context, error_class};

use crate::support::{explain, failure, query, tpch};

/// The text at which an error points.
fn culprit(context: &Context, sql: &str) -> String {
    let error = context.sql(sql).and_then(|frame| frame.run()).err().expect(sql);
    let span = error.span().expect(sql);
    sql[span.start as usize..span.end as usize].to_owned()
}

#[test]
fn errors_point_at_their_cause() {
    let context = Context::new();
    for (sql, expected) in [
        ("SELECT 'é', 1 + FROM range(1)", "FROM"),
        ("SELECT 1, 'open", "'"),
        ("SELECT t.idd + 1 FROM range(1) t", "t.idd"),
        ("SELECT 1 FROM range(1) JOIN db.nothing", "db.nothing"),
        ("SELECT 1 + abs(array(id)) FROM range(1)", "abs(array(id))"),
        ("SELECT count(*), id + 1 FROM range(1)", "id + 1"),
        ("SELECT 2 * (1 div id) FROM range(1)", "(1 div id)"),
    ] {
        assert_eq!(culprit(&context, sql), expected, "{sql}");
    }
}

#[test]
fn an_error_in_a_view_points_at_the_view() {
    let context = Context::new();
    context.sql("CREATE TABLE t (a INT)").unwrap();
    context.sql("CREATE TEMP VIEW v AS SELECT a FROM t").unwrap();
    context.sql("DROP TABLE t").unwrap();
    assert_eq!(culprit(&context, "SELECT 1 FROM v"), "v");
}

#[test]
fn flat_chains_have_no_limit() {
    let context = Context::new();
    let terms = (0..3000).map(|n| format!("id = {}", n * 2)).collect::<Vec<_>>().join(" OR ");
    assert_eq!(query(&context, &format!("SELECT count(*) FROM range(10) WHERE {terms}")), ["5"]);
    let union = vec!["SELECT 1"; 3000].join(" UNION ALL ");
    assert!(context.sql(&union).is_ok());
}

#[test]
fn deep_statements_run_or_are_refused() {
    let context = Context::new();
    let sum = |terms: usize| format!("SELECT {} FROM range(2, 3)", vec!["id"; terms].join(" + "));
    assert_eq!(query(&context, &sum(2000)), ["4000"]);
    let nest = |open: &str, middle: &str, close: &str| {
        format!("SELECT {}{middle}{}", open.repeat(10_000), close.repeat(10_000))
    };
    for sql in [
        sum(10_000),
        nest("(", "1", ")"),
        format!("SELECT {}a{}", "CASE ".repeat(40), " WHEN 1 THEN 2 WHEN 2 THEN 1 END".repeat(40)),
        nest("- ", "a", ""),
        nest("NOT ", "a", ""),
        nest("", "a", "[0]"),
        nest("* FROM (SELECT ", "1", ")"),
        nest("", "1", " |> SELECT 1"),
        nest("", "1 FROM a", " JOIN a"),
        format!("SELECT CAST(1 AS {}INT)", "ARRAY<".repeat(10_000)),
    ] {
        assert_eq!(failure(&context, &sql), "FAILED_TO_PARSE_TOO_COMPLEX", "{}", &sql[..40]);
    }
}

#[test]
fn a_chain_of_aliases_does_not_double_at_each_link() {
    let links: Vec<_> = (0..60).map(|n| format!("a{n} + a{n} AS a{}", n + 1)).collect();
    let sql = format!("SELECT a60 FROM (SELECT id AS a0, {} FROM range(1, 2))", links.join(", "));
    assert_eq!(query(&Context::new(), &sql), [(1_i64 << 60).to_string()]);
}

#[test]
fn a_damaged_statement_is_never_an_internal_error() {
    let context = Context::new();
    context.sql("CREATE TABLE t (a INT, s STRUCT<x: INT>, m MAP<STRING, INT>)").unwrap();
    for sql in [
        "WITH RECURSIVE r ( n ) AS ( SELECT 1 UNION ALL SELECT n + 1 FROM r ) TABLE r LIMIT 1",
        "SELECT a , grouping ( a ) , lag ( sum ( s . x ) , 1 ) OVER w FROM t GROUP BY CUBE ( a ) \
         HAVING a IN ( SELECT 1 ) WINDOW w AS ( ORDER BY a ) ORDER BY 1 DESC",
        "SELECT * EXCEPT ( s . x ) , transform ( array ( 1 ) , v -> v + m [ 'k' ] ) FROM t \
         LATERAL VIEW explode ( m ) e AS k , v",
        "FROM t |> DROP s , m |> PIVOT ( count ( * ) FOR a IN ( 1 AS one ) ) |> SET one = 2",
        "INSERT INTO t ( a ) VALUES ( DEFAULT ) , ( CAST ( 1.5 AS DECIMAL ( 2 , 1 ) ) )",
    ] {
        let words: Vec<&str> = sql.split(' ').collect();
        for (start, end) in (0..words.len()).flat_map(|at| [(at, at + 1), (at, at + 3), (at, 99)]) {
            let damaged = [&words[..start], &words[end.min(words.len())..]].concat().join(" ");
            if let Err(error) = context.sql(&damaged) {
                assert_ne!(error.class(), error_class::INTERNAL_ERROR, "{damaged}: {error}");
            }
        }
    }
}

#[test]
fn the_parsed_plan_mirrors_the_text() {
    let sql = "EXTENDED SELECT n_name FROM nation n JOIN region ON n_regionkey = r_regionkey \
               WHERE n.n_nationkey > 9";
    let expected = "\
== Parsed Logical Plan ==
'Project ['n_name]
+- 'Filter ('n.n_nationkey > 9)
   +- 'Join Inner, ('n_regionkey = 'r_regionkey)
      :- 'SubqueryAlias n
      :  +- 'UnresolvedRelation [nation]
      +- 'UnresolvedRelation [region]
";
    let text = explain(&tpch(&[]), sql);
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn a_setting_lets_subqueries_see_further() {
    let context = Context::new();
    let sql = "SELECT (SELECT (SELECT max(c.id) FROM range(9) c WHERE c.id < a.id + b.id) \
               FROM range(1, 2) b) FROM range(3, 4) a";
    assert_eq!(failure(&context, sql), "UNRESOLVED_COLUMN.WITH_SUGGESTION");
    context.sql("SET spark.sql.optimizer.supportNestedCorrelatedSubqueries.enabled=true").unwrap();
    assert_eq!(query(&context, sql), ["3"]);
}

#[test]
fn what_is_not_built_is_refused_by_name() {
    let context = Context::new();
    for sql in [
        "MERGE INTO t USING s ON true WHEN MATCHED THEN DELETE",
        "CREATE FUNCTION f() RETURNS INT RETURN 1",
        "SELECT 'a' COLLATE UTF8_LCASE",
        "SELECT CAST(1 AS VARIANT)",
        "SELECT * FROM t VERSION AS OF 1",
    ] {
        assert_eq!(failure(&context, sql), "NOT_IMPLEMENTED", "{sql}");
    }
}

#[test]
fn functions_are_listed_and_described() {
    let context = Context::new();
    assert_eq!(
        query(&context, "SHOW FUNCTIONS LIKE 'ucas*|nth_value|count'"),
        ["count", "nth_value", "ucase"]
    );
    assert_eq!(query(&context, "DESCRIBE FUNCTION upper")[0], "Function: upper");
    assert!(query(&context, "DESCRIBE FUNCTION ntile")[1].starts_with("Usage: ntile(n)"));
    assert_eq!(failure(&context, "DESCRIBE FUNCTION nothing"), "UNRESOLVED_ROUTINE");
}
