//! A query stays within its memory and its time, and the context lives on.

use wholestage::Context;

use crate::support::{COMPILED, INTERPRETED, configured, failure, query};

fn limited(engine: &[(&str, &str)], key: &str, value: &str) -> Context {
    configured(&configured(&Context::new(), engine), &[(key, value)])
}

#[test]
fn groups_that_exceed_the_limit_go_to_disk() {
    let sql =
        "SELECT count(*), sum(n), sum(total), min(least), sum(length(s)), sum(size(all)) FROM (
        SELECT s, count(*) n, sum(id) total, min(concat('v', id)) least, collect_list(id) all
        FROM (SELECT id, id * 7919 % 40000 * 1000003 k, concat('k', id % 10) s FROM range(120000))
        GROUP BY k, s)";
    for engine in [COMPILED, INTERPRETED] {
        let context = limited(engine, "wholestage.memoryLimit", "4m");
        assert_eq!(query(&context, sql), ["40000 120000 7199940000 v0 80000 120000"]);
        assert!(query(&context, &format!("EXPLAIN ANALYZE {sql}")).concat().contains("spilled="));
    }
}

#[test]
fn what_cannot_go_to_disk_fails_clearly() {
    let context = limited(COMPILED, "wholestage.memoryLimit", "1m");
    for sql in [
        "SELECT id FROM range(100000000000)",
        "SELECT id FROM range(100000000000) ORDER BY hash(id)",
        "SELECT id FROM range(100000000000) ORDER BY hash(id) LIMIT 2000000000",
        "SELECT count(*) FROM range(100000000000) a JOIN range(100000000000) b ON a.id = hash(b.id)",
        "SELECT size(collect_list(id)) FROM range(100000000000)",
        "SELECT max(n) FROM (SELECT rank() OVER (ORDER BY hash(id)) n FROM range(50000))",
    ] {
        assert_eq!(failure(&context, sql), "UNABLE_TO_ACQUIRE_MEMORY", "{sql}");
    }
    assert_eq!(query(&context, "SELECT sum(id) FROM range(1000000)"), ["499999500000"]);
}

#[test]
fn a_timeout_ends_a_query_that_never_would() {
    for engine in [COMPILED, INTERPRETED] {
        let context = limited(engine, "wholestage.timeout", "50ms");
        for sql in [
            "SELECT max(hash(id)) FROM range(1000000000000000)",
            "SELECT max(a.id ^ b.id ^ c.id) FROM range(9000) a, range(9000) b, range(90000) c",
        ] {
            assert_eq!(failure(&context, sql), "OPERATION_CANCELED", "{sql}");
        }
    }
}
