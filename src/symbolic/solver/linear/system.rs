//! Linear constraints on bounded integers.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Sub};

use alloy_primitives::U256;
use itertools::Itertools;
use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use num_traits::{Signed, Zero};

/// The most passes over the rows that [`System::narrow`] makes. Bounds may creep without end.
const NARROWING_PASSES: usize = 6;
/// Each round of Newton's method in a `mulDiv` would double the length of a form's numbers.
const MAX_NUMBER_BITS: u64 = 768;

pub fn integer(word: U256, is_signed: bool) -> BigInt {
    let bytes = word.to_le_bytes::<32>();
    if is_signed {
        BigInt::from_signed_bytes_le(&bytes)
    } else {
        BigInt::from_bytes_le(Sign::Plus, &bytes)
    }
}

/// The low 256 bits, in two's complement.
pub fn word(integer: &BigInt) -> U256 {
    let magnitude = U256::wrapping_from_limbs_slice(&integer.to_u64_digits().1);
    if integer.is_negative() { magnitude.wrapping_neg() } else { magnitude }
}

pub fn power_of_two(exponent: usize) -> BigInt {
    BigInt::from(1) << exponent
}

/// A constant plus multiples of variables, which are named by their index.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Form {
    pub terms: BTreeMap<usize, BigInt>,
    pub constant: BigInt,
}

impl Form {
    /// A form that is congruent modulo `2^bits`, with no number of over `MAX_NUMBER_BITS`.
    pub fn shortened(mut self, bits: usize) -> Self {
        let numbers = self.terms.values_mut().chain([&mut self.constant]);
        numbers.filter(|it| it.bits() > MAX_NUMBER_BITS).for_each(|it| *it %= power_of_two(bits));
        self.terms.retain(|_, factor| !factor.is_zero());
        self
    }
}

impl From<BigInt> for Form {
    fn from(constant: BigInt) -> Self {
        Self { constant, terms: BTreeMap::new() }
    }
}

impl Add for Form {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self.constant += other.constant;
        for (variable, factor) in other.terms {
            *self.terms.entry(variable).or_default() += factor;
        }
        self.terms.retain(|_, factor| !factor.is_zero());
        self
    }
}

impl Sub for Form {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * &BigInt::from(-1)
    }
}

impl Mul<&BigInt> for Form {
    type Output = Self;

    fn mul(mut self, scale: &BigInt) -> Self {
        self.constant *= scale;
        self.terms.retain(|_, factor| {
            *factor *= scale;
            !factor.is_zero()
        });
        self
    }
}

/// The integers from `min` to `max`, both included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interval {
    pub min: BigInt,
    pub max: BigInt,
}

impl Interval {
    pub fn point(value: BigInt) -> Self {
        Self { min: value.clone(), max: value }
    }

    pub fn width(&self) -> BigInt {
        &self.max - &self.min
    }

    pub fn clamp(&self, value: &BigInt) -> BigInt {
        value.min(&self.max).max(&self.min).clone()
    }

    /// Narrows the interval to its part within `other`. `None` if there is no such part.
    fn intersect(&mut self, other: Self) -> Option<()> {
        self.min = other.min.max(std::mem::take(&mut self.min));
        self.max = other.max.min(std::mem::take(&mut self.max));
        (self.min <= self.max).then_some(())
    }

    fn minus(&self, constant: &BigInt) -> Self {
        Self { min: &self.min - constant, max: &self.max - constant }
    }

    fn times(&self, factor: &BigInt) -> Self {
        let (a, b) = (&self.min * factor, &self.max * factor);
        if factor.is_negative() { Self { min: b, max: a } } else { Self { min: a, max: b } }
    }

