//! URLs in the wrong place on the command line.

use crate::command::{fuzz, run};
use crate::support::{copy_of, folder_with};

#[test]
fn a_misplaced_url_is_refused_without_its_secret() {
    let urls = [
        "redis://:SECRET@127.0.0.1:1",
        "rediss://SECRET:a,SECRET/#=SECRET(@127.0.0.1:1",
        "user:SECRET@127.0.0.1:1",
        "redis:/:a,SECRET@127.0.0.1:1",
        "https://127.0.0.1:1/v2/SECRET",
        "wss://127.0.0.1:1/?key=SECRET",
    ];
    let lines = [
        "URL",
        "help URL",
        "fuzz URL",
        "fuzz A.sol URL",
        "fuzz -- --cluster URL",
        "fuzz --clustr URL",
        "fuzz --clustr=URL",
        "fuzz --clusterURL",
        "fuzz -cluster URL",
        "fuzz --quiet=URL",
        "fuzz --config URL",
        "fuzz --corpus-dir URL",
        "fuzz --json-report=URL",
        "fuzz --contract URL",
        "fuzz --workers URL",
        "fuzz --test-mode URL",
        "fuzz --sender URL",
        "fuzz --weight URL",
        "fuzz --match-test URL",
        "fuzz --solc-args URL",
        "replay URL",
        "corpus diff URL URL",
        "init --out URL",
        "cluster URL",
        "cluster status URL URL",
        "completion URL",
    ];
    let folder = folder_with(&[]);
    for line in lines.iter().flat_map(|line| urls.map(|url| line.replace("URL", url))) {
        let run = run(folder.path(), &line);
        let printed = run.stdout + &run.stderr;
        assert!(run.exit == 1 && printed.starts_with("error: "), "{line}: {printed}");
        assert!(!printed.contains("SECRET"), "{line}: {printed}");
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_error_names_the_mistake() {
    let folder = folder_with(&[]);
    for (line, wanted) in [
        ("fuzz", "'[TARGET]' takes no URL"),
        ("fuzz --corpus-dir", "'--corpus-dir <DIR>' takes no URL"),
        ("fuzz --clustr", "a similar argument exists: '--cluster'"),
        ("fuzz A.sol", "unexpected argument 'redis://***'"),
    ] {
        let run = run(folder.path(), &format!("{line} redis://:SECRET@127.0.0.1:1"));
        assert!(run.stderr.contains(wanted), "{line}: {}", run.stderr);
    }
}

#[test]
fn a_remapping_may_start_with_a_url() {
    let folder = copy_of("cluster");
    let run = fuzz(folder.path(), "Safe.sol --test-limit 1 --solc-args https://127.0.0.1/a/=lib/");
    assert_eq!(run.exit, 0, "{}", run.stderr);
}
