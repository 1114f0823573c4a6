//! The steps of a deployment, as data that can be run again, traced or written as a test.

use std::sync::Arc;

use alloy_primitives::{Address, Bytes, U256};
use anyhow::Result;

use super::Build;
use crate::chain::{ATTACKER_CODE, CREATE2_DEPLOYER, Chain, Outcome, Transaction};
use crate::config::Settings;
use crate::sequence::Delay;

/// One step of a deployment.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum SetupStep {
    Balance {
        address: Address,
        wei: U256,
    },
    Nonce {
        address: Address,
        nonce: u64,
    },
    Code {
        address: Address,
        code: Bytes,
    },
    Storage {
        address: Address,
        key: U256,
        value: U256,
    },
    Wait(Delay),
    /// Links a library to this address in all later steps.
    Link {
        library: usize,
        address: Address,
    },
    Create(Creation),
    Call {
        from: Address,
        to: Address,
        data: Bytes,
    },
}

/// The creation of one contract.
#[derive(Clone, Debug, Default)]
pub struct Creation {
    /// What is created; `None` for literal init code.
    pub artifact: Option<usize>,
    /// The sender.
    pub from: Address,
    /// Where the contract goes.
    pub address: Address,
    /// The address was configured, instead of being derived from the sender's nonce.
    pub fixed: bool,
    /// The linked init code.
    pub code: Bytes,
    /// The encoded arguments of the constructor.
    pub arguments: Bytes,
    /// The wei sent.
    pub value: U256,
    /// The value is minted instead of being taken from the sender's balance.
    pub mint: bool,
}

impl SetupStep {
    /// Runs the step. Only a creation or a call returns an outcome.
    pub fn apply(&self, chain: &mut Chain, settings: &Settings) -> Result<Option<Outcome>> {
        self.persist(chain, settings);
        let transaction = Transaction {
            gas_limit: settings.chain.block.gas_limit,
            gas_price: settings.calls.gas_price,
            ..Transaction::default()
        };
        match *self {
            Self::Balance { address, wei } => chain.set_balance(address, wei),
            Self::Nonce { address, nonce } => chain.set_nonce(address, nonce),
            Self::Code { address, ref code } => chain.set_code(address, code),
            Self::Storage { address, key, value } => chain.set_storage(address, key, value),
            Self::Wait(delay) => chain.advance(delay.seconds, delay.blocks),
            Self::Link { library, address } => chain.link_library(library, address),
            Self::Create(Creation {
                from, address, value, mint, ref code, ref arguments, ..
            }) => {
                let data = &[&code[..], arguments].concat();
                let transaction = Transaction { from, data, value, mint, ..transaction };
                return Ok(Some(chain.deploy(&transaction, Some(address))?.0));
            }
            Self::Call { from, to, ref data } => {
                return chain.call(&Transaction { from, to, data, ..transaction }).map(Some);
            }
        }
        Ok(None)
    }

    /// Makes senders, the attacker and deployed contracts persistent, so that they survive `vm.selectFork`.
    /// Accounts of a genesis state are not made persistent.
    fn persist(&self, chain: &mut Chain, settings: &Settings) {
        let sends = |it| it == settings.tests.sender || settings.calls.senders.contains(&it);
        match *self {
            Self::Balance { address, .. } if sends(address) => chain.make_persistent(address),
            Self::Code { address: CREATE2_DEPLOYER, .. } => chain.make_persistent(CREATE2_DEPLOYER),
            Self::Code { address, ref code } if **code == *ATTACKER_CODE => {
                chain.make_persistent(address)
            }
            Self::Create(Creation { from, address, .. }) => {
                chain.make_persistent(from);
                chain.make_persistent(address);
            }
            _ => {}
        }
    }
}

/// A constructor or a set-up call failed. Running `steps` on a new chain reproduces the failure.
#[derive(Clone, derive_more::Display)]
#[display("{message}")]
#[derive(derive_more::Debug)]
#[debug("DeployError({message:?})")]
pub struct DeployError {
    /// The cause, and the fix if one is known.
    pub message: String,
    /// The settings of the chain.
    pub settings: Settings,
    /// The compiled project.
    pub build: Arc<Build>,
    /// The steps so far, of which the last one failed.
    pub steps: Vec<SetupStep>,
}

impl std::error::Error for DeployError {}
