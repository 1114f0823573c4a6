//! The one-dimensional search for a value of one variable that satisfies one guard.

use alloy_primitives::U256;
use alloy_primitives::aliases::I512;
use rand::RngExt;
use smallvec::SmallVec;

use super::guard::{GapGoal, gap};
use super::roots::{Bracket, Sample, modular, secant};
use super::solver::Constraint;
use crate::chain::Comparison;
use crate::mutators::{Values, Variable, percent, truncated};
use crate::secrets;
use crate::sequence::Step;

/// The most values to try for one variable, before and after the goal has been bracketed.
const TRIES: usize = 5;
const BISECTIONS: usize = 90;

/// Input-to-state replacement: if one operand is `word`, the variable's own value, returns the
/// value that makes the gap `aim`.
pub(super) fn copied(
    variable: &Variable,
    word: U256,
    guard: &Comparison,
    aim: I512,
) -> Option<I512> {
    let wanted = truncated(aim);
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

pub(super) struct LineSearch {
    variable: Variable,
    goal: GapGoal,
    /// The gap to aim for: the goal's boundary, plus any slack.
    aim: I512,
    /// The result of [`copied`], which is tried first.
    copy: Option<I512>,
    samples: SmallVec<[Sample; 4]>,
    tried: SmallVec<[I512; 4]>,
    bracket: Bracket,
    /// The operands fit the variable's width, so the code's arithmetic may wrap there.
    narrow: bool,
    /// The variable or an operand holds a secret.
    touches_secret: bool,
    /// How many values made the run miss the guard.
    pub failures: usize,
}

impl LineSearch {
    pub fn new(variable: Variable, point: &[Step], constraint: &Constraint, slack: I512) -> Self {
        let Constraint { ref guard, goal, .. } = *constraint;
        let (word, aim) = (variable.word_in(point), goal.boundary() + slack);
        let x = variable.number(word);
        let mut line = Self {
            variable,
            goal,
            aim,
            copy: copied(&variable, word, guard, aim),
            samples: SmallVec::new(),
            tried: SmallVec::from_slice(&[x]),
            bracket: Bracket::default(),
            narrow: guard.left.max(guard.right).bit_len() <= variable.word.bits(),
            touches_secret: secrets::taints(&word),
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

    /// Whether enough samples all gave the same gap to conclude that the variable has no effect.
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

    /// Whether `x` was computed from a secret without being that secret. Redaction recognises a
    /// secret itself, but not a value derived from one. Values are derived from the second sample
    /// on.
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
        // 0 and 1 cancel a product or a factor, which the secant method would not find.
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
        let exact = matches!(self.goal, GapGoal::Exactly(_));
        let root = secant(before, last, !exact)?;
        if self.bracket.is_closed() && self.samples.len() > 2 {
            // Alternate: the secant is fast on smooth gaps, and bisection guarantees progress.
            let trusted = self.bracket.holds(root) && self.samples.len() % 2 == 1;
            return if trusted { Some(root) } else { self.bracket.middle() };
        }
        let in_range = variable.fit(root, false) == root;
        let divides = || (last.miss % (last.miss - before.miss)).is_zero();
        let wraps = if exact { !in_range || !divides() } else { !in_range && values.rng.random() };
        if wraps && percent(&mut values.rng, 60) {
            let bits = if self.narrow { variable.word.bits() } else { 256 };
            if let Some(x) = modular(before, last, bits, self.goal == GapGoal::NonNegative) {
                return Some(variable.fit(x, true));
            }
        }
        Some(variable.fit(root, !in_range && percent(&mut values.rng, 30)))
    }
}
