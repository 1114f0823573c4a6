//! The `assert*` overloads. They read the calldata in place, so a passing one allocates nothing.

use std::cmp::Ordering;

use alloy_dyn_abi::DynSolType;
use alloy_primitives::{Address, B256, Bytes, I256, U256, U512, hex};
use itertools::{Itertools, iproduct};

use super::text::with_decimals;
use super::verdicts::ASSERTION_FAILED;
use super::{CheatResult, CheatcodeTable, Encoded, Pure};
use crate::chain::margin::{Direction, Margin};

static SCALARS: [DynSolType; 7] = [
    DynSolType::Uint(256),
    DynSolType::Int(256),
    DynSolType::Bool,
    DynSolType::Address,
    DynSolType::FixedBytes(32),
    DynSolType::String,
    DynSolType::Bytes,
];

#[derive(Clone, Copy)]
enum Condition {
    Is(bool),
    /// Which orders of the operands pass, and the operator that holds when the assertion fails.
    Compares(fn(Ordering) -> bool, &'static str),
    ApproxAbs,
    ApproxRel,
}

/// One overload. Its parameters are the operands, a limit, decimals and a message, where present.
#[derive(Clone, Copy)]
struct Assertion {
    condition: Condition,
    scalar: &'static DynSolType,
    arrays: bool,
    /// The position of the number of decimals.
    decimals: Option<usize>,
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    let plain = |condition, scalar| Assertion { condition, scalar, arrays: false, decimals: None };
    add(table, "assertTrue", &["bool"], plain(Condition::Is(true), &DynSolType::Bool));
    add(table, "assertFalse", &["bool"], plain(Condition::Is(false), &DynSolType::Bool));
    let conditions = [
        ("assertEq", Condition::Compares(Ordering::is_eq, "!=")),
        ("assertNotEq", Condition::Compares(Ordering::is_ne, "==")),
        ("assertLt", Condition::Compares(Ordering::is_lt, ">=")),
        ("assertLe", Condition::Compares(Ordering::is_le, ">")),
        ("assertGt", Condition::Compares(Ordering::is_gt, "<=")),
        ("assertGe", Condition::Compares(Ordering::is_ge, "<")),
        ("assertApproxEqAbs", Condition::ApproxAbs),
        ("assertApproxEqRel", Condition::ApproxRel),
    ];
    for (&(name, condition), scalar) in iproduct!(&conditions, &SCALARS[..2]) {
        let operand = scalar.sol_type_name();
        let mut parameters = vec![&*operand; 2];
        parameters.extend((!matches!(condition, Condition::Compares(..))).then_some("uint256"));
        add(table, name, &parameters, plain(condition, scalar));
        let assertion = Assertion { decimals: Some(parameters.len()), ..plain(condition, scalar) };
        parameters.push("uint256");
        add(table, &format!("{name}Decimal"), &parameters, assertion);
    }
    for (&(name, condition), scalar) in iproduct!(&conditions[..2], &SCALARS) {
        if !SCALARS[..2].contains(scalar) {
            add(table, name, &[&*scalar.sol_type_name(); 2], plain(condition, scalar));
        }
        let assertion = Assertion { arrays: true, ..plain(condition, scalar) };
        add(table, name, &[&*format!("{scalar}[]"); 2], assertion);
    }
}

/// Adds an overload, without and with a message.
fn add(table: &mut CheatcodeTable, name: &str, parameters: &[&str], assertion: Assertion) {
    for (suffix, message) in [("", None), (",string", Some(parameters.len()))] {
        let signature = format!("{name}({}{suffix})", parameters.join(","));
        // `fail_assertion` marks the open calls as uncacheable, so the assertion can be `Pure`.
        table.add_raw(Pure, signature, "()", move |cx, arguments| {
            let arguments = Encoded(arguments);
            if !well_formed(assertion.holds(arguments))? {
                cx.tx.assertion_margin = assertion.margin(arguments);
                cx.fail_assertion(well_formed(assertion.explain(arguments, message))?)?;
            }
            Ok(Bytes::new())
        });
    }
}

fn well_formed<T>(decoded: Option<T>) -> CheatResult<T> {
    decoded.ok_or_else(|| "the assertion's arguments are malformed".into())
}

/// forge writes a point even for zero decimals.
fn show_number(word: U256, signed: bool, decimals: Option<U256>) -> String {
    with_decimals(word, signed, decimals) + if decimals == Some(U256::ZERO) { ".0" } else { "" }
}

impl Assertion {
    fn compare(self, left: (Encoded<'_>, usize), right: (Encoded<'_>, usize)) -> Option<Ordering> {
        if matches!(self.scalar, DynSolType::String | DynSolType::Bytes) {
            return Some(left.0.bytes(left.1)?.cmp(right.0.bytes(right.1)?));
        }
        Some(self.rank(left.0.word(left.1)?).cmp(&self.rank(right.0.word(right.1)?)))
    }

    /// Maps words to unsigned numbers with the same order and distances.
    fn rank(self, word: U256) -> U256 {
        if let DynSolType::Int(_) = self.scalar { word ^ I256::MIN.into_raw() } else { word }
    }

