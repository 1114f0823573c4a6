//! The two problems that the solver is given: flipping a comparison, and sharpening a call.

use alloy_primitives::U256;
use alloy_primitives::aliases::I512;
use anyhow::Result;
use itertools::Itertools;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::guard::{GapGoal, as_guard, gap};
use super::solver::{Constraint, Solver};
use crate::chain::Relation;
use crate::feedback::{CmpLog, Covers};
use crate::mutators::{percent, unsigned};
use crate::sequence::Step;
use crate::stages::FuzzState;
use crate::stages::probe::Probe;

/// How many more comparisons than the first run a later run may log before it reaches the guard.
const DETOUR: usize = 32;
const SHARPENING_RUNS: usize = 12;

/// How an attempt to flip a comparison ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlipResult {
    Flipped,
    /// Some variable changes the operands, but the outcome did not change.
    Stuck,
    /// No variable changes the operands, or the steps do not reach the comparison.
    Inert,
}

/// The arguments that an attempt starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartingPoint {
    Given,
    /// The given arguments after a few random changes that still reach the site.
    Perturbed,
    /// Small arguments, repaired guard by guard. Products and sums then seldom wrap.
    Small,
}

/// Tries to flip a comparison site that the last of `steps` reaches, in at most `runs` runs.
pub fn flip(
    probe: &mut Probe,
    mut steps: Vec<Step>,
    site: u32,
    runs: usize,
    starting_point: StartingPoint,
) -> Result<FlipResult> {
    probe.run(&steps)?;
    let mut solver = Solver::new(probe, &steps, runs / 2);
    let path = &solver.path.comparisons;
    let positions = path.iter().positions(|comparison| comparison.site == site).collect_vec();
    let Some(&position) = positions.choose(solver.probe.generator().rng()) else {
        return Ok(FlipResult::Inert);
    };
    // Later comparisons do not matter, but another run may make more before the guard.
    solver.probe.limit_comparisons(position + position / 2 + DETOUR);
    let mut wanted = Constraint::flip(position, as_guard(&solver.path.comparisons[position]));
    let moves = match starting_point {
        StartingPoint::Given => 0,
        StartingPoint::Perturbed => solver.probe.generator().rng().random_range(1..=8),
        StartingPoint::Small => 1,
    };
    for _ in 0..moves {
        let moved = if starting_point == StartingPoint::Small {
            Some((solver.run_small(&steps)?, 0))
        } else {
            let Some((index, x)) = solver.any_move() else { continue };
            solver.run_with(&steps, index, x)?.map(|moved| (moved, 1 << index))
        };
        if let Some((mut moved, locked)) = moved
            && let Some(reached) = solver.reach(&mut moved, position, locked)?
        {
            (steps, wanted.guard) = (moved, reached);
        }
    }
    solver.runs_left += runs / 2;
    if wanted.goal.is_met(gap(&wanted.guard)) || solver.satisfy(&mut steps, wanted, 0)? {
        return Ok(FlipResult::Flipped);
    }
    Ok(if solver.can_move(position) { FlipResult::Stuck } else { FlipResult::Inert })
}

/// Changes one argument of `step` to suit the current state: past the failing check if the call
/// reverts, and otherwise onto the boundary of some check, such as a balance.
pub fn sharpen(state: &mut FuzzState, step: Step) -> Result<Step> {
    let mut probe = Probe::new(state, CmpLog::All { tests: false, covers: Covers::Nothing });
    let mut steps = vec![step];
    let reverted = probe.run(&steps)?.reverted;
    let mut solver = Solver::new(&mut probe, &steps, SHARPENING_RUNS);
    if let Some((index, x)) = solver.any_move() {
        let moved = solver.guards_moved_by(&steps, index, x)?;
        let rng = solver.probe.generator().rng();
        let edge = if rng.random() { I512::ZERO } else { I512::MINUS_ONE };
        if let Some(&position) = if reverted { moved.last() } else { moved.choose(rng) } {
            let mut wanted = Constraint::flip(position, solver.path.comparisons[position]);
            if !reverted && wanted.guard.relation != Relation::Equal {
                wanted.goal = GapGoal::Exactly(edge);
            }
            solver.satisfy_with(&mut steps, wanted, index, 1 << index)?;
        }
    }
    Ok(steps.remove(0))
}

impl Solver<'_, '_> {
    /// The positions of the guards whose gap changes with variable `index`. The variable mostly has
    /// its lowest bit flipped, and is otherwise set to `far`.
    fn guards_moved_by(&mut self, point: &[Step], index: usize, far: I512) -> Result<Vec<usize>> {
        let variable = self.variables[index];
        let stays_near = variable.is_numeric() && percent(self.probe.generator().rng(), 70);
        let x = if stays_near { variable.fit(variable.get(point) ^ I512::ONE, false) } else { far };
        if self.run_with(point, index, x)?.is_none() {
            return Ok(Vec::new());
        }
        let aligned = self.path.align(self.probe.comparisons(), usize::MAX);
        let moved = aligned.filter(|&(position, now)| {
            now.relation != Relation::Modulo && gap(now) != gap(&self.path.comparisons[position])
        });
        Ok(moved.map(|(position, _)| position).collect())
    }

    /// Runs `point` with its numeric arguments made small.
    fn run_small(&mut self, point: &[Step]) -> Result<Vec<Step>> {
        let generator = self.probe.generator();
        let most = 1u16 << generator.rng().random_range(1..10);
        let mut small = point.to_vec();
        for variable in self.variables.iter().filter(|it| it.is_argument() && it.is_numeric()) {
            let x =
                variable.fit(unsigned(U256::from(generator.rng().random_range(0..=most))), false);
            small = generator.with(&small, variable, x).unwrap_or(small);
        }
        self.probe.run(&small)?;
        Ok(small)
    }

    /// A random argument's index among the variables, and a new value for that argument.
    fn any_move(&mut self) -> Option<(usize, I512)> {
        let values = &mut self.probe.generator().values;
        let arguments: Vec<_> =
            self.variables.iter().enumerate().filter(|it| it.1.is_argument()).collect();
        let &(index, variable) = arguments.choose(&mut values.rng)?;
        Some((index, variable.number(values.word(variable.word))))
    }
}
