//! Imports Echidna's sequence files.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, I256, U160, U256, keccak256};
use itertools::Itertools;
use serde::Deserialize;

use super::haskell::ByteString;
use crate::corpus::SkipReason;
use crate::sequence::{Arguments, Call, Delay, FunctionId, Resolver, Step, Unresolved};

#[derive(Debug, Deserialize)]
pub struct EchidnaTx {
    #[serde(alias = "_call")]
    call: EchidnaCall,
    #[serde(alias = "_src")]
    src: EchidnaAddress,
    #[serde(alias = "_dst")]
    dst: EchidnaAddress,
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
enum EchidnaCall {
    SolCall(String, Vec<EchidnaValue>),
    SolCalldata(ByteString),
    SolCreate(serde::de::IgnoredAny),
    NoCall,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "tag", content = "contents")]
#[expect(clippy::enum_variant_names, reason = "the variants are Echidna's JSON tags")]
enum EchidnaValue {
    AbiUInt(usize, U256),
    AbiInt(usize, I256),
    AbiAddress(EchidnaAddress),
    AbiBool(bool),
    AbiBytes(usize, ByteString),
    AbiBytesDynamic(ByteString),
    AbiString(ByteString),
    AbiArrayDynamic(EchidnaType, Vec<Self>),
    AbiArray(usize, EchidnaType, Vec<Self>),
    AbiTuple(Vec<Self>),
    AbiFunction(FunctionPointer),
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
enum FunctionPointer {
    AddressAndSelector(EchidnaAddress, U256),
    Packed(ByteString),
}

#[derive(Debug, Deserialize)]
#[serde(tag = "tag", content = "contents")]
#[expect(clippy::enum_variant_names, reason = "the variants are Echidna's JSON tags")]
enum EchidnaType {
    AbiUIntType(usize),
    AbiIntType(usize),
    AbiAddressType,
    AbiBoolType,
    AbiBytesType(usize),
    AbiBytesDynamicType,
    AbiStringType,
    AbiArrayDynamicType(Box<Self>),
    AbiArrayType(usize, Box<Self>),
    AbiTupleType(Vec<Self>),
    AbiFunctionType,
}

impl EchidnaTx {
    pub fn resolve(&self, resolver: &Resolver) -> Result<Step, SkipReason> {
        let [Ok(seconds), Ok(blocks)] = self.delay.map(u64::try_from) else {
            return Err(SkipReason::Malformed("a delay does not fit in 64 bits".to_owned()));
        };
        let (delay, target) = (Delay { seconds, blocks }, self.dst.0);
        let (function, data) = match &self.call {
            EchidnaCall::NoCall => return Ok(Step::NoCall(delay)),
            EchidnaCall::SolCreate(_) => return Err(SkipReason::Deploys),
            EchidnaCall::SolCalldata(data) => (resolver.dispatch(target, &data.0)?, data.0.clone()),
            // Echidna calls the fallback as if it were a function without a name.
            EchidnaCall::SolCall(name, _) if name.is_empty() => {
                let data = keccak256("()")[..4].to_vec();
                (resolver.dispatch(target, &data)?, data)
            }
            EchidnaCall::SolCall(name, values) => named(resolver, target, name, values)?,
        };
        let (sender, gas_price) = (self.src.0, self.gasprice.saturating_to());
        Ok(Step::Call(Call {
            target,
            function,
            sender,
            data,
            value: self.value,
            gas_price,
            delay,
            callbacks: Vec::new(),
        }))
    }
}

fn named(
    resolver: &Resolver,
    target: Address,
    name: &str,
    values: &[EchidnaValue],
) -> Result<(FunctionId, Vec<u8>), SkipReason> {
    let (catalog, artifact) = (resolver.catalog(), resolver.artifact_at(target)?);
    let types: Vec<_> = values.iter().map(EchidnaValue::kind).collect();
    let mut functions = catalog.of_artifact(artifact);
    let (id, function) =
        functions.find(|(_, it)| it.name == name && it.inputs == types).ok_or_else(|| {
            let signature = format!("{name}({})", types.iter().join(","));
            Unresolved::Function(catalog.contracts()[artifact].clone(), signature)
        })?;
    let values = convert(values, types.iter()).ok_or_else(|| {
        SkipReason::Malformed(format!("an argument of {name} does not fit its type"))
    })?;
    Ok((id, function.calldata(Arguments::Values(values))))
}

fn convert<'a>(
    values: &[EchidnaValue],
    types: impl Iterator<Item = &'a DynSolType>,
) -> Option<Vec<DynSolValue>> {
    values.iter().zip(types).map(|(value, kind)| value.convert(kind)).collect()
}

