//! The real binary under kills, signals, bad disks, hostile contracts and untidy input.

mod disks;
mod hostile;
mod inputs;
mod processes;
mod repeats;
mod timeouts;

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::command::{fuzz, medusa};
use crate::support::folder_with;

const VAULT: &str = include_str!("../../../examples/vault/Vault.sol");
const SOLVENT: &str = "Vault.property_solvent()";
/// Goes on after a failure, until it is stopped.
const CONFIG: &str = "
fuzzing:
  corpusDirectory: corpus
  targetContracts: [Vault]
  testing:
    stopOnFailedTest: false
compilation:
  platformConfig:
    target: Vault.sol
";
/// Only a hang takes this long.
const HANG: Duration = Duration::from_secs(120);

fn vault() -> TempDir {
    folder_with(&[("Vault.sol", VAULT), ("medusa.yaml", CONFIG)])
}

/// The sequence files in a folder of the corpus.
fn saved(project: &Path, folder: &str) -> Vec<PathBuf> {
    let entries = project.join("corpus").join(folder).read_dir().into_iter().flatten();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "json")).collect()
}

/// Checks that a run can use every saved file, and returns its exit status.
fn reload(project: &Path) -> i32 {
    let count = saved(project, "failures").len() + saved(project, "sequences").len();
    let run = fuzz(project, "--test-limit 1");
    let replaying = format!("Replaying {count} saved");
    assert!(count == 0 || run.stderr.contains(&replaying), "{count}: {}", run.stderr);
    run.exit
}

/// A campaign in the background, which is killed when dropped.
struct BackgroundRun {
    child: Child,
    stderr: BufReader<ChildStderr>,
}

impl BackgroundRun {
    fn start(project: &Path, arguments: &str) -> Self {
        let mut command = medusa(project);
        command.args(["fuzz", "--workers", "1"]).args(arguments.split_whitespace());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self { stderr: BufReader::new(child.stderr.take().unwrap()), child }
    }

    fn await_line(&mut self, text: &str) {
        let mut lines = self.stderr.by_ref().lines();
        assert!(lines.any(|line| line.unwrap().contains(text)), "it never said {text}");
    }

    #[cfg(unix)]
    fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.child.id());
        assert!(std::process::Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// The exit status and what was printed to stdout.
    fn finish(mut self) -> (Option<i32>, String) {
        let started = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < HANG, "it hangs");
            std::thread::sleep(Duration::from_millis(20));
        }
        let stdout = self.child.stdout.take().map(|it| std::io::read_to_string(it).unwrap());
        (self.child.wait().unwrap().code(), stdout.unwrap_or_default())
    }
}

impl Drop for BackgroundRun {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
