//! Files and plain folders, through solc's standard JSON.

use itertools::Itertools;
use medusa::internal::config::{EvmVersion, Target};

use super::*;
use crate::support::{self, folder_with, write};

#[test]
fn imports_resolve_wherever_dependencies_live() {
    let main = "\u{feff}pragma solidity ^0.8.0;\r\n\
        import '../Up.sol'; import 'mapped/M.sol'; import 'flag/F.sol'; import 'kit/K.sol';\r\n\
        import '@scope/p/N.sol'; import './node_modules/@scope/p/N.sol';\r\n\
        contract Main is N { function f(uint x) public pure { assert(x != 3); } }\r\n";
    let folder = folder_with(&[
        ("Up.sol", "import './Beside.sol'; contract Up {}"),
        ("Beside.sol", "contract Beside {}"),
        ("my projé/Café 1.sol", main),
        ("my projé/remappings.txt", "\u{feff}mapped/=vendor/a b/\r\n\r\n"),
        ("my projé/vendor/a b/M.sol", "contract M {}"),
        ("my projé/other/F.sol", "contract F {}"),
        ("my projé/lib/kit/src/K.sol", "contract K {}"),
        ("my projé/node_modules/@scope/p/N.sol", "import './O.sol'; contract N {}"),
        ("my projé/node_modules/@scope/p/O.sol", "contract O {}"),
    ]);
    let mut settings = settings(&folder.path().join("my projé"), "Café 1.sol");
    settings.compile.crytic_args = vec!["flag/=other/".into()];
    let project = compile(&settings).unwrap();
    let expected = [
        "../Beside.sol:Beside",
        "../Up.sol:Up",
        "Café 1.sol:Main",
        "lib/kit/src/K.sol:K",
        "node_modules/@scope/p/N.sol:N",
        "node_modules/@scope/p/O.sol:O",
        "other/F.sol:F",
        "vendor/a b/M.sol:M",
    ];
    assert_eq!(names(&project), expected);
    assert_eq!(place_of(&project, "Main", "x != 3").unwrap(), "Café 1.sol:4");
}

#[test]
fn a_folder_builds_only_a_named_harness() {
    let folder = folder_with(&[("a/A.sol", "contract A {}"), ("Broken.sol", "contract B { ? }")]);
    let mut settings = settings(folder.path(), ".");
    let error = error_of(compile(&settings));
    assert!(error.contains("ParserError") && error.contains("Broken.sol:1:"), "{error}");
    settings.deploy.targets = vec![Target { name: Some("A".into()), ..Target::default() }];
    assert_eq!(names(&compile(&settings).unwrap()), ["a/A.sol:A"]);
}

#[test]
fn old_and_new_pragmas_share_a_folder() {
    let old = "pragma solidity 0.4.25;\n\
        library L { function f() public pure returns (int) { return -3 days; } }\n\
        contract Old { function() public { assert(L.f() != 4); } }";
    let folder =
        folder_with(&[("Old.sol", old), ("New.sol", "pragma solidity ^0.8.0; contract New {}")]);
    let project = build(folder.path(), ".").unwrap();
    let old = &project.artifacts[project.find("Old").unwrap()];
    assert_eq!((&*old.compiler, &*old.runtime.links[0].name), ("0.4.25", "L"));
    assert!(project.artifacts[project.find("New").unwrap()].compiler.starts_with("0.8."));
    assert_eq!(place_of(&project, "Old", "L.f() != 4").unwrap(), "Old.sol:3");
    let source = &project.sources[old.source];
    assert!(source.numbers.contains(&alloy_primitives::U256::from(259_200).wrapping_neg()));
    assert_eq!(source.functions[1].name, "Old.fallback");
}

#[test]
fn large_and_deep_sources_compile_for_the_chains_rules() {
    let branches =
        (0..100).map(|n| format!("if (x == {n}) return \"{}\";", format!("{n:03}").repeat(100)));
    let source = format!(
        "/* {} */ contract Big {{ function f(uint x) public pure returns (string memory) {{ {} }} }}",
        " ".repeat(2 << 20),
        branches.format(" else ")
    );
    let folder = folder_with(&[("Big.sol", &source)]);
    let mut settings = settings(folder.path(), "Big.sol");
    settings.chain.evm_version = EvmVersion::Paris;
    let project = compile(&settings).unwrap();
    let code = &project.artifacts[0].runtime.bytes;
    assert!(code.len() > 24_576);
    assert_eq!(project.sources[0].branches.len(), 100);
    const PUSH0: u8 = 0x5f;
    assert!(project.locations(0, CodeKind::Runtime).all(|(pc, _)| code[pc] != PUSH0));
}

