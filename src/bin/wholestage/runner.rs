//! Runs statements, and prints what comes of them.

use std::io::{self, BufRead, Write};
use std::time::Instant;

use wholestage::{Context, Error, Rows};

use crate::options::{Format, Options};
use crate::report;
use crate::script::{Statement, Statements, substitute};

/// Why the program ends without success.
pub enum Stop {
    /// A statement failed, and that has been reported.
    Failed,
    Usage(String),
    Output(io::Error),
}

pub struct Runner<'a> {
    pub context: Context,
    options: &'a Options,
}

impl<'a> Runner<'a> {
    pub fn new(options: &'a Options) -> Result<Runner<'a>, Stop> {
        let context = Context::new();
        let usage = |error: Error| Stop::Usage(error.to_string());
        for (key, value) in &options.conf {
            context.set(key, value).map_err(usage)?;
        }
        if let Some(scale) = options.tpch {
            context.register_tpch(scale).map_err(usage)?;
        }
        for (name, path) in &options.table {
            context.register_file(name, path).map_err(usage)?;
        }
        Ok(Runner { context, options })
    }

    pub fn script(&self, input: impl BufRead) -> Result<(), Stop> {
        let unreadable = |error| Stop::Usage(format!("Cannot read the statements: {error}"));
        let (mut statements, mut outcome) = (Statements::new(input), Ok(()));
        while let Some(Statement { sql, line }) = statements.read().map_err(unreadable)? {
            let sql = substitute(&sql, |key| self.context.get(key));
            match self.statement(&Statement { sql, line }) {
                Err(Stop::Failed) if self.options.keep_going => outcome = Err(Stop::Failed),
                result => result?,
            }
        }
        outcome
    }

    fn statement(&self, statement: &Statement) -> Result<(), Stop> {
        let start = Instant::now();
        // The rows are freed only after they are printed.
        let rows = self.run(&statement.sql);
        match rows.as_ref().map_err(Clone::clone).and_then(|rows| self.render(rows, start)) {
            Ok(text) => print(&text),
            Err(error) => {
                match self.options.format {
                    Format::Json => print(report::json(&error).as_bytes())?,
                    _ => report::note(report::with_caret(&error, statement)),
                }
                Err(Stop::Failed)
            }
        }
    }

    fn run(&self, sql: &str) -> Result<Rows, Error> {
        let frame = self.context.sql(sql)?;
        let rows = match self.options.compare && frame.is_query() {
            true => report::comparison(frame.compare()?)?,
            false => frame.run()?,
        };
        if self.options.timing {
            report::timing(frame.query_execution().tracker(), rows.timing());
        }
        Ok(rows)
    }

    fn render(&self, rows: &Rows, start: Instant) -> Result<Vec<u8>, Error> {
        match self.options.format {
            Format::Table => rows.to_table().map(String::into_bytes),
            Format::Csv => rows.to_csv(),
            Format::Jsonl => rows.to_json_lines(),
            Format::Json => {
                let mut reply = rows.to_json()?;
                reply.pop();
                reply.extend(
                    format!(",\"elapsed_ms\":{:.3}}}\n", report::millis(start.elapsed())).bytes(),
                );
                Ok(reply)
            }
        }
    }
}

fn print(text: &[u8]) -> Result<(), Stop> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text).and_then(|()| stdout.flush()).map_err(Stop::Output)
}
