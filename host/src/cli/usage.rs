//! `gpulse usage`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};
use gpulse_report::input::ReadOptions;
use gpulse_report::printable;
use gpulse_report::usage::Grouping;

use super::files::{Extent, PartArgs, summary_options};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Recordings, as those of `gpulse serve -o` or `gpulse record -o`; - is stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What to give a row to
    #[arg(long, value_enum, default_value_t = By::User)]
    by: By,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    part: PartArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum By {
    User,
    Job,
    Container,
}

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let mut options = summary_options();
    options.usage_by = Some(match args.by {
        By::User => Grouping::User,
        By::Job => Grouping::Job,
        By::Container => Grouping::Container,
    });
    let mut files = args.part.open(&args.files, Extent::Window, ReadOptions::default(), options)?;
    let summary = files.summarize()?;
    if let Some(log) = summary.inputs.iter().find(|input| !matches!(input.info.format, "recording" | "unreadable")) {
        bail!(
            "{} is a log, which does not say whose its processes are\n\
             hint: `gpulse report` reads logs; for `usage`, record with `gpulse record -o FILE`",
            printable(log.name.as_deref().unwrap_or_default())
        );
    }
    let usage = summary.usage.expect("the options ask for it");
    let text = if args.json { usage.to_json() } else { usage.to_string() };
    io::stdout().write_all(text.as_bytes()).context("cannot write the table")
}
