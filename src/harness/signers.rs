//! The senders that the fuzzer may sign as.

use alloy_primitives::{Address, B256, U256};
use secp256k1::{Message, SECP256K1, SecretKey};
use tracing::warn;

use super::Harness;
use crate::secrets;

/// An account with its private key, which is never printed.
#[derive(Clone, Copy, derive_more::Debug)]
#[debug("Signer({address})")]
pub struct Signer {
    /// The account.
    pub address: Address,
    key: SecretKey,
}

impl Signer {
    /// `None` if `key` is no secp256k1 key.
    pub(super) fn new(address: Address, key: B256) -> Option<Self> {
        Some(Self { address, key: SecretKey::from_byte_array(key.0).ok()? })
    }

    /// `r` and a low `s` (EIP-2) that go with a `v` of 28 if `is_odd`, and of 27 otherwise. Nonces
    /// are derived as in RFC 6979, and tried until one has that parity. So `v` can stay as the
    /// calldata has it, wherever and however it is packed.
    pub(crate) fn sign(&self, digest: B256, is_odd: bool) -> (B256, B256) {
        let mut attempt = U256::ZERO;
        loop {
            let (message, extra) = (Message::from_digest(digest.0), attempt.to_be_bytes());
            let signature =
                SECP256K1.sign_ecdsa_recoverable_with_noncedata(message, &self.key, &extra);
            let (parity, bytes) = signature.serialize_compact();
            if i32::from(parity) == i32::from(is_odd) {
                return (B256::from_slice(&bytes[..32]), B256::from_slice(&bytes[32..]));
            }
            attempt += U256::ONE;
        }
    }
}

/// The attacker, and the listed senders among the accounts whose keys the set-up made `known`, in
/// ascending order. An account that may send only because anyone may is left out, since it is
/// usually a trusted signer that nobody thought of as a sender.
pub(super) fn list(harness: &Harness, known: &[Signer]) -> Vec<Signer> {
    let Some(attacker) = harness.attacker else { return Vec::new() };
    let is_forked = || harness.image.start(Default::default()).is_forked();
    let mut signers = Vec::from_iter(Signer::new(attacker.address, attacker.key));
    for signer in known.iter().filter(|it| harness.senders.contains(&it.address)) {
        if secrets::taints(&U256::from_be_bytes(signer.key.secret_bytes())) && is_forked() {
            warn!(
                "nothing is signed as {}: its key is a secret, and signatures made on a fork are valid on the real chain",
                signer.address
            );
        } else {
            signers.push(*signer);
        }
    }
    signers.sort_by_key(|it| it.address);
    signers.dedup_by_key(|it| it.address);
    signers
}

#[cfg(test)]
mod tests {
    use alloy_primitives::keccak256;
    use secp256k1::ecdsa::{RecoverableSignature, RecoveryId};

    use super::*;
    use crate::harness::Attacker;

    #[test]
    fn a_signature_has_the_parity_asked_for_and_a_low_s() {
        let signer = Signer::new(Attacker::FIXED.address, Attacker::FIXED.key).unwrap();
        for (digest, is_odd) in (0..32u8).map(|it| (keccak256([it / 2]), it % 2 == 1)) {
            let (r, s) = signer.sign(digest, is_odd);
            let parity = if is_odd { RecoveryId::One } else { RecoveryId::Zero };
            let signature = RecoverableSignature::from_compact(&[r.0, s.0].concat(), parity);
            let key = signature.unwrap().recover(Message::from_digest(digest.0)).unwrap();
            let recovered = Address::from_raw_public_key(&key.serialize_uncompressed()[1..]);
            assert_eq!((recovered, s[0] >> 7), (signer.address, 0));
        }
        assert_eq!(format!("{signer:?}"), format!("Signer({})", signer.address));
    }
}
