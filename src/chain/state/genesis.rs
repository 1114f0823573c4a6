//! Reads a state dump: anvil's, a geth genesis file, or a bare map of accounts.

use std::collections::BTreeMap;
use std::io::Read;

use alloy_primitives::{Address, Bytes, U256, hex};
use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use crate::config::{parse_address, parse_uint};

/// The most bytes that a compressed dump may unpack to.
const MAX_UNPACKED: u64 = 1 << 30;

/// What a state dump says of one account.
#[derive(Debug)]
pub struct GenesisAccount {
    pub balance: Option<U256>,
    pub nonce: Option<u64>,
    pub code: Option<Bytes>,
    /// Each slot with its value.
    pub storage: Vec<(U256, U256)>,
}

#[derive(Deserialize)]
struct RawAccount {
    balance: Option<Value>,
    nonce: Option<Value>,
    code: Option<String>,
    storage: Option<BTreeMap<String, String>>,
}

/// The accounts in the text of a state dump.
pub fn parse_genesis(text: &str) -> Result<Vec<(Address, GenesisAccount)>> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let mut dump: Value = match text.trim_matches('"').strip_prefix("0x") {
        Some(digits) => serde_json::from_slice(&unpack(&hex::decode(digits)?)?)?,
        None => serde_json::from_str(text)?,
    };
    let inner = ["accounts", "alloc"].into_iter().find_map(|key| Some(dump.get_mut(key)?.take()));
    let accounts: BTreeMap<String, RawAccount> = serde_json::from_value(inner.unwrap_or(dump))
        .context("it must map addresses to their balance, nonce, code and storage")?;
    let parsed = accounts.iter().map(|(address, account)| {
        parse_account(address, account).with_context(|| format!("account {address:?}"))
    });
    parsed.collect()
}

fn unpack(packed: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    GzDecoder::new(packed).take(MAX_UNPACKED + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_UNPACKED, "it unpacks to more than 1 GiB");
    Ok(bytes)
}

fn parse_account(address: &str, raw: &RawAccount) -> Result<(Address, GenesisAccount)> {
    let number = |json: &Value| match json {
        Value::String(text) => parse_uint(text),
        _ => json.as_u64().map(U256::from).with_context(|| format!("put {json} in quotes")),
    };
    let nonce = |json| number(json)?.try_into().ok().context("the nonce exceeds 64 bits");
    let word = |text: &str| parse_uint(&format!("0x0{}", text.trim_start_matches("0x")));
    let slots = raw.storage.iter().flatten().map(|(key, value)| Ok((word(key)?, word(value)?)));
    let account = GenesisAccount {
        balance: raw.balance.as_ref().map(number).transpose()?,
        nonce: raw.nonce.as_ref().map(nonce).transpose()?,
        code: raw.code.as_deref().map(str::parse).transpose().context("the code is not hex")?,
        storage: slots.collect::<Result<_>>()?,
    };
    Ok((parse_address(address)?, account))
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    #[test]
    fn every_form_gives_the_same_accounts() {
        let bare = r#"{"0x10": {"balance": "0x20", "nonce": 3, "code": "0x00", "storage": {"0x1": "10"}}}"#;
        let wrapped = format!(r#"{{"block": 1, "accounts": {bare}}}"#);
        let mut packed = Vec::new();
        GzEncoder::new(wrapped.as_bytes(), Compression::fast()).read_to_end(&mut packed).unwrap();
        let quoted = format!("\u{feff}\"{}\"\r\n", hex::encode_prefixed(packed));
        let accounts = |text: &str| format!("{:?}", parse_genesis(text).unwrap());
        for part in ["balance: Some(32)", "nonce: Some(3)", "code: Some(0x00)", "[(1, 16)]"] {
            assert!(accounts(bare).contains(part), "{part}");
        }
        assert_eq!(accounts(&wrapped), accounts(bare));
        assert_eq!(accounts(&quoted), accounts(bare));
    }

    #[test]
    fn an_error_names_the_account() {
        let error = format!("{:#}", parse_genesis(r#"{"0x10": {"code": "0xzz"}}"#).unwrap_err());
        assert!(error.starts_with("account \"0x10\": the code is not hex"), "{error}");
    }
}
