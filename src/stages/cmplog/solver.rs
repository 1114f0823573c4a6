//! Meets one comparison by moving one variable, and repairs with others the earlier guards that
//! this breaks. A gap is measured after its repairs, so simultaneous equations are solved too.

use alloy_primitives::aliases::I512;
use alloy_primitives::map::HashMap;
use anyhow::Result;
use rand::RngExt;
use rand::seq::SliceRandom;
use smallvec::SmallVec;

use super::guard::{Goal, Progress, Route, gap};
use super::line::{Line, copied};
use crate::chain::Comparison;
use crate::mutators::percent;
use crate::mutators::{Variable, unsigned};
use crate::sequence::Step;
use crate::stages::probe::Probe;

/// The most earlier guards to repair after one move.
const REPAIRS: usize = 6;
const REPAIRS_AT_START: usize = 24;

/// A set of variables, by their index.
pub(super) type Variables = u32;

#[derive(Clone, Copy, Default)]
struct Influence {
    moves: Variables,
    idle: Variables,
}

/// A guard to meet: its place on the route, its present operands, and what is wanted of them.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub position: usize,
    pub guard: Comparison,
    pub goal: Goal,
}

/// One problem. After a method succeeds, the probe's last run is that of the point it left.
pub(super) struct Solver<'a, 'b> {
    pub probe: &'a mut Probe<'b>,
    pub route: Route,
    pub variables: Vec<Variable>,
    /// By position on the route.
    influence: HashMap<usize, Influence>,
    pub runs_left: usize,
}

impl<'a, 'b> Solver<'a, 'b> {
    /// The probe has just run `steps`.
    pub fn new(probe: &'a mut Probe<'b>, steps: &[Step], runs: usize) -> Self {
        let route = Route::new(probe.comparisons());
        let variables = probe.generator().variables(steps);
        Self { probe, route, variables, influence: HashMap::default(), runs_left: runs }
    }

    /// Whether any variable was seen to move the guard at `position`.
    pub fn can_move(&self, position: usize) -> bool {
        self.influence.get(&position).is_some_and(|influence| influence.moves != 0)
    }

    /// Runs `point` with one variable changed.
    pub fn run_with(&mut self, point: &[Step], index: usize, x: I512) -> Result<Option<Vec<Step>>> {
        let moved = self.probe.generator().with(point, &self.variables[index], x);
        let Some(moved) = moved.filter(|_| self.runs_left > 0) else { return Ok(None) };
        self.runs_left -= 1;
        self.probe.run(&moved)?;
        Ok(Some(moved))
    }

    /// Repairs the guards before `position` until the run gets there. The probe has just run `point`.
    pub fn reach(
        &mut self,
        point: &mut Vec<Step>,
        position: usize,
        locked: Variables,
    ) -> Result<Option<Comparison>> {
        for _ in 0..if locked == 0 { REPAIRS_AT_START } else { REPAIRS } {
            match self.route.progress(self.probe.comparisons(), position) {
                Progress::Reached(guard) => return Ok(Some(guard)),
                Progress::Lost => break,
                Progress::Blocked(position, guard) => {
                    let goal = Goal::outcome(&guard, !guard.holds());
                    if !self.meet(point, Task { position, guard, goal }, locked)? {
                        break;
                    }
                }
            }
        }
        Ok(None)
    }

    /// Meets a task with a variable that is not `locked`.
    pub fn meet(&mut self, point: &mut Vec<Step>, task: Task, locked: Variables) -> Result<bool> {
        let known = self.influence.get(&task.position).copied().unwrap_or_default();
        let free =
            (0..self.variables.len()).filter(|index| (locked | known.idle) >> index & 1 == 0);
        let mut order: SmallVec<[usize; 24]> = free.collect();
        order.shuffle(self.probe.generator().rng());
        order.sort_by_key(|&index| {
            let variable = &self.variables[index];
            let likely = known.moves >> index & 1 == 1 || copied(variable, point, &task).is_some();
            (!likely, !variable.is_argument())
        });
        for index in order {
            if self.runs_left == 0 {
                break;
            }
            if self.meet_by(point, task, index, locked | 1 << index)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Meets a task with one variable.
    pub fn meet_by(
        &mut self,
        point: &mut Vec<Step>,
        task: Task,
        index: usize,
        locked: Variables,
    ) -> Result<bool> {
        let variable = self.variables[index];
        let mut line = Line::new(variable, point, &task, self.slack(&task));
        // Each try starts from the last one's repairs, which mostly still hold.
        let mut nearest = point.clone();
        while let Some(x) = line.next(&mut self.probe.generator().values) {
            let Some(mut moved) = self.run_with(&nearest, index, x)? else { break };
            let direct = self.route.progress(self.probe.comparisons(), task.position);
            let Some(guard) = self.reach(&mut moved, task.position, locked)? else {
                line.failures += 1;
                continue;
            };
            if gap(&guard) != gap(&task.guard) && matches!(direct, Progress::Reached(_)) {
                self.influence.entry(task.position).or_default().moves |= 1 << index;
            }
            if task.goal.is_met(gap(&guard)) {
                *point = moved;
                return Ok(true);
            }
            line.add(x, &guard);
            nearest = moved;
        }
        if line.is_flat() {
            self.influence.entry(task.position).or_default().idle |= 1 << index;
        }
        Ok(false)
    }

    /// Sometimes aims past an inequality's boundary, which leaves later repairs some room.
    fn slack(&mut self, task: &Task) -> I512 {
        let rng = self.probe.generator().rng();
        let room =
            unsigned(alloy_primitives::U256::from(rng.random::<u16>() >> rng.random_range(0..16)));
        match task.goal {
            Goal::Negative if percent(rng, 30) => -room,
            Goal::NonNegative if percent(rng, 30) => room,
            _ => I512::ZERO,
        }
    }
}
