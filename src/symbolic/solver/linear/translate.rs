//! Turns relations between EVM words into linear constraints on integers.
//!
//! An expression becomes a form that is congruent to it, and is brought into a word's range only
//! where a comparison, division or field needs its exact value. What is not linear is made so by a
//! *guess*: one factor of a product keeps its value, or a sum wraps a fixed number of times.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::U256;
use alloy_primitives::map::HashMap;
use itertools::Itertools;
use num_bigint::BigInt;
use num_traits::{Signed, Zero};
use rand::{Rng, RngExt};

use super::system::{Form, Interval, System, integer, power_of_two};
use crate::symbolic::expr::{Expr, ExprId, Exprs, Field, Op, Order, Relation, low_bits};

/// Expressions below this depth keep their values, which bounds the recursion.
const MAX_DEPTH: usize = 96;
const GUESSES_PER_RELATION: usize = 5;

/// What becomes of a product or quotient of two unknowns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Products {
    /// One factor, or the divisor, keeps its value.
    Fixed,
    /// A product is replaced by its tangent plane, so that repeated solving is Newton's method.
    Tangent,
    /// It is a leaf, whose value is then factored or bisected.
    Deferred,
}

/// How the guesses of one translation are made.
#[derive(Clone, Copy, Debug)]
pub struct Guesses {
    /// The percentage of values that may wrap any number of times.
    pub wrapping: u32,
    /// The other values wrap as often as at present, and not never.
    pub keeps_wraps: bool,
    pub products: Products,
    /// A factor is fixed at a random value of its range, and not at its present one.
    pub redraws_factors: bool,
    /// A step along a tangent changes at most this percentage of a factor's bits.
    pub short_step: Option<usize>,
    /// The percentage of leaves, inputs aside, that keep their value.
    pub fixed_leaves: u32,
}

/// The bits `start..end` of a *leaf*: an input, or an expression that is not linear and that the
/// system treats as an unknown of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LeafBits {
    pub leaf: ExprId,
    pub start: usize,
    pub end: usize,
}

/// The system so far, with the forms that it has for expressions.
#[derive(Clone, Default)]
pub struct Translation {
    pub system: System,
    pub leaves: BTreeMap<LeafBits, Form>,
    forms: HashMap<(ExprId, usize), Form>,
    pub residues: HashMap<(Form, usize, bool), Form>,
    pub quotients: HashMap<(Form, BigInt), Form>,
    pub fixed: HashMap<Form, BigInt>,
}

pub struct Translator<'a, R> {
    exprs: &'a Exprs,
    pub rng: &'a mut R,
    pub guesses: Guesses,
    pub made: Translation,
    /// The system has a solution if the relations have one.
    pub is_exact: bool,
    /// By source: the bits at which some field begins or ends.
    cuts: HashMap<ExprId, BTreeSet<usize>>,
    depth: usize,
}

impl<'a, R: Rng> Translator<'a, R> {
    /// A translator for `relations`, none of which is added yet.
    pub fn new(exprs: &'a Exprs, relations: &[Relation], guesses: Guesses, rng: &'a mut R) -> Self {
        let mut cuts = HashMap::<_, BTreeSet<_>>::default();
        for id in exprs.cone(relations.iter().flat_map(|it| [it.left, it.right]), u128::MAX) {
            let Expr::Packed(packed) = &exprs.node(id).expr else { continue };
            for field in &packed.fields {
                cuts.entry(field.source)
                    .or_default()
                    .extend([field.from, field.from + field.width]);
            }
        }
        Self { exprs, rng, guesses, made: Translation::default(), is_exact: true, cuts, depth: 0 }
    }

