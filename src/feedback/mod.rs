//! Decides whether an execution is interesting, so that its sequence joins the corpus.
//!
//! In: what the chain's observers recorded for one step. Out: the [`Feature`]s that the step earned.
//! Each worker has its own feedbacks, and they only ever learn: no feature is earned twice, except
//! by a shorter sequence or a closer operand.

mod cmp_distance;
mod contexts;
mod edges;
mod feature;
mod gains;
mod magnitudes;
mod optima;
mod reentry;
mod wanted;

pub use self::cmp_distance::CmpDistanceFeedback;
use self::contexts::ContextFeedback;
pub use self::edges::{EdgeFeedback, Novelty, bucket};
pub use self::feature::Feature;
pub use self::gains::GainFeedback;
use self::magnitudes::MagnitudeFeedback;
pub use self::optima::OptimumFeedback;
use self::reentry::ReentryFeedback;
pub use self::wanted::WantedCellFeedback;
use crate::chain::{Chain, Checkpoint, Comparison};
use crate::sequence::FunctionId;

/// The most writes of one call that are looked at.
const MAX_WRITES: usize = 64;

/// Which comparisons a step logs, and what is done with them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CmpLog {
    /// None are logged.
    Off,
    /// Those that have only gone one way are logged, for [`CmpDistanceFeedback`].
    Distances,
    /// All of the call's are logged for a stage to read, and with `tests` those of the tests too.
    All {
        /// The tests' comparisons are logged after the call's.
        tests: bool,
        /// The comparisons whose outcomes count as covered, so that the solver stops targeting them.
        covers: Covers,
    },
}

/// A choice of comparisons.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Covers {
    Nothing,
    Only(u32),
    Everything,
}

/// One worker's feedbacks, and what they make of the present step.
#[derive(Default)]
pub struct Feedbacks {
    /// Branch coverage with hit counts.
    pub edges: EdgeFeedback,
    contexts: Option<ContextFeedback>,
    /// The steps so far.
    pub steps: u64,
    /// The function of the step's call, until that call has been observed.
    function: Option<FunctionId>,
    /// Features that the next step gets without earning them.
    granted: Vec<Feature>,
    /// How close each comparison has come to its other outcome.
    pub cmp_distance: CmpDistanceFeedback,
    pub optima: OptimumFeedback,
    pub reentry: ReentryFeedback,
    pub gains: Option<GainFeedback>,
    pub wanted: WantedCellFeedback,
    magnitudes: MagnitudeFeedback,
    uses_hit_counts: bool,
    /// The features that the step has earned so far. The step is interesting if there are any.
    pub features: Vec<Feature>,
    /// The coverage among those features.
    pub novelty: Novelty,
    /// The comparisons that the step logged under [`CmpLog::All`].
    pub comparisons: Vec<Comparison>,
}

impl Feedbacks {
    pub fn new(tests: usize, uses_hit_counts: bool) -> Self {
        Self { optima: OptimumFeedback::new(tests), uses_hit_counts, ..Self::default() }
    }

    /// Also tells edges apart by the function that was called, if `on`.
    pub fn with_contexts(self, on: bool) -> Self {
        Self { contexts: on.then(ContextFeedback::default), ..self }
    }

    /// How many calls have taken the edge that `feature` stands for, if it stands for one.
    pub fn calls(&self, feature: Feature) -> Option<u32> {
        match feature {
            Feature::Edge { edge, .. } => Some(self.edges.calls(edge)),
            Feature::Context { slot } => Some(self.contexts.as_ref()?.calls(slot)),
            _ => None,
        }
    }

    /// Gives `features` to the next step, which ends a sequence of `length` steps, so that its
    /// testcase takes them from their owners.
    pub fn grant(&mut self, features: &[Feature], length: usize) {
        features.clone_into(&mut self.granted);
        for feature in features {
            if let Feature::Edge { edge, reverted } = *feature {
                self.edges.set_length(edge, reverted, length);
            }
        }
    }

    /// Forgets the last step. The next one calls `function`, or only waits.
    #[inline]
    pub fn begin_step(&mut self, function: Option<FunctionId>) {
        self.function = function;
        self.steps += 1;
        self.features.clear();
        if !self.granted.is_empty() {
            self.features.append(&mut self.granted);
        }
        self.comparisons.clear();
        self.novelty = Novelty::None;
    }

    /// Whether the step has earned a new edge or a best value.
    pub fn is_major(&self) -> bool {
        self.novelty == Novelty::Edge
            || self.features.iter().any(|it| matches!(it, Feature::Best { .. }))
    }

    /// Judges and clears the edges and comparisons of a call, or of a round of tests, that ends a
    /// sequence of `length` steps. Returns a count of them, which is a measure of time that repeats.
    #[inline]
    pub fn observe(
        &mut self,
        chain: &mut Chain,
        cmplog: CmpLog,
        reverted: bool,
        length: usize,
    ) -> u64 {
        let (observers, mut branches) = (chain.observers(), 0);
        if let (Some(contexts), Some(function)) = (&mut self.contexts, self.function.take()) {
            let edges = observers.edges().map(|(edge, _)| edge);
            self.features.extend(contexts.merge(function, reverted, edges));
        }
        let edges = observers.edges().map(|(edge, count)| {
            branches += u64::from(count);
            (edge, if self.uses_hit_counts { count } else { 1 })
        });
        let novelty = self.edges.merge(edges, reverted, length, &mut self.features);
        self.novelty = self.novelty.max(novelty);
        let effort = branches + 2 * observers.comparisons().len() as u64;
        match cmplog {
            CmpLog::Off => {}
            CmpLog::Distances => {
                for index in 0..observers.comparisons().len() {
                    let comparison = &observers.comparisons()[index];
                    if !self.cmp_distance.approach(comparison, length, &mut self.features) {
                        observers.arm(comparison.site, false);
                    }
                }
            }
            CmpLog::All { covers, .. } => {
                let is_covered = |it: &&Comparison| {
                    covers == Covers::Everything || covers == Covers::Only(it.site)
                };
                for comparison in observers.comparisons().iter().filter(is_covered) {
                    self.cmp_distance.cover(comparison, &mut self.features);
                }
                observers.move_comparisons(&mut self.comparisons);
            }
        }
        observers.clear();
        effort
    }

    /// Judges what a successful call wrote since `before`, in the worker's sequence of this number.
    /// Without a number, magnitudes are not judged.
    #[inline]
    pub fn observe_writes(&mut self, chain: &Chain, before: Checkpoint, sequence: Option<u64>) {
        for (location, old, value) in chain.writes_since(before).take(MAX_WRITES) {
            self.features
                .extend(sequence.and_then(|it| self.magnitudes.note(&location, value, it)));
            if old != value {
                self.features.extend(self.wanted.note(&location));
            }
        }
    }
}
