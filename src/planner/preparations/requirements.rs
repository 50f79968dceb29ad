//! Adds an exchange or a sort wherever an input is not as its reader needs it.

use crate::expr::Expr;
use crate::physical::{Distribution, Exec, Partitioning, PhysicalPlan, Requirement};

pub fn ensure_requirements(plan: &PhysicalPlan, partitions: usize) -> Option<PhysicalPlan> {
    let inputs = plan.inputs();
    let needs: Vec<Requirement> = (0..inputs.len()).map(|at| plan.requirement(at)).collect();
    let lined_up = match &needs[..] {
        [left, right] => line_up([&left.distribution, &right.distribution], inputs, partitions),
        _ => None,
    };
    let prepare = |(at, (input, need)): (usize, (&PhysicalPlan, Requirement))| {
        let exchange = match &lined_up {
            Some(sides) => Some(sides[at].clone()).filter(|p| *p != input.output_partitioning()),
            None if need.distribution.is_met_by(input) => None,
            None => Some(need.distribution.to_partitioning(partitions)),
        };
        let input =
            exchange.map(Exec::Exchange).into_iter().fold(input.clone(), PhysicalPlan::then);
        match need.is_ordering_met_by(&input) {
            true => input,
            false => input.then(Exec::Sort { keys: need.ordering, global: false }),
        }
    };
    let prepared: Vec<_> = inputs.iter().zip(needs).enumerate().map(prepare).collect();
    let changed = prepared.iter().zip(inputs).any(|(new, old)| new.id() != old.id());
    changed.then(|| plan.with_inputs(prepared))
}

/// Partitionings for the sides of a partitioned join, under which equal keys meet: the same key
/// positions, in as many partitions. If one side is so already, only the other moves.
fn line_up(
    needs: [&Distribution; 2],
    sides: &[PhysicalPlan],
    partitions: usize,
) -> Option<[Partitioning; 2]> {
    let [Distribution::Clustered(left), Distribution::Clustered(right)] = needs else {
        return None;
    };
    let held = [0, 1].map(|side| sides[side].output_partitioning());
    if held == [Partitioning::Single, Partitioning::Single] {
        return Some(held);
    }
    let like = |held: &Partitioning, keys: &[Expr]| {
        let Partitioning::Hash(by, count) = held else { return None };
        let positions: Option<Vec<usize>> =
            by.iter().map(|e| keys.iter().position(|key| key == e)).collect();
        let positions = positions?;
        let pick = |keys: &Vec<Expr>| positions.iter().map(|&at| keys[at].clone()).collect();
        Some([left, right].map(|keys| Partitioning::Hash(pick(keys), *count)))
    };
    let afresh = || [left, right].map(|keys| Partitioning::Hash(keys.clone(), partitions));
    let options =
        [Some(afresh()), like(&held[0], left), like(&held[1], right)].into_iter().flatten();
    options.min_by_key(|option| option.iter().zip(&held).filter(|(new, old)| new != old).count())
}
