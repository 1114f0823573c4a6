//! The results of earlier candidates, as a trie of steps.

use alloy_primitives::map::HashMap;

use super::ScoredStep;
use crate::sequence::Step;

/// About how many bytes the cache may hold before it starts afresh.
const CAPACITY: usize = 16 << 20;

#[derive(Debug, Default)]
pub(super) struct ResultCache {
    /// A number for each distinct step, which keeps the trie's keys small.
    step_ids: HashMap<Step, u32>,
    /// Maps a node and a step id to the child node and the step's result. The root is node 0.
    edges: HashMap<(u32, u32), (u32, ScoredStep)>,
    bytes: usize,
}

impl ResultCache {
    /// The results of the longest cached prefix of `steps`.
    pub fn known(&self, steps: &[Step]) -> Vec<ScoredStep> {
        let mut node = 0;
        let descend = |step| {
            let (child, result) = *self.edges.get(&(node, *self.step_ids.get(step)?))?;
            node = child;
            Some(result)
        };
        steps.iter().map_while(descend).collect()
    }

    pub fn insert(&mut self, steps: &[Step], results: &[ScoredStep]) {
        if self.bytes > CAPACITY {
            *self = Self::default();
        }
        let mut node = 0;
        for (step, &result) in steps.iter().zip(results) {
            let step_id = self.step_id(step);
            let fresh = self.edges.len() as u32 + 1;
            node = self.edges.entry((node, step_id)).or_insert((fresh, result)).0;
            if node == fresh {
                self.bytes += size_of::<([u32; 3], ScoredStep)>();
            }
        }
    }

    fn step_id(&mut self, step: &Step) -> u32 {
        self.step_ids.get(step).copied().unwrap_or_else(|| {
            let step_id = self.step_ids.len() as u32;
            self.step_ids.insert(step.clone(), step_id);
            self.bytes += size_of::<Step>() + step.call().map_or(0, |call| call.heap_size());
            step_id
        })
    }
}
