//! Turns a deployment and a failing sequence into Solidity statements.

use std::collections::BTreeSet;
use std::sync::Arc;

use alloy_primitives::{Address, B256, U256};
use anyhow::{Context, Result};
use askama::Template;
use semver::Version;

use super::attacker::{self, AttackerContract, LEAST_GAS};
use super::literals::{self, SolidityLiterals, bytes, string};
use super::{NAME, profit};
use crate::chain::{ATTACKER_CODE, CHEATCODE_ADDRESS, Status, TracedCall};
use crate::config::EvmVersion;
use crate::harness::{Creation, Harness, Reverts, Rule, SetupStep, TestKind, error_message};
use crate::providers::Cause;
use crate::report::TestReport;
use crate::report::forge_needs::ForgeNeeds;
use crate::report::replay::TracedReplay;
use crate::secrets;
use crate::sequence::{Call, Delay, Step};
use crate::triage::Reproducer;

/// Solidity that tells a revert from a halt, which uses up all the gas that the call was given.
const KEPT_GAS: &str = "gasleft() > gasBefore / 32 && gasBefore - gasleft() < GAS";
/// The first solc that can compile a test, as the template's pragma says.
const OLDEST_SOLC: Version = Version::new(0, 6, 2);

#[derive(Template)]
#[template(path = "test.sol.txt", config = "src/report/foundry/askama.toml", escape = "none")]
pub(super) struct FoundryTest<'a> {
    test: &'a TestReport<'a>,
    found: &'a Reproducer,
    replay: &'a TracedReplay,
    harness: &'a Harness,
    /// Whether calls go through a relay contract, and not under a prank. The relay needs `isolate`
    /// off, since forge would count each call in the harness's nonce. So where only `isolate` can
    /// clear transient storage, a creation alone does not call for the relay.
    relayed: bool,
    imports: BTreeSet<String>,
    /// The contracts that have a name in the test.
    constants: Vec<(Address, String)>,
    literals: SolidityLiterals,
    setup: Vec<String>,
    body: Vec<String>,
    attacker: AttackerContract,
}

impl<'a> FoundryTest<'a> {
    pub fn new(
        test: &'a TestReport<'a>,
        found: &'a Reproducer,
        replay: &'a TracedReplay,
        setup: ForgeNeeds,
    ) -> Self {
        let relays =
            |it: ForgeNeeds| it.forbids_prank || (it.creates && !replay.uses_transient_storage);
        Self {
            test,
            found,
            replay,
            harness: test.harness,
            relayed: relays(setup) || relays(replay.needs),
            imports: BTreeSet::new(),
            constants: Vec::new(),
            literals: SolidityLiterals::default(),
            setup: Vec::new(),
            body: Vec::new(),
            attacker: AttackerContract::default(),
        }
    }

    pub fn source(mut self) -> Result<String> {
        self.start_chain()?;
        for step in self.harness.setup.iter() {
            self.setup_step(step);
        }
        let is_judged = self.test.result.kind == TestKind::Assertion;
        let steps = &self.found.sequence;
        let mut afterwards = Vec::new();
        for (number, step) in (1..).zip(steps) {
            self.body.append(&mut afterwards);
            self.body.extend(wait(step.delay()));
            let Step::Call(call) = step else { continue };
            let is_last_judged = is_judged && number == steps.len();
            afterwards = self.prepare_attacker(number, call, is_last_judged)?;
            let send = self.call(call);
            if is_last_judged {
                self.judge_call(send)?;
            } else {
                self.body.push(format!("{send};"));
            }
        }
        if self.test.result.kind == TestKind::Profit {
            profit::judge(self.test, self.found, self.replay, &mut self.body);
        } else if !is_judged {
            self.body.extend(afterwards);
            self.judge_state()?;
        } else if steps.is_empty() {
            // Only an event of the deployment fails an assertion test without a call.
            let logs = self.harness.setup_logs.iter().map(|emitted| &emitted.log.data);
            let mut declared = logs.flat_map(|log| self.harness.build.event_declarations(log));
            let event =
                declared.find(|it| it.name == "AssertionFailed").context("it has no call")?;
            self.setup.push(format!("_forbidEvent({});", event.selector()));
            self.setup.insert(0, "vm.recordLogs();".to_owned());
        }
        Ok(self.render()? + "\n")
    }

