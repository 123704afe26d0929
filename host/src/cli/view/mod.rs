//! `gpulse view`.

mod browser;
mod page;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use gpulse_report::{Summary, printable};

use self::page::{Manifest, Page};
use super::console::{self, Usage};
use super::destination::numbered_names;
use super::files::{self, Extent, Files, ReadArgs, Source};

// What the page takes. It checks these too, but whoever writes a page should learn of them before mailing it.
const MAX_BYTES: u64 = 1_000_000_000;
const MAX_SAMPLES: u64 = 100_000_000;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Recordings or logs, gzipped or not; - is stdin. Several are taken as one job. With none, the page is empty
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write the page here, where - is stdout, and do not open it
    #[arg(short, long, value_name = "OUT.html")]
    output: Option<PathBuf>,
    /// Overwrite OUT.html if it exists
    #[arg(long)]
    force: bool,
    /// Lay two files side by side, as two runs. --from and --to are times of the first
    #[arg(long)]
    compare: bool,
    #[command(flatten)]
    read: ReadArgs,
}

pub(super) fn run(args: Args) -> anyhow::Result<()> {
    let groups: Vec<&[PathBuf]> = match (args.compare, args.files.len()) {
        (true, 2) => args.files.chunks(1).collect(),
        (true, _) => bail!(Usage("--compare takes two files".to_owned())),
        (false, 0) => Vec::new(),
        (false, _) => vec![&args.files],
    };
    let mut runs = Vec::new();
    for paths in groups {
        // The page shows the same span of each run, counted from its own start.
        let read = if runs.is_empty() { &args.read } else { &args.read.at_all_times() };
        runs.push(checked(read.open(paths, Extent::All)?)?);
    }
    let mut manifest =
        runs.first().map_or_else(Manifest::default, |first| Manifest::new(&first.read_options, &first.options));
    manifest.runs =
        runs.iter().map(|run| run.sources.iter().map(|source| source.name().to_owned()).collect()).collect();
    let mut sources: Vec<Source> = runs.iter_mut().flat_map(|run| run.sources.drain(..)).collect();
    let phases = args.read.phases.as_deref().map(open_phases).transpose()?;
    manifest.phases = phases.as_ref().map(|source| source.name().to_owned());
    sources.extend(phases);

    let path = args.output.clone().unwrap_or_else(|| unused_name(args.files.first()));
    if path == Path::new("-") {
        return write_sources(std::io::stdout().lock(), &manifest, &sources);
    }
    let mut file = files::create(&path, args.force, &sources)?;
    write_sources(&mut file, &manifest, &sources).with_context(|| format!("cannot write {}", path.display()))?;
    file.commit()?;
    console::say(format_args!("gpulse: wrote {}", printable(&path.to_string_lossy())));
    if args.output.is_none() && !browser::open(&path) {
        console::say(
            "gpulse: no browser could be started here; the page needs nothing else, so copy it and open it anywhere",
        );
    }
    Ok(())
}

/// Writes a page of one recording to `path`, in place of any file that is there.
pub(super) fn write_page(path: &Path, name: &str, recording: &[u8]) -> anyhow::Result<()> {
    let manifest = Manifest { runs: vec![vec![name.to_owned()]], ..Manifest::default() };
    let mut file = files::create(path, true, &[])?;
    let mut page = Page::begin(&mut file, &manifest)?;
    page.add(recording)?;
    page.finish()?;
    file.commit()
}

fn write_sources(out: impl std::io::Write, manifest: &Manifest, sources: &[Source]) -> anyhow::Result<()> {
    let mut page = Page::begin(out, manifest)?;
    for source in sources {
        page.add(source.bytes().with_context(|| format!("cannot read {}", printable(source.name())))?)?;
    }
    Ok(page.finish()?)
}

/// Reads a run as `report` does, so that what the page could not show fails here, with the same errors and warnings.
fn checked(mut run: Files) -> anyhow::Result<Files> {
    run.split_stream()?;
    run.sources.iter_mut().try_for_each(Source::keep)?;
    if run.size() > Some(MAX_BYTES) || count_samples(&run.summarize()?) > MAX_SAMPLES {
        bail!(
            "the input is too large for a page, which takes up to 1,000 MB and 100 million samples\n\
             hint: `gpulse report` reads input of any size, and `gpulse export --format csv --from T --to T` cuts out a part"
        );
    }
    Ok(run)
}

fn count_samples(summary: &Summary) -> u64 {
    let gpus = summary.gpus.iter().flat_map(|gpu| gpu.partitions.iter().chain([gpu])).map(|gpu| &gpu.metrics);
    let processes = summary.processes.iter().chain(&summary.other_processes).map(|process| &process.metrics);
    gpus.chain(processes).flat_map(|metrics| metrics.iter()).map(|(_, stats)| stats.count).sum()
}

fn open_phases(path: &Path) -> anyhow::Result<Source> {
    if !path.is_file() {
        bail!("the phases are read twice for a page, so they cannot come from a pipe\nhint: save them in a file first");
    }
    Source::open(path)
}

/// A name in the current folder, after the first input: `job.html` or, if that is taken, `job-2.html` and so on.
fn unused_name(input: Option<&PathBuf>) -> PathBuf {
    let name = input.and_then(|path| path.file_name()).map(|name| name.to_string_lossy()).filter(|name| name != "-");
    let name = name.unwrap_or("gpulse".into());
    let stem = Path::new(name.trim_end_matches(".gz")).file_stem().unwrap_or_default().to_string_lossy();
    let is_free = |path: &PathBuf| path.symlink_metadata().is_err();
    numbered_names(Path::new(&format!("{stem}.html")), 2).find(is_free).expect("the names never end")
}
