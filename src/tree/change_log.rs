//! Shows which rule did what to a plan. Nothing is rendered unless the log level is on.

use std::fmt::Display;

use itertools::Itertools;
use log::{log, log_enabled};

use super::{Rule, RuleSummary};
use crate::types::Settings;

const TARGET: &str = "wholestage::plan_change";

pub struct PlanChangeLogger<'a> {
    level: log::Level,
    enabled: bool,
    /// `None` means all, here and for the batches.
    rules: Option<&'a [String]>,
    batches: Option<&'a [String]>,
}

impl<'a> PlanChangeLogger<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        PlanChangeLogger {
            level: settings.plan_change_level,
            enabled: log_enabled!(target: TARGET, settings.plan_change_level),
            rules: settings.plan_change_rules.as_deref(),
            batches: settings.plan_change_batches.as_deref(),
        }
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    pub fn log_rule<T: Display>(&self, rule: &Rule<T>, before: &T, after: &T) {
        if self.wants(self.rules, |entry| rule.answers_to(entry)) {
            let (name, plans) = (rule.display_name(), side_by_side(before, after));
            log!(target: TARGET, self.level, "=== Applying Rule {name} ===\n{plans}");
        }
    }

    /// `after` is `None` if no rule of the batch changed the plan.
    pub fn log_batch<T: Display>(&self, name: &str, before: &T, after: Option<&T>) {
        if !self.wants(self.batches, |entry| entry == name) {
            return;
        }
        match after.map(|after| side_by_side(before, after)) {
            Some(plans) => {
                log!(target: TARGET, self.level, "=== Result of Batch {name} ===\n{plans}")
            }
            None => log!(target: TARGET, self.level, "Batch {name} has no effect."),
        }
    }

    pub fn log_metrics(&self, total: RuleSummary) {
        log!(
            target: TARGET,
            self.level,
            "=== Metrics of Executed Rules ===\n\
             Total number of runs: {}\n\
             Total time: {:.6} seconds\n\
             Total number of effective runs: {}\n\
             Total time of effective runs: {:.6} seconds",
            total.invocations,
            total.total_time.as_secs_f64(),
            total.effective_invocations,
            total.effective_time.as_secs_f64(),
        );
    }

    fn wants(&self, filter: Option<&[String]>, matches: impl Fn(&str) -> bool) -> bool {
        self.enabled && filter.is_none_or(|entries| entries.iter().any(|entry| matches(entry)))
    }
}

fn side_by_side(left: &impl Display, right: &impl Display) -> String {
    let (left, right) = (left.to_string(), right.to_string());
    let width = left.lines().map(|line| line.chars().count()).max().unwrap_or(0);
    let row = |(left, right): (&str, &str)| {
        let gap = " ".repeat(width + 3 - left.chars().count());
        format!("{}{left}{gap}{right}", if left == right { ' ' } else { '!' })
    };
    left.lines().zip_longest(right.lines()).map(|halves| row(halves.or_default())).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_differ_are_marked() {
        assert_eq!(side_by_side(&"a\n+- é", &"a\n+- c\nd"), " a      a\n!+- é   +- c\n!       d");
    }
}
