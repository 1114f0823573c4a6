//! A value hook tells the shrinker the smallest winning ticket, which it could not work out.

use medusa::alloy_dyn_abi::DynSolValue;
use medusa::alloy_primitives::{B256, U256, keccak256};
use medusa::anyhow::{Context, Result, ensure};
use medusa::{Fuzzer, Report, Settings};

fn wins(ticket: &U256) -> bool {
    (U256::from_be_bytes(keccak256(B256::from(*ticket)).0) % U256::from(4096)).is_zero()
}

fn main() -> Result<()> {
    let mut settings = Settings::from_target(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/examples/library/Lottery.sol"
    ))?;
    (settings.campaign.workers, settings.campaign.seed) = (1, 1);
    settings.campaign.test_limit = 500_000;
    let first = (10u128.pow(30) + 1..u128::MAX).map(U256::from).find(wins).context("no winner")?;
    let results = Fuzzer::new(settings)
        .with_simpler_values(move |function, _value| {
            Ok(Vec::from_iter((function.name == "draw").then(|| DynSolValue::from(first))))
        })
        .run()?;
    anstream::println!("{}", Report::new(&results).text());

    let steps = results.tests().flat_map(|test| &test.failures).flat_map(|it| &it.sequence);
    let tickets = steps.filter_map(|step| Some(U256::from_be_slice(&step.call()?.data[4..])));
    ensure!(tickets.eq([first]), "it should shrink to ticket {first}: {:?}", results.errors);
    Ok(())
}
