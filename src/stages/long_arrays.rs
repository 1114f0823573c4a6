//! Limits the effort that runs with long arrays may take.
//!
//! A long array can slow down the rest of its run, as when an invariant loops over every id that a
//! handler was given. So a run is charged for all that follows its first long call.

/// The rest of the search does this much effort for each unit that long arrays get.
const OTHER_EFFORT_PER_UNIT: u64 = 8;
/// Where `runs` sets the limit, long arrays also get this much effort at the start, and this much
/// with each call of a run. forge spends about as long on a trivial call. So a suite whose long
/// calls are cheap gets as many of them as in forge.
const FIRST_GRANT: u64 = 1 << 23;
const GRANT_PER_CALL: u64 = 2_000;

/// One worker's account of the effort of long arrays. `total` is always the worker's whole effort.
#[derive(Default)]
pub(super) struct LongArrayMeter {
    spent: u64,
    granted: u64,
    grant_per_call: u64,
}

impl LongArrayMeter {
    /// The meter of a campaign that makes forge's `runs`.
    pub fn with_grants() -> Self {
        Self { spent: 0, granted: FIRST_GRANT, grant_per_call: GRANT_PER_CALL }
    }

    fn allowance(&self, total: u64) -> u64 {
        self.granted + total.saturating_sub(self.spent) / OTHER_EFFORT_PER_UNIT
    }

    /// Whether the next run may have long arrays.
    pub fn may_begin(&self, total: u64) -> bool {
        self.spent < self.allowance(total)
    }

    /// Whether such a run may have another. It may overdraw, or no run would get past its first.
    pub fn may_continue(&self, total: u64) -> bool {
        self.spent < 2 * self.allowance(total)
    }

    /// Records a call of a run, with the effort to charge for it.
    pub fn record(&mut self, effort: u64) {
        self.spent += effort;
        self.granted += self.grant_per_call;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of runs of 100 calls, whose effort is 100 or else `long`: the long calls' share of the calls,
    /// and of the effort.
    fn shares(mut meter: LongArrayMeter, long: u64) -> (f64, f64) {
        let (mut total, mut long_calls) = (0, 0);
        for _ in 0..50_000 {
            let mut is_long = meter.may_begin(total);
            for _ in 0..100 {
                is_long &= meter.may_continue(total);
                meter.record(if is_long { long } else { 0 });
                total += if is_long { long } else { 100 };
                long_calls += u64::from(is_long);
            }
        }
        (long_calls as f64 / 5e6, (long_calls * long) as f64 / total as f64)
    }

    #[test]
    fn only_costly_arrays_are_rationed() {
        assert_eq!(shares(LongArrayMeter::with_grants(), 1_500).0, 1.0);
        assert!((0.001..0.003).contains(&shares(LongArrayMeter::with_grants(), 1_000_000).0));
        assert!((0.1..0.13).contains(&shares(LongArrayMeter::default(), 50_000).1));
    }
}
