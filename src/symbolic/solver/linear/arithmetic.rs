//! Wrapping, division and multiplication of forms. Each adds variables and rows, or makes a guess.

use alloy_primitives::U256;
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, Zero};
use rand::{Rng, RngExt};

use super::system::{Form, Interval, integer, power_of_two};
use super::translate::{Products, Translator};
use crate::symbolic::expr::ExprId;

impl<R: Rng> Translator<'_, R> {
    /// The signed or unsigned number of `bits` bits that is congruent to `form`.
    pub fn residue(&mut self, form: Form, bits: usize, is_signed: bool) -> Form {
        let key = (form, bits, is_signed);
        if let Some(residue) = self.made.residues.get(&key) {
            return residue.clone();
        }
        let (form, modulus) = (&key.0, power_of_two(bits));
        let min = if is_signed { -power_of_two(bits - 1) } else { BigInt::ZERO };
        let wraps_at = |value: BigInt| (value - &min) >> bits;
        let (range, present) =
            (self.made.system.range(form), wraps_at(self.made.system.value(form)));
        let possible = Interval { min: wraps_at(range.min), max: wraps_at(range.max) };
        let is_certain = possible.min == possible.max;
        let wraps = if !self.rng.random_ratio(self.guesses.wrapping, 100) {
            possible.clamp(if self.guesses.keeps_wraps { &present } else { &BigInt::ZERO }).into()
        } else if let Ok(width @ ..=2) = u8::try_from(possible.width()) {
            // A lattice is a poor way to choose among so few.
            Form::from(possible.min + self.rng.random_range(0..=width))
        } else {
            self.made.system.variable(possible, present)
        };
        self.is_exact &= is_certain || !wraps.terms.is_empty();
        let (is_open, system) = (!wraps.terms.is_empty(), &mut self.made.system);
        let mut residue = form.clone() - wraps * &modulus;
        let allowed = Interval { max: &min + modulus - 1, min };
        if is_open {
            // Narrowing can bound a variable, but not a difference of two huge terms.
            let variable = system.variable(allowed, system.value(&residue));
            system.require(variable.clone() - residue, Interval::point(BigInt::ZERO));
            residue = variable;
        } else if !is_certain {
            system.require(residue.clone(), allowed);
        }
        self.made.residues.insert(key, residue.clone());
        residue
    }

    /// `form` divided by a positive number, and rounded down.
    pub fn quotient(&mut self, form: Form, divisor: BigInt) -> Form {
        if divisor.bits() == 1 {
            return form;
        }
        let key = (form, divisor);
        if let Some(quotient) = self.made.quotients.get(&key) {
            return quotient.clone();
        }
        let (form, divisor) = &key;
        let Interval { min, max } = self.made.system.range(form);
        let range = Interval { min: min.div_floor(divisor), max: max.div_floor(divisor) };
        let quotient =
            self.made.system.variable(range, self.made.system.value(form).div_floor(divisor));
        let remainder = form.clone() - quotient.clone() * divisor;
        self.made.system.rows.push((remainder, Interval { min: BigInt::ZERO, max: divisor - 1 }));
        self.made.quotients.insert(key, quotient.clone());
        quotient
    }

    /// The EVM's quotient and remainder, which round towards zero.
    pub fn divide(&mut self, dividend: Form, divisor: ExprId, is_signed: bool) -> (Form, Form) {
        let divisor = self.exact(divisor, is_signed);
        let divisor = self.fix(divisor);
        if divisor.is_zero() {
            return Default::default();
        }
        let mut sign = BigInt::from(1);
        if is_signed && self.made.system.range(&dividend).min.is_negative() {
            self.is_exact = false;
            if self.made.system.value(&dividend).is_negative() != self.rng.random_ratio(1, 3) {
                sign = -sign;
            }
            let magnitude = Interval { min: BigInt::ZERO, max: power_of_two(255) };
            self.made.system.rows.push((dividend.clone() * &sign, magnitude));
        }
        let quotient =
            self.quotient(dividend.clone() * &sign, divisor.abs()) * &(sign * divisor.signum());
        (quotient.clone(), dividend - quotient * &divisor)
    }

    pub fn product(&mut self, a: Form, b: Form) -> Form {
        let [a_room, b_room] = [&a, &b].map(|form| match self.made.fixed.contains_key(form) {
            true => BigInt::ZERO,
            false => self.made.system.range(form).width(),
        });
        let has_known = a_room.is_zero() || b_room.is_zero();
        if self.guesses.products == Products::Tangent && !has_known {
            return self.tangent(a, b);
        }
        // The factor with more room is likelier to make up for the other.
        let fixes_a =
            if has_known || self.rng.random() { a_room < b_room } else { self.rng.random() };
        let (fixed, other) = if fixes_a { (a, b) } else { (b, a) };
        other * &self.fix(fixed)
    }

    /// The tangent plane of a product at the present values. Far from a root it gets an error term,
    /// so that a step need not be a whole number. Close to one, the step must be so short that the
    /// product of both factors' steps hardly matters.
    fn tangent(&mut self, a: Form, b: Form) -> Form {
        let (a_value, b_value) = (self.made.system.value(&a), self.made.system.value(&b));
        let around =
            |value: &BigInt, radius: BigInt| Interval { min: value - &radius, max: value + radius };
        self.is_exact = false;
        let mut error = Form::default();
        if let Some(shortness) = self.guesses.short_step {
            for (factor, value) in [(&a, &a_value), (&b, &b_value)] {
                let radius = power_of_two(value.bits() as usize * shortness / 100 + 1);
                self.made.system.require(factor.clone(), around(value, radius));
            }
        } else {
            error = self
                .made
                .system
                .variable(around(&BigInt::ZERO, a_value.abs() + b_value.abs()), BigInt::ZERO);
        }
        (a - a_value.clone().into()) * &b_value + b * &a_value + error
    }

    /// Makes `form` keep one value, mostly its present one, and returns that.
    fn fix(&mut self, form: Form) -> BigInt {
        let Interval { min, max } = self.made.system.range(&form);
        if min == max {
            return min;
        }
        if let Some(value) = self.made.fixed.get(&form) {
            return value.clone();
        }
        let mut value = self.made.system.value(&form);
        if self.guesses.redraws_factors {
            let width = &max - &min;
            let scale = if self.rng.random() { 0 } else { self.rng.random_range(0..=width.bits()) };
            let offset = ((width + 1) * integer(U256::from_limbs(self.rng.random()), false))
                >> (256 + scale);
            value = if self.rng.random_ratio(1, 4) { max - offset } else { min + offset };
        }
        self.is_exact = false;
        self.made.fixed.insert(form.clone(), value.clone());
        self.made.system.require(form, Interval::point(value.clone()));
        value
    }
}
