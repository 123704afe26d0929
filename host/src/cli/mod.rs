//! The `gpulse` command.

mod compare;
mod console;
mod demo;
mod destination;
mod export;
mod files;
mod list;
mod load_sensor;
mod manual;
mod mark;
mod record;
mod recording;
mod report;
mod rotation;
mod run;
mod sampling;
mod serve;
mod terminal;
mod top;
mod units;
mod usage;
mod view;

use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, Parser, Subcommand};

use crate::compat::prmon;
use crate::{WorkerCommand, job};

const EXAMPLES: &str = "\
Examples:
  gpulse demo                      see a report, with no GPU
  gpulse top                       see which GPUs are free, and who has the rest
  gpulse run -- python train.py    record a job and report on it
  gpulse report nvidia-smi.log     report on a log that you already have

Exit status: 0; 1 for a failure; 2 for wrong usage; 3 if a condition of `compare` holds.
`run` exits as its job did.";

/// What a job did on its GPUs, and what each part of it cost in energy.
#[derive(Debug, Parser)]
#[command(name = "gpulse", bin_name = "gpulse", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Report on a bundled recording of a real job; needs no GPU
    Demo(demo::Args),
    /// Show who is on the GPUs, and what they are doing, as it happens
    Top(top::Args),
    /// Run a job, record it, and report on it when it ends
    Run(run::Args),
    /// Sample the GPUs to a recording, or print the samples as they come
    Record(record::Args),
    /// Show the GPUs, the source in use, and which metrics each has
    List(list::Args),
    /// Summarise recordings or nvidia-smi logs
    Report(report::Args),
    /// Set runs side by side, and fail if one is worse than a limit
    Compare(compare::Args),
    /// Say who held the GPUs in recordings, and for how much of that time they were idle
    Usage(usage::Args),
    /// Convert recordings or logs to another format
    Export(export::Args),
    /// Write a self-contained web page of recordings or logs
    View(view::Args),
    /// Mark a phase, from a script under `gpulse run`
    Mark(mark::Args),
    /// Serve metrics to Prometheus
    Serve(serve::Args),
    /// Act as a Grid Engine load sensor
    LoadSensor(load_sensor::Args),
    /// Act as prmon, with its flags and files
    #[command(disable_help_flag = true)]
    Prmon {
        /// prmon's own command line: see `gpulse prmon --help`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "FLAGS AND JOB")]
        words: Vec<OsString>,
    },
    /// Print the completion script for a shell
    Completions(manual::CompletionArgs),
    /// Print the man page
    Man,
}

/// Runs a command line, whose first word is the program's name, and returns the exit status.
///
/// `worker` must start a process that calls this function too. It blocks signals and reaps children, so it is for a
/// process that does nothing else.
pub fn main(arguments: impl IntoIterator<Item = OsString>, worker: &WorkerCommand) -> u8 {
    if let Some(status) = crate::run_worker_if_asked().or_else(job::run_probe_if_asked) {
        return status;
    }
    match Cli::try_parse_from(with_role(arguments.into_iter().collect())) {
        Ok(cli) => dispatch(cli.command, worker).unwrap_or_else(|error| console::fail(&error)),
        Err(refusal) => {
            refusal.print().ok();
            refusal.exit_code() as u8
        }
    }
}

/// Grid Engine passes no arguments, and the PanDA pilot looks for `prmon`, so a name can stand for a command.
fn with_role(mut arguments: Vec<OsString>) -> Vec<OsString> {
    match arguments.first().and_then(|program| Path::new(program).file_name()?.to_str()) {
        Some("prmon") => arguments.insert(1, "prmon".into()),
        Some("gpulse-load-sensor") => arguments.insert(1, "load-sensor".into()),
        _ => {}
    }
    arguments
}

fn dispatch(command: Command, worker: &WorkerCommand) -> anyhow::Result<u8> {
    match command {
        Command::Run(args) => return run::run(args, worker),
        Command::Compare(args) => return compare::run(args),
        Command::Prmon { words } => return prmon::run(words, worker),
        Command::Demo(args) => demo::run(&args),
        Command::Top(args) => top::run(&args, worker),
        Command::Record(args) => record::run(args, worker),
        Command::List(args) => list::run(args, worker),
        Command::Report(args) => report::run(args),
        Command::Usage(args) => usage::run(args),
        Command::Export(args) => export::run(args),
        Command::View(args) => view::run(args),
        Command::Mark(args) => mark::run(args),
        Command::Serve(args) => serve::run(args, worker),
        Command::LoadSensor(args) => load_sensor::run(args, worker),
        Command::Completions(args) => manual::completions(&args, Cli::command()),
        Command::Man => manual::man(Cli::command()),
    }
    .map(|()| 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }
}
