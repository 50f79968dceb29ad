//! Trees as Spark draws them.

use foldhash::HashSet;

use super::Tree;

/// One line for each node, with no newline after the last. Shared children are drawn once.
pub fn draw<'a, T: Tree>(root: &'a T) -> String {
    let mut drawn = HashSet::default();
    let children = |node: &&'a T| {
        let is_new = node.sharing_key().is_none_or(|key| drawn.insert(key));
        if is_new { node.children().iter().collect() } else { Vec::new() }
    };
    draw_with(root, children, |node| node.label())
}

/// Draws any structure. Nodes are labelled parents first.
pub fn draw_with<N>(
    root: N,
    mut children: impl FnMut(&N) -> Vec<N>,
    mut label: impl FnMut(&N) -> String,
) -> String {
    let mut lines = Vec::new();
    let mut pending = vec![(root, String::new(), "", "")];
    while let Some((node, margin, branch, continuation)) = pending.pop() {
        lines.push(format!("{margin}{branch}{}", label(&node)));
        for (from_last, child) in children(&node).into_iter().rev().enumerate() {
            let (branch, below) = if from_last == 0 { ("+- ", "   ") } else { (":- ", ":  ") };
            pending.push((child, format!("{margin}{continuation}"), branch, below));
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_continues_down_to_the_last_child() {
        let heap = |&node: &u32| (2 * node..2 * node + 2).filter(|&child| child < 7).collect();
        let expected = "1\n:- 2\n:  :- 4\n:  +- 5\n+- 3\n   +- 6";
        assert_eq!(draw_with(1, heap, u32::to_string), expected);
    }
}
