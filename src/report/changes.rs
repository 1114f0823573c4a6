//! What a sequence changes, and which of its steps changes what the failing call or test reads.

use std::collections::HashSet;
use std::sync::Arc;

use alloy_primitives::{Address, B256, U256};
use anyhow::Result;
use itertools::Itertools;

use super::ReplayContext;
use super::lines::{Lines, Tone};
use super::names::{Names, address_variables};
use super::numbers::number_text;
use super::slots::SlotPath;
use super::values::ValuePrinter;
use crate::chain::{CellKind, Location, Preimages};
use crate::executor::Executor;
use crate::harness::{Harness, TestId, balance_query, returned_balance};
use crate::secrets;
use crate::sequence::Step;

/// The most changes that are listed by default, and with `-vvv`.
const FEW: usize = 6;
const MANY: usize = 1000;

/// What one replay of a sequence shows apart from its traces.
#[derive(Default)]
pub(super) struct Survey {
    pub names: Names,
    /// The last step to change a cell that the last transaction reads. A failing call is not among
    /// the steps, since it is that transaction.
    pub last_writer: Option<usize>,
    /// The changed balances and variables.
    pub changes: Lines,
}

/// A cell with its value before and after the sequence.
type Change = (Location, U256, U256);

impl ReplayContext {
    pub(super) fn survey(
        &self,
        harness: &Arc<Harness>,
        steps: &[Step],
        test: Option<TestId>,
    ) -> Result<Survey> {
        let mut executor = self.executor(harness)?;
        let variables =
            harness.targets.first().map(|it| address_variables(harness, executor.chain(), it.0));
        let (start, mut written) = (executor.chain().checkpoint(), Vec::new());
        executor.chain().set_shortcuts(false);
        executor.chain().trace_hashes();
        self.limits.run(&mut executor, steps, |executor, _, execution| {
            let changed = executor.chain().writes_since(execution.before).filter(is_change);
            written.push(changed.map(|it| it.0).collect_vec());
            Ok(())
        })?;
        match test.filter(|it| harness.tests[it.0].is_evaluated()) {
            Some(test) => drop(self.limits.timed(|| executor.evaluate(test))?),
            None => drop(written.pop()),
        }
        let chain = executor.chain();
        let (read, hashes) =
            (HashSet::<Location>::from_iter(chain.reads()), chain.take_hash_trace());
        let last_writer =
            written.iter().rposition(|cells| cells.iter().any(|it| read.contains(it)));
        let first_writes = chain.writes_since(start).unique_by(|it| it.0);
        let changes = first_writes.filter(is_change).collect_vec();
        let names = Names::new(harness, chain, variables.unwrap_or_default());
        // The harness's bookkeeping matters less than the contracts under test.
        let is_target = |cell: &Location| harness.targets.iter().any(|it| it.0 == cell.address);
        let changes =
            changes.into_iter().sorted_by_key(|it| (!read.contains(&it.0), is_target(&it.0)));
        let printer = ValuePrinter::new(&harness.build, &names);
        let mut describer = Describer { executor, printer, hashes: &hashes.preimages };
        let changes = describer.lines(changes);
        Ok(Survey { names, last_writer, changes })
    }
}

fn is_change((cell, old, new): &Change) -> bool {
    old != new && matches!(cell.kind, CellKind::Storage | CellKind::Balance)
}

struct Describer<'a> {
    executor: Executor,
    printer: ValuePrinter<'a>,
    hashes: &'a Preimages,
}

