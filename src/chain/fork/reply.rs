//! Reads an endpoint's reply, trusting neither its size nor its text.

use std::fmt;
use std::io::Read;
use std::time::Duration;

use itertools::Itertools;
use regex::regex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Response, StatusCode};
use ureq::{Body, Error};

/// An account's fields, a slot and a proof are all under 1 MiB.
const MAX_MIB_OF_STATE: u64 = 8;
/// For blocks with their transactions, for events, and for the requests that tests make.
const MAX_MIB: u64 = 64;
const MAX_QUOTED_CHARS: usize = 200;
/// Shorter words of a URL, such as `v2`, are no secrets.
const MIN_SECRET_LEN: usize = 3;

/// Providers share no code for a rate limit, so their wording counts too.
const RATE_LIMIT_CODES: [i64; 3] = [429, 1008, -32005];
/// An internal error, and a gateway that found no node.
const BUSY_CODES: [i64; 2] = [-32603, -32055];

/// What went wrong with one attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ErrorKind {
    /// No connection was made, or it broke.
    Unreachable,
    /// There was no reply in time, or one that is not JSON-RPC.
    Broken,
    /// The request can never be sent or its reply read.
    Unusable,
    RateLimit,
    /// A limit that lasts too long to wait for.
    Quota,
    /// The node has deleted the state of the block.
    Pruned,
    /// A JSON-RPC error that may pass.
    Busy,
    /// Any other JSON-RPC error.
    Refused,
}

impl ErrorKind {
    pub fn may_pass(self) -> bool {
        matches!(self, Self::Unreachable | Self::Broken | Self::RateLimit | Self::Busy)
    }

    /// Classifies a JSON-RPC error. Its words come first, since nodes give pruned state and rate
    /// limits the code of an internal error.
    fn of(code: Option<i64>, message: &str) -> Self {
        let has_code = |codes: &[i64]| code.is_some_and(|code| codes.contains(&code));
        let pruned = regex!(
            "(?i)pruned|pruning|missing trie node|historical state|archive|\
             state.*(not |un)available|no state available"
        );
        let rate_limit = regex!(
            "(?i)rate.?limit|request (rate|limit|count)|too many requests|capacity|credits|quota|\
             compute units"
        );
        let busy = regex!(
            "(?i)limit|too many|timeout|timed out|try again|retry|temporar|header not found"
        );
        // A contract words the rest of a revert's message, and a query for too many events has the
        // code of a rate limit.
        if regex!(r"^execution reverted|more than \d+ results|block range").is_match(message) {
            Self::Refused
        } else if rate_limit.is_match(message) || has_code(&RATE_LIMIT_CODES) {
            if regex!("(?i)month").is_match(message) { Self::Quota } else { Self::RateLimit }
        } else if pruned.is_match(message) {
            Self::Pruned
        } else if busy.is_match(message) || has_code(&BUSY_CODES) {
            Self::Busy
        } else {
            Self::Refused
        }
    }

    fn because(self, cause: impl Into<String>) -> RpcError {
        RpcError { kind: self, cause: cause.into(), wait: None }
    }
}

#[derive(Debug)]
pub(super) struct RpcError {
    pub kind: ErrorKind,
    /// What happened, with the server's own words if it sent any.
    pub cause: String,
    /// The wait that the server asked for.
    pub wait: Option<Duration>,
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = &self.cause;
        match self.kind {
            ErrorKind::RateLimit => write!(f, "a rate limit was hit: {cause}"),
            ErrorKind::Quota => write!(
                f,
                "the rate limit for the month was hit: {cause}; use another key or endpoint"
            ),
            ErrorKind::Pruned => write!(
                f,
                "the state of this block is pruned: {cause}; use an archive node or a newer block"
            ),
            ErrorKind::Refused => {
                write!(f, "{cause}; check the key, and that it serves this block")
            }
            _ => f.write_str(cause),
        }
    }
}

/// The limit on the size of the reply to a method.
pub(super) fn max_mib(method: &str) -> u64 {
    let of_state = regex!("^eth_get(Balance|TransactionCount|Code|StorageAt|Proof)$");
    if of_state.is_match(method) { MAX_MIB_OF_STATE } else { MAX_MIB }
}

