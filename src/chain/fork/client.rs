//! A blocking JSON-RPC client that retries, and that an interrupt stops.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use alloy_primitives::U64;
use alloy_primitives::map::B256Map;
use anyhow::{Context, anyhow};
use itertools::Itertools;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tracing::debug;
use ureq::tls::{RootCerts, TlsConfig};
use url::{Position, Url};

use super::cache::{BlockHeader, PinnedBlock};
use super::reply::{self, ErrorKind, RpcError};
use crate::chain::outcome::Interrupted;
use crate::config::{RpcOptions, SecretUrl};

const TIMEOUT_VARIABLE: &str = "MEDUSA_RPC_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
const ATTEMPTS: u32 = 8;
/// Enough for the waits to outlast a limit on the requests per minute.
const ATTEMPTS_IF_RATE_LIMITED: u32 = 10;
/// An endpoint that has never been reached is more likely mistyped than busy.
const ATTEMPTS_TO_REACH: u32 = 3;
/// The first wait is the time-out divided by this, and each further wait is twice as long.
const FIRST_WAIT_DIVISOR: u32 = 80;
/// How often a waiting thread checks the interrupt flag.
pub(super) const POLL: Duration = Duration::from_millis(50);

/// As in forge, no proxy is used for these hosts.
const LOCAL_HOSTS: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];

/// One client for each endpoint, so that all its blocks share the connections.
static CLIENTS: Mutex<Vec<&'static Client>> = Mutex::new(Vec::new());

/// Why a fetch gave no value. Its text is free of the endpoint's secrets.
#[derive(Clone, Debug)]
pub(crate) enum FetchError {
    Interrupted,
    /// The node has answered that it has no such block.
    NoBlock(String),
    Error(String),
}

pub(crate) type FetchResult<T = ()> = Result<T, FetchError>;

impl From<FetchError> for anyhow::Error {
    fn from(failure: FetchError) -> Self {
        match failure {
            FetchError::Interrupted => Interrupted.into(),
            FetchError::NoBlock(text) | FetchError::Error(text) => anyhow!(text),
        }
    }
}

pub(super) fn check_interrupt(interrupt: &AtomicBool) -> FetchResult {
    if interrupt.load(Ordering::Relaxed) { Err(FetchError::Interrupted) } else { Ok(()) }
}

/// A connection to one endpoint.
pub(crate) struct Client {
    pub(super) url: SecretUrl,
    /// The block numbers of the transactions that have been looked up.
    pub(super) blocks_of_transactions: Mutex<B256Map<u64>>,
    options: RpcOptions,
    /// The secret parts of the URL and the headers, in lower case.
    secrets: String,
    agent: ureq::Agent,
    timeout: Duration,
    reached: AtomicBool,
    /// When and why a request last ran out of attempts. For one time-out after that, other requests
    /// fail at once with the same error.
    gave_up: Mutex<Option<(Instant, FetchError)>>,
}

