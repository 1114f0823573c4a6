use super::*;

const SOURCES: [(&str, &str); 4] = [
    ("src/Foo.sol", "contract Foo { function property_a() public returns (bool) {} }"),
    ("test/Tester.sol", "contract Tester is Targets {}"),
    ("test/Suite.sol", "contract Suite is Test { function setUp() public {} }"),
    ("test/Thin.t.sol", "contract Thin is Base {}"),
];

fn assert_finds(configs: &[&str], cases: &[(&str, Option<&str>)]) {
    let files: Vec<_> = configs.iter().map(|name| (*name, "")).chain(SOURCES).collect();
    let project = TempProject::new(&files);
    for (arguments, expected) in cases {
        let flags = flags(arguments);
        let target = project.0.path().join(flags.target.unwrap_or_default());
        let found = discover::config_file(&target, project.0.path(), &flags.project);
        assert_eq!(found, expected.map(|name| project.path(name)), "{configs:?} {arguments}");
    }
}

#[test]
fn the_first_name_that_exists_is_used() {
    let names = ["medusa.yaml", "medusa.json", "echidna.yaml", "foundry.toml"];
    for first in 0..=names.len() {
        assert_finds(&names[first..], &[("", names.get(first).copied())]);
    }
    assert_finds(&["medusa.json", "src/echidna.yaml"], &[("src", Some("src/echidna.yaml"))]);
}

#[test]
fn a_foundry_project_may_hold_other_harnesses() {
    let foundry = Some("foundry.toml");
    let cases = [
        ("test", foundry),
        ("test/Suite.sol", foundry),
        ("test/Thin.t.sol", foundry),
        ("--contract Thin", foundry),
        ("--test-mode foundry", foundry),
        ("src/Foo.sol", None),
        ("--contract Tester", None),
        (". --contract Suite --test-mode assertion", None),
    ];
    assert_finds(&["foundry.toml"], &cases);
    let medusa = Some("medusa.json");
    let cases = [("test/Tester.sol", medusa), ("test/Suite.sol", foundry), ("--mc Suite", foundry)];
    assert_finds(&["foundry.toml", "medusa.json"], &cases);
}

#[test]
fn content_tells_the_dialect() {
    let project =
        TempProject::new(&[("medusa.json", "{\"seqLen\": 3}"), ("echidna.yaml", "fuzzing: {}")]);
    assert_eq!(project.load("").unwrap().dialect, Dialect::Echidna);
    assert_eq!(project.load("--config echidna.yaml").unwrap().dialect, Dialect::Medusa);
    let project = TempProject::new(&SOURCES);
    assert_eq!(project.load("src/Foo.sol --contract Foo").unwrap().dialect, Dialect::Medusa);
    assert_eq!(project.load("src/Foo.sol --test-mode overflow").unwrap().dialect, Dialect::Echidna);
}

#[test]
fn a_misplaced_key_does_not_make_a_medusa_file_echidnas() {
    let project =
        TempProject::new(&[("medusa.yaml", "testLimit: 9"), ("other.yaml", "testLimit: 9")]);
    let error = project.load("").unwrap_err().to_string();
    assert!(error.contains("did you mean `fuzzing.testLimit`"), "{error}");
    assert_eq!(project.load("--config other.yaml").unwrap().dialect, Dialect::Echidna);
}

#[test]
fn a_folder_leaves_the_target_to_its_config() {
    let project =
        TempProject::new(&[("p/medusa.yaml", "compilation: {platformConfig: {target: A.sol}}")]);
    assert_eq!(project.load("p").unwrap().compile.target, project.path("p/A.sol"));
    assert_eq!(project.load("p/B.sol").unwrap().compile.target, project.path("p/B.sol"));
}

#[test]
fn the_flags_for_a_replay_choose_the_same_project() {
    let project =
        TempProject::new(&[("p/medusa.yaml", "compilation: {platformConfig: {target: A.sol}}")]);
    for arguments in ["p", "p/B.sol", "p --config p/medusa.yaml"] {
        let fuzzed = project.load(arguments).unwrap();
        let replayed = project.load(&fuzzed.output.project_flags.join(" ")).unwrap();
        assert_eq!(essence(replayed), essence(fuzzed), "{arguments}");
    }
    let forked = project.load("--rpc-url http://localhost/SECRET").unwrap();
    assert_eq!(forked.output.project_flags, ["--rpc-url", "RPC_URL"]);
}
