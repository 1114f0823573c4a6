//! Simplifies the shape of arguments: zeros, shorter collections and lower addresses.

use std::collections::VecDeque;
use std::ops::Range;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::{Address, U256};
use itertools::{Itertools, chain};

use super::Cursor;
use crate::sequence::{Step, children_mut, replace_addresses};
use crate::shrink::minimize::Descent;
use crate::shrink::runner::Stop;
use crate::shrink::search::Search;
use crate::shrink::tree::{self, Path};

/// How many lower addresses to try for an argument.
const MAX_ADDRESSES: usize = 16;
/// The most bytes to lower one by one. More than that are probably a hash or a signature.
const MAX_LOWERED_BYTES: usize = 8;
const MAX_BYTE_MISSES: usize = 16;

/// Simplifies each subtree of each call's arguments, parents first.
pub(in crate::shrink) fn simplify(search: &mut Search, cursor: &mut Cursor) -> Result<bool, Stop> {
    let nodes = |step| tree::nodes(search.catalog, &search.best()[step]);
    let next = cursor.next_item(search.best().len(), nodes, |node| !tree::is_zero(&node.1));
    let Some((step, (path, value))) = next else { return Ok(false) };
    let mut node = Node { steps: search.best().to_vec(), step, paths: vec![path], value, search };
    if !node.attempt(tree::zero)? {
        node.ask_subject()?;
        node.shorten()?;
        node.zero_items()?;
        node.lower_bytes()?;
        node.lower_address()?;
    }
    Ok(true)
}

/// Deletes the same items from a call's arrays of equal length, which often run in parallel.
pub(in crate::shrink) fn shorten_together(
    search: &mut Search,
    cursor: &mut Cursor,
) -> Result<bool, Stop> {
    let groups = |step| {
        let mut nodes = tree::nodes(search.catalog, &search.best()[step]);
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
    let next = cursor.next_item(search.best().len(), groups, |group: &Vec<_>| group.len() > 1);
    let Some((step, group)) = next else { return Ok(false) };
    let value = group[0].1.clone();
    // Children first, since deleting items moves those after them.
    let paths = group.into_iter().rev().map(|(path, _)| path).collect();
    let mut node = Node { steps: search.best().to_vec(), step, paths, value, search };
    if !node.attempt(tree::zero)? {
        node.shorten()?;
    }
    Ok(true)
}

/// Subtrees of one call that are edited alike.
struct Node<'s, 'a> {
    search: &'s mut Search<'a>,
    steps: Vec<Step>,
    step: usize,
    paths: Vec<Path>,
    /// What one of the subtrees holds now.
    value: DynSolValue,
}

impl Node<'_, '_> {
    fn attempt(&mut self, change: impl Fn(&mut DynSolValue)) -> Result<bool, Stop> {
        let mut candidate = self.steps.clone();
        for path in &self.paths {
            tree::edit(self.search.catalog, &mut candidate[self.step], path, &change);
        }
        let accepted = candidate != self.steps && self.search.attempt(&candidate)?;
        if accepted {
            self.steps = candidate;
            change(&mut self.value);
        }
        Ok(accepted)
    }

    fn ask_subject(&mut self) -> Result<(), Stop> {
        let is_argument = !self.paths[0].is_empty();
        let call = self.steps[self.step].call().filter(|_| is_argument);
        let Some(function) = call.map(|call| &self.search.catalog[call.function]) else {
            return Ok(());
        };
        let Some(kind) = self.value.as_type() else { return Ok(()) };
        for proposal in self.search.runner.subject.simpler_values(function, &self.value) {
            if kind.matches(&proposal) && self.attempt(|value| value.clone_from(&proposal))? {
                break;
            }
        }
        Ok(())
    }

    /// How many misses in a row to put up with. Bytes may be a hash or a signature, which no edit
    /// survives; an array's items are worth a try each.
    fn patience(&self) -> usize {
        if self.value.as_array().is_some() { usize::MAX } else { MAX_BYTE_MISSES }
    }

    fn length(&self) -> usize {
        tree::length(&self.value).unwrap_or(0)
    }

    fn remove(&mut self, run: Range<usize>) -> Result<bool, Stop> {
        self.attempt(|value| tree::remove(value, |at| run.contains(&at)))
    }

    /// Deletes ever shorter runs of items, from the end.
    fn shorten(&mut self) -> Result<(), Stop> {
        let mut size = self.length();
        while size > 1 {
            size = size.div_ceil(2);
            let (mut end, mut misses) = (self.length(), 0);
            while end > 0 {
                let start = end.saturating_sub(size);
                misses = if self.remove(start..end)? { 0 } else { misses + 1 };
                end = if misses == self.patience() { start.min(size) } else { start };
            }
            // Once the items are alike, deleting any run of a size is the same candidate.
            self.attempt(|value| zero_run(value, 0..usize::MAX))?;
        }
        Ok(())
    }

    /// Zeroes all items, or else each half, and so on.
    fn zero_items(&mut self) -> Result<(), Stop> {
        let length = self.value.as_fixed_bytes().map_or(self.length(), |(_, size)| size);
        let (mut runs, mut misses) = (VecDeque::from([(0, length)]), 0);
        while let Some((start, end)) = runs.pop_front().filter(|_| misses < self.patience()) {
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

    fn lower_bytes(&mut self) -> Result<(), Stop> {
        let bytes = self.value.as_packed_seq().unwrap_or_default().iter().copied();
        let places: Vec<_> = bytes.enumerate().filter(|&(_, byte)| byte != 0).collect();
        if places.len() > MAX_LOWERED_BYTES {
            return Ok(());
        }
        for (at, byte) in places {
            let lower = |byte: U256| self.attempt(|value| set_byte(value, at, byte.to()));
            Descent::new(U256::from(byte), lower).settle()?;
        }
        Ok(())
    }

    /// Tries lower known addresses, in every argument that has the same address and then only here.
    fn lower_address(&mut self) -> Result<(), Stop> {
        let Some(old) = self.value.as_address() else { return Ok(()) };
        let known = self.search.runner.subject.known_addresses();
        let known = chain!([Address::ZERO], self.search.senders.iter().copied(), known);
        for new in known.filter(|&new| new < old).sorted().dedup().take(MAX_ADDRESSES) {
            let rename = |address| if address == old { new } else { address };
            let mut everywhere = self.steps.clone();
            for step in &mut everywhere {
                tree::edit(self.search.catalog, step, &[], |it| replace_addresses(it, &rename));
            }
            if self.search.attempt(&everywhere)? || self.attempt(|value| *value = new.into())? {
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

/// Sets one byte, unless that would spoil a string's encoding.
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