impl Client {
    pub fn shared(url: &SecretUrl, options: &RpcOptions) -> anyhow::Result<&'static Self> {
        let mut clients = CLIENTS.lock();
        if let Some(client) = clients.iter().find(|it| it.url == *url && it.options == *options) {
            return Ok(client);
        }
        let client = Box::leak(Box::new(Self::new(url.clone(), options.clone())?));
        clients.push(client);
        Ok(client)
    }

    fn new(url: SecretUrl, options: RpcOptions) -> anyhow::Result<Self> {
        let timeout = match std::env::var(TIMEOUT_VARIABLE) {
            Ok(text) => (text.trim().parse().ok())
                .filter(|seconds| (0.01..=3600.0).contains(seconds))
                .map(Duration::from_secs_f64)
                .with_context(|| format!("set {TIMEOUT_VARIABLE} to 0.01 to 3600 seconds"))?,
            Err(_) => DEFAULT_TIMEOUT,
        };
        let parts = Url::parse(url.expose()).expect("it was parsed before");
        let is_local = parts.host_str().is_some_and(|host| LOCAL_HOSTS.contains(&host));
        let in_url = [
            &parts[Position::BeforeUsername..Position::BeforeHost],
            &parts[Position::BeforePath..],
        ];
        let in_headers = options.headers.iter().map(|(_, value)| value.as_str());
        let secrets = in_url.into_iter().chain(in_headers).join(" ").to_lowercase();
        let config = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_local))
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(64)
            .max_idle_connections_per_host(64);
        let agent = config.build().new_agent();
        let (blocks_of_transactions, reached, gave_up) = Default::default();
        Ok(Self { url, blocks_of_transactions, options, secrets, agent, timeout, reached, gave_up })
    }

    pub(super) fn fetch_pin(
        &'static self,
        number: Option<u64>,
        stop: &AtomicBool,
    ) -> FetchResult<PinnedBlock> {
        let chain_id: U64 = self.request("eth_chainId", &json!([]), stop)?;
        Ok(PinnedBlock { chain_id: chain_id.to(), header: self.fetch_header(number, stop)? })
    }

    pub(super) fn fetch_header(
        &'static self,
        number: Option<u64>,
        stop: &AtomicBool,
    ) -> FetchResult<BlockHeader> {
        let tag = number.map_or("latest".to_owned(), |number| format!("{number:#x}"));
        let header: Option<BlockHeader> =
            self.request("eth_getBlockByNumber", &json!([tag, false]), stop)?;
        header.filter(|header| number.is_none_or(|number| header.number == number)).ok_or_else(
            || {
                let (url, name) = (&self.url, number.map_or(tag, |number| number.to_string()));
                FetchError::NoBlock(format!(
                    "{url} has no block {name}; choose one that its chain has"
                ))
            },
        )
    }

    /// Sends a request that only reads, with retries.
    pub(super) fn request<T: DeserializeOwned>(
        &'static self,
        method: &str,
        params: &Value,
        interrupt: &AtomicBool,
    ) -> FetchResult<T> {
        self.request_with(method, params, interrupt, reply::decode)
    }

    /// [`Self::request`], for a result that `decode` reads.
    pub(super) fn request_with<T>(
        &'static self,
        method: &str,
        params: &Value,
        interrupt: &AtomicBool,
        decode: fn(Value) -> Result<T, RpcError>,
    ) -> FetchResult<T> {
        let name = || format!("{method}{params}");
        let result = self.retry(name, interrupt, ErrorKind::may_pass, || {
            Ok(self.send(method, params, interrupt)?.and_then(decode))
        });
        result?.map_err(|error| self.failure(&name(), &error.to_string()))
    }

    /// Sends a test's own request, and returns the result or the node's refusal. The request may
    /// change the node, so it is repeated only after a rate limit. Errors leave out the parameters,
    /// which may hold a key.
    pub fn relay(
        &'static self,
        method: &str,
        params: &Value,
        interrupt: &AtomicBool,
    ) -> FetchResult<Result<Value, String>> {
        use ErrorKind::{Busy, RateLimit, Refused};
        let name = || method.escape_debug().to_string();
        let send = || self.send(method, params, interrupt);
        match self.retry(name, interrupt, |kind| kind == RateLimit, send)? {
            Ok(result) => Ok(Ok(result)),
            Err(RpcError { kind: Busy | Refused, cause, .. }) => Ok(Err(cause)),
            Err(error) => Err(self.failure(&name(), &error.to_string())),
        }
    }

    /// Repeats `attempt` with exponential backoff, until it succeeds or has an error that is not
    /// `worth_retrying`. `name` describes the request.
    fn retry<T>(
        &self,
        name: impl Fn() -> String,
        interrupt: &AtomicBool,
        worth_retrying: fn(ErrorKind) -> bool,
        attempt: impl Fn() -> FetchResult<Result<T, RpcError>>,
    ) -> FetchResult<Result<T, RpcError>> {
        let mut wait = self.options.first_wait.unwrap_or(self.timeout / FIRST_WAIT_DIVISOR);
        let longest_wait = self.timeout.max(wait);
        let mut attempts = 0;
        loop {
            if let Some((when, failure)) = &*self.gave_up.lock()
                && when.elapsed() < self.timeout
            {
                return Err(failure.clone());
            }
            attempts += 1;
            let error = match attempt()? {
                Err(error) if worth_retrying(error.kind) => error,
                result => return Ok(result),
            };
            let unreached =
                error.kind == ErrorKind::Unreachable && !self.reached.load(Ordering::Relaxed);
            let most = match self.options.retries {
                _ if unreached => ATTEMPTS_TO_REACH,
                Some(retries) => retries.saturating_add(1),
                None if error.kind == ErrorKind::RateLimit => ATTEMPTS_IF_RATE_LIMITED,
                None => ATTEMPTS,
            };
            if attempts >= most {
                let advice = if unreached { "check the URL" } else { "run again" };
                let cause = format!(
                    "{error}. It was tried {attempts} times; {advice} or use another endpoint \
                     (what was fetched is cached)"
                );
                let failure = self.failure(&name(), &cause);
                *self.gave_up.lock() = Some((Instant::now(), failure.clone()));
                return Err(failure);
            }
            debug!("Asking {} again: {error}", self.url);
            wait = wait.min(longest_wait);
            let until = Instant::now() + error.wait.unwrap_or_default().clamp(wait, longest_wait);
            while let Some(left) = until.checked_duration_since(Instant::now()) {
                check_interrupt(interrupt)?;
                std::thread::sleep(left.min(POLL));
            }
            wait *= 2;
        }
    }

    /// Sends a request once, and decodes its result.
    pub(super) fn attempt<T: DeserializeOwned>(
        &'static self,
        method: &str,
        params: &Value,
        interrupt: &AtomicBool,
    ) -> FetchResult<Result<T, RpcError>> {
        Ok(self.send(method, params, interrupt)?.and_then(reply::decode))
    }

    /// The HTTP exchange runs on a detached thread, so that an interrupt need not wait for it.
    fn send(
        &'static self,
        method: &str,
        params: &Value,
        interrupt: &AtomicBool,
    ) -> FetchResult<Result<Value, RpcError>> {
        check_interrupt(interrupt)?;
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let mut request = self.agent.post(self.url.expose()).content_type("application/json");
        for (name, value) in &self.options.headers {
            request = request.header(name, value);
        }
        let (sender, receiver) = mpsc::channel();
        let max_mib = reply::max_mib(method);
        let exchange = move || reply::read(request.send(body.to_string()), max_mib, &self.secrets);
        std::thread::Builder::new()
            .spawn(move || sender.send(exchange()))
            .map_err(|error| self.failure(method, &error.to_string()))?;
        let reply = loop {
            match receiver.recv_timeout(POLL) {
                Ok(reply) => break reply,
                Err(RecvTimeoutError::Timeout) => check_interrupt(interrupt)?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(self.failure(method, "the HTTP client crashed"));
                }
            }
        };
        let unreachable = reply.as_ref().is_err_and(|it| it.kind == ErrorKind::Unreachable);
        self.reached.fetch_or(!unreachable, Ordering::Relaxed);
        Ok(reply)
    }

    fn failure(&self, request: &str, cause: &str) -> FetchError {
        FetchError::Error(format!("the RPC request {request} to {} failed: {cause}", self.url))
    }
}