    /// Adds a relation and narrows the system, with other guesses while that shows a contradiction.
    pub fn add_consistently(&mut self, relation: &Relation) -> Option<()> {
        let guesses = self.guesses;
        let is_added = (0..GUESSES_PER_RELATION).any(|_| {
            let before = self.made.clone();
            self.add(relation);
            let is_consistent = self.made.system.narrow().is_some();
            let operations = self.made.system.operations + 4 * before.forms.len() as u64;
            if !is_consistent {
                self.made = before;
                self.guesses = Guesses { wrapping: 100, redraws_factors: true, ..guesses };
            }
            self.made.system.operations = operations;
            is_consistent
        });
        self.guesses = guesses;
        is_added.then_some(())
    }

    pub fn add(&mut self, &Relation { left, order, right, is_signed }: &Relation) {
        let gap = if matches!(order, Order::Equal | Order::Unequal) {
            let gap = self.form(left, 256) - self.form(right, 256);
            let Interval { min, max } = self.made.system.range(&gap);
            if min.bits().max(max.bits()) <= 256 { gap } else { self.residue(gap, 256, true) }
        } else {
            self.exact(left, is_signed) - self.exact(right, is_signed)
        };
        let Interval { min, max } = self.made.system.range(&gap);
        let allowed = match order {
            Order::Equal => Interval::point(BigInt::ZERO),
            Order::Less => Interval { min, max: (-1).into() },
            Order::AtLeast => Interval { min: BigInt::ZERO, max },
            Order::Unequal => {
                let present = self.made.system.value(&gap);
                let has_both_sides = min.is_negative() && max.is_positive();
                self.is_exact &= !has_both_sides;
                let is_below = match has_both_sides {
                    false => min.is_negative(),
                    true if present.is_zero() || self.rng.random_ratio(1, 4) => self.rng.random(),
                    true => present.is_negative(),
                };
                if is_below {
                    Interval { min, max: (-1).into() }
                } else {
                    Interval { min: 1.into(), max }
                }
            }
        };
        self.made.system.require(gap, allowed);
    }

    /// The value of an expression as a signed or unsigned number.
    pub fn exact(&mut self, id: ExprId, is_signed: bool) -> Form {
        let form = self.form(id, 256);
        self.residue(form, 256, is_signed)
    }

    /// A form that is congruent to an expression modulo `2^bits`.
    fn form(&mut self, id: ExprId, bits: usize) -> Form {
        if let Some(form) = self.made.forms.get(&(id, bits)) {
            return form.clone();
        }
        self.made.system.operations += 8;
        self.depth += 1;
        self.is_exact &= self.depth <= MAX_DEPTH;
        let form = match self.exprs.node(id).expr {
            _ if self.exprs.is_constant(id) || self.depth > MAX_DEPTH => {
                integer(self.exprs[id], true).into()
            }
            _ if self.is_leaf(id) => self.leaf_bits(id, 0, 256),
            Expr::Binary(op, a, b) => self.binary(op, a, b, bits),
            Expr::Modular(op, a, b, modulus) => {
                let (a, b) = (self.exact(a, false), self.exact(b, false));
                let whole = if op == Op::Add { a + b } else { self.product(a, b) };
                self.divide(whole, modulus, false).1
            }
            Expr::SignExtend(word, width) if width >= bits => self.form(word, bits),
            Expr::SignExtend(word, width) => {
                let form = self.form(word, width);
                self.residue(form, width, true)
            }
            Expr::Packed(ref packed) => {
                let fields = packed.fields.iter().filter(|field| field.to < bits);
                fields.fold(integer(packed.constant, false).into(), |sum: Form, field| {
                    sum + self.field(field, bits - field.to) * &power_of_two(field.to)
                })
            }
            Expr::Const(_) | Expr::Input(_) => unreachable!("constants and leaves come first"),
        };
        self.depth -= 1;
        self.made.forms.insert((id, bits), form.clone());
        form
    }

