//! Runs the frames that begin after `setEvmVersion` under that version's rules.

use std::mem::replace;

use revm::context_interface::cfg::GasParams;
use revm::precompile::{Precompile, PrecompileSpecId, Precompiles};

use super::machine::{Machine, rules};
use crate::chain::state::{AccountId, Builtin};

impl Machine {
    /// Whether the next frame's rules differ from the running frame's.
    #[inline]
    pub(super) fn changes_rules(&self) -> bool {
        self.cheats.state().evm_version.is_some_and(|version| rules(version).0 != self.spec)
    }

    /// A frame keeps the rules that it began with, since native code has their costs built in. The
    /// caches and native code are made for the configured rules, and so are off in `run`.
    #[cold]
    pub(super) fn under_new_rules<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let (spec, gas_table) = rules(self.cheat_context().evm_version());
        // In forge, only an isolated call gets a new EVM, and with it other precompiles.
        let precompiles = (self.settings.execution.isolate)
            .then(|| Precompiles::new(PrecompileSpecId::from_spec_id(spec)));
        let outer = (
            replace(&mut self.spec, spec),
            replace(&mut self.gas_table, gas_table),
            replace(&mut self.gas_params, GasParams::new_spec(spec)),
            replace(&mut self.tx.precompiles, precompiles),
            replace(&mut self.shortcuts, false),
        );
        let result = run(self);
        (self.spec, self.gas_table, self.gas_params, self.tx.precompiles, self.shortcuts) = outer;
        result
    }

    /// The precompile at an account, under the rules in force.
    #[inline]
    pub(super) fn precompile(&self, account: AccountId) -> Option<&'static Precompile> {
        match (self.tx.precompiles, self.store.builtin(account)) {
            (Some(precompiles), _) => precompiles.get(&self.store.address(account)),
            (None, Some(Builtin::Precompile(precompile))) => Some(precompile),
            (None, _) => None,
        }
    }
}