impl Describer<'_> {
    fn lines(&mut self, changes: impl Iterator<Item = Change>) -> Lines {
        let is_verbose = self.executor.harness().settings.output.trace_verbosity >= 2;
        // Cheatcodes and the profit tests keep their own books in accounts without a contract.
        let chain = self.executor.chain();
        let changes = changes
            .filter(|it| it.0.kind == CellKind::Balance || chain.code(it.0.address).len() > 1);
        let (mut changes, mut lines) = (changes.collect_vec().into_iter(), Lines::default());
        let most = if is_verbose { MANY } else { FEW };
        while lines.len() < most
            && let Some(change) = changes.next()
        {
            self.describe(change).iter().for_each(|it| lines.push(Tone::Plain, format!(" {it}")));
        }
        if let more @ 1.. = changes.len() {
            lines.push(
                Tone::Faint,
                format!(
                    " … and {more} more slot(s){}",
                    if is_verbose { "" } else { ", which -vvv lists" }
                ),
            );
        }
        lines
    }

    /// One text for each variable in the cell that has changed.
    fn describe(&mut self, (cell, old, new): Change) -> Vec<String> {
        let (harness, printer) = (self.executor.harness().clone(), self.printer);
        let account = printer.names.text(cell.address);
        // A difference or a packed field would give a secret away.
        let hidden = [old, new].iter().any(secrets::taints).then_some("a secret value changed");
        let hide = |text: String| hidden.map_or(text, str::to_owned);
        if cell.kind == CellKind::Balance {
            return vec![format!("{account}.balance: {}", hide(difference_text(old, new)))];
        }
        let path = SlotPath::new(cell.key, [self.hashes, &harness.preimages]);
        let artifacts = printer.names.artifacts_at(cell.address).iter();
        let layouts = artifacts
            .filter_map(|&it| harness.build.project.artifacts[it].storage_layout.as_deref());
        let Some(fields) = layouts.map(|it| path.fields(it, printer)).find(|it| !it.is_empty())
        else {
            let name = self.name_without_layout(&cell, &path, new);
            return vec![format!("{account}.{name}: {}", hide(transition_text(old, new)))];
        };
        Vec::from_iter(fields.iter().filter_map(|field| {
            let values = [old, new].map(|word| field.value(word));
            let text = match values.each_ref().map(|it| it.as_uint()) {
                _ if values[0] == values[1] => return None,
                [Some(old), Some(new)] => transition_text(old.0, new.0),
                _ => values.iter().map(|it| printer.value(it)).join(" -> "),
            };
            Some(format!("{account}.{}: {}", field.path, hide(text)))
        }))
    }

    /// A name for a slot that no layout has, as in namespaced storage (ERC-7201) or on a fork. A
    /// token's balance is told by asking the token.
    fn name_without_layout(&mut self, cell: &Location, path: &SlotPath, value: U256) -> String {
        let keys = path.hops.iter().filter_map(|it| B256::try_from(it.key).ok()).collect_vec();
        let names = self.printer.names;
        if let [key] = keys[..]
            && let holder = Address::from_word(key)
            && let Ok(outcome) = self.executor.query(cell.address, &balance_query(holder))
            && returned_balance(&outcome) == Some(value)
            && self.executor.chain().reads().contains(cell)
        {
            return format!("balanceOf({})", names.text(holder));
        }
        let key_text = |key: &B256| match names.get(Address::from_word(*key)) {
            Some(name) => format!("[{name}]"),
            None => format!("[{}]", word_text((*key).into())),
        };
        format!("slot({}){}", word_text(path.root), keys.iter().map(key_text).join(""))
    }
}

/// A number, or the start of a word that is most likely a hash.
fn word_text(word: U256) -> String {
    if word.bit_len() > 128 && !secrets::taints(&word) {
        format!("{}…", &B256::from(word).to_string()[..10])
    } else {
        number_text(word)
    }
}

fn difference_text(old: U256, new: U256) -> String {
    format!("{} {}", number_text(new.abs_diff(old)), if new < old { "less" } else { "more" })
}

/// The old value, and the new one or the difference, whichever is shorter.
fn transition_text(old: U256, new: U256) -> String {
    let shorter = std::cmp::min_by_key(number_text(new), difference_text(old, new), String::len);
    format!("{} -> {shorter}", number_text(old))
}
