//! The search for a value of one variable that meets one guard.

use alloy_primitives::aliases::I512;
use rand::RngExt;
use smallvec::SmallVec;

use super::guard::{Goal, gap};
use super::roots::{Bracket, Sample, modular, secant};
use super::solver::Task;
use crate::chain::Comparison;
use crate::mutators::Values;
use crate::mutators::percent;
use crate::mutators::{Variable, truncated};
use crate::secrets;
use crate::sequence::Step;

/// The most values to try for one variable, before and after the goal has been bracketed.
const TRIES: usize = 5;
const BISECTIONS: usize = 90;

/// The value that meets the task if one operand is simply the variable.
pub(super) fn copied(variable: &Variable, point: &[Step], task: &Task) -> Option<I512> {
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

pub(super) struct Line {
    variable: Variable,
    goal: Goal,
    aim: I512,
    copy: Option<I512>,
    samples: SmallVec<[Sample; 4]>,
    tried: SmallVec<[I512; 4]>,
    bracket: Bracket,
    /// The operands fit the variable's width, so the code's arithmetic may wrap there.
    narrow: bool,
    /// The variable or an operand holds a secret.
    touches_secret: bool,
    /// Values with which the guard was not reached.
    pub failures: usize,
}

impl Line {
    pub fn new(variable: Variable, point: &[Step], task: &Task, slack: I512) -> Self {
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
            touches_secret: secrets::taints(&variable.word_in(point)),
            failures: 0,
        };
        line.add(x, guard);
        line
    }

    pub fn add(&mut self, x: I512, guard: &Comparison) {
        self.touches_secret |= secrets::taints(&guard.left) || secrets::taints(&guard.right);
        let sample = Sample { x, miss: gap(guard) - self.aim };
        self.samples.push(sample);
        self.bracket.narrow(sample);
    }

    /// Whether near and far values all left the gap as it was.
    pub fn is_flat(&self) -> bool {
        let enough = if self.variable.is_argument() && self.variable.is_numeric() { 3 } else { 2 };
        self.samples.len() >= enough
            && self.samples.iter().all(|it| it.miss == self.samples[0].miss)
    }

    pub fn next(&mut self, values: &mut Values) -> Option<I512> {
        let tries = if self.bracket.is_closed() { BISECTIONS } else { TRIES };
        if self.is_flat() || self.failures >= 2 || self.tried.len() > tries {
            return None;
        }
        let x = (0..3).find_map(|_| self.propose(values).filter(|x| !self.tried.contains(x)))?;
        self.tried.push(x);
        (!self.would_leak(x)).then_some(x)
    }

    /// From the second sample on, values are computed from the operands. A failure may need the
    /// secret itself, which is recognised and hidden wherever the call goes. A third of it is not.
    fn would_leak(&self, x: I512) -> bool {
        self.touches_secret
            && self.samples.len() > 1
            && !secrets::taints(&self.variable.word.encode(truncated(x)))
    }

    fn propose(&mut self, values: &mut Values) -> Option<I512> {
        let variable = self.variable;
        if let Some(x) = self.copy.take() {
            return Some(x);
        }
        let is_first = self.tried.len() == 1 && variable.is_numeric() && variable.is_argument();
        // These two cancel a product or a factor, which no slope points to.
        if is_first && percent(&mut values.rng, 15) {
            return Some(if values.rng.random() { I512::ZERO } else { I512::ONE });
        }
        let mut any = || variable.fit(variable.number(values.word(variable.word)), false);
        let (before, last) = match self.samples[..] {
            _ if !variable.is_numeric() => return (self.tried.len() < 3).then(any),
            [only] if is_first => {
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
