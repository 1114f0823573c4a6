//! Turns a state dump into the steps of a deployment.

use std::path::Path;

use anyhow::{Context, Result};

use super::SetupStep;
use crate::chain::{GenesisAccount, parse_genesis};

/// The steps that write the state in `file`.
pub(super) fn load(file: &Path) -> Result<Vec<SetupStep>> {
    let accounts = std::fs::read_to_string(file)
        .map_err(Into::into)
        .and_then(|text| parse_genesis(&text))
        .with_context(|| format!("cannot load the genesisStateFile {}", file.display()))?;
    let mut steps = Vec::new();
    for (address, GenesisAccount { balance, nonce, code, storage }) in accounts {
        steps.extend(balance.map(|wei| SetupStep::Balance { address, wei }));
        steps.extend(nonce.map(|nonce| SetupStep::Nonce { address, nonce }));
        steps.extend(code.map(|code| SetupStep::Code { address, code }));
        let slots = storage.into_iter();
        steps.extend(slots.map(|(key, value)| SetupStep::Storage { address, key, value }));
    }
    Ok(steps)
}
