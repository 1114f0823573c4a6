//! Bugs found within a budget, and the time to each. docs/performance.md has the method.

pub mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use itertools::Itertools;

use support::forge::Forge;
use support::medusa::Limit;
use support::project::{BenchProject, Field, Selection};
use support::table::{Table, count_spread, figure, spread};
use support::{Find, Tools, medusa, medusa_go, recon};

/// Fuzzes projects with several seeds, on one worker, and counts the distinct failures.
#[derive(Parser)]
struct BugsFlags {
    #[command(flatten)]
    projects: Selection,
    #[command(flatten)]
    tools: Tools,
    /// Compare with this recon-fuzzer
    #[arg(long, value_name = "PATH", value_parser = support::program)]
    recon: Option<PathBuf>,
    /// Compare with this build of Trail of Bits' Medusa
    #[arg(long, value_name = "PATH", value_parser = support::program)]
    medusa_go: Option<PathBuf>,
    /// The budget of each campaign, in CPU seconds
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    seconds: u64,
    /// How many seeds to run, counting from 1
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// Also run medusa without each of these techniques, one at a time
    #[arg(long, value_name = "TECHNIQUES", value_delimiter = ',')]
    without: Vec<String>,
    /// Also print the time to each bug
    #[arg(long)]
    each_bug: bool,
}

/// What one campaign found.
struct Trial {
    /// The CPU seconds to each distinct failure.
    bugs: BTreeMap<String, f64>,
    /// The bugs known at a random moment of the budget, which rewards finding them early.
    mean_bugs: f64,
    failing_tests: usize,
    /// The CPU seconds to each property that reverted, and failed in no other way.
    reverting: BTreeMap<String, f64>,
    branches: Option<usize>,
    cpu: f64,
    peak_megabytes: f64,
}

/// One tool's campaigns on one project, in the order of their seeds.
struct Series {
    project: String,
    tool: String,
    trials: Vec<Trial>,
}

fn main() -> Result<()> {
    let Some(flags) = support::flags::<BugsFlags>() else { return Ok(()) };
    let projects = flags.projects.load()?;
    let mut all = Vec::new();
    let outcome = support::measure_each(
        &projects,
        |project| project.name.clone(),
        |project| flags.measure(project).map(|series| all.extend(series)),
    );
    print!("{}", summary(&all));
    if projects.len() > 1 {
        print!("{}", totals(&all));
    }
    if flags.each_bug {
        print!("{}", each_find(&all, "Bug", |trial| &trial.bugs));
        print!("{}", each_find(&all, "Reverting property", |trial| &trial.reverting));
    }
    outcome
}

impl BugsFlags {
    fn measure(&self, project: &BenchProject) -> Result<Vec<Series>> {
        let mut all = Vec::new();
        let mut add = |tool: String, trial: &dyn Fn(u64) -> Result<Trial>| {
            let trials = (1..=self.seeds).map(trial).try_collect()?;
            all.push(Series { project: project.name.clone(), tool, trials });
            anyhow::Ok(())
        };
        let medusa_go = self.medusa_go.as_ref().zip(project.medusa_go.as_ref());
        let recon = self.recon.as_ref().zip(project.recon.as_ref());
        let limit = Limit::CpuSeconds(self.seconds);
        // These peers report one failure of each test, so only tests can be counted alike.
        let by_test = medusa_go.is_some() || recon.is_some();
        let distinct_by = by_test.then_some(Field::Test).or(project.distinct_by);
        if let Some(target) = &project.medusa {
            let trial = |seed, without: Option<&str>| {
                let run = medusa::fuzz(&self.tools, target, limit, seed, 1, without)?;
                let trial = self.trial(project, run.finds(), distinct_by, run.cost);
                Ok(Trial { branches: Some(run.report.stats.branches as usize), ..trial })
            };
            medusa::start(&self.tools, target)?;
            add("medusa".into(), &|seed| trial(seed, None))?;
            for technique in &self.without {
                add(format!("medusa without {technique}"), &|seed| trial(seed, Some(technique)))?;
            }
        }
        if let (Some(program), Some(suite)) = (&self.tools.forge, &project.forge) {
            let forge = Forge::new(&self.tools, program, suite)?;
            add("forge".into(), &|seed| {
                let (finds, cost) = forge.finds(self.seconds, seed)?;
                Ok(self.trial(project, finds, None, cost))
            })?;
        }
        if let Some((program, config)) = medusa_go {
            // Medusa takes no seed.
            add("Medusa (Go)".into(), &|_| {
                let run = medusa_go::fuzz(&self.tools, program, config, self.seconds)?;
                Ok(self.trial(project, run.finds(), distinct_by, run.cost))
            })?;
        }
        if let Some((program, harness)) = recon {
            add("recon-fuzzer".into(), &|seed| {
                let (finds, cost) =
                    recon::finds(&self.tools, program, harness, self.seconds, seed)?;
                Ok(self.trial(project, finds, distinct_by, cost))
            })?;
        }
        Ok(all)
    }

