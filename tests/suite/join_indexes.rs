//! A join that searches, goes by codes or is split pairs the rows that trying every pair does.

use wholestage::Context;

use crate::support::{COMPILED, INTERPRETED, configured, query, run};

const KINDS: [&str; 6] = ["INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"];

fn tables() -> Context {
    let context = Context::new();
    for (name, rows, words) in [("a", 900, 40), ("b", 60, 70)] {
        let some = |salt: u32, values: u32| {
            format!("IF(pmod(hash(id, {salt}), 11) = 0, NULL, pmod(hash(id, -{salt}), {values}))")
        };
        let odd =
            "element_at(array(double('NaN'), -0.0D, 0D, double('-inf'), 1.5D), 1 + int(id % 5))";
        let columns = format!(
            "id, {} - 20 lo, {} hi, {odd} x, concat('w', {}) s, concat('v', {}) t",
            some(1, 100),
            some(2, 60),
            some(3, words),
            some(4, 3)
        );
        run(&context, &format!("CACHE TABLE {name} AS SELECT {columns} FROM range({rows})"));
    }
    context
}

fn assert_pairs_alike(conditions: &[&str], hint: &str, assumed: &str) {
    let context = tables();
    let compiled = configured(&context, COMPILED);
    for condition in conditions {
        for kind in KINDS {
            let sql = |hint: &str, on: &str| {
                format!(
                    "SELECT count(*), sum(hash(*)) FROM (SELECT {hint} * FROM a {kind} JOIN b ON {on})"
                )
            };
            let expected = query(&compiled, &sql("", &format!("CAST(({condition}) AS INT) > 0")));
            let indexed = sql(&format!("/*+ {hint}(b) */"), condition);
            assert_eq!(query(&compiled, &indexed), expected, "{indexed}");
            assert_eq!(query(&configured(&context, INTERPRETED), &indexed), expected, "{indexed}");
            let analysis = query(&compiled, &format!("EXPLAIN ANALYZE {indexed}")).concat();
            assert!(analysis.contains(assumed), "{analysis}");
        }
    }
}

#[test]
fn inequalities() {
    let conditions = [
        "a.lo BETWEEN b.lo AND b.hi",
        "b.lo > a.lo AND b.lo <= a.lo + 3",
        "a.lo < b.hi AND b.lo < a.hi AND a.s <> b.s",
        "a.hi > b.lo + 50",
        "a.x <= b.x",
    ];
    assert_pairs_alike(&conditions, "BROADCAST", "sorted intervals");
}

#[test]
fn strings_that_have_a_dictionary() {
    let conditions =
        ["a.s = b.s", "a.s <=> b.s", "a.s = b.s AND a.t <=> b.t", "a.s = concat('w', b.id)"];
    assert_pairs_alike(&conditions, "SHUFFLE_HASH", "lookups by: s");
}

#[test]
fn one_of_several_keys() {
    let conditions =
        ["a.lo = b.lo OR a.hi = b.hi", "(a.s <=> b.s OR a.x = b.x AND a.lo > 0) AND a.t <> b.t"];
    assert_pairs_alike(&conditions, "SHUFFLE_HASH", "HashJoin");
}

#[test]
fn strings_too_many_for_the_caches() {
    let context = configured(&Context::new(), COMPILED);
    run(
        &context,
        "CACHE TABLE t AS SELECT id, md5(string(id)) s, md5(string(id * 2)) d FROM range(100000)",
    );
    for (filter, pairs) in [("true", "50000"), ("b.id % 4 < 3", "50000"), ("b.id % 4 > 0", "25000")]
    {
        let sql = format!(
            "SELECT /*+ BROADCAST(b) */ count_if(b.id = a.id * 2) FROM t a JOIN t b ON a.d = b.s AND {filter}"
        );
        assert_eq!(query(&context, &sql), [pairs]);
    }
}

#[test]
fn a_guarded_bound_is_not_computed_ahead() {
    let sql = "SELECT count(*) > 0 FROM a JOIN b ON a.lo + b.lo <> a.lo AND a.hi < 100 DIV b.lo";
    assert_eq!(query(&configured(&tables(), COMPILED), sql), ["true"]);
}
