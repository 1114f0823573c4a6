//! Creating and switching forks.

use alloy_primitives::{Address, U256};

use super::block::within_64_bits;
use super::{CheatContext, CheatResult, CheatcodeTable, Stateful, Volatile, overloads};
use crate::chain::fork::{Client, Remote};
use crate::config::{ForkSettings, expand_variables, rpc_url};
use crate::secrets;

/// A longer endpoint name may be an API key, and is never quoted in an error.
const MAX_ALIAS: usize = 30;

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "selectFork", |cx, (id,): (U256,)| cx.select_fork(id).map(drop));
    table.add(Stateful, "activeFork", |cx, ()| {
        Ok(U256::from(cx.active_fork().ok_or("no fork is active")?))
    });
    overloads!(table, Stateful, "makePersistent", |cx| {
        (a: Address) => each(cx, &[a], CheatContext::make_persistent),
        (a: Address, b: Address) => each(cx, &[a, b], CheatContext::make_persistent),
        (a: Address, b: Address, c: Address) => each(cx, &[a, b, c], CheatContext::make_persistent),
        (accounts: Vec<Address>) => each(cx, &accounts, CheatContext::make_persistent),
    });
    overloads!(table, Stateful, "revokePersistent", |cx| {
        (account: Address) => each(cx, &[account], CheatContext::revoke_persistent),
        (accounts: Vec<Address>) => each(cx, &accounts, CheatContext::revoke_persistent),
    });
    table.add(Stateful, "isPersistent", |cx, (account,): (Address,)| Ok(cx.is_persistent(account)));
    table.add(Stateful, "allowCheatcodes", |cx, (account,): (Address,)| {
        cx.edit_forks().allowed.insert(account);
        Ok(())
    });

    overloads!(table, Volatile, "createFork", |cx| {
        (endpoint: String) => create(cx, &endpoint, None),
        (endpoint: String, block: U256) => create(cx, &endpoint, Some(block)),
    });
    overloads!(table, Volatile, "createSelectFork", |cx| {
        (endpoint: String) => create(cx, &endpoint, None).and_then(|id| cx.select_fork(id)),
        (endpoint: String, block: U256) =>
            create(cx, &endpoint, Some(block)).and_then(|id| cx.select_fork(id)),
    });
    super::fork_history::declare(table);
    super::rpc::declare(table);
    table.add(Volatile, "rpcUrl", |cx, (endpoint,): (String,)| url_of(cx, &endpoint));
    table.add(Volatile, "rpcUrls", |cx, ()| {
        Ok(endpoints(cx)?.into_iter().map(<[String; 2]>::from).collect::<Vec<_>>())
    });
    table.add(Volatile, "rpcUrlStructs", |cx, ()| endpoints(cx));
}

fn each<'a>(
    cx: &mut CheatContext<'a>,
    accounts: &[Address],
    change: fn(&mut CheatContext<'a>, Address),
) -> CheatResult {
    accounts.iter().for_each(|&account| change(cx, account));
    Ok(())
}

fn create(cx: &mut CheatContext<'_>, endpoint: &str, block: Option<U256>) -> CheatResult<U256> {
    let block = block.map(block_number).transpose()?;
    let fork = ForkSettings { block, ..settings_of(cx, endpoint)? };
    let opened = Remote::open(&fork, &cx.settings.fork_cache, cx.interrupt);
    let remote = or_end_run(cx, opened)?;
    Ok(U256::from(cx.create_fork(remote, remote)))
}

pub(super) fn block_number(number: U256) -> CheatResult<u64> {
    Ok(within_64_bits(number, "block number")?.to())
}

/// An endpoint that cannot be used ends the run, since a revert would be blamed on the test.
pub(super) fn or_end_run<T>(
    cx: &mut CheatContext<'_>,
    result: Result<T, impl Into<anyhow::Error>>,
) -> CheatResult<T> {
    result.map_err(|error| {
        cx.tx.fail(error.into());
        "the endpoint could not be used".into()
    })
}

pub(super) fn client_of(cx: &mut CheatContext<'_>, endpoint: &str) -> CheatResult<&'static Client> {
    let ForkSettings { url, options, .. } = settings_of(cx, endpoint)?;
    or_end_run(cx, Client::shared(&url, &options))
}

/// The URL and options of an endpoint, which is an alias or a URL.
fn settings_of(cx: &mut CheatContext<'_>, endpoint: &str) -> CheatResult<ForkSettings> {
    let url = rpc_url(&url_of(cx, endpoint)?);
    let mut fork = ForkSettings::new(or_end_run(cx, url)?, None);
    if let Some(entry) = cx.config().rpc_endpoints.0.get(endpoint) {
        fork.options = entry.options.expanded(&cx.cheats.state().variables)?;
    }
    Ok(fork)
}

pub(super) fn url_of(cx: &CheatContext<'_>, endpoint: &str) -> CheatResult<String> {
    let is_name = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c));
    match cx.config().rpc_endpoints.0.get(endpoint) {
        Some(entry) => {
            let url = expand_variables(&entry.url, &cx.cheats.state().variables)?;
            secrets::register(&format!("rpc_endpoints.{endpoint}"), &url);
            Ok(url)
        }
        None if endpoint.contains("://") || endpoint.ends_with(".ipc") => Ok(endpoint.to_owned()),
        // forge-std's `getChain` matches this exact message.
        None if endpoint.len() <= MAX_ALIAS && is_name(endpoint) => {
            Err(format!("invalid rpc url: {endpoint}").into())
        }
        None => Err("the endpoint is neither a URL nor an alias from `rpc_endpoints`".into()),
    }
}

fn endpoints(cx: &CheatContext<'_>) -> CheatResult<Vec<(String, String)>> {
    let aliases = cx.config().rpc_endpoints.0.keys();
    aliases.map(|alias| Ok((alias.clone(), url_of(cx, alias)?))).collect()
}
