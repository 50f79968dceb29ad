//! A host's own source of Arrow batches, which is told what a query needs of it.

use std::fmt;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType as Arrow, SchemaRef, TimeUnit};
use wholestage_runtime::batch::{Shape, Vector};
use wholestage_runtime::workers::chunks;

use super::export::export_array;
use super::{ArrowLayout, import_fields};
use crate::expr::{Comparison, Expr, ExprKind};
use crate::sources::table::BATCH_ROWS;
use crate::sources::{Consume, Reader, Scan, ScanRequest, Table};
use crate::stats::TableStatistics;
use crate::types::{Field, Result, Value};

/// What the planner takes the size of a source to be, if it does not say.
const ASSUMED_ROWS: u64 = 1_000_000;

/// Rows that the host produces whenever a query reads them.
pub trait TableSource: Send + Sync + 'static {
    /// All the columns. It is asked for once.
    fn schema(&self) -> SchemaRef;

    /// The batches of one partition, each with the columns of `request` in that order.
    fn read(&self, partition: usize, request: &Request) -> Result<BatchIterator<'_>>;

    /// How many parts there are, which threads read at the same time.
    fn partitions(&self) -> usize {
        1
    }

    /// Roughly how many rows there are, which decides the order of joins.
    fn estimated_rows(&self) -> Option<u64> {
        None
    }
}

/// The batches of one partition.
pub type BatchIterator<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;

/// What a query needs of a [`TableSource`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The positions in the schema of the columns to read. With none, only the rows are counted.
    pub columns: Vec<usize>,
    /// Conditions on the columns at these positions in the schema. A row that fails any may be
    /// left out, but need not be: the engine tests them again.
    pub filters: Vec<(usize, Condition)>,
}

/// A condition on a column. Each array is of the column's type and has no NULL, and but for `In`
/// it has one value. As in Spark, NaN is equal to itself and above all else, and -0.0 is 0.0.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Condition {
    /// `column = value`.
    Equal(ArrayRef),
    /// `column != value`.
    NotEqual(ArrayRef),
    /// `column < value`.
    Less(ArrayRef),
    /// `column <= value`.
    LessOrEqual(ArrayRef),
    /// `column > value`.
    Greater(ArrayRef),
    /// `column >= value`.
    GreaterOrEqual(ArrayRef),
    /// `column IN (values)`.
    In(ArrayRef),
    /// `column IS NULL`.
    IsNull,
    /// `column IS NOT NULL`.
    IsNotNull,
}

/// A [`TableSource`] as the engine knows tables.
pub struct SourceTable {
    source: Arc<dyn TableSource>,
    schema: SchemaRef,
    fields: Vec<Field>,
}

impl SourceTable {
    pub fn new(source: impl TableSource) -> Result<SourceTable> {
        let schema = source.schema();
        Ok(SourceTable { fields: import_fields(&schema)?, schema, source: Arc::new(source) })
    }

    /// What a source can be told of a conjunct, if anything.
    fn filter(&self, conjunct: &Expr, request: &ScanRequest) -> Option<(usize, Condition)> {
        let field = |expr: &Expr| {
            let at = request.columns.iter().position(|read| Some(read) == expr.as_column())?;
            Some(request.fields[at])
        };
        Some(match (conjunct.kind(), conjunct.args()) {
            (ExprKind::IsNull, [value]) => (field(value)?, Condition::IsNull),
            _ if let Some(value) = conjunct.as_not_null() => (field(value)?, Condition::IsNotNull),
            (ExprKind::In(values), [value]) => {
                (field(value)?, Condition::In(self.array(field(value)?, values)?))
            }
            (ExprKind::Compare(comparison), [left, right]) => {
                if left.as_literal().is_some() && right.as_column().is_some() {
                    let flipped = right.clone().compare(comparison.flipped(), left.clone());
                    return self.filter(&flipped, request);
                }
                let bound = right.as_literal().filter(|bound| !bound.is_null())?;
                let bound = self.array(field(left)?, std::slice::from_ref(bound))?;
                (field(left)?, compared(*comparison, bound))
            }
            _ => return None,
        })
    }

    /// `None` if the values would not compare in the column's Arrow type as they do in SQL.
    fn array(&self, field: usize, values: &[Value]) -> Option<ArrayRef> {
        let (ours, theirs) = (&self.fields[field].data_type, self.schema.field(field).data_type());
        let array = export_array(&Vector::from_values(ours, values), ours).ok()?;
        let is_exact = theirs == array.data_type()
            || theirs.is_integer()
            || theirs.is_string()
            || matches!(theirs, Arrow::Timestamp(TimeUnit::Microsecond, _));
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        is_exact.then(|| cast_with_options(&array, theirs, &strictly).ok())?
    }
}

fn compared(comparison: Comparison, bound: ArrayRef) -> Condition {
    match comparison {
        Comparison::Equal => Condition::Equal(bound),
        Comparison::NotEqual => Condition::NotEqual(bound),
        Comparison::Less => Condition::Less(bound),
        Comparison::LessOrEqual => Condition::LessOrEqual(bound),
        Comparison::Greater => Condition::Greater(bound),
        Comparison::GreaterOrEqual => Condition::GreaterOrEqual(bound),
    }
}

impl fmt::Debug for SourceTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SourceTable").field(&self.fields).finish()
    }
}

impl Table for SourceTable {
    fn scan_name(&self) -> &str {
        "Scan source"
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn statistics(&self) -> Arc<TableStatistics> {
        let rows = self.source.estimated_rows().unwrap_or(ASSUMED_ROWS);
        Arc::new(TableStatistics::unknown(rows as f64, self.fields.len()))
    }

    fn scan(&self, request: &ScanRequest) -> Result<Scan> {
        let conjuncts = request.filters.iter().flat_map(Expr::conjuncts);
        let filters = conjuncts.filter_map(|conjunct| self.filter(conjunct, request)).collect();
        Ok(Scan::Stream(Box::new(SourceReader {
            source: self.source.clone(),
            partitions: self.source.partitions(),
            layout: ArrowLayout(request.fields.iter().map(|&at| self.fields[at].clone()).collect()),
            request: Request { columns: request.fields.to_vec(), filters },
        })))
    }
}

struct SourceReader {
    source: Arc<dyn TableSource>,
    partitions: usize,
    layout: ArrowLayout,
    request: Request,
}

impl Reader for SourceReader {
    fn shapes(&self) -> Vec<Shape> {
        self.layout.0.iter().map(|field| Shape::of(&field.data_type, field.nullable)).collect()
    }

    fn row_limit(&self) -> u64 {
        u64::MAX
    }

    fn morsels(&self) -> usize {
        self.partitions
    }

    fn read(&self, partition: usize, consume: Consume) -> Result<()> {
        for batch in self.source.read(partition, &self.request)? {
            let batch = batch?;
            for rows in chunks(0..batch.num_rows(), BATCH_ROWS) {
                if consume(&self.layout.import(&batch.slice(rows.start, rows.len()))?).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
