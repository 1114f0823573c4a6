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
mod problem;
#[cfg(test)]
mod tests;

use alloy_primitives::U256;
use itertools::Itertools;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use self::factor::Factors;
use self::linear::{LinearResult, Products};
use self::problem::{Problem, Wanted, free_inputs};
use super::expr::{Condition, Expr, ExprId, Exprs, Op, Order, Relation};
use crate::secrets;

/// The most moves after one restart.
const MOVES: usize = 10;
/// The most times that one move passes wanted values down to operands.
const MAX_LAYERS: usize = 12;
/// The most violated conditions that join the system after one move.
const JOINING: usize = 16;
/// A path of at most this many conditions may be in the system from the start.
const SHORT_PATH: usize = 64;
/// Only a search with more effort than this substitutes for inputs.
const SUBSTITUTION_BUDGET: u64 = 20_000;
/// How much of a contradictory path is left out, try by try.
const DROPPED_PERCENTAGES: [u32; 6] = [10, 10, 20, 30, 50, 100];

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
    let first = search(
        Problem::new(trace, goal, path, own),
        if own == linked { budget } else { budget / 3 },
        rng,
    );
    if first.keeps_path || own == linked {
        return first;
    }
    let second =
        search(Problem::new(trace, goal, path, linked), budget.saturating_sub(first.effort), rng);
    let effort = first.effort + second.effort;
    Attempt { effort, ..if second.changes.is_empty() { first } else { second } }
}

fn search(mut problem: Problem, budget: u64, rng: &mut impl Rng) -> Attempt {
    let substitutes = budget > SUBSTITUTION_BUDGET && rng.random();
    while substitutes
        && problem.effort < budget / 2
        && let Some(smaller) = problem.substituted()
    {
        problem = smaller;
    }
    let unknowns =
        problem.unknowns.iter().map(|&(number, id)| (number, id, problem.exprs[id])).collect_vec();
    let (given, size) = (problem.assignment(), problem.exprs.size());
    let sees_secret = problem.exprs.ids().any(|id| secrets::taints(&problem.exprs[id]));
    let bounds = problem.path.iter().copied().filter(|&it| is_bound(&problem.exprs, it)).collect();
    let mut search =
        Search { problem, bounds, factors: Factors::default(), best: None, budget, rng };
    let mut sampling = 0;
    for restart in 0.. {
        search.problem.exprs.truncate(size);
        search.restart(&given, restart > 0);
        let effort = search.problem.effort;
        let samples = restart > 1 && sampling < effort / 3;
        let flow = if samples { search.sample() } else { search.descend(restart == 0) };
        sampling += u64::from(samples) * (search.problem.effort - effort);
        if flow.is_break() || search.problem.effort > budget {
            break;
        }
    }
    let Search { mut problem, best, .. } = search;
    let Some((broken, mut values)) = best else {
        return Attempt { effort: problem.effort, ..Attempt::default() };
    };
    // A needless change may alter what the trace took for constant.
    for index in 0..values.len() {
        let changed = std::mem::replace(&mut values[index], given[index]);
        if changed != given[index] {
            problem.assign(&values);
            if !problem.exprs.holds(problem.goal) || problem.violated().count() > broken {
                values[index] = changed;
            }
        }
    }
    problem.assign(&values);
    let changes = unknowns.into_iter().filter(|&(_, id, old)| problem.exprs[id] != old);
    let mut changes = changes.map(|(number, id, _)| (number, problem.exprs[id])).collect_vec();
    // Redaction recognises a secret itself, but not a value that was computed from one.
    if sees_secret && !changes.iter().all(|(_, value)| secrets::taints(value)) {
        changes.clear();
    }
    Attempt { keeps_path: broken == 0 && !changes.is_empty(), changes, effort: problem.effort }
}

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

struct Search<'a, R> {
    problem: Problem,
    /// The conditions of the path that come first in every system, since they give the inputs their scale.
    bounds: Vec<Condition>,
    factors: Factors,
    /// The assignment that meets the goal and breaks least of the path, with how much it breaks.
    best: Option<(usize, Vec<U256>)>,
    budget: u64,
    rng: &'a mut R,
}

type Flow = std::ops::ControlFlow<()>;

