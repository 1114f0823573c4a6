//! The commands beside `fuzz`.

mod corpus;
mod init;
mod mutate;
mod replay;
mod scaffold;
mod urls;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use alloy_primitives::{Address, U256, address, hex, keccak256};
use serde_json::{Value, json};

use crate::command::FinishedRun;
use crate::support::write;

const SENDER: Address = address!("0000000000000000000000000000000000010000");
const DEPLOYER: Address = address!("0000000000000000000000000000000000030000");

/// A call of `Safe`, written like `raise 7`, as its signature and calldata.
fn encode(call: &str) -> (String, String) {
    let (name, argument) = call.split_once(' ').map_or((call, None), |(name, it)| (name, Some(it)));
    let signature = format!("{name}({})", argument.map_or("", |_| "uint256"));
    let word = argument.map(|it| format!("{:064x}", it.parse::<U256>().unwrap()));
    let data = hex::encode_prefixed(&keccak256(&signature)[..4]) + &word.unwrap_or_default();
    (signature, data)
}

fn sequence(calls: &[&str], test: Option<&str>) -> Value {
    let steps = calls.iter().map(|call| encode(call)).map(|(function, calldata)| {
        json!({"call": {"contract": "Safe", "function": function, "target": DEPLOYER.create(0),
            "sender": SENDER, "calldata": calldata}})
    });
    json!({"version": 1, "test": test, "steps": Value::from_iter(steps)})
}

fn medusa_sequence(calls: &[&str]) -> Value {
    Value::from_iter(calls.iter().map(|call| {
        json!({"call": {"from": SENDER, "to": DEPLOYER.create(0), "data": encode(call).1},
            "blockNumberDelay": 0, "blockTimestampDelay": 0})
    }))
}

fn save(folder: &Path, name: &str, content: Value) {
    write(&folder.join(name), content.to_string());
}

/// Every file below `folder`, with its content.
fn files(folder: &Path) -> BTreeMap<PathBuf, String> {
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|it| it.unwrap().into_path());
    paths.filter_map(|path| Some((path.clone(), std::fs::read_to_string(path).ok()?))).collect()
}

#[track_caller]
fn expect(run: &FinishedRun, exit: i32, text: &str) {
    let printed = format!("{}{}", run.stdout, run.stderr);
    assert!(run.exit == exit && printed.contains(text), "exit {}:\n{printed}", run.exit);
}
