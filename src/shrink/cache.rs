//! The outcomes of earlier candidates, as a trie of steps.

use alloy_primitives::map::HashMap;

use super::Outcome;
use crate::sequence::Step;

/// About how many bytes the cache may hold before it starts afresh.
const CAPACITY: usize = 16 << 20;

#[derive(Debug, Default)]
pub(super) struct Cache {
    letters: HashMap<Step, u32>,
    /// From a node and a letter to the child and the step's outcome. The root is node 0.
    edges: HashMap<(u32, u32), (u32, Outcome)>,
    bytes: usize,
}

impl Cache {
    /// The outcomes of the longest known prefix of `steps`.
    pub fn known(&self, steps: &[Step]) -> Vec<Outcome> {
        let mut node = 0;
        let descend = |step| {
            let (child, outcome) = *self.edges.get(&(node, *self.letters.get(step)?))?;
            node = child;
            Some(outcome)
        };
        steps.iter().map_while(descend).collect()
    }

    pub fn insert(&mut self, steps: &[Step], outcomes: &[Outcome]) {
        if self.bytes > CAPACITY {
            *self = Self::default();
        }
        let mut node = 0;
        for (step, &outcome) in steps.iter().zip(outcomes) {
            let letter = self.letter(step);
            let fresh = self.edges.len() as u32 + 1;
            node = self.edges.entry((node, letter)).or_insert((fresh, outcome)).0;
            if node == fresh {
                self.bytes += size_of::<([u32; 3], Outcome)>();
            }
        }
    }

    fn letter(&mut self, step: &Step) -> u32 {
        self.letters.get(step).copied().unwrap_or_else(|| {
            let letter = self.letters.len() as u32;
            self.letters.insert(step.clone(), letter);
            self.bytes += size_of::<Step>() + step.call().map_or(0, |call| call.data.len());
            letter
        })
    }
}
