//! The attacker as a Solidity contract.
//!
//! The contract numbers its callbacks in the order in which they come, and has a function for each
//! such *turn* in which it does something unusual. The count is kept in an environment variable,
//! since a static call cannot write storage and a revert would undo it.

use std::collections::BTreeMap;

use alloy_primitives::{Address, Selector};
use itertools::Itertools;

use super::NAME;
use super::literals::{SolidityLiterals, bytes};
use crate::chain::{ANSWER_GAS, CallbackRecord, Status, usual_output};
use crate::sequence::{Call, Catalog, callback_name};

/// The least gas with which the contract takes a turn: its dispatcher has used a little by then.
pub(super) const LEAST_GAS: u64 = ANSWER_GAS - 100;
/// The selector of `Error(string)`, as which the contract reports a call that halted.
pub(super) const HALTED: [u8; 4] = [0x08, 0xc3, 0x79, 0xa0];

#[derive(Default)]
pub(super) struct AttackerContract {
    pub turns: Vec<Turn>,
    /// The number of turns so far, the usual ones included.
    count: usize,
    /// The outputs of the hooks that are called and usually return something other than `true`.
    pub hooks: BTreeMap<Selector, String>,
    /// Some step has the attacker refuse a payment that has too little gas for a turn.
    pub refuses_stipend: bool,
    pub literals: SolidityLiterals,
}

pub(super) struct Turn {
    pub number: usize,
    pub comment: String,
    pub statements: Vec<String>,
}

/// The statements of the test around a step, which tell the attacker that its part begins and ends.
#[derive(Default)]
pub(super) struct Cue {
    pub before: Vec<String>,
    pub after: Vec<String>,
}

/// The statement that fails the test if the inner call under test reverted with `prefix`.
pub(super) fn forbid_inner_revert(prefix: &[u8]) -> String {
    format!("_forbidRevert(vm.envOr(\"{NAME}_REVERT\", bytes(\"\")), {});", bytes(prefix))
}

impl AttackerContract {
    /// Whether the attacker does anything unusual.
    pub fn acts(&self) -> bool {
        !self.turns.is_empty() || self.refuses_stipend
    }

    pub fn uses(&self, helper: &str) -> bool {
        self.turns.iter().flat_map(|turn| &turn.statements).any(|it| it.contains(helper))
    }

    /// Gives the contract the usual outputs for these selectors.
    pub fn expect<'a>(&mut self, selectors: impl Iterator<Item = &'a Selector>) {
        let outputs = selectors.map(|&selector| (selector, usual_output(Some(selector))));
        let special = outputs.filter(|(_, output)| *output != usual_output(Some(Selector::ZERO)));
        self.hooks.extend(special.map(|(selector, output)| (selector, bytes(&output))));
    }

    /// Adds the turns of the step of this `number`, given the `records` of its replay. `failing` is
    /// the number and the ending of the inner call that fails the test, if one does.
    pub fn add_step(
        &mut self,
        catalog: &Catalog,
        number: usize,
        step: &Call,
        records: &[CallbackRecord],
        failing: Option<(usize, Status)>,
        mut name: impl FnMut(Address) -> String,
    ) -> Cue {
        let (calls, mut cue) = (Vec::from_iter(step.walk()), Cue::default());
        let failing = failing.and_then(|(number, status)| Some((*calls.get(number)?, status)));
        let (first, known) = (self.count + 1, self.turns.len());
        for record in records.iter().filter(|record| record.had_gas) {
            self.count += 1;
            let answer = record.answer.filter(|_| record.can_call);
            let inner_calls =
                answer.map_or(&[][..], |at| &calls[record.during].callbacks[at].calls);
            let mut statements = Vec::new();
            for inner in inner_calls {
                let data = self.literals.calldata(catalog, inner);
                let call = format!("_call({}, {}, {data})", name(inner.target), inner.value);
                if inner.sender != record.account {
                    statements.push(format!("vm.prank({});", name(inner.sender)));
                }
                let status = failing.filter(|it| std::ptr::eq(it.0, inner)).map(|it| it.1);
                statements.extend(make_call(call, status));
            }
            if record.reverts {
                statements.push(format!("_revert({});", bytes(&record.output)));
            } else if *record.output != usual_output(record.selector) {
                statements.push(format!("_return({});", bytes(&record.output)));
            }
            if !statements.is_empty() {
                let comment =
                    format!("{} in step {number}", callback_name(catalog, record.selector));
                self.turns.push(Turn { number: self.count, comment, statements });
            }
        }
        if self.turns.len() > known {
            cue.before.push(format!("vm.setEnv(\"{NAME}_TURN\", \"{first}\");"));
            cue.after.push(format!("vm.setEnv(\"{NAME}_TURN\", \"0\");"));
        }
        let refusing = records.iter().filter(|it| !it.had_gas && it.reverts).map(|it| it.account);
        for account in refusing.unique().map(name) {
            self.refuses_stipend = true;
            cue.before.push(format!("vm.store({account}, 0, bytes32(uint256(1)));"));
            cue.after.push(format!("vm.store({account}, 0, 0);"));
        }
        cue
    }
}

/// The statements that make an inner call. If that is the one under test, which ended in `status`,
/// they leave its revert data for the test to see, since the attacker goes on.
fn make_call(call: String, status: Option<Status>) -> Vec<String> {
    let report = |data| format!("vm.setEnv(\"{NAME}_REVERT\", vm.toString({data}));");
    match status {
        None => vec![format!("{call};")],
        Some(Status::Revert) => vec![
            format!("(bool ok, bytes memory output) = {call};"),
            format!("if (!ok) {}", report("output")),
        ],
        Some(_) => vec![
            "uint256 gasBefore = gasleft();".to_owned(),
            format!("(bool ok,) = {call};"),
            "bytes memory halted = abi.encodeWithSignature(\"Error(string)\", \"the call halted\");"
                .to_owned(),
            format!("if (!ok && gasleft() < gasBefore / 4) {}", report("halted")),
        ],
    }
}
