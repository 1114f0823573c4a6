//! Foundry projects, through the real forge.

use medusa::internal::config::{Predeploy, PredeployCode};

use super::*;
use crate::support::{folder_with, in_own_process, path_with_forge, write};

fn with_forge(body: impl FnOnce()) {
    in_own_process(|child| _ = child.env("PATH", path_with_forge()), body);
}

#[test]
fn builds_the_harness_incrementally_without_stale_artifacts() {
    with_forge(|| {
        let config = "[profile.default]\nsolc = '0.8.28'\nforce = true\ndeny = 'warnings'\n\
            dynamic_test_linking = true\nbuild_info = true\nbuild_info_path = 'infos'\n";
        let harness = "import '../src/Vault.sol'; contract Harness { Vault v = new Vault(); }";
        let vault = "import './Limit.sol';\r\n\
            contract Vault { function f(uint x) public { assert(x < LIMIT); } }";
        let folder = folder_with(&[
            ("foundry.toml", config),
            ("out/mine", ""),
            ("src/Limit.sol", "uint constant LIMIT = 3 weeks;"),
            ("src/Vault.sol", vault),
            ("src/Oracle.sol", "contract Oracle {}"),
            ("test/Harness.sol", &format!("{harness} contract Removed {{}}")),
            ("test/Broken.sol", "contract Broken { uint x = true; }"),
        ]);
        let root = folder.path();
        let project = build(root, "test/Harness.sol").unwrap();
        assert_eq!(
            names(&project),
            ["src/Vault.sol:Vault", "test/Harness.sol:Harness", "test/Harness.sol:Removed"]
        );
        assert!(project.sources[0].numbers.contains(&alloy_primitives::U256::from(1_814_400)));
        let contains_vault = |code: &[u8]| {
            let vault = &project.artifacts[0].init.bytes;
            code.windows(vault.len()).any(|part| part == &vault[..])
        };
        assert!(contains_vault(&project.artifacts[1].init.bytes));

        // The new import shifts the source ids, while Vault stays as the first build made it.
        write(&root.join("src/Added.sol"), "contract Added {}");
        write(&root.join("test/Harness.sol"), format!("import '../src/Added.sol'; {harness}"));
        let mut settings = settings(root, "test/Harness.sol");
        let code = PredeployCode::Contract("Oracle".into());
        settings.deploy.predeploys = vec![Predeploy { address: Default::default(), code }];
        let project = compile(&settings).unwrap();
        let expected = [
            "src/Added.sol:Added",
            "src/Oracle.sol:Oracle",
            "src/Vault.sol:Vault",
            "test/Harness.sol:Harness",
        ];
        assert_eq!(names(&project), expected);
        assert_eq!(place_of(&project, "Vault", "x < LIMIT").unwrap(), "src/Vault.sol:2");

        let error = error_of(build(root, "test/Broken.sol"));
        assert!(error.contains("not implicitly convertible"), "{error}");
        assert_eq!(std::fs::read_dir(root.join("out")).unwrap().count(), 1);
        assert!(!root.join("cache").exists() && !root.join("infos").exists());
    });
}

#[test]
fn filters_choose_the_files_and_cheatcodes_widen_them() {
    with_forge(|| {
        let by_name = "interface Vm { function getCode(string memory) external; }\n\
            contract ByName { function setUp() public { Vm(address(1)).getCode('Far.sol'); } }";
        let proxied = "contract Proxied { function targetInterface(string[1] memory) internal {}\n\
            function setUp() public { targetInterface(['Far']); } }";
        let folder = folder_with(&[
            ("foundry.toml", "[profile.default]\n"),
            ("src/Far.sol", "pragma solidity ^0.8.0; contract Far {}"),
            ("test/Plain.t.sol", "pragma solidity ^0.8.0; contract Plain {}"),
            ("test/ByName.t.sol", by_name),
            ("test/.more/Proxied.t.sol", proxied),
        ]);
        let matching = |contract: &str| {
            let mut settings = settings(folder.path(), ".");
            settings.tests.filter.contract = Some(contract.parse().unwrap());
            compile(&settings)
        };
        assert_eq!(names(&matching("Pl.in").unwrap()), ["test/Plain.t.sol:Plain"]);
        for suite in ["ByName", "Proxied"] {
            assert!(
                names(&matching(suite).unwrap()).contains(&"src/Far.sol:Far".into()),
                "{suite}"
            );
        }
        assert!(error_of(matching("Nothing")).contains("--match-contract"));
    });
}

#[test]
fn a_config_of_another_name_governs_the_build() {
    with_forge(|| {
        let config = |src| format!("[profile.default]\nsolc = '0.8.28'\nsrc = '{src}'\n");
        let folder = folder_with(&[
            ("foundry.toml", &config("usual")),
            ("ci.toml", &config("other")),
            ("usual/A.sol", "contract A {}"),
            ("other/B.sol", "contract B {}"),
        ]);
        let settings = Settings::from_file(folder.path().join("ci.toml")).unwrap();
        assert_eq!(names(&compile(&settings).unwrap()), ["other/B.sol:B"]);
        std::fs::remove_file(folder.path().join("foundry.toml")).unwrap();
        assert_eq!(names(&compile(&settings).unwrap()), ["other/B.sol:B"]);
    });
}

#[test]
fn forge_is_handed_a_compiler_that_it_lacks() {
    with_forge(|| {
        let source = "pragma solidity 0.4.25; contract Old {}";
        let folder =
            folder_with(&[("foundry.toml", "[profile.default]\n"), ("src/Old.sol", source)]);
        assert_eq!(build(folder.path(), ".").unwrap().artifacts[0].compiler, "0.4.25");
    });
}

#[cfg(unix)]
#[test]
fn a_file_saved_during_the_build_is_built_again() {
    with_forge(|| {
        let script = format!(
            "#!/bin/sh\ncase \"$*\" in *--standard-json*) cd \"$(dirname \"$0\")\"\n\
             grep -q Before src/A.sol && echo 'contract After {{}}' > src/A.sol;; esac\n\
             exec '{}' \"$@\"\n",
            crate::support::solc().display()
        );
        let folder = folder_with(&[
            ("foundry.toml", "[profile.default]\nsolc = './editor'\n"),
            ("src/A.sol", "contract Before {}"),
            ("editor", &script),
        ]);
        crate::support::make_executable(&folder.path().join("editor"));
        assert_eq!(names(&build(folder.path(), ".").unwrap()), ["src/A.sol:After"]);
    });
}
