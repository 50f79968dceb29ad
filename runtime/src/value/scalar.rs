//! One value, in its physical form.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A literal or a single cell. Its meaning comes from the `DataType` that goes with it.
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    /// Any type with `bounds`: booleans, integers, unscaled decimals, dates, times, intervals.
    Int(i128),
    /// DOUBLE, or a FLOAT widened exactly.
    Float(f64),
    /// Strings, binary, and the encoded form of arrays, maps and structs.
    Bytes(Arc<[u8]>),
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn as_int(&self) -> Option<i128> {
        if let Value::Int(value) = self { Some(*value) } else { None }
    }

    pub fn as_float(&self) -> Option<f64> {
        if let Value::Float(value) = self { Some(*value) } else { None }
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        if let Value::Bytes(value) = self { Some(value) } else { None }
    }

    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    fn identity(&self) -> (Option<i128>, Option<u64>, Option<&[u8]>) {
        (self.as_int(), self.as_float().map(f64::to_bits), self.as_bytes())
    }
}

/// Identity, not SQL equality: NULL equals NULL, and floats compare by their bits.
impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
