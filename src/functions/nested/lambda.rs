//! Running a lambda on the elements of a whole batch of arrays at once.
//!
//! The body is closed inside a kernel. The outer columns that it reads become further arguments of
//! the call, so that rules see all that the call depends on and nothing else.

use std::cmp::Reverse;
use std::fmt::Write;

use itertools::Itertools;
use wholestage_runtime::abi::Kernel;
use wholestage_runtime::batch::{Batch, Rows, StringsBuilder, Vector};
use wholestage_runtime::error;
use wholestage_runtime::kernels::nested::array;
use wholestage_runtime::value::ValueRef;
use wholestage_runtime::value::nested::{Item, List, ListWriter};

use super::{applied, array_of, function};
use crate::eval::evaluate;
use crate::expr::{Column, ColumnId, Expr, Function};
use crate::types::{DataType, Result, Value};

pub struct Lambda {
    pub parameters: Vec<Column>,
    pub body: Expr,
}

/// How an element gives the parameters.
#[derive(Clone, Copy)]
pub enum Unpack {
    /// The element itself, then its position.
    Whole,
    /// The fields of a struct, or the key and value of an entry.
    Fields,
}

/// A lambda's results for the elements of one array.
pub struct Results<'a> {
    all: &'a Vector,
    first: usize,
}

impl Results<'_> {
    pub fn get(&self, position: usize) -> ValueRef<'_> {
        self.all.get(self.first + position)
    }
}

/// A body over its parameters and then the captured columns, all numbered by position.
struct Closure {
    columns: Vec<Column>,
    parameters: usize,
    body: Expr,
}

impl Closure {
    /// `rows` says from which row of `captured` each set of `arguments` comes.
    fn apply(
        &self,
        mut arguments: Vec<Vector>,
        captured: &[Vector],
        rows: &[u32],
    ) -> Result<Vector> {
        arguments.truncate(self.parameters);
        arguments.extend(captured.iter().map(|column| column.take(&Rows::Selected(rows))));
        evaluate(&self.body, &self.columns, &Batch::new(arguments, rows.len()))
    }

    fn parameter_types(&self) -> impl Iterator<Item = &DataType> {
        self.columns[..self.parameters].iter().map(|column| &column.data_type)
    }

    /// Equal for bodies that are equal.
    fn spelling(&self) -> String {
        self.body.nodes().fold(String::new(), |mut text, node| {
            let variant = node.as_function().map_or("", |function| &function.variant);
            let (kind, arity, data_type) = (node.kind(), node.args().len(), node.data_type());
            _ = write!(text, "{kind:?}/{arity}[{variant}]{data_type};");
            text
        })
    }
}

impl Lambda {
    /// A call whose kernel is given the closure, and a batch of `args` and then what is captured.
    fn call(
        self,
        name: &str,
        args: impl IntoIterator<Item = Expr>,
        result: DataType,
        run: impl Fn(&Closure, Batch) -> Result<Vector> + Send + Sync + 'static,
    ) -> Expr {
        let read = self.body.nodes().filter_map(Expr::as_column).unique();
        let captured = read.filter(|column| !self.parameters.contains(column)).collect_vec();
        let bound = self.parameters.iter().chain(captured.iter().copied()).collect_vec();
        let numbered = |(at, column): (u64, &&Column)| Column {
            id: ColumnId(at),
            name: "".into(),
            data_type: column.data_type.clone(),
        };
        let columns = (0..).zip(&bound).map(numbered).collect_vec();
        let body =
            self.body.substitute(|id| Some(columns[bound.iter().position(|c| c.id == id)?].expr()));
        let closure = Closure { columns, parameters: self.parameters.len(), body };

        let args = args.into_iter().chain(captured.into_iter().map(Column::expr)).collect_vec();
        let inputs = args.iter().map(|arg| arg.data_type().clone()).collect_vec();
        let (variant, deterministic) = (closure.spelling().into(), self.body.is_deterministic());
        let kernel = Kernel::batched(inputs, &result, move |batch| run(&closure, batch));
        applied(Function { variant, deterministic, ..function(name, kernel) }, args, result)
    }

    /// Runs on every element, and has `combine` write each array's list from the results.
    pub fn for_each(
        self,
        name: &str,
        (array, unpack): (Expr, Unpack),
        result: DataType,
        combine: impl Fn(List, Results, &mut ListWriter) -> Result<()> + Send + Sync + 'static,
    ) -> Expr {
        self.call(name, [array], result, move |closure, batch| {
            let arrays = lists(&batch.columns[0]);
            let (mut elements, mut rows) = (Vec::<Item>::new(), Vec::new());
            for (row, array) in (0..).zip(&arrays) {
                elements.extend(array.iter());
                rows.resize(elements.len(), row);
            }
            let arguments = match (unpack, &closure.columns[..closure.parameters]) {
                (_, []) => Vec::new(),
                (Unpack::Fields, _) => Vector::from_structs(&elements, closure.parameter_types()),
                (Unpack::Whole, [element, position @ ..]) => {
                    let positions = || arrays.iter().flat_map(|array| 0..array.len() as i32);
                    let positions = position.iter().map(|_| Vector::new(positions().collect_vec()));
                    [Vector::from_items(&elements, &element.data_type)]
                        .into_iter()
                        .chain(positions)
                        .collect()
                }
            };
            let all = closure.apply(arguments, &batch.columns[1..], &rows)?;
            let mut first = 0;
            write_each(&batch.columns[0], |_, array, list| {
                first += array.len();
                combine(array, Results { all: &all, first: first - array.len() }, list)
            })
        })
    }

