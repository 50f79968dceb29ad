//! Names as they are written.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;

use crate::types::Span;

/// One part of a name, without its quotes.
pub type Identifier = Arc<str>;

/// One or more identifiers, joined by dots.
#[derive(Clone, Debug)]
pub struct Name {
    pub parts: Vec<Identifier>,
    pub span: Option<Span>,
}

impl Name {
    /// The database that holds global temporary views.
    pub const GLOBAL_TEMP: &str = "global_temp";

    pub fn simple(identifier: impl Into<Identifier>) -> Name {
        Name { parts: vec![identifier.into()], span: None }
    }

    pub fn last(&self) -> &Identifier {
        &self.parts[self.parts.len() - 1]
    }

    /// All but the last part.
    pub fn qualifier(&self) -> &[Identifier] {
        &self.parts[..self.parts.len() - 1]
    }

    /// The one part of an unqualified name.
    pub fn as_simple(&self) -> Option<&Identifier> {
        self.qualifier().is_empty().then(|| self.last())
    }
}

/// Wherever each was written, and in whichever case.
impl PartialEq for Name {
    fn eq(&self, other: &Name) -> bool {
        self.parts.len() == other.parts.len()
            && self.parts.iter().zip(&other.parts).all(|(a, b)| a.eq_ignore_ascii_case(b))
    }
}

/// As messages show it: `` `a`.`b` ``.
impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted = self.parts.iter().map(|part| format!("`{}`", part.replace('`', "``")));
        write!(f, "{}", quoted.format("."))
    }
}
