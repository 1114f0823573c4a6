//! A chain set-up hook opens a sale as its owner, so that the fuzzer can reach the bug behind it.

use medusa::alloy_primitives::{address, keccak256};
use medusa::anyhow::{Result, ensure};
use medusa::hooks::{Deployer, SetupStep};
use medusa::{Fuzzer, Report, Settings};

fn open_the_sale(deployer: &mut Deployer) -> Result<()> {
    deployer.run(SetupStep::Call {
        from: address!("0x00000000000000000000000000000000000a11ce"),
        to: deployer.address_of("Sale")?,
        data: keccak256("open()")[..4].to_vec().into(),
    })?;
    Ok(())
}

fn main() -> Result<()> {
    let mut settings =
        Settings::from_target(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/library/Sale.sol"))?;
    (settings.campaign.workers, settings.campaign.seed) = (1, 1);
    settings.campaign.test_limit = 500_000;
    let results = Fuzzer::new(settings).with_setup(open_the_sale).run()?;
    anstream::println!("{}", Report::new(&results).text());

    let lengths = results.tests().flat_map(|test| &test.failures).map(|it| it.sequence.len());
    ensure!(lengths.eq([3]), "three purchases should oversell: {:?}", results.errors);
    Ok(())
}
