//! The expression tree.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use wholestage_runtime::batch::{Shape, Vector};
use wholestage_runtime::interrupt;

use super::{Column, ColumnId, ColumnSet, Comparison, Direction, Function};
use crate::tree::{drop_deep, with_stack};
use crate::types::{DataType, Span, Value};

/// An immutable handle. Equality is structural, and ignores spans.
#[derive(Clone, Debug)]
pub struct Expr(Arc<Node>);

#[derive(Clone, Debug)]
struct Node {
    kind: ExprKind,
    args: Box<[Expr]>,
    data_type: DataType,
    span: Option<Span>,
    hash: u64,
    size: u32,
    depth: u32,
    may_fail: bool,
    deterministic: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    Column(Column),
    Literal(Value),
    /// The parameter with this number, never NULL. A literal takes its place before the plan runs.
    Parameter(usize),
    /// Two arguments of one type, never a nested one.
    Compare(Comparison),
    /// `<=>`, with arguments as for `Compare`.
    NotDistinct,
    /// Any number of arguments. Each runs only on the rows that those before it left open.
    And,
    Or,
    Not,
    IsNull,
    /// Whether the one argument is among these values of its type, none of them NULL.
    In(Arc<[Value]>),
    /// `when, then, when, then, ..., else`. Only what a row needs runs on it.
    Case,
    Coalesce,
    Call(Arc<Function>),
    /// Entry `argument - base` of a table, or NULL for NULL; a coded argument counts as its code.
    /// Specialization makes it, after planning, in place of what the table tabulates.
    Lookup(Lookup),
}

#[derive(Clone, Debug)]
pub struct Lookup {
    pub base: i64,
    pub table: Arc<Vector>,
    /// Of the table.
    pub shape: Shape,
}

/// An expression and the column that holds its value. A column that passes through keeps its id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Named {
    pub column: Column,
    pub expr: Expr,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    pub expr: Expr,
    pub direction: Direction,
}

impl Expr {
    pub fn new(kind: ExprKind, args: impl IntoIterator<Item = Expr>, data_type: DataType) -> Expr {
        let args: Box<[Expr]> = args.into_iter().collect();
        let function = if let ExprKind::Call(function) = &kind { Some(function) } else { None };
        Expr(Arc::new(Node {
            hash: foldhash::fast::FixedState::default().hash_one((&kind, &args)),
            size: args.iter().map(|arg| arg.0.size).fold(1, u32::saturating_add),
            depth: 1 + args.iter().map(|arg| arg.0.depth).max().unwrap_or(0),
            may_fail: function.is_some_and(|f| f.kernel.may_fail())
                || args.iter().any(Expr::may_fail),
            deterministic: function.is_none_or(|f| f.deterministic)
                && args.iter().all(Expr::is_deterministic),
            span: None,
            kind,
            args,
            data_type,
        }))
    }

    pub fn literal(value: Value, data_type: DataType) -> Expr {
        Expr::new(ExprKind::Literal(value), [], data_type)
    }

    pub fn null(data_type: DataType) -> Expr {
        Expr::literal(Value::Null, data_type)
    }

    pub fn boolean(value: bool) -> Expr {
        Expr::literal(Value::Int(value.into()), DataType::Boolean)
    }

    pub fn int(value: i32) -> Expr {
        Expr::literal(Value::Int(value.into()), DataType::Int)
    }

    pub fn double(value: f64) -> Expr {
        Expr::literal(Value::Float(value), DataType::Double)
    }

    pub fn string(value: &str) -> Expr {
        Expr::literal(Value::Bytes(value.as_bytes().into()), DataType::String)
    }

    pub fn long(value: i64) -> Expr {
        Expr::literal(Value::Int(value.into()), DataType::Long)
    }

    /// A flat conjunction; of nothing, TRUE.
    pub fn all(conjuncts: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::connect(ExprKind::And, true, conjuncts)
    }

