//! The reading that `report`, `usage`, `export`, `compare` and `view` share.

mod args;
mod instant;
mod joined;
mod output;
mod progress;
mod source;
mod stored;
mod summarize;

use anyhow::bail;
use gpulse_core::{Boundary, Sink};
use gpulse_report::input::{Head, InputInfo, ReadOptions, WindowPlanner};
use gpulse_report::{SummaryOptions, printable};

pub(super) use self::args::{Extent, PartArgs, ReadArgs, summary_options};
pub(super) use self::output::{OutputFile, create};
pub(super) use self::progress::Progress;
pub(super) use self::source::Source;
use super::console;

/// Files that are ready to be read, and what the flags ask of them.
#[derive(Debug)]
pub(super) struct Files {
    /// Each file once, with the rotated files of a recorder together and in order.
    pub(super) sources: Vec<Source>,
    pub(super) read_options: ReadOptions,
    pub(super) options: SummaryOptions,
    /// How each of them starts, if that had to be looked up.
    pub(super) heads: Vec<Head>,
}

impl Files {
    fn put_in_order(&mut self) -> anyhow::Result<()> {
        let heads = self.sources.iter_mut().map(|source| source.head(&self.read_options));
        let heads = heads.collect::<anyhow::Result<Vec<_>>>()?;
        let mut sorted: Vec<_> = heads.into_iter().zip(self.sources.drain(..)).collect();
        sorted.sort_by(|(a, _), (b, _)| a.cmp(b));
        (self.heads, self.sources) = sorted.into_iter().unzip();
        Ok(())
    }

    /// Takes each recording in a file that `cat` has made for a file of its own. Returns whether there was such a file.
    fn split_joined(&mut self) -> anyhow::Result<bool> {
        let count = self.sources.len();
        for mut source in std::mem::take(&mut self.sources) {
            let recordings = source.split()?;
            self.sources.extend(recordings.unwrap_or_else(|| vec![source]));
        }
        Ok(self.sources.len() > count)
    }

    /// The same for a lone stream, which is copied to a temporary file if it is a recording.
    pub(super) fn split_stream(&mut self) -> anyhow::Result<()> {
        if let [source] = &mut self.sources[..]
            && source.keep_recording()?
            && self.split_joined()?
        {
            self.put_in_order()?;
        }
        Ok(())
    }

    /// Puts the recorders of each host in the order in which they started, for an output that goes by time.
    pub(super) fn put_recorders_in_time_order(&mut self) {
        (self.heads, self.sources) = Head::by_time(self.heads.drain(..).zip(self.sources.drain(..)));
    }

    /// The size of them all, if it is known.
    pub(super) fn size(&self) -> Option<u64> {
        self.sources.iter().map(Source::size).sum()
    }

    /// From now on reads only what the window needs, if the files allow that. Returns whether they do.
    fn seek_window(&mut self) -> bool {
        let Some(mut planner) = WindowPlanner::new(&self.options) else { return false };
        let plans = self.sources.iter().map(|source| source.plan(&mut planner)).collect::<Option<Vec<_>>>();
        let Some(plans) = plans.filter(|_| planner.is_enough()) else { return false };
        self.sources.iter_mut().zip(plans).for_each(|(source, parts)| source.read_only(parts));
        true
    }

    /// Reads each file into `sink`, until `is_done`, and gives the description of each.
    pub(super) fn read_all<S: Sink>(
        &self,
        sink: &mut S,
        progress: &Progress,
        is_done: fn(&S) -> bool,
    ) -> anyhow::Result<Vec<InputInfo>> {
        let mut infos = Vec::new();
        for source in &self.sources {
            if !infos.is_empty() {
                sink.boundary(Boundary::NewFile);
            }
            infos.push(self.or_left_out(source.read(&self.read_options, sink, progress, is_done), &infos)?);
            if is_done(sink) {
                break;
            }
        }
        self.check_gpus(&infos).map(|()| infos)
    }

    /// Among several, a file that cannot be read at all is left out with a warning: a task may have died before its first write.
    fn or_left_out(&self, outcome: anyhow::Result<InputInfo>, earlier: &[InputInfo]) -> anyhow::Result<InputInfo> {
        outcome.or_else(|error| {
            if earlier.len() + 1 == self.sources.len() && earlier.iter().all(|info| info.format == "unreadable") {
                return Err(error);
            }
            let mut info = InputInfo::default();
            info.format = "unreadable";
            info.skipped = 1;
            info.warnings.push(format!("it is left out: {}", error.root_cause()));
            info.missing_gpus.clone_from(&self.read_options.gpus);
            Ok(info)
        })
    }

    /// Fails if no file has one of the GPUs that were asked for.
    fn check_gpus(&self, infos: &[InputInfo]) -> anyhow::Result<()> {
        let is_missing = |name: &&String| infos.iter().all(|info| info.missing_gpus.contains(name));
        if let Some(name) = self.read_options.gpus.iter().find(is_missing) {
            bail!("the input has no GPU {}\nhint: `gpulse report` lists its GPUs", printable(name));
        }
        Ok(())
    }

    /// Says on stderr what of the files could not be read. `infos` is what [`read_all`](Self::read_all) gave.
    pub(super) fn warn_of(&self, infos: &[InputInfo]) {
        let faulty = self.sources.iter().zip(infos).filter(|(_, info)| info.skipped > 0 || !info.warnings.is_empty());
        for (number, (source, info)) in faulty.enumerate() {
            if number == MAX_FILES_WARNED_OF {
                console::warn("more files have such faults: `gpulse report --json` lists them under `inputs`");
                break;
            }
            warn_of_file(source.name(), info);
        }
    }
}

const MAX_FILES_WARNED_OF: usize = 10;

fn warn_of_file(name: &str, info: &InputInfo) {
    let name = printable(name);
    for warning in &info.warnings {
        console::warn(format_args!("{name}: {warning}"));
    }
    let what = match (info.format, info.skipped) {
        (_, 0) | ("unreadable", _) => return,
        ("recording", 1) => "damaged chunk",
        ("recording", _) => "damaged chunks",
        (_, 1) => "line that could not be read",
        _ => "lines that could not be read",
    };
    console::warn(format_args!("{name}: skipped {} {what}", info.skipped));
    for line in &info.first_skipped {
        console::say(format_args!("  line {}: {}: {}", line.number, line.reason, line.text));
    }
}
