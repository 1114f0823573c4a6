//! The TOML files that say how each tool runs a project.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::Deserialize;

/// The flags that choose projects.
#[derive(Args)]
pub struct Selection {
    /// Files of project descriptions, as in docs/performance.md
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Measure only the projects of these names
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Descriptions {
    project: Vec<BenchProject>,
}

/// One project. A tool without an entry does not run it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BenchProject {
    pub name: String,
    pub medusa: Option<BenchTarget>,
    pub forge: Option<BenchSuite>,
    pub recon: Option<BenchHarness>,
    pub medusa_go: Option<BenchConfig>,
    /// A failure whose test or reason contains one of these is no bug.
    #[serde(default)]
    pub ignore: Vec<String>,
    /// What tells two of medusa's failures apart, if not all of their fields.
    pub distinct_by: Option<Field>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Field {
    Test,
    Reason,
    Location,
}

/// A folder, and the arguments with which `medusa fuzz` runs there.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BenchTarget {
    pub root: PathBuf,
    #[serde(default)]
    pub args: Vec<String>,
}

/// Foundry tests, chosen by forge's filters.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BenchSuite {
    pub root: PathBuf,
    pub path: Option<String>,
    pub contract: Option<String>,
    pub test: Option<String>,
    /// The tests that an everyday run leaves out.
    pub except: Option<String>,
}

/// A contract and its Echidna config.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BenchHarness {
    pub root: PathBuf,
    pub config: String,
    pub contract: String,
}

/// A Medusa config.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BenchConfig {
    pub root: PathBuf,
    pub config: String,
}

impl Selection {
    pub fn load(&self) -> Result<Vec<BenchProject>> {
        let mut projects = Vec::new();
        for file in &self.files {
            projects.extend(read(file).with_context(|| format!("cannot use {}", file.display()))?);
        }
        for name in &self.only {
            ensure!(projects.iter().any(|it| it.name == *name), "no project is named {name}");
        }
        projects.retain(|it| self.only.is_empty() || self.only.contains(&it.name));
        Ok(projects)
    }
}

fn read(file: &Path) -> Result<Vec<BenchProject>> {
    let mut projects = toml::from_str::<Descriptions>(&std::fs::read_to_string(file)?)?.project;
    let file = std::path::absolute(file)?;
    let folder = file.parent().context("it has no folder")?;
    for project in &mut projects {
        let roots = [
            project.medusa.as_mut().map(|it| &mut it.root),
            project.forge.as_mut().map(|it| &mut it.root),
            project.recon.as_mut().map(|it| &mut it.root),
            project.medusa_go.as_mut().map(|it| &mut it.root),
        ];
        ensure!(roots.iter().any(Option::is_some), "{} names no tool", project.name);
        for root in roots.into_iter().flatten() {
            *root = folder.join(&root);
            ensure!(root.is_dir(), "{} is not a folder", root.display());
        }
    }
    Ok(projects)
}

impl BenchSuite {
    /// The filters, as both forge and medusa take them.
    pub fn filters(&self) -> Vec<String> {
        [("path", &self.path), ("contract", &self.contract), ("test", &self.test)]
            .into_iter()
            .filter_map(|(name, filter)| Some(format!("--match-{name}={}", filter.as_ref()?)))
            .collect()
    }

    /// The filters, without the tests that only one of the tools runs.
    pub fn fuzzed_filters(&self) -> Vec<String> {
        let except = self.except.as_ref().map(|it| format!("|{it}")).unwrap_or_default();
        [self.filters(), vec![format!(r"--no-match-test=^testFail|^test.*\(\)${except}")]].concat()
    }

    /// The same tests, for medusa.
    pub fn target(&self) -> BenchTarget {
        let args = [vec!["--config=foundry.toml".to_owned()], self.filters()].concat();
        BenchTarget { root: self.root.clone(), args }
    }
}

impl BenchConfig {
    /// The same project, for medusa.
    pub fn target(&self) -> BenchTarget {
        BenchTarget { root: self.root.clone(), args: vec![format!("--config={}", self.config)] }
    }
}

impl BenchHarness {
    /// The arguments that both recon and medusa take.
    pub fn target(&self) -> BenchTarget {
        let args = [".", "--config", &self.config, "--contract", &self.contract];
        BenchTarget { root: self.root.clone(), args: args.map(str::to_owned).into() }
    }
}
