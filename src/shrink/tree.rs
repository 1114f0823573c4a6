//! A call's arguments as one editable tree.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, B256, I256, U256};
use itertools::Itertools;

use crate::sequence::{Arguments, Call, Catalog, Step, children, children_mut};

/// The child to take at each level, from the root.
pub(super) type TreePath = Vec<usize>;

/// A tuple of the arguments, or bytes if the calldata is raw. A call with callbacks has one more
/// item in its tuple, which holds the attacker's choices, so that every pass works on those too.
pub(super) fn root(catalog: &Catalog, call: &Call) -> DynSolValue {
    let mut items = match call.arguments(catalog) {
        Arguments::Values(values) => values,
        Arguments::Raw(bytes) if call.callbacks.is_empty() => return DynSolValue::Bytes(bytes),
        Arguments::Raw(bytes) => vec![DynSolValue::Bytes(bytes)],
    };
    if !call.callbacks.is_empty() {
        let inner_calls = call.inner_calls().flat_map(|it| [root(catalog, it), it.value.into()]);
        let outputs = call.callbacks.iter().filter(|it| !it.ends_as_usual());
        let words = outputs.flat_map(|it| it.output.chunks_exact(32)).map(U256::from_be_slice);
        items.push(DynSolValue::Tuple(inner_calls.chain(words.map(Into::into)).collect()));
    }
    DynSolValue::Tuple(items)
}

/// Makes `call` match `tree`, which is its [`root`] after an edit that kept the length of each tuple.
fn write(catalog: &Catalog, call: &mut Call, mut tree: DynSolValue) {
    if let DynSolValue::Tuple(items) = &mut tree
        && let Some(DynSolValue::Tuple(choices)) = items.pop_if(|_| !call.callbacks.is_empty())
    {
        if let Arguments::Raw(_) = call.arguments(catalog) {
            tree = items.remove(0);
        }
        let mut choices = choices.into_iter();
        let number = |value: DynSolValue| value.as_uint().unwrap_or_default().0;
        for inner in call.callbacks.iter_mut().flat_map(|it| &mut it.calls) {
            let Some((arguments, value)) = choices.next_tuple() else { break };
            write(catalog, inner, arguments);
            inner.value = number(value);
        }
        let outputs = call.callbacks.iter_mut().filter(|it| !it.ends_as_usual());
        for (word, new) in outputs.flat_map(|it| it.output.chunks_exact_mut(32)).zip(choices) {
            word.copy_from_slice(&number(new).to_be_bytes::<32>());
        }
    }
    let bytes = tree.as_bytes().map_or_else(|| tree.abi_encode_params(), <[u8]>::to_vec);
    call.data = catalog[call.function].calldata(Arguments::Raw(bytes));
}

/// Every subtree of a step's arguments, parents first.
pub(super) fn nodes(catalog: &Catalog, step: &Step) -> Vec<(TreePath, DynSolValue)> {
    let mut found = Vec::new();
    let mut pending =
        Vec::from_iter(step.call().map(|call| (TreePath::new(), root(catalog, call))));
    while let Some((path, value)) = pending.pop() {
        let items = children(&value).iter().enumerate().rev();
        pending.extend(items.map(|(at, item)| ([&path[..], &[at]].concat(), item.clone())));
        found.push((path, value));
    }
    found
}

/// Changes the subtree at `path`, if the step has one.
pub(super) fn edit(
    catalog: &Catalog,
    step: &mut Step,
    path: &[usize],
    change: impl FnOnce(&mut DynSolValue),
) {
    let Some(call) = step.call_mut() else { return };
    let mut tree = root(catalog, call);
    let node = path.iter().try_fold(&mut tree, |node, &at| children_mut(node).get_mut(at));
    let Some(node) = node else { return };
    change(node);
    write(catalog, call, tree);
}

/// Makes `value` the smallest of its type.
pub(super) fn zero(value: &mut DynSolValue) {
    match value {
        DynSolValue::Bool(flag) => *flag = false,
        DynSolValue::Int(number, _) => *number = I256::ZERO,
        DynSolValue::Uint(number, _) => *number = U256::ZERO,
        DynSolValue::FixedBytes(word, _) => *word = B256::ZERO,
        DynSolValue::Address(address) => *address = Address::ZERO,
        DynSolValue::Function(pointer) => *pointer = Default::default(),
        DynSolValue::Bytes(bytes) => bytes.clear(),
        DynSolValue::String(text) => text.clear(),
        DynSolValue::Array(items) => items.clear(),
        _ => children_mut(value).iter_mut().for_each(zero),
    }
}

pub(super) fn is_zero(value: &DynSolValue) -> bool {
    let mut zeroed = value.clone();
    zero(&mut zeroed);
    zeroed == *value
}

/// The number of items, bytes or characters of a value whose length can change.
pub(super) fn length(value: &DynSolValue) -> Option<usize> {
    match value {
        DynSolValue::Bytes(bytes) => Some(bytes.len()),
        DynSolValue::String(text) => Some(text.chars().count()),
        DynSolValue::Array(items) => Some(items.len()),
        _ => None,
    }
}

/// Removes the items, bytes or characters at the indices for which `deleted` is true.
pub(super) fn remove(value: &mut DynSolValue, deleted: impl Fn(usize) -> bool) {
    let mut indices = 0..;
    let mut keep = || !indices.next().is_some_and(&deleted);
    match value {
        DynSolValue::Bytes(bytes) => bytes.retain(|_| keep()),
        DynSolValue::String(text) => text.retain(|_| keep()),
        DynSolValue::Array(items) => items.retain(|_| keep()),
        _ => {}
    }
}
