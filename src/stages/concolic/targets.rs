//! Which guards of a trace are worth solving, and how much effort each may have.

use alloy_primitives::map::HashMap;
use rand::Rng;
use rand::seq::IteratorRandom;

use crate::chain::{ExprTrace, GuardKind};
use crate::corpus::WeakTestcase;
use crate::feedback::Feedbacks;
use crate::mutators::{Random, percent};
use crate::sequence::{FunctionId, Step};

/// The most turns of one loop that are solved one after another.
const MAX_TURNS: u32 = 48;
/// The effort of a first attempt, and the most of any.
const FIRST_BUDGET: u64 = 8_000;
const MAX_BUDGET: u64 = 1_500_000;

/// Among how many open targets the next one is chosen.
const WITNESS_DRAWS: usize = 16;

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

impl Target {
    /// The target under which effort is counted. All later turns of a loop count as one.
    fn account(self) -> Self {
        Self { turn: self.turn.min(1), ..self }
    }
}

/// A testcase, and how many of its last steps to trace.
pub type Witness = (WeakTestcase, usize);

/// One worker's record of its targets.
///
/// All targets get about the same effort. The one that has had least is chosen, and sets the *level*.
/// Any other target that a trace meets is attempted too, unless it has had more than that.
#[derive(Default)]
pub struct Targets {
    /// By edge: the most times that one traced call took it on a condition on inputs.
    most_turns: HashMap<u32, u32>,
    spent: HashMap<Target, u64>,
    /// For each guard that was attempted, its latest turn and steps that reach it. The corpus would
    /// not keep steps that only get further into a loop.
    witnesses: Vec<(Target, Witness)>,
    /// By target, with its turn set to zero: its index in `witnesses`, and the guards before it there.
    witnessed: HashMap<Target, (usize, usize)>,
    level: u64,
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
            let is_known_blocker =
                trace.blocker == Some(index) && !self.is_open(&target, feedbacks);
            let is_specific = is_known_blocker || kind == GuardKind::Assertion;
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
        self.spent.get(&target.account()).copied().unwrap_or(0)
    }

    /// A guard that has been passed elsewhere is worth less effort than one that never was.
    fn cost(&self, target: &Target) -> u64 {
        let is_known = target.function.is_some() && target.kind != GuardKind::Assertion;
        self.spent(target) * if is_known { 8 } else { 1 }
    }

    pub fn is_due(&self, target: &Target) -> bool {
        self.cost(target) <= self.level
    }

    /// The effort of the next search for `target`. Each doubling is half as likely, so that short
    /// searches along many paths get as much effort as long ones along a few.
    pub fn budget(&self, target: &Target, rng: &mut Random) -> u64 {
        let most = (self.spent(target) / 2).clamp(FIRST_BUDGET, MAX_BUDGET);
        (FIRST_BUDGET << rng.next_u32().trailing_zeros()).min(most)
    }

    /// Counts an attempt against its target. A contradiction is found at once, and would be found
    /// again and again if each attempt did not count for more than the last.
    pub fn charge_attempt(&mut self, target: Target, effort: u64) {
        self.charge(target, effort.max(self.spent(&target) / 128));
    }

    pub fn charge(&mut self, target: Target, effort: u64) {
        *self.spent.entry(target.account()).or_default() += effort;
    }

    /// Notes steps that reach `target` past `guards` other guards. A later turn is preferred, and then
    /// mostly a shorter path, which is easier to solve.
    pub fn note_witness(
        &mut self,
        target: Target,
        witness: &Witness,
        guards: usize,
        rng: &mut Random,
    ) {
        let first = (self.witnesses.len(), guards);
        let (index, known_guards) =
            self.witnessed.entry(Target { turn: 0, ..target }).or_insert(first);
        let Some(known) = self.witnesses.get_mut(*index) else {
            return self.witnesses.push((target, witness.clone()));
        };
        let is_easier = guards <= *known_guards || percent(rng, 10);
        if target.turn > known.0.turn || (target.turn == known.0.turn && is_easier) {
            (*known, *known_guards) = ((target, witness.clone()), guards);
        }
    }

    /// Of some open targets, the one that has had least effort, with steps that reach it.
    pub fn choose(&mut self, feedbacks: &Feedbacks, rng: &mut Random) -> Option<(Target, Witness)> {
        let open = self.witnesses.iter().filter(|(target, _)| self.is_open(target, feedbacks));
        let drawn = open.sample(rng, WITNESS_DRAWS);
        let (target, witness) =
            drawn.into_iter().min_by_key(|(target, _)| self.cost(target))?.clone();
        self.level = self.level.max(self.cost(&target));
        Some((target, witness))
    }
}
