//! Tells secrets from ordinary values, by their shape and by the name of their variable.
//!
//! A secret that is classed as ordinary leaks. An amount or a contract's name that is classed as a
//! secret is missing from the dictionary and from traces.

use std::ops::Range;

use alloy_primitives::{Address, U256, hex, keccak256};
use itertools::Itertools;
use regex::regex;

/// A variable with one of these words in its name holds a secret.
const SECRET_NAME_WORDS: &str = "KEY KEYS APIKEY PRIVATEKEY PRIVKEY PK SECRET SECRETS PASSWORD PASSWD \
    PASS PASSPHRASE PHRASE MNEMONIC SEED AUTH CREDENTIAL CREDENTIALS JWT";
/// The shortest token that counts as a secret regardless of its variable's name.
const MIN_TOKEN: usize = 16;
/// The longest word that is expected in a contract's or a network's name.
const MAX_WORD: usize = 14;

/// One way in which a secret can turn up in a contract.
#[derive(Debug, PartialEq)]
pub(super) enum Form {
    /// A private key, or another word.
    Number(U256),
    /// Bytes that were written as hex.
    Bytes(Vec<u8>),
    /// Text. The `public` range may be shown; for a URL that is the host, which error messages
    /// name.
    Text { text: String, public: Range<usize> },
    /// Text so short that it is recognised only as a whole value.
    Piece(String),
}

impl Form {
    fn text(text: &str) -> Self {
        Self::Text { text: text.to_owned(), public: 0..0 }
    }
}

/// The secrets in a variable's value, which may be a list or JSON. Empty for an ordinary value.
pub(super) fn forms(name: &str, value: &str) -> Vec<Form> {
    let is_named = names_a_secret(name, value);
    let (mut forms, mut has_text) = (Vec::new(), false);
    let tokens = regex!(r"[\w-]+").find_iter(value);
    for token in tokens.map(|token| token.as_str().trim_start_matches('-')) {
        if regex!(r"^(0x[[:xdigit:]]*|[0-9]+(e[0-9]+)?)$").is_match(token) {
            forms.extend(number(token, is_named));
        } else if !["true", "false"].iter().any(|flag| token.eq_ignore_ascii_case(flag)) {
            has_text = true;
            if token.len() >= MIN_TOKEN && looks_random(token) {
                // A key is often written without its `0x`.
                forms.extend(number(&format!("0x{token}"), true));
                forms.push(Form::text(token));
            }
        }
    }
    let mnemonics = regex!(r"[a-z]{3,8}( [a-z]{3,8}){11,}").find_iter(value);
    forms.extend(mnemonics.map(|phrase| Form::text(phrase.as_str())));
    let urls = regex!(r#"[a-z]+://(?<user>[^\s/"]*@)?(?<host>[^\s/?",]+/?)[^\s",]*"#);
    for url in urls.captures_iter(value) {
        let (whole, host) = (url.get_match(), url.name("host").expect("it is not optional"));
        let start = url.name("user").map_or(0, |user| user.end() - whole.start());
        let public = start..host.end() - whole.start();
        forms.push(Form::Text { text: whole.as_str().to_owned(), public });
    }
    if is_named && has_text && !urls.is_match(value) {
        forms.push(if value.len() < 8 { Form::Piece(value.into()) } else { Form::text(value) });
    }
    if has_text && !forms.is_empty() {
        // Tests often derive a private key by hashing a phrase.
        forms.push(Form::Number(keccak256(value).into()));
    }
    forms
}

fn names_a_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = name.split(|it: char| !it.is_ascii_alphabetic()).filter(|it| !it.is_empty());
    let words = words.collect_vec();
    // `TOKEN_NAME`, and a short `TOKEN` such as a symbol, describe an ERC-20 token.
    words.last() == Some(&"TOKEN") && value.len() >= 12
        || SECRET_NAME_WORDS.split(' ').any(|word| words.contains(&word))
}

