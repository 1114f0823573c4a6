//! Finds where in a preimage the parts of a call stand.

use std::cmp::Reverse;
use std::ops::Range;

use alloy_dyn_abi::DynSolType;
use alloy_primitives::U256;
use itertools::Itertools;

use super::parts::{CallParts, Part};
use crate::chain::Preimages;
use crate::mutators::layout::length_at;

/// The most preimages in one pattern, which also bounds how deep they nest.
const MAX_PREIMAGES: usize = 24;
const PART_COST: usize = 8;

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
    /// The index of the first of each set of equal parts.
    distinct: &'a [usize],
    preimages: &'a Preimages,
    /// By part: whether a piece stands for it already.
    used: Vec<bool>,
    preimages_left: usize,
    /// The bytes searched. A search for a part counts as [`PART_COST`] of them.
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
        let (used, preimages_left) = (vec![false; parts.all.len()], MAX_PREIMAGES);
        let mut locator = Locator {
            parts: &parts.all,
            distinct: &parts.distinct,
            preimages,
            used,
            preimages_left,
            searched: 0,
        };
        let pieces = locator.pieces(&word.to_be_bytes::<32>());
        *searched += locator.searched;
        Some(Self { parts, pieces: pieces? })
    }
}

impl Locator<'_> {
    /// Cuts `data` into pieces, unless all of it is fixed. Where occurrences overlap, the one that
    /// is least likely to be chance wins: that with most nonzero bytes, then one that fills words.
    fn pieces(&mut self, data: &[u8]) -> Option<Vec<Piece>> {
        self.searched += data.len() + PART_COST * self.distinct.len();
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
        let (haystack, tails, mut found) = (Haystack::new(data), tails(data), Vec::new());
        // `resolve` shares the occurrences of equal parts out among them.
        for (index, part) in self.distinct.iter().map(|&index| (index, &self.parts[index])) {
            let mut search = |bytes: &[u8], piece: Piece| {
                for at in haystack.find(bytes) {
                    let (piece, range) = (piece.clone(), at..at + bytes.len());
                    found.push(Occurrence { piece, range, offset: None });
                }
            };
            if let Some(width) = packed_width(&part.ty) {
                let is_left = matches!(part.ty, DynSolType::FixedBytes(_) | DynSolType::Function);
                let start = if is_left { 0 } else { 32 - width };
                search(&part.encoding[start..][..width], Piece::Word(index, width));
                if width < 32 {
                    search(&part.encoding, Piece::Word(index, 32));
                }
                continue;
            }
            if let Some(size) = packed_item_size(&part.ty) {
                let items = length_at(&part.encoding, 0).unwrap_or(0);
                search(&part.encoding[32..][..items * size], Piece::Packed(index));
            }
            for &(at, start) in tails.iter().filter(|it| data[it.1..].starts_with(&part.encoding)) {
                let (piece, range) = (Piece::Tail(index), start..start + part.encoding.len());
                found.push(Occurrence { piece, range, offset: Some(at..at + 32) });
            }
        }
        for (at, word) in data.array_windows::<32>().enumerate() {
            // Only a whole word is taken for a hash that was cut short.
            if at % 32 == 0 || word[..4] != [0; 4] {
                let word = U256::from_be_bytes(*word);
                if self.preimages.find(word).is_some_and(|(hash, _)| at % 32 == 0 || hash == word) {
                    let piece = Piece::Hash(word, Vec::new());
                    found.push(Occurrence { piece, range: at..at + 32, offset: None });
                }
            }
        }
        found
    }
}

/// A preimage, indexed so that searching it for each of many parts is cheap.
struct Haystack<'a> {
    data: &'a [u8],
    /// Each byte that is not zero with its position, sorted.
    bytes: Vec<(u8, usize)>,
}

impl<'a> Haystack<'a> {
    fn new(data: &'a [u8]) -> Self {
        let bytes = data.iter().copied().zip(0..).filter(|it| it.0 != 0);
        Self { data, bytes: bytes.sorted_unstable().collect() }
    }

    /// The positions of `needle`. Zeros are everywhere, so they count only as a whole word.
    fn find(&self, needle: &[u8]) -> Vec<usize> {
        let is_at = |&at: &usize| self.data[at..].starts_with(needle);
        let Some(anchor) = needle.iter().rposition(|&byte| byte != 0) else {
            let words = (0..self.data.len()).step_by(32);
            return words.filter(|at| needle.len() == 32 && is_at(at)).collect();
        };
        let first = self.bytes.partition_point(|it| it.0 < needle[anchor]);
        let anchors = self.bytes[first..].iter().take_while(|it| it.0 == needle[anchor]);
        anchors.filter_map(|it| it.1.checked_sub(anchor)).filter(is_at).collect()
    }
}

impl Occurrence {
    fn ranges(&self) -> impl Iterator<Item = &Range<usize>> {
        self.offset.iter().chain([&self.range])
    }
}

/// The position of each word of `data` that may be an ABI offset, with the position that it points
/// to. Offsets count from the start of `data`, or from the end of a selector.
fn tails(data: &[u8]) -> Vec<(usize, usize)> {
    let heads = [0, 4].map(|base| (base..data.len()).step_by(32).map(move |at| (base, at)));
    let tail = |(base, at)| {
        let start = base + length_at(data, at).filter(|offset| offset % 32 == 0)?;
        (at < start && start < data.len()).then_some((at, start))
    };
    heads.into_iter().flatten().filter_map(tail).collect()
}

/// The bytes that `abi.encodePacked` gives a `ty`, if that is a word.
fn packed_width(ty: &DynSolType) -> Option<usize> {
    match *ty {
        DynSolType::Bool => Some(1),
        DynSolType::Int(bits) | DynSolType::Uint(bits) => Some(bits / 8),
        DynSolType::FixedBytes(size) => Some(size),
        DynSolType::Address => Some(20),
        DynSolType::Function => Some(24),
        _ => None,
    }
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
