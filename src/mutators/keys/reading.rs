//! Reads the parts of a call out of a wanted hash's preimage.

use std::slice;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{B256, U256};
use itertools::Itertools;

use super::parts::{CallParts, Replacements};
use super::pattern::{KeyPattern, Piece, packed_item_size};
use crate::chain::Preimages;
use crate::mutators::layout::{AbiLayout, length_at, word_at};
use crate::secrets;
use crate::sequence::Arguments;

/// The most ways to split one preimage between packed pieces that are tried.
const MAX_SPLITS: usize = 256;

struct Reader<'a> {
    parts: &'a CallParts,
    known: &'a [&'a Preimages],
    /// Each part that was read, with its ABI encoding.
    read: Vec<(usize, Vec<u8>)>,
    splits_left: usize,
}

impl KeyPattern<'_> {
    /// The parts with which the call would compute `wanted` instead, given the `known` preimages.
    /// `None` if there are none, if the call has them already, or if they come from a secret.
    pub fn read(&self, wanted: U256, known: &[&Preimages]) -> Option<Replacements> {
        let parts = self.parts;
        let mut reader = Reader { parts, known, read: Vec::new(), splits_left: MAX_SPLITS };
        reader.pieces(&self.pieces, &wanted.to_be_bytes::<32>())?;

        let mut read = reader.read;
        let is_new = |(index, encoding): &(usize, Vec<u8>)| parts.all[*index].encoding != *encoding;
        // A part may equal a constant of the preimage by chance, and then it reads unchanged there.
        read.sort_by_key(|it| (it.0, !is_new(it)));
        read.dedup_by(|later, first| later.0 == first.0 && (later.1 == first.1 || !is_new(later)));
        if !read.iter().any(is_new) || !read.iter().map(|it| it.0).all_unique() {
            return None;
        }
        let decode =
            |(index, it): &(usize, Vec<u8>)| Some((*index, decode(&parts.all[*index].ty, it)?));
        read.iter().map(decode).collect()
    }
}

impl Reader<'_> {
    /// Reads all of `data` as `pieces`.
    fn pieces(&mut self, mut pieces: &[Piece], mut data: &[u8]) -> Option<()> {
        while let Some(piece) = pieces.split_off_first() {
            match *piece {
                Piece::Fixed(ref bytes) => data = data.strip_prefix(&bytes[..])?,
                Piece::Offset => data = data.get(32..)?,
                Piece::Word(index, width) => {
                    let word = widen(&self.parts.all[index].ty, data.split_off(..width)?);
                    self.read.push((index, word.to_vec()));
                }
                Piece::Tail(index) => {
                    let layout = AbiLayout::of(&self.parts.all[index].ty);
                    self.read
                        .push((index, data.split_off(..encoded_len(&layout, data)?)?.to_vec()));
                }
                Piece::Hash(_, ref inner) => {
                    let word = word_at(data.split_off(..32)?, 0)?;
                    let (_, preimage) = self.known.iter().find_map(|table| table.find(word))?;
                    self.pieces(inner, preimage).filter(|()| secrets::find(preimage).is_empty())?;
                }
                Piece::Packed(index) => return self.packed(index, pieces, data),
            }
        }
        data.is_empty().then_some(())
    }

    /// Reads a packed part from the start of `data`, and the `rest` of the pieces after it. The
    /// part's length is not encoded, so it is the one at which the rest fits.
    fn packed(&mut self, index: usize, rest: &[Piece], data: &[u8]) -> Option<()> {
        let size = packed_item_size(&self.parts.all[index].ty)?;
        let widths = rest.iter().map(fixed_width);
        let most = data.len().checked_sub(widths.clone().flatten().sum())? / size;
        let least = if widths.clone().all(|width| width.is_some()) { most } else { 0 };
        let before = self.read.len();
        // Guards often refuse empty values, so an even split goes first.
        for items in [least.midpoint(most)].into_iter().chain(least..=most).dedup() {
            self.splits_left = self.splits_left.checked_sub(1)?;
            let (content, after) = data.split_at(items * size);
            if self.pieces(rest, after).is_some() {
                let mut encoding = [&U256::from(items).to_be_bytes::<32>(), content].concat();
                encoding.resize(encoding.len().next_multiple_of(32), 0);
                self.read.push((index, encoding));
                return Some(());
            }
            self.read.truncate(before);
        }
        None
    }
}

fn fixed_width(piece: &Piece) -> Option<usize> {
    match piece {
        Piece::Fixed(bytes) => Some(bytes.len()),
        Piece::Word(_, width) => Some(*width),
        Piece::Offset | Piece::Hash(..) => Some(32),
        Piece::Tail(_) | Piece::Packed(_) => None,
    }
}

/// The word for the packed `bytes` of a `ty`.
fn widen(ty: &DynSolType, bytes: &[u8]) -> B256 {
    let spare = 256 - 8 * bytes.len();
    match ty {
        DynSolType::FixedBytes(_) | DynSolType::Function => B256::right_padding_from(bytes),
        DynSolType::Int(_) => (U256::from_be_slice(bytes) << spare).arithmetic_shr(spare).into(),
        _ => B256::left_padding_from(bytes),
    }
}

/// The length of the canonical encoding that `data` starts with.
fn encoded_len(layout: &AbiLayout, data: &[u8]) -> Option<usize> {
    let sequence = |members: &[AbiLayout], repeat: usize, data: &[u8]| {
        let heads = members.iter().map(AbiLayout::head).sum::<usize>().checked_mul(repeat)?;
        let members = std::iter::repeat_n(members, repeat).flatten();
        let mut dynamic = members.filter(|member| member.is_dynamic());
        data.get(..heads)?;
        dynamic.try_fold(heads, |end, member| Some(end + encoded_len(member, data.get(end..)?)?))
    };
    match layout {
        AbiLayout::Word(_) => Some(32),
        AbiLayout::Blob { .. } => Some(32 + length_at(data, 0)?.next_multiple_of(32)),
        AbiLayout::List(item) => {
            Some(32 + sequence(slice::from_ref(item), length_at(data, 0)?, &data[32..])?)
        }
        AbiLayout::Group { members, repeat, .. } => sequence(members, *repeat, data),
    }
}

/// The value of a `ty` with this `encoding`, unless there is none or it holds a secret.
pub(super) fn decode(ty: &DynSolType, encoding: &[u8]) -> Option<DynSolValue> {
    if encoding.as_chunks::<32>().0.iter().any(|it| secrets::taints(&U256::from_be_bytes(*it))) {
        return None;
    }
    let offset = B256::with_last_byte(32);
    let head = if ty.is_dynamic() { &offset[..] } else { &[] };
    match Arguments::decode(slice::from_ref(ty), &[head, encoding].concat()) {
        Arguments::Values(mut values) => values.pop(),
        Arguments::Raw(_) => None,
    }
}
