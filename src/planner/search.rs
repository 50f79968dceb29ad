//! The search for the cheapest physical plan: strategies offer candidates, and cost prunes them.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::cost::{self, Costs};
use super::strategies::{self, Strategy};
use crate::physical::{Exec, PhysicalPlan};
use crate::plan::Plan;
use crate::tree::{Tree, with_stack};
use crate::types::{Error, Result, Settings};

/// One way to run a logical operator.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub plan: PhysicalPlan,
    /// Asked for by a hint or by a user's strategy, and so preferred at any cost.
    pub forced: bool,
}

/// What became of a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Chosen,
    /// Costlier, but in an order that an operator above might use.
    KeptForItsOrder,
    Costlier,
    NotFirst,
    NotForced,
    WrongOutput,
}

/// The candidates for one logical operator, each with its cost.
#[derive(Debug)]
pub struct Choice {
    pub logical: Plan,
    pub candidates: Vec<(PhysicalPlan, f64, Verdict)>,
}

pub(super) struct Search<'a> {
    settings: &'a Settings,
    user_strategies: &'a [Arc<dyn Strategy>],
    /// By node, which is held so that its id stays its own. Empty while it is being planned.
    planned: HashMap<usize, (Plan, Vec<PhysicalPlan>)>,
    costs: Costs,
    /// Where each choice is noted, if anyone asked.
    pub choices: Option<Vec<Choice>>,
}

impl<'a> Search<'a> {
    pub fn new(settings: &'a Settings, user_strategies: &'a [Arc<dyn Strategy>]) -> Search<'a> {
        let (planned, costs) = Default::default();
        Search { settings, user_strategies, planned, costs, choices: None }
    }

    /// The plans worth keeping for `logical`, the best first. Never none.
    pub fn plan(&mut self, logical: &Plan) -> Result<Vec<PhysicalPlan>> {
        let id = super::id_of(logical);
        let plans = match self.planned.entry(id) {
            Entry::Occupied(known) => known.get().1.clone(),
            Entry::Vacant(new) => {
                new.insert((logical.clone(), Vec::new()));
                let candidates = with_stack(|| self.candidates(logical))?;
                let plans = self.prune_plans(logical, candidates);
                self.planned.insert(id, (logical.clone(), plans.clone()));
                plans
            }
        };
        match plans.is_empty() {
            true => Err(Error::internal(format!("No plan for {}.", logical.label()))),
            false => Ok(plans),
        }
    }

    fn candidates(&mut self, logical: &Plan) -> Result<Vec<Candidate>> {
        let settings = self.settings;
        let users = self.user_strategies.iter().flat_map(|user| user.apply(logical, settings));
        let users = users.map(|plan| Candidate { plan, forced: true });
        let built_in = strategies::BUILT_IN.iter().flat_map(|own| own(logical, settings));
        let mut candidates = Vec::new();
        for Candidate { plan, forced } in users.chain(built_in) {
            let plans = self.fill_placeholders(&plan.implementing(Some(logical)))?;
            candidates.extend(plans.into_iter().map(|plan| Candidate { plan, forced }));
        }
        Ok(candidates)
    }

    /// `template` with each combination of plans for its placeholders, the best first.
    fn fill_placeholders(&mut self, template: &PhysicalPlan) -> Result<Vec<PhysicalPlan>> {
        if let Exec::PlanLater(logical) = template.exec() {
            return self.plan(logical);
        }
        let options: Vec<_> =
            template.inputs().iter().map(|input| self.fill_placeholders(input)).try_collect()?;
        // Enough for every pair under a join; a wide union would have too many.
        let most = self.settings.max_candidates.saturating_pow(2);
        let combinations = options.into_iter().multi_cartesian_product().take(most);
        Ok(combinations.map(|inputs| template.with_inputs(inputs)).collect())
    }

    fn prune_plans(&mut self, logical: &Plan, candidates: Vec<Candidate>) -> Vec<PhysicalPlan> {
        let fits = |candidate: &Candidate| candidate.plan.output() == logical.output();
        if let [only] = &candidates[..] {
            // With nothing to choose, no estimate is needed, and no table's statistics.
            return Vec::from_iter(fits(only).then(|| only.plan.clone()));
        }
        let any_forced = candidates.iter().any(|candidate| candidate.forced && fits(candidate));
        let mut priced = candidates.iter().map(|c| (c, self.costs.of(&c.plan))).collect_vec();
        if self.settings.cost_based {
            priced.sort_by(|a, b| a.1.total_cmp(&b.1));
        }
        let (mut kept, mut judged) = (Vec::new(), Vec::new());
        for (candidate, cost) in priced {
            let verdict = match () {
                _ if !fits(candidate) => Verdict::WrongOutput,
                _ if any_forced && !candidate.forced => Verdict::NotForced,
                _ => self.judge(&candidate.plan, cost, &kept),
            };
            if matches!(verdict, Verdict::Chosen | Verdict::KeptForItsOrder) {
                kept.push(candidate.plan.clone());
            }
            judged.extend(self.choices.is_some().then(|| (candidate.plan.clone(), cost, verdict)));
        }
        if let Some(choices) = &mut self.choices {
            choices.push(Choice { logical: logical.clone(), candidates: judged });
        }
        kept
    }

    /// Exchanges cost nothing, so only its order can redeem a costlier plan, and only if sorting
    /// the best one's rows would cost more.
    fn judge(&mut self, plan: &PhysicalPlan, cost: f64, kept: &[PhysicalPlan]) -> Verdict {
        let Some(best) = kept.first() else { return Verdict::Chosen };
        if !self.settings.cost_based {
            return Verdict::NotFirst;
        }
        let has_new_order = || {
            let ordering = plan.output_ordering();
            !kept.iter().any(|other| other.output_ordering().starts_with(&ordering))
        };
        let useful = kept.len() < self.settings.max_candidates
            && cost < self.costs.of(best) + cost::sort(best.estimated_rows())
            && has_new_order();
        if useful { Verdict::KeptForItsOrder } else { Verdict::Costlier }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Chosen => "chosen",
            Self::KeptForItsOrder => "kept for its order",
            Self::Costlier => "not cheaper",
            Self::NotFirst => "not the first, and wholestage.planner.costBased=false",
            Self::NotForced => "another is forced",
            Self::WrongOutput => "its output differs",
        })
    }
}
