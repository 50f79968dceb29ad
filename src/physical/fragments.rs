//! A plan cut at its exchanges, into the parts that would run on different nodes.

use foldhash::HashSet;

use super::{Exec, Partitioning, PhysicalPlan};
use crate::tree::Tree;

#[derive(Clone, Debug)]
pub struct Fragment {
    pub kind: FragmentKind,
    /// It ends above each exchange under this.
    pub root: PhysicalPlan,
    /// The exchange through which it is read; `None` for the fragment that collects the result.
    pub exchange: Option<PhysicalPlan>,
}

/// How a fragment's tasks divide its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FragmentKind {
    Single,
    Hash,
    Range,
    /// As the table that it scans does.
    Source,
}

impl Fragment {
    pub fn output_partitioning(&self) -> Partitioning {
        self.exchange.as_ref().map_or(Partitioning::Single, PhysicalPlan::output_partitioning)
    }
}

impl PhysicalPlan {
    /// The fragment that collects the result, then the others in pre-order.
    pub fn fragments(&self) -> Vec<Fragment> {
        let root = match self.output_partitioning() {
            Partitioning::Single => self.clone(),
            _ => self.clone().then(Exec::Exchange(Partitioning::Single)),
        };
        let fragment = |root: &PhysicalPlan, exchange: Option<&PhysicalPlan>| Fragment {
            kind: kind_of(root),
            root: root.clone(),
            exchange: exchange.cloned(),
        };
        let exchanges = root.nodes().filter(|node| matches!(node.exec(), Exec::Exchange(_)));
        let read = exchanges.map(|exchange| fragment(&exchange.inputs()[0], Some(exchange)));
        [fragment(&root, None)].into_iter().chain(read).collect()
    }
}

fn kind_of(root: &PhysicalPlan) -> FragmentKind {
    let (mut pending, mut shared) = (vec![root], HashSet::default());
    let mut kind = FragmentKind::Single;
    while let Some(node) = pending.pop() {
        match node.exec() {
            Exec::Scan { .. } | Exec::Range(_) => return FragmentKind::Source,
            Exec::Exchange(Partitioning::Hash(..)) => kind = FragmentKind::Hash,
            Exec::Exchange(Partitioning::Range(..)) => kind = FragmentKind::Range,
            Exec::Exchange(_) => {}
            _ if node.sharing_key().is_some_and(|key| !shared.insert(key)) => {}
            _ => pending.extend(node.inputs()),
        }
    }
    kind
}
