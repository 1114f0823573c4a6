//! A guard while it is drawn: its inputs, their witness values and its statements.

use std::ops::RangeInclusive;

use alloy_dyn_abi::DynSolValue;
use alloy_primitives::aliases::U512;
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;

use super::expression::Expression::{Decimal, Hex, Named, Unknown};
use super::expression::Operator::{Add, Rem};
use super::expression::{Arithmetic, Expression, Number, Type};
use super::expression::{bit_length, number, power_of_two, uint};

/// How many blind guesses a guard must withstand.
const GUESSES: usize = 400;

/// A function, and the witness's call to it.
#[derive(Default)]
pub struct Function {
    /// Each parameter's declaration, and the witness's argument.
    pub parameters: Vec<(String, DynSolValue)>,
    pub body: Vec<Statement>,
    pub wei: Number,
    /// The seconds that pass before the call.
    pub delay: u64,
}

pub enum Statement {
    Code(String),
    /// The function goes on only if this holds.
    Condition(String),
}

#[derive(Clone, Copy)]
pub enum Relation {
    Equal,
    AtLeast,
    AtMost,
}

/// How a fuzzer without a solver would fill an unknown.
#[derive(Clone, Copy)]
enum Guess {
    /// With random bits, small numbers and the contract's literals.
    Whole(Type),
    /// With random bits, since it is only a part of an argument.
    Field(Type),
}

pub struct Draft {
    pub rng: ChaCha8Rng,
    pub arithmetic: Arithmetic,
    /// The declarations of state variables.
    pub state: Vec<String>,
    /// The functions that the witness calls before the current one.
    pub earlier: Vec<Function>,
    pub current: Function,
    /// Whether some conditions are only text, so that guesses cannot be judged.
    pub has_loop: bool,
    witness: Vec<Number>,
    guesses: Vec<Guess>,
    comparisons: Vec<(Expression, Relation, Expression)>,
    names: usize,
}

impl Draft {
    pub fn new(rng: ChaCha8Rng) -> Self {
        Self {
            rng,
            arithmetic: Arithmetic { ty: uint(256), unchecked: false },
            state: Vec::new(),
            earlier: Vec::new(),
            current: Function::default(),
            has_loop: false,
            witness: Vec::new(),
            guesses: Vec::new(),
            comparisons: Vec::new(),
            names: 0,
        }
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.rng.random_bool(probability)
    }

