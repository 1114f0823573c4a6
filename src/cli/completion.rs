//! `medusa completion` and `medusa man`, both made from the definitions of the flags.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, Exit};

#[derive(Args)]
pub(super) struct CompletionArgs {
    /// The shell to complete in.
    shell: Shell,
}

#[derive(Args)]
pub(super) struct ManArgs {
    /// The folder for medusa.1 and a page for each command.
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub(super) fn run(arguments: &CompletionArgs) -> Result<Exit> {
    // Generate into a buffer, since clap_complete panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Cli::command(), "medusa", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(Exit::Passed)
}

pub(super) fn write_man_pages(ManArgs { folder }: &ManArgs) -> Result<Exit> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .with_context(|| format!("cannot write to {}", folder.display()))?;
    Ok(Exit::Passed)
}
