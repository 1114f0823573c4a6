//! A sequence hook supplies calls with valid vouchers, and the search builds on them.

use medusa::alloy_primitives::{B256, U256, keccak256};
use medusa::anyhow::{Result, ensure};
use medusa::hooks::Draft;
use medusa::rand::RngExt;
use medusa::{Fuzzer, Report, Settings, Step};

/// Takes one turn in ten, to redeem a valid voucher once.
fn redeem_a_voucher(draft: &mut Draft) -> Result<Option<Vec<Step>>> {
    if !draft.rng().random_ratio(1, 10) {
        return Ok(None);
    }
    let id = B256::from(U256::from(draft.rng().random::<u64>()));
    let mut call = draft.call("Vouchers.redeem(uint256,bytes32)")?;
    call.data = [&call.data[..4], &id[..], &keccak256(id)[..]].concat();
    Ok(Some(vec![Step::Call(call)]))
}

fn main() -> Result<()> {
    let mut settings = Settings::from_target(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/examples/library/Vouchers.sol"
    ))?;
    (settings.campaign.workers, settings.campaign.seed) = (1, 1);
    settings.campaign.test_limit = 500_000;
    let results = Fuzzer::new(settings).with_sequences(redeem_a_voucher).run()?;
    anstream::println!("{}", Report::new(&results).text());

    let lengths = results.tests().flat_map(|test| &test.failures).map(|it| it.sequence.len());
    ensure!(lengths.eq([2]), "a voucher should be redeemed twice: {:?}", results.errors);
    Ok(())
}
