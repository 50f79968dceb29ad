//! Joining vectors end to end.

use std::sync::Arc;

use super::{Layout, Native, Shape, Strings, Values, Vector};
use crate::match_layout;

impl Vector {
    /// All rows of `parts` in one vector of `shape`, whose promises they must meet.
    pub fn concat<'a>(shape: &Shape, parts: impl IntoIterator<Item = &'a Vector>) -> Vector {
        let mut parts: Vec<Vector> = parts.into_iter().map(|part| part.conform(shape)).collect();
        if parts.len() == 1 {
            return parts.remove(0);
        }
        let values = match_layout!(shape.layout,
            T => joined(parts.iter().filter_map(|part| T::unwrap(&part.values).map(|v| &v[..]))).into(),
            Strings => Values::Strings(Arc::new(concat_strings(&parts))),
        );
        let nulls = || joined(parts.iter().filter_map(|part| part.nulls.as_deref())).into();
        Vector { values, dictionary: shape.dictionary.clone(), nulls: shape.nullable.then(nulls) }
    }
}

fn joined<'a, T: Copy + 'a>(parts: impl Iterator<Item = &'a [T]>) -> Vec<T> {
    parts.collect::<Vec<_>>().concat()
}

fn concat_strings(parts: &[Vector]) -> Strings {
    debug_assert!(parts.iter().all(|part| part.values.layout() == Layout::Strings));
    let mut offsets = Vec::with_capacity(parts.iter().map(Vector::len).sum::<usize>() + 1);
    let mut bytes = Vec::with_capacity(parts.len());
    let mut end = 0;
    offsets.push(end);
    for part in parts {
        let Values::Strings(strings) = &part.values else { continue };
        let (first, last) = (strings.offsets()[0], strings.offsets()[strings.len()]);
        offsets.extend(strings.offsets()[1..].iter().map(|offset| offset - first + end));
        bytes.push(&strings.bytes()[first as usize..last as usize]);
        end += last - first;
    }
    Strings::new(offsets.into(), bytes.concat().into())
}
