//! Conditions on expressions, and the comparisons that they come down to.

use std::cmp::Ordering;

use alloy_primitives::{I256, U256};
use rand::{Rng, RngExt};

use super::{Expr, ExprId, Exprs, Op};

/// That an expression is not zero, or that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub expr: ExprId,
    pub is_true: bool,
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        Self { is_true: !self.is_true, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Equal,
    Unequal,
    Less,
    AtLeast,
}

/// That `left` stands in `order` to `right`.
#[derive(Clone, Copy, Debug)]
pub struct Relation {
    pub left: ExprId,
    pub order: Order,
    pub right: ExprId,
    pub is_signed: bool,
}

impl Relation {
    /// How the present values compare.
    pub fn compare(&self, exprs: &Exprs) -> Ordering {
        let (left, right) = (exprs[self.left], exprs[self.right]);
        if self.is_signed {
            I256::from_raw(left).cmp(&I256::from_raw(right))
        } else {
            left.cmp(&right)
        }
    }

    pub fn holds(&self, exprs: &Exprs) -> bool {
        let ordering = self.compare(exprs);
        match self.order {
            Order::Equal => ordering.is_eq(),
            Order::Unequal => ordering.is_ne(),
            Order::Less => ordering.is_lt(),
            Order::AtLeast => ordering.is_ge(),
        }
    }
}

impl Exprs {
    /// The condition on `expr` that holds at present. All tests of one value get the same condition.
    pub fn outcome(&mut self, expr: ExprId) -> Condition {
        let mut expr = self.binary(Op::Eq, expr, ExprId::ZERO);
        while let Expr::Binary(Op::Eq, tested, ExprId::ZERO) = self.node(expr).expr {
            expr = tested;
        }
        Condition { expr, is_true: !self[expr].is_zero() }
    }

    pub(in crate::symbolic) fn holds(&self, condition: Condition) -> bool {
        self[condition.expr].is_zero() != condition.is_true
    }

    /// Appends relations that together imply `condition`. Returns false if that took a choice among
    /// alternatives, in which one that holds at present is preferred.
    pub(in crate::symbolic) fn relations(
        &self,
        condition: Condition,
        rng: &mut impl Rng,
        relations: &mut Vec<Relation>,
    ) -> bool {
        let is_boolean = |id| self.node(id).max <= U256::ONE;
        let (mut pending, mut is_equivalent) = (vec![condition], true);
        // A node may be reached on many ways, so a long chain of `||` is cut short.
        for _ in 0..256 {
            let Some(Condition { expr, is_true }) = pending.pop() else { break };
            let either =
                |[when_true, when_false]: [Order; 2]| if is_true { when_true } else { when_false };
            let (op, a, b) = match self.node(expr).expr {
                Expr::Binary(Op::Eq, expr, ExprId::ZERO) => {
                    pending.push(Condition { expr, is_true: !is_true });
                    continue;
                }
                Expr::Binary(Op::And, a, b) if is_boolean(a) && is_boolean(b) => (Op::And, a, b),
                Expr::Binary(Op::Mul, a, b) if is_boolean(a) || is_boolean(b) => (Op::And, a, b),
                Expr::Binary(op @ (Op::Or | Op::Eq | Op::Lt | Op::Slt), a, b) => (op, a, b),
                _ => (Op::Sub, expr, ExprId::ZERO),
            };
            let parts = [a, b].map(|expr| Condition { expr, is_true });
            let order = match op {
                Op::And | Op::Or if (op == Op::And) == is_true => {
                    pending.extend(parts);
                    continue;
                }
                Op::And | Op::Or => {
                    let holding = parts.into_iter().find(|&part| self.holds(part));
                    let holding = holding.filter(|_| rng.random_ratio(7, 8));
                    pending.push(holding.unwrap_or_else(|| parts[rng.random_range(0..2)]));
                    is_equivalent = false;
                    continue;
                }
                Op::Eq => either([Order::Equal, Order::Unequal]),
                Op::Sub => either([Order::Unequal, Order::Equal]),
                _ => either([Order::Less, Order::AtLeast]),
            };
            // An equation with a negative side is most likely one between signed numbers.
            let is_negative = self[a].bit(255) || self[b].bit(255);
            let is_signed = op == Op::Slt || (op != Op::Lt && is_negative);
            relations.push(Relation { left: a, order, right: b, is_signed });
        }
        is_equivalent
    }
}
