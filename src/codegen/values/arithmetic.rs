//! Inline code for the hot few functions. It covers the case in which nothing goes wrong, in the
//! narrowest width that the operands' bounds allow, and flags the rest for the kernel.

use wholestage_runtime::batch::{Bounds, Layout, Shape};

use super::{Data, SqlValue};
use crate::codegen::builder::{Bool, Int, Operand, Val, Wide, Word};
use crate::expr::{Expr, Operation};
use crate::pipeline::Exact;
use crate::types::DataType;

/// Integers up to this, and powers of ten up to the 22nd, are exact as doubles.
const EXACT_DOUBLES: i128 = 1 << 53;

pub struct Inline<'b> {
    pub data: Data<'b>,
    /// Whether `data` is wrong for this row; absent if it never is.
    pub fails: Option<Val<'b, Bool>>,
}

pub fn inline<'b>(call: &Expr, args: &[SqlValue<'b>], shapes: &[Shape]) -> Option<Inline<'b>> {
    let operation = &call.as_function()?.operation;
    if call.data_type().is_floating() {
        return floats(call, operation, args);
    }
    let (exact, allowed) = (Exact::of(call, shapes)?, call.data_type().bounds()?);
    let fits_word = |bounds: Option<Bounds>| {
        bounds.is_some_and(|bounds| Layout::holding(bounds) <= Layout::I64)
    };
    let mut inline = match operation {
        Operation::Quotient | Operation::Remainder => {
            division(call, operation, args[0].word(), args)
        }
        Operation::Divide => {
            let factor =
                i64::try_from(exact.factors[0]).ok().filter(|_| fits_word(exact.extent))?;
            division(call, operation, args[0].word() * factor, args)
        }
        _ if fits_word(exact.extent) => {
            let factors = exact.factors.map(i64::try_from);
            let operands =
                args.iter().zip(factors).map(|(arg, factor)| Some(arg.word() * factor.ok()?));
            Inline {
                data: Data::Word(apply(operation, &operands.collect::<Option<Vec<_>>>()?)),
                fails: None,
            }
        }
        _ if call.data_type().is_integral() && args.len() == 2 => {
            overflowing(operation, args[0].word(), args[1].word())
        }
        _ => wide(operation, args, &exact)?,
    };
    let outside = |(min, max): Bounds| min < allowed.0 || max > allowed.1;
    if !exact.always_valid && exact.bounds.is_none_or(outside) {
        let checks = [inline.fails, is_outside(inline.data, allowed)];
        inline.fails = checks.into_iter().flatten().reduce(|a, b| a | b);
    }
    Some(inline)
}

fn apply<'b, T: Int>(operation: &Operation, operands: &[Val<'b, T>]) -> Val<'b, T> {
    let (left, right) = (operands[0], operands[operands.len() - 1]);
    match operation {
        Operation::Add => left + right,
        Operation::Subtract => left - right,
        Operation::Multiply => left * right,
        Operation::BitAnd => left & right,
        Operation::BitOr => left | right,
        Operation::BitXor => left ^ right,
        Operation::Negate => left.negate(),
        Operation::Abs => left.abs(),
        _ => left,
    }
}

fn overflowing<'b>(operation: &Operation, left: Val<'b, Word>, right: Val<'b, Word>) -> Inline<'b> {
    let (result, overflowed) = match operation {
        Operation::Add => left.overflowing_add(right),
        Operation::Subtract => left.overflowing_sub(right),
        Operation::Multiply => left.overflowing_mul(right),
        _ => return Inline { data: Data::Word(apply(operation, &[left, right])), fails: None },
    };
    Inline { data: Data::Word(result), fails: Some(overflowed) }
}

/// Where even 128 bits may overflow, they cannot for the usual operands, which fit in 64.
fn wide<'b>(operation: &Operation, args: &[SqlValue<'b>], exact: &Exact) -> Option<Inline<'b>> {
    let mut fails = None;
    if exact.extent.is_none() {
        let largest_factor = if matches!(operation, Operation::Multiply) { 1 } else { 1 << 62 };
        exact.factors.iter().all(|&factor| factor <= largest_factor).then_some(())?;
        let wide_args = args.iter().filter(|arg| matches!(arg.data, Data::Wide(_)));
        fails = wide_args.map(|arg| !arg.wide().fits_word()).reduce(|a, b| a | b);
    }
    let scaled = |(arg, factor): (&SqlValue<'b>, i128)| {
        if factor == 1 { arg.wide() } else { arg.wide() * factor }
    };
    let operands = Vec::from_iter(args.iter().zip(exact.factors).map(scaled));
    Some(Inline { data: Data::Wide(apply(operation, &operands)), fails })
}

