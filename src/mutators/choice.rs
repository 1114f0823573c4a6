//! Chooses the function to call, by adaptive weights and within each sequence's swarm subset.

use rand::RngExt;
use rand::seq::IndexedRandom;
use smallvec::SmallVec;

use super::{Random, Technique, Techniques, percent};
use crate::harness::Callable;
use crate::sequence::{Catalog, Entry, Function, FunctionId};

/// Calls between two updates of the weights.
const UPDATE_PERIOD: u32 = 2048;
/// A view function that costs less than this is most likely a getter.
const GETTER_WORK: f32 = 26_000.0;

/// One function's recent calls. The counts decay, so weights follow the states now being fuzzed.
#[derive(Clone, Copy, Default)]
struct CallHistory {
    calls: f32,
    changes: f32,
    finds: f32,
    work: f32,
}

impl CallHistory {
    fn change_rate(&self) -> f32 {
        (self.changes + 1.0) / (self.calls + 1.0)
    }

    /// The weight has a floor, since a function that nearly always reverts often guards the bug.
    fn weight(&self, function: &Function) -> f32 {
        let bonus = self.finds.min(4.0) / 4.0;
        if function.is_view() {
            let is_getter = self.work < GETTER_WORK * self.calls;
            return if is_getter { 0.04 } else { 0.25 } + bonus / 2.0;
        }
        let floor = if matches!(function.entry, Entry::Selector(_)) { 0.5 } else { 0.1 };
        floor + 0.5 * self.change_rate() + bonus
    }
}

/// The functions that one sequence may call (swarm testing). Without `withdraw`, balances build up.
enum Swarm {
    All,
    /// The functions whose bit is set, at their index modulo 64.
    Half(u64),
    Few(SmallVec<[usize; 6]>),
}

/// One worker's choice of functions.
pub struct Chooser {
    techniques: Techniques,
    /// Indexed by function.
    histories: Vec<CallHistory>,
    /// The running sum of the weights of the harness's own callables.
    sums: Vec<f32>,
    until_update: u32,
    swarm: Swarm,
}

impl Chooser {
    /// A chooser among `callables` and the functions of contracts that sequences create.
    pub fn new(catalog: &Catalog, callables: &[Callable], techniques: Techniques) -> Self {
        let (histories, sums) = (vec![CallHistory::default(); catalog.size()], Vec::new());
        let mut chooser = Self { techniques, histories, sums, until_update: 0, swarm: Swarm::All };
        chooser.update(catalog, callables);
        chooser
    }

    fn weight(&self, catalog: &Catalog, callable: &Callable) -> f32 {
        let learned = self.histories[callable.function.index()].weight(&catalog[callable.function]);
        callable.weight as f32 * if self.techniques.has(Technique::Weights) { learned } else { 1.0 }
    }

    fn update(&mut self, catalog: &Catalog, callables: &[Callable]) {
        let mut sum = 0.0;
        self.sums = Vec::from_iter(callables.iter().map(|callable| {
            sum += self.weight(catalog, callable);
            sum
        }));
        for history in &mut self.histories {
            for count in [&mut history.calls, &mut history.changes, &mut history.work] {
                *count *= 0.95;
            }
            history.finds *= 0.9;
        }
        self.until_update = UPDATE_PERIOD.max(self.histories.len() as u32);
    }

    /// Draws the subset for the next sequence. `callables` are the harness's own.
    pub fn begin(&mut self, catalog: &Catalog, callables: &[Callable], rng: &mut Random) {
        if self.until_update == 0 {
            self.update(catalog, callables);
        }
        self.swarm = match rng.random_range(0..100u8) {
            _ if callables.len() < 2 || !self.techniques.has(Technique::Swarm) => Swarm::All,
            0..50 => Swarm::All,
            50..78 => Swarm::Half(rng.random()),
            _ => Swarm::Few((0..rng.random_range(1..=6)).map(|_| self.by_weight(rng)).collect()),
        };
    }

    fn by_weight(&self, rng: &mut Random) -> usize {
        let point = rng.random::<f32>() * self.sums.last().copied().unwrap_or_default();
        self.sums.partition_point(|&sum| sum <= point).min(self.sums.len().saturating_sub(1))
    }

    /// Chooses one of `callables`: the harness's own, followed by the functions of created
    /// contracts.
    pub fn choose(
        &self,
        catalog: &Catalog,
        callables: &[Callable],
        rng: &mut Random,
    ) -> Option<Callable> {
        let created = &callables[self.sums.len()..];
        // However many contracts a sequence creates, the harness keeps a share of the calls.
        let share = (100 * created.len() / callables.len().max(1)).min(75);
        if !created.is_empty() && (self.sums.is_empty() || percent(rng, share.max(10) as u8)) {
            let mut draws = std::iter::repeat_n((), 8).filter_map(|()| {
                let callable = created.choose(rng)?;
                (rng.random::<f32>() < self.weight(catalog, callable)).then_some(*callable)
            });
            return draws.next().or(created.first().copied());
        }
        let index = match &self.swarm {
            Swarm::All => self.by_weight(rng),
            Swarm::Few(indices) => *indices.choose(rng)?,
            Swarm::Half(bits) => {
                let mut draws = std::iter::repeat_with(|| self.by_weight(rng)).take(8);
                let in_half = draws.find(|index| bits >> (index % 64) & 1 == 1);
                in_half.unwrap_or_else(|| self.by_weight(rng))
            }
        };
        callables.get(index).copied()
    }

    /// The share of a function's recent calls that changed the state. A view function is not meant
    /// to, and counts as if all did.
    pub fn change_rate(&self, catalog: &Catalog, function: FunctionId) -> f32 {
        if catalog[function].is_view() {
            1.0
        } else {
            self.histories[function.index()].change_rate()
        }
    }

    /// Whether the function at `index` of the catalog has lately changed nothing when called, as one
    /// for the owner does not.
    pub fn is_refusing(&self, index: usize) -> bool {
        self.histories[index].changes < 0.5
    }

    /// Records the result of a call to the function at `index` of the catalog.
    #[inline]
    pub fn note(&mut self, index: usize, changed: bool, found: bool, work: u64) {
        let history = &mut self.histories[index];
        history.calls += 1.0;
        history.changes += f32::from(changed);
        history.finds += f32::from(found);
        history.work += work as f32;
        self.until_update = self.until_update.saturating_sub(1);
    }
}
