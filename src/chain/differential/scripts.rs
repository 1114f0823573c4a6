//! Calls each cheatcode where a cache would skip it wrongly if it were less pure than declared. One
//! compiled contract, the player, runs the scripts, so that testing a cheatcode is cheap.

use alloy_sol_types::{SolCall, SolValue, sol};

use super::cheating::{Externals, WorldPlan};
use super::*;
use crate::chain::CONSOLE_ADDRESS;

sol! {
    enum Op { Call, StaticCall, DelegateCall, Create, Look, Write, Emit, Revert, Gas, Frugal }

    struct ScriptStep {
        Op op;
        address target;
        bytes data;
    }

    function play(ScriptStep[] steps);
    function log(string line);
}

fn script(steps: impl IntoIterator<Item = ScriptStep>) -> Vec<u8> {
    playCall { steps: steps.into_iter().collect() }.abi_encode()
}

/// A step that calls nothing.
fn own(op: Op) -> ScriptStep {
    ScriptStep { op, target: contract(3), data: Default::default() }
}

/// A step that has another player run `steps`.
fn inside(op: Op, player: u8, steps: impl IntoIterator<Item = ScriptStep>) -> ScriptStep {
    ScriptStep { op, target: contract(player), data: script(steps).into() }
}

/// A static call of the player that cheatcodes are most often about.
fn look() -> ScriptStep {
    inside(Op::StaticCall, 3, [own(Op::Look)])
}

fn cheat_step(cheat_call: &CheatCall, rng: &mut SmallRng) -> ScriptStep {
    let op = *[Op::Call, Op::StaticCall].choose(rng).unwrap();
    ScriptStep { op, target: CHEATCODE_ADDRESS, data: cheat_call.calldata.clone().into() }
}

/// The steps that surround a cheatcode, with `cheats` among them. They are few, so that caches see
/// them again.
fn surroundings(cheats: Vec<ScriptStep>, rng: &mut SmallRng) -> Vec<ScriptStep> {
    let allow = encode("allowCheatcodes(address)", contract(2).abi_encode()).into();
    let allow = ScriptStep { op: Op::Call, target: CHEATCODE_ADDRESS, data: allow };
    let alarm = logCall { line: "assertion failed".into() }.abi_encode().into();
    let alarm = ScriptStep { op: Op::StaticCall, target: CONSOLE_ADDRESS, data: alarm };
    let mut steps = vec![
        inside(Op::StaticCall, 2, [cheats[0].clone()]),
        inside(Op::Call, 1, [allow, inside(Op::StaticCall, 2, [cheats[0].clone()])]),
        inside(Op::StaticCall, 1, [cheats[1].clone(), look(), own(Op::Look)]),
        inside(Op::StaticCall, 1, [inside(Op::StaticCall, 3, [own(Op::Look), own(Op::Revert)])]),
        inside(Op::StaticCall, 1, [alarm]),
        inside(Op::StaticCall, 1, [own(Op::Gas)]),
        inside(Op::StaticCall, 1, [inside(Op::Frugal, 3, [own(Op::Look)])]),
        look(),
        inside(Op::Call, 3, [own(Op::Write), own(Op::Emit)]),
        inside(Op::Call, 3, [own(Op::Revert)]),
        own(Op::Look),
        own(Op::Write),
        own(Op::Emit),
        own(Op::Create),
    ];
    steps.extend(cheats);
    for op in [Op::Call, Op::StaticCall, Op::DelegateCall] {
        let mut inner = Vec::from_iter(steps.sample(rng, 3).cloned());
        inner.extend(rng.random_ratio(1, 3).then(|| own(Op::Revert)));
        steps.push(inside(op, rng.random_range(1..3), inner));
    }
    steps
}

