//! A proof of concept: a Foundry test that inherits the user's harness and makes typed calls.

use std::collections::BTreeSet;

use alloy_dyn_abi::DynSolType;
use alloy_primitives::{Address, U256};
use anyhow::Result;
use askama::Template;
use itertools::Itertools;

use super::NAME;
use super::literals::string;
use super::rehearsal::{Rehearsal, Sending};
use super::typed::TypedCalls;
use crate::chain::CHEATCODE_ADDRESS;
use crate::config::forge::CONFIG_FILE;
use crate::harness::{Harness, Rule, TestKind};
use crate::locate::source_maps::mentions;
use crate::providers::Cause;
use crate::report::names::address_variables;
use crate::report::numbers::{duration_expression, number_text};
use crate::report::replay::TracedReplay;
use crate::report::values::signed_text;
use crate::report::{ReplayContext, TestReport};
use crate::sequence::{Delay, Step};
use crate::triage::Reproducer;

#[derive(Template)]
#[template(path = "proof.sol.txt", config = "src/report/foundry/askama.toml", escape = "none")]
struct ProofOfConcept<'a> {
    test: &'a TestReport<'a>,
    found: &'a Reproducer,
    parent: &'a str,
    /// Each file with the names that are imported from it.
    imports: Vec<(String, String)>,
    /// The name by which the test calls cheatcodes.
    vm: &'static str,
    /// The declarations of the cheatcodes that it calls, if it inherits no `vm` that has them.
    cheatcodes: BTreeSet<&'static str>,
    /// The optimizer takes `block.timestamp` for a constant, so a second wait must ask `vm`.
    waits_often: bool,
    body: Vec<String>,
}

/// The source of the test. `None` where such a test could not show the failure.
pub(super) fn source(
    cx: &ReplayContext,
    test: &TestReport,
    found: &Reproducer,
    replay: &TracedReplay,
) -> Result<Option<String>> {
    let harness = &**test.harness;
    let is_plain = test.result.kind != TestKind::Profit
        && !matches!(found.signature.cause, Cause::Event | Cause::NoRevert | Cause::OutOfGas)
        && !replay.uses_transient_storage
        && harness.reentrant_senders.iter().all(|it| !replay.called.contains_key(it));
    let Some(failing) = replay.failing_call.as_ref().filter(|_| is_plain && can_inherit(harness))
    else {
        return Ok(None);
    };
    let Some(mut rehearsal) = Rehearsal::new(cx, harness)? else { return Ok(None) };
    let steps: Vec<_> = found.sequence.iter().map(|it| rehearsal.moved.step(it)).try_collect()?;
    let may_prank = !replay.needs.forbids_prank && !replay.needs.creates;
    let this = rehearsal.address;
    let mut variables = address_variables(harness, &mut rehearsal.chain, this);
    let (start, mut sendings) = (rehearsal.chain.checkpoint(), Sending::ALL.into_iter());
    let sending = loop {
        match sendings.next().filter(|it| may_prank || *it == Sending::AsTest) {
            Some(it) if rehearsal.fails(test.test(), &steps, failing, it)? => break it,
            Some(_) => rehearsal.chain.revert_to(start),
            None => return Ok(None),
        }
    };
    // A variable such as the current actor does not hold one address throughout.
    let written = rehearsal
        .chain
        .writes_since(start)
        .filter(|it| it.0.address == this)
        .map(|it| it.0.key)
        .collect_vec();
    variables.retain(|_, it| !written.contains(&it.slot));

    let mut calls = TypedCalls::new(&cx.source_maps, this, variables);
    let project = &harness.build.project;
    let parent = &project.artifacts[harness.targets[0].1];
    let mut proof = ProofOfConcept::new(test, found, &parent.name, &steps);
    let target = rehearsal.moved.address(failing.address);
    let is_typed = calls.import(&parent.name, &project.sources[parent.source]).is_some()
        && steps.iter().all(|step| proof.add_step(&mut calls, step, sending).is_some())
        && (!test.test().is_evaluated() || proof.add_check(&mut calls, target).is_some());
    let files = calls.imports.iter().map(|(name, path)| (*path, name)).into_group_map();
    proof.imports = files
        .into_iter()
        .sorted()
        .map(|(path, names)| (string(path), names.iter().join(", ")))
        .collect();
    Ok(is_typed.then(|| proof.render()).transpose()?.map(|it| it + "\n"))
}

