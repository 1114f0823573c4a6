//! Finds arguments that make a comparison come out as wanted, by running the code and reading
//! the operands: input-to-state replacement, secants, wrapping linear equations and bisection.

mod guard;
mod roots;
mod solver;

use alloy_primitives::aliases::I512;
use anyhow::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;

use self::guard::{Goal, as_guard, gap};
use self::solver::{Solver, Task};
use super::{Lab, percent};
use crate::chain::Relation;
use crate::sequence::Step;

/// How an attempt to flip a comparison ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// It came out the other way.
    Flipped,
    /// The variables move it, but not far enough.
    Stuck,
    /// No variable moves it, or the steps do not reach it.
    Inert,
}

/// Tries to flip a comparison site that the last of `steps` reaches, in at most `runs` runs.
/// With `shake`, it first moves to other arguments that reach the site.
pub fn flip(
    lab: &mut impl Lab,
    mut steps: Vec<Step>,
    site: u32,
    runs: usize,
    shake: bool,
) -> Result<Attempt> {
    lab.run(&steps)?;
    let mut solver = Solver::new(lab, &steps, runs);
    let route = &solver.route.comparisons;
    let places: Vec<_> = (0..route.len()).filter(|&place| route[place].site == site).collect();
    let Some(&position) = places.choose(solver.lab.generator().rng()) else {
        return Ok(Attempt::Inert);
    };
    let mut guard = as_guard(&solver.route.comparisons[position]);
    let goal = Goal::outcome(&guard, !guard.holds());
    let shakes = if shake { solver.lab.generator().rng().random_range(1..=8) } else { 0 };
    for _ in 0..shakes {
        let Some((index, x)) = solver.any_move() else { break };
        if let Some(mut moved) = solver.run_with(&steps, index, x)?
            && let Some(reached) = solver.reach(&mut moved, position, 1 << index)?
        {
            (steps, guard) = (moved, reached);
        }
    }
    if goal.is_met(gap(&guard)) || solver.meet(&mut steps, Task { position, guard, goal }, 0)? {
        return Ok(Attempt::Flipped);
    }
    Ok(if solver.has_handle_on(position) { Attempt::Stuck } else { Attempt::Inert })
}

/// Moves one argument of `step` to where the present state makes it matter: past the check that
/// reverted it, or else onto the very edge of some limit, such as a balance.
pub fn sharpen(lab: &mut impl Lab, step: Step, runs: usize) -> Result<Step> {
    let mut steps = vec![step];
    lab.run(&steps)?;
    let reverted = lab.reverted();
    let mut solver = Solver::new(lab, &steps, runs);
    let Some(last) = solver.route.comparisons.len().checked_sub(1) else {
        return Ok(steps.remove(0));
    };
    let task = |solver: &Solver<'_, _>, position: usize| {
        let guard = as_guard(&solver.route.comparisons[position]);
        Task { position, guard, goal: Goal::outcome(&guard, !guard.holds()) }
    };
    let Some((index, x)) = solver.any_move() else { return Ok(steps.remove(0)) };
    let variable = solver.variables[index];
    let near = variable.fit(variable.get(&steps) ^ I512::ONE, false);
    let x =
        if variable.is_numeric() && percent(solver.lab.generator().rng(), 70) { near } else { x };
    if solver.run_with(&steps, index, x)?.is_none() {
        return Ok(steps.remove(0));
    }
    let moved = solver.route.align(solver.lab.comparisons(), last).filter(|(position, now)| {
        now.relation != Relation::Modulo && gap(now) != gap(&solver.route.comparisons[*position])
    });
    let moved: Vec<_> = moved.map(|(position, _)| position).collect();
    let rng = solver.lab.generator().rng();
    let chosen = if reverted { moved.last() } else { moved.choose(rng) };
    let edge = if rng.random() { I512::ZERO } else { I512::MINUS_ONE };
    if let Some(&position) = chosen {
        let mut task = task(&solver, position);
        if !reverted && task.guard.relation != Relation::Equal {
            task.goal = Goal::Exactly(edge);
        }
        solver.meet_by(&mut steps, task, index, 1 << index)?;
    }
    Ok(steps.remove(0))
}

impl<L: Lab> Solver<'_, L> {
    /// An argument, and a new value for it.
    fn any_move(&mut self) -> Option<(usize, I512)> {
        let values = &mut self.lab.generator().values;
        let arguments: Vec<_> =
            self.variables.iter().enumerate().filter(|it| it.1.is_argument()).collect();
        let &(index, variable) = arguments.choose(&mut values.rng)?;
        Some((index, variable.number(values.word(variable.word))))
    }
}