/// The `result` of a reply. Errors quote no word of `secrets`, which is in lower case.
pub(super) fn read(
    sent: Result<Response<Body>, Error>,
    max_mib: u64,
    secrets: &str,
) -> Result<Value, RpcError> {
    let mut response = sent.map_err(transport_error)?;
    // The limit is on the unpacked bytes, since a compressed reply can be tiny.
    let mut body = Vec::new();
    let mut reader = response.body_mut().as_reader().take((max_mib << 20) + 1);
    reader.read_to_end(&mut body).map_err(|error| transport_error(error.into()))?;
    if body.len() as u64 > max_mib << 20 {
        let cause = format!("the reply is over the limit of {max_mib} MiB");
        return Err(ErrorKind::Unusable.because(cause));
    }
    if response.status().is_success() {
        return result_of(&body, secrets);
    }
    let seconds = response.headers().get("retry-after").and_then(|value| value.to_str().ok());
    let wait = seconds.and_then(|text| text.parse().ok()).map(Duration::from_secs);
    Err(RpcError { wait, ..status_error(response.status(), &body, secrets) })
}

/// The error of a reply whose HTTP status is not a success. Its body may be JSON-RPC or any text.
fn status_error(status: StatusCode, body: &[u8], secrets: &str) -> RpcError {
    let reply: Value = serde_json::from_slice(body).unwrap_or_default();
    let text = String::from_utf8_lossy(body);
    let message = message_of(&reply["error"]).unwrap_or(text.trim());
    let mut cause = format!("HTTP {status}");
    // An HTML page begins with nothing that is worth quoting.
    let message = if message.starts_with('<') { "" } else { message };
    if !message.is_empty() {
        cause += &format!(", and {}", quote(message, secrets));
    }
    match ErrorKind::of(reply["error"]["code"].as_i64(), message) {
        kind @ (ErrorKind::RateLimit | ErrorKind::Quota | ErrorKind::Pruned) => kind.because(cause),
        _ if status == 429 => ErrorKind::RateLimit.because(cause),
        _ if status == 408 || status.is_server_error() => ErrorKind::Broken.because(cause),
        _ => ErrorKind::Unusable.because(cause + "; check the URL and its key"),
    }
}

/// ureq's own messages may quote the URL, so none is passed on.
fn transport_error(error: Error) -> RpcError {
    use ErrorKind::{Broken, Unreachable, Unusable};
    let handshake = "the TLS handshake failed; the server's certificate must come from an \
                     authority that the system trusts, or that SSL_CERT_FILE names";
    match error {
        Error::Timeout(_) => Broken.because("it timed out (MEDUSA_RPC_TIMEOUT sets the seconds)"),
        Error::HostNotFound => Unreachable.because("the host was not found"),
        Error::Tls(_) | Error::Rustls(_) => Unreachable.because(handshake),
        // rustls reports a refused certificate through its stream.
        Error::Io(error) if error.to_string().contains("certificate") => {
            Unreachable.because(handshake)
        }
        Error::Io(error) => {
            Unreachable.because(format!("the connection failed ({})", error.kind()))
        }
        Error::ConnectionFailed => Unreachable.because("the connection failed"),
        Error::ConnectProxyFailed(_) => {
            Unreachable.because("the proxy made no connection (NO_PROXY lists exceptions)")
        }
        Error::BadUri(_) | Error::Http(_) => Unusable.because("the URL or a header is not valid"),
        _ => Broken.because("the reply is not valid HTTP"),
    }
}

fn message_of(error: &Value) -> Option<&str> {
    error["message"].as_str().or(error.as_str())
}

fn result_of(body: &[u8], secrets: &str) -> Result<Value, RpcError> {
    let mut reply: Value = serde_json::from_slice(body).map_err(|_| {
        ErrorKind::Broken.because("the reply is not JSON, or is nested over 128 deep")
    })?;
    let error = &reply["error"];
    if !error.is_null() {
        let message = message_of(error).unwrap_or_default();
        return Err(ErrorKind::of(error["code"].as_i64(), message).because(quote(message, secrets)));
    }
    let is_ours = reply["id"] == 1;
    let result = reply.get_mut("result").filter(|_| is_ours).map(Value::take);
    result.ok_or_else(|| ErrorKind::Broken.because("the reply is not a JSON-RPC answer"))
}

