//! Shares a campaign between machines, through two streams on a Redis or Valkey server.
//!
//! In: this node's new testcases and results, and the other nodes' from the server. Out: imports
//! for the workers, and failures for the triage. One thread per node does all the I/O.
//!
//! - A node trusts only its own replay of an entry, never what the entry claims.
//! - A node posts only what improves on the server's entries, and only after reading all of them.
//!   So the server holds about as much as one process would, however many nodes there are.
//! - An outage of the server pauses the exchange, and never ends the campaign.

mod channel;
mod corpus;
mod exchange;
mod identity;
mod message;
mod results;
mod server;
mod shards;
mod status;

pub use channel::{Channel, EntryId, Heartbeat, Stream, poll_interval};
pub use exchange::{LocalNode, Note, run};
pub use server::Server;
pub use status::{CampaignStatus, status};
