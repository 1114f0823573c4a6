//! The restarts of a search, and the choice of its moves.

use std::ops::ControlFlow;

use alloy_primitives::U256;
use itertools::Itertools;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::factor::Factors;
use super::linear::{Failure, Products};
use super::problem::Problem;
use super::{bisect, lift};
use crate::symbolic::expr::{Condition, Expr, Exprs, Op, Order};

/// The most moves after one restart.
const MOVES: usize = 10;
/// The most violated conditions that join the system after one move.
const JOINING: usize = 16;
/// A path of at most this many conditions may be in the system from the start.
const SHORT_PATH: usize = 64;
/// How much of a contradictory path is left out, try by try.
const DROPPED_PERCENTAGES: [u32; 6] = [10, 10, 20, 30, 50, 100];

/// Whether `condition` only compares an input, or a field of one, with a constant.
fn is_bound(exprs: &Exprs, condition: Condition) -> bool {
    let is_input = |id| match &exprs.node(id).expr {
        Expr::Packed(packed) => {
            packed.fields.iter().all(|field| exprs.domain(field.source).is_some())
        }
        expr => matches!(expr, Expr::Input(_)),
    };
    match exprs.node(condition.expr).expr {
        Expr::Binary(Op::Eq, ..) if !condition.is_true => false,
        Expr::Binary(Op::Eq | Op::Lt | Op::Slt, a, b) => {
            (is_input(a) && exprs.is_constant(b)) || (exprs.is_constant(a) && is_input(b))
        }
        _ => is_input(condition.expr),
    }
}

pub(super) struct Search<'a, R> {
    pub problem: &'a mut Problem,
    /// The conditions of the path that come first in every system, since they give the inputs their scale.
    pub bounds: Vec<Condition>,
    pub factors: Factors,
    /// The assignment that meets the goal and breaks least of the path, with how much it breaks.
    best: Option<(usize, Vec<U256>)>,
    budget: u64,
    pub rng: &'a mut R,
}

type Flow = ControlFlow<()>;

impl<'a, R: Rng> Search<'a, R> {
    pub fn new(problem: &'a mut Problem, budget: u64, rng: &'a mut R) -> Self {
        let bounds =
            problem.path.iter().copied().filter(|&it| is_bound(&problem.exprs, it)).collect();
        Self { problem, bounds, factors: Factors::default(), best: None, budget, rng }
    }

    /// The best assignment that meets the goal, with the number of conditions that it breaks.
    pub fn run(mut self) -> Option<(usize, Vec<U256>)> {
        let (given, size) = (self.problem.assignment(), self.problem.exprs.size());
        let mut sampling = 0;
        for restart in 0.. {
            self.problem.exprs.truncate(size);
            self.restart(&given, restart > 0);
            let effort = self.problem.effort;
            let samples = restart > 1 && sampling < effort / 3;
            let flow = if samples { self.sample() } else { self.descend(restart == 0) };
            sampling += u64::from(samples) * (self.problem.effort - effort);
            if flow.is_break() || self.problem.effort > self.budget {
                break;
            }
        }
        self.problem.exprs.truncate(size);
        self.best
    }

    /// Returns to the given values, and if `varies`, mostly draws some of them afresh.
    fn restart(&mut self, given: &[U256], varies: bool) {
        let share = if varies { *[0, 20, 50, 100, 100].choose(self.rng).unwrap_or(&0) } else { 0 };
        let most_bits = *[2, 6, 32, 64, 128, 256].choose(self.rng).unwrap_or(&256);
        let values = given.iter().zip(&self.problem.exprs.inputs).map(|(&value, (_, domain))| {
            if !self.rng.random_ratio(share, 100) {
                return value;
            }
            let most_bits = domain.max.bit_len().min(most_bits);
            let bits =
                if self.rng.random() { most_bits } else { self.rng.random_range(0..=most_bits) };
            let magnitude = U256::from_limbs(self.rng.random()) >> (256 - bits);
            let is_negated = self.rng.random_ratio(1, if domain.is_signed { 2 } else { 12 });
            let drawn = domain.fit(if is_negated { !magnitude } else { magnitude });
            domain.choices.choose(self.rng).copied().unwrap_or(drawn)
        });
        let values = values.collect_vec();
        self.problem.assign(&values);
    }

    /// Makes moves from the present assignment. Breaks once no further restart is of use.
    fn descend(&mut self, is_first: bool) -> Flow {
        let takes_all = self.problem.path.len() <= SHORT_PATH && !is_first && self.rng.random();
        let products = match self.rng.random_range(0..4) {
            1 if !is_first => Products::Tangent,
            2 if !is_first => Products::Deferred,
            _ => Products::Fixed,
        };
        let mut active = self.bounds.clone();
        active.push(self.problem.goal);
        active.extend(self.problem.path.iter().filter(|it| takes_all && !self.bounds.contains(it)));
        for turn in 0..MOVES {
            let violated = self.note_assignment()?;
            let joining =
                violated.iter().filter(|it| !active.contains(it)).take(JOINING).collect_vec();
            active.extend(joining);
            let chosen = violated[self.rng.random_range(..violated.len())];
            let is_linear = (is_first && turn == 0)
                || products == Products::Tangent
                || self.rng.random_ratio(3, 4);
            if !is_linear {
                self.move_one(chosen, &active);
            } else if let Err(failure) = self.move_all(&active, products) {
                if failure == Failure::Impossible {
                    self.relax(&active)?;
                    return Flow::Break(());
                }
                self.move_one(chosen, &active);
                if self.rng.random() {
                    break;
                }
            }
            if self.problem.effort > self.budget * (1 + u64::from(is_first)) {
                break;
            }
        }
        self.note_assignment()?;
        Flow::Continue(())
    }

    /// Meets the equations by evaluation alone, and leaves the rest to chance. That is enough where
    /// wrapping products make each inequality hold half the time.
    fn sample(&mut self) -> Flow {
        let violated = self.note_assignment()?;
        let (mut equations, _) = self.relations(&violated);
        equations.retain(|it| it.order == Order::Equal && !it.holds(&self.problem.exprs));
        match equations.choose(self.rng) {
            Some(&it) if self.rng.random_ratio(1, 4) => {
                _ = bisect::solve(self.problem, it, self.rng)
            }
            Some(_) => lift::solve(self.problem, &equations, self.rng),
            None => self.problem.effort += 20,
        }
        self.note_assignment().map_continue(drop)
    }

    /// Meets the goal with ever fewer of the conditions in `active`, which contradict it.
    fn relax(&mut self, active: &[Condition]) -> Flow {
        let (start, goal) = (self.problem.assignment(), self.problem.goal);
        for dropped in DROPPED_PERCENTAGES {
            let mut kept = active.to_vec();
            kept.retain(|&it| it == goal || !self.rng.random_ratio(dropped, 100));
            self.problem.assign(&start);
            if kept.len() < active.len() && self.move_all(&kept, Products::Fixed).is_ok() {
                return self.note_assignment().map_continue(drop);
            }
        }
        Flow::Continue(())
    }

    /// Keeps the present assignment if it is the best. Breaks if it violates nothing.
    fn note_assignment(&mut self) -> ControlFlow<(), Vec<Condition>> {
        self.problem.evaluate_all();
        let violated = self.problem.violated().collect_vec();
        let is_better = self.best.as_ref().is_none_or(|(broken, _)| violated.len() < *broken);
        if is_better && self.problem.exprs.holds(self.problem.goal) {
            self.best = Some((violated.len(), self.problem.assignment()));
        }
        if violated.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(violated) }
    }
}
