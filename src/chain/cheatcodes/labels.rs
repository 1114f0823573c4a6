//! `label` and `getLabel`, which name addresses in traces.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::Address;

use super::{CheatContext, CheatcodeTable, Cheats, Stateful};
use crate::chain::state::{CellStore, Env};
use crate::config::ChainSettings;

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "label", |cx, (account, name): (Address, String)| {
        cx.set_label(account, name);
        Ok(())
    });
    table.add(Stateful, "getLabel", |cx, (account,): (Address,)| {
        let label = cx.cheats.state().labels.get(&account);
        let label = label.or_else(|| cx.config().labels.get(&account));
        Ok(label.cloned().unwrap_or_else(|| format!("unlabeled:{account}")))
    });
}

impl CheatContext<'_> {
    pub(super) fn set_label(&mut self, address: Address, name: String) {
        let labels = &self.cheats.state().labels;
        if labels.get(&address) != Some(&name) {
            self.cheats.per_tx.growth += labels.len();
            Arc::make_mut(&mut self.cheats.edit().labels).insert(address, name);
        }
    }
}

impl Cheats {
    /// The configured labels, those of the working copy, and those of the store's version.
    pub fn labels(&self, store: &CellStore, settings: &ChainSettings) -> BTreeMap<Address, String> {
        let kept = self.version(store.peek(Env::Cheats.cell()));
        let configured = settings.cheatcodes.iter().flat_map(|it| &it.labels);
        let all = configured.chain(&*self.state().labels).chain(&*kept.labels);
        all.map(|(address, name)| (*address, name.clone())).collect()
    }
}
