//! Campaigns that fuzz nothing: they confirm, and perhaps shrink, what given files show.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Error, Result, anyhow, ensure};
use itertools::Itertools;
use regex::Regex;
use tracing::info;

use super::hooks::Hooks;
use super::playback::{NamedFile, Playback};
use super::shared::{Campaign, Shared, Work, WorkerSummary};
use super::{Results, Stopper};
use crate::chain::Interrupted;
use crate::config::Settings;
use crate::corpus::{CorpusDirectory, SequenceKind};
use crate::executor::ExecutorFactory;
use crate::harness::{self, Build, Plan, Rule, TestId, TestKind};
use crate::mutators::Techniques;
use crate::providers::SequenceEnd;
use crate::sequence::{Resolver, Step};
use crate::shrink::ShrinkStage;
use crate::triage::{Triage, UnconfirmedFailure, Verdict};

/// Runs saved sequences against today's code.
pub struct Replayer {
    settings: Settings,
    hooks: Hooks,
    stopper: Stopper,
}

/// What came of the files.
pub struct Replayed {
    /// The tests that the files ran. A file that cannot be run is among the errors.
    pub results: Results,
    /// What each file did, before any shrinking.
    pub playbacks: Vec<Playback>,
}

/// What the files did on one harness.
struct Played {
    playbacks: Vec<Playback>,
    /// By test: whether the files evaluated it.
    evaluated: Vec<bool>,
}

impl Replayer {
    pub fn new(settings: Settings) -> Self {
        Self { settings, hooks: Hooks::default(), stopper: Stopper::default() }
    }

    /// A handle that stops the run from any thread.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Runs `files` as they are, and writes nothing.
    pub fn replay(mut self, files: &[PathBuf]) -> Result<Replayed> {
        self.settings.campaign.shrink_limit = 0;
        let mut replayed = self.run(files)?;
        for suite in &mut replayed.results.suites {
            let own = replayed.playbacks.iter().filter(|it| it.harness.name == suite.harness.name);
            for found in suite.tests.iter_mut().flat_map(|test| &mut test.failures) {
                let sources = own.clone().filter(|it| it.steps.starts_with(&found.sequence));
                found.file = sources.min_by_key(|it| it.steps.len()).map(|it| it.path.clone());
            }
        }
        Ok(replayed)
    }

    /// Shrinks each failure and optimum that `file` shows, and saves those that changed in the
    /// corpus directory, or else in the project's `corpus`. The file stays as it is.
    pub fn shrink(mut self, file: &Path, last_stage: Option<ShrinkStage>) -> Result<Replayed> {
        self.hooks.last_stage = last_stage;
        let directory = self.settings.campaign.corpus_dir.clone();
        let corpus_directory =
            CorpusDirectory::new(directory.unwrap_or_else(|| self.settings.root.join("corpus")));
        let Replayed { mut results, playbacks } = self.run(&[file.to_owned()])?;
        for (suite, input) in results.suites.iter_mut().zip(&playbacks) {
            for test in &mut suite.tests {
                let mut save = |steps: &[Step]| {
                    let saved = save_shrunk(&corpus_directory, input, test.test, steps);
                    saved.map_err(|error| results.errors.push(error)).ok()
                };
                test.failures.iter_mut().for_each(|found| found.file = save(&found.sequence));
                test.best_file = test.best.as_ref().and_then(|(_, steps)| save(steps));
            }
        }
        Ok(Replayed { results, playbacks })
    }

    fn run(mut self, files: &[PathBuf]) -> Result<Replayed> {
        let mut results = Results { seed: self.settings.campaign.seed, ..Results::default() };
        let (named, unread): (Vec<_>, _) =
            files.iter().unique().map(|path| NamedFile::read(path)).partition_result();
        results.errors = unread;
        let mut playbacks = Vec::new();
        if named.is_empty() {
            return Ok(Replayed { results, playbacks });
        }
        self.select_suites(&named)?;
        let build = Build::compile(&self.settings)?;
        // By file: why no harness has played it yet.
        let mut causes = named.iter().map(|it| Some(no_suite(it))).collect_vec();
        for plan in harness::plan(&self.settings, &build)? {
            let own = named.iter().zip(&mut causes);
            let own = own.filter(|(it, _)| plan.accepts_saved(it.file.harness())).collect_vec();
            match self.play(&plan, own) {
                Ok(Some(played)) => {
                    self.judge(&played, &mut results)?;
                    playbacks.extend(played.playbacks);
                }
                Ok(None) => {}
                Err(error) => results.errors.push(error),
            }
        }
        for (file, cause) in named.iter().zip(causes) {
            results.errors.extend(cause.map(|it| it.context(NamedFile::refusal(&file.path))));
        }
        results.interrupted = self.stopper.is_stopped();
        Ok(Replayed { results, playbacks })
    }

    /// Where the files name their Foundry suites, no other needs to be compiled.
    fn select_suites(&mut self, named: &[NamedFile]) -> Result<()> {
        let names: Option<Vec<_>> = named.iter().map(|it| it.file.harness()).collect();
        let has_suites = self.settings.rules().has_suites;
        let filter = &mut self.settings.tests.filter;
        if let (true, None, Some(names)) = (has_suites, &filter.contract, names) {
            let mut suites = names.into_iter().map(Plan::suite_of).unique().map(regex::escape);
            filter.contract = Some(Regex::new(&format!("^({})$", suites.join("|")))?);
        }
        Ok(())
    }

