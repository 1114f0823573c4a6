//! Judges the edges of a call against all that came before.

use super::Feature;

#[derive(Clone, Copy, Default)]
struct Edge {
    /// The calls that took the edge.
    calls: u32,
    /// In successful and in reverted calls: the length of the sequence that owns it, or 0.
    length: [u16; 2],
    /// A bit for each bucket of counts seen in a successful call.
    buckets: u8,
}

/// What a call added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Novelty {
    #[default]
    None,
    /// A known edge, taken a new number of times.
    Count,
    /// An edge that no call with this outcome had taken.
    Edge,
}

/// Every edge that a worker has seen.
#[derive(Clone, Default)]
pub struct EdgeFeedback {
    edges: Vec<Edge>,
    /// The edges that were first taken since [`Self::take_new`].
    new: Vec<u32>,
}

impl EdgeFeedback {
    /// The edges that were first taken since the last call of this.
    pub fn take_new(&mut self) -> Vec<u32> {
        std::mem::take(&mut self.new)
    }

    /// The number of calls that took an edge.
    pub fn calls(&self, edge: u32) -> u32 {
        self.edges[edge as usize].calls
    }

    /// Notes that a sequence of `length` steps now owns an edge.
    pub(super) fn set_length(&mut self, edge: u32, reverted: bool, length: usize) {
        self.edges[edge as usize].length[usize::from(reverted)] = stored_length(length);
    }

    /// Whether any call has taken an edge.
    pub fn is_covered(&self, edge: u32) -> bool {
        self.edges.get(edge as usize).is_some_and(|edge| edge.calls > 0)
    }

    /// Adds the edges of a call that ends a sequence of `length` steps, and lists what it earns.
    #[inline]
    pub fn merge(
        &mut self,
        taken: impl Iterator<Item = (u32, u32)>,
        reverted: bool,
        length: usize,
        features: &mut Vec<Feature>,
    ) -> Novelty {
        let length = stored_length(length);
        let mut novelty = Novelty::None;
        for (edge, count) in taken {
            if edge as usize >= self.edges.len() {
                self.edges.resize(edge as usize + 1, Edge::default());
            }
            let known = &mut self.edges[edge as usize];
            known.calls = known.calls.saturating_add(1);
            let owner = &mut known.length[usize::from(reverted)];
            let bucket = if reverted { 0 } else { bucket(count) };
            if *owner == 0 {
                self.new.extend((known.calls == 1).then_some(edge));
                novelty = Novelty::Edge;
            } else if length > *owner / 2 {
                if bucket & !known.buckets != 0 {
                    known.buckets |= bucket;
                    novelty = novelty.max(Novelty::Count);
                    features.push(Feature::Count { edge, bucket });
                }
                continue;
            }
            *owner = length;
            known.buckets |= bucket;
            features.push(Feature::Edge { edge, reverted });
        }
        novelty
    }
}

#[inline]
fn stored_length(length: usize) -> u16 {
    length.clamp(1, u16::MAX.into()) as u16
}

/// One bit each for 1, 2, 3, 4-7, 8-15, 16-31, 32-127 and more.
#[inline]
pub fn bucket(count: u32) -> u8 {
    const BUCKETS: [u8; 129] = {
        let mut buckets = [0; 129];
        let mut count = 1;
        while count < buckets.len() {
            buckets[count] = match count {
                1..=3 => 1 << (count - 1),
                4..=31 => 2 << count.ilog2(),
                32..=127 => 64,
                _ => 128,
            };
            count += 1;
        }
        buckets
    };
    BUCKETS[count.min(128) as usize]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_are_distinct_bits() {
        let bits = [1, 2, 3, 4, 7, 8, 16, 31, 32, 127, 128, u32::MAX].map(bucket);
        assert_eq!(bits, [1, 2, 4, 8, 8, 16, 32, 32, 64, 64, 128, 128]);
    }

    #[test]
    fn outcomes_counts_and_much_shorter_ways_are_told_apart() {
        let mut edges = EdgeFeedback::default();
        let mut merge = |count, reverted, length| {
            let mut features = Vec::new();
            (edges.merge([(7, count)].into_iter(), reverted, length, &mut features), features.len())
        };
        assert_eq!(merge(1, true, 10), (Novelty::Edge, 1));
        assert_eq!(merge(1, false, 10), (Novelty::Edge, 1));
        assert_eq!(merge(1, false, 6), (Novelty::None, 0));
        assert_eq!(merge(5, false, 10), (Novelty::Count, 1));
        assert_eq!(merge(6, false, 5), (Novelty::None, 1));
        assert_eq!((edges.take_new(), edges.calls(7)), (vec![7], 5));
    }
}
