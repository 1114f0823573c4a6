//! The files that are written from the keys' declarations. `MEDUSA_BLESS=1` rewrites those committed.

use std::path::Path;

use super::*;
use crate::config::medusa::file::MedusaFile;
use crate::config::medusa::render::commented;

const EXAMPLE_HEADER: &str = "# yaml-language-server: $schema=medusa.schema.json\n\
    # Every key of medusa.yaml and medusa.json, at its default. Copy only those that you change.\n";

fn assert_current(name: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    if std::env::var_os("MEDUSA_BLESS").is_some() {
        std::fs::write(&path, expected).unwrap();
    }
    let committed = std::fs::read_to_string(path).unwrap();
    assert!(committed.lines().eq(expected.lines()), "{name} is stale; test with MEDUSA_BLESS=1");
}

#[test]
fn the_schema_is_current() {
    assert_current("medusa.schema.json", &format!("{:#}\n", json_schema()));
}

#[test]
fn the_example_holds_every_key_at_its_default() {
    let defaults = serde_json::to_value(MedusaFile::default()).unwrap();
    let example = EXAMPLE_HEADER.to_owned() + &commented(&defaults, &json_schema(), &|_, _| true);
    assert_current("medusa.example.yaml", &example);
    let without_config = TempProject::new(&[]).load("").unwrap();
    assert_eq!(essence(settings(&example, "").unwrap()), essence(without_config));
}

fn converted(text: &str, arguments: &str) -> (Settings, String, Settings) {
    let before = settings(text, arguments).unwrap();
    let yaml = render_yaml(&before, &before.root).unwrap();
    let after = settings(&yaml, "").unwrap();
    (before, yaml, after)
}

#[test]
fn a_medusa_config_survives_conversion() {
    let text = r##"
compilation: {platform: solc, platformConfig: {target: "a b/#1.sol", solcVersion: 0.8.28}}
logging: {level: debug, logDirectory: logs, noColor: true}
fuzzing:
  targetContracts: [A, "true"]
  targetContractsBalances: [1e30, 0]
  predeployedContracts: {A: 0x1234, Lib: 0x1000}
  constructorArgs: {A: {text: "x: 1\n\n# y", n: 0x00ff, list: [{on: true}]}}
  senderAddresses: [0x50000]
  functionWeights: {"A.f(bool,bool)": 0.5}
  coverageExclusions: ["**/lib/**"]
  corpusDirectory: corpus
  timeout: 7
  pruneFrequency: 0
  testing:
    testAllContracts: true
    assertionTesting: {panicCodeConfig: {failOnAssertion: false, failOnPopEmptyArray: true}}
  chainConfig: {codeSizeCheckDisabled: false, genesisContractMappings: {0x77: G}, cheatCodes: {enableFFI: true}}
"##;
    let (before, _, after) = converted(text, "");
    assert_eq!(essence(after), essence(before));
    assert!(converted("fuzzing: {}", "").1.lines().count() < 25);
}

#[test]
fn an_echidna_config_is_converted_and_its_losses_named() {
    let text = "testMode: assertion\nbalanceContract: 5\nsolcLibs: [L]\ntestDestruction: true";
    let (before, yaml, after) = converted(text, "--contract C");
    assert_eq!(format!("{:?}", after.deploy.targets), format!("{:?}", before.deploy.targets));
    assert_eq!(after.deploy.linked_libraries, before.deploy.linked_libraries);
    assert!(after.tests.assertion_events && !after.tests.properties);
    assert!(yaml.contains("# Not carried over: testDestruction."));

    let (_, lossy, _) = converted("prefix: p_\ndeployContracts: [[0x20, B], [0x21, B]]", "");
    for loss in ["properties that must revert", "repeats of deployContracts"] {
        assert!(lossy.contains(loss) && !yaml.contains(loss), "{loss}");
    }

    let forked = settings("rpcUrl: http://localhost/SECRET", "").unwrap();
    assert!(!render_yaml(&forked, &forked.root).unwrap().contains("SECRET"));
}

#[test]
fn crytic_compiles_config_fills_in_what_the_arguments_leave_open() {
    let project = TempProject::new(&[
        (
            "crytic_compile.config.json",
            r#"{"solc": "solc", "solc_remaps": ["a/=b/", "c/=d/"], "solc_args": "--optimize",
                "compile_libraries": "(L, 0x10)", "compile_force_framework": null}"#,
        ),
        ("other.json", r#"{"solc_args": true}"#),
    ]);
    let Settings { compile, deploy, .. } = project.load("").unwrap();
    let [remaps, args, libraries] =
        ["--solc-remaps=a/=b/ c/=d/", "--solc-args=--optimize", "--compile-libraries=(L, 0x10)"];
    assert_eq!(compile.crytic_args, [remaps, args, libraries]);
    assert_eq!(deploy.linked_libraries, [("L".to_owned(), address("0x10"))]);

    let given = project.load("--solc-args=--via-ir --crytic-args=--solc-remaps=e/=f/").unwrap();
    assert_eq!(given.compile.crytic_args, ["--solc-remaps=e/=f/", libraries]);
    let error = project.load("--crytic-args=--config-file=other.json").unwrap_err().to_string();
    assert!(error.contains("other.json: solc_args must be a string"), "{error}");
}
