//! `computeCreate*Address`, and cheatcodes that have no effect in a fuzzer.

use alloy_primitives::{Address, B256, Bytes, U256, address};

use super::block::within_64_bits;
use super::{CheatcodeTable, Pure, overloads};

/// The proxy that forge installs for `CREATE2`.
pub const CREATE2_DEPLOYER: Address = address!("0x4e59b44847b379578588920cA78FbF26c0B4956C");

const WITHOUT_EFFECT: &str = "pauseTracing() resumeTracing() breakpoint(string) breakpoint(string,bool) \
    snapshotValue(string,uint256) snapshotValue(string,string,uint256)";

pub(super) fn declare_addresses(table: &mut CheatcodeTable) {
    table.add(Pure, "computeCreateAddress", |_, (creator, nonce): (Address, U256)| {
        Ok(creator.create(within_64_bits(nonce, "nonce")?.to()))
    });
    overloads!(table, Pure, "computeCreate2Address", |_| {
        (salt: B256, hash: B256) => Ok(CREATE2_DEPLOYER.create2(salt, hash)),
        (salt: B256, hash: B256, creator: Address) => Ok(creator.create2(salt, hash)),
    });
}

pub(super) fn declare_no_ops(table: &mut CheatcodeTable) {
    for signature in WITHOUT_EFFECT.split(' ') {
        table.add_raw(Pure, signature.into(), "()", |_, _| Ok(Bytes::new()));
    }
}
