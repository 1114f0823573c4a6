//! The two problems that the solver is given: flipping a comparison, and sharpening a call.

use alloy_primitives::U256;
use alloy_primitives::aliases::I512;
use anyhow::Result;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::guard::{Goal, as_guard, gap};
use super::solver::{Solver, Task, Variables};
use crate::chain::Relation;
use crate::feedback::{CmpLog, Covers};
use crate::mutators::percent;
use crate::mutators::unsigned;
use crate::sequence::Step;
use crate::stages::FuzzState;
use crate::stages::probe::Probe;

/// The comparisons that any run may make beyond those of the first on its way to a guard.
const DETOUR: usize = 32;
const SHARPENING_RUNS: usize = 12;

/// How an attempt to flip a comparison ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// The comparison came out the other way.
    Flipped,
    /// The variables move its operands, but not far enough.
    Stuck,
    /// No variable moves its operands, or the steps do not reach the comparison.
    Inert,
}

/// Where an attempt sets out from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartingPoint {
    /// The given arguments.
    Given,
    /// Some way off, by a few random moves that still reach the site.
    Shaken,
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
) -> Result<Attempt> {
    probe.run(&steps)?;
    let mut solver = Solver::new(probe, &steps, runs / 2);
    let route = &solver.route.comparisons;
    let places: Vec<_> = (0..route.len()).filter(|&place| route[place].site == site).collect();
    let Some(&position) = places.choose(solver.probe.generator().rng()) else {
        return Ok(Attempt::Inert);
    };
    // What follows the guard does not matter, but another run may take longer to get there.
    solver.probe.limit_comparisons(position + position / 2 + DETOUR);
    let mut guard = as_guard(&solver.route.comparisons[position]);
    let goal = Goal::outcome(&guard, !guard.holds());
    let moves = match starting_point {
        StartingPoint::Given => 0,
        StartingPoint::Shaken => solver.probe.generator().rng().random_range(1..=8),
        StartingPoint::Small => 1,
    };
    for _ in 0..moves {
        let moved = if starting_point == StartingPoint::Small {
            solver.run_small(&steps)?
        } else {
            solver.run_shaken(&steps)?
        };
        if let Some((mut moved, locked)) = moved
            && let Some(reached) = solver.reach(&mut moved, position, locked)?
        {
            (steps, guard) = (moved, reached);
        }
    }
    solver.runs_left += runs / 2;
    if goal.is_met(gap(&guard)) || solver.meet(&mut steps, Task { position, guard, goal }, 0)? {
        return Ok(Attempt::Flipped);
    }
    Ok(if solver.can_move(position) { Attempt::Stuck } else { Attempt::Inert })
}

/// Moves one argument of `step` to where the present state makes it matter: past the check that
/// reverted it, or else onto the very edge of some limit, such as a balance.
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
            let guard = solver.route.comparisons[position];
            let goal = if reverted || guard.relation == Relation::Equal {
                Goal::outcome(&guard, !guard.holds())
            } else {
                Goal::Exactly(edge)
            };
            solver.meet_by(&mut steps, Task { position, guard, goal }, index, 1 << index)?;
        }
    }
    Ok(steps.remove(0))
}

impl Solver<'_, '_> {
    /// The guards whose gap changes when a variable does: mostly by one, else to `far`.
    fn guards_moved_by(&mut self, point: &[Step], index: usize, far: I512) -> Result<Vec<usize>> {
        let variable = self.variables[index];
        let stays_near = variable.is_numeric() && percent(self.probe.generator().rng(), 70);
        let x = if stays_near { variable.fit(variable.get(point) ^ I512::ONE, false) } else { far };
        if self.run_with(point, index, x)?.is_none() {
            return Ok(Vec::new());
        }
        let moved =
            self.route.align(self.probe.comparisons(), usize::MAX).filter(|(position, now)| {
                now.relation != Relation::Modulo
                    && gap(now) != gap(&self.route.comparisons[*position])
            });
        Ok(moved.map(|(position, _)| position).collect())
    }

    /// Runs `point` with one argument changed at random. Returns that, and the argument as a set.
    fn run_shaken(&mut self, point: &[Step]) -> Result<Option<(Vec<Step>, Variables)>> {
        let Some((index, x)) = self.any_move() else { return Ok(None) };
        Ok(self.run_with(point, index, x)?.map(|moved| (moved, 1 << index)))
    }

    /// Runs `point` with its numeric arguments made small.
    fn run_small(&mut self, point: &[Step]) -> Result<Option<(Vec<Step>, Variables)>> {
        let generator = self.probe.generator();
        let most = 1u16 << generator.rng().random_range(1..10);
        let mut small = point.to_vec();
        for variable in self.variables.iter().filter(|it| it.is_argument() && it.is_numeric()) {
            let x =
                variable.fit(unsigned(U256::from(generator.rng().random_range(0..=most))), false);
            small = generator.with(&small, variable, x).unwrap_or(small);
        }
        self.probe.run(&small)?;
        Ok(Some((small, 0)))
    }

    /// An argument, and a new value for it.
    fn any_move(&mut self) -> Option<(usize, I512)> {
        let values = &mut self.probe.generator().values;
        let arguments: Vec<_> =
            self.variables.iter().enumerate().filter(|it| it.1.is_argument()).collect();
        let &(index, variable) = arguments.choose(&mut values.rng)?;
        Some((index, variable.number(values.word(variable.word))))
    }
}
