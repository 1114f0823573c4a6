//! secp256k1 keys, their addresses and signatures.

use std::sync::Arc;

use alloy_primitives::{Address, B256, Bytes, U256, keccak256};
use itertools::Itertools;
use k256::ecdsa::hazmat::SignPrimitive;
use k256::{NonZeroScalar, Secp256k1};
use secp256k1::{Message, SECP256K1, SecretKey};

use super::curves::{coordinates, private_key};
use super::{
    AbiValue, CheatContext, CheatResult, CheatcodeTable, Cheats, Pure, Stateful, mnemonics,
    overloads, require,
};

const MAX_CACHED_KEYS: usize = 1 << 14;
/// Begins both a keychain signature of the Tempo chain, version 2, and the data that it signs.
const KEYCHAIN_TAG: &[u8] = &[0x04];

/// forge-std's `Wallet`: the address, the public key's x and y, and the private key.
pub(super) type Wallet = (Address, U256, U256, U256);

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Pure, "createWallet", |cx, (key,): (U256,)| known_wallet(cx, key));
    overloads!(table, Stateful, "createWallet", |cx| {
        (key: U256, name: String) => named_wallet(cx, key, name),
        (name: String) => named_wallet(cx, keccak256(&name).into(), name),
    });
    table.add(Stateful, "rememberKey", |cx, (key,): (U256,)| remember(cx, key));
    table.add(Stateful, "getWallets", |cx, ()| {
        Ok(cx.cheats.state().keys.iter().map(|&(address, _)| address).collect_vec())
    });
    declare_signer(table, "sign", sign);
    declare_signer(table, "signCompact", sign_compact);

    table.add(Pure, "addr", |cx, (key,): (U256,)| address_of(cx, key));
    table.add(Pure, "signWithNonceUnsafe", |_, (key, digest, nonce)| {
        sign_with_nonce(key, digest, nonce)
    });
    for name in ["signKeychain", "signKeychainAdmin"] {
        table.add(Pure, name, |_, (key, account, digest): (U256, Address, B256)| {
            let (v, r, s) =
                sign(key, keccak256([KEYCHAIN_TAG, &digest[..], &account[..]].concat()))?;
            Ok(Bytes::from([KEYCHAIN_TAG, &account[..], &r[..], &s[..], &[v as u8]].concat()))
        });
    }
    mnemonics::declare(table);
}

/// Makes `key` one that signs for its address, which is returned.
pub(super) fn remember(cx: &mut CheatContext<'_>, key: U256) -> CheatResult<Address> {
    let address = address_of(cx, key)?;
    if !cx.cheats.state().keys.contains(&(address, key)) {
        cx.cheats.per_tx.growth += cx.cheats.state().keys.len();
        Arc::make_mut(&mut cx.cheats.edit().keys).push((address, key));
    }
    Ok(address)
}

fn declare_signer<R: AbiValue>(
    table: &mut CheatcodeTable,
    name: &str,
    sign: fn(U256, B256) -> CheatResult<R>,
) {
    overloads!(table, Pure, name, |cx| {
        (key: U256, digest: B256) => address_of(cx, key).and_then(|_| sign(key, digest)),
        (wallet: Wallet, digest: B256) => address_of(cx, wallet.3).and_then(|_| sign(wallet.3, digest)),
    });
    overloads!(table, Stateful, name, |cx| {
        (signer: Address, digest: B256) => sign(remembered(cx, Some(signer))?, digest),
        (digest: B256) => sign(remembered(cx, None)?, digest),
    });
}

/// The key of `signer`, or the only key.
fn remembered(cx: &CheatContext<'_>, signer: Option<Address>) -> CheatResult<U256> {
    let keys = cx.cheats.state().keys.iter();
    let keys = keys.filter(|(address, _)| signer.is_none_or(|signer| signer == *address));
    let key = keys.map(|&(_, key)| key).exactly_one();
    key.map_err(|_| "the signer must be one whose key was given to `rememberKey`".into())
}

fn secret(key: U256) -> CheatResult<SecretKey> {
    Ok(SecretKey::from_byte_array(private_key::<Secp256k1>(key)?)?)
}

fn wallet(key: U256) -> CheatResult<Wallet> {
    let point = secret(key)?.public_key(SECP256K1).serialize_uncompressed();
    let (x, y) = coordinates(&point);
    Ok((Address::from_raw_public_key(&point[1..]), x, y, key))
}

fn known_wallet(cx: &mut CheatContext<'_>, key: U256) -> CheatResult<Wallet> {
    address_of(cx, key).and_then(|_| wallet(key))
}

fn named_wallet(cx: &mut CheatContext<'_>, key: U256, name: String) -> CheatResult<Wallet> {
    let wallet = known_wallet(cx, key)?;
    cx.set_label(wallet.0, name);
    Ok(wallet)
}

impl Cheats {
    /// The keys that cheatcodes were given on this chain, with their addresses, in any order.
    pub fn known_keys(&self) -> impl Iterator<Item = (Address, B256)> {
        self.addresses_of_keys.iter().map(|(&key, &address)| (address, key.into()))
    }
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

/// Like [`sign`], with the ephemeral key `nonce` in place of that of RFC 6979.
fn sign_with_nonce(key: U256, digest: B256, nonce: U256) -> CheatResult<(u16, B256, B256)> {
    let key = NonZeroScalar::try_from(&private_key::<Secp256k1>(key)?[..])?;
    require(!nonce.is_zero(), "nonce cannot be 0")?;
    let nonce = NonZeroScalar::try_from(&nonce.to_be_bytes::<32>()[..])
        .map_err(|_| "invalid nonce scalar")?;
    // k256 gives the low `s` that EIP-2 asks for, and the parity that goes with it.
    let (signature, recovery) = key.try_sign_prehashed(*nonce, &digest.0.into())?;
    let v = 27 + u16::from(recovery.is_some_and(|it| it.is_y_odd()));
    let (r, s) = signature.split_bytes();
    Ok((v, B256::new(r.into()), B256::new(s.into())))
}
