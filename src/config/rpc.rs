//! The settings of JSON-RPC endpoints, and of the forks that use them.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{SecretUrl, values};

/// A remote chain that supplies the state.
#[derive(Clone, Debug)]
pub struct ForkSettings {
    /// The JSON-RPC endpoint.
    pub url: SecretUrl,
    /// The pinned block; the newest if `None`.
    pub block: Option<u64>,
    /// How requests are sent.
    pub options: RpcOptions,
    /// `tx.gasprice` is the node's `eth_gasPrice`, in place of each call's own price.
    pub node_gas_price: bool,
}

impl ForkSettings {
    /// A fork of the chain behind `url`, with the default options.
    pub fn new(url: SecretUrl, block: Option<u64>) -> Self {
        Self { url, block, options: RpcOptions::default(), node_gas_price: false }
    }
}

/// How requests are sent to an endpoint.
#[derive(Clone, Default, PartialEq, Eq, derive_more::Debug)]
pub struct RpcOptions {
    /// The names and values of HTTP headers. The values are secrets.
    #[debug(skip)]
    pub headers: Vec<(String, String)>,
    /// How often a failed request is sent again, in place of the default.
    pub retries: Option<u32>,
    /// The wait before the first retry, in place of the default.
    pub first_wait: Option<Duration>,
}

/// An endpoint that has an alias. Its URL and headers may hold `${VARIABLE}`.
#[derive(Clone, Default)]
pub struct RpcEndpoint {
    pub url: String,
    pub options: RpcOptions,
}

impl<T: Into<String>> From<T> for RpcEndpoint {
    fn from(url: T) -> Self {
        Self { url: url.into(), options: RpcOptions::default() }
    }
}

/// Endpoints by alias. They may hold keys, so `Debug` shows only the aliases.
#[derive(Clone, Default, derive_more::Debug)]
#[debug("{:?}", _0.keys())]
pub struct RpcEndpoints(pub BTreeMap<String, RpcEndpoint>);

impl RpcOptions {
    /// The options with [`expand_variables`] applied to each header's value.
    pub(crate) fn expanded(&self, set: &BTreeMap<String, String>) -> Result<Self> {
        let mut options = self.clone();
        for (_, value) in &mut options.headers {
            *value = expand_variables(value, set)?;
        }
        Ok(options)
    }
}

/// Replaces each `${NAME}` with that variable, from `set` or else from the environment.
pub fn expand_variables(text: &str, set: &BTreeMap<String, String>) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((name, after)) = after.split_once('}')
    {
        let value = set.get(name).cloned().or_else(|| std::env::var(name).ok());
        expanded += before;
        // Tests match forge's words for this.
        let missing =
            || format!("environment variable `{name}` not found; an RPC endpoint needs it");
        expanded += &value.with_context(missing)?;
        rest = after;
    }
    Ok(expanded + rest)
}

/// Reads the URL of a JSON-RPC endpoint. Errors never quote the URL.
pub fn rpc_url(text: &str) -> Result<SecretUrl> {
    ensure!(
        values::url(text, &["ws://", "wss://"]).is_err() && !text.ends_with(".ipc"),
        "bad RPC endpoint: WebSocket and IPC are not supported; use the node's HTTP endpoint, \
         which starts with http:// or https://"
    );
    values::url(text, &["http://", "https://"]).context("bad RPC endpoint")
}

pub(super) fn fork(endpoint: Option<&str>, block: Option<u64>) -> Result<Option<ForkSettings>> {
    let Some(endpoint) = endpoint else { return Ok(None) };
    ensure!(!endpoint.is_empty(), "fork mode is on, but has no endpoint; set rpcUrl or --rpc-url");
    Ok(Some(ForkSettings::new(rpc_url(endpoint)?, block)))
}