impl EchidnaValue {
    fn kind(&self) -> DynSolType {
        match self {
            Self::AbiUInt(bits, _) => DynSolType::Uint(*bits),
            Self::AbiInt(bits, _) => DynSolType::Int(*bits),
            Self::AbiAddress(_) => DynSolType::Address,
            Self::AbiBool(_) => DynSolType::Bool,
            Self::AbiBytes(size, _) => DynSolType::FixedBytes(*size),
            Self::AbiBytesDynamic(_) => DynSolType::Bytes,
            Self::AbiString(_) => DynSolType::String,
            Self::AbiArrayDynamic(item, _) => DynSolType::Array(item.kind().into()),
            Self::AbiArray(size, item, _) => DynSolType::FixedArray(item.kind().into(), *size),
            Self::AbiTuple(items) => DynSolType::Tuple(items.iter().map(Self::kind).collect()),
            Self::AbiFunction(_) => DynSolType::Function,
        }
    }

    /// The value, if it and all its items have the types that `kind` gives.
    fn convert(&self, kind: &DynSolType) -> Option<DynSolValue> {
        if self.kind() != *kind {
            return None;
        }
        Some(match (self, kind) {
            (Self::AbiUInt(bits, number), _) => DynSolValue::Uint(*number, *bits),
            (Self::AbiInt(bits, number), _) => DynSolValue::Int(*number, *bits),
            (Self::AbiAddress(address), _) => address.0.into(),
            (Self::AbiBool(flag), _) => (*flag).into(),
            (Self::AbiBytes(size, bytes), _) if bytes.0.len() <= *size => {
                DynSolValue::FixedBytes(B256::right_padding_from(&bytes.0), *size)
            }
            // Strings need not be UTF-8, and encode as bytes do.
            (Self::AbiBytesDynamic(bytes) | Self::AbiString(bytes), _) => bytes.0.clone().into(),
            (Self::AbiArrayDynamic(_, items), DynSolType::Array(item)) => {
                DynSolValue::Array(convert(items, std::iter::repeat(&**item))?)
            }
            (Self::AbiArray(size, _, items), DynSolType::FixedArray(item, _))
                if items.len() == *size =>
            {
                DynSolValue::FixedArray(convert(items, std::iter::repeat(&**item))?)
            }
            (Self::AbiTuple(items), DynSolType::Tuple(kinds)) => {
                DynSolValue::Tuple(convert(items, kinds.iter())?)
            }
            (Self::AbiFunction(FunctionPointer::AddressAndSelector(address, selector)), _) => {
                let selector = u32::try_from(*selector).ok()?.to_be_bytes();
                DynSolValue::Function((address.0, selector).into())
            }
            (Self::AbiFunction(FunctionPointer::Packed(bytes)), _) => {
                DynSolValue::Function(bytes.0.as_slice().try_into().ok()?)
            }
            _ => return None,
        })
    }
}

impl EchidnaType {
    fn kind(&self) -> DynSolType {
        match self {
            Self::AbiUIntType(bits) => DynSolType::Uint(*bits),
            Self::AbiIntType(bits) => DynSolType::Int(*bits),
            Self::AbiAddressType => DynSolType::Address,
            Self::AbiBoolType => DynSolType::Bool,
            Self::AbiBytesType(size) => DynSolType::FixedBytes(*size),
            Self::AbiBytesDynamicType => DynSolType::Bytes,
            Self::AbiStringType => DynSolType::String,
            Self::AbiArrayDynamicType(item) => DynSolType::Array(item.kind().into()),
            Self::AbiArrayType(size, item) => DynSolType::FixedArray(item.kind().into(), *size),
            Self::AbiTupleType(items) => DynSolType::Tuple(items.iter().map(Self::kind).collect()),
            Self::AbiFunctionType => DynSolType::Function,
        }
    }
}

/// Hex digits. Old files leave out the `0x` or the leading zeros.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct EchidnaAddress(Address);

impl TryFrom<String> for EchidnaAddress {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let digits = text.strip_prefix("0x").unwrap_or(&text);
        let number = U160::from_str_radix(digits, 16).ok().filter(|_| !digits.is_empty());
        number.map(|it| Self(it.into())).ok_or_else(|| format!("{text:.66} is not an address"))
    }
}
