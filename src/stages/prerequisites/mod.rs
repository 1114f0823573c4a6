//! Gets a call past a guard on the state: finds the cells that the call read, puts calls that write
//! one of them before it, and makes the call again.
//!
//! A writer that fails in turn gets the steps of its own testcase before it, or writers of what it
//! read. The stage learns its writers from new testcases and from its own calls, and has the
//! feedbacks watch the other stages' calls only for the cells that still have no writer.

mod reads;
mod writers;

use std::sync::{Arc, Weak};

use anyhow::Result;
use itertools::Itertools;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use self::reads::{Reads, is_writable};
use self::writers::{CellState, Writer, Writers};
use super::cmplog::sharpen;
use super::dry_run::{changed_cells, dry_run};
use super::{FuzzState, NewTestcase, RunOptions};
use crate::chain::{Chain, Checkpoint, Location};
use crate::corpus::{Input, Testcase};
use crate::executor::ExecutorSnapshot;
use crate::mutators::Technique;
use crate::sequence::{Call, Step};

/// The percentage of the turns of random search that this stage takes.
const TURNS_PERCENT: u8 = 25;
/// The most new testcases that wait to have their writes noted.
const MAX_UNSEEN: usize = 1024;
/// The most writes of one call that are noted.
const MAX_WRITES: usize = 128;
/// The cells that are changed in one turn of the stage.
const CELLS_PER_TURN: usize = 4;
/// The calls that are tried for a cell with known writers, and for one without.
const KNOWN_TRIES: usize = 4;
const UNKNOWN_TRIES: usize = 12;
/// How many times over a writer may get writers of its own.
const MAX_DEPTH: usize = 2;
/// The most steps that are copied from a testcase. A longer one is most likely untrimmed.
const MAX_PREFIX: usize = 24;
/// The percentage of the stage's turns that also try [`repeat_varied`].
const VARIED_REPEAT_PERCENT: u8 = 25;

#[derive(Default)]
pub(super) struct PrerequisiteStage {
    writers: Writers,
    /// They are held weakly, so that they need no part of the corpus's budget.
    unseen: Vec<(Weak<Input>, Weak<ExecutorSnapshot>)>,
}

impl PrerequisiteStage {
    pub fn enqueue(&mut self, NewTestcase { testcase, .. }: &NewTestcase) {
        if !testcase.input.reverted && self.unseen.len() < MAX_UNSEEN {
            self.unseen.push((Arc::downgrade(&testcase.input), testcase.downgrade().snapshot));
        }
    }

    /// Works on the last call of one testcase, if it is the stage's turn. Returns whether it did.
    pub fn perform(&mut self, state: &mut FuzzState) -> Result<bool> {
        if state.max_len() < 2 || !state.uses(Technique::Prerequisites, TURNS_PERCENT) {
            return Ok(false);
        }
        self.note_new_testcases(state)?;
        let FuzzState { corpus, feedbacks, generator, executor, .. } = state;
        let catalog = &executor.harness().build.catalog;
        let change_rate = |function| generator.chooser.change_rate(catalog, function);
        let picked = corpus.pick_blocked(feedbacks, change_rate, &mut generator.values.rng);
        let Some(testcase) = picked else { return Ok(false) };
        let Step::Call(call) = &testcase.input.last else { return Ok(false) };
        state.resume(&testcase, RunOptions::FUZZ)?;
        let start = state.cursor();
        let mut reads = Reads::of(state, &testcase.input.last)?;
        let calls = state.budget.own_calls();
        for _ in 0..CELLS_PER_TURN {
            let before = state.cursor();
            if !self.change_a_cell(state, call, &reads, MAX_DEPTH)? {
                continue;
            }
            // The cell may select an actor or a market, for which the earlier steps are still to do.
            if state.chance(25) {
                push_prefix(state, &testcase.input)?;
            }
            retry(state, call)?;
            // A guard may need several cells changed before any branch shows progress.
            if state.chance(50) {
                reads = Reads::of(state, &testcase.input.last)?;
            } else {
                state.return_to(&before);
            }
        }
        state.return_to(&start);
        if state.chance(VARIED_REPEAT_PERCENT) && repeat_varied(state, &testcase.input)? {
            retry(state, call)?;
            state.return_to(&start);
        }
        Ok(state.budget.own_calls() > calls)
    }

