//! A graph of EVM operations on inputs and constants, in which each node knows its present value.

mod condition;
mod copy;
mod op;
mod packed;
mod simplify;
#[cfg(test)]
mod tests;

use std::ops::Index;

use alloy_primitives::U256;
use alloy_primitives::map::HashMap;
use smallvec::{SmallVec, smallvec};

pub use self::condition::Condition;
pub(super) use self::condition::{Order, Relation};
pub(super) use self::copy::Copier;
pub use self::op::Op;
pub(super) use self::op::{low_bits, sign_extend};
pub(super) use self::packed::Field;
use self::packed::Packed;

/// A node of an [`Exprs`]. A node's operands have smaller ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExprId(u32);

impl ExprId {
    /// The constant zero, in every graph.
    pub const ZERO: Self = Self(0);

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Expr {
    Const(U256),
    /// An index into the graph's inputs.
    Input(usize),
    Binary(Op, ExprId, ExprId),
    /// `ADDMOD` or `MULMOD`, with the modulus last.
    Modular(Op, ExprId, ExprId, ExprId),
    /// The low bits of a word, read as a signed number.
    SignExtend(ExprId, usize),
    Packed(Packed),
}

impl Expr {
    pub fn operands(&self) -> SmallVec<[ExprId; 3]> {
        match *self {
            Self::Const(_) | Self::Input(_) => SmallVec::new(),
            Self::Binary(_, a, b) => smallvec![a, b],
            Self::Modular(_, a, b, modulus) => smallvec![a, b, modulus],
            Self::SignExtend(word, _) => smallvec![word],
            Self::Packed(ref packed) => packed.fields.iter().map(|field| field.source).collect(),
        }
    }
}

/// The values that an input may take.
#[derive(Clone, Debug, Default)]
pub struct Domain {
    /// The greatest value.
    pub max: U256,
    /// The least value is `-max - 1` and not zero.
    pub is_signed: bool,
    /// If there are any, the only values.
    pub choices: Vec<U256>,
}

impl Domain {
    /// Whether the values are few and not negative, as lengths are.
    pub(super) fn is_small(&self) -> bool {
        self.max.bit_len() <= 12 && !self.is_signed
    }

