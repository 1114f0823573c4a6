//! Divides a worker's effort between solving and the rest of the search.

/// Solving's least and greatest share.
const LEAST: f64 = 0.1;
const MOST: f64 = 0.7;
/// Solving's least share once no stage has found anything for most of the campaign.
const STALLED: f64 = 0.33;
/// Solving's share begins to fall when the campaign is this many times as old as at its last find.
const PATIENCE: f64 = 2.0;

/// Solving gets effort in proportion to its part in recent finds, and less as those grow old:
/// the comparisons that are left then mostly cannot be flipped.
pub(super) struct StageScheduler {
    /// The effort that solving may still do before the rest has its turn.
    credit: f64,
    by_solving: f64,
    by_others: f64,
    /// All effort so far, at solving's last find, and at anyone's.
    effort: f64,
    last_solved: f64,
    last_found: f64,
}

impl Default for StageScheduler {
    fn default() -> Self {
        Self {
            credit: 0.0,
            by_solving: 1.0,
            by_others: 2.0,
            effort: 0.0,
            last_solved: 0.0,
            last_found: 0.0,
        }
    }
}

impl StageScheduler {
    pub fn is_solver_due(&self) -> bool {
        self.credit > 0.0
    }

    /// Records a turn of the solver, or of the other stages.
    pub fn record(&mut self, solved: bool, effort: u64, finds: u64) {
        let effort = effort as f64;
        self.effort += effort;
        self.last_found = if finds > 0 { self.effort } else { self.last_found };
        for _ in 0..finds.min(3) {
            self.by_solving = 0.95 * self.by_solving + f64::from(solved);
            self.by_others = 0.95 * self.by_others + f64::from(!solved);
        }
        if solved {
            self.credit -= effort;
            self.last_solved = if finds > 0 { self.effort } else { self.last_solved };
        } else {
            let share = self.solver_share();
            self.credit = self.credit.min(0.0) + effort * share / (1.0 - share);
        }
    }

    fn solver_share(&self) -> f64 {
        let freshness = (PATIENCE * self.last_solved / self.effort.max(1.0)).min(1.0);
        let part = self.by_solving / (self.by_solving + self.by_others);
        // Where nothing else has found anything, nothing else deserves the effort.
        let earned = LEAST + (MOST - LEAST) * part * freshness.max(part * part);
        // Where nothing finds anything, the hard guards are as likely to give way as anything else.
        earned.max(STALLED * (1.0 - self.last_found / self.effort.max(1.0)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Solving's share of `turns` equal turns. `finds` says whether solving, or the rest, finds.
    fn share_of(share: &mut StageScheduler, turns: u32, finds: fn(bool) -> bool) -> f64 {
        let solved = (0..turns).filter(|_| {
            let solved = share.is_solver_due();
            share.record(solved, 100, finds(solved).into());
            solved
        });
        solved.count() as f64 / f64::from(turns)
    }

    #[test]
    fn solving_gets_its_part_in_the_finds_and_a_third_once_they_end() {
        let mut share = StageScheduler::default();
        assert!(share_of(&mut share, 1000, |_| true) > 0.2);
        assert!(share_of(&mut share, 100_000, |solved| !solved) < 0.15);
        assert!((0.25..0.35).contains(&share_of(&mut share, 1_000_000, |_| false)));
        assert!(share_of(&mut share, 1000, |solved| solved) > 0.45);
        assert!(share_of(&mut share, 1_000_000, |_| false) > 0.45);
    }
}