    fn note_new_testcases(&mut self, state: &mut FuzzState) -> Result<()> {
        while let Some((input, snapshot)) = self.unseen.pop() {
            let Some(input) = input.upgrade() else { continue };
            let Step::Call(call) = &input.last else { continue };
            let testcase = Testcase { input: input.clone(), snapshot: snapshot.upgrade() };
            state.resume(&testcase, RunOptions::FUZZ)?;
            let cells = dry_run(state, &input.last, |chain, execution| {
                written_cells(chain, execution.before)
            })?;
            self.note(state, call, Arc::downgrade(&input), &cells);
        }
        Ok(())
    }

    fn note(
        &mut self,
        state: &mut FuzzState,
        call: &Call,
        input: Weak<Input>,
        cells: &[CellState],
    ) {
        // A long call would pass its cost on to this stage, which nothing meters.
        if !cells.is_empty() && !state.generator.is_long(call) {
            self.writers.add(&Writer { call: Arc::new(call.clone()), input }, cells, state.rng());
        }
    }

    /// Appends steps that change one of the cells that `reader` read. Returns whether it did; if
    /// not, the sequence is as it was.
    fn change_a_cell(
        &mut self,
        state: &mut FuzzState,
        reader: &Call,
        reads: &Reads,
        depth: usize,
    ) -> Result<bool> {
        let Some(cell) = reads.choose(&self.writers, state.rng()) else { return Ok(false) };
        if cell.location.is_clock() {
            return wait(state);
        }
        let (start, old) = (state.cursor(), state.executor.chain().get(&cell.location));
        let is_known = !self.writers.of_cell(&cell).is_empty();
        for _ in 0..if is_known { KNOWN_TRIES } else { UNKNOWN_TRIES } {
            if let Some(writer) = self.writers.of_cell(&cell).choose(state.rng()).cloned() {
                let call = match state.rng().random_range(0..3u8) {
                    0 => Call::clone(&writer.call),
                    1 => state.generator.mutate(&writer.call),
                    _ => state.generator.aim(Call::clone(&writer.call), reader, &reads.accounts),
                };
                self.push(state, &call)?;
                if state.executor.chain().get(&cell.location) == old
                    && depth > 0
                    && state.chance(50)
                {
                    state.return_to(&start);
                    self.push_with_prerequisites(state, &writer, depth - 1)?;
                }
            } else if let Some(call) = self.guess_writer(state, &cell.location) {
                let call = state.generator.aim(call, reader, &reads.accounts);
                self.push(state, &call)?;
            }
            if state.executor.chain().get(&cell.location) != old {
                return Ok(true);
            }
            state.return_to(&start);
        }
        if !is_known {
            state.feedbacks.wanted.want(&cell.location);
        }
        Ok(false)
    }

    /// A call that might write `cell`, which no call is known to write: mostly one that writes other
    /// cells of its account, and takes an address that could be the cell's key.
    fn guess_writer(&self, state: &mut FuzzState, cell: &Location) -> Option<Call> {
        let (neighbours, generator) = (self.writers.of_account(cell.address), &mut state.generator);
        let mut guess = neighbours.choose(generator.rng());
        for _ in 0..2 {
            if guess.is_some_and(|it| !generator.takes_address(&it.call)) {
                guess = neighbours.choose(generator.rng());
            }
        }
        match (guess, generator.rng().random_range(0..10u8)) {
            (Some(guess), 0..5) => Some(Call::clone(&guess.call)),
            (Some(guess), 5..9) => Some(generator.mutate(&guess.call)),
            _ => generator.call(state.executor.callables()),
        }
    }

