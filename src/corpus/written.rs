//! Reads a sequence that a person wrote: names in place of addresses, and arguments in place of
//! calldata. The steps may also be those of a JSON report.

use alloy_primitives::{Address, Bytes};
use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use regex::{Captures, regex};
use serde_json::{Map, Value};

use super::SkipReason;
use crate::config::{parse_address, parse_u64, parse_uint};
use crate::harness::encode_arguments;
use crate::sequence::{Call, Delay, Function, FunctionId, Resolver, Step};

/// The keys of a file. All but the first two are there so that a saved file can be edited.
const FILE_KEYS: [&str; 6] = ["steps", "harness", "version", "test", "fullRun", "deployed"];
const STEP_KEYS: [&str; 12] = [
    "contract",
    "function",
    "args",
    "sender",
    "value",
    "timeDelay",
    "blockDelay",
    "instance",
    "target",
    "gasPrice",
    "calldata",
    "namesake",
];

/// A hand-written file, not yet checked.
#[derive(Debug)]
pub struct WrittenSequence(Map<String, Value>);

/// The context of an error that another campaign of the project may not have.
#[derive(Debug, derive_more::Display)]
#[display("{_0} is not fuzzed here")]
struct NotFuzzed(String);

impl std::error::Error for NotFuzzed {}

/// Whether `key` is `known` in another letter case, or with underscores.
fn is_key(key: &str, known: &str) -> bool {
    key.replace('_', "").eq_ignore_ascii_case(known)
}

fn get<'a>(object: &'a Map<String, Value>, known: &str) -> Option<&'a Value> {
    object.iter().find(|(key, _)| is_key(key, known)).map(|(_, value)| value)
}

fn check_keys(object: &Map<String, Value>, known: &[&str]) -> Result<()> {
    let is_known = |key: &str| is_key(key, "comment") || known.iter().any(|it| is_key(key, it));
    let Some(key) = object.keys().find(|key| !is_known(key)) else { return Ok(()) };
    bail!("there is no key {key:?}{}", suggestion(key, known.iter().copied()))
}

fn suggestion<'a>(given: &str, known: impl Iterator<Item = &'a str>) -> String {
    let nearest = known.min_by_key(|it| strsim::levenshtein(it, given));
    nearest.map(|it| format!("; did you mean {it}?")).unwrap_or_default()
}

/// A step's keys, together with those of its `call` if it has one, as a saved step does.
fn flattened(step: &Value) -> Option<Map<String, Value>> {
    let entries = step.as_object()?.iter().flat_map(|entry @ (key, value)| match value {
        Value::Object(call) if is_key(key, "call") => call.iter().collect(),
        _ => vec![entry],
    });
    Some(entries.map(|(key, value)| (key.clone(), value.clone())).collect())
}

impl WrittenSequence {
    /// `None` unless `bytes` are JSON that is meant as such a file, and not a damaged saved one.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        // Numbers become strings, since JSON's have no hex and lose digits beyond 64 bits.
        let quoted = regex!(r#"(?s)"(?:\\.|[^"\\])*"|(-?\b[0-9][0-9A-Za-z_.+-]*)"#).replace_all(
            str::from_utf8(bytes).ok()?,
            |found: &Captures| match found.get(1) {
                Some(number) => format!("\"{}\"", number.as_str()),
                None => found[0].to_owned(),
            },
        );
        let (file, is_list) = match serde_json::from_str(&quoted).ok()? {
            Value::Object(file) => (file, false),
            steps => (Map::from_iter([("steps".to_owned(), steps)]), true),
        };
        let mut steps = get(&file, "steps")?.as_array()?.iter().filter_map(flattened);
        let is_plain =
            |it: Map<_, _>| get(&it, "function").is_some() && get(&it, "calldata").is_none();
        (!is_list && get(&file, "version").is_none() || steps.any(is_plain)).then_some(Self(file))
    }

    pub fn harness(&self) -> Option<&str> {
        get(&self.0, "harness")?.as_str()
    }

    pub fn resolve(&self, resolver: &Resolver) -> Result<Vec<Step>, SkipReason> {
        let steps = get(&self.0, "steps").and_then(Value::as_array).into_iter().flatten();
        let steps = (1..).zip(steps).map(|(number, step): (usize, _)| {
            let keys = flattened(step).context("give an object with a function or a delay");
            keys.and_then(|keys| WrittenStep { keys, resolver }.resolve())
                .context(format!("step {number}"))
        });
        check_keys(&self.0, &FILE_KEYS).and_then(|()| steps.collect()).map_err(|error| {
            let may_fit_elsewhere = self.harness().is_none() && error.is::<NotFuzzed>();
            SkipReason::Written { cause: format!("{error:#}"), may_fit_elsewhere }
        })
    }
}

struct WrittenStep<'a> {
    keys: Map<String, Value>,
    resolver: &'a Resolver<'a>,
}

