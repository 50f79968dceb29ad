//! One SELECT, from its hints to its QUALIFY.

use super::Parser;
use crate::syntax::{Expression, GroupBy, Hint, Identifier, Over, Query, QueryKind, Select};
use crate::types::{Error, Result, error};

/// Grouping sets, each as positions among the keys.
type Sets = Vec<Vec<usize>>;

const MAX_GROUPING_SETS: usize = 1 << 16;

impl Parser<'_> {
    /// Reads its own FROM, unless an `input` came before it.
    pub(super) fn select(&mut self, input: Option<Query>) -> Result<Query> {
        let start = self.at;
        self.expect("SELECT")?;
        if self.sees("TRANSFORM (") && self.after_group(self.at + 1).is_any(&["USING", "ROW"]) {
            return Err(self.unsupported("SELECT TRANSFORM"));
        }
        let hints = self.hints()?;
        let quantified = !self.ahead(1).is_any(&[",", "FROM"]);
        let distinct =
            quantified && self.choose(&[("DISTINCT", true), ("ALL", false)]) == Some(true);
        let items = self.list(Self::named_expression)?;
        let mut input = match input {
            Some(input) => input,
            None if self.eat("FROM") => self.relations()?,
            None => Query::new(QueryKind::OneRow, []),
        };
        input = self.lateral_views(input)?;
        if !hints.is_empty() {
            input = input.then(QueryKind::Hints(hints));
        }
        if let Some(predicate) = self.after("WHERE", Self::expression)? {
            input = input.then(QueryKind::Filter(predicate));
        }
        let select = Select {
            distinct,
            items,
            group_by: self.after("GROUP BY", |parser| parser.group_by(Self::expression))?,
            having: self.after("HAVING", Self::expression)?,
            windows: self.window_clause()?,
            qualify: self.after("QUALIFY", Self::expression)?,
            ..Select::default()
        };
        self.query_from(start, input.select(select))
    }

    fn hints(&mut self) -> Result<Vec<Hint>> {
        let mut hints = Vec::new();
        while self.eat("/*+") {
            while !self.eat("*/") {
                let name = self.identifier()?.to_uppercase();
                let bare = self.eat("( )") || !self.sees("(");
                let args = if bare { Vec::new() } else { self.tuple(Self::expression)? };
                hints.push(Hint { name, args });
                self.eat(",");
            }
        }
        Ok(hints)
    }

    pub(super) fn window_clause(&mut self) -> Result<Vec<(Identifier, Over)>> {
        self.list_after("WINDOW", |parser| {
            let name = parser.identifier()?;
            parser.expect("AS")?;
            Ok((name, parser.over()?))
        })
    }

    pub(super) fn group_by(&mut self, key: fn(&mut Self) -> Result<Expression>) -> Result<GroupBy> {
        let (mut keys, mut sets, mut plain) = (Vec::new(), vec![Vec::new()], true);
        self.list(|parser| {
            let element = parser.grouping_analytics(&mut keys)?;
            plain &= element.is_none();
            match element {
                Some(element) if sets.len() * element.len() > MAX_GROUPING_SETS => {
                    return Err(parser.too_many_sets());
                }
                Some(element) => sets = GroupBy::product(&sets, &element),
                None => {
                    sets.iter_mut().for_each(|set| set.push(keys.len()));
                    keys.push(key(parser)?);
                }
            }
            Ok(())
        })?;
        if !plain {
            return Ok(GroupBy { keys, sets: Some(sets) });
        }
        let singles: Sets = (0..keys.len()).map(|key| vec![key]).collect();
        let sets = if self.eat("WITH ROLLUP") {
            Some(GroupBy::rollup(&singles))
        } else if self.eat("WITH CUBE") {
            Some(self.cube(&singles)?)
        } else if self.sees("GROUPING SETS") {
            self.grouping_analytics(&mut keys)?
        } else {
            None
        };
        Ok(GroupBy { keys, sets })
    }

    /// ROLLUP, CUBE or GROUPING SETS, if one comes next. Adds the expressions in it to `keys`.
    fn grouping_analytics(&mut self, keys: &mut Vec<Expression>) -> Result<Option<Sets>> {
        if self.eat("GROUPING SETS") {
            let elements = self.tuple(|parser| {
                match parser.nested(|parser| parser.grouping_analytics(keys))? {
                    Some(sets) => Ok(sets),
                    None => Ok(vec![parser.grouping_set(keys)?]),
                }
            })?;
            return Ok(Some(elements.concat()));
        }
        if !self.sees("ROLLUP (") && !self.sees("CUBE (") {
            return Ok(None);
        }
        let rollup = self.advance().is("ROLLUP");
        let groups = self.tuple(|parser| parser.grouping_set(keys))?;
        if groups.iter().any(Vec::is_empty) {
            let error = error!(PARSE_SYNTAX_ERROR, "ROLLUP and CUBE cannot hold an empty set.");
            return Err(error.at(self.peek().span));
        }
        Ok(Some(if rollup { GroupBy::rollup(&groups) } else { self.cube(&groups)? }))
    }

    fn grouping_set(&mut self, keys: &mut Vec<Expression>) -> Result<Vec<usize>> {
        let first = keys.len();
        let listed = self.sees("(") && self.after_group(self.at).is_any(&[",", ")"]);
        if !listed || self.sees_subquery() {
            keys.push(self.expression()?);
        } else if !self.eat("( )") {
            keys.extend(self.tuple(Self::expression)?);
        }
        Ok((first..keys.len()).collect())
    }

    fn cube(&self, groups: &[Vec<usize>]) -> Result<Sets> {
        if groups.len() > MAX_GROUPING_SETS.ilog2() as usize {
            return Err(self.too_many_sets());
        }
        Ok(GroupBy::cube(groups))
    }

    fn too_many_sets(&self) -> Error {
        error!(FAILED_TO_PARSE_TOO_COMPLEX, "There are over {MAX_GROUPING_SETS} grouping sets.")
            .at(self.peek().span)
    }
}
