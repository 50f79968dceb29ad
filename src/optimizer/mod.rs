//! Rewrites a logical plan into a cheaper one that the planner can run.
//!
//! A rule is a function from a plan to a better one, or to `None`, and its comment says why the two
//! give the same rows. `batches` lists the rules in the order in which they run.

mod aggregates;
mod batches;
mod cost;
mod expressions;
mod filters;
mod floats;
mod joins;
mod local;
mod operators;
mod pruning;
mod sets;
mod sharing;
mod subqueries;

pub use cost::hash_join_cost;

use std::fmt;
use std::sync::Arc;

use crate::plan::Plan;
use crate::tree::{Rule, RuleExecutor};
use crate::types::{Result, Settings};

type Rewrite = dyn Fn(&Plan) -> Option<Plan> + Send + Sync;

/// A host's own rule. It is given the whole plan, and returns `None` if it changes nothing.
#[derive(Clone)]
pub struct UserRule {
    name: &'static str,
    rewrite: Arc<Rewrite>,
}

impl UserRule {
    pub fn new(
        name: &'static str,
        rewrite: impl Fn(&Plan) -> Option<Plan> + Send + Sync + 'static,
    ) -> UserRule {
        UserRule { name, rewrite: Arc::new(rewrite) }
    }

    fn as_rule(&self) -> Rule<'_, Plan> {
        Rule::new(self.name, |plan| Ok((self.rewrite)(plan)))
    }
}

impl fmt::Debug for UserRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

pub fn optimize(plan: Plan, settings: &Settings, user_rules: &[UserRule]) -> Result<Plan> {
    optimizer(user_rules).excluding(&settings.excluded_rules).execute(plan, settings)
}

/// The names of the rules that `spark.sql.optimizer.excludedRules` can switch off.
pub fn optional_rules() -> Vec<&'static str> {
    optimizer(&[]).rules().filter(|rule| !rule.is_required()).map(Rule::name).collect()
}

fn optimizer(user_rules: &[UserRule]) -> RuleExecutor<'_, Plan> {
    let batches = batches::all(user_rules.iter().map(UserRule::as_rule).collect());
    RuleExecutor::new("optimizer", batches).validated_by(|old, new| new.verify_replaces(old))
}
