//! Reads an endpoint's reply, trusting neither its size nor its text.

use std::io::Read;
use std::time::Duration;

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::Response;
use ureq::{Body, Error};

use crate::config::SecretUrl;

/// The largest replies that we ask for, a block's header and a contract's code, are under 1 MiB.
const MAX_MIB: u64 = 8;
const MAX_QUOTED_CHARS: usize = 200;
/// Shorter words of a URL, such as `v2`, are no secrets.
const MIN_SECRET_LEN: usize = 3;
/// Providers share no code for "try again", so their wording counts too.
const BUSY_CODES: [i64; 3] = [429, -32005, -32603];
const BUSY_WORDS: [&str; 9] = [
    "rate",
    "limit",
    "too many",
    "capacity",
    "timeout",
    "timed out",
    "try again",
    "temporar",
    "header not found",
];

/// What went wrong with one attempt.
#[derive(Debug)]
pub(super) enum RpcError {
    /// No connection was made.
    Unreachable(String),
    /// A retry may succeed, after the wait that the server asked for, if any.
    Transient(String, Option<Duration>),
    /// A retry would fail too.
    Permanent(String),
}

fn transient(cause: &str) -> RpcError {
    RpcError::Transient(cause.to_owned(), None)
}

/// The `result` of a reply.
pub(super) fn read(
    sent: Result<Response<Body>, Error>,
    url: &SecretUrl,
) -> Result<Value, RpcError> {
    let mut response = sent.map_err(transport_error)?;
    let status = response.status();
    if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
        let seconds = response.headers().get("retry-after").and_then(|value| value.to_str().ok());
        let wait = seconds.and_then(|text| text.parse().ok()).map(Duration::from_secs);
        return Err(RpcError::Transient(format!("HTTP {status}"), wait));
    }
    // The limit is on the unpacked bytes, since a compressed reply can be tiny.
    let mut body = Vec::new();
    let mut reader = response.body_mut().as_reader().take((MAX_MIB << 20) + 1);
    reader.read_to_end(&mut body).map_err(|error| transport_error(error.into()))?;
    if body.len() as u64 > MAX_MIB << 20 {
        return Err(RpcError::Permanent(format!("the reply is over the limit of {MAX_MIB} MiB")));
    }
    match result_of(&body, url) {
        Err(RpcError::Permanent(cause)) => Err(RpcError::Permanent(cause)),
        _ if !status.is_success() => {
            Err(RpcError::Permanent(format!("HTTP {status}; check the URL and its key")))
        }
        result => result,
    }
}

/// ureq's own messages may quote the URL, so none is passed on.
fn transport_error(error: Error) -> RpcError {
    let no_connection = |cause: &str| RpcError::Unreachable(cause.to_owned());
    match error {
        Error::Timeout(_) => transient("it timed out (MEDUSA_RPC_TIMEOUT sets the seconds)"),
        Error::HostNotFound => no_connection("the host was not found"),
        Error::Io(error) => no_connection(&format!("the connection failed ({})", error.kind())),
        Error::ConnectionFailed | Error::ConnectProxyFailed(_) => {
            no_connection("the connection failed")
        }
        Error::Tls(_) | Error::Rustls(_) => no_connection("the TLS handshake failed"),
        Error::BadUri(_) | Error::Http(_) => RpcError::Permanent("the URL is not valid".into()),
        _ => transient("the reply is not valid HTTP"),
    }
}

fn result_of(body: &[u8], url: &SecretUrl) -> Result<Value, RpcError> {
    let mut reply: Value = serde_json::from_slice(body)
        .map_err(|_| transient("the reply is not JSON, or is nested over 128 deep"))?;
    let error = &reply["error"];
    if !error.is_null() {
        let message = error["message"].as_str().or(error.as_str()).unwrap_or_default();
        let cause = format!("the endpoint said \"{}\"", quote(message, url));
        let message = message.to_lowercase();
        let busy = error["code"].as_i64().is_some_and(|code| BUSY_CODES.contains(&code))
            || BUSY_WORDS.iter().any(|word| message.contains(word));
        let hint = "check the key, and that it serves this block (old ones need an archive node)";
        return Err(if busy {
            transient(&cause)
        } else {
            RpcError::Permanent(format!("{cause}; {hint}"))
        });
    }
    let is_ours = reply["id"] == 1;
    let result = reply.get_mut("result").filter(|_| is_ours).map(Value::take);
    result.ok_or_else(|| transient("the reply is not a JSON-RPC answer"))
}

/// Text must be hex, since the lenient parsers of numbers and bytes take `""` for zero.
pub(super) fn decode<T: DeserializeOwned>(result: Value) -> Result<T, RpcError> {
    let is_hex = result.as_str().is_some_and(|text| text.starts_with("0x"));
    let result = Some(result).filter(|result| is_hex || result.is_object() || result.is_null());
    let value = result.and_then(|result| serde_json::from_value(result).ok());
    value.ok_or_else(|| transient("the result is malformed"))
}

/// A server's message without control characters, and without any word of the URL.
fn quote(message: &str, url: &SecretUrl) -> String {
    let url = url.expose().to_lowercase();
    let secrets: Vec<_> = (url.split(|c: char| !c.is_alphanumeric()))
        .filter(|word| word.len() >= MIN_SECRET_LEN)
        .collect();
    let runs = message.chars().take(MAX_QUOTED_CHARS).chunk_by(|c| c.is_alphanumeric());
    let shown = runs.into_iter().map(|(is_word, run)| {
        let run: String = run.collect();
        let lower = run.to_lowercase();
        let is_secret = url.contains(&lower) || secrets.iter().any(|word| lower.contains(word));
        if is_word && run.len() >= MIN_SECRET_LEN && is_secret {
            "***".to_owned()
        } else {
            run.escape_debug().to_string()
        }
    });
    shown.collect()
}

#[cfg(test)]
mod tests {
    use alloy_primitives::{Bytes, U256};
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn word(body: &str) -> Result<U256, RpcError> {
        result_of(body.as_bytes(), &"http://localhost".parse().unwrap()).and_then(decode)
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
    fn rate_limits_are_transient_and_missing_state_is_permanent() {
        let error = |code: i64, message| {
            word(&json!({"id": 1, "error": {"code": code, "message": message}}).to_string())
        };
        assert!(matches!(error(-32005, "slow down"), Err(RpcError::Transient(..))));
        assert!(matches!(error(-1, "Too Many Requests"), Err(RpcError::Transient(..))));
        assert!(matches!(error(-32000, "missing trie node"), Err(RpcError::Permanent(_))));
    }

    proptest! {
        #[test]
        fn quotes_hold_no_key(key in "[a-zA-Z0-9]{8,32}", before in ".{0,210}", after in ".{0,9}") {
            let url = format!("https://user:p%40{key}@localhost/v2/{key}").parse().unwrap();
            let quoted = quote(&format!("{before}\x1b{key}{after}"), &url);
            prop_assert!(!quoted.contains(&key[..8]) && !quoted.contains(char::is_control));
        }
    }
}
