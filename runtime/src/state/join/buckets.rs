//! A parallel counting sort of row numbers.

use std::ops::Range;

use crate::memory::{Block, split_by};
use crate::workers::{Workers, chunks};

/// The bucket of a row that goes in none.
pub const NO_BUCKET: u32 = u32::MAX;
pub const CHUNK_ROWS: usize = 1 << 15;
/// Buckets sorted at a time: their counters stay in cache.
const PARTITION_BITS: u32 = 14;

/// Bucket `b` holds `rows[starts[b]..starts[b + 1]]`, ascending.
pub struct Buckets {
    pub starts: Block<u32>,
    pub rows: Block<u32>,
}

/// One chunk's `[bucket, row]` pairs, by partition.
struct Partitioned {
    pairs: Vec<[u32; 2]>,
    ends: Vec<usize>,
}

impl Buckets {
    pub fn new(
        rows: usize,
        buckets: usize,
        workers: &Workers,
        buckets_of: impl Fn(Range<usize>) -> Vec<u32> + Sync,
    ) -> Buckets {
        let partitions = buckets.div_ceil(1 << PARTITION_BITS);
        let scattered = workers.map(chunks(0..rows, CHUNK_ROWS), |chunk| {
            Partitioned::new(chunk.start as u32, &buckets_of(chunk), partitions)
        });
        let size = |partition| scattered.iter().map(|chunk| chunk.of(partition).len()).sum();
        let sizes: Vec<usize> = (0..partitions).map(size).collect();
        let mut sorted = Buckets {
            starts: Block::scratch(buckets + 1),
            rows: Block::scratch(sizes.iter().sum()),
        };
        let firsts = sizes.iter().scan(0, |next, size| Some(std::mem::replace(next, *next + size)));
        sorted.starts[0] = 0;
        let ends = sorted.starts[1..].chunks_mut(1 << PARTITION_BITS);
        let tasks = ends.zip(split_by(&mut sorted.rows, sizes.iter().copied())).zip(firsts);
        workers.map(tasks.enumerate(), |(partition, ((ends, rows), first))| {
            let pairs = || scattered.iter().flat_map(|chunk| chunk.of(partition));
            let local = |bucket: u32| bucket as usize % (1 << PARTITION_BITS);
            ends.fill(0);
            pairs().for_each(|&[bucket, _]| ends[local(bucket)] += 1);
            // Each count becomes its bucket's start, and placing the rows moves that to its end.
            ends.iter_mut().fold(first as u32, |start, end| start + std::mem::replace(end, start));
            pairs().for_each(|&[bucket, row]| {
                rows[ends[local(bucket)] as usize - first] = row;
                ends[local(bucket)] += 1;
            });
        });
        sorted
    }
}

impl Partitioned {
    fn new(first_row: u32, buckets: &[u32], partitions: usize) -> Partitioned {
        // The rows of no bucket go to one partition more, which nobody reads.
        let partition = |bucket: u32| ((bucket >> PARTITION_BITS) as usize).min(partitions);
        let mut ends = vec![0; partitions + 1];
        buckets.iter().for_each(|&bucket| ends[partition(bucket)] += 1);
        ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
        let mut pairs = vec![[0; 2]; buckets.len()];
        for (&bucket, row) in buckets.iter().zip(first_row..) {
            let end = &mut ends[partition(bucket)];
            pairs[*end] = [bucket, row];
            *end += 1;
        }
        Partitioned { pairs, ends }
    }

    fn of(&self, partition: usize) -> &[[u32; 2]] {
        let start = partition.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.pairs[start..self.ends[partition]]
    }
}
