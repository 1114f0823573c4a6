//! Sequence mutators: Medusa's head, tail, splice and interleave, and edits of single steps. Unlike
//! extending a testcase, these can change the early steps of a sequence.

use rand::RngExt;

use super::{Generator, percent};
use crate::harness::Callable;
use crate::sequence::Step;

impl Generator {
    /// A sequence made from `first` and perhaps `second`.
    pub fn recombine(
        &mut self,
        mut first: Vec<Step>,
        mut second: Vec<Step>,
        callables: &[Callable],
    ) -> Vec<Step> {
        let head = self.rng().random_range(..=first.len());
        let tail = self.rng().random_range(..=second.len());
        match self.rng().random_range(0..10u8) {
            // Tail: fresh calls, then the end of a sequence.
            0 => {
                let fresh = (0..head.min(8)).filter_map(|_| self.call(callables)).map(Step::Call);
                first = fresh.chain(second.drain(tail..)).collect();
            }
            // Splice.
            1 | 2 => drop(first.splice(head.., second.drain(tail..))),
            3 => first.append(&mut second),
            4 => first = itertools::interleave(first, second).collect(),
            // Head: the sequence with a few edits, for the caller to extend.
            _ => {
                for _ in 0..self.rng().random_range(1..=4) {
                    self.edit(&mut first, callables);
                }
            }
        }
        if percent(self.rng(), 30) {
            self.edit(&mut first, callables);
        }
        first
    }

    fn edit(&mut self, steps: &mut Vec<Step>, callables: &[Callable]) {
        if steps.is_empty() {
            return;
        }
        let [at, other] = [(); 2].map(|()| self.rng().random_range(..steps.len()));
        match self.rng().random_range(0..10u8) {
            0 => drop(steps.remove(at)),
            1 => steps.swap(at, other),
            2 => steps.insert(other, steps[at].clone()),
            3 | 4 => drop(steps.splice(at..at, self.call(callables).map(Step::Call))),
            _ => {
                steps[at] = match &steps[at] {
                    Step::Call(call) => Step::Call(self.mutate(call)),
                    Step::NoCall(_) => Step::NoCall(self.wait()),
                };
            }
        }
    }
}
