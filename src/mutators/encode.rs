//! Writes arguments straight into calldata: fresh ones, or a changed copy of a template.

use alloy_primitives::U256;
use rand::RngExt;
use rand::seq::IndexedRandom;
use smallvec::SmallVec;

use super::layout::{AbiLayout, WordType, length_at, word_at};
use super::uniform::UniformDraw;
use super::{Values, percent};

/// Beyond this many bytes of calldata, new arrays are empty, which bounds the size of nested
/// arrays.
const MAX_CALLDATA_WITH_ARRAYS: usize = 16 << 10;
/// Where arrays are long, new ones are short beyond this many bytes, and empty soon after.
const MAX_CALLDATA_WITH_LONG_ARRAYS: usize = 256 << 10;

/// Encodes the arguments of one call.
pub struct Encoder<'a> {
    values: &'a mut Values,
    out: &'a mut Vec<u8>,
    /// The percentage of a template's values to change.
    change_percent: u8,
    /// Calldata that `bytes` may hold, for functions that pass calls on.
    inner_call: Option<&'a [u8]>,
    /// The percentage of values that repeat an earlier value of the call. It is high for a quarter
    /// of the calls, since some functions need several equal arguments.
    repeat_percent: u8,
    earlier: SmallVec<[(WordType, U256); 8]>,
    /// The length of the previous array. Most arrays reuse it, as parallel arrays require.
    last_length: Option<usize>,
    /// Replaces the guided choice of fresh values and sizes.
    uniform: Option<UniformDraw>,
    /// The lengths to give a template's arrays and blobs, by the bytes from each to the template's end.
    lengths: &'a [(usize, usize)],
}

impl<'a> Encoder<'a> {
    /// Appends to `out`.
    pub fn new(
        values: &'a mut Values,
        out: &'a mut Vec<u8>,
        change_percent: u8,
        inner_call: Option<&'a [u8]>,
    ) -> Self {
        let repeat_percent = if percent(&mut values.rng, 25) { 45 } else { 3 };
        Self {
            values,
            out,
            change_percent,
            inner_call,
            repeat_percent,
            earlier: SmallVec::new(),
            last_length: None,
            uniform: None,
            lengths: &[],
        }
    }

    /// Appends arguments to `out` that are drawn as `draw` says.
    pub fn uniform(values: &'a mut Values, out: &'a mut Vec<u8>, draw: UniformDraw) -> Self {
        let guided = Self::new(values, out, 0, None);
        let repeat_percent = if draw.uses_dictionary { guided.repeat_percent } else { 0 };
        Self { uniform: Some(draw), repeat_percent, ..guided }
    }

    /// Appends a template to `out` with other `lengths`. Added items and bytes are fresh.
    pub fn resizing(
        values: &'a mut Values,
        out: &'a mut Vec<u8>,
        lengths: &'a [(usize, usize)],
    ) -> Self {
        Self { lengths, ..Self::new(values, out, 0, None) }
    }

    fn given_length(&self, template: Option<&[u8]>) -> Option<usize> {
        self.lengths.iter().find(|it| Some(it.0) == template.map(<[u8]>::len)).map(|it| it.1)
    }

    /// Encodes the parameters that `layout` describes. `fixtures` has encodings to prefer for each.
    pub fn arguments(
        &mut self,
        layout: &AbiLayout,
        template: Option<&[u8]>,
        fixtures: &[Vec<Vec<u8>>],
    ) {
        let AbiLayout::Group { members, .. } = layout else { return self.value(layout, template) };
        self.tuple(members, 1, |encoder, index, member, head| {
            let fixture = fixtures.get(index).and_then(|it| it.choose(&mut encoder.values.rng));
            match fixture {
                Some(fixture) if template.is_none() && percent(&mut encoder.values.rng, 45) => {
                    encoder.out.extend_from_slice(fixture);
                }
                _ => encoder.value(member, template.and_then(|it| member.within(it, head))),
            }
        });
    }

    fn changes(&mut self) -> bool {
        percent(&mut self.values.rng, self.change_percent)
    }

