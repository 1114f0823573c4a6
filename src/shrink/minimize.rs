//! Searches for the lowest number that a predicate accepts.

use alloy_primitives::U256;

use super::Abort;

/// A number being minimized. The predicate need not be monotone, so the minimum found is local.
pub(super) struct Descent<F> {
    pub value: U256,
    accepts: F,
}

impl<F: FnMut(U256) -> Result<bool, Abort>> Descent<F> {
    pub fn new(value: U256, accepts: F) -> Self {
        Self { value, accepts }
    }

    /// Moves to `candidate` if it is lower and accepted.
    pub fn attempt(&mut self, candidate: U256) -> Result<bool, Abort> {
        let accepted = candidate < self.value && (self.accepts)(candidate)?;
        if accepted {
            self.value = candidate;
        }
        Ok(accepted)
    }

    /// Moves to the first of `candidates` that is lower and accepted.
    pub fn first(&mut self, candidates: impl IntoIterator<Item = U256>) -> Result<bool, Abort> {
        for candidate in candidates {
            if self.attempt(candidate)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn smallest(&mut self) -> Result<bool, Abort> {
        self.first([0, 1, 2].map(U256::from))
    }

    /// Bisects the bit length. For each length, tries the largest number of that length, which
    /// satisfies thresholds, and then the value's low bits, which satisfy masks and narrowing
    /// casts.
    pub fn cut_bits(&mut self) -> Result<(), Abort> {
        let mut too_few = 1;
        while too_few + 1 < self.value.bit_len() {
            let bits = too_few.midpoint(self.value.bit_len());
            let mask = U256::MAX >> (256 - bits);
            if !self.first([mask, self.value & mask])? {
                too_few = bits;
            }
        }
        Ok(())
    }

    /// Bisects until `value - 1` and `value - 2` are both rejected. Trying these two first means
    /// that a number that must be exact, such as a hash, costs two candidates and not one per bit.
    pub fn bisect(&mut self) -> Result<(), Abort> {
        while self.first([1, 2].map(|step| self.value.saturating_sub(U256::from(step))))? {
            if self.smallest()? {
                break;
            }
            self.cut_bits()?;
            let mut rejected = U256::ONE << (self.value.bit_len().saturating_sub(1));
            if self.attempt(rejected)? {
                continue;
            }
            while self.value.saturating_sub(rejected) > U256::ONE {
                let middle = rejected + ((self.value - rejected) >> 1);
                if !self.attempt(middle)? {
                    rejected = middle;
                }
            }
        }
        Ok(())
    }
}
