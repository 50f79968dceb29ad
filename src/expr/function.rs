//! A scalar function, bound to its argument types and ready to run.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use wholestage_runtime::abi::Kernel;
use wholestage_runtime::value::Wildcards;

#[derive(Clone)]
pub struct Function {
    pub name: Arc<str>,
    /// Whatever else was bound into the kernel and sets its results apart, such as a time zone.
    pub variant: Arc<str>,
    /// The whole meaning, errors included. It takes every argument of the call.
    pub kernel: Kernel,
    pub operation: Operation,
    pub deterministic: bool,
}

/// What a function computes when nothing goes wrong. Generated code does that inline, and on an
/// overflow or a zero divisor calls the kernel, which raises, wraps or gives NULL.
#[derive(Clone, Debug)]
pub enum Operation {
    /// Only the kernel knows.
    Opaque,
    /// On floats, or on the integers that hold the values. Decimals each keep their own type: the
    /// exact result is rounded to the call's scale. Other numbers have the call's type.
    Add,
    Subtract,
    Multiply,
    Negate,
    Abs,
    /// `/` on doubles, or on decimals, rounded half away from zero to the call's scale.
    Divide,
    /// `div` on integers.
    Quotient,
    /// `%` on integers.
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
    /// From the argument's type to the call's, whichever they are.
    Cast,
    /// Whether the first argument matches: LIKE, `startswith` and their kin, with a constant.
    Matches(Arc<Wildcards>),
}

impl PartialEq for Function {
    fn eq(&self, other: &Function) -> bool {
        (&self.name, &self.variant) == (&other.name, &other.variant)
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
