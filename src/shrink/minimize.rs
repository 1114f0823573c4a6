//! Searches for the lowest number that a predicate accepts.

use alloy_primitives::U256;

use super::runner::Stop;

/// A number on its way down. The predicate need not be monotone, so the minimum is local.
pub(super) struct Descent<F> {
    pub value: U256,
    accepts: F,
}

impl<F: FnMut(U256) -> Result<bool, Stop>> Descent<F> {
    pub fn new(value: U256, accepts: F) -> Self {
        Self { value, accepts }
    }

    /// Moves to `candidate` if it is lower and accepted.
    pub fn attempt(&mut self, candidate: U256) -> Result<bool, Stop> {
        let accepted = candidate < self.value && (self.accepts)(candidate)?;
        if accepted {
            self.value = candidate;
        }
        Ok(accepted)
    }

    /// Moves to the first of `candidates` that is lower and accepted.
    pub fn first(&mut self, candidates: impl IntoIterator<Item = U256>) -> Result<bool, Stop> {
        for candidate in candidates {
            if self.attempt(candidate)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Tries 0, 1 and 2.
    pub fn smallest(&mut self) -> Result<bool, Stop> {
        self.first([0, 1, 2].map(U256::from))
    }

    /// Bisects the bit length. At each length it tries the largest number, which passes
    /// thresholds, and the value's low bits, which pass masks and narrowing casts.
    pub fn narrow(&mut self) -> Result<(), Stop> {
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

    /// Goes down to a number whose two predecessors are refused. A number that has to be exact,
    /// such as a hash, costs two tries rather than one per bit.
    pub fn settle(&mut self) -> Result<(), Stop> {
        while self.first([1, 2].map(|step| self.value.saturating_sub(U256::from(step))))? {
            if self.smallest()? {
                break;
            }
            self.narrow()?;
            let mut refused = U256::ONE << (self.value.bit_len().saturating_sub(1));
            if self.attempt(refused)? {
                continue;
            }
            while self.value.saturating_sub(refused) > U256::ONE {
                let middle = refused + ((self.value - refused) >> 1);
                if !self.attempt(middle)? {
                    refused = middle;
                }
            }
        }
        Ok(())
    }
}
