//! The FROM clause.

use super::{CLAUSE_WORDS, Parser};
use crate::syntax::{
    Expression, ExpressionKind, Join, JoinConstraint, JoinType, LateralView, Pivot, Query,
    QueryKind, Sample, Unpivot,
};
use crate::types::{Result, error};

const JOIN_TYPES: [(&str, JoinType); 13] = [
    ("JOIN", JoinType::Inner),
    ("INNER JOIN", JoinType::Inner),
    ("CROSS JOIN", JoinType::Inner),
    ("LEFT JOIN", JoinType::LeftOuter),
    ("LEFT OUTER JOIN", JoinType::LeftOuter),
    ("RIGHT JOIN", JoinType::RightOuter),
    ("RIGHT OUTER JOIN", JoinType::RightOuter),
    ("FULL JOIN", JoinType::FullOuter),
    ("FULL OUTER JOIN", JoinType::FullOuter),
    ("SEMI JOIN", JoinType::LeftSemi),
    ("LEFT SEMI JOIN", JoinType::LeftSemi),
    ("ANTI JOIN", JoinType::LeftAnti),
    ("LEFT ANTI JOIN", JoinType::LeftAnti),
];

/// Words that never alias a table.
const JOIN_WORDS: [&str; 11] =
    ["JOIN", "INNER", "CROSS", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI", "NATURAL", "ON", "USING"];

impl Parser<'_> {
    /// All that follows FROM. A comma is a cross join, and binds no looser than the other joins.
    pub(super) fn relations(&mut self) -> Result<Query> {
        let start = self.at;
        self.eat("LATERAL");
        let mut query = self.relation()?;
        loop {
            let longer = if self.eat(",") {
                let lateral = self.eat("LATERAL");
                let join =
                    Join { kind: JoinType::Inner, lateral, constraint: JoinConstraint::None };
                Query::new(QueryKind::Join(join), [query, self.relation()?])
            } else if let Some(longer) = self.join_or_pivot(&query)? {
                longer
            } else if self.sees("LATERAL VIEW") {
                self.lateral_views(query)?
            } else {
                return Ok(query);
            };
            query = self.query_from(start, longer)?;
        }
    }

    /// A join, PIVOT or UNPIVOT of `input`, if one comes next.
    pub(super) fn join_or_pivot(&mut self, input: &Query) -> Result<Option<Query>> {
        if !self.sees_pivot() {
            return self.join(input);
        }
        let kind = if self.advance().is("PIVOT") {
            QueryKind::Pivot(self.parenthesized(Self::pivot)?)
        } else {
            QueryKind::Unpivot(self.unpivot()?)
        };
        self.aliased(input.clone().then(kind)).map(Some)
    }

    pub(super) fn sees_pivot(&self) -> bool {
        ["PIVOT (", "UNPIVOT (", "UNPIVOT INCLUDE", "UNPIVOT EXCLUDE"].iter().any(|p| self.sees(p))
    }

    fn join(&mut self, left: &Query) -> Result<Option<Query>> {
        let start = self.at;
        let natural = self.eat("NATURAL");
        let cross = self.sees("CROSS");
        let Some(kind) = self.choose(&JOIN_TYPES) else {
            return if natural { Err(self.expected("`JOIN`")) } else { Ok(None) };
        };
        let lateral = self.eat("LATERAL");
        let right = self.relation()?;
        let constraint = if natural {
            JoinConstraint::Natural
        } else if self.eat("USING") {
            JoinConstraint::Using(self.tuple(Self::label)?)
        } else {
            self.after("ON", Self::expression)?.map_or(JoinConstraint::None, JoinConstraint::On)
        };
        let error = match (&constraint, kind) {
            (JoinConstraint::Natural, _) if lateral || cross => {
                error!(INCOMPATIBLE_JOIN_TYPES, "A NATURAL join cannot be LATERAL or CROSS.")
            }
            (JoinConstraint::Using(_), _) if lateral => {
                error!(UNSUPPORTED_FEATURE.LATERAL_JOIN_USING, "A LATERAL join cannot have USING.")
            }
            (_, kind) if lateral && !matches!(kind, JoinType::Inner | JoinType::LeftOuter) => {
                error!(INVALID_LATERAL_JOIN_TYPE, "A LATERAL join is INNER, CROSS or LEFT OUTER.")
            }
            _ => {
                let join = QueryKind::Join(Join { kind, lateral, constraint });
                return Ok(Some(Query::new(join, [left.clone(), right])));
            }
        };
        Err(error.at(self.span_from(start)))
    }

    /// One operand of a join.
    fn relation(&mut self) -> Result<Query> {
        let start = self.at;
        if self.sees("VALUES") {
            return self.values();
        }
        let subquery = self.sees_subquery();
        let query = if subquery {
            self.parenthesized(Self::query)?
        } else if self.sees("(") {
            self.parenthesized(|parser| parser.nested(Self::relations))?
        } else {
            let name = self.outside_expression(Self::name)?;
            if self.sees("(") {
                let call = self.call(name)?;
                let call = self.expression_from(start, call)?;
                self.query_from(start, Query::new(QueryKind::Function(call), []))?
            } else {
                Query::table(name)
            }
        };
        if ["VERSION AS OF", "TIMESTAMP AS OF", "FOR"].iter().any(|phrase| self.sees(phrase)) {
            return Err(self.unsupported("Time travel"));
        }
        let query = if self.eat("TABLESAMPLE") { query.then(self.sample()?) } else { query };
        let alias = self.table_alias()?;
        let anonymous = subquery.then_some(QueryKind::Alias { name: None, columns: Vec::new() });
        self.query_from(start, alias.or(anonymous).into_iter().fold(query, Query::then))
    }

    /// A query under the alias that follows, if one does.
    pub(super) fn aliased(&mut self, query: Query) -> Result<Query> {
        let start = self.at;
        match self.table_alias()? {
            Some(alias) => self.query_from(start, query.then(alias)),
            None => Ok(query),
        }
    }

    fn table_alias(&mut self) -> Result<Option<QueryKind>> {
        if !self.eat("AS") && !self.sees_table_alias() {
            return Ok(None);
        }
        Ok(Some(QueryKind::Alias { name: Some(self.label()?), columns: self.column_names()? }))
    }

    fn sees_table_alias(&self) -> bool {
        let token = self.peek();
        let keyword = token.is_any(CLAUSE_WORDS) || token.is_any(&JOIN_WORDS) || self.sees_pivot();
        token.is_identifier() && !keyword
    }

    pub(super) fn sample(&mut self) -> Result<QueryKind> {
        let start = self.at;
        self.expect("(")?;
        let fraction = if self.eat("BUCKET") {
            let numerator: f64 = self.plain_number()?;
            self.expect("OUT OF")?;
            numerator / self.plain_number::<f64>()?
        } else if self.ahead(1).is("PERCENT") {
            let percent: f64 = self.plain_number()?;
            self.advance();
            percent / 100.0
        } else {
            let limit = Some(self.expression()?);
            self.expect("ROWS )")?;
            return Ok(QueryKind::Limit { limit, offset: None });
        };
        self.expect(")")?;
        if !(0.0..=1.0).contains(&fraction) {
            let error = error!(PARSE_SYNTAX_ERROR, "A sample is between 0 and 100 percent.");
            return Err(error.at(self.span_from(start)));
        }
        let seed = self.after("REPEATABLE", |parser| parser.parenthesized(Self::plain_number))?;
        Ok(QueryKind::Sample(Sample { fraction, seed }))
    }

    pub(super) fn lateral_views(&mut self, mut input: Query) -> Result<Query> {
        while self.eat("LATERAL VIEW") {
            let outer = self.eat("OUTER");
            let start = self.at;
            let name = self.name()?;
            let call = self.call(name)?;
            let generator = self.expression_from(start, call)?;
            let alias = self.identifier()?;
            let named = self.eat("AS") || self.sees_table_alias();
            let columns = if named { self.list(Self::identifier)? } else { Vec::new() };
            let view = QueryKind::LateralView(LateralView { generator, outer, alias, columns });
            input = self.query_from(start, input.then(view))?;
        }
        Ok(input)
    }

    fn pivot(&mut self) -> Result<Pivot> {
        let aggregates = self.list(Self::named_expression)?;
        self.expect("FOR")?;
        let mut columns = self.one_or_tuple(|parser| Ok(Expression::column(parser.name()?)))?;
        let column = match columns.len() {
            1 => columns.remove(0),
            _ => Expression::new(ExpressionKind::Row, columns),
        };
        self.expect("IN")?;
        Ok(Pivot { aggregates, column, values: self.tuple(Self::named_expression)? })
    }

    fn unpivot(&mut self) -> Result<Unpivot> {
        let nulls = self.choose(&[("INCLUDE NULLS", true), ("EXCLUDE NULLS", false)]);
        self.parenthesized(|parser| {
            let values = parser.one_or_tuple(Self::identifier)?;
            parser.expect("FOR")?;
            let label = parser.identifier()?;
            parser.expect("IN")?;
            let sets = parser.tuple(|parser| {
                let columns = parser.one_or_tuple(Self::name)?;
                let aliased = parser.eat("AS") || parser.peek().is_identifier();
                Ok((columns, aliased.then(|| parser.identifier()).transpose()?))
            })?;
            Ok(Unpivot { include_nulls: nulls == Some(true), values, label, sets })
        })
    }
}
