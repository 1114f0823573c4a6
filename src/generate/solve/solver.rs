//! Meets one comparison by moving one variable, and repairs with others the earlier guards that
//! this breaks. A gap is measured after its repairs, so simultaneous equations are solved too.

use alloy_primitives::aliases::I512;
use alloy_primitives::map::HashMap;
use anyhow::Result;
use rand::RngExt;
use rand::seq::SliceRandom;
use smallvec::SmallVec;

use super::guard::{Goal, Route, Sighting, gap};
use super::roots::{Bracket, Sample, modular, secant};
use crate::chain::Comparison;
use crate::generate::variable::{Variable, truncated, unsigned};
use crate::generate::{Lab, percent};
use crate::sequence::Step;

/// The most earlier guards to repair after one move.
const REPAIRS: usize = 6;
/// The most values to try for one variable, before and after the goal has been bracketed.
const TRIES: usize = 5;
const BISECTIONS: usize = 90;

/// A set of variables, by their index.
type Variables = u32;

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

/// One problem. After a method succeeds, the lab's last run is that of the point it left.
pub(super) struct Solver<'a, L> {
    pub lab: &'a mut L,
    pub route: Route,
    pub variables: Vec<Variable>,
    /// By position on the route.
    influence: HashMap<usize, Influence>,
    pub runs_left: usize,
}

impl<'a, L: Lab> Solver<'a, L> {
    /// The lab has just run `steps`.
    pub fn new(lab: &'a mut L, steps: &[Step], runs: usize) -> Self {
        let route = Route::new(lab.comparisons());
        let variables = lab.generator().variables(steps);
        Self { lab, route, variables, influence: HashMap::default(), runs_left: runs }
    }

    /// Whether any variable was seen to move the guard at `position`.
    pub fn has_handle_on(&self, position: usize) -> bool {
        self.influence.get(&position).is_some_and(|influence| influence.moves != 0)
    }

    /// Runs `point` with one variable changed.
    pub fn run_with(&mut self, point: &[Step], index: usize, x: I512) -> Result<Option<Vec<Step>>> {
        let moved = self.lab.generator().with(point, &self.variables[index], x);
        let Some(moved) = moved.filter(|_| self.runs_left > 0) else { return Ok(None) };
        self.runs_left -= 1;
        self.lab.run(&moved)?;
        Ok(Some(moved))
    }

