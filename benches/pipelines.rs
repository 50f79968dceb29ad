//! Fused pipelines on one thread: compiled, interpreted, and as the plain Rust loop that one would
//! write for the same Arrow arrays. The engines' times include planning. `cached` is the compiled
//! pipeline over `CACHE TABLE`, and `compile` its compile time alone.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use foldhash::HashMap;
use wholestage::{Context, Rows};

const ROWS: usize = 1 << 21;
const DIMENSION_ROWS: i64 = 50_000;
const FEW_KEYS: usize = 16;

struct Facts {
    /// Under [`FEW_KEYS`].
    few: Vec<i64>,
    /// 200,000 keys, spread over 60 bits.
    many: Vec<i64>,
    /// Half of them are in the dimension.
    foreign: Vec<i64>,
    price: Vec<i64>,
    quantity: Vec<i64>,
}

struct Dimension {
    key: Vec<i64>,
    weight: Vec<i64>,
}

/// A query, and a loop that gives the sum of the cells of its answer.
struct Pipeline {
    name: &'static str,
    sql: &'static str,
    by_hand: fn(&Facts, &Dimension) -> i64,
}

const PIPELINES: [Pipeline; 5] = [
    Pipeline {
        name: "filter_and_sum",
        sql: "SELECT sum(price * quantity) FROM facts WHERE quantity < 12 AND price > 500",
        by_hand: |facts, _| {
            let rows = facts.price.iter().zip(&facts.quantity);
            rows.filter(|(price, quantity)| **quantity < 12 && **price > 500)
                .map(|(p, q)| p * q)
                .sum()
        },
    },
    Pipeline {
        name: "aggregate_without_keys",
        sql: "SELECT sum(price * quantity), min(price - quantity), max(price + quantity) FROM facts",
        by_hand: |facts, _| {
            let rows = facts.price.iter().zip(&facts.quantity);
            let (sum, min, max) =
                rows.fold((0, i64::MAX, i64::MIN), |(sum, min, max), (price, quantity)| {
                    (sum + price * quantity, min.min(price - quantity), max.max(price + quantity))
                });
            sum + min + max
        },
    },
    Pipeline {
        name: "aggregate_with_few_keys",
        sql: "SELECT sum(price * quantity), count(*) FROM facts GROUP BY few",
        by_hand: |facts, _| {
            let mut groups = [(0, 0); FEW_KEYS];
            for ((&key, price), quantity) in facts.few.iter().zip(&facts.price).zip(&facts.quantity)
            {
                let (sum, count) = &mut groups[key as usize];
                (*sum, *count) = (*sum + price * quantity, *count + 1);
            }
            groups.iter().map(|(sum, count)| sum + count).sum()
        },
    },
    Pipeline {
        name: "aggregate_with_many_keys",
        sql: "SELECT max(total) FROM (SELECT sum(price) total FROM facts GROUP BY many)",
        by_hand: |facts, _| {
            let mut groups = HashMap::<i64, i64>::default();
            for (&key, price) in facts.many.iter().zip(&facts.price) {
                *groups.entry(key).or_default() += price;
            }
            groups.into_values().max().unwrap_or(0)
        },
    },
    Pipeline {
        name: "join_probe",
        sql: "SELECT sum(price * weight) FROM facts JOIN dimension ON `foreign` = key",
        by_hand: |facts, dimension| {
            let weights = HashMap::from_iter(dimension.key.iter().copied().zip(&dimension.weight));
            let rows = facts.foreign.iter().zip(&facts.price);
            rows.filter_map(|(key, price)| Some(price * *weights.get(key)?)).sum()
        },
    },
];

fn spread(key: i64) -> i64 {
    (key.wrapping_mul(0x1234_5678_9ABC_DEF1) as u64 >> 4) as i64
}

fn generate() -> (Facts, Dimension) {
    let mut state = 1_u64;
    let mut column = |below: i64| {
        let mut next = |_| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) as i64 % below
        };
        Vec::from_iter((0..ROWS).map(&mut next))
    };
    let facts = Facts {
        few: column(FEW_KEYS as i64),
        many: column(200_000).into_iter().map(spread).collect(),
        foreign: column(2 * DIMENSION_ROWS).into_iter().map(spread).collect(),
        price: column(10_000),
        quantity: column(50),
    };
    let ids = || 0..DIMENSION_ROWS;
    (
        facts,
        Dimension { key: ids().map(spread).collect(), weight: ids().map(|id| id % 9).collect() },
    )
}

fn context(facts: &Facts, dimension: &Dimension, statements: &[&str]) -> Context {
    let context = Context::new();
    let register = |name, columns: &[(&str, &Vec<i64>)]| {
        let arrays = columns
            .iter()
            .map(|&(name, values)| (name, Arc::new(Int64Array::from(values.clone())) as ArrayRef));
        context.register_batches(name, vec![RecordBatch::try_from_iter(arrays).unwrap()]).unwrap();
    };
    let Facts { few, many, foreign, price, quantity } = facts;
    register(
        "facts",
        &[
            ("few", few),
            ("many", many),
            ("foreign", foreign),
            ("price", price),
            ("quantity", quantity),
        ],
    );
    register("dimension", &[("key", &dimension.key), ("weight", &dimension.weight)]);
    for statement in ["SET wholestage.threads=1"].iter().chain(statements) {
        run(&context, statement);
    }
    context
}

fn run(context: &Context, sql: &str) -> Rows {
    context.sql(sql).and_then(|frame| frame.run()).unwrap()
}

fn pipelines(criterion: &mut Criterion) {
    let (facts, dimension) = generate();
    let engines = [
        ("compiled", context(&facts, &dimension, &[])),
        ("cached", context(&facts, &dimension, &["CACHE TABLE facts", "CACHE TABLE dimension"])),
        ("interpreted", context(&facts, &dimension, &["SET spark.sql.codegen.wholeStage=false"])),
    ];
    let forgetful = context(&facts, &dimension, &["SET spark.sql.codegen.cache.maxEntries=0"]);
    for Pipeline { name, sql, by_hand } in PIPELINES {
        let mut group = criterion.benchmark_group(name);
        group.bench_function("compile", |bencher| {
            bencher.iter_custom(|times| {
                (0..times).map(|_| run(&forgetful, sql).timing().compile).sum()
            });
        });
        group.throughput(Throughput::Elements(ROWS as u64));
        group.bench_function("rust", |bencher| {
            bencher.iter(|| by_hand(black_box(&facts), &dimension))
        });
        for (engine, context) in &engines {
            let cells = run(context, sql).to_strings().unwrap().into_iter().flatten().flatten();
            assert_eq!(
                cells.map(|cell| cell.parse::<i64>().unwrap()).sum::<i64>(),
                by_hand(&facts, &dimension)
            );
            group.bench_function(*engine, |bencher| bencher.iter(|| run(context, sql)));
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = pipelines
}
criterion_main!(benches);
