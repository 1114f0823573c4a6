//! secp256k1 keys, their addresses and signatures.

use std::sync::Arc;

use alloy_primitives::{Address, B256, U256, keccak256};
use coins_bip32::prelude::SigningKey;
use coins_bip39::{English, Mnemonic};
use itertools::Itertools;
use secp256k1::{Message, SECP256K1, SecretKey};

use super::{AbiValue, CheatContext, CheatResult, CheatcodeTable, Pure, Stateful, overloads};
use crate::secrets;

const MAX_CACHED_KEYS: usize = 1 << 14;
const DEFAULT_PATH: &str = "m/44'/60'/0'/0/";

/// forge-std's `Wallet`: the address, the public key's x and y, and the private key.
pub(super) type Wallet = (Address, U256, U256, U256);

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Pure, "createWallet", |_, (key,): (U256,)| wallet(key));
    overloads!(table, Stateful, "createWallet", |cx| {
        (key: U256, name: String) => named_wallet(cx, key, name),
        (name: String) => named_wallet(cx, keccak256(&name).into(), name),
    });
    table.add(Stateful, "rememberKey", |cx, (key,): (U256,)| remember(cx, key));
    declare_signer(table, "sign", sign);
    declare_signer(table, "signCompact", sign_compact);

    table.add(Pure, "addr", |cx, (key,): (U256,)| address_of(cx, key));
    overloads!(table, Pure, "deriveKey", |_| {
        (phrase: String, index: u32) => derive(&phrase, DEFAULT_PATH, index),
        (phrase: String, path: String, index: u32) => derive(&phrase, &path, index),
    });
}

fn declare_signer<R: AbiValue>(
    table: &mut CheatcodeTable,
    name: &str,
    sign: fn(U256, B256) -> CheatResult<R>,
) {
    overloads!(table, Pure, name, |_| {
        (key: U256, digest: B256) => sign(key, digest),
        (wallet: Wallet, digest: B256) => sign(wallet.3, digest),
    });
    overloads!(table, Stateful, name, |cx| {
        (signer: Address, digest: B256) => sign(remembered(cx, Some(signer))?, digest),
        (digest: B256) => sign(remembered(cx, None)?, digest),
    });
}

pub(super) fn remember(cx: &mut CheatContext<'_>, key: U256) -> CheatResult<Address> {
    let address = address_of(cx, key)?;
    if !cx.cheats.state().keys.contains(&(address, key)) {
        cx.cheats.per_tx.growth += cx.cheats.state().keys.len();
        Arc::make_mut(&mut cx.cheats.edit().keys).push((address, key));
    }
    Ok(address)
}

/// The key of `signer`, or the only key.
fn remembered(cx: &CheatContext<'_>, signer: Option<Address>) -> CheatResult<U256> {
    let keys = cx.cheats.state().keys.iter();
    let keys = keys.filter(|(address, _)| signer.is_none_or(|signer| signer == *address));
    let key = keys.map(|&(_, key)| key).exactly_one();
    key.map_err(|_| "the signer must be one whose key was given to `rememberKey`".into())
}

fn secret(key: U256) -> CheatResult<SecretKey> {
    SecretKey::from_byte_array(key.to_be_bytes())
        .map_err(|_| "a private key must be above 0 and below the order of secp256k1".into())
}

fn wallet(key: U256) -> CheatResult<Wallet> {
    let point = secret(key)?.public_key(SECP256K1).serialize_uncompressed();
    let (x, y) = (U256::from_be_slice(&point[1..33]), U256::from_be_slice(&point[33..]));
    Ok((Address::from_raw_public_key(&point[1..]), x, y, key))
}

fn named_wallet(cx: &mut CheatContext<'_>, key: U256, name: String) -> CheatResult<Wallet> {
    let wallet = wallet(key)?;
    cx.set_label(wallet.0, name);
    Ok(wallet)
}

pub(super) fn address_of(cx: &mut CheatContext<'_>, key: U256) -> CheatResult<Address> {
    let cache = &mut cx.cheats.addresses_of_keys;
    if let Some(&address) = cache.get(&key) {
        return Ok(address);
    }
    if cache.len() == MAX_CACHED_KEYS {
        cache.clear();
    }
    Ok(*cache.entry(key).or_insert(wallet(key)?.0))
}

/// Returns `v`, `r` and `s`.
pub(super) fn sign(key: U256, digest: B256) -> CheatResult<(u16, B256, B256)> {
    let signature = SECP256K1.sign_ecdsa_recoverable(Message::from_digest(digest.0), &secret(key)?);
    let (parity, bytes) = signature.serialize_compact();
    let v = 27 + i32::from(parity) as u16;
    Ok((v, B256::from_slice(&bytes[..32]), B256::from_slice(&bytes[32..])))
}

/// EIP-2098 keeps the parity in the top bit of `s`.
fn sign_compact(key: U256, digest: B256) -> CheatResult<(B256, B256)> {
    let (v, r, mut s) = sign(key, digest)?;
    s[0] |= u8::from(v == 28) << 7;
    Ok((r, s))
}

fn derive(phrase: &str, path: &str, index: u32) -> CheatResult<U256> {
    // The library's error would repeat the phrase.
    let mnemonic = Mnemonic::<English>::new_from_phrase(phrase)
        .map_err(|_| "the phrase is not an English BIP-39 mnemonic")?;
    let path = format!("{}/{index}", path.trim_end_matches('/'));
    let derived = mnemonic.derive_key(&*path, None)?;
    let key: &SigningKey = derived.as_ref();
    let key = U256::from_be_slice(&key.to_bytes());
    secrets::register_derived_key(phrase, &path, key);
    Ok(key)
}
