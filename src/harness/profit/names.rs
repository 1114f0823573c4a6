//! Resolves the ASSET of `--profit`.

use alloy_primitives::Address;
use anyhow::{Result, bail};
use itertools::Itertools;

use super::ETHER;
use super::tokens::{InitialState, Token};
use crate::harness::Attacker;
use crate::sequence::escape_controls;

/// The most tokens that an error lists.
const MAX_LISTED: usize = 30;

/// The token of each profit test; `None` for ether.
pub(super) fn resolve_all(
    state: &mut InitialState,
    tokens: &[Token],
) -> Result<Vec<Option<Address>>> {
    state.harness.settings.tests.profit.iter().map(|name| resolve(state, name, tokens)).collect()
}

/// A name may differ in letter case.
fn resolve(state: &mut InitialState, name: &str, tokens: &[Token]) -> Result<Option<Address>> {
    if name.eq_ignore_ascii_case(ETHER) {
        return Ok(None);
    }
    let project = &state.harness.build.project;
    let qualified = project.matching(name);
    let named = |is_same: fn(&str, &str) -> bool| {
        let is_named = |token: &&Token| {
            let is_it =
                |it: &usize| qualified.contains(it) || is_same(&project.artifacts[*it].name, name);
            token.label.as_ref().is_some_and(|it| is_same(it, name))
                || token.artifacts.iter().any(is_it)
        };
        Some(tokens.iter().filter(is_named).collect_vec()).filter(|it| !it.is_empty())
    };
    let problem = match named(str::eq).or_else(|| named(str::eq_ignore_ascii_case)).as_deref() {
        Some([token]) => return Ok(Some(token.address)),
        Some(several) => bail!(
            "--profit {name:?} is ambiguous in {}; give the address or a label of one of {}",
            state.harness.name,
            list(several.iter().copied())
        ),
        None => match name.to_ascii_lowercase().parse::<Address>() {
            Ok(address) if !state.chain.is_contract(address) => "is an address without code",
            Ok(address) if is_token(state, address)? => return Ok(Some(address)),
            Ok(_) => NO_TOKEN,
            Err(_) if state.harness.deployed.iter().any(|it| qualified.contains(&it.1)) => NO_TOKEN,
            Err(_) if state.chain.labels().values().any(|it| it == name) => NO_TOKEN,
            Err(_) if !qualified.is_empty() => "is a contract that the set-up does not deploy",
            Err(_) => "is no address, label or name of a contract",
        },
    };
    state.chain.check_fetches()?;
    let others =
        if tokens.is_empty() { String::new() } else { format!(", {}", list(tokens.iter())) };
    bail!("--profit {name:?} {problem}; the assets of {} are {ETHER}{others}", state.harness.name)
}

const NO_TOKEN: &str = "is no token, as it does not answer balanceOf(address)";

fn is_token(state: &mut InitialState, address: Address) -> Result<bool> {
    let is_sender = state.harness.reentrant_senders.contains(&address);
    Ok(!is_sender && state.balance(Some(address), Attacker::FIXED.address)?.is_some())
}

fn list<'a>(tokens: impl ExactSizeIterator<Item = &'a Token>) -> String {
    let more = tokens.len().checked_sub(MAX_LISTED).filter(|more| *more > 0);
    let entries = tokens.take(MAX_LISTED).map(|Token { address, label, contract, .. }| {
        match contract.iter().chain(label).dedup().map(|it| escape_controls(it)).join(" labelled ")
        {
            names if names.is_empty() => address.to_string(),
            names => format!("{names} ({address})"),
        }
    });
    entries.chain(more.map(|more| format!("and {more} more"))).join(", ")
}
