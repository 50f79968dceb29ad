//! A plan in Graphviz's DOT language: rows flow upwards, and a box surrounds each stage.

use itertools::Itertools;

use super::{Notes, operators, post_order};
use crate::physical::PhysicalPlan;
use crate::tree::Tree;

/// The characters of an operator's arguments that fit its box. The tooltip has them all.
const WIDTH: usize = 60;

pub fn graphviz(plan: &PhysicalPlan, notes: Notes) -> String {
    let nodes = post_order(plan);
    let mut lines = vec!["rankdir=BT".to_string(), "node [shape=box]".to_string()];
    for (at, node) in nodes.iter().enumerate() {
        lines.push(format!("n{at} [{}]", attributes(node.plan, notes)));
        // A later reader of a shared input draws its edge from under the first.
        let key = node.plan.sharing_key();
        let first = nodes.iter().find(|other| key.is_some() && other.plan.sharing_key() == key);
        lines.extend(first.unwrap_or(node).inputs.iter().map(|input| format!("n{input} -> n{at}")));
    }
    let staged = nodes.iter().enumerate().filter_map(|(at, node)| Some((node.plan.stage()?, at)));
    for (stage, members) in staged.into_group_map().into_iter().sorted() {
        let members = members.iter().map(|at| format!("n{at}")).join("; ");
        lines.push(format!("subgraph cluster_{stage} {{ label=\"Stage {stage}\"; {members} }}"));
    }
    format!("digraph plan {{\n  {}\n}}", lines.join("\n  "))
}

fn attributes(plan: &PhysicalPlan, notes: Notes) -> String {
    let arguments = operators::arguments(plan);
    let brief = match arguments.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}...", &arguments[..end]),
        None => arguments.clone(),
    };
    let reason = plan.fallback_reason().map(|reason| format!("interpreted: {reason}"));
    let style = if reason.is_some() { ", style=dashed" } else { "" };
    let label = [plan.exec().name().into(), brief].into_iter().chain(reason).chain(notes(plan));
    let label = label.filter(|line| !line.is_empty()).join("\n");
    format!("label={}, tooltip={}{style}", quoted(&label), quoted(&arguments))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
