//! What sharing a campaign gains and costs. docs/clusters.md has the method.

pub mod support;

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Barrier;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use medusa::internal::cluster::{self, Channel, EntryId, Heartbeat, Server, Stream, poll_interval};

use support::Tools;
use support::medusa::{Limit, MedusaRun, fuzz, start};
use support::project::{BenchTarget, Selection};
use support::table::{Table, figure, spread};

/// Runs nodes against a redis-server of its own, on loopback.
#[derive(Parser)]
struct ClusterFlags {
    #[command(flatten)]
    projects: Selection,
    #[command(flatten)]
    tools: Tools,
    /// What to measure
    #[arg(long, value_delimiter = ',', default_value = "race,cost,traffic")]
    parts: Vec<ClusterPart>,
    /// The length of each campaign, and of the simulation
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    seconds: u64,
    /// How many seeds to run, counting from 1
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// How many nodes to simulate
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=1000))]
    nodes: u64,
    /// The server's program
    #[arg(long, value_name = "PATH", default_value = "redis-server", value_parser = support::program)]
    redis: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum ClusterPart {
    /// Two nodes of one worker against one process of two
    Race,
    /// A node's speed against that of a process alone
    Cost,
    /// The server's load from two real nodes, and then from simulated ones
    Traffic,
}

/// An empty server, which ends when this is dropped.
struct RedisProcess {
    child: Child,
    url: String,
}

/// What a server has done so far, and its memory.
struct Load {
    at: Instant,
    figures: redis::InfoDict,
}

fn main() -> Result<()> {
    let Some(flags) = support::flags::<ClusterFlags>() else { return Ok(()) };
    let measure = |project: &support::project::BenchProject| {
        let target = project.medusa.as_ref().context("it has no entry for medusa")?;
        start(&flags.tools, target)?;
        println!("{}\n", project.name);
        for part in &flags.parts {
            let table = match part {
                ClusterPart::Race => flags.race(target),
                ClusterPart::Cost => flags.cost(target),
                ClusterPart::Traffic => flags.traffic(target),
            };
            print!("{}", table?);
        }
        Ok(())
    };
    support::measure_each(&flags.projects.load()?, |project| project.name.clone(), measure)
}

impl ClusterFlags {
    /// Runs a one-worker node for each seed, all at once.
    fn nodes(
        &self,
        redis: &RedisProcess,
        target: &BenchTarget,
        seeds: &[u64],
    ) -> Result<Vec<MedusaRun>> {
        let args = [&target.args[..], &[format!("--cluster={}", redis.url)]].concat();
        let target = BenchTarget { root: target.root.clone(), args };
        at_once(seeds, |&seed| {
            fuzz(&self.tools, &target, Limit::Seconds(self.seconds), seed, 1, None)
        })
    }

    fn race(&self, target: &BenchTarget) -> Result<Table> {
        let mut table = Table::new(
            "Seed | Bugs, process | Bugs, nodes | Seconds, process | Seconds, nodes | Ratio",
        );
        let mut ratios = Vec::new();
        for seed in 1..=self.seeds {
            let process = times_to_bugs(&[fuzz(
                &self.tools,
                target,
                Limit::Seconds(self.seconds),
                seed,
                2,
                None,
            )?]);
            let nodes =
                self.nodes(&RedisProcess::start(self)?, target, &[seed, seed + self.seeds])?;
            let nodes = times_to_bugs(&nodes);
            let last = process.len().min(nodes.len()).checked_sub(1).context("no bug was found")?;
            ratios.push(nodes[last] / process[last]);
            let counts = [seed as usize, process.len(), nodes.len()].map(|it| it.to_string());
            let times = [process[last], nodes[last], nodes[last] / process[last]].map(figure);
            table.row(counts.into_iter().chain(times));
        }
        table.row(["All", "", "", "", "", &spread(ratios, figure)].map(String::from));
        Ok(table)
    }

    fn cost(&self, target: &BenchTarget) -> Result<Table> {
        let (mut speeds, mut shares) = (Vec::new(), Vec::new());
        let speed = |run: &MedusaRun| run.report.stats.calls as f64 / run.report.stats.seconds;
        for seed in 1..=self.seeds {
            // With no other node, the same seed makes the same calls.
            let alone = fuzz(&self.tools, target, Limit::Seconds(self.seconds), seed, 1, None)?;
            let node = self.nodes(&RedisProcess::start(self)?, target, &[seed])?.remove(0);
            speeds.push(100.0 * (1.0 - speed(&node) / speed(&alone)));
            let [node, alone] = [node, alone].map(|run| run.work().calls_per_cpu_second());
            shares.push(100.0 * (1.0 - node / alone));
        }
        let mut table = Table::new("Calls a second lost, % | Calls a CPU second lost, %");
        table.row([spread(speeds, figure), spread(shares, figure)]);
        Ok(table)
    }

