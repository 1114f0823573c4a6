//! Puts a suite together from a seed.
//!
//! A failure needs three things: the fuzzer calls the handler, the handler passes one to three
//! gates in order, and the ending turns that into a failure. A suite that must fail has all of
//! those parts open. A suite that must pass has exactly one shut, so it is a near miss.

use itertools::Itertools;
use rand::rngs::ChaCha8Rng;
use rand::seq::{IndexedRandom, IteratorRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::endings::{ENDINGS, EndingSite};
use super::gates::{GATES, GUARDS, Gate, SENDER};
use super::targets::{TARGETINGS, getters};
use super::verdicts::PlantedVerdict;

/// The test contract `Suite<seed>`, with its handler.
pub struct PlantedSuite {
    pub seed: u64,
    pub source: String,
    pub planted: PlantedVerdict,
}

#[derive(Clone, Copy, PartialEq)]
enum SuitePart {
    Targeting,
    Gate(usize),
    Ending,
}

/// A handler function, which takes `uint256 x`.
struct HandlerFunction {
    name: String,
    body: String,
}

impl PlantedSuite {
    pub fn generate(seed: u64) -> Self {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let targeting = TARGETINGS.choose(rng).unwrap();
        let endings = ENDINGS.iter().filter(|it| !(it.direct_only && targeting.is_proxied()));
        let ending = endings.choose(rng).unwrap();
        let fail_on_revert = ending.fail_on_revert.unwrap_or_else(|| rng.random());
        let gates = choose_gates(fail_on_revert, rng);
        let parts =
            (0..gates.len()).map(SuitePart::Gate).chain([SuitePart::Targeting, SuitePart::Ending]);
        let shut = rng.random::<bool>().then(|| parts.choose(rng).unwrap());
        let is_open = |part| shut != Some(part);

        let mut lists = targeting.variants.choose(is_open(SuitePart::Targeting), rng).to_owned();
        let mut functions = Vec::new();
        for (index, gate) in gates.iter().enumerate() {
            let variant = gate.variants.choose(is_open(SuitePart::Gate(index)), rng);
            if gate.state == SENDER.state {
                lists += &format!(";{variant}");
            }
            functions.extend(gate_functions(index, gate, variant, fail_on_revert, rng));
        }
        let end = ending.variants.choose(is_open(SuitePart::Ending), rng);
        let at = |site| if ending.site == site { end } else { "" };
        if ending.site == EndingSite::Handler {
            let body = format!("if (stage == GATES) {{ {end} }}");
            functions.push(HandlerFunction { name: "finish".into(), body });
        }

        let names = || functions.iter().map(|it| it.name.as_str()).chain(["tick"]);
        let lists = lists.replace("ALL", &names().join(","));
        let lists = lists.replace("LATER", &names().filter(|name| *name != "step0").join(","));
        let declare =
            |name: &str, body: &str| format!("function {name}(uint256 x) external {{ {body} }}");
        let stubs = functions.iter().map(|it| declare(&it.name, "")).join(" ");
        let after_invariant = match at(EndingSite::AfterInvariant) {
            "" => String::new(),
            body => format!("function afterInvariant() external {{ {body} }}"),
        };
        let source = format!(
            r#"pragma solidity ^0.8.0;
import "./Kit.sol";

uint256 constant N = {constant};
uint256 constant GATES = {gate_count};

contract Handler# is Progress {{
    {functions}
    function spare() external {{}}
}}
{contracts}

/// forge-config: default.invariant.fail-on-revert = {fail_on_revert}
contract Suite# {{
    Handler# h;
    address decoy;
    uint256 checks;

    function setUp() external {{ install(); decoy = address(new Decoy()); {deploy} }}
    function stage() internal view returns (uint256) {{ return address(h).code.length == 0 ? 0 : h.stage(); }}
    function invariant_planted() external {{ {invariant} }}
    {after_invariant}
    {getters}
}}
"#,
            constant = rng.random_range(2..1_000_000),
            gate_count = gates.len(),
            functions = functions.iter().map(|it| declare(&it.name, &it.body)).join("\n    "),
            contracts = targeting.contracts.replace("STUBS", &stubs),
            deploy = targeting.deploy,
            invariant = at(EndingSite::Invariant),
            getters = getters(&lists),
        );
        let planted = if shut.is_some() { PlantedVerdict::Pass } else { PlantedVerdict::Fail };
        Self { seed, source: source.replace('#', &seed.to_string()), planted }
    }
}

fn choose_gates(fail_on_revert: bool, rng: &mut ChaCha8Rng) -> Vec<&'static Gate> {
    // There are many gates and one on senders, which would otherwise be rare.
    let all = GATES.iter().chain([&SENDER; 3]);
    let mut gates = Vec::from_iter(all.filter(|gate| !(gate.reverts && fail_on_revert)));
    gates.shuffle(rng);
    gates.into_iter().unique_by(|gate| gate.state).take(rng.random_range(1..=3)).collect()
}

/// The function that passes the gate at `index`, and the one that prepares for it, if any.
fn gate_functions(
    index: usize,
    gate: &Gate,
    variant: &str,
    fail_on_revert: bool,
    rng: &mut ChaCha8Rng,
) -> Vec<HandlerFunction> {
    let guards = GUARDS.iter().filter(|(_, reverts)| !(*reverts && fail_on_revert));
    // The sender's gate already turns half of its calls away.
    let guard = if gate.state == SENDER.state { "" } else { guards.choose(rng).unwrap().0 };
    let check = gate.check.replace('$', variant).replace('@', &index.to_string());
    let body = format!("{guard} bool ok; {check} if (ok && stage == {index}) stage++;");
    let mut functions = vec![HandlerFunction { name: format!("step{index}"), body }];
    if !gate.prepare.is_empty() {
        let body = gate.prepare.replace('$', variant);
        functions.push(HandlerFunction { name: format!("prepare{index}"), body });
    }
    functions
}