    /// A flat disjunction; of nothing, FALSE.
    pub fn any(disjuncts: impl IntoIterator<Item = Expr>) -> Expr {
        Expr::connect(ExprKind::Or, false, disjuncts)
    }

    fn connect(kind: ExprKind, neutral: bool, terms: impl IntoIterator<Item = Expr>) -> Expr {
        let flat = terms.into_iter().flat_map(|term| term.terms(&kind, neutral).to_vec());
        match flat.collect::<Vec<_>>().as_slice() {
            [] => Expr::boolean(neutral),
            [only] => only.clone(),
            terms => Expr::new(kind, terms.to_vec(), DataType::Boolean),
        }
    }

    fn terms(&self, connective: &ExprKind, neutral: bool) -> &[Expr] {
        match self.kind() {
            kind if kind == connective => self.args(),
            ExprKind::Literal(Value::Int(value)) if (*value != 0) == neutral => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn conjuncts(&self) -> &[Expr] {
        self.terms(&ExprKind::And, true)
    }

    pub fn disjuncts(&self) -> &[Expr] {
        self.terms(&ExprKind::Or, false)
    }

    pub fn compare(self, comparison: Comparison, other: Expr) -> Expr {
        Expr::new(ExprKind::Compare(comparison), [self, other], DataType::Boolean)
    }

    pub fn not_distinct(self, other: Expr) -> Expr {
        Expr::new(ExprKind::NotDistinct, [self, other], DataType::Boolean)
    }

    pub fn is_null(&self) -> Expr {
        Expr::new(ExprKind::IsNull, [self.clone()], DataType::Boolean)
    }

    pub fn is_not_null(&self) -> Expr {
        !self.is_null()
    }

    pub fn if_else(self, then: Expr, otherwise: Expr) -> Expr {
        let data_type = then.data_type().clone();
        Expr::new(ExprKind::Case, [self, then, otherwise], data_type)
    }

    pub fn or_else(self, otherwise: Expr) -> Expr {
        let data_type = self.data_type().clone();
        Expr::new(ExprKind::Coalesce, [self, otherwise], data_type)
    }

    /// As a new column.
    pub fn named(self, name: impl Into<Arc<str>>) -> Named {
        Named { column: Column::new(name, self.data_type().clone()), expr: self }
    }

    /// Notes where in the SQL it was written, for the errors that it raises.
    pub fn at(mut self, span: impl Into<Option<Span>>) -> Expr {
        Arc::make_mut(&mut self.0).span = span.into();
        self
    }

    pub fn kind(&self) -> &ExprKind {
        &self.0.kind
    }

    pub fn args(&self) -> &[Expr] {
        &self.0.args
    }

    pub fn data_type(&self) -> &DataType {
        &self.0.data_type
    }

    pub fn span(&self) -> Option<Span> {
        self.0.span
    }

    /// Its nodes, each as often as it is an argument.
    pub fn size(&self) -> usize {
        self.0.size as usize
    }

    pub fn depth(&self) -> usize {
        self.0.depth as usize
    }

    pub fn may_fail(&self) -> bool {
        self.0.may_fail
    }

    pub fn is_deterministic(&self) -> bool {
        self.0.deterministic
    }

    /// Whether it may be NULL, given which columns may.
    pub fn nullable(&self, column: &impl Fn(ColumnId) -> bool) -> bool {
        let nullable = |arg: &Expr| with_stack(|| arg.nullable(column));
        let mut args = self.args().iter();
        match self.kind() {
            ExprKind::Column(read) => column(read.id),
            ExprKind::Literal(value) => value.is_null(),
            ExprKind::IsNull | ExprKind::NotDistinct => false,
            ExprKind::Coalesce => args.all(nullable),
            ExprKind::Case => self.args().chunks(2).filter_map(<[_]>::last).any(nullable),
            ExprKind::Lookup(lookup) => lookup.table.nulls.is_some() || args.any(nullable),
            ExprKind::Call(function) => {
                function.kernel.may_return_null()
                    || function.kernel.is_strict() && args.any(nullable)
            }
            _ => args.any(nullable),
        }
    }

    /// Whether it has one value for all rows.
    pub fn is_foldable(&self) -> bool {
        self.is_deterministic()
            && self.nodes().all(|node| node.as_column().is_none() && !node.is_parameter())
    }

    pub fn is_parameter(&self) -> bool {
        matches!(self.kind(), ExprKind::Parameter(_))
    }

    pub fn as_column(&self) -> Option<&Column> {
        if let ExprKind::Column(column) = self.kind() { Some(column) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        if let ExprKind::Literal(value) = self.kind() { Some(value) } else { None }
    }

    pub fn as_function(&self) -> Option<&Function> {
        if let ExprKind::Call(function) = self.kind() { Some(function) } else { None }
    }

    /// The `x` of `x IS NOT NULL`.
    pub fn as_not_null(&self) -> Option<&Expr> {
        match (self.kind(), self.args()) {
            (ExprKind::Not, [test]) if *test.kind() == ExprKind::IsNull => test.args().first(),
            _ => None,
        }
    }

    /// Every node, parents first.
    pub fn nodes(&self) -> impl Iterator<Item = &Expr> {
        interrupt::spend(self.size());
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.args().iter().rev());
            Some(next)
        })
    }

