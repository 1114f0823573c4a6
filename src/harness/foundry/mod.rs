//! Finds, deploys and reads Foundry suites as forge does.

mod deploy;
mod discover;
mod fixtures;
mod interfaces;
mod proxies;
mod suite;
mod targets;

pub(super) use deploy::deploy;
pub(super) use discover::{discover, is_test};
pub use fixtures::fixture_key;
pub(super) use suite::DeployedSuite;

use alloy_dyn_abi::DynSolType;

use super::{Build, Rule};
use crate::sequence::Function;

const SET_UP: &str = "setUp()";
pub(super) const AFTER_INVARIANT: &str = "afterInvariant()";

fn is_invariant(function: &Function) -> bool {
    ["invariant", "statefulFuzz"].iter().any(|prefix| function.name.starts_with(prefix))
}

/// An invariant that returns an `int256` is forge's optimization test.
pub(super) fn invariant_rule(function: &Function) -> Rule {
    if function.outputs == [DynSolType::Int(256)] { Rule::Maximize } else { Rule::Holds }
}

/// Whether a function changes nothing. DSTest's `failed()` does not, though it is not marked `view`.
fn is_idle(build: &Build, function: &Function) -> bool {
    function.is_view()
        || function.signature == "failed()"
            && build.function(function.artifact, "IS_TEST()").is_some()
}

/// Whether a suite's function is a test, a hook or a fixture, and therefore not a handler.
fn is_reserved(function: &Function) -> bool {
    is_invariant(function)
        || ["test", "table", "fixture"].iter().any(|prefix| function.name.starts_with(prefix))
        || ["setUp", "afterInvariant", "beforeTestSetup"].contains(&&*function.name)
}
