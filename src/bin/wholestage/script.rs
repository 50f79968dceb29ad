//! Cuts a stream of text into statements, each as soon as its `;` arrives.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use wholestage::script::{is_blank, statement_end};
use wholestage::{Context, Error};

use crate::Stop;

pub struct Statement {
    pub sql: String,
    /// The line of the script, from 1, on which `sql` begins.
    line: usize,
}

impl Statement {
    /// The line of the script at which `error` points, or else on which the statement's text begins.
    pub fn line_of(&self, error: &Error) -> usize {
        let indent = self.sql.len() - self.sql.trim_start().len();
        let offset = error.span().map_or(indent, |span| span.start as usize);
        self.line + self.sql.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }
}

pub struct Script<'a> {
    input: Box<dyn BufRead + 'a>,
    line: usize,
}

impl<'a> Script<'a> {
    pub fn new(input: impl BufRead + 'a) -> Script<'a> {
        Script { input: Box::new(input), line: 1 }
    }

    pub fn open(path: &Path) -> Result<Script<'a>, Stop> {
        let unreadable = |error| Stop::Usage(format!("Cannot read {}: {error}", path.display()));
        Ok(Script::new(BufReader::new(File::open(path).map_err(unreadable)?)))
    }

    /// The next statement that is not blank, with the settings of `context` substituted. The last
    /// needs no `;`.
    pub fn read(&mut self, context: &Context) -> Result<Option<Statement>, Stop> {
        let mut sql = String::new();
        loop {
            let piece = self.piece()?;
            sql += &piece;
            let ended = piece.is_empty().then_some(sql.len());
            let Some(end) = statement_end(&sql).or(ended) else { continue };
            let line = self.line;
            self.line += sql.matches('\n').count();
            sql.truncate(end);
            match is_blank(&sql) {
                false => return Ok(Some(Statement { sql: substitute(&sql, context), line })),
                true if ended.is_some() => return Ok(None),
                true => sql.clear(),
            }
        }
    }

    /// The text up to and with the next `;`.
    fn piece(&mut self) -> Result<String, Stop> {
        let unreadable = |why: String| Stop::Usage(format!("Cannot read the statements: {why}"));
        let mut piece = Vec::new();
        self.input.read_until(b';', &mut piece).map_err(|error| unreadable(error.to_string()))?;
        String::from_utf8(piece).map_err(|error| unreadable(error.to_string()))
    }
}

/// Replaces each `${key}` that has a value. Others stay, since a string may hold them.
fn substitute(sql: &str, context: &Context) -> String {
    let mut pieces = sql.split("${");
    let mut result = pieces.next().unwrap_or_default().to_string();
    for piece in pieces {
        match piece.split_once('}').and_then(|(key, rest)| Some((context.get(key)?, rest))) {
            Some((value, rest)) => result.extend([&value, rest]),
            None => result.extend(["${", piece]),
        }
    }
    result
}
