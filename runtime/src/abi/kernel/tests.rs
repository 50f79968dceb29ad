use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::batch::Strings;
use crate::kernels::{arithmetic, string};
use crate::value::{DataType, Value, ValueRef};

fn values(vector: &Vector) -> Vec<Value> {
    (0..vector.len()).map(|row| vector.value(row)).collect()
}

fn int(value: i64) -> Cell {
    Cell { low: value as u64, ..Cell::default() }
}

fn call(kernel: &Kernel, arguments: &[Cell]) -> (Status, Cell, CallContext) {
    let (mut context, mut result) = (CallContext::default(), Cell::default());
    let (entry, body) = kernel.entry();
    // SAFETY: each test passes the cells that its kernel takes.
    let status = unsafe { entry(body, &mut context, arguments.as_ptr(), &mut result) };
    (status, result, context)
}

fn quotient() -> Kernel {
    Kernel::new(|a: i64, b: i64| arithmetic::quotient(a, b, true))
}

#[test]
fn narrow_vectors_and_constants_span_chunks() {
    let divisors = Vector::new(Vec::from_iter(1..=1000_i16));
    let arguments = [Operand::Constant(Value::Int(5000)), Operand::Vector(divisors)];
    let expected = Vec::from_iter((1..=1000).map(|divisor| Value::Int(5000 / divisor)));
    assert_eq!(values(&quotient().evaluate(&arguments, 1000).unwrap()), expected);
}

#[test]
fn what_lies_under_a_null_is_never_blamed() {
    let divisors = Vector::new(vec![0_i8, 2]).with_nulls(Some(vec![1, 0].into()));
    let arguments = [Operand::Constant(Value::Int(8)), Operand::Vector(divisors)];
    assert_eq!(values(&quotient().evaluate(&arguments, 2).unwrap()), [Value::Null, Value::Int(4)]);
}

#[test]
fn a_small_dictionary_is_visited_once_per_entry_in_use() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let kernel = Kernel::new(|text: &str| {
        CALLS.fetch_add(1, Ordering::Relaxed);
        text.parse::<i32>().map_err(Error::internal)
    });
    let dictionary = Arc::new(Strings::from_iter(["7", "unused", "9"]));
    let coded = Vector::coded([0_i8, 2].repeat(50), dictionary);
    let result = kernel.evaluate(&[Operand::Vector(coded)], 100).unwrap();
    assert_eq!(values(&result)[98..], [Value::Int(7), Value::Int(9)]);
    assert_eq!(CALLS.load(Ordering::Relaxed), 2);
}

#[test]
fn an_entry_parks_errors_and_panics() {
    let (status, _, context) = call(&quotient(), &[int(1), int(0)]);
    assert_eq!((status, context.error.unwrap().class()), (Status::Stop, class::DIVIDE_BY_ZERO));
    let panicking = Kernel::new(|index: i64| -> Result<i32> { Ok([1][index as usize]) });
    let (status, _, context) = call(&panicking.or_null(), &[int(1)]);
    assert_eq!((status, context.error.unwrap().class()), (Status::Stop, class::INTERNAL_ERROR));
}

#[test]
fn or_null_spares_the_other_rows() {
    let kernel = quotient().or_null();
    let arguments = [Operand::Constant(Value::Int(8)), Operand::Vector(Vector::new(vec![0, 2]))];
    assert_eq!(values(&kernel.evaluate(&arguments, 2).unwrap()), [Value::Null, Value::Int(4)]);
    assert_eq!(call(&kernel, &[int(1), int(0)]).0, Status::Null);
}

#[test]
fn a_borrowed_result_is_not_copied() {
    let text = "hello";
    let arguments = [output::bytes_cell(text.as_bytes()), int(2), int(3)];
    let (status, result, _) = call(&Kernel::new(string::substring), &arguments);
    assert_eq!((status, result.low, result.high), (Status::Ok, text[1..].as_ptr() as u64, 3));
}

#[test]
fn a_writer_serves_batches_and_rows() {
    let kernel = Kernel::writing(|n: i64, out: &mut String| {
        out.push('#');
        arithmetic::quotient(6, n, true).map(|quotient| out.push_str(&quotient.to_string()))
    });
    let numbers = [Operand::Vector(Vector::new(vec![1, 0, 3]))];
    let written = kernel.clone().or_null().evaluate(&numbers, 3).unwrap();
    assert_eq!(
        (written.bytes(0), written.is_null(1), written.bytes(2)),
        (&b"#6"[..], true, &b"#2"[..])
    );
    assert_eq!(call(&kernel, &[int(2)]).1.high, 2);
}

#[test]
fn a_dynamic_body_may_see_nulls() {
    let types = [DataType::Int, DataType::Long];
    let kernel = Kernel::dynamic(&types, &DataType::Long, |args, _| {
        Ok(ValueRef::Int(if args[0].is_null() { args[1].int() } else { 0 }))
    });
    let null = Cell { null: 1, ..Cell::default() };
    assert_eq!(call(&kernel.accepting_nulls(), &[null, int(-5)]).1.low as i64, -5);
}
