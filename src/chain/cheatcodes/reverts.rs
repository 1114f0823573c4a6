//! `expectRevert`, which demands a revert, and `assumeNoRevert`, which discards a reverted call.

use alloy_primitives::{Address, Bytes, Selector};
use alloy_sol_types::{Revert, SolError};

use super::verdicts::discard;
use super::{
    AbiValue, CheatContext, CheatResult, CheatcodeError, CheatcodeTable, Encoded, Stateful,
    overloads, require,
};
use crate::chain::outcome::{CreateOutcome, FrameResult};

/// What a call that reverted as expected returns: enough zeros to decode as nearly anything.
static ZEROS: [u8; 8192] = [0; 8192];

/// forge-std's `PotentialRevert`: the reverter or zero, whether a selector is enough, and the data.
type PotentialRevert = (Address, bool, Bytes);

#[derive(Default)]
struct RevertPattern {
    data: Option<Bytes>,
    /// Only the selector counts.
    partial: bool,
    reverter: Option<Address>,
}

pub(super) struct ExpectedRevert {
    depth: usize,
    pattern: RevertPattern,
    /// How many more calls must revert; zero if the next must not.
    count: u64,
    /// The innermost account to revert.
    reverter: Option<Address>,
    /// The frame that set the expectation has made a call since.
    called: bool,
}

pub(super) struct AssumeNoRevert {
    depth: usize,
    /// The reverts that discard the call; any if it is empty.
    patterns: Vec<RevertPattern>,
    reverter: Option<Address>,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    let from = |reverter| RevertPattern { reverter, ..RevertPattern::default() };
    overloads!(table, Stateful, "expectRevert", |cx| {
        () => expect(cx, from(None), 1),
        (count: u64) => expect(cx, from(None), count),
        (reverter: Address) => expect(cx, from(Some(reverter)), 1),
        (reverter: Address, count: u64) => expect(cx, from(Some(reverter)), count),
    });
    declare_with_data::<Bytes>(table);
    declare_with_data::<Selector>(table);
    let partial =
        |data: Selector, reverter| RevertPattern { partial: true, ..whole(data, reverter) };
    overloads!(table, Stateful, "expectPartialRevert", |cx| {
        (data: Selector) => expect(cx, partial(data, None), 1),
        (data: Selector, reverter: Address) => expect(cx, partial(data, Some(reverter)), 1),
    });
    overloads!(table, Stateful, "assumeNoRevert", |cx| {
        () => assume(cx, Vec::new()),
        (revert: PotentialRevert) => assume(cx, vec![revert]),
        (reverts: Vec<PotentialRevert>) => assume(cx, reverts),
    });
}

fn declare_with_data<D: AbiValue + AsRef<[u8]>>(table: &mut CheatcodeTable) {
    overloads!(table, Stateful, "expectRevert", |cx| {
        (data: D) => expect(cx, whole(data, None), 1),
        (data: D, count: u64) => expect(cx, whole(data, None), count),
        (data: D, reverter: Address) => expect(cx, whole(data, Some(reverter)), 1),
        (data: D, reverter: Address, count: u64) => expect(cx, whole(data, Some(reverter)), count),
    });
}

fn whole(data: impl AsRef<[u8]>, reverter: Option<Address>) -> RevertPattern {
    RevertPattern { data: Some(Bytes::copy_from_slice(data.as_ref())), partial: false, reverter }
}

fn expect(cx: &mut CheatContext<'_>, pattern: RevertPattern, count: u64) -> CheatResult {
    let depth = cx.frame.depth;
    let slot = &mut cx.expectations().revert;
    require(slot.is_none(), "a call must come between one `expectRevert` and the next")?;
    *slot = Some(ExpectedRevert { depth, pattern, count, reverter: None, called: false });
    Ok(())
}

fn assume(cx: &mut CheatContext<'_>, reverts: Vec<PotentialRevert>) -> CheatResult {
    let depth = cx.frame.depth;
    let slot = &mut cx.expectations().assumed;
    require(slot.is_none(), "a call must come between one `assumeNoRevert` and the next")?;
    let patterns = reverts.into_iter().map(|(reverter, partial, data)| RevertPattern {
        data: Some(data),
        partial,
        reverter: Some(reverter).filter(|it| !it.is_zero()),
    });
    *slot = Some(AssumeNoRevert { depth, patterns: patterns.collect(), reverter: None });
    Ok(())
}

