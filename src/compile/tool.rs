//! Runs a compiler or package manager.

use std::io::{Seek, Write};
use std::process::Command;

use anyhow::{Context, Result, bail};

/// Runs `command` on `input` and returns its standard output. An error quotes both output streams.
pub(super) fn run(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    // A file, unlike a pipe, cannot block on a child that writes before it has read everything.
    let mut stdin = tempfile::tempfile().context("cannot create a temporary file")?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    let output = command.stdin(stdin).output().with_context(|| format!("cannot run {program}"))?;
    if !output.status.success() {
        let printed = [output.stdout, output.stderr].concat();
        let printed = String::from_utf8_lossy(&printed);
        bail!("{program} failed ({}):\n{}", output.status, printed.trim());
    }
    Ok(output.stdout)
}
