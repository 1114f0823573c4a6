//! Edge coverage by fuzzed function, in the manner of AFL++'s context-sensitive coverage.
//!
//! A function that gets further into shared code takes no new edge if another function has been
//! there. The edge is still new to this function.

use super::Feature;
use crate::sequence::FunctionId;

const SLOTS: usize = 1 << 20;
/// The distance between two functions' slots. Being near `SLOTS` over the golden ratio, it spreads
/// any number of functions evenly.
const STRIDE: usize = 648_055;

/// How many calls took each edge, by function and by whether the call reverted. As in AFL's map,
/// two of those may share a slot.
pub struct ContextFeedback {
    calls: Box<[u32; SLOTS]>,
}

impl Default for ContextFeedback {
    fn default() -> Self {
        Self { calls: vec![0; SLOTS].try_into().expect("the length is SLOTS") }
    }
}

impl ContextFeedback {
    /// Adds the edges of a call. It earns one feature, for the last edge that is new to `function`.
    #[inline]
    pub fn merge(
        &mut self,
        function: FunctionId,
        reverted: bool,
        edges: impl Iterator<Item = u32>,
    ) -> Option<Feature> {
        let first = (2 * function.index() + usize::from(reverted)).wrapping_mul(STRIDE);
        let mut new = None;
        for slot in edges.map(|edge| first.wrapping_add(edge as usize) % SLOTS) {
            if self.calls[slot] == 0 {
                new = Some(Feature::Context { slot: slot as u32 });
            }
            self.calls[slot] = self.calls[slot].saturating_add(1);
        }
        new
    }

    /// The number of calls that took the edge of a [`Feature::Context`].
    pub fn calls(&self, slot: u32) -> u32 {
        self.calls[slot as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sequence::samples::catalog;

    #[test]
    fn an_edge_is_new_once_to_each_function_and_outcome() {
        let catalog = catalog(&[("Vault", &["a()", "b()"])]);
        let functions = Vec::from_iter(catalog.all().map(|it| it.0));
        let mut contexts = ContextFeedback::default();
        let mut merge = |function: usize, reverted, edges: &[u32]| {
            contexts.merge(functions[function], reverted, edges.iter().copied())
        };
        let Some(Feature::Context { slot }) = merge(0, false, &[4, 9]) else { panic!("not new") };
        assert_eq!(merge(0, false, &[9]), None);
        assert!(merge(0, true, &[9]).is_some());
        assert!(merge(1, false, &[9]).is_some());
        assert_eq!(contexts.calls(slot), 2);
    }
}
