//! Function calls, the ones with a grammar of their own, and windows.

use super::Parser;
use crate::syntax::{
    Bound, Call, Expression, ExpressionKind, FrameSpec, FrameUnit, Name, Over, WindowSpec,
};
use crate::types::{Result, error};

const TIMESTAMP_UNITS: [&str; 11] = [
    "YEAR",
    "QUARTER",
    "MONTH",
    "WEEK",
    "DAY",
    "DAYOFYEAR",
    "HOUR",
    "MINUTE",
    "SECOND",
    "MILLISECOND",
    "MICROSECOND",
];

impl Parser<'_> {
    /// A call, from its `(` on.
    pub(super) fn call(&mut self, name: Name) -> Result<Expression> {
        let name = name.parts.join(".").to_lowercase();
        if let Some(special) = self.special_call(&name)? {
            return Ok(special);
        }
        let mut call = Call { name, ..Call::default() };
        self.expect("(")?;
        if !self.ahead(1).is_any(&[")", ","]) {
            call.distinct = self.choose(&[("DISTINCT", true), ("ALL", false)]) == Some(true);
        }
        let args = match call.name.as_str() {
            _ if self.sees(")") => Vec::new(),
            "struct" => self.list(Self::named_expression)?,
            _ => self.list(Self::argument)?,
        };
        call.ignore_nulls = self.ignores_nulls();
        self.expect(")")?;
        if self.eat("WITHIN GROUP ( ORDER BY") {
            call.within_group = self.list(Self::order_item)?;
            self.expect(")")?;
        }
        if self.eat("FILTER ( WHERE") {
            call.filter = Some(self.expression()?);
            self.expect(")")?;
        }
        call.ignore_nulls = self.ignores_nulls().or(call.ignore_nulls);
        call.over = self.after("OVER", Self::over)?;
        Ok(Expression::new(ExpressionKind::Call(Box::new(call)), args))
    }

    fn argument(&mut self) -> Result<Expression> {
        if self.sees("TABLE (") {
            return Err(self.unsupported("A table as an argument"));
        }
        if !self.ahead(1).is("=>") {
            return self.expression();
        }
        let start = self.at;
        let kind = ExpressionKind::NamedArgument(self.identifier()?);
        self.expect("=>")?;
        let value = self.nested(Self::argument)?;
        self.expression_from(start, Expression::new(kind, [value]))
    }

    fn ignores_nulls(&mut self) -> Option<bool> {
        self.choose(&[("IGNORE NULLS", true), ("RESPECT NULLS", false)])
    }

    /// Calls that have keywords among their arguments.
    fn special_call(&mut self, name: &str) -> Result<Option<Expression>> {
        let commas = self.own_tokens().filter(|&at| self.token(at).is(",")).count();
        let has = |word| commas == 0 && self.own_tokens().any(|at| self.token(at).is(word));
        let rule: fn(&mut Self) -> Result<Expression> = match name {
            "cast" => |parser| parser.cast(ExpressionKind::Cast),
            "try_cast" => |parser| parser.cast(ExpressionKind::TryCast),
            "extract" if has("FROM") => Self::extract,
            "position" if has("IN") => |parser| parser.keyword_call("locate", &["IN"]),
            "substring" | "substr" if has("FROM") => {
                |parser| parser.keyword_call("substring", &["FROM", "FOR"])
            }
            "overlay" if has("PLACING") => {
                |parser| parser.keyword_call("overlay", &["PLACING", "FROM", "FOR"])
            }
            "trim" if has("FROM") => Self::trim,
            "timestampadd" | "dateadd" | "date_add" if commas == 2 => {
                |parser| parser.unit_call("timestampadd")
            }
            "timestampdiff" | "timediff" | "datediff" | "date_diff" if commas == 2 => {
                |parser| parser.unit_call("timestampdiff")
            }
            _ => return Ok(None),
        };
        self.parenthesized(rule).map(Some)
    }

    /// The positions of the tokens in the parentheses that come next, but not in any within them.
    fn own_tokens(&self) -> impl Iterator<Item = usize> {
        let next =
            |&at: &usize| Some(if self.token(at).is("(") { self.closers[at] } else { at } + 1);
        std::iter::successors(Some(self.at + 1), next).take_while(|&at| at < self.closers[self.at])
    }

    fn extract(&mut self) -> Result<Expression> {
        let field =
            if self.peek().is_identifier() { self.identifier()? } else { self.string()?.into() };
        self.expect("FROM")?;
        Ok(Expression::operator("extract", [Expression::string(&field), self.expression()?]))
    }

    /// Arguments with these words between them, as far as they go.
    fn keyword_call(&mut self, name: &str, separators: &[&str]) -> Result<Expression> {
        let mut args = vec![self.nested(Self::value)?];
        for separator in separators {
            args.extend(self.after(separator, |parser| parser.nested(Self::value))?);
        }
        Ok(Expression::call(name, args))
    }

    fn trim(&mut self) -> Result<Expression> {
        let name = self.choose(&[("BOTH", "trim"), ("LEADING", "ltrim"), ("TRAILING", "rtrim")]);
        let characters = if self.sees("FROM") { None } else { Some(self.expression()?) };
        self.expect("FROM")?;
        let args = characters.into_iter().chain([self.expression()?]);
        Ok(Expression::call(name.unwrap_or("trim"), args))
    }

    /// A call whose first argument is a bare unit of time.
    fn unit_call(&mut self, name: &str) -> Result<Expression> {
        let unit = self.advance();
        if !unit.is_any(&TIMESTAMP_UNITS) {
            let units = TIMESTAMP_UNITS.join(", ");
            let error = error!(INVALID_PARAMETER_VALUE.DATETIME_UNIT, "A unit is one of {units}.");
            return Err(error.at(unit.span));
        }
        self.expect(",")?;
        let rest = self.list(Self::expression)?;
        Ok(Expression::call(name, [Expression::string(unit.text)].into_iter().chain(rest)))
    }

    pub(super) fn over(&mut self) -> Result<Over> {
        if !self.sees("(") {
            return Ok(Over::Named(self.identifier()?));
        }
        if self.ahead(1).is_identifier() && self.ahead(2).is(")") {
            return Ok(Over::Named(self.parenthesized(Self::identifier)?));
        }
        self.parenthesized(Self::window_spec).map(Over::Spec)
    }

    fn window_spec(&mut self) -> Result<WindowSpec> {
        let mut spec = WindowSpec::default();
        if self.eat_any(&["PARTITION BY", "DISTRIBUTE BY", "CLUSTER BY"]) {
            spec.partition = self.list(Self::expression)?;
        }
        if self.eat_any(&["ORDER BY", "SORT BY"]) {
            spec.order = self.list(Self::order_item)?;
        }
        if let Some(unit) = self.choose(&[("ROWS", FrameUnit::Rows), ("RANGE", FrameUnit::Range)]) {
            let between = self.eat("BETWEEN");
            let start = self.bound()?;
            let mut end = Bound::CurrentRow;
            if between {
                self.expect("AND")?;
                end = self.bound()?;
            }
            spec.frame = Some(FrameSpec { unit, start, end });
        }
        Ok(spec)
    }

    fn bound(&mut self) -> Result<Bound> {
        let fixed = [
            ("UNBOUNDED PRECEDING", Bound::UnboundedPreceding),
            ("CURRENT ROW", Bound::CurrentRow),
            ("UNBOUNDED FOLLOWING", Bound::UnboundedFollowing),
        ];
        if let Some(bound) = self.choose(&fixed) {
            return Ok(bound);
        }
        let offset = self.expression()?;
        if self.eat("PRECEDING") {
            return Ok(Bound::Preceding(offset));
        }
        self.expect("FOLLOWING")?;
        Ok(Bound::Following(offset))
    }
}
