//! Environment variables. What a test sets is part of the chain's state, not of the process.

use std::sync::Arc;

use alloy_primitives::Address;
use alloy_sol_types::{SolType, SolValue, sol_data};
use regex::regex;

use super::text::{FromText, for_each_text_type, title};
use super::{
    AbiValue, CheatContext, CheatResult, CheatcodeTable, Pure, Stateful, Volatile, overloads,
    require,
};
use crate::secrets;

pub(super) fn declare(table: &mut CheatcodeTable) {
    table.add(Stateful, "setEnv", |cx, (name, value): (String, String)| {
        require(!name.is_empty(), "environment variable key can't be empty")?;
        require(!name.contains('='), "environment variable key can't contain equal sign `=`")?;
        let has_zero = name.contains('\0') || value.contains('\0');
        require(!has_zero, "an environment variable can't contain NUL character `\\0`")?;
        let variables = &cx.cheats.state().variables;
        if variables.get(&name) != Some(&value) {
            cx.cheats.per_tx.growth += variables.len();
            Arc::make_mut(&mut cx.cheats.edit().variables).insert(name, value);
        }
        Ok(())
    });
    table.add_raw(Pure, "isContext(uint8)".into(), "bool", |_, arguments| {
        Ok((sol_data::Uint::<8>::abi_decode(arguments)? < 2).abi_encode().into())
    });

    table.add(Volatile, "envExists", |cx, (name,): (String,)| {
        let is_set = cx.cheats.state().variables.contains_key(&name);
        Ok(is_set || std::env::var(&name).is_ok())
    });
    table.add(Volatile, "resolveEnv", |cx, (text,): (String,)| {
        let (mut resolved, mut end) = (String::new(), 0);
        for found in regex!(r"\$\{\s*(.*?)\s*\}").captures_iter(&text) {
            resolved += &text[end..found.get_match().start()];
            resolved += &variable::<String>(cx, &found[1])?;
            end = found.get_match().end();
        }
        Ok(resolved + &text[end..])
    });
    for_each_text_type!(declare_readers(table));
    declare_readers::<String>(table);
}

fn declare_readers<T: FromText>(table: &mut CheatcodeTable) {
    overloads!(table, Volatile, &format!("env{}", title(T::NAME)), |cx| {
        (name: String) => single::<T>(cx, &name),
        (name: String, delimiter: String) => list::<T>(cx, &name, &delimiter),
    });
    overloads!(table, Volatile, "envOr", |cx| {
        (name: String, default: T) => single(cx, &name).or(Ok(default)),
        (name: String, delimiter: String, default: Vec<T>) =>
            list(cx, &name, &delimiter).or(Ok(default)),
    });
}

/// The text of a variable that is to be read as `T`. What the test has set itself is no secret.
fn variable<T: FromText>(cx: &CheatContext<'_>, name: &str) -> CheatResult<String> {
    if let Some(value) = cx.cheats.state().variables.get(name) {
        return Ok(value.clone());
    }
    let value = std::env::var(name);
    let value = value.map_err(|_| format!("environment variable {name:?} not found"))?;
    // An address is no secret, though without its `0x` it looks like an API token.
    if T::NAME != <Address as AbiValue>::NAME {
        secrets::register(name, &value);
    }
    Ok(value)
}

fn single<T: FromText>(cx: &CheatContext<'_>, name: &str) -> CheatResult<T> {
    T::parse(&variable::<T>(cx, name)?, &format!("${name}"))
}

fn list<T: FromText>(cx: &CheatContext<'_>, name: &str, delimiter: &str) -> CheatResult<Vec<T>> {
    let text = variable::<T>(cx, name)?;
    let items = text.split(delimiter).filter(|_| !text.is_empty());
    let items = Vec::from_iter(items.map(|item| item.trim().to_owned()));
    secrets::register_pieces(&text, &items);
    items.iter().map(|item| T::parse(item, &format!("${name}"))).collect()
}
