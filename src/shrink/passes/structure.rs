//! Simplifies the shape of arguments: zeros, shorter collections and lower addresses.

use std::collections::VecDeque;
use std::ops::Range;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, U256};
use itertools::{Itertools, chain};

use super::PassCursor;
use crate::sequence::{Step, children_mut, replace_addresses};
use crate::shrink::tree::{self, TreePath};
use crate::shrink::{Abort, Descent, Number, ShrinkContext};

/// How many lower addresses to try for an argument.
const MAX_ADDRESSES: usize = 16;
/// The most bytes to lower one by one. More than that are probably a hash or a signature.
const MAX_LOWERED_BYTES: usize = 8;
const MAX_BYTE_MISSES: usize = 16;
/// Up to this length, all edits of a value take few candidates.
const SHORT: usize = 4;

/// Simplifies each subtree of each call's arguments, parents first.
pub fn simplify(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let nodes = |step| tree::nodes(cx.catalog, &cx.best()[step]);
    let next = cursor.next_item(cx.best().len(), nodes, |node| !tree::is_zero(&node.1));
    let Some((step, (path, value))) = next else { return Ok(false) };
    Subtrees::equal(cx, vec![(step, path)], value).simplify().map(|()| true)
}

/// Deletes the same indices from a call's arrays of equal length, which are often parallel arrays.
pub fn shorten_together(cx: &mut ShrinkContext, cursor: &mut PassCursor) -> Result<bool, Abort> {
    let groups = |step| {
        let mut nodes = tree::nodes(cx.catalog, &cx.best()[step]);
        nodes.retain(|(_, value)| tree::length(value).is_some_and(|length| length > 0));
        nodes.sort_by_key(|(_, value)| tree::length(value));
        let alike = nodes.chunk_by(|a, b| tree::length(&a.1) == tree::length(&b.1)).rev();
        // A string or an inner array may have the same length by chance.
        let subsets = alike.flat_map(|group| {
            let arrays = group.iter().filter(|(_, value)| value.as_array().is_some());
            let depth = arrays.clone().map(|(path, _)| path.len()).min();
            let outer = arrays.filter(|(path, _)| Some(path.len()) == depth);
            [outer.cloned().collect(), group.to_vec()]
        });
        subsets.dedup().collect()
    };
    let next = cursor.next_item(cx.best().len(), groups, |group: &Vec<_>| group.len() > 1);
    let Some((step, group)) = next else { return Ok(false) };
    let value = group[0].1.clone();
    let places = group.into_iter().map(|(path, _)| (step, path)).collect();
    Subtrees::of_one_length(cx, places, value, Vec::new()).simplify().map(|()| true)
}

/// The known addresses to try in place of `old`, lowest first.
pub(super) fn lower_addresses(cx: &ShrinkContext, old: Address) -> Vec<Address> {
    let known = cx.runner.subject.known_addresses();
    let known = chain!([Address::ZERO], cx.senders.iter().copied(), known);
    known.filter(|&new| new < old).sorted().dedup().take(MAX_ADDRESSES).collect()
}

/// Subtrees of the calls' arguments, to each of which every edit is applied.
pub(super) struct Subtrees<'s, 'a> {
    cx: &'s mut ShrinkContext<'a>,
    steps: Vec<Step>,
    /// The step and path of each subtree, parents first.
    places: Vec<(usize, TreePath)>,
    /// What one of the subtrees holds now.
    value: DynSolValue,
    /// Whether all subtrees have the encoding of `value`. Otherwise they have only its length.
    are_equal: bool,
    /// Numbers that must equal that length.
    counts: Vec<Number>,
}

impl<'s, 'a> Subtrees<'s, 'a> {
    pub fn equal(
        cx: &'s mut ShrinkContext<'a>,
        places: Vec<(usize, TreePath)>,
        value: DynSolValue,
    ) -> Self {
        Self { steps: cx.best().to_vec(), cx, places, value, are_equal: true, counts: Vec::new() }
    }

    pub fn of_one_length(
        cx: &'s mut ShrinkContext<'a>,
        places: Vec<(usize, TreePath)>,
        value: DynSolValue,
        counts: Vec<Number>,
    ) -> Self {
        Self { are_equal: false, counts, ..Self::equal(cx, places, value) }
    }

    /// Tries every edit that keeps what the subtrees have in common.
    pub fn simplify(&mut self) -> Result<(), Abort> {
        if self.attempt(tree::zero)? {
            return Ok(());
        }
        if !self.are_equal {
            return self.shorten();
        }
        self.ask_subject()?;
        self.shorten()?;
        self.zero_items()?;
        self.lower_bytes()?;
        self.lower_address()
    }

    /// Whether the value is short, or one of a few edits succeeds. That saves trying every edit on
    /// a value that allows none, once for each set of places.
    pub fn is_worth_editing(&mut self) -> Result<bool, Abort> {
        let length = self.length();
        Ok(length <= SHORT
            || self.attempt(tree::zero)?
            || self.attempt(|value| tree::remove(value, |at| at == 0))?
            || self.attempt(|value| tree::remove(value, |at| at == length - 1))?
            || self.attempt(|value| zero_run(value, 0..length))?)
    }

