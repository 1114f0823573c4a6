//! Reads a state dump: anvil's, a geth genesis file, or a bare map of accounts.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use alloy_primitives::{U256, hex};
use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use super::SetupStep;
use crate::config::{parse_address, parse_uint};

/// The most bytes that a compressed dump may unpack to.
const MAX_UNPACKED: u64 = 1 << 30;

#[derive(Deserialize)]
struct GenesisAccount {
    balance: Option<Value>,
    nonce: Option<Value>,
    code: Option<String>,
    storage: Option<BTreeMap<String, String>>,
}

/// The steps that write the state in `file`.
pub(super) fn load(file: &Path) -> Result<Vec<SetupStep>> {
    let steps = std::fs::read_to_string(file).map_err(Into::into).and_then(|text| parse(&text));
    steps.with_context(|| format!("cannot load the genesisStateFile {}", file.display()))
}

fn parse(text: &str) -> Result<Vec<SetupStep>> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let mut dump: Value = match text.trim_matches('"').strip_prefix("0x") {
        Some(digits) => serde_json::from_slice(&unpack(&hex::decode(digits)?)?)?,
        None => serde_json::from_str(text)?,
    };
    let inner = ["accounts", "alloc"].into_iter().find_map(|key| Some(dump.get_mut(key)?.take()));
    let accounts: BTreeMap<String, GenesisAccount> = serde_json::from_value(inner.unwrap_or(dump))
        .context("it must map addresses to their balance, nonce, code and storage")?;
    let mut steps = Vec::new();
    for (address, account) in &accounts {
        write(address, account, &mut steps).with_context(|| format!("account {address:?}"))?;
    }
    Ok(steps)
}

fn unpack(packed: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    GzDecoder::new(packed).take(MAX_UNPACKED + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_UNPACKED, "it unpacks to more than 1 GiB");
    Ok(bytes)
}

fn write(address: &str, account: &GenesisAccount, steps: &mut Vec<SetupStep>) -> Result<()> {
    let address = parse_address(address)?;
    let number = |json: &Value| match json {
        Value::String(text) => parse_uint(text),
        _ => json.as_u64().map(U256::from).with_context(|| format!("put {json} in quotes")),
    };
    let word = |text: &str| parse_uint(&format!("0x0{}", text.trim_start_matches("0x")));
    if let Some(balance) = &account.balance {
        steps.push(SetupStep::Balance { address, wei: number(balance)? });
    }
    if let Some(nonce) = &account.nonce {
        let nonce = number(nonce)?.try_into().ok().context("the nonce exceeds 64 bits")?;
        steps.push(SetupStep::Nonce { address, nonce });
    }
    if let Some(code) = &account.code {
        steps.push(SetupStep::Code { address, code: code.parse().context("the code is not hex")? });
    }
    for (key, value) in account.storage.iter().flatten() {
        steps.push(SetupStep::Storage { address, key: word(key)?, value: word(value)? });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::read::GzEncoder;

    use super::*;

    #[test]
    fn every_form_gives_the_same_steps() {
        let bare = r#"{"0x10": {"balance": "0x20", "nonce": 3, "code": "0x00", "storage": {"0x1": "10"}}}"#;
        let wrapped = format!(r#"{{"block": 1, "accounts": {bare}}}"#);
        let mut packed = Vec::new();
        GzEncoder::new(wrapped.as_bytes(), Compression::fast()).read_to_end(&mut packed).unwrap();
        let quoted = format!("\u{feff}\"{}\"\r\n", hex::encode_prefixed(packed));
        let steps = |text: &str| format!("{:?}", parse(text).unwrap());
        for part in ["wei: 32", "nonce: 3", "code: 0x00", "key: 1, value: 16"] {
            assert!(steps(bare).contains(part), "{part}");
        }
        assert_eq!(steps(&wrapped), steps(bare));
        assert_eq!(steps(&quoted), steps(bare));
    }

    #[test]
    fn an_error_names_the_account() {
        let error = format!("{:#}", parse(r#"{"0x10": {"code": "0xzz"}}"#).unwrap_err());
        assert!(error.starts_with("account \"0x10\": the code is not hex"), "{error}");
    }
}
