//! Snappy decompression, which is most of what reading Parquet costs.
//!
//! A stream is a series of short elements, each a literal or a copy of earlier output. A plain
//! decoder waits on each element's tag to find the next, and mispredicts its kind. The two quick
//! loops here do not branch on the kind, and leave whatever is unusual to a careful step.

use std::hint::select_unpredictable;

use super::hybrid::varint;
use crate::sources::files::Fault;

/// No element yields more than this many bytes for each of its own.
const MAX_RATIO: usize = 22;
/// The quick loops copy this many bytes whatever an element's length, or else `LONG` bytes.
const SHORT: usize = 16;
const LONG: usize = 64;
/// Bytes of input in which element sizes are worked out at a time.
const BLOCK: usize = 2048;

#[derive(Clone, Copy)]
struct Tag {
    /// Bytes of output; more than `LONG` if the tag alone does not tell.
    len: u8,
    /// A copy's distance is this plus the bits of `mask` in the bytes after the tag.
    base: u16,
    /// Zero for a literal.
    mask: u32,
}

static TAGS: [Tag; 256] = {
    let mut tags = [Tag { len: u8::MAX, base: 0, mask: 0 }; 256];
    let mut byte = 0;
    while byte < 256 {
        let high = (byte >> 2) as u8;
        match byte & 3 {
            0 if high < 60 => tags[byte].len = high + 1,
            1 => {
                tags[byte] = Tag { len: (high & 7) + 4, base: (high as u16 >> 3) << 8, mask: 0xff }
            }
            2 => tags[byte] = Tag { len: high + 1, base: 0, mask: 0xffff },
            _ => {}
        }
        byte += 1;
    }
    tags
};

impl Tag {
    #[inline(always)]
    fn distance(self, after: u32) -> usize {
        (after & self.mask) as usize + usize::from(self.base)
    }
}

/// The bytes that `input` stands for, which lie at the front of `buffer`.
pub fn decompress<'a>(mut input: &[u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8], Fault> {
    const CORRUPT: &str = "a Snappy page is corrupt";
    let len = Some(varint(&mut input)?).filter(|&len| len <= MAX_RATIO * input.len());
    let len = len.ok_or(CORRUPT)?;
    if buffer.len() < len {
        *buffer = vec![0; len];
    }
    let mut decoder = Decoder { input, output: &mut buffer[..len], read: 0, written: 0 };
    decoder.run().ok_or(CORRUPT)?;
    Ok(&buffer[..len])
}

struct Decoder<'a> {
    input: &'a [u8],
    output: &'a mut [u8],
    read: usize,
    written: usize,
}

