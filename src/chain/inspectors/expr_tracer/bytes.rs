//! Which bytes of memory, calldata or return data came from which expression.

use alloy_primitives::U256;

use crate::symbolic::{ExprId, Exprs};

/// Bytes from this offset on count as constant.
const MAX_BYTES: usize = 1 << 17;

/// For each byte: the expression that it is a byte of, and which byte. Constant bytes at the end
/// are left out, so data without inputs costs nothing.
#[derive(Clone, Debug, Default)]
pub struct ShadowBytes(Vec<Option<(ExprId, u8)>>);

impl ShadowBytes {
    /// About how many instructions take as long as copying the shadow.
    pub fn weight(&self) -> u64 {
        self.0.len() as u64 / 16
    }

    fn part(&self, offset: usize, len: usize) -> &[Option<(ExprId, u8)>] {
        let rest = self.0.get(offset..).unwrap_or_default();
        &rest[..len.min(rest.len())]
    }

    pub fn slice(&self, offset: usize, len: usize) -> Self {
        let part = self.part(offset, len);
        Self(part[..part.iter().rposition(Option::is_some).map_or(0, |last| last + 1)].to_vec())
    }

    /// Overwrites `len` bytes with the first of `bytes`, and beyond those with constants.
    pub fn write(&mut self, offset: usize, len: usize, bytes: &Self) {
        let bytes = bytes.part(0, len.min(MAX_BYTES.saturating_sub(offset)));
        if !bytes.is_empty() && self.0.len() < offset + bytes.len() {
            self.0.resize(offset + bytes.len(), None);
        }
        for (index, byte) in self.0.iter_mut().skip(offset).take(len).enumerate() {
            *byte = bytes.get(index).copied().flatten();
        }
    }

    /// Stores the last `len` bytes of a word.
    pub fn store(&mut self, offset: usize, len: usize, word: Option<ExprId>) {
        let bytes =
            word.into_iter().flat_map(|word| (32 - len as u8..32).map(move |it| Some((word, it))));
        self.write(offset, len, &Self(bytes.collect()));
    }

    /// The expression for the word at `offset`, which has this `value`.
    pub fn load(&self, offset: usize, value: U256, exprs: &mut Exprs) -> Option<ExprId> {
        let part = self.part(offset, 32);
        let (first, _) = *part.iter().flatten().next()?;
        if part.iter().copied().eq((0..32).map(|byte| Some((first, byte)))) {
            return Some(first);
        }
        let bytes = part.iter().enumerate().filter_map(|(at, byte)| Some((at, (*byte)?)));
        Some(exprs.with_bytes(value, bytes.map(|(at, (source, byte))| (at, source, byte.into()))))
    }

    /// The expressions that some bytes come from, with repeats.
    pub fn sources(&self, offset: usize, len: usize) -> impl Iterator<Item = ExprId> {
        let runs = self.part(offset, len).chunk_by(|a, b| a.map(|it| it.0) == b.map(|it| it.0));
        runs.filter_map(|run| Some(run[0]?.0))
    }
}
