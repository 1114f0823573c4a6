//! What is read from syntax trees, source maps and link references.

use std::ops::Range;

use alloy_primitives::{Bytes, U256};

use super::*;
use crate::support::{copy_of, folder_with};

#[test]
fn a_source_yields_its_literals_and_structure() {
    let folder = copy_of("compile/facts");
    let mut settings = settings(folder.path(), "Facts.sol");
    settings.compile.solc_args = vec!["--no-cbor-metadata".into()];
    let project = compile(&settings).unwrap();
    let source = &project.sources[0];

    for number in [10u64.pow(18), 172_800, 1_000_000, 3_000_003, (1 << 40) - 1, 0xdeadbeef, 0x1234]
    {
        assert!(source.numbers.contains(&U256::from(number)), "{number}");
    }
    assert!(source.numbers.contains(&U256::from(77).wrapping_neg()));
    assert_eq!(source.strings, [Bytes::from("é"), Bytes::from([0xff, 0])].into());

    let functions: Vec<_> = source.functions.iter().map(|function| &function.name).collect();
    assert_eq!(functions, ["half", "Modes.flip", "Facts.check"]);
    let lines = |spans: &[Range<usize>]| {
        spans.iter().map(|span| source.line(span.start)).collect::<Vec<_>>()
    };
    assert_eq!(lines(&source.statements), [5, 15, 16, 30, 31, 32, 34, 35, 37]);
    assert_eq!(lines(&source.branches), [16, 30, 31, 34, 35]);
    assert_eq!(place_of(&project, "Facts", "x == opened").unwrap(), "Facts.sol:31");

    let (facts, modes) = (project.find("Facts").unwrap(), project.find("Modes").unwrap());
    let artifact = &project.artifacts[facts];
    let config: Vec<_> =
        artifact.inline_config.iter().map(|c| (c.function.as_deref(), &*c.line)).collect();
    assert_eq!(
        config,
        [(None, "default.invariant.runs = 7"), (Some("check"), "default.invariant.depth = 9")]
    );
    assert!(project.artifacts[modes].is_library && !artifact.is_library);
    let link = &artifact.runtime.links[0];
    assert_eq!((&*link.path, &*link.name), ("Facts.sol", "Modes"));
    assert_eq!(artifact.runtime.immutables.len(), 1);
    assert_eq!(project.identify(&deployed(&project, "Facts")), Some(facts));
    assert_eq!(project.identify_init(&[&artifact.init.bytes[..], &[1; 32]].concat()), Some(facts));
}

#[test]
fn inline_config_is_found_where_forge_finds_it() {
    let source = "/// forge-config: suite é
        /** @title Suite */
        abstract contract Suite {
            /// @dev forge-config: tagged
            function a() public {}
            /// forge-config: apart

            // a note
            /// @notice More.
            function b() public { string memory s = '/// forge-config: text'; s; }
            /// @dev forge-config: variable
            uint x;
            // forge-config: plain
            /* forge-config: plain */
            //// forge-config: plain
            /** forge-config: block */
            function c() public {}
        }";
    let project = build(folder_with(&[("Suite.sol", source)]).path(), "Suite.sol").unwrap();
    let found = project.artifacts[0].inline_config.iter();
    assert_eq!(
        Vec::from_iter(found.map(|it| (it.function.as_deref(), &*it.line))),
        [(None, "suite é"), (Some("a"), "tagged"), (Some("b"), "apart"), (Some("c"), "block")]
    );
}
