//! Large statements get their answers, and those past a limit a refusal, on a 2 MB stack.

use itertools::Itertools;
use wholestage::{Context, ExplainMode};

use crate::support::{failure, query, run};

/// `count` copies of `piece`, in which `$` is the copy's number from 1, and `@` the one before.
fn chain(count: usize, piece: &str, between: &str) -> String {
    let copy = |at: usize| piece.replace('$', &at.to_string()).replace('@', &(at - 1).to_string());
    (1..=count).map(copy).join(between)
}

fn nest(count: usize, before: &str, core: &str, after: &str) -> String {
    format!("{}{core}{}", before.repeat(count), after.repeat(count))
}

/// Runs `test` on a small stack, with a table `t` of ten ids.
fn on_a_small_stack(test: impl FnOnce(&Context) + Send + 'static) {
    let thread = std::thread::Builder::new().stack_size(2 << 20).spawn(|| {
        let context = Context::new();
        context.set("spark.sql.planChangeValidation", "false").unwrap();
        run(&context, "CACHE TABLE t AS SELECT id FROM range(10)");
        test(&context);
    });
    thread.unwrap().join().unwrap();
}

#[test]
fn wide_statements_work() {
    on_a_small_stack(|context| {
        let wide = format!("(SELECT {} FROM t)", chain(2000, "id + $ c$", ", "));
        for (sql, expected) in [
            (format!("SELECT count(*) FROM t WHERE id IN ({})", chain(10_000, "$", ", ")), "9"),
            (format!("SELECT count(*) FROM t WHERE {}", chain(5000, "id = $", " OR ")), "9"),
            (format!("SELECT count(*) FROM t WHERE {}", chain(5000, "id <> $", " AND ")), "1"),
            (
                format!("SELECT sum(CASE {} END) FROM t", chain(2000, "WHEN id = @ THEN $", " ")),
                "55",
            ),
            (format!("SELECT sum(c2000) FROM (SELECT DISTINCT * FROM {wide})"), "20045"),
            (format!("SELECT max(greatest({})) FROM {wide}", chain(2000, "C$", ", ")), "2009"),
            (
                format!(
                    "SELECT sum(id) FROM ({})",
                    chain(1000, "SELECT * FROM t WHERE id < $", " UNION ALL ")
                ),
                "44715",
            ),
            (
                format!(
                    "SELECT count(*) FROM t t0 {}",
                    chain(64, "JOIN t t$ ON t$.id = t@.id", " ")
                ),
                "10",
            ),
        ] {
            assert_eq!(query(context, &sql), [expected], "{}", &sql[..60]);
        }
    });
}

#[test]
fn deep_statements_work() {
    on_a_small_stack(|context| {
        let ctes = |count, query: &str| {
            let rest = chain(count, &format!("c$ AS ({query})"), ", ");
            format!("WITH c0 AS (FROM t), {rest} SELECT sum(id) FROM c{count}")
        };
        for (sql, expected) in [
            (format!("SELECT sum({}) FROM t", chain(2400, "id", " + ")), "108000"),
            (format!("SELECT sum({}) FROM t", nest(2400, "abs(", "id", ")")), "45"),
            (
                format!("SELECT sum(id) FROM {}", nest(1200, "(SELECT id + 1 id FROM ", "t", ")")),
                "12045",
            ),
            (ctes(2400, "SELECT id + 1 id FROM c@"), "24045"),
            (ctes(600, "SELECT max(id) + 1 id FROM c@"), "609"),
            (ctes(300, "SELECT id + 1 id FROM c@ WHERE id <> 2 * $"), "601"),
        ] {
            let frame = context.sql(&sql).unwrap();
            frame.explain(ExplainMode::Extended).unwrap();
            assert_eq!(frame.run().unwrap().to_strings().unwrap(), [[Some(expected.into())]]);
        }
    });
}

#[test]
fn statements_past_a_limit_are_refused() {
    on_a_small_stack(|context| {
        let ctes = |count, list: &str| {
            let rest = chain(count, &format!("c$ AS (SELECT {list} FROM c@)"), ", ");
            format!("WITH c0 AS (FROM t), {rest} FROM c{count}")
        };
        for sql in [
            format!("SELECT {}", nest(100_000, "(", "1", ")")),
            format!("SELECT {}", nest(100_000, "NOT ", "true", "")),
            format!("SELECT {}", chain(100_000, "1", " + ")),
            format!("SELECT 1 FROM {}", nest(100_000, "(FROM ", "t", ")")),
            format!("SELECT 1 FROM {}", chain(100_000, "t", ", ")),
            format!("SELECT CAST(NULL AS {})", nest(101, "ARRAY<", "INT", ">")),
            format!("SELECT {} FROM t", nest(40, "nullif(", "id", ", 3)")),
            format!("SELECT {}", chain(4097, "(SELECT $)", ", ")),
            ctes(40, "*, *"),
            ctes(40, "struct(id, id) id"),
            ctes(101, "array(id) id"),
        ] {
            assert_eq!(failure(context, &sql), "FAILED_TO_PARSE_TOO_COMPLEX", "{}", &sql[..60]);
        }
    });
}

#[test]
fn views_cannot_multiply_past_the_limits() {
    on_a_small_stack(|context| {
        let deep = nest(1200, "(SELECT id FROM ", "v@", ")");
        for query in ["FROM v@ UNION ALL FROM v@", &deep] {
            let context = context.child();
            run(&context, "CREATE TEMPORARY VIEW v0 AS FROM t");
            let views = chain(40, &format!("CREATE TEMPORARY VIEW v$ AS {query}"), ";");
            let refusal = views.split(';').find_map(|sql| context.sql(sql).err()).unwrap();
            assert_eq!(refusal.class().name(), "FAILED_TO_PARSE_TOO_COMPLEX");
        }
    });
}
