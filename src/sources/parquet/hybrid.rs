//! Parquet's mix of repeated and bit-packed runs, which holds dictionary codes and NULL flags.

use crate::sources::files::Fault;

const TRUNCATED: &str = "a run of values is cut short";

/// Takes an unsigned LEB128 number off the front of `bytes`.
pub fn varint(bytes: &mut &[u8]) -> Result<usize, Fault> {
    let mut number = 0_u64;
    for shift in (0..35).step_by(7) {
        let byte = *bytes.split_off_first().ok_or(TRUNCATED)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number.try_into()?);
        }
    }
    Err("a number is too long".into())
}

/// The first `count` values of `width` bits.
pub fn decode(mut bytes: &[u8], width: usize, count: usize) -> Result<Vec<u32>, Fault> {
    let unpack = UNPACK.get(width).ok_or("values are wider than 32 bits")?;
    // Values are packed in groups of 8, so the last group may have some to spare.
    let mut values = vec![0; count + 8];
    let mut done = 0;
    while done < count {
        let header = varint(&mut bytes)?;
        if header & 1 == 0 {
            let repeated = bytes.split_off(..width.div_ceil(8)).ok_or(TRUNCATED)?;
            let value = repeated.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
            let run = (header >> 1).min(count - done);
            values[done..][..run].fill(value);
            done += run;
        } else {
            let groups = (header >> 1).min((count - done).div_ceil(8));
            if bytes.len() * 8 < (groups * 8).min(count - done) * width {
                return Err(TRUNCATED.into());
            }
            unpack(bytes, &mut values[done..].as_chunks_mut().0[..groups]);
            bytes = bytes.get(groups * width..).unwrap_or_default();
            done += groups * 8;
        }
    }
    values.truncate(count);
    Ok(values)
}

/// From definition levels of one bit, a byte for each of `rows`: 1 for NULL. `None` if none is.
pub fn null_flags(levels: &[u8], rows: usize) -> Result<Option<Vec<u8>>, Fault> {
    let mut rest = levels;
    if rows == 0 || (varint(&mut rest)? == rows << 1 && rest.first() == Some(&1)) {
        return Ok(None);
    }
    let flags = Vec::from_iter(decode(levels, 1, rows)?.into_iter().map(|l| u8::from(l == 0)));
    Ok(flags.contains(&1).then_some(flags))
}

type Unpack = fn(&[u8], &mut [[u32; 8]]);

macro_rules! for_widths {
    ($($width:literal)*) => { [$(unpack::<$width>),*] };
}

static UNPACK: [Unpack; 33] = for_widths!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
);

/// With the width a constant, each value is a load, a shift and a mask.
fn unpack<const WIDTH: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) {
    for (index, group) in groups.iter_mut().enumerate() {
        let rest = &bytes[index * WIDTH..];
        let padded;
        let window = match rest.first_chunk::<40>() {
            Some(window) => window,
            None => {
                padded = pad(rest);
                &padded
            }
        };
        for (lane, value) in group.iter_mut().enumerate() {
            let word: u64 = bytemuck::pod_read_unaligned(&window[lane * WIDTH / 8..][..8]);
            *value = (u64::from_le(word) >> (lane * WIDTH % 8) & ((1 << WIDTH) - 1)) as u32;
        }
    }
}

#[cold]
fn pad(bytes: &[u8]) -> [u8; 40] {
    let mut padded = [0; 40];
    padded[..bytes.len()].copy_from_slice(bytes);
    padded
}
