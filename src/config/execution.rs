//! The settings by which forge departs from plain transactions, and the names of hardforks.

use alloy_primitives::Address;
use anyhow::{Result, bail};
use clap::ValueEnum;

use super::EvmVersion;

/// How forge runs the calls of a test. The default is a plain EVM.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExecutionSettings {
    /// Each `CALL` and `CREATE` of a transaction's top frame is a transaction of its own.
    pub isolate: bool,
    /// An isolated call may delete a contract that an earlier one created, as if both were one
    /// transaction (EIP-6780). forge allows that from 1.8 on.
    pub isolated_calls_share_creations: bool,
    /// From Prague on, the history contract (EIP-2935) serves block hashes, as from forge 1.8 on.
    pub block_history: bool,
    /// The project's forge is older than 1.8. There `load` refuses precompiles, blob hashes end with
    /// their transaction, a snapshot leaves the gas price alone, and a constructor's caller is taken
    /// for the reverter.
    pub is_older_forge: bool,
    /// An isolated call may have more gas than the block.
    pub disable_block_gas_limit: bool,
    /// The top frame's `CREATE2` becomes a call of forge's factory.
    pub always_use_create2_factory: bool,
    /// The test contract, if a call to it fails when it makes `failed()` true, as in early DSTest.
    pub legacy_assertions: Option<Address>,
}

impl EvmVersion {
    /// The rules of the hardfork that solc or forge calls `name`, in any letter case. A network's
    /// name may come first, as in `optimism:ecotone`.
    pub fn of_hardfork(name: &str) -> Result<Self> {
        let normal = name.trim().to_ascii_lowercase().replace(['-', '_', ' '], "");
        let (network, fork) = normal.split_once(':').unwrap_or(("ethereum", &normal));
        let version = match (network, fork) {
            ("eth" | "ethereum", fork) => match fork {
                "dao" => Some(Self::Homestead),
                "tangerine" => Some(Self::TangerineWhistle),
                "muirglacier" => Some(Self::Istanbul),
                "arrowglacier" | "grayglacier" => Some(Self::London),
                "merge" => Some(Self::Paris),
                "bpo1" | "bpo2" => Some(Self::Osaka),
                _ => Self::from_str(fork, false).ok(),
            },
            ("op" | "optimism", fork) => match fork {
                "bedrock" | "regolith" => Some(Self::Paris),
                "canyon" => Some(Self::Shanghai),
                "ecotone" | "fjord" | "granite" | "holocene" => Some(Self::Cancun),
                "isthmus" | "jovian" => Some(Self::Prague),
                "karst" | "lagoon" => Some(Self::Osaka),
                _ => None,
            },
            _ => None,
        };
        let Some(version) = version else {
            bail!(
                "medusa does not know the rules of {name:?}; choose a hardfork from homestead to \
                 osaka, or upgrade medusa"
            );
        };
        Ok(version)
    }
}
