//! Which files a path stands for, and the columns that their folders give.

use std::path::PathBuf;

use tempfile::TempDir;
use wholestage::{Context, Error};

use crate::support::{failure, query};

/// A temporary folder, and a context that reads it.
pub struct Folder {
    root: TempDir,
    pub context: Context,
}

impl Folder {
    pub fn with<B: AsRef<[u8]>>(files: &[(&str, B)]) -> Folder {
        let root = TempDir::with_prefix("table").unwrap();
        let folder = Folder { root, context: Context::new() };
        files.iter().for_each(|(name, bytes)| folder.write(name, bytes));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Makes `name` the view `t`. `definition` is its columns, its format and the start of its options.
    pub fn view(&self, definition: &str, name: &str) -> Result<&Context, Error> {
        let path = self.path(name).display().to_string();
        let sql = format!("CREATE OR REPLACE TEMPORARY VIEW t {definition} path '{path}')");
        self.context.sql(&sql)?.run().map(|_| &self.context)
    }

    /// Makes `name` the view `t`, as the command line's `--table` does.
    pub fn table(&self, name: &str) -> Result<&Context, Error> {
        self.context.register_file("t", self.path(name)).map(|()| &self.context)
    }
}

/// The types of the columns of `t`, then its rows.
pub fn contents(context: Result<&Context, Error>) -> Vec<String> {
    let context = context.unwrap();
    let columns = context.table("t").unwrap().columns();
    let types = Vec::from_iter(columns.iter().map(|name| format!("'{name}:' || typeof(`{name}`)")));
    let types = query(context, &format!("SELECT {} FROM t LIMIT 1", types.join(", ")));
    [types, query(context, "SELECT * FROM t")].concat()
}

/// Opening or reading `t` fails with `class`, and a message that has all of `words`.
#[track_caller]
pub fn assert_fails(context: Result<&Context, Error>, class: &str, words: &[&str]) {
    let outcome = context.and_then(|context| context.sql("SELECT * FROM t")?.run());
    let error = outcome.err().expect("an error");
    assert_eq!(error.class().to_string(), class, "{error}");
    assert!(words.iter().all(|word| error.message().contains(word)), "{error}");
}

const CSV: &str = "(v INT) USING csv OPTIONS (";

#[test]
fn partitions_are_typed_unescaped_and_nullable() {
    let folder = Folder::with(&[
        ("day=2024-02-29/n=01/s=a%2Fb%3A 5%25/0.csv", "1"),
        ("day=2024-03-01/n=3000000000/s=__HIVE_DEFAULT_PARTITION__/0.csv", "2"),
        ("day=2024-03-01/.0.csv.crc", "junk"),
        ("_temporary/0.csv", "junk"),
        ("_SUCCESS", ""),
    ]);
    let expected = [
        "v:int day:date n:bigint s:string",
        "1 2024-02-29 1 a/b: 5%",
        "2 2024-03-01 3000000000 NULL",
    ];
    assert_eq!(contents(folder.view(CSV, "")), expected);
}

#[test]
fn a_partition_that_a_filter_rules_out_is_not_read() {
    let folder = Folder::with(&[("k=1/0.csv", "10"), ("k=2/0.csv", "no number")]);
    let context = folder.view(CSV, "").unwrap();
    assert_eq!(query(context, "SELECT v FROM t WHERE k % 2 = 1"), ["10"]);
    assert_eq!(query(context, "SELECT count(v) FROM t WHERE k = 3"), ["0"]);
    assert_eq!(
        failure(context, "SELECT v FROM t"),
        "MALFORMED_RECORD_IN_PARSING.WITHOUT_SUGGESTION"
    );
}

#[test]
fn partitions_must_agree() {
    let folder = Folder::with(&[("a=1/0.csv", "1"), ("b=1/0.csv", "2")]);
    assert_fails(folder.view(CSV, ""), "CONFLICTING_PARTITION_COLUMN_NAMES", &["b=1"]);
    assert_eq!(
        contents(folder.view(&format!("{CSV} recursiveFileLookup 'true',"), "")),
        ["v:int", "1", "2"]
    );
}

#[test]
fn globs_choose_files() {
    let folder =
        Folder::with(&[("x/a.csv", "1"), ("x/b.csv", "2"), ("y/a.csv", "3"), ("y/c.csv", "4")]);
    assert_eq!(contents(folder.view(CSV, "*/a.csv")), ["v:int", "1", "3"]);
    assert_eq!(contents(folder.view(CSV, "{x,y}/[bc].csv")), ["v:int", "2", "4"]);
    assert_fails(folder.view(CSV, "*/d.csv"), "PATH_NOT_FOUND", &["d.csv"]);
}

#[test]
fn each_query_sees_the_files_as_they_are() {
    let folder = Folder::with(&[("data/0.csv", "1")]);
    let context = folder.view(CSV, "data").unwrap();
    assert_eq!(query(context, "SELECT sum(v) FROM t"), ["1"]);
    folder.write("data/1.csv", "20");
    assert_eq!(query(context, "SELECT sum(v) FROM t"), ["21"]);
    std::fs::remove_dir_all(folder.path("data")).unwrap();
    assert_fails(Ok(context), "FAILED_READ_FILE.FILE_NOT_EXIST", &["data"]);
}

#[test]
fn tables_with_a_log_are_refused_by_name() {
    let folder = Folder::with(&[
        ("delta/_delta_log/0.json", ""),
        ("delta/k=1/0.parquet", ""),
        ("iceberg/metadata/v1.metadata.json", ""),
        ("iceberg/data/0.parquet", ""),
    ]);
    for path in ["delta", "delta/k=1", "delta/*/*.parquet"] {
        assert_fails(folder.table(path), "NOT_IMPLEMENTED", &["Delta"]);
    }
    for path in ["iceberg", "iceberg/data"] {
        assert_fails(folder.table(path), "NOT_IMPLEMENTED", &["Iceberg"]);
    }
}

#[test]
fn an_unknown_option_is_refused() {
    let folder = Folder::with(&[("0.csv", "1")]);
    assert_fails(folder.view(&format!("{CSV} haeder 'true',"), ""), "NOT_IMPLEMENTED", &["haeder"]);
}
