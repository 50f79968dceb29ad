//! The functions that give rows. Each is an array with an element for each row.

use std::sync::LazyLock;

use itertools::Itertools;
use wholestage_runtime::error;
use wholestage_runtime::kernels::calendar::DAY;
use wholestage_runtime::kernels::interval::Interval;
use wholestage_runtime::kernels::nested::array;
use wholestage_runtime::kernels::records::json;

use super::{array_of, made, make_struct, struct_of};
use crate::expr::{Column, Expr};
use crate::functions::{Builtin, Call, Family, Registry};
use crate::types::{DataType, Error, Result, Settings};

/// The array, of structs or else of the sole column's values, and the columns.
type Rows = (Expr, Vec<Column>);
type Bind = fn(Call) -> Result<Rows>;

const fn builtin(signature: &'static str, summary: &'static str, bind: Bind) -> Builtin<Bind> {
    Builtin { signature, summary, bind }
}

#[rustfmt::skip]
pub(super) const GENERATOR: Family<Bind> = ("Generator", &[
    builtin("explode|explode_outer(collection)", "A row for each element or entry.", |call| explode(&call)),
    builtin("posexplode|posexplode_outer(collection)",
        "A row for each element or entry, with its index.", posexplode),
    builtin("inline|inline_outer(input)", "A row for each struct in an array.", |call| {
        inline(call.arg(0)).ok_or_else(|| call.mismatch("it takes an array of structs"))
    }),
    builtin("stack(rows, first, others...)", "The values, dealt out over so many rows.", stack),
    builtin("json_tuple(json, name, names...)", "A row of the named fields of a JSON object.", json_tuple),
    builtin("window(time: timestamp|timestamp_ntz, length: string, slide?: string, offset?: string)",
        "The `start` and `end` of each window of time that holds `time`. Windows begin a `slide` apart.",
        time_windows),
]);

pub static GENERATORS: LazyLock<Registry<Bind>> = LazyLock::new(|| Registry::new(&[GENERATOR]));

pub fn is_generator(name: &str) -> bool {
    !GENERATORS.overloads(name).is_empty()
}

/// The rows and columns of a `Generate`. It is an outer one if the name ends in `_outer`.
pub fn generator(name: &str, args: Vec<Expr>, settings: &Settings) -> Result<(Expr, Vec<Column>)> {
    let (bind, call) = GENERATORS.resolve(name, &args, settings)?;
    bind(call)
}

fn inline(structs: Expr) -> Option<Rows> {
    let DataType::Array(element) = structs.data_type() else { return None };
    let DataType::Struct(fields) = &**element else { return None };
    let columns =
        fields.iter().map(|field| Column::new(field.name.clone(), field.data_type.clone()));
    Some((structs.clone(), columns.collect()))
}

fn explode(call: &Call) -> Result<Rows> {
    let rows = match call.type_of(0) {
        DataType::Array(_) => Some((call.arg(0), vec![Column::new("col", call.element(0))])),
        DataType::Map(..) => inline(call.call("map_entries", [call.arg(0)])?),
        _ => None,
    };
    rows.ok_or_else(|| call.mismatch("it takes an array or a map"))
}

fn posexplode(call: Call) -> Result<Rows> {
    let (_, mut columns) = explode(&call)?;
    let spread = matches!(call.type_of(0), DataType::Map(..));
    columns.insert(0, Column::new("pos", DataType::Int));
    let row = struct_of(columns.iter().map(|column| (column.name.clone(), &column.data_type)));
    let rows = call
        .returning(array_of(&row))
        .kernel(move |array: &[u8]| array::enumerate(array, spread))?;
    Ok((rows, columns))
}

fn stack(call: Call) -> Result<Rows> {
    if *call.type_of(0) != DataType::Int {
        return Err(call.mismatch("the number of rows must be an INT"));
    }
    let count = call.required_constant(0)?.as_int().filter(|&count| count > 0).ok_or_else(|| {
        error!(DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE, "`stack` must make at least one row.")
    })? as usize;
    let values = &call.args[1..];
    let width = values.len().div_ceil(count);
    let column = |at: usize| {
        let types = values[at..].iter().step_by(width).map(Expr::data_type);
        let known = types.filter(|&of| *of != DataType::Null).dedup().at_most_one();
        let known = known.map_err(|_| call.unrelated("STACK_COLUMN_DIFF_TYPES"))?;
        Ok(Column::new(format!("col{at}"), known.cloned().unwrap_or(DataType::Null)))
    };
    let columns: Vec<Column> = (0..width).map(column).collect::<Result<_>>()?;
    let row = |values: &[Expr]| {
        let field = |(at, column): (usize, &Column)| {
            let given = values.get(at).filter(|value| *value.data_type() != DataType::Null);
            (
                column.name.clone(),
                given.cloned().unwrap_or_else(|| Expr::null(column.data_type.clone())),
            )
        };
        make_struct(columns.iter().enumerate().map(field).collect())
    };
    let mut rows = call.call("array", values.chunks(width).map(row))?;
    if let missing @ 1.. = count - values.len().div_ceil(width) {
        let blanks = call.call("array_repeat", [row(&[]), Expr::int(missing as i32)])?;
        rows = call.call("concat", [rows, blanks])?;
    }
    Ok((rows, columns))
}

fn json_tuple(call: Call) -> Result<Rows> {
    if call.types().iter().any(|of| *of != DataType::String) {
        return Err(error!(DATATYPE_MISMATCH.NON_STRING_TYPE, "`json_tuple` takes only strings."));
    }
    let row = struct_of((0..call.args.len() - 1).map(|at| (format!("c{at}"), &DataType::String)));
    let call = call.returning(array_of(&row));
    let kernel = call.dynamic(|args, arena| {
        let names = args[1..].iter().map(|name| (!name.is_null()).then(|| name.str()));
        made(json::tuple(args[0].str(), names), arena)
    });
    let rows = call.finish(kernel.accepting_nulls().infallible().never_null())?;
    inline(rows).ok_or_else(|| Error::internal("The rows are structs."))
}

fn time_windows(call: Call) -> Result<Rows> {
    let duration = |position: usize| {
        let text = call.required_constant(position)?;
        let (Interval { months, days, micros }, _) =
            Interval::read(text.as_str().unwrap_or_default())?;
        let micros = i128::from(days) * i128::from(DAY) + i128::from(micros);
        (months == 0).then_some(micros).ok_or_else(|| call.mismatch("months have no fixed length"))
    };
    let durations: Vec<i128> = (1..call.args.len()).map(duration).collect::<Result<_>>()?;
    let (length, offset) = (durations[0], durations.get(2).copied().unwrap_or(0));
    let slide = durations.get(1).copied().unwrap_or(length);
    if !(offset.abs() < slide && slide <= length) {
        return Err(error!(
            DATATYPE_MISMATCH.PARAMETER_CONSTRAINT_VIOLATION,
            "A window's slide must be longer than its offset, and no longer than the window."
        ));
    }
    let window = struct_of(["start", "end"].map(|name| (name, call.type_of(0))));
    let call = call.returning(array_of(&window));
    let rows = call.kernel(move |at: i64| array::time_windows(at.into(), length, slide, offset))?;
    Ok((rows, vec![Column::new("window", window)]))
}
