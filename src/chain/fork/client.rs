//! A blocking JSON-RPC client that retries, and that an interrupt stops.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use alloy_primitives::U64;
use anyhow::{Context, anyhow};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tracing::debug;

use super::cache::{BlockHeader, PinnedBlock};
use super::reply::{self, RpcError};
use crate::chain::outcome::Interrupted;
use crate::config::SecretUrl;

const TIMEOUT_VARIABLE: &str = "MEDUSA_RPC_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
const ATTEMPTS: u32 = 8;
/// An endpoint that has never been reached is more likely mistyped than busy.
const ATTEMPTS_TO_REACH: u32 = 3;
/// The first wait is the time-out divided by this, and each further wait is twice as long.
const FIRST_WAIT_DIVISOR: u32 = 80;
/// How often a waiting thread checks the interrupt flag.
pub(super) const POLL: Duration = Duration::from_millis(50);

/// Why a fetch gave no value. Its text is free of the URL's secrets.
#[derive(Clone, Debug)]
pub(crate) enum FetchError {
    Interrupted,
    Error(String),
}

pub(crate) type FetchResult<T = ()> = Result<T, FetchError>;

impl From<FetchError> for anyhow::Error {
    fn from(failure: FetchError) -> Self {
        match failure {
            FetchError::Interrupted => Interrupted.into(),
            FetchError::Error(text) => anyhow!(text),
        }
    }
}

pub(super) fn check_interrupt(interrupt: &AtomicBool) -> FetchResult {
    if interrupt.load(Ordering::Relaxed) { Err(FetchError::Interrupted) } else { Ok(()) }
}

pub(super) struct Client {
    pub url: SecretUrl,
    agent: ureq::Agent,
    timeout: Duration,
    reached: AtomicBool,
    /// When and why a request last ran out of attempts. For one time-out after that, other requests
    /// fail at once with the same error.
    gave_up: Mutex<Option<(Instant, FetchError)>>,
}

impl Client {
    pub fn new(url: SecretUrl) -> anyhow::Result<Self> {
        let timeout = match std::env::var(TIMEOUT_VARIABLE) {
            Ok(text) => (text.trim().parse().ok())
                .filter(|seconds| (0.01..=3600.0).contains(seconds))
                .map(Duration::from_secs_f64)
                .with_context(|| format!("set {TIMEOUT_VARIABLE} to 0.01 to 3600 seconds"))?,
            Err(_) => DEFAULT_TIMEOUT,
        };
        let config = ureq::Agent::config_builder()
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(64)
            .max_idle_connections_per_host(64);
        let agent = config.build().new_agent();
        Ok(Self { url, agent, timeout, reached: false.into(), gave_up: Mutex::default() })
    }

    pub fn fetch_pin(&self, number: Option<u64>, stop: &AtomicBool) -> FetchResult<PinnedBlock> {
        let chain_id: U64 = self.request("eth_chainId", &json!([]), stop)?;
        Ok(PinnedBlock { chain_id: chain_id.to(), header: self.fetch_header(number, stop)? })
    }

    pub fn fetch_header(&self, number: Option<u64>, stop: &AtomicBool) -> FetchResult<BlockHeader> {
        let tag = number.map_or("latest".to_owned(), |number| format!("{number:#x}"));
        let header: Option<BlockHeader> =
            self.request("eth_getBlockByNumber", &json!([tag, false]), stop)?;
        header.filter(|header| number.is_none_or(|number| header.number == number)).ok_or_else(
            || {
                let (url, name) = (&self.url, number.map_or(tag, |number| number.to_string()));
                FetchError::Error(format!(
                    "{url} has no block {name}; choose one that its chain has"
                ))
            },
        )
    }

    /// Sends a request, with retries and exponential backoff.
    pub fn request<T: DeserializeOwned>(
        &self,
        method: &str,
        params: &Value,
        interrupt: &AtomicBool,
    ) -> FetchResult<T> {
        let (mut attempts, mut wait) = (0, self.timeout / FIRST_WAIT_DIVISOR);
        loop {
            if let Some((when, failure)) = &*self.gave_up.lock()
                && when.elapsed() < self.timeout
            {
                return Err(failure.clone());
            }
            attempts += 1;
            let (cause, most, asked_wait) = match self.attempt(method, params, interrupt)? {
                Ok(result) => return Ok(result),
                Err(RpcError::Permanent(cause)) => return Err(self.failure(method, params, &cause)),
                Err(RpcError::Unreachable(cause)) if !self.reached.load(Ordering::Relaxed) => {
                    (cause + "; check the URL", ATTEMPTS_TO_REACH, None)
                }
                Err(RpcError::Unreachable(cause)) => (cause, ATTEMPTS, None),
                Err(RpcError::Transient(cause, asked_wait)) => (cause, ATTEMPTS, asked_wait),
            };
            if attempts >= most {
                let cause = format!(
                    "{cause}. It was tried {attempts} times; run again or use another endpoint \
                     (what was fetched is cached)"
                );
                let failure = self.failure(method, params, &cause);
                *self.gave_up.lock() = Some((Instant::now(), failure.clone()));
                return Err(failure);
            }
            debug!("Asking {} for {method} again: {cause}", self.url);
            let until = Instant::now() + asked_wait.unwrap_or_default().min(self.timeout).max(wait);
            while let Some(left) = until.checked_duration_since(Instant::now()) {
                check_interrupt(interrupt)?;
                std::thread::sleep(left.min(POLL));
            }
            wait *= 2;
        }
    }

    /// Sends a request once. The HTTP exchange runs on a detached thread, so that an interrupt need
    /// not wait for it.
    pub fn attempt<T: DeserializeOwned>(
        &self,
        method: &str,
        params: &Value,
        interrupt: &AtomicBool,
    ) -> FetchResult<Result<T, RpcError>> {
        check_interrupt(interrupt)?;
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = self.agent.post(self.url.expose()).content_type("application/json");
        let (sender, receiver) = mpsc::channel();
        let url = self.url.clone();
        std::thread::Builder::new()
            .spawn(move || sender.send(reply::read(request.send(body.to_string()), &url)))
            .map_err(|error| self.failure(method, params, &error.to_string()))?;
        let reply = loop {
            match receiver.recv_timeout(POLL) {
                Ok(reply) => break reply,
                Err(RecvTimeoutError::Timeout) => check_interrupt(interrupt)?,
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(self.failure(method, params, "the HTTP client crashed"));
                }
            }
        };
        self.reached.fetch_or(!matches!(reply, Err(RpcError::Unreachable(_))), Ordering::Relaxed);
        Ok(reply.and_then(reply::decode))
    }

    fn failure(&self, method: &str, params: &Value, cause: &str) -> FetchError {
        let url = &self.url;
        FetchError::Error(format!("the RPC request {method}{params} to {url} failed: {cause}"))
    }
}
