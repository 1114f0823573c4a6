//! Connects to the server, and words its errors without the password.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use redis::{Client, Connection, TlsCertificates};

use crate::config::SecretUrl;
use crate::sequence::escape_controls;

/// How long the server may take to accept a connection, or to answer.
const PATIENCE: Duration = Duration::from_secs(5);
/// Names a PEM file with the authorities to trust in place of the public ones.
const AUTHORITY_VARIABLE: &str = "MEDUSA_CLUSTER_CA";

/// A Redis or Valkey server.
#[derive(Clone)]
pub struct Server {
    client: Client,
    url: SecretUrl,
}

/// The server did not do what it was asked. That pauses the exchange, and ends no campaign.
#[derive(Debug)]
pub(super) struct Outage(String);

impl Server {
    /// The server at `url`, once it has answered and has run a script.
    pub fn reach(url: &SecretUrl) -> Result<Self> {
        let unusable =
            || format!("cannot use the cluster server; check that {url} is right and up");
        let server = Self { client: client(url).with_context(unusable)?, url: url.clone() };
        let mut connection = server.connect().with_context(unusable)?;
        let answer = redis::cmd("EVAL").arg("return 1").arg(0).exec(&mut connection);
        answer.map_err(|error| server.outage(error)).with_context(unusable)?;
        Ok(server)
    }

    pub(super) fn connect(&self) -> Result<Connection, Outage> {
        let connect = || {
            let connection = self.client.get_connection_with_timeout(PATIENCE)?;
            connection.set_read_timeout(Some(PATIENCE))?;
            connection.set_write_timeout(Some(PATIENCE))?;
            Ok(connection)
        };
        connect().map_err(|error| self.outage(error))
    }

    pub(super) fn outage(&self, error: redis::RedisError) -> Outage {
        let mut text = error.to_string();
        // A server quotes the arguments of a command that it does not know.
        let password = self.client.get_connection_info().redis_settings().password();
        if let Some(password) = password.filter(|password| !password.is_empty()) {
            text = text.replace(password, "***");
        }
        Outage(escape_controls(&text))
    }
}

fn client(url: &SecretUrl) -> Result<Client> {
    let is_tls = ["rediss:", "valkeys:"].iter().any(|scheme| url.expose().starts_with(scheme));
    let Some(file) = std::env::var_os(AUTHORITY_VARIABLE).filter(|it| is_tls && !it.is_empty())
    else {
        return Ok(Client::open(url.expose())?);
    };
    let unreadable = || format!("cannot read {}, which {AUTHORITY_VARIABLE} names", file.display());
    let root_cert = Some(std::fs::read(&file).with_context(unreadable)?);
    Ok(Client::build_with_tls(url.expose(), TlsCertificates { client_tls: None, root_cert })?)
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Outage {}
