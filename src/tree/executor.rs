//! Runs batches of rules, and times, logs and validates what they do.

use std::fmt::Display;
use std::time::Instant;

use super::rule::Passes;
use super::{PlanChangeLogger, PlanningTracker, Rule, RuleBatch, RuleSummary};
use crate::types::{Result, Settings, error};

/// Why a tree (the second) is unsound, or no fit replacement for the one before it (the first).
type Validator<T> = fn(&T, &T) -> Result<(), String>;

pub struct RuleExecutor<'a, T> {
    name: &'static str,
    batches: Vec<RuleBatch<'a, T>>,
    validator: Option<Validator<T>>,
}

impl<'a, T: Clone + Display> RuleExecutor<'a, T> {
    pub fn new(name: &'static str, batches: Vec<RuleBatch<'a, T>>) -> Self {
        RuleExecutor { name, batches, validator: None }
    }

    /// Sets the check that `spark.sql.planChangeValidation` turns on.
    pub fn validated_by(self, validator: Validator<T>) -> Self {
        RuleExecutor { validator: Some(validator), ..self }
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule<'a, T>> {
        self.batches.iter().flat_map(|batch| &batch.rules)
    }

    /// Drops the rules that `entries` name, and warns of each entry that drops none.
    pub fn excluding(mut self, entries: &[String]) -> Self {
        for entry in entries {
            let mut named = self.rules().filter(|rule| rule.answers_to(entry)).peekable();
            if named.peek().is_none() {
                log::warn!("No rule of the {} is named '{entry}'.", self.name);
            } else if named.all(Rule::is_required) {
                log::warn!("Rule '{entry}' is not excluded, because execution needs it.");
            }
        }
        let excluded = |rule: &Rule<T>| entries.iter().any(|entry| rule.answers_to(entry));
        for batch in &mut self.batches {
            batch.rules.retain(|rule| rule.is_required() || !excluded(rule));
        }
        self
    }

    pub fn execute(&self, tree: T, settings: &Settings) -> Result<T> {
        let mut run = Run {
            settings,
            logger: PlanChangeLogger::new(settings),
            validator: self.validator.filter(|_| settings.validates_plans()),
            summaries: Vec::new(),
        };
        if let Some(Err(why)) = run.validator.map(|validate| validate(&tree, &tree)) {
            return Err(error!(
                PLAN_VALIDATION_FAILED_RULE_EXECUTOR,
                "The {} was given an invalid plan: {why}\n{tree}", self.name
            ));
        }
        let result = self.batches.iter().try_fold(tree, |tree, batch| run.batch(batch, tree));
        run.logger.log_metrics(run.summaries.iter().map(|(_, summary)| *summary).sum());
        if let Some(tracker) = PlanningTracker::current() {
            tracker.record_rules(run.summaries);
        }
        result
    }
}

struct Run<'s, T> {
    settings: &'s Settings,
    logger: PlanChangeLogger<'s>,
    validator: Option<Validator<T>>,
    /// One for each rule of each batch so far.
    summaries: Vec<(&'static str, RuleSummary)>,
}

impl<T: Clone + Display> Run<'_, T> {
    fn batch(&mut self, batch: &RuleBatch<T>, input: T) -> Result<T> {
        let (first, count) = (self.summaries.len(), batch.rules.len());
        let unrun = |rule: &Rule<T>| (rule.display_name(), RuleSummary::default());
        self.summaries.extend(batch.rules.iter().map(unrun));
        let repeats = batch.passes == Passes::FixedPoint;
        let passes = if repeats { self.settings.max_iterations } else { 1 };

        // The tree has settled once every rule in a row has left it alone, even in mid-pass.
        let (mut output, mut idle) = (None, 0);
        for (at, rule) in batch.rules.iter().enumerate().cycle().take(count.saturating_mul(passes))
        {
            let (tree, start) = (output.as_ref().unwrap_or(&input), Instant::now());
            let rewritten = rule.apply(tree)?;
            self.summaries[first + at].1.record(start.elapsed(), rewritten.is_some());
            idle += 1;
            if let Some(rewritten) = rewritten {
                self.logger.log_rule(rule, tree, &rewritten);
                self.validate(rule, batch, tree, &rewritten)?;
                (output, idle) = (Some(rewritten), 0);
            } else if idle == count {
                break;
            }
        }

        if repeats && idle < count {
            log::warn!(
                "Max iterations ({passes}) reached for batch {}, please set \
                 'spark.sql.optimizer.maxIterations' to a larger value.",
                batch.name
            );
        }
        if let (Some(output), Passes::Once, Some(_)) = (&output, batch.passes, self.validator) {
            check_idempotence(batch, output)?;
        }
        self.logger.log_batch(batch.name, &input, output.as_ref());
        Ok(output.unwrap_or(input))
    }

    fn validate(&self, rule: &Rule<T>, batch: &RuleBatch<T>, before: &T, after: &T) -> Result<()> {
        let Some(Err(why)) = self.validator.map(|validate| validate(before, after)) else {
            return Ok(());
        };
        Err(invalid(rule, batch, &format!("made an invalid plan: {why}"), after))
    }
}

