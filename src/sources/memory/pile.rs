//! A vector that grows at its end, with many threads writing at once.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow_buffer::{ArrowNativeType, Buffer};
use bytemuck::Pod;
use itertools::{Itertools, izip};
use wholestage_runtime::batch::{Layout, Native, ScalarBuffer, Strings, Values, Vector};
use wholestage_runtime::match_layout;
use wholestage_runtime::memory::{Block, split_by};
use wholestage_runtime::workers::Workers;

pub struct Pile {
    layout: Layout,
    len: usize,
    /// Fixed-width values, or the offsets of strings.
    values: Bytes,
    strings: Bytes,
    /// Empty until the first NULL.
    nulls: Bytes,
}

impl Pile {
    pub fn new(layout: Layout) -> Pile {
        let [mut values, strings, nulls] = std::array::from_fn(|_| Bytes::new());
        if layout == Layout::Strings {
            values.extend::<i64>(1, 1.0).fill(0);
        }
        Pile { layout, len: 0, values, strings, nulls }
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Appends `pieces`, whose values must fit the layout. `progress` is the share of all rows to
    /// come that the pile then holds.
    pub fn append(&mut self, pieces: &[Vector], progress: f64, workers: &Workers) {
        match self.layout {
            Layout::Strings => self.append_strings(pieces, progress, workers),
            _ => self.append_fixed(pieces, progress, workers),
        }
        if self.nulls.used > 0 || pieces.iter().any(|piece| piece.nulls.is_some()) {
            self.append_nulls(pieces, progress, workers);
        }
        self.len += lengths(pieces).sum::<usize>();
    }

    fn append_fixed(&mut self, pieces: &[Vector], progress: f64, workers: &Workers) {
        let layout = self.layout;
        let sizes = lengths(pieces).map(|rows| rows * layout.width());
        let slots = split_by(self.values.extend::<u8>(sizes.clone().sum(), progress), sizes);
        workers.map(izip!(pieces, slots), |(piece, slot)| {
            match_layout!(layout,
                T => if let Some(values) = T::unwrap(&piece.values.to_layout(layout)) {
                    slot.copy_from_slice(values.inner());
                },
                Strings => unreachable!("not of fixed width"),
            )
        });
    }

    fn append_strings(&mut self, pieces: &[Vector], progress: f64, workers: &Workers) {
        let plain = workers.map(pieces, |piece| match piece.decoded().values {
            Values::Strings(strings) => strings,
            _ => unreachable!("not strings"),
        });
        let spans = plain.iter().map(|s| s.offsets()[0] as usize..s.offsets()[s.len()] as usize);
        let sizes = spans.clone().map(|span| span.len());
        let advance = |end: &mut usize, size| Some(std::mem::replace(end, *end + size) as i64);
        let starts = sizes.clone().scan(self.strings.used, advance).collect_vec();
        let bytes = split_by(self.strings.extend::<u8>(sizes.clone().sum(), progress), sizes);
        let ends = self.values.extend::<i64>(lengths(pieces).sum(), progress);
        let tasks = izip!(&plain, spans, starts, bytes, split_by(ends, lengths(pieces)));
        workers.map(tasks, |(strings, span, start, bytes, ends)| {
            let shift = start - span.start as i64;
            bytes.copy_from_slice(&strings.bytes()[span]);
            ends.iter_mut().zip(&strings.offsets()[1..]).for_each(|(end, own)| *end = own + shift);
        });
    }

    fn append_nulls(&mut self, pieces: &[Vector], progress: f64, workers: &Workers) {
        let unflagged = self.len - self.nulls.used;
        let flags = self.nulls.extend::<u8>(unflagged + lengths(pieces).sum::<usize>(), progress);
        let (earlier, flags) = flags.split_at_mut(unflagged);
        earlier.fill(0);
        let tasks = izip!(pieces, split_by(flags, lengths(pieces)));
        workers.map(tasks, |(piece, slot)| match &piece.nulls {
            Some(nulls) => slot.copy_from_slice(nulls),
            None => slot.fill(0),
        });
    }

    pub fn finish(self) -> Vector {
        let values = match_layout!(self.layout,
            T => T::wrap(self.values.freeze()),
            Strings => Strings::new(self.values.freeze(), self.strings.freeze()).into(),
        );
        Vector::new(values).with_nulls((self.nulls.used > 0).then(|| self.nulls.freeze()))
    }
}

fn lengths(pieces: &[Vector]) -> impl Iterator<Item = usize> + Clone {
    pieces.iter().map(Vector::len)
}

/// Memory that is aligned for any layout.
struct Bytes {
    block: Block<i128>,
    /// The words of `block` that lie before the first value.
    skipped: usize,
    used: usize,
}

impl Bytes {
    fn new() -> Bytes {
        Bytes { block: Block::scratch(0), skipped: 0, used: 0 }
    }

    /// Room for `count` more values. Pages that are never written cost nothing, so it reserves
    /// generously for those still to come.
    fn extend<T: Pod>(&mut self, count: usize, progress: f64) -> &mut [T] {
        let (start, end) = (self.used, self.used + count * size_of::<T>());
        if end > size_of_val(&self.block[self.skipped..]) {
            let growth = if progress < 1.0 { (1.5 / progress).min(256.0) } else { 1.0 };
            let words = |bytes: usize| bytes.div_ceil(size_of::<i128>());
            let room = (end as f64 * growth) as usize;
            let skipped = words(stagger(room));
            let mut block = Block::scratch(skipped + words(room));
            block[skipped..][..words(start)]
                .copy_from_slice(&self.block[self.skipped..][..words(start)]);
            (self.block, self.skipped) = (block, skipped);
        }
        self.used = end;
        let values = bytemuck::cast_slice_mut(&mut self.block[self.skipped..]);
        &mut values[start / size_of::<T>()..][..count]
    }

    fn freeze<T: ArrowNativeType>(self) -> ScalarBuffer<T> {
        let skipped = self.skipped * size_of::<i128>() / size_of::<T>();
        ScalarBuffer::new(Buffer::from(self.block.freeze()), skipped, self.used / size_of::<T>())
    }
}

/// How far into its block a column of this size starts. Large blocks are aligned alike, so that
/// otherwise one row of all columns would fall into one set of each cache.
fn stagger(bytes: usize) -> usize {
    const LINE: usize = 64;
    static COLUMNS: AtomicUsize = AtomicUsize::new(0);
    let lines = (bytes / 16 / LINE).clamp(1, 1024);
    COLUMNS.fetch_add(1, Relaxed).wrapping_mul(67) % lines * LINE
}
