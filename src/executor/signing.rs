//! Replaces the signatures in a call with valid ones.
//!
//! The call is tried with each `ecrecover` recorded. Where a recovery's `r` and `s` are found in the
//! calldata, they are overwritten with a signature of its digest, and the call is tried again, since
//! a contract may look at the next signature only once the last is valid. Nothing here depends on
//! how a signature is packed.

use std::borrow::Cow;

use alloy_primitives::map::B256Map;
use alloy_primitives::{Address, B256, U256};
use anyhow::Result;

use super::Executor;
use crate::chain::Recovery;
use crate::harness::Signer;
use crate::sequence::{Call, Step};

/// The most trials of one call. Each mends one signature, or one address that must be a signer's.
const MAX_TRIALS: usize = 24;
/// The most signatures whose signers are remembered.
const MAX_REMEMBERED: usize = 1 << 14;
/// The `v` of an even and of an odd signature.
const V: [u8; 2] = [27, 28];

/// Who made which signatures.
#[derive(Clone, Default)]
pub struct Signatures {
    /// By `r`: the `s`, and the signer's index among the harness's.
    made: B256Map<(B256, usize)>,
    /// Any signature is made valid, and so is the rest of its call. Otherwise only those in `made`
    /// are made again, since a failure may need another to stay invalid.
    is_open: bool,
}

/// What signing a call came to.
#[derive(Clone, Copy, Default)]
pub struct Signing {
    /// The contract recovered one of the harness's signers from the call's arguments.
    pub is_signed: bool,
    /// The work of the trials.
    pub work: u64,
}

impl Signatures {
    /// For a search, in which any signature may be replaced.
    pub fn open() -> Self {
        Self { is_open: true, ..Self::default() }
    }

    /// Whether no signature is known.
    pub fn is_empty(&self) -> bool {
        self.made.is_empty()
    }

    fn remember(&mut self, r: B256, s: B256, signer: usize) {
        if self.made.len() == MAX_REMEMBERED && self.is_open {
            self.made.clear();
        }
        self.made.insert(r, (s, signer));
    }

    fn maker(&self, recovery: &Recovery) -> Option<usize> {
        self.made.get(&recovery.r).filter(|it| it.0 == recovery.s).map(|it| it.1)
    }

    /// Whether signing could change `call`.
    fn concern(&self, call: &Call) -> bool {
        let holds_any = |it: &Call| it.data.windows(32).any(|r| self.made.contains_key(r));
        self.is_open || !self.made.is_empty() && call.walk().any(holds_any)
    }

    /// Changes `call` so that `recovery` gives a signer, unless it does or cannot. Returns whether
    /// it changed. `earlier` are the transaction's recoveries before this one.
    fn mend(
        &mut self,
        call: &mut Call,
        recovery: &Recovery,
        earlier: &[Recovery],
        signers: &[Signer],
    ) -> bool {
        let Some(place) = Place::of(call, recovery) else { return false };
        let index_of = |address: &Address| signers.iter().position(|it| it.address == *address);
        let (present, maker) = (recovery.signer.as_ref().and_then(index_of), self.maker(recovery));
        let Some(parity) = V.iter().position(|&v| recovery.v == U256::from(v)) else {
            return self.is_open && place.edit(call, |data| place.mend_v(data, recovery.v));
        };
        let chosen = if !self.is_open {
            maker
        } else {
            // The signatures of one digest come from different signers, in ascending order.
            let cosigners =
                earlier.iter().filter(|it| it.digest == recovery.digest && it.r != recovery.r);
            let cosigners =
                Vec::from_iter(cosigners.filter_map(|it| index_of(it.signer.as_ref()?)));
            let expected = recovery.expected.iter().filter_map(index_of);
            let expected = Vec::from_iter(expected.filter(|it| !cosigners.contains(it)));
            let by_chance =
                usize::from(recovery.r.iter().fold(0, |sum: u8, it| sum.wrapping_add(*it)));
            let next = cosigners.last().map_or(by_chance, |last| last + 1) % signers.len();
            let usual = present.or(maker).unwrap_or(next);
            let address = signers[usual].address;
            if expected.is_empty()
                && recovery.expected.iter().any(|&it| replace_account(call, it, address, signers))
            {
                return true;
            }
            Some(expected.first().filter(|_| !expected.contains(&usual)).copied().unwrap_or(usual))
        };
        let Some(chosen) = chosen.filter(|&it| present != Some(it)) else { return false };
        let (r, s) = signers[chosen].sign(recovery.digest, parity == 1);
        self.remember(r, s, chosen);
        place.edit(call, |data| place.write(data, r, s))
    }
}

/// Puts `signer` in the place of an account without a key, as an argument or as the sender. Returns
/// whether that changed the call.
fn replace_account(call: &mut Call, account: Address, signer: Address, signers: &[Signer]) -> bool {
    if signers.iter().any(|it| it.address == account) {
        return false;
    }
    let mut changed = false;
    call.walk_mut(&mut |call| {
        // An address with many zeros could match across words, so it must fill a word.
        let width = if account[..4] == [0; 4] { 32 } else { 20 };
        while let Some(at) = find(&call.data, |it| it == &account.into_word()[32 - width..], width)
        {
            call.data[at + width - 20..at + width].copy_from_slice(&signer[..]);
            changed = true;
        }
    });
    if !changed && call.sender == account {
        (call.sender, changed) = (signer, true);
    }
    changed
}

fn find(data: &[u8], is_sought: impl Fn(&[u8]) -> bool, width: usize) -> Option<usize> {
    data.windows(width).position(is_sought)
}

