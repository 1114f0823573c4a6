//! Judges each fuzzed call, and each call that the attacker makes within one.

use std::ops::Range;

use anyhow::Result;

use super::line::Evidence;
use super::{Cause, Context, Provider, classify};
use crate::chain::{CallbackRecord, InnerOutcome, Outcome, Status, shape_of, usual_output};
use crate::config::AssertionMessage;
use crate::harness::{Harness, Reverts, Rule, TestId, error_message, panic_code};
use crate::sequence::Call;

const ASSERTION_PANIC: u8 = 0x01;
const ARITHMETIC_PANIC: u8 = 0x11;
const ASSERTION_TEXT: &[u8] = b"assertion failed";

pub(super) struct Assertions {
    /// By function.
    tests: Vec<Option<(TestId, Reverts)>>,
    any_event: Option<TestId>,
    overflow: Option<TestId>,
    destruction: Vec<TestId>,
    counts_events: bool,
    /// The events of the deployment have been judged.
    started: bool,
}

/// A step's own call, or one that the attacker made during it.
#[derive(Clone, Copy)]
struct Judged<'a> {
    step: &'a Call,
    call: &'a Call,
    inner: Option<&'a InnerOutcome>,
}

impl Judged<'_> {
    /// The call's events, as a range of the transaction's.
    #[inline]
    fn logs(self, context: &Context) -> Range<usize> {
        self.inner.map_or(0..context.chain.logs().len(), |it| it.logs.clone())
    }
}

impl Assertions {
    pub fn new(harness: &Harness) -> Self {
        let with = |rule| harness.tests().filter(move |(_, test)| test.rule == rule).map(|it| it.0);
        let mut tests = vec![None; harness.build.catalog.size()];
        for (id, test) in harness.tests() {
            if let (Rule::Call(reverts), Some(function)) = (test.rule, test.function) {
                tests[function.index()] = Some((id, reverts));
            }
        }
        Self {
            tests,
            any_event: with(Rule::AssertionEvent).next(),
            overflow: with(Rule::Overflow).next(),
            destruction: with(Rule::Destruction).collect(),
            counts_events: harness.settings.tests.assertion_events,
            started: false,
        }
    }

    /// Reports each `AssertionFailed` event of a call, but for those of its inner calls. Returns
    /// whether the last event was one.
    fn judge_events(&self, context: &mut Context, call: Judged, own: Option<TestId>) -> bool {
        let mut last = None;
        for index in call.logs(context) {
            // Calls end innermost first, so the first that has the event is the one that emitted it.
            let owner = context.chain.inner_outcomes().iter().find(|it| it.logs.contains(&index));
            if owner.map(|it| it.number) != call.inner.map(|it| it.number) {
                continue;
            }
            last = classify::event_signature(&context.harness.build, &context.chain.logs()[index]);
            let Some(signature) = last else { continue };
            let event = context.chain.logs()[index].log.clone();
            let evidence = Evidence { event: Some(&event), ..evidence_of(context, call) };
            let text = |context: &mut Context| context.harness.build.event_text(&event.data);
            if let Some(test) = own {
                context.report_function(test, signature, evidence, text);
            }
            if let Some(test) = self.any_event {
                // What the function's own test tells apart need not be shrunk twice.
                let signature = match own {
                    Some(_) => Some(Cause::Event.into()),
                    None => context.with_line(test, signature, evidence),
                };
                signature.into_iter().for_each(|signature| context.report(test, signature, text));
            }
        }
        last.is_some()
    }

    fn judge_destruction(&self, context: &mut Context) {
        for &test in &self.destruction {
            let watched = &context.harness.tests[test.0].addresses;
            let mut destroyed = context.chain.destroyed().iter();
            if let Some(&address) = destroyed.find(|it| watched.is_empty() || watched.contains(it))
            {
                let reason = |_: &mut Context| format!("{address} destroyed itself");
                context.report(test, Cause::Destruction.into(), reason);
            }
        }
    }

    #[cold]
    fn judge_inner_calls(&self, context: &mut Context, step: &Call) {
        for inner in &context.chain.inner_outcomes().to_vec() {
            let call = step.walk().nth(inner.number).expect("the script numbers the step's calls");
            self.judge(context, Judged { step, call, inner: Some(inner) }, &inner.outcome);
        }
    }