    /// Repairs the guards before `position` until the run gets there. The lab has just run `point`.
    pub fn reach(
        &mut self,
        point: &mut Vec<Step>,
        position: usize,
        locked: Variables,
    ) -> Result<Option<Comparison>> {
        for _ in 0..REPAIRS {
            match self.route.sight(self.lab.comparisons(), position) {
                Sighting::Reached(guard) => return Ok(Some(guard)),
                Sighting::Lost => break,
                Sighting::Blocked(position, guard) => {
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
        order.shuffle(self.lab.generator().rng());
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
        while let Some(x) = line.next(self.lab) {
            let Some(mut moved) = self.run_with(&nearest, index, x)? else { break };
            let direct = self.route.sight(self.lab.comparisons(), task.position);
            let Some(guard) = self.reach(&mut moved, task.position, locked)? else {
                line.failures += 1;
                continue;
            };
            if gap(&guard) != gap(&task.guard) && matches!(direct, Sighting::Reached(_)) {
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
        let rng = self.lab.generator().rng();
        let room =
            unsigned(alloy_primitives::U256::from(rng.random::<u16>() >> rng.random_range(0..16)));
        match task.goal {
            Goal::Negative if percent(rng, 30) => -room,
            Goal::NonNegative if percent(rng, 30) => room,
            _ => I512::ZERO,
        }
    }
}

/// The value that meets the task if one operand is simply the variable.
fn copied(variable: &Variable, point: &[Step], task: &Task) -> Option<I512> {
    let (word, guard) = (variable.word_in(point), &task.guard);
    let wanted = truncated(task.goal.boundary());
    let number = variable.word.decode(word);
    let sides = [
        (guard.left, guard.right.wrapping_add(wanted)),
        (guard.right, guard.left.wrapping_sub(wanted)),
    ];
    sides.into_iter().find_map(|(operand, replacement)| {
        let replacement = match operand {
            _ if operand == word => replacement,
            _ if operand == number => variable.word.encode(replacement),
            _ => return None,
        };
        let x = variable.number(replacement);
        (variable.word.encode(truncated(x)) == replacement && x <= variable.max).then_some(x)
    })
}

/// The search along one variable.
struct Line {
    variable: Variable,
    goal: Goal,
    aim: I512,
    copy: Option<I512>,
    samples: SmallVec<[Sample; 4]>,
    tried: SmallVec<[I512; 4]>,
    bracket: Bracket,
    /// The operands fit the variable's width, so the code's arithmetic may wrap there.
    narrow: bool,
    /// Values with which the guard was not reached.
    failures: usize,
}

impl Line {
    fn new(variable: Variable, point: &[Step], task: &Task, slack: I512) -> Self {
        let (x, guard) = (variable.get(point), &task.guard);
        let mut line = Self {
            variable,
            goal: task.goal,
            aim: task.goal.boundary() + slack,
            copy: copied(
                &variable,
                point,
                &Task { goal: Goal::Exactly(task.goal.boundary() + slack), ..*task },
            ),
            samples: SmallVec::new(),
            tried: SmallVec::from_slice(&[x]),
            bracket: Bracket::default(),
            narrow: guard.left.max(guard.right).bit_len() <= variable.word.bits(),
            failures: 0,
        };
        line.add(x, guard);
        line
    }

    fn add(&mut self, x: I512, guard: &Comparison) {
        let sample = Sample { x, miss: gap(guard) - self.aim };
        self.samples.push(sample);
        self.bracket.narrow(sample);
    }

    /// Whether near and far values all left the gap as it was.
    fn is_flat(&self) -> bool {
        let enough = if self.variable.is_argument() && self.variable.is_numeric() { 3 } else { 2 };
        self.samples.len() >= enough
            && self.samples.iter().all(|it| it.miss == self.samples[0].miss)
    }

    fn next(&mut self, lab: &mut impl Lab) -> Option<I512> {
        let tries = if self.bracket.is_closed() { BISECTIONS } else { TRIES };
        if self.is_flat() || self.failures >= 2 || self.tried.len() > tries {
            return None;
        }
        let x = (0..3).find_map(|_| self.propose(lab).filter(|x| !self.tried.contains(x)))?;
        self.tried.push(x);
        Some(x)
    }

    fn propose(&mut self, lab: &mut impl Lab) -> Option<I512> {
        let (variable, values) = (self.variable, &mut lab.generator().values);
        if let Some(x) = self.copy.take() {
            return Some(x);
        }
        let mut any = || variable.fit(variable.number(values.word(variable.word)), false);
        let (before, last) = match self.samples[..] {
            _ if !variable.is_numeric() => return (self.tried.len() < 3).then(any),
            [only] if self.tried.len() == 1 && variable.is_argument() => {
                let up = only.x < variable.max && (only.x == variable.min || values.rng.random());
                return Some(only.x + if up { I512::ONE } else { I512::MINUS_ONE });
            }
            [.., before, last] if before.miss != last.miss => (before, last),
            _ if self.bracket.is_closed() => return self.bracket.middle(),
            _ => return Some(any()),
        };
        let exact = matches!(self.goal, Goal::Exactly(_));
        let root = secant(before, last, !exact)?;
        if self.bracket.is_closed() && self.samples.len() > 2 {
            // A secant is quick where it works, and every other step makes sure of progress.
            let trusted = self.bracket.holds(root) && self.samples.len() % 2 == 1;
            return if trusted { Some(root) } else { self.bracket.middle() };
        }
        let in_range = variable.fit(root, false) == root;
        let divides = || (last.miss % (last.miss - before.miss)).is_zero();
        let wraps = if exact { !in_range || !divides() } else { !in_range && values.rng.random() };
        if wraps && percent(&mut values.rng, 60) {
            let bits = if self.narrow { variable.word.bits() } else { 256 };
            if let Some(x) = modular(before, last, bits, self.goal == Goal::NonNegative) {
                return Some(variable.fit(x, true));
            }
        }
        Some(variable.fit(root, !in_range && percent(&mut values.rng, 30)))
    }
}
