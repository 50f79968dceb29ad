//! The TPC-H tables, generated in memory.

use arrow_array::RecordBatchReader;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator,
    PartSuppGenerator, RegionGenerator, SupplierGenerator,
};
use tpchgen_arrow::{
    CustomerArrow, LineItemArrow, NationArrow, OrderArrow, PartArrow, PartSuppArrow, RegionArrow,
    SupplierArrow,
};
use wholestage_runtime::workers::Workers;

use super::MemoryTable;
use super::arrow::{import_batch, import_fields};
use crate::types::{Error, Result, error};

/// Generates one of several parts of a table at a scale; parts count from 1.
type Generator = fn(f64, i32, i32) -> Box<dyn RecordBatchReader>;

/// Each table's name, into how many parts it is cut at scale 1, and its generator.
const TABLES: [(&str, f64, Generator); 8] = [
    ("lineitem", 96.0, |s, p, n| Box::new(LineItemArrow::new(LineItemGenerator::new(s, p, n)))),
    ("orders", 24.0, |s, p, n| Box::new(OrderArrow::new(OrderGenerator::new(s, p, n)))),
    ("partsupp", 16.0, |s, p, n| Box::new(PartSuppArrow::new(PartSuppGenerator::new(s, p, n)))),
    ("part", 4.0, |s, p, n| Box::new(PartArrow::new(PartGenerator::new(s, p, n)))),
    ("customer", 4.0, |s, p, n| Box::new(CustomerArrow::new(CustomerGenerator::new(s, p, n)))),
    ("supplier", 0.25, |s, p, n| Box::new(SupplierArrow::new(SupplierGenerator::new(s, p, n)))),
    ("nation", 0.0, |s, p, n| Box::new(NationArrow::new(NationGenerator::new(s, p, n)))),
    ("region", 0.0, |s, p, n| Box::new(RegionArrow::new(RegionGenerator::new(s, p, n)))),
];

/// Below the first there is no supplier; above the second `lineitem` has too many rows.
const SCALES: std::ops::RangeInclusive<f64> = 0.0001..=350.0;

/// The eight tables and their names. At scale 1, `lineitem` has six million rows.
pub fn generate(scale: f64, workers: &Workers) -> Result<Vec<(&'static str, MemoryTable)>> {
    if !SCALES.contains(&scale) {
        let (least, most) = SCALES.into_inner();
        return Err(error!(INVALID_PARAMETER_VALUE, "The TPC-H scale must be {least} to {most}."));
    }
    let table = |(name, parts, generator): (&'static str, f64, Generator)| {
        let parts = (parts * scale).ceil().max(1.0) as i32;
        let read = |part: usize| {
            let batches = generator(scale, part as i32 + 1, parts);
            batches.map(|batch| import_batch(&batch.map_err(Error::internal)?)).collect()
        };
        let fields = import_fields(&generator(scale, 1, parts).schema())?;
        Ok((name, MemoryTable::build(fields, parts as usize, &read, workers)?))
    };
    TABLES.into_iter().map(table).collect()
}
