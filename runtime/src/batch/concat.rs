//! Joining vectors end to end.

use bytemuck::Pod;

use super::{Native, Shape, Strings, Values, Vector};
use crate::match_layout;
use crate::memory::{Block, split_by};
use crate::workers::Workers;

/// Copies smaller than this are not worth waking a thread for.
const PARALLEL_BYTES: usize = 1 << 20;

impl Vector {
    /// All rows of `parts` in one vector of `shape`, whose promises they must meet.
    pub fn concat<'a>(shape: &Shape, parts: impl IntoIterator<Item = &'a Vector>) -> Vector {
        Vector::concat_on(&Workers::ALONE, shape, parts)
    }

    /// [`Vector::concat`], in parallel.
    pub fn concat_on<'a>(
        workers: &Workers,
        shape: &Shape,
        parts: impl IntoIterator<Item = &'a Vector>,
    ) -> Vector {
        let mut parts: Vec<Vector> = parts.into_iter().map(|part| part.conform(shape)).collect();
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let values = match_layout!(shape.layout,
            T => T::wrap(join(workers, parts.iter().filter_map(|p| p.values.as_slice())).freeze()),
            Strings => join_strings(workers, &parts).into(),
        );
        let nulls = || join(workers, parts.iter().filter_map(|p| p.nulls.as_deref())).freeze();
        Vector { values, dictionary: shape.dictionary.clone(), nulls: shape.nullable.then(nulls) }
    }
}

fn join<'a, T: Pod>(workers: &Workers, parts: impl Iterator<Item = &'a [T]>) -> Block<T> {
    let parts: Vec<&[u8]> = parts.map(bytemuck::cast_slice).collect();
    let bytes: usize = parts.iter().map(|part| part.len()).sum();
    let mut whole = Block::scratch(bytes / size_of::<T>());
    copy(
        workers.if_worthwhile(bytes >= PARALLEL_BYTES),
        &parts,
        bytemuck::cast_slice_mut(&mut whole),
    );
    whole
}

fn copy(workers: &Workers, parts: &[&[u8]], whole: &mut [u8]) {
    let places = split_by(whole, parts.iter().map(|part| part.len()));
    workers.map(places.into_iter().zip(parts), |(place, part)| place.copy_from_slice(part));
}

fn join_strings(workers: &Workers, parts: &[Vector]) -> Strings {
    let mut offsets = Block::scratch(parts.iter().map(Vector::len).sum::<usize>() + 1);
    let mut bytes = Vec::with_capacity(parts.len());
    let mut end = 0;
    offsets[0] = end;
    for (place, part) in
        split_by(&mut offsets[1..], parts.iter().map(Vector::len)).into_iter().zip(parts)
    {
        let Values::Strings(strings) = &part.values else { continue };
        let (first, last) = (strings.offsets()[0], strings.offsets()[strings.len()]);
        place
            .iter_mut()
            .zip(&strings.offsets()[1..])
            .for_each(|(new, old)| *new = old - first + end);
        bytes.push(&strings.bytes()[first as usize..last as usize]);
        end += last - first;
    }
    Strings::new(offsets.freeze(), join(workers, bytes.into_iter()).freeze())
}
