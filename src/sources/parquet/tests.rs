//! The decoder against the `parquet` crate's own, on files of every layout.

use std::fs::File;
use std::ops::ControlFlow;
use std::path::Path;

use arrow_array::RecordBatch;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use wholestage_runtime::batch::{Batch, Vector};
use wholestage_runtime::vector::{Filter, Test};

use super::*;
use crate::expr::{Column, Comparison, Expr};
use crate::sources::arrow::{export_batch, import_batch};
use crate::sources::{FileSource, FileTable, Reader, Scan, Table};
use crate::types::{DataType, Settings, Value};

const TYPES: [DataType; 9] = [
    DataType::Long,
    DataType::Short,
    DataType::Date,
    DataType::decimal(15, 2),
    DataType::decimal(30, 2),
    DataType::Double,
    DataType::Float,
    DataType::String,
    DataType::Boolean,
];

/// A column of each of `TYPES`, all made from `seeds`.
fn batch(seeds: &[Option<i16>]) -> RecordBatch {
    let value = |data_type: &DataType, seed: i16| match data_type {
        DataType::String => Value::Bytes("é".repeat(seed as usize % 50).into_bytes().into()),
        DataType::Boolean => Value::Int((seed & 1).into()),
        DataType::Double | DataType::Float => Value::Float(seed.into()),
        DataType::Decimal(of) => {
            Value::Int(i128::from(seed) * 10_i128.pow(u32::from(of.precision) - 5))
        }
        _ => Value::Int(seed.into()),
    };
    let column = |of: &DataType| {
        let cells = seeds.iter().map(|seed| seed.map_or(Value::Null, |seed| value(of, seed)));
        Vector::from_values(of, &cells.collect_vec())
    };
    let field = |of: DataType| Field {
        name: of.to_string().into(),
        data_type: of,
        nullable: seeds.contains(&None),
    };
    export_batch(&Batch::new(TYPES.iter().map(column).collect(), seeds.len()), &TYPES.map(field))
        .unwrap()
}

