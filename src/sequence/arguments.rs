//! Decodes and encodes a call's arguments.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::Address;

use super::{Call, Catalog, Entry, Function};

/// The calldata after the selector.
#[derive(Clone, Debug, PartialEq)]
pub enum Arguments {
    /// One value per parameter. A `string` that is not UTF-8 appears as [`DynSolValue::Bytes`],
    /// which has the same encoding.
    Values(Vec<DynSolValue>),
    /// Bytes that are not the canonical encoding of any values, such as a fallback's calldata.
    Raw(Vec<u8>),
}

impl Arguments {
    /// Decodes `bytes` as values of `types`. The result is `Raw` unless the values encode to
    /// exactly `bytes`.
    pub fn decode(types: &[DynSolType], bytes: &[u8]) -> Self {
        let layout = DynSolType::Tuple(types.iter().map(strings_as_bytes).collect());
        if let Ok(tuple) = layout.abi_decode_sequence(bytes)
            && tuple.abi_encode_params() == bytes
            && in_range(&tuple)
            && let DynSolValue::Tuple(mut values) = tuple
        {
            types.iter().zip(&mut values).for_each(|(kind, value)| restore_strings(kind, value));
            return Self::Values(values);
        }
        Self::Raw(bytes.to_vec())
    }

    /// The bytes that follow the selector.
    pub fn encode(self) -> Vec<u8> {
        match self {
            Self::Values(values) => DynSolValue::Tuple(values).abi_encode_params(),
            Self::Raw(bytes) => bytes,
        }
    }
}

impl Function {
    /// The calldata that calls this function with `arguments`.
    pub fn calldata(&self, arguments: Arguments) -> Vec<u8> {
        [self.selector_bytes(), &arguments.encode()].concat()
    }

    /// The offset of the arguments in this function's calldata.
    pub fn arguments_offset(&self) -> usize {
        self.selector_bytes().len()
    }

    /// Empty for `receive` and `fallback`.
    pub(crate) fn selector_bytes(&self) -> &[u8] {
        match &self.entry {
            Entry::Selector(selector) => selector.as_slice(),
            Entry::Receive | Entry::Fallback => &[],
        }
    }
}

impl Call {
    /// Decodes the arguments. [`Function::calldata`] is the exact inverse.
    pub fn arguments(&self, catalog: &Catalog) -> Arguments {
        let function = &catalog[self.function];
        let bytes = self.data.get(function.arguments_offset()..).unwrap_or_default();
        Arguments::decode(&function.inputs, bytes)
    }
}

/// The items of an array or tuple; none for any other value.
pub fn children(value: &DynSolValue) -> &[DynSolValue] {
    value.as_array().or_else(|| value.as_fixed_seq()).unwrap_or_default()
}

/// The items of an array or tuple, to change them.
pub fn children_mut(value: &mut DynSolValue) -> &mut [DynSolValue] {
    match value {
        DynSolValue::Array(items) | DynSolValue::FixedArray(items) | DynSolValue::Tuple(items) => {
            items
        }
        _ => &mut [],
    }
}

/// Maps every address in `value`.
pub fn replace_addresses(value: &mut DynSolValue, replace: &impl Fn(Address) -> Address) {
    match value {
        DynSolValue::Address(address) => *address = replace(*address),
        _ => children_mut(value).iter_mut().for_each(|item| replace_addresses(item, replace)),
    }
}

/// `kind` with each `string` replaced by `bytes`. The decoder would otherwise replace invalid
/// UTF-8, and so change the call.
fn strings_as_bytes(kind: &DynSolType) -> DynSolType {
    match kind {
        DynSolType::String => DynSolType::Bytes,
        DynSolType::Array(item) => DynSolType::Array(strings_as_bytes(item).into()),
        DynSolType::FixedArray(item, size) => {
            DynSolType::FixedArray(strings_as_bytes(item).into(), *size)
        }
        DynSolType::Tuple(items) => DynSolType::Tuple(items.iter().map(strings_as_bytes).collect()),
        other => other.clone(),
    }
}

fn restore_strings(kind: &DynSolType, value: &mut DynSolValue) {
    match kind {
        DynSolType::String => {
            if let Some(text) = value.as_bytes().and_then(|bytes| str::from_utf8(bytes).ok()) {
                *value = DynSolValue::String(text.to_owned());
            }
        }
        DynSolType::Array(kind) | DynSolType::FixedArray(kind, _) => {
            children_mut(value).iter_mut().for_each(|item| restore_strings(kind, item));
        }
        DynSolType::Tuple(kinds) => {
            let items = children_mut(value);
            kinds.iter().zip(items).for_each(|(kind, item)| restore_strings(kind, item));
        }
        _ => {}
    }
}

/// Whether `value` fits the width of its type. The decoder keeps surplus bits, which a contract
/// would reject.
pub fn in_range(value: &DynSolValue) -> bool {
    match value {
        DynSolValue::Uint(number, bits) => number.bit_len() <= *bits,
        DynSolValue::Int(number, bits) => {
            let raw = number.into_raw();
            (if number.is_negative() { !raw } else { raw }).bit_len() < *bits
        }
        DynSolValue::FixedBytes(word, size) => word[*size..].iter().all(|&byte| byte == 0),
        _ => children(value).iter().all(in_range),
    }
}
