//! What is promised about every vector of a column, and so what code may assume.

use std::sync::Arc;

use super::{Layout, Strings};
use crate::value::DataType;

/// The least and greatest value, both included.
pub type Bounds = (i128, i128);

/// Generated code indexes memory and drops checks on the strength of these promises: whoever
/// makes one must have checked it against the data.
#[derive(Clone, Debug)]
pub struct Shape {
    pub layout: Layout,
    /// The one dictionary, never empty, that all vectors are coded with.
    pub dictionary: Option<Arc<Strings>>,
    pub nullable: bool,
    /// Of the integers or codes that are not NULL. Present exactly for integer layouts.
    pub bounds: Option<Bounds>,
}

impl Shape {
    /// Nothing is known but the type.
    pub fn of(data_type: &DataType, nullable: bool) -> Shape {
        match data_type.bounds() {
            Some(bounds) => Shape::integers(bounds, nullable),
            None => {
                Shape { layout: Layout::of(data_type), dictionary: None, nullable, bounds: None }
            }
        }
    }

    pub fn integers(bounds: Bounds, nullable: bool) -> Shape {
        Shape { layout: Layout::holding(bounds), dictionary: None, nullable, bounds: Some(bounds) }
    }

    pub fn coded(dictionary: Arc<Strings>, nullable: bool) -> Shape {
        let codes = Shape::integers((0, dictionary.len() as i128 - 1), nullable);
        Shape { dictionary: Some(dictionary), ..codes }
    }

    pub fn or_null(self, nullable: bool) -> Shape {
        Shape { nullable: self.nullable || nullable, ..self }
    }

    /// Whether it holds byte strings, plain or coded.
    pub fn is_bytes(&self) -> bool {
        self.dictionary.is_some() || self.layout == Layout::Strings
    }

    /// Whether it holds byte strings that must be read to be compared.
    pub fn is_text(&self) -> bool {
        self.is_bytes() && self.ordinals().is_none()
    }

    /// The bounds of integers that compare and group as the values they stand for do.
    pub fn ordinals(&self) -> Option<Bounds> {
        self.bounds.filter(|_| self.dictionary.as_ref().is_none_or(|entries| entries.is_ordered()))
    }

    pub fn shares_dictionary(&self, other: &Shape) -> bool {
        self.dictionary.as_ref().map(Arc::as_ptr) == other.dictionary.as_ref().map(Arc::as_ptr)
    }

    /// The same values with no dictionary.
    pub fn decoded(&self) -> Shape {
        if self.is_bytes() { Shape::of(&DataType::Binary, self.nullable) } else { self.clone() }
    }

    /// A shape to which the vectors of both conform.
    pub fn union(&self, other: &Shape) -> Shape {
        let either = match (self.bounds, other.bounds) {
            _ if !self.shares_dictionary(other) => self.decoded(),
            (Some(a), Some(b)) => {
                let bounds = (a.0.min(b.0), a.1.max(b.1));
                match self.dictionary {
                    // The code under a NULL must stay valid, and may lie outside the bounds.
                    Some(_) => Shape {
                        layout: self.layout.max(other.layout),
                        bounds: Some(bounds),
                        ..self.clone()
                    },
                    None => Shape::integers(bounds, self.nullable),
                }
            }
            _ => self.clone(),
        };
        either.or_null(other.nullable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::batch::Vector;

    #[test]
    fn a_union_keeps_the_codes_under_nulls_valid() {
        let dictionary = Arc::new(Strings::from_iter((0..130).map(|code| code.to_string())));
        let codes =
            Vector::coded(vec![5_i16, 128], dictionary.clone()).with_nulls(Some(vec![0, 1].into()));
        let tight = Shape { bounds: codes.bounds(), ..Shape::coded(dictionary, true) };
        let conformed = codes.conform(&tight.union(&tight));
        assert_eq!([conformed.bytes(0), conformed.bytes(1)], [&b"5"[..], b"128"]);
    }
}
