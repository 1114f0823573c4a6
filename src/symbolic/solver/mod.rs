//! Searches for inputs that meet a goal and keep the path to it.
//!
//! This is local search with restarts. Each *move* meets the conditions that have been violated so
//! far: mostly as one linear system, whose parts that are not linear pass their wanted values down
//! to the method that suits them. Conditions that no move breaks are only ever evaluated, which
//! keeps the many overflow checks of a real path cheap.

mod bisect;
mod bitwise;
mod factor;
mod lift;
mod linear;
mod moves;
mod problem;
mod search;
#[cfg(test)]
mod tests;

use alloy_primitives::U256;
use itertools::Itertools;
use rand::{Rng, RngExt};

use self::problem::{Problem, free_inputs};
use self::search::Search;
use super::expr::{Condition, Exprs};
use crate::secrets;

/// Only a search with more effort than this substitutes for inputs.
const SUBSTITUTION_BUDGET: u64 = 20_000;

/// What came of a search.
#[derive(Debug, Default)]
pub struct Attempt {
    /// New values of inputs, by their numbers. With these the goal holds, if there are any.
    pub changes: Vec<(usize, U256)>,
    /// The path holds too. Otherwise `changes` break as little of it as the search could, which
    /// often does no harm: a path also fixes lengths, loop counts and keys that may well differ.
    pub keeps_path: bool,
    /// The time spent, in units of about one branch of a fuzzed call.
    pub effort: u64,
}

/// Searches for inputs with which `goal` and `path` hold, until about `budget` of effort is spent.
pub fn solve(
    trace: &Exprs,
    goal: Condition,
    path: &[Condition],
    budget: u64,
    rng: &mut impl Rng,
) -> Attempt {
    // A problem in the goal's own inputs is smaller, and mostly enough.
    let [own, linked] = free_inputs(trace, goal, path, rng);
    let first = attempt(
        Problem::new(trace, goal, path, own),
        if own == linked { budget } else { budget / 3 },
        rng,
    );
    if first.keeps_path || own == linked {
        return first;
    }
    let second =
        attempt(Problem::new(trace, goal, path, linked), budget.saturating_sub(first.effort), rng);
    let effort = first.effort + second.effort;
    Attempt { effort, ..if second.changes.is_empty() { first } else { second } }
}

fn attempt(mut problem: Problem, budget: u64, rng: &mut impl Rng) -> Attempt {
    let substitutes = budget > SUBSTITUTION_BUDGET && rng.random();
    while substitutes
        && problem.effort < budget / 2
        && let Some(smaller) = problem.substituted()
    {
        problem = smaller;
    }
    let unknowns =
        problem.unknowns.iter().map(|&(number, id)| (number, id, problem.exprs[id])).collect_vec();
    let given = problem.assignment();
    let sees_secret = problem.exprs.ids().any(|id| secrets::taints(&problem.exprs[id]));
    let best = Search::new(&mut problem, budget, rng).run();
    let Some((broken, mut values)) = best else {
        return Attempt { effort: problem.effort, ..Attempt::default() };
    };
    undo_needless_changes(&mut problem, &mut values, &given, broken);
    let changes = unknowns.into_iter().filter(|&(_, id, old)| problem.exprs[id] != old);
    let mut changes = changes.map(|(number, id, _)| (number, problem.exprs[id])).collect_vec();
    // Redaction recognises a secret itself, but not a value that was computed from one.
    if sees_secret && !changes.iter().all(|(_, value)| secrets::taints(value)) {
        changes.clear();
    }
    Attempt { keeps_path: broken == 0 && !changes.is_empty(), changes, effort: problem.effort }
}

/// Gives inputs their `given` values back while no more than `broken` conditions of the path fail,
/// since a change may alter what the trace took for constant. A small number, such as a length,
/// stays as close to its given value as it can.
fn undo_needless_changes(
    problem: &mut Problem,
    values: &mut [U256],
    given: &[U256],
    broken: usize,
) {
    for index in 0..values.len() {
        let is_small = problem.exprs.inputs[index].1.is_small();
        let (mut good, mut next, mut bad) = (values[index], given[index], given[index]);
        while next != good {
            values[index] = next;
            problem.assign(values);
            let is_good = problem.exprs.holds(problem.goal) && problem.violated().count() <= broken;
            *(if is_good { &mut good } else { &mut bad }) = next;
            let has_room = is_small && good.abs_diff(bad) > U256::ONE;
            next = if has_room { (good + bad) >> 1 } else { good };
        }
        values[index] = good;
    }
    problem.assign(values);
}
