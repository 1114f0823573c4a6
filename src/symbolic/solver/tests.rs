//! Each problem is given in postfix notation, with a witness. The solver gets only the value that
//! the witness gives each equation, and starts from other inputs.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::*;
use crate::symbolic::expr::low_bits;
use crate::symbolic::{Domain, ExprId, Op};

const SEEDS: u64 = 20;
const BUDGET: u64 = 1_500_000;

/// Names and operands as for [`Op`], where `a` to `f` are the inputs and `:N` keeps N bits.
fn parse(exprs: &mut Exprs, inputs: &[ExprId], text: &str) -> ExprId {
    let mut stack = Vec::new();
    for token in text.split(' ') {
        let signs = "+ - * / s/ % s% ** < s< == & | ^ << >> s>>".split(' ');
        use Op::*;
        let ops =
            [Add, Sub, Mul, Div, SDiv, Mod, SMod, Exp, Lt, Slt, Eq, And, Or, Xor, Shl, Shr, Sar];
        let mut pop = || stack.pop().unwrap();
        let id = match (token.as_bytes(), signs.zip(ops).find(|(sign, _)| *sign == token)) {
            (_, Some((_, op))) => {
                let (b, a) = (pop(), pop());
                exprs.binary(op, a, b)
            }
            (b"mulmod", _) => {
                let (modulus, b, a) = (pop(), pop(), pop());
                exprs.modular(Mul, a, b, modulus)
            }
            ([name @ b'a'..=b'f'], _) => inputs[usize::from(name - b'a')],
            ([b':', ..], _) => exprs.binary_with(And, pop(), low_bits(token[1..].parse().unwrap())),
            _ => exprs.constant(token.parse().unwrap()),
        };
        stack.push(id);
    }
    stack[0]
}

/// Each squaring would double the length of the solver's numbers.
#[test]
fn repeated_squaring_stays_within_the_budget() {
    let (rng, mut exprs) = (&mut Xoshiro256PlusPlus::seed_from_u64(0), Exprs::default());
    let domain = Domain { max: U256::MAX, is_signed: false, choices: Vec::new() };
    let input = exprs.input(domain, U256::MAX / U256::from(5));
    let power = (0..40).fold(input, |it, _| exprs.binary(Op::Mul, it, it));
    // No square is 2 modulo 4.
    let is_two = exprs.binary_with(Op::Eq, power, U256::from(2));
    let goal = !exprs.outcome(is_two);
    assert!(!solve(&exprs, goal, &[], BUDGET, rng).keeps_path);
}

/// For how many seeds all `equations` are solved. `widths` are negative for signed inputs.
fn solved(widths: &[i32], equations: &[&str]) -> u64 {
    let count = (0..SEEDS).filter(|&seed| {
        let (rng, mut exprs) = (&mut Xoshiro256PlusPlus::seed_from_u64(seed), Exprs::default());
        let inputs = widths.iter().map(|&width| {
            let max = low_bits(width.unsigned_abs() as usize - usize::from(width < 0));
            let domain = Domain { max, is_signed: width < 0, choices: Vec::new() };
            let witness = domain.fit(U256::from_limbs(rng.random()));
            exprs.input(domain, witness)
        });
        let inputs = inputs.collect_vec();
        let conditions = equations.iter().map(|text| {
            let left = parse(&mut exprs, &inputs, text);
            let is_equal = exprs.binary_with(Op::Eq, left, exprs[left]);
            exprs.outcome(is_equal)
        });
        let conditions = conditions.collect_vec();
        inputs.iter().for_each(|&input| exprs.set(input, U256::from(rng.random_range(0..100))));
        exprs.evaluate(exprs.ids());
        // As in a campaign, each guard is solved once those before it hold.
        for (index, &goal) in conditions.iter().enumerate() {
            if exprs.holds(goal) {
                continue;
            }
            let attempt = solve(&exprs, goal, &conditions[..index], BUDGET, rng);
            if !attempt.keeps_path {
                return false;
            }
            attempt.changes.iter().for_each(|&(input, value)| exprs.set(inputs[input], value));
            exprs.evaluate(exprs.ids());
        }
        assert!(conditions.iter().all(|&it| exprs.holds(it)), "seed {seed}: {equations:?}");
        true
    });
    count.count() as u64
}

