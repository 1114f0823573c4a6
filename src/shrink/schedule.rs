//! Which pass runs when.

use super::automaton::Automaton;
use super::passes::random::Random;
use super::passes::redraw::Redraw;
use super::passes::{
    Cursor, Pass, amounts, chunks, cleanup, numbers, order, pairs, plain, senders, single,
    structure, together,
};
use super::runner::Stop;
use super::search::Search;

/// A stage of shrinking. Each builds on those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Stage {
    /// Cleanup and Echidna's random moves.
    Random,
    /// The passes that end in a local minimum.
    Deterministic,
    /// The search for a shorter sequence made of other calls.
    Automaton,
}

#[derive(Clone, Copy)]
enum Task {
    Pass(Pass),
    Random,
    Redraw,
    Automaton,
}

/// The tasks in tiers, cheapest first. The opening runs once. After any other tier that gains,
/// work resumes at the first tier after the opening, so that nothing costly is spent on a call
/// or an argument that something cheap would have removed.
const TIERS: &[&[Task]] = &[
    &[
        Task::Pass(chunks::storage_slice),
        Task::Pass(plain::whole_sequence),
        Task::Pass(chunks::delete_runs),
        Task::Random,
    ],
    &[
        Task::Pass(chunks::storage_slice),
        Task::Pass(chunks::delete_runs),
        Task::Pass(single::delete_each),
        Task::Pass(plain::whole_sequence),
        Task::Pass(amounts::fold_waits),
        Task::Pass(senders::replace_everywhere),
        Task::Pass(senders::replace_each),
        Task::Pass(structure::simplify),
        Task::Pass(structure::shorten_together),
    ],
    &[
        Task::Pass(pairs::delete_near),
        Task::Pass(pairs::delete_and_renumber),
        Task::Pass(amounts::merge_near),
        Task::Pass(together::cap),
        Task::Pass(together::equal),
        Task::Pass(together::scale),
        Task::Pass(numbers::coarse),
    ],
    &[
        Task::Pass(numbers::exact),
        Task::Pass(together::offset),
        Task::Pass(amounts::move_later),
        Task::Pass(order::sort),
    ],
    &[Task::Pass(pairs::delete_far), Task::Pass(amounts::merge_far)],
    // With the same draws as the opening, so that shrinking the result again changes nothing.
    &[Task::Random],
    &[Task::Redraw],
    &[Task::Automaton],
];

/// How far shrinking has come.
#[derive(Debug, Default)]
pub(super) struct Schedule {
    tier: usize,
    task: usize,
    cursor: Cursor,
    /// The number of gains when the tier began, and when the best was last cleaned up.
    tier_gains: u64,
    cleaned_gains: u64,
    random: Option<Random>,
    redraw: Option<Redraw>,
    automaton: Automaton,
}

impl Schedule {
    /// Does one small piece of work, and tells whether any is left.
    pub fn step(&mut self, search: &mut Search) -> Result<bool, Stop> {
        search.charge(search.best().len());
        if self.cleaned_gains != search.record.gains {
            let gains = search.record.gains;
            cleanup::run(search)?;
            self.cleaned_gains = gains;
            return Ok(true);
        }
        let Some(tier) = TIERS.get(self.tier).filter(|_| !plain::is_minimal(search)) else {
            return Ok(false);
        };
        if !self.run(tier[self.task], search)? {
            (self.cursor, self.random, self.redraw) = Default::default();
            self.task = (self.task + 1) % tier.len();
            if self.task == 0 {
                self.tier = if self.tier_gains == search.record.gains { self.tier + 1 } else { 1 };
                self.tier_gains = search.record.gains;
            }
        }
        Ok(true)
    }

    fn run(&mut self, task: Task, search: &mut Search) -> Result<bool, Stop> {
        let last = search.record.options.last_stage;
        match task {
            Task::Pass(pass) if last >= Stage::Deterministic => pass(search, &mut self.cursor),
            Task::Random => self.random.get_or_insert_with(|| Random::new(search)).step(search),
            Task::Redraw if last >= Stage::Deterministic => {
                self.redraw.get_or_insert_with(|| Redraw::new(search)).step(search)
            }
            Task::Automaton if last >= Stage::Automaton => self.automaton.step(search),
            Task::Pass(_) | Task::Redraw | Task::Automaton => Ok(false),
        }
    }
}
