//! `startStateDiffRecording`, which lists each access to an account or a slot in forge's form.

use alloy_primitives::{Address, B256, Bytes, U256};
use alloy_sol_types::sol;
use revm::bytecode::opcode as op;
use revm::interpreter::{CreateInputs, SharedMemory};

use super::carried::{Batches, Lifetime};
use super::steps::MappingPath;
use super::{CheatContext, CheatResult, CheatcodeTable, Stateful};
use crate::chain::inputs::{CallInputs, CallKind};
use crate::chain::outcome::FrameResult;
use crate::chain::state::{AccountId, CellKind, Env};

sol! {
    #[derive(Debug, PartialEq, Eq)]
    struct StorageAccess {
        address account;
        bytes32 slot;
        bool is_write;
        bytes32 previous_value;
        bytes32 new_value;
        bool reverted;
    }

    /// forge-std's `ChainInfo` is static, so its two fields encode alike without it.
    #[derive(Debug, Default, PartialEq, Eq)]
    struct AccountAccess {
        uint256 fork_id;
        uint256 chain_id;
        uint8 kind;
        address account;
        address accessor;
        bool initialized;
        uint256 old_balance;
        uint256 new_balance;
        bytes deployed_code;
        uint256 value;
        bytes data;
        bool reverted;
        StorageAccess[] storage_accesses;
        uint64 depth;
        uint64 old_nonce;
        uint64 new_nonce;
    }
}

/// forge-std's `AccountAccessKind`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AccessKind {
    Call,
    DelegateCall,
    CallCode,
    StaticCall,
    Create,
    SelfDestruct,
    /// A frame accesses storage again, after an access to another account.
    Resume,
    Balance,
    Extcodesize,
    Extcodehash,
    Extcodecopy,
}