/// Text must be hex, since the lenient parsers of numbers and bytes take `""` for zero.
pub(super) fn decode<T: DeserializeOwned>(result: Value) -> Result<T, RpcError> {
    let is_hex = result.as_str().is_some_and(|text| text.starts_with("0x"));
    if is_hex || result.is_object() || result.is_null() {
        decode_any(result)
    } else {
        Err(malformed())
    }
}

pub(super) fn decode_any<T: DeserializeOwned>(result: Value) -> Result<T, RpcError> {
    serde_json::from_value(result).map_err(|_| malformed())
}

fn malformed() -> RpcError {
    ErrorKind::Broken.because("the result is malformed")
}

/// A server's message without control characters, and without any word of `secrets`.
fn quote(message: &str, secrets: &str) -> String {
    let words: Vec<_> = (secrets.split(|c: char| !c.is_alphanumeric()))
        .filter(|word| word.len() >= MIN_SECRET_LEN)
        .collect();
    let runs = message.chars().take(MAX_QUOTED_CHARS).chunk_by(|c| c.is_alphanumeric());
    let shown = runs.into_iter().map(|(is_word, run)| {
        let run: String = run.collect();
        let lower = run.to_lowercase();
        let is_secret = secrets.contains(&lower) || words.iter().any(|word| lower.contains(word));
        if is_word && run.len() >= MIN_SECRET_LEN && is_secret {
            "***".to_owned()
        } else {
            run.escape_debug().to_string()
        }
    });
    format!("the endpoint said \"{}\"", shown.collect::<String>())
}

#[cfg(test)]
mod tests {
    use alloy_primitives::{Bytes, U256};
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn word(body: &str) -> Result<U256, RpcError> {
        result_of(body.as_bytes(), "").and_then(decode)
    }

    #[test]
    fn only_a_hex_result_is_a_value() {
        assert_eq!(word(r#"{"id":1,"result":"0x2a","error":null}"#).unwrap(), U256::from(42));
        for result in ["null", "\"\"", "0", "false", "[]", "{}", "\"12\"", "\"0xzz\""] {
            assert!(word(&format!(r#"{{"id":1,"result":{result}}}"#)).is_err(), "{result}");
            assert!(decode::<Bytes>(serde_json::from_str(result).unwrap()).is_err(), "{result}");
        }
        for body in ["", "[]", "7", r#"{"id":1}"#, r#"{"id":2,"result":"0x0"}"#] {
            assert!(word(body).is_err(), "{body}");
        }
        assert!(word(&"[".repeat(1 << 20)).is_err());
    }

    #[test]
    fn errors_are_told_apart_by_their_code_and_words() {
        use ErrorKind::*;
        for (code, message, kind) in [
            (-32005, "slow down", RateLimit),
            (1008, "maximum number of concurrent requests reached", RateLimit),
            (-1, "Too Many Requests", RateLimit),
            (-32012, "credits limited to 6000/sec", RateLimit),
            (-32007, "100/second request limit reached", RateLimit),
            (429, "Monthly capacity limit exceeded", Quota),
            (-32000, "missing trie node", Pruned),
            (-32603, "state at block #100 is pruned", Pruned),
            (-32055, "upstream unavailable", Busy),
            (-32000, "header not found", Busy),
            (-32601, "method not found", Refused),
            (-32005, "query returned more than 10000 results", Refused),
            (3, "execution reverted: rate limit", Refused),
        ] {
            let reply = json!({"id": 1, "error": {"code": code, "message": message}});
            let error = word(&reply.to_string()).unwrap_err();
            assert_eq!((error.kind, error.to_string().contains(message)), (kind, true), "{error}");
        }
    }

    proptest! {
        #[test]
        fn quotes_hold_no_key(key in "[a-zA-Z0-9]{8,32}", before in ".{0,210}", after in ".{0,9}") {
            let secrets = format!("user:p%40{key}@ /v2/{key}").to_lowercase();
            let quoted = quote(&format!("{before}\x1b{key}{after}"), &secrets);
            prop_assert!(!quoted.contains(&key[..8]) && !quoted.contains(char::is_control));
        }
    }
}
