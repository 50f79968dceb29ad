//! Random queries must give the same rows however they are run. `WHOLESTAGE_SEEDS=100..2000` tries
//! other seeds, and more.

use wholestage::Context;

use crate::generator::Generator;
use crate::support::{COMPILED, INTERPRETED, configured, run};

const QUERIES_PER_SEED: usize = 20;

const VARIANTS: [&[(&str, &str)]; 4] = [
    &[("wholestage.threads", "1"), ("wholestage.simd", "false")],
    &[
        ("wholestage.threads", "5"),
        ("wholestage.codegen.disabledOperators", "Filter,HashAggregate"),
    ],
    &[("spark.sql.execution.useHashAggregateExec", "false")],
    &[("wholestage.planner.costBased", "false")],
];

/// The rows in order, with -0.0 as the 0.0 that it equals, or the class of the error.
fn answer(context: &Context, sql: &str) -> Result<Vec<Vec<Option<String>>>, String> {
    let rows = context.sql(sql).and_then(|frame| frame.run()?.to_strings());
    let mut rows = rows.map_err(|error| error.to_string())?;
    rows.iter_mut()
        .flatten()
        .flatten()
        .filter(|cell| *cell == "-0.0")
        .for_each(|cell| *cell = "0.0".into());
    rows.sort();
    Ok(rows)
}

/// The same tables twice: encoded, and as Arrow batches that are scanned in place.
fn tables(generator: &mut Generator) -> [Context; 2] {
    let (cached, arrow) = (Context::new(), Context::new());
    let sizes: [(&str, &[usize]); 3] = [
        ("big", &[63, 2047, 2049, 4097, 8193, 17_000]),
        ("small", &[2, 20, 65]),
        ("tiny", &[0, 1, 3]),
    ];
    for (name, sizes) in sizes {
        let rows = generator.pick(sizes);
        let definition = generator.table(rows);
        run(&cached, &format!("CACHE TABLE {name} AS {definition}"));
        let frame = cached.sql(&definition).unwrap();
        let mut batches = frame.collect().unwrap();
        batches.push(arrow_array::RecordBatch::new_empty(frame.schema()));
        arrow.register_batches(name, batches).unwrap();
    }
    [cached, arrow]
}

#[test]
fn all_ways_to_run_a_query_agree() {
    let seeds = std::env::var("WHOLESTAGE_SEEDS").unwrap_or("0..16".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut faults = Vec::new();
    for seed in first.parse().unwrap()..end.parse::<u64>().unwrap() {
        let mut generator = Generator::new(seed);
        let [cached, arrow] = tables(&mut generator);
        let (reference, compiled) =
            (configured(&arrow, INTERPRETED), configured(&cached, COMPILED));
        let forced = configured(&cached, &COMPILED[..1]);
        let variants = VARIANTS.map(|settings| configured(&forced, settings));
        let others = [configured(&cached, INTERPRETED), configured(&arrow, COMPILED)];
        let elsewhere =
            configured(&compiled, &[("wholestage.codegen.explainTarget", "aarch64-linux")]);
        for round in 0..QUERIES_PER_SEED {
            let sql = generator.query();
            let expected = answer(&reference, &sql);
            if round % 4 == 0 {
                run(&elsewhere, &format!("EXPLAIN CODEGEN {sql}"));
            }
            let contexts = [&compiled, &others[round % 2], &variants[round % VARIANTS.len()]];
            for (way, context) in contexts.into_iter().enumerate() {
                let found = answer(context, &sql);
                if found != expected || found.is_err() {
                    let brief = |rows: &Result<Vec<_>, _>| {
                        format!("{:?}", rows.as_ref().map(|rows| (rows.len(), rows.first())))
                    };
                    faults.push(format!(
                        "seed {seed}.{round}.{way}: {sql}\n  {}\n  {}",
                        brief(&expected),
                        brief(&found)
                    ));
                    break;
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
