//! `gpulse demo`.

use std::io::Write;
use std::path::{Path, PathBuf};

use gpulse_core::codec::{Decoder, HEADER, MAX_FRAME, Writer};
use gpulse_core::{Record, Sink};
use gpulse_report::Summarizer;

use super::destination::numbered_names;
use super::report::Detail;
use super::{console, files, view};

/// `gpulse run` on a small transformer's training, on an H100 that a second, idle process shared.
const RECORDING: &[u8] = include_bytes!("../../assets/demo.gpulse");
/// The recording's name on the page, by which an earlier demo's page is known too.
const NAME: &str = "a PyTorch job on an H100 (gpulse demo)";
const PAGE: &str = "gpulse-demo.html";

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Print the report as JSON, and write no page
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    detail: Detail,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    let mut summarizer = Summarizer::new(files::summary_options());
    let mut replayed = HEADER.to_vec();
    let mut writer = Writer::new(vec![0; MAX_FRAME], |frame: &[u8]| replayed.extend(frame));
    Decoder::new(vec![0; MAX_FRAME]).feed(RECORDING, &mut |mut record: Record<'_>| {
        if let Record::Origin(origin) = &mut record {
            origin.replay = true;
        }
        summarizer.record(record);
        writer.record(record);
    });
    writer.flush();

    let summary = summarizer.finish();
    let text = if args.json { summary.to_json() } else { args.detail.text(&summary) };
    std::io::stdout().write_all(text.as_bytes())?;
    if !args.json {
        let page = page_path();
        match view::write_page(&page, NAME, &replayed) {
            Ok(()) => console::say(format_args!("\nFor the charts, open {}.", page.display())),
            Err(error) => console::warn(format_args!("{error:#}")),
        }
        console::say("On a machine with a GPU: gpulse run -- python train.py");
    }
    Ok(())
}

/// The first name that is free, or that an earlier demo took.
fn page_path() -> PathBuf {
    let is_ours = |path: &Path| std::fs::read_to_string(path).is_ok_and(|page| page.contains(NAME));
    numbered_names(Path::new(PAGE), 1).find(|path| !path.exists() || is_ours(path)).expect("the names never end")
}
