//! Finds and runs `forge`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use regex::regex;
use serde_json::Value;

/// The name of a Foundry project's config file.
pub const CONFIG_FILE: &str = "foundry.toml";

/// The nearest folder at or above `path` that holds a `foundry.toml`.
pub fn project_root(path: &Path) -> Option<PathBuf> {
    path.ancestors().find(|folder| folder.join(CONFIG_FILE).is_file()).map(Path::to_path_buf)
}

/// A `forge` command that runs in the project at `root`, with no input and no colours. `file` is
/// the project's config, whatever its name.
pub fn command(root: &Path, file: &Path) -> Result<Command> {
    let program = which::which("forge").ok().with_context(|| {
        format!(
            "{} is a Foundry project, but `forge` is not on PATH; install it from https://getfoundry.sh",
            root.display()
        )
    })?;
    let mut command = Command::new(program);
    command.current_dir(root).stdin(Stdio::null()).env("NO_COLOR", "1");
    command.env("FOUNDRY_DISABLE_NIGHTLY_WARNING", "1");
    // With this variable, forge reads `file` in place of each dependency's own config too, and so
    // loses the dependencies' remappings.
    if file.ends_with(CONFIG_FILE) {
        command.env_remove("FOUNDRY_CONFIG");
    } else {
        command.env("FOUNDRY_CONFIG", file);
    }
    Ok(command)
}

/// What `forge config --json` prints for `command`'s project: its profiles and variables, merged.
pub fn config(mut command: Command) -> Result<Value> {
    let output = command.args(["config", "--json"]).output().context("cannot start forge")?;
    // forge quotes the faulty line of the config, which may hold an RPC key.
    let stderr = String::from_utf8_lossy(&output.stderr);
    let stderr = regex!(r#"\w+://[^\s"']+"#).replace_all(stderr.trim(), "<URL>");
    let stderr = regex!(r"\b(auth|eth_rpc_headers) *=.*").replace_all(&stderr, "$1 = <SECRET>");
    ensure!(
        output.status.success(),
        super::unreadable(format!("`forge config` failed:\n{stderr}"))
    );
    serde_json::from_slice(&output.stdout).context("`forge config --json` printed no JSON")
}
