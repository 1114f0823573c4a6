//! Imports Echidna's sequence files.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, I256, U256, keccak256};
use itertools::Itertools;
use serde::Deserialize;

use super::haskell::ByteString;
use crate::corpus::Skip;
use crate::sequence::{Arguments, Call, Delay, FunctionId, Resolver, Step, Unresolved};

#[derive(Debug, Deserialize)]
pub(in crate::corpus) struct Transaction {
    #[serde(alias = "_call")]
    call: Action,
    #[serde(alias = "_src")]
    src: U256,
    #[serde(alias = "_dst")]
    dst: U256,
    #[serde(alias = "_gasprice'")]
    gasprice: U256,
    #[serde(alias = "_value")]
    value: U256,
    /// Seconds, then blocks.
    #[serde(alias = "_delay")]
    delay: [U256; 2],
}

#[derive(Debug, Deserialize)]
#[serde(tag = "tag", content = "contents")]
enum Action {
    SolCall(String, Vec<AbiValue>),
    SolCalldata(ByteString),
    SolCreate(serde::de::IgnoredAny),
    NoCall,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "tag", content = "contents")]
enum AbiValue {
    #[serde(rename = "AbiUInt")]
    Uint(usize, U256),
    #[serde(rename = "AbiInt")]
    Int(usize, I256),
    #[serde(rename = "AbiAddress")]
    Address(U256),
    #[serde(rename = "AbiBool")]
    Bool(bool),
    #[serde(rename = "AbiBytes")]
    FixedBytes(usize, ByteString),
    #[serde(rename = "AbiBytesDynamic")]
    Bytes(ByteString),
    #[serde(rename = "AbiString")]
    String(ByteString),
    #[serde(rename = "AbiArrayDynamic")]
    Array(AbiType, Vec<Self>),
    #[serde(rename = "AbiArray")]
    FixedArray(usize, AbiType, Vec<Self>),
    #[serde(rename = "AbiTuple")]
    Tuple(Vec<Self>),
    #[serde(rename = "AbiFunction")]
    Function(Pointer),
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum Pointer {
    AddressAndSelector(U256, U256),
    Packed(ByteString),
}

#[derive(Debug, Deserialize)]
#[serde(tag = "tag", content = "contents")]
enum AbiType {
    #[serde(rename = "AbiUIntType")]
    Uint(usize),
    #[serde(rename = "AbiIntType")]
    Int(usize),
    #[serde(rename = "AbiAddressType")]
    Address,
    #[serde(rename = "AbiBoolType")]
    Bool,
    #[serde(rename = "AbiBytesType")]
    FixedBytes(usize),
    #[serde(rename = "AbiBytesDynamicType")]
    Bytes,
    #[serde(rename = "AbiStringType")]
    String,
    #[serde(rename = "AbiArrayDynamicType")]
    Array(Box<Self>),
    #[serde(rename = "AbiArrayType")]
    FixedArray(usize, Box<Self>),
    #[serde(rename = "AbiTupleType")]
    Tuple(Vec<Self>),
    #[serde(rename = "AbiFunctionType")]
    Function,
}

impl Transaction {
    pub fn resolve(&self, resolver: &Resolver) -> Result<Step, Skip> {
        let [Ok(seconds), Ok(blocks)] = self.delay.map(u64::try_from) else {
            return Err(Skip::Malformed("a delay does not fit in 64 bits".to_owned()));
        };
        let (delay, target) = (Delay { seconds, blocks }, address(self.dst));
        let (function, data) = match &self.call {
            Action::NoCall => return Ok(Step::NoCall(delay)),
            Action::SolCreate(_) => return Err(Skip::Deploys),
            Action::SolCalldata(data) => raw(resolver, target, &data.0)?,
            // Echidna calls the fallback as if it were a function without a name.
            Action::SolCall(name, _) if name.is_empty() => {
                raw(resolver, target, &keccak256("()")[..4])?
            }
            Action::SolCall(name, values) => named(resolver, target, name, values)?,
        };
        let (sender, gas_price) = (address(self.src), self.gasprice.saturating_to());
        Ok(Step::Call(Call { target, function, sender, data, value: self.value, gas_price, delay }))
    }
}

fn raw(resolver: &Resolver, target: Address, data: &[u8]) -> Result<(FunctionId, Vec<u8>), Skip> {
    Ok((resolver.dispatch(target, data)?, data.to_vec()))
}

fn named(
    resolver: &Resolver,
    target: Address,
    name: &str,
    values: &[AbiValue],
) -> Result<(FunctionId, Vec<u8>), Skip> {
    let (catalog, artifact) = (resolver.catalog(), resolver.artifact_at(target)?);
    let types: Vec<_> = values.iter().map(AbiValue::kind).collect();
    let mut functions = catalog.of_artifact(artifact);
    let (id, function) =
        functions.find(|(_, it)| it.name == name && it.inputs == types).ok_or_else(|| {
            let signature = format!("{name}({})", types.iter().join(","));
            Unresolved::Function(catalog.contracts()[artifact].clone(), signature)
        })?;
    let values = convert(values, types.iter())
        .ok_or_else(|| Skip::Malformed(format!("an argument of {name} does not fit its type")))?;
    Ok((id, function.calldata(Arguments::Values(values))))
}

fn convert<'a>(
    values: &[AbiValue],
    types: impl Iterator<Item = &'a DynSolType>,
) -> Option<Vec<DynSolValue>> {
    values.iter().zip(types).map(|(value, kind)| value.convert(kind)).collect()
}

