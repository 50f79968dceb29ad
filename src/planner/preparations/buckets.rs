//! Lets a scan be split freely wherever nothing gains from its buckets.

use foldhash::HashSet;

use crate::physical::{BucketUse, Distribution, Exec, PhysicalPlan};
use crate::tree::Tree;

/// What lies between an operator and the nearest one above it that needs its rows clustered.
#[derive(Clone, Copy)]
struct Path {
    exchanges: bool,
    /// Whether nothing on it but an exchange can have changed the partitioning's worth.
    plain: bool,
}

pub(super) fn disable_unnecessary_buckets(plan: &PhysicalPlan) -> Option<PhysicalPlan> {
    plan.nodes().find(|node| uses_buckets(node))?;
    let (mut pending, mut seen) = (vec![(plan, None)], HashSet::default());
    let mut unneeded = HashSet::default();
    while let Some((node, path)) = pending.pop() {
        if uses_buckets(node) && path.is_none_or(|path: Path| path.exchanges && path.plain) {
            unneeded.insert(node.id());
        } else if node.sharing_key().is_none_or(|key| seen.insert(key)) {
            pending.extend(node.inputs().iter().map(|input| (input, continued(node, path))));
        }
    }
    plan.transform_up(|node| {
        let Exec::Scan { scan, pushed_filters, .. } = node.exec() else { return None };
        unneeded.contains(&node.id()).then(|| {
            let (scan, pushed_filters) = (scan.clone(), pushed_filters.clone());
            node.with_exec(Exec::Scan { scan, pushed_filters, buckets: Some(BucketUse::Unneeded) })
        })
    })
}

fn uses_buckets(node: &PhysicalPlan) -> bool {
    matches!(node.exec(), Exec::Scan { buckets: Some(BucketUse::Used), .. })
}

/// The path to the inputs of `node`. `None` if nothing above them needs clustering.
fn continued(node: &PhysicalPlan, path: Option<Path>) -> Option<Path> {
    match (node.exec(), node.requirement(0).distribution) {
        (_, Distribution::Clustered(_) | Distribution::AllTuples) => {
            Some(Path { exchanges: false, plain: true })
        }
        (Exec::Shared { .. }, _) => None,
        (Exec::Exchange(_), _) => Some(Path { exchanges: true, ..path? }),
        (Exec::Sort { .. } | Exec::Project(_) | Exec::Filter(_) | Exec::Aggregate(_), _) => path,
        _ => Some(Path { plain: false, ..path? }),
    }
}