    fn attempt(&mut self, change: impl Fn(&mut DynSolValue)) -> Result<bool, Abort> {
        let (catalog, mut candidate) = (self.cx.catalog, self.steps.clone());
        let mut changed = self.value.clone();
        change(&mut changed);
        let length = U256::from(tree::length(&changed).unwrap_or(0));
        self.counts.iter().for_each(|count| count.write(catalog, &mut candidate, length));
        // Edit children before parents, since deleting an item changes the paths of later items.
        for (step, path) in self.places.iter().rev() {
            tree::edit(catalog, &mut candidate[*step], path, |value| match self.are_equal {
                true => value.clone_from(&changed),
                false => change(value),
            });
        }
        let accepted = candidate != self.steps && self.cx.attempt(&candidate)?;
        if accepted {
            (self.steps, self.value) = (candidate, changed);
        }
        Ok(accepted)
    }

    fn ask_subject(&mut self) -> Result<(), Abort> {
        let (step, path) = &self.places[0];
        let call = self.steps[*step].call().filter(|_| !path.is_empty());
        let Some(function) = call.map(|call| &self.cx.catalog[call.function]) else {
            return Ok(());
        };
        let Some(kind) = self.value.as_type() else { return Ok(()) };
        for proposal in self.cx.runner.subject.simpler_values(function, &self.value) {
            if kind.matches(&proposal) && self.attempt(|value| value.clone_from(&proposal))? {
                break;
            }
        }
        Ok(())
    }

    /// How many rejected edits in a row end the work on this value. Bytes may be a hash or a
    /// signature, which no edit keeps valid, while each item of an array is worth a try.
    fn max_misses(&self) -> usize {
        if self.value.as_array().is_some() { usize::MAX } else { MAX_BYTE_MISSES }
    }

    fn length(&self) -> usize {
        tree::length(&self.value).unwrap_or(0)
    }

    /// Deletes ever shorter runs of items, from the end.
    fn shorten(&mut self) -> Result<(), Abort> {
        let mut size = self.length();
        while size > 1 {
            size = size.div_ceil(2);
            let (mut end, mut misses) = (self.length(), 0);
            while end > 0 {
                let start = end.saturating_sub(size);
                let remove = |value: &mut _| tree::remove(value, |at| (start..end).contains(&at));
                misses = if self.attempt(remove)? { 0 } else { misses + 1 };
                end = if misses == self.max_misses() { start.min(size) } else { start };
            }
            // With all items zero, every run of one length gives the same candidate: a cache hit.
            self.attempt(|value| zero_run(value, 0..usize::MAX))?;
        }
        Ok(())
    }

    /// Zeroes all items, or else each half, and so on.
    fn zero_items(&mut self) -> Result<(), Abort> {
        let length = self.value.as_fixed_bytes().map_or(self.length(), |(_, size)| size);
        let (mut runs, mut misses) = (VecDeque::from([(0, length)]), 0);
        while let Some((start, end)) = runs.pop_front().filter(|_| misses < self.max_misses()) {
            let mut zeroed = self.value.clone();
            zero_run(&mut zeroed, start..end);
            if zeroed == self.value {
                continue;
            }
            if self.attempt(|value| value.clone_from(&zeroed))? {
                misses = 0;
                continue;
            }
            misses += 1;
            if end - start > 1 {
                runs.extend([(start, start.midpoint(end)), (start.midpoint(end), end)]);
            }
        }
        Ok(())
    }

    fn lower_bytes(&mut self) -> Result<(), Abort> {
        let bytes = self.value.as_packed_seq().unwrap_or_default().iter().copied();
        let places: Vec<_> = bytes.enumerate().filter(|&(_, byte)| byte != 0).collect();
        if places.len() > MAX_LOWERED_BYTES {
            return Ok(());
        }
        for (at, byte) in places {
            let lower = |byte: U256| self.attempt(|value| set_byte(value, at, byte.to()));
            Descent::new(U256::from(byte), lower).bisect()?;
        }
        Ok(())
    }

    /// Tries lower known addresses: first wherever the old address is an argument, then only here.
    fn lower_address(&mut self) -> Result<(), Abort> {
        let Some(old) = self.value.as_address() else { return Ok(()) };
        for new in lower_addresses(self.cx, old) {
            let rename = |address| if address == old { new } else { address };
            let mut everywhere = self.steps.clone();
            for step in &mut everywhere {
                tree::edit(self.cx.catalog, step, &[], |it| replace_addresses(it, &rename));
            }
            if self.cx.attempt(&everywhere)? || self.attempt(|value| *value = new.into())? {
                break;
            }
        }
        Ok(())
    }
}

fn zero_run(value: &mut DynSolValue, run: Range<usize>) {
    let clear = |bytes: &mut [u8]| {
        bytes.iter_mut().take(run.end).skip(run.start).for_each(|byte| *byte = 0);
    };
    match value {
        DynSolValue::Bytes(bytes) => clear(bytes),
        DynSolValue::FixedBytes(word, _) => clear(word.as_mut_slice()),
        DynSolValue::String(text) => {
            let characters = text.chars().enumerate();
            *text = characters.map(|(at, it)| if run.contains(&at) { '\0' } else { it }).collect();
        }
        _ => children_mut(value).iter_mut().take(run.end).skip(run.start).for_each(tree::zero),
    }
}

/// Sets one byte, unless that would make a string invalid UTF-8.
fn set_byte(value: &mut DynSolValue, at: usize, byte: u8) {
    let mut bytes = value.as_packed_seq().unwrap_or_default().to_vec();
    let Some(place) = bytes.get_mut(at) else { return };
    *place = byte;
    match value {
        DynSolValue::String(text) if let Ok(new) = str::from_utf8(&bytes) => new.clone_into(text),
        DynSolValue::Bytes(old) => *old = bytes,
        _ => {}
    }
}
