//! The replay of corpus entries without shortcuts.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use alloy_primitives::U256;
use medusa::hooks::{Context, CustomTest, Outcome, Provider};
use medusa::{Call, Fuzzer, Results, Settings, TestKind, Verdict};

use super::*;

/// Stands in for a faulty shortcut: on the worker's chain alone, it undoes the write to slot 0.
struct Saboteur(bool);

impl Provider for Saboteur {
    fn after_call(
        &mut self,
        context: &mut Context,
        call: &Call,
        _: &Outcome,
    ) -> anyhow::Result<()> {
        if self.0 {
            context.chain.set_storage(call.target, U256::ZERO, U256::ZERO);
        }
        Ok(())
    }
}

fn campaign(limit: u64, sabotages: bool) -> Results {
    let project = plain(&format!(
        "contract C {{
            uint256 level;
            function raise() external {{ for (uint256 i; i < 5000; i++) {{}} level = 1; }}
            function property_low() external view returns (bool) {{ return level < {limit}; }}
        }}"
    ));
    let mut settings = Settings::from_target(project.path().join("C.sol")).unwrap();
    (settings.campaign.workers, settings.campaign.seed, settings.campaign.test_limit) =
        (1, 1, 3000);
    let is_first = AtomicBool::new(sabotages);
    let test = CustomTest::new("saboteur", TestKind::Property, move |_, _| {
        Ok(Saboteur(is_first.swap(false, Relaxed)))
    });
    Fuzzer::new(settings).with_test(test).run().unwrap()
}

#[test]
fn a_failure_that_only_plain_execution_shows_is_reported() {
    let results = campaign(1, true);
    let property = results.tests().find(|test| test.name == "C.property_low()").unwrap();
    assert_eq!(property.status, Verdict::Failed);
    assert!(format!("{:#}", results.errors[0]).contains("with all shortcuts off"));
}

#[test]
fn a_state_that_differs_is_an_error_and_one_that_agrees_is_none() {
    assert!(campaign(2, true).incomplete());
    assert!(!campaign(2, false).incomplete());
}
