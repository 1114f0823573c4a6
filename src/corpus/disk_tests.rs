use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use alloy_primitives::U256;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use super::file::MAX_FILE_BYTES;
use super::{CorpusDirectory, SequenceFile, SequenceKind, SkipReason};
use crate::compile::Artifact;
use crate::sequence::samples::{address, call, steps};
use crate::sequence::{Call, Catalog, Delay, Resolver, Step};

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/corpus");

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let param = |name, kind| json!({"name": name, "type": kind});
    let function =
        |name, inputs| json!({"type": "function", "name": name, "inputs": inputs, "outputs": []});
    let fields = [param("flag", "bool"), param("who", "address")];
    let mut mix =
        ["int16", "bytes2", "tuple[]", "bytes", "string", "uint8[2]"].map(|it| param("", it));
    mix[2]["components"] = json!(fields);
    let abi = json!([
        function("set", json!([param("", "uint256")])),
        function("mix", json!(mix)),
        function("hook", json!([param("", "function")])),
        {"type": "receive", "stateMutability": "payable"},
        {"type": "fallback", "stateMutability": "payable"},
    ]);
    let abi = serde_json::from_str(&abi.to_string()).unwrap();
    Catalog::new(&[Artifact { name: "Vault".to_owned(), abi, ..Artifact::default() }])
});

fn resolver() -> Resolver<'static> {
    Resolver::new(&CATALOG, &[(address(100), 0), (address(101), 0)])
}

fn sample(name: &str) -> Vec<Step> {
    SequenceFile::read(&Path::new(SAMPLES).join(name)).unwrap().resolve(&resolver()).unwrap()
}

fn after(seconds: u64, blocks: u64, text: &str) -> Call {
    Call { delay: Delay { seconds, blocks }, ..call(&CATALOG, text) }
}

fn mix() -> String {
    format!("mix(-3, 0xa1b2, [(true, {})], 0x, hi, [1, 2])", address(9))
}

/// The sample must never change: every release has to read what earlier ones wrote.
#[test]
fn version_1_of_the_format_loads() {
    let value = U256::from(10).pow(U256::from(18));
    let expected = [
        Step::Call(Call { value, gas_price: 7, ..after(60, 3, "set(42)") }),
        Step::NoCall(Delay { seconds: 86_400, blocks: 0 }),
        Step::Call(Call { target: address(101), data: vec![1], ..after(0, 0, "fallback()") }),
    ];
    assert_eq!(sample("failures/version-1.json"), expected);
}

#[test]
fn medusa_files_load_with_the_delays_that_medusa_applied() {
    let expected = [
        after(60, 60, "set(42)"),
        Call { value: U256::from(5), gas_price: 1, ..after(0, 0, "receive()") },
        Call { data: vec![1], ..after(1, 1, "fallback()") },
    ];
    assert_eq!(sample("call_sequences/current.json"), expected.map(Step::Call));
    assert_eq!(sample("call_sequences/mutable/old.json"), [Step::Call(after(1, 1, &mix()))]);
}

#[test]
fn echidna_files_load() {
    let expected = [
        Step::Call(after(0, 0, &mix())),
        Step::NoCall(Delay { seconds: 60, blocks: 3 }),
        Step::Call(Call { data: vec![0x86, 0x17, 0x31, 0xd5], ..after(0, 0, "fallback()") }),
        Step::Call(after(0, 0, "receive()")),
        Step::Call(after(0, 0, &format!("hook({}01020304)", address(9)))),
    ];
    assert_eq!(sample("coverage/current.txt"), expected);
    assert_eq!(sample("reproducers/old.txt"), [Step::Call(after(60, 3, "set(42)"))]);
}