fn check(problems: &[(&[i32], &[&str])]) {
    let counts = problems.iter().map(|(widths, equations)| (equations, solved(widths, equations)));
    let missed = counts.filter(|(_, count)| *count < SEEDS * 2 / 3).collect_vec();
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
fn linear_equations_in_several_unknowns_are_solved() {
    check(&[
        (&[64, 64], &["a 2843 * b +"]),
        (&[32, 32], &["a 982451653111 * b 472882049777 * +"]),
        (
            &[16, 16, 16, 16],
            &[
                "a 98245165311199991 * b 47288204977712345 * + c 71234567890123457 * + d 5555555555555557 * -",
            ],
        ),
        (&[64, 64, 64], &["a 3 * b 5 * + c 7 * -", "a 11 * b 2 * - c +", "a b + c 13 * +"]),
        (&[-64, -32], &["a 1000003 * b 77 * -"]),
        (&[-64, -64], &["a 1000 s/ b +", "a 1000 s%"]),
        (&[64, 64, 64], &["a b + c 9 * +", "a b <", "b c <"]),
    ]);
}

#[test]
fn quotients_and_remainders_are_solved() {
    check(&[
        (&[256], &["a 48271 2147483647 mulmod"]),
        (&[96], &["a 1000003 %", "a 998244353 %", "a 65537 %"]),
        (&[100], &["a 1000000000000000000000007 * 1337000000000000000000011 /"]),
        (&[64, 64], &["a 997 * 1000 / b 31 * + 1000000007 %", "a b +"]),
        (&[64], &["a 6364136223846793005 * 1442695040888963407 + :64"]),
        (
            &[256],
            &["a 0x9e3779b97f4a7c15f39cc0605cedc8341082276bf3a27251f86c6a11d0c18e95 * 192 >>"],
        ),
        (
            &[128],
            &[
                "a 1337000000000000000000011 / 1000000000000000000000007 * a 1337000000000000000000011 % 1000000000000000000000007 * 1337000000000000000000011 / +",
            ],
        ),
    ]);
}

#[test]
fn products_and_powers_of_unknowns_are_solved() {
    check(&[
        (&[24, 24], &["a b *"]),
        (&[64, 64, 64], &["a b * c +"]),
        (&[64, 64], &["a b * 1000000000000 /"]),
        (&[64, 64, 64], &["a b * c /"]),
        (&[64, 64], &["a b *", "a b +"]),
        (&[48, 48], &["a b 7 * -", "a a * b b * 3 * +"]),
        (&[64, 64], &["a b * :64"]),
        (&[64], &["a 3 ** a 5 * +"]),
        (&[64, 128], &["a a * b +"]),
        (&[64], &["a 997 * 5000000000000000000000 * 3000000000000000000 1000 * a 997 * + /"]),
        (&[7], &["3 a **"]),
    ]);
}

#[test]
fn mixes_of_bits_are_inverted() {
    check(&[
        (&[64], &["a a 7 >> ^"]),
        (&[256], &["a a 13 << ^ a a 13 << ^ 7 >> ^"]),
        (
            &[64],
            &[
                "a a 33 >> ^ 0xff51afd7ed558ccd * :64 a a 33 >> ^ 0xff51afd7ed558ccd * :64 29 >> ^ 0xc4ceb9fe1a85ec53 * :64",
            ],
        ),
        (&[32], &["a 5 << :32 a 27 >> | 0x5bd1e995 ^ 12345 + :32"]),
        (&[64, 64], &["a b ^", "a b 3 << :64 ^"]),
        (&[64, 64], &["a b ^", "a b +"]),
        (&[64], &["a a 0x2545f4914f6cdd1c * ^ :64"]),
        (&[64, 64], &["a b &"]),
        (&[64, 64], &["a b ^", "a b 5 << &"]),
        (&[256], &["a 200 >> :16 a 64 >> :32 * a :32 +", "a 200 >> :16"]),
        (
            &[32],
            &["a :8 a 8 >> :8 + a 16 >> :8 + a 24 >> +", "a :8 a 8 >> :8 ^ a 16 >> :8 ^ a 24 >> ^"],
        ),
    ]);
}

#[test]
fn systems_of_wrapping_products_are_solved() {
    check(&[
        (&[64, 64, 64], &["a b * :64 c <", "c 1000 /", "a b + :64"]),
        (&[64, 64, 64, 64], &["a b * :64 c + :64", "c d * :64", "a d <", "b c + :64"]),
    ]);
}

#[test]
fn a_contradiction_ends_the_search_at_once_with_the_goal_alone() {
    let mut exprs = Exprs::default();
    let input = exprs.input(Domain { max: U256::MAX, ..Domain::default() }, U256::from(3));
    let [path, goal] = ["a 10 <", "a 43 =="]
        .map(|text| Condition { expr: parse(&mut exprs, &[input], text), is_true: true });
    let attempt = solve(&exprs, goal, &[path], BUDGET, &mut Xoshiro256PlusPlus::seed_from_u64(1));
    assert_eq!((attempt.changes, attempt.keeps_path), (vec![(0, U256::from(43))], false));
    assert!(attempt.effort < 2000, "{}", attempt.effort);
}
