//! `gpulse report`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;

use super::files::ReadArgs;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Recordings or logs, gzipped or not; - is stdin. Several are taken as one job
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print JSON, which holds more than the text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let summary = args.read.open(&args.files)?.summarize()?;
    let text = if args.json { summary.to_json() } else { summary.to_string() };
    io::stdout().write_all(text.as_bytes()).context("cannot write the report")
}
