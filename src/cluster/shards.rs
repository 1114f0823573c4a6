//! Which node of a Redis Cluster holds which keys.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use redis::cluster_routing::Slot;
use redis::{Value, from_redis_value_ref};

const SLOTS: usize = 16384;

/// A node's host and port. The host is empty if the node does not know it.
type NodeAddress = (String, u16);

/// The reply to `CLUSTER SLOTS`.
pub(super) struct Shards {
    /// Every primary and replica.
    pub nodes: Vec<NodeAddress>,
    /// For each primary, a hash tag whose keys it holds.
    pub tags: Vec<String>,
}

impl Shards {
    /// Fails unless every slot has a node, since a campaign may hash to any of them.
    pub fn parse(ranges: &[Vec<Value>]) -> Result<Self> {
        let (mut nodes, mut owners) = (Vec::new(), HashMap::new());
        for range in ranges {
            let (slots, holders) = parse_range(range).context("its table of slots is malformed")?;
            owners.extend(slots.into_iter().map(|slot| (slot, holders[0].clone())));
            nodes.extend(holders);
        }
        let uncovered = SLOTS - owners.len();
        ensure!(uncovered == 0, "{uncovered} of its {SLOTS} hash slots are served by no node");

        let (primaries, mut tags) = (owners.values().unique().count(), BTreeMap::new());
        let mut candidates = (0u64..).map(probe_tag);
        while tags.len() < primaries
            && let Some(tag) = candidates.next()
        {
            tags.entry(&owners[&Slot::for_key(&tag)]).or_insert(tag);
        }
        Ok(Self { nodes: nodes.into_iter().unique().collect(), tags: tags.into_values().collect() })
    }
}

/// A hash tag that is no campaign's identity.
pub(super) fn probe_tag(number: u64) -> String {
    format!("probe-{number}")
}

/// The slots of one range, and the nodes that hold them, the primary first.
fn parse_range(range: &[Value]) -> Option<(Vec<Slot>, Vec<NodeAddress>)> {
    let [first, last, holders @ ..] = range else { return None };
    let number = |value| from_redis_value_ref::<u16>(value).ok();
    let slots = (number(first)?..=number(last)?).map(Slot::new).collect::<Option<_>>()?;
    let addresses = holders.iter().map(|holder| {
        let [host, port, ..] = holder.as_sequence()? else { return None };
        let host: Option<String> = from_redis_value_ref(host).ok()?;
        Some((host.unwrap_or_default(), number(port)?))
    });
    Some((slots, addresses.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?))
}