impl WrittenStep<'_> {
    fn read<'a, T>(
        &'a self,
        key: &str,
        parse: impl FnOnce(&'a str) -> Result<T>,
    ) -> Result<Option<T>> {
        let parse = |value: &'a Value| parse(value.as_str().context("give a string or a number")?);
        get(&self.keys, key).map(parse).transpose().with_context(|| key.to_owned())
    }

    fn resolve(&self) -> Result<Step> {
        check_keys(&self.keys, &STEP_KEYS)?;
        let delay = Delay {
            seconds: self.read("timeDelay", parse_u64)?.unwrap_or_default(),
            blocks: self.read("blockDelay", parse_u64)?.unwrap_or_default(),
        };
        let Some(name) = self.read("function", |it| Ok(it.replace(char::is_whitespace, "")))?
        else {
            let is_wait = |key: &String| {
                ["timeDelay", "blockDelay", "comment"].iter().any(|it| is_key(key, it))
            };
            ensure!(self.keys.keys().all(is_wait), "name the function to call");
            return Ok(Step::NoCall(delay));
        };
        let (contract, name) = match name.split_once('.') {
            Some((contract, name)) => (Some(contract), name),
            None => (self.read("contract", |it| Ok(it.trim()))?, &*name),
        };
        let (target, id) = self.callee(contract, name)?;
        let (function, defaults) = (&self.resolver.catalog()[id], &self.resolver.calls);
        let value = self.read("value", parse_uint)?.unwrap_or_default();
        ensure!(
            value.is_zero() || function.is_payable(),
            "{} takes no value",
            function.full_name()
        );
        Ok(Step::Call(Call {
            target,
            function: id,
            sender: self.read("sender", parse_address)?.unwrap_or(defaults.sender),
            data: self.calldata(function).with_context(|| function.full_name())?,
            value,
            gas_price: self.read("gasPrice", parse_u64)?.unwrap_or(defaults.gas_price),
            delay,
            callbacks: Vec::new(),
        }))
    }

    fn calldata(&self, function: &Function) -> Result<Vec<u8>> {
        let selector = function.selector_bytes();
        if let Some(data) = self.read("calldata", |it| Ok(it.parse::<Bytes>()?))? {
            ensure!(get(&self.keys, "args").is_none(), "give args or calldata, not both");
            ensure!(data.starts_with(selector), "the calldata begins with another selector");
            return Ok(data.into());
        }
        let address_of = |name: &str| {
            let found = self.resolver.instances(name).first().copied();
            found.with_context(|| format!("the set-up does not deploy {name}"))
        };
        let arguments = get(&self.keys, "args").cloned().unwrap_or(Value::Array(Vec::new()));
        Ok([selector, &encode_arguments(&function.params, &arguments, &address_of)?].concat())
    }

    /// The account to call and its function. `contract` may be that of the function, or a proxy.
    fn callee(&self, contract: Option<&str>, name: &str) -> Result<(Address, FunctionId)> {
        let (resolver, catalog) = (self.resolver, self.resolver.catalog());
        let contracts = catalog.contracts().iter().map(String::as_str);
        if let Some(contract) = contract.filter(|it| !contracts.clone().contains(it)) {
            bail!("no compiled contract is named {contract}{}", suggestion(contract, contracts));
        }
        let has_name = |it: &Function| it.name == name || it.signature == name;
        let is_own = |it: &Function| contract.is_none_or(|contract| it.contract == contract);
        let (target, instances) = (
            self.read("target", parse_address)?,
            contract.map_or(&[][..], |it| resolver.instances(it)),
        );
        let fuzzed = resolver.calls.callables.iter().copied().filter(|&(address, id)| {
            has_name(&catalog[id])
                && (is_own(&catalog[id]) || instances.contains(&address))
                && target.is_none_or(|it| it == address)
        });
        let mut found = fuzzed.collect_vec();
        if found.is_empty() {
            let own = catalog.all().filter(|(_, it)| is_own(it)).collect_vec();
            let named = own.iter().filter(|(_, it)| has_name(it)).collect_vec();
            let Some((_, first)) = named.first() else {
                let advice = suggestion(name, own.iter().map(|(_, it)| &*it.signature));
                let owner =
                    contract.map_or("no contract has a".to_owned(), |it| format!("{it} has no"));
                bail!("{owner} function {name}{advice}");
            };
            // Any other address may be that of a contract which an earlier step creates.
            let created =
                target.filter(|&it| contract.is_some() && resolver.artifact_at(it).is_err());
            let created = created.ok_or_else(|| anyhow!(NotFuzzed(first.full_name())))?;
            found.extend(named.iter().unique_by(|it| &it.1.signature).map(|it| (created, it.0)));
        }
        self.only_one(found, contract.is_some())
    }

    /// Chooses among overloads by the number of arguments, and among accounts by `instance`.
    fn only_one(
        &self,
        mut found: Vec<(Address, FunctionId)>,
        names_contract: bool,
    ) -> Result<(Address, FunctionId)> {
        let catalog = self.resolver.catalog();
        let count = get(&self.keys, "args")
            .map_or(Some(0), |it| it.as_array().map(Vec::len).or(it.as_object().map(Map::len)));
        crate::compile::narrow(&mut found, |it| Some(catalog[it.1].inputs.len()) == count);
        let name = |it: &(Address, FunctionId)| match names_contract {
            true => catalog[it.1].signature.clone(),
            false => catalog[it.1].full_name(),
        };
        let names = found.iter().map(name).unique().collect_vec();
        ensure!(names.len() == 1, "the function may be {}; name one of them", names.join(" or "));
        let instance = self.read("instance", parse_u64)?.unwrap_or_default();
        let chosen = usize::try_from(instance).ok().and_then(|it| found.get(it)).copied();
        chosen.with_context(|| format!("instance: give a number below {}", found.len()))
    }
}
