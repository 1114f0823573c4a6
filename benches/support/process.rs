//! Runs a program and measures it.

use std::fs::{self, File};
use std::process::{Child, Command, ExitStatus};
use std::time::Instant;

use anyhow::{Context, Result};
use wait4::Wait4;

/// What a process used, together with the processes that it waited for.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    /// User and system seconds.
    pub cpu: f64,
    pub wall: f64,
    pub peak_megabytes: f64,
}

impl Cost {
    /// The cost of two processes, one after the other.
    pub fn then(self, next: Self) -> Self {
        Self {
            cpu: self.cpu + next.cpu,
            wall: self.wall + next.wall,
            peak_megabytes: self.peak_megabytes.max(next.peak_megabytes),
        }
    }

    /// The CPU seconds used by `wall` seconds after the start, at an even pace.
    pub fn cpu_at(self, wall: f64) -> f64 {
        wall * self.cpu / self.wall
    }
}

/// A process that has ended.
pub struct Finished {
    pub status: ExitStatus,
    pub cost: Cost,
    /// Both stdout and stderr.
    pub output: String,
}

impl Finished {
    /// The end of the output, for an error message.
    pub fn tail(&self) -> String {
        let lines: Vec<_> = self.output.lines().collect();
        lines[lines.len().saturating_sub(20)..].join("\n")
    }
}

/// Runs `command` to its end. Output goes to a file, so that no reader competes for the CPU.
pub fn run(command: &mut Command) -> Result<Finished> {
    let log = tempfile::NamedTempFile::new()?;
    let file = File::create(&log)?;
    let (child, started) = start(command.stdout(file.try_clone()?).stderr(file))?;
    let (status, cost) = wait(child, started)?;
    Ok(Finished { status, cost, output: String::from_utf8_lossy(&fs::read(&log)?).into_owned() })
}

pub fn start(command: &mut Command) -> Result<(Child, Instant)> {
    let started = Instant::now();
    let child = command.spawn();
    Ok((
        child.with_context(|| format!("cannot start {}", command.get_program().display()))?,
        started,
    ))
}

pub fn wait(child: Child, started: Instant) -> Result<(ExitStatus, Cost)> {
    let ended = child.wait4()?;
    let cost = Cost {
        cpu: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
        wall: started.elapsed().as_secs_f64(),
        peak_megabytes: ended.rusage.maxrss as f64 / 1e6,
    };
    Ok((ended.status, cost))
}
