//! Seeded tables and queries, heavy on what engines get wrong: NULLs, extremes, NaN and -0.0, empty
//! and skewed tables, and sizes around the edges of batches.

use itertools::Itertools;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Integer,
    Decimal,
    Double,
    Text,
    Date,
    Boolean,
}

const KINDS: [Kind; 6] =
    [Kind::Integer, Kind::Decimal, Kind::Double, Kind::Text, Kind::Date, Kind::Boolean];

/// Each column, and ways to fill it from `id` and a scrambled `h`.
const COLUMNS: [(&str, Kind, &[&str]); 10] = [
    (
        "k",
        Kind::Integer,
        &["id", "id div 3", "h % 50", "h % 5000 - 100", "id * 1000003", "h * 4000037"],
    ),
    (
        "j",
        Kind::Integer,
        &["h % 7", "CAST(h % 256 - 128 AS TINYINT)", "CAST(h % 300 AS INT)", "if(h % 9 = 0, h, 1)"],
    ),
    (
        "x",
        Kind::Integer,
        &[
            "CAST(h AS INT)",
            "9223372036854775807 - h % 3",
            "-9223372036854775808 + h % 3",
            "h % 100",
        ],
    ),
    (
        "m",
        Kind::Decimal,
        &["CAST(h % 1000 / 100 AS DECIMAL(9,2))", "CAST(h - 999999999 AS DECIMAL(18,4))"],
    ),
    (
        "w",
        Kind::Decimal,
        &["CAST(h % 11 AS DECIMAL(38,6))", "CAST(h AS DECIMAL(12,0)) * 100000000000000000BD"],
    ),
    (
        "f",
        Kind::Double,
        &[
            "h % 64 / 4",
            "CAST(h % 9 AS FLOAT)",
            "CASE h % 6 WHEN 0 THEN double('NaN') WHEN 1 THEN -0D WHEN 2 THEN 0D WHEN 3 THEN double('inf') ELSE h % 5 - 3 END",
        ],
    ),
    ("s", Kind::Text, &["concat('a', h % 5)", "concat('b', h % 400, 'é')", "repeat('ab', h % 12)"]),
    (
        "u",
        Kind::Text,
        &["concat('a', h)", "concat('a', 1000000 + id)", "concat('b', h % 400, 'é')"],
    ),
    (
        "d",
        Kind::Date,
        &[
            "date_add(DATE '1999-12-01', CAST(h % 90 AS INT))",
            "date_add(DATE '1960-01-01', CAST(id AS INT))",
        ],
    ),
    ("b", Kind::Boolean, &["h % 2 = 0", "h % 50 = 0"]),
];