impl AccessKind {
    /// The kind of an instruction that accesses an account without running its code.
    #[inline]
    pub fn of_opcode(opcode: u8) -> Option<Self> {
        Some(match opcode {
            op::SELFDESTRUCT => Self::SelfDestruct,
            op::BALANCE => Self::Balance,
            op::EXTCODESIZE => Self::Extcodesize,
            op::EXTCODEHASH => Self::Extcodehash,
            op::EXTCODECOPY => Self::Extcodecopy,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct StateDiffRecording {
    pub accesses: Batches<AccountAccess>,
    /// The account, slot and path of each write to a mapping.
    pub paths: Batches<(Address, B256, MappingPath)>,
    /// The frames that began during the recording and have not ended, as indices of the latest batch.
    open: Vec<usize>,
    /// The depth of the innermost running frame that began before the recording.
    outer_depth: usize,
    lifetime: Lifetime,
}

impl StateDiffRecording {
    /// The recording as the next transaction finds it.
    pub fn carry(mut self) -> Option<Self> {
        let lifetime = self.lifetime.carry()?;
        self.accesses.seal();
        self.paths.seal();
        Some(Self { lifetime, outer_depth: 0, ..self })
    }

    /// Roughly the bytes of the recording.
    pub fn size(&self) -> usize {
        let contents = self.accesses.iter().map(|access| {
            access.data.len()
                + access.deployed_code.len()
                + size_of_val(&access.storage_accesses[..])
        });
        self.accesses.size() + self.paths.size() + contents.sum::<usize>()
    }
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "startStateDiffRecording", |cx, ()| {
        restart(cx, Lifetime::Started);
        cx.cheats.edit().has_recorded_diffs = true;
        Ok(())
    });
    // Despite its name, this begins a new recording in forge.
    table.add(Stateful, "stopAndReturnStateDiff", |cx, ()| {
        let recording = cx.state_diff("stopAndReturnStateDiff")?;
        let accesses = Vec::from_iter(recording.iter().flat_map(|it| it.accesses.iter()).cloned());
        let mut lifetime = recording.map(|it| it.lifetime).unwrap_or_default();
        lifetime.read();
        restart(cx, lifetime);
        Ok(accesses)
    });
    table.add(Stateful, "getStorageAccesses", |cx, ()| {
        let accesses =
            cx.state_diff("getStorageAccesses")?.into_iter().flat_map(|it| it.accesses.iter());
        Ok(Vec::from_iter(accesses.flat_map(|it| &it.storage_accesses).cloned()))
    });
    super::diff_summary::declare(table);
    super::slot_names::declare(table);
}

fn restart(cx: &mut CheatContext<'_>, lifetime: Lifetime) {
    let outer_depth = cx.frame.depth;
    let recording = StateDiffRecording { outer_depth, lifetime, ..StateDiffRecording::default() };
    cx.cheats.per_tx.state_diff = Some(Box::new(recording));
    cx.cheats.update_recording();
}

impl CheatContext<'_> {
    /// The recording, for the cheatcode `reader`.
    pub(super) fn state_diff(&mut self, reader: &str) -> CheatResult<Option<&StateDiffRecording>> {
        if self.cheats.per_tx.state_diff.is_none() && self.cheats.state().has_recorded_diffs {
            return Err(self.ended_recording(reader, "startStateDiffRecording"));
        }
        Ok(self.cheats.per_tx.state_diff.as_deref())
    }

    /// An access by the running frame, with the balance and nonce of `account` as the old ones.
    fn new_access(&mut self, kind: AccessKind, account: AccountId) -> AccountAccess {
        let (old_balance, old_nonce) = self.balance_and_nonce(account);
        AccountAccess {
            fork_id: U256::from(self.active_fork().unwrap_or(0)),
            chain_id: self.store.read(Env::ChainId.cell()),
            kind: kind as u8,
            account: self.store.address(account),
            accessor: self.store.address(self.frame.account),
            initialized: !old_balance.is_zero() || self.has_code_or_nonce(account),
            old_balance,
            old_nonce,
            depth: self.frame.depth as u64,
            ..AccountAccess::default()
        }
    }

    fn balance_and_nonce(&mut self, account: AccountId) -> (U256, u64) {
        let nonce = self.store.read_field(account, CellKind::Nonce).saturating_to();
        (self.store.read_field(account, CellKind::Balance), nonce)
    }

    /// The access itself lists the code as read. Doing that here could make the account warm.
    fn has_code_or_nonce(&self, account: AccountId) -> bool {
        let fields = [CellKind::Code, CellKind::Nonce].map(|kind| self.store.field(account, kind));
        fields.iter().any(|&cell| !self.store.peek(cell).is_zero())
    }

    fn push_access(&mut self, access: AccountAccess, opens_frame: bool) {
        let Some(recording) = &mut self.cheats.per_tx.state_diff else { return };
        self.tx.add_effects(4 + access.data.len() / 64);
        recording.open.extend(opens_frame.then_some(recording.accesses.latest.len()));
        recording.accesses.latest.push(access);
    }

    /// Records a call that is about to run.
    #[cold]
    pub(crate) fn record_call(&mut self, call: &CallInputs, memory: &SharedMemory) {
        let kind = match call.kind {
            CallKind::Call => AccessKind::Call,
            CallKind::CallCode => AccessKind::CallCode,
            CallKind::DelegateCall => AccessKind::DelegateCall,
            CallKind::StaticCall => AccessKind::StaticCall,
        };
        let access = AccountAccess {
            account: self.store.address(call.callee),
            accessor: call.caller,
            value: call.value,
            data: Bytes::copy_from_slice(&memory.global_slice_range(call.input.clone())),
            ..self.new_access(kind, call.target)
        };
        self.push_access(access, true);
    }

    /// Records a creation that is about to run at `address`.
    pub(super) fn record_creation(&mut self, inputs: &CreateInputs, address: Address) {
        let account = self.store.account(address);
        let access = AccountAccess {
            accessor: inputs.caller(),
            initialized: true,
            old_balance: U256::ZERO,
            old_nonce: 0,
            value: inputs.value(),
            data: inputs.init_code().clone(),
            ..self.new_access(AccessKind::Create, account)
        };
        self.push_access(access, true);
    }

    /// Completes the record of a call or creation. `target` is the account that got the value.
    #[cold]
    pub(crate) fn record_frame_end(&mut self, target: Option<AccountId>, exit: &FrameResult) {
        let (depth, after) = (self.frame.depth, target.map(|it| self.balance_and_nonce(it)));
        let Some(recording) = self.cheats.per_tx.state_diff.as_deref_mut() else { return };
        let accesses = &mut recording.accesses.latest;
        let first = match recording.open.pop_if(|index| accesses[*index].depth == depth as u64) {
            Some(index) => {
                let access = &mut accesses[index];
                (access.new_balance, access.new_nonce) = after.unwrap_or_default();
                if access.kind == AccessKind::Create as u8 && exit.result.is_ok() {
                    access.deployed_code = exit.output.clone();
                }
                index
            }
            None if depth < recording.outer_depth => {
                recording.outer_depth = depth;
                0
            }
            // A mock or `interceptInitcode` answered.
            None => return,
        };
        if exit.result.is_revert() {
            for access in &mut accesses[first..] {
                access.reverted = true;
                access.storage_accesses.iter_mut().for_each(|it| it.reverted = true);
            }
        }
    }

    /// Records an instruction that has just accessed `address`, and sent it `value`.
    pub(super) fn record_account_access(
        &mut self,
        kind: AccessKind,
        address: Address,
        value: U256,
    ) {
        let Some(recording) = &self.cheats.per_tx.state_diff else { return };
        // forge skips a `SELFDESTRUCT` that would be the first access.
        if kind == AccessKind::SelfDestruct && recording.accesses.latest.is_empty() {
            return;
        }
        let account = self.store.account(address);
        let mut access = self.new_access(kind, account);
        if kind == AccessKind::SelfDestruct {
            let is_own = account == self.frame.account;
            access.old_balance =
                if is_own { value } else { access.old_balance.wrapping_sub(value) };
            access.initialized = !access.old_balance.is_zero() || self.has_code_or_nonce(account);
        }
        let (new_balance, new_nonce) = (access.old_balance.wrapping_add(value), access.old_nonce);
        self.push_access(AccountAccess { value, new_balance, new_nonce, ..access }, false);
    }

    /// Records an access to a slot of the running frame, if that frame began during the recording.
    pub(super) fn record_storage_access(&mut self, slot: B256, old: B256, new: Option<B256>) {
        let per_tx = &mut self.cheats.per_tx;
        let Some(recording) = per_tx.state_diff.as_deref_mut() else { return };
        let Some(&frame) = recording.open.last() else { return };
        self.tx.add_effects(1);
        let account = self.store.address(self.frame.account);
        let path = new.and_then(|_| per_tx.hashes.as_ref()?.path_to(account, slot));
        recording.paths.latest.extend(path.map(|path| (account, slot, path)));

        let accesses = &mut recording.accesses.latest;
        let last = accesses.len() - 1;
        if last != frame && accesses[last].kind != AccessKind::Resume as u8 {
            let AccountAccess { fork_id, chain_id, account, accessor, initialized, depth, .. } =
                accesses[frame];
            let kind = AccessKind::Resume as u8;
            accesses.push(AccountAccess {
                fork_id,
                chain_id,
                kind,
                account,
                accessor,
                initialized,
                depth,
                ..AccountAccess::default()
            });
        }
        let last = accesses.len() - 1;
        accesses[last].storage_accesses.push(StorageAccess {
            account,
            slot,
            is_write: new.is_some(),
            previous_value: old,
            new_value: new.unwrap_or(old),
            reverted: false,
        });
    }
}