/// A call of one of `signatures` that succeeds in the present state, and changes it if it must.
/// Most random arguments are refused, and the cache keeps no call in which a cheatcode reverted.
fn find_cheat_call(
    world: &mut Lockstep,
    (generator, signatures): (&CheatCallGenerator, &[&'static str]),
    must_change: bool,
    rng: &mut SmallRng,
) -> Option<CheatCall> {
    let chain = &mut world.chains[0];
    (0..30).map(|_| generator.generate(member(signatures, rng), rng)).find(|cheat_call| {
        let checkpoint = chain.checkpoint();
        let succeeded = chain.call(&cheat(&cheat_call.calldata)).is_ok_and(|it| it.succeeded());
        let changed = chain.checkpoint() != checkpoint;
        chain.revert_to(checkpoint);
        succeeded && (changed || !must_change)
    })
}

/// Calls one cheatcode inside static calls, again and again, while others from `others` change
/// the state.
fn exercise(
    (world, externals): &mut (Lockstep, Externals),
    signature: &'static str,
    others: &[&'static str],
    rng: &mut SmallRng,
) {
    println!("{signature}");
    world.reset();
    let generator = CheatCallGenerator::new(rng, contract(3), &script([own(Op::Look)]));
    let mut positions = Vec::new();
    for pass in 0..3 {
        world.chains.iter_mut().for_each(|chain| chain.observers().log_all(false));
        let changes = (0..4).map_while(|_| find_cheat_call(world, (&generator, others), true, rng));
        let changes = Vec::from_iter(changes);
        // The first pass has the starting state, in which nothing has done the cheatcode's work yet.
        if let Some(change) = changes.first().filter(|_| pass > 0) {
            world.run(&cheat(&change.calldata), TxMode::Call);
        }
        let cheat_call = find_cheat_call(world, (&generator, &[signature]), false, rng);
        let cheat_call = cheat_call.unwrap_or_else(|| generator.generate(signature, rng));
        let others = [(); 3].map(|()| generator.generate(member(others, rng), rng));
        let cheat_calls =
            Vec::from_iter([&cheat_call, &cheat_call].into_iter().chain(&others).chain(&changes));
        let cheats = Vec::from_iter(cheat_calls.iter().map(|it| cheat_step(it, rng)));
        // The cache has the inner call from before the cheatcode, which may alter or record it.
        let inner = inside(Op::StaticCall, 1, [look()]);
        let around = [inner.clone(), cheats[0].clone(), inner.clone(), inner];
        let around = script(around.into_iter().chain(cheats[2..].iter().cloned()));
        let steps = surroundings(cheats, rng);
        let probe = inside(Op::StaticCall, 1, [cheat_step(&cheat_call, rng)]);
        let (watched, mut watch) = (script([probe.clone()]), world.watch());

        for round in 0..1 + changes.len().max(1) {
            // This drops the cheatcode's effects, and leaves whatever the cache has kept of it.
            world.check(&mut watch, &call_to(0, &watched));
            if round == 0 {
                let before = world.position();
                world.run(&call_to(0, &watched), TxMode::Call);
                world.revert_to(before);
            }
            let mut chosen = Vec::from_iter(steps.sample(rng, 4).cloned());
            chosen.insert(rng.random_range(0..4), probe.clone());
            world.run(&call_to(0, &around), TxMode::Query);
            let action = *[TxMode::Call, TxMode::Call, TxMode::Query].choose(rng).unwrap();
            world.run(&call_to(0, &script(chosen)), action);
            act_between_calls(world, &mut positions, rng);
            externals.change(rng);
            if let Some(change) = changes.get(round + 1) {
                world.run(&cheat(&change.calldata), TxMode::Call);
            }
        }
    }
}

/// Exercises each cheatcode of each group, among the others of its group, in a world of players.
fn play_groups(seed: u64, with_revm: bool, groups: &[Vec<&'static str>]) -> Counts {
    println!("world {seed}");
    let (rng, forked) = (&mut SmallRng::seed_from_u64(seed), seed.is_multiple_of(2));
    let code = solidity::compiled("Player", &["--optimize"]).runtime.bytes.to_vec();
    let codes = [(); 2].map(|()| vec![code.clone(); CONTRACTS.into()]);
    let (version, set_up) = (EvmVersion::Cancun, Vec::new());
    let barred = (!with_revm).then(|| contract(2));
    let plan = WorldPlan { version, codes, forked, with_revm, foundry: forked, barred, set_up };
    let mut world = plan.build(rng);
    for group in groups {
        group.iter().for_each(|signature| exercise(&mut world, signature, group, rng));
    }
    world.0.counts
}

#[test]
fn every_cheatcode_agrees_in_every_frame() {
    Counts::assert_varied(seeds(2).map(|seed| play_groups(seed, false, &families())));
}

#[test]
fn scripts_agree_with_revm() {
    let groups = [reference_cheats::followed()];
    let counts = Counts::assert_varied(seeds(4).map(|seed| play_groups(seed, true, &groups)));
    assert!(counts.with_revm > counts.transactions / 2);
}
