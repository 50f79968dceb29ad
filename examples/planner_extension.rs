//! A host's own optimizer rule, and its own strategy with its own operator.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use wholestage::extension::{
    Batch, BatchOperator, Exec, Expr, Operator, PhysicalPlan, Plan, RowSet, Settings, Tree, select,
};
use wholestage::{Context, ExplainMode, Result};

/// A guard for an interactive tool: no query returns more than five rows.
fn cap_rows(plan: &Plan) -> Option<Plan> {
    let cap = Operator::Limit { limit: Some(5), offset: 0 };
    let is_capped = matches!(plan.operator(), Operator::Limit { limit: Some(..=5), .. });
    (!is_capped).then(|| Plan::new(cap, [plan.clone()]))
}

/// A filter that counts the rows that it drops.
#[derive(Debug)]
struct AuditedFilter {
    condition: Expr,
    input: Plan,
}

static DROPPED: AtomicUsize = AtomicUsize::new(0);

impl BatchOperator for AuditedFilter {
    fn name(&self) -> &str {
        "AuditedFilter"
    }

    fn apply(&self, batch: &Batch) -> Result<Batch> {
        let kept = select(&self.condition, self.input.output(), batch)?;
        DROPPED.fetch_add(batch.len - kept.len(), Ordering::Relaxed);
        Ok(batch.take(&RowSet::Selected(&kept)))
    }
}

/// Runs each filter as an [`AuditedFilter`], and leaves its input to the planner.
fn audit_filters(logical: &Plan, _: &Settings) -> Vec<PhysicalPlan> {
    let (Operator::Filter(condition), [input]) = (logical.operator(), logical.children()) else {
        return Vec::new();
    };
    let operator = Arc::new(AuditedFilter { condition: condition.clone(), input: input.clone() });
    vec![PhysicalPlan::later(input).then(Exec::Custom { operator, columns: input.output().into() })]
}

fn main() -> Result<()> {
    let context = Context::new();
    context.add_rule("CapRows", cap_rows);
    context.add_strategy(audit_filters);

    let squares = context.sql("SELECT id * id AS square FROM range(100) WHERE id % 7 = 3")?;
    println!("{}", squares.explain(ExplainMode::Plain)?);
    print!("{}", squares.run()?.to_table()?);
    println!("The filter dropped {} rows.", DROPPED.load(Ordering::Relaxed));
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
    assert_eq!(DROPPED.load(Ordering::Relaxed), 86);
}
