//! Compiles a project again with some of its sources replaced, and touches none of its files.
//!
//! solc is run directly, in a Foundry or Hardhat project too.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tracing::info;

use super::assemble::Assembler;
use super::solc::{self, Job, SolcProject};
use super::solc_output::{CompileError, Output};
use super::{Project, Route, forge, selection};
use crate::config::Settings;

/// A source file as solc understands it.
pub(crate) struct SyntaxTree {
    pub path: String,
    pub text: String,
    pub json: Box<RawValue>,
}

/// The sources of one run of solc. Their trees refer to each other's nodes by id.
pub(crate) struct Analysis {
    pub trees: Vec<SyntaxTree>,
    /// False for the sources that no test imports, which no build includes.
    pub is_built: bool,
}

pub(crate) struct Rebuilder {
    settings: Settings,
    project: SolcProject,
    /// The runs that compile the tests.
    jobs: Vec<Job>,
    /// The compiler settings that are still to be tried, the quickest to compile last.
    pipelines: Vec<Value>,
}

impl Rebuilder {
    /// Analyses the tests with their imports, and the other files of the project that are `wanted`.
    /// That function is given the project's folder and a file's path from there.
    pub fn new(
        settings: &Settings,
        wanted: impl Fn(&Path, &str) -> bool,
    ) -> Result<(Self, Vec<Analysis>)> {
        let (route, target, options) = super::route(settings)?;
        let project = match route {
            Route::Forge(root) => forge::solc_project(settings, &root, &target)?,
            Route::Vyper => bail!("{} is Vyper, and only Solidity is mutated", target.display()),
            Route::Solc | Route::CryticCompile => SolcProject::plain(settings, &options, &target)?,
        };
        let SolcProject { root, files, .. } = &project;
        let last = RefCell::default();
        selection::build_needed(settings, root, &target, files, |roots| {
            let jobs = project.jobs(settings, roots)?;
            let (outline, analyses) = analyse(root, &jobs, true)?;
            last.replace((jobs, analyses));
            Ok(outline)
        })?;
        let (jobs, mut analyses): (Vec<Job>, Vec<Analysis>) = last.into_inner();
        jobs.iter().for_each(|job| info!("Using {}", job.solc));
        let is_built = |file: &str| jobs.iter().any(|job| job.text(file).is_ok());
        let others =
            files.iter().filter(|it| wanted(root, it) && !is_built(it)).cloned().collect_vec();
        if !others.is_empty() {
            analyses.extend(analyse(root, &project.jobs(settings, &others)?, false)?.1);
        }
        let pipelines = pipelines(&project.solc_settings);
        Ok((Self { settings: settings.clone(), project, jobs, pipelines }, analyses))
    }

    /// The folder that the sources' paths start from.
    pub fn root(&self) -> &PathBuf {
        &self.project.root
    }

    /// Builds the tests, with these `texts` in place of those files' own.
    ///
    /// The optimizer and the IR take most of solc's time, so they are used only once the project
    /// has failed to compile without them, and only if its own settings have them.
    pub fn build(
        &mut self,
        texts: &BTreeMap<&str, &str>,
    ) -> Result<Result<Project, Vec<CompileError>>> {
        loop {
            let mut jobs = self.jobs.clone();
            for Job { input, .. } in &mut jobs {
                let pipeline = self.pipelines.last().and_then(Value::as_object);
                pipeline
                    .into_iter()
                    .flatten()
                    .for_each(|(key, it)| input["settings"][key] = it.clone());
                for (path, text) in texts {
                    input["sources"]
                        .get_mut(path)
                        .into_iter()
                        .for_each(|it| it["content"] = json!(text));
                }
            }
            let built = solc::build(&self.project.root, &jobs)?;
            match built {
                Err(errors)
                    if self.pipelines.len() > 1 && !errors.iter().any(|it| it.is_in_source) =>
                {
                    tracing::debug!("{}", solc::failure(&errors));
                    self.pipelines.pop();
                }
                _ => {
                    return Ok(
                        built.map(|it| it.with_report_paths(&self.project.root, &self.settings))
                    );
                }
            }
        }
    }
}

/// Overrides of the project's `own` compiler settings: none, and then ever quicker ones.
fn pipelines(own: &Value) -> Vec<Value> {
    let mut all = vec![json!({})];
    let mut quicker = json!({});
    if own["viaIR"] == true {
        quicker["viaIR"] = json!(false);
        all.push(quicker.clone());
    }
    if own["optimizer"]["enabled"] == true {
        quicker["optimizer"] = json!({"enabled": false});
        all.push(quicker);
    }
    all
}

/// Runs `jobs` without generating code. The project that this gives has only names and ABIs.
fn analyse(root: &Path, jobs: &[Job], is_built: bool) -> Result<(Project, Vec<Analysis>)> {
    let (mut assembler, mut analyses) = (Assembler::default(), Vec::new());
    for mut job in jobs.iter().cloned() {
        job.input["settings"]["outputSelection"] = json!({"*": {"": ["ast"], "*": ["abi"]}});
        let printed = job.run(root)?;
        let output = Output::parse(&printed, &job)?;
        if let errors @ [_, ..] = &output.errors()[..] {
            return Err(solc::failure(errors));
        }
        let trees = output.trees().map(|(path, json)| {
            let json = json.with_context(|| {
                format!("{path} cannot be instrumented: that needs solc 0.4.12 or later")
            })?;
            Ok(SyntaxTree {
                path: path.to_owned(),
                text: job.text(path)?.to_owned(),
                json: json.to_owned(),
            })
        });
        analyses.push(Analysis { trees: trees.collect::<Result<_>>()?, is_built });
        output.add_to(&mut assembler, &job)?;
    }
    Ok((assembler.finish(), analyses))
}
