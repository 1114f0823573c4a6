//! The differential test on contracts that solc compiled.

use super::*;
use crate::compile::{Artifact, compile};
use crate::config::Settings;

/// The contract with this name, from the file with that name in `testdata/chain`.
pub fn compiled(name: &str, flags: &[&str]) -> Artifact {
    let source = format!("{}/testdata/chain/{name}.sol", env!("CARGO_MANIFEST_DIR"));
    let mut settings = Settings::from_target(&source).unwrap();
    settings.compile.solc_args = flags.iter().map(|&flag| flag.into()).collect();
    compile(&settings).unwrap().artifacts.into_iter().find(|it| it.name == name).unwrap()
}

#[test]
fn compiled_contracts_agree() {
    for flags in [&[][..], &["--optimize"], &["--optimize", "--via-ir"]] {
        let market = compiled("Market", flags);
        let selectors = Vec::from_iter(market.abi.functions().map(|it| it.selector()));

        let mut world = world(EvmVersion::Cancun, []);
        let call =
            Transaction { to: SENDERS[0].create(1), gas_limit: 9_000_000, ..call_to(0, &[]) };
        world.run(&Transaction { data: &market.init.bytes, ..call }, TxMode::Deploy(None)).unwrap();
        let mut rng = SmallRng::seed_from_u64(seeds(1).start);
        let mut succeeded = std::collections::BTreeSet::new();
        for sequence in seeds(10) {
            let start = world.position();
            world.chains.iter_mut().for_each(|chain| chain.observers().log_all(sequence % 3 == 2));
            for _ in 0..50 {
                let selector = selectors.choose(&mut rng).unwrap();
                let data = [&selector[..], &calldata(&mut rng)[1..]].concat();
                let from = *SENDERS.choose(&mut rng).unwrap();
                let outcome = world.run(&Transaction { from, data: &data, ..call }, TxMode::Call);
                if outcome.unwrap().succeeded() {
                    succeeded.insert(selector);
                }
                world.advance(rng.random_range(0..2), 0);
            }
            world.revert_to(start);
        }
        assert_eq!(succeeded.len(), selectors.len());
    }
}
