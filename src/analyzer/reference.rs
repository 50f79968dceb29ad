//! What a name or a star in an expression stands for.

use itertools::Itertools;

use super::block::{Block, Item, Precedence};
use super::scope::{Attribute, Scope};
use super::step::{Step, Steps};
use super::{Analyzer, same_name};
use crate::expr::{Column, Expr};
use crate::functions;
use crate::syntax::{Call, Identifier, Name, Star};
use crate::types::{DataType, Result, error};

/// Functions that need no parentheses, unless a column has their name.
const BARE_FUNCTIONS: [&str; 6] =
    ["current_date", "current_timestamp", "current_user", "user", "session_user", "grouping__id"];

/// What the start of a name stands for, and the names of the fields that follow.
type Found<'n> = Option<(Item, &'n [Identifier])>;

impl From<&Attribute> for Item {
    fn from(Attribute { column, qualifier }: &Attribute) -> Item {
        Item { qualifier: qualifier.clone(), ..Item::new(column.expr(), column.name.clone()) }
    }
}

impl Block {
    /// The parameter with which a name starts.
    pub fn lambda_parameter(&self, name: &Name) -> Option<&Column> {
        self.lambda_parameters.iter().rfind(|parameter| same_name(&parameter.name, &name.parts[0]))
    }

    fn find<'n>(&mut self, name: &'n Name) -> Result<Found<'n>> {
        let (first, fields) = (&name.parts[0], &name.parts[1..]);
        if let Some(parameter) = self.lambda_parameter(name) {
            return Ok(Some((Item::new(parameter.expr(), first.clone()), fields)));
        }
        let input = self.scope.find(name).map(|found| found.map(|(a, rest)| (Item::from(a), rest)));
        let input_wins = match (&input, &self.precedence) {
            (Ok(None), _) => false,
            (_, Precedence::Input) => true,
            _ if self.in_aggregate => true,
            (Err(_), _) => false,
            (Ok(Some((item, rest))), Precedence::ItemsExcept(columns)) => {
                rest.len() < fields.len() || !item.expr.columns().is_disjoint(columns)
            }
        };
        match if input_wins { None } else { self.find_item(name)? } {
            Some(item) => Ok(Some((item, fields))),
            None => input,
        }
    }

    fn find_item(&mut self, name: &Name) -> Result<Option<Item>> {
        let lateral = matches!(self.precedence, Precedence::Input);
        let named =
            |item: &Item| (item.aliased || !lateral) && same_name(&item.name, &name.parts[0]);
        let mut candidates = self.items.iter_mut().filter(|item| named(item));
        let Some(item) = candidates.next() else { return Ok(None) };
        if candidates.any(|other| other.expr != item.expr || (other.aliased && item.aliased)) {
            return Err(match lateral {
                true => {
                    error!(AMBIGUOUS_LATERAL_COLUMN_ALIAS, "Several items have the alias {name}.")
                }
                false => error!(AMBIGUOUS_REFERENCE, "Several items are named {name}."),
            });
        }
        item.pin(&mut self.steps);
        Ok(Some(item.clone()))
    }
}

impl Item {
    /// Makes every copy of the expression give one value for a row.
    pub fn pin(&mut self, steps: &mut Steps) {
        if !self.expr.is_deterministic() {
            let named = self.expr.clone().named(self.name.clone());
            self.expr = named.column.expr();
            steps.push(Step::Define(named));
        }
    }
}

