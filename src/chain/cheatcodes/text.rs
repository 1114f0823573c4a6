//! Values to text and back, and operations on strings.

use alloy_dyn_abi::{DynSolType, DynSolValue};
use alloy_primitives::{Address, B256, Bytes, I256, U256};
use alloy_sol_types::sol;

use super::table::{CheatResult, CheatcodeTable, Purity, Value};
use crate::secrets;

sol! {
    function toLowercase(string text) returns (string);
    function toUppercase(string text) returns (string);
    function trim(string text) returns (string);
    function replace(string text, string from, string to) returns (string);
    function split(string text, string delimiter) returns (string[]);
    function indexOf(string text, string part) returns (uint256);
    function contains(string text, string part) returns (bool);
}

/// A type that cheatcodes read from text.
pub(super) trait Parsed: Value + ToString {
    /// Its part in a cheatcode's name, such as `Uint` in `parseUint`.
    const TITLE: &str;

    fn parse(text: &str) -> CheatResult<Self> {
        let value = parse_as(&DynSolType::parse(Self::NAME)?, text)?;
        Ok(Self::abi_decode(&value.abi_encode())?)
    }
}

macro_rules! parsed {
    ($($type:ty => $title:literal),*) => {
        $(impl Parsed for $type { const TITLE: &str = $title; })*
    };
}
parsed!(bool => "Bool", U256 => "Uint", I256 => "Int", Address => "Address", B256 => "Bytes32");
parsed!(Bytes => "Bytes", String => "String");

/// Calls a generic function for each [`Parsed`] type but `String`.
macro_rules! for_each_parsed {
    ($function:ident($table:ident)) => {
        $function::<bool>($table);
        $function::<alloy_primitives::U256>($table);
        $function::<alloy_primitives::I256>($table);
        $function::<alloy_primitives::Address>($table);
        $function::<alloy_primitives::B256>($table);
        $function::<alloy_primitives::Bytes>($table);
    };
}
pub(super) use for_each_parsed;

pub(super) fn declare(table: &mut CheatcodeTable) {
    for_each_parsed!(declare_conversions(table));
    table.add(Purity::Pure, |_, call: toLowercaseCall| Ok(call.text.to_lowercase()));
    table.add(Purity::Pure, |_, call: toUppercaseCall| Ok(call.text.to_uppercase()));
    table.add(Purity::Pure, |_, call: trimCall| Ok(call.text.trim().to_owned()));
    table.add(Purity::Pure, |_, call: replaceCall| Ok(call.text.replace(&call.from, &call.to)));
    table.add(Purity::Pure, |_, call: splitCall| {
        let pieces = Vec::from_iter(call.text.split(&call.delimiter).map(String::from));
        secrets::register_pieces(&call.text, &pieces);
        Ok(pieces)
    });
    table.add(Purity::Pure, |_, call: indexOfCall| {
        Ok(call.text.find(&call.part).map_or(U256::MAX, U256::from))
    });
    table.add(Purity::Pure, |_, call: containsCall| Ok(call.text.contains(&call.part)));
}

fn declare_conversions<T: Parsed>(table: &mut CheatcodeTable) {
    table.overload(Purity::Pure, "toString", |_, (value,): (T,)| Ok(value.to_string()));
    table.overload(Purity::Pure, &format!("parse{}", T::TITLE), |_, (text,): (String,)| {
        T::parse(&text)
    });
}

/// The error leaves the text out, since it may come from the environment.
pub(super) fn parse_as(kind: &DynSolType, text: &str) -> CheatResult<DynSolValue> {
    let parsed = match kind {
        DynSolType::String => Some(DynSolValue::String(text.into())),
        DynSolType::Bool => match text.to_ascii_lowercase().as_str() {
            "true" | "1" => Some(true.into()),
            "false" | "0" => Some(false.into()),
            _ => None,
        },
        _ => kind.coerce_str(text).ok(),
    };
    parsed.ok_or_else(|| format!("the text is not a valid `{kind}`").into())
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
