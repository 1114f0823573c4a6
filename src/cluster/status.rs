//! What a server holds, as its nodes have reported it.

use anyhow::Result;
use itertools::Itertools;

use super::message::StreamMessage;
use super::{Channel, Server, Stream};
use crate::sequence::escape_controls;

/// The most characters of a test's name or reason to keep.
const MAX_TEXT: usize = 500;

/// One campaign on a server. Control characters in its texts are escaped.
pub struct CampaignStatus {
    /// The hash that its nodes agree on.
    pub identity: String,
    /// The name of its harness.
    pub harness: String,
    /// Each live node's name and calls a second.
    pub nodes: Vec<(String, u64)>,
    /// The calls of all nodes so far, including nodes that have left.
    pub calls: u64,
    /// The most branches that a node has covered.
    pub branches: u64,
    /// The sequences in its corpus.
    pub sequences: u64,
    /// Each failure's test, reason and number of steps.
    pub failures: Vec<(String, String, usize)>,
    /// Each optimization test with its best value.
    pub values: Vec<(String, String)>,
}

/// Every campaign on a server.
pub fn status(server: &Server) -> Result<Vec<CampaignStatus>> {
    let identities = Channel::campaigns(server)?.into_iter().sorted().dedup();
    identities.map(|identity| campaign(server, &identity)).collect()
}

fn campaign(server: &Server, identity: &str) -> Result<CampaignStatus> {
    let mut channel = Channel::open(server, identity)?;
    let (harness, calls, branches, sequences, nodes) = channel.summary()?;
    let count = |number: i64| number.try_into().unwrap_or_default();
    let nodes = nodes.iter().map(|(name, speed)| (printable(name), count(*speed)));
    let mut status = CampaignStatus {
        identity: printable(identity),
        harness: printable(harness),
        nodes: nodes.sorted().collect(),
        calls: count(calls),
        branches: count(branches),
        sequences,
        failures: Vec::new(),
        values: Vec::new(),
    };
    let (mut cursor, mut is_last) = (None, false);
    while !is_last {
        let page = channel.read(Stream::Results, &cursor)?;
        is_last = page.is_last;
        for (id, body) in page.entries {
            cursor = Some(id);
            let message = StreamMessage::parse(&body);
            let Some(StreamMessage { sequence, reason, value }) = message else { continue };
            let Some(test) = sequence.test.as_ref().map(printable) else { continue };
            let steps = sequence.functions().len();
            status.failures.extend(reason.map(|reason| (test.clone(), printable(reason), steps)));
            status.values.extend(value.map(|value| (test, printable(value))));
        }
    }
    status.failures.sort();
    status.values.sort();
    Ok(status)
}

fn printable(text: impl AsRef<[u8]>) -> String {
    let text = String::from_utf8_lossy(text.as_ref());
    escape_controls(&String::from_iter(text.chars().take(MAX_TEXT)))
}
