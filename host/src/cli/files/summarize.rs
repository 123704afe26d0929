//! From the files to their summary. The recordings of different hosts are read at the same time.

use std::num::NonZero;
use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use anyhow::bail;
use gpulse_report::input::InputInfo;
use gpulse_report::{Summarizer, Summary, SummaryPart};

use super::{Files, Progress};
use crate::sys::lock;

/// A login node has many cores, and many users.
const MAX_THREADS: usize = 16;

/// Files that follow one another, and what has been made of them, if anything.
struct Group {
    files: Range<usize>,
    outcome: Option<(SummaryPart, Vec<InputInfo>)>,
}

impl Files {
    /// Reads every file as part of one job.
    pub(in crate::cli) fn summarize(&mut self) -> anyhow::Result<Summary> {
        self.split_stream()?;
        let (mut summarizer, mut infos) = (Summarizer::new(self.options.clone()), Vec::new());
        let progress = Progress::new(self.size(), true);
        for Group { files, outcome } in self.summarize_hosts(&progress) {
            if let Some((part, of_part)) = outcome
                && summarizer.append(part)
            {
                infos.extend(of_part);
                continue;
            }
            self.read_into(files, &mut summarizer, &mut infos, &progress)?;
        }
        drop(progress);
        self.check_gpus(&infos)?;
        self.warn_of(&infos);
        let summary = summarizer.finish();
        let is_windowed = self.options.from_us.or(self.options.to_us).is_some();
        if is_windowed && summary.duration_s.is_none() {
            bail!(
                "nothing was recorded between --from and --to\nhint: without them, the report gives the start and the length"
            );
        }
        Ok(summary)
    }

    /// All the files, in groups. If there are cores to spare, the recordings of each host have been summarised.
    fn summarize_hosts(&self, progress: &Progress) -> Vec<Group> {
        let all: Vec<usize> = (0..self.sources.len()).collect();
        let runs = all.chunk_by(|&file, &next| self.host_of(file) == self.host_of(next));
        let mut groups: Vec<_> = runs.map(|run| Group { files: run[0]..run[0] + run.len(), outcome: None }).collect();

        let hosts: Vec<_> = groups.iter_mut().filter(|group| self.host_of(group.files.start).is_some()).collect();
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(hosts.len()).min(MAX_THREADS);
        let waiting = Mutex::new(hosts.into_iter());
        let next = || lock(&waiting).next();
        let work = || {
            while let Some(group) = next() {
                group.outcome = self.summarize_part(group.files.clone(), progress);
            }
        };
        if threads > 1 && self.options.usage_by.is_none() {
            thread::scope(|scope| {
                // A thread that cannot be started leaves its share to the others.
                (1..threads).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, work));
                work();
            });
        }
        groups
    }

    /// The host that a recording names.
    fn host_of(&self, file: usize) -> Option<&str> {
        let head = self.heads.get(file).filter(|head| !head.is_log)?;
        Some(head.recorder.0.as_str()).filter(|host| !host.is_empty())
    }

    fn summarize_part(&self, files: Range<usize>, progress: &Progress) -> Option<(SummaryPart, Vec<InputInfo>)> {
        let (mut summarizer, mut infos) = (Summarizer::new(self.options.clone()), Vec::new());
        self.read_into(files, &mut summarizer, &mut infos, progress).ok()?;
        Some((summarizer.into_part(), infos))
    }

    /// Reads these of the files, and adds the description of each to `infos`.
    fn read_into(
        &self,
        files: Range<usize>,
        summarizer: &mut Summarizer,
        infos: &mut Vec<InputInfo>,
        progress: &Progress,
    ) -> anyhow::Result<()> {
        for source in &self.sources[files] {
            let info = self.or_left_out(source.read(&self.read_options, summarizer, progress, |_| false), infos)?;
            summarizer.end_input(source.name(), &info);
            infos.push(info);
        }
        Ok(())
    }
}
