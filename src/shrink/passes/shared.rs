//! Lowers a value in all the places that must hold it, such as the arguments that a call repeats
//! from an earlier one. Lowering it in one place alone would lose the failure.

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, U256};
use itertools::{Itertools, chain};

use super::structure::{self, Subtrees};
use super::{PassCursor, numbers};
use crate::sequence::Step;
use crate::shrink::tree::{self, TreePath};
use crate::shrink::{Abort, Number, NumberField, ShrinkContext};

/// Every subset is tried of a group with at most this many members.
const SMALL_GROUP: usize = 6;
/// The most subsets of each kind that are tried of a larger group.
const MAX_SUBSETS: usize = 32;

/// What the members of a group have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Shared {
    /// Arrays, `bytes` and strings of this length, and numbers that equal it.
    Length(usize),
    /// Arrays, `bytes`, strings or booleans with this ABI encoding, whatever their types.
    Encoding(Vec<u8>),
    /// The calldata of calls that have no arguments to decode.
    Calldata(Vec<u8>),
    /// Numbers of any width and sign, addresses and senders.
    Magnitude(U256),
}

#[derive(Clone)]
enum Member {
    Number(Number),
    Sender(usize),
    Node(usize, TreePath, DynSolValue),
}

impl Member {
    fn step(&self) -> usize {
        match self {
            Self::Number(Number { step, .. }) | Self::Sender(step) | Self::Node(step, ..) => *step,
        }
    }

    fn path(&self) -> Option<&TreePath> {
        match self {
            Self::Number(Number { field: NumberField::Argument(path), .. })
            | Self::Node(_, path, _) => Some(path),
            _ => None,
        }
    }

    fn number(&self) -> Option<Number> {
        if let Self::Number(number) = self { Some(number.clone()) } else { None }
    }

    fn is_array(&self) -> bool {
        matches!(self, Self::Node(_, _, DynSolValue::Array(_)))
    }
}

/// Simplifies equal arrays, `bytes`, strings and booleans as one, and deletes the same indices from
/// the outermost arrays of one length in several calls.
pub fn whole_groups(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let mut groups = groups(cx);
    groups.retain(|(shared, _)| !matches!(shared, Shared::Magnitude(_)));
    let Some(at) = cursor.next_index(groups.len()) else { return Ok(false) };
    let (shared, mut members) = groups.swap_remove(at);
    if let Shared::Length(_) = shared {
        let depths = members.iter().filter(|it| it.is_array()).map(|it| (it.step(), it.path()));
        let depths =
            depths.map(|(step, path)| (step, path.map(Vec::len))).into_grouping_map().min();
        members.retain(|it| it.is_array() && depths[&it.step()] == it.path().map(Vec::len));
        if depths.len() < 2 {
            return Ok(true);
        }
    }
    lower(cx, &shared, &members, true).map(|()| true)
}

/// Lowers each group, and then its subsets. Values are often equal by chance, above all once they
/// are small, and then only some of them can go lower.
pub fn subsets(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let groups = groups(cx);
    let items = |at: usize| subsets_of(cx.best(), &groups[at].1);
    let Some((at, subset)) = cursor.next_item(groups.len(), items, |_| true) else {
        return Ok(false);
    };
    let (shared, members) = &groups[at];
    let subset = subset.into_iter().map(|index| members[index].clone()).collect_vec();
    lower(cx, shared, &subset, false).map(|()| true)
}

/// Each value of the best sequence that is not the lowest and stands in several places.
fn groups(cx: &ShrinkContext) -> Vec<(Shared, Vec<Member>)> {
    let magnitude = |address: Address| Shared::Magnitude(address.into_word().into());
    let mut all = Vec::new();
    for (index, step) in cx.best().iter().enumerate() {
        if let Some(call) = step.call().filter(|call| cx.senders.first() != Some(&call.sender)) {
            all.push((magnitude(call.sender), Member::Sender(index)));
        }
        for (path, value) in tree::nodes(cx.catalog, step) {
            let length = tree::length(&value);
            let content = match &value {
                _ if tree::is_zero(&value) => continue,
                DynSolValue::Address(address) => magnitude(*address),
                DynSolValue::Bytes(bytes) if path.is_empty() => Shared::Calldata(bytes.clone()),
                DynSolValue::Bool(_) => Shared::Encoding(value.abi_encode()),
                _ if length.is_some() => Shared::Encoding(value.abi_encode()),
                _ => continue,
            };
            let member = Member::Node(index, path, value);
            all.extend(length.map(|length| (Shared::Length(length), member.clone())));
            all.push((content, member));
        }
        for number in Number::of_step(cx.catalog, cx.best(), index) {
            let (shared, member) = (number.magnitude, Member::Number(number));
            if let Ok(length @ 1..) = shared.try_into().map(|it: u16| it.into())
                && member.path().is_some()
            {
                all.push((Shared::Length(length), member.clone()));
            }
            all.extend((!shared.is_zero()).then_some((Shared::Magnitude(shared), member)));
        }
    }
    // Highest first within a kind, so that a lowered group takes no group's turn that is yet to come.
    all.sort_by(|(a, _), (b, _)| b.cmp(a));
    let groups = all.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1);
    let groups = groups.map(|it| (it[0].0.clone(), it.iter().map(|it| it.1.clone()).collect_vec()));
    let (lengths, others): (Vec<_>, Vec<_>) =
        groups.partition(|it| matches!(it.0, Shared::Length(_)));
    let has_collection = |members: &[Member]| members.iter().any(|it| it.number().is_none());
    lengths.into_iter().filter(|(_, members)| has_collection(members)).chain(others).collect()
}

