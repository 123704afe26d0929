//! The `gpulse` command.

mod console;
mod export;
mod files;
mod load_sensor;
mod mark;
mod prmon;
mod report;
mod serve;
mod units;
mod view;

use std::ffi::OsString;

use clap::{Parser, Subcommand};

/// What a job did on its GPUs, and what each part of it cost in energy.
#[derive(Debug, Parser)]
#[command(name = "gpulse", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Summarise recordings or nvidia-smi logs
    Report(report::Args),
    /// Convert a recording or a log to another format
    Export(export::Args),
    /// Write a self-contained web page of a recording or a log
    View(view::Args),
    /// Mark a phase, from a script under `gpulse run`
    Mark(mark::Args),
    /// Serve metrics to Prometheus
    Serve(serve::Args),
    /// Act as a Grid Engine load sensor
    LoadSensor(load_sensor::Args),
    /// Act as prmon, with its flags and files
    Prmon(prmon::Args),
}

/// Runs the command line `arguments`, whose first is the program's name, and returns the exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let outcome = match Cli::parse_from(arguments).command {
        Command::Report(args) => report::run(args),
        Command::Export(args) => export::run(args),
        Command::View(args) => view::run(args),
        Command::Mark(args) => mark::run(args),
        Command::Serve(args) => serve::run(args),
        Command::LoadSensor(args) => load_sensor::run(args),
        Command::Prmon(args) => prmon::run(args),
    };
    outcome.map_or_else(|error| console::fail(&error), |()| 0)
}
