//! The constructors of expressions. Each result has the operation's value for all inputs.
//!
//! The rules remove what the compiler adds around a value: clean-ups, packing and checks that cannot
//! fail. A check that becomes a constant is no target for the solver.

use alloy_primitives::U256;
use smallvec::smallvec;

use super::op::shift_amount;
use super::packed::runs;
use super::{Expr, ExprId, Exprs, Field, Op, Packed, low_bits};

/// A mask with more runs of set bits than this selects no fields, but takes part in a bit trick.
const MAX_MASK_RUNS: usize = 6;
/// Powers up to this one are written as products.
const MAX_EXPANDED_POWER: u64 = 4;

impl Exprs {
    pub fn binary(&mut self, op: Op, mut a: ExprId, mut b: ExprId) -> ExprId {
        if op.commutes() && (self.is_constant(a), a) > (self.is_constant(b), b) {
            (a, b) = (b, a);
        }
        if self.is_constant(a) && self.is_constant(b) {
            return self.constant(op.apply(self[a], self[b]));
        }
        let simpler = self.as_constant(b).and_then(|constant| self.with_constant(op, a, constant));
        let simpler = simpler.or_else(|| self.with_any(op, a, b));
        simpler.unwrap_or_else(|| self.intern(Expr::Binary(op, a, b)))
    }

    /// `op` with a constant as its second operand.
    pub fn binary_with(&mut self, op: Op, a: ExprId, constant: U256) -> ExprId {
        let b = self.constant(constant);
        self.binary(op, a, b)
    }

    /// `ADDMOD` for [`Op::Add`] and `MULMOD` for [`Op::Mul`].
    pub fn modular(&mut self, op: Op, a: ExprId, b: ExprId, modulus: ExprId) -> ExprId {
        self.intern(Expr::Modular(op, a, b, modulus))
    }

    /// The lowest `bits` of `word`, read as a signed number.
    pub fn sign_extend(&mut self, word: ExprId, bits: usize) -> ExprId {
        match &self.node(word).expr {
            _ if bits >= 256 || self.node(word).max.bit_len() < bits => word,
            &Expr::SignExtend(_, narrower) if narrower <= bits => word,
            _ if self.domain(word).is_some_and(|it| it.is_signed && it.max.bit_len() < bits) => {
                word
            }
            Expr::Packed(packed) if packed.bits().bit_len() > bits => {
                let low = self.binary_with(Op::And, word, low_bits(bits));
                self.sign_extend(low, bits)
            }
            Expr::Packed(Packed { fields, .. })
                if let [Field { source, from: 0, to: 0, width }] = fields[..]
                    && width == bits =>
            {
                self.sign_extend(source, bits)
            }
            _ => self.intern(Expr::SignExtend(word, bits)),
        }
    }

    /// `value` with some bytes replaced. Each of `bytes` is a position in the result, a source, and
    /// a position in the source. Positions count from the most significant byte, as memory does.
    pub fn with_bytes(
        &mut self,
        value: U256,
        bytes: impl Iterator<Item = (usize, ExprId, usize)>,
    ) -> ExprId {
        let mut moved = Packed::default();
        moved.fields.extend(bytes.map(|(at, source, byte)| Field {
            source,
            from: 248 - 8 * byte,
            to: 248 - 8 * at,
            width: 8,
        }));
        let constant = value & !moved.bits();
        self.pack(Packed::default().join(Packed { constant, ..moved }))
    }

    /// The expression for a word whose fields may come from any expressions.
    pub(super) fn pack(&mut self, Packed { constant, fields }: Packed) -> ExprId {
        let flat = fields.iter().fold(Packed { constant, ..Packed::default() }, |flat, field| {
            let bits = self.as_packed(field.source).shr(field.from).and(low_bits(field.width));
            flat.join(bits.shl(field.to))
        });
        self.intern_packed(flat)
    }

    fn intern_packed(&mut self, packed: Packed) -> ExprId {
        match packed.fields[..] {
            [Field { source, .. }] if packed == self.as_packed(source) => source,
            _ => self.intern(Expr::Packed(packed)),
        }
    }

    fn as_packed(&self, source: ExprId) -> Packed {
        let node = self.node(source);
        let (from, end) = (node.bits.trailing_zeros(), node.bits.bit_len());
        match &node.expr {
            Expr::Packed(packed) => packed.clone(),
            &Expr::Const(constant) => Packed { constant, ..Packed::default() },
            _ => {
                let fields = smallvec![Field { source, from, to: from, width: end - from }];
                Packed { constant: U256::ZERO, fields }
            }
        }
    }