    /// Deploys `plan` and plays the files on it. Gives `None` if none of them fits.
    fn play(
        &self,
        plan: &Plan,
        mut named: Vec<(&NamedFile, &mut Option<Error>)>,
    ) -> Result<Option<Played>> {
        if named.is_empty() {
            return Ok(None);
        }
        for cause in named.iter_mut().filter_map(|(_, cause)| cause.as_mut()) {
            *cause = anyhow!("{} was not deployed", plan.name());
        }
        let Some(mut harness) = plan.deploy(&self.stopper.first, None, &self.hooks.extensions())?
        else {
            return Ok(None);
        };
        let campaign = &mut harness.settings.campaign;
        (campaign.workers, campaign.corpus_dir, campaign.cluster) = (1, None, None);
        // Inline config has no say in whether a replay shrinks.
        if self.settings.campaign.shrink_limit == 0 {
            campaign.shrink_limit = 0;
        }
        let harness = Arc::new(harness);
        let mut executor =
            ExecutorFactory::new(harness.clone(), &self.hooks.tests).start(&self.stopper.first)?;
        executor.chain().set_shortcuts(false);
        let mut playbacks = Vec::new();
        for (file, cause) in named {
            match file.play(&mut executor) {
                Ok(playback) => {
                    playbacks.push(playback);
                    *cause = None;
                }
                Err(error) if error.is::<Interrupted>() && cause.is_some() => {
                    *cause = Some(anyhow!("the run was interrupted"));
                }
                Err(error) => *cause = cause.take().and(Some(error)),
            }
        }
        let evaluated = Vec::from_iter(harness.tests().map(|(id, test)| match test.kind {
            TestKind::Optimization => {
                playbacks.iter().flat_map(|it| &it.values).any(|it| it.0 == id)
            }
            _ if test.rule == Rule::HoldsAtEnd => {
                playbacks.iter().any(|it| it.end == SequenceEnd::FullRun)
            }
            _ => executor.evaluated()[id.0],
        }));
        Ok((!playbacks.is_empty()).then_some(Played { playbacks, evaluated }))
    }

    /// Confirms and shrinks what the files showed, in a campaign that fuzzes nothing.
    fn judge(&self, played: &Played, results: &mut Results) -> Result<()> {
        let (hooks, stopper) = (&self.hooks, &self.stopper);
        let (harness, techniques) = (played.playbacks[0].harness.clone(), Techniques::default());
        let campaign = Campaign {
            harness,
            hooks,
            techniques,
            baseline: None,
            stopper,
            call_limit: 0,
            timeout: None,
        };
        let examine: &Work = &|shared, summary| played.examine(shared, summary);
        campaign.run(
            None,
            None,
            Some(examine),
            &mut Default::default(),
            &mut |_| Ok(()),
            results,
        )?;
        if let Some(suite) = results.suites.last_mut() {
            suite.tests.retain(|test| test.status != Verdict::NotRun);
            suite.corpus = played.playbacks.iter().map(|it| it.steps.clone()).collect();
        }
        Ok(())
    }
}

fn no_suite(named: &NamedFile) -> Error {
    match named.file.harness() {
        Some(name) => anyhow!("it belongs to {name}, which is not among the selected tests"),
        None => anyhow!("it names no suite, and no suite with invariants is selected"),
    }
}

fn save_shrunk(
    corpus_directory: &CorpusDirectory,
    input: &Playback,
    id: TestId,
    steps: &[Step],
) -> Result<PathBuf> {
    let Playback { path, harness, .. } = input;
    let test = &harness.tests[id.0].name;
    if steps == input.steps {
        info!("{test}: found nothing smaller than {}", path.display());
        return Ok(path.clone());
    }
    let resolver = Resolver::new(&harness.build.catalog, &harness.deployed);
    let saved = harness.saved_form(&resolver, Some(id), steps);
    // A saved failure that was edited by hand still has the name of its old content.
    let taken = dunce::canonicalize(corpus_directory.path_of(SequenceKind::Failure, &saved)?).ok();
    ensure!(
        taken.is_none() || taken != dunce::canonicalize(path).ok(),
        "the result would replace {}; rename that file, and shrink it again",
        path.display()
    );
    let file = corpus_directory.save(SequenceKind::Failure, &saved)?;
    let (before, after) = (input.steps.len(), steps.len());
    info!("{test}: shrunk from {before} to {after} step(s), saved as {}", file.display());
    Ok(file)
}

impl Played {
    fn examine(&self, shared: &Shared, summary: &mut WorkerSummary) -> Result<()> {
        summary.evaluated.clone_from(&self.evaluated);
        let failures = (self.playbacks.iter())
            .flat_map(|playback| playback.failures.iter().map(move |shown| (playback, shown)));
        // Of several files that show one failure, the shortest is reported.
        let failures = failures.sorted_by_key(|(_, it)| (it.needs_out_of_gas, it.after));
        let failures = failures.map(|(playback, shown)| UnconfirmedFailure {
            failure: shown.failure.clone(),
            sequence: playback.steps[..shown.after].to_vec().into(),
            at_call: 0,
        });
        Triage::new(&shared.triage).examine_all(failures)?;
        for playback in &self.playbacks {
            for &(test, value, done) in &playback.values {
                let sequence = playback.steps[..done].to_vec().into();
                shared.triage.registry.offer_value(test, value, sequence);
            }
        }
        Ok(())
    }
}
