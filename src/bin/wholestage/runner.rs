//! Runs statements, and prints what comes of them.

use std::io::{self, Write};
use std::time::Instant;

use wholestage::{Context, Error, Rows};

use crate::options::{Format, Options};
use crate::script::{Script, Statement};
use crate::{Stop, report};

pub struct Runner<'a> {
    pub context: Context,
    /// In a shell, a table shows only so many rows, and their number and time follow it.
    pub screenful: Option<usize>,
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
        Ok(Runner { context, screenful: None, options })
    }

    pub fn script(&self, mut script: Script) -> Result<(), Stop> {
        let mut outcome = Ok(());
        while let Some(statement) = script.read(&self.context)? {
            match self.statement(&statement) {
                Err(Stop::Failed) if self.options.keep_going => outcome = Err(Stop::Failed),
                result => result?,
            }
        }
        outcome
    }

    fn statement(&self, statement: &Statement) -> Result<(), Stop> {
        let start = Instant::now();
        let answer = self.run(&statement.sql).and_then(|mut rows| {
            let count = rows.len();
            if let (Some(most), Format::Table) = (self.screenful, self.options.format) {
                rows.truncate(most);
            }
            Ok((self.render(&rows, start)?, rows, count))
        });
        match answer {
            // The rows are freed only after they are printed.
            Ok((text, rows, count)) => {
                print(&text)?;
                if self.screenful.is_some() {
                    report::summary(count, rows.len(), start.elapsed());
                }
                Ok(())
            }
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
            report::note(frame.query_execution().timing_report(rows.timing()));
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

pub fn print(text: &[u8]) -> Result<(), Stop> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text).and_then(|()| stdout.flush()).map_err(Stop::Output)
}
