//! Named rewrites, and the batches that they run in.

use super::Tree;
use crate::types::Result;

type Rewrite<'a, T> = Box<dyn Fn(&T) -> Result<Option<T>> + 'a>;

/// A rewrite of a whole tree. It gives `None` if it changes nothing.
pub struct Rule<'a, T> {
    name: &'static str,
    spark_name: Option<&'static str>,
    required: bool,
    rewrite: Rewrite<'a, T>,
}

/// The name under which `function` was defined.
pub fn function_name<F>(_function: &F) -> &'static str {
    let path = std::any::type_name::<F>();
    path.rsplit("::").next().unwrap_or(path)
}

impl<'a, T> Rule<'a, T> {
    pub fn new(name: &'static str, rewrite: impl Fn(&T) -> Result<Option<T>> + 'a) -> Self {
        Rule { name, spark_name: None, required: false, rewrite: Box::new(rewrite) }
    }

    /// A function that walks the tree itself. The rule takes its name.
    pub fn whole(rewrite: impl Fn(&T) -> Option<T> + 'a) -> Self {
        Rule::new(function_name(&rewrite), move |tree| Ok(rewrite(tree)))
    }

    /// A function to try at each node, children first. The rule takes its name.
    pub fn up(rewrite: impl Fn(&T) -> Option<T> + 'a) -> Self
    where
        T: Tree,
    {
        Rule::new(function_name(&rewrite), move |tree: &T| Ok(tree.transform_up(&rewrite)))
    }

    /// A function to try at each node, parents first. The rule takes its name.
    pub fn down(rewrite: impl Fn(&T) -> Option<T> + 'a) -> Self
    where
        T: Tree,
    {
        Rule::new(function_name(&rewrite), move |tree: &T| Ok(tree.transform_down(&rewrite)))
    }

    /// Adds the name of its counterpart in Spark, which several rules may share.
    pub fn spark(self, name: &'static str) -> Self {
        Rule { spark_name: Some(name), ..self }
    }

    /// Marks a rule that execution needs, so that it cannot be excluded.
    pub fn required(self) -> Self {
        Rule { required: true, ..self }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What logs and the tracker call it.
    pub fn display_name(&self) -> &'static str {
        self.spark_name.unwrap_or(self.name)
    }

    pub fn is_required(&self) -> bool {
        self.required
    }

    /// Whether an entry of a rule list means this rule. The entry may be one of Spark's class names.
    pub fn answers_to(&self, entry: &str) -> bool {
        let name = entry.trim_end_matches('$').rsplit(['.', '$']).next();
        name == Some(self.name) || name == self.spark_name
    }

    pub fn apply(&self, tree: &T) -> Result<Option<T>> {
        (self.rewrite)(tree)
    }
}

/// Rules that run in order, in one pass or in several.
pub struct RuleBatch<'a, T> {
    pub name: &'static str,
    pub rules: Vec<Rule<'a, T>>,
    pub(super) passes: Passes,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Passes {
    Once,
    OnceUnchecked,
    FixedPoint,
}

impl<'a, T> RuleBatch<'a, T> {
    /// One pass. Validation checks that a second would change nothing.
    pub fn once(name: &'static str, rules: Vec<Rule<'a, T>>) -> Self {
        RuleBatch { name, rules, passes: Passes::Once }
    }

    /// One pass, although a second might change the tree again.
    pub fn once_unchecked(name: &'static str, rules: Vec<Rule<'a, T>>) -> Self {
        RuleBatch { name, rules, passes: Passes::OnceUnchecked }
    }

    /// Passes until no rule changes the tree.
    pub fn fixed_point(name: &'static str, rules: Vec<Rule<'a, T>>) -> Self {
        RuleBatch { name, rules, passes: Passes::FixedPoint }
    }
}
