//! Snappy decompression.

use crate::sources::files::Fault;

/// The bytes that `input` stands for, which lie at the front of `buffer`.
pub fn decompress<'a>(input: &[u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8], Fault> {
    let len = snap::raw::decompress_len(input)?;
    buffer.resize(buffer.len().max(len), 0);
    snap::raw::Decoder::new().decompress(input, buffer)?;
    Ok(&buffer[..len])
}
