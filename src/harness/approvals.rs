//! Has the attacker approve the deployed contracts for every deployed token, so that the search need
//! not find an `approve` before each deposit or repayment.

use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::{SolCall, sol};
use anyhow::Result;
use itertools::Itertools;
use tracing::warn;

use super::{Harness, SetupStep};
use crate::chain::{Chain, Transaction};

/// The most approvals. The contracts that are called get theirs first.
const MAX_APPROVALS: usize = 4096;
/// Any contract's fallback may be asked, and that may never end.
const PROBE_GAS: u64 = 500_000;

sol! {
    function allowance(address owner, address spender);
    function approve(address spender, uint256 amount);
    function isApprovedForAll(address owner, address operator);
    function setApprovalForAll(address operator, bool approved);
}

/// Makes the approvals on `chain`, and returns the calls that succeeded.
///
/// A token is known by its answer to ERC-20's `allowance`, or to the `isApprovedForAll` of ERC-721
/// and ERC-1155, since a proxy has no ABI that tells.
pub(super) fn approve_all(
    chain: &mut Chain,
    harness: &Harness,
    owner: Address,
    further: &[Address],
) -> Result<Vec<SetupStep>> {
    let artifacts = &harness.build.project.artifacts;
    let deployed = harness.deployed.iter().filter(|it| !artifacts[it.1].is_library).map(|it| it.0);
    let contracts = harness
        .callables
        .iter()
        .map(|it| it.address)
        .chain(deployed)
        .chain(further.iter().copied());
    let contracts = contracts.unique().collect_vec();

    type Approval = fn(Address) -> Vec<u8>;
    let standards: [(_, Approval); 2] = [
        (allowanceCall { owner, spender: owner }.abi_encode(), |spender| {
            approveCall { spender, amount: U256::MAX }.abi_encode()
        }),
        (isApprovedForAllCall { owner, operator: owner }.abi_encode(), |operator| {
            setApprovalForAllCall { operator, approved: true }.abi_encode()
        }),
    ];
    let mut tokens = Vec::new();
    for (&to, (data, approval)) in contracts.iter().cartesian_product(&standards) {
        let probe =
            Transaction { from: owner, to, data, gas_limit: PROBE_GAS, ..Default::default() };
        let answer = chain.query(&probe)?;
        tokens.extend((answer.succeeded() && answer.output.len() == 32).then_some((to, approval)));
    }

    if contracts.len() * tokens.len() > MAX_APPROVALS {
        warn!("The attacker makes only the first {MAX_APPROVALS} approvals of tokens");
    }
    let mut steps = Vec::new();
    for (&spender, &(to, approval)) in
        contracts.iter().cartesian_product(&tokens).take(MAX_APPROVALS)
    {
        let data = Bytes::from(approval(spender));
        let call = Transaction {
            from: owner,
            to,
            data: &data,
            gas_limit: PROBE_GAS,
            ..Default::default()
        };
        if chain.call(&call)?.succeeded() {
            steps.push(SetupStep::Call { from: owner, to, data });
        }
    }
    Ok(steps)
}

impl Harness {
    /// The token and the spender, if `step` is one of the attacker's approvals.
    pub(crate) fn approval_in(&self, step: &SetupStep) -> Option<[Address; 2]> {
        let SetupStep::Call { from, to, data } = step else { return None };
        self.attacker.filter(|attacker| attacker.address == *from)?;
        let spender = (approveCall::abi_decode(data).map(|it| it.spender))
            .or_else(|_| setApprovalForAllCall::abi_decode(data).map(|it| it.operator));
        Some([*to, spender.ok()?])
    }
}
