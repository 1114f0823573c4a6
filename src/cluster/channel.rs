//! One connection to one campaign's keys. `channel.lua` is the server's side of it.

use std::time::Duration;

use anyhow::Result;
use redis::{Cmd, FromRedisValue};

use super::Server;
use super::message::MAX_BYTES;
use super::server::Connection;

/// Past this many bytes of sequences, the oldest go.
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
    /// Failures and best values. An entry goes only when a better one replaces it.
    Outcomes,
}

/// The id of the last entry that was read; `None` before the first.
pub type Cursor = Option<String>;

/// Some entries of a stream.
pub struct Page {
    /// The server has lost entries that were read before.
    pub lost: bool,
    /// No entry follows these.
    pub is_last: bool,
    /// Ids and bodies. A body over the limit is empty.
    pub entries: Vec<(String, Vec<u8>)>,
}

/// How a node is doing.
#[derive(Default)]
pub struct Beat<'a> {
    /// The node's name.
    pub node: &'a str,
    /// The name of its harness.
    pub harness: &'a str,
    /// This is its last beat.
    pub leaving: bool,
    /// It may yet post a shorter form of a failure.
    pub busy: bool,
    /// Its calls a second.
    pub speed: u64,
    /// Its calls since the last beat.
    pub calls: u64,
    /// The branches that it has covered.
    pub branches: u64,
}

/// The harness's name, the calls, branches and sequences, and each node's name and speed.
pub(super) type Survey = (Vec<u8>, i64, i64, u64, Vec<(Vec<u8>, i64)>);

/// The keys that follow the corpus in operations on a whole campaign, in the script's order.
const OTHER_KEYS: [&str; 5] = ["about", "alive", "busy", "speeds", "outcomes"];

/// A connection to one campaign.
pub struct Channel<'a> {
    server: &'a Server,
    connection: Connection,
    script: String,
    /// The campaign's identity, which is also the hash tag of its keys.
    campaign: String,
    /// What the names of its keys start with.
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
        // A campaign that release 0.1 began has no braces, and goes on under the names it has.
        let untagged = format!("medusa:{campaign}:");
        if !server.is_sharded()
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

    /// Has the primary that holds `tag` run every command of the script, and leaves no key behind.
    pub(super) fn probe(server: &'a Server, tag: &str) -> Result<()> {
        let mut channel = Self::open(server, tag)?;
        // The probe ends by clearing its keys, so whether it can is found out before it writes any.
        // It cannot clear them first itself: a full server lets a script that has written go on.
        ["clear", "probe"]
            .into_iter()
            .try_for_each(|name| channel.ask(&channel.operation(name, Stream::Corpus, &OTHER_KEYS)))
    }

    /// The identities of all campaigns on a server, some perhaps twice.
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
    pub fn read(&mut self, stream: Stream, after: &Cursor) -> Result<Page> {
        let mut command = self.operation("read", stream, &[]);
        command.arg(after.as_deref().unwrap_or("0-0")).arg(MAX_BYTES);
        let (anchored, is_last, entries): (bool, bool, Vec<_>) = self.ask(&command)?;
        // An outcome that was replaced has a successor.
        let replaced = stream == Stream::Outcomes && !entries.is_empty();
        Ok(Page { lost: after.is_some() && !anchored && !replaced, is_last, entries })
    }

    /// Adds bodies, each in place of the entry whose id it comes with, and returns their ids. With
    /// `after`, nothing is added if another entry follows that one.
    pub fn post(
        &mut self,
        stream: Stream,
        after: Option<&Cursor>,
        entries: &[(Vec<u8>, Cursor)],
    ) -> Result<Vec<String>> {
        let mut command = self.operation("post", stream, &["about"]);
        command.arg(after.map_or("", |after| after.as_deref().unwrap_or("0-0")));
        command.arg(if stream == Stream::Corpus { CORPUS_BYTES } else { 0 }).arg(LIFETIME_SECONDS);
        for (body, replaced) in entries {
            command.arg(body).arg(replaced.as_deref().unwrap_or_default());
        }
        self.ask(&command)
    }

    /// Says how a node is doing. Returns how many nodes are alive, and how many are busy.
    pub fn beat(&mut self, beat: &Beat) -> Result<(u64, u64)> {
        let mut command = self.operation("beat", Stream::Corpus, &OTHER_KEYS);
        command.arg(LIFETIME_SECONDS).arg(if beat.leaving { 0 } else { LEASE_SECONDS });
        command.arg(beat.node).arg(beat.busy).arg(beat.speed);
        self.ask(command.arg(beat.harness).arg(beat.calls).arg(beat.branches))
    }

    pub(super) fn survey(&mut self) -> Result<Survey> {
        self.ask(&self.operation("survey", Stream::Corpus, &OTHER_KEYS))
    }
}
