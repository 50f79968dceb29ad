//! The functions of a row's place in its partition.

use super::Partitions;
use crate::batch::Vector;

impl Partitions<'_> {
    pub fn row_number(self) -> Vector {
        Vector::new(self.each_row(|partition, row| (row - partition.start + 1) as i32))
    }

    pub fn rank(self) -> Vector {
        Vector::new(
            self.each_peer(|partition, peers, _| (peers.start - partition.start + 1) as i32),
        )
    }

    pub fn dense_rank(self) -> Vector {
        Vector::new(self.each_peer(|_, _, before| before as i32 + 1))
    }

    pub fn percent_rank(self) -> Vector {
        Vector::new(self.each_peer(|partition, peers, _| {
            (peers.start - partition.start) as f64 / (partition.len() - 1).max(1) as f64
        }))
    }

    pub fn cume_dist(self) -> Vector {
        Vector::new(self.each_peer(|partition, peers, _| {
            (peers.end - partition.start) as f64 / partition.len() as f64
        }))
    }

    /// Where the rows do not divide evenly, the first tiles each take one more.
    pub fn ntile(self, tiles: u32) -> Vector {
        let tiles = tiles.max(1) as usize;
        Vector::new(self.each_row(|partition, row| {
            let (size, larger) = (partition.len() / tiles, partition.len() % tiles);
            let row = row - partition.start;
            let tile =
                if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size };
            tile as i32 + 1
        }))
    }
}
