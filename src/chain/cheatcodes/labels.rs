//! Names for addresses.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::Address;
use alloy_sol_types::sol;

use super::table::{Purity, Table};
use crate::chain::Chain;
use crate::chain::exec::machine::Machine;
use crate::chain::state::store::Env;

sol! {
    function label(address account, string name);
    function getLabel(address account) returns (string);
}

pub(super) fn declare(table: &mut Table) {
    table.add(Purity::Stateful, |cx, call: labelCall| {
        cx.set_label(call.account, call.name);
        Ok(())
    });
    table.add(Purity::Stateful, |cx, getLabelCall { account }| {
        let label = cx.cheats.state().labels.get(&account);
        let label = label.or_else(|| cx.cheat_settings().labels.get(&account));
        Ok(label.cloned().unwrap_or_else(|| format!("unlabeled:{account}")))
    });
}

impl Machine {
    pub(super) fn set_label(&mut self, address: Address, name: String) {
        let labels = &self.cheats.state().labels;
        if labels.get(&address) != Some(&name) {
            self.cheats.passing.weight += labels.len();
            Arc::make_mut(&mut self.cheats.edit().labels).insert(address, name);
        }
    }
}

impl Chain {
    /// The names from the settings and from `vm.label`, those that the last transaction gave
    /// included even if it reverted.
    pub fn labels(&self) -> BTreeMap<Address, String> {
        let Machine { settings, cheats, store, .. } = &self.machine;
        let kept = cheats.version(store.peek(Env::Cheats.cell()));
        let configured = settings.cheatcodes.iter().flat_map(|it| &it.labels);
        let all = configured.chain(&*cheats.state().labels).chain(&*kept.labels);
        all.map(|(address, name)| (*address, name.clone())).collect()
    }
}
