//! The operators that follow `|>`.

use super::Parser;
use super::query::{RESULT_CLAUSES, SET_OPERATORS};
use crate::syntax::{Expression, ExpressionKind, Query, QueryKind, Select, SelectMode, Star};
use crate::types::{Result, error};

impl Parser<'_> {
    pub(super) fn pipe_operator(&mut self, input: Query) -> Result<Query> {
        if self.sees("SELECT") {
            self.select(Some(input))
        } else if self.eat("EXTEND") {
            let items = self.list(Self::named_expression)?;
            let items = [Expression::star()].into_iter().chain(items).collect();
            Ok(input.select(Select { mode: SelectMode::Extend, items, ..Select::default() }))
        } else if self.eat("SET") {
            Ok(self.list(Self::assignment)?.into_iter().fold(input, Query::then))
        } else if self.eat("DROP") {
            let star = Star { qualifier: None, except: self.list(Self::name)? };
            let items = vec![Expression::new(ExpressionKind::Star(star), [])];
            Ok(input.select(Select { items, ..Select::default() }))
        } else if self.eat("AS") {
            Ok(input.then(QueryKind::Alias { name: Some(self.label()?), columns: Vec::new() }))
        } else if self.eat("WHERE") {
            self.pipe_where(input)
        } else if self.eat("AGGREGATE") {
            self.pipe_aggregate(input)
        } else if self.eat("TABLESAMPLE") {
            Ok(input.then(self.sample()?))
        } else if let Some((operator, all)) = self.set_operator(&SET_OPERATORS) {
            Ok(Query::new(QueryKind::Set { operator, all }, [input, self.query_primary()?]))
        } else if self.peek().is_any(&RESULT_CLAUSES) {
            self.pipe_result_clause(input)
        } else {
            self.pipe_join_or_pivot(&input)
        }
    }

    fn assignment(&mut self) -> Result<QueryKind> {
        let column = self.name()?;
        self.expect("=")?;
        Ok(QueryKind::Replace { column, value: self.expression()? })
    }

    fn pipe_where(&mut self, input: Query) -> Result<Query> {
        let predicate = self.expression()?;
        if self.sees("WINDOW") {
            let error = error!(
                NOT_ALLOWED_IN_PIPE_OPERATOR_WHERE.WINDOW_CLAUSE,
                "`|> WHERE` takes no WINDOW clause."
            );
            return Err(error.at(self.peek().span));
        }
        Ok(input.then(QueryKind::Filter(predicate)))
    }

    fn pipe_aggregate(&mut self, input: Query) -> Result<Query> {
        let keys_only = self.sees("GROUP BY");
        let items = if keys_only { Vec::new() } else { self.list(Self::named_expression)? };
        let group_by = self.after("GROUP BY", |parser| parser.group_by(Self::named_expression))?;
        Ok(input.select(Select {
            mode: SelectMode::Aggregate,
            items,
            group_by,
            ..Select::default()
        }))
    }

    fn pipe_result_clause(&mut self, input: Query) -> Result<Query> {
        let start = self.at;
        let query = self.result_clauses(input)?;
        match (query.kind(), query.inputs()[0].kind()) {
            (QueryKind::Limit { .. }, QueryKind::Sort { .. }) if !self.token(start).is("LIMIT") => {
                let error = error!(
                    MULTIPLE_QUERY_RESULT_CLAUSES_WITH_PIPE_OPERATORS,
                    "Ordering and limiting are two pipe operators: put `|>` between them."
                );
                Err(error.at(self.span_from(start)))
            }
            _ => Ok(query),
        }
    }

    fn pipe_join_or_pivot(&mut self, input: &Query) -> Result<Query> {
        let (first, pivots) = (self.peek(), self.sees_pivot());
        let query = self.join_or_pivot(input)?.ok_or_else(|| self.expected("a pipe operator"))?;
        if pivots && self.sees_pivot() && !self.sees(first.text) {
            let error = error!(
                NOT_ALLOWED_IN_FROM.UNPIVOT_WITH_PIVOT,
                "PIVOT and UNPIVOT need `|>` between."
            );
            return Err(error.at(self.peek().span));
        }
        Ok(query)
    }
}
