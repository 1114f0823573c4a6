//! Imports Medusa's sequence files.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_json_abi::Param;
use alloy_primitives::{Address, Bytes, U256};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::addresses;
use crate::corpus::SkipReason;
use crate::sequence::{
    Arguments, Call, Delay, Entry, Function, FunctionId, Resolver, Step, Unresolved,
};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MedusaElement {
    call: MedusaCall,
    block_number_delay: u64,
    block_timestamp_delay: u64,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MedusaCall {
    from: Address,
    to: Option<Address>,
    value: Option<U256>,
    #[serde(alias = "gas_price")]
    gas_price: Option<U256>,
    data: Option<Bytes>,
    #[serde(alias = "data_abi_values")]
    data_abi_values: Option<MedusaArguments>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MedusaArguments {
    /// Old files have only the name.
    method_name: Option<String>,
    method_signature: Option<String>,
    input_values: Option<Vec<Value>>,
}

pub fn resolve(elements: &[MedusaElement], resolver: &Resolver) -> Result<Vec<Step>, SkipReason> {
    let calls = || elements.iter().map(|element| &element.call);
    let called = calls().filter_map(|call| call.to).unique().collect_vec();
    let places = addresses::locate(&called, resolver, |address, artifact| {
        let mut received = calls().filter(|call| call.to == Some(address));
        received.all(|call| call.calldata(resolver, artifact).is_ok())
    });
    let moved = places.iter().map(|(&old, &(new, _))| (old, new));
    let moved = moved.filter(|(old, new)| old != new).collect();
    let step = |(index, element): (usize, &MedusaElement)| {
        let message = &element.call;
        let target = message.to.ok_or(SkipReason::Deploys)?;
        // For an address that was not recognised, the set-up's contract there names what is wrong.
        let artifact = places.get(&target).map_or(resolver.artifact_at(target), |it| Ok(it.1))?;
        let (function, data) = message.calldata(resolver, artifact)?;
        let call = Call {
            target,
            function,
            sender: message.from,
            data,
            value: message.value.unwrap_or_default(),
            callbacks: Vec::new(),
            gas_price: message.gas_price.unwrap_or_default().saturating_to(),
            delay: element.applied_delay(index == 0),
        };
        Ok(Step::Call(resolver.follow(call, &moved)))
    };
    elements.iter().enumerate().map(step).collect()
}

impl MedusaElement {
    /// The delay that Medusa would apply. Time passes only with a new block, the first call always
    /// starts one, and each block takes at least a second.
    fn applied_delay(&self, first: bool) -> Delay {
        if self.block_number_delay == 0 && !first {
            return Delay::default();
        }
        let seconds = self.block_timestamp_delay.max(1);
        Delay { seconds, blocks: self.block_number_delay.clamp(1, seconds) }
    }
}

impl MedusaCall {
    fn calldata(
        &self,
        resolver: &Resolver,
        artifact: usize,
    ) -> Result<(FunctionId, Vec<u8>), SkipReason> {
        let catalog = resolver.catalog();
        let data = self.data.as_ref().map_or(&[][..], |data| data);
        let named = self.data_abi_values.as_ref().and_then(|it| Some((it.method()?, it)));
        let Some((method, values)) = named else {
            return Ok((resolver.dispatch_in(artifact, data)?, data.to_vec()));
        };
        let calldata = |function: &Function| match function.entry {
            // Old files leave out the calldata.
            _ if data.is_empty() => values.encode(function),
            Entry::Selector(it) => data.starts_with(it.as_slice()).then(|| data.to_vec()),
            Entry::Receive | Entry::Fallback => None,
        };
        // Without a signature, Go tells overloads apart by a number after the name.
        let has_name = |function: &Function| {
            let suffix = method.strip_prefix(&function.name);
            suffix.is_some_and(|it| it.bytes().all(|byte| byte.is_ascii_digit()))
        };
        catalog
            .of_artifact(artifact)
            .filter(|(_, function)| function.signature == method || has_name(function))
            .sorted_by_key(|(_, function)| function.name != method)
            .find_map(|(id, function)| Some((id, calldata(function)?)))
            .ok_or_else(|| {
                Unresolved::Function(catalog.contracts()[artifact].clone(), method.into()).into()
            })
    }
}

impl MedusaArguments {
    /// The signature or name; `None` for `receive` and `fallback`.
    fn method(&self) -> Option<&str> {
        let names = [&self.method_signature, &self.method_name];
        names.into_iter().filter_map(Option::as_deref).find(|name| !name.is_empty())
    }

    fn encode(&self, function: &Function) -> Option<Vec<u8>> {
        let inputs = self.input_values.as_deref().unwrap_or_default();
        let fields = function.inputs.iter().zip(&function.params).zip(inputs);
        let values = fields.map(|((kind, param), json)| value(kind, param, json));
        let values =
            values.collect::<Option<_>>().filter(|_| inputs.len() == function.inputs.len());
        Some(function.calldata(Arguments::Values(values?)))
    }
}

/// Converts a JSON argument to type `kind`. `param` has the field names of any struct in `kind`.
fn value(kind: &DynSolType, param: &Param, json: &Value) -> Option<DynSolValue> {
    let items =
        |kind| json.as_array()?.iter().map(|it| value(kind, param, it)).collect::<Option<Vec<_>>>();
    match kind {
        DynSolType::Bool => json.as_bool().map(DynSolValue::Bool),
        DynSolType::String => Some(json.as_str()?.to_owned().into()),
        DynSolType::Bytes => Some(DynSolValue::Bytes(json.as_str()?.parse::<Bytes>().ok()?.into())),
        DynSolType::Array(kind) => items(kind).map(DynSolValue::Array),
        DynSolType::FixedArray(kind, size) => {
            items(kind).filter(|it| it.len() == *size).map(DynSolValue::FixedArray)
        }
        DynSolType::Tuple(kinds) => {
            let fields = kinds.iter().zip(&param.components);
            let fields = fields.map(|(kind, field)| value(kind, field, json.get(&field.name)?));
            fields.collect::<Option<_>>().map(DynSolValue::Tuple)
        }
        _ => kind.coerce_str(json.as_str()?).ok(),
    }
}
