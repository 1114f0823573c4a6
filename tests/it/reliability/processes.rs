//! Kills, signals, closed streams and shared folders.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

/// `MEDUSA_TEST_KILLS` raises the count.
#[test]
fn a_kill_at_any_moment_leaves_every_file_usable() {
    let kills: u32 = std::env::var("MEDUSA_TEST_KILLS").map_or(10, |count| count.parse().unwrap());
    let (project, mut rng) = (vault(), StdRng::seed_from_u64(1));
    for seed in 0..kills {
        // Most files are written just after a start without sequences. Failures stay for longer.
        let emptied = if seed % 5 == 0 { "corpus" } else { "corpus/sequences" };
        let _ = std::fs::remove_dir_all(project.path().join(emptied));
        let failed_before = !saved(project.path(), "failures").is_empty();
        let running = BackgroundRun::start(project.path(), &format!("--seed {seed}"));
        let started = Instant::now();
        while saved(project.path(), "sequences").is_empty() {
            assert!(started.elapsed() < HANG, "nothing is saved");
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_micros(rng.random_range(0..40_000)));
        drop(running);
        let failed = failed_before || !saved(project.path(), "failures").is_empty();
        let exit = reload(project.path());
        assert!(exit == 7 || exit == 0 && !failed, "kill {seed}: exit {exit}");
    }
}

/// A random kill seldom lands inside a write. A limit on file sizes kills at exactly that point.
#[cfg(unix)]
#[test]
fn a_kill_inside_a_write_leaves_no_damaged_file() {
    let project = vault();
    assert_eq!(fuzz(project.path(), "--test-limit 1").exit, 0);
    std::fs::remove_dir_all(project.path().join("corpus")).unwrap();
    let script = r#"ulimit -c 0; ulimit -f 0; exec "$0" fuzz --fail-fast"#;
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_medusa")]).current_dir(&project);
    assert_eq!(shell.env_remove("GITHUB_ACTIONS").output().unwrap().status.code(), None);
    assert_eq!(project.path().join("corpus/sequences").read_dir().unwrap().count(), 1);
    assert_eq!(reload(project.path()), 0);
}

#[cfg(unix)]
#[test]
fn signals_end_a_campaign_with_its_results() {
    for signals in [&["TERM"][..], &["INT"], &["INT", "INT"]] {
        let project = vault();
        let mut running = BackgroundRun::start(project.path(), "--json-report report.json");
        running.await_line("[FAILED] Property Test");
        signals.iter().for_each(|name| running.signal(name));
        let (exit, stdout) = running.finish();
        assert_eq!(exit, Some(7), "{signals:?}");
        assert!(stdout.contains(&format!("[FAILED] Property Test: {SOLVENT}")), "{stdout}");
        let report = std::fs::read(project.path().join("report.json")).unwrap();
        let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
        assert_eq!(report["interrupted"], true);
    }
}

#[test]
fn a_closed_stdout_changes_neither_the_exit_status_nor_the_corpus() {
    let project = vault();
    let mut running = BackgroundRun::start(project.path(), "--seed 1 --fail-fast");
    drop(running.child.stdout.take());
    assert_eq!(running.finish().0, Some(7));
    assert_eq!(reload(project.path()), 7);
}

#[test]
fn two_processes_share_a_folder() {
    let project = vault();
    // With one seed, they race for the same names.
    let arguments = "--seed 1 --test-limit 20000 --json-report report.json";
    for running in [(); 2].map(|()| BackgroundRun::start(project.path(), arguments)) {
        assert_eq!(running.finish().0, Some(7));
    }
    assert_eq!(reload(project.path()), 7);
}