    #[inline]
    fn judge(&self, context: &mut Context, judged: Judged, outcome: &Outcome) {
        let call = judged.call;
        let own = context.contracts.proxies.test_of(
            &context.harness,
            call,
            self.tests[call.function.index()],
        );
        if outcome.discarded() {
            return;
        }
        if let Some((test, _)) = own {
            context.evaluated[test.0] = true;
        }
        let announced =
            self.counts_events && self.judge_events(context, judged, own.map(|it| it.0));
        if outcome.succeeded() && outcome.assertion.is_none() {
            return;
        }

        let panic = panic_code(&outcome.output);
        // An event and the `assert(false)` after it are one failure.
        let is_repeat =
            announced && (panic == Some(ASSERTION_PANIC) || outcome.status == Status::Invalid);
        let logs = judged.logs(context);
        let reason = |context: &mut Context| classify::reason(context, outcome, logs.clone());
        if let Some((test, reverts)) = own
            && !is_repeat
            && fails(context, judged, outcome, reverts)
        {
            let signature = classify::signature(context, outcome, logs.clone());
            context.report_function(test, signature, evidence_of(context, judged), reason);
        }
        if let Some(test) = self.overflow.filter(|_| panic == Some(ARITHMETIC_PANIC)) {
            let signature = classify::signature(context, outcome, logs.clone());
            if let Some(signature) =
                context.with_line(test, signature, evidence_of(context, judged))
            {
                context.report(test, signature, reason);
            }
        }
    }
}

impl Provider for Assertions {
    #[inline]
    fn after_call(&mut self, context: &mut Context, step: &Call, outcome: &Outcome) -> Result<()> {
        if outcome.discarded() {
            return Ok(());
        }
        if !context.chain.inner_outcomes().is_empty() {
            self.judge_inner_calls(context, step);
        }
        self.judge(context, Judged { step, call: step, inner: None }, outcome);
        self.judge_destruction(context);
        Ok(())
    }

    #[inline]
    fn check(&mut self, context: &mut Context) -> Result<()> {
        let Some(test) = self.any_event.filter(|&test| context.filter.evaluates(test)) else {
            return Ok(());
        };
        if !std::mem::replace(&mut self.started, true) || context.repeat {
            let harness = context.harness.clone();
            for emitted in &harness.setup_logs {
                if let Some(signature) = classify::event_signature(&harness.build, emitted) {
                    context
                        .report(test, signature, |_| harness.build.event_text(&emitted.log.data));
                }
            }
        }
        Ok(())
    }
}

fn evidence_of<'a>(context: &Context, judged: Judged<'a>) -> Evidence<'a> {
    let (transaction, inner) = (context.fuzzed_call(judged.step), judged.inner.map(|it| it.order));
    Evidence { transaction, before: context.before_call, event: None, inner }
}

/// Whether a call that reverted, or failed a cheatcode's assertion, fails its function's test.
fn fails(context: &mut Context, judged: Judged, outcome: &Outcome, reverts: Reverts) -> bool {
    let Judged { step, call, .. } = judged;
    // Reverting is how a contract should meet re-entry or a wrong answer, also under `fail_on_revert`.
    let is_attacked = || {
        let has_effect =
            |it: &CallbackRecord| it.reverts || *it.output != usual_output(it.selector);
        let chain = &context.chain;
        !chain.inner_outcomes().is_empty() || chain.callbacks().iter().any(has_effect)
    };
    if reverts == Reverts::None || !step.callbacks.is_empty() && is_attacked() {
        return is_assertion(&context.harness, outcome);
    }
    let refused_ether =
        !call.value.is_zero() && !context.harness.build.catalog[call.function].is_payable();
    if refused_ether || outcome.skipped().is_some() {
        return false;
    }
    reverts == Reverts::All
        || outcome.assertion.is_some()
        || outcome.site.code == shape_of(&context.chain.code(call.target))
}

/// Whether the project's own tool takes this ending for a failed assertion.
#[inline]
fn is_assertion(harness: &Harness, outcome: &Outcome) -> bool {
    let (rules, codes) = (harness.settings.rules(), &harness.settings.tests.panic_codes);
    let says_so = |message: &[u8]| match rules.assertion_message {
        AssertionMessage::Never => false,
        AssertionMessage::Prefix => message.starts_with(ASSERTION_TEXT),
        AssertionMessage::Substring => {
            message.windows(ASSERTION_TEXT.len()).any(|it| it == ASSERTION_TEXT)
        }
    };
    let code = match outcome.status {
        _ if outcome.assertion.is_some() => Some(ASSERTION_PANIC),
        Status::Invalid => Some(ASSERTION_PANIC),
        Status::UnknownOpcode if rules.unknown_opcode_is_assertion => Some(ASSERTION_PANIC),
        Status::Revert if error_message(&outcome.output).is_some_and(says_so) => {
            Some(ASSERTION_PANIC)
        }
        Status::Revert => panic_code(&outcome.output),
        _ => None,
    };
    code.is_some_and(|code| codes.contains(&code))
}
