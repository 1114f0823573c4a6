use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::Op::*;
use super::*;

const OPS: [Op; 17] =
    [Add, Sub, Mul, Div, SDiv, Mod, SMod, Exp, Lt, Slt, Eq, And, Or, Xor, Shl, Shr, Sar];

/// A word of the kinds that the rules look for.
fn word(rng: &mut Xoshiro256PlusPlus) -> U256 {
    let bits = *[0, 1, 2, 7, 8, 16, 64, 160, 255, 256].choose(rng).unwrap();
    match rng.random_range(0..6) {
        0 => U256::from(bits),
        1 => U256::ONE << bits,
        2 => low_bits(bits) << (8 * rng.random_range(0..3usize)),
        3 => !low_bits(bits),
        4 => U256::from(rng.random_range(0..4)),
        _ => U256::from_limbs(rng.random()) & low_bits(bits),
    }
}

/// Each expression is built beside its plain values for several assignments of the inputs.
#[test]
fn simplifying_keeps_every_value_and_bound() {
    for seed in 0..3000 {
        let (rng, mut exprs) = (&mut Xoshiro256PlusPlus::seed_from_u64(seed), Exprs::default());
        let mut built: Vec<(ExprId, [U256; 6])> = Vec::new();
        for (bits, is_signed) in [(256, false), (64, false), (8, false), (1, false), (15, true)] {
            let domain = Domain { max: low_bits(bits), is_signed, choices: Vec::new() };
            let values = [(); 6].map(|()| domain.fit(word(rng)));
            built.push((exprs.input(domain, values[0]), values));
        }
        for _ in 0..30 {
            let [(a, x), (b, y), (c, z)] = [80, 40, 40].map(|unknown| {
                let (constant, recent) = (
                    word(rng),
                    built.len() - rng.random_range(1..=built.len()).min(rng.random_range(1..8)),
                );
                if rng.random_ratio(unknown, 100) {
                    built[recent]
                } else {
                    (exprs.constant(constant), [constant; 6])
                }
            });
            let (op, byte) = (*OPS.choose(rng).unwrap(), *[0, 1, 7, 30, 31].choose(rng).unwrap());
            let each = |value: &dyn Fn(usize) -> U256| std::array::from_fn(value);
            built.push(match rng.random_range(0..12) {
                0 => {
                    (exprs.sign_extend(a, 8 * byte + 8), each(&|i| sign_extend(x[i], 8 * byte + 8)))
                }
                1 => (exprs.modular(Mul, a, b, c), each(&|i| x[i].mul_mod(y[i], z[i]))),
                2 => {
                    let bytes = (0..32).map(|at| {
                        if at + byte < 32 { (at, a, at + byte) } else { (at, b, at + byte - 32) }
                    });
                    (
                        exprs.with_bytes(U256::ZERO, bytes),
                        each(&|i| x[i] << (8 * byte) | y[i] >> (256 - 8 * byte)),
                    )
                }
                _ => (exprs.binary(op, a, b), each(&|i| op.apply(x[i], y[i]))),
            });
        }
        for assignment in 0..6 {
            built[..5].iter().for_each(|(input, values)| exprs.set(*input, values[assignment]));
            exprs.evaluate(exprs.ids());
            for (id, values) in &built {
                let Node { value, max, bits, expr, .. } = exprs.node(*id);
                assert_eq!(*value, values[assignment], "seed {seed}: {expr:?}");
                assert!(value <= max && *value & *bits == *value, "seed {seed}: {expr:?}");
            }
        }
    }
}

#[test]
fn a_value_that_is_packed_into_a_slot_and_read_back_is_itself() {
    for is_signed in [false, true] {
        let mut exprs = Exprs::default();
        let domain =
            Domain { max: low_bits(64 - usize::from(is_signed)), is_signed, choices: Vec::new() };
        let input = exprs.input(domain, U256::from(5));
        let steps = [
            (And, low_bits(64)),
            (Mul, U256::ONE << 96),
            (Or, U256::from(0x5a5a_1234) << 160 | U256::from(0x9999_9999u32)),
            (Div, U256::ONE << 96),
            (And, low_bits(64)),
        ];
        let read =
            steps.into_iter().fold(input, |id, (op, constant)| exprs.binary_with(op, id, constant));
        assert_eq!(if is_signed { exprs.sign_extend(read, 64) } else { read }, input);
    }
}