    fn trial(
        &self,
        project: &BenchProject,
        mut finds: Vec<Find>,
        distinct_by: Option<Field>,
        cost: support::process::Cost,
    ) -> Trial {
        let is_ignored = |find: &Find| {
            project.ignore.iter().any(|it| find.test.contains(it) || find.reason.contains(it))
        };
        finds.retain(|find| find.seconds <= self.seconds as f64 && !is_ignored(find));
        let reverts = Vec::from_iter(finds.extract_if(.., |find| find.only_reverts));
        let reverts = reverts.into_iter().filter(|it| finds.iter().all(|bug| bug.test != it.test));
        let reverting = earliest(reverts.map(|find| (find.test, find.seconds)));
        let failing_tests = finds.iter().map(|find| &find.test).unique().count();
        let named = finds.into_iter().map(|find| {
            let name = match distinct_by {
                Some(Field::Test) => find.test,
                Some(Field::Reason) => find.reason,
                Some(Field::Location) => find.location,
                None => format!("{} {} {}", find.test, find.reason, find.location),
            };
            (name, find.seconds)
        });
        let bugs = earliest(named);
        Trial {
            mean_bugs: bugs.values().fold(0.0, |sum, at| sum + 1.0 - at / self.seconds as f64),
            bugs,
            failing_tests,
            reverting,
            branches: None,
            cpu: cost.cpu,
            peak_megabytes: cost.peak_megabytes,
        }
    }
}

/// The least time of each name.
fn earliest(times: impl Iterator<Item = (String, f64)>) -> BTreeMap<String, f64> {
    BTreeMap::from_iter(times.into_grouping_map().min_by(|_, a, b| a.total_cmp(b)))
}

impl Trial {
    fn first_bug(&self) -> f64 {
        self.bugs.values().copied().fold(f64::INFINITY, f64::min)
    }
}

fn summary(all: &[Series]) -> Table {
    let mut table = Table::new(
        "Project | Tool | Bugs | Mean over time | Failing tests | Reverting properties | CPU-s to the first | Branches | CPU-s used | Peak MB",
    );
    for Series { project, tool, trials } in all {
        table.row([
            project.clone(),
            tool.clone(),
            count_spread(trials.iter().map(|it| it.bugs.len())),
            mean_and_error(&Vec::from_iter(trials.iter().map(|it| it.mean_bugs))),
            count_spread(trials.iter().map(|it| it.failing_tests)),
            count_spread(trials.iter().map(|it| it.reverting.len())),
            spread(trials.iter().map(Trial::first_bug), figure),
            count_spread(trials.iter().filter_map(|it| it.branches)),
            spread(trials.iter().map(|it| it.cpu), figure),
            figure(trials.iter().map(|it| it.peak_megabytes).fold(0.0, f64::max)),
        ]);
    }
    table
}

/// The mean with its standard error.
fn mean_and_error(samples: &[f64]) -> String {
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    let squares: f64 = samples.iter().map(|sample| (sample - mean).powi(2)).sum();
    if samples.len() < 2 {
        return format!("{mean:.1}");
    }
    format!("{mean:.1} ± {:.1}", (squares / (count - 1.0) / count).sqrt())
}

/// Sums over the projects, seed by seed.
fn totals(all: &[Series]) -> Table {
    let mut table = Table::new("Tool | Projects | Bugs | Projects with a bug | Branches");
    for tool in all.iter().map(|series| &series.tool).unique() {
        let own: Vec<_> = all.iter().filter(|series| series.tool == *tool).collect();
        let total = |count: fn(&Trial) -> Option<usize>| {
            let sum = |seed: usize| own.iter().map(|it| count(&it.trials[seed])).sum::<Option<_>>();
            count_spread((0..own[0].trials.len()).filter_map(sum))
        };
        table.row([
            tool.clone(),
            own.len().to_string(),
            total(|trial| Some(trial.bugs.len())),
            total(|trial| Some(usize::from(!trial.bugs.is_empty()))),
            total(|trial| trial.branches),
        ]);
    }
    table
}

fn each_find(all: &[Series], title: &str, finds: fn(&Trial) -> &BTreeMap<String, f64>) -> Table {
    let mut table = Table::new(&format!("Project | Tool | {title} | Seeds that found it | CPU-s"));
    for Series { project, tool, trials } in all {
        for bug in trials.iter().flat_map(|trial| finds(trial).keys()).collect::<BTreeSet<_>>() {
            let times = trials.iter().map(|trial| finds(trial).get(bug).copied());
            table.row([
                project.clone(),
                tool.clone(),
                bug.split_whitespace().join(" "),
                format!("{} of {}", times.clone().flatten().count(), trials.len()),
                spread(times.map(|time| time.unwrap_or(f64::INFINITY)), figure),
            ]);
        }
    }
    table
}
