//! EIP-7702 delegations, and what else is attached to the next broadcast call.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::{Address, B256, Bytes, U256};
use alloy_sol_types::SolValue;
use revm::bytecode::Bytecode;
use revm::context_interface::transaction::{AccessList, Authorization, SignedAuthorization};

use super::{CheatContext, CheatResult, CheatcodeTable, Stateful, keys, overloads, require};
use crate::chain::state::Env;

/// forge-std's struct: the parity, `r`, `s`, the nonce and the implementation. The parity is a
/// `uint8`, for which alloy has no Rust type.
type SignedDelegation = (u16, B256, B256, u64, Address);
const SIGNED_DELEGATION: &str = "(uint8,bytes32,bytes32,uint64,address)";

/// What tests have attached to the transactions that calls stand for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Attachments {
    /// The nonce of the last delegation of each authority, and the number of its delegations.
    delegations: BTreeMap<Address, (u64, u64)>,
    pub has_blob: bool,
    pub access_list: AccessList,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    for (name, attaches) in [("signDelegation", false), ("signAndAttachDelegation", true)] {
        overloads!(table, Stateful, name, |cx| {
            (code: Address, key: U256) => sign(cx, code, key, None, false, attaches),
            (code: Address, key: U256, nonce: u64) =>
                sign(cx, code, key, Some(nonce), false, attaches),
            (code: Address, key: U256, any_chain: bool) =>
                sign(cx, code, key, None, any_chain, attaches),
        });
    }
    table.add_raw(Stateful, format!("attachDelegation({SIGNED_DELEGATION})"), "()", |cx, data| {
        attach(cx, SignedDelegation::abi_decode(data)?, false)
    });
    let signature = format!("attachDelegation({SIGNED_DELEGATION},bool)");
    table.add_raw(Stateful, signature, "()", |cx, data| {
        let (signed, any_chain) = <(SignedDelegation, bool)>::abi_decode(data)?;
        attach(cx, signed, any_chain)
    });
}

fn authorization(
    cx: &mut CheatContext<'_>,
    address: Address,
    nonce: u64,
    any_chain: bool,
) -> Authorization {
    let chain_id = if any_chain { U256::ZERO } else { cx.store.read(Env::ChainId.cell()) };
    Authorization { chain_id, address, nonce }
}

/// A transaction raises its sender's nonce before its delegations, and each of those raises the
/// nonce of its authority.
fn next_nonce(cx: &mut CheatContext<'_>, authority: Address) -> u64 {
    if let Some((last, _)) = cx.cheats.state().attachments.delegations.get(&authority) {
        return last.saturating_add(1);
    }
    let sends = cx.broadcaster().is_some_and(|broadcast| broadcast.sender == authority);
    cx.nonce_of(authority).saturating_add(sends.into())
}

fn sign(
    cx: &mut CheatContext<'_>,
    implementation: Address,
    key: U256,
    nonce: Option<u64>,
    any_chain: bool,
    attaches: bool,
) -> CheatResult<SignedDelegation> {
    let authority = keys::address_of(cx, key)?;
    let nonce = nonce.unwrap_or_else(|| next_nonce(cx, authority));
    let digest: B256 = authorization(cx, implementation, nonce, any_chain).signature_hash();
    let (v, r, s) = keys::sign(key, digest)?;
    if attaches {
        attach_for(cx, authority, implementation, nonce)?;
    }
    Ok((v - 27, r, s, nonce, implementation))
}

fn attach(
    cx: &mut CheatContext<'_>,
    (parity, r, s, nonce, implementation): SignedDelegation,
    any_chain: bool,
) -> CheatResult<Bytes> {
    let unsigned = authorization(cx, implementation, nonce, any_chain);
    let signed =
        SignedAuthorization::new_unchecked(unsigned, parity.try_into()?, r.into(), s.into());
    attach_for(cx, signed.recover_authority()?, implementation, nonce).map(|()| Bytes::new())
}

/// As in forge, the code changes at once, and the nonce only if the authority broadcasts a call.
fn attach_for(
    cx: &mut CheatContext<'_>,
    authority: Address,
    implementation: Address,
    nonce: u64,
) -> CheatResult {
    let expected = next_nonce(cx, authority);
    if nonce != expected {
        let message = format!("invalid nonce for {authority:?}: expected {expected}, got {nonce}");
        return Err(message.into());
    }
    cx.delegate(authority, implementation);
    let (last, count) = cx.edit_attachments().delegations.entry(authority).or_default();
    (*last, *count) = (nonce, *count + 1);
    Ok(())
}

impl CheatContext<'_> {
    /// Makes `authority` run the code of `implementation`, or none if that is the zero address.
    pub fn delegate(&mut self, authority: Address, implementation: Address) {
        let designator = Bytecode::new_eip7702(implementation);
        let code = if implementation.is_zero() { &[] } else { designator.original_byte_slice() };
        let account = self.store.account(authority);
        self.codes.set_code(self.store, self.tx, account, code);
    }

    pub(super) fn edit_attachments(&mut self) -> &mut Attachments {
        self.cheats.per_tx.growth += self.cheats.state().attachments.delegations.len();
        Arc::make_mut(&mut self.cheats.edit().attachments)
    }

    /// Spends the attached blob or delegations on a broadcast call. Returns how many of the
    /// delegations are the sender's own.
    pub(super) fn send_attachments(&mut self, sender: Address) -> CheatResult<u64> {
        let attached = &self.cheats.state().attachments;
        if !attached.has_blob && attached.delegations.is_empty() {
            return Ok(0);
        }
        let attached = self.edit_attachments();
        let delegations = std::mem::take(&mut attached.delegations);
        require(
            !std::mem::take(&mut attached.has_blob) || delegations.is_empty(),
            "both delegation and blob are active; `attachBlob` and `attachDelegation` are not \
             compatible",
        )?;
        Ok(delegations.get(&sender).map_or(0, |&(_, count)| count))
    }
}
