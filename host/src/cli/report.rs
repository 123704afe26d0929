//! `gpulse report`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use gpulse_report::Summary;

use super::files::{Extent, ReadArgs};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Recordings or logs, gzipped or not; - is stdin. Several are taken as one job
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print JSON, which holds more than the text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    detail: Detail,
    #[command(flatten)]
    read: ReadArgs,
}

/// How much of a report to print.
#[derive(Debug, clap::Args)]
pub(super) struct Detail {
    /// Print the whole report, and not only what fits one screen
    #[arg(short, long)]
    verbose: bool,
}

impl Detail {
    pub(super) fn text(&self, summary: &Summary) -> String {
        if self.verbose { format!("{summary:#}") } else { summary.to_string() }
    }
}

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let summary = args.read.open(&args.files, Extent::Window)?.summarize()?;
    let text = if args.json { summary.to_json() } else { args.detail.text(&summary) };
    io::stdout().write_all(text.as_bytes()).context("cannot write the report")
}
