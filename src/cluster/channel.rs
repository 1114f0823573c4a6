//! One connection to one campaign's keys. `channel.lua` is the server's side of it.

use std::time::Duration;

use anyhow::Result;
use redis::{Cmd, FromRedisValue};

use super::Server;
use super::message::MAX_BYTES;
use super::server::Connection;

/// When the corpus stream exceeds this many bytes, its oldest entries are deleted.
const CORPUS_BYTES: usize = 256 << 20;
/// How long a campaign's keys outlast its last node.
const LIFETIME_SECONDS: u64 = 30 * 24 * 3600;
/// How long a silent node counts as alive.
const LEASE_SECONDS: u64 = 10;

/// The wait between two polls, which keeps a fleet of up to 1,000 nodes to 500 polls a second.
pub fn poll_interval(nodes: u64) -> Duration {
    Duration::from_millis(nodes.saturating_mul(2).clamp(10, 2000))
}

/// One of a campaign's two streams.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    /// Sequences that add coverage.
    Corpus,
    /// Failures and best values. An entry is deleted only when a better one replaces it.
    Results,
}

/// The id of a stream entry. As a read position, `None` means the start of the stream.
pub type EntryId = Option<String>;

/// Some entries of a stream.
pub struct StreamPage {
    /// The server has lost entries that were read before.
    pub lost: bool,
    /// No entry follows these.
    pub is_last: bool,
    /// Ids and bodies. A body over the limit is empty.
    pub entries: Vec<(String, Vec<u8>)>,
}

/// A node's periodic status report.
#[derive(Default)]
pub struct Heartbeat<'a> {
    /// The node's name.
    pub node: &'a str,
    /// The name of the harness being fuzzed.
    pub harness: &'a str,
    /// Whether this is the node's last heartbeat.
    pub leaving: bool,
    /// Whether the node may yet post a shorter reproducer.
    pub busy: bool,
    /// Calls per second.
    pub speed: u64,
    /// The calls since the previous heartbeat.
    pub calls: u64,
    /// The branches that the node has covered.
    pub branches: u64,
}

/// The harness's name, the calls, branches and sequences, and each node's name and speed.
pub(super) type SummaryReply = (Vec<u8>, i64, i64, u64, Vec<(Vec<u8>, i64)>);

/// The keys that operations on a whole campaign pass after the corpus stream, in the script's
/// order.
const OTHER_KEYS: [&str; 5] = ["about", "alive", "busy", "speeds", "outcomes"];

/// A connection to one campaign.
pub struct Channel<'a> {
    server: &'a Server,
    connection: Connection,
    script: String,
    /// The campaign's identity, which is also the hash tag of its keys.
    campaign: String,
    /// The prefix of the campaign's keys.
    prefix: String,
}

impl<'a> Channel<'a> {
    /// Connects to the campaign of this identity, which need not exist yet.
    pub fn open(server: &'a Server, campaign: &str) -> Result<Self> {
        let mut connection = server.connect()?;
        let source = include_str!("channel.lua");
        let script =
            server.ask(&mut connection, campaign, redis::cmd("SCRIPT").arg("LOAD").arg(source))?;
        // The braces put all keys in one hash slot, as a script on a Redis Cluster needs.
        let prefix = format!("medusa:{{{campaign}}}:");
        let mut channel = Self { server, connection, script, campaign: campaign.into(), prefix };
        // A campaign started by release 0.1 has keys without braces, and keeps them.
        let untagged = format!("medusa:{campaign}:");
        if server.sharded.is_none()
            && !channel.has_campaign_at(&channel.prefix.clone())?
            && channel.has_campaign_at(&untagged)?
        {
            channel.prefix = untagged;
        }
        Ok(channel)
    }

    fn has_campaign_at(&mut self, prefix: &str) -> Result<bool> {
        self.ask(redis::cmd("EXISTS").arg(format!("{prefix}about")))
    }

