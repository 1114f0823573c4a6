//! `registerSloadHook` and its variants, which have a contract called back after storage accesses.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use alloy_primitives::{Address, B256, Log, Selector};
use alloy_sol_types::SolValue;

use super::expectations::Expectations;
use super::mappings::Mappings;
use super::mocks::Mocks;
use super::recording::RecordedAccesses;
use super::steps::MappingPath;
use super::{CheatContext, CheatState, CheatcodeTable, Cheats, Stateful, require};

/// The contract that registered a hook, and its function.
type Hook = (Address, Selector);

/// The hooks on one account's storage. `store` and `mappings` exclude each other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct StorageHooks {
    load: Option<Hook>,
    store: Option<Hook>,
    /// By the slot of the outermost mapping.
    mappings: BTreeMap<B256, Hook>,
}

/// A call from the cheatcode address that the executor must make.
pub(crate) struct Callback {
    pub to: Address,
    pub calldata: Vec<u8>,
}

/// What is set aside during a callback, which mocks, expectations and recordings do not see.
pub(crate) struct HiddenState {
    expectations: Option<Box<Expectations>>,
    accesses: Option<RecordedAccesses>,
    mocks: Option<Arc<Mocks>>,
    mappings: Option<Arc<Mappings>>,
    events: Option<Vec<Arc<[Log]>>>,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "registerSloadHook", |cx, (target, function): (Address, Selector)| {
        register(cx, target, function, |hooks, hook| hooks.load = Some(hook));
        Ok(())
    });
    table.add(Stateful, "registerSstoreHook", |cx, (target, function): (Address, Selector)| {
        require(
            registered(cx.cheats, target).is_none_or(|it| it.mappings.is_empty()),
            "cannot register raw SSTORE hook: mapping SSTORE hooks already exist for target",
        )?;
        register(cx, target, function, |hooks, hook| hooks.store = Some(hook));
        Ok(())
    });
    let name = "registerMappingSstoreHook";
    table.add(Stateful, name, |cx, (target, root, function): (Address, B256, Selector)| {
        require(
            registered(cx.cheats, target).is_none_or(|it| it.store.is_none()),
            "cannot register mapping SSTORE hook: raw SSTORE hook already exists for target",
        )?;
        // As in forge, only slots that are computed from here on match.
        cx.cheats.per_tx.hashes.get_or_insert_default().0.remove(&target);
        register(cx, target, function, |hooks, hook| _ = hooks.mappings.insert(root, hook));
        Ok(())
    });
}

fn registered(cheats: &Cheats, target: Address) -> Option<&StorageHooks> {
    cheats.step_rules()?.hooks.get(&target)
}

fn register(
    cx: &mut CheatContext<'_>,
    target: Address,
    function: Selector,
    add: impl FnOnce(&mut StorageHooks, Hook),
) {
    let hook = (cx.call.caller, function);
    cx.cheats.edit_step_rules(|rules| add(rules.hooks.entry(target).or_default(), hook));
}

fn callback((to, function): Hook, arguments: Vec<u8>) -> Callback {
    Callback { to, calldata: [&function[..], &arguments].concat() }
}

impl Cheats {
    /// The hooks on `account`, unless a callback is running.
    pub(super) fn hooks_of(&self, account: Address) -> Option<&StorageHooks> {
        registered(self, account).filter(|_| !self.per_tx.is_in_hook)
    }

    pub(super) fn load_callback(
        &self,
        account: Address,
        slot: B256,
        value: B256,
    ) -> Option<Callback> {
        Some(callback(self.hooks_of(account)?.load?, (account, slot, value).abi_encode_params()))
    }

    pub(super) fn store_callback(
        &self,
        account: Address,
        slot: B256,
        [old, new]: [B256; 2],
    ) -> Option<Callback> {
        let hooks = self.hooks_of(account)?;
        if let Some(hook) = hooks.store {
            return Some(callback(hook, (account, slot, old, new).abi_encode_params()));
        }
        let MappingPath { root, keys } = self.per_tx.hashes.as_ref()?.path_to(account, slot)?;
        let hook = *hooks.mappings.get(&root)?;
        Some(callback(hook, (account, slot, root, keys, old, new).abi_encode_params()))
    }
}

impl CheatState {
    /// Each contract and function that a hook calls.
    pub(crate) fn hook_functions(&self) -> BTreeSet<(Address, Selector)> {
        let accounts = self.step_rules.iter().flat_map(|rules| rules.hooks.values());
        let hooks =
            accounts.flat_map(|it| it.load.iter().chain(&it.store).chain(it.mappings.values()));
        hooks.copied().collect()
    }
}

impl CheatContext<'_> {
    pub(crate) fn begin_callback(&mut self) -> HiddenState {
        let cheats = &mut *self.cheats;
        if cheats.state().events.is_some() {
            cheats.record_logs(&self.tx.logs);
        }
        let has_mocks = cheats.mock_fingerprint() != 0;
        let hidden = HiddenState {
            expectations: cheats.per_tx.expectations.take(),
            accesses: cheats.per_tx.accesses.take(),
            mocks: has_mocks.then(|| std::mem::take(&mut cheats.edit().mocks)),
            mappings: cheats.edit().mappings.take(),
            events: cheats.edit().events.take(),
        };
        cheats.per_tx.is_in_hook = true;
        cheats.update_recording();
        hidden
    }

    /// Restores what [`Self::begin_callback`] set aside, over whatever the callback made of it.
    pub(crate) fn end_callback(&mut self, hidden: HiddenState) {
        let cheats = &mut *self.cheats;
        if hidden.mocks.is_some() || cheats.mock_fingerprint() != 0 {
            cheats.edit().mocks = hidden.mocks.unwrap_or_default();
        }
        let state = cheats.edit();
        (state.mappings, state.events) = (hidden.mappings, hidden.events);
        let per_tx = &mut cheats.per_tx;
        (per_tx.expectations, per_tx.accesses) = (hidden.expectations, hidden.accesses);
        (per_tx.logs_recorded, per_tx.is_in_hook) = (self.tx.logs.len(), false);
        cheats.update_recording();
    }
}