    fn traffic(&self, target: &BenchTarget) -> Result<Table> {
        let mut table = Table::new(
            "Phase | Nodes | Seconds | kB sent a node | kB received a node | Server CPU ms a node | Server MB",
        );
        let redis = RedisProcess::start(self)?;
        let before = redis.load()?;
        self.nodes(&redis, target, &[1, 2])?;
        let fuzzed = redis.load()?;
        table.row(fuzzed.since(&before, "Real nodes, from nothing", 2));

        let server = Server::reach(&redis.url.parse()?)?;
        let campaign = cluster::status(&server)?.pop().context("the nodes left no campaign")?;
        let names = Vec::from_iter((0..self.nodes).map(|node| format!("simulated-{node}")));
        let mut nodes = at_once(&names, |name| Simulated::join(&server, &campaign.identity, name))?;
        let joined = redis.load()?;
        table.row(joined.since(&fuzzed, "Simulated nodes join", self.nodes));

        let (time, barrier) = (Duration::from_secs(self.seconds), Barrier::new(names.len()));
        let posts = at_once(&mut nodes, |node| {
            barrier.wait();
            node.take_part(time)
        })?;
        let posts: u64 = posts.iter().sum();
        table.row(redis.load()?.since(
            &joined,
            &format!("They poll, and post {posts}"),
            self.nodes,
        ));
        at_once(&mut nodes, Simulated::catch_up)?;
        let all = campaign.sequences + posts;
        ensure!(nodes.iter().all(|node| node.sequences == all), "a node has missed sequences");
        println!(
            "The real nodes left {} sequences and {} failures.\n",
            campaign.sequences,
            campaign.failures.len()
        );
        Ok(table)
    }
}

/// Does `work` on each item, on a thread each.
fn at_once<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    std::thread::scope(|scope| {
        let threads = Vec::from_iter(items.into_iter().map(|item| scope.spawn(|| work(item))));
        threads.into_iter().map(|thread| thread.join().expect("it does not panic")).collect()
    })
}

/// The seconds at which each distinct reason was first found by any run, in order.
fn times_to_bugs(runs: &[MedusaRun]) -> Vec<f64> {
    let mut first = BTreeMap::new();
    for test in runs.iter().flat_map(MedusaRun::failed) {
        for failure in [test].into_iter().chain(&test.other_failures) {
            let seconds = first.entry(&failure.reason).or_insert(f64::INFINITY);
            *seconds = failure.found_at_seconds.min(*seconds);
        }
    }
    let mut times = Vec::from_iter(first.into_values());
    times.sort_by(f64::total_cmp);
    times
}

/// A node's requests, without its fuzzing and replaying.
struct Simulated<'a> {
    name: &'a str,
    channel: Channel<'a>,
    corpus: EntryId,
    outcomes: EntryId,
    sequences: u64,
    /// The last real sequence that it read.
    sample: Vec<u8>,
}

impl<'a> Simulated<'a> {
    /// A node posts a sequence about this often, in seconds.
    const POST_EVERY: f64 = 100.0;

    fn join(server: &'a Server, campaign: &str, name: &'a str) -> Result<Self> {
        let channel = Channel::open(server, campaign)?;
        let mut node =
            Self { name, channel, corpus: None, outcomes: None, sequences: 0, sample: Vec::new() };
        node.catch_up()?;
        node.beat()?;
        Ok(node)
    }

    fn beat(&mut self) -> Result<u64> {
        Ok(self.channel.beat(&Heartbeat { node: self.name, ..Heartbeat::default() })?.0)
    }

    fn catch_up(&mut self) -> Result<()> {
        for (stream, cursor) in
            [(Stream::Results, &mut self.outcomes), (Stream::Corpus, &mut self.corpus)]
        {
            let mut is_last = false;
            while !is_last {
                let page = self.channel.read(stream, cursor)?;
                is_last = page.is_last;
                for (id, body) in page.entries {
                    self.sequences += u64::from(stream == Stream::Corpus);
                    (*cursor, self.sample) = (Some(id), body);
                }
            }
        }
        Ok(())
    }

    /// Returns how many sequences it posted.
    fn take_part(&mut self, time: Duration) -> Result<u64> {
        let (started, mut beaten) = (Instant::now(), Instant::now());
        let (mut interval, mut posts) = (poll_interval(self.beat()?), 0);
        while started.elapsed() < time {
            std::thread::sleep(interval);
            self.catch_up()?;
            if rand::random_bool(interval.as_secs_f64() / Self::POST_EVERY) {
                let entries = [(self.sample.clone(), None)];
                posts +=
                    self.channel.post(Stream::Corpus, Some(&self.corpus), &entries)?.len() as u64;
            }
            if beaten.elapsed() >= Duration::from_secs(1) {
                (interval, beaten) = (poll_interval(self.beat()?), Instant::now());
            }
        }
        Ok(posts)
    }
}

impl RedisProcess {
    fn start(flags: &ClusterFlags) -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
        let mut command = Command::new(&flags.redis);
        command.args(["--bind", "127.0.0.1", "--port", &port, "--save", ""]).stdout(Stdio::null());
        let mut redis = Self { child: command.spawn()?, url: format!("redis://127.0.0.1:{port}") };
        while redis.load().is_err() {
            ensure!(redis.child.try_wait()?.is_none(), "the server did not start");
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(redis)
    }

    fn load(&self) -> Result<Load> {
        let mut connection = redis::Client::open(&*self.url)?.get_connection()?;
        Ok(Load { figures: redis::cmd("INFO").query(&mut connection)?, at: Instant::now() })
    }
}

impl Drop for RedisProcess {
    fn drop(&mut self) {
        // It may have ended by itself.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Load {
    fn since(&self, before: &Self, phase: &str, nodes: u64) -> Vec<String> {
        let get = |load: &Self, name| load.figures.get(name).unwrap_or(f64::NAN);
        let each = |name| (get(self, name) - get(before, name)) / nodes as f64;
        let figures = [
            (self.at - before.at).as_secs_f64(),
            each("total_net_input_bytes") / 1e3,
            each("total_net_output_bytes") / 1e3,
            (each("used_cpu_user") + each("used_cpu_sys")) * 1e3,
            get(self, "used_memory") / 1e6,
        ];
        [phase.to_owned(), nodes.to_string()].into_iter().chain(figures.map(figure)).collect()
    }
}
