//! Runs the statements that change the catalog or the settings.

use std::sync::Arc;

use wholestage_runtime::batch::Batch;
use wholestage_runtime::workers::Workers;

use crate::analyzer::Command;
use crate::catalog::{Cache, Catalog, Key, Source, StoredTable};
use crate::plan::{Operator, Plan};
use crate::sources::{Destination, MemoryTable};
use crate::types::{Error, Field, Result, Settings, error};

/// What a command changes, and what it needs to do so. If it fails, the changes are to be dropped.
pub struct CommandRunner<'a> {
    pub catalog: &'a mut Catalog,
    pub settings: &'a mut Settings,
    pub workers: &'a Workers,
    /// Runs an analyzed plan.
    pub query: &'a dyn Fn(Plan) -> Result<Vec<Batch>>,
}

impl CommandRunner<'_> {
    pub fn run(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Sequence(commands) => {
                commands.into_iter().try_for_each(|next| self.run(next))?
            }
            Command::CreateDatabase(database) => self.catalog.create_database(database),
            Command::DropDatabase(database) => self.catalog.drop_database(&database)?,
            Command::Use(database) => self.catalog.use_database(database),
            Command::Define { key, source } => self.catalog.define(key, source),
            Command::Create { key, columns, partitioned_by, rows } => {
                let fields: Vec<Field> =
                    columns.iter().map(|column| column.field.clone()).collect();
                let batches = self.rows_for(&fields, rows)?;
                let rows = Arc::new(MemoryTable::from_batches(fields, &batches, self.workers)?);
                self.catalog
                    .define(key, Source::Stored(StoredTable { columns, partitioned_by, rows }));
            }
            Command::Insert { key, rows, overwrite } => self.insert(key, rows, overwrite)?,
            Command::Write { key, source, rows, mode } => {
                let batches = (self.query)(rows)?;
                Destination::new(&source, self.settings)?.write(&batches, &mode, self.workers)?;
                self.catalog.define(key, Source::open(source, self.settings)?);
            }
            Command::Drop(key) => _ = self.catalog.remove(&key),
            Command::Cache { key, rows, reads } => {
                let rows = Arc::new(self.load(rows)?);
                self.catalog.cache(&key, Cache { rows, reads });
            }
            Command::Uncache(only) => {
                self.catalog.uncache(|key, _| only.as_ref().is_none_or(|only| only == key));
            }
            Command::Set { key, value } => self.settings.set(&key, &value)?,
            Command::Reset(Some(key)) => self.settings.reset(&key),
            Command::Reset(None) => *self.settings = Settings::default(),
        }
        Ok(())
    }

    fn insert(&mut self, key: Key, rows: Plan, overwrite: bool) -> Result<()> {
        let Some(Source::Stored(table)) = self.catalog.get(&key).map(|entry| &entry.source) else {
            return Err(Error::internal(format!("`{key}` changed after it was analyzed.")));
        };
        let fields: Vec<Field> = table.columns.iter().map(|column| column.field.clone()).collect();
        let batches = self.rows_for(&fields, rows)?;
        let rows = match overwrite {
            true => MemoryTable::from_batches(fields, &batches, self.workers)?,
            false => table.rows.appended(&batches, self.workers)?,
        };
        let table = StoredTable { rows: Arc::new(rows), ..table.clone() };
        self.catalog.define(key, Source::Stored(table));
        Ok(())
    }

    /// Runs a plan whose rows are to be stored as these fields.
    fn rows_for(&self, fields: &[Field], rows: Plan) -> Result<Vec<Batch>> {
        let batches = (self.query)(rows)?;
        for (at, field) in fields.iter().enumerate().filter(|(_, field)| !field.nullable) {
            let has_null =
                |batch: &Batch| (0..batch.len).any(|row| batch.columns[at].get(row).is_null());
            if batches.iter().any(has_null) {
                return Err(error!(NOT_NULL_ASSERT_VIOLATION, "`{}` cannot be NULL.", field.name));
            }
        }
        Ok(batches)
    }

    /// A whole table is read directly, with no query.
    fn load(&self, rows: Plan) -> Result<MemoryTable> {
        if let Operator::Scan(scan) = rows.operator() {
            return MemoryTable::load(scan.table.as_ref(), self.workers);
        }
        let fields = rows.output().iter().map(|column| Field {
            name: column.name.clone(),
            data_type: column.data_type.clone(),
            nullable: rows.is_nullable(column.id),
        });
        MemoryTable::from_batches(fields.collect(), &(self.query)(rows.clone())?, self.workers)
    }
}
