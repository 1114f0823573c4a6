//! `medusa completion` and `medusa man`, both made from the definitions of the flags.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Exit};

pub(super) fn run(shell: Shell) -> Result<Exit> {
    // Generate into a buffer, since clap_complete panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "medusa", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(Exit::Passed)
}

pub(super) fn write_man_pages(folder: &Path) -> Result<Exit> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(Exit::Passed)
}
