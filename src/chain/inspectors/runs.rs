//! Counts the straight runs of code that transactions execute.

use alloy_primitives::map::HashMap;

/// Instructions that ran in a row, up to a jump or the end of their frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    /// The pc of the first.
    pub start: u32,
    /// The pc of the last.
    pub end: u32,
    /// If the last is a jump, whether it was taken.
    pub jumped: Option<bool>,
}

/// How often code ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hits {
    /// The transactions in which it ran and no enclosing frame reverted.
    pub succeeded: u64,
    /// The reverts that undid it.
    pub reverted: u64,
}

impl Hits {
    /// All the times that it ran.
    pub fn total(self) -> u64 {
        self.succeeded + self.reverted
    }
}

impl std::ops::AddAssign for Hits {
    fn add_assign(&mut self, other: Self) {
        self.succeeded += other.succeeded;
        self.reverted += other.reverted;
    }
}

/// The hits of each run, by [`Chart::id`](super::Chart::id).
pub type RunCounts = HashMap<(usize, Run), Hits>;

#[derive(Clone, Copy)]
struct Pending {
    key: (usize, Run),
    /// What `latest` held before, which may be the same run in an enclosing frame.
    shadowed: u32,
}

/// A run waits until its fate is known. Each open frame holds it at most once, so memory is
/// bounded by the depth of calls and the size of code, however long a transaction runs.
#[derive(Default)]
pub(super) struct RunCounter {
    counts: RunCounts,
    pending: Vec<Pending>,
    /// Where the running frame's part of `pending` begins.
    frame: usize,
    /// By chart, then by start and side: where in `pending` the run was last put.
    latest: Vec<Vec<u32>>,
}

impl RunCounter {
    pub fn take(&mut self) -> RunCounts {
        std::mem::take(&mut self.counts)
    }

    /// Starts a frame. The result goes to [`Self::close`].
    pub fn open(&mut self) -> usize {
        std::mem::replace(&mut self.frame, self.pending.len())
    }

    #[inline]
    fn latest(&mut self, (chart, run): (usize, Run)) -> &mut u32 {
        let slot = 2 * run.start as usize + usize::from(run.jumped == Some(true));
        if chart >= self.latest.len() {
            self.latest.resize(chart + 1, Vec::new());
        }
        let slots = &mut self.latest[chart];
        if slot >= slots.len() {
            slots.resize(slot + 1, 0);
        }
        &mut slots[slot]
    }

    #[inline(always)]
    pub fn add(&mut self, chart: usize, run: Run) {
        let key = (chart, run);
        let shadowed = *self.latest(key);
        let index = shadowed as usize;
        if index < self.frame || self.pending.get(index).is_none_or(|held| held.key != key) {
            *self.latest(key) = self.pending.len() as u32;
            self.pending.push(Pending { key, shadowed });
        }
    }

    /// Ends a frame: its runs are counted, or join those of its caller.
    pub fn close(&mut self, outer: usize, succeeded: bool, is_outermost: bool) {
        let own = self.pending.split_off(std::mem::replace(&mut self.frame, outer));
        for held in own.iter().rev() {
            *self.latest(held.key) = held.shadowed;
        }
        let hit = Hits { succeeded: succeeded.into(), reverted: (!succeeded).into() };
        for Pending { key, .. } in own {
            if succeeded && !is_outermost {
                self.add(key.0, key.1);
            } else {
                *self.counts.entry(key).or_default() += hit;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(start: u32) -> Run {
        Run { start, end: start + 1, jumped: Some(true) }
    }

    #[test]
    fn repeated_calls_hold_a_run_once_and_count_it_once() {
        let mut counter = RunCounter::default();
        let top = counter.open();
        for _ in 0..1000 {
            let outer = counter.open();
            counter.add(0, run(5));
            counter.add(0, run(5));
            counter.close(outer, true, false);
            assert_eq!(counter.pending.len(), 1);
        }
        counter.close(top, true, true);
        assert_eq!(counter.take()[&(0, run(5))], Hits { succeeded: 1, reverted: 0 });
    }

    #[test]
    fn a_revert_takes_its_successful_children_with_it_but_not_its_caller() {
        let mut counter = RunCounter::default();
        let top = counter.open();
        counter.add(0, run(1));
        let middle = counter.open();
        let inner = counter.open();
        counter.add(0, run(1));
        counter.add(1, run(1));
        counter.close(inner, true, false);
        counter.close(middle, false, false);
        counter.close(top, true, true);
        let counts = counter.take();
        assert_eq!(counts[&(0, run(1))], Hits { succeeded: 1, reverted: 1 });
        assert_eq!(counts[&(1, run(1))], Hits { succeeded: 0, reverted: 1 });
    }
}