    fn with_constant(&mut self, op: Op, a: ExprId, constant: U256) -> Option<ExprId> {
        let node = self.node(a);
        let power = constant.is_power_of_two().then(|| constant.trailing_zeros());
        let is_field_mask = || runs(constant).nth(MAX_MASK_RUNS).is_none();
        let packed = match (op, power) {
            (Op::Add | Op::Sub | Op::Xor | Op::Sar, _) if constant.is_zero() => return Some(a),
            (Op::SDiv, Some(0)) => return Some(a),
            (Op::Xor, Some(0)) if node.max == U256::ONE => {
                return Some(self.binary(Op::Eq, a, ExprId::ZERO));
            }
            (Op::Eq, Some(0)) if node.max == U256::ONE => return Some(a),
            (Op::Eq, _) if constant > node.max || constant & node.bits != constant => {
                return Some(ExprId::ZERO);
            }
            (Op::Eq, _) if constant.is_zero() => return self.without_zero_test(a),
            (Op::Lt, _) if constant > node.max || constant.is_zero() => {
                return Some(self.constant(U256::from(!constant.is_zero())));
            }
            (Op::Div, None) if let Some((factor, other)) = self.exact(Op::Mul, a) => {
                return (self.as_constant(other) == Some(constant)).then_some(factor);
            }
            (Op::Mod, _) if constant > node.max => return Some(a),
            (Op::Exp, _) if let Ok(power @ 1..=MAX_EXPANDED_POWER) = u64::try_from(constant) => {
                return Some((1..power).fold(a, |product, _| self.binary(Op::Mul, product, a)));
            }
            (Op::Shl, _) => self.as_packed(a).shl(shift_amount(constant)),
            (Op::Shr, _) => self.as_packed(a).shr(shift_amount(constant)),
            (Op::Mul, Some(power)) => self.as_packed(a).shl(power),
            (Op::Div, Some(power)) => self.as_packed(a).shr(power),
            (Op::Mod, Some(power)) => self.as_packed(a).and(low_bits(power)),
            (Op::And, _) if is_field_mask() => self.as_packed(a).and(constant),
            (Op::Or, _) if is_field_mask() => {
                self.as_packed(a).and(!constant).join(Packed { constant, ..Packed::default() })
            }
            _ => return None,
        };
        Some(self.intern_packed(packed))
    }

    /// A simpler form of `word == 0`.
    fn without_zero_test(&mut self, word: ExprId) -> Option<ExprId> {
        match self.node(word).expr {
            Expr::Binary(Op::Sub | Op::Xor, a, b) => Some(self.binary(Op::Eq, a, b)),
            Expr::Binary(Op::Eq, a, ExprId::ZERO) if self.node(a).max == U256::ONE => Some(a),
            _ => None,
        }
    }

    fn with_any(&mut self, op: Op, a: ExprId, b: ExprId) -> Option<ExprId> {
        let is_summand = || self.exact(Op::Add, a).is_some_and(|(x, y)| x == b || y == b);
        match op {
            Op::Sub | Op::Xor | Op::Lt | Op::Slt if a == b => Some(ExprId::ZERO),
            Op::And | Op::Or if a == b => Some(a),
            Op::Eq if a == b => Some(self.constant(U256::ONE)),
            Op::Lt if self.as_constant(a) >= Some(self.node(b).max) || is_summand() => {
                Some(ExprId::ZERO)
            }
            // With constant factors outside, a product of unknowns is what has to be factored.
            Op::Mul if !self.is_constant(b) => {
                [(a, b), (b, a)].into_iter().find_map(|(scaled, other)| {
                    let Expr::Binary(Op::Mul, unknown, scale) = self.node(scaled).expr else {
                        return None;
                    };
                    let product =
                        self.is_constant(scale).then(|| self.binary(Op::Mul, unknown, other))?;
                    Some(self.binary(Op::Mul, product, scale))
                })
            }
            Op::Add | Op::Or | Op::Xor => {
                let (a, b) = (self.as_packed(a), self.as_packed(b));
                (a.bits() & b.bits()).is_zero().then(|| self.intern_packed(a.join(b)))
            }
            _ => None,
        }
    }

    /// The operands of a sum or product that cannot overflow.
    fn exact(&self, op: Op, id: ExprId) -> Option<(ExprId, ExprId)> {
        match self.node(id).expr {
            Expr::Binary(own, a, b) if own == op && self.node(id).max < U256::MAX => Some((a, b)),
            _ => None,
        }
    }
}
