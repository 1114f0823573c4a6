//! Finds the artifact that code on the chain was compiled from.

use std::collections::HashMap;
use std::ops::Range;

use alloy_primitives::Address;

use super::{Artifact, ArtifactCode, Project};
use crate::bytecode::op::PUSH20;

const ADDRESS_LENGTH: usize = Address::len_bytes();

/// Lookup tables over a project's code.
#[derive(Clone, Debug, Default)]
pub(crate) struct CodeIndex {
    by_metadata: HashMap<Vec<u8>, usize>,
    by_length: HashMap<usize, Vec<CodePattern>>,
    /// Vyper's runtime code, which is deployed with its immutables appended.
    open_ended: Vec<CodePattern>,
    /// Init code, longest first.
    init: Vec<CodePattern>,
}

/// The ranges of an artifact's code that neither linking nor deployment changes.
#[derive(Clone, Debug)]
struct CodePattern {
    artifact: usize,
    fixed: Vec<Range<usize>>,
}

impl Project {
    /// The artifact that has this runtime code, ignoring library addresses and immutables.
    pub fn identify(&self, runtime_code: &[u8]) -> Option<usize> {
        let index = self.code_index();
        let same_length = index.by_length.get(&runtime_code.len()).into_iter().flatten();
        let mut patterns = same_length.chain(&index.open_ended);
        let equal = patterns.find(|p| p.starts(&self.artifacts[p.artifact].runtime, runtime_code));
        let by_metadata = || index.by_metadata.get(hashed_metadata(runtime_code)?).copied();
        equal.map(|pattern| pattern.artifact).or_else(by_metadata)
    }

    /// The artifact that this init code creates. The constructor's arguments are what follows
    /// the artifact's own `init.bytes`.
    pub fn identify_init(&self, init_code: &[u8]) -> Option<usize> {
        let mut patterns = self.code_index().init.iter();
        patterns.find(|p| p.starts(&self.artifacts[p.artifact].init, init_code)).map(|p| p.artifact)
    }

    fn code_index(&self) -> &CodeIndex {
        self.code_index.get_or_init(|| CodeIndex::new(&self.artifacts))
    }
}

impl CodeIndex {
    fn new(artifacts: &[Artifact]) -> Self {
        let mut index = Self::default();
        for (number, artifact) in artifacts.iter().enumerate() {
            let (init, runtime) = (&artifact.init, &artifact.runtime);
            if !init.bytes.is_empty() {
                index.init.push(CodePattern::new(number, init, None));
            }
            let Some(&first) = runtime.bytes.first() else { continue };
            // A deployed library starts by pushing its own address.
            let own_address =
                (artifact.is_library && first == PUSH20).then_some(1..1 + ADDRESS_LENGTH);
            let pattern = CodePattern::new(number, runtime, own_address);
            if artifact.compiler.starts_with("vyper") {
                index.open_ended.push(pattern);
            } else {
                index.by_length.entry(runtime.bytes.len()).or_default().push(pattern);
            }
            if let Some(metadata) = hashed_metadata(&runtime.bytes) {
                index.by_metadata.entry(metadata.to_vec()).or_insert(number);
            }
        }
        index.init.sort_by_key(|p| std::cmp::Reverse(artifacts[p.artifact].init.bytes.len()));
        index
    }
}

impl CodePattern {
    fn new(artifact: usize, code: &ArtifactCode, own_address: Option<Range<usize>>) -> Self {
        let links = code.links.iter().map(|link| link.offset..link.offset + ADDRESS_LENGTH);
        let mut holes: Vec<_> = links.chain(code.immutables.clone()).chain(own_address).collect();
        holes.sort_by_key(|hole| hole.start);
        let starts = [0].into_iter().chain(holes.iter().map(|hole| hole.end));
        let ends = holes.iter().map(|hole| hole.start).chain([code.bytes.len()]);
        Self { artifact, fixed: starts.zip(ends).map(|(start, end)| start..end).collect() }
    }

    /// Whether `actual` starts with `code`, comparing only the fixed ranges.
    fn starts(&self, code: &ArtifactCode, actual: &[u8]) -> bool {
        let is_equal =
            |part: &Range<usize>| code.bytes.get(part.clone()) == actual.get(part.clone());
        actual.len() >= code.bytes.len() && self.fixed.iter().all(is_equal)
    }
}

/// The CBOR metadata at the end of solc's code, if it includes a hash of the sources. Metadata
/// without a hash only names the compiler, and so identifies no contract.
fn hashed_metadata(code: &[u8]) -> Option<&[u8]> {
    let (rest, length) = code.split_last_chunk()?;
    let metadata = &rest[rest.len().checked_sub(u16::from_be_bytes(*length).into())?..];
    let first_key = metadata.get(2..)?;
    (first_key.starts_with(b"ipfs") || first_key.starts_with(b"bzzr")).then_some(metadata)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::compile::LinkReference;

    proptest! {
        #[test]
        fn only_the_holes_may_differ(mut bytes in vec(any::<u8>(), 100), changed in 0..100usize) {
            bytes[0] = PUSH20;
            let code = ArtifactCode {
                bytes: bytes.clone().into(),
                links: vec![LinkReference { path: String::new(), name: "L".into(), offset: 80 }],
                immutables: std::iter::once(30..62).collect(),
                ..ArtifactCode::default()
            };
            let library =
                Artifact { is_library: true, init: code.clone(), runtime: code, ..Artifact::default() };
            let project = Project { artifacts: vec![Artifact::default(), library], ..Project::default() };
            bytes[changed] ^= 1;
            let is_filled_in = matches!(changed, 30..62 | 80..);
            let is_own_address = matches!(changed, 1..21);
            prop_assert_eq!(project.identify(&bytes), (is_filled_in || is_own_address).then_some(1));
            prop_assert_eq!(project.identify_init(&bytes[..99]), None);
            bytes.extend([7; 32]);
            prop_assert_eq!(project.identify(&bytes), None);
            prop_assert_eq!(project.identify_init(&bytes), is_filled_in.then_some(1));
        }
    }

    #[test]
    fn metadata_identifies_only_with_a_hash() {
        for (key, expected) in [(b"ipfs", Some(0)), (b"solc", None)] {
            let code = |first: u8| [&[first, 0xa1, 0x64][..], key, &[0x41, 9, 0, 8]].concat();
            let runtime = ArtifactCode { bytes: code(1).into(), ..ArtifactCode::default() };
            let artifacts = vec![Artifact { runtime, ..Artifact::default() }];
            let project = Project { artifacts, ..Project::default() };
            assert_eq!(project.identify(&code(2)), expected);
            assert_eq!(project.identify(&[]), None);
        }
    }
}
