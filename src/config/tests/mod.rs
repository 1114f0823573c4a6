//! Whole projects on disk, loaded as the command line would load them.

mod discovery;
mod echidna;
mod files;
mod medusa;
mod noise;

use std::path::PathBuf;

use alloy_primitives::Address;
use anyhow::Result;
use clap::Parser;
use tempfile::TempDir;

use super::*;

#[derive(Parser)]
struct Fuzz {
    #[command(flatten)]
    flags: Overrides,
}

pub(super) fn flags(arguments: &str) -> Overrides {
    Fuzz::try_parse_from(["fuzz"].into_iter().chain(arguments.split_whitespace())).unwrap().flags
}

pub(super) fn address(text: &str) -> Address {
    parse_address(text).unwrap()
}

struct TempProject(TempDir);

impl TempProject {
    fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        for (name, text) in files {
            let path = project.path(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn load(&self, arguments: &str) -> Result<Settings> {
        load_in(self.0.path(), &flags(arguments))
    }
}

/// The settings of a project whose only file is a config that holds `text`.
fn settings(text: &str, arguments: &str) -> Result<Settings> {
    TempProject::new(&[("config.yaml", text)]).load(&format!("--config config.yaml {arguments}"))
}

/// Checks that each config and flags are refused with that exit status and those words.
fn assert_refused(cases: &[(&str, &str, u8, &str)]) {
    for (text, arguments, status, words) in cases {
        let error = settings(text, arguments).expect_err(text);
        let found = match error.downcast_ref().unwrap() {
            ConfigError::Unreadable(_) => 1,
            ConfigError::Invalid(_) => 6,
        };
        assert!(found == *status && error.to_string().contains(words), "{text}: {found}, {error}");
    }
}

/// All of `settings` that does not depend on where and when they were loaded.
fn essence(mut settings: Settings) -> String {
    (settings.campaign.seed, settings.config_file) = (0, None);
    settings.output.project_flags.clear();
    format!("{settings:#?}")
        .replace(&settings.root.to_string_lossy().escape_debug().to_string(), "")
}
