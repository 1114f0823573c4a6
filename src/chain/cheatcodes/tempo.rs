//! Cheatcodes for the Tempo chain, as they behave on any other chain. None of Tempo's precompiles
//! exists here.

use alloy_primitives::{Address, B256, Bytes, LogData, U256, address, keccak256};
use alloy_sol_types::SolValue;

use super::accounts::no_precompile;
use super::emits::expect_event;
use super::expectations::expect_call;
use super::slot_names::data_slot;
use super::table::selector_of;
use super::verdicts::discard;
use super::{CheatContext, CheatResult, CheatcodeTable, Pure, Stateful, require};
use crate::chain::state::CellKind;

const SIGNATURE_VERIFIER: Address = address!("5165300000000000000000000000000000000000");
/// Where a TIP-20 token keeps its logo's URI, as a Solidity string, and what the URI may be.
const LOGO_SLOT: U256 = U256::from_limbs([5, 0, 0, 0]);
const MAX_LOGO_BYTES: usize = 256;
const LOGO_SCHEMES: [&str; 4] = ["https", "http", "ipfs", "data"];

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Pure, "isImplicitlyApproved", |_, (_,): (Address,)| Ok(false));
    table.add(Pure, "assumeImplicitApproval", |_, (_,): (Address,)| Err::<(), _>(discard()));
    for (name, function) in [
        ("expectKeychainVerified", "verifyKeychain(address,bytes32,bytes)"),
        ("expectKeychainAdminVerified", "verifyKeychainAdmin(address,bytes32,bytes)"),
    ] {
        table.add(Stateful, name, move |cx, arguments: (Address, B256, Bytes)| {
            let data = [&selector_of(function)[..], &arguments.abi_encode_params()].concat();
            expect_call(cx, SIGNATURE_VERIFIER, data.into())
        });
    }
    for kind in ["", "Tip20"] {
        table.add(Stateful, &format!("set{kind}LogoURI"), |cx, (token, uri): (Address, String)| {
            set_logo(cx, token, &uri)
        });
        let name = format!("expect{kind}LogoURIUpdated");
        table.add(Stateful, &name, |cx, (token, updater, uri): (Address, Address, String)| {
            let topics = vec![keccak256("LogoURIUpdated(address,string)"), updater.into_word()];
            let event = LogData::new_unchecked(topics, uri.abi_encode().into());
            expect_event(cx, token, event)
        });
    }
}

fn set_logo(cx: &mut CheatContext<'_>, token: Address, uri: &str) -> CheatResult {
    require(uri.len() <= MAX_LOGO_BYTES, "LogoURITooLong")?;
    let is_known = |scheme: &str| LOGO_SCHEMES.iter().any(|it| it.eq_ignore_ascii_case(scheme));
    let has_scheme = uri.split_once(':').is_some_and(|(scheme, _)| is_known(scheme));
    require(uri.is_empty() || has_scheme, "InvalidLogoURI")?;
    let account = no_precompile(cx, token)?;
    let word = |bytes: &[u8]| U256::from_be_bytes(B256::right_padding_from(bytes).0);
    // A string of under 32 bytes shares its slot with its length, and a longer one has a tail.
    let (head, tail) = match uri.len() {
        short @ ..32 => (word(uri.as_bytes()) | U256::from(2 * short), Vec::new()),
        long => (U256::from(2 * long + 1), uri.as_bytes().chunks(32).map(word).collect()),
    };
    let head_cell = cx.store.slot(account, CellKind::Storage, &LOGO_SLOT);
    let old_head = cx.store.read(head_cell);
    cx.store.write(head_cell, head);
    let old_bytes = old_head.saturating_to::<usize>() / 2;
    let old_bytes = if old_head.bit(0) && old_bytes <= MAX_LOGO_BYTES { old_bytes } else { 0 };
    let start = data_slot(LOGO_SLOT);
    for index in 0..tail.len().max(old_bytes.div_ceil(32)) {
        let cell = cx.store.slot(account, CellKind::Storage, &(start + U256::from(index)));
        cx.store.touch(cell);
        cx.store.write(cell, tail.get(index).copied().unwrap_or_default());
    }
    Ok(())
}
