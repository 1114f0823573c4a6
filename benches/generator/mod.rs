//! Draws guards in Solidity, each with a witness: the calls that pass it.
//! The `guards` benchmark and the integration tests share this module.

mod arithmetic;
mod batch;
mod bits;
mod contract;
mod draft;
mod expression;
mod loops;
mod packed;
mod trees;

pub use batch::Batch;
pub use contract::Guard;

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;

use draft::Draft;

/// Fills a draft with one guard. `None` means that the witness overflowed or the like.
type Recipe = fn(&mut Draft) -> Option<()>;

/// Each kind's family, name and recipe. A kind's place selects its random numbers, so new kinds
/// go last.
const KINDS: &[(&str, &str, Recipe)] = &[
    ("arithmetic", "linear", arithmetic::linear),
    ("arithmetic", "product", arithmetic::product),
    ("arithmetic", "quotient", arithmetic::quotient),
    ("arithmetic", "mul-div", arithmetic::mul_div),
    ("arithmetic", "modulus", arithmetic::modulus),
    ("arithmetic", "signed", arithmetic::signed),
    ("arithmetic", "narrow", arithmetic::narrow),
    ("arithmetic", "system", arithmetic::system),
    ("arithmetic", "stored", arithmetic::stored),
    ("arithmetic", "packed-slot", arithmetic::packed_slot),
    ("arithmetic", "value", arithmetic::value),
    ("arithmetic", "time", arithmetic::time),
    ("bits", "xor-shift", bits::xor_shift),
    ("bits", "rotation", bits::rotation),
    ("bits", "masks", bits::masks),
    ("bits", "multiplier", bits::multiplier),
    ("bits", "mixed", bits::mixed),
    ("bits", "pair", bits::pair),
    ("packed", "word", packed::word),
    ("packed", "bytes", packed::bytes),
    ("packed", "decode", packed::decode),
    ("packed", "string", loops::string),
    ("packed", "checksum", loops::checksum),
    ("packed", "array", loops::array),
];

/// One guard of each kind.
fn draw(seed: u64) -> Vec<Guard> {
    let guards = KINDS.iter().zip(0..).map(|(&(family, kind, recipe), stream)| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(stream);
        loop {
            let mut draft = Draft::new(ChaCha8Rng::from_rng(&mut rng));
            if recipe(&mut draft).is_some() && !draft.yields_to_guessing() {
                return Guard::new(family, kind, draft);
            }
        }
    });
    guards.collect()
}
