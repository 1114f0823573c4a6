//! P-256 and Ed25519 signatures, and arithmetic on the points of secp256k1.

use alloy_primitives::{B256, Bytes, U256};
use ed25519_consensus::{Signature, SigningKey, VerificationKey};
use k256::elliptic_curve::Curve;
use k256::elliptic_curve::bigint::ArrayEncoding;
use k256::elliptic_curve::ops::Reduce;
use k256::elliptic_curve::sec1::{FromEncodedPoint, ToEncodedPoint};
use k256::{EncodedPoint, ProjectivePoint, Scalar};
use p256::NistP256;
use p256::ecdsa::signature::hazmat::PrehashSigner;
use secp256k1::constants::FIELD_SIZE;

use super::{CheatResult, CheatcodeTable, Pure, overloads, require};

pub(super) fn declare(table: &mut CheatcodeTable) {
    declare_p256(table);
    declare_ed25519(table);
    declare_arithmetic(table);
}

/// The bytes of `key`, if it is a private key of the curve `C`.
pub(super) fn private_key<C: Curve>(key: U256) -> CheatResult<[u8; 32]> {
    let order = U256::from_be_slice(&C::ORDER.to_be_byte_array());
    require(!key.is_zero(), "private key cannot be 0")?;
    if key >= order {
        let curve = C::default();
        return Err(
            format!("private key must be less than the {curve:?} curve order ({order})").into()
        );
    }
    Ok(key.to_be_bytes())
}

fn declare_p256(table: &mut CheatcodeTable) {
    fn signer(key: U256) -> CheatResult<p256::ecdsa::SigningKey> {
        Ok(p256::ecdsa::SigningKey::from_slice(&private_key::<NistP256>(key)?)?)
    }
    table.add(Pure, "publicKeyP256", |_, (key,): (U256,)| {
        Ok(coordinates(signer(key)?.verifying_key().to_encoded_point(false).as_bytes()))
    });
    table.add(Pure, "signP256", |_, (key, digest): (U256, B256)| {
        let signature: p256::ecdsa::Signature = signer(key)?.sign_prehash(&digest[..])?;
        let (r, s) = signature.normalize_s().unwrap_or(signature).split_bytes();
        Ok((B256::new(r.into()), B256::new(s.into())))
    });
}

/// What is signed is a namespace followed by the message. Signatures are valid as ZIP 215 says.
fn declare_ed25519(table: &mut CheatcodeTable) {
    fn public_key(key: B256) -> B256 {
        SigningKey::from(key.0).verification_key().to_bytes().into()
    }
    table.add(Pure, "createEd25519Key", |_, (key,): (B256,)| Ok((public_key(key), key)));
    table.add(Pure, "publicKeyEd25519", |_, (key,): (B256,)| Ok(public_key(key)));
    table.add(Pure, "signEd25519", |_, (namespace, message, key): (Bytes, Bytes, B256)| {
        Ok(Bytes::from(SigningKey::from(key.0).sign(&[namespace, message].concat()).to_bytes()))
    });
    overloads!(table, Pure, "verifyEd25519", |_| {
        (signature: Bytes, namespace: Bytes, message: Bytes, key: B256) => {
            let verified = Signature::try_from(&signature[..]).and_then(|signature| {
                VerificationKey::try_from(key.0)?.verify(&signature, &[namespace, message].concat())
            });
            Ok(verified.is_ok())
        },
    });
}

/// The point at infinity is `(0, 0)` in affine coordinates, and `(0, 1, 0)` in projective ones.
fn declare_arithmetic(table: &mut CheatcodeTable) {
    let (first, second) = ("first point", "second point");
    let scalar =
        |word: U256| <Scalar as Reduce<k256::U256>>::reduce_bytes(&word.to_be_bytes().into());
    table.add(Pure, "ecAddAffine", move |_, (x, y, u, v)| {
        Ok(to_affine(affine(x, y, first)? + affine(u, v, second)?))
    });
    table.add(Pure, "ecMulAffine", move |_, (x, y, factor)| {
        Ok(to_affine(affine(x, y, "point")? * scalar(factor)))
    });
    table.add(Pure, "ecAddProjective", move |_, (x, y, z, u, v, w)| {
        Ok(to_projective(projective(x, y, z, first)? + projective(u, v, w, second)?))
    });
    table.add(Pure, "ecMulProjective", move |_, (x, y, z, factor)| {
        Ok(to_projective(projective(x, y, z, "point")? * scalar(factor)))
    });
}

fn affine(x: U256, y: U256, name: &str) -> CheatResult<ProjectivePoint> {
    if x.is_zero() && y.is_zero() {
        return Ok(ProjectivePoint::IDENTITY);
    }
    let [x, y] = [x, y].map(|it| it.to_be_bytes::<32>().into());
    let encoded = EncodedPoint::from_affine_coordinates(&x, &y, false);
    Ok(Option::from(ProjectivePoint::from_encoded_point(&encoded)).ok_or_else(|| invalid(name))?)
}

fn projective(x: U256, y: U256, z: U256, name: &str) -> CheatResult<ProjectivePoint> {
    let prime = U256::from_be_bytes(FIELD_SIZE);
    require(x.max(y).max(z) < prime, &invalid(name))?;
    match z.inv_mod(prime) {
        Some(inverse) => affine(x.mul_mod(inverse, prime), y.mul_mod(inverse, prime), name),
        None if x.is_zero() && !y.is_zero() => Ok(ProjectivePoint::IDENTITY),
        None => Err(invalid(name).into()),
    }
}

fn invalid(name: &str) -> String {
    format!("invalid secp256k1 {name}")
}

fn to_affine(point: ProjectivePoint) -> (U256, U256) {
    coordinates(point.to_encoded_point(false).as_bytes())
}

fn to_projective(point: ProjectivePoint) -> (U256, U256, U256) {
    let (x, y) = to_affine(point);
    if point == ProjectivePoint::IDENTITY { (x, U256::ONE, U256::ZERO) } else { (x, y, U256::ONE) }
}

/// The x and y of an uncompressed SEC 1 point: a tag, and both coordinates unless it is at infinity.
pub(super) fn coordinates(point: &[u8]) -> (U256, U256) {
    let (x, y) = point[1..].split_at(point.len() / 2);
    (U256::from_be_slice(x), U256::from_be_slice(y))
}
