//! The keys of `[invariant]` and `[fuzz]` that shape the search, those of Foundry 1.8 included.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::tree::Tree;
use super::{Settings, parse_bool, parse_u64, set, values};

/// The keys that medusa honours and that forge prints only from 1.8 on, or that are medusa's own.
const NEWER_KEYS: [&str; 6] = [
    "invariant.attacker",
    "invariant.profit",
    "invariant.payable_value_weight",
    "invariant.depth_mode",
    "invariant.min_depth",
    "fuzz.payable_value_weight",
];

/// The keys that only tune forge's own search, with forge's defaults.
fn tuning_keys() -> impl Iterator<Item = (String, Value)> {
    let mutations = ["splice", "repeat", "interleave", "prefix", "suffix", "abi", "cmp"];
    let mut common =
        Vec::from_iter(mutations.map(|it| (format!("mutation_weight_{it}"), json!(1))));
    common.extend(
        [
            ("include_storage", json!(true)),
            ("include_push_bytes", json!(true)),
            ("corpus_gzip", json!(true)),
            ("corpus_min_mutations", json!(5)),
            ("corpus_min_size", json!(0)),
            ("corpus_random_sequence_weight", json!(10)),
            ("evm_edge_coverage_collision_free", json!(true)),
            ("evm_edge_coverage_include_call_depth", json!(false)),
            ("sancov_edges", json!(false)),
            ("sancov_trace_cmp", json!(false)),
            ("frontier_dir", Value::Null),
            ("frontier_limit", json!(256)),
        ]
        .map(|(key, default)| (key.to_owned(), default)),
    );
    let common = itertools::iproduct!(["invariant", "fuzz"], common)
        .map(|(section, (key, default))| (format!("{section}.{key}"), default));
    common.chain([("invariant.workers".to_owned(), json!("auto"))])
}

/// Adds the keys that an older forge dropped from `config`, with the value that the last of
/// `profiles` to set them gives. A key that none sets is added as null, for inline config to set.
pub(super) fn restore_newer_keys(config: &mut Value, profiles: &[&Value]) {
    for key in NEWER_KEYS.map(str::to_owned).into_iter().chain(tuning_keys().map(|it| it.0)) {
        let value = profiles.iter().rev().find_map(|profile| Tree(profile).find(&key));
        if let Some((section, name)) = key.split_once('.')
            && let Some(Value::Object(keys)) = config.get_mut(section)
        {
            keys.entry(name).or_insert_with(|| value.cloned().unwrap_or_default());
        }
    }
}

/// Applies the keys in `changed`. `config` is the whole config, including those changes.
pub(super) fn apply(
    changed: Tree,
    config: Tree,
    Settings { calls, tests, .. }: &mut Settings,
    ignored: &mut Vec<String>,
) -> Result<()> {
    set(&mut calls.attacker, changed.parse("invariant.attacker", parse_bool)?);
    set(&mut tests.profit, changed.get("invariant.profit")?);
    set(&mut calls.call_override, changed.parse("invariant.call_override", parse_bool)?);
    let percent = |text: &str| Ok(parse_u64(text)?.min(100) as u8);
    set(&mut tests.stateless.value_percent, changed.parse("fuzz.payable_value_weight", percent)?);
    if let Some(percent) = changed.parse("invariant.payable_value_weight", percent)? {
        calls.send_value(percent);
    }
    if ["invariant.depth_mode", "invariant.min_depth"].iter().any(|it| changed.find(it).is_some()) {
        let least = values::size(config.parse("invariant.min_depth", parse_u64)?.unwrap_or(1));
        let is_random = config.parse("invariant.depth_mode", is_random_depth)?.unwrap_or(false);
        calls.shortest_full_run = is_random.then_some(least);
    }
    let differs = |key: &str, default: &Value| changed.find(key).is_some_and(|it| it != default);
    ignored.extend(tuning_keys().filter(|(key, default)| differs(key, default)).map(|it| it.0));
    Ok(())
}

fn is_random_depth(mode: &str) -> Result<bool> {
    match mode {
        "fixed" => Ok(false),
        "random" | "uniform" => Ok(true),
        _ => bail!("{mode:?} is no mode; choose `fixed` or `random`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::foundry::{FoundrySource, from_config};
    use crate::config::tests::flags;

    /// The settings and the ignored keys of a project with `text`, of which forge prints `invariant`.
    fn load(invariant: Value, text: &str) -> Result<(Settings, Vec<String>)> {
        let (config, mut ignored) = (json!({"invariant": invariant, "fuzz": {}}), Vec::new());
        let source = FoundrySource::new(config, text, &flags(""), &mut ignored)?;
        Ok((from_config(source, &std::env::temp_dir(), &mut ignored)?, ignored))
    }

    #[test]
    fn ether_is_sent_if_forge_prints_the_weight_or_the_project_sets_it() {
        let (newer, older) = (json!({"payable_value_weight": 15}), json!({}));
        let both = "[invariant]\npayable_value_weight = 3\n\
            [profile.default.invariant]\npayable_value_weight = 250";
        for (printed, text, percent) in [
            (&newer, "", 15),
            (&newer, both, 15),
            (&older, "", 0),
            (&older, both, 100),
            (&older, "[profile.other.invariant]\npayable_value_weight = 9", 0),
        ] {
            let (Settings { calls, .. }, ignored) = load(printed.clone(), text).unwrap();
            assert_eq!((calls.value_percent, calls.max_value.is_zero()), (percent, percent == 0));
            assert_eq!(ignored, [""; 0]);
        }
        let line = ["default.invariant.payable_value_weight = 0"];
        assert!(load(newer, "").unwrap().0.with_inline(&line).unwrap().calls.max_value.is_zero());
    }

    #[test]
    fn min_depth_counts_only_for_random_depths() {
        let lengths = |keys| load(keys, "").map(|it| it.0.calls.full_run_lengths());
        for (mode, least, expected) in [
            ("fixed", 3, 9..=9),
            ("random", 3, 3..=9),
            ("random", 0, 1..=9),
            ("uniform", 50, 9..=9),
        ] {
            let keys = json!({"depth": 9, "depth_mode": mode, "min_depth": least});
            assert_eq!(lengths(keys).unwrap(), expected);
        }
        let error = format!("{:#}", lengths(json!({"depth_mode": "rnd"})).unwrap_err());
        assert!(error.contains("invariant.depth_mode: \"rnd\" is no mode"), "{error}");
    }

    #[test]
    fn tuning_keys_are_named_only_if_they_differ_from_the_default() {
        let printed = json!({"workers": "auto", "mutation_weight_abi": 4, "frontier_dir": null});
        let (_, ignored) =
            load(printed, "[fuzz]\nfrontier_limit = 256\nmutation_weight_cmp = 7").unwrap();
        assert_eq!(ignored, ["invariant.mutation_weight_abi", "fuzz.mutation_weight_cmp"]);
    }
}