    pub fn columns(&self) -> ColumnSet {
        self.nodes().filter_map(Expr::as_column).map(|column| column.id).collect()
    }

    pub fn with_args(&self, args: impl IntoIterator<Item = Expr>) -> Expr {
        match self.kind() {
            ExprKind::And => Expr::all(args),
            ExprKind::Or => Expr::any(args),
            kind => Expr::new(kind.clone(), args, self.data_type().clone()).at(self.span()),
        }
    }

    /// Applies `rewrite` to each argument. `None` means unchanged, here and there.
    pub fn map_args(&self, rewrite: impl FnMut(&Expr) -> Option<Expr>) -> Option<Expr> {
        let new: Vec<Option<Expr>> = with_stack(|| self.args().iter().map(rewrite).collect());
        let changed = new.iter().any(Option::is_some);
        let args = new.into_iter().zip(self.args()).map(|(new, old)| new.unwrap_or(old.clone()));
        changed.then(|| self.with_args(args))
    }

    /// Replaces the outermost nodes for which `replacement` has one.
    pub fn replace(&self, replacement: &mut impl FnMut(&Expr) -> Option<Expr>) -> Option<Expr> {
        replacement(self).or_else(|| self.map_args(|arg| arg.replace(replacement)))
    }

    /// Replaces the columns that have a `definition`.
    pub fn substitute(&self, definition: impl Fn(ColumnId) -> Option<Expr>) -> Expr {
        self.replace(&mut |node| definition(node.as_column()?.id)).unwrap_or_else(|| self.clone())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if !self.args.is_empty() {
            drop_deep(std::mem::take(&mut self.args));
        }
    }
}

impl std::ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        Expr::new(ExprKind::Not, [self], DataType::Boolean)
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Expr) -> bool {
        let (a, b) = (&self.0, &other.0);
        Arc::ptr_eq(a, b)
            || (a.hash, &a.kind, &a.data_type, &a.args) == (b.hash, &b.kind, &b.data_type, &b.args)
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl PartialEq for Lookup {
    fn eq(&self, other: &Lookup) -> bool {
        self.base == other.base && Arc::ptr_eq(&self.table, &other.table)
    }
}

impl Eq for Lookup {}

impl Hash for Lookup {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.base.hash(state);
    }
}

impl Named {
    pub fn is_passthrough(&self) -> bool {
        self.expr.as_column() == Some(&self.column)
    }
}

impl From<Column> for Named {
    fn from(column: Column) -> Named {
        Named { expr: column.expr(), column }
    }
}