fn write(path: &Path, batch: &RecordBatch, properties: WriterProperties) {
    let file = File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

fn scan(path: &Path, filter: impl Fn(&[Column]) -> Vec<Expr>) -> Result<Box<dyn Reader>> {
    let source = FileSource { path: path.display().to_string(), ..FileSource::default() };
    let table = FileTable::open(source, &Settings::default())?;
    let column = |field: &Field| Column::new(field.name.clone(), field.data_type.clone());
    let (fields, columns): (Vec<_>, Vec<_>) = table.fields().iter().map(column).enumerate().unzip();
    let (filters, workers) = (filter(&columns), Workers::new(1)?);
    let request =
        ScanRequest { filters: &filters, ..ScanRequest::unfiltered(&fields, &columns, &workers) };
    let Scan::Stream(reader) = table.scan(&request)? else { panic!("files are streamed") };
    Ok(reader)
}

fn cells(batch: &Batch) -> impl Iterator<Item = Vec<Value>> {
    (0..batch.len).map(|row| batch.columns.iter().map(|column| column.value(row)).collect())
}

/// All rows, once each batch is seen to keep the reader's promises.
fn rows(reader: &dyn Reader, filters: &[Filter]) -> Result<Vec<Vec<Value>>> {
    let mut rows = Vec::new();
    for morsel in 0..reader.morsels() {
        reader.read_where(morsel, filters, &mut |batch| {
            for (vector, shape) in batch.columns.iter().zip(reader.shapes()) {
                let bounds = shape.bounds.zip(vector.bounds());
                assert!(bounds.is_none_or(|(all, own)| crate::stats::span(all, own) == all));
                assert!(shape.nullable || !(0..batch.len).any(|row| vector.is_null(row)));
                assert_eq!(vector.conform(&shape).len(), batch.len);
            }
            rows.extend(cells(batch));
            ControlFlow::Continue(())
        })?;
    }
    Ok(rows)
}

fn seeds() -> impl Strategy<Value = Vec<Option<i16>>> {
    let run =
        (prop::option::weighted(0.8, any::<i16>()), prop_oneof![9 => 1..2_usize, 1 => 1..40_usize]);
    (prop::collection::vec(run, 1..150), 0..16, any::<bool>()).prop_map(
        |(runs, shift, nullable)| {
            let seed = move |seed: Option<i16>| {
                seed.map(|seed| seed >> shift).or((!nullable).then_some(0))
            };
            runs.into_iter().flat_map(|(run, len)| vec![seed(run); len]).collect()
        },
    )
}

fn properties() -> impl Strategy<Value = WriterProperties> {
    let zstd = Compression::ZSTD(Default::default());
    let codec = prop::sample::select(vec![Compression::SNAPPY, Compression::UNCOMPRESSED, zstd]);
    let sizes = (1..100_usize, 50..500_usize, prop_oneof![Just(1 << 20), 1..200_usize]);
    (codec, sizes, any::<[bool; 3]>()).prop_map(
        |(codec, (page, group, dictionary), [v2, coded, stats])| {
            WriterProperties::builder()
                .set_compression(codec)
                .set_writer_version(if v2 {
                    WriterVersion::PARQUET_2_0
                } else {
                    WriterVersion::PARQUET_1_0
                })
                .set_dictionary_enabled(coded)
                .set_dictionary_page_size_limit(dictionary)
                .set_statistics_enabled(if stats {
                    EnabledStatistics::Page
                } else {
                    EnabledStatistics::None
                })
                .set_write_batch_size(page)
                .set_data_page_row_count_limit(page)
                .set_data_page_size_limit(8 * page)
                .set_max_row_group_row_count(Some(group))
                .build()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(96) })]

    #[test]
    fn agrees_with_the_arrow_reader(seeds in seeds(), properties in properties(), limit: i8) {
        let file = tempfile::NamedTempFile::new().unwrap();
        write(file.path(), &batch(&seeds), properties);
        let oracle = ParquetRecordBatchReader::try_new(file.reopen().unwrap(), 1 << 20).unwrap();
        let oracle = oracle.map(|batch| import_batch(&batch.unwrap()).unwrap()).collect_vec();
        let expected = oracle.iter().flat_map(cells).collect_vec();
        let reader = scan(file.path(), |_| vec![]).unwrap();
        prop_assert_eq!(&rows(&*reader, &[]).unwrap(), &expected);

        let limit = i64::from(limit);
        let filters = [
            Filter::new(0, Test::Between(limit, i64::MAX)),
            Filter::new(2, Test::Between(i64::MIN, 9000)),
            Filter::new(1, Test::Compare(Comparison::Equal, 2)),
        ];
        let passes = |row: &Vec<Value>| row[0].as_int().is_some_and(|int| (limit.into()..=9000).contains(&int));
        let kept = rows(&*reader, &filters).unwrap();
        prop_assert!(kept.into_iter().filter(passes).eq(expected.into_iter().filter(passes)));
    }

    #[test]
    fn damage_is_an_error_or_keeps_the_promises(
        seeds in seeds(), properties in properties(), damage: [(prop::sample::Index, u8); 3],
    ) {
        let file = tempfile::NamedTempFile::new().unwrap();
        write(file.path(), &batch(&seeds), properties);
        let mut bytes = std::fs::read(file.path()).unwrap();
        damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        std::fs::write(file.path(), bytes).unwrap();
        if let Err(error) = scan(file.path(), |_| vec![]).and_then(|reader| rows(&*reader, &[])) {
            prop_assert_ne!(error.class().name(), "INTERNAL_ERROR");
        }
    }
}

#[test]
fn row_groups_and_pages_are_skipped_and_strings_share_a_dictionary() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(1000))
        .set_write_batch_size(100)
        .set_data_page_row_count_limit(100);
    write(file.path(), &batch(&(0..4000).map(Some).collect_vec()), properties.build());
    let late =
        |columns: &[Column]| vec![columns[0].expr().compare(Comparison::Greater, Expr::long(2500))];
    let reader = scan(file.path(), late).unwrap();
    assert_eq!((reader.morsels(), reader.shapes()[0].bounds), (2, Some((2000, 3999))));
    assert!(reader.shapes()[7].dictionary.as_ref().is_some_and(|shared| shared.is_ordered()));
    assert_eq!(rows(&*reader, &[Filter::new(0, Test::Between(3210, 3212))]).unwrap().len(), 3);
}
