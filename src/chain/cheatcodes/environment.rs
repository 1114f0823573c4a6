//! Environment variables. What a test sets is part of the chain's state, not of the process.

use std::sync::Arc;

use alloy_sol_types::sol;

use super::table::{Answer, Purity, Table, overloads, require};
use super::text::{Parsed, for_each_parsed};
use crate::chain::machine::Machine;

sol! {
    function setEnv(string name, string value);
    function envExists(string name) returns (bool);
    function isContext(uint8 context) returns (bool);
}

pub(super) fn declare(table: &mut Table) {
    table.add(Purity::Stateful, |cx, setEnvCall { name, value }| {
        let valid = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
        require(valid, "a variable needs a name without `=`, and cannot hold a zero byte")?;
        let variables = &cx.cheats.state().variables;
        if variables.get(&name) != Some(&value) {
            cx.cheats.passing.weight += variables.len();
            Arc::make_mut(&mut cx.cheats.edit().variables).insert(name, value);
        }
        Ok(())
    });
    // The first two contexts are forge-std's `TestGroup` and `Test`.
    table.add(Purity::Pure, |_, call: isContextCall| Ok(call.context < 2));

    table.add(Purity::Volatile, |cx, call: envExistsCall| Ok(variable(cx, &call.name).is_ok()));
    for_each_parsed!(declare_readers(table));
    declare_readers::<String>(table);
}

fn declare_readers<T: Parsed>(table: &mut Table) {
    overloads!(table, Purity::Volatile, &format!("env{}", T::TITLE), |cx| {
        (name: String) => T::parse(&variable(cx, &name)?),
        (name: String, delimiter: String) => list::<T>(cx, &name, &delimiter),
    });
    overloads!(table, Purity::Volatile, "envOr", |cx| {
        (name: String, default: T) => variable(cx, &name).and_then(|it| T::parse(&it)).or(Ok(default)),
        (name: String, delimiter: String, default: Vec<T>) =>
            list(cx, &name, &delimiter).or(Ok(default)),
    });
}

fn variable(machine: &Machine, name: &str) -> Answer<String> {
    let set = machine.cheats.state().variables.get(name).cloned();
    let value = set.or_else(|| std::env::var(name).ok());
    Ok(value.ok_or_else(|| format!("the environment variable {name:?} is not set"))?)
}

fn list<T: Parsed>(machine: &Machine, name: &str, delimiter: &str) -> Answer<Vec<T>> {
    let text = variable(machine, name)?;
    let items = text.split(delimiter).filter(|_| !text.is_empty());
    items.map(|item| T::parse(item.trim())).collect()
}
