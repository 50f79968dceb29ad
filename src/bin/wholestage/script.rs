//! Cuts a stream of text into statements, each as soon as its `;` arrives.

use std::io::{self, BufRead};

use wholestage::script::{is_blank, statement_end};

pub struct Statement {
    pub sql: String,
    /// The line of the script, from 1, on which `sql` begins.
    pub line: usize,
}

pub struct Statements<R> {
    input: R,
    line: usize,
}

impl<R: BufRead> Statements<R> {
    pub fn new(input: R) -> Statements<R> {
        Statements { input, line: 1 }
    }

    /// The next statement that is not blank. The last needs no `;`.
    pub fn read(&mut self) -> io::Result<Option<Statement>> {
        let mut sql = String::new();
        loop {
            let mut piece = Vec::new();
            let ended = self.input.read_until(b';', &mut piece)? == 0;
            sql += str::from_utf8(&piece).map_err(|_| io::Error::other("it is not UTF-8"))?;
            let Some(end) = statement_end(&sql).or(ended.then_some(sql.len())) else { continue };
            let line = self.line;
            self.line += sql.matches('\n').count();
            sql.truncate(end);
            match is_blank(&sql) {
                false => return Ok(Some(Statement { sql, line })),
                true if ended => return Ok(None),
                true => sql.clear(),
            }
        }
    }
}

/// Replaces each `${key}` that has a value. Others stay, since a string may hold them.
pub fn substitute(sql: &str, value: impl Fn(&str) -> Option<String>) -> String {
    let mut pieces = sql.split("${");
    let mut result = pieces.next().unwrap_or_default().to_string();
    for piece in pieces {
        match piece.split_once('}').and_then(|(key, rest)| Some((value(key)?, rest))) {
            Some((value, rest)) => result.extend([&value, rest]),
            None => result.extend(["${", piece]),
        }
    }
    result
}
