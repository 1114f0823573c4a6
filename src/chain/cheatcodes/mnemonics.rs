//! Keys that are derived from a BIP-39 mnemonic.

use alloy_primitives::{Address, U256};
use coins_bip32::BIP32_HARDEN;
use coins_bip32::prelude::{SigningKey, XPriv};
use coins_bip39::{
    ChineseSimplified, ChineseTraditional, Czech, English, French, Italian, Japanese, Korean,
    Mnemonic, Portuguese, Spanish, Wordlist,
};

use super::keys::remember;
use super::{CheatContext, CheatResult, CheatcodeTable, Pure, Stateful, overloads, require};
use crate::secrets;

const DEFAULT_PATH: &str = "m/44'/60'/0'/0/";
const ENGLISH: &str = "english";
/// The most keys that one call derives, since a cheatcode uses no gas and cannot be interrupted.
const MAX_COUNT: u32 = 1000;

pub(super) fn declare(table: &mut CheatcodeTable) {
    overloads!(table, Pure, "deriveKey", |_| {
        (phrase: String, index: u32) => derive(&phrase, DEFAULT_PATH, ENGLISH, index),
        (phrase: String, path: String, index: u32) => derive(&phrase, &path, ENGLISH, index),
        (phrase: String, index: u32, language: String) =>
            derive(&phrase, DEFAULT_PATH, &language, index),
        (phrase: String, path: String, index: u32, language: String) =>
            derive(&phrase, &path, &language, index),
    });
    overloads!(table, Stateful, "rememberKeys", |cx| {
        (phrase: String, path: String, count: u32) =>
            remember_first(cx, &phrase, &path, ENGLISH, count),
        (phrase: String, path: String, language: String, count: u32) =>
            remember_first(cx, &phrase, &path, &language, count),
    });
}

fn derive(phrase: &str, path: &str, language: &str, index: u32) -> CheatResult<U256> {
    child_key(&master_key(phrase, language)?, phrase, path, index)
}

fn remember_first(
    cx: &mut CheatContext<'_>,
    phrase: &str,
    path: &str,
    language: &str,
    count: u32,
) -> CheatResult<Vec<Address>> {
    require(count <= MAX_COUNT, &format!("one call derives at most {MAX_COUNT} keys"))?;
    let master = master_key(phrase, language)?;
    (0..count).map(|index| remember(cx, child_key(&master, phrase, path, index)?)).collect()
}

fn master_key(phrase: &str, language: &str) -> CheatResult<XPriv> {
    fn of<W: Wordlist>(phrase: &str) -> Option<XPriv> {
        Mnemonic::<W>::new_from_phrase(phrase).ok()?.master_key(None).ok()
    }
    let key = match language {
        "chinese_simplified" => of::<ChineseSimplified>(phrase),
        "chinese_traditional" => of::<ChineseTraditional>(phrase),
        "czech" => of::<Czech>(phrase),
        ENGLISH => of::<English>(phrase),
        "french" => of::<French>(phrase),
        "italian" => of::<Italian>(phrase),
        "japanese" => of::<Japanese>(phrase),
        "korean" => of::<Korean>(phrase),
        "portuguese" => of::<Portuguese>(phrase),
        "spanish" => of::<Spanish>(phrase),
        _ => return Err(format!("unsupported mnemonic language: {language:?}").into()),
    };
    // The library's error would repeat the phrase.
    Ok(key.ok_or_else(|| format!("the phrase is not a BIP-39 mnemonic in {language}"))?)
}

fn child_key(master: &XPriv, phrase: &str, path: &str, index: u32) -> CheatResult<U256> {
    let path = format!("{}/{index}", path.trim_end_matches('/'));
    // The library would take such an index for another one.
    let mut indices = path.split(['/', '\'', 'h']).flat_map(str::parse::<u32>);
    require(indices.all(|it| it < BIP32_HARDEN), "an index of a BIP-32 path must be below 2^31")?;
    let derived = master.derive_path(&*path)?;
    let key: &SigningKey = derived.as_ref();
    let key = U256::from_be_slice(&key.to_bytes());
    secrets::register_derived_key(phrase, &path, key);
    Ok(key)
}
