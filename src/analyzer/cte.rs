//! WITH.

use super::scope::Relation;
use super::{Analyzer, repeated_name, same_name};
use crate::expr::Column;
use crate::plan::{JoinKind, Operator, Plan, SharedId};
use crate::syntax::{Cte, Identifier, Name, Query, QueryKind, SetOperator};
use crate::tree::Tree;
use crate::types::{Error, Result, error};

pub(super) struct Definition {
    name: Identifier,
    id: SharedId,
    state: State,
}

enum State {
    /// In a recursive CTE, anywhere but in the query that repeats.
    Anchoring,
    /// In that query, which reads rows with these columns.
    Repeating(Vec<Column>),
    Defined(Plan),
}

impl Analyzer<'_> {
    pub(super) fn with(&mut self, ctes: &[Cte], recursive: bool, body: &Query) -> Result<Relation> {
        self.under_ctes(ctes, recursive, |this| this.query(body))
    }

    fn under_ctes<T>(
        &mut self,
        ctes: &[Cte],
        recursive: bool,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if let Some(name) = repeated_name(ctes.iter().map(|cte| &**cte.name.last())) {
            return Err(error!(DUPLICATED_CTE_NAMES, "WITH defines `{name}` twice."));
        }
        let outside = self.ctes.len();
        let defined = ctes.iter().try_for_each(|cte| self.define(cte, recursive));
        let result = defined.and_then(|()| body(self));
        self.ctes.truncate(outside);
        result
    }

    fn define(&mut self, cte: &Cte, recursive: bool) -> Result<()> {
        let name = cte.name.last().clone();
        let plan = if recursive && reads(&cte.query, &name) {
            let at = self.ctes.len();
            self.ctes.push(Definition {
                name: name.clone(),
                id: SharedId::fresh(),
                state: State::Anchoring,
            });
            let plan = self.recursion(cte, &cte.query, at);
            self.ctes.truncate(at);
            plan
        } else {
            self.named_plan(&cte.query, cte)
        };
        let state = State::Defined(plan.map_err(|error| error.at(cte.name.span))?);
        self.ctes.push(Definition { name, id: SharedId::fresh(), state });
        Ok(())
    }

    fn named_plan(&mut self, query: &Query, cte: &Cte) -> Result<Plan> {
        let relation = self.query(query)?;
        Ok(self.renamed(relation, &cte.columns)?.into_plan())
    }

    /// A reader of the CTE with this name, if there is one.
    pub(super) fn cte(&mut self, name: &Name) -> Result<Option<Relation>> {
        let named = |name: &Identifier| self.ctes.iter().rfind(|cte| same_name(&cte.name, name));
        let Some(Definition { name, id, state }) = name.as_simple().and_then(named) else {
            return Ok(None);
        };
        let plan = match state {
            State::Defined(plan) => plan.shared(*id),
            State::Repeating(columns) => {
                let columns = columns.iter().map(Column::fresh).collect();
                Plan::new(Operator::PreviousRound { id: *id, columns }, [])
            }
            State::Anchoring => {
                return Err(error!(
                    INVALID_RECURSIVE_CTE,
                    "`{name}` may read itself only after the last UNION ALL of its definition."
                ));
            }
        };
        let name = name.clone();
        for (column, source) in
            plan.output().iter().zip(plan.inputs().iter().flat_map(Plan::output))
        {
            self.inherit_length(column, &source.expr());
        }
        Ok(Some(Relation::new(plan).qualified([name])))
    }

    /// `query` defines `cte`, which is `self.ctes[at]`, and mentions its name.
    fn recursion(&mut self, cte: &Cte, query: &Query, at: usize) -> Result<Plan> {
        let (all, anchors, repeated) = match (query.kind(), query.inputs()) {
            (QueryKind::With { recursive, ctes }, [body]) => {
                return self.under_ctes(ctes, *recursive, |this| this.recursion(cte, body, at));
            }
            (QueryKind::Set { operator: SetOperator::Union, all }, [anchors @ .., repeated]) => {
                (*all, anchors, repeated)
            }
            _ => return self.named_plan(query, cte),
        };
        let anchor = match anchors {
            [anchor] => anchor.clone(),
            _ => Query::new(query.kind().clone(), anchors.to_vec()),
        };
        let anchor = self.named_plan(&anchor, cte)?;
        let (id, columns) = (self.ctes[at].id, anchor.fresh_output());
        self.ctes[at].state = State::Repeating(columns.clone());
        let round = self.plan(repeated)?;
        if !round.nodes().any(|node| is_previous_round(node, id)) {
            // The name was that of an inner CTE.
            return self.named_plan(query, cte);
        } else if !all {
            return Err(error!(UNION_NOT_SUPPORTED_IN_RECURSIVE_CTE, "Recursion needs UNION ALL."));
        }
        check_placement(&round, id)?;
        let widened = self.widen(&columns, &round)?;
        if let Some((first, later)) =
            columns.iter().zip(&widened).find(|(a, b)| a.data_type != b.data_type)
        {
            return Err(error!(
                CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE,
                "`{}` starts as {}, and would become {}.",
                first.name,
                first.data_type,
                later.data_type
            ));
        }
        let round = self.conform(&round, &columns)?;
        let max_rounds = cte.max_level.or(u64::try_from(self.settings.recursion_level_limit).ok());
        Ok(Plan::new(Operator::Recursive { id, columns, max_rounds }, [anchor, round]))
    }
}

fn reads(query: &Query, cte: &str) -> bool {
    query.tables().into_iter().filter_map(Name::as_simple).any(|name| same_name(name, cte))
}

fn is_previous_round(plan: &Plan, recursion: SharedId) -> bool {
    matches!(plan.operator(), Operator::PreviousRound { id, .. } if *id == recursion)
}

/// A round sees only the rows of the one before, so no operator may depend on a row being absent.
fn check_placement(round: &Plan, id: SharedId) -> Result<()> {
    for node in round.nodes() {
        let barred = match node.operator() {
            Operator::Aggregate { calls, .. } if calls.is_empty() => &[],
            Operator::Join { kind: JoinKind::Right, .. } => &node.inputs()[..1],
            Operator::Join { kind: JoinKind::Left | JoinKind::Semi | JoinKind::Anti, .. } => {
                &node.inputs()[1..]
            }
            Operator::Join { kind: JoinKind::Full, .. }
            | Operator::Aggregate { .. }
            | Operator::Window { .. } => node.inputs(),
            _ => &[],
        };
        if barred.iter().flat_map(Tree::nodes).any(|node| is_previous_round(node, id)) {
            return Err(misplaced());
        }
    }
    Ok(())
}

fn misplaced() -> Error {
    error!(
        INVALID_RECURSIVE_REFERENCE.PLACE,
        "A CTE cannot read itself under an aggregate or a window, or on a join's optional side."
    )
}
