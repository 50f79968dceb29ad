//! An open file, read at given offsets. Mapping it would crash the process if it were cut short.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::sources::files::DataFile;
use crate::types::Result;

/// Enough for most page headers.
const HEADER_BYTES: usize = 256;

#[derive(Clone)]
pub struct Source {
    file: Arc<File>,
    len: u64,
}

impl Source {
    pub fn open(file: &DataFile) -> Result<Source> {
        Ok(Source { file: Arc::new(file.open()?), len: file.len })
    }

    fn from(&self, offset: u64) -> Cursor {
        Cursor { file: self.file.clone(), offset }
    }
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for Source {
    type T = BufReader<Cursor>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(HEADER_BYTES, self.from(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.len {
            return Err(ParquetError::EOF("data lies beyond the end of the file".into()));
        }
        // Where it can, it reads into memory that was not cleared first.
        let mut bytes = Vec::with_capacity(length);
        #[cfg(unix)]
        rustix::io::pread(&*self.file, rustix::buffer::spare_capacity(&mut bytes), start).ok();
        let read = bytes.len().min(length);
        bytes.resize(length, 0);
        self.from(start + read as u64).read_exact(&mut bytes[read..])?;
        Ok(bytes.into())
    }
}

/// A position of its own in a file that others read too.
pub struct Cursor {
    file: Arc<File>,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.offset)?;
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}