    fn uses(&self, helper: &str) -> bool {
        self.setup.iter().chain(&self.body).any(|statement| statement.contains(helper))
    }

    fn address(&mut self, address: Address) -> String {
        if let Some((_, name)) = self.constants.iter().find(|(known, _)| *known == address) {
            return name.clone();
        }
        if self.harness.attacker.is_some_and(|it| it.address == address) {
            self.constants.push((address, "ATTACKER".to_owned()));
            return "ATTACKER".to_owned();
        }
        let deployed = self.harness.deployed.iter().find(|(known, _)| *known == address);
        let Some(&(_, artifact)) = deployed else { return literals::address(address) };
        let contract = &self.harness.build.project.artifacts[artifact].name;
        let contract = contract.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        let mut names = (1..).map(|number| format!("{contract}_{number}"));
        let name =
            names.find(|name| self.constants.iter().all(|it| it.1 != *name)).unwrap_or_default();
        self.constants.push((address, name.clone()));
        name
    }

    /// Sets up the chain. The block is set only if needed: a fork has its own, and in a Foundry
    /// project forge starts from the block that medusa used.
    fn start_chain(&mut self) -> Result<()> {
        let settings = &self.harness.settings;
        let (block, is_foreign) =
            (&settings.chain.block, !settings.rules().shares_config_with_forge);
        let chain = self.harness.build.new_chain(settings, Arc::default())?;
        if let Some((number, gas_price)) = chain.fork_start()? {
            // The settings may name no block, and their URL may hold a secret.
            self.setup
                .push(format!("vm.createSelectFork(vm.envString(\"ETH_RPC_URL\"), {number});"));
            self.setup.extend(gas_price.map(|price| format!("vm.txGasPrice({price});")));
        } else if is_foreign {
            self.setup.extend([
                format!("vm.chainId({});", block.chain_id),
                format!("vm.roll({});", block.number),
                format!("vm.warp({});", block.timestamp),
                format!("vm.fee({});", block.base_fee),
                format!("vm.coinbase({});", literals::address(block.coinbase)),
            ]);
            if !block.prevrandao.is_zero() && settings.chain.evm_version >= EvmVersion::Paris {
                self.setup.push(format!("vm.prevrandao({});", block.prevrandao));
            }
        }
        if is_foreign {
            self.setup.push(format!("vm.txGasPrice({});", settings.calls.gas_price));
        }
        Ok(())
    }

    fn setup_step(&mut self, step: &SetupStep) {
        let is_called = |address: &Address| self.replay.called.contains_key(address);
        if self.harness.approval_in(step).is_some_and(|it| !it.iter().all(is_called)) {
            return;
        }
        let statement = match step {
            SetupStep::Code { address, code } if **code == *ATTACKER_CODE => {
                return self.place_attacker(*address);
            }
            SetupStep::Balance { address, wei } => {
                format!("vm.deal({}, {wei});", self.address(*address))
            }
            SetupStep::Nonce { address, nonce } => {
                format!("vm.setNonceUnsafe({}, {nonce});", self.address(*address))
            }
            SetupStep::Code { address, code } => {
                format!("vm.etch({}, {});", self.address(*address), bytes(code))
            }
            SetupStep::Storage { address, key, value } => {
                let (key, value) = (B256::from(*key), B256::from(*value));
                format!("vm.store({}, {key}, {value});", self.address(*address))
            }
            SetupStep::Wait(delay) => return self.setup.extend(wait(*delay)),
            SetupStep::Link { .. } => return,
            SetupStep::Create(creation) => return self.creation(creation),
            SetupStep::Call { from, to, data } => {
                let (from, to) = (self.address(*from), self.address(*to));
                format!("_prepare({from}, {to}, 0, {});", bytes(data))
            }
        };
        self.setup.push(statement);
    }

