//! Rewrites a logical plan into a cheaper one that the planner can run.

use std::fmt;
use std::sync::Arc;

use crate::plan::Plan;
use crate::tree::{Rule, RuleBatch, RuleExecutor};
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
    let user_rules = user_rules.iter().map(UserRule::as_rule).collect();
    let batches = vec![RuleBatch::fixed_point("User Provided Optimizers", user_rules)];
    RuleExecutor::new("optimizer", batches)
        .validated_by(|before, after| after.verify_replaces(before))
}
