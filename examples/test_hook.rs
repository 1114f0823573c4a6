//! A new kind of test: no sender ends with more ether than it began with.

use medusa::alloy_primitives::{Address, U256};
use medusa::anyhow::{Result, ensure};
use medusa::hooks::{Context, CustomTest, Provider};
use medusa::{Fuzzer, Report, Settings, TestId, TestKind};

struct NoProfit {
    test: TestId,
    /// Each sender with its wei in the initial state.
    funds: Vec<(Address, U256)>,
}

impl NoProfit {
    fn new(test: TestId, context: &mut Context) -> Result<Self> {
        let senders = context.harness.senders.iter();
        let funds = senders.map(|&sender| (sender, context.chain.balance(sender))).collect();
        Ok(Self { test, funds })
    }
}

impl Provider for NoProfit {
    fn check(&mut self, context: &mut Context) -> Result<()> {
        for &(sender, at_first) in &self.funds {
            let gain = context.chain.balance(sender).saturating_sub(at_first);
            if !gain.is_zero() {
                context.fail(self.test, "a sender profits", format_args!("{sender} by {gain} wei"));
            }
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let mut settings =
        Settings::from_target(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/library/Bank.sol"))?;
    (settings.campaign.workers, settings.campaign.seed) = (1, 1);
    settings.campaign.test_limit = 500_000;
    let test = CustomTest::new("Bank.no_profit", TestKind::Property, NoProfit::new);
    let results = Fuzzer::new(settings).with_test(test).run()?;
    anstream::println!("{}", Report::new(&results).text());

    // Two senders deposit, and one of them withdraws twice.
    let failures = results.tests().flat_map(|test| &test.failures);
    let shrunk = failures.map(|it| (it.sequence.len(), it.reason.ends_with("by 1 wei")));
    ensure!(shrunk.eq([(4, true)]), "it should shrink to 4 calls and 1 wei: {:?}", results.errors);
    Ok(())
}
