//! The account operations that opcodes and cheatcodes share.

use alloy_primitives::{Address, U256};
use revm::interpreter::{InstructionExecResult, InstructionResult};
use revm::precompile::Precompile;

use super::store::{AccountId, CellId, CellKind, CellStore};

// The bits of an `AccountStatus` cell.
pub(crate) const CREATED: usize = 0;
pub(crate) const DESTROYED: usize = 1;
/// A cheatcode set the account's balance or nonce in a frame that has not reverted.
pub(crate) const CHEATED: usize = 2;
/// The account was created before the present isolated call, and so in another transaction.
pub(crate) const CREATED_EARLIER: usize = 3;

/// An account whose calls Rust code answers.
#[derive(Clone, Copy)]
pub(crate) enum Builtin {
    Precompile(&'static Precompile),
    Cheatcodes,
    Console,
}

impl CellStore {
    /// Builtins must be added before any other account.
    pub fn add_builtin(&mut self, address: Address, builtin: Builtin) -> AccountId {
        let account = self.account(address);
        debug_assert_eq!(account.0 as usize, self.builtins.len());
        self.builtins.push(Some(builtin));
        account
    }

    #[inline]
    pub fn builtin(&self, account: AccountId) -> Option<Builtin> {
        self.builtins.get(account.0 as usize).copied().flatten()
    }

    /// [`Self::field`] of the account that `address` now resolves to.
    pub fn field_at(&mut self, address: Address, kind: CellKind) -> CellId {
        let account = self.account(address);
        self.field(account, kind)
    }

    /// Reads an account's `Balance`, `Nonce`, `Code` or `AccountStatus`.
    #[inline]
    pub fn read_field(&mut self, account: AccountId, kind: CellKind) -> U256 {
        self.read(self.field(account, kind))
    }

    #[inline]
    pub fn write_field(&mut self, account: AccountId, kind: CellKind, value: U256) {
        self.write(self.field(account, kind), value);
    }

    /// Makes an account warm (EIP-2929), which its `Code` cell tracks. Returns whether it was cold.
    #[inline]
    pub fn warm(&mut self, account: AccountId) -> bool {
        self.touch(self.field(account, CellKind::Code))
    }

    /// Whether an account has no code, no nonce and no balance (EIP-161).
    pub fn is_empty(&mut self, account: AccountId) -> bool {
        [CellKind::Code, CellKind::Nonce, CellKind::Balance]
            .into_iter()
            .all(|kind| self.read_field(account, kind).is_zero())
    }

    /// Sets one bit of an account's status, until the transaction ends.
    pub fn set_status(&mut self, account: AccountId, bit: usize) {
        let status = self.read_field(account, CellKind::AccountStatus) | (U256::ONE << bit);
        self.write_transient(self.field(account, CellKind::AccountStatus), status);
    }

    /// Moves wei. After a failure the caller must revert to its checkpoint.
    pub fn transfer(&mut self, from: AccountId, to: AccountId, wei: U256) -> InstructionExecResult {
        let left = self.read_field(from, CellKind::Balance).checked_sub(wei);
        self.write_field(from, CellKind::Balance, left.ok_or(InstructionResult::OutOfFunds)?);
        let sum = self.read_field(to, CellKind::Balance).checked_add(wei);
        self.write_field(to, CellKind::Balance, sum.ok_or(InstructionResult::OverflowPayment)?);
        Ok(())
    }

    /// Deletes an account at the end of a transaction, if `SELFDESTRUCT` marked it (EIP-6780).
    pub fn apply_selfdestruct(&mut self, address: Address) {
        let account = self.account(address);
        if self.read_field(account, CellKind::AccountStatus).bit(DESTROYED) {
            let fields = CellKind::FIELDS.map(|kind| self.field(account, kind));
            for cell in self.slots(account).chain(fields).collect::<Vec<_>>() {
                self.write(cell, U256::ZERO);
            }
        }
    }
}
