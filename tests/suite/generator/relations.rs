//! What a query reads: tables, subqueries with the columns of a table, joins and conditions.

use itertools::Itertools;

use super::tables::COLUMNS;
use super::{Generator, Kind};

const JOINS: &str = "INNER | INNER | LEFT | RIGHT | FULL";

impl Generator {
    /// Something with the columns of `table`, a unique `id`, and not many more rows.
    pub(super) fn relation(&mut self, table: &'static str) -> String {
        if !self.one_in(4) {
            return table.into();
        }
        self.within(&["a"], |g| format!("({})", g.derived(table)))
    }

    fn derived(&mut self, table: &'static str) -> String {
        let (input, filter) = (self.relation(table), self.predicate());
        let (name, kind, _) = self.pick(&COLUMNS);
        match self.below(9) {
            0 => format!("SELECT * FROM {input} a WHERE {filter}"),
            1 | 2 => {
                format!("SELECT {} FROM {input} a", replacing(name, &self.expression(kind, 1)))
            }
            3 => format!(
                "SELECT * FROM {input} UNION ALL SELECT {} FROM {table} a WHERE {filter}",
                replacing("id", &format!("id - {}", self.random.u64(1 << 20..1 << 40)))
            ),
            4 => {
                let (order, limit) =
                    (self.total_order(), self.choose("1 | 7 | 40 OFFSET 2 | 2049"));
                format!("SELECT * FROM {input} a ORDER BY {order} LIMIT {limit}")
            }
            5 => {
                let folded = list(|own| match own == name {
                    true => own.into(),
                    false => format!("{}({own})", self.choose("min | max")),
                });
                format!("SELECT {folded} FROM {input} a GROUP BY a.{name}")
            }
            6 => {
                let (call, key) = (self.choose("row_number | rank"), self.value(0));
                let number =
                    format!("{call}() OVER (PARTITION BY {key} ORDER BY {})", self.total_order());
                format!("SELECT {} FROM {input} a", replacing("j", &number))
            }
            7 => format!(
                "SELECT * FROM {input} {} SELECT * FROM {table} a WHERE {filter}",
                self.choose("EXCEPT | INTERSECT")
            ),
            _ => {
                let (join, key) = (self.choose(JOINS), self.column(Kind::Integer));
                let mixed = list(|own| match own {
                    "id" => "xxhash64(coalesce(a.id, -1), coalesce(b.id, -1))".into(),
                    _ => format!("{}.{own}", self.choose("a | b")),
                });
                format!("SELECT {mixed} FROM {input} a {join} JOIN {table} b ON {key} = b.id")
            }
        }
    }

    /// A FROM clause and its WHERE, whose aliases it leaves in scope.
    pub(super) fn source(&mut self) -> String {
        let (a, b) = self.pick(&[
            ("big", "small"),
            ("big", "small"),
            ("big", "small"),
            ("small", "big"),
            ("small", "big"),
            ("small", "small"),
            ("big", "tiny"),
            ("tiny", "big"),
            ("big", "big"),
        ]);
        let (left, right, are_big) = (self.relation(a), self.relation(b), a == b && a == "big");
        let on = self.within(&["a", "b"], |g| g.join_condition(are_big));
        let shape = self.below(12);
        self.scope = if shape < 5 { &["a", "b"] } else { &["a"] };
        let filter = match self.below(8) {
            0..4 => "true".into(),
            4..7 => self.predicate(),
            _ => format!("{} AND {}", self.predicate(), self.predicate()),
        };
        let from = match shape {
            0..3 => format!("{left} a {} JOIN {right} b ON {on}", self.choose(JOINS)),
            3 => format!(
                "{left} a {} JOIN {right} b ON {on} {} JOIN {} c ON {} = c.id",
                self.choose(JOINS),
                self.choose("INNER | LEFT | SEMI | ANTI"),
                self.relation("small"),
                self.column(Kind::Integer),
            ),
            4 => format!(
                "{left} a {} JOIN LATERAL (SELECT * FROM {right} b WHERE {on}{}) b",
                self.choose("INNER | LEFT"),
                self.pick(&["", " ORDER BY b.id DESC LIMIT 2"]),
            ),
            5 => format!("{left} a {} JOIN {right} b ON {on}", self.choose("SEMI | ANTI")),
            6..9 => {
                let (test, and) = (self.subquery_test(&right, &on), self.choose("AND | AND | OR"));
                return format!("{left} a WHERE {test} {and} {filter}");
            }
            _ => format!("{left} a"),
        };
        format!("{from} WHERE {filter}")
    }

    /// Where both sides `are_big`, a row of the one matches at most one row of the other.
    pub(super) fn join_condition(&mut self, are_big: bool) -> String {
        let key = |g: &mut Generator| {
            let (kind, depth) = (g.kind(), g.pick(&[0, 0, 0, 1]));
            let left = g.within(&["a"], |g| g.expression(kind, depth));
            let right = g.within(&["b"], |g| g.column(kind));
            format!("{left} {} {right}", g.choose("= | = | = | <=>"))
        };
        let mut parts = match self.below(12) {
            _ if are_big => vec![self.choose("a.k = b.id | a.id = b.j | a.id = b.id").into()],
            0 => vec![self.choose("a.k < b.j | (a.k = b.k OR a.s = b.s) | (a.k = b.j OR a.d <=> b.d OR a.id = b.id)").into()],
            1..5 => vec![self.choose("a.k = b.k | a.j = b.id | a.id = b.j | a.id = b.id").into()],
            _ => vec![key(self)],
        };
        parts.extend(self.one_in(8).then(|| key(self)));
        parts.extend(self.one_in(4).then(|| self.predicate()));
        parts.join(" AND ")
    }

    /// A test of `a` against the rows of `inner`, perhaps only those for which `on` holds.
    pub(super) fn subquery_test(&mut self, inner: &str, on: &str) -> String {
        let (not, kind) = (self.pick(&["", "NOT "]), self.kind());
        let (outer, value) = (self.column(kind), self.within(&["b"], |g| g.expression(kind, 1)));
        let own = self.within(&["b"], Generator::predicate);
        let rows = format!("FROM {inner} b WHERE {}", self.pick(&[on, on, &own]));
        match self.below(6) {
            0 => format!("{not}EXISTS (SELECT 1 {rows})"),
            1 | 2 => format!("{outer} {not}IN (SELECT {value} {rows})"),
            3 => format!("(a.j, {outer}) {not}IN (SELECT b.j, {value} {rows})"),
            4 => format!("{outer} >= (SELECT {}({value}) {rows})", self.choose("min | max")),
            _ => format!("(SELECT count(*) {rows}) {}", self.choose("= 0 | > 1 | < a.j")),
        }
    }
}

/// A table's columns, each as `value` gives it.
fn list(mut value: impl FnMut(&'static str) -> String) -> String {
    let names = ["id"].into_iter().chain(COLUMNS.map(|column| column.0));
    names.map(|name| format!("{} AS {name}", value(name))).join(", ")
}

fn replacing(name: &str, value: &str) -> String {
    list(|own| if own == name { value } else { own }.into())
}
