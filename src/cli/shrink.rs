//! `medusa shrink`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Exit;
use super::logging::Log;
use super::replay::{ReplayFlags, prepare, report_replays};
use crate::config::{Overrides, parse_seed, parse_u64};
use crate::shrink::ShrinkStage;

#[derive(Args)]
pub(super) struct ShrinkArgs {
    /// A saved sequence, in our format, Medusa's or Echidna's. It is never changed
    file: PathBuf,
    /// Candidates tried for each failure
    #[arg(long, value_name = "N", value_parser = parse_u64)]
    shrink_limit: Option<u64>,
    /// The same seed and file give the same result [default: random]
    #[arg(long, value_name = "N", value_parser = parse_seed, allow_negative_numbers = true)]
    seed: Option<u64>,
    /// Stop after this stage, to measure what the later ones are worth
    #[arg(long, hide = true, value_name = "STAGE")]
    last_stage: Option<ShrinkStage>,
    #[command(flatten)]
    flags: ReplayFlags,
}

pub(super) fn run(arguments: ShrinkArgs, log: &Log) -> Result<Exit> {
    let ShrinkArgs { file, shrink_limit, seed, last_stage, flags } = arguments;
    let mut overrides = Overrides::from(flags);
    (overrides.campaign.shrink_limit, overrides.campaign.seed) = (shrink_limit, seed);
    let (replayer, settings) = prepare(&overrides, std::slice::from_ref(&file), log)?;
    log.print_seed(&settings, &overrides);
    let stopper = replayer.stopper();
    Ok(report_replays(&replayer.shrink(&file, last_stage)?, &settings, &stopper, log))
}