    fn value(&mut self, layout: &AbiLayout, template: Option<&[u8]>) {
        match layout {
            AbiLayout::Word(word) => self.word(*word, template.and_then(|it| word_at(it, 0))),
            AbiLayout::Blob { text } => self.blob(*text, template),
            AbiLayout::Group { members, repeat, .. } => {
                self.tuple(members, *repeat, |encoder, _, member, head| {
                    encoder.value(member, template.and_then(|it| member.within(it, head)));
                });
            }
            AbiLayout::List(item) => {
                let old = template.and_then(|it| Some((length_at(it, 0)?, &it[32..])));
                let length = self
                    .given_length(template)
                    .unwrap_or_else(|| self.list_length(old.map(|(length, _)| length)));
                self.out.extend(U256::from(length).to_be_bytes::<32>());
                self.tuple(std::slice::from_ref(item), length, |encoder, index, item, head| {
                    let old = old.filter(|(length, _)| index < *length);
                    encoder.value(item, old.and_then(|(_, items)| item.within(items, head)));
                });
            }
        }
    }

    fn list_length(&mut self, old: Option<usize>) -> usize {
        let length = match (old, self.last_length) {
            _ if let Some(longest) = self.uniform.and_then(|it| it.longest_array) => {
                self.long_list_length(longest)
            }
            _ if self.out.len() > MAX_CALLDATA_WITH_ARRAYS => 0,
            (_, Some(length)) if percent(&mut self.values.rng, 75) => length,
            (Some(length), _) if !self.changes() => length,
            (Some(length), _) if length < 32 && self.values.rng.random() => length + 1,
            _ => self.values.list_length(),
        };
        *self.last_length.insert(length)
    }

    fn long_list_length(&mut self, longest: usize) -> usize {
        match (self.out.len().checked_sub(MAX_CALLDATA_WITH_LONG_ARRAYS), self.last_length) {
            (Some(MAX_CALLDATA_WITH_ARRAYS..), _) => 0,
            (Some(_), _) => self.values.list_length(),
            (None, Some(length)) if percent(&mut self.values.rng, 40) => length,
            (None, _) => self.values.rng.random_range(..=longest),
        }
    }

    /// Lays out heads, then tails. `write` gets each member's index and the offset of its head.
    fn tuple(
        &mut self,
        members: &[AbiLayout],
        repeat: usize,
        mut write: impl FnMut(&mut Self, usize, &AbiLayout, usize),
    ) {
        let start = self.out.len();
        let mut tails = SmallVec::<[_; 4]>::new();
        for (index, member) in std::iter::repeat_n(members, repeat).flatten().enumerate() {
            let head = self.out.len() - start;
            if member.is_dynamic() {
                tails.push((index, member, head));
                self.out.extend([0; 32]);
            } else {
                write(self, index, member, head);
            }
        }
        for (index, member, head) in tails {
            self.patch(start + head, self.out.len() - start);
            write(self, index, member, head);
        }
    }

    /// Writes a length or an offset into the zeroed word at `offset`.
    fn patch(&mut self, offset: usize, number: usize) {
        self.out[offset + 24..offset + 32].copy_from_slice(&(number as u64).to_be_bytes());
    }

    fn word(&mut self, word: WordType, old: Option<U256>) {
        let value = match old {
            Some(old) if !self.changes() => word.adopt(old),
            _ if let Some(&(kind, repeated)) = self.earlier.choose(&mut self.values.rng)
                && kind == word
                && percent(&mut self.values.rng, self.repeat_percent) =>
            {
                repeated
            }
            Some(old) => self.values.mutate(word, word.adopt(old)),
            None if let Some(draw) = self.uniform => draw.word(self.values, word),
            None => self.values.word(word),
        };
        if self.earlier.len() < self.earlier.inline_size() {
            self.earlier.push((word, value));
        }
        self.out.extend(value.to_be_bytes::<32>());
    }

