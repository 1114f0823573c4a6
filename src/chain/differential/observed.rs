//! What inspectors and observers see does not depend on the chain that they are attached to.

use std::sync::Arc;

use alloy_primitives::Log;
use itertools::Itertools;
use revm::interpreter::CreateInputs;

use super::*;
use crate::chain::IdRegistry;
use crate::chain::exec::{Inspector, Machine};
use crate::chain::inputs::CallInputs;
use crate::chain::outcome::FrameResult;

/// An inspector that wants no steps, and keeps each hook's name and arguments.
#[derive(Default)]
struct Events(Vec<(&'static str, String)>);

impl Inspector for Events {
    fn log(&mut self, log: &Log) {
        self.0.push(("log", format!("{log:?}")));
    }

    fn call(&mut self, machine: &Machine, inputs: &CallInputs, calldata: &[u8]) {
        let CallInputs { kind, caller, value, gas, .. } = inputs;
        let callee = machine.store.address(inputs.callee);
        self.0.push(("call", format!("{kind:?} {caller} {callee} {value} {gas} {calldata:?}")));
    }

    fn call_end(&mut self, _: &Machine, _: &CallInputs, result: &FrameResult) {
        self.0.push(("call_end", format!("{result:?}")));
    }

    fn create(&mut self, inputs: &CreateInputs) {
        self.0.push(("create", format!("{inputs:?}")));
    }

    fn create_end(&mut self, _: &CreateInputs, address: Address, result: &FrameResult) {
        self.0.push(("create_end", format!("{address} {result:?}")));
    }
}

#[test]
fn an_inspector_without_steps_gets_the_same_events_with_shortcuts() {
    let mut hooks = Vec::new();
    for seed in seeds(10) {
        let (mut world, mut rng) = random_world(seed);
        world.chains.iter_mut().for_each(|chain| chain.set_inspector(Events::default()));
        for _ in 0..60 {
            // The repeat makes static calls that the cache could answer.
            let (data, index) = (calldata(&mut rng), rng.random_range(0..CONTRACTS));
            world.run(&call_to(index, &data), TxMode::Query);
            world.run(&call_to(index, &data), TxMode::Call);
        }
        let init = ProgramWriter::new(&mut rng, 0, true, &[]).init_code();
        world.run(&call_to(0, &init), TxMode::Deploy(None));
        assert!(world.jit.live_roots() > 0, "native code ran under the inspector");
        let take = |chain: &mut Chain| std::mem::take(chain.inspector::<Events>().unwrap()).0;
        let (plain, cached, native) = world.chains.iter_mut().map(take).collect_tuple().unwrap();
        assert!(plain == cached && plain == native);
        assert!(plain.iter().any(|(_, arguments)| arguments.starts_with("StaticCall")));
        hooks.extend(plain.into_iter().map(|(hook, _)| hook));
    }
    assert_eq!(hooks.into_iter().unique().count(), 5);
}

#[test]
fn chains_that_share_a_registry_agree_on_dense_ids_in_any_order() {
    // Contract `n` has `n + 1` comparisons, and as many branches that do not jump.
    let compare = [op::PUSH0, op::PUSH0, op::LT, op::PUSH0, op::JUMPI];
    let accounts = contracts((1..=3).map(|count| compare.repeat(count)));
    let image = chain_with(&settings(EvmVersion::Cancun), &accounts).image();
    let registry = Arc::new(IdRegistry::default());
    let [mut first, mut second] = [(); 2].map(|()| image.start(Arc::default()));
    for chain in [&mut first, &mut second] {
        chain.share_ids(registry.clone());
        chain.observers().log_all(true);
    }
    let ids = |chain: &mut Chain, index| {
        chain.observers().clear();
        chain.call(&call_to(index, &[])).unwrap();
        let edges = chain.observers().edges().map(|(edge, _)| edge).collect_vec();
        (edges, chain.observers().comparisons().iter().map(|it| it.site).collect_vec())
    };
    assert_eq!(ids(&mut first, 1), (vec![0, 2], vec![0, 1]));
    assert_eq!(ids(&mut second, 2), (vec![4, 6, 8], vec![2, 3, 4]));
    assert_eq!(ids(&mut second, 0), (vec![10], vec![5]));
    for index in 0..3 {
        assert_eq!(ids(&mut first, index), ids(&mut second, index));
    }
}
