//! `gpulse export`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use gpulse_report::SummaryOptions;
use gpulse_report::export::{Export, Format, Pass};

use super::console::{self, Usage};
use super::files::{self, Extent, Files, OutputFile, ReadArgs, Source};
use super::units;
use crate::clock::micros;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Recordings or logs, gzipped or not; - is stdin. Several make one export
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What to write
    #[arg(long, value_parser = format_parser())]
    format: Format,
    /// Write here and not to stdout. For util-matrix, the start of the names OUT_gpu.csv and OUT_mem.csv
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Overwrite OUT if it exists
    #[arg(long)]
    force: bool,
    /// Only the GPU with this index, without its partitions
    #[arg(long, conflicts_with = "gpus", value_name = "INDEX")]
    gpu: Option<u16>,
    /// For csv and jsonl: put every series on one grid, as its mean over each step of this length, such as 1s
    #[arg(long, value_name = "PERIOD", value_parser = grid_step)]
    every: Option<Duration>,
    /// With --format trace: add to this trace of PyTorch's profiler, on the same clock
    #[arg(long, value_name = "TRACE.json")]
    merge: Option<PathBuf>,
    #[command(flatten)]
    read: ReadArgs,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.iter().map(|format| format.name())).try_map(|name| name.parse::<Format>())
}

fn grid_step(text: &str) -> Result<Duration, String> {
    let step = Some(units::duration(text)?).filter(|&step| step >= Duration::from_millis(10));
    step.ok_or_else(|| "it must be 10ms or more: no GPU is sampled faster".to_owned())
}

pub(super) fn run(mut args: Args) -> anyhow::Result<()> {
    args.output = args.output.filter(|path| path.as_os_str() != "-");
    if args.output.is_none() && args.format.suffixes().len() > 1 {
        bail!(Usage(format!("{} writes two files\nhint: give the start of their names, as in -o run", args.format)));
    }
    if args.merge.is_some() && args.format != Format::Trace {
        bail!(Usage("--merge goes only with --format trace".to_owned()));
    }
    let extent = match args.format {
        Format::Jsonl | Format::Csv | Format::UtilMatrix => Extent::Window,
        _ => Extent::All,
    };
    let mut files = args.read.open(&args.files, extent)?;
    let mut outputs = create_outputs(&args, &files)?;
    let mut stdout = io::stdout();
    let shows_progress = !outputs.is_empty() || !stdout.is_terminal();
    let writers: Vec<&mut dyn Write> = match &mut outputs[..] {
        [] => vec![&mut stdout],
        outputs => outputs.iter_mut().map(|output| output as _).collect(),
    };
    let mut export = start(&args, writers, &files.options)?;
    if let Some(step) = args.every {
        export = export.every(micros(step)).map_err(|error| Usage(format!("--every: {error}")))?;
    }
    if args.format.reads_twice() {
        files.split_stream()?;
        files.sources.iter_mut().try_for_each(Source::keep)?;
    }
    if files.sources.len() > 1 {
        export = export.of_many_files(&files.heads, files.options.machines)?;
        files.put_recorders_in_time_order();
    }

    let passes = 1 + u64::from(args.format.reads_twice());
    let progress = files::Progress::new(files.size().map(|size| size * passes), shows_progress);
    let (infos, notes) = loop {
        let infos = files.read_all(&mut export, &progress, Export::has_failed)?;
        match export.end_pass()? {
            Pass::Again(next) => export = next,
            Pass::Done(notes) => break (infos, notes),
        }
    };
    drop(progress);
    files.warn_of(&infos);
    notes.iter().for_each(|note| console::say(format_args!("gpulse: {note}")));
    outputs.into_iter().try_for_each(OutputFile::commit)
}

fn start<W: Write>(args: &Args, mut writers: Vec<W>, options: &SummaryOptions) -> anyhow::Result<Export<W>> {
    let export = match &args.merge {
        None => Export::new(args.format, writers, options)?,
        Some(path) => {
            let cannot = || format!("cannot merge with {}", path.display());
            let trace = std::fs::read(path).with_context(cannot)?;
            Export::merging_trace(writers.remove(0), options, &trace).with_context(cannot)?
        }
    };
    Ok(args.gpu.into_iter().fold(export, Export::only_gpu))
}

fn create_outputs(args: &Args, files: &Files) -> anyhow::Result<Vec<OutputFile>> {
    let Some(stem) = &args.output else { return Ok(Vec::new()) };
    let create = |suffix| {
        let mut path = stem.clone().into_os_string();
        path.push(suffix);
        files::create(path.as_ref(), args.force, &files.sources)
    };
    args.format.suffixes().iter().map(create).collect()
}
