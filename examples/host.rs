//! A host program: its own Arrow batches and its own Rust function, queried in SQL and in Rust.

use std::sync::Arc;

use wholestage::arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use wholestage::{Context, ExplainMode, call, col, lit};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cities = ["Lisbon", "Oslo", "Lisbon", "Cairo", "Oslo"];
    let readings = RecordBatch::try_from_iter([
        ("city", Arc::new(StringArray::from(cities.to_vec())) as ArrayRef),
        ("celsius", Arc::new(Float64Array::from(vec![21.5, 4.0, 24.0, 35.5, -3.0]))),
    ])?;

    let context = Context::new();
    context.register_batches("readings", [readings])?;
    context.register_function("fahrenheit", |celsius: f64| celsius * 1.8 + 32.0);

    let sql = "SELECT city, max(fahrenheit(celsius)) AS peak FROM readings \
               WHERE celsius > ? GROUP BY city ORDER BY peak DESC";
    let peaks = context.sql_with(sql, [lit(0.0)])?;
    print!("{}", peaks.run()?.to_table()?);
    println!("{}", peaks.explain(ExplainMode::Plain)?);

    let means: Vec<RecordBatch> = context
        .table("readings")?
        .filter(col("city").ne("Cairo"))?
        .group_by([col("city")])
        .agg([call("avg", [col("celsius")]).alias("mean")])?
        .sort([col("mean").asc()])?
        .collect()?;
    println!("{:?}", means[0].column(1));
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
