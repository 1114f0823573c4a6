//! Finds where in a preimage the parts of a call stand.

use std::cmp::Reverse;
use std::ops::Range;

use alloy_dyn_abi::DynSolType;
use alloy_primitives::U256;

use super::parts::{CallParts, Part};
use crate::chain::Preimages;
use crate::mutators::layout::{length_at, word_at};

/// The most preimages in one pattern, which also bounds how deep they nest.
const MAX_PREIMAGES: usize = 24;

/// A stretch of a preimage. An index names one of the [`CallParts`].
#[derive(Clone, Debug)]
pub(super) enum Piece {
    /// Bytes that the call does not choose.
    Fixed(Vec<u8>),
    /// A part of one word, in this many bytes: 32, or its own width if it is packed.
    Word(usize, usize),
    /// The ABI's offset of a later `Tail`.
    Offset,
    /// The ABI encoding of a dynamic part.
    Tail(usize),
    /// The content of `bytes`, a string or an array, without its length.
    Packed(usize),
    /// Another hash that the call's parts go into.
    Hash(U256, Vec<Piece>),
}

/// How one word follows from the parts of a call.
#[derive(Debug)]
pub struct KeyPattern<'a> {
    pub(super) parts: &'a CallParts,
    pub(super) pieces: Vec<Piece>,
}

/// A place where a part, or another hash, may stand in a preimage.
struct Occurrence {
    piece: Piece,
    range: Range<usize>,
    /// Where the `Offset` of a `Tail` is.
    offset: Option<Range<usize>>,
}

struct Locator<'a> {
    parts: &'a [Part],
    preimages: &'a Preimages,
    /// By part: whether a piece stands for it already.
    used: Vec<bool>,
    preimages_left: usize,
    /// The bytes searched, summed over the parts.
    searched: usize,
}

impl<'a> KeyPattern<'a> {
    /// The pattern of `word`, or `None` if no part of the call is in it or in the `preimages`
    /// behind it. Adds the bytes that it searched to `searched`.
    pub fn of(
        word: U256,
        parts: &'a CallParts,
        preimages: &Preimages,
        searched: &mut usize,
    ) -> Option<Self> {
        let (used, preimages_left) = (vec![false; parts.0.len()], MAX_PREIMAGES);
        let mut locator = Locator { parts: &parts.0, preimages, used, preimages_left, searched: 0 };
        let pieces = locator.pieces(&word.to_be_bytes::<32>());
        *searched += locator.searched;
        Some(Self { parts, pieces: pieces? })
    }
}