impl Decoder<'_> {
    fn run(&mut self) -> Option<()> {
        while self.read < self.input.len() {
            let start = self.read;
            self.pairs();
            let pairs_pay = self.read - start >= 12;
            self.step()?;
            if !pairs_pay {
                self.block()?;
            }
        }
        (self.written == self.output.len()).then_some(())
    }

    /// Integers compress to a literal of their low bytes and a copy of their high ones, over and
    /// over. One load holds both elements.
    #[inline(never)]
    fn pairs(&mut self) {
        let (input, output) = (self.input, &mut *self.output);
        let (mut read, mut written) = (self.read, self.written);
        while let Some(&word) = input[read..].first_chunk()
            && written + SHORT <= output.len()
        {
            let word = u64::from_le_bytes(word);
            let literal = (word as usize >> 2 & 3) + 1;
            let copy = word >> 16 >> ((word & 0xc) * 2);
            let tag = TAGS[usize::from(copy as u8)];
            let (len, distance) = (usize::from(tag.len), tag.distance((copy >> 8) as u32));
            if word & 0xf3 != 0 || len > 8 || distance < len || distance > written {
                break;
            }
            output[written..][..4].copy_from_slice(&word.to_le_bytes()[1..5]);
            written += literal;
            output.copy_within(written - distance..written - distance + 8, written);
            written += len;
            read += literal + 2 + (copy as usize & 3);
        }
        (self.read, self.written) = (read, written);
    }

    /// Works out with SIMD how long an element would be at each byte of a block, so that the next
    /// element is a load and an addition away.
    #[inline(never)]
    fn block(&mut self) -> Option<()> {
        let start = self.read;
        let bytes = self.input[start..].len().saturating_sub(2 * LONG).min(BLOCK);
        let mut sizes = [0; BLOCK];
        for (size, &tag) in sizes[..bytes].iter_mut().zip(&self.input[start..]) {
            *size = if tag & 3 == 0 { (tag >> 2) + 2 } else { (tag & 3) + 1 };
        }
        while self.read < start + bytes {
            self.elements(start, &sizes[..bytes]);
            self.step()?;
        }
        Some(())
    }

    /// Runs to the end of the block at `start`, or to an element that needs care.
    #[inline(always)]
    #[expect(unsafe_code)]
    fn elements(&mut self, start: usize, sizes: &[u8]) {
        let input = &self.input[start..][..sizes.len() + 2 * LONG];
        let (output, room) = (self.output.as_mut_ptr(), self.output.len().saturating_sub(LONG));
        let (mut at, mut written) = (self.read - start, self.written);
        while at < sizes.len() && written < room {
            // SAFETY: `input` goes on for `2 * LONG` bytes after the last of `sizes`.
            let (tag, literal, after) = unsafe {
                let tag = input.as_ptr().add(at);
                (TAGS[usize::from(*tag)], tag.add(1), tag.add(1).cast::<u32>().read_unaligned())
            };
            let (len, distance) = (usize::from(tag.len), tag.distance(u32::from_le(after)));
            // For a literal this is 128, and for a copy its distance.
            let apart = distance | (!tag.mask as usize & 128);
            if apart < len || distance > written {
                break;
            }
            let earlier = output.wrapping_add(written - distance).cast_const();
            let from = select_unpredictable(tag.mask == 0, literal, earlier);
            // SAFETY: a literal has `LONG` bytes of input after it. A copy starts within the output,
            // at or before `written`, after which the output has `LONG` bytes more.
            unsafe {
                if len <= SHORT {
                    from.copy_to(output.add(written), SHORT);
                } else if len <= LONG {
                    from.copy_to(output.add(written), LONG);
                } else {
                    break;
                }
            }
            written += len;
            at += usize::from(sizes[at]);
        }
        (self.read, self.written) = (start + at, written);
    }

    /// Decodes any one element, if there is one left. `None` if it is corrupt.
    #[inline(never)]
    fn step(&mut self) -> Option<()> {
        let Some(&byte) = self.input.get(self.read) else { return Some(()) };
        self.read += 1;
        let (tag, high) = (TAGS[usize::from(byte)], usize::from(byte >> 2));
        match byte & 3 {
            0 => {
                let len = 1 + if high < 60 { high } else { self.number(high - 59)? as usize };
                let literal = self.input.get(self.read..)?.get(..len)?;
                self.output.get_mut(self.written..)?.get_mut(..len)?.copy_from_slice(literal);
                (self.read, self.written) = (self.read + len, self.written + len);
                Some(())
            }
            3 => self.number(4).and_then(|distance| self.copy(distance as usize, high + 1)),
            kind => {
                let distance = tag.distance(self.number(kind.into())?);
                self.copy(distance, tag.len.into())
            }
        }
    }

    fn number(&mut self, bytes: usize) -> Option<u32> {
        let digits = self.input.get(self.read..self.read + bytes)?;
        self.read += bytes;
        Some(digits.iter().rev().fold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    /// A copy may overlap its own output, which then repeats.
    fn copy(&mut self, distance: usize, len: usize) -> Option<()> {
        let (from, end) = (self.written.checked_sub(distance)?, self.written + len);
        if distance == 0 || end > self.output.len() {
            return None;
        }
        while self.written < end {
            let run = (self.written - from).min(end - self.written);
            self.output.copy_within(from..from + run, self.written);
            self.written += run;
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Stretches of integers, of words, of runs and of noise.
    fn data() -> impl Strategy<Value = Vec<u8>> {
        let integers =
            (1..40_u32).prop_flat_map(|bits| prop::collection::vec(0..1_u64 << bits, 0..300));
        let stretch = prop_oneof![
            integers.prop_map(|integers| bytemuck::cast_slice(&integers).to_vec()),
            "(quick |final |deposits |[a-z]{1,3}){0,200}".prop_map(String::into_bytes),
            ("[a-c]{1,20}", 0..100_usize).prop_map(|(unit, times)| unit.repeat(times).into_bytes()),
            prop::collection::vec(any::<u8>(), 0..400),
        ];
        prop::collection::vec(stretch, 0..5).prop_map(|stretches| stretches.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_the_reference_even_on_damage(data in data(), at: prop::sample::Index, byte: u8) {
            let mut compressed = snap::raw::Encoder::new().compress_vec(&data).unwrap();
            let mut buffer = Vec::new();
            prop_assert_eq!(decompress(&compressed, &mut buffer).unwrap(), &data[..]);
            *at.get_mut(&mut compressed) = byte;
            let expected = snap::raw::Decoder::new().decompress_vec(&compressed).ok();
            prop_assert_eq!(decompress(&compressed, &mut buffer).ok(), expected.as_deref());
        }
    }
}
