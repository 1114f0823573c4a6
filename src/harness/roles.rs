//! Classifies a function, by its name and signature, as a test or a fuzzed call.

use alloy_dyn_abi::DynSolType;

use super::{Reverts, Rule};
use crate::config::Settings;
use crate::sequence::{Entry, Function};

/// How the fuzzer uses a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// A test that is evaluated on states. It is never a fuzzed call.
    Test(Rule),
    /// A fuzzed call, whose assertion test fails on these reverts.
    Call(Reverts),
    /// A function with a test's prefix but the wrong signature. The text describes the right one.
    WrongSignature(&'static str),
    /// A function that is never called.
    Unused,
}

/// The role of a function in a Medusa or Echidna project.
pub(super) fn of(function: &Function, settings: &Settings) -> Role {
    if !matches!(function.entry, Entry::Selector(_)) {
        return Role::Call(Reverts::None);
    }
    let tests = &settings.tests;
    if tests.foundry_names {
        return in_foundry_mode(function, settings);
    }
    let has = |prefixes: &[String]| prefixes.iter().any(|it| function.name.starts_with(it));
    let returns = |ty| function.inputs.is_empty() && function.outputs == [ty];
    let (property, optimization) =
        (has(&tests.property_prefixes), has(&tests.optimization_prefixes));
    let test_if = |enabled, rule| if enabled { Role::Test(rule) } else { Role::Unused };
    if has(&tests.must_revert_prefixes) && function.inputs.is_empty() {
        test_if(tests.properties, Rule::MustRevert)
    } else if property && returns(DynSolType::Bool) {
        test_if(tests.properties, Rule::Holds)
    } else if optimization && returns(DynSolType::Int(256)) {
        test_if(tests.optimizations, Rule::Maximize)
    } else if property && tests.properties {
        Role::WrongSignature("take no arguments and return a bool")
    } else if optimization && tests.optimizations {
        Role::WrongSignature("take no arguments and return an int256")
    } else if (property || optimization) && settings.rules().reserves_test_prefixes {
        Role::Unused
    } else {
        Role::Call(Reverts::None)
    }
}

/// The role in Echidna's `foundry` test mode. A sequence length of 1 selects stateless tests.
fn in_foundry_mode(function: &Function, settings: &Settings) -> Role {
    let stateful = settings.calls.sequence_length > 1;
    let is_invariant = function.name.starts_with("invariant_");
    match function.inputs[..] {
        [] if is_invariant && stateful => Role::Test(Rule::Holds),
        [] => Role::Unused,
        _ if function.name.starts_with("test") || is_invariant && stateful => {
            Role::Call(Reverts::All)
        }
        _ if stateful => Role::Call(Reverts::None),
        _ => Role::Unused,
    }
}
