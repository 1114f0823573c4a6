//! Creating and switching forks.

use alloy_primitives::{Address, U256};
use alloy_sol_types::sol;

use super::dispatch::Context;
use super::table::{Answer, Purity, Table, overloads};
use crate::chain::exec::machine::Machine;
use crate::chain::fork::Remote;
use crate::config::secrets;
use crate::config::{ForkSettings, expand_variables, rpc_url};

/// Longer text may be a key, and is never quoted.
const MAX_ALIAS: usize = 30;

sol! {
    function selectFork(uint256 id);
    function allowCheatcodes(address account);
}

pub(super) fn declare(table: &mut Table) {
    table.add(Purity::Stateful, |cx, call: selectForkCall| select(cx, call.id).map(drop));
    table.overload(Purity::Stateful, "activeFork", |cx, ()| {
        Ok(U256::from(cx.active_fork().ok_or("no fork is active")?))
    });
    overloads!(table, Purity::Stateful, "makePersistent", |cx| {
        (a: Address) => each(cx, &[a], Machine::make_persistent),
        (a: Address, b: Address) => each(cx, &[a, b], Machine::make_persistent),
        (a: Address, b: Address, c: Address) => each(cx, &[a, b, c], Machine::make_persistent),
        (accounts: Vec<Address>) => each(cx, &accounts, Machine::make_persistent),
    });
    overloads!(table, Purity::Stateful, "revokePersistent", |cx| {
        (account: Address) => each(cx, &[account], Machine::revoke_persistent),
        (accounts: Vec<Address>) => each(cx, &accounts, Machine::revoke_persistent),
    });
    table.overload(Purity::Stateful, "isPersistent", |cx, (account,): (Address,)| {
        Ok(cx.is_persistent(account))
    });
    table.add(Purity::Stateful, |cx, call: allowCheatcodesCall| {
        each(cx, &[call.account], Machine::allow_cheatcodes)
    });

    overloads!(table, Purity::Volatile, "createFork", |cx| {
        (endpoint: String) => create(cx, &endpoint, None),
        (endpoint: String, block: U256) => create(cx, &endpoint, Some(block)),
    });
    overloads!(table, Purity::Volatile, "createSelectFork", |cx| {
        (endpoint: String) => create(cx, &endpoint, None).and_then(|id| select(cx, id)),
        (endpoint: String, block: U256) => {
            create(cx, &endpoint, Some(block)).and_then(|id| select(cx, id))
        },
    });
    table.overload(Purity::Volatile, "rpcUrl", |cx, (endpoint,): (String,)| url_of(cx, &endpoint));
    table.overload(Purity::Volatile, "rpcUrls", |cx, ()| {
        Ok(endpoints(cx)?.into_iter().map(<[String; 2]>::from).collect::<Vec<_>>())
    });
    table.overload(Purity::Volatile, "rpcUrlStructs", |cx, ()| endpoints(cx));
}

fn each(machine: &mut Machine, accounts: &[Address], change: fn(&mut Machine, Address)) -> Answer {
    accounts.iter().for_each(|&account| change(machine, account));
    Ok(())
}

fn select(machine: &mut Machine, id: U256) -> Answer<U256> {
    machine.select_fork(id.saturating_to())?;
    Ok(id)
}

/// An endpoint that does not answer ends the run, since a revert would be blamed on the test.
fn create(cx: &mut Context<'_>, endpoint: &str, block: Option<U256>) -> Answer<U256> {
    let url = rpc_url(&url_of(cx, endpoint)?).map_err(|error| format!("{error:#}"))?;
    let block =
        block.map(u64::try_from).transpose().map_err(|_| "the block number is too large")?;
    match Remote::open(&ForkSettings { url, block }, &cx.settings.fork_cache, &cx.interrupt) {
        Ok(remote) => Ok(U256::from(cx.create_fork(remote))),
        Err(error) => {
            cx.fail(error);
            Err("the fork could not be opened".into())
        }
    }
}

fn url_of(machine: &Machine, endpoint: &str) -> Answer<String> {
    let is_name = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c));
    match machine.cheat_settings().rpc_endpoints.get(endpoint) {
        Some(url) => {
            let set = machine.cheats.state().variables.iter();
            let url = set.fold(url.clone(), |url, (name, value)| {
                url.replace(&format!("${{{name}}}"), value)
            });
            let url = expand_variables(&url)?;
            secrets::register(&format!("rpc_endpoints.{endpoint}"), &url);
            Ok(url)
        }
        None if endpoint.contains("://") => Ok(endpoint.to_owned()),
        // forge-std's `getChain` looks for these very words.
        None if endpoint.len() <= MAX_ALIAS && is_name(endpoint) => {
            Err(format!("invalid rpc url: {endpoint}").into())
        }
        None => Err("the endpoint is neither a URL nor an alias from `rpc_endpoints`".into()),
    }
}

fn endpoints(machine: &Machine) -> Answer<Vec<(String, String)>> {
    let aliases = machine.cheat_settings().rpc_endpoints.keys();
    aliases.map(|alias| Ok((alias.clone(), url_of(machine, alias)?))).collect()
}