    /// Appends a writer after the steps of its testcase, or else after a writer of what it reads.
    fn push_with_prerequisites(
        &mut self,
        state: &mut FuzzState,
        Writer { call, input }: &Writer,
        depth: usize,
    ) -> Result<()> {
        if let Some(input) = input.upgrade().filter(|_| state.chance(60)) {
            push_prefix(state, &input)?;
        } else {
            let reads = Reads::of(state, &Step::Call(Call::clone(call)))?;
            if !self.change_a_cell(state, call, &reads, depth)? {
                return Ok(());
            }
        }
        self.push(state, call)
    }

    /// Appends a call if there is room, and notes what it writes.
    fn push(&mut self, state: &mut FuzzState, call: &Call) -> Result<()> {
        if has_room(state, 1) {
            let (mut step, before) = (Step::Call(call.clone()), state.executor.position());
            state.executor.limit_value(&mut step);
            state.sign_again(&mut step)?;
            state.push(step, RunOptions::FUZZ)?;
            let cells = written_cells(state.executor.chain(), before.checkpoint);
            self.note(state, call, Weak::new(), &cells);
        }
        Ok(())
    }
}

/// Whether the sequence has room for this many steps, and for the call that they prepare.
fn has_room(state: &FuzzState, steps: usize) -> bool {
    state.len() + steps < state.max_len()
}

/// Appends all but the last step of a testcase, if there is room and they are few.
fn push_prefix(state: &mut FuzzState, Input { prefix, .. }: &Input) -> Result<()> {
    if prefix.len() > MAX_PREFIX || !has_room(state, prefix.len()) {
        return Ok(());
    }
    prefix.to_vec().into_iter().try_for_each(|step| state.push(step, RunOptions::FUZZ))
}

/// Appends a testcase's steps again from one call on, which is mutated. What those steps did for
/// one actor or market, the next guard may ask for another. Returns whether there was such a call.
fn repeat_varied(state: &mut FuzzState, Input { prefix, .. }: &Input) -> Result<bool> {
    let mut steps = prefix.to_vec();
    let has_arguments = |step: &Step| step.call().is_some_and(|call| call.data.len() > 4);
    let starts = steps.iter().positions(has_arguments);
    let Some(start) = starts.filter(|it| steps.len() - it <= MAX_PREFIX).choose(state.rng()) else {
        return Ok(false);
    };
    if !has_room(state, steps.len() - start) {
        return Ok(false);
    }
    steps[start].edit_call(|call| *call = state.generator.mutate(call));
    for mut step in steps.split_off(start) {
        state.executor.limit_value(&mut step);
        state.sign_again(&mut step)?;
        state.push(step, RunOptions::FUZZ)?;
    }
    Ok(true)
}

fn written_cells(chain: &Chain, before: Checkpoint) -> Vec<CellState> {
    let cells = changed_cells(chain, before).filter(|(cell, _)| is_writable(cell)).take(MAX_WRITES);
    cells.map(|(location, old)| CellState { location, is_zero: old.is_zero() }).collect()
}

/// Appends some waits, since a lock may outlast the longest one. Returns whether time moved.
fn wait(state: &mut FuzzState) -> Result<bool> {
    let length = state.len();
    for _ in 0..1 << state.rng().random_range(0..5u8) {
        if has_room(state, 1) {
            let delay = state.generator.wait();
            state.push(Step::NoCall(delay), RunOptions::FUZZ)?;
        }
    }
    Ok(state.len() > length)
}

/// Makes `call` in the present state, as it is and with other arguments, and undoes each.
fn retry(state: &mut FuzzState, call: &Call) -> Result<()> {
    let start = state.cursor();
    for attempt in 0..3 {
        let call = if attempt == 0 { call.clone() } else { state.generator.mutate(call) };
        let mut step = Step::Call(call);
        state.executor.limit_value(&mut step);
        if attempt == 2 && state.uses(Technique::Sharpening, 25) {
            step = sharpen(state, step)?;
        }
        state.sign_again(&mut step)?;
        state.evaluate(&step, RunOptions::FUZZ)?;
        state.return_to(&start);
    }
    Ok(())
}
