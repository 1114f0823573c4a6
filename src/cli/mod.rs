//! The command line. Only this module prints or exits.
//!
//! In: the process's arguments. Out: results on stdout, progress and messages on stderr, and an
//! exit status. A failed test gives status 7, whatever else goes wrong. Each command has a file.
//! The doc comments on commands and flags are the text of `--help`.

mod cluster;
mod completion;
mod corpus;
mod exit;
mod fuzz;
mod init;
mod logging;
mod mutate;
mod progress;
mod replay;
mod shrink;
mod urls;

use std::path::PathBuf;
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
    command: CliCommand,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Look at the project and write a medusa.yaml for it.
    Init(Box<init::InitArgs>),
    /// Run a campaign.
    Fuzz(Box<fuzz::FuzzArgs>),
    /// Run saved sequences against today's code, with traces.
    Replay(Box<replay::ReplayArgs>),
    /// Shrink a saved sequence further.
    Shrink(Box<shrink::ShrinkArgs>),
    /// Plant bugs in the sources, and list those that the tests miss.
    Mutate(Box<mutate::MutateArgs>),
    /// Inspect, compare and tidy corpus directories.
    #[command(subcommand)]
    Corpus(Box<corpus::CorpusCommand>),
    /// Look at the campaigns that machines share through a server.
    #[command(subcommand)]
    Cluster(cluster::ClusterCommand),
    /// Print completions for a shell.
    Completion {
        /// The shell to complete in.
        shell: clap_complete::Shell,
    },
    /// Write the man pages.
    Man {
        /// The folder for medusa.1 and a page for each command.
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let cli = match urls::parse::<Cli>(std::env::args_os().collect()) {
        Ok(cli) => cli,
        Err(error) => {
            // If the stream is closed, the error cannot be reported anywhere.
            let _ = error.print();
            return if error.use_stderr() { Exit::Usage } else { Exit::Passed }.into();
        }
    };
    let log = logging::Log::install();
    let ended = match cli.command {
        CliCommand::Fuzz(arguments) => fuzz::run(*arguments, &log),
        CliCommand::Replay(arguments) => replay::run(*arguments, &log),
        CliCommand::Shrink(arguments) => shrink::run(*arguments, &log),
        CliCommand::Mutate(arguments) => mutate::run(*arguments, &log),
        CliCommand::Init(arguments) => init::run(*arguments, &log),
        CliCommand::Corpus(command) => corpus::run(*command, &log),
        CliCommand::Cluster(command) => cluster::run(&command, &log),
        CliCommand::Completion { shell } => completion::run(shell),
        CliCommand::Man { folder } => completion::write_man_pages(&folder),
    };
    ended.unwrap_or_else(|error| Exit::of_error(&error)).into()
}