    /// The array of the results.
    pub fn transform(self, name: &str, input: (Expr, Unpack)) -> Expr {
        let result = array_of(self.body.data_type());
        self.for_each(name, input, result, |array, results, list| {
            (0..array.len()).for_each(|at| list.push_ref(results.get(at)));
            Ok(())
        })
    }

    /// Folds each array from `start`; the parameters are the value so far and an element.
    /// Round `n` takes in element `n` of all arrays that have one.
    pub fn fold(self, name: &str, array: Expr, start: Expr) -> Expr {
        let result = start.data_type().clone();
        let types = [result.clone(), self.parameters[1].data_type.clone()];
        self.call(name, [array, start], result, move |closure, batch| {
            let arrays = lists(&batch.columns[0]);
            let len = |row: &u32| arrays[*row as usize].len();
            let present =
                (0..batch.len as u32).filter(|&row| !batch.columns[0].is_null(row as usize));
            let mut rows = present.sorted_by_key(|row| Reverse(len(row))).collect_vec();
            let mut so_far = batch.columns[1].take(&Rows::Selected(&rows));
            let mut results = vec![Value::Null; batch.len];
            for round in 0.. {
                while let Some(row) = rows.pop_if(|row| len(row) == round) {
                    results[row as usize] = so_far.value(rows.len());
                }
                if rows.is_empty() {
                    break;
                }
                let elements =
                    rows.iter().map(|&row| arrays[row as usize].get(round)).collect_vec();
                let arguments = vec![
                    so_far.take(&Rows::Range(0..rows.len())),
                    Vector::from_items(&elements, &types[1]),
                ];
                so_far = closure.apply(arguments, &batch.columns[2..], &rows)?;
            }
            Ok(Vector::from_values(&types[0], &results))
        })
    }

    /// Applies a lambda of one parameter to `value`.
    pub fn apply_to(self, name: &str, value: Expr) -> Expr {
        let result = self.body.data_type().clone();
        self.call(name, [value], result, |closure, batch| {
            evaluate(&closure.body, &closure.columns, &batch)
        })
    }

    /// Sorts each array with the lambda as its comparator.
    pub fn sort(self, name: &str, array: Expr) -> Expr {
        let result = array.data_type().clone();
        self.call(name, [array], result, |closure, batch| {
            write_each(&batch.columns[0], |row, array, list| {
                let mut is_greater = |a: Item, b: Item| {
                    let pair = closure.parameter_types().zip([a, b]);
                    let arguments =
                        pair.map(|(of, item)| Vector::from_items(&[item], of)).collect();
                    match closure.apply(arguments, &batch.columns[1..], &[row as u32])?.get(0) {
                        ValueRef::Int(order) => Ok(order > 0),
                        _ => Err(error!(COMPARATOR_RETURNS_NULL, "A comparator gave NULL.")),
                    }
                };
                list.extend(array::sort_by(&array.iter().collect_vec(), &mut is_greater)?);
                Ok(())
            })
        })
    }
}

/// `transform`, for a rewrite: `body` is given an element of `array`.
pub fn each_element(array: Expr, body: impl FnOnce(Expr) -> Result<Expr>) -> Result<Expr> {
    let DataType::Array(element) = array.data_type() else { unreachable!("not an array") };
    let parameter = Column::new("element", (**element).clone());
    let lambda = Lambda { body: body(parameter.expr())?, parameters: vec![parameter] };
    Ok(lambda.transform("transform", (array, Unpack::Whole)))
}

/// NULLs are taken as empty.
fn lists(arrays: &Vector) -> Vec<List<'_>> {
    let bytes = |row| if arrays.is_null(row) { &[] } else { arrays.bytes(row) };
    (0..arrays.len()).map(|row| List::new(bytes(row))).collect()
}

/// A new list for each of `arrays`, and NULL for NULL.
fn write_each(
    arrays: &Vector,
    mut write: impl FnMut(usize, List, &mut ListWriter) -> Result<()>,
) -> Result<Vector> {
    let (mut writer, mut written) =
        (ListWriter::default(), StringsBuilder::with_capacity(arrays.len()));
    for (row, array) in lists(arrays).into_iter().enumerate() {
        let mut outcome = Ok(());
        written.push(writer.rebuild(|list| outcome = write(row, array, list)));
        outcome?;
    }
    Ok(Vector::new(written.finish()).with_nulls(arrays.nulls.clone()))
}
