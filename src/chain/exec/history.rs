//! The contract that serves the hashes of the last 8,191 blocks (EIP-2935).
//!
//! forge fills its storage at each `roll`, which takes up to 8,191 writes. Here a slot is filled
//! only for the call that reads it, so moving the block number costs nothing.

use alloy_primitives::{Address, U256, address, hex};
use revm::handler::SYSTEM_ADDRESS;
use revm::interpreter::SharedMemory;
use revm::primitives::hardfork::SpecId;

use super::frame::Frame;
use super::machine::Machine;
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::FrameResult;
use crate::chain::state::{CellId, CellKind, Env};

const HISTORY_ADDRESS: Address = address!("0000F90827F1C53a10cb7A02335B175320002935");
const HISTORY_CODE: &[u8] = &hex!(
    "3373fffffffffffffffffffffffffffffffffffffffe14604657602036036042575f35600143038111604257"
    "611fff81430311604257611fff9006545f5260205ff35b5f5ffd5b5f35611fff60014303065500"
);
const WINDOW: u64 = 8191;

impl Machine {
    /// Deploys the contract, if the settings ask for it. A fork has its own.
    pub(super) fn add_history(&mut self) {
        if !self.settings.execution.block_history || !self.spec.is_enabled_in(SpecId::PRAGUE) {
            return;
        }
        let hash = self.codes.add(HISTORY_CODE);
        self.history_code = Some(self.codes.find(&hash));
        if self.settings.fork.is_none() {
            let account = self.store.account(HISTORY_ADDRESS);
            self.store.write_field(account, CellKind::Code, hash);
        }
    }

    /// Runs a frame of the contract's code.
    #[cold]
    pub(super) fn run_history(
        &mut self,
        call: &CallInputs,
        frame: Frame,
        memory: &mut SharedMemory,
    ) -> FrameResult {
        let number = <[u8; 32]>::try_from(&*memory.global_slice_range(call.input.clone())).ok();
        let number = number.and_then(|word| u64::try_from(U256::from_be_bytes(word)).ok());
        let filled = number.and_then(|number| self.fill_history(call, number));
        let exit = self.run_frame(frame, memory);
        if let Some((slot, old)) = filled {
            self.store.write(slot, old);
        }
        exit
    }

    /// Writes a block's hash to its slot, unless the test has stored one there itself. Returns the
    /// slot and the value that it had.
    fn fill_history(&mut self, call: &CallInputs, number: u64) -> Option<(CellId, U256)> {
        let age = self.store.read(Env::Number.cell()).checked_sub(U256::from(number))?;
        if self.store.address(call.target) != HISTORY_ADDRESS
            || call.caller == SYSTEM_ADDRESS
            || !(1..=WINDOW).contains(&age.saturating_to())
        {
            return None;
        }
        let key = U256::from(number % WINDOW);
        let slot = self.store.slot(call.target, CellKind::Storage, &key);
        let old = self.store.peek(slot);
        let is_stored = self.store.initial_value(call.target, key) != Some(old);
        let mut cx = self.cheat_context();
        let hash = if is_stored { cx.chosen_block_hash(number)? } else { cx.block_hash(number) };
        self.store.write(slot, hash.into());
        Some((slot, old))
    }
}