impl Analyzer<'_> {
    /// The value of a name. The item is named as written, but for the qualifier.
    pub(super) fn reference(&mut self, name: &Name) -> Result<Item> {
        self.try_reference(name)?.ok_or_else(|| self.block().scope.unresolved(name))
    }

    fn try_reference(&mut self, name: &Name) -> Result<Option<Item>> {
        let mut found = self.block_mut().find(name)?;
        if found.is_none()
            && let Some(function) = bare_function(name)
        {
            let call = Call { name: function.replace("__", "_"), ..Call::default() };
            return Ok(Some(Item::new(self.call(&call, &[])?, format!("{}()", call.name))));
        }
        for level in self.outer_levels() {
            if found.is_none() {
                found = self.blocks[level].find(name)?;
            }
        }
        let Some((item, fields)) = found else { return Ok(None) };
        let extract = |item: Item, field: &Identifier| {
            let expr = functions::extract(item.expr, Expr::string(field), self.settings)?;
            Ok(Item::new(expr, format!("{}.{field}", item.name)))
        };
        let written = name.parts[name.parts.len() - fields.len() - 1].clone();
        fields.iter().try_fold(Item { name: written, ..item }, extract).map(Some)
    }

    /// The blocks that a subquery may read, nearest first.
    pub(super) fn outer_levels(&self) -> impl Iterator<Item = usize> + use<> {
        let reach = if self.settings.nested_correlation { usize::MAX } else { 1 };
        (0..self.blocks.len() - 1).rev().take(reach)
    }

    pub(super) fn star(&mut self, star: &Star) -> Result<Vec<Item>> {
        let items = match &star.qualifier {
            None => self.block().scope.visible.iter().map(Item::from).collect(),
            Some(qualifier) => self.members(qualifier).map_err(|error| error.at(qualifier.span))?,
        };
        if star.except.is_empty() {
            return Ok(items);
        }
        // The names are resolved among the items alone, whether those are columns or fields.
        let attribute = |item: &Item| Attribute {
            column: item.expr.clone().named(item.name.clone()).column,
            qualifier: item.qualifier.clone(),
        };
        let scope = Scope { visible: items.iter().map(attribute).collect(), hidden: Vec::new() };
        let mut paths = vec![Vec::new(); items.len()];
        for name in &star.except {
            let (found, fields) = scope.find(name)?.ok_or_else(|| scope.unresolved(name))?;
            let position = scope.columns().position(|column| *column == found.column);
            paths[position.unwrap_or_default()].push(fields);
        }
        let trim = |(item, paths): (Item, Vec<_>)| {
            Ok(self.without(item.expr.clone(), &paths)?.map(|expr| Item { expr, ..item }))
        };
        items.into_iter().zip(paths).map(trim).flatten_ok().collect()
    }

    /// The columns of a table, or the fields of a struct.
    fn members(&mut self, qualifier: &Name) -> Result<Vec<Item>> {
        for level in [self.blocks.len() - 1].into_iter().chain(self.outer_levels()) {
            let columns = self.blocks[level].scope.under(qualifier);
            if !columns.is_empty() {
                return Ok(columns.iter().map(Item::from).collect());
            }
        }
        let Some(Item { expr, .. }) = self.try_reference(qualifier)? else {
            return Err(error!(
                CANNOT_RESOLVE_STAR_EXPAND,
                "No table or struct is named {qualifier}."
            ));
        };
        fields_of(&expr).ok_or_else(|| {
            error!(
                INVALID_USAGE_OF_STAR_OR_REGEX,
                "{qualifier} is {}, not a struct.",
                expr.data_type()
            )
        })
    }

    /// A value without the fields at these paths; an empty path removes it whole.
    fn without(&self, value: Expr, paths: &[&[Identifier]]) -> Result<Option<Expr>> {
        match paths {
            [] => return Ok(Some(value)),
            [[]] => return Ok(None),
            _ if paths.iter().any(|path| path.is_empty()) => {
                return Err(error!(EXCEPT_OVERLAPPING_COLUMNS, "EXCEPT names a column twice."));
            }
            _ => {}
        }
        for path in paths {
            functions::extract(value.clone(), Expr::string(&path[0]), self.settings)?;
        }
        let fields = fields_of(&value).ok_or_else(|| {
            error!(
                EXCEPT_NESTED_COLUMN_INVALID_TYPE,
                "EXCEPT can only leave out fields of structs."
            )
        })?;
        let mut kept = Vec::new();
        for Item { name, expr, .. } in fields {
            let inner =
                paths.iter().filter(|path| same_name(&path[0], &name)).map(|path| &path[1..]);
            kept.extend(self.without(expr, &inner.collect_vec())?.map(|expr| (name, expr)));
        }
        Ok(Some(functions::make_struct(kept)))
    }
}

fn bare_function(name: &Name) -> Option<&'static str> {
    let name = name.as_simple()?;
    BARE_FUNCTIONS.into_iter().find(|function| same_name(function, name))
}

/// `None` unless the value is a struct.
pub(super) fn fields_of(value: &Expr) -> Option<Vec<Item>> {
    let DataType::Struct(fields) = value.data_type() else { return None };
    let item = |at: usize| Item::new(functions::field(value.clone(), at), fields[at].name.clone());
    Some((0..fields.len()).map(item).collect())
}
