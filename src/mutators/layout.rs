//! The ABI layout of a function's arguments, so that calldata can be edited without decoding it.

use alloy_dyn_abi::DynSolType;
use alloy_primitives::U256;

/// An ABI type that is encoded in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WordType {
    /// An unsigned integer of this many bits.
    Uint(usize),
    /// A signed integer of this many bits.
    Int(usize),
    Address,
    Bool,
    /// This many bytes, aligned left.
    Bytes(usize),
}

impl WordType {
    /// An external function: an address, then a selector.
    pub const FUNCTION: Self = Self::Bytes(24);

    /// The bits that carry its value.
    pub fn bits(self) -> usize {
        match self {
            Self::Uint(bits) | Self::Int(bits) => bits,
            Self::Address => 160,
            Self::Bool => 1,
            Self::Bytes(len) => 8 * len,
        }
    }

    /// The valid word that holds the low bits of `number`.
    pub fn encode(self, number: U256) -> U256 {
        let spare = 256 - self.bits();
        match self {
            Self::Bytes(_) => number << spare,
            Self::Int(_) => (number << spare).arithmetic_shr(spare),
            _ => number & (U256::MAX >> spare),
        }
    }

    /// The number in a valid word, in two's complement.
    pub fn decode(self, word: U256) -> U256 {
        match self {
            Self::Bytes(_) => word >> (256 - self.bits()),
            _ => word,
        }
    }

    /// Turns any word into a valid word of this type. For `bytesN`, the input may be aligned left
    /// or right.
    pub fn adopt(self, word: U256) -> U256 {
        match self {
            Self::Bytes(_) if word.bit_len() > self.bits() => self.encode(self.decode(word)),
            _ => self.encode(word),
        }
    }
}

/// An ABI type, with the sizes that encoding needs precomputed.
#[derive(Clone, Debug)]
pub enum AbiLayout {
    /// A value that fits one word.
    Word(WordType),
    /// `bytes`, or `string` if `text`.
    Blob { text: bool },
    /// An array of any length.
    List(Box<AbiLayout>),
    /// A fixed array, or a tuple, whose members take `head` bytes in place.
    Group { members: Vec<AbiLayout>, repeat: usize, head: usize, dynamic: bool },
}

impl AbiLayout {
    pub fn tuple(types: &[DynSolType]) -> Self {
        Self::group(types.iter().map(Self::of).collect(), 1)
    }

    fn group(members: Vec<Self>, repeat: usize) -> Self {
        let head = members.iter().map(Self::head).sum::<usize>().saturating_mul(repeat);
        Self::Group { dynamic: members.iter().any(Self::is_dynamic), members, repeat, head }
    }

    pub fn of(ty: &DynSolType) -> Self {
        match ty {
            DynSolType::Bool => Self::Word(WordType::Bool),
            DynSolType::Int(bits) => Self::Word(WordType::Int(*bits)),
            DynSolType::Uint(bits) => Self::Word(WordType::Uint(*bits)),
            DynSolType::FixedBytes(len) => Self::Word(WordType::Bytes(*len)),
            DynSolType::Address => Self::Word(WordType::Address),
            DynSolType::Function => Self::Word(WordType::FUNCTION),
            DynSolType::Bytes => Self::Blob { text: false },
            DynSolType::String => Self::Blob { text: true },
            DynSolType::Array(item) => Self::List(Box::new(Self::of(item))),
            DynSolType::FixedArray(item, len) => Self::group(vec![Self::of(item)], *len),
            DynSolType::Tuple(tuple) | DynSolType::CustomStruct { tuple, .. } => Self::tuple(tuple),
        }
    }

    /// Whether the value is encoded in the tail, behind an offset.
    pub fn is_dynamic(&self) -> bool {
        match self {
            Self::Word(_) => false,
            Self::Blob { .. } | Self::List(_) => true,
            Self::Group { dynamic, .. } => *dynamic,
        }
    }

    /// The size of the value's head in the enclosing tuple.
    pub fn head(&self) -> usize {
        match self {
            Self::Group { head, dynamic: false, .. } => *head,
            _ => 32,
        }
    }

    /// The encoding of this member of the tuple `outer`, whose head is at `offset`.
    pub fn within<'a>(&self, outer: &'a [u8], offset: usize) -> Option<&'a [u8]> {
        outer.get(if self.is_dynamic() { length_at(outer, offset)? } else { offset }..)
    }

    /// Hands each word, array and blob of a value to `visitor`, with its offset in `data`. `encoding`
    /// is the suffix of `data` at which the value starts. Returns `None` at the first malformed part.
    pub fn visit(
        &self,
        data: &[u8],
        encoding: &[u8],
        visitor: &mut impl FnMut(&Self, usize),
    ) -> Option<()> {
        let (members, repeat, tuple) = match self {
            Self::Group { members, repeat, .. } => (&members[..], *repeat, encoding),
            Self::List(item) => {
                (std::slice::from_ref(&**item), length_at(encoding, 0)?, &encoding[32..])
            }
            Self::Word(_) => (&[][..], 0, encoding.get(..32)?),
            Self::Blob { .. } => {
                (&[][..], 0, encoding.get(..32 + length_at(encoding, 0)?.next_multiple_of(32))?)
            }
        };
        if !matches!(self, Self::Group { .. }) {
            visitor(self, data.len() - encoding.len());
        }
        let mut head = 0;
        for member in std::iter::repeat_n(members, repeat).flatten() {
            member.visit(data, member.within(tuple, head)?, visitor)?;
            head += member.head();
        }
        Some(())
    }

    /// Lists the words of a value that can be changed in place, as [`Self::visit`] meets them.
    pub fn leaves(&self, data: &[u8], encoding: &[u8], leaves: &mut Vec<Leaf>) -> Option<()> {
        self.visit(data, encoding, &mut |part, offset| match *part {
            Self::Word(word) => leaves.push(Leaf { offset, word }),
            Self::Blob { .. } => {
                let len = length_at(data, offset).unwrap_or(0);
                leaves.extend((0..len).step_by(32).map(|start| Leaf {
                    offset: offset + 32 + start,
                    word: WordType::Bytes((len - start).min(32)),
                }));
            }
            _ => {}
        })
    }
}

/// A word of calldata that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaf {
    pub offset: usize,
    pub word: WordType,
}

pub fn word_at(data: &[u8], offset: usize) -> Option<U256> {
    Some(U256::from_be_bytes(*data.get(offset..)?.first_chunk::<32>()?))
}

/// The word at `offset`, if it can be a length or an offset within `data`.
pub fn length_at(data: &[u8], offset: usize) -> Option<usize> {
    usize::try_from(word_at(data, offset)?).ok().filter(|&length| length <= data.len())
}
