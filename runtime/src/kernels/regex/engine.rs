//! Searching by automata, or where a pattern needs it, by backtracking.

use std::cell::RefCell;
use std::ops::Range;

use fancy_regex::{Assertion, Expr};
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, meta};

use thread_local::ThreadLocal;

use crate::error;
use crate::error::{Error, Result};

pub struct Engine {
    method: Method,
    /// Of each group, from the whole match on.
    names: Vec<Option<String>>,
}

enum Method {
    /// The crate's own pool of caches would have all threads but one take a lock for each search.
    Automata(meta::Regex, Box<ThreadLocal<RefCell<meta::Cache>>>),
    Backtracking(fancy_regex::Regex),
}

/// What the groups of one match hold.
pub struct Groups<'e, 't> {
    names: &'e [Option<String>],
    text: &'t str,
    /// The start and the end of each.
    edges: &'e [Option<NonMaxUsize>],
}

impl Engine {
    pub fn new(pattern: &str) -> Result<Engine, fancy_regex::Error> {
        let general = fancy_regex::Regex::new(pattern)?;
        let names = Vec::from_iter(general.capture_names().map(|name| name.map(str::to_owned)));
        // The automata leave out a last group that is repeated no times.
        let method = match automata(pattern).filter(|regex| regex.captures_len() == names.len()) {
            Some(regex) => Method::Automata(regex, Box::default()),
            None => Method::Backtracking(general),
        };
        Ok(Engine { method, names })
    }

    /// The whole match counts too.
    pub fn group_count(&self) -> usize {
        self.names.len()
    }

    #[inline]
    pub fn is_match(&self, text: &str) -> Result<bool> {
        match &self.method {
            Method::Automata(regex, caches) => Ok(with_cache(regex, caches, |cache| {
                regex.search_half_with(cache, &Input::new(text).earliest(true)).is_some()
            })),
            Method::Backtracking(regex) => regex.is_match(text).map_err(gave_up),
        }
    }

    #[inline]
    pub fn find(&self, text: &str, start: usize) -> Result<Option<Range<usize>>> {
        Ok(match &self.method {
            Method::Automata(regex, caches) => with_cache(regex, caches, |cache| {
                Some(regex.search_with(cache, &Input::new(text).range(start..))?.range())
            }),
            Method::Backtracking(regex) => {
                regex.find_from_pos(text, start).map_err(gave_up)?.map(|found| found.range())
            }
        })
    }

    /// Inlined, so that the edges are read where the search wrote them.
    #[inline(always)]
    pub fn with_groups<'t, R>(
        &self,
        text: &'t str,
        start: usize,
        read: impl FnOnce(&Groups<'_, 't>) -> R,
    ) -> Result<Option<R>> {
        let (mut few, mut many) = ([None; 8], Vec::new());
        let edges = few.get_mut(..2 * self.names.len()).unwrap_or_else(|| {
            many.resize(2 * self.names.len(), None);
            &mut many
        });
        let is_found = match &self.method {
            Method::Automata(regex, caches) => with_cache(regex, caches, |cache| {
                regex.search_slots_with(cache, &Input::new(text).range(start..), edges).is_some()
            }),
            Method::Backtracking(regex) => {
                let found = regex.captures_from_pos(text, start).map_err(gave_up)?;
                for (edges, group) in
                    edges.chunks_mut(2).zip(found.iter().flat_map(|all| all.iter()))
                {
                    edges.copy_from_slice(
                        &group.map_or([None; 2], |at| [at.start(), at.end()].map(NonMaxUsize::new)),
                    );
                }
                found.is_some()
            }
        };
        Ok(is_found.then(|| read(&Groups { names: &self.names, text, edges })))
    }
}

impl<'t> Groups<'_, 't> {
    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// Empty if the group took no part.
    #[inline]
    pub fn get(&self, group: usize) -> &'t str {
        let edges = self.edges[2 * group].zip(self.edges[2 * group + 1]);
        edges.map_or("", |(start, end)| &self.text[start.get()..end.get()])
    }

    pub fn named(&self, name: &str) -> &'t str {
        let group = self.names.iter().position(|known| known.as_deref() == Some(name));
        group.map_or("", |group| self.get(group))
    }
}

#[inline]
fn with_cache<R>(
    regex: &meta::Regex,
    caches: &ThreadLocal<RefCell<meta::Cache>>,
    search: impl FnOnce(&mut meta::Cache) -> R,
) -> R {
    search(&mut caches.get_or(|| regex.create_cache().into()).borrow_mut())
}

/// `None` if the pattern needs backtracking.
fn automata(pattern: &str) -> Option<meta::Regex> {
    let is_irregular = |part: &Expr| {
        !matches!(
            part,
            Expr::Empty
                | Expr::Any { .. }
                | Expr::Literal { .. }
                | Expr::Delegate { .. }
                | Expr::Concat(_)
                | Expr::Alt(_)
                | Expr::Group(_)
                | Expr::Repeat { .. }
                | Expr::Assertion(Assertion::StartText | Assertion::EndText)
        )
    };
    let (tree, mut plain) = (Expr::parse_tree(pattern).ok()?.expr, String::new());
    (!tree.has_descendant_or_self(is_irregular)).then(|| tree.to_str(&mut plain, 0))?;
    meta::Regex::new(&plain).ok()
}

fn gave_up(cause: fancy_regex::Error) -> Error {
    error!(INVALID_PARAMETER_VALUE.PATTERN, "The regular expression is too costly: {cause}")
}
