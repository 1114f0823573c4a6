//! A proof of concept: a Foundry test that inherits the user's harness and makes typed calls.

use std::collections::BTreeSet;

use alloy_dyn_abi::DynSolType;
use alloy_primitives::{Address, Selector, U256};
use alloy_sol_types::{Revert, SolError};
use anyhow::Result;
use askama::Template;
use itertools::Itertools;
use regex::regex;
use semver::Version;

use super::NAME;
use super::literals::string;
use super::rehearsal::{Rehearsal, Sending, has_unused_set_up};
use super::typed::TypedCalls;
use crate::chain::{CHEATCODE_ADDRESS, TracedCall};
use crate::config::forge::CONFIG_FILE;
use crate::harness::{Harness, Rule, TestKind, error_message, panic_code};
use crate::locate::source_maps::mentions;
use crate::providers::Cause;
use crate::report::names::address_variables;
use crate::report::numbers::{duration_expression, number_text};
use crate::report::replay::TracedReplay;
use crate::report::values::signed_text;
use crate::report::{ReplayContext, TestReport};
use crate::secrets;
use crate::sequence::{Delay, Step};
use crate::triage::Reproducer;

const TRY: &str = "try this.makeTheCalls() {}";
/// The first solc that can compile a proof, as the template's pragma says.
const OLDEST_SOLC: Version = Version::new(0, 8, 5);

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
    /// The test overrides a `setUp` that the campaign did not call.
    hides_set_up: bool,
    /// The statements that make the calls, and those that judge them.
    body: Vec<String>,
    check: Vec<String>,
}

/// The source of the test. `None` where such a test could not show the failure.
pub(super) fn source(
    cx: &ReplayContext,
    test: &TestReport,
    found: &Reproducer,
    replay: &TracedReplay,
) -> Result<Option<String>> {
    let harness = &**test.harness;
    // The test makes all calls in one transaction, and too deep for forge to isolate them.
    let needs_transactions = harness.settings.chain.execution.isolate
        && (replay.needs.creates || replay.uses_transient_storage);
    let is_plain = test.result.kind != TestKind::Profit
        && !matches!(found.signature.cause, Cause::Event | Cause::NoRevert | Cause::OutOfGas)
        && !needs_transactions
        && harness.reentrant_senders.iter().all(|it| !replay.called.contains_key(it));
    let Some(failing) =
        replay.failing_call.as_ref().filter(|_| is_plain && can_inherit(cx, harness))
    else {
        return Ok(None);
    };
    let Some(mut rehearsal) = Rehearsal::new(cx, harness)? else { return Ok(None) };
    rehearsal.chain.keep_transient_storage();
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
        && match test.test().is_evaluated() {
            true => proof.judge_state(&mut calls, target).is_some(),
            false => proof.judge_call(failing).is_some(),
        };
    let files = calls.imports.iter().map(|(name, path)| (*path, name)).into_group_map();
    proof.imports = files
        .into_iter()
        .sorted()
        .map(|(path, names)| (string(path), names.iter().join(", ")))
        .collect();
    Ok(is_typed.then(|| proof.render()).transpose()?.map(|it| it + "\n"))
}

/// Whether forge can build a contract that inherits the harness, and sets it up as the campaign did.
fn can_inherit(cx: &ReplayContext, harness: &Harness) -> bool {
    let (settings, build) = (&harness.settings, &harness.build);
    let [(_, artifact), ref others @ ..] = harness.targets[..] else { return false };
    let compiled = &build.project.artifacts[artifact];
    // Inline config does not pass to a derived contract.
    let is_search_key = |line: &str| line.contains(".invariant.") || line.contains(".fuzz.");
    let can_be_overridden = || {
        let declared = cx.source_maps.declaration(artifact, "setUp");
        declared.is_some_and(|it| {
            regex!(r"setUp\(\)\s+(public|external)\s+virtual\b").is_match(&it.text)
        })
    };
    let is_set_up_alike = settings.rules().has_suites
        || others.is_empty()
            && settings.chain.fork.is_none()
            && settings.root.join(CONFIG_FILE).is_file()
            && (!has_unused_set_up(harness) || can_be_overridden());
    is_set_up_alike
        && compiled.compiler.parse().is_ok_and(|it: Version| it >= OLDEST_SOLC)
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
        let hides_set_up = has_unused_set_up(harness);
        Self {
            test,
            found,
            parent,
            imports,
            vm,
            cheatcodes,
            waits_often,
            hides_set_up,
            check: Vec::new(),
            body,
        }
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

    /// Fails the test if the calls end as `failing` did. A fix may make one revert for another reason.
    fn judge_call(&mut self, failing: &TracedCall) -> Option<()> {
        let output = &failing.output;
        let differs = |signature, argument: String| {
            format!(
                "keccak256(data) != keccak256(abi.encodeWithSignature(\"{signature}\", {argument}))"
            )
        };
        let message =
            error_message(output).filter(|_| self.found.signature.cause != Cause::Assertion);
        let is_other = match (panic_code(output), message, output.first_chunk::<4>()) {
            // forge itself checks the slot that a non-reverting assertion sets.
            _ if failing.failure.is_none() => {
                self.check.push(format!("{TRY} catch {{}}"));
                return Some(());
            }
            _ if !secrets::find(output).is_empty() => return None,
            (Some(code), ..) => differs("Panic(uint256)", code.to_string()),
            // forge encodes an unmet expectation in several ways, so only `vm.assume` may refuse.
            (_, Some(_), Some(selector)) if *selector != Revert::SELECTOR => {
                "keccak256(data) == keccak256(\"FOUNDRY::ASSUME\")".to_owned()
            }
            (_, Some(message), _) => {
                differs("Error(string)", string(str::from_utf8(message).ok()?))
            }
            (.., Some(selector)) => format!("bytes4(data) != {}", Selector::from(selector)),
            // A halt and a bare revert look alike from outside.
            _ => return None,
        };
        self.check.extend([
            format!(
                "{TRY} catch (bytes memory data) {{ // A fix may refuse a call in another way."
            ),
            format!("    require({is_other}, {});", string(&self.found.reason)),
            "}".to_owned(),
        ]);
        Some(())
    }

    /// Evaluates the test's function on the contract at `target`.
    fn judge_state(&mut self, calls: &mut TypedCalls, target: Address) -> Option<()> {
        let function = &self.test.harness.build.catalog[self.test.test().function?];
        let call = calls.member(target, function)? + "()";
        self.check.push(format!("{TRY} catch {{ return; }} // A fix may refuse a call."));
        self.check.push(match (&self.test.best, &function.outputs[..]) {
            (Some((value, ..)), [DynSolType::Int(256)])
                if self.test.test().rule == Rule::Maximize =>
            {
                format!(
                    "require({call} < {}, \"the optimum is reached\");",
                    signed_text(*value, 256)
                )
            }
            _ if self.test.test().rule == Rule::Maximize => return None,
            (_, [DynSolType::Bool]) => format!(
                "require({call}, {});",
                string(&format!("{} returned false", function.signature))
            ),
            _ => call + ";",
        });
        Some(())
    }
}
