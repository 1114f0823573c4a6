//! Shares a campaign between machines, through two streams on a Redis or Valkey server.
//!
//! In: this node's new testcases and results, and the other nodes' from the server. Out: imports for
//! the workers, and failures for the triage.
//!
//! Each node replays what it reads, so it knows what the server's entries really show. It adds
//! only what improves on them, and only while it has read them all. The server therefore holds
//! about what one process would, however many nodes there are.

mod channel;
mod exchange;
mod identity;
mod message;
mod outcomes;
mod seeds;
mod server;
mod shards;
mod status;

pub use channel::{Beat, Channel, Cursor, Stream, poll_interval};
pub use exchange::{Node, Note, run};
pub use server::Server;
pub use status::{CampaignStatus, status};
