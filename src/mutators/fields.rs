//! Addresses a function's arguments by field: a value that is neither array nor struct, counted once
//! however many items the arrays around it have.

use alloy_dyn_abi::{DynSolType, DynSolValue};

use crate::sequence::children_mut;

/// A field of a function's parameters.
pub(super) struct Field<'a> {
    pub kind: &'a DynSolType,
    /// Some array is around the field.
    pub is_repeated: bool,
}

/// The fields of `types`, in the order of their declaration.
pub(super) fn fields(types: &[DynSolType]) -> Vec<Field<'_>> {
    fn collect<'a>(kind: &'a DynSolType, is_repeated: bool, all: &mut Vec<Field<'a>>) {
        match kind {
            DynSolType::Array(item) | DynSolType::FixedArray(item, _) => collect(item, true, all),
            _ if let Some(members) = members(kind) => {
                members.iter().for_each(|it| collect(it, is_repeated, all));
            }
            _ => all.push(Field { kind, is_repeated }),
        }
    }
    let mut all = Vec::new();
    types.iter().for_each(|kind| collect(kind, false, &mut all));
    all
}

fn members(kind: &DynSolType) -> Option<&[DynSolType]> {
    kind.as_tuple().or(kind.as_custom_struct().map(|it| it.2))
}

/// For each field of `types`, its values among `values`.
pub(super) fn by_field<'a>(
    types: &[DynSolType],
    values: &'a mut [DynSolValue],
) -> Vec<Vec<&'a mut DynSolValue>> {
    fn collect<'a>(
        kind: &DynSolType,
        value: &'a mut DynSolValue,
        slots: &mut [Vec<&'a mut DynSolValue>],
    ) {
        match kind {
            DynSolType::Array(item) | DynSolType::FixedArray(item, _) => {
                children_mut(value).iter_mut().for_each(|it| collect(item, it, slots));
            }
            _ if let Some(members) = members(kind) => {
                collect_all(members, children_mut(value), slots)
            }
            _ => slots[0].push(value),
        }
    }
    fn collect_all<'a>(
        types: &[DynSolType],
        values: &'a mut [DynSolValue],
        slots: &mut [Vec<&'a mut DynSolValue>],
    ) {
        let mut first = 0;
        for (kind, value) in types.iter().zip(values) {
            collect(kind, value, &mut slots[first..]);
            first += fields(std::slice::from_ref(kind)).len();
        }
    }
    let mut slots = Vec::from_iter(fields(types).iter().map(|_| Vec::new()));
    collect_all(types, values, &mut slots);
    slots
}
