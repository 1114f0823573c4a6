//! Which pass runs when.

use super::automaton::Automaton;
use super::passes::random::RandomStage;
use super::passes::redraw::Redraw;
use super::passes::{
    Pass, PassCursor, amounts, callbacks, cleanup, deletion, fields, numbers, order, pairs,
    senders, shared, structure, together,
};
use super::{Abort, ShrinkContext};

/// A stage of shrinking. Each builds on those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum ShrinkStage {
    /// Cleanup and Echidna's random edits.
    Random,
    /// The passes that end in a local minimum.
    Deterministic,
    /// The search for a shorter sequence made of other calls.
    Automaton,
}

#[derive(Clone, Copy)]
enum ShrinkTask {
    Pass(Pass),
    Random,
    Redraw,
    Automaton,
}

/// The passes in tiers, cheapest first. Tier 0 runs once. When a later tier improves the sequence,
/// work resumes at tier 1, so that no costly pass works on a call or an argument that a cheap pass
/// can remove.
const TIERS: &[&[ShrinkTask]] = &[
    &[
        ShrinkTask::Pass(deletion::keep_dependencies),
        ShrinkTask::Pass(fields::clear_everywhere),
        ShrinkTask::Pass(deletion::delete_runs),
        ShrinkTask::Random,
    ],
    &[
        ShrinkTask::Pass(deletion::keep_dependencies),
        ShrinkTask::Pass(deletion::delete_runs),
        ShrinkTask::Pass(deletion::delete_each),
        ShrinkTask::Pass(callbacks::simplify),
        ShrinkTask::Pass(fields::clear_everywhere),
        ShrinkTask::Pass(amounts::fold_waits),
        ShrinkTask::Pass(senders::replace_everywhere),
        ShrinkTask::Pass(senders::replace_each),
        ShrinkTask::Pass(shared::whole_groups),
        ShrinkTask::Pass(structure::simplify),
        ShrinkTask::Pass(structure::shorten_together),
    ],
    &[
        ShrinkTask::Pass(pairs::delete_near),
        ShrinkTask::Pass(pairs::delete_and_renumber),
        ShrinkTask::Pass(amounts::merge_near),
        ShrinkTask::Pass(together::cap),
        ShrinkTask::Pass(together::equal),
        ShrinkTask::Pass(together::scale),
        ShrinkTask::Pass(numbers::coarse),
    ],
    &[
        ShrinkTask::Pass(numbers::exact),
        ShrinkTask::Pass(together::offset),
        ShrinkTask::Pass(amounts::move_later),
        ShrinkTask::Pass(order::sort),
    ],
    &[ShrinkTask::Pass(shared::subsets)],
    &[ShrinkTask::Pass(pairs::delete_far), ShrinkTask::Pass(amounts::merge_far)],
    // Repeats the random draws of tier 0, so that shrinking the result again changes nothing.
    &[ShrinkTask::Random],
    &[ShrinkTask::Redraw],
    &[ShrinkTask::Automaton],
];

/// The position in [`TIERS`], and the state of the pass at that position.
#[derive(Debug, Default)]
pub(super) struct PassSchedule {
    tier: usize,
    task: usize,
    cursor: PassCursor,
    /// The number of improvements when the current tier began.
    at_tier_start: u64,
    /// The number of improvements when cleanup last ran.
    at_last_cleanup: u64,
    random: Option<RandomStage>,
    redraw: Option<Redraw>,
    automaton: Automaton,
}

impl PassSchedule {
    /// Runs cleanup or one step of the current pass. Returns whether any work is left.
    pub fn step(&mut self, cx: &mut ShrinkContext) -> Result<bool, Abort> {
        cx.charge(cx.best().len());
        let improvements = cx.state.improvements;
        if self.at_last_cleanup != improvements {
            cleanup::run(cx)?;
            self.at_last_cleanup = improvements;
            return Ok(true);
        }
        let Some(tier) = TIERS.get(self.tier).filter(|_| !fields::is_minimal(cx)) else {
            return Ok(false);
        };
        if !self.run(tier[self.task], cx)? {
            (self.cursor, self.random, self.redraw) = Default::default();
            self.task = (self.task + 1) % tier.len();
            if self.task == 0 {
                self.tier =
                    if self.at_tier_start == cx.state.improvements { self.tier + 1 } else { 1 };
                self.at_tier_start = cx.state.improvements;
            }
        }
        Ok(true)
    }

    fn run(&mut self, task: ShrinkTask, cx: &mut ShrinkContext) -> Result<bool, Abort> {
        let last = cx.state.options.last_stage;
        match task {
            ShrinkTask::Random => self.random.get_or_insert_with(|| RandomStage::new(cx)).step(cx),
            _ if last == ShrinkStage::Random => Ok(false),
            ShrinkTask::Pass(pass) => pass(cx, &mut self.cursor),
            ShrinkTask::Redraw => self.redraw.get_or_insert_with(|| Redraw::new(cx)).step(cx),
            ShrinkTask::Automaton => Ok(last == ShrinkStage::Automaton && self.automaton.step(cx)?),
        }
    }
}