    /// The integers whose product with `factor` is in the interval.
    fn divided_by(self, factor: &BigInt) -> Self {
        let (low, high) =
            if factor.is_negative() { (self.max, self.min) } else { (self.min, self.max) };
        Self { min: Integer::div_ceil(&low, factor), max: high.div_floor(factor) }
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub range: Interval,
    /// The present value, which a solution stays close to.
    pub value: BigInt,
}

/// Variables, and *rows*: forms with the intervals that their values must be in.
#[derive(Clone, Debug, Default)]
pub struct System {
    pub variables: Vec<Variable>,
    pub rows: Vec<(Form, Interval)>,
    /// A count of the operations on integers so far.
    pub operations: u64,
}

impl System {
    /// A new variable, or the only value in `range`.
    pub fn variable(&mut self, range: Interval, value: BigInt) -> Form {
        if range.min == range.max {
            return range.min.into();
        }
        self.variables.push(Variable { range, value });
        Form { terms: [(self.variables.len() - 1, 1.into())].into(), constant: BigInt::ZERO }
    }

    /// Adds a row. One that bounds a single variable narrows it at once, so that the ranges of later
    /// forms show what cannot wrap.
    pub fn require(&mut self, form: Form, allowed: Interval) {
        if let Ok((&index, factor)) = form.terms.iter().exactly_one() {
            let variable = &mut self.variables[index];
            let mut range = allowed.minus(&form.constant).divided_by(factor);
            if range.intersect(variable.range.clone()).is_some() {
                *variable = Variable { value: range.clamp(&variable.value), range };
                return;
            }
        }
        self.rows.push((form, allowed));
    }

    pub fn value(&self, form: &Form) -> BigInt {
        let terms = form.terms.iter().map(|(&it, factor)| &self.variables[it].value * factor);
        terms.sum::<BigInt>() + &form.constant
    }

    /// The values that `form` takes within the variables' ranges.
    pub fn range(&self, form: &Form) -> Interval {
        form.terms.iter().fold(Interval::point(form.constant.clone()), |sum, (&it, factor)| {
            let term = self.variables[it].range.times(factor);
            Interval { min: sum.min + term.min, max: sum.max + term.max }
        })
    }

    /// Narrows each variable's range to what the rows allow, and drops the rows that then always
    /// hold. `None` proves that there is no solution.
    pub fn narrow(&mut self) -> Option<()> {
        for _ in 0..NARROWING_PASSES {
            let (mut kept, mut has_narrowed) = (Vec::<(Form, Interval)>::new(), false);
            for (form, allowed) in std::mem::take(&mut self.rows) {
                self.operations += 16 * (1 + form.terms.len() as u64);
                let (form, mut allowed) = self.normalized(form, allowed);
                let range = self.range(&form);
                allowed.intersect(range.clone())?;
                if allowed == range {
                    continue;
                }
                for (&index, factor) in &form.terms {
                    let own = &mut self.variables[index].range;
                    let (term, width) = (own.times(factor), own.width());
                    let left = Interval {
                        min: &allowed.min - &range.max + term.max,
                        max: &allowed.max - &range.min + term.min,
                    };
                    own.intersect(left.divided_by(factor))?;
                    has_narrowed |= own.width() < width;
                }
                match kept.iter_mut().find(|(other, _)| *other == form) {
                    Some((_, other)) => other.intersect(allowed)?,
                    None => kept.push((form, allowed)),
                }
            }
            self.rows = kept;
            if !has_narrowed {
                break;
            }
        }
        self.variables.iter_mut().for_each(|it| it.value = it.range.clamp(&it.value));
        Some(())
    }

    /// The same row without a constant, fixed variables or a common factor, and with a positive first
    /// factor. Rows that bound the same sum then have equal forms.
    fn normalized(
        &self,
        Form { mut terms, mut constant }: Form,
        allowed: Interval,
    ) -> (Form, Interval) {
        terms.retain(|&index, factor| {
            let Interval { min, max } = &self.variables[index].range;
            if min == max {
                constant += min * &*factor;
            }
            min != max
        });
        // A remainder first, since `gcd` is slow on numbers of unlike size.
        let common = terms.values().fold(BigInt::ZERO, |common, factor| match common.is_zero() {
            true => factor.clone(),
            false if common.magnitude().bits() == 1 => common,
            false => common.gcd(&(factor % &common)) * common.signum(),
        });
        let common = if common.is_zero() { 1.into() } else { common };
        terms.values_mut().for_each(|factor| *factor /= &common);
        (Form { terms, constant: BigInt::ZERO }, allowed.minus(&constant).divided_by(&common))
    }
}
