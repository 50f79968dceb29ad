//! A host's own strategies.

use std::sync::Arc;

use wholestage::extension::{
    Batch, BatchOperator, Exec, Operator, PhysicalPlan, Plan, RowSet, Settings, select,
};
use wholestage::{Context, Result};

use crate::support::{COMPILED, J, explain, failure, query, tpch};

#[derive(Debug)]
struct HostFilter(Plan);

impl BatchOperator for HostFilter {
    fn name(&self) -> &str {
        "HostFilter"
    }

    fn apply(&self, batch: &Batch) -> Result<Batch> {
        let kept = select(self.0.as_filter().unwrap(), self.0.output(), batch)?;
        Ok(batch.take(&RowSet::Selected(&kept)))
    }
}

/// A context in which `strategy` is asked about each filter.
fn with_filters(settings: &[(&str, &str)], strategy: fn(&Plan) -> Vec<PhysicalPlan>) -> Context {
    let context = tpch(settings);
    context.add_strategy(move |logical: &Plan, _: &Settings| match logical.operator() {
        Operator::Filter(_) => strategy(logical),
        _ => Vec::new(),
    });
    context
}

fn host_filter(filter: &Plan) -> PhysicalPlan {
    let (operator, columns) = (Arc::new(HostFilter(filter.clone())), filter.output().into());
    PhysicalPlan::later(filter.input()).then(Exec::Custom { operator, columns })
}

#[test]
fn a_strategy_replaces_one_operator_between_compiled_stages() {
    let context = with_filters(COMPILED, |filter| vec![host_filter(filter)]);
    let plan = explain(&context, J);
    assert!(plan.contains(":- HostFilter [n_nationkey#L, n_regionkey#L] [interpreted: "), "{plan}");
    assert!(
        plan.contains("*(1) InMemoryTableScan nation") && plan.contains("*(3) BroadcastHashJoin")
    );
    assert_eq!(
        query(&context, &format!("SELECT count(*), min(n_nationkey) FROM ({J})")),
        ["15 10"]
    );
    assert!(explain(&context, &format!("COST {J}")).contains("another is forced"));
}

#[test]
fn a_candidate_with_another_output_is_dropped() {
    let context = with_filters(&[], |filter| vec![host_filter(filter).then(Exec::Project(vec![]))]);
    assert!(!explain(&context, J).contains("HostFilter"));
    assert!(explain(&context, &format!("COST {J}")).contains("its output differs"));
}

#[test]
fn a_strategy_that_only_defers_its_operator_has_no_plan() {
    let context = with_filters(&[], |filter| vec![PhysicalPlan::later(filter)]);
    let error = context.sql(J).unwrap().run().err().unwrap();
    assert!(error.message().starts_with("No plan for Filter"), "{error}");
}

#[test]
fn missing_input_is_marked_and_fails_validation() {
    let validating = [("spark.sql.planChangeValidation", "true")];
    let context = with_filters(&validating, |filter| {
        let stray = filter.output()[0].fresh().expr().is_null();
        let plan = PhysicalPlan::later(filter.input()).then(Exec::Filter(stray));
        assert!(plan.to_string().starts_with("!Filter"));
        vec![plan]
    });
    assert_eq!(failure(&context, J), "PLAN_VALIDATION_FAILED_RULE_EXECUTOR");
}
