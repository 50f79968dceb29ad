//! Expressions over the current row.

use std::any::Any;
use std::sync::Arc;

use foldhash::HashMap;
use wholestage_runtime::abi::{Frame, text};
use wholestage_runtime::batch::Layout;
use wholestage_runtime::vector::{PREFETCH, PREFETCH_GROUP};

use super::{Data, SqlValue, Text, VectorAt, arithmetic, compare, kernel, member};
use crate::codegen::builder::{Bool, Builder, Val, Word};
use crate::expr::{Column, ColumnId, Expr, ExprKind, Function, Lookup, Operation};
use crate::pipeline::Shapes;
use crate::tree::with_stack;
use crate::types::Value;

/// The columns that the loop has reached. Each is defined once, above all code that reads it.
pub struct Row<'b> {
    pub b: Builder<'b>,
    pub shapes: &'b Shapes,
    values: HashMap<ColumnId, Binding<'b>>,
    /// Where the loop is in its input.
    pub position: Option<Position<'b>>,
    /// What the code points into, to be kept alive with it.
    pub constants: Vec<Arc<dyn Any + Send + Sync>>,
}

#[derive(Clone, Copy)]
pub struct Position<'b> {
    pub index: Val<'b, Word>,
    /// Whether it indexes a selection, or else the rows themselves.
    pub selected: bool,
}

impl<'b> Position<'b> {
    pub fn row_number(self) -> Val<'b, Word> {
        let selection = || self.index.builder.frame(Frame::SELECTION);
        if self.selected {
            selection().element(self.index, 4).load(0, Layout::I32)
        } else {
            self.index
        }
    }
}

enum Binding<'b> {
    Value(SqlValue<'b>),
    /// Row `row` of a vector, or NULL if it is `absent`.
    Stored {
        vector: VectorAt<'b>,
        row: Val<'b, Word>,
        absent: Option<Val<'b, Bool>>,
    },
}

/// Whether the row needs a value at all. Cheap expressions are computed either way, to spare a
/// branch, but must not fail on a row that does not need them.
pub type Guard<'b> = Option<Val<'b, Bool>>;