    fn creation(&mut self, creation: &Creation) {
        let project = &self.harness.build.project;
        let artifact = creation.artifact.map(|artifact| &project.artifacts[artifact]);
        // forge deploys and links the libraries itself.
        if artifact.is_some_and(|artifact| artifact.is_library) && !self.is_used(creation.address) {
            return;
        }
        let mut code = artifact.map_or(bytes(&creation.code), |artifact| {
            let path = &project.sources[artifact.source].path;
            // The import makes forge build the file. A file that needs another compiler than the
            // test would break the whole build instead.
            if artifact.compiler.parse().is_ok_and(|version: Version| version >= OLDEST_SOLC) {
                self.imports.insert(string(path));
            }
            format!("vm.getCode({})", string(&format!("{path}:{}", artifact.name)))
        });
        if !creation.arguments.is_empty() {
            code = format!("abi.encodePacked({code}, {})", bytes(&creation.arguments));
        }
        let (from, at, value) =
            (self.address(creation.from), self.address(creation.address), creation.value);
        self.setup.extend(mint(&from, value).filter(|_| creation.mint));
        // In a Foundry project the suite's address is that of the test itself.
        let is_placed = creation.fixed || self.harness.settings.rules().has_suites;
        let mut nonces = 0..self.harness.setup.len() as u64;
        let nonce = nonces.find(|&nonce| creation.from.create(nonce) == creation.address);
        self.setup.push(match nonce.filter(|_| !is_placed) {
            Some(nonce) => format!("_create({from}, {nonce}, {value}, {code}); // {at}"),
            None => format!("_createAt({from}, {at}, {value}, {code});"),
        });
    }

    /// Whether the sequence calls an address, or the settings fix it for a library.
    fn is_used(&self, address: Address) -> bool {
        let mut calls = self.found.sequence.iter().filter_map(Step::call);
        let mut pinned = self.harness.settings.deploy.linked_libraries.iter();
        let is_tested = self.replay.failing_call.as_ref().is_some_and(|it| it.address == address);
        let is_pinned = self.harness.settings.rules().shares_config_with_forge
            && pinned.any(|it| it.1 == address);
        is_tested || is_pinned || calls.any(|call| call.target == address)
    }

    /// Adds the statements that prepare `call`, and returns the expression that makes the call.
    fn call(&mut self, call: &Call) -> String {
        let settings = &self.harness.settings;
        let data = self.literals.calldata(&self.harness.build.catalog, call);
        let (sender, target) = (self.address(call.sender), self.address(call.target));
        self.body.extend(mint(&sender, call.value).filter(|_| settings.calls.mint_value));
        let mut calls = self.found.sequence.iter().filter_map(Step::call);
        if calls.any(|call| call.gas_price != settings.calls.gas_price) {
            self.body.push(format!("vm.txGasPrice({});", call.gas_price));
        }
        format!("_call({sender}, {target}, {}, {data})", call.value)
    }

    /// Gives an account the attacker's code, unless it is an accomplice that plays no part.
    fn place_attacker(&mut self, account: Address) {
        let mut calls = self.found.sequence.iter().filter_map(Step::call).flat_map(Call::walk);
        if self.harness.senders.contains(&account)
            || self.replay.called.contains_key(&account)
            || calls.any(|call| call.sender == account)
        {
            self.attacker.expect(self.replay.called.get(&account).into_iter().flatten());
            let account = self.address(account);
            self.setup.push(format!("vm.etch({account}, type(Attacker).runtimeCode);"));
            self.setup.push(format!("vm.allowCheatcodes({account});"));
        }
    }

    /// Teaches the attacker its part in the step of this `number`, and adds the statements that cue
    /// it. Returns those that must follow the step.
    fn prepare_attacker(
        &mut self,
        number: usize,
        step: &Call,
        is_judged: bool,
    ) -> Result<Vec<String>> {
        if step.callbacks.is_empty() {
            return Ok(Vec::new());
        }
        let records = self.replay.callbacks.get(number - 1);
        let records = records.context("its sequence could not be replayed")?;
        let failing = self.replay.failing_inner.filter(|_| is_judged);
        let failing = failing.zip(self.replay.failing_call.as_ref().and_then(|it| it.failure));
        let (catalog, mut contract) =
            (&self.harness.build.catalog, std::mem::take(&mut self.attacker));
        let cue = contract.add_step(catalog, number, step, records, failing, |it| self.address(it));
        self.attacker = contract;
        self.body.extend(cue.before);
        Ok(cue.after)
    }

