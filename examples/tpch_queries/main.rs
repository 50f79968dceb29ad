//! Writes the TPC-H queries into a folder, for `benches/compare.py`.

mod text;

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).unwrap_or("tpch-queries".into()));
    fs::create_dir_all(&folder)?;
    (1..=22).try_for_each(|number| {
        fs::write(folder.join(format!("q{number:02}.sql")), text::text(number))
    })
}
