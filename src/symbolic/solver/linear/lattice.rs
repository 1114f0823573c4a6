//! Finds a point of an integer lattice close to a target: LLL reduction, then Babai's nearest plane.
//!
//! Vectors are exact, and only their angles are computed in floating point, as in Schnorr and
//! Euchner's variant. Rounding can therefore give a poor point, but never one outside the lattice.

use num_bigint::BigInt;
use num_traits::{FromPrimitive, ToPrimitive, Zero};

/// Two vectors are swapped if that shrinks the first one's squared height to less than this share.
const LOVASZ_FACTOR: f64 = 0.85;
/// A cosine below this may be nothing but rounding error.
const NOISE: f64 = 1e-12;
/// The most passes over one vector, each of which takes some 40 bits off its length.
const MAX_PASSES: usize = 24;
/// The most operations on one lattice.
const MAX_OPERATIONS: u64 = 1 << 20;

/// A basis vector after weighting, and its part that is orthogonal to the vectors before it.
struct Projection {
    whole: Vec<f64>,
    orthogonal: Vec<f64>,
    /// The squared length of `orthogonal`.
    height: f64,
}

pub struct Lattice {
    basis: Vec<Vec<BigInt>>,
    /// One for each of the first vectors of the basis.
    projections: Vec<Projection>,
    /// A count of the operations on integers so far.
    pub operations: u64,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn subtract(from: &mut [f64], times: f64, vector: &[f64]) {
    from.iter_mut().zip(vector).for_each(|(own, other)| *own -= times * other);
}

impl Lattice {
    /// The vectors of `basis` must be linearly independent.
    pub fn new(basis: Vec<Vec<BigInt>>) -> Self {
        Self { basis, projections: Vec::new(), operations: 0 }
    }

    /// Adds a lattice vector to `offset` that makes it short, where each coordinate counts by its
    /// weight. `None` if the numbers are too large or the reduction takes too long.
    pub fn shorten(&mut self, offset: &mut [BigInt], weights: &[f64]) -> Option<()> {
        self.projections.clear();
        while let index = self.projections.len()
            && index < self.basis.len()
        {
            let mut vector = std::mem::take(&mut self.basis[index]);
            let whole = self.size_reduce(&mut vector, weights)?;
            self.basis[index] = vector;
            let (mut orthogonal, mut overlap) = (whole.clone(), 0.0);
            for earlier in &self.projections {
                let share = dot(&orthogonal, &earlier.orthogonal) / earlier.height;
                subtract(&mut orthogonal, share, &earlier.orthogonal);
                overlap = share * (share * earlier.height);
            }
            let height = dot(&orthogonal, &orthogonal);
            if self.projections.pop_if(|it| height + overlap < LOVASZ_FACTOR * it.height).is_some()
            {
                self.basis.swap(index - 1, index);
            } else {
                self.projections.push(Projection { whole, orthogonal, height });
            }
        }
        self.size_reduce(offset, weights).map(drop)
    }

    /// Subtracts from `vector` the nearest multiples of the projected basis vectors, and returns it
    /// weighted.
    fn size_reduce(&mut self, vector: &mut [BigInt], weights: &[f64]) -> Option<Vec<f64>> {
        for _ in 0..MAX_PASSES {
            let weighted =
                vector.iter().zip(weights).map(|(it, weight)| Some(it.to_f64()? * weight));
            let mut weighted: Vec<f64> = weighted.collect::<Option<_>>()?;
            let (length, mut has_changed) = (dot(&weighted, &weighted).sqrt(), false);
            self.operations += (vector.len() * (8 + self.projections.len()) / 16) as u64 + 2;
            for (projection, exact) in self.projections.iter().zip(&self.basis).rev() {
                let product = dot(&weighted, &projection.orthogonal);
                let share = product / projection.height;
                if share.abs() <= 0.51 || product.abs() < NOISE * length * projection.height.sqrt()
                {
                    continue;
                }
                let times = BigInt::from_f64(share.round())?;
                for (own, other) in vector.iter_mut().zip(exact).filter(|(_, it)| !it.is_zero()) {
                    *own -= &times * other;
                    self.operations += 2;
                }
                subtract(&mut weighted, share.round(), &projection.whole);
                has_changed = true;
            }
            if !has_changed {
                return (self.operations < MAX_OPERATIONS).then_some(weighted);
            }
        }
        None
    }
}
