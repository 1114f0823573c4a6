//! What execution tells the search: the edges taken and the operands compared.

use alloy_primitives::U256;

/// The most comparisons kept between two calls of [`Probes::clear`].
const MAX_COMPARISONS: usize = 4096;

/// What a comparison site computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Relation {
    /// `left == right`, however it was compiled.
    Equal,
    /// `left < right`; the operands of `GT` are swapped.
    Less,
    /// The same for signed numbers.
    SignedLess,
    /// `left + right == 0`, which is logged as the equality that it stands for.
    Opposite,
    /// `left % right`, which is no comparison but hides arguments from one.
    Modulo,
}

/// One execution of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Comparison {
    /// A dense number that holds for the life of the chain.
    pub site: u32,
    pub relation: Relation,
    pub left: U256,
    pub right: U256,
}

impl Comparison {
    /// Whether the relation holds; for a remainder, whether it is zero.
    #[inline]
    pub fn holds(&self) -> bool {
        if self.relation == Relation::Modulo {
            return self.left.checked_rem(self.right).is_none_or(|it| it.is_zero());
        }
        // Relations come in no order, so working out all three is quicker than a jump on which.
        let (difference, less) = self.left.overflowing_sub(self.right);
        let signs_differ = self.left.bit(255) != self.right.bit(255);
        let less = less ^ (signs_differ & (self.relation == Relation::SignedLess));
        std::hint::select_unpredictable(
            self.relation == Relation::Equal,
            difference.is_zero(),
            less,
        )
    }
}

/// The feedback of the calls since the last [`Probes::clear`].
pub struct Probes {
    /// By edge, which is twice a branch's number, plus one if it jumped.
    pub(in crate::chain) counts: Vec<u32>,
    /// The edges with a count, in the order of their first hit. It has one spare element.
    pub(in crate::chain) taken: Vec<u32>,
    pub(in crate::chain) taken_len: usize,
    /// By comparison site: 1 if it is logged.
    pub(in crate::chain) armed: Vec<u8>,
    armed_count: usize,
    /// A site is logged when its `armed` is at least this.
    pub(in crate::chain) arm_level: u8,
    comparisons: Vec<Comparison>,
    most_comparisons: usize,
    /// The pc of the running frame's last `JUMPI`.
    pub(in crate::chain) last_branch: u32,
}

impl Probes {
    pub(in crate::chain) fn new() -> Self {
        Self {
            counts: Vec::new(),
            taken: Vec::new(),
            taken_len: 0,
            armed: Vec::new(),
            armed_count: 0,
            arm_level: 1,
            comparisons: Vec::new(),
            most_comparisons: MAX_COMPARISONS,
            last_branch: 0,
        }
    }

    /// Makes room for this many branches, and as many comparisons.
    #[inline]
    pub(in crate::chain) fn fit(&mut self, sites: u32) {
        let sites = sites as usize;
        if self.armed.len() < sites {
            self.counts.resize(2 * sites, 0);
            self.taken.resize(2 * sites + 1, 0);
            self.armed.resize(sites, 0);
        }
    }

    #[inline]
    pub(in crate::chain) fn hit(&mut self, edge: u32) {
        self.hit_all(edge, &[0]);
    }

    /// Counts edges whose numbers are given from `first`.
    #[inline]
    pub(in crate::chain) fn hit_all(&mut self, first: u32, edges: &[u32]) {
        let (counts, taken, mut len) = (&mut *self.counts, &mut *self.taken, self.taken_len);
        for edge in edges.iter().map(|edge| first + edge) {
            let count = counts[edge as usize];
            counts[edge as usize] = count.saturating_add(1);
            taken[len] = edge;
            len += usize::from(count == 0);
        }
        self.taken_len = len;
    }

    #[inline]
    pub(in crate::chain) fn wants_any(&self) -> bool {
        u8::from(self.armed_count > 0) >= self.arm_level && self.has_room()
    }

    #[inline]
    pub(in crate::chain) fn wants(&self, site: u32) -> bool {
        self.armed[site as usize] >= self.arm_level
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.comparisons.len() < self.most_comparisons
    }

    #[inline(always)]
    pub(in crate::chain) fn log(&mut self, mut comparison: Comparison) {
        if let Comparison { relation: Relation::Opposite, left, right, site } = comparison {
            // The negated constant is the greater word.
            let (left, right) = (left.min(right), left.max(right).wrapping_neg());
            comparison = Comparison { site, relation: Relation::Equal, left, right };
        }
        if self.has_room() {
            self.comparisons.push(comparison);
        }
    }

    /// Each edge that was taken, with its count. `edge ^ 1` is the other side of its branch.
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

    /// Logs every site, or only the armed ones. No memo answers while every site is logged, until
    /// the log is full.
    pub fn log_all(&mut self, all: bool) {
        self.arm_level = (!all).into();
    }

    /// Logs no site, until [`Self::log_all`] is called.
    pub fn log_none(&mut self) {
        self.arm_level = 2;
    }

    pub(in crate::chain) fn logs_all(&self) -> bool {
        self.arm_level == 0 && self.has_room()
    }

    /// Forgets the edges and comparisons.
    pub fn clear(&mut self) {
        for &edge in &self.taken[..self.taken_len] {
            self.counts[edge as usize] = 0;
        }
        self.taken_len = 0;
        self.comparisons.clear();
    }
}

#[cfg(test)]
mod tests {
    use alloy_primitives::I256;
    use itertools::Itertools;

    use super::*;

    #[test]
    fn relations_hold_as_their_operators_do() {
        let words = [U256::ZERO, U256::ONE << 64, U256::ONE << 255];
        let words =
            words.into_iter().flat_map(|it| [it, it + U256::ONE, it.wrapping_sub(U256::ONE)]);
        for (left, right) in words.clone().cartesian_product(words) {
            let holds = |relation| Comparison { site: 0, relation, left, right }.holds();
            assert_eq!(holds(Relation::Equal), left == right);
            assert_eq!(holds(Relation::Less), left < right);
            assert_eq!(holds(Relation::SignedLess), I256::from_raw(left) < I256::from_raw(right));
        }
    }
}
