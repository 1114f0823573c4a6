//! Environment variables. What a test sets is part of the chain's state, not of the process.

use std::sync::Arc;

use alloy_primitives::Address;
use alloy_sol_types::sol;

use super::context::CheatContext;
use super::table::{CheatResult, CheatcodeTable, Purity, Value, overloads, require};
use super::text::{Parsed, for_each_parsed};
use crate::secrets;

sol! {
    function setEnv(string name, string value);
    function envExists(string name) returns (bool);
    function isContext(uint8 context) returns (bool);
}

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Purity::Stateful, |cx, setEnvCall { name, value }| {
        let valid = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
        require(valid, "a variable needs a name without `=`, and cannot hold a zero byte")?;
        let variables = &cx.cheats.state().variables;
        if variables.get(&name) != Some(&value) {
            cx.cheats.per_tx.weight += variables.len();
            Arc::make_mut(&mut cx.cheats.edit().variables).insert(name, value);
        }
        Ok(())
    });
    // The first two contexts are forge-std's `TestGroup` and `Test`.
    table.add(Purity::Pure, |_, call: isContextCall| Ok(call.context < 2));

    table.add(Purity::Volatile, |cx, call: envExistsCall| {
        let is_set = cx.cheats.state().variables.contains_key(&call.name);
        Ok(is_set || std::env::var(&call.name).is_ok())
    });
    for_each_parsed!(declare_readers(table));
    declare_readers::<String>(table);
}

fn declare_readers<T: Parsed>(table: &mut CheatcodeTable) {
    overloads!(table, Purity::Volatile, &format!("env{}", T::TITLE), |cx| {
        (name: String) => T::parse(&variable::<T>(cx, &name)?),
        (name: String, delimiter: String) => list::<T>(cx, &name, &delimiter),
    });
    overloads!(table, Purity::Volatile, "envOr", |cx| {
        (name: String, default: T) => variable::<T>(cx, &name).and_then(|it| T::parse(&it)).or(Ok(default)),
        (name: String, delimiter: String, default: Vec<T>) =>
            list(cx, &name, &delimiter).or(Ok(default)),
    });
}

/// The text of a variable that is to be read as `T`. What the test has set itself is no secret.
fn variable<T: Parsed>(cx: &CheatContext<'_>, name: &str) -> CheatResult<String> {
    if let Some(value) = cx.cheats.state().variables.get(name) {
        return Ok(value.clone());
    }
    let value = std::env::var(name);
    let value = value.map_err(|_| format!("the environment variable {name:?} is not set"))?;
    // Without its `0x`, an address looks like a token.
    if T::NAME != <Address as Value>::NAME {
        secrets::register(name, &value);
    }
    Ok(value)
}

fn list<T: Parsed>(cx: &CheatContext<'_>, name: &str, delimiter: &str) -> CheatResult<Vec<T>> {
    let text = variable::<T>(cx, name)?;
    let items = text.split(delimiter).filter(|_| !text.is_empty());
    let items = Vec::from_iter(items.map(|item| item.trim().to_owned()));
    secrets::register_pieces(&text, &items);
    items.iter().map(|item| T::parse(item)).collect()
}