    pub fn between(&mut self, range: RangeInclusive<usize>) -> usize {
        self.rng.random_range(range)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.rng).expect("there is a choice").clone()
    }

    /// A number below `2^bits`.
    pub fn random_bits(&mut self, bits: usize) -> Number {
        uint(bits).wrap(Number::from_raw(U512::from_limbs(self.rng.random())))
    }

    /// A positive number whose bit length is one of `lengths`.
    pub fn sized(&mut self, lengths: RangeInclusive<usize>) -> Number {
        let bits = self.between(lengths);
        self.random_bits(bits) | power_of_two(bits - 1)
    }

    /// A name that nothing else has.
    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    pub fn code(&mut self, text: String) {
        self.current.body.push(Statement::Code(text));
    }

    pub fn condition(&mut self, text: String) {
        self.current.body.push(Statement::Condition(text));
    }

    /// Adds a parameter that the witness gives `argument`.
    pub fn parameter(&mut self, location: &str, name: &str, argument: DynSolValue) {
        let ty = argument.sol_type_name().expect("the argument has a type");
        let words = [&*ty, location, name].into_iter().filter(|word| !word.is_empty());
        self.current.parameters.push((Vec::from_iter(words).join(" "), argument));
    }

    /// Ends the current function, and begins the one that the witness calls next.
    pub fn next_function(&mut self) {
        self.earlier.push(std::mem::take(&mut self.current));
    }

    /// `text`, which has type `ty`, in the type of the guard's expressions.
    pub fn widened(&self, text: &str, ty: Type) -> String {
        let wide = self.arithmetic.ty;
        if ty == wide { text.to_owned() } else { format!("{wide}({text})") }
    }

    /// An input of type `ty` that `text` reads, and that is `value` in the witness.
    pub fn unknown(&mut self, text: &str, ty: Type, value: Number) -> Expression {
        self.input(self.widened(text, ty), Guess::Whole(ty), value)
    }

    /// A part of an input, which `text` reads in the type of the guard's expressions.
    pub fn field(&mut self, text: &str, bits: usize, value: Number) -> Expression {
        self.input(text.to_owned(), Guess::Field(uint(bits)), value)
    }

    fn input(&mut self, text: String, guess: Guess, value: Number) -> Expression {
        self.witness.push(value);
        self.guesses.push(guess);
        Unknown(self.witness.len() - 1, text)
    }

    /// Gives an unknown another value, as a loop does to its variables.
    pub fn assign(&mut self, unknown: &Expression, value: Number) {
        let Unknown(index, _) = unknown else { panic!("{unknown} is no unknown") };
        self.witness[*index] = value;
    }

    /// An integer parameter that the witness gives `value`.
    pub fn argument(&mut self, ty: Type, value: Number) -> Expression {
        let name = self.name("x");
        self.parameter("", &name, ty.abi_value(value));
        self.unknown(&name, ty, value)
    }

    /// An argument of one of these bit lengths, in a type that holds it, and often in a range.
    pub fn quantity(&mut self, lengths: RangeInclusive<usize>) -> Option<Expression> {
        let wide = self.arithmetic.ty;
        let magnitude = self.sized(lengths);
        let value = if wide.signed && self.chance(0.5) { -magnitude } else { magnitude };
        let types = [8, 16, 24, 32, 48, 64, 96, 128, 256].map(|bits| Type { bits, ..wide });
        let narrowest = types.into_iter().find(|ty| ty.wrap(value) == value)?;
        let ty = if self.chance(0.6) { wide } else { narrowest };
        (narrowest.bits <= wide.bits).then_some(())?;
        let argument = self.argument(ty, value);
        match self.between(0..=9) {
            0..=4 => self.require_range(&argument)?,
            // As a handler bounds its arguments.
            5 if !wide.signed => {
                let (least, most) = self.range_around(value);
                let offset = argument.with(Rem, Decimal(most - least + Number::ONE));
                return Some(self.local(Decimal(least).with(Add, offset)));
            }
            _ => {}
        }
        Some(argument)
    }

    /// Puts an expression in a local variable, so that it can be used twice.
    pub fn local(&mut self, value: Expression) -> Expression {
        if matches!(value, Named(..) | Unknown(..)) {
            return value;
        }
        let name = self.name("v");
        self.code(format!("{} {name} = {value};", self.arithmetic.ty));
        Named(name, Box::new(value))
    }

    /// The value under the witness.
    pub fn value(&self, expression: &Expression) -> Option<Number> {
        expression.evaluate(self.arithmetic, &self.witness)
    }

    /// Round numbers on both sides of `value`, up to a few times as small and as large.
    pub fn range_around(&mut self, value: Number) -> (Number, Number) {
        let rounded = |it: Number| {
            let unit = number(10).pow(U512::from(it.to_string().len() - 1));
            (it / unit * unit, unit)
        };
        let fraction = value.abs() / number(self.pick(&[1, 2, 10, 1000]));
        let (least, _) = rounded(fraction.max(Number::ONE));
        let (most, unit) = rounded(value.abs() * number(self.pick(&[1, 2, 10])));
        if value.is_negative() { (-most - unit, -least) } else { (least, most + unit) }
    }

    pub fn require(
        &mut self,
        left: &Expression,
        relation: Relation,
        right: Expression,
    ) -> Option<()> {
        relation.holds(self.value(left)?, self.value(&right)?).then_some(())?;
        let symbol = match relation {
            Relation::Equal => "==",
            Relation::AtLeast => ">=",
            Relation::AtMost => "<=",
        };
        self.condition(format!("{} {symbol} {}", left.operand(), right.operand()));
        self.comparisons.push((left.clone(), relation, right));
        Some(())
    }

    pub fn require_range(&mut self, expression: &Expression) -> Option<()> {
        let (least, most) = self.range_around(self.value(expression)?);
        self.require(expression, Relation::AtLeast, Decimal(least))?;
        if self.value(&Decimal(most)).is_some() && self.chance(0.8) {
            self.require(expression, Relation::AtMost, Decimal(most))?;
        }
        Some(())
    }

    /// Requires the witness's value of `expression`, or at times a narrow window around it.
    pub fn require_value(&mut self, expression: Expression) -> Option<()> {
        let value = self.value(&expression)?;
        if bit_length(value) < 40 || self.chance(0.85) {
            return self.require(&expression, Relation::Equal, Decimal(value));
        }
        let (result, below, above) =
            (self.local(expression), self.sized(1..=10), self.sized(1..=10));
        self.require(&result, Relation::AtLeast, Decimal(value - below))?;
        self.require(&result, Relation::AtMost, Decimal(value + above))
    }

    /// Requires the witness's value of `expression`, written in hexadecimal.
    pub fn require_bits(&mut self, expression: Expression) -> Option<()> {
        self.require(&expression, Relation::Equal, Hex(self.value(&expression)?))
    }

    /// Whether one of a few hundred blind guesses passes the guard.
    pub fn yields_to_guessing(&mut self) -> bool {
        let sides = self.comparisons.iter().flat_map(|(left, _, right)| [left, right]);
        let mut literals = Vec::from_iter(sides.flat_map(Expression::literals));
        literals.extend([Number::ZERO, Number::ONE, Number::MINUS_ONE]);
        let guesses = self.guesses.clone();
        !self.has_loop
            && (0..GUESSES).any(|_| {
                let values = Vec::from_iter(guesses.iter().map(|it| self.guess(*it, &literals)));
                self.comparisons.iter().all(|(left, relation, right)| {
                    let value = |side: &Expression| side.evaluate(self.arithmetic, &values);
                    value(left).zip(value(right)).is_some_and(|(a, b)| relation.holds(a, b))
                })
            })
    }

    fn guess(&mut self, guess: Guess, literals: &[Number]) -> Number {
        match (guess, self.between(0..=3)) {
            (Guess::Whole(ty), 0) => ty.wrap(self.sized(1..=ty.bits)),
            (Guess::Whole(ty), 1) => ty.wrap(self.random_bits(1)),
            (Guess::Whole(ty), _) => ty.wrap(self.pick(literals)),
            (Guess::Field(ty), _) => ty.wrap(self.random_bits(ty.bits)),
        }
    }
}

impl Relation {
    fn holds(self, left: Number, right: Number) -> bool {
        match self {
            Self::Equal => left == right,
            Self::AtLeast => left >= right,
            Self::AtMost => left <= right,
        }
    }
}
