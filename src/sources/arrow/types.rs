//! Which Arrow type stands for which SQL type.

use std::sync::Arc;

use arrow_schema::{
    DataType as Arrow, Field as ArrowField, FieldRef, Fields, IntervalUnit, Schema, SchemaRef,
    TimeUnit,
};
use wholestage_runtime::value::{DayTimeUnit, YearMonthUnit};

use crate::types::{DataType, Field, Result, error};

/// # Errors
/// `UNSUPPORTED_ARROWTYPE` if Spark SQL has no type for a column.
pub fn import_fields(schema: &Schema) -> Result<Vec<Field>> {
    schema.fields().iter().map(|field| import_field(field, field.is_nullable())).collect()
}

fn import_field(field: &ArrowField, nullable: bool) -> Result<Field> {
    // The values of a dictionary or a run may be NULL whatever the field says.
    let hides_nulls =
        matches!(field.data_type(), Arrow::Null | Arrow::Dictionary(..) | Arrow::RunEndEncoded(..));
    let data_type = import_type(field.data_type())?;
    Ok(Field { name: field.name().as_str().into(), data_type, nullable: nullable || hides_nulls })
}

/// The narrowest SQL type that holds every value of an Arrow type.
pub fn import_type(arrow: &Arrow) -> Result<DataType> {
    let inner = |field: &FieldRef| import_type(field.data_type()).map(Arc::new);
    let unsupported =
        || error!(UNSUPPORTED_ARROWTYPE, "Spark SQL has no type for Arrow's {arrow}.");
    Ok(match arrow {
        Arrow::Null => DataType::Null,
        Arrow::Boolean => DataType::Boolean,
        Arrow::Int8 => DataType::Byte,
        Arrow::Int16 | Arrow::UInt8 => DataType::Short,
        Arrow::Int32 | Arrow::UInt16 => DataType::Int,
        Arrow::Int64 | Arrow::UInt32 => DataType::Long,
        Arrow::UInt64 => DataType::decimal(20, 0),
        Arrow::Float16 | Arrow::Float32 => DataType::Float,
        Arrow::Float64 => DataType::Double,
        &(Arrow::Decimal32(precision, scale)
        | Arrow::Decimal64(precision, scale)
        | Arrow::Decimal128(precision, scale)
        | Arrow::Decimal256(precision, scale))
            if (1..=38).contains(&precision) && (0..=precision as i8).contains(&scale) =>
        {
            DataType::decimal(precision, scale as u8)
        }
        Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => DataType::String,
        Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => {
            DataType::Binary
        }
        Arrow::Date32 | Arrow::Date64 => DataType::Date,
        Arrow::Timestamp(_, Some(_)) => DataType::Timestamp,
        Arrow::Timestamp(_, None) => DataType::TimestampNtz,
        Arrow::Duration(_) => DataType::DayTime(DayTimeUnit::Day, DayTimeUnit::Second),
        Arrow::Interval(IntervalUnit::YearMonth) => {
            DataType::YearMonth(YearMonthUnit::Year, YearMonthUnit::Month)
        }
        Arrow::List(element)
        | Arrow::LargeList(element)
        | Arrow::FixedSizeList(element, _)
        | Arrow::ListView(element)
        | Arrow::LargeListView(element) => DataType::Array(inner(element)?),
        Arrow::Map(entries, _) => match entries.data_type() {
            Arrow::Struct(pair) if pair.len() == 2 => {
                DataType::Map(inner(&pair[0])?, inner(&pair[1])?)
            }
            _ => return Err(unsupported()),
        },
        Arrow::Struct(fields) => DataType::Struct(
            fields.iter().map(|field| import_field(field, true)).collect::<Result<_>>()?,
        ),
        Arrow::Dictionary(_, values) => import_type(values)?,
        Arrow::RunEndEncoded(_, values) => import_type(values.data_type())?,
        _ => return Err(unsupported()),
    })
}

pub fn export_schema(fields: &[Field]) -> SchemaRef {
    let field = |field: &Field| {
        ArrowField::new(&*field.name, export_type(&field.data_type), field.nullable)
    };
    Arc::new(Schema::new(Fields::from_iter(fields.iter().map(field))))
}

/// The type that Spark itself hands to Arrow.
pub fn export_type(data_type: &DataType) -> Arrow {
    match data_type {
        DataType::Null => Arrow::Null,
        DataType::Boolean => Arrow::Boolean,
        DataType::Byte => Arrow::Int8,
        DataType::Short => Arrow::Int16,
        DataType::Int => Arrow::Int32,
        DataType::Long => Arrow::Int64,
        DataType::Float => Arrow::Float32,
        DataType::Double => Arrow::Float64,
        DataType::Decimal(decimal) => Arrow::Decimal128(decimal.precision, decimal.scale as i8),
        DataType::String => Arrow::Utf8,
        DataType::Binary => Arrow::Binary,
        DataType::Date => Arrow::Date32,
        DataType::Timestamp => Arrow::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        DataType::TimestampNtz => Arrow::Timestamp(TimeUnit::Microsecond, None),
        DataType::YearMonth(..) => Arrow::Interval(IntervalUnit::YearMonth),
        DataType::DayTime(..) => Arrow::Duration(TimeUnit::Microsecond),
        DataType::Interval => Arrow::Interval(IntervalUnit::MonthDayNano),
        DataType::Array(element) => Arrow::List(member("element", element)),
        DataType::Map(key, value) => {
            let key = ArrowField::new("key", export_type(key), false);
            let pair = Arrow::Struct([Arc::new(key), member("value", value)].into());
            Arrow::Map(Arc::new(ArrowField::new("entries", pair, false)), false)
        }
        DataType::Struct(fields) => Arrow::Struct(
            fields.iter().map(|field| member(&field.name, &field.data_type)).collect(),
        ),
    }
}

fn member(name: &str, data_type: &DataType) -> FieldRef {
    Arc::new(ArrowField::new(name, export_type(data_type), true))
}
