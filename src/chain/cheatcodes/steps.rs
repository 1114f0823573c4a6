//! The cheatcodes that act around single instructions: storage hooks, arbitrary storage, safe
//! memory and state diffs.
//!
//! A frame that one of them concerns is _stepped_: the executor interprets it, and calls in here
//! around its instructions. Other frames run as if these cheatcodes did not exist, except that no
//! `STATICCALL` is cached while any of them is in force.

use std::sync::Arc;

use alloy_primitives::map::{AddressMap, B256Map};
use alloy_primitives::{Address, B256, U256};
use revm::bytecode::opcode as op;
use revm::interpreter::Interpreter;

use super::arbitrary_storage::ArbitraryStorage;
use super::context::RunningCheatcode;
use super::mappings::Preimage;
use super::safe_memory::SafeMemory;
use super::state_diffs::AccessKind;
use super::storage_hooks::{Callback, StorageHooks};
use super::{CheatContext, Cheats};
use crate::chain::state::CellKind;

/// The part of the cheatcode state that makes frames stepped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct StepRules {
    pub hooks: AddressMap<StorageHooks>,
    pub arbitrary: AddressMap<ArbitraryStorage>,
    pub safe_memory: SafeMemory,
}

/// How a slot was computed: the slot of the outermost mapping, and the keys from there inwards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct MappingPath {
    pub root: B256,
    pub keys: Vec<B256>,
}

/// The pairs of words that each account has hashed in stepped frames, by their hash.
#[derive(Default)]
pub(super) struct Hashes(pub AddressMap<B256Map<Preimage>>);

impl Hashes {
    pub fn path_to(&self, account: Address, slot: B256) -> Option<MappingPath> {
        let (preimages, mut keys, mut root) = (self.0.get(&account)?, Vec::new(), slot);
        while let Some(&[key, parent]) = preimages.get(&root) {
            keys.push(key);
            root = parent;
        }
        keys.reverse();
        (!keys.is_empty()).then_some(MappingPath { root, keys })
    }
}

/// What an instruction is about to consume or overwrite.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    opcode: u8,
    /// The top of the stack, and the word below it.
    operands: [U256; 2],
    /// The slot's value before `SSTORE`, or the account's balance before `SELFDESTRUCT`.
    old_value: U256,
}

impl Step {
    /// Whether `opcode` needs [`CheatContext::before_step`] and [`CheatContext::after_step`].
    #[inline]
    pub fn is_wanted(opcode: u8) -> bool {
        matches!(opcode, op::SLOAD | op::SSTORE | op::KECCAK256)
            || AccessKind::of_opcode(opcode).is_some()
    }
}

impl Cheats {
    pub(super) fn step_rules(&self) -> Option<&StepRules> {
        self.state().step_rules.as_deref()
    }

    pub(super) fn edit_step_rules(&mut self, change: impl FnOnce(&mut StepRules)) {
        let mut rules = self.step_rules().cloned().unwrap_or_default();
        change(&mut rules);
        self.per_tx.growth += rules.hooks.len() + rules.arbitrary.len();
        self.edit().step_rules = (rules != StepRules::default()).then(|| Arc::new(rules));
        self.update_recording();
    }

    /// Whether a frame at `depth` that uses the storage of `account` is stepped.
    pub(crate) fn steps_frame(&self, account: Address, depth: usize) -> bool {
        self.records_state_diff()
            || self.hooks_of(account).is_some()
            || self.step_rules().is_some_and(|rules| {
                rules.arbitrary.contains_key(&account) || rules.safe_memory.contains_key(&depth)
            })
    }
}

impl CheatContext<'_> {
    /// Runs before an instruction that [`Step::is_wanted`].
    pub(crate) fn before_step(self, opcode: u8, interpreter: &Interpreter) -> Step {
        let operands = [0, 1].map(|depth| interpreter.stack.peek(depth).unwrap_or_default());
        let (account, mut old_value) = (self.frame.account, U256::ZERO);
        match opcode {
            op::SLOAD => {
                let size = self.cheats.per_tx.calldata_size;
                let tx_calldata = &*interpreter.memory.global_slice_range(0..size);
                let call = RunningCheatcode { tx_calldata, ..RunningCheatcode::default() };
                CheatContext { call, ..self }.fill_arbitrary_slot(account, operands[0]);
            }
            op::SSTORE => {
                let cell = self.store.slot(account, CellKind::Storage, &operands[0]);
                old_value = self.store.peek(cell);
            }
            op::SELFDESTRUCT => old_value = self.store.read_field(account, CellKind::Balance),
            _ => {}
        }
        Step { opcode, operands, old_value }
    }

    /// Runs after such an instruction has succeeded. Returns the storage hook to call, if any.
    pub(crate) fn after_step(&mut self, step: Step, interpreter: &Interpreter) -> Option<Callback> {
        let Step { opcode, operands: [top, second], old_value } = step;
        let account = interpreter.input.target_address;
        let result = B256::from(interpreter.stack.peek(0).unwrap_or_default());
        match opcode {
            op::SLOAD => {
                self.record_storage_access(top.into(), result, None);
                return self.cheats.load_callback(account, top.into(), result);
            }
            op::SSTORE => {
                let [slot, old, new] = [top, old_value, second].map(B256::from);
                self.settle_arbitrary_slot(self.frame.account, top);
                self.record_storage_access(slot, old, Some(new));
                return self.cheats.store_callback(account, slot, [old, new]);
            }
            op::KECCAK256 if second == U256::from(64) && !self.cheats.per_tx.is_in_hook => {
                let preimage =
                    [0, 32].map(|at| interpreter.memory.get_word(top.to::<usize>() + at));
                let preimages =
                    self.cheats.per_tx.hashes.get_or_insert_default().0.entry(account).or_default();
                self.tx.add_effects(preimages.insert(result, preimage).is_none().into());
            }
            _ => {
                let kind = AccessKind::of_opcode(opcode)?;
                self.record_account_access(kind, Address::from_word(top.into()), old_value);
            }
        }
        None
    }
}
