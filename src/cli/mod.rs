//! The command line. Only this module prints or exits.

mod cluster;
mod completion;
mod corpus;
mod exit;
mod fuzz;
mod init;
mod logging;
mod progress;
mod replay;
mod shrink;
mod urls;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::exit::Exit;

/// Finds the call sequences that break your contracts' invariants, and shrinks each to the minimum.
///
/// It runs Medusa, Echidna and Foundry projects as they are.
#[derive(Parser)]
#[command(name = "medusa", version, max_term_width = 100, after_long_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Look at the project and write a medusa.yaml for it.
    Init(Box<init::Arguments>),
    /// Run a campaign.
    Fuzz(Box<fuzz::Arguments>),
    /// Run saved sequences against today's code, with traces.
    Replay(Box<replay::Arguments>),
    /// Shrink a saved sequence further.
    Shrink(Box<shrink::Arguments>),
    /// Inspect, compare and tidy corpus directories.
    #[command(subcommand)]
    Corpus(Box<corpus::Command>),
    /// Look at the campaigns that machines share through a server.
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Print completions for a shell.
    Completion(completion::Arguments),
    /// Write the man pages.
    Man(completion::ManArguments),
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let cli = match urls::parse::<Cli>(std::env::args_os().collect()) {
        Ok(cli) => cli,
        Err(error) => {
            // With the stream closed, there is nobody left to tell.
            let _ = error.print();
            return if error.use_stderr() { Exit::Usage } else { Exit::Passed }.into();
        }
    };
    let log = logging::Log::install();
    let ended = match cli.command {
        Command::Fuzz(arguments) => fuzz::run(*arguments, &log),
        Command::Replay(arguments) => replay::run(*arguments, &log),
        Command::Shrink(arguments) => shrink::run(*arguments, &log),
        Command::Init(arguments) => init::run(*arguments, &log),
        Command::Corpus(command) => corpus::run(*command, &log),
        Command::Cluster(command) => cluster::run(&command, &log),
        Command::Completion(arguments) => completion::run(&arguments),
        Command::Man(arguments) => completion::write_man_pages(&arguments),
    };
    ended.unwrap_or_else(|error| Exit::of_error(&error)).into()
}