impl<'b> Row<'b> {
    pub fn new(b: Builder<'b>, shapes: &'b Shapes) -> Row<'b> {
        Row { b, shapes, values: HashMap::default(), position: None, constants: Vec::new() }
    }

    pub fn define(&mut self, column: &Column, value: SqlValue<'b>) {
        self.values.insert(column.id, Binding::Value(value));
    }

    /// Defines a column as a row of a vector, or as NULL if that row is `absent`.
    pub fn locate(
        &mut self,
        column: &Column,
        vector: VectorAt<'b>,
        row: Val<'b, Word>,
        absent: Option<Val<'b, Bool>>,
    ) {
        self.values.insert(column.id, Binding::Stored { vector, row, absent });
    }

    pub fn get(&self, column: &Column) -> SqlValue<'b> {
        match &self.values[&column.id] {
            Binding::Value(value) => value.clone(),
            Binding::Stored { vector, row, absent } => vector.get(*row).or_null(*absent),
        }
    }

    /// Has `bytes` fetched from each address that [`Row::look_ahead`] finds.
    pub fn prefetch(
        &self,
        columns: &[Column],
        groups: i64,
        bytes: usize,
        address: impl FnOnce(Vec<SqlValue<'b>>) -> Val<'b, Word>,
    ) {
        self.look_ahead(columns, groups, address, |addresses| {
            self.b.call(PREFETCH, [addresses, self.b.word(bytes as i64)]);
        });
    }

    /// Does nothing unless `columns` all come straight from the input. Once in each group of rows, `word`
    /// is given their values in each row of the group that lies `groups` further on, and `then` the
    /// address of all the words.
    pub fn look_ahead(
        &self,
        columns: &[Column],
        groups: i64,
        word: impl FnOnce(Vec<SqlValue<'b>>) -> Val<'b, Word>,
        then: impl FnOnce(Val<'b, Word>),
    ) {
        let input = |column: &Column| match &self.values[&column.id] {
            Binding::Stored { vector, .. } if vector.is_input() => Some(vector),
            _ => None,
        };
        let vectors: Option<Vec<_>> = columns.iter().map(input).collect();
        let (Some(vectors), Some(now)) = (vectors, self.position) else { return };
        let (b, group) = (self.b, PREFETCH_GROUP as i64);
        b.if_unlikely((now.index & (group - 1)).eq(0), || {
            let words = b.stack(PREFETCH_GROUP * 8);
            b.for_each(b.word(0), b.word(group), |at, _| {
                let index = (now.index + at + groups * group).unsigned_min(b.frame(Frame::END) - 1);
                let row = Position { index, ..now }.row_number();
                let values = vectors.iter().map(|vector| vector.get(row)).collect();
                words.element(at, 8).store(0, Layout::I64, word(values));
            });
            then(words);
        });
    }

    pub fn evaluate(&mut self, expr: &Expr) -> SqlValue<'b> {
        self.guarded(expr, None)
    }

    pub(super) fn guarded(&mut self, expr: &Expr, guard: Guard<'b>) -> SqlValue<'b> {
        with_stack(|| self.node(expr, guard))
    }

    fn node(&mut self, expr: &Expr, guard: Guard<'b>) -> SqlValue<'b> {
        match expr.kind() {
            ExprKind::Column(column) => return self.get(column),
            ExprKind::And => return self.connective(expr, false, guard),
            ExprKind::Or => return self.connective(expr, true, guard),
            ExprKind::Case | ExprKind::Coalesce => return self.choice(expr, guard),
            _ => {}
        }
        let args = Vec::from_iter(expr.args().iter().map(|arg| self.guarded(arg, guard)));
        let null = SqlValue::any_null(&args);
        match (expr.kind(), &args[..]) {
            (ExprKind::Literal(value), _) => self.literal(value, expr),
            (ExprKind::Not, [value]) => SqlValue::boolean(!value.truth(), null),
            (ExprKind::IsNull, [value]) => SqlValue::boolean(value.is_null(), None),
            (ExprKind::Compare(comparison), [left, right]) if is_float_literal(&expr.args()[1]) => {
                SqlValue::boolean(left.float().compare_to_number(*comparison, right.float()), null)
            }
            (ExprKind::Compare(comparison), [left, right]) => {
                SqlValue::boolean(compare::values(left, *comparison, right), null)
            }
            (ExprKind::NotDistinct, [left, right]) => {
                SqlValue::boolean(compare::not_distinct(left, right), None)
            }
            (ExprKind::In(list), [value]) => {
                SqlValue::boolean(self.contains(list, value, &expr.args()[0]), null)
            }
            (ExprKind::Lookup(lookup), [value]) => self.look_up(lookup, value, guard),
            (ExprKind::Call(function), _) => self.call(expr, function, &args, guard),
            _ => unreachable!("{expr:?} has the wrong number of arguments"),
        }
    }

    pub(super) fn literal(&self, value: &Value, like: &Expr) -> SqlValue<'b> {
        let (b, shape) =
            (self.b, Shapes::of_node(&Expr::literal(value.clone(), like.data_type().clone()), &[]));
        let data = match value {
            Value::Null => return SqlValue::null(b, &shape),
            // These often let the optimizer drop an instruction.
            Value::Int(small @ -1..=1) => Data::Word(b.word(*small as i64)),
            Value::Int(integer) => {
                Data::from_words(shape.layout, |half| b.argument((integer >> (half * 64)) as i64))
            }
            Value::Float(float) => Data::Float(b.float_argument(*float)),
            Value::Bytes(bytes) => Data::Text(Text {
                address: b.address(bytes.as_ptr()),
                len: b.argument(bytes.len() as i64),
            }),
        };
        SqlValue { data, null: None, shape }
    }

    fn look_up(&self, lookup: &Lookup, key: &SqlValue<'b>, guard: Guard<'b>) -> SqlValue<'b> {
        let entry =
            if lookup.base == 0 { key.word() } else { key.word() - self.b.argument(lookup.base) };
        // On a row that does not need it, a computed key may lie outside its bounds.
        let entry = guard.map_or(entry, |needed| needed.select(entry, 0));
        let table = VectorAt::resident(self.b, &lookup.table, lookup.shape.clone());
        table.get(key.unless_null(entry, self.b.word(0))).or_null(key.null)
    }

    fn call(
        &mut self,
        expr: &Expr,
        function: &Function,
        args: &[SqlValue<'b>],
        guard: Guard<'b>,
    ) -> SqlValue<'b> {
        let (b, null) = (self.b, SqlValue::any_null(args));
        let shapes = Vec::from_iter(args.iter().map(|arg| arg.shape.clone()));
        let shape = Shapes::of_node(expr, &shapes);
        if let Operation::Matches(pattern) = &function.operation {
            let Text { address, len } = args[0].text();
            return SqlValue::boolean(
                b.call(text::MATCHES, [b.address(Arc::as_ptr(pattern)), address, len]).ne(0),
                null,
            );
        }
        let needed = [guard, null.filter(|_| function.kernel.is_strict()).map(|null| !null)]
            .into_iter()
            .flatten();
        let if_needed = needed.clone().reduce(|a, b| a & b);
        if let Operation::Member(index) = function.operation {
            return member::read(if_needed, expr, index, args, &shape);
        }
        let Some(inline) = arithmetic::inline(expr, args, &shapes) else {
            return kernel::call_if(b, if_needed, expr, args, &shape);
        };
        let fast = SqlValue { data: inline.data, null, shape: shape.clone() }.conform(&shape);
        match inline.fails {
            Some(fails) => kernel::replace_if(needed.fold(fails, |a, b| a & b), &fast, expr, args),
            None => fast,
        }
    }
}

/// Whether it is a float that is known not to be NaN.
fn is_float_literal(expr: &Expr) -> bool {
    expr.as_literal().and_then(Value::as_float).is_some_and(|float| !float.is_nan())
}
