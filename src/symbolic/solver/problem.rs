//! The part of a trace that bears on one condition, with the inputs that the solver may change.

use alloy_primitives::U256;
use itertools::Itertools;
use rand::Rng;
use rand::seq::SliceRandom;

use crate::symbolic::expr::{Condition, Copier, Expr, ExprId, Exprs, Op};

/// The most inputs of the goal that may change, and the most that may follow to keep the path.
const MAX_GOAL_INPUTS: usize = 24;
const MAX_PATH_INPUTS: usize = 20;

/// The value that some bits of an expression should have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Wanted {
    pub expr: ExprId,
    pub mask: U256,
    pub value: U256,
    /// The bits of `mask` for which no other value would do.
    pub forced: U256,
}

impl Wanted {
    /// Both as one, if they are about the same expression.
    #[allow(clippy::result_large_err)]
    pub fn merge(self, other: Self) -> Result<Self, (Self, Self)> {
        if self.expr != other.expr {
            return Err((self, other));
        }
        let (mask, forced) = (self.mask | other.mask, self.forced | other.forced);
        Ok(Self { expr: self.expr, mask, value: self.value | other.value, forced })
    }

    /// The bits that are not yet as wanted.
    pub fn difference(&self, exprs: &Exprs) -> U256 {
        (exprs[self.expr] ^ self.value) & self.mask
    }

    pub fn as_condition(&self, exprs: &mut Exprs) -> Condition {
        let bits = exprs.binary_with(Op::And, self.expr, self.mask);
        Condition { expr: exprs.binary_with(Op::Eq, bits, self.value & self.mask), is_true: true }
    }
}

pub(super) struct Problem {
    /// The values of its inputs are the solver's present assignment.
    pub exprs: Exprs,
    pub goal: Condition,
    /// The conditions of the path that an input can change.
    pub path: Vec<Condition>,
    /// The free inputs of the trace: the number of each, and its expression here.
    pub unknowns: Vec<(usize, ExprId)>,
    /// The time spent, in units of about one branch of a fuzzed call.
    pub effort: u64,
}

impl Problem {
    /// The problem in which the inputs of the set `free` may change.
    pub fn new(trace: &Exprs, goal: Condition, path: &[Condition], free: u128) -> Self {
        let path =
            path.iter().copied().filter(|it| trace.node(it.expr).inputs & free != 0).collect_vec();
        let mut copier = Copier::new(trace, free);
        copier.copy(path.iter().map(|it| it.expr).chain([goal.expr]));
        let inputs = trace.inputs.iter().map(|(id, _)| id).enumerate();
        let unknowns =
            inputs.filter_map(|(number, id)| Some((number, *copier.copies.get(id)?))).collect();
        Self::of_copies(copier, goal, &path, unknowns, 100)
    }

    fn of_copies(
        mut copier: Copier,
        goal: Condition,
        path: &[Condition],
        unknowns: Vec<(usize, ExprId)>,
        effort: u64,
    ) -> Self {
        let mut copy = |it: &Condition| Condition { expr: copier.get(it.expr), ..*it };
        let (goal, mut path) = (copy(&goal), path.iter().map(copy).unique().collect_vec());
        path.retain(|it| !copier.exprs.is_constant(it.expr));
        Self {
            goal,
            path,
            unknowns,
            effort: effort + 10 * copier.copies.len() as u64,
            exprs: copier.exprs,
        }
    }

    /// The same problem without one input, if the path equates one with an expression of the others.
    /// Every move then keeps that equation.
    pub fn substituted(&mut self) -> Option<Self> {
        let exprs = &self.exprs;
        let equations = self.path.iter().filter_map(|it| match exprs.node(it.expr).expr {
            Expr::Binary(Op::Eq, a, b) if it.is_true => Some([(a, b), (b, a)]),
            _ => None,
        });
        let (input, value, max) = equations.flatten().find_map(|(input, value)| {
            let domain = exprs.domain(input).filter(|it| !it.is_signed && it.choices.is_empty())?;
            (!exprs.share_inputs(input, value)).then_some((input, value, domain.max))
        })?;
        let max = self.exprs.constant(max);
        let fits = Condition { expr: self.exprs.binary(Op::Lt, max, value), is_true: false };
        let path = [&self.path[..], &[fits]].concat();
        let mut copier = Copier::new(&self.exprs, u128::MAX);
        copier.copy([value]);
        let value = copier.get(value);
        copier.copies.insert(input, value);
        copier.copy(
            path.iter()
                .chain([&self.goal])
                .map(|it| it.expr)
                .chain(self.unknowns.iter().map(|it| it.1)),
        );
        let unknowns = self.unknowns.iter().map(|&(number, id)| (number, copier.get(id))).collect();
        Some(Self::of_copies(copier, self.goal, &path, unknowns, self.effort))
    }

    pub fn assignment(&self) -> Vec<U256> {
        self.exprs.inputs.iter().map(|&(id, _)| self.exprs[id]).collect()
    }

    pub fn assign(&mut self, values: &[U256]) {
        for (index, &value) in values.iter().enumerate() {
            self.exprs.set(self.exprs.inputs[index].0, value);
        }
        self.evaluate_all();
    }

    /// Gives an input the nearest value to `word` that its domain has.
    pub fn set_input(&mut self, input: ExprId, word: U256) {
        if let Some(domain) = self.exprs.domain(input).filter(|domain| domain.choices.is_empty()) {
            self.exprs.set(input, domain.fit(word));
        }
    }

    pub fn evaluate(&mut self, ids: &[ExprId]) {
        self.effort += ids.len() as u64 / 2 + 1;
        self.exprs.evaluate(ids.iter().copied());
    }

    pub fn evaluate_all(&mut self) {
        self.effort += self.exprs.size() as u64 / 2;
        self.exprs.evaluate(self.exprs.ids());
    }

    /// The conditions that do not hold, the goal first.
    pub fn violated(&self) -> impl Iterator<Item = Condition> {
        [self.goal].into_iter().chain(self.path.iter().copied()).filter(|&it| !self.exprs.holds(it))
    }

    /// The inputs among `ids` that take any value of a range.
    pub fn numeric_inputs(&self, ids: &[ExprId]) -> Vec<ExprId> {
        let is_numeric =
            |&id: &ExprId| self.exprs.domain(id).is_some_and(|it| it.choices.is_empty());
        ids.iter().copied().filter(is_numeric).collect()
    }
}

/// The inputs of `goal`, and the same together with those that `path` links them to, nearest first.
pub(super) fn free_inputs(
    trace: &Exprs,
    goal: Condition,
    path: &[Condition],
    rng: &mut impl Rng,
) -> [u128; 2] {
    let inputs_of = |condition: &Condition| trace.node(condition.expr).inputs;
    let own = some_bits(inputs_of(&goal), MAX_GOAL_INPUTS, rng);
    let (mut free, most) = (own, own.count_ones() as usize + MAX_PATH_INPUTS);
    loop {
        let linked = path.iter().map(inputs_of).filter(|it| it & free != 0).fold(0, |a, b| a | b);
        match some_bits(linked & !free, most - free.count_ones() as usize, rng) {
            0 => return [own, free],
            added => free |= added,
        }
    }
}

/// At most `count` of the bits of `set`.
fn some_bits(set: u128, count: usize, rng: &mut impl Rng) -> u128 {
    let mut bits = (0..128).map(|bit| set & 1 << bit).filter(|&bit| bit != 0).collect_vec();
    bits.shuffle(rng);
    bits.into_iter().take(count).sum()
}
