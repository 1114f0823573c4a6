//! The moves of a search, each of which changes inputs so that some conditions hold.

use alloy_primitives::U256;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::linear::{self, Failure, Products};
use super::problem::Wanted;
use super::search::Search;
use super::{bisect, bitwise, lift};
use crate::symbolic::expr::{Condition, Expr, ExprId, Op, Order, Relation};

/// The most times that one move passes wanted values down to operands.
const MAX_LAYERS: usize = 12;

impl<R: Rng> Search<'_, R> {
    /// Tries to meet one condition by evaluation alone. Lifting may take in the equations of `others`.
    pub fn move_one(&mut self, condition: Condition, others: &[Condition]) {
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
                lift::solve(self.problem, &equations, self.rng);
            }
            Some(&relation) => _ = bisect::solve(self.problem, relation, self.rng),
            None => {}
        }
    }

    /// Relations that imply `conditions`, and whether those imply the relations too.
    pub fn relations(&mut self, conditions: &[Condition]) -> (Vec<Relation>, bool) {
        let (mut relations, mut is_equivalent) = (Vec::new(), true);
        for &condition in conditions {
            is_equivalent &= self.problem.exprs.relations(condition, self.rng, &mut relations);
        }
        (relations, is_equivalent)
    }

    /// Tries to meet all of `conditions`, layer by layer.
    pub fn move_all(
        &mut self,
        conditions: &[Condition],
        products: Products,
    ) -> Result<(), Failure> {
        let mut conditions = conditions.to_vec();
        for layer in 0..MAX_LAYERS {
            let (relations, is_equivalent) = self.relations(&conditions);
            let is_whole = layer == 0 && is_equivalent;
            let wanted = linear::solve(self.problem, &relations, products, self.rng)
                .map_err(|failure| if is_whole { failure } else { Failure::NotFound })?;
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
            let operands = bitwise::solve(self.problem, &equations, self.rng);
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
            factors.map(|factor| linear::range_of(self.problem, factor, &bounds, self.rng));
        let values = self.factors.split(product, ranges, &mut self.problem.effort, self.rng)?;
        Some([0, 1].map(|side| {
            let expr = self.problem.exprs.binary_with(Op::Eq, factors[side], values[side]);
            Condition { expr, is_true: true }
        }))
    }

    /// Applies those of `wanted` that are inputs. Returns them, and the others.
    fn set_inputs(&mut self, wanted: Vec<Wanted>) -> (Vec<Wanted>, Vec<Wanted>) {
        let problem = &mut *self.problem;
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
