//! The static dictionary: source literals, `PUSH` operands and values of the state after set-up.

use std::collections::BTreeSet;

use alloy_primitives::{Address, Bytes, Function, U256, keccak256};
use itertools::Itertools;

use crate::bytecode::{Instruction, instructions, op};
use crate::chain::{CHEATCODE_ADDRESS, CONSOLE_ADDRESS, CellKind, Switches};
use crate::harness::Harness;
use crate::secrets;

const FORK_ADDRESSES: u8 = 16;

/// The part of the dictionary that never changes, shared by all workers. The lists of words are
/// ascending, so the words that fit a given width form a prefix.
#[derive(Clone, Debug, Default)]
pub struct Constants {
    /// Literals of the sources; negative ones by their magnitude.
    pub literals: Vec<U256>,
    /// `PUSH` operands in the deployed code, including immutables.
    pub operands: Vec<U256>,
    /// Values in storage after set-up.
    pub stored: Vec<U256>,
    /// If there are profit tests: what each contract holds of each asset after set-up, which is the
    /// most that can be borrowed or taken from it.
    pub reserves: Vec<U256>,
    /// String and hex literals.
    pub strings: Vec<Bytes>,
    /// The contracts of the set-up.
    pub contracts: Vec<Address>,
    /// The deployed functions that an argument of function type may name.
    pub functions: Vec<Function>,
    /// Other accounts that the set-up or the code mentions.
    pub accounts: Vec<Address>,
    /// On a fork, a fixed set that replaces random addresses, since each new address costs RPC
    /// requests. Empty without a fork.
    pub fork_addresses: Vec<Address>,
    /// The deployed libraries, if the dialect never draws their addresses.
    pub hidden_libraries: Vec<Address>,
}

impl Constants {
    pub fn gather(harness: &Harness) -> Self {
        let mut chain = harness.image.start(Default::default());
        let (mut operands, mut stored) = (Vec::new(), Vec::new());
        let (mut contracts, mut accounts) = (BTreeSet::new(), BTreeSet::new());
        for (location, value) in harness.image.state().cells() {
            match location.kind {
                CellKind::Code => {
                    operands.extend(operands_of(&chain.code(location.address)));
                    contracts.insert(location.address);
                }
                CellKind::Balance => drop(accounts.insert(location.address)),
                _ => stored.push(*value),
            }
        }
        for words in [&mut operands, &mut stored] {
            words.retain(|word| !secrets::taints(word) && Switches::at(word).is_none());
        }
        let project = &harness.build.project;
        // A library holds no funds or roles, so its address is of no use as an argument.
        let libraries = harness.deployed.iter().filter(|it| project.artifacts[it.1].is_library);
        let mut libraries = libraries.map(|it| it.0).collect_vec();
        contracts.retain(|address| !libraries.contains(address));
        if !harness.settings.rules().hides_library_addresses {
            libraries.clear();
        }
        let usable = Self { hidden_libraries: libraries, ..Self::default() };
        let literals = project.sources.iter().flat_map(|source| &source.numbers);
        let literals = literals.filter(|it| Switches::at(it).is_none());
        let literals = literals.map(|&number| number.min(number.wrapping_neg()));
        accounts.extend(operands.iter().chain(&stored).filter_map(as_address));
        contracts.retain(|address| usable.is_usable(*address));
        accounts.retain(|address| usable.is_usable(*address) && !contracts.contains(address));
        let strings = project.sources.iter().flat_map(|source| source.strings.iter().cloned());
        let forked = if chain.is_forked() { FORK_ADDRESSES } else { 0 };
        Self {
            literals: literals.sorted().dedup().collect(),
            operands: operands.into_iter().sorted().dedup().collect(),
            stored: stored.into_iter().sorted().dedup().collect(),
            reserves: harness.holdings.iter().flat_map(|it| &it.reserves).copied().collect(),
            strings: strings.sorted().dedup().collect(),
            contracts: contracts.into_iter().collect(),
            functions: harness.function_pointers(),
            accounts: accounts.into_iter().collect(),
            fork_addresses: (0..forked).map(|it| Address::from_word(keccak256([it]))).collect(),
            ..usable
        }
    }

    /// Whether `address` may be an argument or a sender. With the address of the cheatcodes or of
    /// the console, a contract could do what no real caller can make it do.
    pub fn is_usable(&self, address: Address) -> bool {
        ![CHEATCODE_ADDRESS, CONSOLE_ADDRESS].contains(&address)
            && !self.hidden_libraries.contains(&address)
    }
}

/// `word` as an address, if its bit length is that of an address and too high for a likely amount.
pub fn as_address(word: &U256) -> Option<Address> {
    (145..=160).contains(&word.bit_len()).then(|| Address::from_word((*word).into()))
}

/// What `code` pushes, without its jump targets and its metadata.
fn operands_of(code: &[u8]) -> Vec<U256> {
    let metadata = code.last_chunk().map_or(0, |len| usize::from(u16::from_be_bytes(*len)) + 2);
    // solc's metadata is a short CBOR map.
    let body = match code.len().checked_sub(metadata) {
        Some(end) if metadata < 128 && code.get(end).is_some_and(|byte| byte >> 4 == 0xa) => end,
        _ => code.len(),
    };
    let is_target = |Instruction { pc, immediate, .. }: &Instruction<'_>, value: U256| {
        let lands =
            usize::try_from(value).is_ok_and(|target| code.get(target) == Some(&op::JUMPDEST));
        let jumps = matches!(code.get(pc + 1 + immediate.len()), Some(&(op::JUMP | op::JUMPI)));
        lands && (jumps || immediate.len() > 1)
    };
    instructions(&code[..body])
        .filter(|instruction| !instruction.immediate.is_empty())
        .map(|instruction| (instruction, U256::from_be_slice(instruction.immediate)))
        .filter_map(|(instruction, value)| (!is_target(&instruction, value)).then_some(value))
        .collect()
}

#[cfg(test)]
mod tests {
    use alloy_primitives::hex;

    use super::*;

    #[test]
    fn jump_targets_and_metadata_are_no_constants() {
        // PUSH2 0x1234, PUSH1 6, JUMP, JUMPDEST, PUSH1 7, then a map that holds a PUSH1 9.
        let code = hex!("611234 6006 56 5b 6007 a16009 0003");
        assert_eq!(operands_of(&code), [U256::from(0x1234), U256::from(7)]);
    }
}