#[test]
fn errors_name_the_cause_and_the_fix() {
    let parameters = (0..20).map(|n| format!("uint a{n}")).join(", ");
    let deep =
        format!("contract D {{ function f({parameters}) public returns (uint) {{ return a0; }} }}");
    let folder = folder_with(&[
        ("Deep.sol", &deep),
        ("Lost.sol", "import 'nowhere/X.sol';"),
        ("Clash.sol", "pragma solidity ^0.8.0; import './Seven.sol';"),
        ("Seven.sol", "pragma solidity ^0.7.0;"),
        ("empty/notes.txt", ""),
    ]);
    write(&folder.path().join("Latin.sol"), b"// caf\xe9");
    for (target, message) in [
        ("Deep.sol", "--solc-args \"--via-ir --optimize\""),
        ("Lost.sol", "Lost.sol imports \"nowhere/X.sol\", which was not found"),
        ("Clash.sol", "^0.7.0 (Seven.sol), ^0.8.0 (Clash.sol)"),
        ("Latin.sol", "Latin.sol as UTF-8"),
        ("empty", "no Solidity files"),
    ] {
        let error = error_of(build(folder.path(), target));
        assert!(error.contains(message), "{error}");
    }
}

#[cfg(unix)]
#[test]
fn the_compiler_runs_only_for_new_input() {
    let script = format!(
        "#!/bin/sh\necho \"$1\" >> \"$0.log\"\nexec '{}' \"$@\"\n",
        support::solc().display()
    );
    let folder = folder_with(&[
        ("A.sol", "import './B.sol';"),
        ("B.sol", "contract B {}"),
        ("spy", &script),
    ]);
    let spy = folder.path().join("spy");
    support::make_executable(&spy);
    let mut settings = settings(folder.path(), "A.sol");
    settings.compile.solc_path = Some(spy);
    let calls = || std::fs::read_to_string(folder.path().join("spy.log")).unwrap();

    let as_json = || serde_json::to_value(compile(&settings).unwrap()).unwrap();
    assert_eq!(as_json(), as_json());
    assert_eq!(calls(), "--version\n--standard-json\n--version\n");
    write(&folder.path().join("B.sol"), "contract C {}");
    assert_eq!(names(&compile(&settings).unwrap()), ["B.sol:C"]);
}

#[test]
fn the_oldest_solc_gives_the_same_facts_as_its_successors() {
    let facts = |version: &str| {
        let source = format!(
            "pragma solidity {version};
            library L {{ function g() returns (int) {{ return -3 days; }} }}
            contract I {{ function bare(uint); }}
            contract Old {{
                uint n = 7;
                modifier m() {{ if (n == 99) throw; _; }}
                function() {{}}
                function up(uint x) m {{
                    var y = x > 1 ? 1 : 2;
                    for (uint i = 0; i < 2; i++) {{ continue; }}
                    for (;;) break;
                    do {{ x++; }} while (x < (5));
                    require(sha3('ab') != 0 && msg.sender != 0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
                }}
            }}"
        );
        let project = build(folder_with(&[("Old.sol", &source)]).path(), ".").unwrap();
        assert!(project.artifacts[project.find("L").unwrap()].is_library);
        let mut facts = serde_json::to_value(&project.sources[0]).unwrap();
        facts["text"].take();
        facts
    };
    let oldest = facts("0.4.11");
    let functions = oldest["functions"].as_array().unwrap().iter().map(|it| &it["name"]);
    assert_eq!(functions.collect_vec(), ["L.g", "Old.m", "Old.fallback", "Old.up"]);
    assert_eq!(oldest, facts("0.4.25"));
}

#[cfg(unix)]
#[test]
fn solc_selects_choice_is_used_without_running_its_stand_in() {
    let chosen = ".solc-select/artifacts/solc-0.8.1/solc-0.8.1";
    let home = folder_with(&[
        ("bin/solc", "#!/bin/sh\necho 'Version: 0.8.1'\n"),
        ("bin/solc-select", ""),
        (".solc-select/global-version", "0.8.1\n"),
        (chosen, ""),
    ]);
    support::make_executable(&home.path().join("bin/solc"));
    support::in_own_process(
        |child| {
            child.env("PATH", home.path().join("bin")).env("HOME", home.path());
            child.env_remove("SOLC_VERSION").env_remove("VIRTUAL_ENV");
        },
        || {
            let path =
                medusa::internal::compile::solc_executable(&semver::Version::new(0, 8, 1)).unwrap();
            assert!(path.ends_with(chosen), "{}", path.display());
        },
    );
}
