//! Encodes the arguments that a config or a hand-written seed gives.

use std::collections::BTreeMap;

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_json_abi::Param;
use alloy_primitives::{Address, B256, Bytes, Function};
use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde_json::Value;

use crate::config::{parse_address, parse_bool, parse_int, parse_uint};
use crate::sequence::{abi_type, in_range};

/// Returns the address of an earlier deployment, given its contract's name.
type Lookup<'a> = &'a dyn Fn(&str) -> Result<Address>;

/// Encodes `given`, which must have a value for each of `params` and no other.
pub(super) fn encode(
    params: &[Param],
    given: &BTreeMap<String, Value>,
    deployed: Lookup,
) -> Result<Bytes> {
    Ok(fields(params, given.iter().collect(), deployed)?.abi_encode_params().into())
}

/// Encodes `given`, which has the values of `params` in a list or by name.
pub fn encode_arguments(params: &[Param], given: &Value, deployed: Lookup) -> Result<Bytes> {
    Ok(tuple(params, given, deployed)?.abi_encode_params().into())
}

fn tuple(params: &[Param], given: &Value, deployed: Lookup) -> Result<DynSolValue> {
    let items = match given {
        Value::Object(given) => return fields(params, given.iter().collect(), deployed),
        Value::Array(items) => items,
        _ => bail!("give the values in a list or by name, not {given}"),
    };
    ensure!(items.len() == params.len(), "give {} value(s), not {}", params.len(), items.len());
    let values = params.iter().zip(items).enumerate().map(|(index, (param, json))| {
        let place =
            if param.name.is_empty() { format!("item {index}") } else { param.name.clone() };
        value(&abi_type(param)?, &param.components, json, deployed).context(place)
    });
    Ok(DynSolValue::Tuple(values.collect::<Result<_>>()?))
}

fn fields(
    params: &[Param],
    given: BTreeMap<&String, &Value>,
    deployed: Lookup,
) -> Result<DynSolValue> {
    let names = || params.iter().map(|param| format!("{} {}", param.ty, param.name)).join(", ");
    if let Some(extra) = given.keys().find(|&&key| params.iter().all(|param| param.name != *key)) {
        bail!("there is no parameter {extra:?} in ({})", names());
    }
    let values = params.iter().map(|param| {
        let name = &param.name;
        let json = given.get(name);
        let json =
            json.with_context(|| format!("{name:?} is missing; give each of ({})", names()))?;
        value(&abi_type(param)?, &param.components, json, deployed).with_context(|| name.clone())
    });
    Ok(DynSolValue::Tuple(values.collect::<Result<_>>()?))
}

/// Converts `json` to a value of `ty`. If `ty` is a struct or an array of structs, `members` names
/// the struct's fields.
fn value(
    ty: &DynSolType,
    members: &[Param],
    json: &Value,
    deployed: Lookup,
) -> Result<DynSolValue> {
    let each = |ty: &DynSolType, items: &[Value]| -> Result<Vec<_>> {
        let item =
            |(index, json)| value(ty, members, json, deployed).context(format!("item {index}"));
        items.iter().enumerate().map(item).collect()
    };
    Ok(match (ty, json) {
        (DynSolType::Array(ty), Value::Array(items)) => DynSolValue::Array(each(ty, items)?),
        (DynSolType::FixedArray(ty, length), Value::Array(items)) => {
            ensure!(items.len() == *length, "give {length} items, not {}", items.len());
            DynSolValue::FixedArray(each(ty, items)?)
        }
        (DynSolType::Array(_) | DynSolType::FixedArray(..), _) => bail!("give a list, not {json}"),
        (DynSolType::Tuple(_), _) => tuple(members, json, deployed)?,
        (_, Value::String(text)) => scalar(ty, text, deployed)?,
        (_, Value::Number(number)) if number.is_f64() => {
            bail!("{number} may have lost digits; put it in quotes")
        }
        (_, Value::Number(_) | Value::Bool(_)) => scalar(ty, &json.to_string(), deployed)?,
        _ => bail!("give a {ty}, not {json}"),
    })
}