    /// Checks that the primary holding `tag` can run every command of the script. Leaves no key
    /// behind.
    pub(super) fn probe(server: &'a Server, tag: &str) -> Result<()> {
        let mut channel = Self::open(server, tag)?;
        // Run `clear` first, to learn that cleaning up is allowed before any key is written. It is
        // a call of its own, since a full server accepts writes from a script that has already
        // written.
        channel.ask::<()>(&channel.operation("clear", Stream::Corpus, &OTHER_KEYS))?;
        channel.ask(&channel.operation("probe", Stream::Corpus, &OTHER_KEYS))
    }

    /// The identities of all campaigns on a server. `SCAN` may return one more than once.
    pub(super) fn campaigns(server: &Server) -> Result<Vec<String>> {
        let (mut connection, mut identities) = (server.connect()?, Vec::new());
        for tag in &server.shard_tags {
            let mut cursor = Some(0);
            while let Some(position) = cursor {
                let mut scan = redis::cmd("SCAN");
                scan.arg(position).arg("MATCH").arg("medusa:*:about").arg("COUNT").arg(1000);
                let (next, keys): (u64, Vec<Vec<u8>>) = server.ask(&mut connection, tag, &scan)?;
                identities.extend(keys.iter().filter_map(|key| {
                    let identity = str::from_utf8(key).ok()?.split(':').nth(1)?;
                    Some(identity.trim_matches(['{', '}']).to_owned())
                }));
                cursor = (next != 0).then_some(next);
            }
        }
        Ok(identities)
    }

    fn ask<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        Ok(self.server.ask(&mut self.connection, &self.campaign, command)?)
    }

    /// The start of a call of the script, with `stream` as its first key and `others` as its last.
    fn operation(&self, name: &str, stream: Stream, others: &[&str]) -> Cmd {
        let stream = if stream == Stream::Corpus { "corpus" } else { "outcomes" };
        let mut command = redis::cmd("EVALSHA");
        command.arg(&self.script).arg(1 + others.len());
        for key in [stream].iter().chain(others) {
            command.arg(format!("{}{key}", self.prefix));
        }
        command.arg(name);
        command
    }

    /// A page of the entries that follow `after`.
    pub fn read(&mut self, stream: Stream, after: &EntryId) -> Result<StreamPage> {
        let mut command = self.operation("read", stream, &[]);
        command.arg(after.as_deref().unwrap_or("0-0")).arg(MAX_BYTES);
        let (anchored, is_last, entries): (bool, bool, Vec<_>) = self.ask(&command)?;
        // The entry at `after` may be missing because a later, better result replaced it.
        let replaced = stream == Stream::Results && !entries.is_empty();
        Ok(StreamPage { lost: after.is_some() && !anchored && !replaced, is_last, entries })
    }

    /// Adds entries, each a body and the id of any entry that it replaces, and returns the new ids.
    /// If `after` is given and is no longer the stream's last entry, nothing is added.
    pub fn post(
        &mut self,
        stream: Stream,
        after: Option<&EntryId>,
        entries: &[(Vec<u8>, EntryId)],
    ) -> Result<Vec<String>> {
        let mut command = self.operation("post", stream, &["about"]);
        command.arg(after.map_or("", |after| after.as_deref().unwrap_or("0-0")));
        command.arg(if stream == Stream::Corpus { CORPUS_BYTES } else { 0 }).arg(LIFETIME_SECONDS);
        for (body, replaced) in entries {
            command.arg(body).arg(replaced.as_deref().unwrap_or_default());
        }
        self.ask(&command)
    }

    /// Sends a heartbeat. Returns how many nodes are alive, and how many are busy.
    pub fn beat(&mut self, beat: &Heartbeat) -> Result<(u64, u64)> {
        let mut command = self.operation("beat", Stream::Corpus, &OTHER_KEYS);
        command.arg(LIFETIME_SECONDS).arg(if beat.leaving { 0 } else { LEASE_SECONDS });
        command.arg(beat.node).arg(beat.busy).arg(beat.speed);
        self.ask(command.arg(beat.harness).arg(beat.calls).arg(beat.branches))
    }

    pub(super) fn summary(&mut self) -> Result<SummaryReply> {
        self.ask(&self.operation("summary", Stream::Corpus, &OTHER_KEYS))
    }
}