    fn blob(&mut self, text: bool, template: Option<&[u8]>) {
        self.out.extend([0; 32]);
        let start = self.out.len();
        let old = template.and_then(|it| it.get(32..32 + length_at(it, 0)?));
        match (old, self.inner_call) {
            (Some(old), _) if !self.changes() => self.out.extend_from_slice(old),
            (Some(old), _) if !text && !old.is_empty() && self.values.rng.random() => {
                self.out.extend_from_slice(old);
                self.out[start + self.values.rng.random_range(..old.len())] =
                    self.values.rng.random();
            }
            (_, Some(call)) if !text => self.out.extend_from_slice(call),
            _ if let Some(draw) = self.uniform => draw.blob(self.values, text, self.out),
            _ => self.values.blob(text, self.out),
        }
        if let Some(length) = self.given_length(template) {
            self.out.resize_with(start + length, || self.values.rng.random_range(b'a'..=b'z'));
        }
        let length = self.out.len() - start;
        self.patch(start - 32, length);
        self.out.resize(start + length.next_multiple_of(32), 0);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use alloy_dyn_abi::DynSolType;
    use alloy_primitives::Address;
    use rand::SeedableRng;

    use super::*;
    use crate::mutators::Random;
    use crate::sequence::Arguments;

    #[test]
    fn fresh_mutated_and_patched_calldata_is_canonical() {
        let signature =
            "(uint8,int40,(bytes,bool[],address)[2],string[],bytes3,function,uint16[2][],bytes)";
        let Ok(DynSolType::Tuple(types)) = signature.parse() else { panic!("a tuple") };
        let layout = AbiLayout::tuple(&types);
        let mut values = Values::new(Random::seed_from_u64(1), Arc::default(), vec![Address::ZERO]);
        let mut template: Option<Vec<u8>> = None;
        for round in 0..2000 {
            let mut data = Vec::new();
            let old = template.as_deref().filter(|_| round % 5 != 0);
            if round % 10 == 0 {
                let draw = UniformDraw::new(&mut values.rng, Some(12));
                Encoder::uniform(&mut values, &mut data, draw).arguments(&layout, None, &[]);
            } else {
                Encoder::new(&mut values, &mut data, 30, None).arguments(&layout, old, &[]);
            }
            let mut leaves = Vec::new();
            assert_eq!(layout.leaves(&data, &data, &mut leaves), Some(()));
            let leaf = *leaves.choose(&mut values.rng).unwrap();
            data[leaf.offset..][..32].copy_from_slice(&values.word(leaf.word).to_be_bytes::<32>());
            let decoded = Arguments::decode(&types, &data);
            assert!(!matches!(decoded, Arguments::Raw(_)), "round {round}");
            template = Some(data);
        }
    }

    #[test]
    fn nested_long_arrays_are_bounded() {
        let layout = AbiLayout::tuple(&["uint8[][][][]".parse().unwrap()]);
        let mut values = Values::new(Random::seed_from_u64(3), Arc::default(), vec![Address::ZERO]);
        let (draw, mut data) = (UniformDraw::new(&mut values.rng, Some(255)), Vec::new());
        Encoder::uniform(&mut values, &mut data, draw).arguments(&layout, None, &[]);
        assert_eq!(data.len() / MAX_CALLDATA_WITH_LONG_ARRAYS, 1);
    }

    #[test]
    fn any_bytes_serve_as_a_template() {
        let Ok(DynSolType::Tuple(types)) = "(bytes[],uint8[][],bool)".parse() else {
            panic!("a tuple")
        };
        let layout = AbiLayout::tuple(&types);
        let mut values = Values::new(Random::seed_from_u64(2), Arc::default(), vec![Address::ZERO]);
        for _ in 0..2000 {
            let words =
                (0..values.rng.random_range(0..12)).map(|_| values.rng.random_range(0..8u8) * 32);
            let junk: Vec<u8> =
                words.flat_map(|word| U256::from(word).to_be_bytes::<32>()).collect();
            let mut data = Vec::new();
            Encoder::new(&mut values, &mut data, 10, None).arguments(&layout, Some(&junk), &[]);
            assert!(!matches!(Arguments::decode(&types, &data), Arguments::Raw(_)));
        }
    }
}