impl<R: Rng> Search<'_, R> {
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
            } else if let Err(is_impossible) = self.move_all(&active, products) {
                if is_impossible {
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
                _ = bisect::solve(&mut self.problem, it, self.rng)
            }
            Some(_) => lift::solve(&mut self.problem, &equations, self.rng),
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
    fn note_assignment(&mut self) -> std::ops::ControlFlow<(), Vec<Condition>> {
        self.problem.evaluate_all();
        let violated = self.problem.violated().collect_vec();
        let is_better = self.best.as_ref().is_none_or(|(broken, _)| violated.len() < *broken);
        if is_better && self.problem.exprs.holds(self.problem.goal) {
            self.best = Some((violated.len(), self.problem.assignment()));
        }
        if violated.is_empty() {
            std::ops::ControlFlow::Break(())
        } else {
            std::ops::ControlFlow::Continue(violated)
        }
    }

    /// Tries to meet one condition by evaluation alone. Lifting may take in the equations of `others`.
    fn move_one(&mut self, condition: Condition, others: &[Condition]) {
        let (mut relations, _) = self.relations(&[condition]);
        relations.retain(|relation| !relation.holds(&self.problem.exprs));
        match relations.choose(self.rng) {
            Some(&relation @ Relation { order: Order::Equal, .. })
                if self.rng.random_ratio(1, 3) =>
            {
                let others = if self.rng.random() { others } else { &[] };
                let (mut equations, _) = self.relations(others);
                equations.retain(|it| it.order == Order::Equal && it.left != relation.left);
                equations.push(relation);
                lift::solve(&mut self.problem, &equations, self.rng);
            }
            Some(&relation) => _ = bisect::solve(&mut self.problem, relation, self.rng),
            None => {}
        }
    }

    /// Relations that imply `conditions`, and whether those imply the relations too.
    fn relations(&mut self, conditions: &[Condition]) -> (Vec<Relation>, bool) {
        let (mut relations, mut is_equivalent) = (Vec::new(), true);
        for &condition in conditions {
            is_equivalent &= self.problem.exprs.relations(condition, self.rng, &mut relations);
        }
        (relations, is_equivalent)
    }

    /// Tries to meet all of `conditions`, layer by layer. The error tells whether that is impossible.
    fn move_all(&mut self, conditions: &[Condition], products: Products) -> Result<(), bool> {
        let mut conditions = conditions.to_vec();
        for layer in 0..MAX_LAYERS {
            let (relations, is_equivalent) = self.relations(&conditions);
            let wanted = match linear::solve(&mut self.problem, &relations, products, self.rng) {
                LinearResult::Solved(wanted) => wanted,
                LinearResult::Impossible => return Err(layer == 0 && is_equivalent),
                LinearResult::Unknown => return Err(false),
            };
            conditions = self.pass_down(wanted);
            if conditions.iter().all(|&it| self.problem.exprs.holds(it)) {
                break;
            }
            conditions.splice(..0, self.bounds.iter().copied());
        }
        Ok(())
    }

    /// Gives the leaves of a linear system their values. Returns what their operands must meet.
    fn pass_down(&mut self, wanted: Vec<Wanted>) -> Vec<Condition> {
        let (inputs, others) = self.set_inputs(wanted);
        let (mut equations, others): (Vec<_>, Vec<_>) = others
            .into_iter()
            .partition(|it| bitwise::rearranged(&self.problem.exprs, it.expr).is_some());
        let mut conditions = Vec::new();
        if equations.iter().any(|it| !it.difference(&self.problem.exprs).is_zero()) {
            let forced = inputs.iter().filter(|it| !it.forced.is_zero());
            equations.extend(forced.map(|&it| Wanted { mask: it.forced, ..it }));
            let operands = bitwise::solve(&mut self.problem, &equations, self.rng);
            let (_, operands) = self.set_inputs(operands);
            conditions.extend(operands.iter().map(|it| it.as_condition(&mut self.problem.exprs)));
        }
        for wanted in others {
            let exprs = &mut self.problem.exprs;
            match exprs.node(wanted.expr).expr {
                Expr::Binary(Op::Lt | Op::Slt | Op::Eq, ..) => {
                    conditions.push(wanted.as_condition(exprs))
                }
                _ if wanted.difference(exprs).is_zero() => {}
                Expr::Binary(Op::Mul, a, b) if a != b && !wanted.value.is_zero() => {
                    conditions.extend(self.factorize([a, b], wanted.value).into_iter().flatten());
                }
                _ => {
                    let condition = wanted.as_condition(exprs);
                    self.move_one(condition, &[]);
                    self.problem.evaluate_all();
                }
            }
        }
        conditions
    }

    /// Conditions that make the product of two expressions `product`.
    fn factorize(&mut self, factors: [ExprId; 2], product: U256) -> Option<[Condition; 2]> {
        let (bounds, _) = self.relations(&self.bounds.clone());
        let ranges =
            factors.map(|factor| linear::range_of(&mut self.problem, factor, &bounds, self.rng));
        let values = self.factors.split(product, ranges, &mut self.problem.effort, self.rng)?;
        Some([0, 1].map(|side| {
            let expr = self.problem.exprs.binary_with(Op::Eq, factors[side], values[side]);
            Condition { expr, is_true: true }
        }))
    }

    /// Applies those of `wanted` that are inputs. Returns them, and the others.
    fn set_inputs(&mut self, wanted: Vec<Wanted>) -> (Vec<Wanted>, Vec<Wanted>) {
        let problem = &mut self.problem;
        let (inputs, others): (Vec<_>, _) =
            wanted.into_iter().partition(|it| problem.exprs.domain(it.expr).is_some());
        for input in &inputs {
            problem.set_input(
                input.expr,
                problem.exprs[input.expr] ^ input.difference(&problem.exprs),
            );
        }
        problem.evaluate_all();
        (inputs, others)
    }
}
