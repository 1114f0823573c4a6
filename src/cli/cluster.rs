//! `medusa cluster`.

use anyhow::Result;
use clap::Subcommand;
use indicatif::HumanCount;

use super::Exit;
use super::logging::Log;
use crate::cluster::{self, CampaignStatus, Server};
use crate::config;

#[derive(Subcommand)]
pub(super) enum ClusterCommand {
    /// Show each campaign's nodes, speed, coverage and failures.
    Status {
        /// The Redis or Valkey server
        #[arg(value_name = "URL", env = "MEDUSA_CLUSTER", hide_env_values = true)]
        url: String,
    },
}

pub(super) fn run(ClusterCommand::Status { url }: &ClusterCommand, log: &Log) -> Result<Exit> {
    let server = Server::reach_to_read(&config::cluster_url(url)?)?;
    let campaigns = cluster::status(&server)?;
    if campaigns.is_empty() {
        log.print(&format!("{server} has no campaign.\n"));
    }
    log.print(&campaigns.iter().map(text).collect::<Vec<_>>().join("\n"));
    Ok(Exit::Passed)
}

fn text(campaign: &CampaignStatus) -> String {
    let CampaignStatus { identity, harness, nodes, branches, sequences, failures, .. } = campaign;
    let speed = nodes.iter().map(|node| node.1).fold(0, u64::saturating_add);
    let mut lines = vec![format!("{harness} (campaign {identity})")];
    lines.push(format!("  Nodes: {}", nodes.len()));
    lines.extend(nodes.iter().map(|(name, it)| format!("    {name}: {} calls/s", HumanCount(*it))));
    let (speed, calls) = (HumanCount(speed), HumanCount(campaign.calls));
    lines.push(format!("  Calls: {speed} a second, {calls} in all"));
    lines.push(format!("  Coverage: {branches} branches, {sequences} sequences"));
    lines.push(format!("  Failures: {}", failures.len()));
    lines.extend(
        failures.iter().map(|(test, why, steps)| format!("    {test}: {why} ({steps} steps)")),
    );
    lines.extend(campaign.values.iter().map(|(test, value)| format!("  Best of {test}: {value}")));
    lines.join("\n") + "\n"
}
