//! Searches for integers that meet all rows of a [`System`].
//!
//! The values that the variables and rows can take together form a lattice. Each coordinate has an
//! aim, at first its present value, and the search takes the lattice point closest to the aims. A
//! coordinate that comes out of range gets an aim further inside and more weight. Equations are
//! ranges of one value, so quotients, remainders and modular inverses need no rule of their own.

use itertools::Itertools;
use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive, Zero};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::lattice::Lattice;
use super::system::{Interval, System, Variable};

/// How often the aims are corrected.
const ROUNDS: usize = 12;
/// The most variables of one lattice.
const MAX_DIMENSION: usize = 48;

/// One variable or row.
struct Coordinate {
    range: Interval,
    value: BigInt,
    aim: BigInt,
    weight: f64,
    /// How far the aim is from the bound that the value last passed, and how often it passed one.
    margin: BigInt,
    misses: i32,
    /// The greatest margin. It is random, so that searches differ within a narrow range.
    max_margin: BigInt,
}

impl Coordinate {
    /// `stiffness` scales the cost of leaving the present value.
    fn new(range: Interval, value: BigInt, stiffness: f64, rng: &mut impl Rng) -> Self {
        let max_margin = (range.width() * rng.random_range(1u32 << 30..1 << 31)) >> 31 >> 1;
        let (aim, weight) = (range.clamp(&value), stiffness * reciprocal(&range.width()));
        Self { range, value, aim, weight, margin: BigInt::ZERO, misses: 0, max_margin }
    }

    /// Corrects the aim if the value is out of range, and returns whether it is. The first margin
    /// is the miss times `2^boldness`.
    fn correct(&mut self, boldness: i32) -> bool {
        let bound = self.range.clamp(&self.value);
        let miss = &bound - &self.value;
        if miss.is_zero() {
            return false;
        }
        let step = match self.misses {
            0 if boldness < 0 => miss.abs() >> -boldness,
            0 => miss.abs() << boldness,
            _ => miss.abs() * 2,
        };
        self.margin = (&self.margin + step).min(self.max_margin.clone());
        self.aim = bound + &self.margin * miss.signum();
        self.misses += 1;
        self.weight = f64::from(1 << (2 * self.misses)) * reciprocal(&self.margin);
        true
    }
}

/// Large for zero, so that an equation outweighs every range.
fn reciprocal(width: &BigInt) -> f64 {
    1.0 / (width.to_f64().unwrap_or(f64::MAX) + 1e-3)
}

/// Gives the variables of a narrowed system values that meet its rows, if the search finds any.
pub fn search(system: &mut System, fixes_small: bool, rng: &mut impl Rng) -> Option<()> {
    if fixes_small {
        fix_small_variables(system, rng)?;
    }
    let used = system.rows.iter().flat_map(|(form, _)| form.terms.keys().copied());
    let mut free = used.sorted_unstable().dedup().collect_vec();
    free.retain(|&index| !system.variables[index].range.width().is_zero());
    if free.len() > MAX_DIMENSION {
        return None;
    }
    let mut coordinates = Vec::new();
    for Variable { range, value } in free.iter().map(|&index| system.variables[index].clone()) {
        // Unequal costs make some variables move for the others, and other ones in the next search.
        coordinates.push(Coordinate::new(
            range,
            value,
            if rng.random() { 1e-2 } else { 1e-5 },
            rng,
        ));
    }
    for (form, range) in &system.rows {
        coordinates.push(Coordinate::new(range.clone(), system.value(form), 1.0, rng));
    }
    let basis = free.iter().map(|index| {
        let own = free.iter().map(|other| BigInt::from(other == index));
        let rows = system.rows.iter().map(|(form, _)| form.terms.get(index).cloned());
        own.chain(rows.map(Option::unwrap_or_default)).collect()
    });
    let mut lattice = Lattice::new(basis.collect());
    // From the boundary itself, where bugs are, to the middle of the range, where there is room.
    let boldness = *[-512, -16, -3, 0, 512].choose(rng)?;
    let found = approach(&mut lattice, &mut coordinates, boldness);
    system.operations += lattice.operations;
    for (&index, coordinate) in free.iter().zip(coordinates) {
        system.variables[index].value = coordinate.value;
    }
    found
}

/// Gives each variable with few values a random one. Rounding in the lattice is coarse for those,
/// while narrowing is precise.
fn fix_small_variables(system: &mut System, rng: &mut impl Rng) -> Option<()> {
    for index in 0..system.variables.len() {
        let range = &mut system.variables[index].range;
        if let Ok(width @ 1..) = u8::try_from(range.width()) {
            *range = Interval::point(&range.min + rng.random_range(0..=width));
            system.narrow()?;
        }
    }
    Some(())
}

fn approach(lattice: &mut Lattice, coordinates: &mut [Coordinate], boldness: i32) -> Option<()> {
    for _ in 0..ROUNDS {
        if !coordinates.iter_mut().fold(false, |missed, it| it.correct(boldness) | missed) {
            return Some(());
        }
        lattice.operations += 6 * coordinates.len() as u64;
        let mut offset = coordinates.iter().map(|it| &it.value - &it.aim).collect_vec();
        lattice.shorten(&mut offset, &coordinates.iter().map(|it| it.weight).collect_vec())?;
        coordinates.iter_mut().zip(offset).for_each(|(it, offset)| it.value = &it.aim + offset);
    }
    None
}
