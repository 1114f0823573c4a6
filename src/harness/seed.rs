//! The calls that a set-up or a unit test made, as material for the search.

use alloy_primitives::map::AddressMap;
use alloy_primitives::{Address, B256, U256};
use itertools::Itertools;

use super::Build;
use crate::chain::{RecordedCall, Recording};
use crate::secrets;

/// Calls that the project itself made. The fuzzer may be unable to make them as they are: their
/// targets, senders, values and delays owe nothing to the settings.
#[derive(Clone, Debug, Default)]
pub struct Seed {
    /// Each call comes before the calls inside it.
    pub calls: Vec<RecordedCall>,
    /// The distinct words of the calls' and the constructors' arguments.
    pub words: Vec<U256>,
}

fn words(arguments: &[u8]) -> impl Iterator<Item = U256> {
    arguments.as_chunks::<32>().0.iter().map(|word| U256::from_be_bytes(*word))
}

impl Seed {
    /// The seed of `recording`, in which each contract that has `moved` has its new address. What
    /// holds a secret is left out, since a mutated secret might escape redaction.
    pub(super) fn new(build: &Build, recording: &Recording, moved: &AddressMap<Address>) -> Self {
        let is_public = |arguments: &[u8]| {
            secrets::find(arguments).is_empty() && !words(arguments).any(|it| secrets::taints(&it))
        };
        let follow = |address| moved.get(&address).copied().unwrap_or(address);
        let calls = recording.calls.iter().filter_map(|call| {
            let mut data = call.data.to_vec();
            let arguments = data.get_mut(4..).filter(|it| is_public(it))?;
            for word in
                arguments.as_chunks_mut::<32>().0.iter_mut().filter(|it| it[..12] == [0; 12])
            {
                *word = follow(Address::from_word(B256::new(*word))).into_word().0;
            }
            let (caller, target) = (follow(call.caller), follow(call.target));
            Some(RecordedCall { caller, target, data: data.into(), ..call.clone() })
        });
        let calls = calls.collect_vec();
        let project = &build.project;
        let of_constructors = recording.creations.iter().filter_map(|(_, code)| {
            code.get(project.artifacts[project.identify_init(code)?].init.bytes.len()..)
        });
        let arguments = of_constructors.filter(|it| is_public(it));
        let arguments = arguments.chain(calls.iter().map(|call| &call.data[4..]));
        Self { words: arguments.flat_map(words).unique().collect(), calls }
    }

    /// Roughly the bytes that the seed takes.
    pub fn size(&self) -> usize {
        let calls = self.calls.iter().map(|it| size_of_val(it) + it.data.len());
        calls.sum::<usize>() + size_of_val(&*self.words)
    }
}