/// The text of an `Error(string)` or a `CheatcodeError`, or else the data itself.
fn unwrapped(data: &[u8]) -> &[u8] {
    let arguments = [Revert::SELECTOR, CheatcodeError::SELECTOR].map(|it| data.strip_prefix(&it));
    arguments.into_iter().flatten().find_map(|it| Encoded(it).bytes(0)).unwrap_or(data)
}

fn shown(data: &[u8]) -> String {
    match str::from_utf8(unwrapped(data)) {
        Ok(text) if !text.contains(char::is_control) => format!("\"{text}\""),
        _ => alloy_primitives::hex::encode_prefixed(data),
    }
}

impl RevertPattern {
    fn check(&self, data: &[u8], reverter: Option<Address>) -> CheatResult {
        if let (Some(expected), Some(actual)) = (self.reverter, reverter)
            && expected != actual
        {
            return Err(format!("expected a revert by {expected}, not by {actual}").into());
        }
        let Some(expected) = &self.data else { return Ok(()) };
        let same_selector = self.partial && !data.is_empty() && data.get(..4) == expected.get(..4);
        if same_selector || unwrapped(data) == unwrapped(expected) {
            return Ok(());
        }
        Err(format!("expected the revert {}, not {}", shown(expected), shown(data)).into())
    }
}

impl CheatContext<'_> {
    /// Checks a finished call or creation against `expectRevert` and `assumeNoRevert`. Returns
    /// whether that decided its result, so that no other expectation applies.
    pub(super) fn check_revert(&mut self, target: Option<Address>, exit: &mut FrameResult) -> bool {
        let (depth, failed) = (self.frame.depth, !exit.result.is_ok());
        let own_reverts_count = self.config().allow_internal_expect_revert;
        let expectations = self.cheats.per_tx.expectations.as_mut();
        let Some(expectations) = expectations.filter(|_| !exit.is_fatal()) else { return true };
        let reverter = target.filter(|_| failed);
        if let Some(assumed) = &mut expectations.assumed {
            assumed.reverter = assumed.reverter.or(reverter);
        }
        if let Some(assumed) = expectations.assumed.take_if(|it| depth <= it.depth)
            && exit.result.is_revert()
        {
            let fits =
                |pattern: &RevertPattern| pattern.check(&exit.output, assumed.reverter).is_ok();
            if assumed.patterns.is_empty() || assumed.patterns.iter().any(fits) {
                exit.output = discard().0;
            }
            return true;
        }
        if let Some(expected) = &mut expectations.revert {
            expected.reverter = expected.reverter.or(reverter);
            expected.called |= depth >= expected.depth;
        }
        let Some(expected) = expectations.revert.take_if(|it| depth <= it.depth) else {
            return false;
        };
        let verdict = match (expected.count, failed) {
            _ if !expected.called && !own_reverts_count => {
                Err("no call followed `expectRevert`".into())
            }
            (0, false) => Ok(()),
            (0, true) => Err(format!("expected no revert, not {}", shown(&exit.output)).into()),
            (_, false) => Err("next call did not revert as expected".into()),
            (_, true) => expected.pattern.check(&exit.output, expected.reverter),
        };
        if verdict.is_ok() && expected.count > 1 {
            let count = expected.count - 1;
            expectations.revert = Some(ExpectedRevert { count, reverter: None, ..expected });
        }
        self.set_result(exit, verdict.map(|()| Bytes::from_static(&ZEROS)));
        true
    }

    /// `address` is where the contract was to be, if that is known.
    #[cold]
    pub fn check_creation(
        &mut self,
        address: Option<Address>,
        (exit, created): &mut CreateOutcome,
    ) {
        if self.check_revert(address, exit) {
            *created = exit.result.is_ok().then(|| created.unwrap_or(Address::with_last_byte(1)));
        }
    }
}