/// The sets of two or more `members` to lower together, as indices, larger ones first.
fn subsets_of(steps: &[Step], members: &[Member]) -> Vec<Vec<usize>> {
    let indices = 0..members.len();
    if members.len() <= SMALL_GROUP {
        return (2..=members.len()).rev().flat_map(|it| indices.clone().combinations(it)).collect();
    }
    let indices = indices.collect_vec();
    let by_step = indices.chunk_by(|&a, &b| members[a].step() == members[b].step()).collect_vec();
    // Calls that repeat arguments mostly keep their order, and calls of one function their places.
    let by_rank = (0..MAX_SUBSETS)
        .map(|rank| by_step.iter().filter_map(|it| it.get(rank).copied()).collect_vec());
    let function = |at: usize| steps[members[at].step()].call().map(|call| call.function);
    let place = |at: usize| (function(at), members[at].path());
    let by_place = indices.iter().map(|&at| place(at)).unique().take(MAX_SUBSETS);
    let by_place =
        by_place.map(|it| indices.iter().copied().filter(|&at| place(at) == it).collect());
    let one_per_step = by_step.iter().map(|it| it.iter().copied()).multi_cartesian_product();
    let pairs =
        (1..indices.len()).flat_map(|gap| (gap..indices.len()).map(move |at| vec![at - gap, at]));
    let pairs = pairs.filter(|pair| members[pair[0]].step() != members[pair[1]].step());
    let (one_per_step, pairs) = (one_per_step.take(MAX_SUBSETS), pairs.take(MAX_SUBSETS));
    let all = chain!([indices.clone()], by_rank, by_place, one_per_step, pairs);
    all.filter(|subset| subset.len() > 1).unique().collect()
}

/// Lowers `members` as one. Unless it is to be `thorough`, it gives up on a long value early.
fn lower(
    cx: &mut ShrinkContext,
    shared: &Shared,
    members: &[Member],
    thorough: bool,
) -> Result<(), Abort> {
    let numbers = members.iter().filter_map(Member::number).collect_vec();
    if let Shared::Magnitude(magnitude) = shared {
        if numbers.len() == members.len() {
            return numbers::lower_together(cx, &numbers);
        }
        return lower_address(cx, Address::from_word((*magnitude).into()), members);
    }
    let nodes = members.iter().filter_map(|member| match member {
        Member::Node(step, path, value) => Some((*step, path.clone(), value)),
        _ => None,
    });
    // Edits of a string keep it text, so the string leads if `bytes` equal it.
    let Some((.., value)) = nodes.clone().min_by_key(|it| it.2.as_str().is_none()) else {
        return Ok(());
    };
    let places = nodes.map(|(step, path, _)| (step, path)).collect();
    let mut subtrees = match shared {
        Shared::Length(_) => Subtrees::of_one_length(cx, places, value.clone(), numbers),
        _ => Subtrees::equal(cx, places, value.clone()),
    };
    if thorough || subtrees.is_worth_editing()? { subtrees.simplify() } else { Ok(()) }
}

fn lower_address(cx: &mut ShrinkContext, old: Address, members: &[Member]) -> Result<(), Abort> {
    let (catalog, senders) = (cx.catalog, cx.senders.clone());
    let has_sender = members.iter().any(|member| matches!(member, Member::Sender(_)));
    for new in structure::lower_addresses(cx, old) {
        let replace = |steps: &mut Vec<Step>| {
            for member in members {
                match member {
                    Member::Number(number) => number.write(catalog, steps, new.into_word().into()),
                    Member::Sender(step) => steps[*step].edit_call(|call| call.sender = new),
                    Member::Node(step, path, _) => {
                        tree::edit(catalog, &mut steps[*step], path, |it| *it = new.into());
                    }
                }
            }
        };
        if (!has_sender || senders.contains(&new)) && cx.attempt_edit(replace)? {
            break;
        }
    }
    Ok(())
}