    /// The value of the domain that keeps most of `word`'s low bits.
    pub(super) fn fit(&self, word: U256) -> U256 {
        let bits = self.max.bit_len();
        if self.is_signed {
            sign_extend(word, bits + 1)
        } else {
            (word & low_bits(bits)).min(self.max)
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub expr: Expr,
    pub value: U256,
    /// No value of the inputs makes the node greater than this, as an unsigned number.
    pub max: U256,
    /// The bits that can be set.
    pub bits: U256,
    /// The inputs that the node depends on, each as bit `index % 128`.
    pub inputs: u128,
}

/// Expressions that share their common parts. Its constructors simplify, so equal results of
/// different instructions mostly get one id.
#[derive(Clone, Debug)]
pub struct Exprs {
    nodes: Vec<Node>,
    ids: HashMap<Expr, ExprId>,
    pub(super) inputs: Vec<(ExprId, Domain)>,
}

impl Default for Exprs {
    fn default() -> Self {
        let mut exprs = Self { nodes: Vec::new(), ids: HashMap::default(), inputs: Vec::new() };
        exprs.constant(U256::ZERO);
        exprs
    }
}

impl Index<ExprId> for Exprs {
    type Output = U256;

    /// The node's present value.
    fn index(&self, id: ExprId) -> &U256 {
        &self.node(id).value
    }
}

impl Exprs {
    /// The number of nodes.
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn constant(&mut self, value: U256) -> ExprId {
        self.intern(Expr::Const(value))
    }

    /// A new input. Inputs are numbered from zero, in the order of these calls.
    pub fn input(&mut self, domain: Domain, value: U256) -> ExprId {
        let (id, index) = (ExprId(self.nodes.len() as u32), self.inputs.len());
        let max = if domain.is_signed { U256::MAX } else { domain.max.max(value) };
        let (bits, inputs) = (low_bits(max.bit_len()), 1 << (index % 128));
        self.nodes.push(Node { expr: Expr::Input(index), value, max, bits, inputs });
        self.inputs.push((id, domain));
        id
    }

    pub fn is_constant(&self, id: ExprId) -> bool {
        self.node(id).inputs == 0
    }

    /// Whether some input may be part of both expressions.
    pub fn share_inputs(&self, a: ExprId, b: ExprId) -> bool {
        self.node(a).inputs & self.node(b).inputs != 0
    }

    pub(super) fn node(&self, id: ExprId) -> &Node {
        &self.nodes[id.index()]
    }

    pub(super) fn ids(&self) -> impl DoubleEndedIterator<Item = ExprId> + use<> {
        (0..self.nodes.len() as u32).map(ExprId)
    }

    /// The domain of a node that is an input.
    pub(super) fn domain(&self, id: ExprId) -> Option<&Domain> {
        let Expr::Input(index) = self.node(id).expr else { return None };
        Some(&self.inputs[index].1)
    }

    pub(super) fn as_constant(&self, id: ExprId) -> Option<U256> {
        self.is_constant(id).then(|| self[id])
    }

    /// Gives a node a value. The nodes that use it keep theirs until they are evaluated.
    pub(super) fn set(&mut self, id: ExprId, value: U256) {
        self.nodes[id.index()].value = value;
    }

    /// Computes these nodes again, in this order.
    pub(super) fn evaluate(&mut self, ids: impl IntoIterator<Item = ExprId>) {
        for id in ids {
            if let Some(value) = self.compute(&self.node(id).expr) {
                self.set(id, value);
            }
        }
    }

    /// `roots` and the nodes below them that depend on one of `inputs`, operands first.
    pub(super) fn cone(
        &self,
        roots: impl IntoIterator<Item = ExprId>,
        inputs: u128,
    ) -> Vec<ExprId> {
        let (mut seen, mut cone) = (vec![false; self.size()], Vec::new());
        let mut pending = Vec::from_iter(roots);
        while let Some(id) = pending.pop() {
            if self.node(id).inputs & inputs != 0 && !std::mem::replace(&mut seen[id.index()], true)
            {
                cone.push(id);
                pending.extend(self.node(id).expr.operands());
            }
        }
        cone.sort_unstable();
        cone
    }

    /// Drops the nodes that were added since the graph had `size` of them. None may be an input.
    pub(super) fn truncate(&mut self, size: usize) {
        for node in self.nodes.drain(size..) {
            self.ids.remove(&node.expr);
        }
    }

    /// The value of `expr` from its operands' values. An input has no such value.
    fn compute(&self, expr: &Expr) -> Option<U256> {
        Some(match *expr {
            Expr::Input(_) => return None,
            Expr::Const(value) => value,
            Expr::Binary(op, a, b) => op.apply(self[a], self[b]),
            Expr::Modular(Op::Add, a, b, modulus) => self[a].add_mod(self[b], self[modulus]),
            Expr::Modular(_, a, b, modulus) => self[a].mul_mod(self[b], self[modulus]),
            Expr::SignExtend(word, bits) => sign_extend(self[word], bits),
            Expr::Packed(ref packed) => packed
                .fields
                .iter()
                .fold(packed.constant, |word, it| word | it.place(self[it.source])),
        })
    }

    /// The id of `expr`, or of its value if no input can change that.
    fn intern(&mut self, expr: Expr) -> ExprId {
        if let Some(&id) = self.ids.get(&expr) {
            return id;
        }
        let value = self.compute(&expr).expect("inputs are not interned");
        let inputs = expr.operands().iter().fold(0, |inputs, &it| inputs | self.node(it).inputs);
        let (max, bits) = self.bounds(&expr);
        if (inputs == 0 || max.is_zero()) && !matches!(expr, Expr::Const(_)) {
            return self.constant(value);
        }
        let id = ExprId(self.nodes.len() as u32);
        self.ids.insert(expr.clone(), id);
        self.nodes.push(Node { expr, value, max, bits, inputs });
        id
    }

    /// The [`Node::max`] and [`Node::bits`] of `expr`.
    fn bounds(&self, expr: &Expr) -> (U256, U256) {
        let exactly = |bits| (bits, bits);
        let max = match *expr {
            Expr::Const(value) => return exactly(value),
            Expr::Packed(ref packed) => return exactly(packed.bits()),
            Expr::Binary(op, a, b) => {
                let (a, b, divisor) = (self.node(a), self.node(b), self.as_constant(b));
                match op {
                    Op::And => return exactly(a.bits & b.bits),
                    Op::Or | Op::Xor => return exactly(a.bits | b.bits),
                    Op::Add => a.max.saturating_add(b.max),
                    Op::Mul => a.max.saturating_mul(b.max),
                    Op::Div => divisor.map_or(a.max, |divisor| op.apply(a.max, divisor)),
                    Op::Shr => a.max,
                    Op::Mod => a.max.min(b.max.saturating_sub(U256::ONE)),
                    Op::Lt | Op::Slt | Op::Eq => U256::ONE,
                    _ => U256::MAX,
                }
            }
            Expr::Modular(.., modulus) => self.node(modulus).max.saturating_sub(U256::ONE),
            Expr::Input(_) | Expr::SignExtend(..) => U256::MAX,
        };
        (max, low_bits(max.bit_len()))
    }
}