    fn show(self, values: Encoded<'_>, index: usize, decimals: Option<U256>) -> Option<String> {
        let word = values.word(index)?;
        Some(match self.scalar {
            DynSolType::Uint(_) => show_number(word, false, decimals),
            DynSolType::Int(_) => show_number(word, true, decimals),
            DynSolType::Bool => (!word.is_zero()).to_string(),
            DynSolType::Address => Address::from_word(word.into()).to_string(),
            DynSolType::FixedBytes(_) => B256::from(word).to_string(),
            DynSolType::String => String::from_utf8_lossy(values.bytes(index)?).into_owned(),
            _ => hex::encode_prefixed(values.bytes(index)?),
        })
    }

    fn holds(self, arguments: Encoded<'_>) -> Option<bool> {
        Some(match self.condition {
            Condition::Is(wanted) => arguments.word(0)?.is_zero() != wanted,
            Condition::Compares(accepts, _) => accepts(self.order(arguments)?),
            Condition::ApproxAbs | Condition::ApproxRel => {
                let limit = arguments.word(2)?;
                self.delta(arguments)?.is_some_and(|delta| delta <= limit)
            }
        })
    }

    fn order(self, arguments: Encoded<'_>) -> Option<Ordering> {
        if !self.arrays {
            return self.compare((arguments, 0), (arguments, 1));
        }
        let (left, right) = (arguments.sequence(0)?, arguments.sequence(1)?);
        let mut order = left.0.cmp(&right.0);
        for index in 0..left.0.min(right.0) {
            order = order.then(self.compare((left.1, index), (right.1, index))?);
        }
        Some(order)
    }

    /// The distance between the operands, absolute or relative to the right one, where 1e18 is
    /// 100%. The inner `None` is a relative distance that is infinite or too large for a word.
    fn delta(self, arguments: Encoded<'_>) -> Option<Option<U256>> {
        let right = self.rank(arguments.word(1)?);
        let distance = self.rank(arguments.word(0)?).abs_diff(right);
        if matches!(self.condition, Condition::ApproxAbs) || distance.is_zero() {
            return Some(Some(distance));
        }
        let scaled = U512::from(distance) * U512::from(10_u64.pow(18));
        let share = scaled.checked_div(U512::from(right.abs_diff(self.rank(U256::ZERO))));
        Some(share.and_then(|share| U256::checked_from_limbs_slice(share.as_limbs())))
    }

    /// By how much a failed assertion on two numbers missed.
    fn margin(self, arguments: Encoded<'_>) -> Option<Margin> {
        if self.arrays || !SCALARS[..2].contains(self.scalar) {
            return None;
        }
        let operands = [arguments.word(0)?, arguments.word(1)?];
        let distance = self.rank(operands[0]).abs_diff(self.rank(operands[1]));
        let (gap, direction) = match self.condition {
            Condition::Compares(accepts, _) => {
                let gap = distance.saturating_add(U256::from(!accepts(Ordering::Equal)));
                match (accepts(Ordering::Less), accepts(Ordering::Greater)) {
                    (false, true) => (gap, Direction::Short),
                    (true, false) => (gap, Direction::Over),
                    (false, false) => (gap, Direction::Off),
                    (true, true) => return None,
                }
            }
            _ => (distance, Direction::Off),
        };
        Margin::new(gap, direction, operands)
    }

    /// The message in forge's form, which users' tools may look for.
    fn explain(self, arguments: Encoded<'_>, message: Option<usize>) -> Option<String> {
        let message = match message {
            Some(index) => String::from_utf8_lossy(arguments.bytes(index)?),
            None => ASSERTION_FAILED.into(),
        };
        let decimals = self.decimals.and_then(|index| arguments.word(index));
        let operand = |index| {
            if !self.arrays {
                return self.show(arguments, index, decimals);
            }
            let (length, items) = arguments.sequence(index)?;
            let items = (0..length).map(|index| self.show(items, index, None));
            Some(format!("[{}]", items.collect::<Option<Vec<_>>>()?.iter().format(", ")))
        };
        let show_delta = |delta| match self.condition {
            Condition::ApproxRel => with_decimals(delta, false, Some(U256::from(16))) + "%",
            _ => show_number(delta, false, decimals),
        };
        Some(match self.condition {
            Condition::Is(_) => message.into_owned(),
            Condition::Compares(_, operator) => {
                format!("{message}: {} {operator} {}", operand(0)?, operand(1)?)
            }
            Condition::ApproxRel
                if self.delta(arguments)?.is_none() && !arguments.word(1)?.is_zero() =>
            {
                format!("{message}: overflow in delta calculation")
            }
            Condition::ApproxAbs | Condition::ApproxRel => format!(
                "{message}: {} !~= {} (max delta: {}, real delta: {})",
                operand(0)?,
                operand(1)?,
                show_delta(arguments.word(2)?),
                self.delta(arguments)?.map_or("undefined".into(), show_delta),
            ),
        })
    }
}