#[test]
fn echidnas_addresses_are_hex_with_or_without_0x() {
    for name in ["coverage/current.txt", "reproducers/old.txt"] {
        let text = fs::read_to_string(Path::new(SAMPLES).join(name)).unwrap();
        let addresses = regex::regex!(r#"("_?(?:src|dst)":\s*")0x|(")0x([[:xdigit:]]{40}")"#);
        let bare = addresses.replace_all(&text, "$1$2$3");
        assert_ne!(bare, text);
        let file = SequenceFile::parse(bare.as_bytes()).unwrap();
        assert_eq!(file.resolve(&resolver()).unwrap(), sample(name));
    }
}

#[test]
fn echidnas_files_load_under_any_name_but_a_reports() {
    let directory = tempfile::tempdir().unwrap();
    let sequences = ["a.json", "b", "c.bak"];
    let others = [".gitkeep", "covered.1.txt", "lcov.info", "revert_report.json", "A.t.sol"];
    for folder in ["reproducers", "coverage"].map(|it| directory.path().join(it)) {
        fs::create_dir(&folder).unwrap();
        for name in sequences {
            fs::copy(Path::new(SAMPLES).join("reproducers/old.txt"), folder.join(name)).unwrap();
        }
        others.iter().for_each(|name| fs::write(folder.join(name), "no sequence").unwrap());
    }
    let loaded = CorpusDirectory::new(directory.path()).load(&resolver(), None);
    let names: Vec<_> = loaded.entries.iter().map(|it| it.path.file_name().unwrap()).collect();
    assert_eq!(names, [sequences, sequences].concat());
    assert_eq!(loaded.skipped, []);
}

#[test]
fn failures_load_first_and_other_harnesses_are_passed_over() {
    let store = CorpusDirectory::new(SAMPLES);
    let loaded = store.load(&resolver(), Some("Vault"));
    let names: Vec<_> = loaded.entries.iter().map(|it| it.path.file_name().unwrap()).collect();
    assert_eq!(names, ["version-1.json", "old.txt", "current.json", "old.json", "current.txt"]);
    for entry in &loaded.entries {
        assert_ne!(entry.imported, entry.path.parent().unwrap().ends_with("failures"));
    }
    let other = store.load(&resolver(), Some("Other"));
    assert_eq!((other.entries.len(), other.skipped.len()), (4, 0));
}

#[test]
fn a_file_is_read_again_only_for_a_harness_that_takes_it() {
    let directory = tempfile::tempdir().unwrap();
    let store = CorpusDirectory::new(directory.path());
    let mut saved = resolver().save(&[]);
    saved.harness = Some("Suite (invariant_a)".to_owned());
    let paths = [SequenceKind::Failure, SequenceKind::Sequence]
        .map(|kind| store.save(kind, &saved).unwrap());
    let counts = |harness| {
        let loaded = store.clone().load(&resolver(), Some(harness));
        (loaded.entries.len(), loaded.skipped.len())
    };
    assert_eq!(["Other", "Suite (invariant_a)"].map(counts), [(0, 0), (2, 0)]);
    let akin = ["Suite", "a b/A.sol:Suite (invariant_b)", "Suite.test_a(bool)", "Suite2"];
    assert_eq!(akin.map(counts), [(1, 0), (1, 0), (0, 0), (0, 0)]);
    paths.iter().for_each(|path| fs::write(path, "{").unwrap());
    assert_eq!(["Third", "Suite (invariant_a)"].map(counts), [(0, 0), (0, 2)]);
}

#[test]
fn concurrent_writers_leave_one_whole_file_per_sequence() {
    let directory = tempfile::tempdir().unwrap();
    let store = || CorpusDirectory::new(directory.path().join("new corpus"));
    let sequence = |number| steps(&CATALOG, &format!("set({number})"));
    let write = || {
        for number in 0..50 {
            let path =
                store().save(SequenceKind::Sequence, &resolver().save(&sequence(number))).unwrap();
            assert!(path.file_name().unwrap().len() <= 32);
            assert_eq!(store().load(&resolver(), None).skipped, []);
        }
    };
    std::thread::scope(|scope| drop([scope.spawn(write), scope.spawn(write)]));
    let entries = store().load(&resolver(), None).entries;
    assert!((0..50).all(|number| entries.iter().any(|entry| entry.steps == sequence(number))));
    assert_eq!(fs::read_dir(entries[0].path.parent().unwrap()).unwrap().count(), 50);
}

#[test]
fn saving_again_repairs_a_damaged_file() {
    let directory = tempfile::tempdir().unwrap();
    let (store, saved) = (CorpusDirectory::new(directory.path()), resolver().save(&[]));
    let path = store.save(SequenceKind::Failure, &saved).unwrap();
    fs::write(&path, "{").unwrap();
    assert_eq!(store.save(SequenceKind::Failure, &saved).unwrap(), path);
    assert_eq!(SequenceFile::read(&path).unwrap().saved(), Some(&saved));
    let error = CorpusDirectory::new(&path).save(SequenceKind::Failure, &saved).unwrap_err();
    assert!(error.to_string().starts_with("cannot write"), "{error}");
}

#[test]
fn unusable_files_are_counted_by_cause_and_left_alone() {
    let directory = tempfile::tempdir().unwrap();
    let folder = directory.path().join("sequences");
    fs::create_dir(&folder).unwrap();
    let good = fs::read_to_string(Path::new(SAMPLES).join("failures/version-1.json")).unwrap();
    let nested = r#"[{"tag": "AbiTuple", "contents": "#.repeat(100_000);
    let files = [
        ("windows.JSON", format!("\u{feff}{}", good.replace('\n', "\r\n"))),
        (".tmpA1b2C3", good[..90].to_owned()),
        ("cut.json", good[..90].to_owned()),
        ("deep.json", "[".repeat(100_000)),
        ("nested.json", format!(r#"[{{"call": {{"tag": "SolCall", "contents": ["f", {nested}"#)),
        ("later.json", r#"{"version": 99, "steps": 0}"#.to_owned()),
        ("renamed.json", good.replace("set(", "put(")),
    ];
    files.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
    fs::File::create(folder.join("huge.json")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();

    let loaded = CorpusDirectory::new(directory.path()).load(&resolver(), None);
    assert_eq!(loaded.entries.len(), 1);
    let expected = json!({
        "Vault has no function put(uint256)": 1,
        "format version 99 needs a newer medusa": 1,
        "larger than the limit of 32 MiB": 1,
        "not a valid sequence file": 3,
    });
    assert_eq!(json!(by_cause(&loaded.skipped)), expected);
    assert_eq!(fs::read_dir(folder).unwrap().count(), files.len() + 1);
}

#[test]
fn imports_name_an_address_without_a_contract() {
    let loaded = CorpusDirectory::new(SAMPLES).load(&Resolver::new(&CATALOG, &[]), Some("Other"));
    let cause = format!("the set-up deploys no contract at {}", address(100));
    assert_eq!(by_cause(&loaded.skipped), [(cause, 4)].into());
}

/// The JSON pointer of every node.
fn pointers(value: &Value, prefix: String) -> Vec<String> {
    let below = |key: &dyn std::fmt::Display, child| pointers(child, format!("{prefix}/{key}"));
    let mut all: Vec<_> = match value {
        Value::Array(items) => items.iter().enumerate().flat_map(|it| below(&it.0, it.1)).collect(),
        Value::Object(fields) => fields.iter().flat_map(|it| below(it.0, it.1)).collect(),
        _ => Vec::new(),
    };
    all.push(prefix);
    all
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    /// Replaces nodes of the samples with other nodes and with awkward values.
    #[test]
    fn damaged_files_give_an_error_or_calls_that_can_be_saved(
        name in prop::sample::select(&[
            "failures/version-1.json", "call_sequences/current.json",
            "call_sequences/mutable/old.json", "coverage/current.txt", "reproducers/old.txt",
        ]),
        edits in prop::collection::vec(any::<(Index, Index, bool)>(), 1..3),
    ) {
        let text = fs::read_to_string(Path::new(SAMPLES).join(name)).unwrap();
        let mut file: Value = serde_json::from_str(&text).unwrap();
        let long = format!("\"{}\"", "f".repeat(70));
        let awkward = json!([null, 0, -1, 33, u64::MAX, "", "é", "0x", "-0", "1e99", long, U256::MAX, [], {}]);
        for (place, source, copy) in edits {
            let all = pointers(&file, String::new());
            let new = match copy {
                true => file.pointer(source.get::<String>(&all)).unwrap(),
                false => source.get(awkward.as_array().unwrap()),
            };
            *file.pointer_mut(place.get::<String>(&all)).unwrap() = new.clone();
        }
        let resolver = resolver();
        let parsed = SequenceFile::parse(file.to_string().as_bytes());
        match parsed.and_then(|file| file.resolve(&resolver)) {
            Ok(steps) => prop_assert_eq!(resolver.resolve(&resolver.save(&steps)), Ok(steps)),
            Err(skip) => prop_assert!(!matches!(skip, SkipReason::Unreadable(_) | SkipReason::TooLarge)),
        }
    }
}

#[test]
fn a_written_number_keeps_every_digit_in_each_notation() {
    use alloy_primitives::U256;
    use rand::{RngExt, SeedableRng};

    let (mut rng, mut resolver) = (rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1), resolver());
    let set = CATALOG.all().find(|(_, it)| it.signature == "set(uint256)").unwrap().0;
    resolver.calls.callables = vec![(address(100), set)];
    for _ in 0..200 {
        let (digits, zeros) = (rng.random::<u128>(), rng.random_range(0..38u8));
        let number = U256::from(digits) * U256::from(10).pow(U256::from(zeros));
        for text in [format!("{number}"), format!("{number:#x}"), format!("{digits}e{zeros}")] {
            let file = format!(r#"[{{"function": "set", "args": [{text}]}}]"#);
            let file = super::SequenceFile::parse(file.as_bytes()).unwrap();
            let steps = file.resolve(&resolver).unwrap();
            assert_eq!(steps[0].call().unwrap().data[4..], number.to_be_bytes::<32>(), "{text}");
        }
    }
}

fn by_cause(skipped: &[super::SkippedFile]) -> std::collections::HashMap<String, usize> {
    itertools::Itertools::counts_by(skipped.iter(), |it| it.cause.cause())
}
