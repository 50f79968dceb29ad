//! A new file that is written in parts, and is on the disk once it is closed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::thread::{self, JoinHandle};

/// So many bytes are synced while more are being made, so that little is left to wait for at the end.
const SYNC_BYTES: usize = 2 << 20;

/// Keeps its file open only until it is flushed, as a write may have thousands of them.
pub struct Appender {
    path: PathBuf,
    open: Option<File>,
    unsynced: usize,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl Appender {
    pub fn create(path: PathBuf) -> io::Result<Appender> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::create_new(&path)?;
        Ok(Appender { path, open: None, unsynced: 0, syncing: None })
    }

    pub fn close(mut self) -> io::Result<()> {
        self.opened()?.sync_all()?;
        self.await_sync()
    }

    fn opened(&mut self) -> io::Result<&mut File> {
        let reopen = || File::options().append(true).open(&self.path);
        let file = self.open.take().map_or_else(reopen, Ok)?;
        Ok(self.open.insert(file))
    }

    /// The system tells of a failed write only once, so each sync's result counts.
    fn await_sync(&mut self) -> io::Result<()> {
        let Some(thread) = self.syncing.take() else { return Ok(()) };
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Write for Appender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.opened()?.write(bytes).inspect(|written| self.unsynced += written)
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(file) = self.open.take()
            && self.unsynced >= SYNC_BYTES
            && self.syncing.as_ref().is_none_or(JoinHandle::is_finished)
        {
            self.await_sync()?;
            self.syncing = Some(thread::Builder::new().spawn(move || file.sync_data())?);
            self.unsynced = 0;
        }
        Ok(())
    }
}