fn check_idempotence<T: Display>(batch: &RuleBatch<T>, output: &T) -> Result<()> {
    batch.rules.iter().try_for_each(|rule| match rule.apply(output)? {
        Some(again) => Err(invalid(rule, batch, "changes the plan again if rerun.", &again)),
        None => Ok(()),
    })
}

fn invalid<T: Display>(rule: &Rule<T>, batch: &RuleBatch<T>, what: &str, tree: &T) -> error::Error {
    let (rule, batch) = (rule.display_name(), batch.name);
    error!(PLAN_VALIDATION_FAILED_RULE_IN_BATCH, "Rule {rule} in batch {batch} {what}\n{tree}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn halve(number: &u32) -> Option<u32> {
        number.is_multiple_of(2).then_some(number / 2)
    }

    fn halving(
        batch: fn(&'static str, Vec<Rule<'static, u32>>) -> RuleBatch<'static, u32>,
    ) -> RuleExecutor<'static, u32> {
        RuleExecutor::new("test", vec![batch("Halving", vec![Rule::whole(halve).spark("Halve")])])
    }

    fn validating() -> Settings {
        let mut settings = Settings::default();
        settings.plan_change_validation = Some(true);
        settings
    }

    #[test]
    fn a_fixed_point_stops_when_settled_or_at_the_limit() {
        let (executor, mut settings) = (halving(RuleBatch::fixed_point), Settings::default());
        let tracker = PlanningTracker::new();
        assert_eq!(tracker.measure_phase("test", || executor.execute(24, &settings)).unwrap(), 3);
        let summary = tracker.rules()["Halve"];
        assert_eq!((summary.invocations, summary.effective_invocations), (4, 3));
        settings.max_iterations = 2;
        assert_eq!(executor.execute(24, &settings).unwrap(), 6);
    }

    #[test]
    fn either_name_or_a_class_name_excludes_a_rule() {
        let run = |entry: &str| {
            let executor = halving(RuleBatch::once).excluding(&[entry.into()]);
            executor.execute(8, &Settings::default()).unwrap()
        };
        for entry in ["halve", "Halve", "org.apache.spark.Halve", "Optimizer$Halve$"] {
            assert_eq!(run(entry), 8);
        }
        assert_eq!(run("HALVE"), 4);
    }

    #[test]
    fn validation_blames_the_input_or_the_rule() {
        let is_large = |_: &u32, after: &u32| if *after > 5 { Ok(()) } else { Err("small".into()) };
        let executor = halving(RuleBatch::fixed_point).validated_by(is_large);
        let failure = |input| executor.execute(input, &validating()).unwrap_err();
        assert_eq!(failure(4).class().name(), "PLAN_VALIDATION_FAILED_RULE_EXECUTOR");
        assert!(failure(8).message().starts_with("Rule Halve in batch Halving made an invalid"));
    }

    #[test]
    fn validation_reruns_a_single_pass_unless_exempt() {
        let run = |batch| halving(batch).validated_by(|_, _| Ok(())).execute(8, &validating());
        assert!(run(RuleBatch::once).unwrap_err().message().contains("again"));
        assert_eq!(run(RuleBatch::once_unchecked).unwrap(), 4);
    }
}
