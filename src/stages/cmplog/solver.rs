//! Satisfies one guard by changing one variable. If the change breaks an earlier guard, another
//! variable repairs that guard before the gap is measured, so simultaneous equations are solved
//! too.

use alloy_primitives::U256;
use alloy_primitives::aliases::I512;
use alloy_primitives::map::HashMap;
use anyhow::Result;
use rand::RngExt;
use rand::seq::SliceRandom;
use smallvec::SmallVec;

use super::guard::{GapGoal, PathProgress, ReferencePath, gap};
use super::line::{LineSearch, copied};
use crate::chain::{Comparison, Relation};
use crate::mutators::{Variable, percent, unsigned};
use crate::sequence::Step;
use crate::stages::probe::Probe;

/// The most earlier guards to repair after one change, and after a jump to small arguments.
const REPAIRS: usize = 6;
const REPAIRS_AT_START: usize = 24;

/// The steps being solved, with their variables' current values.
pub(super) type Point = Vec<Step>;
/// A set of variables, with one bit per index.
pub(super) type Variables = u32;

/// The variables that were seen to change one guard's gap, and the ones seen not to.
#[derive(Clone, Copy, Default)]
struct Influence {
    moves: Variables,
    inert: Variables,
}

/// A guard to satisfy: its position on the reference path, its current operands, and the goal.
#[derive(Clone, Copy)]
pub(super) struct Constraint {
    pub position: usize,
    pub guard: Comparison,
    pub goal: GapGoal,
}

impl Constraint {
    /// The constraint that `guard` takes its other outcome.
    pub fn flip(position: usize, guard: Comparison) -> Self {
        let goal = match (guard.relation, guard.holds()) {
            (Relation::Less | Relation::SignedLess, false) => GapGoal::Negative,
            (Relation::Less | Relation::SignedLess, true) => GapGoal::NonNegative,
            (_, false) => GapGoal::Exactly(I512::ZERO),
            (_, true) => GapGoal::NonZero,
        };
        Self { position, guard, goal }
    }
}

/// One attempt on one comparison. After a method succeeds, the probe has just run the new point.
pub(super) struct Solver<'a, 'b> {
    pub probe: &'a mut Probe<'b>,
    pub path: ReferencePath,
    pub variables: Vec<Variable>,
    /// Keyed by position on the reference path.
    influence: HashMap<usize, Influence>,
    pub runs_left: usize,
}

impl<'a, 'b> Solver<'a, 'b> {
    /// The probe has just run `steps`.
    pub fn new(probe: &'a mut Probe<'b>, steps: &[Step], runs: usize) -> Self {
        let path = ReferencePath::new(probe.comparisons());
        let variables = probe.generator().variables(steps);
        Self { probe, path, variables, influence: HashMap::default(), runs_left: runs }
    }

    /// Whether any variable was seen to change the gap of the guard at `position`.
    pub fn can_move(&self, position: usize) -> bool {
        self.influence.get(&position).is_some_and(|influence| influence.moves != 0)
    }

    /// Runs `point` with one variable changed.
    pub fn run_with(&mut self, point: &[Step], index: usize, x: I512) -> Result<Option<Point>> {
        let moved = self.probe.generator().with(point, &self.variables[index], x);
        let Some(moved) = moved.filter(|_| self.runs_left > 0) else { return Ok(None) };
        self.runs_left -= 1;
        self.probe.run(&moved)?;
        Ok(Some(moved))
    }

    /// Repairs earlier guards until the run reaches `position`. The probe has just run `point`.
    pub fn reach(
        &mut self,
        point: &mut Point,
        position: usize,
        locked: Variables,
    ) -> Result<Option<Comparison>> {
        for _ in 0..if locked == 0 { REPAIRS_AT_START } else { REPAIRS } {
            match self.path.progress(self.probe.comparisons(), position) {
                PathProgress::Reached(guard) => return Ok(Some(guard)),
                PathProgress::Lost => break,
                PathProgress::Blocked(position, guard) => {
                    if !self.satisfy(point, Constraint::flip(position, guard), locked)? {
                        break;
                    }
                }
            }
        }
        Ok(None)
    }

    /// Satisfies `wanted` by changing a variable that is not `locked`, likeliest first.
    pub fn satisfy(
        &mut self,
        point: &mut Point,
        wanted: Constraint,
        locked: Variables,
    ) -> Result<bool> {
        let known = self.influence.get(&wanted.position).copied().unwrap_or_default();
        let free =
            (0..self.variables.len()).filter(|index| (locked | known.inert) >> index & 1 == 0);
        let mut order: SmallVec<[usize; 24]> = free.collect();
        order.shuffle(self.probe.generator().rng());
        order.sort_by_key(|&index| {
            let variable = &self.variables[index];
            let (word, aim) = (variable.word_in(point), wanted.goal.boundary());
            let likely = known.moves >> index & 1 == 1
                || copied(variable, word, &wanted.guard, aim).is_some();
            (!likely, !variable.is_argument())
        });
        for index in order {
            if self.runs_left == 0 {
                break;
            }
            if self.satisfy_with(point, wanted, index, locked | 1 << index)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Satisfies `wanted` by changing variable `index`. Repairs change no `locked` variable.
    pub fn satisfy_with(
        &mut self,
        point: &mut Point,
        wanted: Constraint,
        index: usize,
        locked: Variables,
    ) -> Result<bool> {
        let variable = self.variables[index];
        let mut line = LineSearch::new(variable, point, &wanted, self.slack(&wanted));
        // Each try starts from the last one's repairs, which mostly still hold.
        let mut nearest = point.clone();
        while let Some(x) = line.next(&mut self.probe.generator().values) {
            let Some(mut moved) = self.run_with(&nearest, index, x)? else { break };
            let direct = self.path.progress(self.probe.comparisons(), wanted.position);
            let Some(guard) = self.reach(&mut moved, wanted.position, locked)? else {
                line.failures += 1;
                continue;
            };
            if gap(&guard) != gap(&wanted.guard) && matches!(direct, PathProgress::Reached(_)) {
                self.influence.entry(wanted.position).or_default().moves |= 1 << index;
            }
            if wanted.goal.is_met(gap(&guard)) {
                *point = moved;
                return Ok(true);
            }
            line.add(x, &guard);
            nearest = moved;
        }
        if line.is_flat() {
            self.influence.entry(wanted.position).or_default().inert |= 1 << index;
        }
        Ok(false)
    }

    /// How far past an inequality's boundary to aim. Some slack leaves later repairs room to move.
    fn slack(&mut self, wanted: &Constraint) -> I512 {
        let rng = self.probe.generator().rng();
        let room = unsigned(U256::from(rng.random::<u16>() >> rng.random_range(0..16)));
        match wanted.goal {
            GapGoal::Negative if percent(rng, 30) => -room,
            GapGoal::NonNegative if percent(rng, 30) => room,
            _ => I512::ZERO,
        }
    }
}
