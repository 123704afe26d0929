//! `gpulse compare`.

mod condition;

use std::io::{self, Write};
use std::path::PathBuf;
use std::slice;

use anyhow::{Context, bail};
use gpulse_report::compare::{Comparison, Condition};

use super::console::{self, Usage};
use super::files::{Extent, ReadArgs};

const MAX_RUNS: usize = 200;
/// The exit status when a condition holds.
const FAILED: u8 = 3;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// A recording or a log of each run. The first is the baseline
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print JSON, which holds more than the text
    #[arg(long)]
    json: bool,
    /// Exit with 3 if this holds for any run, as in 'energy>+5%', 'wall>90s', 'peak_mem>70GiB', 'gpu_util<60' or
    /// 'phase:forward:energy>+3%'. Exit with 1 if that cannot be decided
    #[arg(long, value_name = "CONDITION", value_parser = condition::parse)]
    fail_if: Vec<Condition>,
    #[command(flatten)]
    read: ReadArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<u8> {
    match args.files.len() {
        ..2 => bail!(Usage("compare needs two runs or more\nhint: for one, use `gpulse report`".to_owned())),
        2..=MAX_RUNS => {}
        many => bail!(Usage(format!("compare takes up to {MAX_RUNS} runs, and was given {many}"))),
    }
    let mut comparison = Comparison::default();
    for path in &args.files {
        let mut file = args.read.open(slice::from_ref(path), Extent::Window)?;
        let summary = file.summarize()?;
        comparison.push(file.sources[0].name(), &summary);
    }
    args.fail_if.iter().for_each(|condition| comparison.check(condition));

    let text = if args.json { comparison.to_json() } else { comparison.to_string() };
    let written = io::stdout().write_all(text.as_bytes()).context("cannot write the comparison");
    comparison.failures.iter().for_each(|failure| console::say(format_args!("gpulse: {}", failure.text)));
    comparison.undecided.iter().for_each(|failure| console::say(format_args!("gpulse: error: {}", failure.text)));
    // A reader that has closed the pipe must not turn the verdict into a success.
    match (comparison.failures.is_empty(), comparison.undecided.is_empty()) {
        (false, _) => Ok(FAILED),
        (true, false) => Ok(1),
        (true, true) => written.map(|()| 0),
    }
}
