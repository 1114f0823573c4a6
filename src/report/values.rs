//! Values and arguments for people to read: named, with short numbers and decoded calldata.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_json_abi::Param;
use alloy_primitives::{Address, I256, U256};
use itertools::Itertools;
use regex::regex;

use super::names::Names;
use super::numbers::{duration_text, number_text};
use crate::harness::Build;
use crate::sequence::{Entry, children, value_text};

/// Calldata is decoded this many levels deep.
const MAX_NESTING: usize = 4;
/// The most items of one list that are shown.
const MAX_ITEMS: usize = 600;
/// A longer duration is most likely no duration.
const MAX_DURATION: u64 = 100 * 365 * 86_400;

#[derive(Clone, Copy)]
pub(super) struct ValuePrinter<'a> {
    pub build: &'a Build,
    pub names: &'a Names,
    nesting: usize,
}

pub(super) fn decode(types: &[DynSolType], data: &[u8]) -> Option<Vec<DynSolValue>> {
    let values = DynSolType::Tuple(types.to_vec()).abi_decode_sequence(data).ok()?;
    Some(children(&values).to_vec())
}

pub(super) fn signed_text(number: I256, bits: usize) -> String {
    let most = U256::MAX >> (257 - bits);
    match number.unsigned_abs() {
        size if size == most && number.is_positive() => format!("type(int{bits}).max"),
        size if size > most => format!("type(int{bits}).min"),
        // The negated maximum of an unsigned type is no expression.
        size if number_text(size).starts_with("type") => number.to_string(),
        size => format!("{}{}", if number.is_negative() { "-" } else { "" }, number_text(size)),
    }
}

impl<'a> ValuePrinter<'a> {
    pub fn new(build: &'a Build, names: &'a Names) -> Self {
        Self { build, names, nesting: 0 }
    }

    /// Each value after the name of its parameter, if that has one.
    pub fn arguments(self, values: &[DynSolValue], params: &[Param]) -> String {
        let texts = values.iter().enumerate().map(|(index, value)| {
            let param = params.get(index);
            match param.map(|it| it.name.trim_matches('_')).filter(|it| !it.is_empty()) {
                Some(name) => format!("{name}: {}", self.typed(value, param)),
                None => self.typed(value, param),
            }
        });
        texts.take(MAX_ITEMS).join(", ")
    }

    pub fn list(self, values: &[DynSolValue]) -> String {
        self.arguments(values, &[])
    }

    pub fn value(self, value: &DynSolValue) -> String {
        self.typed(value, None)
    }

    fn typed(self, value: &DynSolValue, param: Option<&Param>) -> String {
        let is_duration = |it: &Param| {
            regex!(r"(?i)(duration|delay|period|seconds|elapsed|interval)_*$").is_match(&it.name)
        };
        match value {
            DynSolValue::Address(address) => self.names.text(*address),
            DynSolValue::Uint(number, _) => match u64::try_from(*number) {
                Ok(seconds @ 60..MAX_DURATION) if param.is_some_and(is_duration) => {
                    duration_text(seconds)
                }
                _ => number_text(*number),
            },
            DynSolValue::Int(number, bits) => signed_text(*number, *bits),
            DynSolValue::FixedBytes(word, _) if word.is_zero() => "0".to_owned(),
            // Sets, such as OpenZeppelin's, keep addresses as `bytes32`.
            DynSolValue::FixedBytes(word, 32)
                if word[..12] == [0; 12]
                    && word[12..16] != [0; 4]
                    && let Some(name) = self.names.get(Address::from_word(*word)) =>
            {
                format!("bytes32({name})")
            }
            DynSolValue::Bytes(bytes) => self.calldata(bytes).unwrap_or_else(|| value_text(value)),
            DynSolValue::Tuple(fields) | DynSolValue::CustomStruct { tuple: fields, .. } => {
                match param {
                    Some(param) => format!("{{{}}}", self.arguments(fields, &param.components)),
                    None => format!("({})", self.list(fields)),
                }
            }
            DynSolValue::Array(items) | DynSolValue::FixedArray(items) => {
                format!(
                    "[{}]",
                    items.iter().take(MAX_ITEMS).map(|it| self.typed(it, param)).join(", ")
                )
            }
            _ => value_text(value),
        }
    }

    /// `bytes` as a call of any compiled function, followed by what its encoding leaves over.
    fn calldata(self, bytes: &[u8]) -> Option<String> {
        let (selector, data) = bytes.split_first_chunk().filter(|_| self.nesting < MAX_NESTING)?;
        let function =
            &self.build.catalog[self.build.function_with(Entry::Selector(selector.into()))?];
        let values = decode(&function.inputs, data)?;
        let rest =
            data.strip_prefix(&DynSolValue::Tuple(values.clone()).abi_encode_params()[..])?;
        let arguments =
            Self { nesting: self.nesting + 1, ..self }.arguments(&values, &function.params);
        let rest = match rest.try_into() {
            _ if rest.is_empty() => String::new(),
            Ok(sender) => format!(" ++ {}", self.names.text(sender)),
            Err(_) => format!(" ++ {}", value_text(&DynSolValue::Bytes(rest.to_vec()))),
        };
        Some(format!("calldata {}({arguments}){rest}", function.name))
    }
}
