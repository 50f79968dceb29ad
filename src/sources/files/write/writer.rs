//! Takes rows as a query makes them, and holds only a bounded number at a time.
//!
//! Rows wait for their file until they fill a chunk, or until too many are waiting in all. Each
//! chunk is encoded on a thread of its own, and appended to its file in turn.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use foldhash::HashMap;
use wholestage_runtime::batch::{Batch, Vector};
use wholestage_runtime::workers::Workers;

use super::encoder::{Chunk, Output, Part};
use super::places::Place;
use super::stage::failed;
use super::{Destination, Stage};
use crate::sources::files::Fault;
use crate::sources::table::BATCH_ROWS;
use crate::types::{Bytes, Error, Result};

/// The most bytes of rows that wait, unless the memory limit is low.
const WAITING_BYTES: usize = 64 << 20;
/// Enough for the most deeply nested type. Only the pages that are touched take memory.
const STACK_BYTES: usize = 64 << 20;

pub struct Writer<'a> {
    destination: &'a Destination,
    /// The names of files start with this, so that they sort in the order of their writing.
    prefix: String,
    files: Vec<File>,
    /// The position of the file that takes each place's rows.
    current: HashMap<Place, usize>,
    /// The rows that wait, and no fewer than the bytes that they keep in memory.
    waiting_rows: usize,
    waiting_bytes: usize,
    most_bytes: usize,
    /// Each with the position of its file, the oldest first.
    encoding: VecDeque<(usize, JoinHandle<Result<Chunk, Fault>>)>,
    threads: usize,
    /// The last field, so that it outlasts the files in it.
    stage: Stage,
}

struct File {
    output: Output,
    /// All that it has been given, and those of them that wait.
    rows: usize,
    waiting_rows: usize,
    waiting: Vec<Part>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(destination: &'a Destination) -> Result<Writer<'a>> {
        let settings = &destination.settings;
        let limit = settings.memory_limit.and_then(|Bytes(limit)| usize::try_from(limit).ok());
        let now = jiff::Timestamp::now().as_nanosecond();
        Ok(Writer {
            prefix: format!("part-{now:016x}{:08x}", fastrand::u32(..)),
            files: Vec::new(),
            current: HashMap::default(),
            waiting_rows: 0,
            waiting_bytes: 0,
            most_bytes: limit
                .map_or(WAITING_BYTES, |limit| (limit / 8).clamp(1 << 20, WAITING_BYTES)),
            encoding: VecDeque::new(),
            threads: settings.thread_count(),
            stage: Stage::beside(&destination.path)?,
            destination,
        })
    }

    /// Blocks while every thread is encoding.
    pub fn push(&mut self, batch: &Batch) -> Result<()> {
        for rows in batch.all().chunks(BATCH_ROWS) {
            let columns = batch.columns.iter().map(|column| compact(column.take(&rows)));
            let batch = Arc::new(Batch::new(columns.collect(), rows.len()));
            if self.waiting_rows == 0 {
                self.waiting_bytes = 0;
            }
            self.waiting_bytes += batch.size() + batch.len * size_of::<u32>();
            for (place, rows) in self.destination.placement.split(&batch)? {
                self.deal(&place, &batch, &rows)?;
            }
            if self.waiting_bytes > self.most_bytes {
                self.encode_all()?;
            }
        }
        Ok(())
    }

    /// Completes the files. Even without a row there is one, which tells the columns.
    pub fn finish(mut self, workers: &Workers) -> Result<Stage> {
        if self.destination.placement.is_flat() && self.files.is_empty() {
            self.start_file(&Place::default())?;
        }
        self.encode_all()?;
        self.append_until(0)?;
        let path = &self.destination.path;
        workers.try_map(self.files, |file| file.output.close().map_err(|why| failed(path, why)))?;
        Ok(self.stage)
    }

    fn deal(&mut self, place: &Place, batch: &Arc<Batch>, mut rows: &[u32]) -> Result<()> {
        let (file_rows, chunk_rows) =
            (self.destination.file_rows, self.destination.encoder.chunk_rows());
        while !rows.is_empty() {
            let open = self.current.get(place).filter(|&&at| self.files[at].rows < file_rows);
            let at = open.copied().map_or_else(|| self.start_file(place), Ok)?;
            let file = &mut self.files[at];
            let room = (file_rows - file.rows).min(chunk_rows - file.waiting_rows);
            let taken;
            (taken, rows) = rows.split_at(room.min(rows.len()));
            file.waiting.push(Part { batch: batch.clone(), rows: taken.into() });
            file.rows += taken.len();
            file.waiting_rows += taken.len();
            self.waiting_rows += taken.len();
            if taken.len() == room {
                self.encode(at)?;
            }
        }
        Ok(())
    }

    fn start_file(&mut self, place: &Place) -> Result<usize> {
        let Destination { path, is_folder, encoder, .. } = self.destination;
        let (number, Place { folder, bucket }) = (self.files.len(), place);
        let bucket = bucket.map(|bucket| format!("_{bucket:05}")).unwrap_or_default();
        let name = format!("{folder}{}-{number:05}{bucket}.c000.{encoder}", self.prefix);
        let draft = if *is_folder { self.stage.draft().join(name) } else { self.stage.draft() };
        let output = encoder.create(draft).map_err(|why| failed(path, why))?;
        self.files.push(File { output, rows: 0, waiting_rows: 0, waiting: Vec::new() });
        self.current.insert(place.clone(), number);
        Ok(number)
    }

    fn encode_all(&mut self) -> Result<()> {
        (0..self.files.len()).try_for_each(|at| self.encode(at))
    }

    /// Starts on the rows that wait for one file.
    fn encode(&mut self, at: usize) -> Result<()> {
        let (file, encoder) = (&mut self.files[at], self.destination.encoder.clone());
        if file.waiting.is_empty() {
            return Ok(());
        }
        self.waiting_rows -= std::mem::take(&mut file.waiting_rows);
        let parts = std::mem::take(&mut file.waiting);
        let thread =
            thread::Builder::new().stack_size(STACK_BYTES).spawn(move || encoder.encode(&parts));
        self.encoding.push_back((at, thread.map_err(|why| failed(&self.destination.path, why))?));
        self.append_until(self.threads)
    }

    /// Waits for the oldest chunks, until at most so many are left.
    fn append_until(&mut self, left: usize) -> Result<()> {
        while self.encoding.len() > left
            && let Some((at, thread)) = self.encoding.pop_front()
        {
            let chunk = thread.join().map_err(|_| Error::internal("An encoder panicked."))?;
            let appended = chunk.and_then(|chunk| self.files[at].output.append(chunk));
            appended.map_err(|why| failed(&self.destination.path, why))?;
        }
        Ok(())
    }
}

/// A few codes into a page of strings would keep all of it in memory. An ordered dictionary
/// belongs to a whole table, which keeps it anyway.
fn compact(vector: Vector) -> Vector {
    match &vector.dictionary {
        Some(strings) if !strings.is_ordered() => vector.decoded(),
        _ => vector,
    }
}
