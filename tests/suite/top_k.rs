//! A sort with a limit passes over zones and rows, and still gives the start of the whole sort.

use itertools::iproduct;
use wholestage::Context;

use crate::support::{COMPILED, INTERPRETED, configured, query, run};

const KEYS: [&str; 7] = [
    "id",
    "id DIV 8192",
    "IF(id % 5000 = 7, NULL, hash(id))",
    "IF(id = 20000, double('NaN'), IF(id % 9 = 0, -0.0D, sin(id)))",
    "md5(string(id))",
    "IF(id BETWEEN 8192 AND 16383, NULL, concat('eight b', IF(id % 2 = 0, 'é', ''), hash(id)))",
    "lpad(string(id), 9, '0')",
];

#[test]
fn it_agrees_with_ranking_all_rows() {
    let context = Context::new();
    let columns = KEYS.iter().enumerate().map(|(at, key)| format!(", {key} k{at}"));
    run(
        &context,
        &format!("CACHE TABLE t AS SELECT id{} FROM range(33000)", String::from_iter(columns)),
    );
    let orders = ["ASC", "DESC", "ASC NULLS LAST", "DESC NULLS FIRST"];
    for (key, order) in iproduct!(0..KEYS.len(), orders) {
        let sorted = format!("SELECT id FROM t WHERE id % 7 <> 3 ORDER BY k{key} {order}, id");
        let expected = query(&context, &sorted);
        for (engine, limit) in iproduct!([COMPILED, INTERPRETED], [1, 300]) {
            let found = query(&configured(&context, engine), &format!("{sorted} LIMIT {limit}"));
            assert_eq!(found, expected[..limit], "{} {order}", KEYS[key]);
        }
    }
}
