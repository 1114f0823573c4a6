//! Values to text and back, and operations on strings.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{U256, hex};

use super::{AbiValue, CheatResult, CheatcodeTable, Pure};
use crate::secrets;

/// A type that cheatcodes read from text.
pub(super) trait FromText: AbiValue + ToString {
    /// An error calls the text `subject`.
    fn parse(text: &str, subject: &str) -> CheatResult<Self> {
        let value = parse_subject(&DynSolType::parse(Self::NAME)?, text, subject)?;
        Ok(Self::abi_decode(&value.abi_encode())?)
    }
}

impl<T: AbiValue + ToString> FromText for T {}

/// The types that cheatcodes read from text, and arrays of them, each with its name.
pub(super) fn text_types() -> impl Iterator<Item = (&'static str, DynSolType)> {
    let names = "bool bool[] uint256 uint256[] int256 int256[] address address[] \
        bytes32 bytes32[] bytes bytes[] string string[]";
    names.split(' ').map(|name| (name, name.parse().expect("a valid type")))
}

/// The part that a type or its array has in a cheatcode's name, such as `Uint` in `parseUint`.
pub(super) fn title(kind: &str) -> String {
    let name = kind.trim_end_matches("[]").trim_end_matches("256");
    name[..1].to_uppercase() + &name[1..]
}

/// Calls a generic function for each type that cheatcodes read from text, but `String`.
macro_rules! for_each_text_type {
    ($function:ident($table:ident)) => {
        $function::<bool>($table);
        $function::<alloy_primitives::U256>($table);
        $function::<alloy_primitives::I256>($table);
        $function::<alloy_primitives::Address>($table);
        $function::<alloy_primitives::B256>($table);
        $function::<alloy_primitives::Bytes>($table);
    };
}
pub(super) use for_each_text_type;

pub(super) fn declare(table: &mut CheatcodeTable) {
    for_each_text_type!(declare_conversions(table));
    table.add(Pure, "toLowercase", |_, (text,): (String,)| Ok(text.to_lowercase()));
    table.add(Pure, "toUppercase", |_, (text,): (String,)| Ok(text.to_uppercase()));
    table.add(Pure, "trim", |_, (text,): (String,)| Ok(text.trim().to_owned()));
    table.add(Pure, "replace", |_, (text, from, to): (String, String, String)| {
        Ok(text.replace(&from, &to))
    });
    table.add(Pure, "split", |_, (text, delimiter): (String, String)| {
        let pieces = Vec::from_iter(text.split(&delimiter).map(String::from));
        secrets::register_pieces(&text, &pieces);
        Ok(pieces)
    });
    table.add(Pure, "indexOf", |_, (text, part): (String, String)| {
        Ok(text.find(&part).map_or(U256::MAX, U256::from))
    });
    table.add(Pure, "contains", |_, (text, part): (String, String)| Ok(text.contains(&part)));
}

fn declare_conversions<T: FromText>(table: &mut CheatcodeTable) {
    table.add(Pure, "toString", |_, (value,): (T,)| Ok(value.to_string()));
    table.add(Pure, &format!("parse{}", title(T::NAME)), |_, (text,): (String,)| {
        T::parse(&text, "the text")
    });
}

pub(super) fn parse_as(kind: &DynSolType, text: &str) -> CheatResult<DynSolValue> {
    parse_subject(kind, text, "the text")
}

/// The error says `subject` in place of the text, which may be a secret.
fn parse_subject(kind: &DynSolType, text: &str, subject: &str) -> CheatResult<DynSolValue> {
    let parsed = match kind {
        DynSolType::String => Some(DynSolValue::String(text.into())),
        DynSolType::Bool => match text.to_ascii_lowercase().as_str() {
            "true" | "1" => Some(true.into()),
            "false" | "0" => Some(false.into()),
            _ => None,
        },
        _ => kind.coerce_str(text).ok(),
    };
    parsed.ok_or_else(|| {
        let takes_hex = !matches!(kind, DynSolType::Bool | DynSolType::Address);
        let cause = match takes_hex && !text.is_empty() && hex::check_raw(text) {
            true => r#": missing hex prefix ("0x") for hex string"#,
            false => "",
        };
        format!("failed parsing {subject} as type `{kind}`{cause}").into()
    })
}

/// An integer with a point before its last `decimals` digits.
pub(super) fn with_decimals(word: U256, signed: bool, decimals: Option<U256>) -> String {
    let (sign, size) =
        if signed && word.bit(255) { ("-", word.wrapping_neg()) } else { ("", word) };
    // No word has more digits than this, so more decimals can only be a mistake.
    let Some(decimals @ 1..=77) = decimals.map(|it| it.saturating_to::<usize>()) else {
        return format!("{sign}{size}");
    };
    let digits = format!("{:0>1$}", size.to_string(), decimals + 1);
    let (whole, fraction) = digits.split_at(digits.len() - decimals);
    format!("{sign}{whole}.{fraction}")
}
