//! `EXPLAIN FORMATTED`: a tree of names, then a block for each operator.

use std::fmt::Display;

use itertools::Itertools;

use super::operators::{arguments, join_condition, join_keys, list, scan_details};
use super::post_order;
use crate::physical::{BuildSide, Exec, PhysicalPlan};
use crate::tree::draw_with;

pub fn formatted(plan: &PhysicalPlan) -> String {
    let nodes = post_order(plan);
    let name = |&at: &usize| {
        let compiled = if nodes[at].plan.stage().is_some() { "* " } else { "" };
        format!("{compiled}{} ({})", nodes[at].plan.exec().name(), at + 1)
    };
    let tree = draw_with(nodes.len() - 1, |&at| nodes[at].inputs.clone(), name);
    let blocks = nodes.iter().zip(1..).map(|(node, number)| block(node.plan, number));
    format!("{tree}\n\n\n{}", blocks.format("\n\n"))
}

fn block(plan: &PhysicalPlan, number: usize) -> String {
    let stage = plan.stage().map(|stage| format!(" [codegen id : {stage}]")).unwrap_or_default();
    let heading = format!("({number}) {}{stage}", plan.exec().name());
    let reason = plan.fallback_reason().map(|reason| format!("Interpreted: {reason}"));
    [heading].into_iter().chain(fields(plan)).chain(reason).join("\n")
}

fn fields(plan: &PhysicalPlan) -> Vec<String> {
    let input = || counted("Input", plan.inputs()[0].output());
    match plan.exec() {
        Exec::Scan { scan, .. } => {
            let place = vec![counted("Output", plan.output()), format!("Location: {}", scan.name)];
            [place, scan_details(plan.exec())].concat()
        }
        Exec::Filter(condition) => vec![input(), format!("Condition : {condition}")],
        Exec::Project(items) => vec![counted("Output", items), input()],
        Exec::Aggregate(aggregate) => vec![
            input(),
            counted("Keys", &aggregate.grouping_expressions),
            counted("Functions", &aggregate.aggregate_expressions),
            counted("Aggregate Attributes", aggregate.aggregate_attributes()),
            counted("Results", &aggregate.result_expressions),
        ],
        Exec::Join(join) => vec![
            counted("Left keys", join_keys(join, BuildSide::Left)),
            counted("Right keys", join_keys(join, BuildSide::Right)),
            format!("Join type: {}", join.kind),
            format!("Join condition: {}", join_condition(join).as_deref().unwrap_or("None")),
        ],
        Exec::Exchange(partitioning) if arguments(plan).is_empty() => {
            vec![input(), format!("Arguments: {partitioning}")]
        }
        _ => {
            let columns =
                if plan.inputs().len() == 1 { input() } else { counted("Output", plan.output()) };
            vec![columns, format!("Arguments: {}", arguments(plan))]
        }
    }
}

fn counted<T: Display>(name: &str, items: impl IntoIterator<Item = T>) -> String {
    match items.into_iter().collect_vec() {
        items if items.is_empty() => format!("{name}: []"),
        items => format!("{name} [{}]: {}", items.len(), list(items)),
    }
}