fn scalar(ty: &DynSolType, text: &str, deployed: Lookup) -> Result<DynSolValue> {
    let bytes = |length: Option<usize>| -> Result<Bytes> {
        let bytes: Bytes =
            text.trim().parse().ok().with_context(|| format!("{text:?} is not hex"))?;
        let length = length.unwrap_or(bytes.len());
        ensure!(bytes.len() == length, "a {ty} has {length} bytes, not {}", bytes.len());
        Ok(bytes)
    };
    let value = match *ty {
        DynSolType::Bool => parse_bool(text)?.into(),
        DynSolType::Address => match text.strip_prefix("DeployedContract:") {
            Some(name) => deployed(name.trim())?.into(),
            None => deployed(text.trim()).or_else(|_| parse_address(text))?.into(),
        },
        DynSolType::Uint(bits) => DynSolValue::Uint(parse_uint(text)?, bits),
        DynSolType::Int(bits) => DynSolValue::Int(parse_int(text)?, bits),
        DynSolType::FixedBytes(size) => {
            DynSolValue::FixedBytes(B256::right_padding_from(&bytes(Some(size))?), size)
        }
        DynSolType::Function => {
            DynSolValue::Function(Function::from_slice(&bytes(Some(Function::len_bytes()))?))
        }
        DynSolType::Bytes => DynSolValue::Bytes(bytes(None)?.into()),
        _ => DynSolValue::String(text.to_owned()),
    };
    ensure!(in_range(&value), "{text} does not fit in {ty}");
    Ok(value)
}

#[cfg(test)]
mod tests {
    use alloy_primitives::{FixedBytes, U256};
    use alloy_sol_types::SolValue;
    use serde_json::json;

    use super::*;

    fn encoded(ty: &str, json: Value) -> Result<Bytes> {
        let components = json!([{"name": "to", "type": "address"}, {"name": "by", "type": "int8"}]);
        let components = if ty.starts_with("tuple") { components } else { json!([]) };
        let param = json!({"name": "x", "type": ty, "components": components}).to_string();
        let deployed = |name: &str| (name == "A").then_some(Address::repeat_byte(7)).context("no");
        encode(&[serde_json::from_str(&param)?], &[("x".into(), json)].into(), &deployed)
    }

    #[test]
    fn encodes_each_type() {
        let nested = vec![(Address::repeat_byte(7), -128i8)];
        for (ty, json, expected) in [
            ("uint256", json!("1e18"), U256::from(10u64.pow(18)).abi_encode()),
            ("uint8", json!(255), 255u16.abi_encode()),
            ("bool", json!(true), true.abi_encode()),
            ("bytes2", json!("beef"), FixedBytes([0xbe, 0xef]).abi_encode()),
            ("string", json!("DeployedContract:A"), "DeployedContract:A".abi_encode()),
            ("tuple[]", json!([{"by": "-128", "to": "DeployedContract:A"}]), nested.abi_encode()),
        ] {
            assert_eq!(encoded(ty, json).unwrap(), expected, "{ty}");
        }
    }

    #[test]
    fn errors_name_the_place_and_the_cause() {
        for (ty, json, expected) in [
            ("uint8", json!("256"), "x: 256 does not fit in uint8"),
            ("int8[]", json!([127, 128]), "x: item 1: 128 does not fit in int8"),
            ("uint256", json!(1e30), "put it in quotes"),
            ("bytes2", json!("0xbe"), "has 2 bytes, not 1"),
            ("bool[2]", json!([true]), "give 2 items, not 1"),
            ("tuple", json!({"to": "0x1"}), "\"by\" is missing"),
            ("tuple", json!({"too": "0x1"}), "no parameter \"too\" in (address to, int8 by)"),
        ] {
            let error = format!("{:#}", encoded(ty, json).unwrap_err());
            assert!(error.contains(expected), "{error}");
        }
    }
}
