//! Shares the limits on a whole run among its campaigns.

use std::time::Duration;

use crate::config::CampaignSettings;
use crate::stages::Stats;

/// The time that a campaign gets however many others wait, while a tenth of what is left covers it.
const QUICK_CAMPAIGN: Duration = Duration::from_millis(100);

/// What the campaigns have used of the run's limits. A running campaign counts with its whole share.
pub(super) struct RunLimits {
    /// The campaigns that have not got their share, or been left out.
    waiting: usize,
    calls: u64,
    seconds: f64,
}

/// The limits of one campaign.
#[derive(Clone, Copy)]
pub(super) struct CampaignLimits {
    /// 0 is no limit.
    pub calls: u64,
    pub timeout: Option<Duration>,
    /// How many campaigns run at once.
    parallel: u32,
}

impl CampaignLimits {
    fn run_seconds(&self, own: f64) -> f64 {
        own / f64::from(self.parallel)
    }

    fn reserved_seconds(&self) -> f64 {
        self.run_seconds(self.timeout.unwrap_or_default().as_secs_f64())
    }
}

impl RunLimits {
    pub fn new(campaigns: usize) -> Self {
        Self { waiting: campaigns, calls: 0, seconds: 0.0 }
    }

    pub fn leave_out(&mut self) {
        self.waiting -= 1;
    }

    /// The limits of the next campaign. Of limits on the whole run, it gets an even share of what is
    /// left.
    pub fn take(&mut self, settings: &CampaignSettings, parallel: u32) -> CampaignLimits {
        let calls = match settings.test_limit {
            all @ 1.. if settings.limit_is_total => {
                (all.saturating_sub(self.calls) / self.waiting as u64).max(1)
            }
            own => own,
        };
        let share = |all: Duration| {
            let spent = Duration::try_from_secs_f64(self.seconds.max(0.0)).unwrap_or(all);
            let left = all.saturating_sub(spent);
            let even = (left / self.waiting as u32).saturating_mul(parallel).min(left);
            // Most stateless tests need milliseconds, but some need more than an even share.
            even.max(QUICK_CAMPAIGN.min(left / 10))
        };
        let timeout =
            if settings.timeout_is_total { settings.timeout.map(share) } else { settings.timeout };
        let limits = CampaignLimits { calls, timeout, parallel };
        self.waiting -= 1;
        self.calls = self.calls.wrapping_add(calls);
        self.seconds += limits.reserved_seconds();
        limits
    }

    /// Replaces a campaign's share with what it used.
    pub fn settle(&mut self, limits: CampaignLimits, used: Stats) {
        self.calls = self.calls.wrapping_sub(limits.calls).wrapping_add(used.calls);
        self.seconds += limits.run_seconds(used.seconds) - limits.reserved_seconds();
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::config::Settings;

    #[test]
    fn campaigns_that_run_at_once_keep_within_the_totals() {
        let mut settings = Settings::defaults(Path::new(".")).campaign;
        (settings.test_limit, settings.limit_is_total) = (900, true);
        (settings.timeout, settings.timeout_is_total) = (Some(Duration::from_secs(60)), true);
        let shown = |it: CampaignLimits| (it.calls, it.timeout.unwrap().as_secs_f64().round());
        let mut run = RunLimits::new(3);
        let (first, second) = (run.take(&settings, 2), run.take(&settings, 2));
        assert_eq!([first, second].map(shown), [(300, 40.0); 2]);
        run.settle(first, Stats { calls: 100, seconds: 40.0, ..Stats::default() });
        assert_eq!(shown(run.take(&settings, 2)), (500, 20.0));
    }
}
