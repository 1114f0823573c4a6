//! How passing the last gate becomes a failure.
//!
//! None returns `false` from an invariant, or gives a handler's `vm.assert*` a message: forge
//! passes those, and medusa fails them on purpose.

use super::part::Variants;

/// Where an ending's statements go.
#[derive(Clone, Copy, PartialEq)]
pub enum EndingSite {
    Invariant,
    AfterInvariant,
    /// A handler function, once all gates have been passed.
    Handler,
}

pub struct Ending {
    pub site: EndingSite,
    /// The value of `fail_on_revert` that it needs, if any.
    pub fail_on_revert: Option<bool>,
    /// It needs a handler that is not behind a proxy.
    pub direct_only: bool,
    pub variants: Variants,
}

/// `GATES` is the number of gates, which `stage()` reaches and never exceeds.
const BROKEN_BY_LAST_GATE: &[&str] = &[
    "require(stage() < GATES, \"broken\");",
    "assert(stage() < GATES);",
    "vm.assertLt(stage(), GATES, \"broken\");",
    "GATES - 1 - stage();",
    "if (stage() == GATES) vm.store(address(vm), \"failed\", bytes32(uint256(1)));",
];

pub const ENDINGS: &[Ending] = &[
    Ending {
        site: EndingSite::Invariant,
        fail_on_revert: None,
        direct_only: false,
        variants: Variants {
            open: BROKEN_BY_LAST_GATE,
            shut: &[
                "assert(stage() <= GATES);",
                // A run has at most `depth` calls.
                "assert(stage() == 0 || h.ticks() <= 200);",
                // What an invariant writes is discarded.
                "assert(++checks == 1);",
            ],
        },
    },
    Ending {
        site: EndingSite::AfterInvariant,
        fail_on_revert: None,
        direct_only: false,
        variants: Variants {
            open: BROKEN_BY_LAST_GATE,
            // A full run that draws evenly from at most 13 functions misses `tick` once in 10^7.
            shut: &[
                "require(h.ticks() > 0, \"never called\");",
                "assert(++checks + h.ticks() > 1);",
            ],
        },
    },
    // A handler's failed assertion counts without `fail_on_revert`, and no other revert does.
    Ending {
        site: EndingSite::Handler,
        fail_on_revert: Some(false),
        direct_only: false,
        variants: Variants {
            open: &["assert(false);", "PROBE.panic();", "vm.assertEq(N, 1);"],
            shut: &["revert(\"refused\");", "stage -= N + GATES;", "try PROBE.panic() {} catch {}"],
        },
    },
    Ending {
        site: EndingSite::Handler,
        fail_on_revert: Some(true),
        direct_only: false,
        variants: Variants {
            open: &["revert();", "FRONT.refuse();", "stage -= N + GATES;", "assert(false);"],
            shut: &["vm.assume(false);", "try FRONT.refuse() {} catch {}"],
        },
    },
    // A proxy would pass INVALID on as a plain revert.
    Ending {
        site: EndingSite::Handler,
        fail_on_revert: Some(false),
        direct_only: true,
        variants: Variants {
            open: &["assembly { invalid() }"],
            shut: &["assembly { revert(0, 0) }"],
        },
    },
    // DSTest's failure slot counts if it is left set.
    Ending {
        site: EndingSite::Handler,
        fail_on_revert: None,
        direct_only: false,
        variants: Variants {
            open: &["vm.store(address(vm), \"failed\", bytes32(N));"],
            shut: &["vm.store(address(vm), \"other\", bytes32(N));"],
        },
    },
];
