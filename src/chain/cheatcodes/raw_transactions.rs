//! `broadcastRawTransaction` and `executeTransaction`, which run a signed transaction.

use alloy_primitives::{Address, Bytes, Signature, U256, hex, keccak256};
use alloy_rlp::{Decodable, Encodable, Error, Header};
use revm::context::{TransactionType, TxEnv};
use revm::context_interface::transaction::SignedAuthorization;

use super::deferred::InnerKind;
use super::{CheatResult, CheatcodeTable, Stateful};

pub(super) fn declare(table: &mut CheatcodeTable) {
    // As on a chain, a transaction that reverts is still included.
    table.add(Stateful, "broadcastRawTransaction", |cx, (raw,): (Bytes,)| {
        let tx = decode(&raw)?;
        cx.defer(move |executor| {
            let ended = executor.run(&tx, InnerKind::Broadcast);
            Ok(ended.map(drop).map_err(|error| format!("transaction validation error: {error}"))?)
        })
    });
    table.add(Stateful, "executeTransaction", |cx, (raw,): (Bytes,)| {
        let tx = decode(&raw)?;
        cx.defer(move |executor| {
            let exit = executor.run(&tx, InnerKind::Simulated).map_err(|error| {
                format!("transaction execution failed: transaction validation error: {error}")
            })?;
            match exit.result {
                it if it.is_ok() => Ok(exit.output),
                it if it.is_revert() => {
                    Err(format!("transaction reverted: {}", hex::encode_prefixed(exit.output)))?
                }
                halt => Err(format!("transaction halted: {halt:?}"))?,
            }
        })
    });
}

fn decode(raw: &[u8]) -> CheatResult<TxEnv> {
    let (tx, signed, signature) = decode_envelope(raw)
        .map_err(|error| format!("failed to decode RLP-encoded transaction: {error}"))?;
    // A signature whose `s` is in the upper half is invalid (EIP-2).
    let caller = signature.recover_address_from_prehash(&keccak256(signed)).ok();
    let caller = caller.filter(|_| signature.normalize_s().is_none());
    Ok(TxEnv { caller: caller.ok_or("failed to recover signer: invalid signature")?, ..tx })
}

/// A transaction without its sender, the bytes that the sender signed, and the signature.
type Signed = (TxEnv, Vec<u8>, Signature);

/// A legacy transaction is a list. Any other is its type and a list (EIP-2718), perhaps wrapped in
/// a string.
fn decode_envelope(mut raw: &[u8]) -> Result<Signed, Error> {
    const UNKNOWN: Error = Error::Custom("Unexpected type flag, or a malformed legacy transaction");
    let whole = raw;
    if Header::decode(&mut raw)?.list {
        return decode_fields(TransactionType::Legacy, whole).map_err(|_| UNKNOWN);
    }
    let (&kind, mut list) = raw.split_first().ok_or(Error::InputTooShort)?;
    let kind = TransactionType::from(kind);
    if matches!(kind, TransactionType::Legacy | TransactionType::Custom) {
        return Err(UNKNOWN);
    }
    // A blob transaction may be the first item of a list that also has its blobs (EIP-4844).
    if kind == TransactionType::Eip4844
        && let Ok(items @ [alloy_rlp::EMPTY_LIST_CODE..=u8::MAX, ..]) =
            Header::decode_bytes(&mut { list }, true)
    {
        list = items;
    }
    decode_fields(kind, list)
}

fn decode_fields(kind: TransactionType, mut list: &[u8]) -> Result<Signed, Error> {
    use TransactionType::{Eip2930, Eip4844, Eip7702, Legacy};
    fn next<T: Decodable>(rest: &mut &[u8]) -> Result<T, Error> {
        T::decode(rest)
    }
    let fields = Header::decode_bytes(&mut list, true)?;
    let rest = &mut { fields };
    let mut tx = TxEnv { tx_type: kind as u8, chain_id: None, ..TxEnv::default() };
    if kind != Legacy {
        tx.chain_id = Some(next(rest)?);
    }
    tx.nonce = next(rest)?;
    if !matches!(kind, Legacy | Eip2930) {
        tx.gas_priority_fee = Some(next(rest)?);
    }
    (tx.gas_price, tx.gas_limit) = (next(rest)?, next(rest)?);
    let must_call = matches!(kind, Eip4844 | Eip7702);
    tx.kind = if must_call { next::<Address>(rest)?.into() } else { next(rest)? };
    (tx.value, tx.data) = (next(rest)?, next(rest)?);
    if kind != Legacy {
        tx.access_list = next(rest)?;
    }
    if kind == Eip4844 {
        (tx.max_fee_per_blob_gas, tx.blob_hashes) = (next(rest)?, next(rest)?);
    }
    if kind == Eip7702 {
        tx.set_signed_authorization(next::<Vec<SignedAuthorization>>(rest)?);
    }
    let mut payload = fields[..fields.len() - rest.len()].to_vec();
    let (v, r, s): (u64, U256, U256) = (next(rest)?, next(rest)?, next(rest)?);
    let is_odd = match (kind, v) {
        _ if !rest.is_empty() => return Err(Error::UnexpectedLength),
        (Legacy, 27 | 28) => v == 28,
        // `v` holds the chain's id, which is signed too (EIP-155).
        (Legacy, 35..) => {
            let chain_id = *tx.chain_id.insert((v - 35) / 2);
            [chain_id, 0, 0].iter().for_each(|field| field.encode(&mut payload));
            v.is_multiple_of(2)
        }
        (_, 0 | 1) if kind != Legacy => v == 1,
        _ => return Err(Error::Custom("invalid parity value")),
    };
    let mut signed = Vec::from_iter((kind != Legacy).then_some(kind as u8));
    Header { list: true, payload_length: payload.len() }.encode(&mut signed);
    signed.extend(payload);
    Ok((tx, signed, Signature::new(r, s, is_odd)))
}
