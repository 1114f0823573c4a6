//! `medusa init`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use tracing::warn;

use super::Exit;
use super::logging::Log;
use crate::config::{self, ConfigError, DisplayFlags, Platform, ProjectFlags, Settings, relative};
use crate::harness::Build;
use crate::init::{self, NewFile, Scaffold};
use crate::sequence::escape_controls;

#[derive(Args)]
pub(super) struct InitArgs {
    /// How to compile [default: with the project's framework, if it has one]
    platform: Option<Platform>,
    /// Where the config goes; a name that ends in .json gives JSON
    #[arg(long, value_name = "PATH", default_value = "medusa.yaml")]
    out: PathBuf,
    /// Also write a harness with a handler for each function of this contract, and test that
    #[arg(long, value_name = "CONTRACT", conflicts_with = "contracts")]
    scaffold: Option<String>,
    /// Start the harness from the state that this test contract sets up
    #[arg(long, value_name = "CONTRACT", requires = "scaffold")]
    from: Option<String>,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    project: ProjectFlags,
    #[command(flatten)]
    display: DisplayFlags,
}

pub(super) fn run(arguments: InitArgs, log: &Log) -> Result<Exit> {
    let InitArgs { platform, out, scaffold, from, force, project, display } = arguments;
    log.apply_flags(&display);
    let cwd = std::env::current_dir()?;
    let out = config::resolve(&cwd, &out);
    let shown = |path: &Path| escape_controls(&relative(path, &cwd));
    let may_write = |path: &Path| {
        let refusal = format!("{} exists; add --force to replace it", shown(path));
        ensure!(force || path.symlink_metadata().is_err(), ConfigError::Unreadable(refusal));
        Ok(())
    };
    may_write(&out)?;

    let mut settings = config::load_to_convert(&cwd, &project.into(), &out)?;
    if let Some(platform) = platform {
        settings.compile.solc_only = platform == Platform::Solc;
    }
    let scaffold = scaffold.as_deref().map(|contract| Scaffold { contract, from: from.as_deref() });
    let proposal = init::propose(settings, &out, scaffold)?;
    proposal.harness.iter().try_for_each(|file| may_write(&file.path))?;
    let has_own_settings = proposal.schema.is_some();
    let schema = proposal.schema.filter(|file| may_write(&file.path).is_ok());
    let config = NewFile { path: out.clone(), text: proposal.config };
    for file in proposal.harness.iter().chain(&schema).chain([&config]) {
        write(file, force).with_context(|| format!("cannot write {}", shown(&file.path)))?;
        log.print(&format!("Wrote {}\n", shown(&file.path)));
    }

    // Try the config out, except in a Foundry project, which may have many suites to deploy.
    let deploy = |settings| init::deploy(&settings, &Build::compile(&settings)?);
    if has_own_settings && let Err(error) = Settings::from_file(&out).and_then(deploy) {
        warn!("the config does not run yet: {error:#}");
    }
    let mut next = vec!["medusa", "fuzz"];
    let path = shown(&out);
    if out != cwd.join("medusa.yaml") {
        next.extend(["--config", &path]);
    }
    log.print(&format!("Next: {}\n", shlex::try_join(next)?));
    Ok(Exit::Passed)
}

fn write(NewFile { path, text }: &NewFile, replace: bool) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    if replace { File::create(path) } else { File::create_new(path) }?.write_all(text.as_bytes())
}
