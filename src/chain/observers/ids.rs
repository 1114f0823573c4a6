//! Gives each shape of code its range of edge ids and its range of comparison ids.

use alloy_primitives::map::HashMap;
use parking_lot::Mutex;

use super::probes::ProbeMap;

/// The most shapes from outside the project's build that get ids, and the most branches or
/// comparisons in those shapes. Code generated from inputs could otherwise pass for new coverage
/// without end.
pub(in crate::chain) const MAX_FOREIGN_SHAPES: usize = 2048;
const MAX_FOREIGN_PROBES: u32 = 1 << 20;

/// The ids of all chains that [share](crate::chain::Chain::share_ids) this registry. Ids are dense,
/// and follow the order in which those chains first run each shape. A chain takes the lock only
/// when it meets new code.
#[derive(Debug, Default)]
pub struct IdRegistry(Mutex<Assigned>);

#[derive(Debug, Default)]
struct Assigned {
    /// By the hash of a shape: the id of its first branch, and of its first comparison.
    first: HashMap<u64, (u32, u32)>,
    next: (u32, u32),
    foreign_shapes: usize,
    foreign_probes: u32,
}

impl IdRegistry {
    /// The id of a shape's first branch and of its first comparison. A foreign shape, which is one
    /// from outside the project's build, gets none once the limits are reached.
    pub(in crate::chain) fn assign(
        &self,
        shape: u64,
        probes: &ProbeMap,
        is_foreign: bool,
    ) -> Option<(u32, u32)> {
        let ids = &mut *self.0.lock();
        if let Some(&first) = ids.first.get(&shape) {
            return Some(first);
        }
        if is_foreign {
            let total = ids.foreign_probes + probes.branches.max(probes.comparisons);
            if ids.foreign_shapes == MAX_FOREIGN_SHAPES || total > MAX_FOREIGN_PROBES {
                return None;
            }
            (ids.foreign_shapes, ids.foreign_probes) = (ids.foreign_shapes + 1, total);
        }
        let first = ids.next;
        ids.next = (first.0 + probes.branches, first.1 + probes.comparisons);
        ids.first.insert(shape, first);
        Some(first)
    }
}
