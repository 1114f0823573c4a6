//! Edge coverage and the comparison log.
//!
//! The interpreter and native code report each `JUMPI` and comparison that has a probe, and
//! feedbacks read the result from [`Observers`]. Both report the same things in the same order.
//! A branch with id `n` has the edges `2n` (not taken) and `2n + 1` (taken). Ids are dense, hold for
//! the life of a chain, and are shared by all instances of a contract.

mod comparison;
pub(super) mod ids;
pub(super) mod probes;

pub use comparison::{Comparison, Relation};
pub use ids::IdRegistry;

/// The most comparisons kept between two calls of [`Observers::clear`].
const MAX_COMPARISONS: usize = 4096;

/// The edges and comparisons of the calls since the last [`Observers::clear`].
#[derive(Default)]
pub struct Observers {
    /// By edge: the number of hits.
    counts: Vec<u32>,
    /// The edges with a count, in the order of their first hit. One spare element lets `hit_all`
    /// write without a branch.
    taken: Vec<u32>,
    taken_len: usize,
    /// By comparison site: 1 if the site is armed, else 0.
    armed: Vec<u8>,
    armed_count: usize,
    /// A site is logged if its `armed` is at least this: 0 logs all, 1 the armed, and 2 none.
    arm_level: u8,
    comparisons: Vec<Comparison>,
    most_comparisons: usize,
    /// The pc of the running frame's last `JUMPI`.
    pub(super) last_branch: u32,
}

impl Observers {
    pub(super) fn new() -> Self {
        Self { arm_level: 1, most_comparisons: MAX_COMPARISONS, ..Self::default() }
    }

    /// Makes room for the branches and comparisons whose ids are below `bound`.
    #[inline]
    pub(super) fn fit(&mut self, bound: u32) {
        let bound = bound as usize;
        if self.armed.len() < bound {
            self.counts.resize(2 * bound, 0);
            self.taken.resize(2 * bound + 1, 0);
            self.armed.resize(bound, 0);
        }
    }

    /// Counts the edges `first + edges[i]`.
    #[inline]
    pub(super) fn hit_all(&mut self, first: u32, edges: &[u32]) {
        let (counts, taken, mut len) = (&mut *self.counts, &mut *self.taken, self.taken_len);
        for edge in edges.iter().map(|edge| first + edge) {
            let count = counts[edge as usize];
            counts[edge as usize] = count.saturating_add(1);
            taken[len] = edge;
            len += usize::from(count == 0);
        }
        self.taken_len = len;
    }

    /// Whether any comparison could be logged.
    #[inline]
    pub(super) fn wants_any(&self) -> bool {
        u8::from(self.armed_count > 0) >= self.arm_level && self.has_room()
    }

    #[inline]
    pub(super) fn wants(&self, site: u32) -> bool {
        self.armed[site as usize] >= self.arm_level
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.comparisons.len() < self.most_comparisons
    }

    #[inline(always)]
    pub(super) fn log(&mut self, mut comparison: Comparison) {
        if let Comparison { relation: Relation::Opposite, left, right, site } = comparison {
            // The negated constant is the greater word.
            let (left, right) = (left.min(right), left.max(right).wrapping_neg());
            comparison = Comparison { site, relation: Relation::Equal, left, right };
        }
        if self.has_room() {
            self.comparisons.push(comparison);
        }
    }

    /// Each edge that was taken, with its count. `edge ^ 1` is the other side of the branch.
    pub fn edges(&self) -> impl Iterator<Item = (u32, u32)> {
        self.taken[..self.taken_len].iter().map(|&edge| (edge, self.counts[edge as usize]))
    }

    /// The comparisons made at logged sites, in order.
    pub fn comparisons(&self) -> &[Comparison] {
        &self.comparisons
    }

    /// Moves the comparisons to the end of `log`.
    pub fn move_comparisons(&mut self, log: &mut Vec<Comparison>) {
        if log.is_empty() {
            std::mem::swap(log, &mut self.comparisons);
        } else {
            log.append(&mut self.comparisons);
        }
    }

    /// Keeps at most `count` comparisons between two calls of [`Self::clear`].
    pub fn limit_comparisons(&mut self, count: usize) {
        self.most_comparisons = count.min(MAX_COMPARISONS);
    }

    /// Starts or stops logging one site.
    pub fn arm(&mut self, site: u32, armed: bool) {
        self.fit(site + 1);
        let was_armed = std::mem::replace(&mut self.armed[site as usize], armed.into());
        self.armed_count = self.armed_count + usize::from(armed) - usize::from(was_armed);
    }

    /// Logs every site, or only the armed ones. A cached call would log nothing, so none is reused
    /// while every site is logged and the log has room.
    pub fn log_all(&mut self, all: bool) {
        self.arm_level = (!all).into();
    }

    /// Logs no site, until [`Self::log_all`] is called.
    pub fn log_none(&mut self) {
        self.arm_level = 2;
    }

    pub(super) fn logs_all(&self) -> bool {
        self.arm_level == 0 && self.has_room()
    }

    pub fn clear(&mut self) {
        for &edge in &self.taken[..self.taken_len] {
            self.counts[edge as usize] = 0;
        }
        self.taken_len = 0;
        self.comparisons.clear();
    }
}
