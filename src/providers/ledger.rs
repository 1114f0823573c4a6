//! Keeps account of what the fuzzer and the harness give the senders, since that is no profit.
//!
//! The account is kept in the storage of an address that no contract knows, so that it follows
//! reverts and snapshots like the rest of the state.

use alloy_primitives::aliases::I512;
use alloy_primitives::{Address, U256, U512, address};

use crate::chain::{CHEATCODE_ADDRESS, CellKind, Chain, Intervention, Location};
use crate::harness::Holdings;

const LEDGER: Address = address!("0x6d65647573612070726f666974206c6564676572");
/// The slot that marks a sequence in which the harness did the senders a favour. Each asset has the
/// two slots after those of the asset before it.
const FAVOURED: U256 = U256::ZERO;

/// An amount that sums of balances cannot overflow.
pub(super) fn wide(amount: U256) -> I512 {
    I512::from_raw(U512::from(amount))
}

fn slots(asset: usize) -> [U256; 2] {
    [1, 2].map(|offset| U256::from(2 * asset + offset))
}

/// What the senders were given of the asset with this index, less what was taken from them.
pub fn granted(chain: &mut Chain, asset: usize) -> I512 {
    let [low, high] = slots(asset).map(|slot| U512::from(chain.storage(LEDGER, slot)));
    I512::from_raw(high << 256 | low)
}

pub(super) fn grant(chain: &mut Chain, asset: usize, amount: I512) {
    let sum = (granted(chain, asset) + amount).into_raw();
    for (slot, half) in slots(asset).into_iter().zip([sum, sum >> 256]) {
        chain.set_storage(LEDGER, slot, half.wrapping_to());
    }
}

/// Whether the harness has done the senders a favour of unknown worth, after which no gain or
/// takeover is a finding.
pub(super) fn is_favoured(chain: &mut Chain) -> bool {
    !chain.storage(LEDGER, FAVOURED).is_zero()
}

/// The slot that marks a contract as the senders' own. It lies above those of the assets.
fn owned_slot(contract: Address) -> U256 {
    U256::from_be_slice(contract.as_slice()) | U256::ONE << 160
}

/// Enters the contracts that the last transaction created as the senders' own.
pub(super) fn enter_creations(chain: &mut Chain) {
    for contract in chain.created().to_vec() {
        chain.set_storage(LEDGER, owned_slot(contract), U256::ONE);
    }
}

/// Whether the senders had `contract` created, as they would a wallet from a factory.
pub(super) fn is_owned(chain: &mut Chain, contract: Address) -> bool {
    chain.created().contains(&contract) || !chain.storage(LEDGER, owned_slot(contract)).is_zero()
}

/// Enters the interventions of the last transaction, which succeeded.
pub(super) fn enter_interventions(chain: &mut Chain, holdings: &Holdings) {
    for index in 0..chain.interventions().len() {
        match worth(&chain.interventions()[index], &holdings.holders, holdings) {
            Worth::Nothing => {}
            Worth::Amount { asset, amount } => grant(chain, asset, amount),
            Worth::Unknown => chain.set_storage(LEDGER, FAVOURED, U256::ONE),
        }
    }
}

/// What an intervention is worth to the senders.
#[derive(Debug, PartialEq)]
enum Worth {
    Nothing,
    Amount { asset: usize, amount: I512 },
    Unknown,
}

fn worth(intervention: &Intervention, senders: &[Address], holdings: &Holdings) -> Worth {
    match intervention {
        Intervention::Write { location, old, new } => {
            worth_of_write(location, wide(*new) - wide(*old), senders, holdings)
        }
        Intervention::Call { sender, .. } if senders.contains(sender) => Worth::Nothing,
        Intervention::Call { to, value, .. } if senders.contains(to) => {
            Worth::Amount { asset: 0, amount: wide(*value) }
        }
        // The call may mint to a sender, credit it or give it a role.
        Intervention::Call { data, .. } => {
            let is_named = |sender: &Address| {
                let word = sender.into_word();
                data.get(4..).unwrap_or_default().chunks(32).any(|it| it == word)
            };
            if senders.iter().any(is_named) { Worth::Unknown } else { Worth::Nothing }
        }
    }
}

fn worth_of_write(at: &Location, amount: I512, senders: &[Address], holdings: &Holdings) -> Worth {
    let mut assets = holdings.assets.iter();
    match (at.kind, assets.clone().position(|it| it.slots.contains(at))) {
        (CellKind::Balance, _) if senders.contains(&at.address) => {
            Worth::Amount { asset: 0, amount }
        }
        (CellKind::Balance, _) => Worth::Nothing,
        (_, Some(asset)) if holdings.assets[asset].is_tested => Worth::Amount { asset, amount },
        // forge-std's `deal` funds another account, or an assertion sets the failure slot.
        (CellKind::Storage, None)
            if at.address == CHEATCODE_ADDRESS || assets.any(|it| it.token == Some(at.address)) =>
        {
            Worth::Nothing
        }
        _ => Worth::Unknown,
    }
}