    /// The origin of a call from the variable `from`.
    fn origin(&self) -> String {
        self.harness.attacker.map_or_else(
            || "from".to_owned(),
            |it| format!("from == ATTACKER ? {} : from", literals::address(it.origin)),
        )
    }

    fn failing_call(&self) -> Result<&'a TracedCall> {
        self.replay.failing_call.as_ref().context("its sequence could not be replayed")
    }

    /// Makes the last call and checks for the failure. A fix may make the call revert for another
    /// reason, so only the original kind of revert or halt fails the test.
    fn judge_call(&mut self, send: String) -> Result<()> {
        let failing_call = self.failing_call()?;
        let output = &failing_call.output;
        let forbid_revert = |prefix: &[u8]| {
            if self.replay.failing_inner.is_some() {
                return vec![format!("{send};"), attacker::forbid_inner_revert(prefix)];
            }
            vec![
                format!("(bool ok, bytes memory output) = {send};"),
                format!("if (!ok) _forbidRevert(output, {});", bytes(prefix)),
            ]
        };
        let statements = match (self.replay.failing_event, failing_call.failure) {
            (Some(topic), _) => vec![
                "vm.recordLogs();".to_owned(),
                format!("{send};"),
                format!("_forbidEvent({topic});"),
            ],
            _ if self.test.test().rule == Rule::Call(Reverts::All) && !self.attacker.acts() => {
                forbid_revert(&[])
            }
            // forge itself checks the slot that a non-reverting assertion sets.
            (_, None) => vec![format!("{send};")],
            (_, Some(Status::Revert)) => {
                // A panic code or a message identifies the failure. Otherwise the selector does.
                let matches_whole = (output.len() == 36 || error_message(output).is_some())
                    && self.found.signature.cause != Cause::Assertion
                    && secrets::find(output).is_empty();
                forbid_revert(if matches_whole { output } else { &output[..4.min(output.len())] })
            }
            (_, Some(_)) if self.replay.failing_inner.is_some() => forbid_revert(&attacker::HALTED),
            (_, Some(_)) => vec![
                "uint256 gasBefore = gasleft();".to_owned(),
                format!("(bool ok,) = {send};"),
                format!("require(ok || {KEPT_GAS}, \"the call halted\");"),
            ],
        };
        self.body.extend(statements);
        Ok(())
    }

    /// Evaluates the property in the final state.
    fn judge_state(&mut self) -> Result<()> {
        let test = self.test.test();
        let function = &self.harness.build.catalog[test.function.context("it has no function")?];
        let sender = self.address(self.harness.settings.tests.sender);
        let target = self.address(self.failing_call()?.address);
        let data = format!("abi.encodeWithSignature({})", string(&function.signature));
        let gas = self.harness.settings.tests.gas_limit;
        let send = format!("_send({sender}, {target}, 0, {gas}, {data})");
        let says = |words| string(&format!("{} {words}", function.signature));
        if test.rule == Rule::MustRevert {
            self.body.push(format!("(bool ok,) = {send};"));
            self.body.push(format!("require(!ok, {});", says("did not revert")));
            return Ok(());
        }
        self.body.push(format!("(bool ok, bytes memory output) = {send};"));
        self.body.push("if (!ok) _revert(output);".to_owned());
        if let Some((value, _)) = self.test.best.as_ref().filter(|_| test.rule == Rule::Maximize) {
            let reached = says("reached its optimum");
            self.body.push(format!("require(abi.decode(output, (int256)) < {value}, {reached});"));
        } else if function.outputs == [alloy_dyn_abi::DynSolType::Bool] {
            self.body
                .push(format!("require(abi.decode(output, (bool)), {});", says("returned false")));
        }
        Ok(())
    }
}

fn wait(delay: Delay) -> Option<String> {
    (!delay.is_zero()).then(|| format!("_wait({} seconds, {});", delay.seconds, delay.blocks))
}

fn mint(account: &str, value: U256) -> Option<String> {
    (!value.is_zero()).then(|| format!("vm.deal({account}, {account}.balance + {value});"))
}
