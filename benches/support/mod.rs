//! What the benchmarks share: project descriptions, measured runs of each tool, and tables.

pub mod comparison;
pub mod forge;
pub mod medusa;
pub mod medusa_go;
pub mod metered;
pub mod process;
pub mod project;
pub mod recon;
pub mod table;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};

use process::Cost;

/// The benchmark's flags, or `None` under `cargo test`, which does not pass `--bench`.
pub fn flags<T: Parser>() -> Option<T> {
    let (markers, flags): (Vec<_>, Vec<_>) = std::env::args_os().partition(|it| it == "--bench");
    (!markers.is_empty()).then(|| T::parse_from(flags))
}

/// The programs to run. No benchmark builds or fetches a peer.
#[derive(Args)]
pub struct Tools {
    /// The medusa to measure
    #[arg(long, value_name = "PATH", value_parser = program)]
    #[arg(default_value = env!("CARGO_BIN_EXE_medusa"))]
    pub medusa: PathBuf,
    /// Compare with this forge, which then also compiles for the other tools
    #[arg(long, value_name = "PATH", value_parser = program)]
    pub forge: Option<PathBuf>,
}

impl Tools {
    /// `program` at `root`, with forge's saved failures kept in `scratch`.
    fn command(&self, program: &Path, root: &Path, scratch: &Path) -> Result<Command> {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let first = self.forge.as_deref().and_then(Path::parent).map(Path::to_path_buf);
        let path = first.into_iter().chain(std::env::split_paths(&inherited));
        let mut command = Command::new(program);
        command
            .current_dir(root)
            .stdin(Stdio::null())
            .env("PATH", std::env::join_paths(path)?)
            .env("NO_COLOR", "1")
            .env("FOUNDRY_INVARIANT_FAILURE_PERSIST_DIR", scratch.join("invariant"))
            .env("FOUNDRY_FUZZ_FAILURE_PERSIST_DIR", scratch.join("fuzz"));
        Ok(command)
    }
}

/// The absolute path of a program given by path or by name.
pub fn program(name: &str) -> Result<PathBuf> {
    let path = which::which(name).with_context(|| format!("{name} is not a program"))?;
    Ok(std::path::absolute(path)?)
}

/// The fuzzing that a tool did, and what it cost.
#[derive(Default)]
pub struct Throughput {
    pub calls: u64,
    pub reverts: Option<u64>,
    pub gas_per_call: Option<f64>,
    pub cost: Cost,
}

impl Throughput {
    pub fn calls_per_cpu_second(&self) -> f64 {
        self.calls as f64 / self.cost.cpu
    }
}

/// A failure that a tool reported.
pub struct Find {
    pub test: String,
    pub reason: String,
    pub location: String,
    /// CPU seconds from the tool's start.
    pub seconds: f64,
    /// Whether a property reverted, without a failed assertion.
    pub only_reverts: bool,
}

impl Find {
    /// A failure of which the tool names only the test.
    fn of_test(test: &str, seconds: f64) -> Self {
        let (reason, location) = Default::default();
        Self { test: test.to_owned(), reason, location, seconds, only_reverts: false }
    }
}

/// Measures every item, so that one broken project does not cost the figures of the others.
pub fn measure_each<T>(
    items: &[T],
    name: impl Fn(&T) -> String,
    mut measure: impl FnMut(&T) -> Result<()>,
) -> Result<()> {
    let mut failed = Vec::new();
    for item in items {
        eprintln!("Measuring {}", name(item));
        if let Err(error) = measure(item) {
            eprintln!("error: {error:#}");
            failed.push(name(item));
        }
    }
    ensure!(failed.is_empty(), "could not measure {}", failed.join(", "));
    Ok(())
}