/// The secret in a numeric token. A number is secret if it is wider than an address and not round.
/// If the variable's name suggests a secret (`is_named`), any number that is hard to guess is
/// secret.
fn number(token: &str, is_named: bool) -> Option<Form> {
    let has_filler = |digits: &str| {
        let digits = digits.trim_start_matches("0x").trim_start_matches('0').to_ascii_lowercase();
        digits.contains("00000000") || digits.contains("ffffffff")
    };
    let Ok(number) = token.parse::<U256>() else {
        // ABI-encoded data is padded with zeros, and the addresses in it are no secrets.
        let bytes = hex::decode(token).ok().filter(|it| it.len() > 32 && !has_filler(token));
        return bytes.map(Form::Bytes);
    };
    let is_address = token.parse::<Address>().is_ok();
    let is_round = has_filler(&number.to_string()) || has_filler(&format!("{number:x}"));
    let is_secret = match is_named {
        true => number.bit_len() > 160 || number.bit_len() > 56 && !is_address && !is_round,
        false => number.bit_len() > 160 && !is_round,
    };
    is_secret.then_some(Form::Number(number))
}

/// Whether a token is unlike a name such as `ERC4626VaultHandler` or `arbitrum-sepolia`.
fn looks_random(token: &str) -> bool {
    let class = |it: &u8| (it.is_ascii_digit(), it.is_ascii_lowercase(), it.is_ascii_uppercase());
    let runs = token.as_bytes().chunk_by(|a, b| class(a) == class(b)).collect_vec();
    let numbers = runs.iter().filter(|run| run[0].is_ascii_digit()).count();
    let lone_letters = runs.iter().filter(|run| matches!(run, [b'a'..=b'z'])).count();
    numbers + lone_letters > 2 || runs.iter().any(|run| run.len() > MAX_WORD)
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "4c0883a69102937d6231471b5dbb6204fe5129617082792ae468d01a3f362318";
    const ADDRESS: &str = "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48";

    #[test]
    fn counts_flags_amounts_addresses_and_names_are_ordinary() {
        let encoded = format!("0xa9059cbb{:0>64}{:0>64}", &ADDRESS[2..], "de0b6b3a7640000");
        for (name, value) in [
            ("RUNS", "5000"),
            ("USE_KEY", "true"),
            ("SEED", "123456789"),
            ("KEY_PRICE", "250000000000000000000"),
            ("AMOUNT", "123456789123456789123456789"),
            ("DELTA", "-123456789123456789123456789"),
            ("CAP", &U256::MAX.to_string()),
            ("CAP", &format!("1{}", "0".repeat(60))),
            ("SQRT_PRICE", "1461446703485210103287273052203988822378723970342"),
            ("TOKEN", ADDRESS),
            ("AUTH", &format!("{ADDRESS},{ADDRESS}")),
            ("TOKEN", "USDC"),
            ("TOKEN_NAME", "Wrapped Staked Ether"),
            ("TARGET", "ERC4626VaultHandler"),
            ("TARGET", "src/TransparentUpgradeableProxy.sol"),
            ("NETWORK", "arbitrum-sepolia-v2"),
            ("CALL", &encoded),
        ] {
            assert_eq!(forms(name, value), [], "{name}={value}");
        }
    }

    #[test]
    fn a_key_is_found_however_it_is_written() {
        let key = U256::from_str_radix(KEY, 16).unwrap();
        for value in [
            format!("0x{KEY}"),
            KEY.to_owned(),
            key.to_string(),
            format!("7, 0x{KEY},{ADDRESS}"),
            format!(r#"{{"owner": "{ADDRESS}", "signer": "0x{KEY}"}}"#),
        ] {
            assert!(forms("DEPLOYER", &value).contains(&Form::Number(key)), "{value}");
        }
    }

    #[test]
    fn tokens_phrases_and_named_values_are_secret() {
        for (name, value) in [
            ("ALCHEMY", "Xk3fT9aQ_zL0pWm7Rb2Yc8Ne"),
            ("WORDS", "test test test test test test test test test test test junk"),
            ("DB_PASSWORD", "correct horse"),
            ("API_TOKEN", "opensesameplease"),
        ] {
            assert!(forms(name, value).contains(&Form::text(value)), "{name}");
        }
    }
}
