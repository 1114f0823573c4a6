//! The entries of the comparison log, as in AFL++'s CmpLog.

use alloy_primitives::U256;

/// What a comparison computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Relation {
    /// `left == right`, whether compiled to `EQ`, `SUB` or `XOR`.
    Equal,
    /// Unsigned `left < right`; the operands of `GT` are swapped.
    Less,
    /// Signed `left < right`; the operands of `SGT` are swapped.
    SignedLess,
    /// `left + right == 0`, which is logged as the equality that the sum stands for.
    Opposite,
    /// `left % right`, which is no comparison but hides arguments from one.
    Modulo,
}

/// One execution of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comparison {
    /// The id of the comparing instruction, from the chain's [`IdRegistry`](super::IdRegistry).
    pub site: u32,
    pub relation: Relation,
    pub left: U256,
    pub right: U256,
}

impl Comparison {
    /// Whether the relation holds; for a remainder, whether that is zero.
    #[inline]
    pub fn holds(&self) -> bool {
        if self.relation == Relation::Modulo {
            return self.left.checked_rem(self.right).is_none_or(|it| it.is_zero());
        }
        // A branch on the relation is unpredictable, and costs more than computing all three.
        let (difference, less) = self.left.overflowing_sub(self.right);
        let signs_differ = self.left.bit(255) != self.right.bit(255);
        let less = less ^ (signs_differ & (self.relation == Relation::SignedLess));
        let is_equality = self.relation == Relation::Equal;
        std::hint::select_unpredictable(is_equality, difference.is_zero(), less)
    }

    /// How far apart the operands are.
    #[inline]
    pub fn gap(&self) -> U256 {
        let Self { left, right, .. } = *self;
        match self.relation {
            Relation::Less => left.abs_diff(right),
            _ => left.wrapping_sub(right).min(right.wrapping_sub(left)),
        }
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::I256;
    use itertools::Itertools;

    use super::*;

    #[test]
    fn relations_hold_as_their_operators_do() {
        let words = [U256::ZERO, U256::ONE << 64, U256::ONE << 255];
        let words =
            words.into_iter().flat_map(|it| [it, it + U256::ONE, it.wrapping_sub(U256::ONE)]);
        for (left, right) in words.clone().cartesian_product(words) {
            let holds = |relation| Comparison { site: 0, relation, left, right }.holds();
            assert_eq!(holds(Relation::Equal), left == right);
            assert_eq!(holds(Relation::Less), left < right);
            assert_eq!(holds(Relation::SignedLess), I256::from_raw(left) < I256::from_raw(right));
        }
    }
}