impl AbiValue {
    fn kind(&self) -> DynSolType {
        match self {
            Self::Uint(bits, _) => DynSolType::Uint(*bits),
            Self::Int(bits, _) => DynSolType::Int(*bits),
            Self::Address(_) => DynSolType::Address,
            Self::Bool(_) => DynSolType::Bool,
            Self::FixedBytes(size, _) => DynSolType::FixedBytes(*size),
            Self::Bytes(_) => DynSolType::Bytes,
            Self::String(_) => DynSolType::String,
            Self::Array(item, _) => DynSolType::Array(item.kind().into()),
            Self::FixedArray(size, item, _) => DynSolType::FixedArray(item.kind().into(), *size),
            Self::Tuple(items) => DynSolType::Tuple(items.iter().map(Self::kind).collect()),
            Self::Function(_) => DynSolType::Function,
        }
    }

    /// The value, if it is of type `kind` throughout.
    fn convert(&self, kind: &DynSolType) -> Option<DynSolValue> {
        if self.kind() != *kind {
            return None;
        }
        Some(match (self, kind) {
            (Self::Uint(bits, number), _) => DynSolValue::Uint(*number, *bits),
            (Self::Int(bits, number), _) => DynSolValue::Int(*number, *bits),
            (Self::Address(word), _) => address(*word).into(),
            (Self::Bool(flag), _) => (*flag).into(),
            (Self::FixedBytes(size, bytes), _) if bytes.0.len() <= *size => {
                DynSolValue::FixedBytes(B256::right_padding_from(&bytes.0), *size)
            }
            // Strings need not be UTF-8, and encode as bytes do.
            (Self::Bytes(bytes) | Self::String(bytes), _) => bytes.0.clone().into(),
            (Self::Array(_, items), DynSolType::Array(item)) => {
                DynSolValue::Array(convert(items, std::iter::repeat(&**item))?)
            }
            (Self::FixedArray(size, _, items), DynSolType::FixedArray(item, _))
                if items.len() == *size =>
            {
                DynSolValue::FixedArray(convert(items, std::iter::repeat(&**item))?)
            }
            (Self::Tuple(items), DynSolType::Tuple(kinds)) => {
                DynSolValue::Tuple(convert(items, kinds.iter())?)
            }
            (Self::Function(Pointer::AddressAndSelector(word, selector)), _) => {
                let selector = u32::try_from(*selector).ok()?.to_be_bytes();
                DynSolValue::Function((address(*word), selector).into())
            }
            (Self::Function(Pointer::Packed(bytes)), _) => {
                DynSolValue::Function(bytes.0.as_slice().try_into().ok()?)
            }
            _ => return None,
        })
    }
}

impl AbiType {
    fn kind(&self) -> DynSolType {
        match self {
            Self::Uint(bits) => DynSolType::Uint(*bits),
            Self::Int(bits) => DynSolType::Int(*bits),
            Self::Address => DynSolType::Address,
            Self::Bool => DynSolType::Bool,
            Self::FixedBytes(size) => DynSolType::FixedBytes(*size),
            Self::Bytes => DynSolType::Bytes,
            Self::String => DynSolType::String,
            Self::Array(item) => DynSolType::Array(item.kind().into()),
            Self::FixedArray(size, item) => DynSolType::FixedArray(item.kind().into(), *size),
            Self::Tuple(items) => DynSolType::Tuple(items.iter().map(Self::kind).collect()),
            Self::Function => DynSolType::Function,
        }
    }
}

/// Old files write addresses without leading zeros.
fn address(word: U256) -> Address {
    Address::from_word(word.into())
}
