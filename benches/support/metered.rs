//! Runs a program until it has used a given CPU time, whatever share of the machine it gets.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::process::{self, Cost, Finished};

const POLL_PERIOD: Duration = Duration::from_millis(50);
/// `USER_HZ`, the unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

/// A line of output, and how far the program was when it printed the line.
pub struct MeteredLine {
    pub text: String,
    /// The CPU seconds since the budget began, without child processes.
    pub cpu: f64,
    pub at: Instant,
}

/// A program that has ended.
pub struct MeteredRun {
    pub ended: Finished,
    /// The lines from the start of the budget to its end.
    pub lines: Vec<MeteredLine>,
    /// The peak memory without child processes, if the program ran until the budget ended.
    own_peak_megabytes: Option<f64>,
    /// The CPU seconds since the budget began, at each poll.
    progress: Vec<(SystemTime, f64)>,
}

impl MeteredRun {
    /// The CPU seconds since the budget began, at the first poll after `time`.
    pub fn cpu_at(&self, time: SystemTime) -> f64 {
        let next = self.progress.iter().find(|(at, _)| *at >= time).or(self.progress.last());
        next.map_or(0.0, |(_, cpu)| *cpu)
    }

    /// The cost of the budget alone, or an error if `program` did not last that long.
    pub fn cost_of_budget(&self, program: &str) -> Result<Cost> {
        let Some(peak_megabytes) = self.own_peak_megabytes else {
            bail!("{program} ended early, with {}:\n{}", self.ended.status, self.ended.tail());
        };
        let wall = self.lines.first().map_or(0.0, |line| line.at.elapsed().as_secs_f64());
        Ok(Cost { cpu: self.cpu_at(SystemTime::now()), wall, peak_megabytes })
    }
}

/// When to stop a program, and how.
pub struct Budget {
    pub cpu_seconds: u64,
    /// The budget begins at the first line that contains this text, or else at the start.
    pub after: Option<&'static str>,
    /// The signal's name, as `kill` takes it.
    pub signal: &'static str,
}

/// Runs `command`, and signals it once `budget` is used up.
pub fn run(mut command: Command, budget: &Budget) -> Result<MeteredRun> {
    cpu_seconds(std::process::id()).context("a budget of CPU time needs Linux's /proc")?;
    let (reader, writer) = std::io::pipe()?;
    let (child, started) = process::start(command.stdout(writer.try_clone()?).stderr(writer))?;
    // The command holds the pipe open.
    drop(command);
    let (id, (sender, inbox)) = (child.id(), mpsc::channel());
    let mut printed = BufReader::new(reader).split(b'\n').map_while(Result::ok);
    std::thread::spawn(move || printed.try_for_each(|line| sender.send(line)));

    let mut begun = budget.after.is_none().then_some(0.0);
    let (mut output, mut lines, mut own_peak_megabytes) = (String::new(), Vec::new(), None);
    let mut progress = Vec::new();
    loop {
        let text = match inbox.recv_timeout(POLL_PERIOD) {
            Ok(line) => Some(String::from_utf8_lossy(&line).into_owned()),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => break,
        };
        let now = cpu_seconds(id)?;
        if let Some(text) = &text {
            output.extend([text, "\n"]);
            begun = begun.or(budget.after.is_some_and(|it| text.contains(it)).then_some(now));
        }
        let Some(begun) = begun.filter(|_| own_peak_megabytes.is_none()) else { continue };
        let cpu = now - begun;
        progress.push((SystemTime::now(), cpu));
        lines.extend(text.map(|text| MeteredLine { text, cpu, at: Instant::now() }));
        if cpu >= budget.cpu_seconds as f64 {
            own_peak_megabytes = Some(peak_megabytes(id)?);
            let sent = Command::new("kill").args(["-s", budget.signal, &id.to_string()]).status();
            ensure!(sent.context("cannot start kill")?.success(), "cannot stop process {id}");
        }
    }
    let (status, cost) = process::wait(child, started)?;
    Ok(MeteredRun { ended: Finished { status, cost, output }, lines, own_peak_megabytes, progress })
}

/// The user and system time of all threads of a process.
fn cpu_seconds(id: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat"))?;
    // The program's name, in parentheses, may hold spaces.
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let (user, system) = fields.skip(11).next_tuple().context("no times in /proc")?;
    Ok((user.parse::<f64>()? + system.parse::<f64>()?) / TICKS_PER_SECOND)
}

/// 0 for a process that has just ended.
fn peak_megabytes(id: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{id}/status"))?;
    let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    Ok(kibibytes.map_or(Ok(0.0), str::parse::<f64>)? * 1024.0 / 1e6)
}
