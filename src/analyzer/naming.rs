//! The names that Spark gives to columns without an alias.

use itertools::Itertools;

use super::Analyzer;
use super::window::{default_frame, needs_window};
use crate::expr::{Column, Expr};
use crate::functions;
use crate::syntax::{
    Bound, Call, Expression, ExpressionKind, FrameSpec, FrameUnit, Identifier, Over,
};
use crate::types::{DataType, Result, Value};

/// Functions that are casts, and as such leave no trace in a name.
const CASTS: [&str; 12] = [
    "boolean",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "float",
    "double",
    "decimal",
    "date",
    "timestamp",
    "binary",
    "string",
];

const LAMBDA_PARAMETER: &str = "namedlambdavariable()";

/// The name of an alias, or the last part of a reference.
pub(super) fn given_name(expression: &Expression) -> Option<Identifier> {
    match expression.kind() {
        ExpressionKind::Alias(names) => names.first().cloned(),
        ExpressionKind::Column(name) => Some(name.last().clone()),
        ExpressionKind::Field(name) => Some(name.clone()),
        _ => None,
    }
}

impl Analyzer<'_> {
    /// The name of an item that has been bound without error.
    pub(super) fn name(&mut self, expression: &Expression) -> Identifier {
        let mut inner = expression;
        while is_cast(inner) {
            inner = &inner.args()[0];
        }
        match (inner.as_name(), given_name(inner)) {
            (Some(name), Some(given)) => match self.reference(name) {
                Ok(function) if function.name.ends_with("()") && &*given != "grouping__id" => {
                    function.name
                }
                _ => given,
            },
            (_, given) => given.unwrap_or_else(|| self.spell(expression).into()),
        }
    }

    fn spell(&mut self, expression: &Expression) -> String {
        let special = self.spell_resolved(expression).ok().flatten();
        special.unwrap_or_else(|| expression.spell(&mut |inner| self.spell(inner)))
    }

    /// The forms whose spelling depends on what they stand for.
    fn spell_resolved(&mut self, expression: &Expression) -> Result<Option<String>> {
        let args = expression.args();
        Ok(Some(match expression.kind() {
            ExpressionKind::Column(name) if self.block().lambda_parameter(name).is_some() => {
                [LAMBDA_PARAMETER].into_iter().chain(name.parts[1..].iter().map(|f| &**f)).join(".")
            }
            ExpressionKind::Column(name) => self.reference(name)?.name.to_string(),
            ExpressionKind::Star(star) => self.star(star)?.iter().map(|item| &item.name).join(", "),
            ExpressionKind::Typed(..) | ExpressionKind::Interval(_) => {
                let literal = self.expression(expression)?;
                self.spell_literal(&literal)?
            }
            ExpressionKind::NamedArgument(_) => self.spell(&args[0]),
            ExpressionKind::Row => {
                let field = |(at, member): (usize, &Expression)| {
                    let name =
                        given_name(member).unwrap_or_else(|| format!("col{}", at + 1).into());
                    format!("{name}, {}", self.spell(member.unaliased().0))
                };
                format!("named_struct({})", args.iter().enumerate().map(field).join(", "))
            }
            ExpressionKind::Subquery(_) => {
                format!("scalarsubquery({})", self.correlation(expression))
            }
            ExpressionKind::Exists(_) => format!("exists({})", self.correlation(expression)),
            ExpressionKind::InQuery(_) => {
                let values = match args {
                    [value] => self.spell(value),
                    _ => self.spell(&Expression::new(ExpressionKind::Row, args.to_vec())),
                };
                format!("({values} IN (listquery({})))", self.correlation(expression))
            }
            ExpressionKind::Lambda(names) => self.spell_lambda(names, &args[0]),
            ExpressionKind::Call(_) if is_cast(expression) => self.spell(&args[0]),
            ExpressionKind::Call(call) => {
                self.completed(call, args)?.spell(&mut |inner| self.spell(inner))
            }
            _ => return Ok(None),
        }))
    }

    /// The outer columns that a subquery reads.
    fn correlation(&self, subquery: &Expression) -> String {
        let block = self.block();
        let bound = block.steps.subqueries().find(|bound| bound.identity.form == *subquery.kind());
        let read = |column: &&Column| {
            bound.is_some_and(|bound| bound.plan.free_columns().contains(&column.id))
        };
        block.scope.columns().filter(read).map(|column| &column.name).join(", ")
    }

    fn spell_lambda(&mut self, names: &[Identifier], body: &Expression) -> String {
        let outside = self.block().lambda_parameters.len();
        let parameters = names.iter().map(|name| Column::new(name.clone(), DataType::Null));
        self.block_mut().lambda_parameters.extend(parameters);
        let body = self.spell(body);
        self.block_mut().lambda_parameters.truncate(outside);
        format!("lambdafunction({body}, {})", names.iter().map(|_| LAMBDA_PARAMETER).join(", "))
    }

    fn spell_literal(&self, literal: &Expr) -> Result<String> {
        let text = self.text_of(literal)?;
        Ok(match literal.data_type() {
            DataType::YearMonth(..) | DataType::DayTime(..) => text,
            other => format!("{} '{text}'", other.to_string().to_uppercase()),
        })
    }

    /// A constant as `CAST(constant AS STRING)` gives it.
    pub(super) fn text_of(&self, constant: &Expr) -> Result<String> {
        let text = self.fold(constant, &DataType::String)?;
        Ok(text.as_ref().and_then(Value::as_str).unwrap_or("null").to_owned())
    }

    /// A call with all that was left to defaults written out.
    fn completed(&self, call: &Call, args: &[Expression]) -> Result<Expression> {
        let one = || Expression::literal(Value::Int(1), DataType::Int);
        let (mut call, mut args) = (call.clone(), args.to_vec());
        match (call.name.as_str(), args.first().map(Expression::kind)) {
            ("count", Some(ExpressionKind::Star(_))) if !call.distinct => args = vec![one()],
            ("rank" | "dense_rank" | "percent_rank", _) => args.clear(),
            ("lag" | "lead", _) => {
                args.extend([one(), Expression::null()].into_iter().skip(args.len() - 1))
            }
            (name, _) => {
                let omitted =
                    functions::parameters(name).unwrap_or_default().iter().skip(args.len());
                let defaults = omitted.map_while(|parameter| parameter.default.as_ref()).map_while(
                    |default| {
                        Some(Expression::literal(
                            default.as_literal()?.clone(),
                            default.data_type().clone(),
                        ))
                    },
                );
                args.extend(defaults);
            }
        }
        if let Some(over) = &call.over {
            let mut spec = self.window_spec(over)?;
            let rows = |start, end| FrameSpec { unit: FrameUnit::Rows, start, end };
            let frame = spec.frame.take().unwrap_or_else(|| match call.name.as_str() {
                name @ ("lag" | "lead") => {
                    let sign = if name == "lag" { "-" } else { "" };
                    let offset =
                        Bound::Following(Expression::string(&format!("{sign}{}", args[1])));
                    rows(offset.clone(), offset)
                }
                name if needs_window(name) && !matches!(name, "cume_dist" | "nth_value") => {
                    rows(Bound::UnboundedPreceding, Bound::CurrentRow)
                }
                _ => default_frame(&spec),
            });
            spec.frame = Some(frame);
            call.over = Some(Over::Spec(spec));
        }
        Ok(Expression::new(ExpressionKind::Call(Box::new(call)), args))
    }
}

fn is_cast(expression: &Expression) -> bool {
    match expression.kind() {
        ExpressionKind::Cast(_) | ExpressionKind::TryCast(_) => true,
        ExpressionKind::Call(call) => CASTS.contains(&&*call.name) && expression.args().len() == 1,
        _ => false,
    }
}