/// Whether forge can build a contract that inherits the harness, and sets it up as the campaign did.
fn can_inherit(harness: &Harness) -> bool {
    let (settings, build) = (&harness.settings, &harness.build);
    let [(_, artifact), ref others @ ..] = harness.targets[..] else { return false };
    let compiled = &build.project.artifacts[artifact];
    // Inline config does not pass to a derived contract.
    let is_search_key = |line: &str| line.contains(".invariant.") || line.contains(".fuzz.");
    let is_set_up_alike = settings.rules().has_suites
        || others.is_empty()
            && settings.chain.fork.is_none()
            && settings.root.join(CONFIG_FILE).is_file()
            && build.function(artifact, "setUp()").is_none();
    is_set_up_alike
        && compiled.compiler.starts_with("0.8.")
        && compiled.inline_config.iter().all(|it| is_search_key(&it.line))
}

impl<'a> ProofOfConcept<'a> {
    fn new(
        test: &'a TestReport<'a>,
        found: &'a Reproducer,
        parent: &'a str,
        steps: &[Step],
    ) -> Self {
        let (harness, build) = (test.harness, &test.harness.build);
        let is_written = |word| build.project.sources.iter().any(|it| mentions(&it.text, word));
        let waits_often = steps.iter().filter(|it| !it.delay().is_zero()).count() > 1;
        let has = |signature| build.function(harness.targets[0].1, signature).is_some();
        let inherits_vm = has("IS_TEST()")
            && has("excludeArtifacts()")
            && (!waits_often || is_written("getBlockTimestamp"));
        let vm = match inherits_vm {
            true => "vm",
            false if is_written("cheats") => "medusaCheats",
            false => "cheats",
        };
        let (imports, cheatcodes, body) = Default::default();
        Self { test, found, parent, imports, vm, cheatcodes, waits_often, body }
    }

    /// A call of the cheatcode that is `declared` so.
    fn cheat(&mut self, declared: &'static str, arguments: &str) -> String {
        self.cheatcodes.extend((self.vm != "vm").then_some(declared));
        format!("{}.{}({arguments})", self.vm, declared.split('(').next().unwrap_or_default())
    }

    fn push_cheat(&mut self, declared: &'static str, arguments: &str) {
        let call = self.cheat(declared, arguments);
        self.body.push(call + ";");
    }

    fn add_wait(&mut self, Delay { seconds, blocks }: Delay) {
        for (amount, setter, field, getter) in [
            (
                duration_expression(seconds),
                "warp(uint256) external",
                "block.timestamp",
                "getBlockTimestamp() external returns (uint256)",
            ),
            (
                number_text(U256::from(blocks)),
                "roll(uint256) external",
                "block.number",
                "getBlockNumber() external returns (uint256)",
            ),
        ] {
            if !["", "0"].contains(&amount.as_str()) {
                let now = if self.waits_often { self.cheat(getter, "") } else { field.to_owned() };
                self.push_cheat(setter, &format!("{now} + {amount}"));
            }
        }
    }

    fn add_step(&mut self, calls: &mut TypedCalls, step: &Step, sending: Sending) -> Option<()> {
        self.add_wait(step.delay());
        let Step::Call(call) = step else { return Some(()) };
        let (text, sender) = (calls.call(call)?, calls.address(call.sender));
        self.body.append(&mut calls.declarations);
        if sending != Sending::AsTest && !call.value.is_zero() {
            self.push_cheat(
                "deal(address, uint256) external",
                &format!("{sender}, {}", number_text(call.value)),
            );
        }
        match sending {
            Sending::AsTest => {}
            Sending::Pranked => self.push_cheat("prank(address) external", &sender),
            Sending::PrankedWithOrigin => {
                self.push_cheat("prank(address, address) external", &format!("{sender}, {sender}"))
            }
        }
        self.body.push(text + ";");
        Some(())
    }

    /// Evaluates the test's function on the contract at `target`.
    fn add_check(&mut self, calls: &mut TypedCalls, target: Address) -> Option<()> {
        let function = &self.test.harness.build.catalog[self.test.test().function?];
        let call = calls.member(target, function)? + "()";
        self.body.push(match (&self.test.best, &function.outputs[..]) {
            (Some((value, ..)), [DynSolType::Int(256)])
                if self.test.test().rule == Rule::Maximize =>
            {
                format!(
                    "require({call} < {}, \"the optimum is reached\");",
                    signed_text(*value, 256)
                )
            }
            _ if self.test.test().rule == Rule::Maximize => return None,
            (_, [DynSolType::Bool]) => format!("require({call}, \"returned false\");"),
            _ => call + ";",
        });
        Some(())
    }
}
