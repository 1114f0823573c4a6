//! Hardhat, through the real crytic-compile.

use super::*;
use crate::support::{copy_of, in_own_process, lacks};

#[cfg(unix)]
#[test]
fn a_hardhat_project_compiles() {
    if lacks(&["crytic-compile"]) {
        return;
    }
    // crytic-compile empties Hardhat's cache in the home folder.
    let home = tempfile::tempdir().unwrap();
    let modules = || crate::support::npm_packages("hardhat", &["hardhat@2.29.1", "solc@0.8.28"]);
    let prepare = |child: &mut std::process::Command| {
        child.env("MEDUSA_CACHE_DIR", medusa::internal::compile::cache_dir().unwrap());
        child.env("XDG_CACHE_HOME", home.path()).env("HOME", home.path());
    };
    modules();
    in_own_process(prepare, || {
        let folder = copy_of("compile/hardhat");
        crate::support::write(&folder.path().join("package.json"), "{}");
        std::os::unix::fs::symlink(modules(), folder.path().join("node_modules")).unwrap();
        let config = r#"{"compile_libraries": "(Fees,0x20)"}"#;
        crate::support::write(&folder.path().join("crytic_compile.config.json"), config);
        let mut settings = settings(folder.path(), ".");
        settings.compile.crytic_args = vec!["--compile-libraries".into(), "(Fees,0x10)".into()];
        let project = compile(&settings).unwrap();

        assert_eq!(names(&project), ["contracts/Fees.sol:Fees", "contracts/Vault.sol:Vault"]);
        assert!(project.sources.iter().any(|it| it.path == "contracts/Errors.sol"));
        let code = &project.artifacts[1].runtime;
        assert_eq!((&*code.links[0].path, &*code.links[0].name), ("contracts/Fees.sol", "Fees"));
        assert_eq!(code.immutables.len(), 1);
        assert!(project.artifacts[0].is_library);
        assert_eq!(project.identify(&deployed(&project, "Vault")), Some(1));
        assert_eq!(
            place_of(&project, "Vault", "opened + 2 days").unwrap(),
            "contracts/Vault.sol:10"
        );
    });
}

#[test]
fn a_missing_crytic_compile_says_how_to_install_it() {
    in_own_process(
        |child| _ = child.env("PATH", ""),
        || {
            let error = error_of(build(copy_of("compile/hardhat").path(), "."));
            assert!(error.contains("pip install crytic-compile"), "{error}");
        },
    );
}
