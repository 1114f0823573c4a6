//! Which guards of a trace are worth solving, and how much effort each may have.

use alloy_primitives::map::HashMap;
use rand::seq::IndexedRandom;

use crate::chain::{ExprTrace, GuardKind};
use crate::corpus::WeakTestcase;
use crate::feedback::Feedbacks;
use crate::mutators::Random;
use crate::sequence::{FunctionId, Step};

/// The most turns of one loop that are solved one after another.
const MAX_TURNS: u32 = 48;
/// The effort of a first attempt, and the most of any.
const FIRST_BUDGET: u64 = 8_000;
const MAX_BUDGET: u64 = 1_500_000;

/// How many witnesses are looked at to find a useful one.
const WITNESS_DRAWS: usize = 32;

/// The other outcome of a guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// For a branch, with the edge that was not taken.
    pub kind: GuardKind,
    /// How often the call had had that outcome before, as in a loop.
    pub turn: u32,
    /// The function under which the outcome is wanted, if others' having it does not count.
    pub function: Option<FunctionId>,
}

/// A testcase, and how many of its last steps to trace.
pub type Witness = (WeakTestcase, usize);

/// One worker's record of its targets.
///
/// All targets get about the same effort: one may be attempted while it has had less than the
/// *level*. The level rises whenever tracing has cost more than solving.
#[derive(Default)]
pub struct Targets {
    /// By edge: the most times that one traced call took it on a condition on inputs.
    most_turns: HashMap<u32, u32>,
    spent: HashMap<Target, u64>,
    /// For each guard that was attempted, its latest turn and steps that reach it. The corpus would
    /// not keep steps that only get further into a loop.
    witnesses: Vec<(Target, Witness)>,
    /// The index in `witnesses` of each target, with its turn set to zero.
    witnessed: HashMap<Target, usize>,
    level: u64,
    /// The effort of tracing less that of solving.
    surplus: i64,
}

impl Targets {
    /// The guards of the last of `steps` whose other outcome would be new, with their indexes. The
    /// guard that reverted the call is always among them.
    pub fn in_trace(
        &mut self,
        trace: &ExprTrace,
        steps: &[Step],
        feedbacks: &Feedbacks,
    ) -> Vec<(usize, Target)> {
        let function = steps.last().and_then(Step::call).map(|call| call.function);
        let (mut turns, mut targets) = (HashMap::<GuardKind, u32>::default(), Vec::new());
        let guards = trace.guards.iter().enumerate().filter(|(_, it)| it.step + 1 == steps.len());
        for (index, guard) in guards {
            let kind = if let GuardKind::Branch(edge) = guard.kind {
                GuardKind::Branch(edge ^ 1)
            } else {
                guard.kind
            };
            let target =
                Target { kind, turn: turns.get(&kind).copied().unwrap_or(0), function: None };
            let taken = turns.entry(guard.kind).or_default();
            *taken += 1;
            if let GuardKind::Branch(edge) = guard.kind {
                let most = self.most_turns.entry(edge).or_default();
                *most = (*most).max(*taken);
            }
            let is_specific = trace.blocker == Some(index) || kind == GuardKind::Assertion;
            targets.push((index, Target { function: function.filter(|_| is_specific), ..target }));
        }
        targets.retain(|(_, target)| target.turn < MAX_TURNS && self.is_open(target, feedbacks));
        targets
    }

    /// Whether no call has had the outcome yet, as far as that is known.
    pub fn is_open(&self, target: &Target, feedbacks: &Feedbacks) -> bool {
        match target.kind {
            _ if target.function.is_some() => true,
            GuardKind::Branch(edge) if target.turn == 0 => !feedbacks.edges.is_covered(edge),
            GuardKind::Branch(edge) => {
                self.most_turns.get(&edge).is_none_or(|&most| most <= target.turn)
            }
            GuardKind::Comparison(site) => {
                target.turn == 0 && !feedbacks.cmp_distance.is_flipped(site)
            }
            GuardKind::Assertion => true,
            GuardKind::Assumption | GuardKind::Key => false,
        }
    }

    fn spent(&self, target: &Target) -> u64 {
        self.spent.get(target).copied().unwrap_or(0)
    }

    pub fn is_due(&self, target: &Target) -> bool {
        // A guard that has been passed elsewhere is worth less than one that never was.
        self.spent(target) <= self.level / if target.function.is_some() { 4 } else { 1 }
    }

    /// The effort that one search for `target` may take.
    pub fn budget(&self, target: &Target) -> u64 {
        (self.spent(target) / 4).clamp(FIRST_BUDGET, MAX_BUDGET)
    }

    pub fn charge(&mut self, target: Target, effort: u64) {
        *self.spent.entry(target).or_default() += effort;
        self.surplus -= effort as i64;
    }

    pub fn note_witness(&mut self, target: Target, witness: &Witness) {
        let index =
            *self.witnessed.entry(Target { turn: 0, ..target }).or_insert(self.witnesses.len());
        match self.witnesses.get_mut(index) {
            Some(known) if known.0.turn > target.turn => {}
            Some(known) => *known = (target, witness.clone()),
            None => self.witnesses.push((target, witness.clone())),
        }
    }

    /// Steps that reach a target which is still open and may have more effort.
    pub fn witness(&self, feedbacks: &Feedbacks, rng: &mut Random) -> Option<Witness> {
        let mut drawn = (0..WITNESS_DRAWS).filter_map(|_| self.witnesses.choose(rng));
        let (_, witness) = drawn.find(|(it, _)| self.is_open(it, feedbacks) && self.is_due(it))?;
        Some(witness.clone())
    }

    /// Notes the effort of a trace. One that was made for a `target` counts as solving.
    pub fn note_tracing(&mut self, effort: u64, target: Option<Target>) {
        if let Some(target) = target {
            return self.charge(target, effort);
        }
        self.surplus += effort as i64;
        if self.surplus > 0 {
            self.level += self.surplus.unsigned_abs() / (1 + self.spent.len() as u64);
            self.surplus = 0;
        }
    }
}