/// Where a signature lies.
struct Place {
    /// The call that holds it, as a position in [`Call::walk`].
    call: usize,
    r: usize,
    s: usize,
    /// The top bit of the calldata's `s` is the parity (EIP-2098).
    parity_bit: u8,
}

impl Place {
    /// `None` also for an `r` or `s` so small that other words might equal it.
    fn of(call: &Call, Recovery { r, s, .. }: &Recovery) -> Option<Self> {
        if r[..16] == [0; 16] || s[..16] == [0; 16] || r == s {
            return None;
        }
        call.walk().enumerate().find_map(|(call, Call { data, .. })| {
            let is_s = |it: &[u8]| it[1..] == s[1..] && (it[0] == s[0] || it[0] == s[0] | 0x80);
            let (at_r, at_s) = (find(data, |it| it == r, 32)?, find(data, is_s, 32)?);
            let place = Self { call, r: at_r, s: at_s, parity_bit: data[at_s] ^ s[0] };
            (at_r.abs_diff(at_s) >= 32).then_some(place)
        })
    }

    fn edit(&self, call: &mut Call, edit: impl Fn(&mut [u8]) -> bool) -> bool {
        let (mut position, mut changed) = (0, false);
        call.walk_mut(&mut |call| {
            changed |= position == self.call && edit(&mut call.data);
            position += 1;
        });
        changed
    }

    fn write(&self, data: &mut [u8], r: B256, s: B256) -> bool {
        data[self.r..][..32].copy_from_slice(&r[..]);
        data[self.s..][..32].copy_from_slice(&s[..]);
        data[self.s] |= self.parity_bit;
        true
    }

    /// Makes an invalid `v` valid, if it is a byte or word beside the signature that the contract
    /// takes as it is or adds 27 to.
    fn mend_v(&self, data: &mut [u8], v: U256) -> bool {
        let (start, end) = (self.r.min(self.s), self.r.max(self.s) + 32);
        let Ok(v @ 1..) = u8::try_from(v) else { return false };
        let is_source =
            |at: &usize| data.get(*at).is_some_and(|&it| it == v || it == v.wrapping_sub(V[0]));
        let found = [end, start.wrapping_sub(1), end + 31].into_iter().find(is_source);
        found.map(|at| data[at] = data[at].wrapping_sub(v).wrapping_add(V[0])).is_some()
    }
}

impl Executor {
    /// Runs a step to see its recoveries, and undoes it. Returns them with the work done.
    fn recoveries_of(&mut self, step: &Step) -> Result<(Vec<Recovery>, u64)> {
        let (position, findings) = (self.position(), self.context.findings.len());
        self.chain().observers().log_none();
        self.chain().trace_recoveries();
        let execution = self.execute(step);
        let recoveries = self.chain().take_recoveries();
        self.chain().observers().clear();
        self.context.findings.truncate(findings);
        self.revert_to(position);
        Ok((recoveries, execution?.work()))
    }

    /// Makes the signatures of a step valid in the present state, as far as it can.
    pub fn sign(&mut self, step: &mut Step, signatures: &mut Signatures) -> Result<Signing> {
        let (harness, mut signing) = (self.harness().clone(), Signing::default());
        if harness.signers.is_empty() || !step.call().is_some_and(|call| signatures.concern(call)) {
            return Ok(signing);
        }
        for _ in 0..MAX_TRIALS {
            let (recoveries, work) = self.recoveries_of(step)?;
            let Some(call) = step.call_mut() else { break };
            signing.work += work;
            signing.is_signed = valid(call, &recoveries, &harness.signers).next().is_some();
            let mut all = recoveries.iter().enumerate();
            if !all.any(|(at, it)| signatures.mend(call, it, &recoveries[..at], &harness.signers)) {
                break;
            }
        }
        Ok(signing)
    }

    /// The valid signatures that `steps` hold, as the only ones to be made again.
    pub fn signatures_of(&mut self, steps: &[Step]) -> Result<Signatures> {
        let harness = self.harness().clone();
        let mut signatures = Signatures::default();
        self.reset();
        for step in steps.iter().filter(|_| !harness.signers.is_empty()) {
            let (recoveries, _) = self.recoveries_of(step)?;
            let found =
                step.call().into_iter().flat_map(|it| valid(it, &recoveries, &harness.signers));
            found
                .for_each(|(recovery, signer)| signatures.remember(recovery.r, recovery.s, signer));
            self.execute(step)?;
        }
        self.findings();
        Ok(signatures)
    }

    /// `step` with those of `signatures` that it holds made again for the present state.
    pub fn signed<'a>(&mut self, step: &'a Step, signatures: &Signatures) -> Result<Cow<'a, Step>> {
        let mut step = Cow::Borrowed(step);
        if step.call().is_some_and(|call| signatures.concern(call)) {
            self.sign(step.to_mut(), &mut signatures.clone())?;
        }
        Ok(step)
    }

    /// Makes each of `signatures` in a whole sequence again, for the state that it meets.
    pub fn sign_all(&mut self, steps: &mut [Step], signatures: &Signatures) -> Result<()> {
        self.reset();
        for step in steps {
            self.sign(step, &mut signatures.clone())?;
            self.execute(step)?;
        }
        self.findings();
        Ok(())
    }
}

/// The recoveries that took a signature from `call` and gave one of `signers`, with its index.
fn valid<'a>(
    call: &'a Call,
    recoveries: &'a [Recovery],
    signers: &'a [Signer],
) -> impl Iterator<Item = (&'a Recovery, usize)> {
    let from_call = recoveries.iter().filter(|it| Place::of(call, it).is_some());
    from_call.filter_map(|it| {
        Some((it, signers.iter().position(|signer| Some(signer.address) == it.signer)?))
    })
}
