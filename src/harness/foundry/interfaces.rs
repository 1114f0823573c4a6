//! Finds an ABI for code that the project did not compile, such as a pool from `deployCode`.

use std::cmp::Reverse;

use alloy_primitives::map::HashSet;
use alloy_primitives::{Selector, U256};
use itertools::Itertools;

use crate::bytecode::{instructions, op};
use crate::harness::Build;
use crate::sequence::Entry;

/// The compiled interfaces of which `code` mentions every selector, the largest first.
pub(super) fn implemented_by(build: &Build, code: &[u8]) -> Vec<usize> {
    // The code that a factory deploys lies behind an `INVALID`, and its own dispatcher before any.
    let own = instructions(code).take_while(|it| it.opcode != op::INVALID);
    let operands = own.map(|it| U256::from_be_slice(it.immediate));
    let pushed: HashSet<Selector> =
        operands.filter_map(|it| u32::try_from(it).ok()).map(Selector::from).collect();
    let selectors = |artifact| {
        build.catalog.of_artifact(artifact).filter_map(|(_, function)| match function.entry {
            Entry::Selector(selector) => Some(selector),
            Entry::Receive | Entry::Fallback => None,
        })
    };
    let interfaces = build.project.artifacts.iter().positions(|it| it.init.bytes.is_empty());
    let fitting = interfaces.filter(|&it| selectors(it).all(|it| pushed.contains(&it)));
    let sized = fitting.map(|it| (Reverse(selectors(it).count()), it));
    sized.filter(|it| it.0.0 > 0).sorted().map(|it| it.1).collect()
}
