//! The blobs of the transaction, and their fee (EIP-4844).

use std::sync::Arc;

use alloy_primitives::{B256, Bytes, U256};
use revm::context_interface::block::{BlobExcessGasAndPrice, calc_blob_gasprice};
use revm::primitives::eip4844::{
    BLOB_BASE_FEE_UPDATE_FRACTION_CANCUN, BLOB_BASE_FEE_UPDATE_FRACTION_PRAGUE, MIN_BLOB_GASPRICE,
};

use super::block::within_64_bits;
use super::{CheatContext, CheatResult, CheatcodeTable, Cheats, Stateful};
use crate::config::EvmVersion;

/// The fee is a power of e. Past this exponent, revm's series overflows and may take hours.
const MAX_EXPONENT: u64 = 54;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Blobs {
    hashes: Vec<B256>,
    fee: Option<BlobExcessGasAndPrice>,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "blobhashes", |cx, (hashes,): (Vec<B256>,)| {
        since_cancun(cx, "blobhashes")?;
        if cx.settings.execution.is_older_forge {
            cx.cheats.per_tx.blob_hashes = Some(hashes);
        } else {
            cx.cheats.per_tx.growth += hashes.len();
            Arc::make_mut(&mut cx.cheats.edit().blobs).hashes = hashes;
        }
        Ok(())
    });
    table.add(Stateful, "getBlobhashes", |cx, ()| {
        since_cancun(cx, "getBlobhashes").map(|()| cx.cheats.blob_hashes().to_vec())
    });
    // Despite their names, forge's two cheatcodes set and get the excess blob gas.
    table.add(Stateful, "blobBaseFee", |cx, (excess,): (U256,)| {
        since_cancun(cx, "blobBaseFee")?;
        let excess_blob_gas: u64 = within_64_bits(excess, "the excess blob gas")?.to();
        let fraction = if cx.evm_version() >= EvmVersion::Prague {
            BLOB_BASE_FEE_UPDATE_FRACTION_PRAGUE
        } else {
            BLOB_BASE_FEE_UPDATE_FRACTION_CANCUN
        };
        let blob_gasprice =
            calc_blob_gasprice(excess_blob_gas.min(MAX_EXPONENT * fraction), fraction);
        Arc::make_mut(&mut cx.cheats.edit().blobs).fee =
            Some(BlobExcessGasAndPrice { excess_blob_gas, blob_gasprice });
        Ok(())
    });
    table.add(Stateful, "getBlobBaseFee", |cx, ()| {
        Ok(U256::from(cx.cheats.blob_fee().excess_blob_gas))
    });
    // As in forge, the blob is for a script's transaction, and `BLOBHASH` does not see it.
    table.add(Stateful, "attachBlob", |cx, (_,): (Bytes,)| {
        since_cancun(cx, "attachBlob")?;
        cx.edit_attachments().has_blob = true;
        Ok(())
    });
}

fn since_cancun(cx: &CheatContext<'_>, name: &str) -> CheatResult {
    if cx.evm_version() >= EvmVersion::Cancun {
        return Ok(());
    }
    Err(format!("`{name}` is not supported before the Cancun hard fork").into())
}

impl Cheats {
    fn blob_hashes(&self) -> &[B256] {
        self.per_tx.blob_hashes.as_ref().unwrap_or(&self.state().blobs.hashes)
    }

    pub fn blob_hash(&self, index: usize) -> Option<B256> {
        self.blob_hashes().get(index).copied()
    }

    pub fn blob_fee(&self) -> BlobExcessGasAndPrice {
        let blob_gasprice = MIN_BLOB_GASPRICE.into();
        let least = BlobExcessGasAndPrice { excess_blob_gas: 0, blob_gasprice };
        self.state().blobs.fee.unwrap_or(least)
    }
}