pub struct Generator {
    state: u64,
    /// The aliases of the tables that expressions may read.
    scope: &'static [&'static str],
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator { state: seed, scope: &["a"] }
    }

    /// SplitMix64.
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        ((mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB) >> 33) as usize % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn some(&mut self, most: usize, one: impl Fn(&mut Generator) -> String) -> Vec<String> {
        (0..=self.below(most)).map(|_| one(self)).collect()
    }

    /// A query that gives a table's rows.
    pub fn table(&mut self, rows: usize) -> String {
        let column = |(name, _, fillings): (&str, Kind, &[&str])| {
            let (filling, every) = (self.pick(fillings), self.pick(&[0, 0, 0, 0, 3, 3, 40, 40, 1]));
            let nulls = if every == 0 {
                "false".to_owned()
            } else {
                format!("h div {} % {every} = 0", 2 + self.below(99))
            };
            format!("if({nulls}, NULL, {filling}) AS {name}")
        };
        let columns = COLUMNS.into_iter().map(column).join(", ");
        let scrambled = format!("(id + {}) * (id + 7919) * 48271 % 2147483647", self.below(1000));
        format!("SELECT {columns} FROM (SELECT id, {scrambled} AS h FROM range({rows}))")
    }

    fn column(&mut self, kind: Kind) -> String {
        let names =
            Vec::from_iter(COLUMNS.iter().filter(|column| column.1 == kind).map(|column| column.0));
        format!("{}.{}", self.pick(self.scope), self.pick(&names))
    }

    fn literal(&mut self, kind: Kind) -> String {
        let choices: &[&str] = match kind {
            Kind::Integer => &[
                "0",
                "1",
                "-1",
                "3",
                "49",
                "127",
                "128",
                "-129",
                "2147483647",
                "9223372036854775806",
            ],
            Kind::Decimal => &["0.00", "1.5", "-2.25", "5.00", "99999999999999999999.5"],
            Kind::Double => &["0D", "-0D", "2D", "-2.5D", "double('NaN')"],
            Kind::Text => &["''", "'a1'", "'abab'", "'b17é'", "'b'"],
            Kind::Date => &["DATE '2000-01-01'", "DATE '1961-02-03'"],
            Kind::Boolean => &["true", "false"],
        };
        self.pick(choices).to_owned()
    }

    /// Nothing here raises an error: whether one on a row that is not needed is raised may differ.
    fn expression(&mut self, kind: Kind, depth: usize) -> String {
        if depth == 0 || self.below(4) == 0 {
            return self.column(kind);
        }
        let any = self.pick(&KINDS);
        let templates: &[&str] = match kind {
            _ if self.below(5) == 0 => {
                &["if(B, S, S)", "coalesce(S, s)", "CASE WHEN B THEN s WHEN B THEN S END"]
            }
            Kind::Integer => &[
                "try_add(I, I)",
                "try_subtract(I, i)",
                "try_multiply(I, I)",
                "(I % 7)",
                "(I div 3)",
                "try_mod(I, I)",
                "(I & I)",
                "(I ^ i)",
                "length(T)",
                "year(D)",
                "try_cast(I AS SMALLINT)",
                "try_cast(M AS BIGINT)",
                "CAST(B AS INT)",
                "abs(I % 100)",
            ],
            Kind::Decimal => &[
                "try_add(M, M)",
                "try_multiply(M, M)",
                "try_subtract(m, M)",
                "try_divide(M, M)",
                "(-M)",
                "try_cast(I AS DECIMAL(12,3))",
            ],
            Kind::Double => &[
                "(F + F)",
                "(F * f)",
                "(-F)",
                "abs(F)",
                "double(I % 1000)",
                "double(try_cast(M AS DECIMAL(6,0)))",
            ],
            Kind::Text => &["substring(T, 2, 2)", "upper(T)", "concat(T, t)", "string(I)"],
            Kind::Date => &["date_add(D, 40)", "trunc(D, 'month')"],
            Kind::Boolean => &[
                "(A < a)",
                "(A >= a)",
                "(A = a)",
                "(A <> a)",
                "(A <= A)",
                "(A = A)",
                "(A <=> A)",
                "(A IN (a, a, a))",
                "(A IS NULL)",
                "(A IS NOT NULL)",
                "(B AND B)",
                "(B OR B)",
                "(NOT B)",
                "(T LIKE '%b1%')",
                "(T NOT LIKE 'a%1')",
                "(A BETWEEN a AND a)",
                "(I IN (1, 2, 3, 5, 8, 13, 21, 34, 55, 89))",
            ],
        };
        let template = self.pick(templates);
        self.fill(template, kind, any, depth - 1)
    }

    /// A capital letter on its own stands for an expression, and a small one for a literal: of the
    /// `same` kind (S), of `any` (A), or of the kind that it names.
    fn fill(&mut self, template: &str, same: Kind, any: Kind, depth: usize) -> String {
        let words = template.chars().chunk_by(|c| c.is_alphanumeric() || *c == '\'' || *c == '%');
        let mut filled = |word: String| {
            let kind = match word.to_uppercase().as_str() {
                "S" => same,
                "A" => any,
                "I" => Kind::Integer,
                "M" => Kind::Decimal,
                "F" => Kind::Double,
                "T" => Kind::Text,
                "D" => Kind::Date,
                "B" => Kind::Boolean,
                _ => return word,
            };
            if word == word.to_uppercase() {
                self.expression(kind, depth)
            } else {
                self.literal(kind)
            }
        };
        words.into_iter().map(|(_, word)| filled(word.collect())).collect()
    }

    fn value(&mut self, depth: usize) -> String {
        let kind = self.pick(&KINDS);
        self.expression(kind, depth)
    }

    fn predicate(&mut self) -> String {
        self.some(2, |g| g.expression(Kind::Boolean, 2)).join(" AND ")
    }

    /// Sums of doubles are of quarters, and so exact in any order.
    fn aggregate(&mut self) -> String {
        let templates = [
            "count(*)",
            "count(A)",
            "min(A)",
            "max(A)",
            "try_sum(I % 1000000)",
            "sum(CAST(I AS DECIMAL(20,0)))",
            "sum(F)",
            "avg(I % 1000)",
            "try_sum(try_cast(M AS DECIMAL(25,3)))",
            "count(DISTINCT A)",
            "bit_xor(I)",
            "bool_or(B)",
            "count(*) FILTER (WHERE B)",
            "max(A) FILTER (WHERE B)",
            "median(I % 1000)",
        ];
        let (template, any) = (self.pick(&templates), self.pick(&KINDS));
        self.fill(template, any, any, 1)
    }

    fn join_condition(&mut self) -> String {
        let key = |g: &mut Generator| {
            let (left, right) = g.pick(&[
                ("k", "k"),
                ("k", "k"),
                ("k", "j"),
                ("x", "x"),
                ("u", "u"),
                ("s", "u"),
                ("d", "d"),
                ("m", "m"),
                ("w", "w"),
                ("f", "f"),
            ]);
            format!("a.{left} {} b.{right}", g.pick(&["=", "=", "=", "<=>"]))
        };
        self.scope = &["a", "b"];
        let mut parts =
            if self.below(12) == 0 { vec!["a.k < b.j".to_owned()] } else { self.some(2, key) };
        parts.extend((self.below(3) == 0).then(|| self.predicate()));
        parts.join(" AND ")
    }

    fn source(&mut self) -> String {
        let (a, b) = self.pick(&[
            ("big", "small"),
            ("big", "small"),
            ("small", "big"),
            ("small", "small"),
            ("big", "tiny"),
            ("tiny", "big"),
        ]);
        let (shape, condition) = (self.below(10), self.join_condition());
        self.scope = if (3..7).contains(&shape) { &["a", "b"] } else { &["a"] };
        let filter = if self.below(3) == 0 { "true".to_owned() } else { self.predicate() };
        let not = self.pick(&["", "NOT "]);
        match shape {
            0..2 => format!("{a} a WHERE {filter}"),
            2 => format!(
                "(SELECT * FROM {a} UNION ALL SELECT * FROM {a} WHERE j > 2) a WHERE {filter}"
            ),
            3..7 => format!(
                "{a} a {} JOIN {b} b ON {condition} WHERE {filter}",
                ["INNER", "LEFT", "RIGHT", "FULL"][shape - 3]
            ),
            7 => format!(
                "{a} a WHERE {not}EXISTS (SELECT 1 FROM {b} b WHERE {condition}) {} {filter}",
                self.pick(&["AND", "OR"])
            ),
            8 => format!(
                "{a} a WHERE a.k {not}IN (SELECT {} FROM {b}) AND {filter}",
                self.pick(&["k", "j"])
            ),
            _ => format!(
                "{a} a WHERE a.j >= (SELECT min(b.j) FROM {b} b WHERE b.k = a.k) AND {filter}"
            ),
        }
    }

    /// A query over the tables `big`, `small` and `tiny`, whose rows do not depend on chance.
    pub fn query(&mut self) -> String {
        let source = self.source();
        let (values, calls) =
            (self.some(3, |g| g.value(2)), self.some(3, Generator::aggregate).join(", "));
        let ordinals =
            |suffix: &str| (1..=values.len()).map(|at| format!("{at}{suffix}")).join(", ");
        let (list, direction) = (values.join(", "), self.pick(&["", " DESC", " NULLS LAST"]));
        match self.below(8) {
            0 => format!("SELECT {calls} FROM {source}"),
            1..4 => format!("SELECT {list}, {calls} FROM {source} GROUP BY {}", ordinals("")),
            4 => format!("SELECT a.s, a.j, {calls} FROM {source} GROUP BY ROLLUP (a.s, a.j)"),
            5 => format!(
                "SELECT {list} FROM {source} ORDER BY {} LIMIT {}",
                ordinals(direction),
                self.pick(&[1, 10, 300])
            ),
            6 => format!("SELECT DISTINCT {list} FROM {source}"),
            _ => format!("SELECT {list} FROM {source}"),
        }
    }
}
