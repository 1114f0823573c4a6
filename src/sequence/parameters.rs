//! Adapts a saved call to a function that has gained parameters.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::B256;
use itertools::Itertools;

use super::{Arguments, Catalog, Function, FunctionId};

/// Bounds the recursion of the type parser, since signatures come from untrusted files.
const MAX_SIGNATURE: usize = 512;
/// The longest fixed array that is filled with zeros.
const MAX_FILLED: usize = 64;

/// Adapts `calldata` for the signature `old` to the function of `artifact` that now has that name.
/// The old arguments go, in order, to the first parameters of their types, and other parameters are
/// zero or empty. Returns `None` unless exactly one function fits.
pub(super) fn adapt_call(
    catalog: &Catalog,
    artifact: usize,
    old: &str,
    calldata: &[u8],
) -> Option<(FunctionId, Vec<u8>)> {
    let (name, parameters) = old.split_at(old.find('(').filter(|_| old.len() <= MAX_SIGNATURE)?);
    let Ok(DynSolType::Tuple(types)) = DynSolType::parse(parameters) else { return None };
    let namesakes = catalog.of_artifact(artifact).filter(|(_, function)| function.name == name);
    let fitting = namesakes.filter_map(|(id, it)| Some((id, widen(it, &types, calldata)?)));
    fitting.exactly_one().ok()
}

fn widen(function: &Function, old_types: &[DynSolType], calldata: &[u8]) -> Option<Vec<u8>> {
    let mut declared = function.inputs.iter();
    if !old_types.iter().all(|old| declared.any(|ty| ty == old)) {
        return None;
    }
    let Arguments::Values(values) = Arguments::decode(old_types, calldata.get(4..)?) else {
        return None;
    };
    let mut old = old_types.iter().zip(values).peekable();
    let values = function.inputs.iter().map(|ty| match old.next_if(|(old, _)| *old == ty) {
        Some((_, value)) => Some(value),
        None => zero(ty),
    });
    Some(function.calldata(Arguments::Values(values.collect::<Option<_>>()?)))
}

fn zero(ty: &DynSolType) -> Option<DynSolValue> {
    Some(match ty {
        DynSolType::Array(_) => DynSolValue::Array(Vec::new()),
        DynSolType::Bytes => DynSolValue::Bytes(Vec::new()),
        DynSolType::String => DynSolValue::String(String::new()),
        DynSolType::FixedArray(item, length @ ..=MAX_FILLED) => {
            DynSolValue::FixedArray(vec![zero(item)?; *length])
        }
        DynSolType::FixedArray(..) => return None,
        DynSolType::Tuple(members) => {
            DynSolValue::Tuple(members.iter().map(zero).collect::<Option<_>>()?)
        }
        word => word.abi_decode(&B256::ZERO[..]).ok()?,
    })
}
