//! Switches for measuring what each search technique is worth.

/// A part of the search that can be left out. All are on by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Technique {
    /// Constants, and words learned from returns, events and storage.
    Dictionary,
    /// Restoring an entry's state instead of replaying its prefix.
    Snapshots,
    /// Solving the expressions of guards that have only gone one way.
    Expressions,
    /// Flipping such comparisons by moving one number at a time and measuring their operands.
    Solving,
    /// Moving an argument to a limit of the present state.
    Sharpening,
    /// Keeping calls that come closer to flipping a comparison.
    Waypoints,
    /// Function weights that learn, and reuse of arguments that worked.
    Weights,
    /// A subset of functions, senders and waits for each sequence.
    Swarm,
    /// Putting writers of the cells that a call read before that call.
    Prerequisites,
    /// Deleting the steps that a testcase's last call does not need.
    Trimming,
    /// Keeping calls that take an edge which is new to their function.
    Contexts,
    /// Runs of calls to one function.
    Repetition,
    /// Keeping calls that take an edge a new number of times.
    Counts,
    /// Keeping calls that store a value of a new magnitude.
    Magnitudes,
    /// Picking testcases by rarity, cost and fruitless picks instead of uniformly.
    Schedule,
    /// Making the calls that the set-up and the unit tests make.
    Seeds,
    /// Hill climbing for optimization tests.
    Climbing,
    /// Unguided runs with long arguments, where neither `runs` nor `afterInvariant` asks for runs.
    Lengths,
    /// Giving calls the keys and arguments whose hashes were stored, or stored under.
    Keys,
    /// Keeping calls for new callbacks and inner calls, and a stage that varies the attacker's choices.
    Reentry,
    /// Signing the digests that contracts verify, if there is an attacker.
    Signing,
    /// Calls inside `bytes` arguments, with their targets, if there is an attacker.
    Payloads,
    /// Keeping calls that get the senders something new, if there are profit tests.
    Gains,
    /// Looking for other ways to a known failure.
    Ways,
}

/// The techniques in use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Techniques {
    left_out: u32,
}

impl Techniques {
    pub fn without(self, technique: Technique) -> Self {
        Self { left_out: self.left_out | 1 << technique as u32 }
    }

    #[inline]
    pub fn has(self, technique: Technique) -> bool {
        self.left_out & (1 << technique as u32) == 0
    }
}