    fn is_leaf(&self, id: ExprId) -> bool {
        let defers = self.guesses.products == Products::Deferred;
        let is_unknown = |id| !self.exprs.is_constant(id);
        match self.exprs.node(id).expr {
            Expr::Input(_) => true,
            Expr::Binary(op, a, b) => match op {
                Op::Add | Op::Sub => false,
                Op::Mul => defers && is_unknown(a) && is_unknown(b),
                Op::Div | Op::SDiv | Op::Mod | Op::SMod => defers && is_unknown(b),
                Op::Sar => is_unknown(b),
                // Flipping every bit that can be set is a subtraction.
                Op::Xor => is_unknown(b) || !(self.exprs.node(a).bits & !self.exprs[b]).is_zero(),
                _ => true,
            },
            _ => false,
        }
    }

    fn binary(&mut self, op: Op, a: ExprId, b: ExprId, bits: usize) -> Form {
        match op {
            Op::Add => self.form(a, bits) + self.form(b, bits),
            Op::Sub => self.form(a, bits) - self.form(b, bits),
            Op::Xor => self.form(b, bits) - self.form(a, bits),
            Op::Mul => {
                let (a, b) = (self.form(a, bits), self.form(b, bits));
                self.product(a, b).shortened(bits)
            }
            Op::Sar => {
                let form = self.exact(a, true);
                self.quotient(form, power_of_two(self.exprs[b].saturating_to::<usize>().min(256)))
            }
            _ => {
                let is_signed = matches!(op, Op::SDiv | Op::SMod);
                let dividend = self.exact(a, is_signed);
                let (quotient, remainder) = self.divide(dividend, b, is_signed);
                if matches!(op, Op::Div | Op::SDiv) { quotient } else { remainder }
            }
        }
    }

    /// A form that is congruent to a field modulo `2^bits`.
    fn field(&mut self, &Field { source, from, width, .. }: &Field, bits: usize) -> Form {
        let end = from + width.min(bits);
        if self.is_leaf(source) && self.is_cut(source) {
            return self.leaf_bits(source, from, end);
        }
        let low = self.form(source, end);
        let low = if width >= bits { low } else { self.residue(low, end, false) };
        self.quotient(low, power_of_two(from))
    }

    /// Whether each field of a leaf is a variable of its own, which needs any mix of bits to be valid.
    fn is_cut(&self, leaf: ExprId) -> bool {
        let is_all_ones = |max: U256| max == low_bits(max.bit_len());
        self.exprs.domain(leaf).is_none_or(|it| !it.is_signed && is_all_ones(it.max))
    }

    /// The number in bits `start..end` of a leaf.
    fn leaf_bits(&mut self, leaf: ExprId, start: usize, end: usize) -> Form {
        let cuts = self.cuts.get(&leaf).filter(|_| self.is_cut(leaf)).into_iter().flatten();
        let cuts = [0].into_iter().chain(cuts.copied()).chain([256]).dedup();
        let parts =
            cuts.tuple_windows().filter(|&(low, _)| (start..end).contains(&low)).collect_vec();
        parts.into_iter().fold(Form::default(), |sum, (low, high)| {
            sum + self.variable(LeafBits { leaf, start: low, end: high })
                * &power_of_two(low - start)
        })
    }

    fn variable(&mut self, bits: LeafBits) -> Form {
        if let Some(form) = self.made.leaves.get(&bits) {
            return form.clone();
        }
        let (node, domain) = (self.exprs.node(bits.leaf), self.exprs.domain(bits.leaf));
        let mask = low_bits(bits.end - bits.start);
        let is_signed = domain.is_some_and(|domain| domain.is_signed);
        let value = integer(node.value >> bits.start & mask, is_signed);
        let max = domain.filter(|_| is_signed).map_or(node.max, |domain| domain.max);
        let max = integer((max >> bits.start).min(mask), false);
        let is_fixed = match domain {
            Some(domain) => !domain.choices.is_empty(),
            None => self.rng.random_ratio(self.guesses.fixed_leaves, 100),
        };
        self.is_exact &= !is_fixed;
        let range = match is_fixed {
            true => Interval::point(value.clone()),
            false => Interval { min: if is_signed { -&max - 1 } else { BigInt::ZERO }, max },
        };
        let form = self.made.system.variable(range, value);
        self.made.leaves.insert(bits, form.clone());
        form
    }
}
