//! The command line. Results go to stdout, and all else to stderr.

mod options;
mod report;
mod runner;
mod script;
mod shell;

use std::fs::File;
use std::io::{self, BufReader, IsTerminal};
use std::process::ExitCode;

use clap::Parser;

use crate::options::Options;
use crate::runner::{Runner, Stop};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Only the pages that deep statements touch are ever backed by memory.
const STACK_BYTES: usize = 256 << 20;

fn main() -> ExitCode {
    let options = Options::parse();
    report::log_to_stderr();
    match stacker::grow(STACK_BYTES, || run(&options)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Stop::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(Stop::Failed) => ExitCode::FAILURE,
        Err(Stop::Output(error)) => {
            report::note(format!("Cannot write the result: {error}"));
            ExitCode::FAILURE
        }
        Err(Stop::Usage(problem)) => {
            report::note(problem);
            ExitCode::from(2)
        }
    }
}

fn run(options: &Options) -> Result<(), Stop> {
    let runner = Runner::new(options)?;
    match (&options.execute, &options.file) {
        (Some(sql), _) => runner.script(sql.as_bytes()),
        (_, Some(path)) => {
            let unreadable =
                |error| Stop::Usage(format!("Cannot read {}: {error}", path.display()));
            runner.script(BufReader::new(File::open(path).map_err(unreadable)?))
        }
        _ if io::stdin().is_terminal() => shell::run(&runner),
        _ => runner.script(io::stdin().lock()),
    }
}
