//! `getChain`, which knows public chains by name and by id.

use alloy_chains::Chain;
use alloy_primitives::U256;

use super::forks::url_of;
use super::{CheatContext, CheatResult, CheatcodeTable, Volatile, overloads};

pub(super) fn declare(table: &mut CheatcodeTable) {
    overloads!(table, Volatile, "getChain", |cx| {
        (alias: String) => chain(cx, alias),
        (id: U256) => chain(cx, id.to_string()),
    });
}

/// forge-std's `Chain`: the name, the id, the alias, and the URL in `rpc_endpoints`, if any.
fn chain(cx: &CheatContext<'_>, alias: String) -> CheatResult<(String, U256, String, String)> {
    let known = alias.parse::<Chain>().ok().and_then(Chain::named);
    let known = known.ok_or_else(|| format!("invalid chain alias: {alias}"))?;
    let (name, id) = (known.to_string(), U256::from(known as u64));
    Ok(match url_of(cx, &name) {
        Ok(url) => (name.clone(), id, name, url),
        Err(_) => (name, id, alias, String::new()),
    })
}
