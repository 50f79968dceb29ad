//! The registry as users read it: in `SHOW FUNCTIONS`, `DESCRIBE FUNCTION` and the manual.

use super::registry::Family;
use super::signature::Signature;
use super::{FAMILIES, aggregate, nested};

/// One form of a function.
#[derive(Clone, Debug)]
pub struct Description {
    pub family: &'static str,
    /// Its name, then its aliases.
    pub names: Vec<&'static str>,
    /// The parameters in parentheses, and the result type if it is always the same.
    pub signature: &'static str,
    pub summary: &'static str,
}

/// Every form of every function, family by family.
pub fn reference() -> Vec<Description> {
    describe(FAMILIES)
        .chain(nested::other_functions())
        .chain(describe(aggregate::FAMILIES))
        .collect()
}

pub(super) fn describe<Bind>(families: &[Family<Bind>]) -> impl Iterator<Item = Description> {
    families.iter().flat_map(|&(family, builtins)| {
        builtins.iter().map(move |builtin| Description {
            family,
            names: Signature::parse(builtin.signature).names,
            signature: builtin.signature.trim_start_matches(|c| c != '('),
            summary: builtin.summary,
        })
    })
}
