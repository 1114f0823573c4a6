//! Chooses the senders whose gain would be a finding.
//!
//! An owner who sweeps, or a depositor who withdraws what the set-up deposited, has stolen nothing.
//! So a sender that the contracts know from the start is left out, unless all that they know of it
//! is which tokens it holds and whom it lets spend them.

use alloy_primitives::map::HashSet;
use alloy_primitives::{Address, B256, U256};
use anyhow::Result;

use super::tokens::{InitialState, Token};
use crate::chain::{CellKind, Location};
use crate::harness::{Attacker, Harness, Warning, WarningKind};

/// The most mappings, one inside another, whose keys are looked at.
const MAX_NESTING: usize = 8;

/// The senders to keep, and a warning for each that the user may miss.
pub(super) fn choose(
    state: &mut InitialState,
    tokens: &[Token],
    tested: &[Option<Address>],
) -> Result<(Vec<Address>, Vec<Warning>)> {
    let harness = state.harness;
    let mut senders = harness.senders.clone();
    senders.retain(|it| *it != harness.settings.deploy.deployer);
    if harness.settings.tests.keeps_privileged_senders {
        return Ok((senders, Vec::new()));
    }
    let own = state.own_contracts(tested)?;
    // A token that holds a tested asset, as a vault does, is a claim on that asset.
    let mut plain = Vec::new();
    for token in tokens.iter().map(|it| it.address) {
        if tested.contains(&Some(token))
            || state.wraps_ether(token)?
            || !state.holds_any(token, tested)?
        {
            plain.push(token);
        }
    }

    let (mut kept, mut warnings) = (Vec::new(), Vec::new());
    for sender in senders {
        let mut harmless = HashSet::default();
        for &token in &plain {
            harmless.extend(state.balance_slots(token, sender)?);
            harmless.extend(state.allowance_slots(token, sender)?);
        }
        let knower =
            state.contracts().into_iter().filter(|it| !own.contains(it)).find(|&contract| {
                stores(harness, contract, sender, &harmless)
                    || has_immutable(state, contract, sender)
            });
        let Some(knower) = knower.filter(|_| sender != Attacker::FIXED.address) else {
            kept.push(sender);
            continue;
        };
        let name =
            state.artifacts_at(knower).next().map(|it| &harness.build.project.artifacts[it].name);
        let message = format!(
            "{sender} sends no calls under --profit, since the set-up gives it a role or a claim in {}; to keep it, list it in --senders",
            name.map_or_else(|| knower.to_string(), String::clone)
        );
        warnings.push(Warning::new(WarningKind::Limit, message));
    }
    Ok((kept, warnings))
}

/// Whether `contract` stores `account`, or stores something under it, outside the `harmless` slots.
fn stores(
    harness: &Harness,
    contract: Address,
    account: Address,
    harmless: &HashSet<Location>,
) -> bool {
    let cells = harness.image.state().cells().iter();
    let mut slots = cells.filter(|(at, _)| at.address == contract && at.kind == CellKind::Storage);
    slots.any(|(at, value)| {
        !harmless.contains(at)
            && (mentions(&B256::from(*value)[..], account) || is_under(harness, at.key, account))
    })
}

/// Whether `account` is among the keys that `slot` was hashed from.
fn is_under(harness: &Harness, slot: U256, account: Address) -> bool {
    let mut words = vec![slot];
    for _ in 0..MAX_NESTING {
        let inputs = Vec::from_iter(words.drain(..).filter_map(|it| harness.preimages.find(it)));
        if inputs.iter().any(|(_, input)| mentions(input, account)) {
            return true;
        }
        words.extend(
            inputs.iter().flat_map(|(_, input)| input.chunks(32).take(4).map(U256::from_be_slice)),
        );
    }
    false
}

fn has_immutable(state: &mut InitialState, contract: Address, account: Address) -> bool {
    let (code, compiled) = (state.chain.code(contract), &state.harness.build.project.artifacts);
    let mut places = state.artifacts_at(contract).flat_map(|it| &compiled[it].runtime.immutables);
    places.any(|place| code.get(place.clone()).is_some_and(|word| mentions(word, account)))
}

/// An address as small as `0x10000` could be read into any packed bytes, so it must end a word.
fn mentions(bytes: &[u8], account: Address) -> bool {
    match account[..4] {
        [0, 0, 0, 0] => bytes.chunks_exact(32).any(|word| word[12..] == account),
        _ => bytes.windows(20).any(|it| it == account),
    }
}
