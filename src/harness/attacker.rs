//! Adds the attacker to a deployed harness, and gives the senders its code under `call_override`.
//!
//! Both happen after the project's own set-up, which therefore runs as it does without them.

use alloy_primitives::{Address, B256, U256, address, b256, uint};
use anyhow::{Result, ensure};

use super::watchdog::Watchdog;
use super::{Harness, SetupStep, approvals};
use crate::chain::{ATTACKER_CODE, Transaction};
use crate::sequence::Call;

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
    /// Contracts through which the attacker may make an inner call, to pass a lock that is held per
    /// sender. They answer as the attacker does, start without ether, and send no step.
    pub accomplices: [Address; 3],
}

impl Attacker {
    /// The attacker of every campaign. Its key is the hash of `medusa attacker`.
    pub const FIXED: Self = Self {
        address: address!("0x276569e0b24281db59394f3b942b28e4c05867cb"),
        key: b256!("0x6e5d4107a9cda13795bfcef9f47be754ff5aebe94c420ccdd9f6257a6f1a5918"),
        origin: address!("0x00000000000000000000000000000000000a77ac"),
        accomplices: [
            address!("0xacc0000000000000000000000000000000000001"),
            address!("0xacc0000000000000000000000000000000000002"),
            address!("0xacc0000000000000000000000000000000000003"),
        ],
    };
}

impl Harness {
    /// The transaction that makes a fuzzed call.
    #[inline]
    pub(crate) fn transaction<'a>(&self, call: &'a Call) -> Transaction<'a> {
        Transaction {
            from: call.sender,
            origin: self.origin_of(call.sender),
            to: call.target,
            data: &call.data,
            value: call.value,
            mint: self.settings.calls.mint_value,
            gas_limit: self.settings.calls.gas_limit,
            gas_price: call.gas_price,
            script: if self.reentrant_senders.is_empty() { None } else { Some(call) },
        }
    }

    /// Whether there is no attacker, although `step` names it or chooses what it returns.
    pub(crate) fn lacks_attacker_for(&self, step: &Call) -> bool {
        let address = Attacker::FIXED.address;
        let needs_attacker = |call: &Call| {
            call.sender == address
                || call.data.windows(Address::len_bytes()).any(|bytes| bytes == address.as_slice())
                || call.callbacks.iter().any(|callback| !callback.ends_as_usual())
        };
        self.attacker.is_none() && step.walk().any(needs_attacker)
    }

    /// The `tx.origin` of the calls that `sender` sends, if that is another account.
    #[inline]
    pub(crate) fn origin_of(&self, sender: Address) -> Option<Address> {
        self.attacker.as_ref().filter(|it| it.address == sender).map(|it| it.origin)
    }
}

/// The attacker approves the deployed tokens, and these further `tokens`.
pub(super) fn install(
    harness: &mut Harness,
    tokens: &[Address],
    watchdog: &Watchdog,
) -> Result<()> {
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
        let attacker @ Attacker { address, accomplices, .. } = Attacker::FIXED;
        ensure!(
            !chain.is_contract(address),
            "the set-up puts code at {address}, which is the attacker's address; use another"
        );
        harness.attacker = Some(attacker);
        for list in [&mut harness.senders, &mut harness.reentrant_senders] {
            list.retain(|it| *it != address);
            list.push(address);
        }
        harness.reentrant_senders.extend(accomplices.iter().filter(|&&it| !chain.is_contract(it)));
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
    if let Some(Attacker { address, .. }) = harness.attacker {
        steps.extend(approvals::approve_all(&mut chain, harness, address, tokens)?);
    }
    chain.check_fetches()?;
    harness.image = chain.image();
    harness.setup = harness.setup.iter().cloned().chain(steps).collect();
    Ok(())
}
