//! Words that are put together from bit fields of other words.
//!
//! Masks, constant shifts, memory and packed storage slots all give such words. Since they share
//! this one form, a value that is packed and unpacked again is the same expression as before.

use alloy_primitives::U256;
use smallvec::SmallVec;

use super::{ExprId, low_bits};

/// `width` bits of `source`, moved from bit `from` to bit `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub source: ExprId,
    pub from: usize,
    pub to: usize,
    pub width: usize,
}

impl Field {
    /// The field's part of the word, given the value of its source.
    pub fn place(&self, source: U256) -> U256 {
        (source >> self.from & low_bits(self.width)) << self.to
    }

    /// The part of the field that lies at bits `start..end` of the word.
    fn within(self, start: usize, end: usize) -> Option<Self> {
        let to = self.to.max(start);
        let width = (self.to + self.width).min(end).checked_sub(to).filter(|&width| width > 0)?;
        Some(Self { from: self.from + to - self.to, to, width, ..self })
    }
}

/// Fields that do not overlap, lowest first, and the bits between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Packed {
    pub constant: U256,
    pub fields: SmallVec<[Field; 1]>,
}

impl Packed {
    /// The bits that can be set.
    pub fn bits(&self) -> U256 {
        self.fields.iter().fold(self.constant, |bits, it| bits | low_bits(it.width) << it.to)
    }

    pub(super) fn and(&self, mask: U256) -> Self {
        let parts = runs(mask).flat_map(|(start, end)| {
            self.fields.iter().filter_map(move |field| field.within(start, end))
        });
        Self { constant: self.constant & mask, fields: parts.collect() }
    }

    pub(super) fn shl(&self, amount: usize) -> Self {
        let moved = self.fields.iter().map(|&field| Field { to: field.to + amount, ..field });
        let fields = moved.filter_map(|field| field.within(0, 256)).collect();
        Self { constant: self.constant << amount, fields }
    }

    pub(super) fn shr(&self, amount: usize) -> Self {
        let kept = self.fields.iter().filter_map(|field| field.within(amount, 256));
        let fields = kept.map(|field| Field { to: field.to - amount, ..field }).collect();
        Self { constant: self.constant >> amount, fields }
    }

    /// Both words in one. They must have no [bit](Self::bits) in common.
    pub(super) fn join(mut self, other: Self) -> Self {
        self.constant |= other.constant;
        self.fields.extend(other.fields);
        self.fields.sort_unstable_by_key(|field| field.to);
        self.fields.dedup_by(|high, low| {
            let continues = (high.source, high.from, high.to)
                == (low.source, low.from + low.width, low.to + low.width);
            low.width += if continues { high.width } else { 0 };
            continues
        });
        self
    }
}

/// The start and end of each run of set bits, lowest first.
pub(super) fn runs(mut mask: U256) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        let start = Some(mask.trailing_zeros()).filter(|&start| start < 256)?;
        let end = start + (mask >> start).trailing_ones();
        mask &= !low_bits(end);
        Some((start, end))
    })
}
