//! Reads calldata in place.

use alloy_primitives::U256;

/// ABI-encoded values, read without copying.
#[derive(Clone, Copy)]
pub struct Encoded<'a>(pub &'a [u8]);

impl<'a> Encoded<'a> {
    pub fn word(self, index: usize) -> Option<U256> {
        Some(U256::from_be_bytes(*self.0.get(index.checked_mul(32)?..)?.first_chunk::<32>()?))
    }

    /// The length of a dynamic value, and what follows it.
    pub fn sequence(self, index: usize) -> Option<(usize, Self)> {
        let tail = Self(self.0.get(self.word(index)?.try_into().ok()?..)?);
        Some((tail.word(0)?.try_into().ok()?, Self(&tail.0[32..])))
    }

    pub fn bytes(self, index: usize) -> Option<&'a [u8]> {
        let (length, content) = self.sequence(index)?;
        content.0.get(..length)
    }
}
