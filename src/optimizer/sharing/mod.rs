//! Decides which subplans run once for several readers.
//!
//! Each use of a CTE first gets a copy, into which its own filters can move. Whatever is still alike
//! after that, CTE or not, is shared again if that is cheaper than running it twice.

mod classes;
mod common;
mod inline;

pub use common::{merge_scalar_aggregates, share_common_subplans};
pub use inline::{inline_dependent_subplans, inline_small_subplans, inline_unprofitable_subplans};

use super::cost;
use crate::plan::{Operator, Plan};
use crate::tree::Tree;

/// Whether keeping a plan's rows costs less than computing them again. Scans alone are never kept:
/// read in place, they are narrowed by the key filters of the joins above.
fn is_worth_sharing(plan: &Plan) -> bool {
    let holds_state = |node: &Plan| {
        use Operator::{Aggregate, Join, Recursive, Sort, Window};
        matches!(
            node.operator(),
            Join { .. } | Aggregate { .. } | Window { .. } | Sort(_) | Recursive { .. }
        )
    };
    plan.nodes().any(holds_state) && plan.estimated_rows() * cost::MATERIALIZE < cost::total(plan)
}