/// The processor traps on a divisor of 0 or -1, also on a row that is NULL or not needed.
fn division<'b>(
    call: &Expr,
    operation: &Operation,
    dividend: Val<'b, Word>,
    args: &[SqlValue<'b>],
) -> Inline<'b> {
    let b = dividend.builder;
    let constant =
        call.args()[1].as_literal().and_then(|value| value.as_int()).filter(|&divisor| divisor > 0);
    let (divisor, fails) = match constant {
        // A constant divisor becomes a multiplication.
        Some(divisor) => (b.word(divisor as i64), None),
        None => {
            let traps = (args[1].word() + 1).below(2);
            (traps.select(1, args[1].word()), Some(traps))
        }
    };
    let natural = args.iter().all(|arg| arg.shape.bounds.is_some_and(|(min, _)| min >= 0));
    let quotient =
        || if natural { dividend.unsigned_quotient(divisor) } else { dividend.quotient(divisor) };
    let result = match operation {
        Operation::Quotient => quotient(),
        Operation::Remainder if natural => dividend.unsigned_remainder(divisor),
        Operation::Remainder => dividend.remainder(divisor),
        _ => {
            let (whole, away_from_zero) = (quotient(), (dividend ^ divisor).shift_signed(63) | 1);
            let left_over = (dividend - whole * divisor).abs();
            whole + left_over.below(divisor.abs() - left_over).select::<Word>(0, away_from_zero)
        }
    };
    Inline { data: Data::Word(result), fails }
}

fn is_outside<'b>(data: Data<'b>, (min, max): Bounds) -> Option<Val<'b, Bool>> {
    fn test<'b, T: Int, C: Operand<'b, T>>(value: Val<'b, T>, min: C, max: C) -> Val<'b, Bool> {
        value.lt(min) | !value.le(max)
    }
    match data {
        Data::Wide(wide) => Some(test::<Wide, _>(wide, min, max)),
        Data::Word(word) if min > i64::MIN.into() => {
            Some(test::<Word, _>(word, min as i64, max as i64))
        }
        _ => None,
    }
}

fn floats<'b>(call: &Expr, operation: &Operation, args: &[SqlValue<'b>]) -> Option<Inline<'b>> {
    let from = call.args().first()?.data_type();
    let (left, right) = (|| args[0].float(), || args[1].float());
    let (result, fails) = match operation {
        Operation::Cast if from.is_floating() => (left(), None),
        Operation::Cast if from.is_numeric() => return integer_to_float(call, &args[0]),
        _ if !call.args().iter().all(|arg| arg.data_type().is_floating()) => return None,
        Operation::Add => (left() + right(), None),
        Operation::Subtract => (left() - right(), None),
        Operation::Multiply => (left() * right(), None),
        Operation::Negate => (left().negate_float(), None),
        Operation::Abs => (left().abs_float(), None),
        Operation::Divide => (left().divide(right()), Some((right().to_bits() << 1).eq(0))),
        _ => return None,
    };
    // One operation on doubles, rounded, gives what it would on floats.
    let single = *call.data_type() == DataType::Float;
    Some(Inline {
        data: Data::Float(if single { result.round_to_single() } else { result }),
        fails,
    })
}

/// An exact integer divided by an exact power of ten is rounded once, and so rightly.
fn integer_to_float<'b>(call: &Expr, value: &SqlValue<'b>) -> Option<Inline<'b>> {
    let scale =
        if let DataType::Decimal(decimal) = call.args()[0].data_type() { decimal.scale } else { 0 };
    let single = *call.data_type() == DataType::Float;
    if scale > if single { 0 } else { 22 } {
        return None;
    }
    let (min, max) = value.shape.bounds?;
    let rounds_once = scale == 0 && !single && value.shape.layout <= Layout::I64;
    let exact = -EXACT_DOUBLES <= min && max <= EXACT_DOUBLES;
    let fails =
        is_outside(value.data, (-EXACT_DOUBLES, EXACT_DOUBLES)).filter(|_| !rounds_once && !exact);
    let whole = value.word().to_float();
    let result = match scale {
        0 if single => whole.round_to_single(),
        0 => whole,
        _ => whole.divide(10_i128.pow(scale.into()) as f64),
    };
    Some(Inline { data: Data::Float(result), fails })
}
