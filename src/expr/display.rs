//! Expressions as Spark's plans print them.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use wholestage_runtime::kernels::print::Printer;

use super::AggregateCall;
use super::{Column, Comparison, Expr, ExprKind, Function, Named, Operation, SortKey};
use crate::tree::with_stack;
use crate::types::{DataType, Value};

impl Display for Column {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let suffix = if self.data_type == DataType::Long { "L" } else { "" };
        write!(f, "{}#{}{suffix}", self.name, self.id.0)
    }
}

impl Display for Named {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.is_passthrough() {
            true => self.column.fmt(f),
            false => write!(f, "{} AS {}", self.expr, self.column),
        }
    }
}

impl Display for SortKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let direction = if self.direction.descending { "DESC" } else { "ASC" };
        let nulls = if self.direction.nulls_first { "FIRST" } else { "LAST" };
        write!(f, "{} {direction} NULLS {nulls}", self.expr)
    }
}

impl Display for AggregateCall {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let distinct = if self.distinct { "distinct " } else { "" };
        let args = if self.args.is_empty() { "1".into() } else { self.args.iter().join(", ") };
        write!(f, "{}({distinct}{args})", self.function.name)?;
        self.filter.iter().try_for_each(|filter| write!(f, " FILTER (WHERE {filter})"))
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        with_stack(|| write_expr(self, f))
    }
}

fn write_expr(expr: &Expr, f: &mut Formatter<'_>) -> fmt::Result {
    let args = expr.args();
    let list = || args.iter().format(", ");
    match expr.kind() {
        ExprKind::Column(column) => column.fmt(f),
        ExprKind::Literal(value) => f.write_str(&literal(value, expr.data_type())),
        ExprKind::Parameter(number) => write!(f, "?{number}"),
        ExprKind::Compare(Comparison::NotEqual) => write!(f, "NOT ({} = {})", args[0], args[1]),
        ExprKind::Compare(comparison) => write_infix(symbol(*comparison), args, f),
        ExprKind::NotDistinct => write_infix("<=>", args, f),
        ExprKind::And => write_infix("AND", args, f),
        ExprKind::Or => write_infix("OR", args, f),
        _ if let Some(value) = expr.as_not_null() => write!(f, "isnotnull({value})"),
        ExprKind::Not => write!(f, "NOT {}", args[0]),
        ExprKind::IsNull => write!(f, "isnull({})", args[0]),
        ExprKind::In(values) => {
            let values = values.iter().map(|value| literal(value, args[0].data_type()));
            write!(f, "{} IN ({})", args[0], values.format(","))
        }
        ExprKind::Case => write_case(args, f),
        ExprKind::Coalesce => write!(f, "coalesce({})", list()),
        ExprKind::Lookup(_) => write!(f, "lookup({})", list()),
        ExprKind::Call(function) => write_call(function, expr, f),
    }
}

fn symbol(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "=",
        Comparison::NotEqual => "!=",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
    }
}

fn literal(value: &Value, data_type: &DataType) -> String {
    match (value, data_type) {
        (Value::Bytes(bytes), DataType::Binary) => format!("0x{:02X}", bytes.iter().format("")),
        _ => Printer::UTC.text(value.as_ref(), data_type),
    }
}

/// A flat list prints as pairs nested to the left.
fn write_infix(operator: &str, args: &[Expr], f: &mut Formatter<'_>) -> fmt::Result {
    write!(f, "{}{}", "(".repeat(args.len() - 1), args[0])?;
    args[1..].iter().try_for_each(|arg| write!(f, " {operator} {arg})"))
}

fn write_case(args: &[Expr], f: &mut Formatter<'_>) -> fmt::Result {
    f.write_str("CASE")?;
    for arm in args.chunks(2) {
        match arm {
            [when, then] => write!(f, " WHEN {when} THEN {then}")?,
            [otherwise, ..] if otherwise.as_literal() != Some(&Value::Null) => {
                write!(f, " ELSE {otherwise}")?;
            }
            _ => {}
        }
    }
    f.write_str(" END")
}

fn write_call(function: &Function, call: &Expr, f: &mut Formatter<'_>) -> fmt::Result {
    let name = &*function.name;
    let is_operator = name == "div" || !name.starts_with(char::is_alphabetic);
    match (&function.operation, call.args()) {
        (Operation::Negate, [arg]) => write!(f, "-{arg}"),
        (_, [arg]) if name.ends_with("cast") => write!(f, "{name}({arg} as {})", call.data_type()),
        (_, [text, pattern, ..]) if name == "like" => write!(f, "{text} LIKE {pattern}"),
        (_, [arg]) if is_operator => write!(f, "{name}{arg}"),
        (_, args) if is_operator => write_infix(name, args, f),
        (_, args) => write!(f, "{name}({})", args.iter().format(", ")),
    }
}