impl Locator<'_> {
    /// Cuts `data` into pieces, unless all of it is fixed. Where occurrences overlap, the one that
    /// is least likely to be chance wins: that with most nonzero bytes, then one that fills words.
    fn pieces(&mut self, data: &[u8]) -> Option<Vec<Piece>> {
        self.searched += data.len() * self.parts.len();
        let mut occurrences = self.occurrences(data);
        occurrences.sort_by_cached_key(|it| {
            let bytes = it.ranges().flat_map(|range| &data[range.clone()]);
            let is_word = it.range.start % 32 == 0 && it.range.len() == 32;
            let is_whole = matches!(it.piece, Piece::Packed(_));
            Reverse((bytes.filter(|&&byte| byte != 0).count(), is_whole, is_word))
        });
        let (mut taken, mut chosen) = (vec![false; data.len()], Vec::new());
        for it in occurrences {
            if it.ranges().all(|range| !taken[range.clone()].contains(&true)) {
                it.ranges().for_each(|range| taken[range.clone()].fill(true));
                chosen.extend(it.offset.map(|range| (range, Piece::Offset)));
                chosen.push((it.range, it.piece));
            }
        }
        chosen.sort_by_key(|(range, _)| range.start);

        let (mut pieces, mut end) = (Vec::new(), 0);
        for (range, piece) in chosen {
            let Some(piece) = self.resolve(piece) else { continue };
            pieces.extend((end < range.start).then(|| Piece::Fixed(data[end..range.start].into())));
            pieces.push(piece);
            end = range.end;
        }
        let rest = (end < data.len()).then(|| Piece::Fixed(data[end..].into()));
        (!pieces.is_empty()).then(|| pieces.into_iter().chain(rest).collect())
    }

    /// Gives a hash its pieces, and a part's piece to the first equal part that has none yet.
    fn resolve(&mut self, mut piece: Piece) -> Option<Piece> {
        match &mut piece {
            Piece::Hash(word, pieces) => {
                self.preimages_left = self.preimages_left.checked_sub(1)?;
                let preimages = self.preimages;
                *pieces = self.pieces(preimages.find(*word)?.1)?;
            }
            Piece::Word(index, _) | Piece::Tail(index) | Piece::Packed(index) => {
                let Part { ty, encoding, .. } = &self.parts[*index];
                let is_twin = |it: &Part| it.ty == *ty && it.encoding == *encoding;
                let mut unused = (0..self.parts.len()).filter(|&at| !self.used[at]);
                *index = unused.find(|&at| is_twin(&self.parts[at])).unwrap_or(*index);
                self.used[*index] = true;
            }
            Piece::Fixed(_) | Piece::Offset => {}
        }
        Some(piece)
    }

    /// Of equally good occurrences the first wins, so an id that is an argument counts as that
    /// argument and not as the hash that it once was.
    fn occurrences(&self, data: &[u8]) -> Vec<Occurrence> {
        let mut found = Vec::new();
        for (index, part) in self.parts.iter().enumerate() {
            let mut search = |bytes: &[u8], piece: Piece| {
                // Zeros are everywhere, so they count only as a whole word.
                let is_zero = bytes.iter().all(|&byte| byte == 0);
                if is_zero && bytes.len() != 32 {
                    return;
                }
                let windows = data.windows(bytes.len()).enumerate();
                let windows = windows.step_by(if is_zero { 32 } else { 1 });
                for (at, _) in windows.filter(|(_, it)| *it == bytes) {
                    let (piece, range) = (piece.clone(), at..at + bytes.len());
                    found.push(Occurrence { piece, range, offset: None });
                }
            };
            if part.value.is_word() {
                let packed = part.value.abi_encode_packed();
                search(&packed, Piece::Word(index, packed.len()));
                if packed.len() < 32 {
                    search(&part.encoding, Piece::Word(index, 32));
                }
                continue;
            }
            if let Some(size) = packed_item_size(&part.ty) {
                let items = length_at(&part.encoding, 0).unwrap_or(0);
                search(&part.encoding[32..][..items * size], Piece::Packed(index));
            }
            found.extend(tails(data, index, &part.encoding));
        }
        for at in 0..data.len().saturating_sub(31) {
            let word = word_at(data, at).unwrap_or_default();
            if self.preimages.find(word).is_some_and(|(hash, _)| at % 32 == 0 || hash == word) {
                let piece = Piece::Hash(word, Vec::new());
                found.push(Occurrence { piece, range: at..at + 32, offset: None });
            }
        }
        found
    }
}

impl Occurrence {
    fn ranges(&self) -> impl Iterator<Item = &Range<usize>> {
        self.offset.iter().chain([&self.range])
    }
}

/// The places of `encoding` in `data` that an earlier word points to. Offsets count from the start
/// of `data`, or from the end of a selector.
fn tails(data: &[u8], part: usize, encoding: &[u8]) -> impl Iterator<Item = Occurrence> {
    let heads = [0, 4].map(|base| (base..data.len()).step_by(32).map(move |at| (base, at)));
    heads.into_iter().flatten().filter_map(move |(base, at)| {
        let start = base + length_at(data, at).filter(|offset| offset % 32 == 0)?;
        (start > at && data.get(start..)?.starts_with(encoding)).then(|| Occurrence {
            piece: Piece::Tail(part),
            range: start..start + encoding.len(),
            offset: Some(at..at + 32),
        })
    })
}

/// The bytes that `abi.encodePacked` gives each item of a `ty`, if its length can vary.
pub(super) fn packed_item_size(ty: &DynSolType) -> Option<usize> {
    match ty {
        DynSolType::Bytes | DynSolType::String => Some(1),
        DynSolType::Array(item) if !item.is_dynamic() => {
            Some(32 * item.minimum_words()).filter(|&size| size > 0)
        }
        _ => None,
    }
}
