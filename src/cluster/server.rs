//! Connects to a server or a Redis Cluster, and keeps the password out of error messages.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use redis::cluster::{ClusterClient, ClusterConnection};
use redis::cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr};
use redis::{Client, Cmd, FromRedisValue, RedisResult, TlsCertificates, Value};
use url::Url;

use super::Channel;
use super::shards::{Shards, probe_tag};
use crate::config::SecretUrl;
use crate::sequence::escape_controls;

/// How long the server may take to accept a connection, or to answer.
const TIMEOUT: Duration = Duration::from_secs(5);
/// Names a PEM file with the authorities to trust in place of the public ones.
const AUTHORITY_VARIABLE: &str = "MEDUSA_CLUSTER_CA";

/// A Redis or Valkey server, alone or in cluster mode.
#[derive(Clone, derive_more::Display)]
#[display("{url}")]
pub struct Server {
    url: SecretUrl,
    /// The node that the URL names.
    client: Client,
    /// All nodes, if the server is in cluster mode.
    pub(super) sharded: Option<ClusterClient>,
    /// For each primary, a hash tag whose keys it holds.
    pub(super) shard_tags: Vec<String>,
}

pub(super) enum Connection {
    Single(Box<redis::Connection>),
    Sharded(Box<ClusterConnection>),
}

/// A connection or a command failed. During a campaign, an outage only pauses the exchange.
#[derive(Debug, derive_more::Display)]
pub(super) struct Outage(String);

impl Server {
    /// Connects to `url`, and checks that each primary can run every command that a campaign needs.
    pub fn reach(url: &SecretUrl) -> Result<Self> {
        let server = Self::reach_to_read(url)?;
        let probed = server.shard_tags.iter().try_for_each(|tag| Channel::probe(&server, tag));
        probed.with_context(|| {
            format!(
                "the cluster server {url} cannot hold a campaign, which needs a primary with \
                 free memory, Lua scripts and the keys medusa:*"
            )
        })?;
        Ok(server)
    }

    /// Connects to `url` without that check, so the server may be full or read-only.
    pub fn reach_to_read(url: &SecretUrl) -> Result<Self> {
        Self::discover(url).with_context(|| format!("cannot use the cluster server {url}"))
    }

    fn discover(url: &SecretUrl) -> Result<Self> {
        let certificates = certificates(url)?;
        let client = match certificates.clone() {
            Some(certificates) => Client::build_with_tls(url.expose(), certificates)?,
            None => Client::open(url.expose())?,
        };
        let mut server =
            Self { url: url.clone(), client, sharded: None, shard_tags: vec![probe_tag(0)] };
        let mut connection =
            server.connect().context("check that the URL is right and it is up")?;
        // Use HELLO, since an ACL can forbid INFO and CLUSTER but not HELLO.
        let hello: HashMap<String, Value> =
            server.ask(&mut connection, "", &redis::cmd("HELLO"))?;
        if hello.get("mode") == Some(&Value::BulkString(b"cluster".into())) {
            let slots: Vec<_> =
                server.ask(&mut connection, "", redis::cmd("CLUSTER").arg("SLOTS"))?;
            let shards = Shards::parse(&slots)?;
            server.sharded = Some(cluster_client(url, &shards, certificates)?);
            server.shard_tags = shards.tags;
        }
        Ok(server)
    }

    pub(super) fn connect(&self) -> Result<Connection, Outage> {
        let connect = || {
            if let Some(client) = &self.sharded {
                let connection = client.get_connection()?;
                connection.set_write_timeout(Some(TIMEOUT))?;
                return Ok(Connection::Sharded(Box::new(connection)));
            }
            let connection = self.client.get_connection_with_timeout(TIMEOUT)?;
            connection.set_read_timeout(Some(TIMEOUT))?;
            connection.set_write_timeout(Some(TIMEOUT))?;
            Ok(Connection::Single(Box::new(connection)))
        };
        connect().map_err(|error| self.outage(error))
    }

    /// Sends `command` to the primary that holds the keys with the hash tag `tag`.
    pub(super) fn ask<T: FromRedisValue>(
        &self,
        connection: &mut Connection,
        tag: &str,
        command: &Cmd,
    ) -> Result<T, Outage> {
        let reply: RedisResult<T> = match connection {
            Connection::Single(connection) => command.query(connection.as_mut()),
            Connection::Sharded(connection) => {
                let node =
                    SingleNodeRoutingInfo::SpecificNode(Route::with_key(tag, SlotAddr::Master));
                let reply = connection.route_command(command, RoutingInfo::SingleNode(node));
                reply.and_then(|reply| Ok(T::from_redis_value(reply)?))
            }
        };
        reply.map_err(|error| self.outage(error))
    }

    fn outage(&self, error: redis::RedisError) -> Outage {
        let mut text = error.to_string();
        // A server quotes the arguments of a command that it does not know.
        let password = self.client.get_connection_info().redis_settings().password();
        if let Some(password) = password.filter(|password| !password.is_empty()) {
            text = text.replace(password, "***");
        }
        Outage(escape_controls(&text))
    }
}

/// The authorities that the user trusts in place of the public ones.
fn certificates(url: &SecretUrl) -> Result<Option<TlsCertificates>> {
    let is_tls = ["rediss:", "valkeys:"].iter().any(|scheme| url.expose().starts_with(scheme));
    let file = std::env::var_os(AUTHORITY_VARIABLE).filter(|it| is_tls && !it.is_empty());
    let Some(file) = file else { return Ok(None) };
    let unreadable = || format!("cannot read {}, which {AUTHORITY_VARIABLE} names", file.display());
    let root_cert = Some(std::fs::read(&file).with_context(unreadable)?);
    Ok(Some(TlsCertificates { client_tls: None, root_cert }))
}

/// A client that knows every node, so that it can reconnect after the one in `url` has failed.
fn cluster_client(
    url: &SecretUrl,
    shards: &Shards,
    certificates: Option<TlsCertificates>,
) -> Result<ClusterClient> {
    let first = Url::parse(url.expose())?;
    let others = shards.nodes.iter().filter_map(|(host, port)| {
        let mut url = first.clone();
        match host.parse() {
            Ok(ip) => url.set_ip_host(ip).ok()?,
            Err(_) if host.is_empty() => {}
            Err(_) => url.set_host(Some(host)).ok()?,
        }
        url.set_port(Some(*port)).ok().map(|()| url)
    });
    // No retries here: the exchange must see each outage, because a replica that is promoted
    // afterwards may lack the newest entries.
    let mut builder = ClusterClient::builder(std::iter::once(first.clone()).chain(others))
        .retries(0)
        .connection_timeout(TIMEOUT)
        .response_timeout(TIMEOUT);
    if let Some(certificates) = certificates {
        builder = builder.certs(certificates);
    }
    Ok(builder.build()?)
}

impl std::error::Error for Outage {}
