//! Adds the attacker to a deployed harness, and gives the senders its code under `call_override`.
//!
//! Both happen after the project's own set-up, which therefore runs as it does without them.

use alloy_primitives::{Address, B256, U256, address, b256, uint};
use anyhow::{Result, ensure};

use super::watchdog::Watchdog;
use super::{Harness, SetupStep};
use crate::chain::ATTACKER_CODE;

/// The least that the attacker starts with: a million ether.
const LEAST_BALANCE: U256 = uint!(1_000_000_000_000_000_000_000_000_U256);
/// The percentage of calls to payable functions that get a value, in a Foundry suite that would
/// send none.
const VALUE_PERCENT: u8 = 85;

/// A sender that has both code and a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attacker {
    /// The address of `key`.
    pub address: Address,
    /// The private key, which is no secret.
    pub key: B256,
    /// The `tx.origin` of the calls that the attacker sends, since a contract starts no transaction.
    pub origin: Address,
}

impl Attacker {
    /// The attacker of every campaign. Its key is the hash of `medusa attacker`.
    pub const FIXED: Self = Self {
        address: address!("0x276569e0b24281db59394f3b942b28e4c05867cb"),
        key: b256!("0x6e5d4107a9cda13795bfcef9f47be754ff5aebe94c420ccdd9f6257a6f1a5918"),
        origin: address!("0x00000000000000000000000000000000000a77ac"),
    };
}

pub(super) fn install(harness: &mut Harness, watchdog: &Watchdog) -> Result<()> {
    let calls = &harness.settings.calls;
    if !calls.attacker && !calls.call_override {
        return Ok(());
    }
    let (mut chain, mut steps) = (harness.image.resume(watchdog.token.flag()), Vec::new());
    if calls.call_override {
        let plain = harness.senders.iter().filter(|&&it| !chain.is_contract(it));
        harness.reentrant_senders.extend(plain);
    }
    if calls.attacker {
        let attacker @ Attacker { address, .. } = Attacker::FIXED;
        ensure!(
            !chain.is_contract(address),
            "the set-up puts code at {address}, which is the attacker's address; use another"
        );
        harness.attacker = Some(attacker);
        for list in [&mut harness.senders, &mut harness.reentrant_senders] {
            list.retain(|it| *it != address);
            list.push(address);
        }
        harness.excluded_senders.retain(|it| *it != address);
        let wei = harness.settings.deploy.account_balance.max(LEAST_BALANCE);
        steps.push(SetupStep::Balance { address, wei });
        if calls.value_percent == 0 {
            harness.settings.calls.send_value(VALUE_PERCENT);
        }
    }
    let code = |&address| SetupStep::Code { address, code: ATTACKER_CODE.into() };
    steps.extend(harness.reentrant_senders.iter().map(code));
    for step in &steps {
        step.apply(&mut chain, &harness.settings)?;
    }
    chain.check_fetches()?;
    harness.image = chain.image();
    harness.setup = harness.setup.iter().cloned().chain(steps).collect();
    Ok(())
}
